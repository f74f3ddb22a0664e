//! Turns what became of the mutants into marks. Nothing here runs a command.
//!
//! A line can belong to several subjects, as in `if (a) return b;`, and takes the worst of their
//! marks. Its mark is final once they all have one.

use std::collections::{BTreeMap, HashMap};

use super::instrument;
use super::plan::{Fallback, FilePlan, Lines, Plan, Subject};
use crate::protocol::{HoldingTest, Mark, MarkProgress, MarkedLines, Side, TestResult, Waiver};
use crate::util::text::words;

/// A new line needs this many noticed mutants, if it has that many. A removed line needs one.
const ENOUGH: usize = 3;

/// A file of the plan and a mutant or a subject of that file, by their indexes.
pub type Id = (usize, usize);

/// What became of a mutant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// A runner that names no tests gives no test here.
    Noticed(Option<HoldingTest>),
    /// It has survived the tests that reach it. Whether its probe fired is kept for the next step.
    SurvivesSoFar {
        has_fired: bool,
    },
    Survives,
    /// It tells nothing, for this reason.
    Silent(&'static str),
}

/// What a subject needs next.
pub enum Step {
    Try(usize),
    /// One of its mutants must meet the whole suite.
    Widen(usize),
    Done(Judgement),
    /// It takes its mark from other subjects.
    Follow,
}

#[derive(Clone)]
pub struct Judgement {
    mark: Mark,
    why: String,
    test: Option<HoldingTest>,
    survivor: Option<usize>,
}

impl Judgement {
    pub fn new(mark: Mark, why: impl Into<String>) -> Self {
        Self { mark, why: why.into(), test: None, survivor: None }
    }

    pub fn not_run(side: Side) -> Self {
        Self::new(
            Mark::NotRun,
            match side {
                Side::New => "No passing test runs this.",
                Side::Old => {
                    "No passing test ran this before the patch, so none can notice that it is gone."
                }
            },
        )
    }

    pub fn held(why: impl Into<String>, test: Option<HoldingTest>) -> Self {
        Self { test, ..Self::new(Mark::Held, why) }
    }
}

/// The next step for a subject that a passing test runs, given the `fate` of each mutant so far.
pub fn step<'f>(
    file: &FilePlan<'_>,
    subject: &Subject,
    fate: impl Fn(usize) -> Option<&'f Fate>,
) -> Step {
    let (mut noticed, mut silence) = (Vec::new(), None);
    let enough = if subject.side == Side::Old { 1 } else { ENOUGH };
    for &index in &subject.mutants {
        let mutant = &file.mutants[index];
        let trap = mutant.trap.map(|trap| (trap, fate(trap)));
        match fate(index) {
            _ if !mutant.is_strong && noticed.len() >= enough => {}
            None => return Step::Try(index),
            Some(Fate::SurvivesSoFar { .. } | Fate::Survives) if let Some((trap, None)) = trap => {
                return Step::Try(trap);
            }
            Some(Fate::SurvivesSoFar { .. } | Fate::Survives)
                if matches!(trap, Some((_, Some(Fate::Noticed(_))))) => {}
            Some(Fate::SurvivesSoFar { .. }) => return Step::Widen(index),
            Some(Fate::Survives) => {
                return Step::Done(Judgement {
                    survivor: Some(index),
                    ..Judgement::new(Mark::Unheld, &mutant.why)
                });
            }
            Some(Fate::Noticed(test)) => noticed.push(test),
            Some(Fate::Silent(why)) => silence = Some(why),
        }
    }
    Step::Done(match (&subject.fallback, noticed.len()) {
        (Fallback::TooLarge, _) => Judgement::new(
            Mark::Unknown,
            "Taking back a hunk of this size shows too little of each line in it.",
        ),
        (Fallback::Follows(_), 0) => return Step::Follow,
        (Fallback::InertOnceRun(why), 0) => Judgement::new(Mark::Inert, *why),
        (Fallback::Unknown, 0) => Judgement::new(
            Mark::Unknown,
            silence.map_or("There is no mutant for this kind of code.".to_owned(), |why| {
                format!("No mutant of this could be tried. {why}.")
            }),
        ),
        (_, count) => {
            // A line is only as well held as its least held mutant.
            let test =
                noticed.iter().copied().flatten().rev().max_by_key(|test| test.is_new).cloned();
            let when = if subject.side == Side::Old {
                "Before the patch, the tests noticed"
            } else {
                "The tests notice"
            };
            let what = match (file.mutation, count) {
                (None, _) => "when this is taken back".to_owned(),
                (_, 1) if subject.side == Side::Old => "when this was broken".to_owned(),
                (_, 1) => "its only mutant".to_owned(),
                (_, 2) => "both mutants".to_owned(),
                _ => format!("all {}", words::count(count, "mutant")),
            };
            Judgement::held(format!("{when} {what}."), test)
        }
    })
}

/// The marks of a patch, and what else the probes showed.
#[derive(Default)]
pub struct Marking<'a> {
    /// By file and line.
    pub marks: Vec<MarkedLines>,
    /// The failing tests that run changed code.
    pub failing: Vec<&'a TestResult>,
}

/// A file, whether the lines are new ones, and their first line in their own version.
type Place = (usize, bool, u32);

pub struct Tally<'a> {
    plan: &'a Plan<'a>,
    allowed: &'a [Waiver],
    judgements: HashMap<Id, Judgement>,
    /// For each place, how many subjects have no mark yet, and the worst mark so far.
    places: BTreeMap<Place, (usize, Option<MarkedLines>)>,
    /// The places whose marks are final and have not been announced.
    fresh: Vec<Place>,
    progress: MarkProgress,
}

fn place(file: usize, lines: &Lines) -> Place {
    (file, lines.removed.is_none(), lines.removed.map_or(lines.line, |(line, _)| line))
}

impl<'a> Tally<'a> {
    pub fn new(plan: &'a Plan<'a>, allowed: &'a [Waiver]) -> Self {
        let (judgements, places, fresh, progress) = Default::default();
        let mut tally = Self { plan, allowed, judgements, places, fresh, progress };
        for (index, file) in plan.files.iter().enumerate() {
            let settled = file.settled.iter().map(|(lines, ..)| lines);
            for lines in file.subjects.iter().map(|subject| &subject.lines).chain(settled) {
                let (open, _) = tally.places.entry(place(index, lines)).or_default();
                tally.progress.total += if *open == 0 { lines.count } else { 0 };
                *open += 1;
            }
            for (lines, mark, reason) in &file.settled {
                tally.mark(
                    place(index, lines),
                    lines.marked(file.path(), *mark, reason.to_string()),
                );
            }
        }
        tally
    }

    pub fn is_open(&self, subject: Id) -> bool {
        !self.judgements.contains_key(&subject)
    }

    pub fn judge(&mut self, id: Id, judgement: Judgement) {
        let file = &self.plan.files[id.0];
        let lines = &file.subjects[id.1].lines;
        let Judgement { mark, why, test, survivor } = judgement.clone();
        let mutant = survivor.and_then(|index| instrument::shown(file, &file.mutants[index]));
        self.mark(
            place(id.0, lines),
            MarkedLines { test, mutant, ..lines.marked(file.path(), mark, why) },
        );
        self.judgements.insert(id, judgement);
    }

    /// Leaves replaced code without a mark of its own, since it is shown as a surviving mutant.
    pub fn withdraw(&mut self, id: Id) {
        let lines = &self.plan.files[id.0].subjects[id.1].lines;
        self.close(place(id.0, lines), lines.count);
        self.judgements.insert(id, Judgement::new(Mark::Unheld, "No test tells old from new."));
    }

    fn mark(&mut self, place: Place, mut lines: MarkedLines) {
        lines.allowed = self.allowed.contains(&Waiver::Mark(lines.mark));
        let (_, worst) = self.places.entry(place).or_default();
        let badness = |lines: &MarkedLines| (lines.mark.is_to_read() && !lines.allowed, lines.mark);
        let count = lines.count;
        if worst.as_ref().is_none_or(|worst| badness(worst) < badness(&lines)) {
            *worst = Some(lines);
        }
        self.close(place, count);
    }

    /// Counts one more of the subjects at `place` as done.
    fn close(&mut self, place: Place, count: u32) {
        let (open, _) = self.places.entry(place).or_default();
        *open -= 1;
        if *open == 0 {
            self.progress.done += count;
            self.fresh.push(place);
        }
    }

    /// Judges the subjects that follow others. Those come later in the file, so this goes backwards.
    pub fn follow(&mut self, mut followers: Vec<Id>) {
        let subject = |id: Id| &self.plan.files[id.0].subjects[id.1];
        followers
            .sort_by_key(|id| std::cmp::Reverse((id.0, place(id.0, &subject(*id).lines), id.1)));
        for id in followers {
            let Fallback::Follows(others) = &subject(id).fallback else { continue };
            let others = Vec::from_iter(
                others.iter().filter_map(|other| self.judgements.get(&(id.0, *other))),
            );
            let held = others.iter().find(|other| other.mark == Mark::Held);
            let worst = others.iter().rev().max_by_key(|other| other.mark);
            let judgement = match (held, worst) {
                (Some(held), _) => Judgement::held(
                    "The tests hold the code that this introduces.",
                    held.test.clone(),
                ),
                (_, Some(worst)) if worst.mark.is_to_read() => (*worst).clone(),
                (_, Some(_)) => {
                    Judgement::new(Mark::Inert, "This only introduces code that is inert.")
                }
                _ => Judgement::new(
                    Mark::Unknown,
                    "The code that this introduces could not be judged.",
                ),
            };
            self.judge(id, judgement);
        }
    }

    /// Leaves every subject that has no mark yet `unknown`, for this reason.
    pub fn give_up(&mut self, why: &str) {
        for (file, plan) in self.plan.files.iter().enumerate() {
            for id in (0..plan.subjects.len()).map(|subject| (file, subject)) {
                if self.is_open(id) {
                    self.judge(id, Judgement::new(Mark::Unknown, why));
                }
            }
        }
    }

    /// The marks that have become final since the last call.
    pub fn announce(&mut self) -> Option<(Vec<MarkedLines>, MarkProgress)> {
        let mut fresh = std::mem::take(&mut self.fresh);
        fresh.sort_unstable();
        let marks = joined(fresh.iter().filter_map(|place| self.places[place].1.clone()), 1);
        (!marks.is_empty()).then_some((marks, self.progress))
    }

    pub fn into_marks(self) -> Vec<MarkedLines> {
        // A blank line or a closing bracket does not end a stretch that is read as one.
        let (to_read, rest): (Vec<_>, Vec<_>) = self
            .places
            .into_values()
            .filter_map(|(_, lines)| lines)
            .partition(|it| it.mark.is_to_read());
        let mut marks = [joined(to_read.into_iter(), 3), rest].concat();
        marks.sort_by(|one, other| {
            (&one.file, one.line, one.removed).cmp(&(&other.file, other.line, other.removed))
        });
        marks
    }
}

/// Joins lines that say the same and are at most `reach` lines apart.
fn joined(all: impl Iterator<Item = MarkedLines>, reach: u32) -> Vec<MarkedLines> {
    let mut joined: Vec<MarkedLines> = Vec::new();
    for lines in all {
        let continues = |last: &&mut MarkedLines| {
            let is_next = match (last.removed, lines.removed) {
                (None, None) => lines.line <= last.end + reach,
                (Some((_, end)), Some((start, _))) => start <= end + reach,
                _ => false,
            };
            is_next
                && (&last.file, last.mark, &last.why, &last.test, &last.mutant)
                    == (&lines.file, lines.mark, &lines.why, &lines.test, &lines.mutant)
        };
        match joined.last_mut().filter(continues) {
            Some(last) => {
                last.end = if last.removed.is_some() { last.end } else { lines.end };
                last.removed =
                    last.removed.zip(lines.removed).map(|((start, _), (_, end))| (start, end));
                last.count += lines.count;
            }
            None => joined.push(lines),
        }
    }
    joined
}
