//! Carries out the keys that move through the diff.

use std::ops::Range;

use super::model::Row;
use super::scroll::Pos;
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
            Move::Select => self.selection = self.selection.xor(Some(self.cursor)),
        }
    }

    /// Returns false if the viewer has no such file. A line that it lacks means its header.
    pub fn jump(&mut self, path: &str, side: Side, line: Option<u32>) -> bool {
        let Some(file) = self.files.find(path) else { return false };
        self.stop_seeking();
        self.selection = None;
        match line.and_then(|line| self.files.load(file).locate(side, line)) {
            Some((pair, side)) => self.show_line(file, pair, side, 0),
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
