//! Works out which removed line became which added line, and which words changed between them.

use std::collections::HashSet;
use std::ops::Range;

use similar::{Algorithm, DiffTag};

use super::Source;
use super::doc::split_ending;
use crate::change::diff::Change;
use crate::protocol::Side;

/// Myers' algorithm is quadratic at worst. Beyond this many tokens, a linear method takes over.
const MOST_TOKENS: usize = 200;
/// A change inside a longer word, such as a hash, marks only itself.
const LONGEST_WORD: usize = 32;

/// Byte ranges, in order.
pub type Words = Vec<Range<usize>>;

/// The changed parts of `old` and of `new`, or none if the lines have too little in common.
pub fn changed(old: &str, new: &str) -> [Words; 2] {
    let (head, tail) = common_ends(old, new);
    let middles = [old, new].map(|line| &line[head..line.len() - tail]);
    let [olds, news] = middles.map(tokens);
    let [removed, added] = if olds.len().max(news.len()) <= MOST_TOKENS {
        by_token(&olds, &news)
    } else {
        [by_clause(middles[0], middles[1]), by_clause(middles[1], middles[0])]
    };
    let kind = |text: &str| text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count();
    let (before, after) = (kind(old), kind(new));
    let kept = before - removed.iter().map(|word| kind(&middles[0][word.clone()])).sum::<usize>();
    if kept * 5 < before.min(after) * 2 || kept * 4 < before.max(after) {
        return Default::default();
    }
    [join(old, head, removed), join(new, head, added)]
}

fn is_word(c: char) -> bool {
    // Scripts from the CJK radicals on put no spaces between words.
    c == '_' || (c.is_alphanumeric() && c < '\u{2e80}')
}

/// The lengths of the whole tokens that both lines start and end with.
fn common_ends(old: &str, new: &str) -> (usize, usize) {
    let same = |(a, b): &(u8, u8)| a == b;
    let short = |length: usize| if length > LONGEST_WORD { 0 } else { length };
    let mut head = old.floor_char_boundary(old.bytes().zip(new.bytes()).take_while(same).count());
    if old[head..].starts_with(is_word) || new[head..].starts_with(is_word) {
        head -= short(head - old[..head].trim_end_matches(is_word).len());
    }
    let (old, new) = (&old[head..], &new[head..]);
    let tail = old.bytes().rev().zip(new.bytes().rev()).take_while(same).count();
    let mut tail = old.len() - old.ceil_char_boundary(old.len() - tail);
    if [old, new].iter().any(|line| line[..line.len() - tail].ends_with(is_word)) {
        tail -= short(tail - old[old.len() - tail..].trim_start_matches(is_word).len());
    }
    (head, tail)
}

/// Words, runs of spaces, escapes and single signs. Stops one past the limit.
fn tokens(mut text: &str) -> Vec<&str> {
    let next = || {
        let rest = match text.chars().next()? {
            ' ' => text.trim_start_matches(' '),
            '\\' => &text[text.ceil_char_boundary(2)..],
            c if is_word(c) => text.trim_start_matches(is_word),
            c => &text[c.len_utf8()..],
        };
        let token = &text[..text.len() - rest.len()];
        text = rest;
        Some(token)
    };
    std::iter::from_fn(next).take(MOST_TOKENS + 1).collect()
}

fn by_token(olds: &[&str], news: &[&str]) -> [Words; 2] {
    let mut found = [Words::new(), Words::new()];
    let length = |tokens: &[&str]| tokens.iter().map(|token| token.len()).sum::<usize>();
    for op in similar::capture_diff_slices(Algorithm::Myers, olds, news) {
        let (tag, old, new) = op.as_tag_tuple();
        for (words, (tokens, range)) in found.iter_mut().zip([(olds, old), (news, new)]) {
            if tag != DiffTag::Equal && !range.is_empty() {
                words.push(length(&tokens[..range.start])..length(&tokens[..range.end]));
            }
        }
    }
    found
}

/// The clauses of `text` that `other` lacks, with the first and last, where it is known to differ.
fn by_clause(text: &str, other: &str) -> Words {
    const ENDS: [char; 4] = [';', ',', '}', ' '];
    let known: HashSet<&str> = other.split_inclusive(ENDS).collect();
    let mut end = 0;
    let clauses = text.split_inclusive(ENDS).filter_map(|clause| {
        let start = end;
        end += clause.len();
        (start == 0 || end == text.len() || !known.contains(clause)).then_some(start..end)
    });
    clauses.collect()
}

/// Moves `words` along by `offset`, and joins those that only a space parts.
fn join(line: &str, offset: usize, words: Words) -> Words {
    let mut joined = Words::new();
    for word in words.into_iter().map(|word| word.start + offset..word.end + offset) {
        match joined.last_mut() {
            Some(last) if matches!(line.get(last.end..word.start), Some("" | " ")) => {
                last.end = word.end;
            }
            _ => joined.push(word),
        }
    }
    joined
}

/// Changes of line ending and of indentation character. The lines come with their endings.
pub fn conversions(old: &str, new: &str) -> impl Iterator<Item = &'static str> + use<> {
    let ending = match (split_ending(old).1, split_ending(new).1) {
        ("\r\n", "\n") => Some("CRLF → LF"),
        ("\n", "\r\n") => Some("LF → CRLF"),
        _ => None,
    };
    let indent = match (old.bytes().next(), new.bytes().next()) {
        (Some(b'\t'), Some(b' ')) => Some("tab → spaces"),
        (Some(b' '), Some(b'\t')) => Some("spaces → tab"),
        _ => None,
    };
    ending.into_iter().chain(indent)
}

/// Names what the eye would miss in an added line. The lines come with their endings.
/// `first` is the old file's first line, which tells how its lines end.
pub fn label(old: Option<&str>, new: &str, first: &str) -> String {
    if new.is_empty() {
        return String::new();
    }
    let mut labels: Vec<_> = old.into_iter().flat_map(|old| conversions(old, new)).collect();
    match (old, split_ending(first).1, split_ending(new).1) {
        (None, "\n", "\r\n") => labels.push("CRLF in an LF file"),
        (None, "\r\n", "\n") => labels.push("LF in a CRLF file"),
        _ => {}
    }
    let (old, new) = (old.map(|old| split_ending(old).0), split_ending(new).0);
    let trails = |line: &str| line.ends_with([' ', '\t']);
    if trails(new) {
        labels.push("trailing whitespace");
    } else if old.is_some_and(|old| trails(old) && old.trim_ascii_end() == new) {
        labels.push("trailing whitespace removed");
    }
    if let Some(old) = old.filter(|_| labels.is_empty()) {
        let kind = |byte: &u8| !byte.is_ascii_whitespace();
        let tabs = |line: &str| line.bytes().filter(|&byte| byte == b'\t').count();
        let indented = old.trim_ascii_start() == new.trim_ascii_start();
        if !indented && old.bytes().filter(kind).eq(new.bytes().filter(kind)) {
            labels.push(if tabs(old) == tabs(new) {
                "spacing only"
            } else {
                "tabs and spaces only"
            });
        }
    }
    labels.join(", ")
}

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
