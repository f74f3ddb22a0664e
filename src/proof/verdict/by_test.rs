//! The verdict when the runner reports single tests.

use std::collections::{HashMap, HashSet};

use super::missing::needs_new_name;
use super::{Evidence, Observed, Views, has_pass};
use crate::proof::sort::Sorted;
use crate::protocol::{Exit, Finding, FindingKind as Kind, Outcome, Side, TestResult, Verdict};
use crate::text::words;

/// The tests on whose results the verdict turns, as `patched` reports them.
#[derive(Default)]
pub struct Deciding<'a> {
    /// Fail in `repro` and pass in `patched`.
    pub reproducing: Vec<&'a TestResult>,
    /// Pass in `patched`, and in `repro` could not even run.
    pub by_error: Vec<&'a TestResult>,
    /// Fail in `patched`, and did not in `base`.
    pub broken: Vec<&'a TestResult>,
    /// Fail in `guard` and pass in `patched`.
    pub need_edits: Vec<&'a TestResult>,
    pub still_failing: Vec<&'a TestResult>,
}

pub fn deciding<'a>(views: Views<'a>, sorted: &[Sorted]) -> Deciding<'a> {
    let (base, repro, guard) = (views.base.by_id(), views.repro.by_id(), views.guard.by_id());
    let fails = |view: &HashMap<&str, &TestResult>, id: &str| {
        view.get(id).is_some_and(|it| it.outcome.is_failure())
    };
    let repro_stopped = !views.repro.exit.success() && views.repro.was_cut_short();
    let mut deciding = Deciding::default();
    for test in &views.patched.report.tests {
        let id = test.id.as_str();
        if test.outcome.is_failure() {
            if fails(&base, id) {
                deciding.still_failing.push(test)
            } else {
                deciding.broken.push(test)
            }
        }
        if test.outcome != Outcome::Passed {
            continue;
        }
        if fails(&guard, id) {
            deciding.need_edits.push(test);
        }
        match repro.get(id) {
            Some(before) if before.outcome == Outcome::Error => deciding.by_error.push(test),
            Some(before) if before.outcome == Outcome::Failed => {
                // The user's own failing test may well ask for a function that is yet to be written.
                let asked_for = !fails(&base, id) && needs_new_name(&before.output, sorted);
                if asked_for {
                    deciding.by_error.push(test)
                } else {
                    deciding.reproducing.push(test)
                }
            }
            None if repro_stopped => deciding.by_error.push(test),
            _ => {}
        }
    }
    deciding
}

pub(super) fn judge(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let mut deciding = deciding(evidence.views, evidence.sorted);
    let flaky = remove_flaky(evidence, &mut deciding);
    let names = |tests: &[&TestResult]| tests.iter().map(|test| test.name().to_owned()).collect();
    verdict.fail_to_pass = names(&deciding.reproducing);
    verdict.broken = names(&deciding.broken);
    verdict.still_failing = names(&deciding.still_failing);
    verdict.flaky = names(&flaky);

    let whole = judge_patched(evidence.views, verdict);
    judge_expected(evidence, &deciding, verdict);
    let findings = &mut verdict.findings;
    findings.extend(evidence.about_tests(Kind::FlakyTest, Side::New, &flaky, |name| {
        format!("`{name}` is flaky: its result changed on a rerun, so it proves nothing.")
    }));
    findings.extend(evidence.about_tests(Kind::ExpectationChanged, Side::Old, &deciding.need_edits, |name| {
        format!("`{name}` fails on the new source as it was written, and passes only as the patch rewrote it.")
    }));
    if whole {
        findings.extend(lost_tests(evidence, deciding.reproducing.is_empty()));
        findings.extend(broken_guard(evidence.views));
    }
    if deciding.reproducing.is_empty() && verdict.failures.is_empty() {
        findings.push(match deciding.by_error.len() {
            0 => evidence.nothing_reproduced(),
            _ => Finding::new(
                Kind::ReproducedByError,
                "Without the source change the tests stop at a build, import or set-up error, which does not show the bug.",
            ),
        });
    }
}

/// Takes out, and returns, each deciding test that did otherwise when it ran again.
fn remove_flaky<'a>(evidence: &Evidence<'_>, deciding: &mut Deciding<'a>) -> Vec<&'a TestResult> {
    let reruns = evidence.reruns;
    let mut flaky: Vec<&TestResult> = Vec::new();
    let mut sift =
        |tests: &mut Vec<&'a TestResult>,
         again: &[Observed],
         holds: fn(Option<Outcome>) -> bool| {
            for rerun in again.iter().map(Observed::by_id) {
                flaky.extend(tests.extract_if(.., |test| {
                    !holds(rerun.get(test.id.as_str()).map(|it| it.outcome))
                }));
            }
        };
    // Proof must be seen again, and a failure stands unless a pass is seen.
    sift(&mut deciding.reproducing, &reruns.repro, |now| now.is_some_and(Outcome::is_failure));
    sift(&mut deciding.reproducing, &reruns.patched, |now| now == Some(Outcome::Passed));
    sift(&mut deciding.broken, &reruns.patched, |now| now != Some(Outcome::Passed));
    sift(&mut deciding.need_edits, &reruns.guard, |now| now != Some(Outcome::Passed));
    let mut seen = HashSet::new();
    flaky.retain(|test| seen.insert(&test.id));
    flaky
}

/// Returns whether the report of `patched` is whole, so that a test missing from it is gone.
fn judge_patched(views: Views<'_>, verdict: &mut Verdict) -> bool {
    let Views { base, patched, .. } = views;
    let (exit, report) = (&patched.exit, &patched.report);
    let failures = &mut verdict.failures;
    let quoted: Vec<String> = verdict.broken.iter().map(|name| format!("`{name}`")).collect();
    match quoted.len() {
        0 => {}
        1 => failures.push(format!("{} fails with the patch.", quoted[0])),
        count => failures
            .push(format!("{count} tests fail with the patch: {}.", words::some_of(&quoted, 3))),
    }
    let newly_unbuilt = report.build_failed && !(base.report.build_failed && has_pass(report));
    let problem = match (exit, &report.incomplete) {
        (Exit::Timeout, _) => "The tests do not finish in time with the patch.".to_owned(),
        (Exit::Signal(_) | Exit::NotStarted(_), _) => {
            format!("The tests crash with the patch ({exit}).")
        }
        _ if newly_unbuilt => "The tests do not build or load with the patch.".to_owned(),
        (_, Some(problem)) if base.report.incomplete.is_none() => {
            format!("With the patch ({exit}): {problem}")
        }
        (Exit::Code(0), _) if patched.has_failure() => {
            "The test command exits 0 with the patch, but its report shows failures.".to_owned()
        }
        (Exit::Code(code @ 1..), _) if !patched.has_failure() => {
            format!(
                "The test command exits {code} with the patch, but its report shows no failing test."
            )
        }
        _ => String::new(),
    };
    if !problem.is_empty() {
        failures.push(problem);
        return !patched.was_cut_short();
    }
    if let Some(problem) = report.incomplete.as_ref().or(base
        .report
        .incomplete
        .as_ref()
        .filter(|_| base.exit.success()))
    {
        verdict.findings.push(Finding::new(Kind::ReportIncomplete, problem));
    }
    if !has_pass(report) && !patched.has_failure() {
        verdict
            .findings
            .push(Finding::new(Kind::NoTests, "With the patch, the test command runs no test."));
    }
    true
}

fn judge_expected(evidence: &Evidence<'_>, deciding: &Deciding<'_>, verdict: &mut Verdict) {
    let all = &evidence.views.patched.report.tests;
    for expected in evidence.expect {
        let named: Vec<&TestResult> = all.iter().filter(|test| is_named(test, expected)).collect();
        let message = if named.iter().any(|test| test.outcome.is_failure()) {
            verdict
                .failures
                .push(format!("`{expected}` was expected to pass, and fails with the patch."));
            continue;
        } else if deciding.reproducing.iter().any(|test| is_named(test, expected)) {
            continue;
        } else if named.is_empty() {
            let hint = words::did_you_mean(expected, all.iter().map(TestResult::name));
            format!("No test named `{expected}` ran with the patch.{hint}")
        } else {
            format!(
                "`{expected}` was expected to fail without the source change and pass with it, and does not."
            )
        };
        verdict.findings.push(Finding::new(Kind::ExpectedTestUnproven, message));
    }
}

/// The whole name, or its last parts, with or without its parameters.
fn is_named(test: &TestResult, expected: &str) -> bool {
    let forms = [test.id.as_str(), test.name()]
        .into_iter()
        .flat_map(|it| [it, it.split('[').next().unwrap_or(it)]);
    forms.filter_map(|name| name.strip_suffix(expected)).any(|before| {
        before.is_empty()
            || ["::", " > ", ".", "/"].iter().any(|separator| before.ends_with(separator))
    })
}

/// Tests that ran before and do not count now. A new test that does not count is named only
/// when nothing was reproduced, since then it may be the one that should have.
fn lost_tests(evidence: &Evidence<'_>, unproven: bool) -> Vec<Finding> {
    let Views { base, patched, .. } = evidence.views;
    let (before, now) = (base.by_id(), patched.by_id());
    let counted = |test: &TestResult| test.outcome == Outcome::Passed || test.outcome.is_failure();
    // A file that did not load stood in for its tests, which are there now under their own names.
    let files: HashSet<&str> =
        patched.report.tests.iter().filter_map(|test| test.file.as_deref()).collect();
    let loads_now = |test: &TestResult| {
        test.outcome == Outcome::Error
            && (test.file.as_deref().is_none_or(|file| files.contains(file)))
    };
    let old = base
        .report
        .tests
        .iter()
        .filter(|test| counted(test) && !now.contains_key(test.id.as_str()));
    let removed: Vec<&TestResult> = old.filter(|test| !loads_now(test)).collect();
    let became = |outcome: Outcome| -> Vec<&TestResult> {
        let tests = patched.report.tests.iter().filter(|test| test.outcome == outcome);
        let is_new = unproven && !base.was_cut_short();
        tests
            .filter(|test| before.get(test.id.as_str()).map_or(is_new, |old| counted(old)))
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

/// Whether `guard` fails to show that the old tests still pass, for want of running them.
fn broken_guard(views: Views<'_>) -> Option<Finding> {
    if std::ptr::eq(views.guard, views.patched) {
        return None;
    }
    let (guard, patched) = (views.guard.by_id(), views.patched.by_id());
    let passed = views.base.report.tests.iter().filter(|test| test.outcome == Outcome::Passed);
    let unseen = passed.filter(|test| {
        let outcome =
            |view: &HashMap<&str, &TestResult>| view.get(test.id.as_str()).map(|it| it.outcome);
        outcome(&patched) == Some(Outcome::Passed)
            && !outcome(&guard).is_some_and(|it| it == Outcome::Passed || it.is_failure())
    });
    let unexplained =
        !views.guard.exit.success() && !views.guard.has_failure() && views.base.exit.success();
    let message = match unseen.count() {
        _ if views.guard.report.build_failed && !views.base.report.build_failed => {
            "The old tests do not build or load against the new source.".to_owned()
        }
        0 if unexplained => format!(
            "With the old tests, the test command fails on the new source ({}).",
            views.guard.exit
        ),
        0 => return None,
        count => format!(
            "{} that passed before did not run against the new source.",
            words::count(count, "old test")
        ),
    };
    Some(Finding::new(Kind::GuardBroken, message))
}
