//! The verdict when the runner reports single tests.

use std::collections::HashSet;

use super::lost::{broken_guard, lost_tests, unguarded};
use super::{Deciding, Evidence, Observed, Views, deciding, fixtures, has_pass, missing};
use crate::protocol::{Exit, Finding, FindingKind as Kind, Outcome, Side, TestResult, Verdict};
use crate::util::text::words;

pub(super) fn judge(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let mut deciding = deciding(evidence.views, evidence.sorted);
    let mut flaky = remove_flaky(evidence, &mut deciding);
    let names = |tests: &[&TestResult]| -> Vec<String> {
        tests.iter().map(|test| test.name().to_owned()).collect()
    };
    verdict.fail_to_pass = names(&deciding.reproducing);
    verdict.broken = names(&deciding.broken);
    verdict.still_failing = names(&deciding.still_failing);
    verdict.flaky = names(&flaky);

    // A test that failed before blocks nothing, as long as the proof stands without it.
    let base = evidence.views.base.by_id();
    let failed_before = |test: &mut &TestResult| {
        !deciding.reproducing.is_empty()
            && base.get(test.id.as_str()).is_some_and(|it| it.outcome.is_failure())
    };
    let excused: Vec<&TestResult> = flaky.extract_if(.., failed_before).collect();
    if !excused.is_empty() {
        let excused = words::some_of(&names(&excused), 3);
        verdict.limits.push(format!("Flaky, and failing before the patch too: {excused}."));
    }

    let whole = judge_patched(evidence.views, verdict);
    judge_expected(evidence, &deciding, verdict);
    let findings = &mut verdict.findings;
    findings.extend(evidence.about_tests(Kind::FlakyTest, Side::New, &flaky, |name| {
        format!("`{name}` is flaky: its result changed on a rerun, so it proves nothing.")
    }));
    findings.extend(evidence.about_tests(Kind::ExpectationChanged, Side::Old, &deciding.need_edits, |name| {
        format!("`{name}` fails on the new source as it was written, and passes only as the patch rewrote it.")
    }));
    findings.extend(unguarded(evidence));
    if whole {
        findings.extend(lost_tests(evidence, deciding.reproducing.is_empty()));
        findings.extend(broken_guard(evidence).filter(|_| !evidence.only_new_tests));
    }
    if deciding.reproducing.is_empty() && verdict.failures.is_empty() {
        findings.push(unproven(evidence, &deciding));
    }
}

fn unproven(evidence: &Evidence<'_>, deciding: &Deciding<'_>) -> Finding {
    let base = evidence.views.base.by_id();
    let is_new = |test: &&&TestResult| !base.contains_key(test.id.as_str());
    let by_error = deciding.by_error.iter().find(is_new).or(deciding.by_error.first());
    let (kind, test, message) = match (deciding.inspecting_source.first(), by_error) {
        (Some(test), _) => (
            Kind::NothingReproduced,
            test,
            format!("`{}` tells the old source from the new by its text or its names, which does not show the bug.", test.name()),
        ),
        (_, Some(test)) => (
            Kind::ReproducedByError,
            test,
            match deciding.new_names.get(test.id.as_str()) {
                Some(name) => missing::explain(name),
                None => "Without the source change the tests stop at a build or import error, which does not show the bug.".to_owned(),
            },
        ),
        _ => return evidence.nothing_reproduced(),
    };
    evidence.at_test(Finding::new(kind, message), test, Side::New)
}

/// Takes out, and returns, each deciding test that did otherwise when it ran again.
fn remove_flaky<'a>(evidence: &Evidence<'_>, deciding: &mut Deciding<'a>) -> Vec<&'a TestResult> {
    let reruns = evidence.reruns;
    let mut flaky: Vec<&TestResult> = Vec::new();
    let mut sift =
        |tests: &mut Vec<&'a TestResult>,
         again: &[Observed],
         holds: fn(Option<Outcome>) -> bool| {
            for rerun in again.iter().map(|it| fixtures::results(it, evidence.views.patched)) {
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
            let before =
                if base.exit == *exit && !base.has_failure() { ", as it did without" } else { "" };
            format!(
                "The test command exits {code} with the patch{before}, but its report shows no failing test."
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
        let finding = Finding::new(Kind::ExpectedTestUnproven, message);
        verdict.findings.push(match named.first() {
            Some(test) => evidence.at_test(finding, test, Side::New),
            None => finding,
        });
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
