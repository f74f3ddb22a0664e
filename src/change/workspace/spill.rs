//! Keeps the files of a large change in one temporary file, so that memory does not grow with it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::protocol::{Bytes, SpillFile};

/// A change of the usual size stays in memory whole.
const HELD: u64 = 2 << 20;

#[derive(Default)]
pub(super) struct SpillWriter {
    /// Where the file may go, best first. With none that works, everything stays in memory.
    folders: Vec<PathBuf>,
    file: OnceLock<Option<Arc<Unnamed>>>,
    kept: AtomicU64,
}

/// A file that no other process can open, and that a crash cannot leave behind.
struct Unnamed(File);

impl SpillWriter {
    pub fn new(folders: &[PathBuf]) -> Self {
        Self { folders: folders.to_vec(), ..Self::default() }
    }

    pub fn keep(&self, bytes: &[u8]) -> Bytes {
        let at = self.kept.fetch_add(bytes.len() as u64, Relaxed);
        let spill = || {
            let file = self
                .file
                .get_or_init(|| self.folders.iter().find_map(|folder| open(folder)))
                .as_ref()?;
            file.0.write_all_at(bytes, at).ok()?;
            Some(Bytes::spilled(file.clone(), at, bytes.len()))
        };
        (at + bytes.len() as u64 > HELD).then(spill).flatten().unwrap_or_else(|| bytes.into())
    }
}

fn open(folder: &Path) -> Option<Arc<Unnamed>> {
    let file = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    file.ok().map(|file| Arc::new(Unnamed(file)))
}

impl SpillFile for Unnamed {
    #[expect(
        clippy::panic,
        reason = "only a failing disk gets here, and other bytes could earn a false verdict"
    )]
    fn read(&self, at: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        if let Err(error) = self.0.read_exact_at(&mut bytes, at) {
            panic!("the disk did not give back a temporary file: {error}");
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_back_whether_or_not_there_is_room_for_them() {
        let folder = tempfile::tempdir().unwrap();
        let nowhere = PathBuf::from("/dev/null/work");
        for (folders, spills) in
            [(vec![nowhere.clone(), folder.path().into()], true), (vec![nowhere], false)]
        {
            let spill = SpillWriter::new(&folders);
            let files: Vec<Vec<u8>> =
                (0..9).map(|n| vec![n % 4; 1 << 19]).chain([Vec::new()]).collect();
            let kept: Vec<Bytes> = files.iter().map(|file| spill.keep(file)).collect();
            assert_eq!(spill.file.get().unwrap().is_some(), spills);
            assert!(kept.iter().zip(&files).all(|(kept, file)| **kept == **file));
            assert!(
                kept[0] == kept[4]
                    && kept[4] == kept[8]
                    && kept[5] != kept[6]
                    && kept[9] != kept[8]
            );
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
