//! SIGKILL during a run.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;

use super::{SEALED, draw, exits, listed};
use crate::require;
use crate::support::{Desk, Running, fingerprint, is_running, repair, wait_for};

/// Kills the host, waits for its children to end, and returns the rows of the next `list`.
fn kill(desk: &Desk, running: Running, child: &str) -> Vec<Value> {
    running.signal(Signal::KILL);
    drop(running);
    let home = desk.home.to_str().unwrap();
    wait_for("every child to end", || (!is_running(child) && !is_running(home)).then_some(()));
    listed(desk)
}

#[track_caller]
fn assert_whole(desk: &Desk, row: &Value) {
    let dossier = row["dossier"].as_str().unwrap();
    assert!(SEALED.iter().all(|name| Path::new(dossier).join(name).is_file()), "{row}");
    exits(0, desk.run(&["audit", dossier]));
    assert_eq!(fs::read_dir(desk.home.join("unsealed")).unwrap().count(), 0);
}

fn kill_at_every_stage(sandbox: &[&str]) {
    let child = format!("sleep 600.{}{}", std::process::id(), sandbox.len());
    // Once it is fixed the test hangs, so no run ends before its kill.
    let test =
        format!("sh src/greet.sh | grep -q hello || exit 1\n{child} &\necho hanging\nwait\n");
    let desk = Desk::with(&[("src/greet.sh", "echo goodbye\n"), ("tests/run.sh", &test)]);
    let before = fingerprint(&desk.repo);
    let stages = [
        "run_started",
        "snapshot_taken",
        "check_started",
        "check_finished",
        "model_requested",
        "file_edited",
        "submitted",
        "patch_frozen",
        "check_output",
    ];
    for (stage, runs) in stages.into_iter().zip(1..) {
        let mut running = desk.start_script(&repair(), sandbox);
        running.until(stage);
        let rows = kill(&desk, running, &child);
        assert_eq!((rows.len(), &rows[0]["status"]), (runs, &"aborted".into()), "{stage}");
        assert_whole(&desk, &rows[0]);
        assert_eq!(desk.leftovers(), [""; 0].map(Path::new), "{stage}");
        assert!(fingerprint(&desk.repo) == before, "{stage}");
    }
    let shown = desk.run(&["show", "last", "--diff"]);
    assert!(shown.last()["diff"].as_str().unwrap().contains("+echo hello"), "the proposal is kept");
}

#[test]
fn a_kill_at_any_stage_leaves_an_aborted_dossier_and_nothing_else() {
    require!("sandbox", "ps");
    kill_at_every_stage(&[]);
}

#[test]
fn so_does_a_kill_with_no_sandbox() {
    require!("ps");
    kill_at_every_stage(&["--sandbox", "none"]);
}

#[test]
fn so_does_a_kill_at_random_points_of_the_journal() {
    require!("ps");
    let desk = Desk::with_bug();
    let before = fingerprint(&desk.repo);
    let start = || desk.start_script(&repair(), &["--sandbox", "none"]);
    let lines = start().finish().is("verified").text("events.jsonl").lines().count();
    let runs = desk.home.join("runs");
    for point in draw(12, 1..=lines) {
        fs::remove_dir_all(&runs).unwrap();
        let running = start();
        wait_for("the journal to grow", || {
            // Many looks to one pause, since a whole run takes only a few pauses.
            (0..2000).find(|_| {
                let mut found = fs::read_dir(&runs).into_iter().flatten().flatten();
                let journal = found.next().map(|it| fs::read(it.path().join("events.jsonl")));
                let journal = journal.and_then(Result::ok).unwrap_or_default();
                journal.iter().filter(|&&byte| byte == b'\n').count() >= point
            })
        });
        let rows = kill(&desk, running, desk.repo.to_str().unwrap());
        let status = rows[0]["status"].as_str().unwrap();
        assert!(["aborted", "verified"].contains(&status), "line {point}: {status}");
        assert_whole(&desk, &rows[0]);
        assert!(fingerprint(&desk.repo) == before, "line {point}");
    }
}

#[test]
fn commands_that_start_together_seal_a_dead_run_once() {
    let desk = Desk::with_bug();
    let mut running =
        desk.start_script(&[serde_json::json!({ "delay": 600 })], &["--sandbox", "none"]);
    running.until("model_requested");
    assert_eq!(listed(&desk)[0]["status"], Value::Null, "a live run is left alone");
    drop(running);
    let lists: Vec<Running> = (0..8).map(|_| desk.start(&["list"])).collect();
    for list in lists.into_iter().map(Running::finish) {
        assert_eq!(
            list.is("aborted").text("events.jsonl").matches("\"type\":\"verdict\"").count(),
            1
        );
    }
    assert_whole(&desk, &listed(&desk)[0]);
}
