//! The diff: one continuous scroll over every file of a patch, with its evidence beside it.

use std::io;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::theme::Theme;
use crate::protocol::{Blob, CitationCheck, Comment, FileChange, Finding, HunkProof, Side};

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

pub struct Viewer {
    files: Arc<[FileChange]>,
    file: usize,
}

impl Viewer {
    pub fn new(files: Arc<[FileChange]>, _blobs: Blobs, _wake: Wake) -> Self {
        Self { files, file: 0 }
    }

    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, theme: &Theme, _focused: bool) {
        for (row, file) in area.rows().zip(self.files.iter().skip(self.file)) {
            let path = crate::text::visible(&file.path);
            buf.set_stringn(row.x, row.y, path, row.width.into(), theme.file_header);
        }
    }

    pub fn act(&mut self, step: Move) {
        match step {
            Move::NextFile | Move::Down => self.scroll(1),
            Move::PreviousFile | Move::Up => self.scroll(-1),
            _ => {}
        }
    }

    /// Scrolls down, or up if `lines` is negative.
    pub fn scroll(&mut self, lines: isize) {
        self.file = self.file.saturating_add_signed(lines).min(self.files.len().saturating_sub(1));
    }

    /// `column` and `row` are the screen's.
    pub fn click(&mut self, _column: u16, _row: u16) {}

    pub fn drag(&mut self, _column: u16, _row: u16) {}

    pub fn has_selection(&self) -> bool {
        false
    }

    pub fn clear_selection(&mut self) {}

    /// The selected lines, or else the cursor's line, as they are in the file.
    pub fn selected_text(&mut self) -> Option<String> {
        None
    }

    /// Returns false if the viewer has no such file.
    pub fn jump(&mut self, path: &str, _side: Side, _line: Option<u32>) -> bool {
        let found = self.files.iter().position(|file| file.path == path);
        self.file = found.unwrap_or(self.file);
        found.is_some()
    }

    /// Goes to the first match from the cursor on. An empty query ends the search.
    pub fn search(&mut self, _query: &str) {}

    pub fn matches(&self) -> Option<Matches> {
        None
    }

    pub fn cursor(&self) -> Option<Place> {
        Some(Place { path: self.current_file()?.to_owned(), side: Side::New, line: None })
    }

    /// The path of the cursor's file.
    pub fn current_file(&self) -> Option<&str> {
        self.files.get(self.file).map(|file| file.path.as_str())
    }

    /// The id of the comment under the cursor, or of the first one on the cursor's line.
    pub fn comment_at_cursor(&self) -> Option<&str> {
        None
    }

    pub fn set_findings(&mut self, _findings: &[Finding]) {}

    pub fn set_citations(&mut self, _citations: &[CitationCheck]) {}

    pub fn set_proofs(&mut self, _proofs: &[HunkProof]) {}

    pub fn set_comments(&mut self, _comments: &[Comment]) {}

    /// The paths of all the files that are marked as reviewed.
    pub fn set_reviewed(&mut self, _paths: impl IntoIterator<Item = impl AsRef<str>>) {}
}
