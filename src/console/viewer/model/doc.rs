//! Reads both versions of a file, and compares them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::files::CONTEXT;
use super::words::{self, Words};
use super::words::{Pair, align};
use crate::change::diff;
use crate::console::viewer::glyph::{self, Columns};
use crate::protocol::{FileChange, Side};
use crate::util::text::bytes_to_text;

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

/// How far above a hunk its enclosing function is looked for, in lines.
const REACH: usize = 1000;
const DEFINES: &[&str] = &[
    "fn",
    "def",
    "func",
    "function",
    "fun",
    "sub",
    "class",
    "struct",
    "enum",
    "impl",
    "trait",
    "interface",
    "mod",
    "module",
    "namespace",
];
const CONTROLS: &[&str] = &[
    "if", "else", "elif", "for", "foreach", "while", "do", "switch", "match", "case", "try",
    "catch", "except", "finally", "with", "using", "return", "let", "select", "loop",
];

#[derive(Default)]
pub struct Source {
    /// Unique in this process.
    pub id: u64,
    pub path: String,
    text: String,
    ends: Vec<usize>,
}

impl Source {
    pub fn new(path: &str, bytes: &[u8]) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let text = bytes_to_text(bytes);
        let mut ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).map(|n| n + 1).collect();
        if ends.last().copied().unwrap_or(0) < text.len() {
            ends.push(text.len());
        }
        Self { id: NEXT.fetch_add(1, Ordering::Relaxed), path: path.to_owned(), text, ends }
    }

    pub fn lines(&self) -> usize {
        self.ends.len()
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }

    /// A line with its ending, counted from 0. Empty past the end of the file.
    pub fn raw(&self, line: usize) -> &str {
        let Some(&end) = self.ends.get(line) else { return "" };
        &self.text[line.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    /// A line without its LF or CRLF.
    pub fn body(&self, line: usize) -> &str {
        split_ending(self.raw(line)).0
    }

    /// The first line of the function or type that `line` is in, going by indentation.
    pub fn enclosing(&self, line: usize) -> Option<&str> {
        let code = |line: usize| {
            let body = self.body(line);
            let head = &body[..body.floor_char_boundary(400)];
            let code = head.trim_start();
            (!code.is_empty()).then(|| (head.len() - code.len(), code.trim_end()))
        };
        let (mut depth, _) = (line..line + 10).find_map(code)?;
        for (indent, code) in (line.saturating_sub(REACH)..line).rev().filter_map(code) {
            if depth == 0 {
                break;
            }
            if indent < depth && code.starts_with(char::is_alphabetic) && code != "where" {
                if is_definition(code, indent) {
                    return Some(code.trim_end_matches(['{', ':', ' ']));
                }
                depth = indent;
            }
        }
        None
    }
}

fn is_definition(code: &str, indent: usize) -> bool {
    let mut words =
        code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|w| !w.is_empty());
    !words.clone().next().is_some_and(|word| CONTROLS.contains(&word))
        && (indent == 0
            || words.by_ref().take(4).any(|word| DEFINES.contains(&word))
            || code.split_once('(').is_some_and(|(name, rest)| {
                !name.contains(['.', '=']) && rest.contains(')') && rest.ends_with('{')
            }))
}

/// A line's text and its ending.
pub fn split_ending(raw: &str) -> (&str, &str) {
    let body = raw.strip_suffix("\r\n").or_else(|| raw.strip_suffix('\n')).unwrap_or(raw);
    raw.split_at(body.len())
}
