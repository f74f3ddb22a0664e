//! From what the host observed to a status. Pure. `docs/verdict.md` states these rules for users.

mod by_exit;
mod by_test;
mod deciding;
mod fixtures;
mod grade;
mod lost;
mod missing;
mod places;
#[cfg(test)]
mod tests;
mod uninstalled;

use std::collections::HashMap;

pub use deciding::{Deciding, base_shows_the_fix, deciding, stopper};
pub use grade::{Expected, Task};

use self::fixtures::Fixtures;
use super::findings;
use crate::change::Files;
use crate::change::classify::{ClassifiedEdit, source_hunks};
use crate::ecosystem::runners::Report;
use crate::protocol::{
    Exit, Finding, FindingKind, Outcome, ProofMark, Status, TestResult, Verdict,
};
use crate::util::text::words;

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

    /// Whether both runs say the same of `tests`, or with none given, of the whole command.
    pub fn agrees_with(&self, other: &Self, tests: &[TestResult]) -> bool {
        let (one, other_tests) = (self.by_id(), other.by_id());
        let outcome = |view: &HashMap<&str, &TestResult>, test: &TestResult| {
            view.get(test.id.as_str()).map(|it| it.outcome)
        };
        match tests {
            [] => self.exit.success() == other.exit.success(),
            _ => tests.iter().all(|test| outcome(&one, test) == outcome(&other_tests, test)),
        }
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
    pub sorted: &'a [ClassifiedEdit],
    pub base_files: &'a dyn Files,
    /// What the host found before any check ran.
    pub findings: Vec<Finding>,
    /// The command names a test file that the patch adds, so it ran nothing with the old tests.
    pub only_new_tests: bool,
    pub expect: &'a [String],
    pub allow: &'a [FindingKind],
}

impl Evidence<'_> {
    fn edits_old_tests(&self) -> bool {
        self.sorted.iter().any(|file| file.edit.old.is_some() && file.repro != file.edit.old)
    }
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
    if evidence.only_new_tests {
        judge_without_old_tests(evidence, &mut verdict);
    }
    // Results show that a test is gone only if `base` reported on all of them.
    let Views { base, patched, .. } = evidence.views;
    let listed = base.report.runner.is_some()
        && !base.was_cut_short()
        && Fixtures::mended(base, patched).is_empty()
        && !evidence.only_new_tests;
    let from_diff = findings::findings(evidence.sorted, evidence.base_files, listed);
    merge_findings(&mut verdict.findings, evidence.findings.iter().cloned().chain(from_diff));
    for finding in &mut verdict.findings {
        finding.allowed = evidence.allow.contains(&finding.kind);
    }
    verdict.limits.extend(patched.hint.clone());

    let others = evidence.others.iter().map(|other| &other.patched).chain(evidence.acceptance);
    let timed_out = others.chain([patched]).any(|check| check.exit == Exit::Timeout);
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

fn judge_without_old_tests(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let why = "the test command names a file that the patch adds";
    verdict.limits.push(format!("The tests as they were before: {why}."));
    if evidence.edits_old_tests() {
        let message =
            format!("The patch edits old tests, which could not run as they were: {why}.");
        verdict
            .findings
            .push(evidence.at_test_edit(Finding::new(FindingKind::GuardBroken, message)));
    }
}

/// Whether the source changed in comments and prose alone, which only a test of its text can see.
fn only_comments_changed(sorted: &[ClassifiedEdit]) -> bool {
    let mut marks = source_hunks(sorted).map(|hunk| hunk.proof.mark).peekable();
    marks.peek().is_some() && marks.all(|mark| mark == ProofMark::CommentOnly)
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
    use FindingKind::{
        NothingReproduced, ReproducedByError, TestExpectedFailure, TestRemoved, TestSkipped,
    };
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
    // Any other finding with a line may be why nothing was reproduced, so it comes first.
    findings.sort_by_cached_key(|it| {
        let vague = it.file.is_none() || [NothingReproduced, ReproducedByError].contains(&it.kind);
        (vague, it.kind, it.file.clone(), it.line)
    });
    // Tests of one name are all found at one line.
    findings.dedup();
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
