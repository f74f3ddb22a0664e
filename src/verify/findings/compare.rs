//! Tests and assertions that the patch removed or weakened.
//!
//! An old assertion is accounted for if it is still in its test, moved, was edited into one as
//! strict, or had its values moved into a table or a helper's arguments.

use std::collections::{HashMap, HashSet};

use super::added::Added;
use super::assertion::{Assertion, Form};
use super::claim::Strength;
use super::edited::{likeness, weakening};
use super::file::{Bag, Changed};
use super::home::{Home, homes, successors};
use super::literal::is_trivial;
use super::{Report, named};
use crate::protocol::{FindingKind, Side};

/// About how many pairs of assertions are compared in one test.
const COMPARISONS: usize = 5000;

/// One old home, and the assertions that only it or only its successor has.
struct Pair<'h> {
    old: &'h Home<'h>,
    new: Option<&'h Home<'h>>,
    lost: Vec<&'h Assertion>,
    gained: Vec<&'h Assertion>,
}

pub fn check(files: &[Changed<'_>], per_test: bool, report: &mut Report) {
    let old = homes(files.iter().map(|file| &file.old));
    let new = homes(files.iter().map(|file| &file.new));
    let (successors, fresh) = successors(&old, &new);
    let pairs: Vec<_> =
        old.values().zip(successors).map(|(old, new)| pair(old, new, report)).collect();
    let mut added = Added::new(files, pairs.iter().flat_map(|it| &it.gained).copied(), &fresh);
    for pair in pairs {
        match pair.new {
            Some(new) => edited(pair, new, &mut added, per_test, report),
            None if per_test || !pair.old.is_test() || added.replaces(pair.old) => {}
            None => {
                let Home { version, unit, .. } = pair.old;
                let line = version.code.line(unit.map_or(0, |unit| unit.named_at));
                let message = format!("The patch removes the test {}.", named(pair.old.name()));
                report.add(FindingKind::TestRemoved, version.path, Side::Old, line, &message);
            }
        }
    }
}

/// Sets aside the assertions that both have, and reports those that gained an obstacle.
fn pair<'h>(old: &'h Home<'h>, new: Option<&'h Home<'h>>, report: &mut Report) -> Pair<'h> {
    let after = new.map_or(&[][..], |home| &home.assertions);
    let only = |these: &'h [Assertion], those: &'h [Assertion]| -> Vec<&'h Assertion> {
        let mut bag: Bag<_> = those.iter().map(|it| (&it.signature, it.obstacle)).collect();
        these.iter().filter(|it| !bag.take(&(&it.signature, it.obstacle))).collect()
    };
    let (mut lost, mut gained) = (only(&old.assertions, after), only(after, &old.assertions));
    let mut twins: HashMap<&str, Vec<&Assertion>> = HashMap::new();
    gained.iter().rev().for_each(|it| twins.entry(&it.signature).or_default().push(it));
    let mut matched = HashSet::new();
    lost.retain(|before| {
        let twin = twins.get_mut(before.signature.as_str()).and_then(Vec::pop);
        let Some((twin, home)) = twin.zip(new) else { return true };
        matched.insert(std::ptr::from_ref(twin));
        if twin.obstacle > before.obstacle {
            weakened(home, twin, twin.obstacle.effect(), report);
        }
        false
    });
    gained.retain(|it| !matched.contains(&std::ptr::from_ref(*it)));
    Pair { old, new, lost, gained }
}

fn edited<'h>(
    pair: Pair<'h>,
    new: &Home<'_>,
    added: &mut Added<'h>,
    per_test: bool,
    report: &mut Report,
) {
    let Pair { old, mut lost, mut gained, .. } = pair;
    let still_asserts = !new.is_test() || new.assertions.iter().any(|it| !it.is_row());
    let generalised = gained.iter().any(|it| it.can_fail());
    let delegates = gained.iter().any(|it| it.form == Form::Opaque);
    // Unrelated tests share lines such as `assert result == expected`.
    lost.retain(|it| {
        it.can_fail() && !((still_asserts || !it.values.is_empty()) && added.take(it))
    });
    match_edits(&mut lost, &mut gained, new, report);
    let mut vacuous = gained.iter().rev().filter(|it| it.claim.strength == Strength::Vacuous);
    let mut others = gained.iter().filter(|it| it.can_fail() && !it.is_row());
    for before in lost {
        let tabled = (generalised || before.is_row()) && added.has_values_of(before);
        let plain = before.values.iter().all(|it| is_trivial(it));
        if tabled || delegates && plain || before.form == Form::Case && per_test {
            continue;
        }
        match vacuous.next() {
            Some(after) => weakened(new, after, "can no longer fail", report),
            None => removed(old, before, others.next().is_some(), added, report),
        }
    }
}

/// Takes each edited assertion out of both lists, and reports it if it got weaker. Leaves
/// `gained` reversed.
fn match_edits(
    lost: &mut Vec<&Assertion>,
    gained: &mut Vec<&Assertion>,
    new: &Home<'_>,
    report: &mut Report,
) {
    let reach = (COMPARISONS / lost.len().max(1)).max(8);
    gained.reverse();
    // The closest pairs first, so that an edited assertion is not taken for a removed one.
    for floor in [0.7, 0.3] {
        lost.retain(|before| {
            let near = gained.iter().enumerate().rev().take(reach);
            let scored = near.map(|(at, after)| (at, likeness(before, after)));
            let best = scored.reduce(|best, next| if next.1 > best.1 { next } else { best });
            let Some((at, _)) = best.filter(|(_, score)| *score >= floor) else { return true };
            let after = gained.remove(at);
            let makes_up = |other: &&Assertion| {
                other.claim.strength >= before.claim.strength
                    && !before.values.is_empty()
                    && before.values.iter().all(|it| other.values.contains(it))
            };
            if let Some(effect) = weakening(before, after)
                && !gained.iter().rev().take(reach).any(makes_up)
            {
                weakened(new, after, effect, report);
            }
            false
        });
    }
}

/// `replaced` says that the test gained an assertion that is too unlike this one to stand for it.
fn removed(
    home: &Home<'_>,
    assertion: &Assertion,
    replaced: bool,
    added: &Added<'_>,
    report: &mut Report,
) {
    let version = home.version;
    let (kind, change) = match assertion.form {
        Form::Case => (FindingKind::TestRemoved, "removes a case from"),
        Form::Row => (FindingKind::AssertionRemoved, "removes a case from"),
        _ if added.has_comment(version.line_around(assertion.at)) => {
            (FindingKind::AssertionWeakened, "comments out an assertion in")
        }
        _ if replaced => {
            (FindingKind::AssertionRemoved, "swaps an assertion for a different one in")
        }
        _ => (FindingKind::AssertionRemoved, "removes an assertion from"),
    };
    let message = format!("The patch {change} {}.", named(home.name()));
    report.add(kind, version.path, Side::Old, version.code.line(assertion.at), &message);
}

fn weakened(home: &Home<'_>, assertion: &Assertion, effect: &str, report: &mut Report) {
    let message = format!("An assertion in {} {effect}.", named(home.name()));
    let line = home.version.code.line(assertion.at);
    report.add(FindingKind::AssertionWeakened, home.version.path, Side::New, line, &message);
}
