//! Finds the lines that differ between two versions of a file, with a bounded Myers search.

use std::convert::Infallible;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use similar::algorithms::{DiffHook, myers};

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
    slide(gaps.found, old, new)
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

/// How far a block may move each way, which keeps the work linear.
const REACH: usize = 100;
const MOST_BLANKS: usize = 20;
const WIDEST_INDENT: usize = 200;

/// Moves a block of added or removed lines to where a person would say that it starts.
///
/// A block whose last line equals the line above it can move up with no change of meaning, and
/// likewise down. It joins a neighbouring change if it can reach one. Otherwise its two edges are
/// scored by indentation and blank lines, with the weights that git uses.
fn slide(mut changes: Vec<Change>, old: &[&[u8]], new: &[&[u8]]) -> Vec<Change> {
    let mut settled: Vec<Change> = Vec::with_capacity(changes.len());
    changes.reverse();
    while let Some(change) = changes.pop() {
        let (lines, block) = match (change.old.is_empty(), change.new.is_empty()) {
            (true, _) => (new, change.new.clone()),
            (_, true) => (old, change.old.clone()),
            _ => {
                settled.push(change);
                continue;
            }
        };
        let above = change.old.start - settled.last().map_or(0, |last| last.old.end);
        let below = changes.last().map_or(old.len(), |next| next.old.start) - change.old.end;
        let up = (1..=above.min(REACH))
            .take_while(|step| lines[block.start - step] == lines[block.end - step])
            .count();
        let down = (0..below.min(REACH))
            .take_while(|step| lines[block.start + step] == lines[block.end + step])
            .count();
        if let Some(mut last) = settled.pop_if(|_| up == above) {
            last.old.end += change.old.len();
            last.new.end += change.new.len();
            changes.push(last);
        } else if let Some(next) = changes.last_mut().filter(|_| down == below) {
            next.old.start -= change.old.len();
            next.new.start -= change.new.len();
        } else {
            let start = best_start(lines, block.start - up..block.start + down, block.len());
            let shift = |at: usize| at + start - block.start;
            settled.push(Change {
                old: shift(change.old.start)..shift(change.old.end),
                new: shift(change.new.start)..shift(change.new.end),
            });
        }
    }
    settled
}

/// The best start from `starts.start` up to and including `starts.end`. The last wins a tie.
fn best_start(lines: &[&[u8]], starts: Range<usize>, length: usize) -> usize {
    if starts.is_empty() {
        return starts.start;
    }
    let scored = (starts.start..=starts.end).map(|start| {
        let (top, bottom) = (edge(lines, start), edge(lines, start + length));
        (start, top.depth + bottom.depth, top.penalty + bottom.penalty)
    });
    let best = scored.reduce(|best, next| {
        if 60 * (next.1 - best.1).signum() + next.2 - best.2 <= 0 { next } else { best }
    });
    best.map_or(starts.start, |(start, ..)| start)
}

/// How badly a cut reads. Less is better for both.
struct Edge {
    depth: i32,
    penalty: i32,
}

/// Scores a cut just above line `at`.
fn edge(lines: &[&[u8]], at: usize) -> Edge {
    let (blanks_above, above) = nearest(lines[..at].iter().rev());
    let (blanks_below, here) = nearest(lines[at..].iter());
    // The end of the file reads like one more blank line.
    let blanks_below = blanks_below + i32::from(at == lines.len());
    let blanks = blanks_above + blanks_below;
    let pick = |tight: i32, spaced: i32| if blanks == 0 { tight } else { spaced };
    let step = match (above, here) {
        (Some(above), Some(here)) if here > above => pick(-4, 10),
        (Some(above), Some(here)) if here < above => {
            let opens_block = blanks_below == 0 && nearest(lines[at + 1..].iter()).1 > Some(here);
            pick(23 + i32::from(opens_block), 17)
        }
        _ => 0,
    };
    let ends = i32::from(at == 0) + 21 * i32::from(at == lines.len());
    Edge { depth: here.unwrap_or(-1), penalty: ends + step - 30 * blanks + 6 * blanks_below }
}

/// How many blank lines come first, and the indentation of the line after them.
fn nearest<'a>(lines: impl Iterator<Item = &'a &'a [u8]>) -> (i32, Option<i32>) {
    let mut blanks = 0;
    for line in lines {
        match indent(line) {
            None if blanks as usize == MOST_BLANKS => return (blanks, Some(0)),
            None => blanks += 1,
            found => return (blanks, found),
        }
    }
    (blanks, None)
}

fn indent(line: &[u8]) -> Option<i32> {
    let mut width = 0;
    for (at, byte) in line.iter().enumerate() {
        match byte {
            _ if at == WIDEST_INDENT => return Some(width),
            b' ' => width += 1,
            b'\t' => width += 8 - width % 8,
            b'\r' | b'\n' => {}
            _ => return Some(width),
        }
    }
    None
}
