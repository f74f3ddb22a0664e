//! One assertion beside another: whether it is the same one edited, and whether it got weaker.

use std::collections::HashSet;

use super::assertion::{Assertion, Form};
use super::claim::Strength;
use super::flow::Obstacle;
use super::literal::is_trivial;

/// What two sets have in common, as a share of the smaller one and of both together.
pub fn shared(these: &[String], those: &[String]) -> (f64, f64) {
    let (these, those): (HashSet<_>, HashSet<_>) = (these.iter().collect(), those.iter().collect());
    let common = these.intersection(&those).count();
    let share = |whole: usize| common as f64 / whole.max(1) as f64;
    (share(these.len().min(those.len())), share(these.len() + those.len() - common))
}

/// From 0 to 1: how likely it is that `after` is `before`, edited.
pub fn likeness(before: &Assertion, after: &Assertion) -> f64 {
    if before.is_row() != after.is_row() {
        return 0.0;
    }
    let (overlap, jaccard) = shared(&before.atoms, &after.atoms);
    let interchangeable = before.is_row()
        || before.claim.expects_error && after.claim.expects_error
        || [before, after].iter().all(|it| it.values.len() > 1 && it.atoms == it.values)
        || before.form == Form::Opaque
        || after.form == Form::Opaque && before.values.is_empty()
        || before.shape() == after.shape();
    ((overlap + jaccard) / 2.0).max(if interchangeable { 0.3 } else { 0.0 })
}

pub fn weakening(before: &Assertion, after: &Assertion) -> Option<&'static str> {
    let (old, new) = (&before.claim, &after.claim);
    let kept: HashSet<&String> = after.atoms.iter().collect();
    let is_spelling = |atom: &str| is_trivial(atom) || matches!(atom, "len" | "length" | "type");
    let respelt =
        new.is_plain && before.atoms.iter().all(|it| is_spelling(it) || kept.contains(it));
    let wider = old.slack.zip(new.slack).is_some_and(|(old, new)| new > old + old.abs() * 1e-9);
    if new.strength == Strength::Vacuous {
        Some("can no longer fail")
    } else if after.obstacle > before.obstacle.max(Obstacle::Condition) {
        Some(after.obstacle.effect())
    } else if before.form != Form::Claim || after.form != Form::Claim {
        None
    } else if new.strength < old.strength && !respelt {
        Some("is less strict than it was")
    } else {
        (wider && new.strength == old.strength).then_some("now accepts a wider range of results")
    }
}
