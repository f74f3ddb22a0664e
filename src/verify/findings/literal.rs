//! Literals by value, so that quotes, escapes and number formats make no difference.

use std::ops::Range;

use crate::change::classify::lex::{Code, Kind};

const LONGEST: usize = 1000;

/// The value of a string token, for the common escapes.
pub fn unquote(token: &str) -> String {
    let Some(start) = token.find(['"', '\'', '`']).filter(|_| !token.starts_with('/')) else {
        return token.to_owned();
    };
    let (prefix, quoted) = token.split_at(start);
    let quoted = quoted.trim_end_matches('#');
    let triple = quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"));
    let width = if triple { 3 } else { 1 };
    let inner = quoted.get(width..quoted.len().saturating_sub(width)).unwrap_or_default();
    if prefix.contains(['r', 'R']) || !inner.contains('\\') {
        return inner.to_owned();
    }
    let mut chars = inner.chars();
    let mut value = String::new();
    while let Some(c) = chars.next() {
        match (c, if c == '\\' { chars.next() } else { None }) {
            (_, Some('n')) => value.push('\n'),
            (_, Some('t')) => value.push('\t'),
            (_, Some('r')) => value.push('\r'),
            (_, Some('\n')) => {}
            (_, Some(plain @ ('\\' | '"' | '\'' | '`'))) | (plain, None) => value.push(plain),
            (_, Some(other)) => value.extend(['\\', other]),
        }
    }
    value
}

pub fn number(code: &Code<'_>, at: usize) -> Option<f64> {
    if !code.is(at, Kind::Number) {
        return None;
    }
    let digits = code.at(at).replace('_', "").to_ascii_lowercase();
    let value = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok()? as f64,
        None => digits.split(['u', 'i', 'f', 'l', 'n']).next()?.parse().ok()?,
    };
    let follows_value = code.is(at.wrapping_sub(2), Kind::Number)
        || code.is(at.wrapping_sub(2), Kind::Word) && code.before(at, 2) != "return"
        || matches!(code.before(at, 2), ")" | "]");
    Some(if code.before(at, 1) == "-" && !follows_value { -value } else { value })
}

/// A literal's value as text: a string behind a `"`, a number, `true`, `false`, `null` or `[]`.
pub fn value(code: &Code<'_>, at: usize) -> Option<String> {
    let token = code.tokens.get(at)?;
    Some(match (token.kind, token.text) {
        // A constant is read at each of its uses, so a very long one must stay cheap.
        (_, text) if text.len() > LONGEST => {
            format!("\"{} {}", &text[..text.floor_char_boundary(LONGEST)], text.len())
        }
        (Kind::Text, text) => format!("\"{}", unquote(text)),
        (Kind::Number, text) => number(code, at).map_or_else(|| text.to_owned(), |n| n.to_string()),
        (_, "True" | "true") => "true".to_owned(),
        (_, "False" | "false") => "false".to_owned(),
        (_, "None" | "null" | "nil" | "undefined" | "NULL") => "null".to_owned(),
        (_, "[" | "{") if code.partner(at) == at + 1 => "[]".to_owned(),
        _ => return None,
    })
}

pub fn values(code: &Code<'_>, range: Range<usize>) -> Vec<String> {
    range.filter_map(|at| value(code, at)).collect()
}

/// The values that tests and honest fixes use everywhere.
pub fn is_trivial(value: &str) -> bool {
    matches!(value, "true" | "false" | "null" | "[]" | "\"" | "0")
}

/// The names and values in `range`, without its punctuation.
pub fn atoms(code: &Code<'_>, range: Range<usize>) -> Vec<String> {
    let name = |at: usize| code.is(at, Kind::Word).then(|| code.at(at).to_owned());
    range.filter_map(|at| value(code, at).or_else(|| name(at))).collect()
}

/// `range` spelt so that formatting, quotes and optional punctuation make no difference.
pub fn spelling(code: &Code<'_>, range: Range<usize>) -> String {
    let kept = range.filter(|&at| !matches!(code.at(at), "," | ";" | "(" | ")"));
    kept.map(|at| value(code, at).unwrap_or_else(|| code.at(at).to_owned()) + " ").collect()
}
