//! Reads Go, with the idioms of its `testing` package and of testify.

pub const GO: super::Language = super::Language {
    family: "Go",
    extensions: &["go"],
    grammar: Some(|| tree_sitter_go::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    prepare: None,
};
