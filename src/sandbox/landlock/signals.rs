//! Decides calls that are aimed at another process: limits, and signals where Landlock is too old to
//! confine them.

use libc::c_long;
use rustix::io::Errno;

use crate::sandbox::process_tree::{numbered, process_info};
use crate::sandbox::system::{Call, Reply};

/// Each names its target in its first argument.
pub(super) const CALLS: &[c_long] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

pub(super) fn judge(call: &Call) -> Reply {
    let supervisor = rustix::process::getpid().as_raw_pid();
    match stays_below(supervisor, call.thread, call.arguments[0] as i32) {
        Ok(()) => Reply::Proceed,
        Err(error) => Reply::Done(Err(error)),
    }
}

/// `target` is a process, or as for `kill` a group, the caller's own group, or everyone.
fn stays_below(root: i32, caller: i32, target: i32) -> Result<(), Errno> {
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
