//! Makes text safe for a terminal, by drawing or removing what the terminal would obey.

use std::borrow::Cow;

use anstyle_parse::{DefaultCharAccumulator, Parser, Perform};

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
}
