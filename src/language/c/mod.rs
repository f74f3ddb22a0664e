//! Reads C, with the macros of its common test libraries. Headers are read as C++.

pub const C: super::Language = super::Language {
    family: "C",
    extensions: &["c"],
    grammar: Some(|| tree_sitter_c::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    mutation: None,
    prepare: None,
};
