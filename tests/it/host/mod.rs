//! A run from bug report to applied patch.

mod agent;
mod budgets;
mod commands;
mod deciding;
mod filters;
mod git;
mod ignored;
mod providers;
mod scenarios;
mod secrets;
mod settings;
mod sides;
mod snapshot;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Desk, FIXED, ModelServer, Ran, Running, TEST, call, fingerprint, is_met};

const SEVEN_FILES: [&str; 7] = [
    "manifest.json",
    "run.json",
    "tests.json",
    "evidence.json",
    "events.jsonl",
    "patch.diff",
    "review.md",
];

/// [`Desk::with_bug`], fixed in the working tree.
fn fixed() -> Desk {
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", FIXED);
    desk
}

/// [`Desk::with_bug`], with these files committed too.
fn bug_with(files: &[(&str, &str)]) -> Desk {
    let desk = Desk::with_bug();
    files.iter().for_each(|(path, text)| desk.write(path, text));
    desk.commit();
    desk
}

/// Verifies the working tree, with `first` to run before the test in every view.
fn verify_after(desk: &Desk, first: &str) -> Ran {
    desk.run(&["verify", "--test", &format!("{first} && {TEST}")])
}

fn verify(desk: &Desk) -> Ran {
    desk.run(&["verify", "--test", TEST])
}

fn play(desk: &Desk, turns: &[Value]) -> Ran {
    desk.start_script(turns, &[]).finish()
}

fn start_model(desk: &Desk, server: &ModelServer, test: &str) -> Running {
    desk.start(&[&["run", "It says goodbye.", "--test", test], &server.flags()[..]].concat())
}

fn read(path: &str) -> Value {
    call("read_file", json!({ "path": path }))
}

fn write(path: &str, content: &str) -> Value {
    call("write_file", json!({ "path": path, "content": content }))
}

fn check() -> Value {
    call("check", json!({ "name": "tests" }))
}

/// `turns`, and then the turns that repair [`Desk::with_bug`].
fn then_repair(turns: &[Value]) -> Vec<Value> {
    [turns, &crate::support::repair()].concat()
}

fn texts<'a>(ran: &'a Ran, kind: &str, field: &str) -> Vec<&'a str> {
    ran.events(kind).into_iter().filter_map(|event| event[field].as_str()).collect()
}

/// The rules by which policy refused calls.
fn refusals(ran: &Ran) -> Vec<&str> {
    let denied = ran.events("policy_decided").into_iter().filter(|it| it["verdict"] == "deny");
    denied.map(|event| event["rule"].as_str().unwrap()).collect()
}

/// The paths in the patch.
fn changed(ran: &Ran) -> Vec<&str> {
    let files = ran.events("patch_frozen")[0]["files"].as_array().unwrap();
    files.iter().map(|file| file["path"].as_str().unwrap()).collect()
}

fn notices(ran: &Ran) -> String {
    texts(ran, "notice", "message").join("\n")
}

fn digest(ran: &Ran) -> &str {
    ran.last()["digest"].as_str().unwrap()
}

fn approve(desk: &Desk, ran: &Ran) {
    let decided = desk.run(&["decide", ran.id(), "approve", "--digest", digest(ran), "--note=Ok"]);
    assert_eq!(decided.code, 0, "{}", decided.stderr);
}

/// All that is stored below `dir`, as one text.
fn all_text(dir: &Path) -> String {
    fingerprint(dir).values().map(|(.., bytes)| String::from_utf8_lossy(bytes)).collect()
}

/// Runs `work`, and asserts that it changes no byte, mode or modification time below `dir`.
#[track_caller]
fn leaving_alone<T>(dir: &Path, work: impl FnOnce() -> T) -> T {
    let before = fingerprint(dir);
    let (done, after) = (work(), fingerprint(dir));
    let touched = before.keys().chain(after.keys()).find(|it| before.get(*it) != after.get(*it));
    assert_eq!(touched, None);
    done
}

#[track_caller]
fn has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

/// Asserts that a command ended with this code, and said why.
#[track_caller]
fn ends_with(ran: &Ran, code: i32, reason: &str) {
    assert_eq!(ran.code, code, "{}\n{}", ran.last(), ran.stderr);
    has(ran.last(), reason);
}

/// Whether this machine has Node and npm, without a word if it has not.
fn has_node() -> bool {
    crate::support::which("npm").is_some() && is_met("node")
}
