//! Reads Rust. The arguments of a macro are parsed a second time, as code.

pub const RUST: super::Language = super::Language {
    family: "Rust",
    extensions: &["rs"],
    grammar: Some(|| tree_sitter_rust::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    mutation: Some(&MUTATION),
    prepare: None,
};

const MUTATION: super::Mutation = super::Mutation {
    queries: &[include_str!("mutants.scm")],
    prelude: "#![allow(warnings, unused, nonstandard_style, unreachable_pub, unused_qualifications, \
              unused_extern_crates, unused_results)]\n",
    postlude: include_str!("probe.rs.in"),
    probe: "PatchDeskProbe::hit(NUMBER)",
    module_step: "super::",
    forced: ["false", "true"],
    truth: ["false", "true"],
    // The branch that is never taken tells the compiler the type.
    nothing: "(if true { Default::default() } else { CODE })",
    nothing_shown: "Default::default()",
    nothing_needs: "",
    something: ["Some(Default::default())"; 2],
    trap: "(if (OTHER) != (CODE) { panic!() } else { CODE })",
    dropped: "if false { CODE }",
    quotes_differ: true,
    synonyms: &[("pub", ""), (". into_iter ( ) )", ")"), (". to_string ( )", ". to_owned ( )")],
    switch: Some(["if PatchDeskProbe::switch() == NUMBER {\nreturn CODE; }\n"; 2]),
};
