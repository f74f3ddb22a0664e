//! Makes text fit to show. It draws or removes what a terminal would obey, and shortens what is too
//! long. Half of a secret can no longer be recognised, so text that must be cut is masked first.

use std::borrow::Cow;

use anstyle_parse::{DefaultCharAccumulator, Parser, Perform};

use crate::secret;

/// Invisible, but part of the spelling of Persian, of Indic scripts and of emoji.
pub const JOINERS: [char; 2] = ['\u{200c}', '\u{200d}'];

/// Whether a terminal would obey `c`, or draw nothing for it. Tab and newline count.
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0d}' | '\u{feff}'
            | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1d173}'..='\u{1d17a}'
            | '\u{e0000}'..='\u{e0fff}')
        || super::path::escaped_byte(c).is_some()
}

/// How a hidden character is drawn: `<U+202E>`, or `<0xFF>` for an undecodable byte.
pub fn marker(c: char) -> String {
    match super::path::escaped_byte(c) {
        Some(byte) => format!("<0x{byte:02X}>"),
        None => format!("<U+{:04X}>", u32::from(c)),
    }
}

/// `text` on one line, with every hidden character drawn.
pub fn visible(text: &str) -> Cow<'_, str> {
    draw(text, is_hidden)
}

/// As [`visible`], but newlines and tabs stay as they are.
pub fn visible_block(text: &str) -> Cow<'_, str> {
    draw(text, |c| is_hidden(c) && c != '\n' && c != '\t')
}

/// As [`visible_block`], for what the user wrote: it keeps its [`JOINERS`].
pub fn visible_writing(text: &str) -> Cow<'_, str> {
    draw(text, |c| is_hidden(c) && c != '\n' && c != '\t' && !JOINERS.contains(&c))
}

fn draw(text: &str, hidden: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&hidden) {
        return Cow::Borrowed(text);
    }
    let mut drawn = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if hidden(c) { drawn += &marker(c) } else { drawn.push(c) }
    }
    Cow::Owned(drawn)
}

/// A program's output as a terminal would leave it: no escapes, and only the last of the
/// versions of a line that carriage returns overwrote.
pub fn clean_log(output: &[u8]) -> String {
    let mut clean = String::with_capacity(output.len());
    for line in output.split_inclusive(|&byte| byte == b'\n') {
        let body = line.strip_suffix(b"\n").unwrap_or(line);
        let text = String::from_utf8_lossy(body);
        if body.iter().any(|&byte| byte < b' ' && byte != b'\t') {
            // A parser for each line, so that an escape left open swallows no later output.
            let mut parser = Parser::<DefaultCharAccumulator>::new();
            let mut screen = Line::default();
            text.bytes().for_each(|byte| parser.advance(&mut screen, byte));
            clean += &screen.text;
        } else {
            clean += &text;
        }
        if body.len() < line.len() {
            clean.push('\n');
        }
    }
    clean
}

#[derive(Default)]
struct Line {
    text: String,
    returned: bool,
}

impl Perform for Line {
    fn print(&mut self, c: char) {
        if std::mem::take(&mut self.returned) {
            self.text.clear();
        }
        self.text.push(c);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.returned = true,
            8 => _ = self.text.pop(),
            7 => {}
            other => self.print(char::from(other)),
        }
    }
}

/// At most about `limit` bytes of `text`: its head, a line that counts the gap, and its tail.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let half = limit / 2;
    let (head_end, tail_start) =
        (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
    let [head, tail] =
        [0..head_end, tail_start..text.len()].map(|part| secret::mask_part(text, part));
    Cow::Owned(format!("{head}\n[… {} bytes left out …]\n{tail}", tail_start - head_end))
}

/// At most the first `limit` bytes of `text`, with no sign of the cut.
pub fn head(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    secret::mask_part(text, 0..limit)
}

/// The first line that is not blank, cut to `limit` characters with an ellipsis.
pub fn one_line(text: &str, limit: usize) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    let Some((end, _)) = line.char_indices().nth(limit) else { return line.to_owned() };
    format!("{}…", secret::mask_part(line, 0..end).trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_invisible_characters_are_drawn() {
        assert_eq!(visible("a\x1b[31m\u{202e}\n"), "a<U+001B>[31m<U+202E><U+000A>");
        assert_eq!(visible_block("a\tb\r\n"), "a\tb<U+000D>\n");
        assert_eq!(visible(&crate::util::text::bytes_to_text(b"a\xff")), "a<0xFF>");
    }

    #[test]
    fn progress_output_becomes_a_clean_line() {
        assert_eq!(clean_log(b"10%\r90%\x1b[K\n\x1b[32mok\x1b[0m\r\n"), "90%\nok\n");
        assert_eq!(clean_log("\x1b]0;never closed\nn\u{e9}xt".as_bytes()), "\nnéxt");
    }

    #[test]
    fn clip_keeps_head_and_tail_on_character_boundaries() {
        assert_eq!(clip("short", 10), "short");
        assert_eq!(clip("aé456789éz", 4), "a\n[… 10 bytes left out …]\nz");
    }

    #[test]
    fn no_cut_leaves_part_of_a_secret() {
        let token = format!("ghp_{}", "Z9".repeat(18));
        // Masking shrinks the second text by more than the cut takes away.
        let (padded, repeated) =
            (format!("{0}{token}-{0}", "-".repeat(300)), format!("{token}..").repeat(2000));
        for (text, limits) in [(padded, 0..641), (repeated, 20_000..20_042)] {
            for limit in limits {
                for cut in [clip(&text, limit), head(&text, limit), one_line(&text, limit).into()] {
                    assert!(!cut.contains('Z'), "{limit}");
                }
            }
        }
    }

    #[test]
    fn one_line_skips_blank_lines_and_marks_a_cut() {
        assert_eq!(one_line("\n  héllo world\nmore", 5), "héllo…");
    }
}
