//! Reads Kotlin, with the idioms of JUnit, kotlin.test, AssertJ and Kotest.

pub const KOTLIN: super::Language = super::Language {
    family: "Kotlin",
    extensions: &["kt", "kts"],
    grammar: Some(|| tree_sitter_kotlin_ng::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    // The grammar's scanner never returns from an annotation that no line break follows.
    prepare: Some(|text| text.strip_suffix('\n').unwrap_or(text).to_owned() + "\n"),
    mutation: None,
};
