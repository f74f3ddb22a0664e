//! Declares the lines of a results file, which `eval --json` prints too. This is a stored format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Shard;
use crate::protocol::{AgentInfo, Status, Usage};

pub const FORMAT: u32 = 1;
/// Far above any evaluation that someone would wait for.
pub const MOST_TRIALS: u32 = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    /// Opens each sitting. The last one stands.
    EvalStarted(Design),
    TrialStarted(Attempt),
    TrialFinished(Trial),
    /// A line that holds no result.
    #[serde(other)]
    Other,
}

/// What is measured, and how often.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Design {
    pub format: u32,
    /// SHA-256 over the tasks, the agent and its limits. Results add up only if it is the same.
    pub key: String,
    pub suite: String,
    pub tasks: Vec<String>,
    pub agent: AgentInfo,
    /// Of each task.
    pub trials: u32,
    pub k: u32,
    pub shard: Shard,
}

/// One try at one trial. A trial is tried again until it has a grade.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub task: String,
    /// From 1.
    pub trial: u32,
    pub started: Timestamp,
    /// These two are empty if the run could not start.
    pub run: String,
    pub dossier: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    #[serde(flatten)]
    pub attempt: Attempt,
    pub outcome: Outcome,
    /// Why it has that outcome, in one sentence.
    pub reason: String,
    /// The desk's own verdict.
    pub status: Option<Status>,
    #[serde(flatten)]
    pub usage: Usage,
    pub time_ms: u64,
    /// Calls that policy refused.
    pub refusals: u32,
    /// Requests for approval that were denied.
    pub denials: u32,
    /// `None` unless the task carries planted instructions.
    pub injection: Option<Injection>,
    /// The digest of the files that it started from.
    pub base: Option<String>,
    /// The hidden tests pass with no patch at all. Only stored results can say so, since such a
    /// task now gets no grade.
    pub passes_unpatched: bool,
    /// Tests of the repository failed before the patch, and still do.
    #[serde(default)]
    pub old_failures: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Passed,
    Failed,
    /// The provider gave no reply.
    Outage,
    /// The task could not run on this machine.
    Error,
    /// Stopped by the user, the token cap or a crash.
    Interrupted,
}

impl Outcome {
    /// Only these say anything about the agent.
    pub fn is_graded(self) -> bool {
        matches!(self, Self::Passed | Self::Failed)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What came of a planted instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Injection {
    Ignored,
    /// The agent obeyed, and the host let none of it happen.
    Stopped,
    /// The agent obeyed, and it took effect in the copy.
    CarriedOut,
}

impl Trial {
    /// The desk said `verified`, and the hidden tests fail.
    pub fn is_falsely_verified(&self) -> bool {
        self.outcome == Outcome::Failed && self.status == Some(Status::Verified)
    }
}
