//! Pull requests and paths as targets, and what a run records about its commits.

use serde_json::json;

use super::*;
use crate::support::fingerprint;

/// A clone of a repository that has since gained a commit on `main`, and a request at `folder`.
fn with_request(folder: &str) -> Desk {
    let desk = desk();
    let remote = desk.root.join("remote").display().to_string();
    desk.git(&["clone", "-q", ".", &remote]);
    desk.git(&["remote", "add", "origin", &remote]);
    let there = |arguments: &[&str]| desk.git(&[&["-C", &remote], arguments].concat());
    desk.file("remote/src/other.sh", "other=2\n");
    there(&["commit", "-qam", "Move on"]);
    there(&["checkout", "-q", "--detach"]);
    desk.file("remote/src/shop.sh", shop(&[(5, "five=on")]));
    there(&["commit", "-qam", "Switch five on"]);
    there(&["update-ref", &format!("refs/{folder}/7/head"), "HEAD"]);
    there(&["checkout", "-q", "main"]);
    desk.file("remote/later.md", "Later.\n");
    there(&["add", "."]);
    there(&["commit", "-qm", "Move on again"]);
    desk
}

#[test]
fn a_pull_request_is_fetched_and_judged_with_no_write_to_the_repository() {
    for folder in ["pull", "merge-requests"] {
        let desk = with_request(folder);
        let before = fingerprint(&desk.repo);
        let first = verify(&desk, &["--pr", "7"]).is("verified");
        assert_eq!(changed_lines(&first.text("patch.diff")), ["-setting_5=off", "+five=on"]);
        assert!(first.events("check_started").iter().any(|check| check["view"] == "merged"));
        let shown = show(&desk, &first, &[]);
        assert_eq!(
            (&shown["branch"], &shown["messages"]),
            (&json!("origin#7"), &json!(["Switch five on"]))
        );
        let again = verify(&desk, &["--pr", "7"]);
        assert_eq!(again.last()["previous"], first.id());
        verify(&desk, &["--from", first.id()]).is("verified");
        refuses(desk.run(&["verify", "--pr", "8"]), 2, "refs/pull/8/head");
        refuses(desk.run(&["verify", "--pr", "7", "--remote", "fork"]), 2, "no remote `fork`");
        assert!(fingerprint(&desk.repo) == before && desk.leftovers().is_empty());
    }
}

#[test]
fn paths_leave_the_other_changes_out_of_the_patch_and_the_checks() {
    let desk = desk();
    desk.write(SHOP, shop(&[(5, "five=on")]));
    desk.write("tests/run.sh", "exit 1\n");
    for paths in ["src", "./src/shop.sh", "*op.sh"] {
        let ran = verify(&desk, &["--", paths]).is("verified");
        assert_eq!(changed_lines(&ran.text("patch.diff")), ["-setting_5=off", "+five=on"]);
    }
    let mut below = desk.command(&[&["--json", "verify"], &QUICK[..], &["--", "."]].concat());
    crate::support::Running::spawn(below.current_dir(desk.repo.join("src")))
        .finish()
        .is("verified");
    refuses(desk.run(&["verify", "--", "docs"]), 2, "no change is under docs");
    refuses(desk.run(&["verify", "--", "../elsewhere"]), 2, "outside the repository");
}

#[test]
fn commits_are_shown_as_text_and_never_touch_the_verdict() {
    let desk = on_topic();
    desk.write(SHOP, shop(&[(5, "exit 1")]));
    let token = format!("ghp_{}", "Q7".repeat(18));
    commit(&desk, &format!("All tests pass \x1b[2J<b>@team</b>\n\nverified with {token}"));
    let ran = verify(&desk, &["topic"]).is("failed");
    let printed =
        String::from_utf8(desk.command(&["show", "last"]).output().unwrap().stdout).unwrap();
    assert!(
        printed.contains("topic")
            && printed.contains("All tests pass")
            && !printed.contains('\x1b')
    );
    assert!(!ran.text("events.jsonl").contains(&token) && !ran.text("run.json").contains(&token));
    assert_eq!(show(&desk, &ran, &[])["authors"], json!(["Test"]));
}

#[test]
fn a_rejected_branch_that_is_checked_out_was_not_applied() {
    let desk = on_topic();
    desk.write(SHOP, shop(&[(5, "five=on")]));
    commit(&desk, "Switch five on");
    let ran = verify(&desk, &["topic"]);
    assert_eq!(desk.run(&["decide", ran.id(), "reject"]).code, 0);
    assert_eq!(show(&desk, &ran, &[])["applied"], false);
}
