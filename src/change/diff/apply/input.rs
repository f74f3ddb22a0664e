//! Decodes a patch, whichever way an editor or a shell saved it, and steps through its lines.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::{Outcome, fault};

/// Drops a byte order mark and decodes UTF-16. `text::decode` would not do: hunks may hold
/// carriage returns and bytes that are not UTF-8, and those must survive.
pub(super) fn decode(bytes: &[u8]) -> Outcome<Cow<'_, [u8]>> {
    let mut text = unicode(bytes)?;
    // No patch is one line long, so these carriage returns can only be its line endings.
    if memchr::memchr(b'\n', &text).is_none() {
        text.to_mut().iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    Ok(text)
}

fn unicode(bytes: &[u8]) -> Outcome<Cow<'_, [u8]>> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    if encoding == UTF_8 {
        return Ok(Cow::Borrowed(&bytes[mark..]));
    }
    let (text, damaged) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if let Some((good, _)) = text.split_once('\u{fffd}').filter(|_| damaged) {
        let line = good.matches('\n').count() + 1;
        let cause = "this is not UTF-16 text; save the patch with `git diff --output=FILE`";
        return fault(line, cause);
    }
    Ok(Cow::Owned(text.into_owned().into_bytes()))
}

/// A place in the patch. Copy it to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a [u8],
    /// The number of the line that comes next, from 1.
    pub line: usize,
    /// The indentation of the Markdown fence that the cursor is in.
    pub indent: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text, line: 1, indent: 0 }
    }

    fn length(&self) -> usize {
        memchr::memchr(b'\n', self.rest).unwrap_or(self.rest.len())
    }

    /// The next line without its `\n`, but with any `\r`.
    pub fn raw(&self) -> Option<&'a [u8]> {
        let line = &self.rest[..self.length()];
        let margin = line.iter().take(self.indent).take_while(|byte| **byte == b' ').count();
        (!self.rest.is_empty()).then_some(&line[margin..])
    }

    /// The next line without its ending.
    pub fn peek(&self) -> Option<&'a [u8]> {
        self.raw().map(without_cr)
    }

    pub fn at(&self, prefix: &str) -> bool {
        self.peek().is_some_and(|line| line.starts_with(prefix.as_bytes()))
    }

    /// Whether the next line is the last, and has no newline.
    pub fn at_open_end(&self) -> bool {
        self.length() == self.rest.len()
    }

    pub fn advance(&mut self) {
        self.rest = self.rest.get(self.length() + 1..).unwrap_or_default();
        self.line += 1;
    }

    pub fn ahead(mut self) -> Self {
        self.advance();
        self
    }

    /// The first line from here on for which `skip` is false.
    pub fn past(mut self, skip: impl Fn(&[u8]) -> bool) -> Self {
        while self.peek().is_some_and(&skip) {
            self.advance();
        }
        self
    }

    /// If the next line starts with `prefix`, moves past it and gives the rest of it.
    pub fn take(&mut self, prefix: &str) -> Option<&'a [u8]> {
        let rest = self.peek()?.strip_prefix(prefix.as_bytes())?;
        self.advance();
        Some(rest)
    }

    /// Whether the header of a file's changes comes next.
    pub fn at_file(&self) -> bool {
        self.at("diff --git ") || self.at("--- ") && self.ahead().at("+++ ")
    }
}

pub(super) fn without_cr(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

pub(super) fn is_blank(line: &[u8]) -> bool {
    line.trim_ascii().is_empty()
}

/// Plain decimal digits, small enough that sums of them cannot overflow.
pub(super) fn number(digits: &[u8]) -> Option<usize> {
    let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
    digits.parse::<u32>().ok().map(|number| number as usize)
}
