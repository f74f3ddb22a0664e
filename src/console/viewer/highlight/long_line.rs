//! Guesses what a line that is too long to parse means for the lines after it.

use crate::console::theme::Role;

/// Delimiters of the comments and strings that can span lines, in most languages.
const SPANNING: [(&str, &str, Role); 5] = [
    ("/*", "*/", Role::Comment),
    ("<!--", "-->", Role::Comment),
    ("\"\"\"", "\"\"\"", Role::String),
    ("'''", "'''", Role::String),
    ("`", "`", Role::String),
];

/// A short line that closes and opens the same comments and strings as `line` does.
/// `inside` is the role of the text just before it.
pub fn stand_in(line: &str, inside: Option<Role>) -> String {
    let (mut rest, mut short) = (line.as_bytes(), String::new());
    if let Some(role @ (Role::Comment | Role::String)) = inside {
        // Python's documentation strings count as comments.
        let closers = SPANNING
            .iter()
            .filter(|spanning| spanning.2 == role || spanning.1.starts_with(['"', '\'']));
        let ends = closers.filter_map(|(_, close, _)| Some((after(rest, close)?, *close)));
        let Some((after, close)) = ends.max_by_key(|(after, _)| after.len()) else { return short };
        (rest, short) = (after, format!("{close} "));
    }
    loop {
        let spanning = SPANNING.iter().find(|(open, ..)| rest.starts_with(open.as_bytes()));
        rest = match (spanning, rest) {
            (Some((open, close, _)), _) => match after(&rest[open.len()..], close) {
                Some(after) => after,
                None => return short + open,
            },
            (None, [] | [b'/', b'/', ..] | [b'#', b' ', ..]) => return short,
            (None, [b'"', tail @ ..]) => after(tail, "\"").unwrap_or_default(),
            (None, [b'\'', tail @ ..]) => after(tail, "'").unwrap_or_default(),
            (None, [b'\\', _, tail @ ..] | [_, tail @ ..]) => tail,
        };
    }
}

/// What follows the first `close` that no backslash escapes.
fn after<'a>(mut text: &'a [u8], close: &str) -> Option<&'a [u8]> {
    while !text.starts_with(close.as_bytes()) {
        text = text.get(if *text.first()? == b'\\' { 2 } else { 1 }..)?;
    }
    text.get(close.len()..)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stays_open_or_gets_closed_is_kept() {
        for (line, inside, expected) in [
            (r#"f("/*", '`', "\"`"); /* x */ // `"#, None, ""),
            ("a = 1; /* open", None, "/*"),
            ("still a comment", Some(Role::Comment), ""),
            ("end */ s = `open", Some(Role::Comment), "*/ `"),
            (r#"end""" + x"#, Some(Role::String), r#"""" "#),
        ] {
            assert_eq!(stand_in(line, inside), expected, "{line}");
        }
    }
}
