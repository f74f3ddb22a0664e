//! Reads Python, with the idioms of pytest and unittest.

pub const PYTHON: super::Language = super::Language {
    family: "Python",
    extensions: &["py", "pyi", "pyx"],
    grammar: Some(|| tree_sitter_python::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    mutation: Some(&MUTATION),
    prepare: None,
};

const MUTATION: super::Mutation = super::Mutation {
    queries: &[include_str!("mutants.scm")],
    prelude: include_str!("probe.py"),
    postlude: "",
    probe: "NUMBER in __PatchDeskProbe_seen__ or __PatchDeskProbe__(NUMBER)",
    module_step: "",
    forced: ["False", "True"],
    truth: ["False", "True"],
    nothing: "None",
    nothing_shown: "None",
    nothing_needs: "",
    something: ["True"; 2],
    trap: "(1 // 0 if (OTHER) != (CODE) else (CODE))",
    crashing_discard: None,
    dropped: "pass",
    quotes_differ: false,
    synonyms: &[("( object ) :", ":"), ("IOError", "OSError"), ("EnvironmentError", "OSError")],
    equivalents: &[
        ("not $a in $b", "$a not in $b"),
        ("not $a is $b", "$a is not $b"),
        ("dict ( )", "{}"),
        ("list ( )", "[]"),
        ("range ( 0 , $n )", "range ( $n )"),
    ],
    switch: None,
};
