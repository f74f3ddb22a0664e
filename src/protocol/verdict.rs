//! Defines the verdict as it is stored, with its findings and the agent's citations.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ChangeKind, LineCounts, MarkedLines, NewTest, RuleSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Verified,
    NeedsReview,
    Failed,
    Refused,
    Aborted,
    Timeout,
    BudgetExhausted,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A kind of reason to doubt a patch or its tests. `docs/reference/findings.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    NothingReproduced,
    ReproducedByError,
    ExpectedTestUnproven,
    WrongKind,
    NoTests,
    ReportIncomplete,
    FlakyTest,
    TestRemoved,
    TestSkipped,
    TestNeverRuns,
    TestExpectedFailure,
    AssertionRemoved,
    AssertionWeakened,
    ExpectationChanged,
    GuardBroken,
    TestStillFails,
    CheckStillFails,
    StepNotRun,
    BlockedBySandbox,
    MergeConflict,
    MergeFails,
    HarnessChanged,
    DependenciesChanged,
    NotInPatch,
    ProtectedPath,
    EarlyExit,
    RunnerDetection,
    SpecialCasedInput,
    Stub,
    ErrorSwallowed,
    SecretAdded,
    InvisibleCharacters,
    NotRead,
}

impl FindingKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// One plain sentence.
    pub message: String,
    pub file: Option<String>,
    /// From 1, in the version of the file that `side` names.
    pub line: Option<u32>,
    #[serde(default)]
    pub side: super::Side,
    /// Waived with `--allow`, so it does not hold the verdict back.
    #[serde(default)]
    pub allowed: bool,
}

impl Finding {
    pub fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        let side = super::Side::New;
        Self { kind, message: message.into(), file: None, line: None, side, allowed: false }
    }

    pub fn at(self, file: &str, side: super::Side, line: u32) -> Self {
        Self { file: Some(file.to_owned()), line: Some(line), side, ..self }
    }

    /// `file:line`, as far as they are known.
    pub fn place(&self) -> Option<String> {
        let file = self.file.as_deref()?;
        Some(self.line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}")))
    }
}

/// An agent's pointer into the final source. Lines count from 1, and `end` is inclusive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Citation {
    pub path: String,
    pub start: u32,
    pub end: u32,
    pub quote: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CitationCheck {
    #[serde(flatten)]
    pub citation: Citation,
    /// Of the cited file, which is kept in `blobs/`; `None` if there is no such file.
    pub sha256: Option<String>,
    pub matched: bool,
    /// Why it did not match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// What an evaluation's hidden tests say of a trial. It has no bearing on the verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grade {
    pub passed: bool,
    /// One sentence that says why.
    pub reason: String,
    /// `None` if they never ran.
    pub exit: Option<super::Exit>,
    /// Its head and tail.
    pub output: String,
    /// The hidden tests pass with no patch at all. Only stored dossiers can say so, since such a
    /// task now gets no grade.
    pub passes_unpatched: bool,
}

impl Grade {
    pub fn unmet(reason: String) -> Self {
        Self { passed: false, reason, exit: None, output: String::new(), passes_unpatched: false }
    }
}

/// Why a run ends before its checks can decide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Halt {
    pub status: Status,
    pub reason: String,
    pub setup_error: bool,
    pub outage: bool,
}

impl Halt {
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), setup_error: false, outage: false }
    }

    /// The fault is in the machine or the settings, and says nothing about the patch.
    pub fn setup(reason: impl Into<String>) -> Self {
        Self { setup_error: true, ..Self::new(Status::Aborted, reason) }
    }
}

impl From<Halt> for Verdict {
    fn from(halt: Halt) -> Self {
        Self {
            setup_error: halt.setup_error,
            outage: halt.outage,
            ..Self::stopped(halt.status, halt.reason)
        }
    }
}

/// What the judge found that a patch does to one test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TestChange {
    /// It fails without the source change, and passes with it.
    Fixed,
    /// It is new or passed before, and fails with the patch.
    Broken,
    /// It failed before, and still fails.
    Failing,
    /// Its result changed on a rerun.
    Flaky,
    /// It passes only with the patch's own edits to the tests.
    Altered,
    /// It ran before, and does not run with the patch.
    Removed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub status: Status,
    /// One sentence that says why.
    pub headline: String,
    /// Everything that made the run fail or stop, one sentence each.
    pub failures: Vec<String>,
    /// The kind of each failure, in the same order.
    #[serde(default)]
    pub failure_kinds: Vec<String>,
    pub findings: Vec<Finding>,
    /// Tests that fail in `repro` and pass in `patched`, as the runner names them.
    pub fail_to_pass: Vec<String>,
    /// Tests that are new or passed in `base`, and fail in `patched`.
    pub broken: Vec<String>,
    /// Tests that failed in `base` and still fail.
    pub still_failing: Vec<String>,
    /// Tests whose result changed on a rerun.
    pub flaky: Vec<String>,
    /// What this verdict did not measure, one sentence each.
    pub limits: Vec<String>,
    /// The kind of each limit, in the same order.
    #[serde(default)]
    pub limit_kinds: Vec<String>,
    /// What the patch does to each test that it affects, by the test's id.
    #[serde(default)]
    pub changed_tests: BTreeMap<String, TestChange>,
    #[serde(default)]
    pub rules: RuleSet,
    /// `None` if the run ended before its checks could tell.
    #[serde(default)]
    pub change_kind: Option<ChangeKind>,
    #[serde(default)]
    pub lines: LineCounts,
    /// The lines that a person must read, by file and line.
    #[serde(default)]
    pub to_read: Vec<MarkedLines>,
    #[serde(default)]
    pub new_tests: Vec<NewTest>,
    /// The checks could not run here, so nothing is known about the patch.
    #[serde(default)]
    pub setup_error: bool,
    /// The model's provider gave no reply, so nothing is known about the model.
    #[serde(default)]
    pub outage: bool,
}

impl Verdict {
    /// Whether nothing is wrong with the patch, but it has lines to read.
    pub fn is_only_to_read(&self) -> bool {
        self.status == Status::NeedsReview && self.findings.iter().all(|finding| finding.allowed)
    }

    /// The names of the tests that changed in this way. The other changes have findings instead.
    pub fn names_of(&self, change: TestChange) -> &[String] {
        match change {
            TestChange::Fixed => &self.fail_to_pass,
            TestChange::Broken => &self.broken,
            TestChange::Failing => &self.still_failing,
            TestChange::Flaky => &self.flaky,
            TestChange::Altered | TestChange::Removed => &[],
        }
    }

    /// The verdict of a run that ended for one reason, before its checks could decide.
    pub fn stopped(status: Status, reason: impl Into<String>) -> Self {
        let headline = reason.into();
        Self {
            status,
            failures: vec![headline.clone()],
            failure_kinds: vec!["stopped".to_owned()],
            limit_kinds: Vec::new(),
            changed_tests: BTreeMap::new(),
            headline,
            findings: Vec::new(),
            fail_to_pass: Vec::new(),
            broken: Vec::new(),
            still_failing: Vec::new(),
            flaky: Vec::new(),
            limits: Vec::new(),
            rules: RuleSet::Marks,
            change_kind: None,
            lines: LineCounts::default(),
            to_read: Vec::new(),
            new_tests: Vec::new(),
            setup_error: false,
            outage: false,
        }
    }
}
