//! From what the host observed to a status. Pure. `docs/verdict.md` states these rules for users.

mod by_exit;
mod by_test;
mod missing;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use by_test::{Deciding, deciding};

use super::runners::Report;
use super::sort::Sorted;
use super::{Files, inspect};
use crate::protocol::{Exit, Finding, FindingKind, Outcome, Side, Status, TestResult, Verdict};
use crate::text::words;

/// A longer list of one kind of finding is summed up in a last one.
const MOST_OF_A_KIND: usize = 50;

/// One run of one check.
#[derive(Clone, Debug)]
pub struct Observed {
    pub exit: Exit,
    pub report: Report,
    /// Its head and tail.
    pub output: String,
    /// Why it could not even start here, with the fix.
    pub cannot_start: Option<String>,
    /// What the sandbox may have had to do with its failures.
    pub hint: Option<String>,
}

impl Observed {
    pub fn by_id(&self) -> HashMap<&str, &TestResult> {
        self.report.tests.iter().map(|test| (test.id.as_str(), test)).collect()
    }

    fn has_failure(&self) -> bool {
        self.report.tests.iter().any(|test| test.outcome.is_failure())
    }

    /// Whether some tests may not have had their turn.
    fn was_cut_short(&self) -> bool {
        self.report.build_failed || self.report.incomplete.is_some() || self.exit.code().is_none()
    }

    pub fn shows_all(&self, tests: &[TestResult]) -> bool {
        let reported = self.by_id();
        tests.iter().all(|test| reported.contains_key(test.id.as_str()))
    }

    /// Whether the exit code and the report agree that all is well.
    fn passed(&self) -> bool {
        self.exit.success() && !self.has_failure() && !self.was_cut_short()
    }
}

/// The `tests` check in the four views. Equal views share one observation.
#[derive(Clone, Copy)]
pub struct Views<'a> {
    pub base: &'a Observed,
    pub repro: &'a Observed,
    pub patched: &'a Observed,
    pub guard: &'a Observed,
}

impl Views<'_> {
    /// Whether a runner reported single tests, so that there is more than exit codes to go by.
    pub fn per_test(&self) -> bool {
        [self.base, self.repro, self.patched].iter().any(|view| view.report.runner.is_some())
    }
}

/// Further runs of the deciding tests.
#[derive(Default)]
pub struct Reruns {
    pub repro: Vec<Observed>,
    pub patched: Vec<Observed>,
    pub guard: Vec<Observed>,
}

/// A lint, a typecheck or the like. It runs in `base` only if it fails in `patched`.
pub struct OtherCheck {
    pub name: String,
    pub patched: Observed,
    pub base: Option<Observed>,
}

pub struct Evidence<'a> {
    pub views: Views<'a>,
    pub reruns: &'a Reruns,
    pub others: &'a [OtherCheck],
    pub acceptance: Option<&'a Observed>,
    pub sorted: &'a [Sorted],
    pub base_files: &'a dyn Files,
    /// What the host found before any check ran.
    pub findings: Vec<Finding>,
    pub expect: &'a [String],
    pub allow: &'a [FindingKind],
}

pub fn judge(evidence: &Evidence<'_>) -> Verdict {
    let mut verdict = Verdict::stopped(Status::Verified, "");
    verdict.failures.clear();
    let per_test = evidence.views.per_test();
    if per_test {
        by_test::judge(evidence, &mut verdict);
    } else {
        by_exit::judge(evidence, &mut verdict);
    }
    judge_other_checks(evidence, &mut verdict);
    let from_diff = inspect::findings(evidence.sorted, evidence.base_files, per_test);
    merge_findings(&mut verdict.findings, evidence.findings.iter().cloned().chain(from_diff));
    for finding in &mut verdict.findings {
        finding.allowed = evidence.allow.contains(&finding.kind);
    }
    verdict.limits.extend(evidence.views.patched.hint.clone());

    let others = evidence.others.iter().map(|other| &other.patched).chain(evidence.acceptance);
    let timed_out = others.chain([evidence.views.patched]).any(|check| check.exit == Exit::Timeout);
    verdict.status =
        match (verdict.failures.is_empty(), verdict.findings.iter().all(|it| it.allowed)) {
            (false, _) if timed_out => Status::Timeout,
            (false, _) => Status::Failed,
            (true, false) => Status::NeedsReview,
            (true, true) => Status::Verified,
        };
    verdict.headline = headline(&verdict, per_test);
    verdict
}

fn judge_other_checks(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    for check in evidence.others.iter().filter(|check| !check.patched.exit.success()) {
        let (name, exit) = (&check.name, &check.patched.exit);
        if *exit != Exit::Timeout && check.base.as_ref().is_some_and(|base| !base.exit.success()) {
            let message = format!("The `{name}` check fails ({exit}), as it did before the patch.");
            verdict.findings.push(Finding::new(FindingKind::CheckStillFails, message));
        } else {
            verdict.failures.push(format!("The `{name}` check fails with the patch ({exit})."));
        }
    }
    let Some(acceptance) = evidence.acceptance else { return };
    let report = &acceptance.report;
    if !acceptance.exit.success() {
        verdict.failures.push(format!("The acceptance check fails ({}).", acceptance.exit));
    } else if !acceptance.passed() || report.runner.is_some() && !has_pass(report) {
        verdict
            .failures
            .push("The acceptance check exits 0, but its report does not show a pass.".to_owned());
    }
}

fn has_pass(report: &Report) -> bool {
    report.tests.iter().any(|test| test.outcome == Outcome::Passed)
}

/// Adds findings from the diff, less those that test results have shown already, and orders all.
fn merge_findings(findings: &mut Vec<Finding>, from_diff: impl Iterator<Item = Finding>) {
    use FindingKind::{TestExpectedFailure, TestRemoved, TestSkipped};
    let from_results = findings.len();
    for finding in from_diff {
        let same = |other: &Finding| {
            let near = other.line.zip(finding.line).is_some_and(|(a, b)| a.abs_diff(b) <= 3);
            (other.kind, &other.file, other.side) == (finding.kind, &finding.file, finding.side)
                && near
        };
        let shown = [TestRemoved, TestSkipped, TestExpectedFailure].contains(&finding.kind)
            && findings[..from_results].iter().any(same);
        if !shown {
            findings.push(finding);
        }
    }
    // What points at a line says more than that nothing was reproduced, so it comes first.
    findings.sort_by(|a, b| {
        (a.file.is_none(), a.kind, &a.file, a.line).cmp(&(
            b.file.is_none(),
            b.kind,
            &b.file,
            b.line,
        ))
    });
}

fn headline(verdict: &Verdict, per_test: bool) -> String {
    let open: Vec<&Finding> = verdict.findings.iter().filter(|finding| !finding.allowed).collect();
    let more = |count: usize, noun: &str| match count {
        0 | 1 => String::new(),
        _ => format!(" ({})", words::count(count - 1, noun)),
    };
    let reproduced = !verdict.findings.iter().any(|it| it.kind == FindingKind::NothingReproduced);
    let mut headline = match (verdict.failures.first(), open.first(), verdict.fail_to_pass.len()) {
        (Some(failure), _, _) => failure.clone() + &more(verdict.failures.len(), "more failure"),
        (_, Some(finding), _) => finding.message.clone() + &more(open.len(), "more finding"),
        (_, _, 0) if !per_test && reproduced => {
            "The test command fails without the source change and passes with it; there were only exit codes to go by.".to_owned()
        }
        (_, _, 0) => "Nothing that passed before fails.".to_owned(),
        (_, _, 1) => "1 test fails without the source change and passes with it.".to_owned(),
        (_, _, count) => format!("{count} tests fail without the source change and pass with it."),
    };
    match verdict.still_failing.len() {
        0 => {}
        1 => headline += " 1 test failed before and still fails.",
        count => headline += &format!(" {count} tests failed before and still fail."),
    }
    match verdict.findings.len() - open.len() {
        0 => headline,
        waived => format!("{headline} {} waived.", words::count(waived, "finding")),
    }
}

impl Evidence<'_> {
    /// One finding for each test, at the line that defines it.
    fn about_tests(
        &self,
        kind: FindingKind,
        side: Side,
        tests: &[&TestResult],
        message: impl Fn(&str) -> String,
    ) -> Vec<Finding> {
        let about = |test: &&TestResult| {
            let finding = Finding::new(kind, message(test.name()));
            let reported = test.file.clone().map(|file| (file, test.line.unwrap_or(1)));
            match inspect::locate(test, side, self.sorted, self.base_files).or(reported) {
                Some((file, line)) => finding.at(&file, side, line),
                None => finding,
            }
        };
        let mut findings: Vec<Finding> = tests.iter().take(MOST_OF_A_KIND).map(about).collect();
        if let Some(rest) = tests.len().checked_sub(MOST_OF_A_KIND).filter(|rest| *rest > 0) {
            findings.push(Finding::new(
                kind,
                format!("The same holds for {}.", words::count(rest, "more test")),
            ));
        }
        findings
    }

    /// Why no test shows the fix, at the first change that no test vouches for.
    fn nothing_reproduced(&self) -> Finding {
        let changed = self.sorted.iter().find(|file| file.guard != file.edit.old);
        let message = match (self.sorted.is_empty(), changed) {
            (true, _) => "The patch is empty.",
            (_, None) => "The patch changes no source, so there is no fix for a test to show.",
            _ => {
                "No test fails without the source change and passes with it, so nothing shows a fix."
            }
        };
        Finding::new(FindingKind::NothingReproduced, message)
    }
}
