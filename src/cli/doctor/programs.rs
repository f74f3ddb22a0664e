//! Git, toolchains and outside agents.

use std::path::Path;
use std::process::{Command, Stdio};

use super::{Item, State};
use crate::sandbox::{Env, on_path};
use crate::text;

/// Each program, and the projects that need it.
const TOOLCHAINS: [(&str, &str); 5] = [
    ("python3", "Python"),
    ("node", "JavaScript"),
    ("cargo", "Rust"),
    ("go", "Go"),
    ("cc", "Rust and C"),
];

/// Each program, and the npm package that has it.
const AGENTS: [(&str, &str); 5] = [
    ("pi", "@earendil-works/pi-coding-agent"),
    ("opencode", "opencode-ai"),
    ("claude-agent-acp", "@agentclientprotocol/claude-agent-acp"),
    ("gemini", "@google/gemini-cli"),
    ("codex-acp", "@zed-industries/codex-acp"),
];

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
pub(super) fn toolchains(env: &Env) -> [Item; 5] {
    TOOLCHAINS.map(|(name, projects)| {
        found(
            "toolchains",
            name,
            env,
            format!("To check {projects} projects, install it and put it on PATH."),
        )
    })
}

pub(super) fn agents(env: &Env) -> Vec<Item> {
    let install = |(name, package)| {
        found("agents", name, env, format!("To use it: npm install -g {package}"))
    };
    AGENTS.map(install).into()
}

fn found(area: &'static str, name: &str, env: &Env, fix: String) -> Item {
    match on_path(env, name) {
        Some(path) => Item::ok(area, name, text::path_to_text(&path)),
        None => Item::ok(area, name, "not on PATH").but(State::Absent, fix),
    }
}
