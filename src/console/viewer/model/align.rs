//! Works out which removed line became which added line.

use std::ops::Range;

use super::Source;
use crate::change::diff::Change;
use crate::protocol::Side;

/// A change with more lines than this on both sides is paired in order, to keep the time linear.
const MOST_LINES: usize = 48;
/// Lines with less in common, in percent, are not versions of each other.
const LEAST_ALIKE: u32 = 40;

/// Lines that stand opposite each other, counted from 0. At least one is present.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    old: Option<u32>,
    new: Option<u32>,
    pub changed: bool,
}

impl Pair {
    pub fn line(self, side: Side) -> Option<usize> {
        (if side == Side::Old { self.old } else { self.new }).map(|line| line as usize)
    }
}

/// Every line of both versions in order, and the range of those pairs that each change covers.
pub fn align(old: &Source, new: &Source, changes: &[Change]) -> (Vec<Pair>, Vec<Range<usize>>) {
    let mut pairs = Vec::with_capacity(old.lines().max(new.lines()));
    let mut runs = Vec::with_capacity(changes.len());
    let mut done = (0, 0);
    let mut advance = |pairs: &mut Vec<Pair>, to: (usize, usize), changed: bool| {
        let (mut old, mut new) = (done.0 as u32..to.0 as u32, done.1 as u32..to.1 as u32);
        let count = old.len().max(new.len());
        pairs.extend((0..count).map(|_| Pair { old: old.next(), new: new.next(), changed }));
        done = to;
    };
    for change in changes {
        advance(&mut pairs, (change.old.start, change.new.start), false);
        let start = pairs.len();
        for alike in most_alike(old, new, change) {
            advance(&mut pairs, alike, true);
        }
        advance(&mut pairs, (change.old.end, change.new.end), true);
        runs.push(start..pairs.len());
    }
    advance(&mut pairs, (old.lines(), new.lines()), false);
    (pairs, runs)
}

/// The pairs of old and new line, in order, that have the most in common overall.
fn most_alike(old: &Source, new: &Source, change: &Change) -> Vec<(usize, usize)> {
    let (rows, columns) = (change.old.len(), change.new.len());
    if rows * columns <= 1 || rows.min(columns) > MOST_LINES || rows * columns > 1 << 16 {
        return Vec::new();
    }
    let olds: Vec<_> = change.old.clone().map(|line| Sketch::of(old.body(line))).collect();
    let news: Vec<_> = change.new.clone().map(|line| Sketch::of(new.body(line))).collect();
    // best[i][j] is the highest score for the lines from olds[i] and news[j] on.
    let mut best = vec![vec![0; columns + 1]; rows + 1];
    for i in (0..rows).rev() {
        for j in (0..columns).rev() {
            let together = best[i + 1][j + 1] + olds[i].score(&news[j]);
            best[i][j] = together.max(best[i + 1][j]).max(best[i][j + 1]);
        }
    }
    let (mut i, mut j, mut found) = (0, 0, Vec::new());
    while i < rows && j < columns {
        let score = olds[i].score(&news[j]);
        if score > 0 && best[i][j] == best[i + 1][j + 1] + score {
            found.push((change.old.start + i, change.new.start + j));
            (i, j) = (i + 1, j + 1);
        } else if best[i][j] == best[i + 1][j] {
            i += 1;
        } else {
            j += 1;
        }
    }
    found
}

/// The set of two-byte sequences in the start of a line, hashed into 512 bits.
struct Sketch([u64; 8]);

impl Sketch {
    fn of(line: &str) -> Self {
        let (mut bits, mut before) = ([0; 8], 0);
        for byte in line.bytes().take(200).filter(|byte| !byte.is_ascii_whitespace()) {
            let hash = (before << 8 | u32::from(byte)).wrapping_mul(0x9e37_79b1) >> 23;
            bits[hash as usize / 64] |= 1 << (hash % 64);
            before = u32::from(byte);
        }
        Self(bits)
    }

    /// The percentage that two lines share, or 0 if it is too little.
    fn score(&self, other: &Self) -> u32 {
        let count = |join: fn(u64, u64) -> u64| -> u32 {
            self.0.iter().zip(other.0).map(|(a, b)| join(*a, b).count_ones()).sum()
        };
        let shared = (100 * count(|a, b| a & b)).checked_div(count(|a, b| a | b));
        shared.filter(|&shared| shared >= LEAST_ALIKE).unwrap_or(0)
    }
}
