//! Writes files so that a crash, a full disk or another process leaves each of them whole.

use std::fs::{DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

/// How the name of a file starts until it is complete.
pub const PARTIAL: &str = ".partial-";

/// Makes a folder, and any above it, that only its user can enter.
pub fn private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// As [`private_folder`]. With `tighten`, a folder that is there already is closed to others too.
pub fn make_private(folder: &Path, tighten: bool) -> io::Result<()> {
    private_folder(folder)?;
    if tighten && folder.metadata()?.permissions().mode() & 0o077 != 0 {
        std::fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// Replaces a file in one step, so that a reader sees all of it or none. To outlast a power cut,
/// `fill` must sync.
pub fn replace<T>(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
    replace_with_mode(path, 0o666, fill)
}

/// Replaces a file that only its user may read. It is on disk when this returns.
pub fn replace_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with_mode(path, 0o600, |file| file.write_all(bytes).and_then(|()| file.sync_data()))
}

fn replace_with_mode<T>(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut File) -> io::Result<T>,
) -> io::Result<T> {
    let prefix = format!("{PARTIAL}{}-", path.file_name().unwrap_or_default().display());
    let mut builder = tempfile::Builder::new();
    builder.prefix(&prefix).permissions(Permissions::from_mode(mode));
    let mut file = builder.tempfile_in(path.parent().unwrap_or(path))?;
    let filled = fill(file.as_file_mut())?;
    file.persist(path).map(|_| filled).map_err(|failed| failed.error)
}

/// Takes a lock with `attempt`. Returns `false` if another process still has it after `patience`.
pub fn lock(
    file: &File,
    attempt: fn(&File) -> Result<(), TryLockError>,
    patience: Duration,
) -> io::Result<bool> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(1));
    loop {
        match attempt(file) {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if started.elapsed() >= patience => return Ok(false),
            Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
        }
        pause = (2 * pause).min(Duration::from_millis(8));
    }
}

pub fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
