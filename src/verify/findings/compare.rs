//! Reports the tests and assertions that a patch removed or weakened.
//!
//! Assertions are grouped by their owner, which is a test, a helper or the top of a file. Each old
//! owner is paired with the new one that continues it. An old assertion is then accounted for if
//! it is still there, moved, was edited into one as strict, or had its values moved into a table
//! or a helper's arguments. What is left is a finding.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::assertion::{Assertion, Form, assertions, helpers};
use super::claim::Strength;
use super::flow::Obstacle;
use super::{Bag, Changed, Report, Version, named};
use crate::change::classify::names::listed;
use crate::language::{Node, Part, Role, is_trivial};
use crate::protocol::{FindingKind, Side};

/// About how many pairs of assertions are compared in one test.
const COMPARISONS: usize = 5000;
/// How many of a file's new tests are tried as the new name of an old one.
const RENAMINGS: usize = 16;

/// A test, a helper or the top of a file, with its assertions.
struct Owner<'a> {
    version: &'a Version<'a>,
    definition: Option<Node<'a>>,
    assertions: Vec<Assertion<'a>>,
}

impl<'a> Owner<'a> {
    fn title(&self) -> &'a str {
        self.definition.map_or("", Node::title)
    }

    fn is(&self, role: Role) -> bool {
        self.definition.and_then(Node::role) == Some(role)
    }

    fn tokens(&self) -> impl Iterator<Item = Node<'a>> {
        self.definition.into_iter().flat_map(Node::tokens_around_title).take(2000)
    }

    /// The names and values that follow its title.
    fn body(&self) -> Vec<String> {
        let title = self.definition.and_then(|definition| definition.part(Part::Title));
        let below = self
            .tokens()
            .skip_while(|token| title.is_some_and(|title| token.start() < title.start()));
        below.take(400).filter_map(Node::atom).collect()
    }

    fn report_weakened(&self, assertion: &Assertion<'_>, effect: &str, report: &mut Report) {
        let (message, line) =
            (format!("An assertion in {} {effect}.", named(self.title())), assertion.node.line());
        report.add(FindingKind::AssertionWeakened, self.version.path, Side::New, line, &message);
    }
}

/// The owners of one side of the patch, by path and titles.
type Owners<'a> = BTreeMap<(&'a str, Vec<&'a str>), Owner<'a>>;
type Assertions<'a> = Vec<&'a Assertion<'a>>;

/// One old owner, and the assertions that only it or only its successor has.
struct Pair<'a> {
    old: &'a Owner<'a>,
    new: Option<&'a Owner<'a>>,
    lost: Assertions<'a>,
    gained: Assertions<'a>,
}

pub fn check(files: &[Changed<'_>], per_test: bool, report: &mut Report) {
    let old = owners(files.iter().map(|file| &file.old));
    let new = owners(files.iter().map(|file| &file.new));
    let (successors, fresh) = successors(&old, &new);
    let pairs: Vec<_> =
        old.values().zip(successors).map(|(old, new)| pair(old, new, report)).collect();
    let mut added = Added::new(files, pairs.iter().flat_map(|pair| &pair.gained).copied(), &fresh);
    for pair in pairs {
        match pair.new {
            Some(new) => account_for_lost(pair, new, &mut added, per_test, report),
            None if per_test || !pair.old.is(Role::Test) || added.replaces(pair.old) => {}
            None => {
                let line = pair.old.definition.map_or(1, Node::title_line);
                let message = format!("The patch removes the test {}.", named(pair.old.title()));
                report.add(
                    FindingKind::TestRemoved,
                    pair.old.version.path,
                    Side::Old,
                    line,
                    &message,
                );
            }
        }
    }
}

fn owners<'a>(versions: impl Iterator<Item = &'a Version<'a>> + Clone) -> Owners<'a> {
    let helpers: HashSet<&str> = versions.clone().flat_map(helpers).collect();
    let mut owners = Owners::new();
    for version in versions {
        let definitions = version.test_nodes().filter(|node| node.role().is_some());
        let empty = definitions.map(Node::owner).chain([None]).map(|owner| (owner, None));
        let found = assertions(version, &helpers).into_iter();
        for (definition, assertion) in
            empty.chain(found.map(|found| (found.node.owner(), Some(found))))
        {
            let key = (version.path, definition.map(Node::titles).unwrap_or_default());
            let owner =
                owners.entry(key).or_insert(Owner { version, definition, assertions: Vec::new() });
            owner.assertions.extend(assertion);
        }
    }
    owners
}

/// Gives each old owner the new one of the same name, here or elsewhere, or else a new test with
/// nearly the same body. Also returns the new owners that are left.
fn successors<'a>(
    old: &'a Owners<'a>,
    new: &'a Owners<'a>,
) -> (Vec<Option<&'a Owner<'a>>>, Vec<&'a Owner<'a>>) {
    let mut by_title: BTreeMap<&str, Vec<&Owner<'_>>> = BTreeMap::new();
    for (_, owner) in new.iter().rev().filter(|(key, _)| !old.contains_key(*key)) {
        by_title.entry(owner.title()).or_default().push(owner);
    }
    let namesake = |(key, owner): (_, &Owner<'_>)| {
        new.get(key).or_else(|| by_title.get_mut(owner.title())?.pop())
    };
    let mut found: Vec<_> = old.iter().map(namesake).collect();
    let (tests, mut fresh): (Vec<_>, Vec<_>) =
        by_title.into_values().flatten().partition(|owner| owner.is(Role::Test));
    let bodies = tests.into_iter().map(|test| (test, test.body()));
    let mut by_path = bodies.into_group_map_by(|(test, _)| test.version.path);
    for (test, successor) in old.values().zip(&mut found) {
        let is_gone = test.is(Role::Test) && successor.is_none();
        let Some(tests) = by_path.get_mut(test.version.path).filter(|_| is_gone) else { continue };
        let own = test.body();
        let scored = tests.iter().take(RENAMINGS).map(|(_, body)| shared(&own, body).1).enumerate();
        let best = scored.filter(|(_, score)| *score >= 0.7).max_by(|a, b| a.1.total_cmp(&b.1));
        *successor = best.map(|(index, _)| tests.swap_remove(index).0);
    }
    fresh.extend(by_path.into_values().flatten().map(|(test, _)| test));
    (found, fresh)
}

/// Sets aside the assertions that both have, and reports those that gained an obstacle.
fn pair<'a>(old: &'a Owner<'a>, new: Option<&'a Owner<'a>>, report: &mut Report) -> Pair<'a> {
    let after = new.map_or(&[][..], |owner| &owner.assertions);
    let only = |these: &'a [Assertion<'a>], those: &'a [Assertion<'a>]| -> Assertions<'a> {
        let key = |assertion: &'a Assertion<'a>| (&assertion.signature, assertion.obstacle);
        let mut bag: Bag<_> = those.iter().map(key).collect();
        these.iter().filter(|assertion| !bag.take(&key(assertion))).collect()
    };
    let (mut lost, mut gained) = (only(&old.assertions, after), only(after, &old.assertions));
    let mut twins = gained.iter().copied().rev().into_group_map_by(|after| &*after.signature);
    let mut matched = HashSet::new();
    lost.retain(|before| {
        let twin = twins.get_mut(before.signature.as_str()).and_then(Vec::pop);
        let Some((twin, owner)) = twin.zip(new) else { return true };
        matched.insert(std::ptr::from_ref(twin));
        if twin.obstacle > before.obstacle {
            owner.report_weakened(twin, twin.obstacle.effect(), report);
        }
        false
    });
    gained.retain(|after| !matched.contains(&std::ptr::from_ref(*after)));
    Pair { old, new, lost, gained }
}

fn account_for_lost<'a>(
    pair: Pair<'a>,
    new: &Owner<'_>,
    added: &mut Added<'a>,
    per_test: bool,
    report: &mut Report,
) {
    let Pair { old, mut lost, mut gained, .. } = pair;
    let still_asserts = !new.is(Role::Test) || new.assertions.iter().any(|after| !after.is_row());
    let generalised = gained.iter().any(|after| after.can_fail());
    let delegates = gained.iter().any(|after| after.form == Form::Opaque);
    // Unrelated tests share lines such as `assert result == expected`.
    lost.retain(|before| {
        before.can_fail() && !((still_asserts || !before.values.is_empty()) && added.take(before))
    });
    match_edits(&mut lost, &mut gained, new, report);
    let mut vacuous = gained.iter().rev().filter(|after| after.claim.strength == Strength::Vacuous);
    let mut others = gained.iter().filter(|after| after.can_fail() && !after.is_row());
    for before in lost {
        let tabled = (generalised || before.is_row()) && added.has_values_of(before);
        let plain = before.values.iter().all(|value| is_trivial(value));
        if tabled || delegates && plain || before.form == Form::Case && per_test {
            continue;
        }
        if let Some(after) = vacuous.next() {
            new.report_weakened(after, "can no longer fail", report);
            continue;
        }
        let (removed, replaced) = (FindingKind::AssertionRemoved, others.next().is_some());
        let (kind, change) = match before.form {
            Form::Case => (FindingKind::TestRemoved, "removes a case from"),
            Form::Row => (removed, "removes a case from"),
            _ if added.comments.contains(line_of(old.version, before.node)) => {
                (FindingKind::AssertionWeakened, "comments out an assertion in")
            }
            _ if replaced => (removed, "swaps an assertion for a different one in"),
            _ => (removed, "removes an assertion from"),
        };
        let message = format!("The patch {change} {}.", named(old.title()));
        report.add(kind, old.version.path, Side::Old, before.node.line(), &message);
    }
}

/// The line on which `node` starts, trimmed, and at most 200 bytes of it on either side.
fn line_of<'a>(version: &Version<'a>, node: Node<'_>) -> &'a str {
    let (text, start) =
        (version.document.text, version.document.text.floor_char_boundary(node.start()));
    let above = &text[text.ceil_char_boundary(start.saturating_sub(200))..start];
    let below = &text[start..text.floor_char_boundary(start + 200)];
    text[start - above.rsplit('\n').next().map_or(0, str::len)
        ..start + below.find('\n').unwrap_or(below.len())]
        .trim()
}

/// Takes each edited assertion out of both lists, and reports it if it got weaker. It leaves
/// `gained` reversed.
fn match_edits(
    lost: &mut Assertions<'_>,
    gained: &mut Assertions<'_>,
    new: &Owner<'_>,
    report: &mut Report,
) {
    let reach = (COMPARISONS / lost.len().max(1)).max(8);
    gained.reverse();
    // The closest pairs go first, so that an edited assertion is not taken for a removed one.
    for floor in [0.7, 0.3] {
        lost.retain(|before| {
            let near = gained.iter().enumerate().rev().take(reach);
            let scored = near.map(|(index, after)| (index, likeness(before, after)));
            let best = scored.reduce(|best, next| if next.1 > best.1 { next } else { best });
            let Some((index, _)) = best.filter(|(_, score)| *score >= floor) else { return true };
            let after = gained.remove(index);
            let makes_up = |other: &&Assertion<'_>| {
                let needed = if before.values.is_empty() { &before.atoms } else { &before.values };
                other.claim.strength >= before.claim.strength
                    && !needed.is_empty()
                    && needed.iter().all(|atom| other.atoms.contains(atom))
            };
            if let Some(effect) = weakening(before, after)
                && !gained.iter().rev().take(reach).any(makes_up)
            {
                new.report_weakened(after, effect, report);
            }
            false
        });
    }
}

/// What two sets have in common, as a share of the smaller one and of both together.
fn shared(these: &[String], those: &[String]) -> (f64, f64) {
    let (these, those): (HashSet<_>, HashSet<_>) = (these.iter().collect(), those.iter().collect());
    let common = these.intersection(&those).count();
    let share = |whole: usize| common as f64 / whole.max(1) as f64;
    (share(these.len().min(those.len())), share(these.len() + those.len() - common))
}

/// How likely it is, from 0 to 1, that `after` is `before` with an edit.
fn likeness(before: &Assertion<'_>, after: &Assertion<'_>) -> f64 {
    if before.is_row() != after.is_row() {
        return 0.0;
    }
    let (overlap, jaccard) = shared(&before.atoms, &after.atoms);
    let is_all_values = |assertion: &Assertion<'_>| {
        assertion.values.len() > 1 && assertion.atoms == assertion.values
    };
    let interchangeable = before.is_row()
        || before.claim.expects_error && after.claim.expects_error
        || is_all_values(before) && is_all_values(after)
        || before.form == Form::Opaque
        || after.form == Form::Opaque && before.values.is_empty()
        || before.shape() == after.shape();
    ((overlap + jaccard) / 2.0).max(if interchangeable { 0.3 } else { 0.0 })
}

/// How `after` is weaker than `before`, as the end of a sentence.
fn weakening(before: &Assertion<'_>, after: &Assertion<'_>) -> Option<&'static str> {
    let (old, new) = (&before.claim, &after.claim);
    let kept: HashSet<&String> = after.atoms.iter().collect();
    let is_spelling =
        |atom: &str| is_trivial(atom) || listed("len length type size count Count", atom);
    let respelt =
        new.is_plain && before.atoms.iter().all(|atom| is_spelling(atom) || kept.contains(atom));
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

/// What a patch added to tests, which is where an assertion that left its place may have gone.
struct Added<'a> {
    signatures: Bag<&'a str>,
    /// The shapes of the assertions in new tests and helpers.
    shapes: Bag<(Strength, &'a [String], usize)>,
    /// The literals on the lines that are new.
    values: HashSet<String>,
    /// The new lines of comments, without their markers.
    comments: HashSet<&'a str>,
    /// How many new tests assert nothing. One may be an old test with a new name.
    silent_tests: usize,
}

impl<'a> Added<'a> {
    /// `gained` is what old tests gained, and `fresh` holds the tests and helpers that are new.
    fn new(
        files: &'a [Changed<'a>],
        gained: impl Iterator<Item = &'a Assertion<'a>>,
        fresh: &[&'a Owner<'a>],
    ) -> Self {
        let mut uses: HashMap<&str, usize> = HashMap::new();
        let (mut values, mut comments) = (HashSet::new(), HashSet::new());
        for Changed { old, new } in files.iter().filter(|file| file.new.has_tests()) {
            let mut known: Bag<&str> = old.document.text.lines().map(str::trim).collect();
            let lines: Vec<bool> =
                new.document.text.lines().map(|line| !known.take(&line.trim())).collect();
            let is_new = |node: &Node<'_>| lines.get(node.line() as usize - 1) == Some(&true);
            new.test_tokens().for_each(|token| *uses.entry(token.text()).or_default() += 1);
            values.extend(new.test_tokens().filter(is_new).filter_map(Node::value));
            let lines =
                new.document.comments().filter(is_new).flat_map(|comment| comment.text().lines());
            comments.extend(lines.map(|line| {
                line.trim_end_matches("*/").trim().trim_start_matches(['#', '/', '*', ' '])
            }));
        }
        let is_run =
            |owner: &&&Owner<'_>| !owner.is(Role::Function) || uses.get(owner.title()) > Some(&1);
        let in_fresh = || fresh.iter().filter(is_run).flat_map(|owner| &owner.assertions);
        let can_fail = |assertion: &&Assertion<'_>| assertion.can_fail();
        let is_silent = |owner: &&&Owner<'_>| owner.is(Role::Test) && owner.assertions.is_empty();
        Self {
            signatures: in_fresh()
                .chain(gained)
                .filter(can_fail)
                .map(|added| &*added.signature)
                .collect(),
            shapes: in_fresh().filter(can_fail).map(Assertion::shape).collect(),
            values,
            comments,
            silent_tests: fresh.iter().filter(is_silent).count(),
        }
    }

    /// Whether the same assertion was added. Each added one answers for one that was lost.
    fn take(&mut self, assertion: &'a Assertion<'a>) -> bool {
        self.signatures.take(&assertion.signature.as_str())
    }

    fn has_values_of(&self, assertion: &Assertion<'_>) -> bool {
        let mut telling = assertion.values.iter().filter(|value| !is_trivial(value)).peekable();
        telling.peek().is_some() && telling.all(|value| self.values.contains(value))
    }

    /// Whether a test that is gone lives on under another name, or as rows of a table.
    fn replaces(&mut self, test: &'a Owner<'a>) -> bool {
        let mut inputs = test.tokens().filter_map(Node::value);
        let kept_inputs = inputs.all(|input| is_trivial(&input) || self.values.contains(&input));
        if test.assertions.is_empty() {
            let renamed = kept_inputs && self.silent_tests > 0;
            self.silent_tests -= usize::from(renamed);
            return renamed;
        }
        test.assertions.iter().all(|lost| {
            let moved = self.take(lost) || self.shapes.take(&lost.shape());
            // Two tests can share `assert result == expected` and nothing else.
            moved && (kept_inputs || !lost.values.is_empty())
                || kept_inputs && self.has_values_of(lost)
        })
    }
}
