//! Builds the Landlock rules, which say what a command may open.

use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

use crate::sandbox::spec::Spec;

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
