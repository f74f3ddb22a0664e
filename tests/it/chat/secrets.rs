//! Secrets that only the run or the vault that asks knows to be secrets.

use std::path::Path;

use serde_json::json;

use super::{Chat, POLL, Who, asking, on_both, request_id};
use crate::support::{Desk, Running, fingerprint};

on_both!(
    a_runs_request_is_masked_with_its_own_secrets_whoever_sends_it,
    a_vaults_request_is_masked_with_its_own_secrets_whoever_sends_it,
);

/// Nothing in its shape gives it away.
const SECRET: &str = "plumtree-harbour-lantern-walnut";
/// Even this much must not be left where the text is cut.
const START: &str = "plumtr";

fn assert_nowhere(chat: &impl Chat, folders: &[&Path]) {
    assert_eq!(chat.count(START), 0, "{:#?}", chat.posted());
    for (path, (.., bytes)) in folders.iter().flat_map(|folder| fingerprint(folder)) {
        assert!(!String::from_utf8_lossy(&bytes).contains(START), "{}", path.display());
    }
}

fn a_runs_request_is_masked_with_its_own_secrets_whoever_sends_it(chat: &impl Chat) {
    let desk = Desk::with_bug();
    // Policy quotes the first 60 characters of an unknown command, and the first 200 of any.
    let command = format!("deploy {} {SECRET} {} {SECRET}", "a".repeat(42), "b".repeat(106));
    // The run's own token is wrong, so that all is sent by polls, which do not have the secret.
    let start = || {
        let mut run = asking(&desk, &command);
        Running::spawn(
            run.envs(chat.env()).envs([(chat.token().0, "wrong"), ("DB_PASSWORD", SECRET)]),
        )
    };
    let mut denied = start();
    let id = request_id(&mut denied);
    chat.poll(&desk);
    let request = chat.until(&format!("Request {id}:")).text;
    assert!(request.contains("a [masked] b") && request.contains("secret is masked"), "{request}");
    desk.run(&["deny", &id, &format!("{SECRET} must not be used")]);
    denied.finish().is("verified");
    chat.poll(&desk);
    chat.until("[masked] must not be used");

    let mut granted = start();
    let id = request_id(&mut granted);
    chat.poll(&desk);
    chat.say(Who::Ada, "status");
    chat.say(Who::Ada, &format!("approve {id} always"));
    chat.poll(&desk);
    granted.finish().is("verified");
    chat.until("1 waiting request");
    let folders = ["requests", "grants", "chat", "audiences"].map(|name| desk.home.join(name));
    assert_nowhere(chat, &folders.each_ref().map(|folder| folder.as_path()));

    // The grant is for the exact command, and not for another that looks the same once masked.
    assert_eq!(start().until("approval_answered")["via"], "grant");
    let other = "quince-meadow-thimble-almond";
    let mut lookalike = asking(&desk, &command.replace(SECRET, other));
    let asked = Running::spawn(lookalike.env("DB_PASSWORD", other)).until("approval_requested");
    assert_eq!(asked["waits"], true);
}

fn a_vaults_request_is_masked_with_its_own_secrets_whoever_sends_it(chat: &impl Chat) {
    let desk = Desk::new();
    desk.configure(
        "[vault.actions.deploy]\ncommand = 'cat > ../payload'\nenv = ['DEPLOY_LOGIN']\n\
         [vault.actions.webhook-call]\nallow = ['http://127.0.0.1:9/hooks']",
    );
    let login = format!("{SECRET}\"quoted");
    let payload = json!({ "login": login, "to": "staging" });
    let file = |id: &str, kind: &str, payload: &serde_json::Value| {
        let action = json!({ "id": id, "type": kind, "source": "ci", "payload": payload });
        desk.file(&format!("vault/pending/{id}.json"), action.to_string());
    };
    let own_poll = |login: &str| {
        let mut poll = desk.command(&["--json"]);
        poll.args(POLL).envs(chat.env()).env(chat.token().0, "wrong").env("DEPLOY_LOGIN", login);
        assert_eq!(Running::spawn(&mut poll).finish().code, 0);
    };
    let other_poll = || chat.start(&desk, &["vault", "poll", "--dir", "../other"]).finish();
    // This address is not allowed, and the reason for its rejection quotes it.
    let url = format!("http://127.0.0.1:9/{}/{SECRET}", "c".repeat(170));
    file("hook", "webhook-call", &json!({ "url": url }));
    own_poll(SECRET);
    file("ship", "deploy", &payload);
    own_poll(&login);
    other_poll();
    chat.say(Who::Ada, &format!("approve {}", super::vault::escalated(chat)));
    other_poll();
    own_poll(&login);
    other_poll();
    chat.until("was fired");

    assert_nowhere(chat, &[&desk.home]);
    let received = std::fs::read_to_string(desk.root.join("payload")).unwrap();
    assert_eq!(received.trim(), payload.to_string());
}
