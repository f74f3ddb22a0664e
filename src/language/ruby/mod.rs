//! Reads Ruby, with the idioms of RSpec and minitest.

pub const RUBY: super::Language = super::Language {
    family: "Ruby",
    extensions: &["rb"],
    grammar: Some(|| tree_sitter_ruby::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    prepare: None,
};
