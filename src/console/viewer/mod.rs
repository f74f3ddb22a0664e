//! Shows the diff as one continuous scroll over every file of a patch, with its evidence beside it.
//!
//! A position is a file and a row in it, so a file is read and diffed only when it comes into view.

mod draw;
mod glyph;
mod highlight;
mod marking;
mod model;
mod moves;
mod search;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;

use highlight::Highlighter;
use itertools::Itertools;
use model::{Files, Kind, Layout, Row, ViewOptions};
use moves::Pos;
use ratatui::layout::Rect;
use search::Search;

use self::model::Evidence;
use super::test_names::TestNames;
use crate::protocol::{Blob, CitationCheck, Comment, FileChange, Finding, Side};
use crate::review::Reviewed;

pub use highlight::acknowledgements;

/// Reads a blob by its hash. The size of a cited file that the patch leaves alone is given as 0.
pub type Blobs = Arc<dyn Fn(&Blob) -> io::Result<Vec<u8>> + Send + Sync>;

/// Asks for another draw. Called from any thread, and from within `draw`, so it must not block.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Up,
    Down,
    HalfPageUp,
    HalfPageDown,
    PageUp,
    PageDown,
    Top,
    Bottom,
    /// Also stops at a change that lies far along a long line.
    NextHunk,
    PreviousHunk,
    NextFile,
    PreviousFile,
    Left,
    Right,
    LineStart,
    LineEnd,
    NextMatch,
    PreviousMatch,
    ToggleWrap,
    ToggleSideBySide,
    /// Side by side, puts the cursor in the other column.
    OtherSide,
    /// Opens the gap under the cursor, or widens the cursor's hunk.
    MoreContext,
    /// Shows every line of the file, or goes back to its hunks.
    WholeFile,
    Fold,
    /// Folds the lines that are held or inert in every file, or shows them again.
    FoldHeld,
    /// Starts a selection of lines at the cursor, or drops it.
    Select,
}

/// A line of a file, or the file as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub path: String,
    pub side: Side,
    /// From 1.
    pub line: Option<u32>,
}

/// How a search stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matches {
    /// Of the current match, from 1.
    pub position: Option<usize>,
    pub count: usize,
    /// False while files remain to be searched. Each draw searches some more.
    pub complete: bool,
}

/// How many lines there are to read, and how many of those have never been drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub lines: u32,
    pub unseen: u32,
    /// How many more there are that the viewer leaves out, since an earlier round had them.
    pub before: u32,
}

pub struct Viewer {
    files: Files,
    highlighter: Highlighter,
    wake: Wake,
    /// Where the last draw was.
    area: Rect,
    side_by_side: bool,
    /// Until the reader chooses, a file wraps unless it has very long lines.
    wrap: Option<bool>,
    folds_held: bool,
    test_names: Arc<TestNames>,
    /// The cursor was sent to a line since the last draw, which may have been of another size.
    has_jumped: bool,
    top: Pos,
    /// Always on the screen.
    cursor: Pos,
    /// Side by side, the cursor's column.
    side: Side,
    /// Columns scrolled out of sight to the left, in files that do not wrap.
    left: usize,
    /// The end of the selection that is not the cursor.
    selection: Option<Pos>,
    search: Option<Search>,
}

impl Viewer {
    pub fn new(files: &[FileChange], blobs: Blobs, wake: Wake) -> Self {
        Self {
            files: Files::new(files, blobs),
            highlighter: Highlighter::new(wake.clone()),
            wake,
            area: Rect::new(0, 0, 80, 24),
            side_by_side: false,
            wrap: None,
            folds_held: false,
            test_names: Arc::default(),
            has_jumped: false,
            top: Pos::default(),
            cursor: Pos::default(),
            side: Side::New,
            left: 0,
            selection: None,
            search: None,
        }
    }

    /// Takes the whole of a patch whose first files it has.
    pub fn extend(&mut self, all: &[FileChange]) {
        self.files.extend(all);
    }

    pub fn read_from(&mut self, blobs: Blobs) {
        self.files.blobs = blobs;
    }

    /// Side by side has no room in a very narrow pane.
    fn options(&self) -> ViewOptions {
        let width = usize::from(self.area.width);
        ViewOptions {
            width,
            side_by_side: self.side_by_side && width >= 50,
            wrap: self.wrap,
            folds_held: self.folds_held,
        }
    }

    fn layout(&mut self, file: usize) -> Arc<Layout> {
        self.files.layout(file, self.options())
    }

    pub fn cursor(&self) -> Option<Place> {
        let file = self.files.get(self.cursor.file)?;
        let line = file.laid_out().and_then(|layout| {
            let (pair, side) = layout.line_at(self.cursor.row, self.side)?;
            Some((side, layout.doc.pairs[pair].line(side)?))
        });
        Some(Place {
            path: file.change.path.clone(),
            side: line.map_or(Side::New, |(side, _)| side),
            line: line.and_then(|(_, line)| u32::try_from(line + 1).ok()),
        })
    }

    /// The first and the last line that are selected in the cursor's file. They are old lines only
    /// if no new one is among them.
    pub fn selected_lines(&self) -> Option<(Side, u32, u32)> {
        let layout = self.files.get(self.cursor.file)?.laid_out()?;
        let on = |side: Side| {
            let lines = self.selected_pairs().into_iter().filter(|(_, own)| *own == side);
            let lines = lines.filter_map(|(pair, _)| layout.doc.pairs[pair].line(side));
            let (first, last) = lines.minmax().into_option()?;
            Some((side, first as u32 + 1, last as u32 + 1))
        };
        on(Side::New).or_else(|| on(Side::Old))
    }

    /// As [`Self::selected_lines`], in the new file, where a removed line is placed where it was.
    pub fn selected_new_lines(&self) -> Option<(u32, u32)> {
        let doc = &self.files.get(self.cursor.file)?.laid_out()?.doc;
        let place = |(pair, _): (usize, Side)| {
            let next = doc.pairs[pair..].iter().find_map(|pair| pair.line(Side::New));
            next.unwrap_or(doc.source(Side::New).lines()) as u32 + 1
        };
        let (first, last) = self.selected_pairs().into_iter().minmax().into_option()?;
        Some((place(first), place(last)))
    }

    fn selected_pairs(&self) -> Vec<(usize, Side)> {
        let (file, (first, last)) = (self.cursor.file, self.selected_rows());
        let Some(layout) = self.files.get(file).and_then(|file| file.laid_out()) else {
            return Vec::new();
        };
        let rows =
            (0..layout.rows.len()).filter(|row| (first..=last).contains(&Pos::at(file, *row)));
        rows.filter_map(|row| layout.line_at(row, self.side)).collect()
    }

    /// Whether the cursor is on its file's header.
    pub fn is_on_header(&self) -> bool {
        self.cursor.row == 0
    }

    /// Adds a file that has no changes to show at the end of the scroll, unless it is there already.
    pub fn add_unchanged(&mut self, path: &str, sha256: &str) {
        self.files.add_unchanged(path, sha256);
    }

    /// The path of the cursor's file.
    pub fn current_file(&self) -> Option<&str> {
        self.files.get(self.cursor.file).map(|file| file.change.path.as_str())
    }

    /// The id of the comment under the cursor, or of the first one on the cursor's line.
    pub fn comment_at_cursor(&self) -> Option<&str> {
        let layout = self.files.get(self.cursor.file)?.laid_out()?;
        let here = layout.line_at(self.cursor.row, self.side);
        let notes = match layout.row(self.cursor.row) {
            Row::Note { note, .. } => &layout.notes[note..=note],
            Row::Gap { .. } | Row::Blank => &[],
            _ => &layout.notes[..],
        };
        notes.iter().filter(|note| note.at == here).find_map(|note| match &note.kind {
            Kind::Comment(id) => Some(id.as_str()),
            _ => None,
        })
    }
}

impl Viewer {
    pub fn set_findings(&mut self, findings: &[Finding]) {
        self.share_out(
            findings,
            |finding| finding.file.as_deref(),
            |evidence| &mut evidence.findings,
        );
    }

    /// A cited file that the patch does not change is added at the end of the scroll.
    pub fn set_citations(&mut self, citations: &[CitationCheck]) {
        for check in citations {
            if let Some(sha256) = &check.sha256 {
                self.files.add_unchanged(&check.citation.path, sha256);
            }
        }
        self.share_out(
            citations,
            |check| Some(&check.citation.path),
            |evidence| &mut evidence.citations,
        );
    }

    pub fn set_comments(&mut self, comments: &[Comment]) {
        self.share_out(comments, |comment| Some(&comment.path), |evidence| &mut evidence.comments);
    }

    /// All the files of which anything is marked as reviewed.
    pub fn set_reviewed<'a>(&mut self, files: impl IntoIterator<Item = (&'a str, Reviewed)>) {
        self.files.iter_mut().for_each(|file| file.reviewed = Reviewed::default());
        for (path, reviewed) in files {
            if let Some(index) = self.files.find(path) {
                self.files[index].reviewed = reviewed;
            }
        }
    }

    /// Replaces one list in every file's evidence. Only files whose list changed lose their rows.
    fn share_out<T: Clone + PartialEq>(
        &mut self,
        items: &[T],
        path: impl Fn(&T) -> Option<&str>,
        list: impl Fn(&mut Evidence) -> &mut Vec<T>,
    ) {
        let mut shares = vec![Vec::new(); self.files.len()];
        for item in items {
            if let Some(index) = path(item).and_then(|path| self.files.find(path)) {
                shares[index].push(item.clone());
            }
        }
        self.rearrange(|viewer| {
            for (file, share) in viewer.files.iter_mut().zip(shares) {
                if *list(&mut file.evidence) != share {
                    *list(&mut file.evidence) = share;
                    file.touch();
                }
            }
        });
    }
}
