//! The rows of tables that drive tests.

use std::ops::Range;

use super::assertion::Form;
use super::outline::backwards;
use crate::change::classify::lex::{Code, Kind, Lang};

/// The rows, if the bracket at `open` starts a table of cases.
pub fn rows(code: &Code<'_>, open: usize) -> impl Iterator<Item = (Form, Range<usize>)> {
    let rows = form(code, open).map(|form| {
        let rows = match code.before(open, 2) {
            "[" if code.lang == Lang::Rust => vec![code.inside(open)],
            _ => code.split(code.inside(open), ","),
        };
        rows.into_iter().map(move |row| (form, row))
    });
    rows.into_iter().flatten()
}

fn form(code: &Code<'_>, open: usize) -> Option<Form> {
    let previous = code.before(open, 1);
    match (code.lang, code.at(open)) {
        (Lang::Rust, "(") => {
            let is_case = matches!(previous, "case" | "test_case") && code.before(open, 2) == "[";
            is_case.then_some(Form::Case)
        }
        // `[]struct{ ... }{ rows }`
        (Lang::Go, "{") if previous == "}" => {
            (code.before(code.partner(open - 1), 1) == "struct").then_some(Form::Row)
        }
        (Lang::Python, "[" | "(") | (Lang::Js | Lang::Rust, "[") => list_form(code, open),
        _ => None,
    }
}

fn list_form(code: &Code<'_>, open: usize) -> Option<Form> {
    let of_groups = matches!(code.at(open + 1), "(" | "[" | "{");
    let lead = backwards(code, open).find(|&at| !matches!(code.at(at), "&" | "!" | "vec"));
    match lead.map(|at| (at, code.at(at))) {
        None if code.before(open, 2) == "each" => Some(Form::Case),
        Some((at, ",")) if code.before(at, 3) == "parametrize" => Some(Form::Case),
        Some((at, "in" | "of")) => {
            let looped =
                code.at(at) == "of" || backwards(code, at).take(8).any(|at| code.at(at) == "for");
            looped.then_some(Form::Row)
        }
        Some((at, "=")) if of_groups && code.is(at.wrapping_sub(1), Kind::Word) => {
            let name = code.before(at, 1).to_ascii_lowercase();
            let words = ["cases", "tests", "table", "examples", "vectors"];
            words.iter().any(|word| name.ends_with(word)).then_some(Form::Row)
        }
        _ => (of_groups && code.reads(code.after(open), &[".", "forEach"])).then_some(Form::Row),
    }
}
