//! Folds an evaluation's entries into its grid of tasks and trials, for every display to use.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::entry::{Attempt, Design, Entry, Outcome, Trial};

/// A task's place in the suite, from 0, and a trial's number, from 1.
pub type Place = (usize, u32);

#[derive(Clone, Debug)]
pub enum Cell {
    Started(Attempt),
    Finished(Trial),
}

impl Cell {
    pub fn attempt(&self) -> &Attempt {
        match self {
            Self::Started(attempt) | Self::Finished(Trial { attempt, .. }) => attempt,
        }
    }

    pub fn finished(&self) -> Option<&Trial> {
        if let Self::Finished(trial) = self { Some(trial) } else { None }
    }

    fn graded(&self) -> Option<&Trial> {
        self.finished().filter(|trial| trial.outcome.is_graded())
    }
}

#[derive(Clone, Debug)]
pub struct Sheet {
    pub design: Design,
    /// Each trial's grade, or else its latest attempt.
    cells: BTreeMap<Place, Cell>,
    /// The attempts that count for nothing, though they cost tokens.
    pub(super) discarded: Vec<Trial>,
    /// Trials with more than one grade.
    pub(super) doubled: BTreeSet<Place>,
    rows: HashMap<String, usize>,
}

impl Sheet {
    pub fn new(design: Design, entries: &[Entry]) -> Self {
        let rows = design.tasks.iter().cloned().zip(0..).collect();
        let (cells, discarded, doubled) = Default::default();
        let mut sheet = Self { design, cells, discarded, doubled, rows };
        entries.iter().for_each(|entry| _ = sheet.apply(entry));
        sheet
    }

    /// Returns whether the entry is about a trial of this share.
    pub fn apply(&mut self, entry: &Entry) -> bool {
        let new = match entry {
            Entry::TrialStarted(attempt) => Cell::Started(attempt.clone()),
            Entry::TrialFinished(trial) => Cell::Finished(trial.clone()),
            Entry::EvalStarted(_) | Entry::Other => return false,
        };
        let place = self.rows.get(&new.attempt().task).map(|row| (*row, new.attempt().trial));
        let Some(place) = place.filter(|place| self.has(*place)) else { return false };
        if let Cell::Finished(trial) = &new
            && !trial.outcome.is_graded()
        {
            self.discarded.push(trial.clone());
        }
        let Some(old) = self.cells.remove(&place) else {
            self.cells.insert(place, new);
            return true;
        };
        let is_later = new.attempt().started >= old.attempt().started;
        // Of two grades the first stands, so that trying again cannot improve a result.
        let replaces = match old.graded() {
            Some(_) => new.graded().is_some() && !is_later,
            None => new.graded().is_some() || is_later,
        };
        let (kept, dropped) = if replaces { (new, old) } else { (old, new) };
        if let Some(second) = dropped.graded() {
            self.doubled.insert(place);
            self.discarded.extend((second.attempt != *kept.attempt()).then(|| second.clone()));
        }
        self.cells.insert(place, kept);
        true
    }

    /// Whether this share has such a trial. Each task's trials are dealt out among the shares.
    pub fn has(&self, (task, trial): Place) -> bool {
        let Design { trials, shard, .. } = &self.design;
        (1..=*trials).contains(&trial) && shard.has(task * *trials as usize + trial as usize - 1)
    }

    /// This share's trials, each task's first before any second, so that a part is a fair sample.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let round = |trial: u32| (0..self.design.tasks.len()).map(move |task| (task, trial));
        (1..=self.design.trials).flat_map(round).filter(|place| self.has(*place))
    }

    pub fn cell(&self, place: Place) -> Option<&Cell> {
        self.cells.get(&place)
    }

    pub fn ungraded(&self) -> impl Iterator<Item = Place> {
        self.places().filter(|place| self.cell(*place).and_then(Cell::graded).is_none())
    }

    pub fn graded(&self) -> impl Iterator<Item = &Trial> {
        self.cells.values().filter_map(Cell::graded)
    }

    pub fn graded_in(&self, task: usize) -> impl Iterator<Item = &Trial> {
        self.cells.range((task, 0)..(task + 1, 0)).filter_map(|(_, cell)| cell.graded())
    }

    /// How many attempts ended in this way.
    pub fn lost_to(&self, outcome: Outcome) -> usize {
        self.discarded.iter().filter(|trial| trial.outcome == outcome).count()
    }

    /// Over every attempt.
    pub fn tokens_spent(&self) -> u64 {
        self.graded()
            .chain(&self.discarded)
            .fold(0, |sum, trial| sum.saturating_add(trial.usage.total()))
    }
}
