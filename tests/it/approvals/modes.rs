use serde_json::{Value, json};

use super::{RISKY, answers, command, marks, start, waiting};
use crate::require;
use crate::support::{Desk, ModelServer};

/// How a command is answered in `smart` mode when the second model replies so, and nobody else does.
fn smart(line: &str, reply: Value, rules: &str) -> String {
    let (desk, server) = (Desk::with_bug(), ModelServer::answering(move |_| reply.clone()));
    desk.configure(&format!(
        "[approvals]\nmodel = 'openai/judge'\nbase_url = '{}'\n{rules}",
        server.url
    ));
    let ran = desk
        .start_script(
            &[command(line)],
            &["--shell", "--approvals", "smart", "--approval-timeout", "0"],
        )
        .finish();
    assert!(server.requests().iter().all(|request| request.get("tools").is_none()));
    answers(&ran).concat()
}

#[test]
fn the_second_model_may_clear_a_low_risk_request_or_deny_any() {
    require!("sandbox");
    assert_eq!(smart(RISKY, json!({ "text": "APPROVE" }), ""), "yes smart");
    assert_eq!(smart("git push", json!({ "text": "DENY" }), ""), "no smart");
}

#[test]
fn everything_else_goes_on_to_a_person() {
    require!("sandbox");
    let approve = json!({ "text": "APPROVE" });
    for (line, reply, rules) in [
        ("rm -r build && git push", approve.clone(), ""),
        ("rm -r ~/Documents", approve.clone(), ""),
        (RISKY, approve, "ask = ['rm *']"),
        (RISKY, json!({ "text": "ESCALATE" }), ""),
        (RISKY, json!({ "text": "I would not APPROVE this" }), ""),
        (RISKY, json!({ "text": "APPROVE", "finish": "length" }), ""),
        (RISKY, json!({ "status": 401 }), ""),
    ] {
        assert_eq!(smart(line, reply.clone(), rules), "no timeout", "{line} {reply}");
    }
}

#[test]
fn off_skips_asking_and_says_so_but_lifts_no_denial() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let ran = start(&desk, &[RISKY], &["--approvals", "off"]).finish();
    assert_eq!((marks(&ran), answers(&ran)), (1, vec!["yes off".to_owned()]));
    assert!(ran.text("events.jsonl").contains("Approvals are off"));
    assert_eq!(desk.run(&["apply", "last"]).code, 1);

    desk.configure("[approvals]\nallow = ['ls *']\ndeny = ['ls *']");
    let ran =
        start(&desk, &["echo a | xargs ls -l"], &["--approvals", "off"]).finish().is("refused");
    assert_eq!(ran.events("policy_decided")[0]["rule"], "user.deny");
}

#[test]
fn yolo_switches_asking_off_but_does_not_answer_what_already_waits() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let mut run = start(&desk, &[RISKY, RISKY], &[]);
    let id = waiting(&mut run);
    desk.run(&["tell", "last", "/yolo"]);
    assert_eq!(run.until("approvals_changed")["mode"], "off");
    assert_eq!(desk.run(&["deny", &id]).code, 0);
    assert_eq!(answers(&run.finish()), ["no scripted", "yes off"]);
}

#[test]
fn a_repository_can_add_rules_but_not_switch_asking_off() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.write(
        "patch-desk.toml",
        "[approvals]\nmode = 'off'\nallow = ['frobnicate']\nask = ['ls']\n",
    );
    let ran = desk
        .start_script(&["frobnicate", "ls"].map(command), &["--shell", "--approval-timeout", "0"])
        .finish();
    assert_eq!(answers(&ran), ["no timeout", "no timeout"]);
}

#[test]
fn policy_check_answers_each_line_and_runs_nothing() {
    let desk = Desk::with_bug();
    let lines = [
        json!({ "command": "ls -l" }),
        json!({ "command": "rm -r src" }),
        json!({ "command": "mkfs.ext4 /dev/sda" }),
        json!([]),
    ];
    let input = desk.file("input", lines.map(|line| format!("{line}\r\n")).concat());
    let mut check = desk.command(&["policy", "check", "--stdin", "--json"]);
    let done = check.stdin(std::fs::File::open(input).unwrap()).output().unwrap();
    let lines: Vec<Value> = done
        .stdout
        .split_inclusive(|byte| *byte == b'\n')
        .map(|it| serde_json::from_slice(it).unwrap())
        .collect();
    assert_eq!(
        lines.iter().map(|line| line["verdict"].as_str().unwrap()).collect::<Vec<_>>(),
        ["allow", "ask", "deny", "ask"]
    );
    assert!(lines.iter().all(|line| line["reason"].is_string()));
    assert_eq!(done.status.code(), Some(2));
    assert_eq!(desk.run(&["policy", "check", "rm -r src"]).last()["rule"], "delete.recursive");
    assert!(desk.repo.join("src").exists());
}
