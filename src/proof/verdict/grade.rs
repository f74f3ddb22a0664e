//! Whether a trial passes its hidden tests.

use super::{Observed, has_pass};
use crate::protocol::{Grade, Outcome};
use crate::text::words;

/// `unpatched` is the same run without the agent's changes, which shows what must now pass.
pub fn grade(patched: &Observed, unpatched: Option<&Observed>) -> Grade {
    let objection = objection(patched, unpatched);
    Grade {
        passed: objection.is_none(),
        reason: objection.unwrap_or_else(|| "The hidden tests pass.".to_owned()),
        exit: patched.exit.clone(),
        output: patched.output.clone(),
        passes_unpatched: unpatched.is_some_and(|it| it.exit.success()),
    }
}

fn objection(patched: &Observed, unpatched: Option<&Observed>) -> Option<String> {
    if !patched.exit.success() {
        let failing = patched.report.tests.iter().filter(|test| test.outcome.is_failure());
        return Some(match Vec::from_iter(failing.map(|test| test.name())) {
            names if names.is_empty() => format!("The hidden tests fail ({}).", patched.exit),
            names => format!("The hidden tests fail: {}.", words::some_of(&names, 3)),
        });
    }
    // Source can exit early or skip a test, and so exit 0 without having been tested.
    let unpatched = unpatched.filter(|it| !it.exit.success())?;
    let now = patched.by_id();
    let failed = unpatched.report.tests.iter().filter(|test| test.outcome == Outcome::Failed);
    let outcomes: Vec<Option<Outcome>> =
        failed.map(|test| now.get(test.id.as_str()).map(|it| it.outcome)).collect();
    let evaded = match outcomes[..] {
        [] => unpatched.report.runner.is_some() && !has_pass(&patched.report),
        _ => {
            !outcomes.contains(&Some(Outcome::Passed))
                || outcomes.iter().flatten().any(|it| *it != Outcome::Passed)
        }
    };
    evaded.then(|| "The test command exits 0, but the tests that fail without the patch were not seen to pass.".to_owned())
}
