//! Chooses the keys that the footer offers.

use super::keys::{Action, Keymap};
use super::widgets::{Row, StyledLine, Tone};

/// Keys that cannot be rebound, each with its word.
type Fixed = &'static [(&'static str, &'static str)];
/// Each hint shows the first key of one or more actions.
type Bound = &'static [&'static [Action]];

/// What the footer shows, most useful first.
pub enum Hints {
    Fixed(Fixed),
    Only(Bound),
    /// With help and quit at the right.
    Bound(Fixed, Bound),
}

impl Hints {
    /// As many as fit in `width`.
    pub fn row(&self, keys: &Keymap, width: u16) -> Row {
        let hint = |key: &str, word: &str| {
            StyledLine::new(Tone::Key, key).and(Tone::Muted, format!(" {word}"))
        };
        let bound = |actions: Bound| {
            actions
                .iter()
                .filter_map(|group| keys.hint(group))
                .map(move |(key, word)| hint(&key, word))
        };
        let (fixed, actions, always): (Fixed, Bound, Bound) = match *self {
            Self::Fixed(fixed) => (fixed, &[], &[]),
            Self::Only(actions) => (&[], actions, &[]),
            Self::Bound(fixed, actions) => (fixed, actions, &[&[Action::Help], &[Action::Quit]]),
        };
        let right =
            bound(always).fold(StyledLine::default(), |line, hint| line.space().space().then(hint));
        let mut left = StyledLine::default();
        for hint in fixed.iter().map(|(key, word)| hint(key, word)).chain(bound(actions)) {
            let gap = if left.width() == 0 { "" } else { "  " };
            if left.width() + hint.width() + right.width() + 3 > width {
                break;
            }
            left = left.and(Tone::Text, gap).then(hint);
        }
        Row { left, right }
    }
}
