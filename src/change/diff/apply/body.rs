//! Reads the changes to one file's content, which are hunks or binary data.

use super::input::{Cursor, is_blank, number, without_cr};
use super::{Outcome, fault, mail, scan};
use crate::change::diff::binary::{self, Packed};

/// How many blank context lines at the very end an editor may have trimmed away.
const TRIMMED: usize = 3;

pub(super) const CUT_SHORT: &str = "this hunk has fewer lines than its `@@` line counts; \
    it was cut short or edited, so make the patch again";

#[derive(Default)]
pub(super) enum Body {
    #[default]
    Unchanged,
    Text(Vec<Hunk>),
    Binary(Packed),
}

/// The lines of a file that a hunk shows, before or after the change.
#[derive(Clone, Default)]
pub(super) struct Image {
    /// How many lines of the file come before.
    pub start: usize,
    pub lines: usize,
    pub bytes: Vec<u8>,
}

impl Image {
    fn parse(range: &[u8]) -> Option<Self> {
        let mut numbers = range.splitn(2, |byte| *byte == b',').map(number);
        let (first, lines) = (numbers.next()??, numbers.next().unwrap_or(Some(1))?);
        Some(Self { start: first.saturating_sub(lines.min(1)), lines, bytes: Vec::new() })
    }

    pub fn is_nothing(&self) -> bool {
        self.start == 0 && self.lines == 0
    }
}

#[derive(Clone, Default)]
pub(super) struct Hunk {
    pub line: usize,
    pub old: Image,
    pub new: Image,
    /// Unchanged lines before the first change and after the last.
    pub leading: usize,
    pub trailing: usize,
    /// Its last lines were missing, and are taken to be blank.
    pub padded: bool,
    /// The patch stops in an added line, so nothing shows that the line is whole.
    pub open_ended: bool,
}

/// Reads one or more hunks.
pub(super) fn hunks(cursor: &mut Cursor<'_>, saved_as_crlf: bool) -> Outcome<Vec<Hunk>> {
    let mut hunks = Vec::new();
    while hunks.is_empty() || cursor.past(is_blank).at("@@") {
        *cursor = cursor.past(is_blank);
        let Some(mut hunk) = cursor.peek().and_then(|line| Hunk::parse(line, cursor.line)) else {
            let cause = "expected a hunk that starts like `@@ -1,3 +1,4 @@`; make the patch again";
            return fault(cursor.line, cause);
        };
        cursor.advance();
        hunk.read_lines(cursor, saved_as_crlf)?;
        check_end(*cursor, hunk.line)?;
        hunks.push(hunk);
    }
    Ok(hunks)
}

impl Hunk {
    fn parse(header: &[u8], line: usize) -> Option<Self> {
        let mut words = header.strip_prefix(b"@@ -")?.split(|byte| *byte == b' ');
        let old = Image::parse(words.next()?)?;
        let new = Image::parse(words.next()?.strip_prefix(b"+")?)?;
        words.next()?.starts_with(b"@@").then(|| Self { line, old, new, ..Self::default() })
    }

    fn read_lines(&mut self, cursor: &mut Cursor<'_>, saved_as_crlf: bool) -> Outcome<()> {
        let mut left = [self.old.lines, self.new.lines];
        let mut changed = false;
        while left != [0, 0] {
            let line = if saved_as_crlf { cursor.peek() } else { cursor.raw() };
            let ended = line.is_none() || cursor.at("```") || cursor.at("~~~");
            self.padded = ended && changed && left[0] == left[1] && left[0] <= TRIMMED;
            let (sides, text): ([bool; 2], &[u8]) = match line {
                _ if self.padded => ([true, true], b""),
                Some([b' ', text @ ..] | text @ ([] | [b'\r'])) => ([true, true], text),
                Some([b'-', text @ ..]) => ([true, false], text),
                Some([b'+', text @ ..]) => ([false, true], text),
                Some([0x1b, b'[', ..]) => return fault(cursor.line, scan::COLOURED),
                _ => return fault(self.line, CUT_SHORT),
            };
            self.open_ended = sides == [false, true] && cursor.at_open_end();
            if !self.padded {
                cursor.advance();
            }
            // The words after the backslash depend on the language of the program.
            let ends_line = cursor.take("\\ ").is_none();
            let images = [&mut self.old, &mut self.new].into_iter().zip(&mut left).zip(sides);
            for ((image, left), _) in images.filter(|(_, on_this_side)| *on_this_side) {
                if *left == 0 {
                    return fault(
                        self.line,
                        "this hunk does not have the lines that its `@@` line \
                        counts; correct the counts or make the patch again",
                    );
                }
                *left -= 1;
                if !ends_line && (*left > 0 || text.is_empty()) {
                    let cause = "only a file's last line can lack a newline; make the patch again";
                    return fault(cursor.line - 1, cause);
                }
                image.bytes.extend_from_slice(text);
                image.bytes.extend(ends_line.then_some(b'\n'));
            }
            match sides {
                [true, true] if changed => self.trailing += 1,
                [true, true] => self.leading += 1,
                _ => (changed, self.trailing) = (true, 0),
            }
        }
        if changed { Ok(()) } else { fault(self.line, "this hunk changes no line; remove it") }
    }
}

/// Refuses changed lines after a hunk's counted end, which git would drop without a word.
fn check_end(mut cursor: Cursor<'_>, hunk: usize) -> Outcome<()> {
    let end = cursor.line;
    cursor = cursor.past(|line| matches!(without_cr(line), [] | [b' ', ..]));
    let rule = cursor.line > end && cursor.peek() == Some(b"---");
    let changed = cursor.at("+") || cursor.at("-");
    if changed && !rule && !cursor.at_file() && !mail::at_signature(cursor) {
        let cause = format!(
            "this line lies beyond what the `@@` on line {hunk} counts; \
             correct the counts, or if this is prose, put the patch in a ``` fence"
        );
        return fault(cursor.line, cause);
    }
    Ok(())
}

/// Reads the data that makes the new file, and moves past the data that would undo it.
pub(super) fn binary(cursor: &mut Cursor<'_>) -> Outcome<Packed> {
    let Some(forward) = packed(cursor)? else {
        return fault(cursor.line, "expected `literal SIZE` or `delta SIZE`; make the patch again");
    };
    packed(cursor)?;
    Ok(forward)
}

fn packed(cursor: &mut Cursor<'_>) -> Outcome<Option<Packed>> {
    let is_delta = cursor.at("delta ");
    let Some(size) = cursor.take("literal ").or_else(|| cursor.take("delta ")) else {
        return Ok(None);
    };
    // A size too large to read is over the limit.
    let size = number(size).unwrap_or(usize::MAX);
    let mut deflated = Vec::new();
    while let Some(line) = cursor.peek().filter(|line| !is_blank(line) && !cursor.at("```")) {
        if binary::read_line(line.trim_ascii_end(), &mut deflated).is_none() {
            return fault(cursor.line, binary::DAMAGED);
        }
        cursor.advance();
    }
    *cursor = cursor.past(is_blank);
    Ok(Some(Packed { is_delta, size, deflated }))
}
