//! Defines what a run was asked to judge, who made it, and which runs came before it.
//!
//! All of this is for people. None of it bears on a verdict.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The change that a user asks to have judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Target {
    /// The working tree, against `HEAD` or against its merge base with the revision `since`.
    WorkingTree {
        since: Option<String>,
    },
    Staged,
    Unstaged,
    /// A branch, a commit or a range. With `since`, it is judged from its merge base with that.
    Revision {
        name: String,
        since: Option<String>,
    },
    /// A pull request or a merge request of a remote.
    PullRequest {
        number: u32,
        remote: Option<String>,
        since: Option<String>,
    },
    /// A patch on top of the working tree. Its bytes are not stored here.
    Patch {
        name: String,
        #[serde(skip)]
        bytes: Vec<u8>,
    },
}

impl Target {
    /// Whether the working tree holds the patch.
    pub fn is_in_tree(&self) -> bool {
        matches!(self, Self::WorkingTree { .. } | Self::Unstaged)
    }
}

/// Where a patch came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// `None` if the run's own agent made the patch.
    pub target: Option<Target>,
    /// The patch has only the changes under these paths. Empty means all.
    pub paths: Vec<String>,
    /// The branch that the change is on, or the remote and the number of a pull request.
    pub branch: Option<String>,
    /// The same for a branch that was renamed, and different for a new one with an old name.
    pub branch_identity: Option<String>,
    /// The commit that was judged, or that the working tree was at.
    pub head: Option<String>,
    /// The newest of the commits that the change holds, newest first.
    pub commits: Vec<Commit>,
    pub commit_count: u32,
    pub part: Option<PartOfRun>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub author: String,
    /// When it was first written. Amending and rebasing keep this.
    pub at: Timestamp,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

impl Work {
    /// Each author once, newest first.
    pub fn authors(&self) -> Vec<String> {
        itertools::Itertools::unique(self.commits.iter().map(|it| it.author.clone())).collect()
    }
}

/// Says that a patch is what `--from` took of an earlier run's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartOfRun {
    /// The folders of the dossiers that it was cut from, from the whole patch on.
    pub sources: Vec<String>,
    /// Each file or hunk that was dropped on the way, as `path` or `path:line`.
    pub dropped: Vec<String>,
}

/// A run's place in its line of work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Round {
    /// How many rounds came before it.
    pub after: u32,
    /// The id of the first round. `None` if this is it.
    pub first: Option<String>,
    /// The folders of the earlier rounds' dossiers that were still stored, newest first.
    pub earlier: Vec<String>,
}

impl Round {
    /// Counts from 1.
    pub fn number(&self) -> u32 {
        self.after.saturating_add(1)
    }

    /// The id of the round before.
    pub fn previous(&self) -> Option<String> {
        self.earlier.first().map(|folder| run_id(folder).to_owned())
    }
}

/// The id of the run whose dossier has this folder.
pub fn run_id(folder: &str) -> &str {
    folder.rsplit('-').next().unwrap_or(folder)
}

/// What an agent that worked elsewhere has to say of its last turn. It is that agent's word alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    /// What the user asked, and what the agent said at the end. `None` is unknown.
    pub asked: Option<String>,
    pub said: Option<String>,
    /// The commands with which it ran tests, in order.
    pub commands: Vec<CommandRun>,
    /// Why some of this is unknown, as a sentence.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandRun {
    pub command: String,
    /// `None` unless the transcript states it, and it is that of the tests.
    pub exit_code: Option<i32>,
}

impl CommandRun {
    pub fn ending(&self) -> String {
        self.exit_code.map_or("exit unknown".to_owned(), |code| format!("exit {code}"))
    }
}
