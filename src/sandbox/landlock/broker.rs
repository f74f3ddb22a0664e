//! Answers the calls that the filter hands over. It changes a file's mode, owner or times only
//! where the command may write. It also decides calls that are aimed at another process: limits,
//! and signals where Landlock is too old to confine them.
//!
//! Each argument of a waiting call is read once, and the supervisor acts on its own copy, so
//! another thread of the caller gains nothing by changing it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::ErrorKind::{Interrupted, NotFound};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::thread;

use libc::c_long;
use rustix::fs::{AtFlags, CWD, Gid, Mode, OFlags, Timespec, Timestamps, Uid, open, openat};
use rustix::io::{Errno, Result};

use super::shared_memory;
use super::sockets::Sockets;
use crate::sandbox::process_tree::{numbered, process_info};
use crate::sandbox::system::{Call, Listener, Reply};

/// Runs until the supervisor exits. After that, every such call fails.
pub(super) fn serve(listener: &Listener, sockets: &Sockets, writable: &[PathBuf], shared: &Path) {
    thread::scope(|scope| {
        loop {
            let call = match listener.next() {
                Ok(call) => call,
                // The caller was interrupted first, or this thread was.
                Err(error) if matches!(error.kind(), NotFound | Interrupted) => continue,
                Err(_) => return,
            };
            let reply = match call.number {
                libc::SYS_socket | libc::SYS_socketpair => sockets.open(&call),
                libc::SYS_listen => sockets.listen(&call),
                // It can wait for a server that is itself waiting for an answer.
                libc::SYS_connect => {
                    let connect = move || {
                        let result = sockets.connect(&call, listener, writable);
                        listener.reply(&call, Reply::Done(result));
                    };
                    match thread::Builder::new().spawn_scoped(scope, connect) {
                        Ok(_) => continue,
                        Err(_) => Reply::Done(Err(Errno::AGAIN)),
                    }
                }
                number if METADATA_CALLS.contains(&number) => {
                    Reply::Done(change_metadata(&call, writable))
                }
                _ => shared_memory::answer(&call, shared).unwrap_or_else(|| judge_signal(&call)),
            };
            listener.reply(&call, reply);
        }
    });
}

/// Up to `length` bytes of the caller's memory.
pub(super) fn read_memory(call: &Call, address: u64, length: usize) -> Result<Vec<u8>> {
    let memory = File::open(format!("/proc/{}/mem", call.thread)).map_err(|_| Errno::PERM)?;
    let mut bytes = vec![0; length];
    let read = memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
    bytes.truncate(read);
    Ok(bytes)
}

pub(super) fn read_path(call: &Call, address: u64) -> Result<PathBuf> {
    let bytes = read_memory(call, address, libc::PATH_MAX as usize)?;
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

pub(super) const METADATA_CALLS: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
];

pub(super) fn change_metadata(call: &Call, writable: &[PathBuf]) -> Result<()> {
    let [a, b, c, d, e, _] = call.arguments;
    let open = |descriptor: u64| {
        Held::find(call, descriptor as i32, Path::new(""), true)?.within(writable)
    };
    let named = |folder: u64, path: u64, flags: u64| {
        let (path, has) = (read_path(call, path)?, |flag: i32| flags as i32 & flag != 0);
        if path.as_os_str().is_empty() && !has(libc::AT_EMPTY_PATH) {
            return Err(Errno::NOENT);
        }
        Held::find(call, folder as i32, &path, !has(libc::AT_SYMLINK_NOFOLLOW))?.within(writable)
    };
    match call.number {
        libc::SYS_fchmod => set_mode(&open(a)?, b),
        libc::SYS_fchmodat => set_mode(&named(a, b, 0)?, c),
        libc::SYS_fchown => set_owner(&open(a)?, b, c),
        libc::SYS_fchownat => set_owner(&named(a, b, e)?, c, d),
        libc::SYS_utimensat if b == 0 => set_times(&open(a)?, call, c),
        libc::SYS_utimensat => set_times(&named(a, b, d)?, call, c),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => set_mode(&named(libc::AT_FDCWD as u64, a, 0)?, b),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => set_owner(&named(libc::AT_FDCWD as u64, a, 0)?, b, c),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => {
            set_owner(&named(libc::AT_FDCWD as u64, a, libc::AT_SYMLINK_NOFOLLOW as u64)?, b, c)
        }
        _ => Err(Errno::NOSYS),
    }
}

fn set_mode(file: &Held, mode: u64) -> Result<()> {
    rustix::fs::chmod(file.name(), Mode::from_bits_truncate(mode as u32))
}

fn set_owner(file: &Held, user: u64, group: u64) -> Result<()> {
    let given = |id: u64| Some(id as u32).filter(|&id| id != u32::MAX);
    let (user, group) = (given(user).map(Uid::from_raw), given(group).map(Gid::from_raw));
    rustix::fs::chownat(&file.0, "", user, group, AtFlags::EMPTY_PATH)
}

fn set_times(file: &Held, call: &Call, address: u64) -> Result<()> {
    let mut times = [Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW }; 2];
    if address != 0 {
        let bytes = read_memory(call, address, 32)?;
        let &[a, b, c, d] = bytes.as_chunks::<8>().0 else { return Err(Errno::FAULT) };
        times = [(a, b), (c, d)].map(|(seconds, rest)| Timespec {
            tv_sec: i64::from_ne_bytes(seconds),
            tv_nsec: i64::from_ne_bytes(rest) as _,
        });
    }
    let [last_access, last_modification] = times;
    rustix::fs::utimensat(
        CWD,
        file.name(),
        &Timestamps { last_access, last_modification },
        AtFlags::empty(),
    )
}

/// Each names its target in its first argument.
pub(super) const SIGNAL_CALLS: &[c_long] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

pub(super) fn judge_signal(call: &Call) -> Reply {
    let supervisor = rustix::process::getpid().as_raw_pid();
    let refusal = stays_below(supervisor, call.thread, call.arguments[0] as i32).err();
    refusal.map_or(Reply::Proceed, |error| Reply::Done(Err(error)))
}

/// `target` is a process, or as for `kill` a group, the caller's own group, or everyone.
fn stays_below(root: i32, caller: i32, target: i32) -> Result<()> {
    let members = |group: i32| {
        numbered("/proc")
            .filter(|&pid| process_info(pid).is_some_and(|info| info.group == group))
            .collect()
    };
    let targets: Vec<i32> = match target {
        -1 => return Err(Errno::PERM),
        0 => members(process_info(caller).ok_or(Errno::SRCH)?.group),
        ..0 => members(target.saturating_neg()),
        _ => vec![target],
    };
    let parents: Vec<i32> =
        targets.into_iter().filter_map(process_info).map(|info| info.parent).collect();
    let descends = |&parent: &i32| {
        std::iter::successors(Some(parent), |&pid| Some(process_info(pid)?.parent))
            .any(|pid| pid == root)
    };
    match parents.iter().all(descends) {
        _ if parents.is_empty() => Err(Errno::SRCH),
        true => Ok(()),
        false => Err(Errno::PERM),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn only_descendants_can_be_named() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
        let (me, below) = (std::process::id() as i32, child.id() as i32);
        for target in [below, -below, 0] {
            assert_eq!(stays_below(me, below, target), Ok(()));
        }
        for target in [me, -process_info(me).unwrap().group, -1] {
            assert!(stays_below(me, below, target).is_err());
        }
        child.wait().unwrap();
        assert_eq!(stays_below(me, me, below), Err(Errno::SRCH));
    }
}
