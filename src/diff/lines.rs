//! Which lines differ between two versions of a file.

use std::ops::Range;

use similar::{Algorithm, DiffTag};

/// One run of changed lines. Ranges index [`split_lines`] from 0, and one of them may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Changes that lie close together, with the unchanged lines around them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
    pub changes: Vec<Change>,
}

/// Git's test: a NUL among the first 8,000 bytes. No attribute file has a say.
pub fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, &bytes[..bytes.len().min(8000)]).is_some()
}

/// The lines of a file, each with its line ending if it has one.
pub fn split_lines(bytes: &[u8]) -> Vec<&[u8]> {
    let mut start = 0;
    let mut lines: Vec<&[u8]> = memchr::memchr_iter(b'\n', bytes)
        .map(|end| &bytes[std::mem::replace(&mut start, end + 1)..=end])
        .collect();
    if start < bytes.len() {
        lines.push(&bytes[start..]);
    }
    lines
}

/// The runs of changed lines, in order. The same input always gives the same result.
pub fn changes(old: &[&[u8]], new: &[&[u8]]) -> Vec<Change> {
    let mut found: Vec<Change> = Vec::new();
    for op in similar::capture_diff_slices(Algorithm::Myers, old, new) {
        let (tag, old, new) = op.as_tag_tuple();
        match found.last_mut() {
            _ if tag == DiffTag::Equal => {}
            Some(last) if last.old.end == old.start && last.new.end == new.start => {
                (last.old.end, last.new.end) = (old.end, new.end);
            }
            _ => found.push(Change { old, new }),
        }
    }
    found
}

/// Groups `changes` into hunks with `context` unchanged lines on each side.
pub fn hunks(changes: &[Change], old_lines: usize, context: usize) -> Vec<Hunk> {
    changes
        .chunk_by(|before, after| after.old.start - before.old.end <= 2 * context)
        .filter_map(|group| {
            let (first, last) = (group.first()?, group.last()?);
            let above = context.min(first.old.start);
            let below = context.min(old_lines - last.old.end);
            Some(Hunk {
                old: first.old.start - above..last.old.end + below,
                new: first.new.start - above..last.new.end + below,
                changes: group.to_vec(),
            })
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_final_newline_is_a_change() {
        let found = changes(&split_lines(b"a\nend"), &split_lines(b"a\nend\n"));
        assert_eq!(found, [Change { old: 1..2, new: 1..2 }]);
    }

    #[test]
    fn distant_changes_get_their_own_hunks() {
        let (old, new) = (split_lines(b"a\nb\nc\nd\ne\n"), split_lines(b"A\nb\nc\nd\nE\nF\n"));
        let found = hunks(&changes(&old, &new), old.len(), 1);
        let ranges: Vec<_> = found.into_iter().map(|hunk| (hunk.old, hunk.new)).collect();
        assert_eq!(ranges, [(0..2, 0..2), (3..5, 3..6)]);
    }
}
