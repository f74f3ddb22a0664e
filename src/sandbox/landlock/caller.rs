//! Reads a waiting call's arguments. Each is read once, and the supervisor acts on its own copy,
//! so another thread of the caller gains nothing by changing them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, open, openat};
use rustix::io::{Errno, Result};

use crate::sandbox::system::Call;

/// Up to `length` bytes of the caller's memory.
pub(super) fn bytes(call: &Call, address: u64, length: usize) -> Result<Vec<u8>> {
    let memory = File::open(format!("/proc/{}/mem", call.thread)).map_err(|_| Errno::PERM)?;
    let mut bytes = vec![0; length];
    let read = memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
    bytes.truncate(read);
    Ok(bytes)
}

pub(super) fn path(call: &Call, address: u64) -> Result<PathBuf> {
    let bytes = bytes(call, address, libc::PATH_MAX as usize)?;
    let end = memchr::memchr(0, &bytes).ok_or(Errno::NAMETOOLONG)?;
    Ok(OsStr::from_bytes(&bytes[..end]).into())
}

/// A file of the caller's, held so that it cannot be swapped for another.
pub(super) struct Held(pub OwnedFd);

impl Held {
    /// What `path` means to the caller, from its descriptor `folder`. An empty one means `folder`.
    pub fn find(call: &Call, folder: i32, path: &Path, follow: bool) -> Result<Self> {
        let own = PathBuf::from(format!("/proc/{}", call.thread));
        let aliases = [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")];
        let aliased = aliases
            .iter()
            .find_map(|(alias, to)| Some(own.join(to).join(path.strip_prefix(alias).ok()?)));
        let (path, handle) = (aliased.as_deref().unwrap_or(path), OFlags::PATH | OFlags::CLOEXEC);
        let start = match folder {
            _ if path.is_absolute() => "/".into(),
            libc::AT_FDCWD => own.join("cwd"),
            _ => own.join(format!("fd/{folder}")),
        };
        let start = open(start, handle, Mode::empty()).map_err(|_| Errno::BADF)?;
        if path.as_os_str().is_empty() {
            return Ok(Self(start));
        }
        let flags = if follow { handle } else { handle | OFlags::NOFOLLOW };
        openat(start, path, flags, Mode::empty()).map(Self)
    }

    /// A name for this very file, wherever it moves.
    pub fn name(&self) -> String {
        format!("/proc/self/fd/{}", self.0.as_raw_fd())
    }

    /// Refuses a file that the command could not write.
    pub fn within(self, writable: &[PathBuf]) -> Result<Self> {
        let place = fs::read_link(self.name()).map_err(|_| Errno::ACCESS)?;
        let nameless = ["pipe:", "socket:", "/memfd:"]
            .iter()
            .any(|kind| place.as_os_str().as_bytes().starts_with(kind.as_bytes()));
        let inside = nameless || writable.iter().any(|folder| place.starts_with(folder));
        if inside { Ok(self) } else { Err(Errno::ACCESS) }
    }
}
