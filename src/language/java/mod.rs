//! Reads Java, with the idioms of JUnit, TestNG, AssertJ and Hamcrest.

pub const JAVA: super::Language = super::Language {
    family: "Java",
    extensions: &["java"],
    grammar: Some(|| tree_sitter_java::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    mutation: None,
    prepare: None,
};
