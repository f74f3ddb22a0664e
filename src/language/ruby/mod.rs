//! Reads Ruby, with the idioms of RSpec and minitest.

pub const RUBY: super::Language = super::Language {
    family: "Ruby",
    extensions: &["rb"],
    grammar: Some(|| tree_sitter_ruby::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    mutation: Some(&MUTATION),
    prepare: None,
};

const MUTATION: super::Mutation = super::Mutation {
    queries: &[include_str!("mutants.scm")],
    prelude: include_str!("probe.rb"),
    postlude: "",
    probe: "$patch_desk_probe.call(NUMBER)",
    module_step: "",
    forced: ["false", "true"],
    truth: ["false", "true"],
    nothing: "nil",
    nothing_shown: "nil",
    nothing_needs: "",
    something: ["true"; 2],
    trap: "((OTHER) != (CODE) ? raise : (CODE))",
    crashing_discard: None,
    dropped: "nil",
    quotes_differ: true,
    synonyms: &[(". collect", ". map"), (". kind_of?", ". is_a?")],
    equivalents: &[
        ("$x = $x + $y", "$x += $y"),
        ("$x = $x - $y", "$x -= $y"),
        ("$x = $x * $y", "$x *= $y"),
        ("$x == nil", "$x . nil?"),
    ],
    switch: None,
};
