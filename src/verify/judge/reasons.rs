//! The reasons for a verdict as types, and the one place where they become sentences.
//!
//! The rules collect a [`Conclusion`]. Its status follows from the kinds of its reasons, and the
//! [`Verdict`] that is stored has both each reason's kind and its sentence.

use std::collections::HashSet;
use std::fmt;

use super::{Circumstances, Evidence, headline};
use crate::protocol::{
    ChangeKind, Exit, Finding, FindingKind, LineCounts, MarkedLines, NewTest, RuleSet, Side,
    Status, TestChange, TestResult, Verdict, Waiver,
};
use crate::util::text::words;
use crate::verify::experiment::Observation;
use crate::verify::findings;
use crate::verify::marks::Marking;

/// A verdict lists no more of a patch's new tests than this.
const MOST_NEW_TESTS: usize = 500;

/// Why a patch fails.
#[derive(Clone, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum FailureReason {
    /// These tests, by name, are new or passed before, and fail with the patch.
    TestsBroken(Vec<String>),
    /// A test that `--expect` names fails.
    ExpectedTestFails(String),
    TestsTimeOut,
    TestsCrash(Exit),
    TestsDoNotBuild,
    ReportIncomplete {
        exit: Exit,
        problem: String,
    },
    /// The command succeeds, though its report has failures.
    ExitHidesFailures,
    /// The command fails, though its report has no failure.
    ExitUnexplained {
        exit: Exit,
        as_before: bool,
    },
    /// The command of a runner that names no tests fails.
    CommandFails {
        exit: Exit,
        as_before: bool,
    },
    /// The tests pass, and this line of a coverage tool's says why the command fails.
    LowCoverage(String),
    StepFails {
        line: String,
        exit: Exit,
    },
    /// The sandbox ended a check, for the reason that the sentence gives.
    LimitPassed {
        name: String,
        why: String,
    },
    CheckFails {
        name: String,
        exit: Exit,
    },
    AcceptanceFails(Exit),
    AcceptanceShowsNoPass,
}

impl FailureReason {
    pub(super) fn limit_of(run: &Observation) -> Option<Self> {
        let name = run.experiment.command.name.clone();
        run.passed_limit.clone().map(|why| Self::LimitPassed { name, why })
    }

    fn is_timeout(&self) -> bool {
        matches!(
            self,
            Self::TestsTimeOut
                | Self::CommandFails { exit: Exit::Timeout, .. }
                | Self::CheckFails { exit: Exit::Timeout, .. }
                | Self::AcceptanceFails(Exit::Timeout)
        )
    }
}

impl fmt::Display for FailureReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = |as_before: &bool| if *as_before { ", as it did without" } else { "" };
        match self {
            Self::TestsBroken(names) => {
                let quoted: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
                match (quoted.len(), words::some_of(&quoted, 3)) {
                    (1, name) => write!(f, "{name} fails with the patch."),
                    (count, names) => write!(f, "{count} tests fail with the patch: {names}."),
                }
            }
            Self::ExpectedTestFails(name) => {
                write!(f, "`{name}` was expected to pass, and fails with the patch.")
            }
            Self::TestsTimeOut => write!(f, "The tests do not finish in time with the patch."),
            Self::TestsCrash(exit) => write!(f, "The tests crash with the patch ({exit})."),
            Self::TestsDoNotBuild => write!(f, "The tests do not build or load with the patch."),
            Self::ReportIncomplete { exit, problem } => {
                write!(f, "With the patch ({exit}): {problem}")
            }
            Self::ExitHidesFailures => {
                write!(f, "The test command exits 0 with the patch, but its report shows failures.")
            }
            Self::ExitUnexplained { exit, as_before } => write!(
                f,
                "The test command exits {} with the patch{}, for some other cause than a failing test.",
                exit.code().unwrap_or_default(),
                before(as_before)
            ),
            Self::CommandFails { exit, as_before } => {
                write!(f, "The test command fails with the patch ({exit}){}.", before(as_before))
            }
            Self::LowCoverage(line) => {
                write!(f, "The patch misses a threshold of coverage: {line}")
            }
            Self::StepFails { line, exit } => {
                write!(f, "The step {line} of the test command fails with the patch ({exit}).")
            }
            Self::LimitPassed { name, why } => {
                write!(f, "With the patch, the sandbox ended the `{name}` check, because {why}.")
            }
            Self::CheckFails { name, exit } => {
                write!(f, "The `{name}` check fails with the patch ({exit}).")
            }
            Self::AcceptanceFails(exit) => write!(f, "The acceptance check fails ({exit})."),
            Self::AcceptanceShowsNoPass => {
                write!(f, "The acceptance check exits 0, but its report does not show a pass.")
            }
        }
    }
}

/// Something that a verdict did not measure.
#[derive(Clone, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Limit {
    OnlyExitCodes,
    /// The test command names a file that the patch adds.
    OldTestsNotRun,
    /// These tests are flaky, and block nothing because they failed before too.
    FlakyBefore(Vec<String>),
    CrashingTestGuessed {
        name: String,
        exit: Exit,
    },
    /// A check or a step, as these words name it, fails just as it did before the patch.
    FailsAsBefore(String),
    CheckNotRun {
        name: String,
        why: String,
    },
    MergeNotTested {
        tip: String,
        why: &'static str,
    },
    /// The sandbox may have caused a failure, in the way that this sentence says.
    Sandbox(String),
    NoSandbox,
    HiddenFiles(Vec<String>),
    NestedRepositories(Vec<String>),
    /// Whoever made the patch could act unseen, in the way that this sentence says.
    UnseenWork(String),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OnlyExitCodes => write!(
                f,
                "Single tests: the runner is unknown, so exit codes and the diff were all there was to go by."
            ),
            Self::OldTestsNotRun => write!(
                f,
                "The tests as they were before: the test command names a file that the patch adds."
            ),
            Self::FlakyBefore(names) => {
                write!(f, "Flaky, and so before the patch too: {}.", words::some_of(names, 3))
            }
            Self::CrashingTestGuessed { name, exit } => write!(
                f,
                "Which test stops the runner without the source change ({exit}): `{name}` had no result, and is taken to be it."
            ),
            Self::FailsAsBefore(what) => {
                write!(f, "{what}, which fails just as it did before the patch.")
            }
            Self::CheckNotRun { name, why } => {
                write!(f, "The `{name}` check, which cannot run here. {why}")
            }
            Self::MergeNotTested { tip, why } => write!(f, "The merge into `{tip}`: {why}."),
            Self::NoSandbox => {
                write!(f, "What the checks did outside their copy: they ran with no sandbox.")
            }
            Self::HiddenFiles(paths) => {
                write!(
                    f,
                    "Anything that needs {}, which the checks did not see.",
                    words::some_of(paths, 5)
                )
            }
            Self::NestedRepositories(paths) => write!(
                f,
                "Changes inside {}: a nested repository that is no submodule is taken as it is.",
                words::some_of(paths, 5)
            ),
            Self::Sandbox(sentence) | Self::UnseenWork(sentence) => f.write_str(sentence),
        }
    }
}

/// All that the rules found.
#[derive(Default)]
pub struct Conclusion<'a> {
    pub(super) failures: Vec<FailureReason>,
    pub findings: Vec<Finding>,
    pub limits: Vec<Limit>,
    /// If a test is here twice, the later change is the one that describes it.
    pub tests: Vec<(TestChange, &'a TestResult)>,
    pub kind: Option<ChangeKind>,
    /// The passing tests that the patch adds or rewrites.
    pub new_tests: Vec<(&'a TestResult, NewTest)>,
    pub passing: usize,
    /// The ids of the failing tests that a finding names.
    pub(super) named_failures: HashSet<&'a str>,
}

impl<'a> Conclusion<'a> {
    /// Adds findings and limits, and puts all the findings in order.
    pub fn add(
        &mut self,
        findings: Vec<Finding>,
        limits: Vec<Limit>,
        circumstances: &Circumstances,
    ) {
        self.findings.extend(findings);
        self.limits.extend(limits);
        for finding in &mut self.findings {
            finding.allowed = circumstances.allow.contains(&Waiver::Finding(finding.kind));
        }
        // Any other finding with a line may be why nothing was reproduced, so it comes first.
        self.findings.sort_by_cached_key(|Finding { kind, file, line, .. }| {
            let is_vague = file.is_none()
                || [FindingKind::NothingReproduced, FindingKind::ReproducedByError].contains(kind);
            // A marker of a conflict explains whatever else is wrong.
            (*kind != FindingKind::MergeConflict, is_vague, *kind, file.clone(), *line)
        });
        // Tests of one name are all found at one line.
        self.findings.dedup();
    }

    pub fn failure_sentences(&self) -> Vec<String> {
        self.failures.iter().map(ToString::to_string).collect()
    }

    /// The ids of the tests that the patch adds or rewrites, and of those that it fixes.
    pub fn new_and_fixed_ids(&self) -> (HashSet<&'a str>, HashSet<&'a str>) {
        let fixed = self.tests.iter().filter(|(change, _)| *change == TestChange::Fixed);
        (
            self.new_tests.iter().map(|(test, _)| &*test.id).collect(),
            fixed.map(|(_, test)| &*test.id).collect(),
        )
    }

    fn status(&self, to_read: &[MarkedLines]) -> Status {
        if self.failures.iter().any(FailureReason::is_timeout) {
            Status::Timeout
        } else if !self.failures.is_empty() {
            Status::Failed
        } else if self.findings.iter().any(|it| !it.allowed) || to_read.iter().any(|it| !it.allowed)
        {
            Status::NeedsReview
        } else {
            Status::Verified
        }
    }

    /// A test that failed before is the patch's business if it runs the code that the patch changes.
    fn find_failing(&mut self, failing: &[&TestResult], evidence: &Evidence<'_>) {
        let old = self.tests.iter().filter(|(change, _)| *change == TestChange::Failing);
        let old: HashSet<&str> = old.map(|(_, test)| &*test.id).collect();
        let is_unnamed = |test: &&&TestResult| {
            old.contains(&*test.id) && !self.named_failures.contains(&*test.id)
        };
        let failing = Vec::from_iter(failing.iter().filter(is_unnamed));
        let Some(test) = failing.first() else { return };
        let message = match (test.name(), failing.len()) {
            (name, 1) => format!("`{name}` runs the changed code, and fails as it did before."),
            (name, count) => format!(
                "{count} tests, such as `{name}`, run the changed code and fail as they did before."
            ),
        };
        let mut finding = Finding::new(FindingKind::TestStillFails, message);
        if let Some((file, line)) =
            findings::locate(test, Side::New, evidence.changes, evidence.base_files)
        {
            finding = finding.at(&file, Side::New, line);
        }
        finding.allowed = evidence.circumstances.allow.contains(&Waiver::Finding(finding.kind));
        self.findings.push(finding);
    }

    fn names(&self, wanted: TestChange) -> Vec<String> {
        let tests = self.tests.iter().filter(|(change, _)| *change == wanted);
        tests.map(|(_, test)| test.name().to_owned()).collect()
    }

    pub fn into_verdict(mut self, marking: Marking<'_>, evidence: &Evidence<'_>) -> Verdict {
        self.find_failing(&marking.failing, evidence);
        let (failures, failure_kinds) = sentences_and_kinds(&self.failures);
        let (limits, limit_kinds) = sentences_and_kinds(&self.limits);
        let lines = LineCounts::of(&marking.marks);
        let to_read = Vec::from_iter(marking.marks.into_iter().filter(|it| it.mark.is_to_read()));
        Verdict {
            status: self.status(&to_read),
            headline: headline::of(&self, lines, evidence),
            rules: RuleSet::Marks,
            change_kind: self.kind,
            lines,
            to_read,
            new_tests: self
                .new_tests
                .iter()
                .take(MOST_NEW_TESTS)
                .map(|(_, test)| test.clone())
                .collect(),
            fail_to_pass: self.names(TestChange::Fixed),
            broken: self.names(TestChange::Broken),
            still_failing: self.names(TestChange::Failing),
            flaky: self.names(TestChange::Flaky),
            changed_tests: self
                .tests
                .iter()
                .map(|(change, test)| (test.id.clone(), *change))
                .collect(),
            findings: self.findings,
            failures,
            failure_kinds,
            limits,
            limit_kinds,
            setup_error: false,
            outage: false,
        }
    }
}

pub(super) fn sentences_and_kinds<R: fmt::Display>(reasons: &[R]) -> (Vec<String>, Vec<String>)
where
    for<'r> &'r R: Into<&'static str>,
{
    reasons.iter().map(|reason| (reason.to_string(), reason.into().to_owned())).unzip()
}
