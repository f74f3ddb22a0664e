//! `vault poll --watch`, and a config that changes under it.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{RECORD, Vault, field, handler};
use crate::support::Running;

#[test]
fn watching_takes_new_files_and_answers_until_it_is_stopped() {
    let vault = Vault::with("");
    let mut watch = vault.desk.start(&["vault", "poll", "--watch"]);
    vault.file("a", "high", json!(1));
    watch.until_that("vault_waiting", |line| field(line, "reason").contains("no answer"));
    vault.ok(&["vault", "approve", "a"]);
    watch.until_that("vault_step", |line| line["step"] == "fired");
    watch.signal(Signal::TERM);
    assert_eq!((watch.finish().code, vault.fired()), (0, vec!["a 1".to_owned()]));
}

/// The next step that routes an item.
fn route(watch: &mut Running, id: &str) -> Value {
    watch.until_that("vault_step", |line| line["id"] == id)["step"].take()
}

#[test]
fn a_risk_that_is_raised_during_a_watch_holds_for_the_next_action() {
    let vault = Vault::with(&handler("deploy", RECORD, "risk = 'low'"));
    let mut watch = vault.desk.start(&["vault", "poll", "--watch"]);
    vault.file("before", "deploy", json!(1));
    assert_eq!(route(&mut watch, "before"), "cleared");
    watch.until_that("vault_step", |line| line["step"] == "fired");

    vault.configure(&handler("deploy", RECORD, "risk = 'high'"));
    vault.file("after", "deploy", json!(1));
    assert_eq!(route(&mut watch, "after"), "escalated");
    assert_eq!(vault.fired(), ["before 1"]);
}

#[test]
fn nothing_fires_while_the_config_of_a_watch_is_broken() {
    let vault = Vault::with("");
    let mut watch = vault.desk.start(&["vault", "poll", "--watch"]);
    vault.file("before", "low", json!(1));
    watch.until_that("vault_step", |line| line["step"] == "fired");

    vault.configure("[vault.actions.deploy");
    vault.file("during", "low", json!(1));
    assert!(field(&watch.until("warning"), "message").contains("config.toml:3"));
    assert_eq!(vault.fired(), ["before 1"]);
    vault.configure("");
    assert_eq!(route(&mut watch, "during"), "cleared");
}
