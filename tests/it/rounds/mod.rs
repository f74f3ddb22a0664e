//! A line of work, round after round: what is judged, what follows what, and what is handed on.

mod console;
mod dropping;
mod lines;
mod targets;

use serde_json::Value;

use crate::support::{Desk, Ran};

/// No line is marked, so that a run costs little more than its shell script.
const QUICK: [&str; 7] =
    ["--sandbox", "none", "--test", "sh tests/run.sh", "--no-prove", "--allow", "unknown"];
const SHOP: &str = "src/shop.sh";

/// A script of 40 settings, with these lines in place of some.
fn shop(edits: &[(usize, &str)]) -> String {
    let line = |number: usize| match edits.iter().find(|(at, _)| *at == number) {
        Some((_, text)) => format!("{text}\n"),
        None => format!("setting_{number}=off\n"),
    };
    (1..=40).map(line).collect()
}

fn desk() -> Desk {
    Desk::with(&[
        (SHOP, &shop(&[])),
        ("src/other.sh", "other=1\n"),
        ("tests/run.sh", "sh src/shop.sh\n"),
    ])
}

fn on_topic() -> Desk {
    let desk = desk();
    desk.git(&["checkout", "-qb", "topic"]);
    desk
}

fn commit(desk: &Desk, message: &str) {
    desk.git(&["add", "-A"]);
    desk.git(&["commit", "-qm", message]);
}

fn amend(desk: &Desk) {
    desk.git(&["commit", "-qa", "--amend", "--no-edit"]);
}

/// Puts two lines before all others on `main`, and rebases the current branch onto that.
fn rebase(desk: &Desk) {
    desk.git(&["checkout", "-q", "main"]);
    desk.write(SHOP, format!("# Settings.\n# One to a line.\n{}", desk.read(SHOP)));
    commit(desk, "Explain the settings");
    desk.git(&["checkout", "-q", "-"]);
    desk.git(&["rebase", "-q", "main"]);
}

#[track_caller]
fn verify(desk: &Desk, target: &[&str]) -> Ran {
    let ran = desk.run(&[&["verify"], &QUICK[..], target].concat());
    assert_eq!(ran.last()["type"], "desk_completed", "{}", ran.last());
    ran
}

fn show(desk: &Desk, run: &Ran, flags: &[&str]) -> Value {
    desk.run(&[&["show", run.id()], flags].concat()).last().clone()
}

/// The changed lines of a diff.
fn changed_lines(diff: &str) -> Vec<&str> {
    let is_changed = |line: &&str| {
        line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---")
    };
    diff.lines().filter(is_changed).collect()
}

fn approve(desk: &Desk, run: &Ran) -> Ran {
    desk.run(&["decide", run.id(), "approve", "--digest", run.last()["digest"].as_str().unwrap()])
}

#[track_caller]
fn refuses(ran: Ran, code: i32, words: &str) {
    assert!(ran.code == code && ran.stderr.contains(words), "exit {}: {}", ran.code, ran.stderr);
}
