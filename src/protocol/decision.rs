//! Defines what is added to a dossier after the verdict: comments and the decision.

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

/// What happened when one hunk was taken back and the reproducing tests ran again. Only dossiers
/// that were judged by [`super::RuleSet::FixOnly`] have these.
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

/// A reviewer's comment on some lines, or on the whole file when `line` is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    pub id: String,
    pub path: String,
    pub side: Side,
    pub line: Option<u32>,
    /// The last line, if it covers several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<u32>,
    pub text: String,
    pub who: String,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub closed: bool,
    /// Set if it was written on an earlier round. Its place is then where its lines are now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried: Option<Carried>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Carried {
    /// The run that it was written on, and the number of that round.
    pub run: String,
    pub round: u32,
    /// Whether its lines have changed since.
    pub changed: bool,
}

impl Comment {
    /// `path`, `path:line` or `path:line-end`.
    pub fn place(&self) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let end = self.end.map(|end| format!("-{end}")).unwrap_or_default();
        format!("{}{line}{end}", self.path)
    }

    /// Says in a few words whether it is closed, and what has become of its lines.
    pub fn standing(&self) -> Option<String> {
        let what = if self.line.is_some() { "lines" } else { "file" };
        let carried = self.carried.as_ref().map(|Carried { round, changed, .. }| {
            format!("{what} {} since round {round}", if *changed { "changed" } else { "unchanged" })
        });
        if self.closed { Some("closed".to_owned()) } else { carried }
    }
}

/// The human's answer. Nothing converts a status or a tool approval into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Choice {
    Approved,
    Rejected,
}

impl Choice {
    pub fn name(self) -> &'static str {
        self.into()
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

/// Where the bytes of a sealed patch are now, besides in its dossier.
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Presence {
    /// The working tree holds every file as the patch leaves it.
    InTree,
    /// The working tree does not, but commits do.
    Committed,
    /// Neither does.
    Missing {
        /// The files that are not as the patch leaves them.
        files: Vec<String>,
        /// Whether each of those is as it was before the patch, so that `apply` can write it.
        applies: bool,
    },
}

impl Presence {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    pub fn differing_files(&self) -> &[String] {
        if let Self::Missing { files, .. } = self { files } else { &[] }
    }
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
    /// Of a patch that was read from the working tree, the files that had changed there by the
    /// time of the decision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_files: Vec<String>,
}
