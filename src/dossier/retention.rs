//! Which dossiers `gc` deletes, and why it keeps the others.

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use serde::Serialize;

use super::{BLOBS, Dossier, Store};
use crate::protocol::RunKind;

/// A run goes when it is past either limit, unless something holds it.
pub struct Retention {
    pub older_than: Option<Duration>,
    /// For the whole store.
    pub max_bytes: Option<u64>,
    /// The holds that do not count. [`Hold::Live`] always does.
    pub lifted: Vec<Hold>,
}

/// Why a run stays although it is past a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hold {
    Live,
    /// A damaged dossier counts as undecided.
    Undecided,
    /// Approved, and neither read from the working tree nor applied to it.
    Unapplied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    WithinLimits,
    Held(Hold),
    Delete,
}

pub struct Weighed {
    pub dossier: Dossier,
    pub bytes: u64,
    /// Since anything was last written to it.
    pub age: Duration,
    pub fate: Fate,
}

impl Store {
    /// Every run with its fate, oldest first. Nothing is deleted.
    pub fn weigh(&self, retention: &Retention) -> io::Result<Vec<Weighed>> {
        let mut runs: Vec<Weighed> = self.list()?.into_iter().rev().map(measure).collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.age));
        let mut total = runs.iter().fold(0, |sum: u64, run| sum.saturating_add(run.bytes));
        for run in &mut runs {
            let old = retention.older_than.is_some_and(|limit| run.age >= limit);
            if old || retention.max_bytes.is_some_and(|limit| total > limit) {
                let counts = |hold: &Hold| *hold == Hold::Live || !retention.lifted.contains(hold);
                run.fate = hold(&run.dossier).filter(counts).map_or(Fate::Delete, Fate::Held);
            }
            if run.fate == Fate::Delete {
                total = total.saturating_sub(run.bytes);
            }
        }
        Ok(runs)
    }
}

fn measure(dossier: Dossier) -> Weighed {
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
    let age = written.and_then(|at| SystemTime::now().duration_since(at).ok()).unwrap_or_default();
    Weighed { dossier, bytes, age, fate: Fate::WithinLimits }
}

fn hold(dossier: &Dossier) -> Option<Hold> {
    if dossier.is_live() {
        return Some(Hold::Live);
    }
    let Ok(summary) = dossier.summary() else { return Some(Hold::Undecided) };
    match summary.decision {
        None if summary.kind == RunKind::Trial && summary.status.is_some() => None,
        None => Some(Hold::Undecided),
        Some(_) => summary.awaits_apply().then_some(Hold::Unapplied),
    }
}
