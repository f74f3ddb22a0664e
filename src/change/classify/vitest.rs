//! Vitest's in-source tests, which stand in `if (import.meta.vitest) { … }`.

use std::ops::Range;

use super::lex::{Code, Lang};

pub const MARK: &str = "import.meta.vitest";

/// The byte ranges of the top-level blocks, in order. One with an `else` holds source too.
pub fn test_spans(code: &Code<'_>) -> Vec<Range<usize>> {
    const OPENING: [&str; 9] = ["if", "(", "import", ".", "meta", ".", "vitest", ")", "{"];
    let block = |at: usize| {
        let next = code.after(at + OPENING.len() - 1);
        let stands_alone = code.before(at, 1) != "else" && code.at(next) != "else";
        (stands_alone && code.at(next - 1) == "}")
            .then(|| code.tokens[at].start..code.tokens[next - 1].end())
    };
    code.level(0..code.tokens.len())
        .filter(|&at| code.reads(at, &OPENING))
        .filter_map(block)
        .collect()
}

pub struct File<'a> {
    text: &'a str,
    spans: Vec<Range<usize>>,
}

impl<'a> File<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, spans: test_spans(&Code::new(Lang::Js, text)) }
    }

    pub fn tests(&self) -> Vec<&'a str> {
        self.spans.iter().map(|span| &self.text[span.clone()]).collect()
    }

    /// This version's source, with `tests` in the places of its own and any more at the end.
    pub fn with(&self, tests: &[&str]) -> String {
        let (mut text, mut done, mut tests) = (String::new(), 0, tests.iter().copied());
        for span in &self.spans {
            text.extend([&self.text[done..span.start], tests.next().unwrap_or_default()]);
            done = span.end;
        }
        text += &self.text[done..];
        text.extend(tests.flat_map(|block| ["\n", block, "\n"]));
        text
    }
}
