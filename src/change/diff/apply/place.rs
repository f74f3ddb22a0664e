//! Finds where each hunk goes. Every line must match, and the place must be beyond doubt.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use super::body::{CUT_SHORT, Hunk, Image};
use super::{Fault, Outcome, already_applied, fault, shown};
use crate::change::diff::split_lines;
use crate::util::text::bytes_to_text;

/// How many bytes may be compared in search of one file's hunks.
const SEARCH: usize = 1 << 30;
const REMAKE: &str = "make the patch against the current tree";

/// What the `index` line says about the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    Same,
    Other,
    Unknown,
}

pub(super) struct Text<'a> {
    path: &'a str,
    bytes: &'a [u8],
    /// Where each line starts, and then where the file ends.
    starts: Vec<usize>,
    places: OnceCell<HashMap<&'a [u8], Vec<usize>>>,
    searched: Cell<usize>,
}

impl<'a> Text<'a> {
    pub fn new(path: &'a str, bytes: &'a [u8]) -> Self {
        let mut starts = vec![0];
        starts.extend(memchr::memchr_iter(b'\n', bytes).map(|end| end + 1));
        starts.extend((starts.last() != Some(&bytes.len())).then_some(bytes.len()));
        Self { path, bytes, starts, places: OnceCell::new(), searched: Cell::new(0) }
    }

    pub fn patched(&self, hunks: &[Hunk], version: Version) -> Outcome<Vec<u8>> {
        let placed = self.place_all(hunks, version);
        // A hunk that moved, or has no old lines, can fit a file that has had it before.
        let sure = |(at, hunk): &(usize, &Hunk)| *at == hunk.old.start && hunk.old.lines > 0;
        let applied = match &placed {
            _ if version == Version::Same => false,
            Ok(placed) => {
                !placed.iter().any(sure)
                    && hunks.iter().any(|hunk| hunk.new.lines > hunk.leading + hunk.trailing)
                    && hunks.iter().all(|hunk| self.fits(hunk, &hunk.new, hunk.new.start))
            }
            Err(_) => self.holds_result(hunks),
        };
        match hunks.first() {
            Some(first) if applied => already_applied(first.line, self.path),
            _ => self.splice(placed?),
        }
    }

    /// Whether the hunks could be undone.
    fn holds_result(&self, hunks: &[Hunk]) -> bool {
        let undo = |hunk: &Hunk| Hunk { old: hunk.new.clone(), new: hunk.old.clone(), ..*hunk };
        let undone: Vec<Hunk> = hunks.iter().map(undo).collect();
        (self.bytes.is_empty() || hunks.iter().any(|hunk| hunk.new.lines > 0))
            && self.place_all(&undone, Version::Unknown).is_ok()
    }

    fn place_all<'h>(
        &self,
        hunks: &'h [Hunk],
        version: Version,
    ) -> Outcome<Vec<(usize, &'h Hunk)>> {
        let mut placed = Vec::with_capacity(hunks.len());
        let mut shift = 0;
        for hunk in hunks {
            let at = self.place(hunk, hunk.old.start.saturating_add_signed(shift))?;
            shift = at.cast_signed() - hunk.old.start.cast_signed();
            placed.push((at, hunk));
        }
        let drifted =
            version == Version::Other || placed.iter().any(|(at, hunk)| *at != hunk.old.start);
        if let Some(hunk) = hunks.iter().find(|hunk| hunk.old.lines == 0)
            && drifted
            && !self.bytes.is_empty()
        {
            let path = shown(self.path);
            return fault(
                hunk.line,
                format!("this hunk has no context, and {path} has changed; {REMAKE}"),
            );
        }
        placed.sort_by_key(|(at, hunk)| (*at, hunk.old.lines));
        Ok(placed)
    }

    /// `expected` is the hunk's own line, moved as far as the hunk before it had to move.
    fn place(&self, hunk: &Hunk, expected: usize) -> Outcome<usize> {
        let fits = |at: &usize| self.fits(hunk, &hunk.old, *at);
        let rival = expected != hunk.old.start && hunk.old.lines > 0 && fits(&hunk.old.start);
        if fits(&expected) && !rival {
            return Ok(expected);
        }
        let candidates = self.candidates(&hunk.old);
        let cost = candidates.len().saturating_mul(hunk.old.bytes.len());
        self.searched.set(self.searched.get().saturating_add(cost));
        let path = shown(self.path);
        if self.searched.get() > SEARCH {
            let cause = format!("{path} repeats itself too much to find this hunk in; {REMAKE}");
            return fault(hunk.line, cause);
        }
        let mut found = candidates.iter().copied().filter(fits);
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (Some(one), Some(other)) => {
                let lines = format!("lines {} and {}", one + 1, other + 1);
                fault(
                    hunk.line,
                    format!("this hunk is ambiguous: it fits {path} at {lines}; {REMAKE}"),
                )
            }
            _ => {
                Err(self.mismatch(hunk, if let [only] = candidates[..] { only } else { expected }))
            }
        }
    }

    /// As for git, context on one side only means that the file starts or ends there.
    fn fits(&self, hunk: &Hunk, image: &Image, at: usize) -> bool {
        let starts_file = image.start == 0 && hunk.leading == 0 && hunk.trailing > 0;
        let ends_file = hunk.trailing == 0 && hunk.leading > 0;
        self.lines(at, image.lines) == Some(&image.bytes)
            && (!starts_file || at == 0)
            && (!ends_file || at + image.lines + 1 == self.starts.len())
    }

    fn lines(&self, at: usize, count: usize) -> Option<&'a [u8]> {
        Some(&self.bytes[*self.starts.get(at)?..*self.starts.get(at + count)?])
    }

    /// Where the image would start, going by the one of its lines that the file has least often.
    fn candidates(&self, image: &Image) -> Vec<usize> {
        let places = self.places.get_or_init(|| {
            let mut places: HashMap<_, Vec<usize>> = HashMap::new();
            for (at, line) in split_lines(self.bytes).into_iter().enumerate() {
                places.entry(line).or_default().push(at);
            }
            places
        });
        let lines = split_lines(&image.bytes).into_iter().enumerate();
        let known = lines.filter_map(|(nth, line)| Some((nth, places.get(line)?)));
        let Some((nth, places)) = known.min_by_key(|(_, places)| places.len()) else {
            return Vec::new();
        };
        places.iter().filter_map(|at| at.checked_sub(nth)).collect()
    }

    fn mismatch(&self, hunk: &Hunk, at: usize) -> Fault {
        let mut lines = (at..).zip(split_lines(&hunk.old.bytes));
        let differing = lines.find(|(at, wanted)| self.lines(*at, 1) != Some(wanted));
        let quoted = |line: &[u8]| shown(&bytes_to_text(line.trim_ascii()));
        let detail = match differing.map(|(at, wanted)| (at + 1, wanted, self.lines(at, 1))) {
            _ if hunk.padded => return Fault { line: hunk.line, cause: CUT_SHORT.to_owned() },
            Some((line, wanted, Some(found))) if wanted.trim_ascii() == found.trim_ascii() => {
                format!("line {line} differs in white space or in its line ending")
            }
            Some((line, wanted, Some(found))) => {
                format!("line {line} is {}, not {}", quoted(found), quoted(wanted))
            }
            None if hunk.old.lines > 0 => {
                "it has context on one side only, but is not at the start or the end".to_owned()
            }
            _ => format!("the file ends at line {}", self.starts.len() - 1),
        };
        let cause = format!("this hunk does not fit {}: {detail}; {REMAKE}", shown(self.path));
        Fault { line: hunk.line, cause }
    }

    fn splice(&self, placed: Vec<(usize, &Hunk)>) -> Outcome<Vec<u8>> {
        let mut out = Vec::with_capacity(self.bytes.len());
        let mut push = |bytes: &[u8], line: usize| {
            if !bytes.is_empty() && out.last().is_some_and(|last| *last != b'\n') {
                let path = shown(self.path);
                return fault(line, format!("this hunk is wrong about how {path} ends; {REMAKE}"));
            }
            out.extend_from_slice(bytes);
            Ok(())
        };
        let (mut done, mut line) = (0, 0);
        for (at, hunk) in placed {
            let Some(kept) = self.bytes.get(done..self.starts[at]) else {
                return fault(
                    hunk.line,
                    format!("this hunk overlaps the one on line {line}; join them"),
                );
            };
            push(kept, line)?;
            push(&hunk.new.bytes, hunk.line)?;
            (done, line) = (self.starts[at + hunk.old.lines], hunk.line);
        }
        push(&self.bytes[done..], line)?;
        Ok(out)
    }
}
