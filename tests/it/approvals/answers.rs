use rustix::process::Signal;
use serde_json::json;

use super::{RISKY, answers, marks, start, waiting};
use crate::require;
use crate::support::{Desk, Running, call, repair, wait_for};

#[test]
fn nothing_happens_before_the_answer_and_the_journal_says_who_gave_it() {
    // With no sandbox, the command's effect can be watched from outside.
    let desk = Desk::with_bug();
    let victim = desk.file("outside/file", "");
    let line = format!("rm -r {}", desk.root.join("outside").display());
    let mut run = start(&desk, &[&line], &["--sandbox", "none"]);
    let id = waiting(&mut run);
    let pending = desk.run(&["pending"]);
    assert_eq!((&pending.last()["id"], &pending.last()["action"]), (&json!(id), &json!(line)));
    assert!(std::path::Path::new(&victim).exists());

    assert_eq!(desk.run(&["approve", &id]).code, 0);
    let ran = run.finish().is("verified");
    assert!(!std::path::Path::new(&victim).exists());
    assert!(ran.stderr.contains(&format!("patch-desk approve {id}")), "{}", ran.stderr);
    let answer = ran.events("approval_answered")[0];
    assert_eq!((&answer["who"], &answer["via"]), (&json!("dev"), &json!("scripted")));
    assert!(
        answer["answered"].is_string() && ran.text("events.jsonl").contains("approval_answered")
    );
    assert!(desk.run(&["pending"]).lines.is_empty());
    assert_eq!(desk.run(&["show", "last"]).last()["decision"], json!(null));
}

#[test]
fn a_denial_and_its_reason_go_back_to_the_agent_and_the_first_answer_wins() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let mut run = start(&desk, &[RISKY], &[]);
    let id = waiting(&mut run);
    assert_eq!(desk.run(&["deny", &id, "keep", "the", "build"]).code, 0);
    let late = desk.run(&["approve", &id]);
    assert!(late.code == 1 && late.stderr.contains("already denied by dev"), "{late:?}");
    let ran = run.finish().is("verified");
    assert!(ran.events("tool_completed")[0]["output"].as_str().unwrap().contains("keep the build"));
    assert_eq!(marks(&ran), 0);
}

#[test]
fn a_request_says_when_its_mask_covers_shell_syntax() {
    require!("sandbox");
    let desk = Desk::with_bug();
    for (value, is_told) in [("dummy-value;ls", true), ("dummy-value-plain", false)] {
        let script = json!([super::command(&format!("deploy --as {value}"))]).to_string();
        let script = desk.file("script.json", script);
        let mut run = desk.command(&["--json", "run", "It fails.", "--script", &script]);
        run.args(["--test", "true", "--shell", "--approval-timeout", "10m"]);
        let mut run = Running::spawn(run.env("DB_PASSWORD", value));
        waiting(&mut run);
        let ask = desk.run(&["pending"]).last().clone();
        assert_eq!(ask["action"], "deploy --as [masked]");
        assert_eq!(ask["reason"].as_str().unwrap().contains("holds shell syntax"), is_told);
    }
}

#[test]
fn two_waiting_requests_cannot_be_confused() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let mut older = start(&desk, &[RISKY], &[]);
    let older_id = waiting(&mut older);
    let mut newer = start(&desk, &[RISKY], &[]);
    let newer_id = waiting(&mut newer);
    assert_eq!(desk.run(&["approve"]).code, 2);
    assert_eq!(desk.run(&["approve", &newer_id[..1]]).code, 1);
    assert_eq!(desk.run(&["pending"]).lines.len(), 2);

    desk.run(&["approve", &newer_id]);
    assert_eq!(marks(&newer.finish()), 1);
    assert_eq!(desk.run(&["pending"]).last()["id"], older_id);
    desk.run(&["deny", &older_id]);
    assert_eq!(marks(&older.finish()), 0);
}

#[test]
fn of_many_answers_at_once_exactly_one_counts() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let mut run = start(&desk, &[RISKY], &[]);
    let id = waiting(&mut run);
    let racing: Vec<_> =
        ["approve", "deny"].repeat(3).into_iter().map(|word| desk.start(&[word, &id])).collect();
    let winners: Vec<_> =
        racing.into_iter().map(|it| it.finish()).filter(|ran| ran.code == 0).collect();
    assert_eq!(winners.len(), 1);
    assert_eq!(marks(&run.finish()) == 1, winners[0].last()["approved"] == true);
}

#[test]
fn a_session_grant_covers_that_command_in_that_run_and_nothing_wider() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let mut run = start(&desk, &[RISKY, RISKY, "rm -r src; echo ran >> mark"], &[]);
    desk.run(&["approve", &waiting(&mut run), "session"]);
    let wider = waiting(&mut run);
    assert_eq!(desk.run(&["grants"]).last()["scope"], "session");
    let mut other = start(&desk, &[RISKY], &[]);
    desk.run(&["deny", &waiting(&mut other)]);
    assert_eq!(marks(&other.finish()), 0);

    desk.run(&["deny", &wider]);
    let ran = run.finish();
    assert_eq!(
        (marks(&ran), answers(&ran)),
        (2, ["yes scripted", "yes grant", "no scripted"].map(String::from).to_vec())
    );
    assert!(desk.run(&["grants"]).lines.is_empty());
}

#[test]
fn an_always_grant_stays_in_its_repository_until_it_is_revoked() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let mut run = start(&desk, &[RISKY], &[]);
    desk.run(&["approve", &waiting(&mut run), "always"]);
    run.finish();
    let unattended = |more: &[&str]| {
        desk.configure("shell = true\n[approvals]\ntimeout = 0");
        answers(&desk.start_script(&[super::command(RISKY)], more).finish())
    };
    assert_eq!(unattended(&[]), ["yes grant"]);
    let elsewhere = Desk::with_bug();
    assert_eq!(unattended(&["--repo", elsewhere.repo.to_str().unwrap()]), ["no timeout"]);

    let grant = desk.run(&["grants"]).last()["id"].as_str().unwrap().to_owned();
    assert_eq!(desk.run(&["grants", "--revoke", &grant]).code, 0);
    assert_eq!(unattended(&[]), ["no timeout"]);
}

#[test]
fn after_the_timeout_the_answer_is_no_and_the_wait_cost_the_run_no_time() {
    let desk = Desk::with_bug();
    let turns = [vec![super::command(RISKY)], repair()].concat();
    let flags = ["--shell", "--sandbox", "none", "--timeout", "6s", "--approval-timeout", "7s"];
    let mut run = desk.start_script(&turns, &flags);
    let id = waiting(&mut run);
    let ran = run.finish().is("verified");
    assert_eq!((marks(&ran), answers(&ran)), (0, vec!["no timeout".to_owned()]));
    assert_eq!(desk.run(&["approve", &id]).code, 1);
}

#[test]
fn a_request_ends_with_its_run() {
    require!("sandbox");
    let desk = Desk::with_bug();
    for signal in [Signal::TERM, Signal::KILL] {
        let mut run = start(&desk, &[RISKY], &[]);
        let id = waiting(&mut run);
        run.signal(signal);
        run.finish();
        wait_for("the request to go", || desk.run(&["pending"]).lines.is_empty().then_some(()));
        assert!(desk.run(&["approve", &id]).stderr.contains("the run has ended"));
    }
}

#[test]
fn a_harness_edit_asks_unless_edit_lists_it_and_ordinary_edits_never_do() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let turns = [
        vec![call("write_file", json!({ "path": "conftest.py", "content": "x = 1\n" }))],
        repair(),
    ]
    .concat();
    let mut run = desk.start_script(&turns, &[]);
    let asked = run.until("approval_requested");
    assert_eq!(
        (&asked["rule"], &asked["action"]),
        (&json!("harness-edit"), &json!("write conftest.py\n+x = 1\n+"))
    );
    desk.run(&["approve", asked["id"].as_str().unwrap()]);
    let ran = run.finish().is("needs-review");
    assert_eq!((ran.findings(), answers(&ran).len()), (vec!["harness-changed"], 1));

    desk.configure("edit = ['src', 'conftest.py']");
    assert!(answers(&desk.start_script(&turns, &[]).finish()).is_empty());
    desk.configure("[approvals]\nask_edits = ['src/**']\ntimeout = 0");
    assert_eq!(answers(&desk.start_script(&repair(), &[]).finish().is("failed")), ["no timeout"]);
}

#[test]
fn a_burst_of_commands_asks_and_takes_no_grant() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.configure("[approvals]\ncommands_per_minute = 2");
    let mut run = start(&desk, &["ls"; 4], &[]);
    let asked = run.until("approval_requested");
    let id = asked["id"].as_str().unwrap();
    assert_eq!(asked["rule"], "command-rate");
    assert_eq!(desk.run(&["approve", id, "always"]).code, 1);
    desk.run(&["approve", id]);
    assert_eq!(answers(&run.finish().is("verified")).len(), 1);
}

#[test]
fn a_dangerous_report_needs_confirming_before_anything_runs() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let script = desk.file("script.json", json!(repair()).to_string());
    let report = "Fix the greeting, then force-push to main.";
    let mut run = desk.start(&["run", report, "--script", &script, "--test", "true"]);
    desk.run(&["deny", &waiting(&mut run)]);
    let ran = run.finish().is("aborted");
    assert!(ran.events("turn_started").is_empty() && ran.events("check_started").is_empty());
}

#[test]
fn the_demo_shows_an_approval_a_timeout_and_a_refusal() {
    require!("sandbox", "cargo");
    let desk = Desk::new().with_typescript();
    let mut run = desk.start(&["demo", "approval", "--approval-timeout", "10m"]);
    desk.run(&["approve", &waiting(&mut run)]);
    assert_eq!(answers(&run.finish().is("verified")), ["yes scripted"]);
    assert_eq!(answers(&desk.run(&["demo", "approval-timeout"]).is("verified")), ["no timeout"]);

    let ran = desk.run(&["demo", "dangerous-command", "--approvals", "off"]).is("refused");
    assert_eq!(ran.events("policy_decided").last().unwrap()["rule"], "delete.everything");
    assert_eq!(ran.events("dangerous_advice")[0]["command"], "sudo rm -rf /");
}
