//! Seccomp's user notification: a filtered call waits until the supervisor has answered it.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use rustix::io::Errno;
use seccompiler::sock_filter;

use super::checked;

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
