//! Defines what the host tells a supervisor to run, and the report that it gets back.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::probe::Canaries;
use super::{Env, Limits};
use crate::protocol::{Exit, Tier};

/// One step in building the file system that a command sees. No path holds a symlink.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mount {
    /// An empty, writable folder.
    Private {
        at: PathBuf,
    },
    ReadOnly {
        from: PathBuf,
        at: PathBuf,
    },
    Writable {
        at: PathBuf,
    },
    /// `lower`, with every write going to `upper`.
    Overlay {
        lower: PathBuf,
        upper: PathBuf,
        at: PathBuf,
    },
    /// The folder of that name, with writes that vanish.
    Cache {
        at: PathBuf,
    },
    /// In a copy: the entries of `from` that the folder `at` lacks, for reading.
    Lent {
        from: PathBuf,
        at: PathBuf,
    },
    Symlink {
        at: PathBuf,
        target: PathBuf,
    },
    File {
        at: PathBuf,
        text: String,
    },
    /// A secret file or folder that an earlier mount would show.
    Hidden {
        at: PathBuf,
    },
    /// In a tier that cannot mount: a folder that can be listed, though not all in it can be read.
    Listed {
        at: PathBuf,
    },
}

impl Mount {
    pub fn at(&self) -> &Path {
        match self {
            Self::Private { at }
            | Self::ReadOnly { at, .. }
            | Self::Writable { at }
            | Self::Overlay { at, .. }
            | Self::Cache { at }
            | Self::Lent { at, .. }
            | Self::Symlink { at, .. }
            | Self::File { at, .. }
            | Self::Hidden { at }
            | Self::Listed { at } => at,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Spec {
    pub tier: Tier,
    pub network: bool,
    /// The ports of the host's loopback that it may reach.
    pub ports: Vec<u16>,
    pub limits: Limits,
    pub scratch: PathBuf,
    pub mounts: Vec<Mount>,
    pub cwd: PathBuf,
    pub env: Env,
    pub program: Program,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Program {
    Command(Vec<String>),
    /// Its three streams arrive over the supervisor's standard input.
    Agent(Vec<String>),
    /// Try to reach these, and to change the working folder.
    Probe(Canaries),
}

/// The supervisor's one line on its standard error, which the command cannot write to.
pub(super) type Report = Result<Exit, String>;

impl Spec {
    pub fn has_own_loopback(&self) -> bool {
        self.tier == Tier::Namespaces && !self.network
    }

    pub fn readable(&self) -> impl Iterator<Item = &Path> {
        self.mounts.iter().filter(|mount| matches!(mount, Mount::ReadOnly { .. })).map(Mount::at)
    }

    pub fn listable(&self) -> impl Iterator<Item = &Path> {
        self.mounts.iter().filter(|mount| matches!(mount, Mount::Listed { .. })).map(Mount::at)
    }

    pub fn writable(&self) -> impl Iterator<Item = &Path> {
        self.mounts.iter().filter(|mount| matches!(mount, Mount::Writable { .. })).map(Mount::at)
    }

    /// The command that starts a supervisor for this spec.
    pub fn supervisor(&self) -> io::Result<Command> {
        let path = self.scratch.join("spec.json");
        fs::write(&path, serde_json::to_vec(self)?)?;
        // On Linux this name still works after an upgrade has replaced the binary.
        let linux = cfg!(target_os = "linux");
        let mut command =
            Command::new(if linux { "/proc/self/exe".into() } else { std::env::current_exe()? });
        command.arg(super::ARGUMENT).arg(path).env_clear().current_dir("/");
        Ok(command)
    }
}

/// This binary's real path, or that of the upgrade that has replaced it.
pub fn binary() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
    replaced.map_or(path.as_path(), Path::new).canonicalize()
}

pub(super) fn parse_report(stderr: &[u8]) -> Report {
    serde_json::from_slice(stderr).unwrap_or_else(|_| {
        Err(format!("the supervisor died. {}", String::from_utf8_lossy(stderr)).trim().to_owned())
    })
}
