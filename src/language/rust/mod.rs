//! Reads Rust. The arguments of a macro are parsed a second time, as code.

pub const RUST: super::Language = super::Language {
    family: "Rust",
    extensions: &["rs"],
    grammar: Some(|| tree_sitter_rust::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    prepare: None,
};
