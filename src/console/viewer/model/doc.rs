//! Reads both versions of a file, and compares them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::super::glyph::{self, Columns};
use super::Source;
use super::align::{Pair, align};
use super::files::CONTEXT;
use super::source::split_ending;
use super::words::{self, Words};
use crate::change::diff;
use crate::protocol::{FileChange, Side};

/// Far more lines than a screen has.
const MOST_SHAPES: usize = 2048;

/// A line, ordered as a unified diff shows it: in each change, removed lines come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    run_start: usize,
    pub side: Side,
    pub pair: usize,
}

/// What drawing a line needs to know beyond its text.
#[derive(Default)]
pub struct Shape {
    pub columns: Columns,
    pub words: Words,
    /// Where the trailing whitespace of a changed line starts.
    pub trailing: usize,
    /// Drawn after the text: a sign for CRLF, then the label.
    pub ending: &'static str,
    pub ending_changed: bool,
    pub label: String,
    /// The last width that it was wrapped to, and the columns at which it broke.
    pub breaks: Mutex<(usize, Arc<[usize]>)>,
}

impl Shape {
    pub fn width(&self) -> usize {
        self.columns.width + self.ending.chars().count() + self.label.chars().count()
    }
}

#[derive(Default)]
pub struct Doc {
    old: Arc<Source>,
    new: Arc<Source>,
    pub pairs: Vec<Pair>,
    /// The ranges of `pairs` that changed.
    pub runs: Vec<Range<usize>>,
    /// For each side, the pair that each line is in.
    pair_of: [Vec<u32>; 2],
    /// Whether a changed line holds a hidden character.
    pub invisible: bool,
    /// The length of the longest line in a hunk, in bytes.
    pub longest: usize,
    /// Changes of line ending and indentation character that occur somewhere.
    pub conversions: Vec<&'static str>,
    shapes: Mutex<HashMap<usize, [Arc<Shape>; 2]>>,
}

impl Doc {
    pub fn new(file: &FileChange, old: &[u8], new: &[u8]) -> Self {
        let changes = diff::changes(&diff::split_lines(old), &diff::split_lines(new));
        let (old, new) = (Source::new(file.old_path(), old), Source::new(&file.path, new));
        let (pairs, runs) = align(&old, &new, &changes);
        let pair_of = [Side::Old, Side::New].map(|side| {
            (0..).zip(&pairs).filter_map(|(index, pair)| pair.line(side).map(|_| index)).collect()
        });
        let (old, new) = (Arc::new(old), Arc::new(new));
        let mut doc = Self { old, new, pairs, runs, pair_of, ..Self::default() };
        (doc.invisible, doc.conversions) = doc.survey();
        let hunks = doc.runs.iter().flat_map(|run| {
            run.start.saturating_sub(CONTEXT)..(run.end + CONTEXT).min(doc.pairs.len())
        });
        let lengths =
            hunks.flat_map(|pair| [Side::Old, Side::New].map(|side| doc.raw(pair, side).len()));
        doc.longest = lengths.max().unwrap_or(0);
        doc
    }

    fn survey(&self) -> (bool, Vec<&'static str>) {
        let (mut invisible, mut found) = (false, Vec::new());
        for pair in self.runs.iter().cloned().flatten() {
            let hides = |side| glyph::has_hidden(self.text(pair, side));
            invisible = invisible || hides(Side::Old) || hides(Side::New);
            for name in words::conversions(self.raw(pair, Side::Old), self.raw(pair, Side::New)) {
                if !found.contains(&name) {
                    found.push(name);
                }
            }
        }
        (invisible, found)
    }

    pub fn source(&self, side: Side) -> &Arc<Source> {
        if side == Side::Old { &self.old } else { &self.new }
    }

    /// Roughly the bytes of memory that this takes.
    pub fn weight(&self) -> usize {
        self.old.size() + self.new.size() + 48 * self.pairs.len()
    }

    /// One side of a pair with its ending, or nothing if it has no such side.
    pub fn raw(&self, pair: usize, side: Side) -> &str {
        self.pairs[pair].line(side).map_or("", |line| self.source(side).raw(line))
    }

    pub fn text(&self, pair: usize, side: Side) -> &str {
        self.pairs[pair].line(side).map_or("", |line| self.source(side).body(line))
    }

    /// The pair that holds a line, counted from 1, and the side that it counts as.
    pub fn locate(&self, side: Side, line: u32) -> Option<(usize, Side)> {
        let pair = *self.pair_of[side as usize].get(line.checked_sub(1)? as usize)? as usize;
        Some((pair, self.side_for(pair, side)))
    }

    /// `wanted` if the pair has a changed line there. An unchanged line counts as new.
    pub fn side_for(&self, pair: usize, wanted: Side) -> Side {
        let pair = self.pairs[pair];
        let removed = pair.changed && pair.line(Side::Old).is_some();
        if removed && (wanted == Side::Old || pair.line(Side::New).is_none()) {
            Side::Old
        } else {
            Side::New
        }
    }

    /// The first run that ends after `pair`.
    pub fn run_from(&self, pair: usize) -> Option<&Range<usize>> {
        self.runs.get(self.runs.partition_point(|run| run.end <= pair))
    }

    pub fn spot(&self, pair: usize, side: Side) -> Spot {
        let run_start = self.run_from(pair).map_or(pair, |run| run.start.min(pair));
        Spot { run_start, side: self.side_for(pair, side), pair }
    }

    pub fn shape(&self, pair: usize, side: Side) -> Arc<Shape> {
        let mut shapes = self.shapes.lock();
        if shapes.len() > MOST_SHAPES {
            shapes.clear();
        }
        shapes.entry(pair).or_insert_with(|| self.measure(pair))[side as usize].clone()
    }

    fn measure(&self, pair: usize) -> [Arc<Shape>; 2] {
        let changed = self.pairs[pair].changed;
        let shape = |side: Side, words: Words, label: String| {
            let text = self.text(pair, side);
            let other = self.raw(pair, if side == Side::Old { Side::New } else { Side::Old });
            let ending_changed = split_ending(other).1 == "\n";
            Arc::new(Shape {
                columns: Columns::of(text),
                breaks: Mutex::default(),
                words,
                trailing: if changed {
                    text.trim_end_matches([' ', '\t']).len()
                } else {
                    text.len()
                },
                ending: match split_ending(self.raw(pair, side)).1 {
                    "\r\n" if ending_changed => "<CR>",
                    "\r\n" => "↵",
                    _ => "",
                },
                ending_changed,
                label: if label.is_empty() { label } else { format!("  ◂ {label}") },
            })
        };
        if !changed {
            let shape = shape(Side::New, Words::new(), String::new());
            return [shape.clone(), shape];
        }
        let [old, new] = [Side::Old, Side::New].map(|side| self.raw(pair, side));
        let [removed, added] = if old.is_empty() || new.is_empty() {
            Default::default()
        } else {
            words::changed(self.text(pair, Side::Old), self.text(pair, Side::New))
        };
        let label = words::label(Some(old).filter(|old| !old.is_empty()), new, self.old.raw(0));
        [shape(Side::Old, removed, String::new()), shape(Side::New, added, label)]
    }
}
