//! The ways in which git can hide a change, invent one, or run a program.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::require;

/// Fixes the bug, and asserts that the patch is that and nothing else.
#[track_caller]
fn only_the_fix(desk: &Desk, first: &str) -> Ran {
    desk.write("src/greet.sh", FIXED);
    let ran = leaving_alone(&desk.repo, || verify_after(desk, first)).is("verified");
    assert_eq!(changed(&ran), ["src/greet.sh"]);
    ran
}

#[test]
fn attributes_cannot_hide_a_change_as_binary() {
    require!("sandbox");
    let desk = fixed();
    desk.write(".gitattributes", "*.sh binary\n");
    has(verify(&desk).is("needs-review").text("patch.diff"), "+echo hello");
}

#[test]
fn export_ignored_paths_are_in_every_view() {
    require!("sandbox");
    only_the_fix(&bug_with(&[(".gitattributes", "tests export-ignore\n")]), "true");
}

#[test]
fn new_files_are_in_the_patch_whether_staged_or_not() {
    require!("sandbox");
    let desk = fixed();
    desk.waive("unheld");
    ["src/intended", "src/staged", "src/untracked"].iter().for_each(|path| desk.write(path, path));
    desk.git(&["add", "src/staged"]);
    desk.git(&["add", "--intent-to-add", "src/intended"]);
    desk.git(&["rm", "-q", "--cached", "tests/run.sh"]);
    let ran = verify(&desk).is("verified");
    assert_eq!(changed(&ran), ["src/greet.sh", "src/intended", "src/staged", "src/untracked"]);
}

#[test]
fn no_program_that_gits_config_names_is_run_and_no_check_reads_that_config() {
    require!("sandbox");
    let desk = bug_with(&[(".gitattributes", "* diff=own filter=own\n")]);
    let ran = desk.root.join("ran");
    let program =
        desk.file("hooks/post-index-change", format!("#!/bin/sh\n: > {}\n", ran.display()));
    fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    desk.git(&["config", "core.hooksPath", desk.root.join("hooks").to_str().unwrap()]);
    desk.git(&["remote", "add", "origin", "https://me:TOPSECRET@example.com/x"]);
    let keys = "diff.external diff.own.textconv filter.own.clean filter.own.process core.fsmonitor";
    keys.split(' ').for_each(|key| _ = desk.git(&["config", key, &program]));
    only_the_fix(&desk, "git log --oneline && ! grep -r TOPSECRET .git");
    assert!(!ran.exists());
}

#[test]
fn an_lfs_filter_that_is_required_but_absent_leaves_the_working_bytes() {
    require!("sandbox");
    let oid = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824";
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 5\n");
    let desk = bug_with(&[(".gitattributes", "*.bin filter=lfs -text\n"), ("data.bin", &pointer)]);
    desk.write("data.bin", "hello");
    desk.git(&["config", "filter.lfs.process", "git-lfs-absent filter-process"]);
    desk.git(&["config", "filter.lfs.required", "true"]);
    only_the_fix(&desk, "grep -qx hello data.bin");
}

#[test]
fn a_submodules_working_bytes_are_there_and_moving_it_is_a_finding() {
    require!("sandbox");
    let (desk, library) = (Desk::with_bug(), Desk::with(&[("word", "old\n")]));
    let from = library.repo.to_str().unwrap();
    desk.git(&["-c", "protocol.file.allow=always", "submodule", "-q", "add", from, "lib"]);
    desk.commit();
    desk.write("lib/word", "new\n");
    only_the_fix(&desk, "test -f lib/word");
    assert_eq!(verify_after(&desk, "grep -q new lib/word").findings(), ["not-in-patch"]);
    desk.git(&["-C", "lib", "commit", "-qam", "Move"]);
    assert_eq!(verify(&desk).is("needs-review").findings(), ["dependencies-changed"]);
}

#[test]
fn a_linked_worktree_is_judged_against_its_own_head() {
    require!("sandbox");
    let mut desk = Desk::with_bug();
    let main = desk.repo.clone();
    desk.git(&["worktree", "add", "-q", "-b", "side", "../side"]);
    desk.write("src/greet.sh", FIXED);
    desk.commit();
    desk.repo = desk.root.join("side");
    desk.file("side/src/greet.sh", FIXED);
    let on_side = "test $(git branch --show-current) = side && git show HEAD:src/greet.sh";
    let ran = leaving_alone(&main, || verify_after(&desk, on_side)).is("verified");
    assert_eq!(changed(&ran), ["src/greet.sh"]);
}

#[test]
fn line_endings_that_git_converts_are_no_change() {
    require!("sandbox");
    let desk = bug_with(&[("src/list", "a\nb\nc\n"), ("src/touched", "a\n")]);
    desk.waive("unheld");
    desk.git(&["config", "core.autocrlf", "true"]);
    desk.write("src/touched", "a\r\n");
    desk.write("src/list", "a\r\nB\r\nc\r\n");
    desk.write("src/greet.sh", FIXED);
    let ran = verify(&desk).is("verified");
    assert_eq!(changed(&ran), ["src/greet.sh", "src/list"]);
    has(ran.text("patch.diff"), " a\r\n-b\r\n+B\r\n c\r\n");
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_in_the_patch() {
    require!("sandbox");
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let desk = Desk::with_bug();
        desk.git(&["update-index", flag, "src/greet.sh", "tests/run.sh"]);
        only_the_fix(&desk, "true");
    }
}

#[test]
fn files_outside_a_sparse_checkout_are_not_taken_for_deleted() {
    require!("sandbox");
    let desk = bug_with(&[("docs/page", "text\n")]);
    desk.git(&["sparse-checkout", "set", "--cone", "--sparse-index", "src", "tests"]);
    only_the_fix(&desk, "test ! -e docs");
    desk.git(&["branch", "before"]);
    desk.git(&["sparse-checkout", "add", "docs"]);
    desk.write("docs/page", "changed\n");
    desk.commit();
    desk.git(&["sparse-checkout", "set", "src", "tests"]);
    ends_with(&desk.run(&["verify", "--test", TEST, "--base", "before"]), 2, "sparse-checkout add");
}

#[test]
fn a_branch_is_judged_from_its_merge_base_with_what_is_not_committed() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.waive("unheld");
    desk.git(&["branch", "work"]);
    desk.write("src/later-on-main", "");
    desk.commit();
    desk.git(&["checkout", "-q", "work"]);
    desk.write("src/greet.sh", FIXED);
    desk.commit();
    ends_with(&verify(&desk), 2, "--base");
    desk.write("src/uncommitted", "x\n");
    let ran = desk.run(&["verify", "--test", TEST, "--base", "main"]).is("verified");
    assert_eq!(changed(&ran), ["src/greet.sh", "src/uncommitted"]);
    ends_with(&desk.run(&["verify", "--test", TEST, "--base", "mian"]), 2, "`main`");
}

#[test]
fn the_variables_of_a_git_hook_do_not_lead_to_another_repository() {
    require!("sandbox");
    let (desk, other) = (fixed(), Desk::with(&[("other", "")]));
    let mut command = desk.command(&["--json", "verify", "--test", TEST]);
    command
        .env("GIT_DIR", other.repo.join(".git"))
        .env("GIT_INDEX_FILE", other.repo.join(".git/index"));
    assert_eq!(changed(&Running::spawn(&mut command).finish().is("verified")), ["src/greet.sh"]);
}

#[test]
fn against_a_branch_the_headline_names_what_is_not_committed() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.git(&["checkout", "-qb", "topic"]);
    desk.write("src/greet.sh", "echo hi\n");
    desk.write("src/debris", "x\n");
    desk.commit();
    desk.write("src/greet.sh", FIXED);
    fs::remove_file(desk.repo.join("src/debris")).unwrap();
    let headline = || {
        let ran = desk.run(&["verify", "--base", "main", "--test", TEST]).is("verified");
        ran.last()["headline"].as_str().unwrap().to_owned()
    };
    has(headline(), "uncommitted changes to src/debris, src/greet.sh");
    desk.commit();
    assert!(!headline().contains("commit"));
}
