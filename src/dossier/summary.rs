//! Sums up a run in one row. For a sealed run it reads `run.json`, and does not fold the journal.

use std::collections::HashSet;
use std::io;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::store::holds_dossier;
use super::{APPLIED, Dossier, FORMAT, HOOK, RUN, about, disk};
use crate::protocol::{Choice, LineCounts, Presence, RunKind, RunState, Status, Target, Verdict};
use crate::util::text::words;
use crate::util::versioned;

/// Where a run stands for its reviewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Live,
    Awaiting,
    Decided(Choice),
    /// It has ended, and waits for nobody: it is a trial or a demo, has a later round, could not be
    /// checked, or was stopped before any edit.
    Ended,
}

/// Which repository a run belongs to, as far as its dossier tells.
pub enum Origin {
    /// Nothing has been recorded yet.
    NotStarted,
    Damaged,
    /// The fields are those of [`crate::protocol::Setup`].
    Known {
        repo: String,
        project: Option<String>,
        kind: RunKind,
    },
}

/// The head of `run.json`, and the decision.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub format: u32,
    pub run: String,
    pub kind: RunKind,
    pub title: String,
    pub repo: String,
    /// `None` until the verdict.
    pub status: Option<Status>,
    pub headline: String,
    pub started: Option<Timestamp>,
    /// SHA-256 of `patch.diff`.
    pub digest: String,
    pub files: u32,
    pub added: u32,
    pub removed: u32,
    #[serde(default)]
    pub setup_error: bool,
    /// The patch was read from the working tree.
    #[serde(default)]
    pub in_tree: bool,
    /// The patch was read from commits or from the index.
    #[serde(default)]
    pub in_git: bool,
    #[serde(default)]
    pub lines: LineCounts,
    /// Nothing is wrong with the patch, but it has lines to read.
    #[serde(default)]
    pub only_to_read: bool,
    /// The id of the round before, and of the first.
    #[serde(default)]
    pub previous: Option<String>,
    #[serde(default)]
    pub first_round: Option<String>,
    /// The number of this round, from 1. Older dossiers have none.
    #[serde(default)]
    pub round: u32,
    #[serde(default)]
    pub branch: Option<String>,
    #[serde(default)]
    pub authors: Vec<String>,
    /// The messages of the commits, newest first.
    #[serde(default)]
    pub messages: Vec<String>,
    /// The agent whose stop hook started the run.
    #[serde(default)]
    pub hook: Option<String>,
    /// Whether that hook's last answer sent the agent back. `None` until it has answered.
    #[serde(skip)]
    pub sent_back: Option<bool>,
    /// It has a later round. `false` until someone has looked for one.
    #[serde(skip)]
    pub superseded: bool,
    #[serde(skip)]
    pub decision: Option<Choice>,
    /// It has been put in a working tree, by `apply` or otherwise.
    #[serde(skip)]
    pub applied: bool,
    /// `None` until someone has looked at the working tree.
    #[serde(skip)]
    pub presence: Option<Presence>,
}

impl Summary {
    pub fn of(state: &RunState) -> Self {
        let (patch, verdict) = (state.patch.as_ref(), state.verdict.as_ref());
        let (round, work) = (&state.setup.round, &state.setup.work);
        let (added, removed) = patch.map(|patch| patch.size()).unwrap_or_default();
        Self {
            format: FORMAT,
            run: state.setup.run.clone(),
            kind: state.setup.kind,
            title: state.setup.title.clone(),
            repo: state.setup.repo.clone(),
            status: verdict.map(|verdict| verdict.status),
            headline: verdict.map(|verdict| verdict.headline.clone()).unwrap_or_default(),
            started: state.started,
            digest: state.patch_digest(),
            files: patch.map_or(0, |patch| patch.files.len() as u32),
            added,
            removed,
            setup_error: verdict.is_some_and(|verdict| verdict.setup_error),
            in_tree: state.setup.in_tree,
            in_git: work.part.is_none()
                && matches!(
                    work.target,
                    Some(Target::Revision { .. } | Target::PullRequest { .. } | Target::Staged)
                ),
            lines: verdict.map(|verdict| verdict.lines).unwrap_or_default(),
            only_to_read: verdict.is_some_and(Verdict::is_only_to_read),
            previous: round.previous(),
            first_round: round.first.clone(),
            round: round.number(),
            branch: work.branch.clone(),
            hook: state.setup.hook.clone(),
            authors: work.authors(),
            messages: work.commits.iter().map(|commit| commit.message.clone()).collect(),
            ..Self::default()
        }
    }

    /// What all rounds of its line of work share.
    pub fn line_of_work(&self) -> &str {
        self.first_round.as_ref().unwrap_or(&self.run)
    }

    /// A patch made elsewhere that the tree holds was applied, even if nothing recorded that. A branch
    /// that it holds is only checked out.
    pub fn set_presence(&mut self, presence: Option<Presence>) {
        self.applied |= presence == Some(Presence::InTree) && !self.in_tree && !self.in_git;
        self.presence = presence;
    }

    /// Whether it is approved, and the dossier may be its only copy. A demo's patch is nobody's.
    pub fn is_only_copy(&self) -> bool {
        let is_elsewhere = matches!(self.presence, Some(Presence::InTree | Presence::Committed));
        let is_wanted = self.decision == Some(Choice::Approved) && self.kind != RunKind::Demo;
        is_wanted && self.files > 0 && !is_elsewhere
    }

    /// Whether `apply` is the next step.
    pub fn awaits_apply(&self) -> bool {
        let applies = matches!(self.presence, Some(Presence::Missing { applies: true, .. }));
        self.is_only_copy() && (applies || !self.in_tree && !self.applied)
    }

    /// Of a patch that was in the working tree, the files that are no longer as it left them.
    pub fn changed_files(&self) -> &[String] {
        let was_there = (self.in_tree || self.applied) && self.kind != RunKind::Demo;
        self.presence.as_ref().filter(|_| was_there).map_or(&[], Presence::differing_files)
    }

    /// The decision in a word or two, with what has become of the patch where that differs.
    pub fn standing(&self) -> Option<&'static str> {
        let is_in_tree = self.presence == Some(Presence::InTree);
        Some(match self.decision? {
            Choice::Approved if !self.changed_files().is_empty() => "approved, tree differs",
            Choice::Approved if self.applied => "applied",
            Choice::Rejected if self.applied && is_in_tree => "rejected, in tree",
            choice => choice.name(),
        })
    }

    /// Says that the tree and the judged patch differ, or that a rejected patch is still applied.
    pub fn tree_warning(&self) -> Option<String> {
        let changed = self.changed_files();
        if self.decision == Some(Choice::Rejected) {
            let is_applied = self.applied && self.presence == Some(Presence::InTree);
            let warning =
                "This patch was applied before it was rejected, and is still in the tree.";
            return is_applied.then(|| warning.to_owned());
        }
        let approval = if self.decision.is_some() { "The" } else { "An" };
        (!changed.is_empty()).then(|| {
            format!(
                "The working tree no longer holds this patch: {} changed since. {approval} \
                 approval covers the patch as it was judged, and does not count for the tree.",
                words::some_of(changed, 5)
            )
        })
    }

    pub fn stage(&self) -> Stage {
        match (self.decision, self.status) {
            (Some(choice), _) => Stage::Decided(choice),
            (None, Some(_)) if [RunKind::Trial, RunKind::Demo].contains(&self.kind) => Stage::Ended,
            (None, Some(_)) if self.superseded => Stage::Ended,
            (None, Some(Status::Aborted)) if self.files == 0 || self.setup_error => Stage::Ended,
            (None, Some(_)) => Stage::Awaiting,
            (None, None) => Stage::Live,
        }
    }
}

/// The lines of work that have been met, in a pass over runs from the newest on.
#[derive(Default)]
pub struct Lines(HashSet<String>);

impl Lines {
    /// Returns the summary, which now says whether a later round was met.
    pub fn meet(&mut self, summary: Summary) -> Summary {
        let superseded = self.0.contains(summary.line_of_work());
        self.0.extend(summary.first_round.clone());
        Summary { superseded, ..summary }
    }
}

impl Dossier {
    /// The run as it may be shown: a verdict counts only once the dossier is sealed.
    pub fn settled_state(&self) -> io::Result<RunState> {
        let mut state = self.state()?;
        state.verdict = state.verdict.filter(|_| state.completion.is_some());
        Ok(state)
    }

    pub fn was_applied(&self) -> bool {
        self.dir().join(APPLIED).exists()
    }

    /// The working trees that `apply` has written this patch to.
    pub fn applied_to(&self) -> Vec<String> {
        let lines: Vec<serde_json::Value> = self.read_side(APPLIED).unwrap_or_default();
        lines.iter().filter_map(|line| line["repo"].as_str()).map(str::to_owned).collect()
    }

    pub fn origin(&self) -> Origin {
        if let Ok(setup) = self.setup() {
            return Origin::Known { repo: setup.repo, project: setup.project, kind: setup.kind };
        }
        match self.summary() {
            Ok(Summary { repo, kind, .. }) if !repo.is_empty() => {
                Origin::Known { repo, project: None, kind }
            }
            _ if self.is_live() || !holds_dossier(self.dir()) => Origin::NotStarted,
            _ => Origin::Damaged,
        }
    }

    /// Fails if the dossier is damaged, with the file and the cause.
    pub fn summary(&self) -> io::Result<Summary> {
        let path = self.dir().join(RUN);
        let mut summary = match disk::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Summary::of(&self.settled_state()?)
            }
            read => read
                .and_then(|bytes| Ok(serde_json::from_slice::<Summary>(&bytes)?))
                .and_then(|summary| versioned::check(summary.format, FORMAT).map(|()| summary))
                .map_err(about(&path))?,
        };
        if summary.run.is_empty() {
            summary.run = self.id().to_owned();
        }
        summary.decision = self.decisions()?.last().map(|decision| decision.decision);
        summary.applied = summary.decision.is_some() && self.was_applied();
        if summary.hook.is_some() {
            let answers: Vec<serde_json::Value> = self.read_side(HOOK).unwrap_or_default();
            summary.sent_back = answers.last().and_then(|answer| answer["sent_back"].as_bool());
        }
        Ok(summary)
    }
}
