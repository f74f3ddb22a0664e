//! Contained processes.
//!
//! The host starts this binary again as a supervisor, which builds the containment, runs the
//! command and reports how it ended. The supervisor ends everything as soon as the pipe from the
//! host closes, so no process outlives a host that is killed.

mod cleanup;
mod environment;
mod handover;
#[cfg(target_os = "linux")]
mod namespaces;
mod probe;
mod process;
mod relay;
mod resident;
mod spec;
mod supervisor;
#[cfg(target_os = "linux")]
mod system;
mod toolchains;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use cleanup::{Scratch, remove_tree};
pub use process::{Ended, Process};
pub use relay::Relay;
pub use resident::{AgentJob, AgentProcess};
pub use spec::Mount;
pub use supervisor::{ARGUMENT, supervise};
pub use toolchains::on_path;

use crate::config::SandboxSettings;
use crate::protocol::Tier;
use spec::{Program, Spec};

pub type Env = BTreeMap<String, String>;

/// A tier that passed its probe.
#[derive(Clone, Debug)]
pub struct Probed {
    tier: Tier,
    /// A folder whose file system can hold upper layers.
    scratch: PathBuf,
}

impl Probed {
    /// Probes the wanted tier, or else the best one. Views go in the first of `scratch` that works.
    pub fn choose(wanted: Option<Tier>, scratch: &[PathBuf]) -> Result<Self, String> {
        let tier = wanted.unwrap_or(Tier::Namespaces);
        let mut first_problem = None;
        for folder in scratch {
            match probe::run(tier, folder) {
                Ok(()) => return Ok(Self { tier, scratch: folder.clone() }),
                Err(problem) => _ = first_problem.get_or_insert(problem),
            }
        }
        Err(format!(
            "the `{}` sandbox does not work here: {}. Project code runs in a sandbox or not at \
             all; to run it uncontained, with all your rights, pass --sandbox none",
            tier.name(),
            first_problem.unwrap_or_default(),
        ))
    }

    pub fn tier(&self) -> Tier {
        self.tier
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch
    }
}

/// What every command of one run is given.
#[derive(Clone, Debug)]
pub struct Sandbox {
    tier: Tier,
    settings: SandboxSettings,
    repo: PathBuf,
    env: Env,
    mounts: Vec<Mount>,
}

/// One command, and the files that only it sees.
pub struct Job {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// [`Sandbox::env`], with what this command needs besides.
    pub env: Env,
    /// Made in order, after the system and the toolchains.
    pub mounts: Vec<Mount>,
    /// A folder of this job's own, for the supervisor's files.
    pub scratch: PathBuf,
}

impl Sandbox {
    /// `programs` are programs outside `PATH` that checks need, with their toolchains.
    pub fn new(
        tier: Tier,
        settings: &SandboxSettings,
        user: &Env,
        repo: &Path,
        programs: &[PathBuf],
    ) -> Self {
        let env = environment::for_checks(user, settings);
        let mut mounts = Vec::new();
        if tier == Tier::Namespaces {
            mounts = toolchains::mounts(&env, repo, programs, settings);
        }
        Self { tier, settings: settings.clone(), repo: repo.to_owned(), env, mounts }
    }

    /// Whether a view is mounted at the repository's own path, rather than copied to another.
    pub fn mounts_views(&self) -> bool {
        self.tier == Tier::Namespaces
    }

    /// Whether two checks at once could meet on a port.
    pub fn shares_network(&self) -> bool {
        self.settings.network || self.tier == Tier::None
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    pub fn spawn(&self, job: Job) -> std::io::Result<Process> {
        Process::spawn(&Spec {
            tier: self.tier,
            network: self.settings.network,
            scratch: job.scratch,
            mounts: self.mounts.iter().cloned().chain(job.mounts).collect(),
            cwd: job.cwd,
            env: job.env,
            program: Program::Command(job.argv),
        })
    }
}
