//! Declares and merges the `[sandbox]` section. An untrusted file can only tighten it.

use std::collections::BTreeSet;
use std::num::NonZeroU16;
use std::path::PathBuf;

use color_eyre::eyre::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Globs, Ignored, Size};
use crate::protocol::Tier;

/// What checks can reach.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSection {
    /// By default, the best tier that passes its probe.
    pub tier: Option<Tier>,
    /// Whether checks share this machine's network.
    pub network: Option<bool>,
    /// TCP ports on this machine's loopback that checks may reach, as with `--port`.
    pub ports: Vec<NonZeroU16>,
    /// More files and folders for checks to read.
    pub mounts: Vec<String>,
    /// More variables for checks: `NAME` is as you have it, set or not, and `NAME=value` sets one.
    pub env: Vec<String>,
    /// Ignored files that look like secrets, but that checks may read.
    pub secrets: Vec<String>,
    /// The most memory for one check. By default, three quarters of this machine's.
    pub memory: Option<Size>,
    /// The most processes and threads for one check. By default, 8192.
    pub processes: Option<u64>,
    /// The most that one check may write. By default, 64 GiB or nine tenths of the free space.
    pub disk: Option<Size>,
}

#[derive(Clone, Debug, Default)]
pub struct SandboxSettings {
    pub tier: Option<Tier>,
    pub network: bool,
    pub ports: BTreeSet<u16>,
    pub mounts: Vec<PathBuf>,
    pub env: Vec<String>,
    pub secrets: Globs,
    pub memory: Option<u64>,
    pub processes: Option<u64>,
    pub disk: Option<u64>,
}

impl SandboxSettings {
    pub(super) fn add(&mut self, given: SandboxSection, trusted: bool) -> Result<Ignored> {
        if !trusted {
            self.network &= given.network != Some(false);
            let loosening = [
                ("sandbox.tier", given.tier.is_some_and(|tier| tier != Tier::Namespaces)),
                ("sandbox.network", given.network == Some(true)),
                ("sandbox.ports", !given.ports.is_empty()),
                ("sandbox.mounts", !given.mounts.is_empty()),
                ("sandbox.env", !given.env.is_empty()),
                ("sandbox.secrets", !given.secrets.is_empty()),
                ("sandbox.memory", given.memory.is_some()),
                ("sandbox.processes", given.processes.is_some()),
                ("sandbox.disk", given.disk.is_some()),
            ];
            return Ok(super::named_if(&loosening));
        }
        let (memory, disk) =
            (given.memory.map(|size| size.bytes), given.disk.map(|size| size.bytes));
        for (key, limit, given) in [
            ("memory", &mut self.memory, memory),
            ("processes", &mut self.processes, given.processes),
            ("disk", &mut self.disk, disk),
        ] {
            if given == Some(0) {
                bail!("`sandbox.{key}` is 0, so no check could run; raise or remove it");
            }
            *limit = given.or(*limit);
        }
        self.tier = given.tier.or(self.tier);
        self.network = given.network.unwrap_or(self.network);
        self.ports.extend(given.ports.into_iter().map(u16::from));
        self.mounts.extend(given.mounts.into_iter().map(PathBuf::from));
        self.env.extend(given.env);
        self.secrets = Globs::new([self.secrets.patterns(), &given.secrets].concat())?;
        Ok(Vec::new())
    }
}
