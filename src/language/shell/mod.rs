//! Reads shell scripts, and the tests of Bats.

use crate::util::pattern::{Pattern, pattern};

pub const SHELL: super::Language = super::Language {
    family: "shell",
    extensions: &["sh", "bash", "bats"],
    grammar: Some(|| tree_sitter_bash::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    mutation: None,
    prepare: Some(bats_tests_as_functions),
};

/// Turns `@test "title" {`, which is not shell, into a function whose first command is the title.
fn bats_tests_as_functions(text: &str) -> String {
    static TEST: Pattern = pattern!(r"(?m)^([ \t]*)@test( .*)\{([ \t\r]*)$");
    TEST.replace_all(text, "${1}t(){ $2;$3").into_owned()
}
