//! Reads Python, with the idioms of pytest and unittest.

pub const PYTHON: super::Language = super::Language {
    family: "Python",
    extensions: &["py", "pyi", "pyx"],
    grammar: Some(|| tree_sitter_python::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    prepare: None,
};
