//! When an agent is sent back, and when it is not.

use super::*;
use crate::console::pty::Pty;
use crate::require;

fn again() -> Value {
    json!({"stop_hook_active": true})
}

#[track_caller]
fn has(reason: Option<String>, parts: &[&str]) {
    let reason = reason.expect("the agent should be sent back");
    assert!(parts.iter().all(|part| reason.contains(part)) && reason.len() < 10_000, "{reason}");
}

#[test]
fn each_agent_is_sent_back_in_its_own_words_once_for_one_patch() {
    let desk = desk();
    let repo = &desk.repo;
    let events = [
        (
            "claude",
            event(&desk, json!({"background_tasks": [], "last_assistant_message": "Done."})),
        ),
        (
            "codex",
            event(
                &desk,
                json!({"session_id": "c", "turn_id": "t", "model": "m", "transcript_path": null}),
            ),
        ),
        (
            "gemini",
            event(
                &desk,
                json!({"session_id": "g", "hook_event_name": "AfterAgent", "prompt": "Do it."}),
            ),
        ),
        (
            "copilot",
            json!({"sessionId": "p", "timestamp": 1, "cwd": repo, "stopReason": "end_turn"}),
        ),
        (
            "cursor",
            json!({"conversation_id": "u", "hook_event_name": "stop", "workspace_roots": [repo], "status": "completed", "loop_count": 0}),
        ),
    ];
    for (agent, event) in events {
        desk.write("src/greet.sh", format!("echo {agent}\n"));
        let answer = answer_to(&desk, event.to_string().as_bytes(), &[]);
        let keys = Vec::from_iter(answer.as_object().unwrap().keys().map(String::as_str));
        assert_eq!(
            keys,
            if agent == "cursor" { &["followup_message"][..] } else { &["decision", "reason"] }
        );
        has(Some(answer.to_string()), &["greets", &format!("it said {agent}")]);
        let second = answer_to(&desk, event.to_string().as_bytes(), &[]);
        assert!(second.get("decision").or(second.get("followup_message")).is_none(), "{second}");
        assert_eq!(runs(&desk)[0]["hook"], agent);
    }
    assert_eq!(runs(&desk).len(), 5);
}

#[test]
fn it_gives_way_after_three_tries_and_says_so_and_a_new_turn_starts_afresh() {
    let desk = desk();
    for attempt in 0..3 {
        desk.write("src/greet.sh", format!("echo {attempt}\n"));
        has(stop(&desk, json!({"stop_hook_active": attempt > 0})), &["greets"]);
    }
    desk.write("src/greet.sh", "echo last\n");
    let answer = answer_to(&desk, event(&desk, again()).to_string().as_bytes(), &[]);
    assert!(
        answer.get("decision").is_none()
            && answer["systemMessage"].as_str().unwrap().contains("failed")
    );
    desk.write("src/greet.sh", "echo next\n");
    has(stop(&desk, json!({})), &["greets"]);
    assert_eq!(
        desk.run(&["list", "--awaiting"]).lines.len(),
        1,
        "each stop is a round of one line"
    );
}

#[test]
fn lines_that_no_test_holds_are_asked_for_once_and_a_finding_can_be_mended() {
    require!("pytest");
    let test = "from shop import fee\n\ndef test_small():\n    assert fee(1) == 5\n";
    let desk = Desk::with(&[
        ("shop.py", "def fee(total):\n    return 5\n"),
        ("test_shop.py", test),
        ("pytest.ini", ""),
    ]);
    desk.configure("[sandbox]\ntier = 'none'\n");
    let free_from = |least: u32| {
        format!("def fee(total):\n    if total > {least}:\n        return 0\n    return 5\n")
    };
    desk.write("shop.py", free_from(100));
    has(stop(&desk, json!({})), &["shop.py:2", "unheld", "+ if", "shop.py:3", "not-run"]);
    desk.write("shop.py", free_from(200));
    assert_eq!(stop(&desk, again()), None);

    desk.write("shop.py", "def fee(total):\n    return 6\n");
    has(stop(&desk, json!({})), &["test_small", "assert 6 == 5", "test_shop.py:"]);
    desk.write(
        "test_shop.py",
        format!("import pytest\n{}", test.replace("def test", "@pytest.mark.skip\ndef test")),
    );
    has(stop(&desk, again()), &["test-skipped", "test_shop.py:"]);
}

#[test]
fn commits_of_the_session_are_judged_and_older_work_is_not() {
    let desk = desk();
    assert_eq!((stop(&desk, json!({})), runs(&desk).len()), (None, 0));
    desk.write("src/greet.sh", "echo committed\n");
    desk.write("patch-desk.toml", "allow = ['harness-changed']\n[checks]\ntests = 'true'\n");
    desk.commit();
    has(stop(&desk, json!({})), &["it said committed"]);

    // With no record of the session, a branch counts from where it left the default one.
    desk.git(&["reset", "-q", "--hard", "HEAD^"]);
    desk.git(&["checkout", "-qb", "topic"]);
    desk.write("src/greet.sh", "echo branched\n");
    desk.commit();
    has(stop(&desk, json!({"session_id": "two"})), &["it said branched"]);

    // A transcript says when the session began, which is after that commit and before the next.
    desk.git(&["checkout", "-q", "main"]);
    let commit_at = |text: &str, date: &str| {
        desk.write("src/greet.sh", text);
        let mut git = desk.program("git");
        git.args([
            "-c",
            "user.name=T",
            "-c",
            "user.email=t@example.com",
            "commit",
            "-qam",
            "Change",
        ]);
        assert!(git.env("GIT_COMMITTER_DATE", date).status().unwrap().success());
    };
    std::fs::remove_dir_all(desk.repo.join(".git/logs")).unwrap();
    commit_at("echo hello there\n", "2020-01-01T10:00:00Z");
    let transcript = desk.file(
        "log.jsonl",
        r#"{"type":"user","timestamp":"2020-01-01T11:00:00Z","message":{"content":"Go."}}"#,
    );
    let session = json!({"session_id": "three", "transcript_path": transcript});
    commit_at("echo later\n", "2020-01-01T12:00:00Z");
    has(stop(&desk, session), &["it said later"]);
    let diff = desk.run(&["show", "last", "--diff"]).last()["diff"].to_string();
    assert!(diff.contains("-echo hello there"), "{diff}");
}

#[test]
fn a_merge_hides_no_commit_of_the_session_and_adds_none_of_others() {
    for merge in [&["merge", "main"][..], &["merge", "--no-ff", "topic"]] {
        let desk = desk();
        desk.git(&["branch", "topic"]);
        desk.write("NOTES", "By another.\n");
        desk.commit();
        desk.git(&["checkout", "-q", "topic"]);
        // Git's log counts in seconds, and would take the other's commit for one of the session.
        std::fs::remove_dir_all(desk.repo.join(".git/logs")).unwrap();
        assert_eq!(stop(&desk, json!({})), None);
        desk.write("src/greet.sh", "echo merged\n");
        desk.commit();
        desk.git(&["checkout", "-q", if merge.contains(&"topic") { "main" } else { "topic" }]);
        desk.git(&[merge, &["-q", "--no-edit"]].concat());
        has(stop(&desk, json!({})), &["it said merged"]);
        let diff = desk.run(&["show", "last", "--diff"]).last()["diff"].to_string();
        assert!(!diff.contains("By another"), "{diff}");
    }
}

#[test]
fn a_stop_that_was_interrupted_is_judged_again() {
    let desk = desk();
    let slow = desk.file("slow", "");
    desk.write("src/greet.sh", format!("test -e {slow} && sleep 986\necho broken\n"));
    let event = std::fs::File::open(desk.file("event", event(&desk, json!({})).to_string()));
    let mut command = desk.command(&["hook", "run"]);
    let mut hook = command.stdin(event.unwrap()).stdout(Stdio::null()).spawn().unwrap();
    crate::support::wait_for("the check", || crate::support::is_running("sleep 986").then_some(()));
    assert!(desk.program("kill").arg(hook.id().to_string()).status().unwrap().success());
    hook.wait().unwrap();
    std::fs::remove_file(slow).unwrap();
    has(stop(&desk, json!({})), &["it said broken"]);
}

#[test]
fn nothing_to_judge_and_no_fault_of_its_own_ever_keeps_an_agent() {
    let desk = desk();
    desk.write("src/greet.sh", "echo broken\n");
    let good = event(&desk, json!({})).to_string();
    let others = [
        json!({"cwd": desk.root.join("tmp")}),
        json!({"cwd": "/no/such/folder"}),
        json!({"hook_event_name": "SubagentStop"}),
        json!({"status": "aborted"}),
        json!({"background_tasks": [{"id": "1"}]}),
    ];
    let others = others.map(|more| event(&desk, more).to_string().into_bytes());
    for bytes in [&b""[..], b"[]", b"null", b"\xff\x00{", &good.as_bytes()[..20]]
        .into_iter()
        .chain(others.iter().map(Vec::as_slice))
    {
        assert_eq!(answer_to(&desk, bytes, &[]), json!({}));
    }
    for flags in [&["--test", "true"], &["--allow", "unheld"], &["--within", "soon"]] {
        assert_eq!(answer_to(&desk, good.as_bytes(), flags), json!({}));
    }
    desk.configure("not toml");
    assert!(
        answer_to(&desk, good.as_bytes(), &[])["systemMessage"]
            .as_str()
            .unwrap()
            .contains("config.toml")
    );
    assert!(runs(&desk).is_empty());

    let untested = Desk::with(&[("notes.txt", "One.\n")]);
    untested.write("notes.txt", "Two.\n");
    assert_eq!(
        answer_to(&untested, event(&untested, json!({})).to_string().as_bytes(), &[]),
        json!({})
    );

    desk.configure("[sandbox]\ntier = 'none'\n");
    desk.write("src/greet.sh", "sleep 987\n");
    assert!(answer_to(&desk, good.as_bytes(), &["--within", "3s"]).get("decision").is_none());
    crate::support::wait_for("the check to end", || {
        (!crate::support::is_running("sleep 987")).then_some(())
    });
}

#[test]
fn the_inbox_rings_when_a_round_is_ready_and_its_comments_go_back_once() {
    let desk = desk();
    desk.configure("allow = ['unheld']\n[sandbox]\ntier = 'none'\n");
    let mut pty = Pty::spawn(&desk.command(&[]), 160, 40);
    pty.sees("No runs yet");
    desk.write("src/greet.sh", "echo broken\n");
    has(stop(&desk, json!({})), &["greets"]);
    assert_eq!(pty.sees("returned").bells(), 0);
    desk.write("src/greet.sh", "echo hello you\n");
    assert_eq!(
        stop(&desk, json!({"stop_hook_active": true, "last_assistant_message": "All tests pass."})),
        None
    );
    pty.sees("round 2").sees("waiting").until_it_rings();

    pty.send("\r").sees("The agent claims: All tests pass.").sees("hello you");
    pty.send("C")
        .sees("Comment on")
        .send("Be polite.")
        .sees("Be polite.")
        .send("\r")
        .loses("Comment on");
    pty.decide("x", "Too curt.").quit();
    has(stop(&desk, json!({})), &["Too curt.", "src/greet.sh", "Be polite."]);
    assert_eq!((stop(&desk, again()), stop(&desk, json!({})), runs(&desk).len()), (None, None, 2));
}
