//! Reads C#, with the idioms of xUnit, NUnit, MSTest and Fluent Assertions.

use crate::util::pattern::{Pattern, pattern};

pub const CSHARP: super::Language = super::Language {
    family: "C#",
    extensions: &["cs"],
    grammar: Some(|| tree_sitter_c_sharp::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    mutation: None,
    prepare: Some(reveal_else_branches),
};

/// The grammar skips everything from `#else` or `#elif` to `#endif`. With those lines turned into
/// comments, it reads every branch.
fn reveal_else_branches(text: &str) -> String {
    static ELSE: Pattern = pattern!(r"(?m)^([ \t]*)#e(lse|lif)");
    ELSE.replace_all(text, "$1//$2").into_owned()
}
