//! Manages the folder that holds all of a user's dossiers. It finds one by its id or path, and
//! deletes those that are past the limits of `gc`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, DirEntry, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use color_eyre::eyre::{Result, eyre};
use jiff::Timestamp;
use serde::Serialize;

use super::journal::seal_abandoned;
use super::{BLOBS, Dossier, JOURNAL, Journal, MANIFEST, Summary, about, disk};
use crate::protocol::RunKind;
use crate::util::durable;
use crate::util::text::{self, words};

#[derive(Clone, Debug)]
pub struct Store {
    runs: PathBuf,
    /// An empty file for each run that is not sealed yet, so that recovery reads no other.
    /// A folder in it is a dossier on its way out.
    unsealed: PathBuf,
}

impl Store {
    pub fn new(data: &Path) -> Self {
        Self { runs: data.join("runs"), unsealed: data.join("unsealed") }
    }

    /// Makes the store if need be, and returns the folder in which dossiers appear.
    pub fn runs_dir(&self) -> io::Result<&Path> {
        for folder in [&self.runs, &self.unsealed] {
            durable::private_folder(folder).map_err(about(folder))?;
        }
        Ok(&self.runs)
    }

    /// Starts a dossier. Its name begins with the time, so that names sort by age.
    pub fn create(&self) -> io::Result<Journal> {
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%S%.6f");
        let name = format!("{time}-{}", text::random_id(12));
        let dir = self.runs_dir()?.join(&name);
        let marker = self.unsealed.join(&name);
        let create = || {
            // Recovery must not take a run that is just starting for one that died.
            let _turn = self.take_turn(File::try_lock_shared);
            fs::write(&marker, "")?;
            fs::create_dir_all(dir.join(BLOBS))?;
            Journal::resume(Dossier::at(&dir), marker.clone(), &[], &[])
        };
        create().map_err(about(&dir))
    }

    /// Every dossier, newest first, and then any that was put here under another name. None of
    /// them is opened.
    pub fn list(&self) -> io::Result<Vec<Dossier>> {
        let entries = match fs::read_dir(&self.runs) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(about(&self.runs))?,
        };
        let mut names: Vec<(bool, OsString)> = entries
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()))
            .map(|entry| entry.file_name())
            .map(|name| (is_dated(name.as_encoded_bytes()), name))
            .filter(|(dated, name)| *dated || holds_dossier(&self.runs.join(name)))
            .collect();
        names.sort_unstable_by(|a, b| b.cmp(a));
        Ok(names.into_iter().map(|(_, name)| Dossier::at(self.runs.join(name))).collect())
    }

    /// The dossier that an id, a unique start of one, or a path names.
    pub fn find(&self, name: &str) -> Result<Dossier> {
        let all = if name.contains('/') { Vec::new() } else { self.list()? };
        let is_meant = |dossier: &&Dossier| !name.is_empty() && dossier.id().starts_with(name);
        let found: Vec<&Dossier> = all.iter().filter(is_meant).collect();
        match found[..] {
            [only] => Ok(only.clone()),
            [] => self.at_path(Path::new(name)).ok_or_else(|| {
                eyre!("no run or dossier is named `{name}`; `patch-desk list` shows the runs")
            }),
            _ => {
                let ids: Vec<&str> = found.iter().map(|dossier| dossier.id()).collect();
                Err(eyre!("`{name}` could be {}; give more of the id", words::some_of(&ids, 5)))
            }
        }
    }

    /// Seals, as `aborted`, every journal whose host died.
    pub fn recover(&self) {
        let dossier = |marker: &DirEntry| Dossier::at(self.runs.join(marker.file_name()));
        let abandoned = |marker: &DirEntry| marker.path().exists() && !dossier(marker).is_live();
        // A journal that another process is sealing looks live, so wait until none is.
        let looking = self.take_turn(File::try_lock_shared);
        let markers = fs::read_dir(&self.unsealed).into_iter().flatten().flatten();
        let markers: Vec<DirEntry> = markers.filter(abandoned).collect();
        drop(looking);
        if markers.is_empty() {
            return;
        }
        let Ok(_turn) = self.take_turn(File::try_lock) else { return };
        for marker in markers.into_iter().filter(abandoned) {
            // What fails now, on a full disk say, is tried again at the next start.
            _ = match marker.path() {
                path if path.is_dir() => fs::remove_dir_all(path),
                path => seal_abandoned(&dossier(&marker), path),
            };
        }
    }

    /// Takes a dossier out of the store in one step, so that a crash leaves no half of one.
    fn delete(&self, dossier: &Dossier) -> io::Result<()> {
        self.runs_dir()?;
        let doomed = self.unsealed.join(format!("deleted-{}", text::random_id(12)));
        match fs::rename(dossier.dir(), &doomed).and_then(|()| fs::remove_dir_all(&doomed)) {
            // Another `gc`, or recovery, got there first.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            deleted => deleted.map_err(about(dossier.dir())),
        }
    }

    fn take_turn(&self, lock: fn(&File) -> Result<(), TryLockError>) -> io::Result<File> {
        let folder = File::open(&self.unsealed)?;
        disk::lock(&folder, lock).map(|()| folder)
    }

    /// A dossier's folder, or a file in one.
    fn at_path(&self, path: &Path) -> Option<Dossier> {
        let path = path.canonicalize().ok()?;
        let dir = if path.is_file() { path.parent()? } else { &path };
        let is_copy = dir.parent() != self.runs.canonicalize().ok().as_deref();
        holds_dossier(dir).then(|| Dossier { dir: dir.to_owned(), is_copy })
    }
}

/// Whether a name starts as [`Store::create`] makes it.
fn is_dated(name: &[u8]) -> bool {
    name.get(8) == Some(&b'T') && name[..8].iter().all(u8::is_ascii_digit)
}

pub(super) fn holds_dossier(dir: &Path) -> bool {
    [JOURNAL, MANIFEST].iter().any(|name| dir.join(name).exists())
}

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
        let reasons = keep_reasons(&runs, summary);
        let mut total = runs.iter().fold(0, |sum: u64, run| sum.saturating_add(run.bytes));
        for run in &mut runs {
            let is_old = retention.older_than.is_some_and(|limit| run.age() >= limit);
            if !is_old && retention.max_bytes.is_none_or(|limit| total <= limit) {
                continue;
            }
            let counts = |reason: &KeepReason| {
                *reason == KeepReason::Live || !retention.lifted.contains(reason)
            };
            run.action = match reasons(&run.dossier).filter(counts) {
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

/// An earlier round holds comments and dropped parts that the newest needs, so it stays while that does.
fn keep_reasons<F: Fn(&Dossier) -> io::Result<Summary>>(
    runs: &[GcCandidate],
    summary: F,
) -> impl Fn(&Dossier) -> Option<KeepReason> + use<F> {
    let mut newest: HashMap<String, Dossier> = HashMap::new();
    for GcCandidate { dossier, .. } in runs {
        if let Some(first) = dossier.summary().ok().and_then(|summary| summary.first_round) {
            let known = newest.entry(first).or_insert_with(|| dossier.clone());
            if known.folder() < dossier.folder() {
                known.clone_from(dossier);
            }
        }
    }
    move |dossier| {
        let own = keep_reason(dossier, &summary);
        let about = dossier.summary().ok();
        let later = about.as_ref().and_then(|it| newest.get(it.line_of_work()));
        // Nobody is expected to decide on each stop of an agent.
        let is_hooks = about.as_ref().is_some_and(|it| it.hook.is_some());
        match later.filter(|later| *later != dossier) {
            Some(later) => own
                .filter(|it| *it != KeepReason::Undecided || !is_hooks)
                .or_else(|| keep_reason(later, &summary).filter(|_| later.dir().exists())),
            None => own,
        }
    }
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
