//! Deletes the dossiers that are past the limits of `gc`, and says why it keeps the others.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::{BLOBS, Dossier, Store, Summary};
use crate::protocol::RunKind;

/// A run is deleted when it is past either limit, unless there is a reason to keep it.
pub struct Retention {
    pub older_than: Option<Duration>,
    /// For the whole store.
    pub max_bytes: Option<u64>,
    /// The reasons that do not count. [`KeepReason::Live`] always does.
    pub lifted: Vec<KeepReason>,
    pub dry_run: bool,
}

/// Why a run stays although it is past a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeepReason {
    Live,
    /// A damaged dossier counts as undecided.
    Undecided,
    /// The patch is approved, and neither the working tree nor git's history holds it.
    Unapplied,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GcAction {
    WithinLimits,
    Kept(KeepReason),
    Deleted,
    /// It could not be deleted, for this reason.
    Failed(String),
}

pub struct GcCandidate {
    pub dossier: Dossier,
    pub bytes: u64,
    /// When anything was last written to it.
    written: Option<SystemTime>,
    pub action: GcAction,
}

impl Store {
    /// Deletes what is past the limits, and returns every run, oldest first. `summary` must say
    /// where a run's patch is now.
    pub fn collect_garbage(
        &self,
        retention: &Retention,
        summary: impl Fn(&Dossier) -> io::Result<Summary>,
    ) -> io::Result<Vec<GcCandidate>> {
        let mut runs: Vec<GcCandidate> = self.list()?.into_iter().rev().map(measure).collect();
        runs.sort_by_key(|run| run.written);
        let mut total = runs.iter().fold(0, |sum: u64, run| sum.saturating_add(run.bytes));
        for run in &mut runs {
            let is_old = retention.older_than.is_some_and(|limit| run.age() >= limit);
            if !is_old && retention.max_bytes.is_none_or(|limit| total <= limit) {
                continue;
            }
            let counts = |reason: &KeepReason| {
                *reason == KeepReason::Live || !retention.lifted.contains(reason)
            };
            run.action = match keep_reason(&run.dossier, &summary).filter(counts) {
                Some(reason) => GcAction::Kept(reason),
                None if retention.dry_run => GcAction::Deleted,
                None => self.delete_unless_written(run),
            };
            if run.action == GcAction::Deleted {
                total = total.saturating_sub(run.bytes);
            }
        }
        Ok(runs)
    }

    /// Deciding, commenting and applying take the same lock, so a run that someone has written to
    /// since it was measured stays, and one that is deleted takes no further decision.
    fn delete_unless_written(&self, run: &GcCandidate) -> GcAction {
        let deleted = run.dossier.lock_folder(File::try_lock).and_then(|_lock| {
            let now = measure(run.dossier.clone());
            if (now.bytes, now.written) != (run.bytes, run.written) {
                return Ok(GcAction::WithinLimits);
            }
            self.delete(&run.dossier).map(|()| GcAction::Deleted)
        });
        deleted.unwrap_or_else(|error| match error.kind() {
            // Another `gc` got there first.
            io::ErrorKind::NotFound => GcAction::Deleted,
            _ => GcAction::Failed(error.to_string()),
        })
    }
}

impl GcCandidate {
    pub fn age(&self) -> Duration {
        self.written.and_then(|at| at.elapsed().ok()).unwrap_or_default()
    }
}

fn measure(dossier: Dossier) -> GcCandidate {
    let files = |dir: &Path| {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.metadata().ok()).filter(fs::Metadata::is_file)
    };
    let (mut bytes, mut written) = (0_u64, None);
    for file in files(dossier.dir()).chain(files(&dossier.dir().join(BLOBS))) {
        bytes = bytes.saturating_add(file.len());
        written = written.max(file.modified().ok());
    }
    let written = written.or_else(|| dossier.dir().metadata().ok()?.modified().ok());
    GcCandidate { dossier, bytes, written, action: GcAction::WithinLimits }
}

fn keep_reason(
    dossier: &Dossier,
    summary: impl Fn(&Dossier) -> io::Result<Summary>,
) -> Option<KeepReason> {
    if dossier.is_live() {
        return Some(KeepReason::Live);
    }
    let Ok(summary) = summary(dossier) else { return Some(KeepReason::Undecided) };
    match summary.decision {
        None if summary.kind == RunKind::Trial && summary.status.is_some() => None,
        None => Some(KeepReason::Undecided),
        Some(_) => summary.is_only_copy().then_some(KeepReason::Unapplied),
    }
}
