//! Reads Dart, with the idioms of its `test` package.

pub const DART: super::Language = super::Language {
    family: "Dart",
    extensions: &["dart"],
    grammar: Some(|| tree_sitter_dart::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    prepare: None,
    mutation: None,
};
