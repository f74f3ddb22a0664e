//! Moves a block of added or removed lines to where a person would say that it starts.
//!
//! A block whose last line equals the line above it can move up with no change of meaning, and
//! likewise down. It joins a neighbouring change if it can reach one. Otherwise its two edges are
//! scored by indentation and blank lines, with the weights that git uses.

use std::ops::Range;

use super::Change;

/// How far a block may move each way, which keeps the work linear.
const REACH: usize = 100;
const MOST_BLANKS: usize = 20;
const WIDEST_INDENT: usize = 200;

pub(super) fn settle(mut changes: Vec<Change>, old: &[&[u8]], new: &[&[u8]]) -> Vec<Change> {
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
