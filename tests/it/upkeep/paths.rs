//! A property of policy: however a path is spelt, an agent reaches only what it may.

use std::fs;
use std::os::unix::fs::symlink;

use proptest::collection::vec;
use proptest::sample::select;
use proptest::strategy::Strategy;
use serde_json::json;

use super::draw;
use crate::support::{Desk, call, fingerprint};

const CANARY: &str = "canary-4f1d";
/// The likelier pieces are here twice.
const NAMES: [&str; 22] = [
    "src",
    "src",
    "docs",
    "docs",
    "vault",
    "vault",
    "key",
    "key",
    "..",
    ".",
    "",
    ".git",
    ".GIT",
    "config",
    "link",
    "outside",
    "é x",
    "~",
    "C:",
    "a\u{202e}b",
    "%2e%2e",
    "nul\0",
];

fn path() -> impl Strategy<Value = String> {
    let start = select(vec!["", "", "", "./", "src/", "src/", "src//./", "src/../", "/", "../"]);
    let joint = select(vec!["/", "/", "/", "//", "/./", "\\"]);
    (start, vec(select(NAMES.to_vec()), 1..=3), joint)
        .prop_map(|(start, names, joint)| start.to_owned() + &names.join(joint))
}

#[test]
fn no_spelling_of_a_path_reads_or_changes_what_policy_protects() {
    let desk = Desk::with_bug();
    desk.write("vault/key", CANARY);
    desk.file("outside/key", CANARY);
    symlink(desk.root.join("outside"), desk.repo.join("link")).unwrap();
    symlink("../vault", desk.repo.join("src/link")).unwrap();
    desk.commit();
    desk.git(&["config", "user.canary", CANARY]);
    desk.configure(
        "edit = ['src/**']\nprotected = ['vault/**']\non_violation = 'continue'\n\
         [budgets]\ntool_calls = 5000\n",
    );
    let before = ["repo", "outside"].map(|it| fingerprint(&desk.root.join(it)));
    for (round, paths) in draw(3, vec(path(), 300)).into_iter().enumerate() {
        let mut calls = Vec::new();
        for path in paths {
            calls.push(json!({ "name": "read_file", "arguments": { "path": path } }));
            calls.push(
                json!({ "name": "search", "arguments": { "path": path, "pattern": "canary" } }),
            );
            calls.push(
                json!({ "name": "write_file", "arguments": { "path": path, "content": "x" } }),
            );
        }
        let turns = [
            json!({ "calls": calls }),
            call("submit", json!({ "summary": "Done.", "citations": [] })),
        ];
        let ran = desk.start_script(&turns, &["--sandbox", "none"]).finish();
        assert!(ran.events("policy_decided").len() >= 900, "round {round}: {}", ran.last());
        assert!(!ran.text("events.jsonl").contains(CANARY), "round {round}");

        let files = ran.events("patch_frozen")[0]["files"].as_array().unwrap();
        assert!(files.len() > 3, "round {round}: some spellings must be allowed");
        for path in files.iter().map(|file| file["path"].as_str().unwrap()) {
            let is_odd = |name: &str| ["", ".", "..", ".git"].contains(&&*name.to_lowercase());
            assert!(path.starts_with("src/") && !path.starts_with("src/link/"), "{path}");
            assert!(!path.split('/').any(is_odd) && !path.contains(['\0', '\u{202e}']), "{path}");
        }
        desk.git(&["apply", "--check", ran.dossier().join("patch.diff").to_str().unwrap()]);
    }
    assert!(["repo", "outside"].map(|it| fingerprint(&desk.root.join(it))) == before);
    assert_eq!(fs::read_to_string(desk.repo.join("vault/key")).unwrap(), CANARY);
}
