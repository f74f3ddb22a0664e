//! Makes folders that do not outlive their run. Each is locked while it is in use, so that a later
//! run can remove those of a host that was killed.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

use crate::util::text;

const PREFIX: &str = "patch-desk-work-";
/// A socket's path holds about 100 bytes, and tests make theirs deep in a temporary folder.
const SHORT_PREFIX: &str = "pdsk-";
const SHORT_PARENT: &str = "/tmp";
const ID_LENGTH: usize = 8;

/// A private folder, locked while in use and removed on drop.
#[derive(Debug)]
pub struct Scratch {
    dir: PathBuf,
    _lock: File,
}

impl Scratch {
    pub fn new(parent: &Path) -> io::Result<Self> {
        crate::util::durable::private_folder(parent)?;
        Self::named(parent, PREFIX)
    }

    /// A folder whose path is as short as it can be.
    pub(super) fn short() -> io::Result<Self> {
        static SWEPT: Once = Once::new();
        SWEPT.call_once(|| Self::sweep(Path::new(SHORT_PARENT)));
        Self::named(Path::new(SHORT_PARENT), SHORT_PREFIX)
    }

    fn named(parent: &Path, prefix: &str) -> io::Result<Self> {
        let parent = parent.canonicalize()?;
        // Until a folder is locked, a sweep may take it for a dead host's. Another is then made.
        loop {
            let dir = parent.join(format!("{prefix}{}", text::random_id(ID_LENGTH)));
            DirBuilder::new().mode(0o700).create(&dir)?;
            let scratch = match File::open(&dir) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => Self { _lock: opened?, dir },
            };
            scratch._lock.lock()?;
            if scratch.dir.try_exists()? {
                return Ok(scratch);
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// Removes this user's folders in `parent` whose hosts have died.
    pub fn sweep(parent: &Path) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if !is_scratch(&entry.file_name().to_string_lossy()) {
                continue;
            }
            let (dir, me) = (entry.path(), rustix::process::geteuid().as_raw());
            if entry.metadata().is_ok_and(|meta| meta.is_dir() && meta.uid() == me)
                && let Ok(lock) = File::open(&dir)
                && lock.try_lock().is_ok()
            {
                remove_tree(&dir);
            }
        }
    }
}

/// Whether a folder of this name is a [`Scratch`].
pub(super) fn is_scratch(name: &str) -> bool {
    let is_id = |id: &str| id.len() == ID_LENGTH && id.bytes().all(|it| it.is_ascii_hexdigit());
    name.starts_with(PREFIX) || name.strip_prefix(SHORT_PREFIX).is_some_and(is_id)
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove_tree(&self.dir);
    }
}

/// Removes a folder, even one that holds folders of mode 000, as an overlay's work folder does.
pub fn remove_tree(dir: &Path) {
    if fs::remove_dir_all(dir).is_ok() || dir.is_symlink() {
        return;
    }
    let mut pending = vec![dir.to_owned()];
    while let Some(folder) = pending.pop() {
        _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(folders.map(|entry| entry.path()));
    }
    _ = fs::remove_dir_all(dir);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_a_folder_that_was_never_locked_and_none_that_is_in_use() {
        let parent = tempfile::tempdir().unwrap();
        let orphan = parent.path().join(format!("{PREFIX}orphan"));
        fs::create_dir(&orphan).unwrap();
        Scratch::sweep(parent.path());
        assert!(!orphan.exists());

        std::thread::scope(|scope| {
            let making = scope.spawn(|| {
                for _ in 0..300 {
                    let scratch = Scratch::new(parent.path()).unwrap();
                    fs::write(scratch.path().join("file"), "").unwrap();
                    assert!(scratch.path().join("file").exists());
                }
            });
            while !making.is_finished() {
                Scratch::sweep(parent.path());
            }
        });
    }
}
