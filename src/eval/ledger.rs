//! Writing results: one append-only file for each share of an evaluation.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::{Entry, Shard};
use crate::util::durable;

/// It holds a lock, so that a share runs only once at a time.
pub(super) struct Ledger {
    pub folder: PathBuf,
    file: File,
    /// Of the whole lines, and whether the last of them lacks its newline.
    length: u64,
    is_open_ended: bool,
}

impl Ledger {
    pub fn open(folder: &Path, shard: Shard) -> Result<Self, String> {
        let path = folder.join(format!("trials{}.jsonl", shard.suffix()));
        let open = || {
            durable::private_folder(folder)?;
            let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
            // A shared disk may have no locks at all.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(io::Error::other("another `eval` is at work on these trials"));
            }
            let bytes = fs::read(&path)?;
            let (whole, _) = durable::split_torn(&bytes);
            let is_open_ended = whole.last().is_some_and(|byte| *byte != b'\n');
            Ok(Self {
                folder: std::path::absolute(folder)?,
                file,
                length: whole.len() as u64,
                is_open_ended,
            })
        };
        open().map_err(|error| format!("cannot write {}: {error}", path.display()))
    }

    /// The entry is on disk when this returns.
    pub fn append(&mut self, entry: &Entry) -> Result<(), String> {
        let mut append = || -> io::Result<()> {
            let before = if self.is_open_ended { "\n" } else { "" };
            let line = format!("{before}{}\n", serde_json::to_string(entry)?);
            durable::append(&mut self.file, &self.folder, self.length, line.as_bytes())?;
            (self.length, self.is_open_ended) = (self.length + line.len() as u64, false);
            Ok(())
        };
        append().map_err(|error| {
            format!("cannot write the results in {}: {error}", self.folder.display())
        })
    }
}
