//! Reads Elixir, with the idioms of ExUnit.

pub const ELIXIR: super::Language = super::Language {
    family: "Elixir",
    extensions: &["ex", "exs"],
    grammar: Some(|| tree_sitter_elixir::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    prepare: None,
    mutation: None,
};
