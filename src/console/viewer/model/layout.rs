//! Lays out the rows of one file. Unified and side by side differ only in how changed lines share them.

use std::ops::Range;
use std::sync::Arc;

use super::files::CONTEXT;
use super::notes::notes;
use super::window::LONGEST_WRAPPED;
use super::{Doc, File, LineMarks, Note};
use crate::protocol::{FileMode, Side};

const SIDES: [Side; 2] = [Side::Old, Side::New];
/// Lines around each one that is left when what is held or inert is folded.
const FOLDED_CONTEXT: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ViewOptions {
    pub width: usize,
    pub side_by_side: bool,
    pub wrap: Option<bool>,
    pub folds_held: bool,
}

/// A pair of lines, or only one of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub pair: usize,
    pub only: Option<Side>,
}

impl Line {
    pub fn covers(self, side: Side) -> bool {
        self.only.is_none_or(|only| only == side)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Row {
    Header,
    /// Pairs that are not shown, being unchanged or folded. It also heads the hunk below it.
    Gap {
        start: usize,
        end: usize,
    },
    Line(Line),
    /// Says that the line above has no newline.
    Unended(Line),
    Note {
        note: usize,
        line: usize,
    },
    Blank,
}

pub struct Layout {
    pub options: ViewOptions,
    pub doc: Arc<Doc>,
    pub rows: Vec<Row>,
    pub notes: Vec<Note>,
    /// The first changed row of each hunk, or the header of a file that has none.
    pub stops: Vec<usize>,
    /// Whether it has two columns. A file with one version never does.
    pub split: bool,
    pub wrap: bool,
    /// The sides whose line numbers a unified row shows.
    pub numbered: &'static [Side],
    pub digits: usize,
    pub marks: LineMarks,
    /// For each side, whether it is a symlink, whose target has no newline to miss.
    links: [bool; 2],
}

impl Layout {
    pub fn new(file: &File, doc: Arc<Doc>, options: ViewOptions) -> Self {
        let lines = SIDES.map(|side| doc.source(side).lines());
        let numbered = match lines {
            [_, 0] => &SIDES[..1],
            [old, _] if old == 0 || doc.runs.is_empty() => &SIDES[1..],
            _ => &SIDES[..],
        };
        let mut layout = Self {
            options,
            rows: vec![Row::Header],
            notes: Vec::new(),
            stops: Vec::new(),
            split: options.side_by_side && numbered.len() == 2,
            wrap: options.wrap.unwrap_or(doc.longest <= LONGEST_WRAPPED),
            numbered,
            digits: lines[0].max(lines[1]).max(100).ilog10() as usize + 1,
            marks: LineMarks::new(&file.marks, &doc),
            links: [&file.change.old, &file.change.new]
                .map(|blob| blob.as_ref().is_some_and(|blob| blob.mode == FileMode::Symlink)),
            doc,
        };
        if !file.folded {
            layout.add_body(file);
        }
        if layout.stops.is_empty() {
            layout.stops.push(0);
        }
        layout
    }

    fn add_body(&mut self, file: &File) {
        let doc = self.doc.clone();
        self.notes = notes(file, &doc, self.text_width());
        self.add_notes(None);
        let (mut done, mut last_run_end) = (0, None);
        let ranges = if self.options.folds_held && !file.marks.list.is_empty() {
            file.shown(&doc, &self.marks.unfolded(&file.marks, &doc), FOLDED_CONTEXT)
        } else {
            file.shown(&doc, &doc.runs, CONTEXT)
        };
        for shown in ranges {
            self.add_gap(done, shown.start);
            done = shown.start;
            while done < shown.end {
                let Some(run) = doc.run_from(done).filter(|run| run.start <= done) else {
                    self.add_line(Line { pair: done, only: None });
                    done += 1;
                    continue;
                };
                let run = done..run.end.min(shown.end);
                if last_run_end.replace(run.end).is_none_or(|end| done - end > 2 * CONTEXT) {
                    self.stops.push(self.rows.len());
                }
                self.add_run(run.clone());
                done = run.end;
            }
        }
        self.add_gap(done, doc.pairs.len());
        self.rows.push(Row::Blank);
    }

    fn add_gap(&mut self, start: usize, end: usize) {
        if start < end {
            self.rows.push(Row::Gap { start, end });
        }
    }

    fn add_run(&mut self, run: Range<usize>) {
        let passes: &[_] = if self.split { &[None] } else { &[Some(Side::Old), Some(Side::New)] };
        for &only in passes {
            for pair in run.clone() {
                if only.is_none_or(|side| self.doc.pairs[pair].line(side).is_some()) {
                    self.add_line(Line { pair, only });
                }
            }
        }
    }

    fn add_line(&mut self, line: Line) {
        self.rows.push(Row::Line(line));
        let unended = SIDES.map(|side| {
            let last = self.doc.raw(line.pair, side).bytes().last();
            line.covers(side) && !self.links[side as usize] && last.is_some_and(|end| end != b'\n')
        });
        match unended {
            [true, true] => self.rows.push(Row::Unended(line)),
            [true, false] => self.rows.push(Row::Unended(Line { only: Some(Side::Old), ..line })),
            [false, true] => self.rows.push(Row::Unended(Line { only: Some(Side::New), ..line })),
            [false, false] => {}
        }
        for side in SIDES.into_iter().filter(|side| line.covers(*side)) {
            self.add_notes(Some((line.pair, side)));
        }
    }

    fn add_notes(&mut self, at: Option<(usize, Side)>) {
        let first = self.notes.partition_point(|note| note.at < at);
        for (note, found) in
            (first..).zip(self.notes[first..].iter().take_while(|next| next.at == at))
        {
            self.rows.extend((0..found.height).map(|line| Row::Note { note, line }));
        }
    }

    pub fn row(&self, row: usize) -> Row {
        self.rows.get(row).copied().unwrap_or(Row::Blank)
    }

    /// The line that a row shows or is a note on. Of two, the one on the `wanted` side.
    pub fn line_at(&self, row: usize, wanted: Side) -> Option<(usize, Side)> {
        match self.row(row) {
            Row::Line(line) | Row::Unended(line) => {
                Some((line.pair, self.doc.side_for(line.pair, line.only.unwrap_or(wanted))))
            }
            Row::Note { note, .. } => self.notes[note].at,
            Row::Header | Row::Gap { .. } | Row::Blank => None,
        }
    }

    /// The row that shows a line, or the gap that hides it.
    pub fn row_of(&self, pair: usize, side: Side) -> Option<usize> {
        self.rows.iter().position(|row| match *row {
            Row::Line(line) => line.pair == pair && line.covers(side),
            Row::Gap { start, end } => (start..end).contains(&pair),
            _ => false,
        })
    }

    /// The sides whose text a row draws.
    pub fn sides(&self, line: Line) -> impl Iterator<Item = Side> {
        let pair = self.doc.pairs[line.pair];
        let drawn = move |side| self.split || pair.changed || side == Side::New;
        SIDES
            .into_iter()
            .filter(move |&side| line.covers(side) && pair.line(side).is_some() && drawn(side))
    }

    /// The columns of one side, or of the whole if there is only one.
    pub fn pane_width(&self) -> usize {
        if self.split { self.options.width.saturating_sub(1) / 2 } else { self.options.width }
    }

    /// Cursor, line numbers, citation, mark, sign, and the arrow for text cut at the left.
    pub fn gutter(&self) -> usize {
        1 + (self.digits + 1) * if self.split { 1 } else { self.numbered.len() } + 4
    }

    /// Notes start under the column of marks, so that their text starts under the code.
    pub fn note_indent(&self) -> usize {
        self.gutter() - 3
    }

    /// The last column of a pane is kept for the mark for text cut at the right.
    pub fn text_width(&self) -> usize {
        self.pane_width().saturating_sub(self.gutter() + 1).max(1)
    }
}
