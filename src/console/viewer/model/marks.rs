//! Places the marks of one file on its lines, and works out which of those lines can be folded.

use std::collections::HashSet;
use std::ops::Range;

use super::Doc;
use crate::console::marks::ShownMark;
use crate::protocol::Side;

const SIDES: [Side; 2] = [Side::Old, Side::New];

/// The marks of one file, and which of its lines the reader has had before them.
#[derive(Default)]
pub struct Marks {
    /// Only ever added to, so an index into it lasts.
    pub list: Vec<ShownMark>,
    /// Whether no more will come.
    pub are_complete: bool,
    pub lines_to_read: u32,
    /// The pairs and sides that have been drawn. `None` stands for the notes on the whole file.
    pub seen: HashSet<Option<(usize, Side)>>,
}

impl Marks {
    pub fn add(&mut self, mark: ShownMark) {
        if mark.is_to_read() {
            self.lines_to_read = self.lines_to_read.saturating_add(mark.count);
        }
        self.list.push(mark);
    }

    /// How many of the lines to read have not been drawn.
    pub fn unseen(&self, doc: &Doc) -> u32 {
        let unseen = |mark: &ShownMark| {
            let lines: Vec<_> = lines_of(mark, doc).collect();
            let unseen = lines.iter().filter(|line| !self.seen.contains(&Some(**line))).count();
            match lines.len() {
                0 if self.seen.contains(&None) => 0,
                all if all == unseen => mark.count,
                _ => mark.count.min(u32::try_from(unseen).unwrap_or(u32::MAX)),
            }
        };
        self.list.iter().filter(|mark| mark.is_to_read()).map(unseen).fold(0, u32::saturating_add)
    }
}

fn is_blank(doc: &Doc, pair: usize, side: Side) -> bool {
    doc.text(pair, side).trim_ascii().is_empty()
}

/// The pair and the side of each changed line that a mark covers, but for blank lines.
pub fn lines_of(mark: &ShownMark, doc: &Doc) -> impl DoubleEndedIterator<Item = (usize, Side)> {
    let on = move |side| {
        let last = u32::try_from(doc.source(side).lines()).unwrap_or(u32::MAX);
        let lines = mark.on(side).into_iter().flat_map(move |it| *it.start()..=last.min(*it.end()));
        lines.filter_map(move |line| Some((doc.locate(side, line)?.0, side)))
    };
    let lines = SIDES.into_iter().flat_map(on);
    lines.filter(|&(pair, side)| {
        (doc.pairs[pair].changed || mark.covers_unchanged) && !is_blank(doc, pair, side)
    })
}

/// For each pair and side, the index of its mark. Empty for a file that has none.
#[derive(Default)]
pub struct LineMarks(Vec<[Option<u32>; 2]>);

impl LineMarks {
    /// Where marks overlap, a line has the worst.
    pub fn new(marks: &Marks, doc: &Doc) -> Self {
        let mut table = vec![[None; 2]; if marks.list.is_empty() { 0 } else { doc.pairs.len() }];
        for (index, mark) in (0u32..).zip(&marks.list) {
            for (pair, side) in lines_of(mark, doc) {
                let known: &mut Option<u32> = &mut table[pair][side as usize];
                if known.is_none_or(|known| marks.list[known as usize].mark < mark.mark) {
                    *known = Some(index);
                }
            }
        }
        Self(table)
    }

    pub fn at(&self, pair: usize, side: Side) -> Option<usize> {
        self.0.get(pair)?[side as usize].map(|index| index as usize)
    }

    /// How many lines of these pairs have a mark.
    pub fn count(&self, pairs: Range<usize>) -> usize {
        self.0.get(pairs).unwrap_or_default().iter().flatten().flatten().count()
    }

    /// The changed pairs that stay when what is held or inert is folded.
    ///
    /// The old version of a modified statement has no mark of its own. It goes only when every
    /// mark is known and the whole change around it is held or inert.
    pub fn unfolded(&self, marks: &Marks, doc: &Doc) -> Vec<Range<usize>> {
        let is_settled = |pair, side| Some(!marks.list[self.at(pair, side)?].mark.is_to_read());
        let mut unfolded = Vec::new();
        for run in &doc.runs {
            if self.count(run.clone()) == 0 {
                unfolded.push(run.clone());
                continue;
            }
            let folds = |pair, unmarked_old: bool| {
                let folds = |side, unmarked: bool| {
                    is_settled(pair, side).unwrap_or_else(|| unmarked || is_blank(doc, pair, side))
                };
                folds(Side::Old, unmarked_old) && folds(Side::New, false)
            };
            if !(marks.are_complete && run.clone().all(|pair| folds(pair, true))) {
                let staying = run.clone().filter(|pair| !folds(*pair, false));
                unfolded.extend(staying.map(|pair| pair..pair + 1));
            }
        }
        unfolded
    }
}
