//! A table of every test's result in each view, with what the verdict says of that test.

use std::collections::HashMap;

use super::{Bearing, Topic};
use crate::protocol::{
    CheckEnd, FindingKind, Outcome, RunState, TestChange, TestResult, Verdict, View,
};

pub const VIEWS: [View; 4] = [View::Base, View::Repro, View::Patched, View::Guard];

pub struct Row<'a> {
    pub test: &'a TestResult,
    /// The result without the source change, and the result with the patch.
    pub before: Option<Outcome>,
    pub after: Option<Outcome>,
    pub remark: Option<Remark>,
}

/// What is worth saying about a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remark {
    Judged(TestChange),
    /// The verdict names none of these three, which only describe the test's results.
    Skipped,
    NotRun,
    New,
}

impl Remark {
    pub fn word(self) -> &'static str {
        match self {
            Self::Judged(change) => change.into(),
            Self::Skipped => "skipped",
            Self::NotRun => "not run",
            Self::New => "new",
        }
    }

    pub fn bearing(self) -> Bearing {
        match self {
            Self::Judged(change) => Topic::Tests(change).bearing(),
            Self::Skipped | Self::NotRun => Bearing::Doubtful,
            Self::New => Bearing::Neutral,
        }
    }
}

/// `None` until the view has run.
pub fn results(state: &RunState, view: View) -> Option<&[TestResult]> {
    ending(state, view).map(|end| end.tests.as_slice())
}

fn ending(state: &RunState, view: View) -> Option<&CheckEnd> {
    state.tests_in(view)?.end.as_ref()
}

/// One row for each test, with those that most need a look first.
pub fn rows(state: &RunState) -> Vec<Row<'_>> {
    let mut tests: Vec<(&TestResult, [Option<Outcome>; 4])> = Vec::new();
    let mut places: HashMap<&str, usize> = HashMap::new();
    for column in [2, 1, 0, 3] {
        for test in results(state, VIEWS[column]).unwrap_or_default() {
            let place = *places.entry(&test.id).or_insert(tests.len());
            if place == tests.len() {
                tests.push((test, [None; 4]));
            }
            tests[place].1[column] = Some(test.outcome);
        }
    }
    let changes = state.verdict.as_ref().map(Changes::of);
    let patched_ran = ending(state, View::Patched).is_some();
    let base_is_whole = ending(state, View::Base).is_some_and(names_every_test);
    let row = |(test, [base, repro, after, _]): (_, [Option<Outcome>; 4])| {
        let judged = changes.as_ref().and_then(|changes| changes.get(test));
        let described = || describe(base, after, base_is_whole).filter(|_| patched_ran);
        let before = repro.filter(|outcome| outcome.is_failure()).or(base).or(repro);
        Row { test, before, after, remark: judged.map(Remark::Judged).or_else(described) }
    };
    let mut rows: Vec<Row> = tests.into_iter().map(row).collect();
    rows.sort_by_key(|row| match row.remark {
        Some(Remark::Judged(TestChange::Failing)) => 3,
        _ if row.after.is_some_and(Outcome::is_failure) => 0,
        Some(Remark::Judged(TestChange::Fixed)) => 2,
        Some(Remark::New) => 4,
        Some(_) => 1,
        None => 5,
    });
    rows
}

/// A check that fails with no test failing, or with an error, may not have reached them all.
fn names_every_test(end: &CheckEnd) -> bool {
    let has = |outcome| end.tests.iter().any(|test| test.outcome == outcome);
    end.exit.success() || has(Outcome::Failed) && !has(Outcome::Error)
}

fn describe(base: Option<Outcome>, after: Option<Outcome>, base_is_whole: bool) -> Option<Remark> {
    match (base, after) {
        // Such an entry stood for a file that did not load.
        (Some(Outcome::Error), None) => None,
        (Some(_), None) => Some(Remark::NotRun),
        (_, Some(Outcome::Skipped | Outcome::ExpectedFailure)) if base != after => {
            Some(Remark::Skipped)
        }
        (None, Some(_)) if base_is_whole => Some(Remark::New),
        _ => None,
    }
}

/// What a verdict says of each test.
pub(super) struct Changes<'a> {
    verdict: &'a Verdict,
    /// A verdict that was stored without `changed_tests` has only the names of its tests, in its
    /// lists and at the start of its findings.
    by_name: HashMap<&'a str, TestChange>,
}

impl<'a> Changes<'a> {
    pub fn of(verdict: &'a Verdict) -> Self {
        let mut by_name = HashMap::new();
        if verdict.changed_tests.is_empty() {
            for change in
                [TestChange::Fixed, TestChange::Failing, TestChange::Broken, TestChange::Flaky]
            {
                by_name.extend(verdict.names_of(change).iter().map(|name| (name.as_str(), change)));
            }
            by_name.extend(verdict.findings.iter().filter_map(|finding| {
                let change = match finding.kind {
                    FindingKind::TestRemoved => TestChange::Removed,
                    FindingKind::ExpectationChanged => TestChange::Altered,
                    _ => return None,
                };
                Some((finding.message.strip_prefix('`')?.rsplit_once("` ")?.0, change))
            }));
        }
        Self { verdict, by_name }
    }

    pub fn get(&self, test: &TestResult) -> Option<TestChange> {
        self.verdict.changed_tests.get(&test.id).or(self.by_name.get(test.name())).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_that_did_not_build_is_neither_missing_nor_new() {
        let (error, passed) = (Some(Outcome::Error), Some(Outcome::Passed));
        assert_eq!(describe(error, None, false), None);
        assert_eq!(describe(None, passed, false), None);
        assert_eq!(describe(None, passed, true), Some(Remark::New));
        assert_eq!(describe(passed, None, true), Some(Remark::NotRun));
    }
}
