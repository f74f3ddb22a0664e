//! Gives the marks of changed lines their signs and their words, for the diff, the lists and the help.

use std::ops::RangeInclusive;

use super::widgets::{StyledLine, Tone};
use crate::protocol::{HunkProof, LineCounts, Mark, MarkedLines, ProofMark, ShownMutant, Side};

/// Each mark with its meaning, in the order that they are listed.
pub const LEGEND: [(Mark, &str); 5] = [
    (Mark::Unheld, "Read it: it runs, but a mutant of it survives"),
    (Mark::NotRun, "Read it: no passing test runs it"),
    (Mark::Unknown, "Read it: it could not be judged"),
    (Mark::Held, "Every mutant of it makes a test fail"),
    (Mark::Inert, "It cannot alter behaviour"),
];

/// A line to read is no fault, so it does not have the tone of a warning.
pub fn sign(mark: Mark) -> (Tone, &'static str) {
    match mark {
        Mark::Held => (Tone::Good, "●"),
        Mark::Inert => (Tone::Muted, "·"),
        Mark::Unheld => (Tone::Info, "○"),
        Mark::NotRun => (Tone::Info, "∅"),
        Mark::Unknown => (Tone::Info, "?"),
    }
}

/// How many lines have each mark. It shows each sign beside its name, so it is a legend too.
pub fn tally(lines: LineCounts) -> StyledLine {
    let mut tally = StyledLine::default();
    for (mark, _) in LEGEND {
        let count = match mark {
            Mark::Held => lines.held,
            Mark::Inert => lines.inert,
            Mark::Unheld => lines.unheld,
            Mark::NotRun => lines.not_run,
            Mark::Unknown => lines.unknown,
        };
        if count > 0 {
            let (tone, sign) = sign(mark);
            tally = tally.and(tone, sign).and(Tone::Text, format!(" {count} {mark}   "));
        }
    }
    tally
}

/// A mark as the diff shows it, whichever rules made it.
pub struct ShownMark {
    pub path: String,
    pub mark: Mark,
    /// The lines that it covers on each side, from 1.
    pub lines: [Option<RangeInclusive<u32>>; 2],
    /// How many changed lines it stands for.
    pub count: u32,
    pub title: String,
    pub why: String,
    /// The word or two that go before the holding test's name, and that name.
    pub test: Option<(&'static str, String)>,
    pub mutant: Option<ShownMutant>,
    /// Whether it gets a note under its lines.
    pub has_note: bool,
    pub is_waived: bool,
    /// Whether it also shows on lines that the diff in sight leaves as they are.
    pub covers_unchanged: bool,
}

impl ShownMark {
    /// No line of a patch that fails is judged, and a note on each would only hide the failure.
    pub fn of(marked: &MarkedLines, patch_fails: bool) -> Self {
        let (title, test) = match marked.test.clone().filter(|_| marked.mark == Mark::Held) {
            Some(test) if test.is_new => ("held only by a new test", Some(("new test", test.name))),
            Some(test) => ("held by an old test", Some(("old test", test.name))),
            None => (marked.mark.name(), None),
        };
        Self {
            path: marked.file.clone(),
            mark: marked.mark,
            lines: match marked.removed {
                Some((first, last)) => [Some(first..=last), None],
                None => [None, Some(marked.line..=marked.end)],
            },
            count: marked.count,
            title: format!("{title}{}", if marked.allowed { " (waived)" } else { "" }),
            why: marked.why.clone(),
            test,
            mutant: marked.mutant.clone(),
            has_note: marked.mark.is_to_read() && !(patch_fails && marked.mark == Mark::Unknown),
            is_waived: marked.allowed,
            covers_unchanged: false,
        }
    }

    /// Whether a person is asked to read these lines.
    pub fn is_to_read(&self) -> bool {
        self.has_note && !self.is_waived
    }

    pub fn on(&self, side: Side) -> Option<RangeInclusive<u32>> {
        self.lines[side as usize].clone()
    }
}

impl From<&HunkProof> for ShownMark {
    fn from(proof: &HunkProof) -> Self {
        let (mark, why) = match proof.mark {
            ProofMark::Pinned { .. } => (Mark::Held, "The tests fail without this hunk."),
            ProofMark::NeededToBuild => (Mark::Held, "The code does not build without this hunk."),
            ProofMark::Unproven => (Mark::Unheld, "No reproducing test fails without this hunk."),
            ProofMark::CommentOnly => (Mark::Inert, "This hunk changes only comments."),
            ProofMark::NotTried => (Mark::Unknown, "The proof ended before this hunk."),
        };
        let test = match &proof.mark {
            ProofMark::Pinned { tests } => tests.first().map(|test| ("pinned by", test.clone())),
            _ => None,
        };
        let lines = [(proof.old_start, proof.old_lines), (proof.new_start, proof.new_lines)];
        Self {
            path: proof.path.clone(),
            mark,
            lines: lines
                .map(|(start, count)| Some(start..=start.checked_add(count.checked_sub(1)?)?)),
            count: proof.new_lines.max(proof.old_lines),
            title: proof.mark.name().to_owned(),
            why: why.to_owned(),
            test,
            mutant: None,
            has_note: mark.is_to_read(),
            is_waived: false,
            covers_unchanged: false,
        }
    }
}
