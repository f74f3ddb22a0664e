//! The judge: one pure function from observations and the diff to a verdict.
//!
//! `comparison` lines the views up test by test. The rules in this file say what follows from that,
//! as failures, findings and limits. `old_tests` has those for tests that the patch alters, and
//! `exit_codes` those for a runner that names no tests. `old_failures` says when "it failed before" is
//! an excuse, and `reasons` turns all that and the marks into a verdict. Nothing here runs a command,
//! reads a runner's output or changes an observation. `docs/reference/judging.md` states the same
//! rules for users.

mod comparison;
mod dependencies;
mod exit_codes;
mod headline;
mod old_failures;
mod old_tests;
mod reasons;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

pub use comparison::{Comparison, MOST_RERUN, Rerun, Views};
pub use reasons::Limit;

use self::comparison::{Results, SetUpErrors};
use self::reasons::{Conclusion, FailureReason};
use super::experiment::Observation;
use super::findings::{self, Defined};
use crate::change::Files;
use crate::change::classify::{ClassifiedEdit, is_program, source_hunks};
use crate::change::diff;
use crate::protocol::{
    ChangeKind, Class, Content, Exit, Finding, FindingKind as Kind, Halt, Missing, MissingKind,
    NewTest, Outcome, Side, TestChange, TestResult, Verdict, Waiver,
};
use crate::util::text::words;

/// A longer list of one kind of finding is summed up in a last one.
const MOST_OF_A_KIND: usize = 50;

pub struct Evidence<'a> {
    pub reruns: &'a Reruns,
    pub others: &'a [OtherCheck],
    pub steps: &'a [LaterStep],
    /// What the sandbox seems to keep from each test that does not pass, by the test's id.
    pub obstacles: &'a HashMap<String, String>,
    pub acceptance: Option<&'a Observation>,
    pub changes: &'a [ClassifiedEdit],
    pub base_files: &'a dyn Files,
    pub source: &'a SourceChange,
    /// The version of a package that is installed in the project.
    pub installed: &'a (dyn Fn(&str) -> Option<String> + Sync),
    /// The command names a test file that the patch adds, so it ran nothing with the old tests.
    pub only_new_tests: bool,
    pub circumstances: &'a Circumstances,
}

/// What the diff alone shows of the change to the source.
#[derive(Default)]
pub struct SourceChange {
    /// `refactor`, or the kind of a change that is all inert. `None` if no source changes.
    pub kind: Option<ChangeKind>,
    /// The names of the new functions and classes, and of the deleted ones that nothing names.
    pub added: Vec<String>,
    pub deleted: Vec<String>,
    pub findings: Vec<Finding>,
}

/// Further runs of the tests that [`Comparison::reruns`] named.
#[derive(Default)]
pub struct Reruns {
    pub repro: Vec<Observation>,
    pub patched: Vec<Observation>,
    pub guard: Vec<Observation>,
}

/// A lint, a typecheck or the like. It runs in `base` only if it fails in `patched`.
pub struct OtherCheck {
    pub patched: Observation,
    pub base: Option<Observation>,
}

/// A step of the test command that comes after one which fails with and without the patch.
pub struct LaterStep {
    pub line: String,
    /// `None` if it cannot be run by itself.
    pub check: Option<OtherCheck>,
}

/// What is known before any check runs.
#[derive(Default)]
pub struct Circumstances {
    /// The names of the tests that must go from failing to passing.
    pub expect: Vec<String>,
    /// The kind of change that the patch must be. `None` is any.
    pub wanted_kind: Option<ChangeKind>,
    /// Whether probes and mutants are tried.
    pub marks_lines: bool,
    /// The kinds of finding and the marks that are waived.
    pub allow: Vec<Waiver>,
    pub findings: Vec<Finding>,
    pub limits: Vec<Limit>,
    /// The files that are judged together with a branch, and are not committed to it.
    pub uncommitted: Vec<String>,
}

/// `comparison` is of the tests in the four views, and `evidence` is all else that was observed.
/// The marks of the changed lines then make the conclusion a verdict.
pub fn judge<'a>(comparison: Comparison<'a>, evidence: &'a Evidence<'a>) -> Conclusion<'a> {
    let views = comparison.views;
    let mut rules = Rules {
        evidence,
        views,
        comparison,
        found: Conclusion::default(),
        deletes_tested_code: false,
    };
    if views.per_test() {
        rules.by_test();
    } else {
        rules.by_exit_code();
    }
    rules.other_checks();
    rules.old_tests_not_run();
    rules.findings_of_the_diff();
    rules.tests_that_never_run();
    rules.kind_of_change();
    rules.new_tests();
    let Rules { mut found, comparison, .. } = rules;
    let is_told = |hint: &String| found.findings.iter().any(|it| it.message.ends_with(hint));
    let skipped = views.patched.report.tests.iter().filter(|test| test.outcome == Outcome::Skipped);
    let skipped = skipped.filter_map(|test| Some((test, evidence.obstacles.get(&test.id)?))).next();
    let limits = [
        views
            .patched
            .hint
            .as_ref()
            .filter(|hint| !is_told(hint))
            .map(|hint| format!("What the test command fails in. {hint}")),
        skipped.map(|(test, why)| format!("`{}`, which is skipped. {why}", test.name())),
    ];
    found.limits.extend(limits.into_iter().flatten().map(Limit::Sandbox));
    found.limits.extend(comparison.crashing.map(|test| Limit::CrashingTestGuessed {
        name: test.name().to_owned(),
        exit: views.repro.exit.clone(),
    }));
    found.add(Vec::new(), evidence.circumstances.limits.clone(), evidence.circumstances);
    found.passing =
        views.patched.report.tests.iter().filter(|it| it.outcome == Outcome::Passed).count();
    found
}

/// The verdict of a run that ended before its checks could decide.
pub fn stopped(halt: Halt, circumstances: &Circumstances) -> Verdict {
    let (limits, limit_kinds) = reasons::sentences_and_kinds(&circumstances.limits);
    Verdict { limits, limit_kinds, ..halt.into() }
}

struct Rules<'a> {
    evidence: &'a Evidence<'a>,
    views: Views<'a>,
    comparison: Comparison<'a>,
    found: Conclusion<'a>,
    /// Whether a finding says that code is deleted with its tests, which then cannot load.
    deletes_tested_code: bool,
}

/// The rules for a runner that reports single tests.
impl<'a> Rules<'a> {
    fn by_test(&mut self) {
        let mut flaky = self.remove_flaky();
        let (retried, retried_before) = self.remove_retried();
        let deciding = &self.comparison.deciding;
        for (change, tests) in [
            (TestChange::Fixed, &deciding.fixed),
            (TestChange::Altered, &deciding.altered),
            (TestChange::Broken, &deciding.broken),
            (TestChange::Failing, &deciding.still_failing),
            (TestChange::Flaky, &flaky),
            (TestChange::Flaky, &retried),
        ] {
            self.found.tests.extend(tests.iter().map(|test| (change, *test)));
        }
        // A test that failed before blocks nothing, as long as the proof stands without it.
        let shows_fix = !deciding.fixed.is_empty();
        let excused = flaky.extract_if(.., |test| {
            (shows_fix || !self.wants_fix()) && self.comparison.base.fails(test)
        });
        let excused = names(&Vec::from_iter(excused.chain(retried_before)));
        self.found.limits.extend((!excused.is_empty()).then_some(Limit::FlakyBefore(excused)));

        let report_is_whole = self.patched_view();
        self.expected_tests();
        self.find_at_tests(Kind::FlakyTest, Side::New, &flaky, |name| {
            format!("`{name}` is flaky: its result changed on a rerun, so it proves nothing.")
        });
        self.find_at_tests(Kind::FlakyTest, Side::New, &retried, |name| {
            format!("`{name}` is flaky: it failed, and passed only when its runner tried it again.")
        });
        self.tests_that_still_fail();
        self.altered_tests();
        self.tests_in_source_files();
        if report_is_whole {
            self.lost_tests();
            let broken_guard = self
                .broken_guard()
                .filter(|_| !self.evidence.only_new_tests && !self.deletes_tested_code);
            self.found.findings.extend(broken_guard);
        }
        let adds_names = !self.evidence.source.added.is_empty();
        let needs_new_names = (self.comparison.deciding.by_error.iter())
            .any(|(test, _)| adds_names || !self.comparison.base.passes(test));
        self.found.kind =
            shows_fix.then_some(ChangeKind::Fix).or(needs_new_names.then_some(ChangeKind::Feature));
        if !shows_fix && self.wants_fix() && self.found.failures.is_empty() {
            self.found.findings.push(self.why_no_test_shows_a_fix());
        }
    }

    /// Takes out, and returns, each deciding test that did otherwise when it ran again.
    fn remove_flaky(&mut self) -> Vec<&'a TestResult> {
        let reruns = self.evidence.reruns;
        let unfixed =
            Vec::from_iter(reruns.repro.iter().map(|run| self.comparison.read_unfixed(run)));
        let [patched, guard] = [&reruns.patched, &reruns.guard]
            .map(|runs| Vec::from_iter(runs.iter().map(Results::of)));
        let passes_once =
            |runs: &[Results<'_>], test: &TestResult| runs.iter().any(|run| run.passes(test));
        // A fix must be seen again each time, and a failure stands unless a pass is seen.
        let deciding = &mut self.comparison.deciding;
        let rerun = ..deciding.fixed.len().min(MOST_RERUN);
        let mut flaky = Vec::from_iter(deciding.fixed.extract_if(rerun, |test| {
            !unfixed.iter().all(|run| run.fails(test))
                || !patched.iter().all(|run| run.passes(test))
        }));
        flaky.extend(deciding.broken.extract_if(.., |test| passes_once(&patched, test)));
        flaky.extend(deciding.altered.extract_if(.., |test| passes_once(&guard, test)));
        let mut seen = HashSet::new();
        flaky.retain(|test| seen.insert(&test.id));
        flaky
    }

    /// Takes out the tests that pass with the patch only on a retry. Returns them, and apart from them
    /// those that needed one before the patch too.
    fn remove_retried(&mut self) -> (Vec<&'a TestResult>, Vec<&'a TestResult>) {
        let Views { base, patched, .. } = self.views;
        let ids = |runs: Vec<&'a Observation>| -> HashSet<&str> {
            runs.into_iter()
                .flat_map(|run| &run.report.tests)
                .filter(|it| it.retried)
                .map(|it| &*it.id)
                .collect()
        };
        let (before, now) =
            (ids(vec![base]), ids(self.evidence.reruns.patched.iter().chain([patched]).collect()));
        self.comparison.deciding.fixed.retain(|test| !now.contains(&*test.id));
        let retried = patched
            .report
            .tests
            .iter()
            .filter(|it| it.outcome == Outcome::Passed && now.contains(&*it.id));
        retried.partition(|test| !before.contains(&*test.id))
    }

    /// Judges how the tests ended with the patch. Returns whether their report is whole, so that a
    /// test which is missing from it is gone.
    fn patched_view(&mut self) -> bool {
        let Views { base, patched, .. } = self.views;
        let (exit, report) = (patched.exit.clone(), &patched.report);
        let mut broken = self.comparison.deciding.broken.clone();
        broken.retain(|test| !self.evidence.obstacles.contains_key(&test.id));
        self.found
            .failures
            .extend((!broken.is_empty()).then(|| FailureReason::TestsBroken(names(&broken))));
        let fails_outside_tests = |run: &Observation| {
            !run.exit.success() && (run.other_step_failed || !run.has_failure())
        };
        let newly_unbuilt =
            report.build_failed && !(base.report.build_failed && patched.has_pass());
        let failure = match (&patched.exit, &report.incomplete) {
            _ if patched.passed_limit.is_some() => FailureReason::limit_of(patched),
            (Exit::Timeout, _) => Some(FailureReason::TestsTimeOut),
            (Exit::Signal(_) | Exit::NotStarted(_), _) => Some(FailureReason::TestsCrash(exit)),
            _ if newly_unbuilt => Some(FailureReason::TestsDoNotBuild),
            (_, Some(problem)) if base.report.incomplete.is_none() => {
                Some(FailureReason::ReportIncomplete { exit, problem: problem.clone() })
            }
            (Exit::Code(0), _) if patched.has_failure() => Some(FailureReason::ExitHidesFailures),
            _ if !broken.is_empty() => None,
            _ if fails_outside_tests(patched) => {
                self.failure_outside_tests(base.exit == exit && fails_outside_tests(base))
            }
            _ => {
                self.later_steps(false);
                None
            }
        };
        if let Some(failure) = failure {
            self.found.failures.push(failure);
            return !patched.was_cut_short();
        }
        let in_base = base.report.incomplete.as_ref().filter(|_| base.exit.success());
        if let Some(problem) = report.incomplete.as_ref().or(in_base) {
            self.find(Kind::ReportIncomplete, problem);
        }
        if !patched.has_pass() && !patched.has_failure() {
            self.find(Kind::NoTests, "With the patch, the test command runs no test.");
        }
        true
    }

    fn expected_tests(&mut self) {
        let all = &self.views.patched.report.tests;
        for expected in &self.evidence.circumstances.expect {
            let named: Vec<&TestResult> =
                all.iter().filter(|test| is_named(test, expected)).collect();
            if named.iter().any(|test| test.outcome.is_failure()) {
                self.found.failures.push(FailureReason::ExpectedTestFails(expected.clone()));
            } else if named.is_empty() {
                let hint = words::did_you_mean(expected, all.iter().map(TestResult::name));
                let message = format!("No test named `{expected}` ran with the patch.{hint}");
                self.find(Kind::ExpectedTestUnproven, message);
            } else if !self.comparison.deciding.fixed.iter().any(|test| is_named(test, expected)) {
                self.find_at_tests(Kind::ExpectedTestUnproven, Side::New, &named[..1], |_| {
                    format!("`{expected}` was expected to fail without the source change and pass with it, and does not.")
                });
            }
        }
    }

    fn why_no_test_shows_a_fix(&self) -> Finding {
        let Comparison { deciding, base, .. } = &self.comparison;
        if let Some(test) = deciding.inspecting_source.first() {
            let name = test.name();
            let message = format!(
                "`{name}` tells the old source from the new by its text or its names, which does not show the bug."
            );
            return self.at_test(Finding::new(Kind::NothingReproduced, message), test, Side::New);
        }
        // A new test is the likeliest to have been meant to show it.
        let Some((test, name)) = deciding.by_error.iter().min_by_key(|(test, _)| base.has(test))
        else {
            return self.nothing_reproduced();
        };
        let unbuilt = "Without the source change the tests stop at a build or import error, which does not show the bug.";
        let message = name.map_or_else(|| unbuilt.to_owned(), for_want_of);
        self.at_test(Finding::new(Kind::ReproducedByError, message), test, Side::New)
    }
}

/// The rules that hold for every runner.
impl<'a> Rules<'a> {
    fn wants_fix(&self) -> bool {
        let Circumstances { wanted_kind, expect, .. } = self.evidence.circumstances;
        *wanted_kind == Some(ChangeKind::Fix) || !expect.is_empty()
    }

    /// Settles the kind of a change that the tests show neither as a fix nor as a feature.
    fn kind_of_change(&mut self) {
        let Evidence { changes, source, circumstances, .. } = *self.evidence;
        let has = |kind| self.found.findings.iter().any(|finding| finding.kind == kind);
        let edits =
            |class| changes.iter().any(|file| file.class == class || file.class == Class::Mixed);
        let ids = |run: &'a Observation| -> HashSet<&str> {
            run.report.tests.iter().map(|test| &*test.id).collect()
        };
        // A formatter goes over the tests too.
        let only_formats = source.kind == Some(ChangeKind::Format)
            && ids(self.views.base) == ids(self.views.patched);
        let kinds = [
            (source.kind == Some(ChangeKind::Refactor), ChangeKind::Refactor),
            (has(Kind::DependenciesChanged), ChangeKind::Dependencies),
            (has(Kind::HarnessChanged), ChangeKind::Harness),
            (edits(Class::Tests) && !only_formats, ChangeKind::Tests),
        ];
        let by_files = kinds.into_iter().find(|(applies, _)| *applies).map(|(_, kind)| kind);
        let kind =
            *self.found.kind.get_or_insert(by_files.or(source.kind).unwrap_or(ChangeKind::Docs));
        if let Some(wanted) =
            circumstances.wanted_kind.filter(|wanted| ![kind, ChangeKind::Fix].contains(wanted))
        {
            self.find(Kind::WrongKind, format!("A change of the kind `{wanted}` was asked for, and this one is of the kind `{kind}`."));
        }
    }

    /// The passing tests that the patch adds or rewrites.
    fn new_tests(&mut self) {
        let Evidence { changes, .. } = *self.evidence;
        if changes.iter().all(|file| file.repro == file.edit.old) {
            return;
        }
        let [old, new] = [Side::Old, Side::New].map(|side| Defined::new(changes, side));
        let passing =
            self.views.patched.report.tests.iter().filter(|test| test.outcome == Outcome::Passed);
        for test in passing {
            let code = new.code(test);
            let is_rewritten = code.is_some()
                && old.fingerprint(test).is_some_and(|it| Some(it) != new.fingerprint(test));
            let is_added = !self.comparison.base.has(test)
                && (code.is_some() || !self.views.base.was_cut_short());
            if is_rewritten || is_added {
                let file = code.map(|(path, ..)| path.to_owned()).or(test.file.clone());
                let line = code.map(|(_, line, _)| line).or(test.line);
                let (name, is_rewritten) = (test.name().to_owned(), !is_added);
                self.found.new_tests.push((test, NewTest { name, file, line, is_rewritten }));
            }
        }
    }

    fn other_checks(&mut self) {
        for check in self.evidence.others.iter().filter(|check| !check.patched.exit.success()) {
            self.failed_check(check);
        }
        let Some(acceptance) = self.evidence.acceptance else { return };
        let shows_no_pass = acceptance.report.runner.is_some() && !acceptance.has_pass();
        if !acceptance.exit.success() {
            let fails = FailureReason::AcceptanceFails(acceptance.exit.clone());
            self.found.failures.push(FailureReason::limit_of(acceptance).unwrap_or(fails));
        } else if acceptance.has_failure() || acceptance.was_cut_short() || shows_no_pass {
            self.found.failures.push(FailureReason::AcceptanceShowsNoPass);
        }
    }

    /// Names each test that the patch adds and that has no result, unless a finding is there already.
    fn tests_that_never_run(&mut self) {
        let Views { base, patched, .. } = self.views;
        if patched.report.runner.is_none() || patched.was_cut_short() {
            return;
        }
        let mut found = findings::never_run(self.evidence.changes, base, patched);
        let is_near = |one: &Finding, other: &Finding| {
            one.file == other.file
                && one.line.zip(other.line).is_some_and(|(one, two)| one.abs_diff(two) <= 3)
        };
        let is_marked =
            |it: &&Finding| [Kind::TestSkipped, Kind::TestExpectedFailure].contains(&it.kind);
        found.retain(|new| {
            !self.found.findings.iter().filter(is_marked).any(|old| is_near(old, new))
        });
        self.found.findings.extend(found.into_iter().take(MOST_OF_A_KIND));
    }

    fn old_tests_not_run(&mut self) {
        if !self.evidence.only_new_tests {
            return;
        }
        self.found.limits.push(Limit::OldTestsNotRun);
        if self.edits_old_tests() {
            let message = "The patch edits old tests, which could not run as they were: the test \
                           command names a file that the patch adds.";
            self.found.findings.push(self.at_test_edit(Finding::new(Kind::GuardBroken, message)));
        }
    }

    fn edits_old_tests(&self) -> bool {
        self.evidence
            .changes
            .iter()
            .any(|file| file.edit.old.is_some() && file.repro != file.edit.old)
    }

    /// Adds the findings of the diff, less those that results have shown already.
    fn findings_of_the_diff(&mut self) {
        let Evidence { changes, base_files, source, only_new_tests, circumstances, .. } =
            *self.evidence;
        let Views { base, patched, .. } = self.views;
        // Results show that a test is gone only if `base` reported on all of them.
        let results_show_losses = base.report.runner.is_some()
            && !base.was_cut_short()
            && SetUpErrors::mended(base, patched).is_empty()
            && !only_new_tests;
        let findings = &mut self.found.findings;
        let is_shown = |finding: &Finding| {
            let is_same = |other: &Finding| {
                (other.kind, &other.file, other.side) == (finding.kind, &finding.file, finding.side)
                    && other.line.zip(finding.line).is_some_and(|(one, two)| one.abs_diff(two) <= 3)
            };
            [Kind::TestRemoved, Kind::TestSkipped, Kind::TestExpectedFailure]
                .contains(&finding.kind)
                && findings.iter().any(is_same)
        };
        let mut of_the_diff = findings::findings(changes, base_files, results_show_losses);
        of_the_diff.retain(|finding| !is_shown(finding));
        findings.extend(
            circumstances.findings.iter().chain(&source.findings).cloned().chain(of_the_diff),
        );
    }
}

/// Gives the findings that come from results a file and a line.
impl Rules<'_> {
    fn find(&mut self, kind: Kind, message: impl Into<String>) {
        self.found.findings.push(Finding::new(kind, message));
    }

    /// Adds one finding for each test, at the line that defines it.
    fn find_at_tests(
        &mut self,
        kind: Kind,
        side: Side,
        tests: &[&TestResult],
        message: impl Fn(&str) -> String,
    ) {
        for test in tests.iter().take(MOST_OF_A_KIND) {
            self.found.findings.push(self.at_test(
                Finding::new(kind, message(test.name())),
                test,
                side,
            ));
        }
        if let Some(rest @ 1..) = tests.len().checked_sub(MOST_OF_A_KIND) {
            self.find(kind, format!("The same holds for {}.", words::count(rest, "more test")));
        }
    }

    fn at_test(&self, finding: Finding, test: &TestResult, side: Side) -> Finding {
        let reported = test.file.clone().map(|file| (file, test.line.unwrap_or(1)));
        match findings::locate(test, side, self.evidence.changes, self.evidence.base_files)
            .or(reported)
        {
            Some((file, line)) => finding.at(&file, side, line),
            None => self.at_test_edit(finding),
        }
    }

    /// Places it at the patch's first change to tests or harness, in an old file if it changes one.
    fn at_test_edit(&self, finding: Finding) -> Finding {
        let edited = self.evidence.changes.iter().filter(|file| file.repro != file.edit.old);
        let Some(file) = edited.min_by_key(|file| file.edit.old.is_none()) else { return finding };
        let side = if file.edit.new.is_some() { Side::New } else { Side::Old };
        finding.at(&file.edit.path, side, first_test_edit(file))
    }

    /// Says that no test shows a fix, at the first change to the source, in code if any is.
    fn nothing_reproduced(&self) -> Finding {
        let changes = self.evidence.changes;
        let finding = |message| Finding::new(Kind::NothingReproduced, message);
        let first_code = |files| source_hunks(files).find(|hunk| !hunk.is_comment);
        let mut programs = changes.chunks(1).filter(|file| is_program(&file[0].edit.path));
        let code = programs.find_map(first_code).or_else(|| first_code(changes));
        let Some(hunk) = code.or_else(|| source_hunks(changes).next()) else {
            return self.at_test_edit(finding(match changes {
                [] => "The patch is empty.",
                _ => "The patch changes no source, so there is no fix for a test to show.",
            }));
        };
        let finding = finding(
            "No test fails without the source change and passes with it, so nothing shows a fix.",
        );
        match (hunk.old.len(), hunk.new.len()) {
            (1.., 0) => finding.at(hunk.path, Side::Old, hunk.old.start as u32 + 1),
            _ => finding.at(hunk.path, Side::New, hunk.new.start as u32 + 1),
        }
    }
}

/// The line of the first change to a file's tests or harness, in which alone `guard` differs.
fn first_test_edit(file: &ClassifiedEdit) -> u32 {
    diff::first_changed_line(file.guard.as_ref(), file.edit.new.as_ref())
}

fn lines_of(file: &Option<Content>) -> Vec<&[u8]> {
    diff::split_lines(file.as_ref().map_or(&[], |file| &file.bytes))
}

fn names(tests: &[&TestResult]) -> Vec<String> {
    tests.iter().map(|test| test.name().to_owned()).collect()
}

/// Whether `expected` is the test's whole name or its last parts, with or without its parameters.
fn is_named(test: &TestResult, expected: &str) -> bool {
    let forms = [test.id.as_str(), test.name()]
        .into_iter()
        .flat_map(|name| [name, name.split('[').next().unwrap_or(name)]);
    forms.filter_map(|name| name.strip_suffix(expected)).any(|before| {
        before.is_empty()
            || ["::", " > ", ".", "/"].iter().any(|separator| before.ends_with(separator))
    })
}

/// Says that the tests failed only for want of a name that the patch adds.
fn for_want_of(Missing { kind, name }: &Missing) -> String {
    if name.is_empty() {
        return "Without the source change the tests fail because they pass an argument that the \
                patch adds. That does not show the bug."
            .to_owned();
    }
    let what = match kind {
        MissingKind::Import => "import",
        MissingKind::Keyword => "pass the keyword",
        MissingKind::Attribute => "use the attribute",
        _ => "use the name",
    };
    format!(
        "Without the source change the tests fail because they {what} `{name}`, which the patch \
         adds. That does not show the bug."
    )
}
