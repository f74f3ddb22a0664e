//! The programs under test, the folder that they work in, and how their runs take turns.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use color_eyre::eyre::{OptionExt, Result, WrapErr, ensure};
use tempfile::TempDir;

use crate::table::{Medians, median};

const MOST_ROUNDS: usize = 9;
const FEWEST_ROUNDS: usize = 3;
/// Once a measure has taken this long, it stops at the fewest rounds.
const ENOUGH: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Ours,
    Baseline,
}

pub struct Rig {
    desk: PathBuf,
    tuicr: Option<PathBuf>,
    dir: TempDir,
}

impl Rig {
    pub fn new() -> Result<Self> {
        let tuicr = peer("TUICR", "tuicr", "cargo install tuicr --version 0.28.0 --locked")?;
        let desk = named("PATCH_DESK")?.unwrap_or_else(|| env!("CARGO_BIN_EXE_patch-desk").into());
        Ok(Self { desk, tuicr, dir: TempDir::with_prefix("patch-desk-speed-")? })
    }

    /// A new folder. All go at the end, since deleting slows the disk for whatever runs next.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(TempDir::new_in(&self.dir)?.keep())
    }

    /// The folder of this name, which `make` fills the first time.
    pub fn shared(&self, name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let dir = self.dir.path().join(name);
        if !dir.exists() {
            fs::create_dir(&dir)?;
            make(&dir)?;
            rustix::fs::sync();
        }
        Ok(dir)
    }

    /// A program with a fresh home and nothing of this environment but `PATH`.
    pub fn command(&self, program: impl AsRef<Path>, dir: &Path) -> Result<Command> {
        let mut command = Command::new(program.as_ref());
        command.current_dir(dir).env_clear().env("HOME", self.folder()?);
        command.env("PATH", env::var_os("PATH").unwrap_or_default());
        command.envs([
            ("TERM", "xterm-256color"),
            ("COLORTERM", "truecolor"),
            ("LANG", "C.UTF-8"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ]);
        Ok(command)
    }

    pub fn desk(&self, dir: &Path, arguments: &[&str]) -> Result<Command> {
        let mut command = self.command(&self.desk, dir)?;
        command.args(arguments);
        Ok(command)
    }

    /// Shows the change in `repo`, with Patch Desk or with tuicr.
    pub fn viewer(&self, side: Side, repo: &Path) -> Result<Command> {
        if side == Side::Ours {
            return self.desk(repo, &["verify", "--test", "true"]);
        }
        let mut command =
            self.command(self.tuicr.as_ref().ok_or_eyre("tuicr is missing")?, repo)?;
        command.args(["--no-update-check", "-w"]);
        Ok(command)
    }

    pub fn git(&self, repo: &Path, arguments: &[&str]) -> Result<()> {
        let settings = ["user.name=bench", "user.email=bench@example.invalid", "gc.auto=0"];
        let mut git = self.command("git", repo)?;
        git.args(settings.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        let output = git.stdin(Stdio::null()).output().wrap_err("cannot run git")?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "git {} failed: {said}", arguments.join(" "));
        Ok(())
    }

    /// As [`in_turns`], where the baseline is tuicr and so may be missing.
    pub fn beside_tuicr<const N: usize>(
        &self,
        once: impl FnMut(Side) -> Result<[f64; N]>,
    ) -> Result<[Medians; N]> {
        self.beside(self.tuicr.is_some(), once)
    }

    pub fn beside<const N: usize>(
        &self,
        has_peer: bool,
        once: impl FnMut(Side) -> Result<[f64; N]>,
    ) -> Result<[Medians; N]> {
        if has_peer { in_turns(once) } else { rounds(&[Side::Ours], once) }
    }
}

/// The file that this variable names, if it is set.
fn named(variable: &str) -> Result<Option<PathBuf>> {
    let path = env::var_os(variable).map(fs::canonicalize);
    path.transpose().wrap_err_with(|| format!("{variable} names no file"))
}

/// Finds another tool by a variable or on `PATH`, and otherwise says how to `install` it.
pub fn peer(variable: &str, program: &str, install: &str) -> Result<Option<PathBuf>> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).map(|dir| dir.join(program)).find(|it| it.is_file());
    let found = named(variable)?.or(on_path);
    if found.is_none() {
        eprintln!(
            "{program} is not on PATH, so nothing is compared with it. Install it with \
             `{install}`, or set {variable} to its path.\n"
        );
    }
    Ok(found)
}

impl Drop for Rig {
    /// A killed run leaves its overlay's work folder, which has mode 000.
    fn drop(&mut self) {
        _ = Command::new("chmod").arg("-R").arg("u+rwX").arg(self.dir.path()).output();
    }
}

/// Runs the two sides by turns, so that other load hits both alike, and gives each measure's medians.
pub fn in_turns<const N: usize>(
    once: impl FnMut(Side) -> Result<[f64; N]>,
) -> Result<[Medians; N]> {
    rounds(&[Side::Ours, Side::Baseline], once)
}

fn rounds<const N: usize>(
    sides: &[Side],
    mut once: impl FnMut(Side) -> Result<[f64; N]>,
) -> Result<[Medians; N]> {
    let (started, mut runs) = (Instant::now(), Vec::new());
    for round in 0..MOST_ROUNDS {
        if round >= FEWEST_ROUNDS && started.elapsed() > ENOUGH {
            break;
        }
        for &side in sides {
            runs.push((side, once(side)?));
        }
    }
    Ok(std::array::from_fn(|measure| {
        let of = |side| median(runs.iter().filter(|run| run.0 == side).map(|run| run.1[measure]));
        Medians { ours: of(Side::Ours).unwrap_or(f64::NAN), baseline: of(Side::Baseline) }
    }))
}
