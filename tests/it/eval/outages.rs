//! What says nothing about the agent: outages, broken tasks and the token cap.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::*;
use crate::require;

#[test]
fn an_outage_is_no_wrong_answer_and_is_tried_again_next_time() {
    require!("sandbox");
    let (desk, suite) = suite(&["good"]);
    let is_down = AtomicBool::new(true);
    let quota = json!({ "status": 429, "body": { "error": { "code": "insufficient_quota" } } });
    let server = ModelServer::answering(move |it| {
        if is_down.swap(false, Relaxed) { quota.clone() } else { reply(it) }
    });
    let first = exits(0, eval(&desk, &suite, &server, &["--trials", "2"]));
    let seen = |ran: &Ran| {
        json!(
            ["pass_at_1", "pass_at_k", "graded", "outages", "complete"].map(|key| &ran.last()[key])
        )
    };
    assert_eq!(seen(&first), json!([1.0, null, 1, 1, false]));
    assert_eq!(first.last()["missing"][0]["outcome"], "outage");
    let second = exits(0, eval(&desk, &suite, &server, &["--trials", "2"]));
    assert_eq!((seen(&second), server.requests().len()), (json!([1.0, 1.0, 2, 1, true]), 3));
}

#[test]
fn a_task_that_cannot_run_here_is_an_error_and_not_a_failure() {
    require!("sandbox");
    let (desk, suite) = suite(&[]);
    let (server, broken) =
        (ModelServer::answering(reply), task("broken").replace(ALL_TESTS, "no-such-runner"));
    desk.file("suite.toml", task("good") + &broken);
    let ran = exits(1, eval(&desk, &suite, &server, &[]));
    assert_eq!((&ran.last()["pass_at_1"], &ran.last()["errors"]), (&json!(1.0), &json!(1)));
    assert!(ran.last()["missing"][0]["reason"].to_string().contains("no-such-runner"));
    desk.file("suite.toml", broken);
    assert_eq!(exits(2, eval(&desk, &suite, &server, &[])).last()["pass_at_1"], Value::Null);
}

#[test]
fn no_request_is_made_once_the_cap_is_spent_in_this_sitting_or_an_earlier() {
    require!("sandbox");
    let (desk, suite) = suite(&["good"]);
    // Three requests of 15 tokens make a trial.
    let turn = |it: &Value| {
        it["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "assistant").count()
    };
    let server = ModelServer::answering(move |it| repair()[turn(it)].clone());
    let capped = |cap: &str| eval(&desk, &suite, &server, &["--trials", "3", "--max-tokens", cap]);
    for _ in 0..2 {
        let ran = exits(1, capped("55"));
        assert_eq!((&ran.last()["graded"], &ran.last()["cost"]["tokens"]), (&json!(1), &json!(60)));
        assert!(ran.last()["stopped"].to_string().contains("--max-tokens"));
        assert_eq!((&ran.last()["pass_at_1"], server.requests().len()), (&json!(1.0), 4));
    }
    assert_eq!(exits(0, capped("1k")).last()["cost"]["tokens"], 150);
}

#[test]
fn an_agent_that_spends_its_own_budget_is_graded_on_what_it_left() {
    require!("sandbox");
    let (desk, suite) = suite(&["one"]);
    for (turns, outcome) in [(1, "failed"), (2, "passed")] {
        desk.configure(&format!("[budgets]\nturns = {turns}"));
        let result = trial(&desk, &suite, &repair(), &[]);
        assert_eq!(
            (&result["status"], &result["outcome"]),
            (&json!("budget-exhausted"), &json!(outcome))
        );
    }
}

#[test]
fn requests_that_run_out_while_the_provider_fails_are_an_outage() {
    require!("sandbox");
    let (desk, suite) = suite(&["one"]);
    desk.configure("[budgets]\nrequests = 2");
    let server = ModelServer::answering(|_| json!({ "status": 503, "retry_after": 0 }));
    let ran = exits(1, eval(&desk, &suite, &server, &[]));
    assert_eq!((&ran.last()["outages"], &ran.last()["graded"]), (&json!(1), &json!(0)));
}
