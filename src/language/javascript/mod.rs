//! Reads JavaScript and JSX, with the idioms of Jest, Vitest, Mocha, Chai, tape, AVA and Node.

pub const JAVASCRIPT: super::Language = super::Language {
    family: "JavaScript",
    extensions: &["js", "jsx", "mjs", "cjs"],
    grammar: Some(|| tree_sitter_javascript::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    mutation: Some(&MUTATION),
    prepare: None,
};

pub(super) const MUTATION: super::Mutation = super::Mutation {
    queries: &[include_str!("mutants.scm")],
    prelude: "// @ts-nocheck\n/* eslint-disable */\n",
    postlude: include_str!("probe.js"),
    probe: "PatchDeskProbe(NUMBER)",
    module_step: "",
    forced: ["false", "true"],
    truth: ["false", "true"],
    nothing: "undefined",
    nothing_shown: "undefined",
    nothing_needs: "",
    something: ["true"; 2],
    trap: "((OTHER) !== (CODE) ? [][0][0] : (CODE))",
    crashing_discard: None,
    dropped: ";",
    quotes_differ: false,
    synonyms: &[("Number . parseInt", "parseInt"), ("Number . parseFloat", "parseFloat")],
    equivalents: &[
        ("$x = $x + $y", "$x += $y"),
        ("$x = $x - $y", "$x -= $y"),
        ("$x = $x * $y", "$x *= $y"),
        ("$x : $x", "$x"),
        ("$s . indexOf ( $t ) >= 0", "$s . indexOf ( $t ) !== -1"),
        ("$s . indexOf ( $t ) > -1", "$s . indexOf ( $t ) !== -1"),
        ("$s . indexOf ( $t ) < 0", "$s . indexOf ( $t ) === -1"),
        ("Math . pow ( $a , $b )", "$a ** $b"),
    ],
    switch: None,
};
