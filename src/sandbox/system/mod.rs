//! Wraps the system calls that have no safe wrapper. All of the project's `unsafe` is in this folder.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod linux;

use std::{fs, io};

#[cfg(target_os = "linux")]
pub(super) use linux::{
    Call, Listener, Reply, fork, loopback_up, make_read_only, tie_to_loopback, unshare,
};

/// Keeps from the command every file that whoever started the host had left open.
pub(super) fn withhold_open_files() -> io::Result<()> {
    let listed = fs::read_dir("/proc/self/fd").or_else(|_| fs::read_dir("/dev/fd"))?;
    let open = listed.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for number in open.filter(|&number| number > 2) {
        // SAFETY: this sets a flag and closes nothing.
        unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    Ok(())
}

/// Makes the C library give freed memory back. By default, each thread that has read a large report
/// or file keeps all that it took for that.
pub fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(64));
        for (setting, value) in
            [(libc::M_ARENA_MAX, cores as i32), (libc::M_MMAP_THRESHOLD, 512 << 10)]
        {
            // SAFETY: this only tunes the allocator, which takes any positive value.
            unsafe { libc::mallopt(setting, value) };
        }
    }
}

/// Gives back the freed pages that lie between those in use, before a step that needs many.
pub fn trim_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(target_os = "linux")]
fn checked<T: Into<i64> + Copy>(result: T) -> io::Result<T> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
