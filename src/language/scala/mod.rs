//! Reads Scala, with the idioms of ScalaTest, MUnit and JUnit.

pub const SCALA: super::Language = super::Language {
    family: "Scala",
    extensions: &["scala"],
    grammar: Some(|| tree_sitter_scala::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    prepare: None,
    mutation: None,
};
