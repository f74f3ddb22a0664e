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
        (&["topic", "--base", "topic~1"], "verified", &["notes/topic.md"]),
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

#[test]
fn two_stored_sides_differ_as_git_says_whatever_the_disk_keeps() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.git(&["checkout", "-qb", "topic"]);
    desk.write("src/greet.sh", FIXED);
    desk.write("lines.txt", "one\n");
    desk.write("tool.sh", "true\n");
    desk.commit();
    desk.write("lines.txt", "one\r\n");
    desk.git(&["add", "."]);
    desk.git(&["update-index", "--chmod=+x", "tool.sh"]);
    desk.write("gone", "x\n");
    desk.git(&["add", "-N", "gone"]);
    std::fs::remove_file(desk.repo.join("gone")).unwrap();
    desk.git(&["config", "core.filemode", "false"]);
    desk.git(&["config", "core.autocrlf", "true"]);
    assert_eq!(changed(&verify_target(&desk, &["--staged"])), ["lines.txt", "tool.sh"]);
}

#[test]
fn a_branch_sees_installed_files_and_nothing_else_that_only_the_working_tree_has() {
    require!("sandbox");
    let desk = with_topic();
    desk.write(".gitignore", "vendor/\n");
    desk.write("vendor/library", "x\n");
    std::fs::create_dir(desk.repo.join("out")).unwrap();
    desk.git(&["branch", "-m", "main", "trunk"]);
    let test = format!("test -f vendor/library && test ! -d out && {TEST}");
    desk.run(&["verify", "topic", "--base", "trunk", "--test", &test]).is("verified");
    assert_eq!(desk.run(&["show", "last"]).last()["applied"], false);
    desk.git(&["tag", "topic", "trunk"]);
    ends_with(&verify_target(&desk, &["topic"]), 2, "both a branch and a tag");
}

#[test]
fn an_ignored_file_is_never_written_through_a_link_that_the_base_has() {
    require!("sandbox");
    let desk = bug_with(&[(".gitignore", "*.log\n"), ("shared/kept", "x\n"), ("file", "x\n")]);
    desk.waive("unheld");
    std::os::unix::fs::symlink(desk.repo.join("shared"), desk.repo.join("data")).unwrap();
    desk.commit();
    for name in ["data", "file"] {
        std::fs::remove_file(desk.repo.join(name)).unwrap();
        desk.write(&format!("{name}/new"), "x\n");
        desk.write(&format!("{name}/ignored.log"), "x\n");
    }
    desk.write("src/greet.sh", FIXED);
    verify_target(&desk, &[]).is("verified");
}
