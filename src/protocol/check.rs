//! Defines what the host records when it runs a command.

use serde::{Deserialize, Serialize};

/// Which source, tests and harness a check saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum View {
    /// Old source, old tests.
    Base,
    /// Old source, new tests.
    Repro,
    /// New source, new tests.
    Patched,
    /// New source, old tests.
    Guard,
    /// The patch, without what neither git nor the patch carries.
    Clone,
    /// The patch, merged into the branch that it is meant for.
    Merged,
    /// That branch as it is now.
    Tip,
    /// The agent's edits so far. Never evidence.
    Working,
}

impl View {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What a check is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckRole {
    /// The check named `tests`.
    Tests,
    /// A lint, a typecheck or any other configured check.
    Other,
    /// The host's own check, hidden from the agent.
    Acceptance,
}

/// How a command ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    #[strum(to_string = "exit {0}")]
    Code(i32),
    #[strum(to_string = "signal {0}")]
    Signal(i32),
    #[strum(to_string = "timed out")]
    Timeout,
    #[strum(to_string = "cancelled")]
    Cancelled,
    /// The program never ran, for this reason.
    #[strum(to_string = "not started: {0}")]
    NotStarted(String),
}

impl Exit {
    pub fn success(&self) -> bool {
        *self == Self::Code(0)
    }

    pub fn code(&self) -> Option<i32> {
        if let Self::Code(code) = self { Some(*code) } else { None }
    }

    pub fn signal(&self) -> Option<i32> {
        if let Self::Signal(signal) = self { Some(*signal) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    /// The test ran and failed.
    Failed,
    /// The test, or the file that holds it, could not be built, imported or set up.
    Error,
    Skipped,
    /// Marked as expected to fail (`xfail`, `todo`), whatever it then did.
    ExpectedFailure,
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    /// Identity across views: unique within one check, and free of indexes and line numbers.
    pub id: String,
    /// The name as the runner prints it, when that differs from `id`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub outcome: Outcome,
    /// Relative to the repository root, when the runner says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Why it did not pass, bounded.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// Why it failed. An expected failure has this only if it ran and did fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Box<Failure>>,
    /// It failed, and then passed when its runner tried it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retried: bool,
}

/// Why a test or a whole command failed, as its ecosystem read that from the runner's output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    /// What the code asked for by name and did not find.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<Missing>,
    /// For an error in set-up that several tests share, how the ids of those tests start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocks: Option<String>,
    /// The journal leaves this out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
}

/// What tells one failure from another, apart from all that differs between two runs of the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// A hash of each line that says what went wrong, sorted.
    pub complaints: Vec<u32>,
    /// The same with the lines' numbers left in, which may differ from run to run.
    pub details: Vec<u32>,
    /// The files and lines that it names.
    pub places: Vec<(String, u32)>,
}

impl Signature {
    /// The complaints that `earlier` did not have, or had less often.
    pub fn new_since(&self, earlier: &Self) -> Vec<u32> {
        let mut known = earlier.complaints.iter().peekable();
        let is_new = |complaint: &u32| {
            while known.next_if(|it| *it < complaint).is_some() {}
            known.next_if_eq(&complaint).is_none()
        };
        self.complaints.iter().copied().filter(is_new).collect()
    }

    /// The new complaints, and the new details. A detail counts only if it comes in every run.
    pub fn new_details_since(&self, earlier: &Self) -> Vec<u32> {
        let details = self.details.iter().copied().filter(|it| !earlier.details.contains(it));
        self.new_since(earlier).into_iter().chain(details).collect()
    }

    pub fn has(&self, hash: u32) -> bool {
        self.complaints.contains(&hash) || self.details.contains(&hash)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The code ran, and failed an assertion, raised or crashed.
    #[default]
    Ran,
    /// The code could not be built or imported.
    NotLoaded,
    /// The test passed, and its runner failed it because it was marked to fail.
    UnexpectedPass,
    /// A coverage tool failed the command.
    LowCoverage,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missing {
    pub kind: MissingKind,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MissingKind {
    /// The last part of what an import names.
    Import,
    /// An attribute or a method of an object or a module.
    Attribute,
    /// A keyword parameter of a function.
    Keyword,
    /// A variable, a function or a constant.
    Name,
    /// A package or a module, by its whole name.
    Package,
    Fixture,
    Program,
}

impl MissingKind {
    /// Whether source code defines things of this kind. The others are installed.
    pub fn is_identifier(self) -> bool {
        matches!(self, Self::Import | Self::Attribute | Self::Keyword | Self::Name)
    }
}

impl TestResult {
    pub fn missing(&self) -> &[Missing] {
        self.failure.as_ref().map_or(&[], |failure| &failure.missing)
    }

    pub fn signature(&self) -> Option<&Signature> {
        self.failure.as_ref()?.signature.as_ref()
    }

    pub fn name(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.id)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckStart {
    /// Numbers the checks of a run, from 1.
    pub check: u32,
    pub name: String,
    pub role: CheckRole,
    pub view: View,
    /// Other views with the same files, which this result stands for too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub same_as: Vec<View>,
    /// The command as configured.
    pub command: String,
    /// What was executed, with the flags that the host added.
    pub argv: Vec<String>,
    /// Whether this repeats an earlier check to catch flakiness.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rerun: bool,
    /// The digest of the experiment, which names its tree, its command and its tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub experiment: Option<String>,
}

impl CheckStart {
    /// The views that the check stands for, as in `patched = guard` or `repro (rerun)`.
    pub fn views(&self) -> String {
        let views = std::iter::once(&self.view).chain(&self.same_as).map(|view| view.name());
        views.collect::<Vec<&str>>().join(" = ") + if self.rerun { " (rerun)" } else { "" }
    }

    pub fn shows(&self, view: View) -> bool {
        self.view == view || self.same_as.contains(&view)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckEnd {
    pub check: u32,
    pub exit: Exit,
    pub duration_ms: u64,
    /// Size of the whole output, of which the journal keeps the head and the tail.
    pub output_bytes: u64,
    /// The runner whose report gave `tests`; `None` when there is only the exit code.
    pub runner: Option<String>,
    pub tests: Vec<TestResult>,
    /// The result is that of an earlier run of the very same experiment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
}

/// `3 passed, 1 failed`; empty when there is only the exit code.
pub fn tally(tests: &[TestResult]) -> String {
    let count =
        |wanted: &[Outcome]| tests.iter().filter(|test| wanted.contains(&test.outcome)).count();
    let parts = [
        (count(&[Outcome::Passed]), "passed"),
        (count(&[Outcome::Failed, Outcome::Error]), "failed"),
        (count(&[Outcome::Skipped, Outcome::ExpectedFailure]), "skipped"),
    ];
    let parts = parts.iter().filter(|(count, _)| *count > 0);
    parts.map(|(count, word)| format!("{count} {word}")).collect::<Vec<String>>().join(", ")
}
