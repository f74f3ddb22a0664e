//! Holds one version of a file as lines of text.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::util::text::bytes_to_text;

/// How far above a hunk its enclosing function is looked for, in lines.
const REACH: usize = 1000;
const DEFINES: &[&str] = &[
    "fn",
    "def",
    "func",
    "function",
    "fun",
    "sub",
    "class",
    "struct",
    "enum",
    "impl",
    "trait",
    "interface",
    "mod",
    "module",
    "namespace",
];
const CONTROLS: &[&str] = &[
    "if", "else", "elif", "for", "foreach", "while", "do", "switch", "match", "case", "try",
    "catch", "except", "finally", "with", "using", "return", "let", "select", "loop",
];

#[derive(Default)]
pub struct Source {
    /// Unique in this process.
    pub id: u64,
    pub path: String,
    text: String,
    ends: Vec<usize>,
}

impl Source {
    pub fn new(path: &str, bytes: &[u8]) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let text = bytes_to_text(bytes);
        let mut ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).map(|n| n + 1).collect();
        if ends.last().copied().unwrap_or(0) < text.len() {
            ends.push(text.len());
        }
        Self { id: NEXT.fetch_add(1, Ordering::Relaxed), path: path.to_owned(), text, ends }
    }

    pub fn lines(&self) -> usize {
        self.ends.len()
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }

    /// A line with its ending, counted from 0. Empty past the end of the file.
    pub fn raw(&self, line: usize) -> &str {
        let Some(&end) = self.ends.get(line) else { return "" };
        &self.text[line.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    /// A line without its LF or CRLF.
    pub fn body(&self, line: usize) -> &str {
        split_ending(self.raw(line)).0
    }

    /// The first line of the function or type that `line` is in, going by indentation.
    pub fn enclosing(&self, line: usize) -> Option<&str> {
        let code = |line: usize| {
            let body = self.body(line);
            let head = &body[..body.floor_char_boundary(400)];
            let code = head.trim_start();
            (!code.is_empty()).then(|| (head.len() - code.len(), code.trim_end()))
        };
        let (mut depth, _) = (line..line + 10).find_map(code)?;
        for (indent, code) in (line.saturating_sub(REACH)..line).rev().filter_map(code) {
            if depth == 0 {
                break;
            }
            if indent < depth && code.starts_with(char::is_alphabetic) && code != "where" {
                if is_definition(code, indent) {
                    return Some(code.trim_end_matches(['{', ':', ' ']));
                }
                depth = indent;
            }
        }
        None
    }
}

fn is_definition(code: &str, indent: usize) -> bool {
    let mut words =
        code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|w| !w.is_empty());
    !words.clone().next().is_some_and(|word| CONTROLS.contains(&word))
        && (indent == 0
            || words.by_ref().take(4).any(|word| DEFINES.contains(&word))
            || code.split_once('(').is_some_and(|(name, rest)| {
                !name.contains(['.', '=']) && rest.contains(')') && rest.ends_with('{')
            }))
}

/// A line's text and its ending.
pub fn split_ending(raw: &str) -> (&str, &str) {
    let body = raw.strip_suffix("\r\n").or_else(|| raw.strip_suffix('\n')).unwrap_or(raw);
    raw.split_at(body.len())
}
