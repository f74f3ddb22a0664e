//! Drops the capabilities and lowers the limits that both Linux tiers give up before a command starts.

use std::{fs, io};

use rustix::process::{self, DumpableBehavior, Resource, Rlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::limits::Limits;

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
