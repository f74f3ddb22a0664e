//! What is added to a dossier after the verdict: hunk proof, comments and the human decision.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Which version of a changed file a line number refers to.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    Old,
    #[default]
    New,
}

/// What happened when one hunk was taken back and the reproducing tests ran again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "mark", rename_all = "kebab-case")]
pub enum ProofMark {
    /// These tests then failed. Empty when the runner gives only an exit code.
    Pinned {
        tests: Vec<String>,
    },
    NeededToBuild,
    /// No reproducing test noticed.
    Unproven,
    CommentOnly,
    /// The proof's time budget ran out, or it was cancelled.
    NotTried,
}

impl ProofMark {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Pinned { .. } => "pinned",
            Self::NeededToBuild => "needed to build",
            Self::Unproven => "unproven",
            Self::CommentOnly => "comment only",
            Self::NotTried => "not tried",
        }
    }
}

/// The proof of one run of changed lines. Starts count from 1; a length may be 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HunkProof {
    pub path: String,
    pub old_start: u32,
    pub old_lines: u32,
    pub new_start: u32,
    pub new_lines: u32,
    #[serde(flatten)]
    pub mark: ProofMark,
}

/// A reviewer's comment on a line, or on the whole file when `line` is `None`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    pub id: String,
    pub path: String,
    pub side: Side,
    pub line: Option<u32>,
    pub text: String,
    pub who: String,
    pub at: Timestamp,
}

/// The human's answer. Nothing converts a status or a tool approval into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Choice {
    Approved,
    Rejected,
}

impl Choice {
    pub fn name(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Rejected => "rejected",
        }
    }
}

/// What a decision is bound to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digests {
    pub base: String,
    pub patch: String,
    /// Of `manifest.json`, which holds the hash of every other sealed file.
    pub evidence: String,
}

/// One line of `decisions.jsonl`. The last one stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub decision: Choice,
    pub who: String,
    pub at: Timestamp,
    /// `console`, `terminal` or `scripted`.
    pub via: String,
    pub note: Option<String>,
    pub comments: Vec<Comment>,
    pub digests: Digests,
}
