//! `decide` and `apply`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::*;
use crate::require;
use crate::support::RIDE_ALONG;

/// A verified patch that edits one file and adds another.
fn proposed() -> (Desk, Ran) {
    let desk = Desk::with_bug();
    desk.waive("unheld");
    let ran = play(&desk, &then_repair(&[write("src/added/file", "new\n")])).is("verified");
    (desk, ran)
}

#[track_caller]
fn apply_is_refused(desk: &Desk, reason: &str) {
    ends_with(&leaving_alone(&desk.repo, || desk.run(&["apply", "last"])), 1, reason);
}

#[test]
fn a_scripted_approval_needs_the_digest_and_leaves_the_verdict_as_it_is() {
    require!("sandbox");
    let (desk, ran) = proposed();
    let sealed = SEVEN_FILES.map(|name| ran.text(name));
    let decide = |more: &[&str]| desk.run(&[&["decide", "last", "approve"], more].concat());
    ends_with(&decide(&[]), 1, "--digest");
    ends_with(&decide(&["--digest", &"0".repeat(64)]), 1, "not the digest");
    ends_with(&decide(&["--digest", ""]), 1, "at least");
    assert_eq!(desk.run(&["show", "last"]).last()["decision"], json!(null));
    ends_with(&decide(&["--digest", digest(&ran)]), 0, "approved");
    let recorded = ran.json("decisions.jsonl");
    assert_eq!([&recorded["via"], &recorded["who"]], ["scripted", "dev"]);
    assert_eq!(recorded["digests"]["patch"], digest(&ran));
    assert_eq!(SEVEN_FILES.map(|name| ran.text(name)), sealed);
}

#[test]
fn approving_a_failed_patch_needs_a_note() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let ran = play(&desk, &crate::support::repair()[..2]).is("failed");
    let decide =
        |note| desk.run(&["decide", "last", "approve", "--digest", digest(&ran), "--note", note]);
    ends_with(&decide(" "), 1, "needs a note");
    ends_with(&decide("Read it myself."), 0, "Read it myself.");
    let shown = desk.run(&["show", "last"]).is("failed");
    assert_eq!(shown.last()["decision"], "approved");
}

#[test]
fn an_open_finding_needs_a_note_and_lines_to_read_need_none() {
    require!("sandbox");
    let desk = Desk::with_bug();
    RIDE_ALONG.iter().for_each(|(path, text)| desk.write(path, text));
    let decide = |flags: &[&str]| {
        let ran = desk.run(&[&["verify", "--test", TEST], flags].concat()).is("needs-review");
        assert_eq!(ran.last()["to_read"][0]["file"], "src/limit.sh");
        desk.run(&["decide", "last", "approve", "--digest", digest(&ran)])
    };
    ends_with(&decide(&[]), 0, "approved");
    ends_with(&decide(&["--kind", "docs"]), 1, "an open finding, so approving it needs a note");
    ends_with(&decide(&["--kind", "docs", "--allow", "wrong-kind"]), 0, "approved");
}

#[test]
fn plain_output_the_review_and_feedback_give_the_same_list_in_the_same_order() {
    require!("sandbox", "pytest");
    let test = "import cart\n\ndef test_small():\n    assert cart.total(1) == 1\n";
    let source = "def total(n):\n    return n\n";
    let desk = Desk::with(&[("cart.py", source), ("tests/test_cart.py", test)]);
    let fee = "\ndef fee(n):\n    if n < 0:\n        raise ValueError(n)\n    return n + 2\n";
    desk.write("cart.py", format!("{source}{fee}"));
    desk.write(
        "tests/test_cart.py",
        format!("{test}\ndef test_fee():\n    assert cart.fee(5) == 7\n"),
    );
    let verify = ["verify", "--plain", "--kind", "refactor", "--test", "pytest -o pythonpath=."];
    let plain = desk.command(&verify).output().unwrap();
    assert_eq!(plain.status.code(), Some(3), "{plain:?}");

    let shown = desk.run(&["show", "last"]);
    let (verdict, text) = (shown.last(), |value: &Value| value.as_str().unwrap().to_owned());
    let (unheld, not_run) = (&verdict["to_read"][0], &verdict["to_read"][1]);
    assert_eq!([&unheld["mark"], &not_run["mark"]], ["unheld", "not-run"], "{verdict}");
    let list = [
        text(&verdict["headline"]),
        text(&verdict["findings"][0]["message"]),
        "cart.py:5".to_owned(),
        text(&unheld["why"]),
        "- if n < 0:".to_owned(),
        format!("+ {}", text(&unheld["mutant"]["after"][0])),
        "cart.py:6".to_owned(),
        text(&not_run["why"]),
        "test_cart.py::test_fee".to_owned(),
    ];
    let feedback = text(&desk.run(&["show", "last", "--feedback"]).last()["feedback"]);
    has(&feedback, "add a test that fails with the edit");
    for page in [String::from_utf8(plain.stdout).unwrap(), shown.text("review.md"), feedback] {
        list.iter().fold(&*page, |rest, item| {
            rest.split_once(item).unwrap_or_else(|| panic!("no {item:?} in its place in {page}")).1
        });
    }
}

#[test]
fn only_a_patch_whose_last_decision_approves_it_is_applied_and_only_once() {
    require!("sandbox");
    let (desk, ran) = proposed();
    apply_is_refused(&desk, "no decision");
    approve(&desk, &ran);
    assert_eq!(desk.run(&["decide", "last", "reject"]).code, 0);
    apply_is_refused(&desk, "rejected");
    approve(&desk, &ran);
    assert_eq!(ran.text("decisions.jsonl").lines().count(), 3);
    let applied = leaving_alone(&desk.repo.join(".git"), || desk.run(&["apply", "last"]));
    assert_eq!(applied.last()["files"], json!(["src/added/file", "src/greet.sh"]));
    assert_eq!(desk.git(&["status", "--porcelain"]), " M src/greet.sh\n?? src/added/\n");
    ends_with(&leaving_alone(&desk.repo, || desk.run(&["apply", "last"])), 0, "already applied");
}

#[test]
fn drift_in_one_file_applies_nothing_and_other_changes_do_not_matter() {
    require!("sandbox");
    let (desk, ran) = proposed();
    approve(&desk, &ran);
    desk.write("src/greet.sh", "echo goodbye\n# mine\n");
    apply_is_refused(&desk, "drift");
    desk.write("src/greet.sh", "echo goodbye\n");
    desk.write("src/added/file", "mine\n");
    apply_is_refused(&desk, "drift");
    fs::remove_dir_all(desk.repo.join("src/added")).unwrap();
    symlink("../tests", desk.repo.join("src/added")).unwrap();
    apply_is_refused(&desk, "symlink");
    fs::remove_file(desk.repo.join("src/added")).unwrap();
    desk.write("tests/run.sh", "# mine\n");
    assert_eq!(desk.run(&["apply", "last"]).code, 0);
    assert_eq!([desk.read("src/greet.sh"), desk.read("tests/run.sh")], [FIXED, "# mine\n"]);
}

#[test]
fn a_patch_that_was_altered_after_its_approval_is_not_applied() {
    require!("sandbox");
    let (desk, ran) = proposed();
    approve(&desk, &ran);
    let patch = ran.dossier().join("patch.diff");
    let altered = ran.text("patch.diff").replace("hello", "jello");
    fs::remove_file(&patch).unwrap();
    fs::write(patch, altered).unwrap();
    apply_is_refused(&desk, "patch.diff");
}

#[test]
fn apply_keeps_a_files_mode_and_attributes() {
    require!("sandbox");
    let (desk, ran) = proposed();
    let file = desk.repo.join("src/greet.sh");
    fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    let marked = rustix::fs::setxattr(&file, "user.mark", b"x", rustix::fs::XattrFlags::empty());
    approve(&desk, &ran);
    assert_eq!(desk.run(&["apply", "last"]).code, 0);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    let kept = rustix::fs::getxattr(&file, "user.mark", &mut [0_u8; 8][..]);
    assert_eq!(kept.is_ok(), marked.is_ok());
}

#[test]
fn a_list_tells_an_applied_patch_from_one_that_is_only_approved() {
    require!("sandbox");
    let (desk, ran) = proposed();
    approve(&desk, &ran);
    assert_eq!(desk.run(&["list"]).last()["applied"], false);
    ends_with(&desk.run(&["apply", "last"]), 0, desk.repo.file_name().unwrap().to_str().unwrap());
    for command in [&["list"][..], &["show", "last"]] {
        let row = desk.run(command).last().clone();
        assert_eq!((&row["decision"], &row["applied"]), (&json!("approved"), &json!(true)));
    }
}

#[test]
fn an_approved_change_from_the_working_tree_is_not_kept_for_applying() {
    require!("sandbox");
    let desk = fixed();
    let ran = verify(&desk).is("verified");
    approve(&desk, &ran);
    assert_eq!(desk.run(&["list"]).last()["in_tree"], true);
    assert_eq!(desk.run(&["gc", "--older-than", "0"]).last()["deleted"], 1);
}

#[test]
fn a_run_that_could_not_be_checked_awaits_no_decision_and_is_still_kept() {
    require!("sandbox");
    let desk = fixed();
    assert_eq!(desk.run(&["verify", "--test", "no-such-runner"]).code, 2);
    assert!(desk.run(&["list", "--awaiting"]).lines.is_empty());
    assert_eq!(desk.run(&["gc", "--older-than", "0"]).last()["kept"], 1);
}

#[test]
fn feedback_shows_what_failed_unless_files_are_hidden_from_the_agent() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", "echo hi\n");
    let feedback = || {
        desk.run(&["verify", "--test", "echo printed-$((6 * 7)); grep -q goodbye src/greet.sh"])
            .is("failed");
        desk.run(&["show", "last", "--feedback"]).last()["feedback"].to_string()
    };
    has(feedback(), "printed-42");
    desk.configure("[acceptance]\nfiles = ['hidden']\ncommand = 'true'");
    assert!(!feedback().contains("printed-42"));
}
