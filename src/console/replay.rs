//! Plays a finished run again from its journal.

use std::time::{Duration, Instant};

use super::keys::Action;
use crate::protocol::{Event, Record, RunState};

const FASTEST: u32 = 16;

pub struct Replay {
    records: Vec<Record>,
    /// How many records `state` holds.
    played: usize,
    pub state: RunState,
    /// When the next record is due; `None` while paused.
    pub due: Option<Instant>,
    pub speed: u32,
}

impl Replay {
    pub fn new(records: Vec<Record>, now: Instant) -> Self {
        let mut replay =
            Self { records, played: 0, state: RunState::default(), due: None, speed: 1 };
        replay.seek(1);
        replay.schedule(now);
        replay
    }

    /// The steps played, and all the steps.
    pub fn progress(&self) -> (usize, usize) {
        let steps = |records: &[Record]| records.iter().filter(|record| is_step(record)).count();
        (steps(&self.records[..self.played]), steps(&self.records))
    }

    pub fn act(&mut self, action: Action, now: Instant) {
        match action {
            Action::Pause if self.due.is_some() => self.due = None,
            Action::Pause => {
                if self.played == self.records.len() {
                    self.seek(1);
                }
                self.schedule(now);
            }
            Action::Step => {
                let next = self.records[self.played..].iter().position(is_step);
                self.seek(next.map_or(usize::MAX, |next| self.played + next + 1));
                self.due = None;
            }
            Action::StepBack => {
                let earlier = &self.records[..self.played.saturating_sub(1)];
                self.seek(earlier.iter().rposition(is_step).unwrap_or(0) + 1);
                self.due = None;
            }
            Action::Faster => self.speed = (self.speed * 2).min(FASTEST),
            Action::Slower => self.speed = (self.speed / 2).max(1),
            _ => {}
        }
    }

    pub fn tick(&mut self, now: Instant) {
        while self.due.is_some_and(|due| due <= now) {
            self.seek(self.played + 1);
            self.schedule(now);
        }
    }

    /// Steps come slowly enough to follow, and long waits are cut short.
    fn schedule(&mut self, now: Instant) {
        self.due = self.records.get(self.played).map(|next| {
            let least = if is_step(next) { 200 } else { 0 };
            let gap = next.ms.saturating_sub(self.state.elapsed_ms).clamp(least, 1000);
            now + Duration::from_millis(gap) / self.speed
        });
    }

    fn seek(&mut self, played: usize) {
        let played = played.min(self.records.len());
        if played < self.played {
            (self.state, self.played) = (RunState::default(), 0);
        }
        self.records[self.played..played].iter().for_each(|record| self.state.apply(record));
        self.played = played;
    }
}

/// Whether a record is worth stopping at.
fn is_step(record: &Record) -> bool {
    !matches!(
        record.event,
        Event::ModelRequested { .. }
            | Event::ModelText { .. }
            | Event::CheckOutput { .. }
            | Event::FileRead { .. }
            | Event::FileEdited { .. }
            | Event::SnapshotTaken(_)
            | Event::Unknown
    )
}
