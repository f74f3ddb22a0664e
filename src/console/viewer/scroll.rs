//! Tracks positions in the scroll, and keeps the cursor on the screen. Nothing here counts all rows.

use super::Viewer;
use super::model::{Kind, Row};
use crate::protocol::Side;

/// One line of the screen. `part` counts the lines of a wrapped row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pos {
    pub file: usize,
    pub row: usize,
    pub part: usize,
}

impl Pos {
    pub fn at(file: usize, row: usize) -> Self {
        Self { file, row, part: 0 }
    }
}

/// A position in terms that outlast a change of rows.
struct Anchor {
    pos: Pos,
    line: Option<(usize, Side)>,
    /// The kind and title of the note that it is on, and the line in that.
    note: Option<(Kind, String, usize)>,
}

impl Viewer {
    pub(super) fn height(&self) -> usize {
        usize::from(self.area.height).max(1)
    }

    /// Lines kept in sight beyond the cursor.
    pub(super) fn margin(&self) -> usize {
        3.min((self.height() - 1) / 2)
    }

    pub(super) fn row(&mut self, pos: Pos) -> Row {
        self.layout(pos.file).row(pos.row)
    }

    pub(super) fn last_part(&mut self, file: usize, row: usize) -> Pos {
        Pos { file, row, part: self.layout(file).last_part(row) }
    }

    pub(super) fn end_of(&mut self, file: usize) -> Pos {
        let rows = self.layout(file).rows.len();
        self.last_part(file, rows - 1)
    }

    pub(super) fn after(&mut self, pos: Pos) -> Option<Pos> {
        if pos < self.last_part(pos.file, pos.row) {
            Some(Pos { part: pos.part + 1, ..pos })
        } else if pos.row + 1 < self.layout(pos.file).rows.len() {
            Some(Pos::at(pos.file, pos.row + 1))
        } else {
            (pos.file + 1 < self.files.len()).then_some(Pos::at(pos.file + 1, 0))
        }
    }

    fn before(&mut self, pos: Pos) -> Option<Pos> {
        match pos {
            Pos { part: 1.., .. } => Some(Pos { part: pos.part - 1, ..pos }),
            Pos { row: 1.., .. } => Some(self.last_part(pos.file, pos.row - 1)),
            _ => Some(self.end_of(pos.file.checked_sub(1)?)),
        }
    }

    /// The position `lines` further down, or as far as the scroll goes.
    pub(super) fn down(&mut self, pos: Pos, lines: usize) -> Pos {
        self.walk(pos, lines, Self::after)
    }

    pub(super) fn up(&mut self, pos: Pos, lines: usize) -> Pos {
        self.walk(pos, lines, Self::before)
    }

    fn walk(&mut self, mut pos: Pos, lines: usize, step: fn(&mut Self, Pos) -> Option<Pos>) -> Pos {
        for _ in 0..lines {
            let Some(next) = step(self, pos) else { break };
            pos = next;
        }
        pos
    }

    /// The position of each line of the screen.
    pub(super) fn screen(&mut self) -> Vec<Pos> {
        let mut lines = vec![self.top];
        while lines.len() < self.height() {
            let Some(next) = self.after(lines[lines.len() - 1]) else { break };
            lines.push(next);
        }
        lines
    }

    fn cursor_offset(&mut self) -> Option<usize> {
        self.screen().binary_search(&self.cursor).ok()
    }

    /// Puts the cursor at `pos`, or above it if that is the space between two files.
    pub(super) fn set_cursor(&mut self, pos: Pos) {
        self.cursor = if self.row(pos) == Row::Blank { self.up(pos, 1) } else { pos };
    }

    /// Scrolls so that the cursor is `offset` lines down the screen, as far as the ends allow.
    pub(super) fn place_cursor(&mut self, offset: usize) {
        // The top line is always a file's header, which covers whatever row is there.
        let offset = offset.max(usize::from(self.cursor.row > 0)).min(self.height() - 1);
        self.top = self.up(self.cursor, offset);
        self.fill_screen();
    }

    fn fill_screen(&mut self) {
        let spare = self.height() - self.screen().len();
        self.top = self.up(self.top, spare);
    }

    /// Scrolls just enough to show the cursor with so many lines above and below it.
    pub(super) fn follow(&mut self, above: usize, below: usize) {
        let lowest = self.height() - 1 - below;
        let offset = if self.cursor < self.top { Some(0) } else { self.cursor_offset() };
        self.place_cursor(offset.unwrap_or(lowest).max(above).min(lowest));
    }

    /// Moves the cursor far, and scrolls unless it lands well inside the screen.
    pub(super) fn go_to(&mut self, pos: Pos) {
        self.set_cursor(pos);
        let height = self.height();
        match self.cursor_offset() {
            Some(offset) if offset <= height * 2 / 3 => self.place_cursor(offset),
            _ if pos.row == 0 => self.place_cursor(0),
            _ => self.place_cursor(height / 4),
        }
    }

    /// Scrolls down, or up if `lines` is negative. The cursor stays on its line while it can.
    pub fn scroll(&mut self, lines: isize) {
        if self.files.is_empty() {
            return;
        }
        self.stop_seeking();
        let step = if lines < 0 { Self::up } else { Self::down };
        self.top = step(self, self.top, lines.unsigned_abs());
        self.fill_screen();
        let mut screen = self.screen();
        let covered = usize::from(self.top.row > 0 && screen.len() > 1);
        screen.drain(..covered);
        screen.retain(|pos| self.row(*pos) != Row::Blank);
        if let (Some(first), Some(last)) = (screen.first(), screen.last()) {
            self.cursor = self.cursor.clamp(*first, *last);
        }
    }

    /// Makes a change to the rows, and keeps the cursor on its line and at its place on the screen.
    pub(super) fn rearrange(&mut self, change: impl FnOnce(&mut Self)) {
        if self.files.is_empty() {
            return change(self);
        }
        let offset = self.cursor_offset().unwrap_or(0);
        if let Some((_, side)) = self.layout(self.cursor.file).line_at(self.cursor.row, self.side)
            && matches!(self.row(self.cursor), Row::Line(line) if line.only.is_some())
        {
            self.side = side;
        }
        let cursor = self.anchor(self.cursor);
        let selection = self.selection.map(|pos| self.anchor(pos));
        change(self);
        self.cursor = self.resolve(cursor);
        self.selection = selection.map(|anchor| self.resolve(anchor));
        self.place_cursor(offset);
    }

    fn anchor(&mut self, pos: Pos) -> Anchor {
        let layout = self.layout(pos.file);
        let mut anchor = Anchor { pos, line: layout.line_at(pos.row, self.side), note: None };
        match layout.row(pos.row) {
            // The part of a gap that is the last to be opened.
            Row::Gap { start: 0, .. } => anchor.line = Some((0, Side::New)),
            Row::Gap { end, .. } if end == layout.doc.pairs.len() => {
                anchor.line = Some((end - 1, Side::New));
            }
            Row::Gap { start, end } => anchor.line = Some((start.midpoint(end), Side::New)),
            Row::Note { note, line } => {
                let note = &layout.notes[note];
                anchor.note = Some((note.kind.clone(), note.title.clone(), line));
            }
            _ => {}
        }
        anchor
    }

    fn resolve(&mut self, Anchor { pos, line, note }: Anchor) -> Pos {
        let layout = self.layout(pos.file);
        let on_note = note.and_then(|(kind, title, wanted)| {
            let mut notes = layout.notes.iter();
            let note = notes
                .position(|note| note.at == line && note.kind == kind && note.title == title)?;
            let line = wanted.min(layout.notes[note].lines.len().saturating_sub(1));
            layout.rows.iter().position(|row| *row == Row::Note { note, line })
        });
        let row = on_note.or_else(|| line.and_then(|(pair, side)| layout.row_of(pair, side)));
        let row = row.unwrap_or(0);
        Pos { row, ..pos }.min(self.last_part(pos.file, row))
    }
}
