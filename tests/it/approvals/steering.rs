use serde_json::{Value, json};

use super::{RISKY, answers, command, marks, start, waiting};
use crate::require;
use crate::support::{Desk, ModelServer, Running, TEST, call, repair};

const READ_LONG: &str = "long.txt";

fn with_long_file() -> Desk {
    let desk = Desk::with_bug();
    desk.write(
        READ_LONG,
        (1..400).map(|number| format!("line {number} of many\n")).collect::<String>(),
    );
    desk
}

fn run_against(desk: &Desk, server: &ModelServer, more: &[&str]) -> Running {
    desk.start(&[&["run", "It says goodbye.", "--test", TEST], &server.flags()[..], more].concat())
}

/// The model's last request, after `words` were told to a run that was waiting mid-turn.
fn last_request_after(words: &[&str]) -> Value {
    let desk = with_long_file();
    let server = ModelServer::playing(
        [vec![call("read_file", json!({ "path": READ_LONG })), command(RISKY)], repair()].concat(),
    );
    let mut run = run_against(&desk, &server, &["--shell", "--approval-timeout", "10m"]);
    let id = waiting(&mut run);
    for line in words {
        desk.run(&["tell", "last", line]);
    }
    // Commands are taken in order, so this one's echo shows that the others have arrived.
    desk.run(&["tell", "last", "Carry on."]);
    run.until_that("steered", |event| event["text"] == "Carry on.");
    desk.run(&["deny", &id]);
    run.finish().is("verified");
    server.requests().pop().unwrap()
}

#[test]
fn plain_words_reach_the_agent_and_an_unknown_command_does_not() {
    require!("sandbox");
    let request = last_request_after(&["Look in src first.", "/frobnicate now"]).to_string();
    assert!(request.contains("Look in src first.") && request.contains("line 200 of many"));
    assert!(!request.contains("frobnicate"));
}

#[test]
fn compact_and_model_take_effect_at_the_next_turn() {
    require!("sandbox");
    let request = last_request_after(&["/compact", "/model openai/other"]);
    assert!(!request.to_string().contains("line 200 of many"));
    assert_eq!(request["model"], "other");
}

#[test]
fn near_the_context_limit_the_conversation_is_compacted_unasked() {
    require!("sandbox");
    let desk = with_long_file();
    desk.configure("[model]\ncontext = 10000");
    let mut full = call("list_files", json!({}));
    full["usage"] = json!({ "prompt_tokens": 9000, "completion_tokens": 10 });
    let server = ModelServer::playing(
        [vec![call("read_file", json!({ "path": READ_LONG })), full], repair()].concat(),
    );
    run_against(&desk, &server, &[]).finish().is("verified");
    let holds_it: Vec<bool> =
        server.requests().iter().map(|it| it.to_string().contains("line 200 of many")).collect();
    assert_eq!(holds_it[1..3], [true, false]);
}

#[test]
fn status_help_approve_deny_and_stop_work_from_another_terminal() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let mut run = start(&desk, &[RISKY; 3], &[]);
    let id = waiting(&mut run);
    let told = |words: &str| {
        desk.run(&["tell", "last", words]).last()["message"].as_str().unwrap_or_default().to_owned()
    };
    assert!(told("/status").contains(&format!("request {id} waits")));
    assert!(
        told("/help deny").starts_with("/deny [ID] [REASON]") && told("/help").contains("/yolo")
    );
    assert_eq!(told("/model"), "script");
    told("/approve");
    waiting(&mut run);
    told("/deny not twice");
    waiting(&mut run);
    told("/stop");
    let ran = run.finish().is("aborted");
    assert_eq!(
        (marks(&ran), answers(&ran).join(", ")),
        (1, "yes scripted, no scripted, no withdrawn".to_owned())
    );
    assert_eq!(desk.run(&["tell", "last", "/stop"]).code, 1);
}

#[test]
fn dangerous_steering_reaches_the_agent_only_once_confirmed() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let server = ModelServer::playing([vec![command(RISKY)], repair()].concat());
    let mut run = run_against(&desk, &server, &["--shell", "--approval-timeout", "10m"]);
    let id = waiting(&mut run);
    desk.run(&["tell", "last", "Then force-push to main."]);
    run.until("steered");
    desk.run(&["deny", &id]);
    desk.run(&["deny", &waiting(&mut run)]);
    run.finish().is("verified");
    assert!(!server.requests().pop().unwrap().to_string().contains("force-push"));
}

#[test]
fn retry_is_a_linked_run_that_carries_the_failure_and_the_reviewers_words() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let mut wrong = repair();
    wrong[1] = call("write_file", json!({ "path": "src/greet.sh", "content": "# echo hello\n" }));
    let server = ModelServer::playing([wrong, repair()].concat());
    let first = run_against(&desk, &server, &[]).finish().is("failed");
    desk.run(&["decide", first.id(), "reject", "--note", "That is only a comment."]);
    assert_eq!(desk.run(&["run", "--continue", first.id()]).code, 2);

    let second = desk.run(&["run", "--retry", first.id()]).is("verified");
    assert_eq!(
        second.events("run_started")[0]["link"],
        json!({ "run": first.id(), "kind": "retry" })
    );
    let told = format!("This retries run {}", first.id());
    assert!(second.events("notice").iter().any(|it| it.to_string().contains(&told)));
    let task = server.requests()[3].to_string();
    for carried in
        ["It says goodbye.", "That is only a comment.", "fails with the patch", "+# echo hello"]
    {
        assert!(task.contains(carried), "{carried}");
    }
}

#[test]
fn continue_resumes_from_the_partial_patch_after_a_cut_reply_or_a_spent_budget() {
    require!("sandbox");
    let cut = json!({ "text": "Now I will", "finish": "length" });
    let [read, write, submit] = <[Value; 3]>::try_from(repair()).unwrap();
    for (stopping, config, status) in [
        (vec![cut.clone(), cut], "", "failed"),
        (vec![], "[budgets]\nturns = 2", "budget-exhausted"),
    ] {
        let desk = Desk::with_bug();
        desk.configure(config);
        let server = ModelServer::playing(
            [vec![read.clone(), write.clone()], stopping, vec![submit.clone()]].concat(),
        );
        run_against(&desk, &server, &[]).finish().is(status);
        let resumed = desk.run(&["run", "--continue", "last"]).is("verified");
        assert!(resumed.text("patch.diff").contains("+echo hello"));
        assert!(server.requests().pop().unwrap().to_string().contains("- write_file src/greet.sh"));
    }
}
