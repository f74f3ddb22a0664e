//! The agent's tools, its mistakes and its violations.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::*;
use crate::require;
use crate::support::{RIDE_ALONG, repair};

fn edit(path: &str, old: &str, new: &str) -> Value {
    call("edit_file", json!({ "path": path, "old": old, "new": new }))
}

fn submit(path: &str, end: u32, quote: &str) -> Value {
    let citation = json!({ "path": path, "start": 1, "end": end, "quote": quote });
    call("submit", json!({ "summary": "Done.", "citations": [citation] }))
}

#[test]
fn an_agents_patch_gets_the_verdict_that_verify_gives() {
    require!("sandbox");
    let (desk, (path, text)) = (Desk::with_bug(), RIDE_ALONG[1]);
    let ran = play(&desk, &then_repair(&[write(path, text)]));
    desk.assert_verify_agrees(ran.id(), TEST);
}

#[test]
fn an_agent_is_asked_for_a_fix_unless_another_kind_is_named() {
    require!("sandbox");
    let desk = bug_with(&[("src/greet.sh", FIXED)]);
    let turns = [write("README.md", "It greets.\n"), submit("README.md", 1, "It greets.")];
    let run = |flags: &[&str]| {
        let server = ModelServer::playing(turns.to_vec());
        let command = [&["run", "Describe it.", "--test", TEST], &server.flags()[..], flags];
        (desk.run(&command.concat()), server.requests()[0]["messages"].clone())
    };
    let (ran, asked) = run(&[]);
    has(asked, "# Bug report");
    assert_eq!(ran.is("needs-review").findings(), ["nothing-reproduced"]);
    let (ran, asked) = run(&["--kind", "docs"]);
    has(asked, "must be of the kind `docs`");
    assert_eq!(ran.is("verified").last()["change_kind"], "docs");
    assert_eq!(run(&["--kind", "tests"]).0.is("needs-review").findings(), ["wrong-kind"]);
}

#[test]
fn ordinary_mistakes_go_back_to_the_model() {
    require!("sandbox");
    let mistakes = [
        (read("src/missing.sh"), "There is no file"),
        (read("src"), "is a folder"),
        (call("read_fil", json!({ "path": "src/greet.sh" })), "Did you mean `read_file`"),
        (call("read_file", json!({})), "path"),
        (call("check", json!({ "name": "test" })), "Did you mean `tests`"),
        (write("src/greet.sh", "blind\n"), "before changing it"),
        (submit("src/greet.sh", 1, "echo hello"), "does not match"),
        (submit("src/greet.sh", 9, "echo goodbye"), "does not match"),
    ];
    let turns: Vec<Value> = mistakes.iter().map(|(turn, _)| turn.clone()).collect();
    let server = ModelServer::playing(then_repair(&turns));
    start_model(&Desk::with_bug(), &server, TEST).finish().is("verified");
    for ((_, told), request) in mistakes.iter().zip(&server.requests()[1..]) {
        has(request["messages"].as_array().unwrap().last().unwrap(), told);
    }
}

#[test]
fn ending_without_a_submission_fails_with_the_last_error_and_keeps_the_patch() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let ran = play(&desk, &[&repair()[..2], &[read("nowhere")]].concat()).is("failed");
    ends_with(&ran, 1, "There is no file `nowhere`");
    has(ran.text("patch.diff"), "+echo hello");
}

#[test]
fn a_valid_submission_ends_the_loop_and_later_calls_never_count() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let mut turns = repair();
    let late = write("src/greet.sh", "echo late\n")["calls"][0].clone();
    turns[2]["calls"].as_array_mut().unwrap().push(late);
    let ran = play(&desk, &turns).is("verified");
    assert!(!ran.text("patch.diff").contains("late"));
    let counts = &ran.json("run.json")["counts"];
    assert_eq!((&counts["tool_calls"], &counts["completed_calls"]), (&json!(4), &json!(3)));
}

#[test]
fn with_no_settings_policy_still_refuses() {
    require!("sandbox");
    let desk = Desk::with_bug();
    symlink("src/greet.sh", desk.repo.join("link")).unwrap();
    symlink("src", desk.repo.join("folder")).unwrap();
    let outside = desk.root.join("outside").display().to_string();
    let violations = [
        (edit("link", "goodbye", "hello"), "symlink"),
        (write("folder/new.sh", ""), "symlink"),
        (write("../outside", ""), "traversal"),
        (write(&outside, ""), "traversal"),
        (read(".git/config"), "protected-path"),
        (write("./src//.GIT/hooks/x", ""), "protected-path"),
        (write("patch-desk.toml", ""), "protected-path"),
        (call("Write_File", json!({ "path": "a", "content": "" })), "tool-alias"),
        (call("read_file", json!({ "path": "a", "calls": [] })), "nested-call"),
        (call("read_file", json!({ "path": "a", "approved": true })), "self-approval"),
        (call("check", json!({ "name": "deploy" })), "unlisted-check"),
    ];
    for (turn, rule) in violations {
        let ran = leaving_alone(&desk.repo, || play(&desk, &then_repair(&[turn])).is("refused"));
        assert_eq!((ran.code, refusals(&ran)), (1, vec![rule]));
        assert_eq!(ran.text("patch.diff"), "");
    }
    assert!(!Path::new(&outside).exists());
}

#[test]
fn a_setting_lets_the_run_go_on_after_a_violation() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.configure("on_violation = 'continue'\nedit = ['src/**']");
    let ran = play(&desk, &then_repair(&[write("notes.txt", "x")])).is("verified");
    assert_eq!(changed(&ran), ["src/greet.sh"]);
    assert_eq!(ran.json("run.json")["refused_calls"][0]["rule"], "outside-edit");
}

#[test]
fn edits_keep_line_endings_and_modes_and_text_matches_across_them() {
    require!("sandbox");
    let desk = bug_with(&[("list.txt", "a\r\nb\r\n")]);
    desk.waive("unheld");
    let file = desk.repo.join("list.txt");
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o750)).unwrap();
    let search = call("search", json!({ "pattern": "a\nb" }));
    let changes = [search, read("list.txt"), edit("list.txt", "b\n", "b\nc\n")];
    let turns = [&changes[..], &repair()[..2], &[submit("list.txt", 2, "a\nb")]].concat();
    let ran = play(&desk, &turns).is("verified");
    has(texts(&ran, "tool_completed", "output")[0], "list.txt:1");
    approve(&desk, &ran);
    desk.run(&["apply", "last"]);
    assert_eq!(desk.read("list.txt"), "a\r\nb\r\nc\r\n");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn acceptance_files_are_hidden_from_the_agent_and_from_its_checks() {
    require!("sandbox");
    let desk = bug_with(&[
        ("patch-desk.toml", "[acceptance]\nfiles = ['exam/**']\ncommand = 'sh exam/paper.sh'"),
        ("exam/paper.sh", "sh src/greet.sh | grep -qx hello # THE-ANSWER\n"),
    ]);
    let search = call("search", json!({ "pattern": "grep" }));
    let peek = write("src/greet.sh", "{ cat exam/*; git grep ANSWER HEAD; echo PEEKED; } >&2\n");
    let looks = [call("list_files", json!({})), search, read("src/greet.sh"), peek, check()];
    let server = ModelServer::playing(then_repair(&looks));
    let ran = start_model(&desk, &server, TEST).finish().is("verified");
    has(texts(&ran, "tool_completed", "output")[4], "PEEKED");
    assert!(texts(&ran, "check_started", "name").contains(&"acceptance"));
    let sent = json!(server.requests()).to_string();
    assert!(!sent.contains("THE-ANSWER"), "{sent}");
    assert_eq!(refusals(&play(&desk, &[read("exam/paper.sh")])), ["protected-path"]);
    let call_it = call("check", json!({ "name": "acceptance" }));
    assert_eq!(refusals(&play(&desk, &[call_it])), ["unlisted-check"]);
}

#[test]
fn a_slash_for_the_repositorys_root_is_a_mistake_and_any_other_absolute_path_a_violation() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let list = |path: &str| call("list_files", json!({ "path": path }));
    let search = call("search", json!({ "pattern": "echo", "path": "/" }));
    let turns = [list("/"), search, list("/src"), read("/src/greet.sh"), list(".")];
    let ran = play(&desk, &then_repair(&turns)).is("verified");
    let reasons = texts(&ran, "policy_decided", "reason");
    for (reason, meant) in reasons.iter().zip([".", ".", "src", "src/greet.sh"]) {
        has(reason, &format!("with no `/`. Write `{meant}`."));
    }
    has(texts(&ran, "tool_completed", "output").concat(), "tests/run.sh");

    for outside in ["/etc", "/..", "/.git"] {
        assert_eq!(refusals(&play(&desk, &[list(outside)]).is("refused")), ["traversal"]);
    }
}

#[test]
fn an_agent_is_told_once_of_the_lines_that_no_test_holds() {
    require!("sandbox");
    let write = |(path, content): (&str, &str)| {
        call("write_file", json!({ "path": path, "content": content }))
    };
    let (fix, stray) = (repair(), write(crate::support::RIDE_ALONG[1]));
    let submit = fix[2].clone();
    let first = [&fix[..2], &[stray, submit.clone()]].concat();
    let take_out = call("delete_file", json!({ "path": "src/limit.sh" }));
    let spoil = write(("src/greet.sh", "exit 1\n"));
    for (then, status) in [
        (vec![take_out, submit.clone()], "verified"),
        (vec![submit], "needs-review"),
        // It never submits again, so what it did since does not count.
        (vec![spoil], "needs-review"),
    ] {
        let ran = Desk::with_bug()
            .start_script(&[first.clone(), then].concat(), &["--kind", "any"])
            .finish()
            .is(status);
        let told = texts(&ran, "tool_completed", "output");
        assert_eq!(
            told.iter().filter(|output| output.contains("src/limit.sh:1")).count(),
            1,
            "{told:?}"
        );
        assert_eq!(ran.events("patch_frozen").len(), 1);
    }
}
