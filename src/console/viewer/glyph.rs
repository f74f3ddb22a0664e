//! Maps the bytes of a line to the columns of a screen.

use std::ops::Range;

use ratatui::buffer::CellWidth;
use unicode_segmentation::UnicodeSegmentation;

use crate::util::text::{is_hidden, marker};

const TAB_STOP: usize = 4;
/// No script needs more bytes for one glyph. Marks that are piled higher get markers.
const LONGEST_GLYPH: usize = 32;
/// A seek never reads more bytes than this.
const STRIDE: usize = 256;
const TEXT_SELECTOR: char = '\u{fe0e}';
const EMOJI_SELECTOR: char = '\u{fe0f}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlyphKind {
    Text,
    Tab,
    /// Drawn as its marker.
    Hidden(char),
}

pub struct Glyph {
    pub bytes: Range<usize>,
    pub column: usize,
    pub width: usize,
    pub kind: GlyphKind,
}

/// The glyphs of `text`, which together cover every byte of it.
pub fn glyphs(text: &str) -> impl Iterator<Item = Glyph> {
    glyphs_from(text, Stop::default())
}

fn glyphs_from(text: &str, mut at: Stop) -> impl Iterator<Item = Glyph> {
    std::iter::from_fn(move || {
        let (length, width, kind) = match text.as_bytes().get(at.byte..)? {
            [] => return None,
            [b'\t', ..] => (1, TAB_STOP - at.column % TAB_STOP, GlyphKind::Tab),
            [b' '..=b'~'] | [b' '..=b'~', ..=0x7f, ..] => (1, 1, GlyphKind::Text),
            _ => cluster(text.get(at.byte..)?)?,
        };
        let glyph = Glyph { bytes: at.byte..at.byte + length, column: at.column, width, kind };
        at = Stop { byte: glyph.bytes.end, column: at.column + width };
        Some(glyph)
    })
}

/// The length, width and ink of the glyph that `text` starts with.
fn cluster(text: &str) -> Option<(usize, usize, GlyphKind)> {
    let first = text.chars().next()?;
    let window = &text[..text.floor_char_boundary(LONGEST_GLYPH)];
    // A selector shows only where it turns the character before it into an emoji.
    let selects = |at: usize| {
        at == first.len_utf8()
            && window[..at + EMOJI_SELECTOR.len_utf8()].cell_width() == 2
            && !first.is_alphabetic()
    };
    let end = window.char_indices().find_map(|(at, c)| {
        let unseen = is_hidden(c)
            || c == TEXT_SELECTOR
            || (c == EMOJI_SELECTOR && !selects(at))
            || (c.is_whitespace() && c != ' ' && c != '\u{3000}');
        unseen.then_some(at)
    });
    let glyph = window[..end.unwrap_or(window.len())].graphemes(true).next().unwrap_or_default();
    let alone = &window[..first.len_utf8()];
    Some(match if glyph.is_empty() || alone.cell_width() == 0 { 0 } else { glyph.cell_width() } {
        0 => (alone.len(), marker(first).len(), GlyphKind::Hidden(first)),
        width @ (1 | 2) => (glyph.len(), width.into(), GlyphKind::Text),
        // A conjunct that is wider than any one cell goes letter by letter.
        _ => {
            let spacing = |(at, c): &(usize, char)| glyph[*at..at + c.len_utf8()].cell_width() > 0;
            let end = glyph.char_indices().skip(1).find(spacing).map_or(glyph.len(), |(at, _)| at);
            (end, glyph[..end].cell_width().clamp(1, 2).into(), GlyphKind::Text)
        }
    })
}

pub fn width(text: &str) -> usize {
    glyphs(text).map(|glyph| glyph.width).sum()
}

pub fn has_hidden(text: &str) -> bool {
    !all_bytes(text, |byte| matches!(byte, b'\t' | b' '..=b'~'))
        && glyphs(text).any(|glyph| matches!(glyph.kind, GlyphKind::Hidden(_)))
}

/// Has no early exit, which lets the compiler test many bytes at once.
fn all_bytes(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(true, |all, byte| all & test(byte))
}

/// Breaks one line of prose into lines of at most `width` columns, between words if it can.
pub fn wrap(mut text: &str, width: usize) -> Vec<&str> {
    if text.len() <= width && all_bytes(text, |byte| matches!(byte, b' '..=b'~')) {
        return vec![text];
    }
    let mut lines = Vec::new();
    while let Some(over) = glyphs(text).skip(1).find(|glyph| glyph.column + glyph.width > width) {
        let space = text[..over.bytes.end].rfind(' ').filter(|&at| at > 0);
        lines.push(&text[..space.unwrap_or(over.bytes.start)]);
        text = &text[space.map_or(over.bytes.start, |at| at + 1)..];
    }
    lines.push(text);
    lines
}

#[derive(Clone, Copy, Default)]
struct Stop {
    byte: usize,
    column: usize,
}

/// An index of a line, so that drawing a part of it does not read what comes before.
#[derive(Default)]
pub struct Columns {
    pub width: usize,
    stops: Vec<Stop>,
}

impl Columns {
    pub fn of(text: &str) -> Self {
        if all_bytes(text, |byte| matches!(byte, b' '..=b'~')) {
            let stops =
                (STRIDE..text.len()).step_by(STRIDE).map(|at| Stop { byte: at, column: at });
            return Self { width: text.len(), stops: stops.collect() };
        }
        let mut columns = Self::default();
        for glyph in glyphs(text) {
            if glyph.bytes.start >= STRIDE * (columns.stops.len() + 1) {
                columns.stops.push(Stop { byte: glyph.bytes.start, column: glyph.column });
            }
            columns.width += glyph.width;
        }
        columns
    }

    fn last_stop(&self, before: impl FnMut(&Stop) -> bool) -> Stop {
        self.stops[..self.stops.partition_point(before)].last().copied().unwrap_or_default()
    }

    /// The glyphs that lie in `window`, wholly or in part.
    pub fn within(&self, text: &str, window: Range<usize>) -> impl Iterator<Item = Glyph> {
        glyphs_from(text, self.last_stop(|stop| stop.column <= window.start))
            .skip_while(move |glyph| glyph.column + glyph.width <= window.start)
            .take_while(move |glyph| glyph.column < window.end)
    }

    pub fn column_of(&self, text: &str, byte: usize) -> usize {
        glyphs_from(text, self.last_stop(|stop| stop.byte <= byte))
            .find(|glyph| glyph.bytes.end > byte)
            .map_or(self.width, |glyph| glyph.column)
    }
}
