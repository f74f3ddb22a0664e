//! Stop hooks: installing them, what they answer, and what they show of the agent's own word.

mod accounts;
mod installing;
mod pi;
mod stopping;

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::Desk;

const GOOD: &str = "echo hello\n";

/// A script, and a test of it that reports in TAP. The user's home is the folder `user`.
fn desk() -> Desk {
    let test = "echo 1..1\nsaid=$(sh src/greet.sh)\ncase $said in hello*) echo ok 1 - greets;;\n\
                *) echo not ok 1 - greets; echo \"# it said $said\"; exit 1;; esac\n";
    let settings = "[checks]\ntests = 'sh tests/run.sh'\n";
    let desk = Desk::with(&[
        ("src/greet.sh", GOOD),
        ("tests/run.sh", test),
        ("patch-desk.toml", settings),
    ]);
    desk.configure("[sandbox]\ntier = 'none'\n");
    desk.file("user/.keep", "");
    desk
}

/// What `hook run` prints for these bytes. It must be one object, with exit 0.
#[track_caller]
fn answer_to(desk: &Desk, event: &[u8], flags: &[&str]) -> Value {
    let mut command = desk.command(&[&["hook", "run"], flags].concat());
    let piped = command.current_dir(&desk.root).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut hook = piped.stderr(Stdio::piped()).spawn().unwrap();
    _ = hook.stdin.take().unwrap().write_all(event);
    let output = hook.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    Some(serde_json::from_slice(&output.stdout).unwrap()).filter(Value::is_object).unwrap()
}

/// Claude Code's event, with `more` fields.
fn event(desk: &Desk, more: Value) -> Value {
    let mut event = json!({"session_id": "one", "cwd": desk.repo, "hook_event_name": "Stop", "stop_hook_active": false});
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event
}

/// Why the agent is sent back, if it is.
#[track_caller]
fn stop(desk: &Desk, more: Value) -> Option<String> {
    let answer = answer_to(desk, event(desk, more).to_string().as_bytes(), &[]);
    (answer["decision"] == "block").then(|| answer["reason"].as_str().unwrap().to_owned())
}

fn runs(desk: &Desk) -> Vec<Value> {
    desk.run(&["list"]).lines
}
