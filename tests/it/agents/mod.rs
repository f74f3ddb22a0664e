//! Outside agents: the real Pi and opencode, and small programs for what those never do.

mod faults;
mod lent;
mod own_tools;
mod real;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Desk, Running, TEST, is_met};

/// The pinned agents, first on a `PATH`. A copy that the machine has of its own is never used.
pub fn pinned() -> Option<String> {
    let folder = std::env::var("PATCH_DESK_TEST_AGENTS").ok();
    let met = (folder.is_some() || is_met("source .ci/agents")) && is_met("sandbox");
    folder.filter(|_| met).map(|folder| format!("{folder}:{}", std::env::var("PATH").unwrap()))
}

/// A run on [`Desk::with_bug`], for a user with an empty home.
fn command(desk: &Desk, agent: &str, more: &[&str]) -> Command {
    let run = ["--json", "run", "It says goodbye.", "--test", TEST, "--agent", agent];
    let mut command = desk.command(&[&run, more].concat());
    desk.file("user/.keep", "");
    command.env("HOME", desk.root.join("user"));
    command
}

fn start(desk: &Desk, agent: &str, path: &str, more: &[&str]) -> Running {
    Running::spawn(command(desk, agent, more).env("PATH", path))
}

fn script(desk: &Desk, turns: &[Value]) -> String {
    desk.file("script.json", json!(turns).to_string())
}

/// Whether any process has its home in one of this desk's folders.
fn agent_is_running(desk: &Desk) -> bool {
    let listed = Command::new("ps").args(["axeww"]).output().unwrap();
    let listed = String::from_utf8_lossy(&listed.stdout);
    ["desk/", "tmp/"]
        .iter()
        .any(|it| listed.contains(&format!(" HOME={}", desk.root.join(it).display())))
}
