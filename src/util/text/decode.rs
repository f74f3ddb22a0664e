//! Reads the files that people write, in UTF-8 or marked UTF-16 and with any line endings.
//!
//! An error in TOML or JSON gets its line and a likely fix. It also names what pasting brings
//! along: a code fence, a comment or an odd character.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use color_eyre::eyre::{Result, WrapErr, eyre};
use encoding_rs::UTF_8;
use serde::de::DeserializeOwned;

use super::{JOINERS, is_hidden, marker, words};

/// Far above any config, report, script, theme or suite.
const LIMIT: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("it is larger than the limit of {} MiB", LIMIT >> 20)]
    TooLarge,
    #[error("line {line} is not {encoding} text; save the file as UTF-8")]
    NotText { line: usize, encoding: &'static str },
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, and ends every line with `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    if bytes.len() as u64 > LIMIT {
        return Err(DecodeError::TooLarge);
    }
    let (text, encoding, damaged) = UTF_8.decode(bytes);
    let bad = if damaged { text.find(['\u{fffd}', '\0']) } else { text.find('\0') };
    if let Some(at) = bad {
        let line = text[..at].matches('\n').count() + 1;
        return Err(DecodeError::NotText { line, encoding: encoding.name() });
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Reads and decodes a file. The error names the file and the cause.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LIMIT + 1).read_to_end(&mut bytes))
        .wrap_err_with(|| format!("cannot read {}", path.display()))?;
    decode(&bytes).wrap_err_with(|| path.display().to_string())
}

/// `name` is for messages.
pub fn parse_toml<T: DeserializeOwned>(name: &str, source: &str) -> Result<T> {
    toml::from_str(source).map_err(|error| {
        let before = error.span().and_then(|span| source.as_bytes().get(..span.start));
        let index = before.map(|before| memchr::memchr_iter(b'\n', before).count());
        let message = error.message().trim();
        let line = index.and_then(|index| source.lines().nth(index));
        let pasted = line.filter(|_| source.parse::<toml::Table>().is_err()).and_then(toml_hint);
        let hint = pasted.as_deref().unwrap_or(match message {
            _ if !message.ends_with("expected a sequence") => "",
            _ if message.contains("map") => "; write the heading with two brackets, as in [[name]]",
            _ => "; put it in brackets, as in [\"one\"]",
        });
        let place = index.map(|index| format!(":{}", index + 1)).unwrap_or_default();
        eyre!("{name}{place}: {}{hint}", explain(message))
    })
}

/// Puts serde's "unknown field `x`, expected one of `a`, `b`" in a user's words.
pub fn explain(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| message.starts_with("unknown ")) {
        Some(word) => {
            let message = message.replacen("unknown field", "unknown key", 1);
            let message = message.replacen("unknown variant", "unknown value", 1);
            format!("{message}.{}", words::did_you_mean(word, quoted))
        }
        None => {
            message.replacen("missing field", "missing key", 1).replacen("a sequence", "a list", 1)
        }
    }
}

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
fn toml_hint(line: &str) -> Option<String> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_pasting_brought_along_is_named() {
        type Table = std::collections::BTreeMap<String, u32>;
        let error = |source: &str| parse_toml::<Table>("f", source).unwrap_err().to_string();
        assert!(error("a = 1\nb =\u{a0}2").starts_with("f:2: "));
        assert!(error("a = 1\nb =\u{a0}2").contains("holds <U+00A0>"));
        assert!(error("a = “x”").contains("holds <U+201C>"));
        assert!(error("```toml\na = 1\n```").ends_with("fence lines"));
        assert!(!error("a = \"“x”\"").contains("holds"));
    }
}
