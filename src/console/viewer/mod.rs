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
use model::{Files, Kind, Layout, Row, ViewOptions};
use moves::Pos;
use ratatui::layout::Rect;
use search::Search;

use self::model::Evidence;
use super::test_names::TestNames;
use crate::protocol::{Blob, CitationCheck, Comment, FileChange, Finding, Side};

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
                self.files.add_cited(&check.citation.path, sha256);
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

    /// The paths of all the files that are marked as reviewed.
    pub fn set_reviewed(&mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) {
        self.files.iter_mut().for_each(|file| file.reviewed = false);
        for path in paths {
            if let Some(index) = self.files.find(path.as_ref()) {
                self.files[index].reviewed = true;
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
