//! A list has rows and a cursor. Only the visible rows are built.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::{Row, distance, frame, inset};
use crate::console::theme::Theme;
use crate::console::viewer::Move;

#[derive(Default)]
pub struct List {
    cursor: usize,
    first: usize,
    /// The cursor stays on the last row as rows are added.
    following: bool,
    area: Rect,
}

impl List {
    pub fn following() -> Self {
        Self { following: true, ..Self::default() }
    }

    pub fn is_following(&self) -> bool {
        self.following
    }

    /// The selected row, among `count`.
    pub fn cursor(&self, count: usize) -> Option<usize> {
        let last = count.checked_sub(1)?;
        Some(if self.following { last } else { self.cursor.min(last) })
    }

    pub fn select(&mut self, index: usize) {
        (self.cursor, self.following) = (index, false);
    }

    pub fn step(&mut self, step: Move, count: usize) {
        match (step, distance(step, self.area.height)) {
            (_, Some(rows)) => self.scroll(rows, count),
            (Move::Top, _) => self.select(0),
            (Move::Bottom, _) => self.following = true,
            _ => {}
        }
    }

    pub fn scroll(&mut self, rows: isize, count: usize) {
        let target = self.cursor(count).unwrap_or(0).saturating_add_signed(rows);
        if !(self.following && rows > 0) {
            self.select(target.min(count.saturating_sub(1)));
        }
    }

    /// The index that is drawn at this place on the screen.
    pub fn index_at(&self, at: Position, count: usize) -> Option<usize> {
        let offset = self.area.contains(at).then(|| at.y - self.area.y)?;
        Some(self.first + usize::from(offset)).filter(|index| *index < count)
    }

    pub fn draw(
        &mut self,
        area: Rect,
        buf: &mut Buffer,
        theme: &Theme,
        focused: bool,
        count: usize,
        row: impl Fn(usize) -> Row,
    ) {
        self.area = area;
        let Some(cursor) = self.cursor(count).filter(|_| !area.is_empty()) else { return };
        let height = usize::from(area.height);
        let margin = usize::from(height > 4);
        self.first = (self.first.min(cursor.saturating_sub(margin)))
            .max((cursor + margin + 1).saturating_sub(height))
            .min(count.saturating_sub(height));
        for (line, index) in area.rows().zip(self.first..count) {
            if focused && index == cursor {
                buf.set_style(line, theme.selection);
                buf.set_stringn(line.x, line.y, "▌", 1, theme.accent);
            }
            row(index).draw(inset(line, 1), buf, theme);
        }
        frame::scrollbar(area, buf, theme, self.first, height, count);
    }
}
