//! Searches the lines of every file's hunks, a slice at a time so that keys stay quick.

use regex::{Regex, RegexBuilder};

use super::model::{CONTEXT, Row, Spot};
use super::{Matches, Viewer};
use crate::protocol::Side;

/// About how many bytes are searched between two draws.
const SLICE: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Back,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    pub spot: Spot,
    pub start: usize,
    pub end: usize,
}

pub struct Search {
    /// `None` if the query is too long to compile.
    pattern: Option<Regex>,
    /// The file and the match that the cursor was last sent to.
    pub current: Option<(usize, Hit)>,
    /// Set while the next match may be in a file that is yet to be searched.
    seeking: Option<Direction>,
}

impl Viewer {
    /// Goes to the first match from the cursor on. An empty query ends the search.
    /// The query is plain text, and its case counts only if it has a capital.
    pub fn search(&mut self, query: &str) {
        self.files.iter_mut().for_each(|file| file.hits = None);
        self.search = (!query.is_empty()).then(|| {
            let mut pattern = RegexBuilder::new(&regex::escape(query));
            pattern.case_insensitive(!query.contains(char::is_uppercase));
            Search { pattern: pattern.build().ok(), current: None, seeking: None }
        });
        self.seek(Direction::Forward);
    }

    pub fn matches(&self) -> Option<Matches> {
        let search = self.search.as_ref()?;
        let count = |files: usize| -> usize {
            self.files[..files].iter().filter_map(|file| file.hits.as_ref()).map(Vec::len).sum()
        };
        let position = search.current.and_then(|(file, hit)| {
            Some(count(file) + self.files[file].hits.as_ref()?.binary_search(&hit).ok()? + 1)
        });
        let complete = self.files.iter().all(|file| file.hits.is_some());
        Some(Matches { position, count: count(self.files.len()), complete })
    }

    pub(super) fn seek(&mut self, direction: Direction) {
        if let Some(search) = &mut self.search {
            search.seeking = Some(direction);
            self.search_on();
        }
    }

    /// A match that turns up late must not take the cursor from a reader who has moved on.
    pub(super) fn stop_seeking(&mut self) {
        if let Some(search) = &mut self.search {
            search.seeking = None;
        }
    }

    /// Does one slice of what remains, and asks for another draw if it did anything.
    pub(super) fn search_on(&mut self) {
        let Some(search) = self.search.as_ref().filter(|_| !self.files.is_empty()) else { return };
        let mut spent = 0;
        if let Some(direction) = search.seeking {
            self.seek_within(direction, &mut spent);
        }
        for file in 0..self.files.len() {
            if !self.scan(file, &mut spent) {
                break;
            }
        }
        if spent > 0 {
            (self.wake)();
        }
    }

    fn seek_within(&mut self, direction: Direction, spent: &mut usize) {
        let (count, start) = (self.files.len(), self.cursor.file);
        let from = self.seek_origin();
        for step in 0..=count {
            let file = match direction {
                Direction::Forward => (start + step) % count,
                Direction::Back => (start + count - step) % count,
            };
            if !self.scan(file, spent) {
                return;
            }
            let hits = self.files[file].hits.as_deref().unwrap_or_default();
            let found = match (direction, from.filter(|_| step == 0)) {
                (Direction::Forward, None) => hits.first(),
                (Direction::Forward, Some(from)) => {
                    hits.get(hits.partition_point(|hit| *hit <= from))
                }
                (Direction::Back, None) => hits.last().filter(|_| step > 0),
                (Direction::Back, Some(from)) => {
                    hits[..hits.partition_point(|hit| *hit < from)].last()
                }
            };
            if let Some(&hit) = found {
                self.land_on(file, hit);
                break;
            }
        }
        self.stop_seeking();
    }

    /// The current match if the cursor is still on its line; else the start of the cursor's line.
    /// `None` above the file's first line.
    fn seek_origin(&mut self) -> Option<Hit> {
        let layout = self.layout(self.cursor.file);
        let (pair, side) = match layout.row(self.cursor.row) {
            Row::Gap { start, .. } => (start, Side::New),
            _ => layout.line_at(self.cursor.row, self.side)?,
        };
        let spot = layout.doc.spot(pair, side);
        match self.search.as_ref()?.current {
            Some((file, hit)) if file == self.cursor.file && hit.spot == spot => Some(hit),
            _ => Some(Hit { spot, ..Hit::default() }),
        }
    }

    fn land_on(&mut self, file: usize, hit: Hit) {
        let Spot { pair, side, .. } = hit.spot;
        let doc = self.files.load(file);
        if pair < doc.pairs.len() {
            let column = doc.shape(pair, side).columns.column_of(doc.text(pair, side), hit.start);
            self.show_line(file, pair, side, column);
        }
        if let Some(search) = &mut self.search {
            search.current = Some((file, hit));
        }
    }

    /// Makes sure that a file has been searched. False if this slice has no time left for it.
    fn scan(&mut self, file: usize, spent: &mut usize) -> bool {
        if self.files[file].hits.is_some() || *spent >= SLICE {
            return self.files[file].hits.is_some();
        }
        let doc = self.files.load(file);
        *spent += doc.weight() + 1024;
        let mut hits = Vec::new();
        if let Some(pattern) = self.search.as_ref().and_then(|search| search.pattern.as_ref()) {
            for pair in self.files[file].shown(&doc, &doc.runs, CONTEXT).into_iter().flatten() {
                let sides = [Side::Old, Side::New].into_iter();
                for side in sides.filter(|&side| doc.side_for(pair, side) == side) {
                    hits.extend(pattern.find_iter(doc.text(pair, side)).map(|found| Hit {
                        spot: doc.spot(pair, side),
                        start: found.start(),
                        end: found.end(),
                    }));
                }
            }
        }
        hits.sort_unstable();
        self.files[file].hits = Some(hits);
        true
    }
}
