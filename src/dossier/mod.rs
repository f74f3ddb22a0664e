//! Stores a run's journal and files in one folder. `docs/reference/dossier.md` has the format.

mod disk;
mod journal;
mod recorder;
mod seal;
mod side;
mod store;
mod summary;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use journal::{Follower, Journal};
pub use recorder::Recorder;
pub use seal::Problem;
pub use store::{GcAction, GcCandidate, KeepReason, Retention, Store};
pub use summary::{Lines, Origin, Stage, Summary};

use crate::protocol::{Decision, HunkProof, Record, RunState, run_id};
use crate::util::durable;
use crate::util::text;

/// The version of every file in a dossier.
pub const FORMAT: u32 = 1;

pub const MANIFEST: &str = "manifest.json";
pub const RUN: &str = "run.json";
pub const TESTS: &str = "tests.json";
pub const EVIDENCE: &str = "evidence.json";
pub const JOURNAL: &str = "events.jsonl";
pub const PATCH: &str = "patch.diff";
pub const REVIEW: &str = "review.md";
pub const BLOBS: &str = "blobs";

pub const DECISIONS: &str = "decisions.jsonl";
pub const PROOF: &str = "proof.jsonl";
pub const NOTES: &str = "notes.jsonl";
pub const FEEDBACK: &str = "feedback.md";
pub const APPLIED: &str = "applied.jsonl";
pub const HOOK: &str = "hook.jsonl";

/// The files that every manifest must list. Never add to these, or older dossiers would count as
/// altered. A new sealed file needs only its hash in the manifest.
const ALWAYS_SEALED: [&str; 6] = [RUN, TESTS, EVIDENCE, JOURNAL, PATCH, REVIEW];
/// The logs that may be added to once the dossier is sealed.
const SIDE_FILES: [&str; 5] = [DECISIONS, PROOF, NOTES, APPLIED, HOOK];

/// One run's folder. Making one reads nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dossier {
    dir: PathBuf,
    is_copy: bool,
}

impl Dossier {
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), is_copy: false }
    }

    /// Whether it was found outside the user's store, so that anyone may have written it.
    pub fn is_copy(&self) -> bool {
        self.is_copy
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The run's id as the folder's name gives it. A renamed copy has its true id in the journal.
    pub fn id(&self) -> &str {
        run_id(self.folder())
    }

    /// The name of its folder, by which dossiers sort by age.
    pub fn folder(&self) -> &str {
        self.dir.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// The dossier in this folder of the same store, if it is still there. A copy has no others.
    pub fn sibling(&self, folder: &str) -> Option<Self> {
        let is_name = !self.is_copy && !folder.contains('/') && !folder.starts_with('.');
        let dir = self.dir.with_file_name(Some(folder).filter(|_| is_name)?);
        dir.join(JOURNAL).exists().then(|| Self::at(dir))
    }

    /// All dossiers of the same store, newest first.
    pub fn siblings(&self) -> Vec<Self> {
        let data = self.dir.ancestors().nth(2).filter(|_| !self.is_copy);
        data.and_then(|data| Store::new(data).list().ok()).unwrap_or_default()
    }

    /// The word by which a command line finds this dossier: its id, or the path of a copy.
    pub fn argument(&self) -> String {
        if self.is_copy {
            text::words::shell_word(&text::path_to_text(&self.dir))
        } else {
            self.id().to_owned()
        }
    }

    /// Keeps `gc` from deleting the dossier for as long as the returned lock lives. Whatever adds
    /// to a sealed dossier takes it first.
    pub fn keep(&self) -> io::Result<File> {
        self.lock_folder(File::try_lock_shared)
    }

    fn lock_folder(&self, attempt: fn(&File) -> Result<(), fs::TryLockError>) -> io::Result<File> {
        let deleted = || {
            io::Error::new(io::ErrorKind::NotFound, format!("run {} was just deleted", self.id()))
        };
        let folder = File::open(&self.dir)
            .map_err(|error| if self.dir.exists() { about(&self.dir)(error) } else { deleted() })?;
        match disk::lock(&folder, attempt) {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => Err(error),
            // Any other error comes from a file system that cannot lock a folder.
            _ if self.dir.exists() => Ok(folder),
            _ => Err(deleted()),
        }
    }

    /// Whether a host, in any process, is still writing the journal.
    pub fn is_live(&self) -> bool {
        disk::open(&self.dir.join(JOURNAL))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
    }

    /// Reads the journal from its start, and then whatever is appended.
    pub fn follow(&self) -> io::Result<Follower> {
        Follower::open(&self.dir.join(JOURNAL))
    }

    pub fn records(&self) -> io::Result<Vec<Record>> {
        self.follow()?.read_new()
    }

    pub fn state(&self) -> io::Result<RunState> {
        Ok(RunState::fold(&self.records()?))
    }

    /// One of the dossier's files, as it is now.
    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let path = self.dir.join(name);
        disk::read(&path).map_err(about(&path))
    }

    /// A stored version of a file, checked against its hash.
    pub fn blob(&self, sha256: &str) -> io::Result<Vec<u8>> {
        if !is_hash(sha256) {
            return Err(io::Error::other("the dossier names a blob by something that is no hash"));
        }
        let path = self.dir.join(BLOBS).join(sha256);
        let bytes = disk::read(&path).map_err(about(&path))?;
        if text::sha256(&bytes) != sha256 {
            return Err(io::Error::other(format!("{} was altered", path.display())));
        }
        Ok(bytes)
    }

    /// Every decision, oldest first. The last one stands.
    pub fn decisions(&self) -> io::Result<Vec<Decision>> {
        self.read_side(DECISIONS)
    }

    pub fn proofs(&self) -> io::Result<Vec<HunkProof>> {
        self.read_side(PROOF)
    }

    /// Replaces a file in one step, so that a reader sees all of it or none.
    pub fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.write_with(name, |file| file.write_all(bytes))
    }

    /// As [`Self::write`], for a file that is made piece by piece.
    pub fn write_with<T>(
        &self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> io::Result<T> {
        let path = self.dir.join(name);
        durable::replace(&path, |file| fill(file)).map_err(about(&path))
    }

    /// Puts the blobs and the folder itself on disk. Sealing leaves that to the system, so that no
    /// verdict waits for it.
    pub fn sync(&self) -> io::Result<()> {
        let blobs = self.dir.join(BLOBS);
        for blob in fs::read_dir(&blobs).into_iter().flatten().flatten() {
            // What is not a plain file is no blob, and `audit` names it.
            if let Ok(file) = disk::open(&blob.path()) {
                file.sync_data().map_err(about(&blob.path()))?;
            }
        }
        let folders = [&*blobs, &self.dir].into_iter().chain(self.dir.parent());
        let folders = folders.filter(|folder| folder.is_dir());
        folders.flat_map(File::open).try_for_each(|folder| folder.sync_all())
    }
}

fn is_hash(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Puts the path into an error's message.
fn about(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
