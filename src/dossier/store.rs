//! Manages the folder that holds all of a user's dossiers, and finds one by its id or path.

use std::ffi::OsString;
use std::fs::{self, DirEntry, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, eyre};
use jiff::Timestamp;

use super::recover::seal_abandoned;
use super::{BLOBS, Dossier, JOURNAL, Journal, MANIFEST, about, disk};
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
        let found: Vec<&Dossier> = all
            .iter()
            .filter(|dossier| !name.is_empty() && dossier.id().starts_with(name))
            .collect();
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
    pub(super) fn delete(&self, dossier: &Dossier) -> io::Result<()> {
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
