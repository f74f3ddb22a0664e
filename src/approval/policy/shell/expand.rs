//! Turns source text into words as the shell would, and judges the substitutions inside them.

use std::collections::HashMap;
use std::ops::Range;

use super::line::{Data, Line, SECRET, UNKNOWN};
use crate::secret::is_secret_name;

/// Unquoted `{`, `,` and `}`, until braces are expanded.
const OPEN: char = '\u{4}';
const COMMA: char = '\u{5}';
const CLOSE: char = '\u{6}';

pub struct Source<'a> {
    pub text: &'a str,
    /// Where the parser saw each substitution end, by where it starts.
    pub ends: HashMap<usize, usize>,
}

impl Source<'_> {
    pub fn get(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or("")
    }

    /// The end of the `$(`, `${` or `<(` at `start`. Counts brackets where the parser missed it.
    fn closing(&self, start: usize, limit: usize, [open, close]: [u8; 2]) -> usize {
        let mut depth = 0;
        let counted = || {
            let ends_here = |byte| {
                depth += i32::from(byte == open) - i32::from(byte == close);
                byte == close && depth == 0
            };
            self.get(start..limit).bytes().position(ends_here).map_or(limit, |at| start + at + 1)
        };
        self.ends.get(&start).copied().filter(|end| *end > start + 2).unwrap_or_else(counted)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    None,
    Double,
    Document,
}

/// The words so far. `current` is `None` between words.
#[derive(Default)]
struct Fields {
    done: Vec<String>,
    current: Option<String>,
}

impl Fields {
    fn push(&mut self, text: &str) {
        self.current.get_or_insert_default().push_str(text);
    }

    fn push_split(&mut self, text: &str) {
        for (index, part) in text.split([' ', '\t', '\n', '\r']).enumerate() {
            if index > 0 {
                self.done.extend(self.current.take());
            }
            if !part.is_empty() {
                self.push(part);
            }
        }
    }
}

impl Line<'_> {
    pub fn words(&mut self, source: &Source, range: Range<usize>) -> Vec<String> {
        let mut pending = self.fields(source, range, Quoting::None);
        pending.reverse();
        let mut words = Vec::new();
        while let Some(word) = pending.pop().filter(|word| self.afford(word.len())) {
            match alternatives(&word) {
                Some((before, choices, after)) => {
                    for choice in choices.rsplit(COMMA) {
                        if self.afford(word.len()) {
                            pending.push(format!("{before}{choice}{after}"));
                        }
                    }
                }
                None => words.push(plain(&word)),
            }
        }
        words
    }

    /// As one word, for an assignment or a redirection.
    pub fn unsplit(&mut self, source: &Source, range: Range<usize>) -> String {
        plain(&self.fields(source, range, Quoting::None).join(" "))
    }

    /// The body of a here-document whose marker is not quoted.
    pub fn document(&mut self, source: &Source, range: Range<usize>) -> String {
        self.fields(source, range, Quoting::Document).concat()
    }

    fn fields(&mut self, source: &Source, range: Range<usize>, mut mode: Quoting) -> Vec<String> {
        let (mut fields, mut at) = (Fields::default(), range.start);
        while let Some(c) = source.get(at..range.end).chars().next() {
            let rest = source.get(at..range.end);
            let bare = mode == Quoting::None;
            if let Some((value, length)) = self.substitution(source, at..range.end, bare) {
                match self.afford(value.len() + 1) {
                    false => break,
                    true if bare || rest.starts_with("$@") => fields.push_split(&value),
                    true => fields.push(&value),
                }
                at += length;
                continue;
            }
            if let Some((text, length)) = literal(rest, mode) {
                if !rest.starts_with("\\\n") {
                    fields.push(&text);
                }
                at += length;
                continue;
            }
            match c {
                '"' if mode != Quoting::Document => {
                    mode = if bare { Quoting::Double } else { Quoting::None };
                    fields.push("");
                }
                '$' if bare && rest.starts_with("$\"") => {}
                // The parser took two lines for one command.
                '\n' if bare && at == range.start => self.raise("shell.syntax"),
                ' ' | '\t' | '\n' | '\r' if bare => fields.push_split(" "),
                '{' if bare => fields.push(&OPEN.to_string()),
                ',' if bare => fields.push(&COMMA.to_string()),
                '}' if bare => fields.push(&CLOSE.to_string()),
                _ => fields.push(&rest[..c.len_utf8()]),
            }
            at += c.len_utf8();
        }
        fields.done.extend(fields.current);
        fields.done
    }

    /// The value and the length of the substitution that starts `range`, if one does.
    fn substitution(
        &mut self,
        source: &Source,
        range: Range<usize>,
        bare: bool,
    ) -> Option<(String, usize)> {
        let (start, rest) = (range.start, source.get(range.clone()));
        let inside = |brackets| start + 2..source.closing(start, range.end, brackets) - 1;
        let (value, inner) = match rest.as_bytes() {
            [b'`', ..] => {
                let length = quoted_length(rest, '`');
                let script = rest.get(1..length - 1).unwrap_or("").replace("\\`", "`");
                return Some((self.output_of(&script, &Data::Nothing).text(), length));
            }
            [b'$', b'(', b'(', ..]
                if source.get(inside(*b"()")).ends_with(')')
                    && !source.ends.contains_key(&start) =>
            {
                self.inner_text(source, inside(*b"()"));
                (UNKNOWN.into(), inside(*b"()"))
            }
            [b'$', b'(', ..] => {
                let inner = inside(*b"()");
                (self.output_of(source.get(inner.clone()), &Data::Nothing).text(), inner)
            }
            [direction @ (b'<' | b'>'), b'(', ..] if bare => {
                let inner = inside(*b"()");
                let input = if *direction == b'>' { Data::Unknown } else { Data::Nothing };
                let output = self.output_of(source.get(inner.clone()), &input);
                let path = format!("/dev/fd/{}", 63 + self.written.len());
                self.written.insert(path.clone(), output);
                (path, inner)
            }
            [b'$', b'{', ..] => (self.parameter(source, inside(*b"{}")), inside(*b"{}")),
            [b'$', ..] => {
                let name = variable_name(&rest[1..]);
                return (!name.is_empty()).then(|| (self.variable(name), name.len() + 1));
            }
            _ => return None,
        };
        Some((value, (inner.end + 1 - start).max(2)))
    }

    pub fn output_of(&mut self, script: &str, input: &Data) -> Data {
        self.subshell(|line| line.script(script, input))
    }

    fn inner_text(&mut self, source: &Source, range: Range<usize>) -> String {
        self.nested(|line| Data::Text(line.unsplit(source, range))).text()
    }

    /// The inside of `${...}`.
    fn parameter(&mut self, source: &Source, range: Range<usize>) -> String {
        let name = variable_name(source.get(range.clone()));
        let operation = self.inner_text(source, range.start + name.len()..range.end);
        let value = self.variable(name);
        match operation.trim_start_matches(':').split_at_checked(1) {
            None | Some(("?", _)) => value,
            Some(("-" | "=", default)) if value == UNKNOWN.to_string() && !default.is_empty() => {
                default.into()
            }
            Some(("-" | "=", _)) => value,
            // Cutting or replacing a part of a relative name leaves a relative name.
            Some(("%" | "#" | "/", _)) if !value.starts_with(['/', '~', UNKNOWN]) => {
                format!("./{UNKNOWN}")
            }
            _ => UNKNOWN.into(),
        }
    }

    fn variable(&self, name: &str) -> String {
        match self.variables.get(name) {
            Some(value) => value.clone(),
            None if name == "PWD" => self.folder.clone(),
            None if is_secret_name(name) && !name.contains(char::is_lowercase) => SECRET.into(),
            None => UNKNOWN.into(),
        }
    }
}

fn variable_name(text: &str) -> &str {
    let special = |c: char| c.is_ascii_digit() || "@*#?$!-".contains(c);
    let word = text.bytes().take_while(|b| b.is_ascii_alphanumeric() || *b == b'_').count();
    &text[..if text.starts_with(special) { 1 } else { word }]
}

/// The length of the quoted text that starts `text`, both quotes included.
pub fn quoted_length(text: &str, quote: char) -> usize {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        if c == quote {
            return at + 1;
        } else if c == '\\' {
            chars.next();
        }
    }
    text.len()
}

/// The text and the length of the escape or single-quoted string that starts `rest`.
fn literal(rest: &str, mode: Quoting) -> Option<(String, usize)> {
    let bare = mode == Quoting::None;
    if let Some(escaped) = rest.strip_prefix('\\').and_then(|after| after.chars().next()) {
        let special = "$`\\\n".contains(escaped) || escaped == '"' && mode == Quoting::Double;
        return (bare || special).then(|| (escaped.into(), 1 + escaped.len_utf8()));
    }
    if bare && rest.starts_with("$'") {
        let length = quoted_length(&rest[1..], '\'');
        return Some((unescape(rest.get(2..length).unwrap_or("")), length + 1));
    }
    let text = rest.strip_prefix('\'').filter(|_| bare)?.split('\'').next()?;
    Some((text.into(), text.len() + 2))
}

/// Decodes the backslash escapes of `$'...'` and `printf`.
pub fn unescape(mut text: &str) -> String {
    let mut decoded = String::new();
    while let Some((before, after)) = text.split_once('\\') {
        decoded.push_str(before);
        let (skip, most, radix) = match after.chars().next() {
            Some('x') => (1, 2, 16),
            Some('u') => (1, 4, 16),
            Some('U') => (1, 8, 16),
            _ => (0, 3, 8),
        };
        let digits = after[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let code = u32::from_str_radix(&after[skip..skip + digits], radix).ok();
        let (c, length) = match (code.and_then(char::from_u32), after.chars().next()) {
            (Some(c), _) => (c, skip + digits),
            (_, Some('n')) => ('\n', 1),
            (_, Some('t')) => ('\t', 1),
            (_, other) => other.map_or(('\\', 0), |c| (c, c.len_utf8())),
        };
        decoded.push(c);
        text = &after[length..];
    }
    decoded + text
}

/// Splits a word around its first innermost `{a,b}`.
fn alternatives(word: &str) -> Option<(&str, &str, &str)> {
    let mut open = None;
    for (at, c) in word.char_indices() {
        if c == OPEN {
            open = Some(at);
        } else if c == CLOSE
            && let Some(start) = open.take()
            && word[start..at].contains(COMMA)
        {
            return Some((&word[..start], &word[start + 1..at], &word[at + 1..]));
        }
    }
    None
}

fn plain(word: &str) -> String {
    word.replace(OPEN, "{").replace(COMMA, ",").replace(CLOSE, "}")
}
