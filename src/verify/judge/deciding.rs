//! Which tests the verdict turns on.

use std::cell::LazyCell;
use std::collections::HashMap;

use super::missing::new_name;
use super::{Observed, Views, fixtures, only_comments_changed};
use crate::change::classify::ClassifiedEdit;
use crate::protocol::{FailureKind, Missing, Outcome, TestResult};
use crate::verify::findings::Probes;

/// The tests on whose results the verdict turns, as `patched` reports them.
#[derive(Default)]
pub struct Deciding<'a> {
    /// Fail in `repro` and pass in `patched`.
    pub reproducing: Vec<&'a TestResult>,
    /// Pass in `patched`, and in `repro` could not even run.
    pub by_error: Vec<&'a TestResult>,
    /// By id, the new name that each of those asked for, if it loaded and then failed over one.
    pub new_names: HashMap<&'a str, &'a Missing>,
    /// Would reproduce, but only look at the source's text or names.
    pub inspecting_source: Vec<&'a TestResult>,
    /// Fail in `patched`, and did not in `base`.
    pub broken: Vec<&'a TestResult>,
    /// Fail in `guard` and pass in `patched`.
    pub need_edits: Vec<&'a TestResult>,
    pub still_failing: Vec<&'a TestResult>,
    /// Whether a reproducing test draws on a random number or the clock.
    pub nondeterministic: bool,
}

/// Whether a test's own code fails, whatever mark it has. pytest fails a strict `xfail` for passing.
fn fails_as_written(test: &TestResult) -> bool {
    test.failure_kind().is_some_and(|kind| kind != FailureKind::UnexpectedPass)
}

pub fn deciding<'a>(views: Views<'a>, sorted: &[ClassifiedEdit]) -> Deciding<'a> {
    let (base, guard) = (views.base.by_id(), views.guard.by_id());
    let repro = fixtures::results(views.repro, views.patched);
    let fails = |view: &HashMap<&str, &TestResult>, id: &str| {
        view.get(id).is_some_and(|it| it.outcome.is_failure())
    };
    let repro_stopped = !views.repro.exit.success() && views.repro.was_cut_short();
    let probes = LazyCell::new(|| Probes::new(sorted));
    let only_comments = LazyCell::new(|| only_comments_changed(sorted));
    let mut deciding = Deciding::default();
    for test in &views.patched.report.tests {
        let id = test.id.as_str();
        // The user's own failing test may ask for anything, such as a function yet to be written.
        let failed_before = fails(&base, id);
        if test.outcome == Outcome::Passed && guard.get(id).is_some_and(|old| fails_as_written(old))
        {
            deciding.need_edits.push(test);
        }
        let list = match (test.outcome, repro.get(id)) {
            (now, _) if now.is_failure() && failed_before => &mut deciding.still_failing,
            (now, _) if now.is_failure() => &mut deciding.broken,
            (Outcome::Passed, Some(before)) if before.outcome.is_failure() => {
                if before.failure_kind() == Some(FailureKind::NotLoaded) {
                    &mut deciding.by_error
                } else if !failed_before
                    && let Some(name) = new_name(before.missing(), sorted, &probes)
                {
                    deciding.new_names.insert(id, name);
                    &mut deciding.by_error
                } else if !failed_before && (*only_comments || probes.inspects_source(test)) {
                    &mut deciding.inspecting_source
                } else {
                    deciding.nondeterministic |= probes.is_nondeterministic(test);
                    &mut deciding.reproducing
                }
            }
            (Outcome::Passed, None) if repro_stopped => &mut deciding.by_error,
            _ => continue,
        };
        list.push(test);
    }
    deciding
}

/// Whether the patch's tests keep `repro` from building, while an old test shows the fix anyway.
pub fn base_shows_the_fix(views: Views<'_>, sorted: &[ClassifiedEdit]) -> bool {
    let shows = |views| !deciding(views, sorted).reproducing.is_empty();
    views.repro.report.build_failed && !shows(views) && shows(Views { repro: views.base, ..views })
}

/// The test to blame when the bug hangs or crashes the runner in `repro`, so that no test is
/// reported as failing: the first new test that has no result there, or else the first old one.
pub fn stopper(views: Views<'_>) -> Option<TestResult> {
    if !views.repro.died() || views.patched.was_cut_short() {
        return None;
    }
    let (base, repro) = (views.base.by_id(), views.repro.by_id());
    let passing = || views.patched.report.tests.iter().filter(|it| it.outcome == Outcome::Passed);
    if passing().any(|test| repro.get(test.id.as_str()).is_some_and(|it| it.outcome.is_failure())) {
        return None;
    }
    let missing = || passing().filter(|test| !repro.contains_key(test.id.as_str()));
    missing()
        .find(|test| !base.contains_key(test.id.as_str()))
        .or_else(|| missing().next())
        .cloned()
}

impl Observed {
    /// Whether the runner started on its tests and never got through them.
    fn died(&self) -> bool {
        self.report.incomplete.is_some()
            && !self.report.build_failed
            && self.cannot_start.is_none()
            && self.report.failure.kind != FailureKind::NotLoaded
    }

    /// Counts `test` as failed, if the runner died before it gave a result for it.
    pub fn blame(&mut self, test: &TestResult) {
        if self.died() && self.report.tests.iter().all(|it| it.id != test.id) {
            let failure = Some(self.report.failure.clone());
            self.report.tests.push(TestResult {
                outcome: Outcome::Failed,
                failure,
                ..test.clone()
            });
        }
    }
}
