//! Answering and steering a run from the console.

use serde_json::{Value, json};

use super::pty::Pty;
use crate::support::{Desk, ModelServer, TEST, call, repair, wait_for};

fn risky() -> Value {
    call("run_command", json!({ "command": "rm -r build" }))
}

fn open(desk: &Desk, server: &ModelServer) -> Pty {
    let flags = [
        "run",
        "It says goodbye.",
        "--test",
        TEST,
        "--shell",
        "--sandbox",
        "none",
        "--approval-timeout",
        "10m",
    ];
    Pty::spawn(desk.command(&flags).args(server.flags()), 200, 50)
}

#[test]
fn a_request_rings_waits_and_takes_a_key_a_command_or_yolo() {
    let desk = Desk::with_bug();
    let advice =
        json!({ "text": "You should run `git push --force` next.", "calls": risky()["calls"] });
    let server = ModelServer::playing([vec![advice, risky(), risky(), risky()], repair()].concat());
    let mut pty = open(&desk, &server);
    pty.sees("1 request waiting").receives("\x07").sees("DANGEROUS ADVICE");
    pty.send("a")
        .sees("Approve this request?")
        .sees("rm -r build")
        .send("\r")
        .sees("Turn 2")
        .sees("1 request waiting");
    pty.send("/status\r")
        .sees("is in its agent phase")
        .send("/deny not again\r")
        .sees("Turn 3")
        .sees("1 request waiting");
    pty.send("/yolo\r").sees("approvals off").send("/approve\r").sees("VERIFIED").quit();

    let journal = std::fs::read_to_string(format!(
        "{}/events.jsonl",
        desk.run(&["show", "last"]).last()["dossier"].as_str().unwrap()
    ));
    let events = journal
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect::<Vec<Value>>();
    let answers = events
        .iter()
        .filter(|it| it["type"] == "approval_answered")
        .map(|it| json!([it["approved"], it["via"]]));
    assert_eq!(
        json!(answers.collect::<Vec<_>>()),
        json!([[true, "console"], [false, "console"], [true, "console"], [true, "off"]])
    );
}

#[test]
fn words_steer_and_commands_change_the_model_the_detail_and_the_run() {
    let desk = Desk::with_bug();
    let listing = call("search", json!({ "pattern": "grep" }));
    let (first, second) = (vec![listing, risky(), json!({ "status": 401 })], repair());
    let server = ModelServer::playing([first, second.clone(), second].concat());
    let mut pty = open(&desk, &server);
    pty.sees("1 request waiting").send("/verbose\r").sees("tests/run.sh:1: sh src/greet.sh");
    pty.send("/help compact\r")
        .sees("Drop old tool results")
        .send("\x1b")
        .loses("Drop old tool results");
    pty.send("/frobnicate\r").sees("Unknown command").send("/compact\r").sees("is compacted");
    pty.send("/model openai/other\r").sees("from its next turn");
    pty.send("Be brief.")
        .sees("Be brief.")
        .send("\r")
        .sees("dev: Be brief.")
        .send("/deny\r")
        .sees("FAILED");
    let steered = server.requests().pop().unwrap();
    assert!(
        steered["model"] == "other"
            && steered.to_string().contains("Be brief.")
            && !steered.to_string().contains("frobnicate")
    );

    pty.send(":model openai/third\r")
        .sees("The next run uses openai/third")
        .send(":continue\r")
        .sees("VERIFIED");
    let resumed = server.requests().pop().unwrap();
    assert!(resumed["model"] == "third" && resumed.to_string().contains("Your work so far"));
    pty.send(":new It is rude.\r").sees("Patch Desk  It is rude.");
    // Part of the screen may still show the verdict of the run before.
    wait_for("the new run's verdict", || {
        (desk.run(&["show", "last"]).last()["status"] == "verified").then_some(())
    });
    pty.sees("VERIFIED").send(":retry\r").sees("FAILED").quit();
    let retried = server.requests().pop().unwrap().to_string();
    assert!(retried.contains("It is rude.") && retried.contains("The earlier attempt"));
}

#[test]
fn a_run_in_another_terminal_can_be_stopped() {
    let desk = Desk::with_bug();
    let mut run = desk
        .start_script(&[risky()], &["--shell", "--sandbox", "none", "--approval-timeout", "10m"]);
    run.until("approval_requested");
    let mut pty = Pty::spawn(&desk.command(&[]), 80, 24);
    pty.sees("1 request waiting")
        .sees("It says goodbye.")
        .send("/stop\r")
        .loses("1 request waiting")
        .quit();
    run.finish().is("aborted");
}

#[test]
fn stop_in_the_inbox_means_the_selected_run_before_the_hosted_one() {
    let project = super::Project::new();
    let mut pty = Pty::spawn(&project.verify(&project.gated()), 80, 24);
    pty.sees("at the gate").send("\x1b").sees("1 live run in this console");
    let flags = ["--shell", "--sandbox", "none", "--approval-timeout", "10m"];
    let mut other = project.0.start_script(&[risky()], &flags);
    other.until("approval_requested");
    pty.sees("Live 2").sees("1 request waiting").send("/stop\r").loses("1 request waiting");
    other.finish().is("aborted");
    pty.sees("Live 1").send("q").sees("Stop and quit?").send("\r").ended();
}
