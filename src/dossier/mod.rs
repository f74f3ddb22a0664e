//! A run's journal and files on disk. `docs/dossier.md` describes the format.

mod audit;
mod journal;
mod report;
mod seal;
mod side;
mod store;
mod summary;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use journal::{Follower, Journal};
pub use store::Store;
pub use summary::{Stage, Summary};

use crate::protocol::{Decision, HunkProof, Record, RunState};
use crate::text;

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
/// What may be added once the dossier is sealed.
const SIDE_FILES: [&str; 4] = [DECISIONS, PROOF, NOTES, FEEDBACK];

/// One run's folder. Making one reads nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dossier {
    dir: PathBuf,
}

impl Dossier {
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The run's id as the folder's name gives it. A renamed copy has its true id in the journal.
    pub fn id(&self) -> &str {
        let name = self.dir.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        name.rsplit('-').next().unwrap_or(name)
    }

    /// Whether a host, in any process, is still writing the journal.
    pub fn is_live(&self) -> bool {
        File::open(self.dir.join(JOURNAL))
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

    /// A stored version of a file, checked against its hash.
    pub fn blob(&self, sha256: &str) -> io::Result<Vec<u8>> {
        if sha256.len() != 64 || !sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(io::Error::other("the dossier names a blob by something that is no hash"));
        }
        let path = self.dir.join(BLOBS).join(sha256);
        let bytes = fs::read(&path).map_err(about(&path))?;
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
        let path = self.dir.join(name);
        let write = || {
            let mut file = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(&self.dir)?;
            file.write_all(bytes)?;
            file.as_file().set_permissions(fs::metadata(self.dir.join(JOURNAL))?.permissions())?;
            file.persist(&path).map(drop).map_err(|failed| failed.error)
        };
        write().map_err(about(&path))
    }
}

/// How the name of a file starts until it is complete.
const PARTIAL: &str = ".partial-";

/// Puts the path into an error's message.
fn about(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Refuses a file from a later version, whose meaning this one could mistake.
fn check_format(format: u32) -> io::Result<()> {
    if format > FORMAT {
        return Err(io::Error::other(format!(
            "it has format {format}, and this Patch Desk reads up to {FORMAT}; upgrade Patch Desk"
        )));
    }
    Ok(())
}
