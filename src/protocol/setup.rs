//! Defines what is fixed when a run starts, such as its checks, budgets and kind of sandbox.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ChangeKind, CheckRole, Mode, Round, Target, Waiver, Work};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunKind {
    /// An agent works on a bug report.
    #[default]
    Run,
    /// A ready patch is judged.
    Verify,
    /// A bundled scenario.
    Demo,
    /// One of an evaluation's runs, which awaits no decision.
    Trial,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentInfo {
    /// `built-in`, or the name of an outside agent.
    pub name: String,
    pub model: String,
    /// The replies come from a script, not from a model.
    pub scripted: bool,
    #[serde(default)]
    pub version: Option<String>,
    /// It kept tools of its own, so not every call was gated.
    #[serde(default)]
    pub own_tools: bool,
    /// It had the user's login and the network.
    #[serde(default)]
    pub lent_login: bool,
}

/// The name of the host's own agent loop.
pub const BUILT_IN: &str = "built-in";

impl AgentInfo {
    /// The model, after the agent's name if that is an outside one.
    pub fn label(&self) -> String {
        match self.name.as_str() {
            BUILT_IN => self.model.clone(),
            name => format!("{name} with {}", self.model),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckInfo {
    pub name: String,
    pub role: CheckRole,
    pub command: String,
    /// Where the command came from: `--test`, a config file, or the file it was detected in.
    pub origin: String,
}

/// The limits of one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budgets {
    /// Requests to the model, retries included.
    pub requests: u32,
    pub turns: u32,
    pub tool_calls: u32,
    /// Input and output tokens, summed over all requests.
    pub tokens: u64,
    pub time_ms: u64,
    pub check_time_ms: u64,
    pub proof_time_ms: u64,
    /// The largest file that an agent may read or write.
    pub file_bytes: u64,
    /// How much of one check's output is kept.
    pub output_bytes: u64,
    pub journal_bytes: u64,
    pub dossier_bytes: u64,
}

impl Default for Budgets {
    fn default() -> Self {
        const MINUTE: u64 = 60_000;
        const MIB: u64 = 1 << 20;
        Self {
            requests: 300,
            turns: 150,
            tool_calls: 500,
            tokens: 10_000_000,
            time_ms: 60 * MINUTE,
            check_time_ms: 15 * MINUTE,
            proof_time_ms: 5 * MINUTE,
            file_bytes: 4 * MIB,
            output_bytes: 128 << 10,
            journal_bytes: 128 * MIB,
            dossier_bytes: 512 * MIB,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// The version of the dossier's format.
    pub format: u32,
    pub run: String,
    pub kind: RunKind,
    /// One line, for lists.
    pub title: String,
    /// The bug report; empty for `verify`.
    pub report: String,
    /// The repository's absolute path.
    pub repo: String,
    /// The git folder that all worktrees of the repository share. A demo has that of the
    /// repository in which it was started.
    pub project: Option<String>,
    /// The patch was read from the working tree, so it needs no applying there.
    pub in_tree: bool,
    pub agent: Option<AgentInfo>,
    pub sandbox: Tier,
    pub checks: Vec<CheckInfo>,
    /// Patterns that the agent may edit; `None` is all but the protected paths.
    pub edit: Option<Vec<String>>,
    pub protected: Vec<String>,
    pub expect: Vec<String>,
    /// The kind of change that was asked for. `None` is any.
    pub wanted_kind: Option<ChangeKind>,
    pub allow: Vec<Waiver>,
    pub budgets: Budgets,
    /// Versions of Patch Desk and the tools that it ran.
    pub versions: BTreeMap<String, String>,
    /// Whether probes and mutants were used to mark the changed lines.
    pub prove: bool,
    /// The mode at the start. The fold keeps it, and the agent's model, up to date.
    pub approvals: Mode,
    /// Whether the agent has `run_command`.
    pub shell: bool,
    pub link: Option<Link>,
    pub recipe: Recipe,
    /// The agent whose stop hook started the run.
    pub hook: Option<String>,
    pub work: Work,
    pub round: Round,
}

impl Setup {
    /// Whether an acceptance check has hidden files. The checks see git's history, from which a test
    /// could print those, so what tests print must then reach no agent.
    pub fn hides_files(&self) -> bool {
        self.checks.iter().any(|check| check.role == CheckRole::Acceptance)
    }

    /// Whether `apply` has dropped parts to take out of the working tree that the patch came from.
    pub fn takes_out_of_tree(&self) -> bool {
        let has_dropped = self.work.part.as_ref().is_some_and(|part| !part.dropped.is_empty());
        let is_local = |target: &Target| target.is_in_tree() || *target == Target::Staged;
        has_dropped && self.work.target.as_ref().is_some_and(is_local)
    }

    /// Says where the dropped parts stay even after `apply`, which writes nothing of git's.
    pub fn where_dropped_parts_stay(&self) -> Option<&'static str> {
        self.work.part.as_ref().filter(|part| !part.dropped.is_empty())?;
        match self.work.target.as_ref()? {
            Target::Staged => Some(
                "The index still has the dropped parts, so stage those files again before you commit.",
            ),
            Target::Revision { .. } | Target::PullRequest { .. } => {
                Some("Its commits still have the dropped parts, and so has any checkout of them.")
            }
            _ => None,
        }
    }
}

/// The earlier run that this one takes up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub run: String,
    pub kind: LinkKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LinkKind {
    /// From the base again, knowing why the earlier run did not pass.
    Retry,
    /// From the earlier run's partial patch, with new budgets.
    Continue,
}

/// The flags that a linked run starts from. None of them loosens the sandbox or approvals.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub test: Option<String>,
    pub config: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub script: Option<String>,
    pub scenario: Option<String>,
    /// What `--allow` waived.
    pub allow: Vec<Waiver>,
}

/// The tree that the patch applies to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BaseInfo {
    /// The commit that the base is, or that it was checked out from.
    pub revision: Option<String>,
    /// SHA-256 over the mode, SHA-256 and path of every file.
    pub digest: String,
    pub files: u64,
    pub bytes: u64,
    /// Ignored and untracked files that look like secrets and are hidden from checks.
    pub hidden: Vec<String>,
}

/// How project code is contained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Tier {
    // A run tries them in this order.
    Namespaces,
    Landlock,
    Seatbelt,
    #[default]
    None,
}

impl Tier {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
