//! Reads C++, with the idioms of GoogleTest, Catch2 and doctest. It adds to the queries of C.

use super::c::C;

pub const CPP: super::Language = super::Language {
    extensions: &["cc", "cpp", "cxx", "h", "hpp"],
    grammar: Some(|| tree_sitter_cpp::LANGUAGE.into()),
    layout: concat!(include_str!("../c/layout.scm"), include_str!("layout.scm")),
    queries: &[C.queries[0], C.queries[1], include_str!("syntax.scm")],
    ..C
};
