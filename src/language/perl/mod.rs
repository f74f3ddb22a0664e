//! Reads Perl, with the idioms of Test::More.

pub const PERL: super::Language = super::Language {
    family: "Perl",
    extensions: &["pl", "pm", "t"],
    grammar: Some(|| ts_parser_perl::LANGUAGE.into()),
    layout: include_str!("layout.scm"),
    queries: &[include_str!("syntax.scm"), include_str!("findings.scm")],
    // The grammar's scanner can loop for ever in a last line that has no line break.
    prepare: Some(|text| text.strip_suffix('\n').unwrap_or(text).to_owned() + "\n"),
    mutation: None,
};
