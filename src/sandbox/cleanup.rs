//! Folders that must not outlive their run, even if the host is killed.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::text;

pub(super) const PREFIX: &str = "patch-desk-work-";
/// Made once the folder is locked, so that a sweep leaves alone one that is just being made.
const CLAIMED: &str = "claimed";

/// A private folder, locked while in use and removed on drop.
#[derive(Debug)]
pub struct Scratch {
    dir: PathBuf,
    _lock: File,
}

impl Scratch {
    pub fn new(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let dir = parent.canonicalize()?.join(format!("{PREFIX}{}", text::random_id(8)));
        DirBuilder::new().mode(0o700).create(&dir)?;
        let scratch = Self { _lock: File::open(&dir)?, dir };
        scratch._lock.lock()?;
        fs::write(scratch.dir.join(CLAIMED), "")?;
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// Removes this user's folders in `parent` whose hosts have died.
    pub fn sweep(parent: &Path) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if !entry.file_name().to_string_lossy().starts_with(PREFIX) {
                continue;
            }
            let (dir, me) = (entry.path(), rustix::process::geteuid().as_raw());
            let Some(meta) = entry.metadata().ok().filter(|it| it.is_dir() && it.uid() == me)
            else {
                continue;
            };
            let old = meta
                .modified()
                .ok()
                .and_then(|at| at.elapsed().ok())
                .is_some_and(|age| age.as_secs() > 60);
            if let Ok(lock) = File::open(&dir)
                && (old || dir.join(CLAIMED).exists())
                && lock.try_lock().is_ok()
            {
                remove_tree(&dir);
            }
        }
    }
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
