//! Routing, answers, and what an approval is bound to.

use serde_json::json;

use super::{RECORD, Vault, action, field, handler};
use crate::require;
use crate::support::{BINARY, ModelServer};

#[test]
fn the_configured_risk_routes_each_action() {
    let vault = Vault::with("");
    for kind in ["low", "undoable", "lasting", "high", "hihg"] {
        vault.file(kind, kind, json!(1));
    }
    let careful = action("careful", "low", json!(1)).replacen('{', r#"{"requires_human":true,"#, 1);
    vault.put("pending/careful.json", careful);
    vault.poll();
    vault.poll();
    assert_eq!(vault.fired(), ["low 1", "undoable 1"]);
    assert_eq!(vault.names("fired"), ["low.json", "undoable.json"]);
    assert_eq!(vault.names("phases"), ["careful.phase", "high.phase", "lasting.phase"]);
    assert_eq!(vault.text("phases/high.phase"), "PHASE:escalate\n");
    assert_eq!(vault.asks().len(), 3);
    vault.was_rejected("hihg.json", "Did you mean `high`?");
}

#[test]
fn every_way_to_answer_is_the_same_answer() {
    let vault = Vault::with("");
    ["a", "b", "c", "d", "e"].iter().for_each(|id| vault.file(id, "high", json!({ "n": 1 })));
    vault.poll();
    let [a, b, d] = ["a", "b", "d"].map(|id| vault.ask(id));
    assert_eq!([field(&a, "action"), field(&a, "rule")], ["{\n  \"n\": 1\n}", "high risk"]);
    vault.ok(&["approve", field(&a, "id")]);
    vault.ok(&["vault", "approve", field(&b, "id")]);
    vault.ok(&["vault", "approve", "c"]);
    vault.ok(&["deny", field(&d, "id"), "not today"]);
    vault.ok(&["vault", "reject", "e", "never"]);
    for late in ["d", "e"] {
        assert_eq!(vault.desk.run(&["vault", "approve", late]).code, 1);
    }
    assert!(vault.fired().is_empty());
    vault.poll();
    assert_eq!(vault.fired(), [r#"a {"n":1}"#, r#"b {"n":1}"#, r#"c {"n":1}"#]);
    vault.was_rejected("d.json", "not today");
    vault.was_rejected("e.json", "never");
    assert!(vault.names("phases").is_empty() && vault.asks().is_empty());
    let log = vault.ok(&["vault", "log", "a"]).lines;
    let steps: Vec<&str> = log.iter().map(|line| field(line, "step")).collect();
    assert_eq!(steps, ["escalated", "approved", "firing", "fired"]);
}

#[test]
fn an_edit_voids_a_request_and_an_approval_even_to_a_low_risk() {
    let vault = Vault::with("");
    ["asked", "approved", "refiled", "removed"]
        .iter()
        .for_each(|id| vault.file(id, "high", json!(1)));
    vault.poll();
    let old = vault.ask("asked");
    vault.ok(&["vault", "approve", "approved"]);
    vault.ok(&["vault", "approve", "refiled"]);
    vault.file("refiled", "high", json!(2));
    vault.file("asked", "low", json!(2));
    vault.put("approved/approved.json", action("approved", "high", json!(2)));
    std::fs::remove_file(vault.dir.join("pending/removed.json")).unwrap();
    for name in ["asked", field(&old, "id")] {
        assert_eq!(vault.desk.run(&["vault", "approve", name]).code, 1);
    }
    vault.poll();
    assert!(vault.fired().is_empty());
    assert_eq!(vault.desk.run(&["approve", field(&old, "id")]).code, 1);
    assert_eq!(vault.asks().len(), 3);
    vault.ok(&["approve", field(&vault.ask("approved"), "id")]);
    vault.poll();
    assert_eq!(vault.fired(), ["approved 2"]);
}

#[test]
fn no_folder_approves_an_action_and_no_id_fires_twice() {
    let vault = Vault::with("");
    vault.file("moved", "high", json!(1));
    vault.file("once", "low", json!(1));
    vault.poll();
    vault.shift("moved.json", "pending", "approved");
    vault.shift("once.json", "fired", "pending");
    vault.put("approved/dropped.json", action("dropped", "low", json!(1)));
    vault.poll();
    vault.put("approved/once.json", action("once", "low", json!(2)));
    vault.poll();
    assert_eq!(vault.fired(), ["once 1"]);
    assert_eq!(vault.names("pending"), ["dropped.json", "moved.json"]);
    assert_eq!(vault.names("rejected").len(), 2);
    vault.was_rejected("once.json", "use a new id");
}

#[test]
fn an_item_that_no_poll_has_seen_is_approved_only_by_its_digest() {
    let vault = Vault::with("");
    vault.file("new", "high", json!(1));
    let stale = vault.ok(&["vault", "list"]).last().clone();
    vault.file("new", "high", json!(2));
    assert_eq!(vault.desk.run(&["vault", "approve", "new"]).code, 1);
    let approve = |digest| vault.desk.run(&["vault", "approve", "new", "--digest", digest]).code;
    let listed = vault.ok(&["vault", "list"]).last().clone();
    assert_eq!([field(&listed, "state"), field(&listed, "action")], ["new", "2"]);
    assert_eq!([field(&stale, "digest"), "", field(&listed, "digest")].map(approve), [1, 1, 0]);
    vault.poll();
    assert_eq!(vault.fired(), ["new 2"]);
}

#[test]
fn no_answer_in_time_is_a_rejection() {
    let vault = Vault::with("timeout = 0");
    vault.file("late", "high", json!(1));
    vault.poll();
    vault.was_rejected("late.json", "nobody answered in time");
    assert!(vault.fired().is_empty() && vault.names("phases").is_empty());
}

#[test]
fn the_model_can_only_make_a_route_stricter() {
    let model = ModelServer::answering(|request| {
        assert!(request.get("tools").is_none());
        let shown = field(&request["messages"][1], "content");
        match serde_json::from_str::<serde_json::Value>(shown).unwrap()["payload"].as_str() {
            Some("fail") => json!({ "status": 400 }),
            reply => json!({ "text": reply }),
        }
    });
    let vault = Vault::with(&format!("model = 'openai/stub'\nbase_url = '{}'", model.url));
    let cases = [
        ("agreed", "low", "LOW: routine"),
        ("raised", "low", "HIGH: it deletes data"),
        ("lowered", "high", "LOW: routine"),
        ("failed", "low", "fail"),
        ("rambled", "low", "Low or high, who can say"),
        ("refused", "low", "REJECT: it leaks a key"),
    ];
    cases.iter().for_each(|(id, kind, reply)| vault.file(id, kind, json!(reply)));
    vault.poll();
    vault.poll();
    assert_eq!(vault.names("fired"), ["agreed.json"]);
    let escalated = ["failed.json", "lowered.json", "raised.json", "rambled.json"];
    assert_eq!(vault.names("pending"), escalated);
    assert_eq!(vault.ask("raised")["rule"], "high risk");
    vault.was_rejected("refused.json", "it leaks a key");
    assert_eq!(model.requests().len(), cases.len());
}

#[test]
fn a_repositorys_handler_runs_only_once_its_file_is_trusted() {
    let vault = Vault::with("");
    vault.desk.write("patch-desk.toml", handler("own", RECORD, "risk = 'low'"));
    vault.desk.git(&["init", "-q"]);
    vault.desk.commit();
    vault.file("a", "own", json!(1));
    assert!(vault.poll().stderr.contains("vault.actions"));
    assert_eq!(vault.names("pending"), ["a.json"]);
    vault.ok(&["trust"]);
    vault.poll();
    assert_eq!(vault.desk.read("fired.log"), "a 1\n");
}

#[test]
fn a_reason_that_looks_like_a_flag_or_markup_stays_text() {
    let vault = Vault::with("");
    let reasons = ["- too risky", "```rust", "<!-- later", "use Vec<String>"];
    for (id, reason) in reasons.into_iter().enumerate() {
        let [rejected, denied] = ["rejected", "denied"].map(|name| format!("{name}{id}"));
        [&rejected, &denied].iter().for_each(|id| vault.file(id, "high", json!(1)));
        vault.poll();
        vault.ok(&["vault", "reject", &rejected, reason, "--dir", "../vault"]);
        vault.ok(&["deny", field(&vault.ask(&denied), "id"), reason]);
        vault.poll();
        for item in [rejected, denied] {
            vault.was_rejected(&format!("{item}.json"), &format!("via scripted: {reason}\n"));
        }
    }
    assert_eq!(vault.desk.run(&["vault", "reject", "a", "--dri", "x"]).code, 2);
}

/// Listing the queue once for each new request is what would make the work grow faster.
#[cfg(target_os = "linux")]
#[test]
fn ten_times_as_many_escalations_list_at_most_ten_times_as_much() {
    require!("strace");
    let bytes_listed = |actions: usize| {
        let vault = Vault::with("");
        (0..actions).for_each(|id| vault.file(&format!("{id:04}"), "high", json!(1)));
        let mut traced = vault.desk.program("strace");
        traced.args(["-o", "../trace", "-e", "trace=getdents64", BINARY, "vault", "poll"]);
        assert!(traced.output().unwrap().status.success());
        assert_eq!(vault.asks().len(), actions);
        let results = vault.text("../trace");
        let results = results.lines().filter_map(|line| line.rsplit_once(" = "));
        results.filter_map(|(_, bytes)| bytes.parse::<usize>().ok()).sum::<usize>()
    };
    let [few, many] = [20, 200].map(bytes_listed);
    assert!(few > 0 && many <= 10 * few, "{few} and {many} bytes");
}
