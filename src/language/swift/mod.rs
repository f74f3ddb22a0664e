//! Reads Swift, with the idioms of XCTest and Swift Testing.

pub const SWIFT: super::Language = super::Language {
    family: "Swift",
    extensions: &["swift"],
    grammar: Some(|| tree_sitter_swift::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    prepare: None,
    mutation: None,
};
