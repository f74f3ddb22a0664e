//! Changes a file's mode, owner or times for a command, but only where the command may write.

use std::path::{Path, PathBuf};

use libc::c_long;
use rustix::fs::{self, AtFlags, CWD, Gid, Mode, Timespec, Timestamps, Uid};
use rustix::io::{Errno, Result};

use super::caller::{self, Held};
use crate::sandbox::system::Call;

pub(super) const CALLS: &[c_long] = &[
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

pub(super) fn change(call: &Call, writable: &[PathBuf]) -> Result<()> {
    let [a, b, c, d, e, _] = call.arguments;
    let open = |descriptor: u64| {
        Held::find(call, descriptor as i32, Path::new(""), true)?.within(writable)
    };
    let named = |folder: u64, path: u64, flags: u64| {
        let (path, has) = (caller::path(call, path)?, |flag: i32| flags as i32 & flag != 0);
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
    fs::chmod(file.name(), Mode::from_bits_truncate(mode as u32))
}

fn set_owner(file: &Held, user: u64, group: u64) -> Result<()> {
    let given = |id: u64| Some(id as u32).filter(|&id| id != u32::MAX);
    let (user, group) = (given(user).map(Uid::from_raw), given(group).map(Gid::from_raw));
    fs::chownat(&file.0, "", user, group, AtFlags::EMPTY_PATH)
}

fn set_times(file: &Held, call: &Call, address: u64) -> Result<()> {
    let mut times = [Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW }; 2];
    if address != 0 {
        let bytes = caller::bytes(call, address, 32)?;
        let &[a, b, c, d] = bytes.as_chunks::<8>().0 else { return Err(Errno::FAULT) };
        times = [(a, b), (c, d)].map(|(seconds, rest)| Timespec {
            tv_sec: i64::from_ne_bytes(seconds),
            tv_nsec: i64::from_ne_bytes(rest) as _,
        });
    }
    let [last_access, last_modification] = times;
    fs::utimensat(
        CWD,
        file.name(),
        &Timestamps { last_access, last_modification },
        AtFlags::empty(),
    )
}
