//! The folder that holds all of a user's dossiers.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::{BLOBS, Dossier, JOURNAL, Journal, MANIFEST, about};
use crate::protocol::{Event, Status, Verdict};
use crate::text::{self, words};

#[derive(Clone, Debug)]
pub struct Store {
    runs: PathBuf,
    /// An empty file for each run that is not sealed yet, so that recovery reads no other.
    unsealed: PathBuf,
}

impl Store {
    pub fn new(data: &Path) -> Self {
        Self { runs: data.join("runs"), unsealed: data.join("unsealed") }
    }

    /// Makes the store if need be, and returns the folder in which dossiers appear.
    pub fn runs_dir(&self) -> io::Result<&Path> {
        for folder in [&self.runs, &self.unsealed] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(about(folder))?;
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
            fs::create_dir_all(dir.join(BLOBS))?;
            let journal = Journal::open(Dossier::at(&dir), marker.clone())?;
            fs::write(&marker, "")?;
            journal.ok_or_else(|| io::Error::other("another run has the same name"))
        };
        create().map_err(about(&dir))
    }

    /// Every dossier, newest first. None of them is opened.
    pub fn list(&self) -> io::Result<Vec<Dossier>> {
        let entries = match fs::read_dir(&self.runs) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(about(&self.runs))?,
        };
        let mut names: Vec<_> = entries
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()))
            .map(|entry| entry.file_name())
            .collect();
        names.sort_unstable_by(|a, b| b.cmp(a));
        Ok(names.into_iter().map(|name| Dossier::at(self.runs.join(name))).collect())
    }

    /// The dossier that an id, a unique prefix, `last` or a path names.
    pub fn find(&self, name: &str) -> Result<Dossier, String> {
        let all =
            if name.contains('/') { Vec::new() } else { self.list().map_err(|e| e.to_string())? };
        if name == "last" {
            let none = "there are no runs yet; try `patch-desk demo` or `patch-desk verify`";
            return all.into_iter().next().ok_or_else(|| none.to_owned());
        }
        let found: Vec<&Dossier> = all
            .iter()
            .filter(|dossier| !name.is_empty() && dossier.id().starts_with(name))
            .collect();
        match found[..] {
            [only] => Ok(only.clone()),
            [] => at_path(Path::new(name)).ok_or_else(|| {
                format!("no run or dossier is named `{name}`; `patch-desk list` shows the runs")
            }),
            _ => {
                let ids: Vec<&str> = found.iter().map(|dossier| dossier.id()).collect();
                Err(format!("`{name}` could be {}; give more of the id", words::some_of(&ids, 5)))
            }
        }
    }

    /// Seals, as `aborted`, every journal whose host died.
    pub fn recover(&self) {
        for marker in fs::read_dir(&self.unsealed).into_iter().flatten().flatten() {
            let dossier = Dossier::at(self.runs.join(marker.file_name()));
            if !dossier.dir().join(JOURNAL).exists() {
                _ = fs::remove_file(marker.path());
            } else if let Ok(Some(journal)) = Journal::open(dossier, marker.path()) {
                // What cannot be sealed now, on a full disk say, is tried again at the next start.
                _ = seal_abandoned(journal);
            }
        }
    }
}

fn seal_abandoned(mut journal: Journal) -> io::Result<()> {
    if journal.state().completion.is_some() {
        return fs::remove_file(&journal.marker);
    }
    if journal.state().started.is_none() {
        fs::remove_dir_all(journal.dossier().dir())?;
        return fs::remove_file(&journal.marker);
    }
    let reason = "Patch Desk was killed, or ran out of disk, before this run ended.";
    journal.append(Event::Verdict(Box::new(Verdict::stopped(Status::Aborted, reason))))?;
    journal.seal().map(drop)
}

/// A dossier's folder, or a file in one.
fn at_path(path: &Path) -> Option<Dossier> {
    let path = path.canonicalize().ok()?;
    let dir = if path.is_file() { path.parent()? } else { &path };
    [JOURNAL, MANIFEST].iter().any(|name| dir.join(name).exists()).then(|| Dossier::at(dir))
}
