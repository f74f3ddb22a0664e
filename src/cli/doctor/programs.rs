//! Looks for git, the toolchain of each ecosystem, and outside agents.

use std::path::Path;
use std::process::{Command, Stdio};

use super::{Item, State};
use crate::agent::outside;
use crate::sandbox::{Env, on_path};
use crate::util::text;

pub(super) fn git(env: &Env) -> Item {
    match on_path(env, "git").and_then(|git| version(&git)) {
        Some(version) => Item::ok("set-up", "git", version),
        None => Item::ok("set-up", "git", "no working git is on PATH").but(
            State::Problem,
            "Install it: sudo apt install git, or on macOS xcode-select --install",
        ),
    }
}

fn version(program: &Path) -> Option<String> {
    let done = Command::new(program).arg("--version").stdin(Stdio::null()).output().ok()?;
    done.status.success().then(|| text::one_line(&String::from_utf8_lossy(&done.stdout), 80))
}

/// None is run, since a version manager's stand-in would start a download.
pub(super) fn toolchains(env: &Env) -> impl Iterator<Item = Item> {
    crate::ecosystem::all().programs.iter().map(|(name, projects)| match on_path(env, name) {
        Some(path) => Item::ok("toolchains", name, text::path_to_text(&path)),
        None => Item::ok("toolchains", name, "not on PATH").but(
            State::Absent,
            format!("To check {projects} projects, install it and put it on PATH."),
        ),
    })
}

pub(super) fn agents(env: &Env) -> impl Iterator<Item = Item> {
    outside::survey(env).into_iter().map(|agent| match agent.found {
        Ok((path, version)) => {
            let version = version.map(|version| format!("{version} at ")).unwrap_or_default();
            Item::ok("agents", &agent.name, format!("{version}{}", path.display()))
        }
        Err(fix) => Item::ok("agents", &agent.name, "not ready").but(State::Absent, fix),
    })
}
