//! Writes along one row of the screen, and never past its end.

use std::num::NonZeroU16;

use ratatui::buffer::{Buffer, CellDiffOption};
use ratatui::layout::Rect;
use ratatui::style::Style;

use crate::console::viewer::glyph::{GlyphKind, glyphs};
use crate::util::text::marker;

/// Styles are laid over what a cell already has.
pub struct Pen<'a> {
    buf: &'a mut Buffer,
    row: Rect,
    /// From the left end of the row.
    pub x: usize,
    hidden: Style,
}

impl<'a> Pen<'a> {
    pub fn new(buf: &'a mut Buffer, row: Rect, hidden: Style) -> Self {
        Self { buf, row, x: 0, hidden }
    }

    pub fn width(&self) -> usize {
        self.row.width.into()
    }

    /// A pen for `width` columns from `x` on.
    pub fn part(&mut self, x: usize, width: usize) -> Pen<'_> {
        let x = x.min(self.width());
        let width = width.min(self.width() - x) as u16;
        Pen::new(self.buf, Rect { x: self.row.x + x as u16, width, ..self.row }, self.hidden)
    }

    pub fn fill(&mut self, style: Style) {
        self.buf.set_style(self.row, style);
    }

    /// Writes one glyph that is safe to print, if all of it fits.
    pub fn put(&mut self, symbol: &str, width: usize, style: Style) {
        let x = self.x;
        self.x += width;
        if self.x > self.width() {
            return;
        }
        self.part(x, width).fill(style);
        let Some(cell) = self.buf.cell_mut((self.row.x + x as u16, self.row.y)) else { return };
        match NonZeroU16::new(width as u16) {
            // Terminals disagree on whether a sequence such as a keycap takes one column or two.
            // This erases both, and makes ratatui set the cursor's position after it.
            Some(two) if width == 2 && symbol.chars().nth(1).is_some() => {
                cell.set_symbol(&format!("\x1b[2X{symbol}"));
                cell.set_diff_option(CellDiffOption::ForcedWidth(two));
            }
            _ => _ = cell.set_symbol(symbol),
        }
    }

    /// Writes any text, with its hidden characters drawn.
    pub fn text(&mut self, text: &str, style: Style) {
        for glyph in glyphs(text) {
            match glyph.kind {
                _ if self.x >= self.width() => break,
                GlyphKind::Text => self.put(&text[glyph.bytes], glyph.width, style),
                GlyphKind::Tab => self.text(&format!("{:1$}", "→", glyph.width), style),
                GlyphKind::Hidden(c) => self.text(&marker(c), self.hidden),
            }
        }
    }

    /// Repeats a one-column symbol up to column `end`.
    pub fn rule(&mut self, symbol: &str, end: usize, style: Style) {
        while self.x < end.min(self.width()) {
            self.put(symbol, 1, style);
        }
    }
}
