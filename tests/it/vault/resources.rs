//! Resource requests, from an agent's call to RESOURCES.md and the next run.

use serde_json::json;

use super::{ENTRY, Vault, field, request};
use crate::require;
use crate::support::{Desk, ModelServer, Running, TEST, call, repair};

#[test]
fn an_approval_or_a_move_appends_just_the_entry_once() {
    let vault = Vault::with("");
    let file = vault.desk.file("RESOURCES.md", "# Resources");
    let poll = || vault.ok(&["vault", "poll", "--resources", &file]);
    vault.put("pending/db.md", request(&format!("{ENTRY}\n## Notes\nNot for the list\n")));
    vault.put("pending/dns.md", request("- A domain\n"));
    poll();
    poll();
    assert!(field(&vault.ask("db"), "reason").contains("STAGING_URL is not set"));
    vault.ok(&["vault", "approve", "db"]);
    vault.shift("dns.md", "pending", "approved");
    assert!(poll().stderr.contains("STAGING_URL is not set"));
    assert_eq!(vault.names("fired"), ["db.md", "dns.md"]);
    vault.shift("db.md", "fired", "approved");
    poll();
    assert_eq!(vault.text("../RESOURCES.md"), format!("# Resources\n\n{ENTRY}\n- A domain\n"));
    assert!(vault.asks().is_empty());
}

#[test]
fn a_move_approves_no_edit_and_can_be_switched_off() {
    for (config, entry) in [("", "- Edited\n"), ("approve_by_move = false", ENTRY)] {
        let vault = Vault::with(config);
        vault.put("pending/db.md", request(ENTRY));
        vault.poll();
        vault.put("pending/db.md", request(entry));
        vault.shift("db.md", "pending", "approved");
        vault.poll();
        assert!(field(&vault.ask("db"), "action").ends_with(entry.trim_end()));
        assert_eq!(vault.text("RESOURCES.md"), "");
    }
}

#[test]
fn a_request_that_is_written_straight_into_approved_is_only_asked_about() {
    let vault = Vault::with("");
    // A writer that tries again has still not moved the file that a person was asked about.
    for _ in 0..2 {
        vault.put("approved/db.md", request(ENTRY));
        vault.poll();
        assert!(field(&vault.ask("db"), "reason").contains("with no approval"));
        assert_eq!(vault.text("RESOURCES.md"), "");
    }
    vault.shift("db.md", "pending", "approved");
    vault.poll();
    assert_eq!(vault.text("RESOURCES.md"), ENTRY);
}

#[test]
fn only_the_section_on_what_it_unblocks_may_be_left_out() {
    let vault = Vault::with("");
    vault.put("pending/db.md", request(ENTRY).replace("## Unblocks\nA fix\n\n", ""));
    vault.put("pending/vague.md", request(ENTRY).replace("## Why\nTests\n\n", ""));
    vault.poll();
    vault.was_rejected("vague.md", "it has no `## Why`\n");
    assert!(!field(&vault.ask("db"), "action").contains("Unblocks"));
    vault.ok(&["vault", "approve", "db"]);
    vault.poll();
    assert_eq!(vault.text("RESOURCES.md"), ENTRY);
}

#[test]
fn a_secrets_value_is_stored_nowhere() {
    let (vault, secret) = (Vault::with(""), "dummy-value-123");
    vault.put("pending/db.md", request(&format!("- DB_PASSWORD is {secret}\n")));
    for arguments in [&["poll"][..], &["approve", "db"], &["poll"]] {
        let mut command = vault.desk.command(&["--json", "vault"]);
        let ran = Running::spawn(command.args(arguments).env("DB_PASSWORD", secret)).finish();
        assert!(ran.code == 0 && !format!("{ran:?}").contains(secret), "{ran:?}");
    }
    assert_eq!(vault.text("RESOURCES.md"), "- DB_PASSWORD is [masked]\n");
    let stored = crate::support::fingerprint(&vault.desk.home).into_values();
    assert!(!stored.into_iter().any(|file| String::from_utf8_lossy(&file.3).contains(secret)));
}

#[test]
fn an_agents_request_reaches_a_later_run() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let vault = Vault { dir: desk.root.join("vault"), desk };
    vault.desk.configure(&format!("[vault]\ndir = {}", json!(vault.dir)));
    let need =
        json!({ "name": "Staging DB", "what": "A database", "why": "Tests", "entry": ENTRY });
    let turns = [vec![call("request_resource", need); 2], repair()].concat();
    vault.desk.start_script(&turns, &[]).finish().is("verified");
    vault.poll();
    let asks = vault.asks();
    assert_eq!(asks.len(), 1);
    vault.ok(&["approve", field(&asks[0], "id")]);
    vault.poll();
    assert_eq!(vault.text("RESOURCES.md"), ENTRY);

    let model = ModelServer::playing(repair());
    vault.ok(&[&["run", "It says goodbye.", "--test", TEST][..], &model.flags()].concat());
    assert!(field(&model.requests()[0]["messages"][1], "content").contains(ENTRY.trim_end()));
}
