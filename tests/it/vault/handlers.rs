//! What a handler gets, and what follows from how it ends.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;

use super::{Vault, field, handler};
use crate::support::{Running, is_running, wait_for};

const FAIL: &str = "echo $PATCH_DESK_IDEMPOTENCY_KEY >> fired.log; echo no route >&2; exit 75";
const ACT_THEN_FAIL: &str = "echo sent >> fired.log; exit 1";

#[test]
fn a_handler_gets_only_the_secrets_that_it_lists_and_they_are_masked() {
    let listed = "risk = 'low'\nenv = ['LISTED', 'MODE=dry']";
    let vault = Vault::with(&handler("env", "env > fired.log; echo used $LISTED", listed));
    vault.file("a", "env", json!(1));
    let mut poll = vault.desk.command(&["--json", "vault", "poll"]);
    poll.env("LISTED", "listed-value").env("OPENAI_API_KEY", "dummy-value");
    let ran = Running::spawn(&mut poll).finish();
    let env = vault.fired();
    for variable in ["LISTED=listed-value", "MODE=dry", "PATCH_DESK_ACTION_SOURCE=tests"] {
        assert!(env.contains(&variable.to_owned()), "{env:?}");
    }
    assert!(!env.concat().contains("dummy-value"));
    let fired = ran.events("vault_step").pop().unwrap();
    assert_eq!(fired["reason"], "its handler succeeded: used [masked]");
}

#[test]
fn a_failure_is_tried_once_a_poll_with_one_key_up_to_the_cap() {
    let config = format!("attempts = 3\nbackoff = 0\n{}", handler("bad", FAIL, "risk = 'low'"));
    let vault = Vault::with(&config);
    vault.file("a", "bad", json!(1));
    for expected in [1, 2, 3, 3] {
        vault.poll();
        assert_eq!(vault.fired().len(), expected);
    }
    assert!(vault.fired().iter().all(|key| key.len() == 32 && *key == vault.fired()[0]));
    vault.was_rejected("a.json", "attempt 3 of 3, its handler exited with 75: no route");
}

#[test]
fn a_second_failure_waits_and_can_be_called_off() {
    let vault = Vault::with(&format!("backoff = '1h'\n{}", handler("bad", FAIL, "risk = 'low'")));
    vault.file("a", "bad", json!(1));
    (0..3).for_each(|_| _ = vault.poll());
    assert_eq!(vault.fired().len(), 2);
    assert_eq!(vault.ok(&["vault", "list"]).last()["state"], "retrying");
    vault.ok(&["vault", "reject", "a"]);
    vault.was_rejected("a.json", "denied by dev");
}

#[test]
fn one_approval_gives_one_irreversible_effect_although_the_handler_fails() {
    let vault = Vault::with(&format!("backoff = 0\n{}", handler("pay", ACT_THEN_FAIL, "")));
    vault.file("a", "pay", json!(1));
    vault.poll();
    for approvals in 1..=2 {
        vault.ok(&["approve", field(&vault.ask("a"), "id")]);
        (0..3).for_each(|_| _ = vault.poll());
        assert_eq!(vault.fired().len(), approvals);
        assert!(field(&vault.ask("a"), "reason").starts_with("its handler exited with 1"));
    }
}

#[test]
fn a_reversible_failure_is_tried_again_until_the_config_says_that_it_is_not_reversible() {
    let config = |reversible: bool| {
        let kind =
            handler("post", ACT_THEN_FAIL, &format!("risk = 'low'\nreversible = {reversible}"));
        format!("backoff = 0\n{kind}")
    };
    let vault = Vault::with(&config(true));
    vault.file("a", "post", json!(1));
    (0..2).for_each(|_| _ = vault.poll());
    assert_eq!((vault.fired().len(), vault.asks().len()), (2, 0));
    vault.configure(&config(false));
    vault.poll();
    assert_eq!(vault.fired().len(), 2);
    assert_eq!(vault.ask("a")["rule"], "unknown outcome");
}

#[test]
fn a_failure_that_version_0_1_logged_may_have_had_its_effect() {
    let vault = Vault::with(&handler("bad", FAIL, "risk = 'low'"));
    vault.file("a", "bad", json!(1));
    vault.poll();
    let log = format!("../desk/vaults/{}/audit.jsonl", vault.names("../desk/vaults").concat());
    vault.put(&log, vault.text(&log).replace(r#","did_nothing":true"#, ""));
    vault.poll();
    assert_eq!(vault.fired().len(), 1);
    assert_eq!(vault.ask("a")["rule"], "unknown outcome");
}

#[test]
fn a_vault_that_is_moved_does_not_repeat_an_attempt_unasked() {
    let vault = Vault::with(&handler("post", ACT_THEN_FAIL, "risk = 'low'"));
    vault.file("a", "post", json!(1));
    vault.poll();
    vault.file("new", "low", json!(1));
    std::fs::rename(&vault.dir, vault.desk.root.join("moved")).unwrap();
    let ran = vault.ok(&["vault", "poll", "--dir", "../moved"]);
    let fired = std::fs::read_to_string(vault.desk.home.join("fired.log")).unwrap();
    assert_eq!(fired, "sent\nnew 1\n");
    assert!(field(ran.events("vault_step")[0], "reason").contains("may have had its effect"));
}

#[test]
fn a_handler_that_overruns_or_is_killed_is_not_run_again_unasked() {
    let marker = format!("sleep 987.{}", std::process::id());
    let stubborn = format!("trap '' TERM; {marker} & wait");
    let config = handler("slow", &stubborn, "risk = 'low'\ntimeout = '300ms'")
        + &handler("killed", "echo ran >> fired.log; kill -9 $$", "risk = 'low'");
    let vault = Vault::with(&config);
    ["slow", "killed"].iter().for_each(|kind| vault.file(kind, kind, json!(1)));
    vault.poll();
    vault.poll();
    assert_eq!(vault.fired(), ["ran"]);
    assert_eq!(["slow", "killed"].map(|id| vault.ask(id)["rule"].take()), ["unknown outcome"; 2]);
    wait_for("the handler's child to end", || (!is_running(&marker)).then_some(()));
}

/// Answers with the status that ends the path, and hangs up on 0. Below `later/`, the answer has a
/// `Retry-After` header. Gives each request's text.
fn server() -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (origin, (send, requests)) =
        (format!("http://{}", listener.local_addr().unwrap()), channel());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
            let mut request = head.join("\n") + "\n\n";
            reader.take(length.unwrap().parse().unwrap()).read_to_string(&mut request).unwrap();
            send.send(request).unwrap();
            let status = head[0].split(' ').nth(1).unwrap().rsplit('/').next().unwrap();
            if status != "0" {
                let retry = if head[0].contains("/later/") { "retry-after: 1\r\n" } else { "" };
                let headers = format!("{retry}location: /hooks/200\r\nconnection: close");
                _ = write!(stream, "HTTP/1.1 {status} X\r\n{headers}\r\n\r\n");
            }
        }
    });
    (origin, requests)
}

#[test]
fn the_webhook_posts_only_where_it_is_allowed_and_follows_no_redirect() {
    let (origin, requests) = server();
    let vault = Vault::with(&format!(
        "[vault.actions.webhook-call]\nrisk = 'low'\nallow = ['{origin}/hooks']\ntoken_env = 'USER'"
    ));
    let paths = [
        ("a", "hooks/200"),
        ("beside", "hooks2/200"),
        ("above", "hooks/../200"),
        ("moved", "hooks/307"),
        ("busy", "hooks/later/503"),
        ("silent", "hooks/0"),
    ];
    for (id, path) in paths {
        vault.file(id, "webhook-call", json!({ "url": format!("{origin}/{path}"), "body": [id] }));
    }
    let ran = vault.poll();
    let requests: Vec<String> = requests.try_iter().collect();
    assert_eq!(requests.len(), 4, "{requests:?}");
    let steps = ran.events("vault_step");
    let key = field(steps.iter().find(|line| line["step"] == "firing").unwrap(), "key");
    for part in ["POST /hooks/200 ", &format!("idempotency-key: {key}"), "Bearer dev", "\n[\"a\"]"]
    {
        assert!(requests[0].contains(part), "{part}: {}", requests[0]);
    }
    assert_eq!([vault.names("fired"), vault.names("approved")], [["a.json"], ["busy.json"]]);
    vault.was_rejected("beside.json", "`allow`");
    vault.was_rejected("above.json", "`allow`");
    vault.was_rejected("moved.json", "redirects are not followed");
    assert_eq!(vault.ask("silent")["rule"], "unknown outcome");
}

#[test]
fn a_webhook_is_called_again_unasked_only_if_that_cannot_repeat_an_irreversible_effect() {
    for reversible in [false, true] {
        let (origin, requests) = server();
        let vault = Vault::with(&format!(
            "[vault.actions.webhook-call]\nrisk = 'low'\nreversible = {reversible}\n\
             allow = ['{origin}']"
        ));
        let paths = ["500", "503", "504", "429", "later/503"];
        for (id, path) in paths.iter().enumerate() {
            vault.file(
                &id.to_string(),
                "webhook-call",
                json!({ "url": format!("{origin}/{path}") }),
            );
        }
        (0..2).for_each(|_| _ = vault.poll());
        let requests: Vec<String> = requests.try_iter().collect();
        let calls = |path| requests.iter().filter(|it| it.contains(&format!(" /{path} "))).count();
        let (expected, asked) =
            if reversible { ([2, 2, 1, 2, 2], 1) } else { ([1, 1, 1, 2, 2], 3) };
        assert_eq!((paths.map(calls), vault.asks().len()), (expected, asked));
    }
}
