//! One forgiving lexer for the languages that patches are read in. It tells code from strings
//! and comments and pairs brackets, in linear time, whatever the text.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lang {
    Python,
    Js,
    Rust,
    Go,
    /// Java, C, C#, PHP and others with `//` comments.
    Braces,
    /// Ruby, shell and others with `#` comments.
    Script,
}

impl Lang {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "py" | "pyi" | "pyx" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::Js,
            "rs" => Self::Rust,
            "go" => Self::Go,
            "java" | "kt" | "kts" | "scala" | "groovy" | "c" | "h" | "cc" | "cpp" | "cxx"
            | "hpp" | "cs" | "php" | "swift" | "dart" => Self::Braces,
            "rb" | "sh" | "bash" | "bats" | "pl" | "pm" | "t" | "ex" | "exs" => Self::Script,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// A string, a character or a regular expression, with its quotes.
    Text,
    Mark,
    /// Also a Python string that is a whole statement.
    Comment,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    /// From 1.
    pub line: u32,
    /// The column, if this token is the first of its line; in Python, of its statement.
    pub indent: Option<u32>,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

pub struct Code<'a> {
    pub lang: Lang,
    pub text: &'a str,
    /// All but the comments.
    pub tokens: Vec<Token<'a>>,
    pub comments: Vec<Token<'a>>,
    partners: Vec<usize>,
    openers: Vec<Option<u32>>,
}

impl<'a> Code<'a> {
    pub fn new(lang: Lang, text: &'a str) -> Self {
        let mut tokens = scan(lang, text);
        if lang == Lang::Python {
            mark_docstrings(&mut tokens);
        }
        let comments = tokens.extract_if(.., |token| token.kind == Kind::Comment).collect();
        let mut partners: Vec<usize> = (0..tokens.len()).collect();
        let mut open = Vec::new();
        let mut openers = Vec::with_capacity(tokens.len());
        for (at, token) in tokens.iter().enumerate() {
            openers.push(open.last().map(|&start| start as u32));
            match token.text {
                "(" | "[" | "{" => {
                    partners[at] = tokens.len() - 1;
                    open.push(at);
                }
                ")" | "]" | "}" => {
                    if let Some(start) = open.pop() {
                        (partners[start], partners[at]) = (at, start);
                    }
                }
                _ => {}
            }
        }
        Self { lang, text, tokens, comments, partners, openers }
    }

    /// The text of a token; empty past either end.
    pub fn at(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.text)
    }

    /// The text of the token `back` places before `index`.
    pub fn before(&self, index: usize, back: usize) -> &'a str {
        self.at(index.wrapping_sub(back))
    }

    pub fn is(&self, index: usize, kind: Kind) -> bool {
        self.tokens.get(index).is_some_and(|token| token.kind == kind)
    }

    pub fn starts_line(&self, index: usize) -> bool {
        self.tokens.get(index).is_none_or(|token| token.indent.is_some())
    }

    pub fn line(&self, index: usize) -> u32 {
        self.tokens.get(index).or(self.tokens.last()).map_or(1, |token| token.line)
    }

    /// Whether these tokens come next, from `index`.
    pub fn reads(&self, index: usize, texts: &[&str]) -> bool {
        texts.iter().enumerate().all(|(ahead, text)| self.at(index.wrapping_add(ahead)) == *text)
    }

    /// The bracket that pairs with this one; any other token is its own partner.
    pub fn partner(&self, index: usize) -> usize {
        self.partners.get(index).copied().unwrap_or(index)
    }

    /// The bracket that encloses this token.
    pub fn opener(&self, index: usize) -> Option<usize> {
        self.openers.get(index).copied().flatten().map(|start| start as usize)
    }

    /// The index after this token, or after the whole group that it opens.
    pub fn after(&self, index: usize) -> usize {
        self.partner(index).max(index) + 1
    }

    /// The tokens between the bracket at `open` and its partner.
    pub fn inside(&self, open: usize) -> Range<usize> {
        open + 1..self.partner(open).max(open + 1)
    }

    /// The indexes in `range` that no bracket within it encloses.
    pub fn level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let end = range.end.min(self.tokens.len());
        std::iter::successors(Some(range.start), |&at| Some(self.after(at)))
            .take_while(move |&at| at < end)
    }

    /// `range` cut at each outermost `separator`, without empty parts.
    pub fn split(&self, range: Range<usize>, separator: &str) -> Vec<Range<usize>> {
        let mut start = range.start;
        let cuts = self.level(range.clone()).filter(|&at| self.at(at) == separator);
        cuts.chain([range.end.min(self.tokens.len())])
            .map(|cut| std::mem::replace(&mut start, cut + 1)..cut)
            .filter(|part| !part.is_empty())
            .collect()
    }

    pub fn slice(&self, range: Range<usize>) -> &[Token<'a>] {
        self.tokens.get(range.start..range.end.min(self.tokens.len())).unwrap_or_default()
    }

    /// The text without its comments, line for line. A line break inside a string is kept
    /// behind a `\`, so that only lines without code are blank.
    pub fn bare(&self) -> String {
        let mut bare = String::with_capacity(self.text.len());
        let mut comments = self.comments.iter().peekable();
        let mut done = 0;
        for token in self.tokens.iter().map(Some).chain([None]) {
            let start = token.map_or(self.text.len(), |token| token.start);
            while let Some(comment) = comments.next_if(|comment| comment.start < start) {
                bare += &self.text[done..comment.start];
                bare.extend(comment.text.matches('\n'));
                done = comment.end();
            }
            bare += &self.text[done..start];
            match token {
                Some(token) if token.kind == Kind::Text => {
                    bare += &token.text.replace('\n', "\\\n")
                }
                Some(token) => bare += token.text,
                None => {}
            }
            done = token.map_or(start, Token::end);
        }
        bare
    }

    /// Whether the two differ only in comments and blank lines.
    pub fn same_code(&self, other: &Code<'_>) -> bool {
        let (this, other) = (self.bare(), other.bare());
        filled(this.lines()).eq(filled(other.lines()))
    }
}

/// The lines that are not blank, without trailing space.
pub fn filled<'a>(lines: impl IntoIterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    lines.into_iter().map(str::trim_end).filter(|line| !line.is_empty())
}

fn mark_docstrings(tokens: &mut [Token<'_>]) {
    let mut ends_statement = true;
    for token in tokens.iter_mut().rev().filter(|token| token.kind != Kind::Comment) {
        let plain = token.text.trim_start_matches(['r', 'R', 'u', 'U']).starts_with(['"', '\'']);
        if token.kind == Kind::Text && plain && token.indent.is_some() && ends_statement {
            token.kind = Kind::Comment;
        }
        ends_statement = token.indent.is_some();
    }
}

fn scan(lang: Lang, text: &str) -> Vec<Token<'_>> {
    let bytes = text.as_bytes();
    let mut tokens = Vec::with_capacity(text.len() / 6);
    let mut at = if text.starts_with('\u{feff}') { 3 } else { 0 };
    let (mut line, mut line_start, mut fresh, mut depth) = (1, at, true, 0usize);
    let mut previous: Option<Token<'_>> = None;
    while let Some(&byte) = bytes.get(at) {
        if byte.is_ascii_whitespace() || byte == b'\\' {
            if byte == b'\n' {
                let joined = text[..at].ends_with('\\') || text[..at].ends_with("\\\r");
                let in_comment = tokens.last().is_some_and(|last: &Token<'_>| last.end() == at);
                fresh |= (!joined || in_comment) && (lang != Lang::Python || depth == 0);
                (line, line_start) = (line + 1, at + 1);
            }
            at += 1;
            continue;
        }
        let (kind, length) = super::scan::token(lang, bytes, at, previous.as_ref());
        let end = text.ceil_char_boundary(at + length.max(1));
        let indent = fresh.then_some((at - line_start) as u32);
        let token = Token { kind, text: &text[at..end], start: at, line, indent };
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ if matches!(kind, Kind::Text | Kind::Comment) => {
                line += memchr::memchr_iter(b'\n', token.text.as_bytes()).count() as u32;
            }
            _ => {}
        }
        if kind != Kind::Comment {
            (fresh, previous) = (false, Some(token));
        }
        tokens.push(token);
        at = end;
    }
    tokens
}
