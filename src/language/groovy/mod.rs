//! Reads Groovy, with the idioms of JUnit and Spock.

pub const GROOVY: super::Language = super::Language {
    family: "Groovy",
    extensions: &["groovy"],
    grammar: Some(|| dekobon_tree_sitter_groovy::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    prepare: None,
    mutation: None,
};
