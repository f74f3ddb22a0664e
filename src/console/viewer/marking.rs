//! Takes in the marks of changed lines, folds by them, and knows which lines have been on screen.

use std::sync::Arc;

use super::model::{Kind, Marks, Row};
use super::moves::Pos;
use super::{Reading, Viewer};
use crate::console::marks::ShownMark;
use crate::console::test_names::TestNames;
use crate::protocol::Side;

impl Viewer {
    /// Only the files that get a mark lose their rows, and no line that is on screen is folded.
    pub fn add_marks(&mut self, marks: impl IntoIterator<Item = ShownMark>, are_last: bool) {
        if self.folds_held && !self.files.is_empty() {
            for pos in self.screen() {
                if let Row::Line(line) = self.row(pos) {
                    let revealed = &mut self.files[pos.file].revealed;
                    let pairs = line.pair..line.pair + 1;
                    revealed.extend((!revealed.contains(&pairs)).then_some(pairs));
                }
            }
        }
        self.rearrange(|viewer| {
            for mark in marks {
                if let Some(index) = viewer.files.find(&mark.path) {
                    viewer.files[index].marks.add(mark);
                    viewer.files[index].drop_rows();
                }
            }
            for file in viewer.files.iter_mut().filter(|file| file.marks.are_complete != are_last) {
                file.marks.are_complete = are_last;
                file.drop_rows();
            }
        });
    }

    /// What has been on screen stays known.
    pub fn clear_marks(&mut self) {
        self.rearrange(|viewer| {
            for file in viewer.files.iter_mut() {
                file.marks =
                    Marks { seen: std::mem::take(&mut file.marks.seen), ..Marks::default() };
                file.drop_rows();
            }
        });
    }

    pub fn set_test_names(&mut self, names: Arc<TestNames>) {
        self.test_names = names;
    }

    pub fn folds_held(&self) -> bool {
        self.folds_held
    }

    pub(super) fn toggle_fold_held(&mut self) {
        self.rearrange(|viewer| {
            viewer.folds_held ^= true;
            for file in viewer.files.iter_mut().filter(|_| viewer.folds_held) {
                (file.revealed, file.whole) = (Vec::new(), false);
                file.touch();
            }
        });
    }

    /// The mark of the cursor's line, or the one whose note the cursor is on.
    pub fn mark_at_cursor(&self) -> Option<&ShownMark> {
        let file = self.files.get(self.cursor.file)?;
        let layout = file.laid_out()?;
        let index = match layout.row(self.cursor.row) {
            Row::Note { note, .. } if let Kind::Mark(index) = layout.notes[note].kind => index,
            _ => {
                let (pair, side) = layout.line_at(self.cursor.row, self.side)?;
                layout.marks.at(pair, side)?
            }
        };
        file.marks.list.get(index)
    }

    pub fn lines_to_read(&self, path: &str) -> u32 {
        self.files.find(path).map_or(0, |index| self.files[index].marks.lines_to_read)
    }

    pub fn reading(&mut self) -> Reading {
        let (mut all, mut unseen) = (0u32, 0u32);
        for index in 0..self.files.len() {
            let marks = &self.files[index].marks;
            all = all.saturating_add(marks.lines_to_read);
            unseen = unseen.saturating_add(if marks.seen.is_empty() || marks.lines_to_read == 0 {
                marks.lines_to_read
            } else {
                let doc = self.files.load(index);
                self.files[index].marks.unseen(&doc)
            });
        }
        Reading { lines: all, unseen, before: 0 }
    }

    /// A line counts even if its mark comes later. One that wraps counts once its end is drawn.
    pub(super) fn record_seen(&mut self, pos: Pos) {
        let layout = self.layout(pos.file);
        let seen = &mut self.files[pos.file].marks.seen;
        match layout.row(pos.row) {
            Row::Line(line)
                if layout.doc.pairs[line.pair].changed
                    || layout.marks.at(line.pair, Side::New).is_some() =>
            {
                let ends = |side: &_| pos.part >= layout.part_at(line.pair, *side, usize::MAX);
                seen.extend(layout.sides(line).filter(ends).map(|side| Some((line.pair, side))));
            }
            Row::Note { note, .. } if layout.notes[note].at.is_none() => _ = seen.insert(None),
            _ => {}
        }
    }

    /// Scrolls until the notes on the cursor's line and on its mark show, as far as the cursor's
    /// line can stay in sight. With room to spare, so do the lines above, where its old version is.
    pub(super) fn show_notes(&mut self) {
        let Pos { file, row, .. } = self.cursor;
        let layout = self.layout(file);
        let Some(here) = layout.line_at(row, self.side) else { return };
        let mark = layout.marks.at(here.0, here.1).map(Kind::Mark);
        let belongs = |row: &usize| match layout.row(*row) {
            Row::Note { note, .. } => {
                let note = &layout.notes[note];
                note.at == Some(here) || mark.as_ref() == Some(&note.kind)
            }
            _ => false,
        };
        let last = (row..row + self.height()).rfind(belongs).unwrap_or(row);
        let (mut pos, mut below) = (self.cursor, 0);
        while pos < Pos::at(file, last) && below + 2 < self.height() {
            (pos, below) = (self.down(pos, 1), below + 1);
        }
        self.follow(self.margin(), below);
    }
}
