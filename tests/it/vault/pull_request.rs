//! The documented handler that opens a pull request, with real git and a stand-in for `gh`.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{Vault, field};
use crate::require;
use crate::support::{BINARY, Desk, FIXED, repair};

const HANDLER: &str = include_str!("../../../assets/vault/open-pr.sh");
/// Fails the first time that it is asked to create one.
const GH: &str = r#"#!/bin/sh
[ "$2" = create ] || exit 0
[ -e "$0.tried" ] || { touch "$0.tried"; exit 1; }
echo "$@" >> "$0.log"
"#;

#[test]
fn the_handler_opens_one_pull_request_and_only_for_an_approved_run() {
    require!("sandbox", "jq");
    let desk = Desk::with_bug();
    desk.git(&["clone", "-q", "--bare", ".", "../origin"]);
    desk.git(&["remote", "add", "origin", desk.root.join("origin").to_str().unwrap()]);
    desk.git(&["config", "user.name", "Test"]);
    desk.git(&["config", "user.email", "test@example.com"]);
    let gh = desk.file("bin/gh", GH);
    std::fs::set_permissions(&gh, PermissionsExt::from_mode(0o755)).unwrap();
    symlink(BINARY, desk.root.join("bin/patch-desk")).unwrap();
    let path = format!("PATH={}/bin:{}", desk.root.display(), std::env::var("PATH").unwrap());
    let command = json!(["sh", desk.file("open-pr.sh", HANDLER), desk.repo, "main"]);
    let env = json!([path, "GIT_CONFIG_GLOBAL"]);
    let run = desk.start_script(&repair(), &[]).finish().is("verified");
    desk.configure(&format!(
        "[vault]\ndir = '../vault'\nbackoff = 0\n\
         [vault.actions.open-pr]\nrisk = 'low'\ncommand = {command}\nenv = {env}"
    ));
    let vault = Vault { dir: desk.root.join("vault"), desk };
    let branches = || vault.desk.git(&["-C", "../origin", "branch", "--list", "patch-desk/*"]);

    vault.file("pr", "open-pr", json!({ "run": run.id() }));
    vault.poll();
    assert_eq!(branches(), "");
    let shown = vault.ok(&["show", run.id()]);
    vault.ok(&["decide", run.id(), "approve", "--digest", field(shown.last(), "digest")]);
    let polls = [vault.poll(), vault.poll()];
    assert_eq!(vault.names("fired"), ["pr.json"], "{polls:?}");
    let pushed = format!("{}:src/greet.sh", branches().trim());
    assert_eq!(vault.desk.git(&["-C", "../origin", "show", &pushed]), FIXED);
    assert_eq!(vault.text("../bin/gh.log").matches(branches().trim()).count(), 1);
    assert_eq!(vault.desk.read("src/greet.sh"), "echo goodbye\n");
}
