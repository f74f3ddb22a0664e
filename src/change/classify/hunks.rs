//! Cuts a patch's source into runs of changed lines, each with what would take it back.
//!
//! A run is only a comment if both versions parse without an error, and its lines are the same
//! once the comments are gone.

use std::ops::Range;

use super::{ClassifiedEdit, names, text_of};
use crate::change::diff::{Change, changes, is_binary, split_lines};
use crate::language::Language;
use crate::protocol::{Class, Content, FileMode};

pub struct SourceHunk<'a> {
    pub path: &'a str,
    /// Its lines in the old file and in the new, from 0.
    pub old: Range<usize>,
    pub new: Range<usize>,
    pub is_comment: bool,
    /// The bytes of the patched file to replace in order to take it back, and their old text.
    /// `None` if the hunk is the whole file.
    pub taken_back: Option<(Range<usize>, String)>,
}

/// Each run of changed lines in source. A new, deleted, binary or mode-only file is one hunk.
pub fn source_hunks(edits: &[ClassifiedEdit]) -> impl Iterator<Item = SourceHunk<'_>> + Send {
    let source = edits.iter().filter(|file| matches!(file.class, Class::Source | Class::Mixed));
    source.flat_map(|file| {
        let (whole, runs) = match Runs::of(file) {
            Some(runs) => (None, Some((0..runs.changes.len()).map(move |at| runs.hunk(at)))),
            None => (Some(whole_file(file)), None),
        };
        whole.into_iter().chain(runs.into_iter().flatten())
    })
}

fn is_text(content: &Content) -> bool {
    content.mode != FileMode::Symlink && !is_binary(&content.bytes)
}

fn whole_file(file: &ClassifiedEdit) -> SourceHunk<'_> {
    let edit = &file.edit;
    let bytes = |content: &Option<Content>| content.as_ref().map(|content| content.bytes.clone());
    let lines = |content: &Option<Content>| match content {
        Some(text) if is_text(text) && bytes(&edit.old) != bytes(&edit.new) => {
            0..split_lines(&text.bytes).len()
        }
        _ => 0..0,
    };
    let (old, new, is_comment) = (lines(&edit.old), lines(&edit.new), names::is_prose(&edit.path));
    SourceHunk { path: &edit.path, old, new, is_comment, taken_back: None }
}

/// The runs between `repro` and the patched file, which differ only in source.
struct Runs<'a> {
    path: &'a str,
    text: &'a str,
    before: Vec<&'a [u8]>,
    after: Vec<&'a [u8]>,
    changes: Vec<Change>,
    /// From the old file to `repro`, to give lines their numbers in the old file.
    test_changes: Vec<Change>,
    /// Both sides' lines without comments, if both could be parsed.
    bare: Option<[Vec<String>; 2]>,
}

impl<'a> Runs<'a> {
    fn of(file: &'a ClassifiedEdit) -> Option<Self> {
        let path = &file.edit.path;
        let (old, repro) = (file.edit.old.as_ref()?, file.repro.as_ref()?);
        let new = file.edit.new.as_ref()?;
        // A spliced manifest is written afresh, so its lines are not the old file's.
        let rewritten = file.class == Class::Mixed && super::manifest::is_manifest(path);
        if !is_text(old)
            || !is_text(new)
            || repro.bytes == new.bytes
            || old.mode != new.mode
            || rewritten
        {
            return None;
        }
        let (before, after) = (split_lines(&repro.bytes), split_lines(&new.bytes));
        let bare = |content| Language::of(path)?.parse_layout(text_of(content)?).ok()?.code_lines();
        Some(Self {
            path,
            text: text_of(&file.repro).and(text_of(&file.edit.new))?,
            changes: changes(&before, &after),
            test_changes: changes(&split_lines(&old.bytes), &before),
            bare: bare(&file.repro).and_then(|before| Some([before, bare(&file.edit.new)?])),
            before,
            after,
        })
    }

    fn hunk(&self, index: usize) -> SourceHunk<'a> {
        let Change { old, new } = self.changes[index].clone();
        let start_of = |line: usize| {
            self.after
                .get(line)
                .map_or(self.text.len(), |line| line.as_ptr().addr() - self.text.as_ptr().addr())
        };
        let text = String::from_utf8_lossy(&self.before[old.clone()].concat()).into_owned();
        let above = self.test_changes.partition_point(|change| change.new.end <= old.start);
        let start = self.test_changes[..above]
            .last()
            .map_or(old.start, |change| change.old.end + old.start - change.new.end);
        SourceHunk {
            path: self.path,
            old: start..start + old.len(),
            is_comment: self.is_comment_only(&self.changes[index]),
            taken_back: Some((start_of(new.start)..start_of(new.end), text)),
            new,
        }
    }

    fn is_comment_only(&self, change: &Change) -> bool {
        let Some([before, after]) = &self.bare else {
            let mut lines =
                self.before[change.old.clone()].iter().chain(&self.after[change.new.clone()]);
            let hashed = [".toml", ".cfg", ".ini"].iter().any(|end| self.path.ends_with(end));
            let is_blank = |line: &&[u8]| {
                line.trim_ascii().first().is_none_or(|&first| hashed && first == b'#')
            };
            // In code that was not parsed, even a blank line may be a part of a string.
            return names::is_prose(self.path)
                || Language::of(self.path).is_none() && lines.all(is_blank);
        };
        // With a line on either side, to notice a comment that now opens or closes around code.
        fn code<'a>(lines: &'a [String], run: &Range<usize>) -> impl Iterator<Item = &'a str> {
            let around = run.start.saturating_sub(1)..(run.end + 1).min(lines.len());
            lines
                .get(around)
                .unwrap_or_default()
                .iter()
                .map(String::as_str)
                .filter(|line| !line.is_empty())
        }
        code(before, &change.old).eq(code(after, &change.new))
    }
}
