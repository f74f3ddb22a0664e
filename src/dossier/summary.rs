//! A run in one row, read without folding its journal once it is sealed.

use std::io;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{APPLIED, Dossier, FORMAT, RUN, about, check_format, disk};
use crate::protocol::{Choice, RunKind, RunState, Status};

/// Where a run stands for its reviewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Live,
    Awaiting,
    Decided(Choice),
    /// It has ended, and there is nothing to decide: it is a trial, could not be checked, or was
    /// stopped before any edit.
    Ended,
}

/// The head of `run.json`, and the decision.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    #[serde(skip)]
    pub decision: Option<Choice>,
    /// `apply` has put it in a working tree.
    #[serde(skip)]
    pub applied: bool,
}

impl Summary {
    pub fn of(state: &RunState) -> Self {
        let patch = state.patch.as_ref();
        let (added, removed) = patch.map(|patch| patch.size()).unwrap_or_default();
        Self {
            format: FORMAT,
            run: state.setup.run.clone(),
            kind: state.setup.kind,
            title: state.setup.title.clone(),
            repo: state.setup.repo.clone(),
            status: state.verdict.as_ref().map(|verdict| verdict.status),
            headline: state.verdict.as_ref().map(|it| it.headline.clone()).unwrap_or_default(),
            started: state.started,
            digest: state.patch_digest(),
            files: patch.map_or(0, |patch| patch.files.len() as u32),
            added,
            removed,
            setup_error: state.verdict.as_ref().is_some_and(|it| it.setup_error),
            in_tree: state.setup.in_tree,
            decision: None,
            applied: false,
        }
    }

    /// Whether `apply` is the next step. A demo's repository is nobody's working tree.
    pub fn awaits_apply(&self) -> bool {
        let is_elsewhere = self.files > 0 && !self.in_tree && !self.applied;
        self.decision == Some(Choice::Approved) && is_elsewhere && self.kind != RunKind::Demo
    }

    /// The decision in a word, or `applied` once an approval has been acted on.
    pub fn standing(&self) -> Option<&'static str> {
        let applied = self.applied && self.decision == Some(Choice::Approved);
        self.decision.map(|choice| if applied { "applied" } else { choice.name() })
    }

    pub fn stage(&self) -> Stage {
        match (self.decision, self.status) {
            (Some(choice), _) => Stage::Decided(choice),
            (None, Some(_)) if self.kind == RunKind::Trial => Stage::Ended,
            (None, Some(Status::Aborted)) if self.files == 0 || self.setup_error => Stage::Ended,
            (None, Some(_)) => Stage::Awaiting,
            (None, None) => Stage::Live,
        }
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

    /// Fails if the dossier is damaged, with the file and the cause.
    pub fn summary(&self) -> io::Result<Summary> {
        let path = self.dir().join(RUN);
        let mut summary = match disk::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Summary::of(&self.settled_state()?)
            }
            read => read
                .and_then(|bytes| Ok(serde_json::from_slice::<Summary>(&bytes)?))
                .and_then(|summary| check_format(summary.format).map(|()| summary))
                .map_err(about(&path))?,
        };
        if summary.run.is_empty() {
            summary.run = self.id().to_owned();
        }
        summary.decision = self.decisions()?.last().map(|decision| decision.decision);
        summary.applied = summary.decision.is_some() && self.was_applied();
        Ok(summary)
    }
}
