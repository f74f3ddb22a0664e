//! What a file brings along when it is copied from a web page, a chat or a model's reply.

use super::item::Flaw;
use crate::util::text;

const COMMENT_MARKS: [&str; 4] = ["//", "/*", "#", "<!--"];

/// The cause of a JSON error, and its fix, if the cause is one of those things.
pub(super) fn in_json(source: &str, error: &serde_json::Error) -> Option<Flaw> {
    let is_fence = |line: &str| ["```", "~~~"].iter().any(|it| line.trim_start().starts_with(it));
    if let Some(index) = source.lines().position(is_fence) {
        return Some(fence(index + 1, "the JSON object"));
    }
    // The place of this error is the end of a half-written file, which may be inside a string.
    if error.is_eof() {
        return None;
    }
    let number = error.line();
    let line = source.lines().nth(number.checked_sub(1)?)?;
    let rest = &line[line.floor_char_boundary(error.column().saturating_sub(1))..];
    if COMMENT_MARKS.iter().any(|mark| rest.starts_with(mark)) {
        return Some(Flaw::Decorated(format!(
            "line {number} has a comment, which JSON does not allow; remove it, or move it to a \
             key of its own such as \"note\""
        )));
    }
    let is_odd = |c: &char| !c.is_ascii() && (c.is_whitespace() || text::is_hidden(*c));
    let odd = rest.chars().next().filter(|c| is_odd(c) || "“”‘’".contains(*c))?;
    Some(Flaw::Malformed(format!(
        "it is not valid JSON: line {number} holds {}; type it again with plain spaces and quotes",
        text::marker(odd)
    )))
}

/// The flaw of a file whose `content` is wrapped in a code fence that has a line with this number.
pub(super) fn fence(line: usize, content: &str) -> Flaw {
    Flaw::Decorated(format!(
        "line {line} is a Markdown code fence; save only {content}, without the fence lines"
    ))
}
