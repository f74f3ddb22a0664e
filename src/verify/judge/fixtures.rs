//! Set-up that several tests share. When it raises, most runners report one error for the group,
//! and skip its tests or leave them out.

use std::collections::HashMap;

use super::Observed;
use crate::protocol::{Outcome, TestResult};

/// The errors of a run that each stand for a group of tests, by how those tests' ids start.
pub(super) struct Fixtures<'a>(HashMap<String, &'a TestResult>);

impl<'a> Fixtures<'a> {
    /// Those that raise in `view` and no longer in `patched`, which has their tests instead.
    pub fn mended(view: &'a Observed, patched: &Observed) -> Self {
        let errors = view.report.tests.iter().filter(|test| test.outcome == Outcome::Error);
        let mut groups: HashMap<_, _> = errors.map(|error| (group(error), error)).collect();
        if !groups.is_empty() {
            let mut ids: Vec<&str> = patched.report.tests.iter().map(|it| &*it.id).collect();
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

    /// Whether `error` is one of them.
    pub fn contains(&self, error: &TestResult) -> bool {
        self.0.contains_key(&group(error))
    }

    /// The error that kept the test with this id from running, if one did.
    fn over(&self, id: &str) -> Option<&'a TestResult> {
        let ends = id.rmatch_indices([' ', '.', ':']).map(|(at, _)| at + 1).chain([0]);
        ends.filter_map(|end| self.0.get(&id[..end])).copied().next()
    }
}

/// What the ids of the tests under this entry would start with.
fn group(error: &TestResult) -> String {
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

/// The results of `view` by id, where a test that never ran has the error of its mended fixture.
pub(super) fn results<'a>(
    view: &'a Observed,
    patched: &'a Observed,
) -> HashMap<&'a str, &'a TestResult> {
    let (mut results, fixtures) = (view.by_id(), Fixtures::mended(view, patched));
    for test in patched.report.tests.iter().filter(|_| !fixtures.is_empty()) {
        let id = test.id.as_str();
        let never_ran = |error: &&TestResult| match results.get(id) {
            Some(own) => own.outcome == Outcome::Skipped,
            // A file that lists no tests did not load.
            None => !is_whole_file(error),
        };
        let error = fixtures.over(id).filter(never_ran);
        results.extend(error.map(|error| (id, error)));
    }
    results
}
