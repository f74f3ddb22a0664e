//! Works out which columns of a line each line of the screen shows.

use std::ops::Range;
use std::sync::Arc;

use super::super::glyph::glyphs;
use super::doc::Shape;
use super::{Layout, Row};
use crate::protocol::Side;

/// A longer line, in bytes, would fill the screen if it were wrapped unasked. If it is wrapped,
/// it breaks at the edge, so that any part of it can be found without reading the rest.
pub const LONGEST_WRAPPED: usize = 1000;

/// The columns at which a line goes on in a new row of `width` columns, between words if it can.
fn find_breaks(text: &str, shape: &Shape, width: usize) -> Arc<[usize]> {
    let between_words = glyphs(text).filter(|glyph| {
        let (before, after) = text.split_at(glyph.bytes.start);
        before.ends_with([' ', '\t', '(', ',']) || after.starts_with('.')
    });
    let mut words = between_words.map(|glyph| glyph.column).peekable();
    let total = shape.width();
    let label = total - shape.label.chars().count();
    let (mut breaks, mut start) = (Vec::new(), 0);
    while total - start > width {
        let edge = start + width;
        start = match std::iter::from_fn(|| words.next_if(|at| *at <= edge)).last() {
            _ if start < label && label <= edge => label,
            Some(word) if word > start + width / 2 => word,
            _ => edge,
        };
        breaks.push(start);
    }
    breaks.into()
}

impl Layout {
    /// `None` for a line that breaks at the edge.
    fn breaks(&self, pair: usize, side: Side) -> Option<Arc<[usize]>> {
        let text = Some(self.doc.text(pair, side)).filter(|text| text.len() <= LONGEST_WRAPPED)?;
        let (shape, width) = (self.doc.shape(pair, side), self.text_width());
        let mut known = shape.breaks.lock();
        if known.0 != width {
            *known = (width, find_breaks(text, &shape, width));
        }
        Some(known.1.clone())
    }

    /// The columns in sight: those of one `part` if the file wraps, else those from `left` on.
    pub fn window(&self, pair: usize, side: Side, part: usize, left: usize) -> Range<usize> {
        let width = self.text_width();
        if !self.wrap {
            return left..left + width;
        }
        let Some(breaks) = self.breaks(pair, side) else { return part * width..(part + 1) * width };
        let past_the_end = || self.doc.shape(pair, side).width();
        let start = part.checked_sub(1).map_or(Some(0), |before| breaks.get(before).copied());
        let start = start.unwrap_or_else(past_the_end);
        start..breaks.get(part).copied().unwrap_or(start + width)
    }

    /// The part of a wrapped line that shows `column`, or its last part.
    pub fn part_at(&self, pair: usize, side: Side, column: usize) -> usize {
        if !self.wrap {
            return 0;
        }
        match self.breaks(pair, side) {
            Some(breaks) => breaks.partition_point(|&start| start <= column),
            None => column.min(self.doc.shape(pair, side).width() - 1) / self.text_width(),
        }
    }

    pub fn last_part(&self, row: usize) -> usize {
        let Row::Line(line) = self.row(row) else { return 0 };
        self.sides(line).map(|side| self.part_at(line.pair, side, usize::MAX)).max().unwrap_or(0)
    }

    /// The columns of a row that do not fit when it is not wrapped.
    pub fn overhang(&self, row: usize) -> usize {
        let (Row::Line(line), false) = (self.row(row), self.wrap) else { return 0 };
        let widths = self.sides(line).map(|side| self.doc.shape(line.pair, side).width());
        widths.max().unwrap_or(0).saturating_sub(self.text_width())
    }

    /// The column of the first change from column `from` on, in a line that is screens long.
    pub fn far_change(&self, pair: usize, side: Side, from: usize) -> Option<usize> {
        let text = Some(self.doc.text(pair, side)).filter(|text| text.len() > LONGEST_WRAPPED)?;
        let shape = self.doc.shape(pair, side);
        let column = |word: &Range<usize>| shape.columns.column_of(text, word.start);
        shape.words.get(shape.words.partition_point(|word| column(word) < from)).map(column)
    }
}
