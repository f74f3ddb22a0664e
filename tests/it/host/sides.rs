//! Any two sides: a branch, a commit, a range or the index is judged without a checkout.

use super::*;
use crate::require;

fn verify_target(desk: &Desk, target: &[&str]) -> Ran {
    leaving_alone(&desk.repo, || desk.run(&[&["verify", "--test", TEST], target].concat()))
}

/// `topic` has the fix in two commits. `main` has moved on, is checked out, and has been edited.
fn with_topic() -> Desk {
    let desk = Desk::with_bug();
    desk.git(&["checkout", "-qb", "topic"]);
    desk.write("src/greet.sh", FIXED);
    desk.commit();
    desk.write("notes/topic.md", "Words.\n");
    desk.commit();
    desk.git(&["checkout", "-q", "main"]);
    desk.write("later.md", "Other text.\n");
    desk.commit();
    desk.write("src/greet.sh", "exit 7\n");
    desk.write("untracked.md", "Words.\n");
    desk
}

#[test]
fn a_branch_a_commit_and_a_range_are_judged_apart_from_the_working_tree() {
    require!("sandbox");
    let desk = with_topic();
    for (target, status, files) in [
        (&["topic"][..], "verified", &["notes/topic.md", "src/greet.sh"][..]),
        (&["main...topic"], "verified", &["notes/topic.md", "src/greet.sh"]),
        (&["main..topic"], "verified", &["later.md", "notes/topic.md", "src/greet.sh"]),
        (&["topic~1"], "verified", &["src/greet.sh"]),
        (&["topic", "--base", "topic~1"], "needs-review", &["notes/topic.md"]),
        (&["main"], "failed", &["later.md"]),
    ] {
        assert_eq!(changed(&verify_target(&desk, target).is(status)), files, "{target:?}");
    }
    assert!(changed(&verify_target(&desk, &["main~1"])).contains(&"src/greet.sh"));
    ends_with(&verify_target(&desk, &["topik"]), 2, "topic");
    ends_with(&verify_target(&desk, &["topic..topic"]), 2, "changes no file");
    ends_with(&verify_target(&desk, &["main..topic", "--base", "main"]), 2, "leave out --base");
}

#[test]
fn a_file_of_the_branch_counts_even_if_the_working_tree_ignores_its_copy() {
    require!("sandbox");
    let desk = with_topic();
    desk.write(".git/info/exclude", "notes/\n");
    desk.write("notes/topic.md", "Words.\n");
    assert_eq!(changed(&verify_target(&desk, &["topic"])), ["notes/topic.md", "src/greet.sh"]);
}

#[test]
fn the_index_is_a_head_or_a_base() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", FIXED);
    ends_with(&verify_target(&desk, &["--staged"]), 2, "no change is staged");
    verify_target(&desk, &["--unstaged"]).is("verified");

    desk.git(&["add", "."]);
    desk.write("src/greet.sh", "exit 7\n");
    desk.write("untracked.md", "Words.\n");
    assert_eq!(changed(&verify_target(&desk, &["--staged"]).is("verified")), ["src/greet.sh"]);
    let unstaged = verify_target(&desk, &["--unstaged"]).is("failed");
    assert_eq!(changed(&unstaged), ["src/greet.sh", "untracked.md"]);
    has(unstaged.text("patch.diff"), &format!("-{FIXED}+exit 7"));
}
