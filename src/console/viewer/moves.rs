//! Moves the cursor, the selection and the view through the diff, by keys and by the mouse. Nothing
//! here counts all rows.

use std::ops::Range;

use ratatui::layout::{Position, Rect};

use super::model::{Kind, Row};
use super::search::Direction;
use super::{Move, Viewer};
use crate::protocol::Side;

/// Lines that one request for more context adds at each end.
const MORE: usize = 10;
/// Rows below the cursor in which a change far along a line counts as the next hunk.
const LOOK_AHEAD: usize = 200;

impl Viewer {
    pub fn act(&mut self, step: Move) {
        if self.files.is_empty() {
            return;
        }
        self.stop_seeking();
        let file = self.cursor.file;
        let page = self.height().saturating_sub(2).max(1).cast_signed();
        let sideways = (self.layout(file).text_width() / 4).max(1);
        match step {
            Move::Up => self.line_up(),
            Move::Down => self.line_down(),
            Move::HalfPageUp => self.page(-(page + 1) / 2),
            Move::HalfPageDown => self.page((page + 1) / 2),
            Move::PageUp => self.page(-page),
            Move::PageDown => self.page(page),
            Move::Top => self.open_at(0),
            Move::Bottom => self.bottom(),
            Move::NextHunk => self.next_hunk(),
            Move::PreviousHunk => self.previous_hunk(),
            Move::NextFile if file + 1 < self.files.len() => self.open_at(file + 1),
            Move::NextFile => {}
            Move::PreviousFile if self.cursor.row > 0 => self.open_at(file),
            Move::PreviousFile => self.open_at(file.saturating_sub(1)),
            Move::Left => self.left = self.left.saturating_sub(sideways),
            Move::Right => self.left = (self.left + sideways).min(self.furthest_left()),
            Move::LineStart => self.show_column(self.cursor, 0),
            Move::LineEnd => self.line_end(),
            Move::NextMatch => self.seek(Direction::Forward),
            Move::PreviousMatch => self.seek(Direction::Back),
            Move::ToggleWrap => self.toggle_wrap(),
            Move::ToggleSideBySide => {
                self.rearrange(|viewer| viewer.side_by_side = !viewer.side_by_side)
            }
            Move::OtherSide if self.side == Side::Old => self.side = Side::New,
            Move::OtherSide => self.side = Side::Old,
            Move::MoreContext => self.more_context(),
            Move::WholeFile => self.rearrange(|viewer| {
                let file = &mut viewer.files[file];
                (file.whole, file.folded) = (!file.whole || file.folded, false);
                file.revealed.clear();
                file.touch();
            }),
            Move::Fold => self.set_folded(file, !self.files[file].folded),
            Move::FoldHeld => self.toggle_fold_held(),
            Move::Select => self.selection = self.selection.xor(Some(self.cursor)),
        }
    }

    /// Returns false if the viewer has no such file. A line that it lacks means its header.
    pub fn jump(&mut self, path: &str, side: Side, line: Option<u32>) -> bool {
        let Some(file) = self.files.find(path) else { return false };
        self.stop_seeking();
        self.selection = None;
        match line.and_then(|line| self.files.load(file).locate(side, line)) {
            Some((pair, side)) => {
                self.show_line(file, pair, side, 0);
                self.show_notes();
                self.has_jumped = true;
            }
            None => {
                self.set_folded(file, false);
                self.open_at(file);
            }
        }
        true
    }

    /// Puts the cursor on a line, wherever it was hidden, with `column` in sight.
    pub(super) fn show_line(&mut self, file: usize, pair: usize, side: Side, column: usize) {
        self.set_folded(file, false);
        let layout = self.layout(file);
        if layout.row_of(pair, side).is_some_and(|row| matches!(layout.row(row), Row::Gap { .. })) {
            self.reveal(file, [pair.saturating_sub(MORE / 2)..pair + MORE / 2 + 1, 0..0]);
        }
        self.side = side;
        let row = self.layout(file).row_of(pair, side).unwrap_or(0);
        self.show_column(Pos::at(file, row), column);
    }

    fn show_column(&mut self, mut pos: Pos, column: usize) {
        let layout = self.layout(pos.file);
        let width = layout.text_width();
        if layout.wrap {
            let line = layout.line_at(pos.row, self.side);
            pos.part = line
                .map_or(0, |(pair, side)| layout.part_at(pair, side, column))
                .min(layout.last_part(pos.row));
        } else if column < width * 3 / 4 {
            self.left = 0;
        } else if !(self.left..self.left + width * 3 / 4).contains(&column) {
            self.left = column.saturating_sub(width / 3);
        }
        if pos != self.cursor {
            self.go_to(pos);
        }
    }

    fn line_end(&mut self) {
        let layout = self.layout(self.cursor.file);
        if layout.wrap {
            self.show_column(self.cursor, usize::MAX);
        } else {
            self.left = layout.overhang(self.cursor.row);
        }
    }

    /// How far the screen can scroll sideways before its longest line ends.
    pub(super) fn furthest_left(&mut self) -> usize {
        self.screen()
            .into_iter()
            .map(|pos| self.layout(pos.file).overhang(pos.row))
            .max()
            .unwrap_or(0)
    }

    fn toggle_wrap(&mut self) {
        let layout = self.layout(self.cursor.file);
        let line = layout.line_at(self.cursor.row, self.side);
        let column = line
            .map_or(0, |(pair, side)| layout.window(pair, side, self.cursor.part, self.left).start);
        self.rearrange(|viewer| (viewer.wrap, viewer.left) = (Some(!layout.wrap), 0));
        if layout.wrap {
            self.left = column;
        } else {
            self.show_column(self.cursor, column);
        }
    }

    fn line_up(&mut self) {
        let above = self.up(self.cursor, 1);
        self.set_cursor(above);
        self.follow(self.margin(), 0);
    }

    fn line_down(&mut self) {
        let below = self.down(self.cursor, 1);
        let lines = if self.row(below) == Row::Blank { 2 } else { 1 };
        let below = self.down(self.cursor, lines);
        self.set_cursor(below);
        self.follow(0, self.margin());
    }

    fn page(&mut self, lines: isize) {
        let step = if lines < 0 { Self::up } else { Self::down };
        let cursor = step(self, self.cursor, lines.unsigned_abs());
        self.scroll(lines);
        self.set_cursor(cursor);
        self.follow(0, 0);
    }

    fn open_at(&mut self, file: usize) {
        (self.cursor, self.left) = (Pos::at(file, 0), 0);
        self.place_cursor(0);
    }

    fn bottom(&mut self) {
        let end = self.end_of(self.files.len() - 1);
        self.set_cursor(end);
        self.left = 0;
        self.place_cursor(0);
    }

    fn next_hunk(&mut self) {
        let Pos { file, row, .. } = self.cursor;
        let layout = self.layout(file);
        let stop = layout.stops.get(layout.stops.partition_point(|&stop| stop <= row)).copied();
        let mut rows = (row..stop.unwrap_or(layout.rows.len())).take(LOOK_AHEAD);
        if let Some((row, column)) = rows.find_map(|row| Some((row, self.far_change(row)?))) {
            self.show_column(Pos::at(file, row), column);
        } else if let Some(stop) = stop {
            self.show_column(Pos::at(file, stop), 0);
        } else if file + 1 < self.files.len() {
            let stop = self.layout(file + 1).stops[0];
            self.show_column(Pos::at(file + 1, stop), 0);
        }
    }

    /// In a row of the cursor's file, the column of the next change far along a very long line.
    fn far_change(&mut self, row: usize) -> Option<usize> {
        let layout = self.layout(self.cursor.file);
        let Row::Line(line) = layout.row(row) else { return None };
        let part = if row == self.cursor.row { self.cursor.part } else { 0 };
        let seen = |side| layout.window(line.pair, side, part, self.left).end;
        layout.sides(line).filter_map(|side| layout.far_change(line.pair, side, seen(side))).min()
    }

    fn previous_hunk(&mut self) {
        let Pos { file, row, .. } = self.cursor;
        let layout = self.layout(file);
        let above = &layout.stops[..layout.stops.partition_point(|&stop| stop < row)];
        let pos = match (above.last(), file.checked_sub(1)) {
            (Some(&stop), _) => Pos::at(file, stop),
            (None, Some(file)) => {
                Pos::at(file, self.layout(file).stops.last().map_or(0, |row| *row))
            }
            (None, None) => Pos::default(),
        };
        self.show_column(pos, 0);
    }

    pub(super) fn set_folded(&mut self, file: usize, folded: bool) {
        if self.files[file].folded != folded {
            self.rearrange(|viewer| {
                viewer.files[file].folded = folded;
                viewer.files[file].touch();
            });
        }
    }

    pub(super) fn more_context(&mut self) {
        let Pos { file, row, .. } = self.cursor;
        let layout = self.layout(file);
        let gap = |row: &Row| match *row {
            Row::Gap { start, end } => Some(start..end),
            _ => None,
        };
        let tail = |gap: Range<usize>, lines| gap.end.saturating_sub(lines).max(gap.start)..gap.end;
        let head = |gap: Range<usize>, lines: usize| gap.start..gap.end.min(gap.start + lines);
        let ranges = match gap(&layout.row(row)) {
            Some(gap) if gap.start == 0 => [tail(gap, 2 * MORE), 0..0],
            Some(gap) if gap.end == layout.doc.pairs.len() => [head(gap, 2 * MORE), 0..0],
            Some(gap) => [head(gap.clone(), MORE), tail(gap, MORE)],
            None => [
                layout.rows[..row]
                    .iter()
                    .rev()
                    .find_map(gap)
                    .map_or(0..0, |hidden| tail(hidden, MORE)),
                layout.rows[row..].iter().find_map(gap).map_or(0..0, |hidden| head(hidden, MORE)),
            ],
        };
        self.set_folded(file, false);
        self.reveal(file, ranges);
    }

    fn reveal(&mut self, file: usize, ranges: [Range<usize>; 2]) {
        self.rearrange(|viewer| {
            viewer.files[file]
                .revealed
                .extend(ranges.into_iter().filter(|range| !range.is_empty()));
            viewer.files[file].touch();
        });
    }
}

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

    /// When only the top edge moves, the cursor's line keeps its row of the terminal if it can.
    pub fn resize(&mut self, area: Rect) {
        let before = self.area;
        if area == before {
            return;
        }
        let row = (!self.files.is_empty()).then(|| self.cursor_offset()).flatten();
        self.rearrange(|viewer| viewer.area = area);
        if let Some(row) =
            row.filter(|_| (area.width, area.bottom()) == (before.width, before.bottom()))
        {
            self.place_cursor((row + usize::from(before.y)).saturating_sub(area.y.into()));
        }
    }

    fn anchor(&mut self, pos: Pos) -> Anchor {
        let layout = self.layout(pos.file);
        let mut anchor = Anchor { pos, line: layout.line_at(pos.row, self.side), note: None };
        let hidden = |pair| Some((pair, layout.doc.side_for(pair, Side::New)));
        match layout.row(pos.row) {
            // The part of a gap that is the last to be opened.
            Row::Gap { start: 0, .. } => anchor.line = hidden(0),
            Row::Gap { end, .. } if end == layout.doc.pairs.len() => {
                anchor.line = hidden(end - 1);
            }
            Row::Gap { start, end } => anchor.line = hidden(start.midpoint(end)),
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
            let line = wanted.min(layout.notes[note].height.saturating_sub(1));
            layout.rows.iter().position(|row| *row == Row::Note { note, line })
        });
        let row = on_note.or_else(|| line.and_then(|(pair, side)| layout.row_of(pair, side)));
        let row = row.unwrap_or(0);
        Pos { row, ..pos }.min(self.last_part(pos.file, row))
    }
}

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
