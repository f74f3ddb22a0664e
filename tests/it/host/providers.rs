//! What a run makes of a provider's failures.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::*;
use crate::require;
use crate::support::repair;

fn error(status: u16, error: Value) -> Value {
    json!({ "status": status, "body": { "error": error } })
}

fn context_full() -> Value {
    let message = "the request exceeds the available context size";
    error(400, json!({ "code": 400, "type": "exceed_context_size_error", "message": message }))
}

#[test]
fn the_same_500_every_time_ends_in_a_dossier_with_the_providers_message() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let server =
        ModelServer::answering(|_| error(500, json!({ "message": "the disk is on fire" })));
    let ran = start_model(&desk, &server, TEST).finish().is("failed");
    ends_with(&ran, 1, "the disk is on fire");
    has(ran.text("review.md"), "the disk is on fire");
    assert_eq!((server.requests().len(), ran.events("model_retry").len()), (5, 4));
}

#[test]
fn a_429_is_a_visible_capped_wait_that_can_be_cancelled() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let server = ModelServer::answering(|_| json!({ "status": 429, "retry_after": 86400 }));
    let mut running = start_model(&desk, &server, TEST);
    assert_eq!(running.until("model_retry")["wait_ms"], 60_000);
    running.signal(Signal::INT);
    running.finish().is("aborted");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_run_goes_on_after_a_429() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let server = ModelServer::playing(then_repair(&[json!({ "status": 429, "retry_after": 0 })]));
    let ran = start_model(&desk, &server, TEST).finish().is("verified");
    assert_eq!(ran.json("run.json")["counts"]["requests"], 4);
}

#[test]
fn a_spent_quota_fails_at_once() {
    require!("sandbox");
    let spent =
        json!({ "code": "insufficient_quota", "message": "You exceeded your current quota" });
    let server = ModelServer::answering(move |_| error(429, spent.clone()));
    ends_with(&start_model(&Desk::with_bug(), &server, TEST).finish().is("failed"), 1, "quota");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_full_context_is_compacted_and_tried_once_more() {
    require!("sandbox");
    let desk = bug_with(&[("long.txt", &"a line of text\n".repeat(2000))]);
    let server = ModelServer::playing(then_repair(&[read("long.txt"), context_full()]));
    has(notices(&start_model(&desk, &server, TEST).finish().is("verified")), "outgrew");
    let sizes: Vec<usize> = server.requests().iter().map(|it| it.to_string().len()).collect();
    assert!(sizes[2] < sizes[1] / 2, "{sizes:?}");

    let server =
        ModelServer::playing(then_repair(&[read("long.txt"), context_full(), context_full()]));
    ends_with(&start_model(&desk, &server, TEST).finish().is("failed"), 1, "context");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn calls_that_end_with_stop_still_run() {
    require!("sandbox");
    let mut turns = repair();
    turns.iter_mut().for_each(|turn| turn["finish"] = "stop".into());
    start_model(&Desk::with_bug(), &ModelServer::playing(turns), TEST).finish().is("verified");
}

#[test]
fn a_model_that_takes_tools_only_in_responses_repairs_and_gets_its_reasoning_back() {
    require!("sandbox");
    let desk = Desk::with_bug();
    for (model, refused) in [("openai-responses/gpt-5.6", 0), ("openai/gpt-5.6", 1)] {
        let server = ModelServer::playing(repair());
        let flags = ["--test", TEST, "--model", model, "--base-url", &server.url];
        desk.run(&[&["run", "It says goodbye."], &flags[..]].concat()).is("verified");
        let requests = server.requests();
        assert_eq!(requests.len(), 3 + refused, "{model}");
        assert_eq!(requests[2 + refused]["input"].to_string().matches("opaque").count(), 2);
    }
}

#[test]
fn no_model_is_contacted_unless_the_user_names_one() {
    let server = ModelServer::playing(repair());
    let named = format!("[model]\nname = 'openai/stub'\nbase_url = '{}'", server.url);
    let desk = bug_with(&[("patch-desk.toml", &named)]);
    ends_with(&desk.run(&["run", "It says goodbye.", "--test", TEST]), 2, "no model is named");
    assert!(server.requests().is_empty());
}

#[test]
fn a_providers_key_is_not_sent_over_plain_http_to_another_machine() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"];
    // The server stands in as the proxy, so the other machine is never looked up or contacted.
    let run = |server: &ModelServer, model: &str, address: &str, own_key: &str| {
        let mut command = desk.command(&["--json", "run", "It says goodbye.", "--test", TEST]);
        command.args(["--model", model, "--base-url", address]);
        command.envs(keys.map(|name| (name, "providers-key-1")));
        command.env("PATCH_DESK_SERVER_KEY", own_key);
        Running::spawn(command.env("HTTP_PROXY", server.url.trim_end_matches("/v1"))).finish()
    };
    let elsewhere = "http://models.invalid/v1";
    for model in ["openai/stub", "anthropic/stub", "gemini/stub"] {
        let server = ModelServer::playing(vec![json!({ "status": 401 })]);
        ends_with(&run(&server, model, elsewhere, ""), 1, "own key in PATCH_DESK_SERVER_KEY");
        assert_eq!(server.requests()[0]["authorization"], Value::Null, "{model}");
    }

    let server = ModelServer::playing([repair(), repair()].concat());
    run(&server, "openai/stub", elsewhere, "servers-key-2").is("verified");
    run(&server, "openai/stub", &server.url, "servers-key-2").is("verified");
    let requests = server.requests();
    assert_eq!(requests[0]["authorization"], "Bearer servers-key-2");
    assert_eq!(requests[3]["authorization"], "Bearer providers-key-1");
}
