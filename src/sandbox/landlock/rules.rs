//! Builds the Landlock rules, which say what a command may open, and the filters, which refuse some
//! calls outright and hand others to the supervisor.

use std::io;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use libc::c_long;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};

use super::{broker, shared_memory};
use crate::sandbox::privileges::Calls;
use crate::sandbox::spec::Spec;
use crate::sandbox::system::Listener;

/// The newest version whose rights these rules were written for.
const KNOWN: ABI = ABI::V9;
/// Landlock itself keeps a command out of the memory, environment and files of other processes.
const KERNEL_FILES: [&str; 4] = ["/proc", "/sys", "/dev/random", "/dev/urandom"];
const SINKS: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"];

/// What this kernel's Landlock does by itself.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    pub confines_signals: bool,
    pub confines_unix_sockets: bool,
}

impl Kernel {
    pub fn ask() -> Result<Self, String> {
        let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        if strict().handle_access(AccessFs::ReadFile).is_err() {
            return Err("this kernel has no Landlock, or has it switched off".to_owned());
        }
        if strict().handle_access(AccessFs::Truncate).is_err() {
            return Err("this kernel's Landlock cannot stop a file being emptied; that takes \
                        Linux 6.2"
                .to_owned());
        }
        Ok(Self {
            confines_signals: strict().scope(Scope::Signal).is_ok(),
            confines_unix_sockets: strict().handle_access(AccessFs::ResolveUnix).is_ok(),
        })
    }
}

pub(super) fn enforce(spec: &Spec) -> Result<(), RulesetError> {
    let read = AccessFs::Execute | AccessFs::ReadFile | AccessFs::ReadDir;
    let write = AccessFs::from_all(KNOWN) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let sink = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
    Ruleset::default()
        .handle_access(AccessFs::from_all(KNOWN))?
        .scope(Scope::from_all(KNOWN))?
        .create()?
        .add_rules(path_beneath_rules(spec.readable().chain(KERNEL_FILES.map(Path::new)), read))?
        .add_rules(path_beneath_rules(spec.listable(), AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(spec.writable(), write))?
        .add_rules(path_beneath_rules(SINKS, sink))?
        .restrict_self()
        .map(drop)
}

/// `fchmodat2`, and the forerunners of `utimensat`. Libraries fall back to calls that are answered.
const UNANSWERED: &[c_long] = &[
    452,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

/// System V and POSIX queues, semaphores and memory, which the user's other programs share.
const SHARED_IPC: &[c_long] = &[
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

/// Programs that copy files take this for a file system without extended attributes.
const ATTRIBUTES: &[c_long] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];

/// Requests that change a file opened only for reading: its flags, extended flags, generation,
/// verity and encryption policy.
const FILE_REQUESTS: [u64; 5] = [0x4008_6602, 0x401c_5820, 0x4008_7602, 0x4080_6685, 0x800c_6613];

pub(super) fn install_filters(network: bool, kernel: Kernel) -> io::Result<Listener> {
    let mut missing = Calls::default().all(UNANSWERED).all(SHARED_IPC);
    let mut unsupported = Calls::default().all(ATTRIBUTES);
    for request in FILE_REQUESTS {
        unsupported = unsupported.when(libc::SYS_ioctl, 1, Eq, request);
    }
    let mut asked = Calls::default()
        .all(broker::METADATA_CALLS)
        .all(shared_memory::NAMING_CALLS)
        .all(&[libc::SYS_socket])
        .when(libc::SYS_socketpair, 1, MaskedEq(0xf), libc::SOCK_DGRAM as u64)
        .when(libc::SYS_socketpair, 1, MaskedEq(0xf), libc::SOCK_RAW as u64)
        .when(libc::SYS_socketpair, 0, Ne, libc::AF_UNIX as u64)
        .when(libc::SYS_prlimit64, 0, Ne, 0);
    // The C library opens shared memory with one of these flags, which few other calls have.
    let (no_follow, folder) = (libc::O_NOFOLLOW as u64, libc::O_DIRECTORY as u64);
    let new = (libc::O_EXCL | libc::O_RDWR) as u64;
    for &(call, flags) in shared_memory::OPENING_CALLS {
        asked = asked.when(call, flags, MaskedEq(no_follow | folder), no_follow);
        asked = asked.when(call, flags, MaskedEq(new), new);
    }
    if !network {
        asked = asked.all(&[libc::SYS_connect, libc::SYS_listen]);
        // With this flag, sending connects.
        let fast = libc::MSG_FASTOPEN as u64;
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            unsupported = unsupported.when(call, flags, MaskedEq(fast), fast);
        }
    }
    if !kernel.confines_signals {
        asked = asked.all(broker::SIGNAL_CALLS);
        missing = missing.all(&[libc::SYS_pidfd_send_signal]);
        // Each names a process to be signalled when a file is ready.
        let (fcntl, ioctl) = (libc::SYS_fcntl, libc::SYS_ioctl);
        for (call, request) in [(fcntl, 8), (fcntl, 15), (ioctl, 0x8901), (ioctl, 0x8902)] {
            unsupported = unsupported.when(call, 1, Eq, request);
        }
    }
    missing.refuse(libc::ENOSYS)?;
    unsupported.refuse(libc::EOPNOTSUPP)?;
    asked.hand_over()
}
