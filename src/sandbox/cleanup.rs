//! Deleting what a command left behind.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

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
