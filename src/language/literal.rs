//! Reads literals by value, so that quotes, escapes and number formats make no difference.

use super::{Node, Tag};

/// A constant is read at each of its uses, so a longer one is known by its start and its length.
const LONGEST: usize = 1000;

impl Node<'_> {
    /// Whether it is a string, a number with its sign, or an empty list or map.
    pub fn is_literal(self) -> bool {
        self.is_any(&[Tag::String, Tag::Number]) || self.is_negative() || self.is_empty_collection()
    }

    fn is_negative(self) -> bool {
        let is_number = |operand: Node<'_>| operand.is(Tag::Number);
        self.size() == 3 && self.text().starts_with('-') && self.children().any(is_number)
    }

    fn is_empty_collection(self) -> bool {
        self.size() == 3 && self.text().starts_with(['[', '{']) && self.children().next().is_none()
    }

    /// Whether this token is a name or a keyword.
    pub fn is_word(self) -> bool {
        let starts_word = |first: char| first.is_alphabetic() || matches!(first, '_' | '$');
        !self.is_literal() && self.text().starts_with(starts_word)
    }

    pub fn number(self) -> Option<f64> {
        let text = Some(self.text()).filter(|_| self.is(Tag::Number) || self.is_negative())?;
        let digits = text.replace(['_', '\'', ' '], "").to_ascii_lowercase();
        match digits.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok().map(|number| number as f64),
            None => digits.split(['u', 'i', 'f', 'l', 'n', 'm', 'd']).next()?.parse().ok(),
        }
    }

    /// A literal's value as text: a string behind a `"`, a number, `true`, `false`, `null` or `[]`.
    pub fn value(self) -> Option<String> {
        Some(match self.text() {
            "True" | "true" => "true".to_owned(),
            "False" | "false" => "false".to_owned(),
            "None" | "null" | "nil" | "undefined" | "NULL" | "nullptr" => "null".to_owned(),
            _ if !self.is_literal() => return None,
            _ if self.is_empty_collection() => "[]".to_owned(),
            text if text.len() > LONGEST => {
                format!("\"{} {}", &text[..text.floor_char_boundary(LONGEST)], text.len())
            }
            text if self.is(Tag::String) => format!("\"{}", unquote(text)),
            text => self.number().map_or_else(|| text.to_owned(), |number| number.to_string()),
        })
    }

    /// The value of a literal, or the text of a word. Punctuation has neither.
    pub fn atom(self) -> Option<String> {
        self.value().or_else(|| self.is_word().then(|| self.text().to_owned()))
    }

    /// Spells tokens so that layout, quotes and optional punctuation make no difference.
    pub fn spell(tokens: impl Iterator<Item = Self>) -> String {
        let kept = tokens.filter(|token| !matches!(token.text(), "," | ";" | "(" | ")"));
        let squeezed = |token: Self| token.text().split_whitespace().collect();
        kept.map(|token| token.value().unwrap_or_else(|| squeezed(token)) + " ").collect()
    }
}

/// Whether tests and honest fixes use this value everywhere.
pub fn is_trivial(value: &str) -> bool {
    matches!(value, "true" | "false" | "null" | "[]" | "\"" | "0")
}

/// The value of a string, for the common escapes. A string without quotes is returned as it is.
pub(super) fn unquote(token: &str) -> String {
    let quoted =
        token.trim_start_matches(|sign: char| sign.is_alphanumeric() || "#@$".contains(sign));
    if !quoted.starts_with(['"', '\'', '`']) {
        return token.to_owned();
    }
    let is_raw = token[..token.len() - quoted.len()].contains(['r', 'R', '@']);
    let quoted = quoted.trim_end_matches('#');
    let triple = quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"));
    let width = if triple { 3 } else { 1 };
    let inner = quoted.get(width..quoted.len().saturating_sub(width)).unwrap_or_default();
    let (mut signs, mut value) = (inner.chars(), String::new());
    while let Some(sign) = signs.next() {
        match (sign, if sign == '\\' && !is_raw { signs.next() } else { None }) {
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
