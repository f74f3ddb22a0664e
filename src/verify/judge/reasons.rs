//! The reasons for a verdict as types, and the one place where they become sentences.
//!
//! The rules collect a [`Conclusion`]. Its status follows from the kinds of its reasons, and the
//! [`Verdict`] that is stored has both each reason's kind and its sentence.

use std::fmt;

use crate::protocol::{Exit, Finding, FindingKind, Status, TestChange, TestResult, Verdict};
use crate::util::text::words;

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
    CheckFails {
        name: String,
        exit: Exit,
    },
    AcceptanceFails(Exit),
    AcceptanceShowsNoPass,
}

impl FailureReason {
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
                "The test command exits {} with the patch{}, but its report shows no failing test.",
                exit.code().unwrap_or_default(),
                before(as_before)
            ),
            Self::CommandFails { exit, as_before } => {
                write!(f, "The test command fails with the patch ({exit}){}.", before(as_before))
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
                write!(f, "Flaky, and failing before the patch too: {}.", words::some_of(names, 3))
            }
            Self::CrashingTestGuessed { name, exit } => write!(
                f,
                "Which test stops the runner without the source change ({exit}): `{name}` had no result, and is taken to be it."
            ),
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
                "Uncommitted changes inside {}: a nested repository is taken as it is.",
                words::some_of(paths, 5)
            ),
            Self::Sandbox(sentence) | Self::UnseenWork(sentence) => f.write_str(sentence),
        }
    }
}

/// All that the rules found.
#[derive(Default)]
pub(super) struct Conclusion<'a> {
    pub failures: Vec<FailureReason>,
    pub findings: Vec<Finding>,
    pub limits: Vec<Limit>,
    /// If a test is here twice, the later change is the one that describes it.
    pub tests: Vec<(TestChange, &'a TestResult)>,
}

impl Conclusion<'_> {
    fn status(&self) -> Status {
        if self.failures.iter().any(FailureReason::is_timeout) {
            Status::Timeout
        } else if !self.failures.is_empty() {
            Status::Failed
        } else if self.findings.iter().any(|finding| !finding.allowed) {
            Status::NeedsReview
        } else {
            Status::Verified
        }
    }

    fn names(&self, wanted: TestChange) -> Vec<String> {
        let tests = self.tests.iter().filter(|(change, _)| *change == wanted);
        tests.map(|(_, test)| test.name().to_owned()).collect()
    }

    /// `uncommitted` are the files that were judged with a branch, and are not part of it.
    pub fn into_verdict(self, uncommitted: &[String]) -> Verdict {
        let (failures, failure_kinds) = sentences_and_kinds(&self.failures);
        let (limits, limit_kinds) = sentences_and_kinds(&self.limits);
        Verdict {
            status: self.status(),
            headline: self.headline(uncommitted),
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
            ..Verdict::stopped(Status::Failed, "")
        }
    }

    fn headline(&self, uncommitted: &[String]) -> String {
        let (waived, open): (Vec<&Finding>, Vec<&Finding>) =
            self.findings.iter().partition(|finding| finding.allowed);
        let more = |count: usize, noun: &str| match count {
            0 | 1 => String::new(),
            _ => format!(" ({})", words::count(count - 1, noun)),
        };
        let count =
            |wanted: TestChange| self.tests.iter().filter(|(change, _)| *change == wanted).count();
        let is_fix_by_exit_code =
            self.limits.iter().any(|limit| matches!(limit, Limit::OnlyExitCodes))
                && !waived.iter().any(|finding| finding.kind == FindingKind::NothingReproduced);
        let mut headline = match (self.failures.first(), open.first(), count(TestChange::Fixed)) {
            (Some(failure), _, _) => {
                format!("{failure}{}", more(self.failures.len(), "more failure"))
            }
            (_, Some(finding), _) => {
                format!("{}{}", finding.message, more(open.len(), "more finding"))
            }
            (_, _, 0) if is_fix_by_exit_code => {
                "Fixes the failing test command; there were only exit codes to go by.".to_owned()
            }
            (_, _, 0) => "Nothing that passed before fails.".to_owned(),
            (_, _, fixed) => format!("Fixes {}.", words::count(fixed, "failing test")),
        };
        match count(TestChange::Failing) {
            0 => {}
            1 => headline += " 1 test failed before and still fails.",
            count => headline += &format!(" {count} tests failed before and still fail."),
        }
        if !waived.is_empty() {
            headline += &format!(" {} waived.", words::count(waived.len(), "finding"));
        }
        if !uncommitted.is_empty() {
            headline += &format!(
                " This includes uncommitted changes to {}.",
                words::some_of(uncommitted, 5)
            );
        }
        headline
    }
}

pub(super) fn sentences_and_kinds<R: fmt::Display>(reasons: &[R]) -> (Vec<String>, Vec<String>)
where
    for<'r> &'r R: Into<&'static str>,
{
    reasons.iter().map(|reason| (reason.to_string(), reason.into().to_owned())).unzip()
}
