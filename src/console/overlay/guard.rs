//! Keeps keys that were typed ahead or pasted from confirming a dialog.

use std::time::{Duration, Instant};

/// How a key arrived.
#[derive(Clone, Copy)]
pub struct Stroke {
    pub at: Instant,
    /// No other key came with it.
    pub alone: bool,
    /// No other key came right behind it.
    pub last: bool,
}

/// How long a dialog is on screen before Enter counts.
const ARMING: Duration = Duration::from_millis(150);
/// Keys that were already on their way hold the arming off until they pause for this long.
const SETTLING: Duration = Duration::from_millis(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Guard {
    #[default]
    Unseen,
    Until(Instant),
    Armed,
}

impl Guard {
    pub fn shown(&mut self, now: Instant) {
        if *self == Self::Unseen {
            *self = Self::Until(now + ARMING);
        }
    }

    pub fn deadline(self) -> Option<Instant> {
        if let Self::Until(deadline) = self { Some(deadline) } else { None }
    }

    /// Returns whether it armed just now.
    pub fn tick(&mut self, now: Instant) -> bool {
        let due = self.deadline().is_some_and(|deadline| deadline <= now);
        if due {
            *self = Self::Armed;
        }
        due
    }

    /// To be told of every key. Returns whether this one is deliberate.
    pub fn admits(&mut self, stroke: Stroke) -> bool {
        if let Self::Until(deadline) = self {
            *deadline = (*deadline).max(stroke.at + SETTLING);
        }
        *self == Self::Armed && stroke.alone
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_key_at_a_dialog_that_has_been_seen_counts() {
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        let press = |guard: &mut Guard, ms, alone| {
            guard.tick(at(ms));
            guard.admits(Stroke { at: at(ms), alone, last: true })
        };
        let mut guard = Guard::default();
        assert!(!press(&mut guard, 500, true));
        guard.shown(at(500));
        for held_down in (530..1500).step_by(30) {
            assert!(!press(&mut guard, held_down, true));
        }
        assert!(!press(&mut guard, 2000, false));
        assert!(press(&mut guard, 2100, true));
    }
}
