//! Gives up what both Linux tiers give up before a command starts: capabilities, high limits, and
//! the system calls that namespaces and Landlock leave open as ways out.

use std::collections::BTreeMap;
use std::{fs, io};

use libc::c_long;
use rustix::process::{self, DumpableBehavior, Resource, Rlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch, sock_filter,
};

use super::limits::Limits;
use super::system::Listener;

/// The kernel's own backstops, for what moves faster than the host can measure.
pub(super) fn set_backstops(limits: &Limits) {
    // When memory runs out, the kernel should end a check rather than the user's editor.
    _ = fs::write("/proc/self/oom_score_adj", "800");
    lower(Resource::Core, 0);
    // The kernel counts the user's other processes too, and exempts root.
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let running = load.split([' ', '/']).nth(4).and_then(|count| count.parse::<u64>().ok());
    if let Some(running) = running {
        lower(Resource::Nproc, limits.processes.saturating_mul(2).saturating_add(running + 1024));
    }
}

fn lower(resource: Resource, most: u64) {
    let most = Some(process::getrlimit(resource).current.map_or(most, |now| now.min(most)));
    _ = process::setrlimit(resource, Rlimit { current: most, maximum: most });
}

/// Root too is left with no capability, and `exec` brings none back.
pub(super) fn drop_all() -> io::Result<()> {
    thread::set_no_new_privs(true)?;
    for bit in 0..64 {
        // Refused for a bit that this kernel does not know, and for a user who has none to drop.
        _ = thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit));
    }
    let none = CapabilitySet::empty();
    thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    // The command must not reach the report pipe through the supervisor's `/proc/PID/fd`.
    Ok(process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// Calls from this number on are newer than these filters, or belong to the x32 interface.
const FIRST_UNKNOWN: u32 = 463;

/// The user's kernel keyrings, and a ring whose operations no filter sees.
const NEVER: [c_long; 4] =
    [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_io_uring_setup];

/// Which argument, how it is compared, and with what.
type Condition = (u8, SeccompCmpOp, u64);

/// A set of calls, each either whole or by one argument.
#[derive(Default)]
pub(super) struct Calls(Vec<(c_long, Option<Condition>)>);

impl Calls {
    pub fn all(mut self, numbers: &[c_long]) -> Self {
        self.0.extend(numbers.iter().map(|&number| (number, None)));
        self
    }

    pub fn when(mut self, number: c_long, argument: u8, test: SeccompCmpOp, value: u64) -> Self {
        self.0.push((number, Some((argument, test, value))));
        self
    }

    /// From now on these calls fail with `error`, in this thread and all that it starts.
    pub fn refuse(self, error: i32) -> io::Result<()> {
        let program = self.compile(SeccompAction::Errno(error as u32))?;
        seccompiler::apply_filter(&program).map_err(io::Error::other)
    }

    /// From now on these calls wait for the listener's answer.
    pub fn hand_over(self) -> io::Result<Listener> {
        // The compiler has no word for this action, so another stands in for it.
        let mut program = self.compile(SeccompAction::Trace(0))?;
        let returns = program.iter_mut().filter(|step| u32::from(step.code) == libc::BPF_RET);
        returns
            .filter(|step| step.k == libc::SECCOMP_RET_TRACE)
            .for_each(|step| step.k = libc::SECCOMP_RET_USER_NOTIF);
        Listener::install(&program)
    }

    fn compile(self, action: SeccompAction) -> io::Result<BpfProgram> {
        let build = || {
            let mut rules: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
            for (number, condition) in self.0 {
                let rules = rules.entry(number as _).or_default();
                if let Some((argument, test, value)) = condition {
                    let test =
                        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value);
                    rules.push(SeccompRule::new(vec![test?])?);
                }
            }
            let processor = std::env::consts::ARCH.try_into()?;
            BpfProgram::try_from(SeccompFilter::new(
                rules,
                SeccompAction::Allow,
                action,
                processor,
            )?)
        };
        let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
        let mut program = vec![
            step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
            step(libc::BPF_JMP | libc::BPF_JGE, 1, FIRST_UNKNOWN),
            step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        ];
        program.extend(build().map_err(io::Error::other)?);
        Ok(program)
    }
}

/// What no namespace separates: keyrings, and a virtual machine's sockets to its host.
pub(super) fn deny_shared_resources() -> io::Result<()> {
    if TargetArch::try_from(std::env::consts::ARCH).is_err() {
        return Ok(());
    }
    let vsock = libc::AF_VSOCK as u64;
    Calls::default()
        .all(&NEVER)
        .when(libc::SYS_socket, 0, SeccompCmpOp::Eq, vsock)
        .refuse(libc::ENOSYS)
}
