//! Finds the lines that differ between two versions of a file, with a bounded Myers search.

use std::convert::Infallible;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use similar::algorithms::{DiffHook, myers};

use super::slide;
use crate::protocol::Content;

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

/// The number of the first line of `new` that differs from `old`, or of its last line.
pub fn first_changed_line(old: Option<&Content>, new: Option<&Content>) -> u32 {
    let [old, new] = [old, new].map(|file| split_lines(file.map_or(&[], |file| &file.bytes)));
    let same = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    same.min(new.len().saturating_sub(1)) as u32 + 1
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
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = ends.take_while(|(a, b)| a == b).count();
    let (old_end, new_end) = (old.len() - tail, new.len() - tail);
    let mut gaps = Gaps { old: head, new: head, ..Gaps::default() };
    if head < old_end && head < new_end {
        let (old, new) = intern(&old[head..old_end], &new[head..new_end]);
        let (old_lines, old_ids) = matchable(&old, &new, head);
        let (new_lines, new_ids) = matchable(&new, &old, head);
        gaps.searched = [old_lines, new_lines];
        let Ok(()) = myers::diff(&mut gaps, &old_ids, 0..old_ids.len(), &new_ids, 0..new_ids.len());
    }
    gaps.keep(old_end, new_end, tail);
    slide::settle(gaps.found, old, new)
}

/// The places, counted from `first`, and the numbers of the lines that the other side has too.
/// Most changed lines are not among them, which leaves the search little to do.
fn matchable(ids: &[usize], others: &[usize], first: usize) -> (Vec<usize>, Vec<usize>) {
    let mut shared = vec![false; ids.len() + others.len()];
    others.iter().for_each(|&id| shared[id] = true);
    (first..).zip(ids.iter().copied()).filter(|&(_, id)| shared[id]).unzip()
}

/// Numbers the lines so that two lines get the same number when they can match.
fn intern(old: &[&[u8]], new: &[&[u8]]) -> (Vec<usize>, Vec<usize>) {
    let mut first: HashMap<&[u8], usize> = HashMap::with_capacity(old.len());
    let old_ids: Vec<usize> =
        old.iter().enumerate().map(|(at, line)| *first.entry(line).or_insert(at)).collect();
    // Most lines follow the same line as before, and comparing is cheaper than hashing.
    let mut guess = 0;
    let number = |(at, line): (usize, &&[u8])| {
        let found = if old.get(guess) == Some(line) { Some(&guess) } else { first.get(line) };
        let Some(&found) = found else { return old.len() + at };
        guess = found + 1;
        old_ids[found]
    };
    let new_ids = new.iter().enumerate().map(number).collect();
    (old_ids, new_ids)
}

/// Collects what lies between runs of equal lines, so the two sides cannot fall out of step.
#[derive(Default)]
struct Gaps {
    /// For each side, the lines that the search is given.
    searched: [Vec<usize>; 2],
    old: usize,
    new: usize,
    found: Vec<Change>,
}

impl Gaps {
    fn keep(&mut self, old: usize, new: usize, length: usize) {
        if self.old < old || self.new < new {
            self.found.push(Change { old: self.old..old, new: self.new..new });
        }
        (self.old, self.new) = (old + length, new + length);
    }
}

impl DiffHook for Gaps {
    type Error = Infallible;

    fn equal(&mut self, old: usize, new: usize, length: usize) -> Result<(), Infallible> {
        for step in 0..length {
            self.keep(self.searched[0][old + step], self.searched[1][new + step], 1);
        }
        Ok(())
    }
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
