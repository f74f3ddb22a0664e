//! Writing files so that a crash, a full disk or another process leaves each of them whole.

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

/// Adds to a log whose whole lines end at `length`. Anything after them was torn by a crash, and
/// never confirmed to anyone. The line is on disk when this returns, or else none of it is there.
pub fn append(log: &mut File, folder: &Path, length: u64, line: &[u8]) -> io::Result<()> {
    if log.metadata()?.len() > length {
        log.set_len(length)?;
    }
    log.write_all(line).and_then(|()| log.sync_data()).inspect_err(|_| _ = log.set_len(length))?;
    if length == 0 { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// A log of JSON lines without a last line that a crash cut short, and whether there was one.
pub fn split_torn(bytes: &[u8]) -> (&[u8], bool) {
    let (whole, last) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1));
    let torn = !last.is_empty() && serde_json::from_slice::<serde::de::IgnoredAny>(last).is_err();
    (if torn { whole } else { bytes }, torn)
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
