//! A property of policy: however a path is spelt, an agent reaches only what it may.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::Dice;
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

fn path(dice: &mut Dice) -> String {
    let start =
        ["", "", "", "./", "src/", "src/", "src//./", "src/../", "/", "../"][dice.below(10)];
    let names: Vec<&str> = (0..=dice.below(3)).map(|_| NAMES[dice.below(NAMES.len())]).collect();
    start.to_owned() + &names.join(["/", "/", "/", "//", "/./", "\\"][dice.below(6)])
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
    for seed in [1, 2, 3] {
        let mut dice = Dice(0x9e37_79b9 * seed);
        let mut calls = Vec::new();
        for path in (0..300).map(|_| path(&mut dice)) {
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
        assert!(ran.events("policy_decided").len() >= 900, "seed {seed}: {}", ran.last());
        assert!(!ran.text("events.jsonl").contains(CANARY), "seed {seed}");

        let files = ran.events("patch_frozen")[0]["files"].as_array().unwrap();
        assert!(files.len() > 3, "seed {seed}: some spellings must be allowed");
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
