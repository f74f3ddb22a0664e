//! Wraps the calls for namespaces, mounts, network interfaces and seccomp's user notification, in
//! which a filtered call waits until the supervisor has answered it.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType};
use rustix::process::Pid;
use rustix::thread::UnshareFlags;
use seccompiler::sock_filter;

use super::checked;

pub fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only unsharing the descriptor table is unsound, and that flag is removed.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags - UnshareFlags::FILES) }?)
}

/// The child's id in the parent, and `None` in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the supervisor has one thread here, or unsharing its user namespace had failed.
    checked(unsafe { libc::fork() }).map(Pid::from_raw)
}

/// Makes a mount, and every mount below it, read-only.
pub fn make_read_only(path: &Path) -> io::Result<()> {
    const READ_ONLY_NO_SETUID: u64 = 0x1 | 0x2;
    // `struct mount_attr`: flags to set, flags to clear, propagation, user namespace.
    let attributes: [u64; 4] = [READ_ONLY_NO_SETUID, 0, 0, 0];
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: both pointers are valid for the call, and the size is that of `attributes`.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            attributes.as_ptr(),
            size_of_val(&attributes),
        )
    };
    checked(result).map(drop)
}

pub fn loopback_up() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}

/// Once it is set, only a process with a capability can change this.
pub fn tie_to_loopback(socket: &OwnedFd) -> io::Result<()> {
    let (level, option) = (libc::SOL_SOCKET, libc::SO_BINDTODEVICE);
    // SAFETY: the name is two bytes long, and outlives the call.
    checked(unsafe {
        libc::setsockopt(socket.as_raw_fd(), level, option, c"lo".as_ptr().cast(), 2)
    })
    .map(drop)
}

pub struct Listener(OwnedFd);

/// A system call that is waiting.
#[derive(Clone, Copy)]
pub struct Call {
    id: u64,
    pub thread: i32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

pub enum Reply {
    /// The kernel makes the call. Sound only for a decision that read nothing but registers.
    Proceed,
    /// The supervisor made the call, or refused it.
    Done(Result<(), Errno>),
    /// The call returns a new descriptor for this file.
    Open { file: OwnedFd, close_on_exec: bool },
}

impl Listener {
    /// Filters this thread and all that it starts.
    pub fn install(program: &[sock_filter]) -> io::Result<Self> {
        let program = libc::sock_fprog {
            len: program.len().try_into().map_err(io::Error::other)?,
            filter: program.as_ptr().cast_mut().cast(),
        };
        // Once a call is being answered, a signal must not start it a second time.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: both `sock_filter` types have C's layout, and the kernel only copies the program.
        let number = checked(unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(number as RawFd) }))
    }

    pub fn next(&self) -> io::Result<Call> {
        // SAFETY: all zeroes is a valid `seccomp_notif`, and what the kernel asks for.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one `seccomp_notif`.
        checked(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)
        })?;
        let (number, arguments) = (call.data.nr.into(), call.data.args);
        Ok(Call { id: call.id, thread: call.pid as i32, number, arguments })
    }

    pub fn reply(&self, call: &Call, reply: Reply) {
        let (error, flags) = match reply {
            Reply::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Done(result) => (result.err().map_or(0, |error| -error.raw_os_error()), 0),
            Reply::Open { file, close_on_exec } => {
                match self.give(call, &file, None, close_on_exec) {
                    Ok(()) => return,
                    Err(error) => (-error.raw_os_error(), 0),
                }
            }
        };
        let response = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
        // SAFETY: this request reads one `seccomp_notif_resp`. It fails if the caller has died.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }

    /// Puts `file` in the caller's table: in place of a descriptor, or else as the call's result.
    pub fn give(
        &self,
        call: &Call,
        file: &OwnedFd,
        replacing: Option<i32>,
        close_on_exec: bool,
    ) -> Result<(), Errno> {
        let flags =
            replacing.map_or(libc::SECCOMP_ADDFD_FLAG_SEND, |_| libc::SECCOMP_ADDFD_FLAG_SETFD);
        let request = libc::seccomp_notif_addfd {
            id: call.id,
            flags: flags as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: replacing.unwrap_or(0) as u32,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: this request reads one `seccomp_notif_addfd`.
        let result =
            unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request) };
        checked(result).map(drop).map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
    }
}
