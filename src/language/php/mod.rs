//! Reads PHP, with the idioms of PHPUnit.

pub const PHP: super::Language = super::Language {
    family: "PHP",
    extensions: &["php"],
    grammar: Some(|| tree_sitter_php::LANGUAGE_PHP.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    mutation: None,
    prepare: None,
};
