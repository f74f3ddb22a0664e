//! Handles the mouse, and selects lines to copy.

use ratatui::layout::Position;

use super::Viewer;
use super::model::Row;
use super::scroll::Pos;
use crate::protocol::Side;

impl Viewer {
    /// `column` and `row` are the screen's. A click on a gap opens it; one on a header's arrow folds.
    pub fn click(&mut self, column: u16, row: u16) {
        if self.files.is_empty() || !self.area.contains(Position::new(column, row)) {
            return;
        }
        self.stop_seeking();
        self.selection = None;
        let (x, y) = (usize::from(column - self.area.x), usize::from(row - self.area.y));
        let Some(&pos) = self.screen().get(y) else { return };
        let pos = if y == 0 { Pos::at(pos.file, 0) } else { pos };
        let layout = self.layout(pos.file);
        if layout.split {
            self.side = if x < layout.pane_width() { Side::Old } else { Side::New };
        }
        self.set_cursor(pos);
        self.follow(0, 0);
        match layout.row(pos.row) {
            Row::Header if x < 3 => self.set_folded(pos.file, !self.files[pos.file].folded),
            Row::Gap { .. } => self.more_context(),
            _ => {}
        }
    }

    /// Selects from the last click to here. Dragging over the top or bottom edge scrolls.
    pub fn drag(&mut self, row: u16) {
        if self.files.is_empty() {
            return;
        }
        let y = usize::from(row.saturating_sub(self.area.y)).min(self.height());
        let (from, to) = (self.cursor, self.down(self.top, y));
        self.set_cursor(to);
        if self.cursor != from {
            self.selection.get_or_insert(from);
        }
        self.follow(0, 0);
    }

    pub fn has_selection(&self) -> bool {
        self.selection.is_some()
    }

    pub fn clear_selection(&mut self) {
        self.selection = None;
    }

    /// The first and last selected rows. With no selection, both are the cursor's.
    pub(super) fn selected_rows(&self) -> (Pos, Pos) {
        let [a, b] = [self.cursor, self.selection.unwrap_or(self.cursor)];
        let [a, b] = [a, b].map(|pos| Pos::at(pos.file, pos.row));
        (a.min(b), a.max(b))
    }

    /// The selected lines, or else the cursor's line, with their endings and without signs.
    /// Side by side, those of the cursor's column. `text::text_to_bytes` gives the exact bytes.
    pub fn selected_text(&mut self) -> Option<String> {
        self.files.first()?;
        let (first, last) = self.selected_rows();
        let mut text = String::new();
        for file in first.file..=last.file {
            let layout = self.layout(file);
            let selected = |row: &usize| (first..=last).contains(&Pos::at(file, *row));
            for row in (0..layout.rows.len()).filter(selected) {
                let Row::Line(line) = layout.row(row) else { continue };
                let side = match line.only.unwrap_or(self.side) {
                    side if first == last => layout.doc.side_for(line.pair, side),
                    side => side,
                };
                if !text.is_empty() && !text.ends_with('\n') {
                    text.push('\n');
                }
                text += layout.doc.raw(line.pair, side);
            }
        }
        Some(text).filter(|text| !text.is_empty())
    }
}
