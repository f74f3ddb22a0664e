//! Draws what the tests show of a line: its sign, the test that holds it, and a mutant that survives.

use ratatui::style::Style;

use super::{Painter, Pen};
use crate::console::marks::{self, ShownMark};
use crate::console::viewer::glyph;
use crate::console::viewer::model::{MutantRow, changed_words};
use crate::protocol::Side;

/// Columns between a line's code and the name of its test.
const APART: usize = 3;
/// A test's name is left out where fewer columns remain for it.
const LEAST_NAME: usize = 12;

impl<'a> Painter<'a> {
    pub(super) fn mark(&self, pair: usize, side: Side) -> Option<&'a ShownMark> {
        self.file.marks.list.get(self.layout.marks.at(pair, side)?)
    }

    pub(super) fn mark_sign(&self, mark: &ShownMark) -> (&'static str, Style) {
        let (tone, sign) = marks::sign(mark.mark);
        let is_excused = mark.mark.is_to_read() && !mark.is_to_read();
        (sign, if is_excused { self.theme.muted } else { tone.style(self.theme) })
    }

    /// In the gutter, a line to read has a filled cell, which stands out even without colour.
    pub(super) fn gutter_sign(&self, mark: &ShownMark) -> (&'static str, Style) {
        let (sign, style) = self.mark_sign(mark);
        (sign, if mark.is_to_read() { self.theme.badge_info } else { style })
    }

    /// Names the test that holds a line in the room that its code leaves, so that it takes no row.
    /// Of neighbouring lines that one test holds, the first with room names it.
    pub(super) fn holding_test(&mut self, pen: &mut Pen<'_>, pair: usize, side: Side) {
        let layout = self.layout;
        let Some(mark) = self.mark(pair, side) else { return };
        if mark.mark.is_to_read() {
            *self.named = None;
        }
        let Some((label, name)) = &mark.test else { return };
        if self.named.as_ref() == Some(name) || self.part != layout.part_at(pair, side, usize::MAX)
        {
            return;
        }
        let start = layout.window(pair, side, self.part, self.left).start;
        let code = layout.doc.shape(pair, side).width().saturating_sub(start);
        let label = format!("{label}: ");
        let room = layout.text_width().saturating_sub(code + APART + label.len());
        if room < LEAST_NAME.min(glyph::width(name)) {
            return;
        }
        let (own, scope) = self.test_names.fit(name, room);
        let text = format!("{label}{own}{scope}");
        pen.x = (layout.gutter() + layout.text_width()).saturating_sub(glyph::width(&text));
        pen.text(&text, self.theme.muted.italic());
        *self.named = Some(name.clone());
    }

    /// A line that is too long is cut so that what the mutant changes shows.
    pub(super) fn mutant_row(&self, pen: &mut Pen<'_>, row: &MutantRow<'_>) {
        let theme = self.theme;
        let (side, text, other) = match *row {
            MutantRow::Line { side, text, other } => (side, text, other),
            MutantRow::More(lines) => return pen.text(&format!("  and {lines} more"), theme.muted),
        };
        let (sign, tone, word, words) = if side == Side::Old {
            let [words, _] = changed_words(text, other);
            ("- ", theme.removed, theme.removed_word, words)
        } else {
            let [_, words] = changed_words(other, text);
            ("+ ", theme.added, theme.added_word, words)
        };
        pen.text(sign, tone);
        let room = pen.width().saturating_sub(pen.x + 1);
        let first = first_column(text, other, room);
        pen.text(if first > 0 { "…" } else { "" }, theme.muted);
        for glyph in glyph::glyphs(text).skip_while(|glyph| glyph.column < first) {
            if pen.x + glyph.width >= pen.width() {
                return pen.text("…", theme.muted);
            }
            let is_changed = words.iter().any(|word| word.contains(&glyph.bytes.start));
            pen.text(&text[glyph.bytes], if is_changed { word } else { Style::new() });
        }
    }
}

/// Where to start two lines so that as much as can of their difference is in `room` columns. It is
/// the same whichever comes first, so they stay aligned.
fn first_column(text: &str, other: &str, room: usize) -> usize {
    let longest = glyph::width(text).max(glyph::width(other));
    let same = |(own, other): &(u8, u8)| own == other;
    let before = text.bytes().zip(other.bytes()).take_while(same).count();
    let after = text.bytes().rev().zip(other.bytes().rev()).take_while(same).count();
    let start = glyph::width(&text[..text.floor_char_boundary(before)]);
    let after = glyph::width(&text[text.ceil_char_boundary(text.len() - after)..]);
    let (end, context) = (longest.saturating_sub(after).max(start), room / 6);
    let first = (end + context).saturating_sub(room).min(start.saturating_sub(context));
    if longest > room { first } else { 0 }
}
