//! A decision is about the bytes that were judged, in the repository that they were judged in.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{FIX, QUICKLY, approve, copy, exits, listed, refused, reset, verified};
use crate::support::{BINARY, Desk, FIXED, Ran, Running, repair};

fn run_in(desk: &Desk, folder: &Path, arguments: &[&str]) -> Ran {
    Running::spawn(desk.command(&["--json"]).args(arguments).current_dir(folder)).finish()
}

fn plain(desk: &Desk, arguments: &[&str]) -> String {
    String::from_utf8(desk.command(arguments).output().unwrap().stdout).unwrap()
}

fn verify_tree(desk: &Desk, more: &[&str]) -> Ran {
    desk.run(&[&["verify"], more, &QUICKLY[..]].concat())
}

fn decide(desk: &Desk, ran: &Ran) -> Value {
    let digest = ran.last()["digest"].as_str().unwrap();
    exits(0, desk.run(&["decide", ran.id(), "approve", "--digest", digest])).last().clone()
}

#[test]
fn last_is_the_newest_run_of_the_repository_that_the_user_is_in() {
    let desk = Desk::with_bug();
    let [other, linked, empty] = ["other", "linked", "empty"].map(|name| desk.root.join(name));
    desk.git(&["clone", "-q", ".", other.to_str().unwrap()]);
    desk.git(&["clone", "-q", ".", empty.to_str().unwrap()]);
    desk.git(&["worktree", "add", "-q", linked.to_str().unwrap()]);
    let patch = desk.file("fix.diff", FIX);
    let verify_in =
        |folder| run_in(&desk, folder, &[&["verify", "--patch", &patch], &QUICKLY[..]].concat());
    let last_in = |folder: &Path| run_in(&desk, folder, &["show", "last"]).id().to_owned();
    let (own, later) = (verified(&desk), verify_in(&other));

    let digest = own.last()["digest"].as_str().unwrap();
    assert_eq!(desk.run(&["decide", "last", "approve", "--digest", digest]).id(), own.id());
    exits(0, desk.run(&["apply", "last"]));
    assert_eq!(desk.read("src/greet.sh"), FIXED);
    assert_eq!(fs::read_to_string(other.join("src/greet.sh")).unwrap(), "echo goodbye\n");
    assert_eq!([last_in(&desk.repo.join("src")), last_in(&linked)], [own.id(); 2]);
    assert_eq!([last_in(&other), last_in(&desk.root)], [later.id(); 2]);
    assert_eq!(desk.run(&["review"]).id(), own.id());
    refused(2, run_in(&desk, &empty, &["apply", "last"]), "this repository has no runs");

    let in_worktree = verify_in(&linked);
    desk.git(&["worktree", "remove", linked.to_str().unwrap()]);
    assert_eq!(last_in(&desk.repo), in_worktree.id());
}

#[test]
fn last_is_a_demo_that_was_started_here_or_where_there_is_no_other_run() {
    let desk = Desk::with_bug().with_typescript();
    let demo_in = |folder| run_in(&desk, folder, &["demo", "refusal", "--sandbox", "none"]);
    let elsewhere = demo_in(&desk.root);
    assert_eq!(desk.run(&["show", "last"]).id(), elsewhere.id());
    let own = verified(&desk);
    demo_in(&desk.root);
    assert_eq!(desk.run(&["show", "last"]).id(), own.id());
    let here = demo_in(&desk.repo);
    assert_eq!(desk.run(&["show", "last"]).id(), here.id());
}

#[test]
fn an_approval_does_not_count_for_a_tree_that_has_changed() {
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", FIXED);
    let ran = verify_tree(&desk, &[]).is("verified");
    desk.write("unrelated.txt", "mine\n");
    let quiet = decide(&desk, &ran);
    assert_eq!(quiet["changed_files"], json!([]));
    assert!(quiet["message"].as_str().unwrap().contains("Nothing to apply"));
    assert!(!plain(&desk, &["list"]).contains("differs"));

    desk.write("src/greet.sh", "echo hello; rm -r data\n");
    assert!(plain(&desk, &["list"]).contains("approved, tree differs"));
    let decided = decide(&desk, &ran);
    let message = decided["message"].as_str().unwrap();
    assert!(message.contains("src/greet.sh changed since"), "{message}");
    assert!(message.contains("does not count for the tree") && !message.contains("Nothing to"));
    assert_eq!(decided["changed_files"], json!(["src/greet.sh"]));
    assert_eq!(desk.run(&["show", "last"]).last()["presence"], "missing");
    refused(1, desk.run(&["apply", "last"]), "src/greet.sh changed since the run");
}

#[test]
fn a_patch_that_was_committed_before_the_tree_moved_on_raises_no_warning() {
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", FIXED);
    let ran = verify_tree(&desk, &[]).is("verified");
    desk.commit();
    desk.write("src/greet.sh", "echo hello again\n");
    assert_eq!(decide(&desk, &ran)["changed_files"], json!([]));
    assert_eq!(listed(&desk)[0]["presence"], "committed");
    assert!(!plain(&desk, &["show", "last"]).contains("no longer holds"));
}

#[test]
fn gc_keeps_an_approved_patch_until_a_tree_or_a_commit_holds_it() {
    let desk = Desk::with_bug();
    let change = || {
        desk.write("src/greet.sh", FIXED);
        desk.write("notes/a b.txt", "new\r\n");
    };
    let deleted = || exits(0, desk.run(&["gc", "--older-than", "0"])).last()["deleted"].clone();
    change();
    approve(&desk, &verify_tree(&desk, &[]));
    desk.git(&["stash", "-qu"]);
    assert_eq!(deleted(), 0);
    desk.git(&["checkout", "-qb", "topic"]);
    desk.write("src/greet.sh", FIXED);
    desk.commit();
    assert_eq!(deleted(), 0, "only one of its files is committed");
    exits(0, desk.run(&["apply", "last"]));
    desk.git(&["-c", "core.autocrlf=input", "add", "-A"]);
    desk.git(&["commit", "-qm", "Add notes"]);
    desk.git(&["checkout", "-qf", "main"]);
    assert_eq!(deleted(), 1);

    change();
    approve(&desk, &verify_tree(&desk, &[]));
    assert_eq!(deleted(), 1);
}

#[test]
fn a_rejected_patch_that_is_still_applied_is_listed_as_such() {
    let desk = Desk::with_bug();
    let ran = verified(&desk);
    approve(&desk, &ran);
    exits(0, desk.run(&["decide", "last", "reject"]));
    assert!(!plain(&desk, &["list"]).contains("in tree"));
    approve(&desk, &ran);
    exits(0, desk.run(&["apply", "last"]));
    assert!(plain(&desk, &["decide", "last", "reject"]).contains("is still in the tree"));
    assert!(plain(&desk, &["list"]).contains("rejected, in tree"));
    let row = &listed(&desk)[0];
    assert_eq!((&row["applied"], &row["presence"]), (&json!(true), &json!("in-tree")));
    reset(&desk);
    assert!(!plain(&desk, &["list"]).contains("in tree"));
}

#[test]
fn feedback_opens_with_the_decision_and_keeps_a_note_as_text() {
    let desk = Desk::with_bug();
    let ran = verified(&desk);
    assert!(plain(&desk, &["show", "last", "--feedback"]).starts_with("# Review of"));
    for (note, fence) in [
        ("- Use Vec<String>\n- <!-- not this", "```"),
        ("Try:\n```rust\nlet a = 1;", "````"),
        ("--force is ignored", "```"),
    ] {
        exits(0, desk.run(&["decide", "last", "reject", "--note", note]));
        let feedback = plain(&desk, &["show", "last", "--feedback"]);
        assert!(feedback.starts_with("# Rejected: "), "{feedback}");
        let block = format!("\n{fence}text\n{note}\n{fence}\n\n## The checks\n");
        assert!(feedback.contains(&block), "{feedback}");
        assert_eq!(ran.text("feedback.md"), feedback);
    }
}

#[test]
fn a_report_may_start_as_a_list_does_and_a_misspelt_flag_is_still_an_error() {
    let desk = Desk::with_bug();
    let script = desk.file("script.json", json!(repair()).to_string());
    let run = |report| desk.run(&[&["run", report, "--script", &script], &QUICKLY[..]].concat());
    let report = "- It says goodbye\n- It should not";
    assert_eq!(run(report).is("verified").json("run.json")["report"], report);
    refused(2, run("--shel"), "unexpected argument");
}

#[test]
fn the_commands_that_deciding_a_copy_suggests_find_that_copy() {
    let desk = Desk::with_bug();
    let ran = verified(&desk);
    copy(&ran.dossier(), &desk.root.join("a copy"));
    fs::remove_dir_all(ran.dossier()).unwrap();
    let follow_advice = |decision: &[&str]| {
        let said = plain(&desk, &[&["decide", "../a copy"], decision].concat());
        let command = said.rsplit_once(": patch-desk ").unwrap().1;
        let done = desk.program("sh").args(["-c", &format!("'{BINARY}' {command}")]).output();
        let done = done.unwrap();
        assert!(done.status.success(), "{done:?}");
        String::from_utf8(done.stdout).unwrap()
    };
    assert!(follow_advice(&["reject"]).starts_with("# Rejected"));
    follow_advice(&["approve", "--digest", ran.last()["digest"].as_str().unwrap()]);
    assert_eq!(desk.read("src/greet.sh"), FIXED);
}
