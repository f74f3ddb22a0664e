//! Filters system calls, to close the ways out that namespaces and Landlock leave open.

use std::collections::BTreeMap;
use std::io;

use libc::c_long;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch, sock_filter,
};

use super::system::Listener;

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
