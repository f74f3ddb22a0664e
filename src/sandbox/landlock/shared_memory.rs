//! Gives a command a `/dev/shm` of its own, which named semaphores and shared memory need.
//!
//! Landlock can only open all of the real folder, with other programs' files in it. So the calls
//! with which the C library reaches it are answered here, from a folder that only the supervisor
//! can write. Any other call goes on to the kernel, where Landlock judges it as usual.

use std::path::{Path, PathBuf};

use libc::c_long;
use rustix::fs::{Mode, OFlags};

use super::broker::read_path;
use crate::sandbox::system::{Call, Reply};

pub(super) const NAMING_CALLS: &[c_long] = &[
    libc::SYS_linkat,
    libc::SYS_unlinkat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_link,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink,
];

/// Each call that opens a file, with the position of its flags.
pub(super) const OPENING_CALLS: &[(c_long, u8)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

/// `None` for a call of another kind.
pub(super) fn answer(call: &Call, folder: &Path) -> Option<Reply> {
    let place = |argument: usize| -> Option<PathBuf> {
        let path = read_path(call, call.arguments[argument]).ok()?;
        Some(
            folder.join(path.file_name().filter(|_| path.parent() == Some(Path::new("/dev/shm")))?),
        )
    };
    let link = |from, to| Some(Reply::Done(rustix::fs::link(place(from)?, place(to)?)));
    let unlink = |path| Some(Reply::Done(rustix::fs::unlink(place(path)?)));
    let open = |at: usize| {
        let asked = OFlags::from_bits_truncate(call.arguments[at] as u32);
        let flags = asked & (OFlags::RWMODE | OFlags::CREATE | OFlags::EXCL | OFlags::TRUNC);
        let mode = Mode::from_bits_truncate(call.arguments[at + 1] as u32 & 0o666);
        Some(match rustix::fs::open(place(at - 1)?, flags | OFlags::CLOEXEC, mode) {
            Ok(file) => Reply::Open { file, close_on_exec: asked.contains(OFlags::CLOEXEC) },
            Err(error) => Reply::Done(Err(error)),
        })
    };
    let reply = match call.number {
        libc::SYS_linkat => link(1, 3),
        libc::SYS_unlinkat => unlink(1),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_link => link(0, 1),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_unlink => unlink(0),
        number => open(OPENING_CALLS.iter().find(|(it, _)| *it == number)?.1.into()),
    };
    Some(reply.unwrap_or(Reply::Proceed))
}
