//! Reads and writes small versioned JSON files, each of which is made whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::util::durable;
use crate::util::versioned::{self, Versioned};

const FORMAT: u32 = 1;

/// Returns `false`, and writes nothing, if the file is there already.
pub(super) fn create(path: &Path, item: &impl Serialize) -> io::Result<bool> {
    let dir = path.parent().unwrap_or(path);
    durable::private_folder(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(&serde_json::to_vec_pretty(&Versioned { format: FORMAT, item })?)?;
    file.as_file().sync_data()?;
    match file.persist_noclobber(path) {
        Ok(_) => File::open(dir)?.sync_all().map(|()| true),
        Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(failed) => Err(failed.error),
    }
}

/// Puts `item` in the place of what the file holds. Of two writers, the later one wins.
pub(super) fn replace(path: &Path, item: &impl Serialize) -> io::Result<()> {
    durable::private_folder(path.parent().unwrap_or(path))?;
    durable::replace_private(path, &serde_json::to_vec(&Versioned { format: FORMAT, item })?)
}

/// `None` for a file that is missing, damaged or from a later version: it grants nothing.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    versioned::parse(&fs::read(path).ok()?, FORMAT).ok()
}

/// The time since the file was last written.
pub(super) fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// The files in `dir` whose names end so, each with the rest of its name.
pub(super) fn list(dir: &Path, ending: &str) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let named = |entry: fs::DirEntry| {
        Some((entry.file_name().to_str()?.strip_suffix(ending)?.to_owned(), entry.path()))
    };
    entries.filter_map(named).collect()
}
