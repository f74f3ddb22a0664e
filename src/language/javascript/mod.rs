//! Reads JavaScript and JSX, with the idioms of Jest, Vitest, Mocha, Chai, tape, AVA and Node.

pub const JAVASCRIPT: super::Language = super::Language {
    family: "JavaScript",
    extensions: &["js", "jsx", "mjs", "cjs"],
    grammar: Some(|| tree_sitter_javascript::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    prepare: None,
};
