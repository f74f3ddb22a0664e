//! Recognises what text brings along when it is copied from a web page, a chat or a model's reply.
//!
//! A parser reports such text as a syntax error that names no cause. These functions look at the
//! place of the error, and name the fence, the comment or the odd character that stands there.

use super::{JOINERS, is_hidden, marker};

const COMMENT_MARKS: [&str; 4] = ["//", "/*", "#", "<!--"];

/// Something that does not belong in a file, with the number of its line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pasted {
    Fence(usize),
    Comment(usize),
    Character(usize, char),
}

impl Pasted {
    /// Returns the cause of a JSON error, if the cause is one of these.
    pub fn in_json(source: &str, error: &serde_json::Error) -> Option<Self> {
        if let Some(index) = source.lines().position(is_fence) {
            return Some(Self::Fence(index + 1));
        }
        // The place of this error is the end of a half-written file, which may be inside a string.
        if error.is_eof() {
            return None;
        }
        let number = error.line();
        let line = source.lines().nth(number.checked_sub(1)?)?;
        let rest = &line[line.floor_char_boundary(error.column().saturating_sub(1))..];
        if COMMENT_MARKS.iter().any(|mark| rest.starts_with(mark)) {
            return Some(Self::Comment(number));
        }
        rest.chars().next().filter(|c| is_odd(*c)).map(|odd| Self::Character(number, odd))
    }

    /// Gives the cause and the fix. `content` names what the file should hold.
    pub fn explain(self, content: &str) -> String {
        match self {
            Self::Fence(line) => format!(
                "line {line} is a Markdown code fence; save only {content}, without the fence lines"
            ),
            Self::Comment(line) => {
                format!("line {line} has a comment, which JSON does not allow; remove it")
            }
            Self::Character(line, odd) => format!(
                "it is not valid JSON: line {line} holds {}; type it again with plain spaces and \
                 quotes",
                marker(odd)
            ),
        }
    }
}

/// Returns what to add to a TOML syntax error in this line, if pasting caused it.
pub(super) fn toml_hint(line: &str) -> Option<String> {
    if is_fence(line) {
        return Some("; leave out Markdown's fence lines".to_owned());
    }
    let odd = line.chars().find(|c| is_odd(*c))?;
    Some(format!("; the line holds {}, so type it again with plain spaces and quotes", marker(odd)))
}

/// Whether `c` looks like a plain space, or like nothing, while programs take it for a letter.
pub fn is_odd_space(c: char) -> bool {
    let is_raw_byte = super::path::escaped_byte(c).is_some();
    !c.is_ascii() && (c.is_whitespace() || is_hidden(c) && !JOINERS.contains(&c) && !is_raw_byte)
}

fn is_odd(c: char) -> bool {
    is_odd_space(c) || JOINERS.contains(&c) || "“”‘’".contains(c)
}

fn is_fence(line: &str) -> bool {
    ["```", "~~~"].iter().any(|mark| line.trim_start().starts_with(mark))
}
