//! `doctor`.

use serde_json::Value;

use super::choosing::without_namespaces;
use crate::require;
use crate::support::{Desk, Ran, Running, is_met};

fn item<'a>(ran: &'a Ran, name: &str) -> &'a Value {
    ran.lines.iter().find(|line| line["name"] == name).unwrap()
}

#[test]
fn keys_are_named_and_never_shown_or_tried() {
    require!("sandbox");
    let (desk, server) = (Desk::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address = server.local_addr().unwrap();
    desk.configure(&format!("[model]\nname = 'openai/small'\nbase_url = 'http://{address}/v1'\n"));
    let ran =
        Running::spawn(desk.command(&["doctor", "--json"]).env("OPENAI_API_KEY", "dummy-key"))
            .finish();
    assert_eq!((ran.code, &ran.last()["ready"]), (0, &Value::Bool(true)), "{ran:?}");
    let states =
        ["git", "model", "OPENAI_API_KEY", "GEMINI_API_KEY"].map(|name| &item(&ran, name)["state"]);
    assert_eq!(states, ["ok", "ok", "ok", "absent"]);
    assert!(!format!("{ran:?}").contains("dummy-key"));
    assert!(
        ran.events("doctor_item")
            .iter()
            .all(|item| item["state"] == "ok" || item["fix"].is_string())
    );
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
fn what_stops_runs_is_a_problem_with_a_fix() {
    let desk = Desk::new();
    desk.configure("[sandbox]\nmemory = 0\n");
    let done = desk.command(&["doctor"]).env("PATH", "/nowhere").output().unwrap();
    let said = String::from_utf8_lossy(&done.stdout);
    assert_eq!(done.status.code(), Some(2));
    for words in
        ["PROBLEM  config", "`sandbox.memory` is 0", "PROBLEM  git", "install git", "cannot start"]
    {
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn a_lesser_tier_is_only_a_warning() {
    require!("unshare");
    if is_met("namespaces") && is_met("landlock") {
        let ran = without_namespaces(&Desk::new(), &["doctor"]);
        assert_eq!((ran.code, item(&ran, "namespaces")["state"].as_str()), (0, Some("warning")));
        assert!(item(&ran, "in use")["detail"].as_str().unwrap().starts_with("landlock"));
    }
}
