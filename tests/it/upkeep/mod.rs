//! Crashes, damage, retention, and input as people save it.

mod applying;
mod copies;
mod crashes;
mod damage;
mod decisions;
mod full_disk;
mod input;
mod paths;
mod retention;
mod samples;
mod together;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::Value;

use crate::support::{Desk, FIXED, Ran, TEST, fingerprint};

/// What these tests are about does not depend on the sandbox.
const QUICKLY: [&str; 4] = ["--test", TEST, "--sandbox", "none"];
const FIX: &str =
    "--- a/src/greet.sh\n+++ b/src/greet.sh\n@@ -1 +1 @@\n-echo goodbye\n+echo hello\n";
const SEALED: [&str; 7] = [
    "manifest.json",
    "run.json",
    "tests.json",
    "evidence.json",
    "events.jsonl",
    "patch.diff",
    "review.md",
];

/// Draws values from `strategy`, the same ones each time, so that a failure can be repeated.
fn draw<S: Strategy>(count: usize, strategy: S) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

fn verify_patch(desk: &Desk, patch: impl AsRef<[u8]>) -> Ran {
    desk.run(&[&["verify", "--patch", &desk.file("given.diff", patch)], &QUICKLY[..]].concat())
}

/// A run that repairs [`Desk::with_bug`], and leaves the bug in the tree.
fn verified(desk: &Desk) -> Ran {
    verify_patch(desk, FIX).is("verified")
}

/// An approved run of the fix and of whatever `change` does. The tree is as it was afterwards.
fn approved_change(desk: &Desk, change: impl FnOnce()) -> Ran {
    desk.write("src/greet.sh", FIXED);
    change();
    let ran = desk.run(&[&["verify"], &QUICKLY[..]].concat());
    approve(desk, &ran);
    reset(desk);
    ran
}

fn reset(desk: &Desk) {
    desk.git(&["reset", "-q", "--hard"]);
    desk.git(&["clean", "-qfd"]);
}

#[track_caller]
fn approve(desk: &Desk, ran: &Ran) {
    let digest = ran.last()["digest"].as_str().unwrap();
    exits(0, desk.run(&["decide", ran.id(), "approve", "--digest", digest, "--note", "Fine."]));
}

#[track_caller]
fn exits(code: i32, ran: Ran) -> Ran {
    assert_eq!(ran.code, code, "{:?}\n{}", ran.lines.last(), ran.stderr);
    ran
}

#[track_caller]
fn refused(code: i32, ran: Ran, words: &str) {
    let message = exits(code, ran).stderr;
    assert!(message.contains(words), "no `{words}` in: {message}");
}

fn listed(desk: &Desk) -> Vec<Value> {
    exits(0, desk.run(&["list"])).lines
}

/// The modes and bytes of a working tree, whatever their times.
fn contents(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let files = fingerprint(root).into_iter();
    let files = files.map(|(path, it)| (path.strip_prefix(root).unwrap().to_owned(), (it.0, it.3)));
    files.filter(|(path, _)| !path.starts_with(".git")).collect()
}

/// Replaces `to` with a copy of `from`.
fn copy(from: &Path, to: &Path) {
    _ = fs::remove_dir_all(to);
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().flatten() {
        match to.join(entry.file_name()) {
            target if entry.path().is_dir() => copy(&entry.path(), &target),
            target => _ = fs::copy(entry.path(), target).unwrap(),
        }
    }
}

fn replace_in(path: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(old), "no `{old}` in {}", path.display());
    fs::write(path, text.replace(old, new)).unwrap();
}
