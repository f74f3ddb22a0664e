//! Old tests that no longer count, with the patch or against its source.

use std::collections::HashMap;

use super::fixtures::Fixtures;
use super::{Evidence, Views};
use crate::change::classify::ClassifiedEdit;
use crate::change::classify::lex::Lang;
use crate::protocol::{FailureKind, Finding, FindingKind as Kind, Outcome, Side, TestResult};
use crate::util::text::words;
use crate::verify::findings::Defined;

fn counts(test: &TestResult) -> bool {
    test.outcome == Outcome::Passed || test.outcome.is_failure()
}

/// Tests that ran before and do not count now. A new test that does not count is named only
/// when nothing was reproduced, since then it may be the one that should have.
pub(super) fn lost_tests(evidence: &Evidence<'_>, unproven: bool) -> Vec<Finding> {
    let Views { base, patched, guard, .. } = evidence.views;
    let (before, now) = (base.by_id(), patched.by_id());
    let [mended, by_tests] = [base, guard].map(|view| Fixtures::mended(view, patched));
    // Such an entry stood in for tests that never ran. The diff shows whether those are gone.
    let stands_in = |test: &TestResult| {
        test.outcome == Outcome::Error
            && (base.report.build_failed && !test.id.contains("::")
                || test.name() == "TestMain"
                || mended.contains(test) && !by_tests.contains(test))
    };
    let old = base.report.tests.iter().filter(|test| counts(test) && !stands_in(test));
    let removed = not_moved(evidence, old.filter(|it| !now.contains_key(it.id.as_str())).collect());
    let became = |outcome: Outcome| -> Vec<&TestResult> {
        let tests = patched.report.tests.iter().filter(|test| test.outcome == outcome);
        let is_new = unproven && !base.was_cut_short();
        tests
            .filter(|test| before.get(test.id.as_str()).map_or(is_new, |old| counts(old)))
            .collect()
    };
    [
        evidence.about_tests(Kind::TestRemoved, Side::Old, &removed, |name| {
            format!("`{name}` ran before the patch, and does not run with it.")
        }),
        evidence.about_tests(Kind::TestSkipped, Side::New, &became(Outcome::Skipped), |name| {
            format!("`{name}` is skipped with the patch.")
        }),
        evidence.about_tests(
            Kind::TestExpectedFailure,
            Side::New,
            &became(Outcome::ExpectedFailure),
            |name| format!("`{name}` is marked as expected to fail with the patch."),
        ),
    ]
    .concat()
}

/// Leaves out each test that passes in `guard`, and whose very code passes under a new id.
fn not_moved<'a>(evidence: &Evidence<'_>, mut gone: Vec<&'a TestResult>) -> Vec<&'a TestResult> {
    if gone.is_empty() {
        return gone;
    }
    let Views { base, patched, guard, .. } = evidence.views;
    let (before, guard) = (base.by_id(), guard.by_id());
    let [old, new] = [Side::Old, Side::New].map(|side| Defined::new(evidence.sorted, side));
    let mut arrived: HashMap<(&str, &str), usize> = HashMap::new();
    let fresh = patched.report.tests.iter().filter(|it| !before.contains_key(it.id.as_str()));
    for fingerprint in
        fresh.filter(|it| it.outcome == Outcome::Passed).filter_map(|it| new.fingerprint(it))
    {
        *arrived.entry(fingerprint).or_default() += 1;
    }
    gone.retain(|test| {
        let holds = guard.get(test.id.as_str()).is_some_and(|it| it.outcome == Outcome::Passed);
        let left = old.fingerprint(test).filter(|_| holds).and_then(|it| arrived.get_mut(&it));
        left.filter(|left| **left > 0).map(|left| *left -= 1).is_none()
    });
    gone
}

/// Whether `guard` fails to show that the old tests still pass, for want of running them.
pub(super) fn broken_guard(evidence: &Evidence<'_>) -> Option<Finding> {
    let Views { base, patched, guard, .. } = evidence.views;
    if std::ptr::eq(guard, patched) {
        return None;
    }
    let (with_old, with_new) = (guard.by_id(), patched.by_id());
    let is_unseen = |test: &&TestResult| {
        with_new.get(test.id.as_str()).is_some_and(|it| it.outcome == Outcome::Passed)
            && !with_old.get(test.id.as_str()).is_some_and(|it| counts(it))
    };
    let unseen: Vec<_> =
        base.report.tests.iter().filter(|it| counts(it)).filter(is_unseen).collect();
    // The old tests cannot be expected to cover the new lines.
    let low_coverage = guard.report.failure.kind == FailureKind::LowCoverage;
    // Most runners exit with an error when a test that was expected to fail passes.
    let is_fixed = |old: &TestResult| {
        old.outcome == Outcome::ExpectedFailure
            && with_new.get(old.id.as_str()).is_some_and(|it| it.outcome == Outcome::Passed)
    };
    let fixes_known_failure = !guard.was_cut_short() && guard.report.tests.iter().any(is_fixed);
    // A `base` that names no tests may have failed in the very test that the patch rewrote.
    let unknown = base.report.runner.is_none() || guard.was_cut_short();
    let unexplained = !guard.exit.success()
        && !guard.has_failure()
        && !low_coverage
        && !fixes_known_failure
        && (base.exit.success() || unknown && evidence.edits_old_tests());
    let message = match unseen.len() {
        _ if guard.report.build_failed && !patched.report.build_failed => {
            match base.report.build_failed {
                true => "The old tests do not build or load, on the old source or the new, so the patch's edits to them are unchecked.",
                false => "The old tests do not build or load against the new source.",
            }
            .to_owned()
        }
        0 if unexplained => {
            format!(
                "With the old tests, the test command fails on the new source ({}).",
                guard.exit
            )
        }
        0 => return None,
        count => format!(
            "{} that ran before did not run against the new source, such as `{}`.",
            words::count(count, "old test"),
            unseen[0].name()
        ),
    };
    let finding = Finding::new(Kind::GuardBroken, message);
    Some(match unseen.first() {
        Some(test) => evidence.at_test(finding, test, Side::Old),
        None => evidence.at_test_edit(finding),
    })
}

/// Changed files that hold tests under a name that says source, so that `guard` had the new tests.
pub(super) fn unguarded(evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut by_file: HashMap<Option<&str>, Vec<&TestResult>> = HashMap::new();
    for test in &evidence.views.patched.report.tests {
        by_file.entry(test.file.as_deref()).or_default().push(test);
    }
    let about = |file: &ClassifiedEdit| {
        let path = &file.edit.path;
        // tape names no files, but a title tells enough, as a function's name would not.
        let unplaced = by_file.get(&None).filter(|_| Lang::of(path) == Some(Lang::Js));
        let tests = by_file.get(&Some(path.as_str())).or(unplaced);
        let tests = tests.filter(|_| file.edit.old.is_some() && file.changes_source())?;
        let file = [file.clone()];
        let defined = Defined::new(&file, Side::New);
        let test = defined.first_in_source(tests.iter().copied())?;
        let message = format!(
            "`{path}` holds tests but was sorted as source, so they did not run as they were. \
             If it is a test file, list it as `tests` under `[classes]`."
        );
        Some(evidence.at_test(Finding::new(Kind::GuardBroken, message), test, Side::New))
    };
    evidence.sorted.iter().filter_map(about).collect()
}
