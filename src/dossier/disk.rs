//! Opens a dossier's files, which may have come from anywhere, without following a link or hanging.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use digest_io::IoWrapper;
use sha2::{Digest, Sha256};

use crate::util::durable;
use crate::util::text::{self, words};

/// Four times the default budget of a whole dossier.
const LARGEST: u64 = 2 << 30;
/// How long to wait for a lock that others hold only briefly, unless they are suspended.
const PATIENCE: Duration = Duration::from_secs(10);

/// Opens a plain file. A link could lead a write elsewhere, and a pipe or a device never ends.
pub(super) fn open_with(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    let not_plain = || io::Error::other("it is not a plain file");
    let file = options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    let file = file.map_err(|error| if path.is_symlink() { not_plain() } else { error })?;
    match file.metadata()? {
        meta if !meta.is_file() => Err(not_plain()),
        meta if meta.len() > LARGEST => {
            let limit = words::size(LARGEST);
            Err(io::Error::other(format!("it is larger than the limit of {limit}")))
        }
        _ => Ok(file),
    }
}

pub(super) fn open(path: &Path) -> io::Result<File> {
    open_with(OpenOptions::new().read(true), path)
}

/// For reading and appending; made if it is not there.
pub(super) fn open_log(path: &Path) -> io::Result<File> {
    open_with(OpenOptions::new().read(true).append(true).create(true), path)
}

pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_rest(&mut open(path)?)
}

/// Reads the file piece by piece, since a patch can be very large.
pub(super) fn sha256(path: &Path) -> io::Result<String> {
    let mut hash = IoWrapper(Sha256::new());
    io::copy(&mut open(path)?, &mut hash)?;
    Ok(text::hex(&hash.0.finalize()))
}

pub(super) fn read_rest(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Takes a lock with `attempt`, and gives up rather than hang behind a suspended process.
pub(super) fn lock(file: &File, attempt: fn(&File) -> Result<(), TryLockError>) -> io::Result<()> {
    let held = "another Patch Desk holds its lock; is one suspended?";
    let is_taken = durable::lock(file, attempt, PATIENCE)?;
    if is_taken { Ok(()) } else { Err(io::Error::new(io::ErrorKind::TimedOut, held)) }
}
