//! Compares the tests' results in the four views, test by test, and joins them by id.
//!
//! A runner does not always report the failure of the test that met the bug. When shared set-up
//! raises, it reports one error for the whole group. When a test hangs or crashes, it reports
//! nothing. [`Results`] reads such a report as a failure of each test concerned, and leaves the
//! observation as it is.

use std::cell::LazyCell;
use std::collections::HashMap;

use crate::change::classify::{ClassifiedEdit, source_hunks};
use crate::protocol::{
    Content, Exit, Failure, FailureKind, Missing, MissingKind, Outcome, TestResult, View,
};
use crate::verify::experiment::Observation;
use crate::verify::findings::Probes;

/// The fewest reruns of a test that draws on a random number or the clock.
const NONDETERMINISTIC_RERUNS: usize = 4;

/// Of each kind of test that decides, only this many run again.
pub const MOST_RERUN: usize = 1000;

/// What a test lacks that passes a function more arguments than it took.
static NEW_ARGUMENT: Missing = Missing { kind: MissingKind::Keyword, name: String::new() };

/// The `tests` check in the four views. Equal views share one observation.
#[derive(Clone, Copy)]
pub struct Views<'a> {
    pub base: &'a Observation,
    pub repro: &'a Observation,
    pub patched: &'a Observation,
    pub guard: &'a Observation,
}

impl Views<'_> {
    /// Whether a runner reported single tests, so that there is more than exit codes to go by.
    pub fn per_test(&self) -> bool {
        [self.base, self.repro, self.patched].iter().any(|view| view.report.runner.is_some())
    }
}

/// The outcome of each test in one observation, and why it failed, by the test's id.
pub(super) struct Results<'a>(HashMap<&'a str, (Outcome, Option<&'a Failure>)>);

impl<'a> Results<'a> {
    pub fn of(observation: &'a Observation) -> Self {
        let tests = observation.report.tests.iter();
        Self(
            tests.map(|test| (test.id.as_str(), (test.outcome, test.failure.as_deref()))).collect(),
        )
    }

    pub fn outcome(&self, test: &TestResult) -> Option<Outcome> {
        self.0.get(test.id.as_str()).map(|(outcome, _)| *outcome)
    }

    pub fn failure(&self, test: &TestResult) -> Option<&'a Failure> {
        self.0.get(test.id.as_str())?.1
    }

    pub fn has(&self, test: &TestResult) -> bool {
        self.outcome(test).is_some()
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.0.contains_key(id)
    }

    pub fn passes(&self, test: &TestResult) -> bool {
        self.outcome(test) == Some(Outcome::Passed)
    }

    pub fn fails(&self, test: &TestResult) -> bool {
        self.outcome(test).is_some_and(Outcome::is_failure)
    }

    /// Takes the `crashing` test to have failed, if the runner died before it gave a result for it.
    fn with_crash(
        mut self,
        observation: &'a Observation,
        crashing: Option<&'a TestResult>,
    ) -> Self {
        if let Some(test) = crashing.filter(|_| runner_died(observation)) {
            self.0.entry(&test.id).or_insert((Outcome::Failed, Some(&observation.report.failure)));
        }
        self
    }

    /// Gives each test of `patched` that never ran here the error of the set-up that stopped it.
    fn with_set_up_errors(
        mut self,
        observation: &'a Observation,
        patched: &'a Observation,
    ) -> Self {
        let errors = SetUpErrors::mended(observation, patched);
        for test in patched.report.tests.iter().filter(|_| !errors.is_empty()) {
            let never_ran = |error: &&TestResult| match self.outcome(test) {
                Some(outcome) => outcome == Outcome::Skipped,
                // A file that lists no tests did not load.
                None => !is_whole_file(error),
            };
            if let Some(error) = errors.blocking(test).filter(never_ran) {
                self.0.insert(&test.id, (error.outcome, error.failure.as_deref()));
            }
        }
        self
    }
}

/// The four views side by side, with the tests on whose results the verdict turns.
pub struct Comparison<'a> {
    /// Here `repro` is the view that stands for the code without the fix.
    pub(super) views: Views<'a>,
    /// That is `base` if the patch's tests keep `repro` from building, and an old test shows the fix.
    unfixed: View,
    pub(super) base: Results<'a>,
    pub(super) patched: Results<'a>,
    pub(super) guard: Results<'a>,
    /// The test that is taken to have hung or crashed the runner without the fix.
    pub(super) crashing: Option<&'a TestResult>,
    pub(super) deciding: Deciding<'a>,
}

/// The tests on whose results the verdict turns, as `patched` reports them.
#[derive(Default)]
pub(super) struct Deciding<'a> {
    /// These fail without the fix, and pass with it.
    pub fixed: Vec<&'a TestResult>,
    /// These pass with the fix, and without it could not even run. Each has the new name that it
    /// asked for, if it loaded and then failed over one.
    pub by_error: Vec<(&'a TestResult, Option<&'a Missing>)>,
    /// These would count as fixed, but only look at the source's text or names.
    pub inspecting_source: Vec<&'a TestResult>,
    /// These fail with the patch, and did not in `base`.
    pub broken: Vec<&'a TestResult>,
    /// These fail in `guard`, and pass in `patched`.
    pub altered: Vec<&'a TestResult>,
    pub still_failing: Vec<&'a TestResult>,
    /// Whether a fixed test draws on a random number or the clock.
    nondeterministic: bool,
}

/// A view whose tests must run again before their results can be believed.
pub struct Rerun<'a> {
    pub view: View,
    pub first: &'a Observation,
    /// Empty when there is only an exit code, so that the whole command must run again.
    pub tests: Vec<&'a TestResult>,
    /// The fewest times that they must run.
    pub least: usize,
}

impl<'a> Comparison<'a> {
    /// `widened` are the functions that gain parameters, each with how many it had.
    pub fn new(views: Views<'a>, changes: &[ClassifiedEdit], widened: &[(String, usize)]) -> Self {
        let crashing = crashing_test(views);
        let in_base = crashing.filter(|_| views.base.is_of_same_tree(views.repro));
        let mut comparison = Self {
            views,
            unfixed: View::Repro,
            base: Results::of(views.base).with_crash(views.base, in_base),
            patched: Results::of(views.patched),
            guard: Results::of(views.guard),
            crashing,
            deciding: Deciding::default(),
        };
        comparison.deciding = comparison.against(views.repro, changes, widened);
        if views.repro.report.build_failed && comparison.deciding.fixed.is_empty() {
            let deciding = comparison.against(views.base, changes, widened);
            if !deciding.fixed.is_empty() {
                (comparison.views.repro, comparison.unfixed) = (views.base, View::Base);
                comparison.deciding = deciding;
            }
        }
        comparison
    }

    /// Reads a run of the tests without the fix.
    pub(super) fn read_unfixed<'b>(&self, observation: &'b Observation) -> Results<'b>
    where
        'a: 'b,
    {
        Results::of(observation)
            .with_crash(observation, self.crashing)
            .with_set_up_errors(observation, self.views.patched)
    }

    /// Sorts the tests of `patched` by how they compare with a run without the fix.
    fn against(
        &self,
        unfixed: &'a Observation,
        changes: &[ClassifiedEdit],
        widened: &[(String, usize)],
    ) -> Deciding<'a> {
        let before = self.read_unfixed(unfixed);
        let stopped_early = !unfixed.exit.success() && unfixed.was_cut_short();
        let probes = LazyCell::new(|| Probes::new(changes));
        let only_comments = LazyCell::new(|| only_comments_changed(changes));
        let mut deciding = Deciding::default();
        for test in &self.views.patched.report.tests {
            // The user's own failing test may ask for anything, such as a function yet to be written.
            let is_users = self.base.fails(test);
            if test.outcome.is_failure() {
                if is_users { &mut deciding.still_failing } else { &mut deciding.broken }
                    .push(test);
            }
            if test.outcome != Outcome::Passed {
                continue;
            }
            // pytest fails a strict `xfail` for passing, which is no failure of the test's own code.
            if self.guard.failure(test).is_some_and(|old| old.kind != FailureKind::UnexpectedPass) {
                deciding.altered.push(test);
            }
            let failure = before.failure(test);
            let missing = failure.map_or(&[][..], |failure| &failure.missing);
            if !before.fails(test) {
                deciding
                    .by_error
                    .extend((stopped_early && !before.has(test)).then_some((test, None)));
            } else if failure.is_some_and(|failure| failure.kind == FailureKind::NotLoaded) {
                deciding.by_error.push((test, None));
            } else if !is_users && let Some(name) = new_name(missing, changes, &probes) {
                deciding.by_error.push((test, Some(name)));
            } else if !is_users && probes.passes_new_argument(test, widened) {
                deciding.by_error.push((test, Some(&NEW_ARGUMENT)));
            } else if !is_users && (*only_comments || probes.inspects_source(test)) {
                deciding.inspecting_source.push(test);
            } else {
                deciding.nondeterministic |= probes.is_nondeterministic(test);
                deciding.fixed.push(test);
            }
        }
        deciding
    }

    /// The tests that still fail and now complain of something new.
    fn changed_failures(&self) -> Vec<&'a TestResult> {
        let compared = |test: &&'a TestResult| {
            let before = self.base.failure(test)?.signature.as_ref()?;
            (!test.signature()?.new_details_since(before).is_empty()).then_some(*test)
        };
        self.deciding.still_failing.iter().filter_map(compared).collect()
    }

    /// What must run again without the fix, in `patched` and in `guard`.
    pub fn reruns(&self) -> [Option<Rerun<'a>>; 3] {
        let Views { base, repro, patched, guard } = self.views;
        let Deciding { fixed, broken, altered, nondeterministic, .. } = &self.deciding;
        let has_ended = patched.exit.code().is_some() && !patched.report.build_failed;
        let [in_repro, in_patched, in_guard] = if !has_ended && fixed.is_empty() {
            [None, None, None]
        } else if self.views.per_test() {
            // An old failure that has changed may be one that never comes twice in the same words.
            let changed = self.changed_failures();
            let [fixed, broken, altered, changed] = [fixed, broken, altered, &changed]
                .map(|tests| &tests[..tests.len().min(MOST_RERUN)]);
            let lists = [fixed.to_vec(), [fixed, broken, changed].concat(), altered.to_vec()];
            lists.map(|tests| Some(tests).filter(|tests| !tests.is_empty()))
        } else {
            let fails_unfixed =
                !repro.exit.success() && !repro.report.build_failed && repro.exit != Exit::Timeout;
            let is_fixed = patched.exit.success() && fails_unfixed;
            let is_broken = !patched.exit.success() && base.exit.success();
            [is_fixed, is_fixed || is_broken, false].map(|again| again.then(Vec::new))
        };
        let least = if *nondeterministic { NONDETERMINISTIC_RERUNS } else { 1 };
        [
            (self.unfixed, repro, in_repro),
            (View::Patched, patched, in_patched),
            (View::Guard, guard, in_guard),
        ]
        .map(|(view, first, tests)| Some(Rerun { view, first, tests: tests?, least }))
    }

    /// Whether `again` says the same as the first run did, of the tests that it was for.
    pub fn agrees(&self, rerun: &Rerun<'_>, again: &Observation) -> bool {
        if rerun.tests.is_empty() {
            return rerun.first.exit.success() == again.exit.success();
        }
        let [first, again] =
            [rerun.first, again].map(|observation| match rerun.view == self.unfixed {
                true => self.read_unfixed(observation),
                false => Results::of(observation),
            });
        rerun.tests.iter().all(|test| first.outcome(test) == again.outcome(test))
    }
}

/// Whether the runner started on its tests and never got through them.
fn runner_died(observation: &Observation) -> bool {
    let report = &observation.report;
    report.incomplete.is_some()
        && !report.build_failed
        && observation.cannot_start.is_none()
        && report.failure.kind != FailureKind::NotLoaded
}

/// The test to blame when the bug hangs or crashes the runner in `repro`, so that no test is
/// reported as failing: the first new test that has no result there, or else the first old one.
fn crashing_test(Views { base, repro, patched, .. }: Views<'_>) -> Option<&TestResult> {
    // A suite that is merely slow can run out of time in one view and not in another.
    let is_slow = repro.exit == Exit::Timeout && repro.duration < 2 * patched.duration;
    if is_slow || !runner_died(repro) || patched.was_cut_short() {
        return None;
    }
    let (base, repro) = (Results::of(base), Results::of(repro));
    let passing = || patched.report.tests.iter().filter(|test| test.outcome == Outcome::Passed);
    if passing().any(|test| repro.fails(test)) {
        return None;
    }
    let missing = || passing().filter(|test| !repro.has(test));
    missing().find(|test| !base.has(test)).or_else(|| missing().next())
}

/// The errors in a report that each stand for a group of tests, by how those tests' ids start.
pub(super) struct SetUpErrors<'a>(HashMap<String, &'a TestResult>);

impl<'a> SetUpErrors<'a> {
    /// Those that `view` has and `patched` does not, which has their tests instead.
    pub fn mended(view: &'a Observation, patched: &Observation) -> Self {
        let errors = view.report.tests.iter().filter(|test| test.outcome == Outcome::Error);
        let mut groups: HashMap<_, _> = errors.map(|error| (group_of(error), error)).collect();
        if !groups.is_empty() {
            let mut ids: Vec<&str> = patched.report.tests.iter().map(|test| &*test.id).collect();
            ids.sort_unstable();
            groups.retain(|start, error| {
                let next = ids.get(ids.partition_point(|id| *id < start.as_str()));
                next.is_some_and(|id| id.starts_with(start))
                    && ids.binary_search(&&*error.id).is_err()
            });
        }
        Self(groups)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, error: &TestResult) -> bool {
        self.0.contains_key(&group_of(error))
    }

    /// The error that kept this test from running, if one did.
    fn blocking(&self, test: &TestResult) -> Option<&'a TestResult> {
        let ends = test.id.rmatch_indices([' ', '.', ':']).map(|(at, _)| at + 1).chain([0]);
        ends.filter_map(|end| self.0.get(&test.id[..end])).copied().next()
    }
}

/// What the ids of the tests under this error would start with.
fn group_of(error: &TestResult) -> String {
    let id = &error.id;
    match error.failure.as_ref().and_then(|failure| failure.blocks.clone()) {
        Some(start) => start,
        _ if is_whole_file(error) => format!("{id}::"),
        _ => format!("{id} > "),
    }
}

fn is_whole_file(error: &TestResult) -> bool {
    error.file.as_ref() == Some(&error.id)
}

/// Whether the source changed in comments and prose alone, which only a test of its text can see.
pub(super) fn only_comments_changed(changes: &[ClassifiedEdit]) -> bool {
    let mut marks = source_hunks(changes).map(|hunk| hunk.is_comment).peekable();
    marks.peek().is_some() && marks.all(|is_comment| is_comment)
}

/// The first of the `missing` names that the source has only with the patch. A test that fails
/// for want of such a name has not seen a bug.
pub(super) fn new_name<'a>(
    missing: &'a [Missing],
    changes: &[ClassifiedEdit],
    probes: &Probes<'_>,
) -> Option<&'a Missing> {
    let mut names = missing.iter().filter(|missing| missing.kind.is_identifier());
    names.find(|missing| is_new_name(&missing.name, changes) || probes.uses_new(&missing.name))
}

fn is_new_name(name: &str, changes: &[ClassifiedEdit]) -> bool {
    let has = |content: &Option<Content>| {
        let content = content.clone();
        let bytes = content.as_ref().map_or(&[][..], |content| &content.bytes);
        let in_word =
            |at: Option<&u8>| at.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        memchr::memmem::find_iter(bytes, name).any(|at| {
            !in_word(bytes.get(at.wrapping_sub(1))) && !in_word(bytes.get(at + name.len()))
        })
    };
    let source = || changes.iter().filter(|file| file.changes_source());
    let is_new_module = |file: &ClassifiedEdit| {
        file.edit.old.is_none() && file.edit.path.split(['/', '.']).any(|part| part == name)
    };
    // A name that the old source used, though nothing defined it, was the bug itself.
    !source().any(|file| has(&file.old_source()))
        && source().any(|file| has(&file.guard) || is_new_module(file))
}
