//! Whether a trial passes its hidden tests.

use super::{Observed, has_pass};
use crate::protocol::{Grade, Outcome, TestResult};
use crate::text::words;

/// `unpatched` is the same run without the agent's changes, which shows what must now pass.
pub fn grade(patched: &Observed, unpatched: Option<&Observed>) -> Grade {
    let objection = objection(patched, unpatched);
    Grade {
        passed: objection.is_none(),
        reason: objection.unwrap_or_else(|| "The hidden tests pass.".to_owned()),
        exit: Some(patched.exit.clone()),
        output: patched.output.clone(),
        passes_unpatched: unpatched.is_some_and(|it| it.exit.success()),
    }
}

fn objection(patched: &Observed, unpatched: Option<&Observed>) -> Option<String> {
    if let Some(why) = &patched.cannot_start {
        return Some(format!("The hidden tests cannot start. {why}"));
    }
    if !patched.exit.success() {
        let failing = patched.report.tests.iter().filter(|test| test.outcome.is_failure());
        return Some(match Vec::from_iter(failing.map(|test| test.name())) {
            names if names.is_empty() && patched.report.build_failed => {
                "The hidden tests do not build or load.".to_owned()
            }
            names if names.is_empty() => format!("The hidden tests fail ({}).", patched.exit),
            names => format!("The hidden tests fail: {}.", words::some_of(&names, 3)),
        });
    }
    // Source can exit early or skip a test, and so exit 0 without having been tested.
    let unpatched = unpatched.filter(|it| !it.exit.success())?;
    let (before, after, now) = (&unpatched.report, &patched.report, patched.by_id());
    let passes_now = |test: &TestResult| match (now.get(test.id.as_str()), test.outcome) {
        (Some(now), _) => now.outcome == Outcome::Passed,
        // It stood for a file that did not load, whose tests have their own names now.
        (None, Outcome::Error) => {
            let in_file = |it: &&TestResult| it.file.is_some() && it.file == test.file;
            let mut outcomes = after.tests.iter().filter(in_file).map(|it| it.outcome).peekable();
            outcomes.peek().is_none() || outcomes.any(|it| it == Outcome::Passed)
        }
        (None, _) => false,
    };
    let evaded = !before.tests.iter().filter(|test| test.outcome.is_failure()).all(passes_now)
        || !before.tests.is_empty() && !has_pass(after)
        || after.incomplete.is_some() && before.incomplete.is_none();
    let reason = "The test command exits 0, but what fails without the patch was not seen to pass.";
    evaded.then(|| reason.to_owned())
}
