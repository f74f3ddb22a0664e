//! What the base is, and that the user's tree is left alone.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;
use crate::require;
use crate::support::repair;

/// Verifies the working tree. Then both `git apply` and `apply` must make the same tree from HEAD.
fn round_trip(desk: &Desk, test: &str) -> Ran {
    let tree = || {
        desk.git(&["add", "-A"]);
        desk.git(&["write-tree"])
    };
    let ran = leaving_alone(&desk.repo, || verify_after(desk, test)).is("verified");
    let wanted = tree();
    desk.git(&["reset", "-q", "--hard"]);
    desk.git(&["apply", ran.dossier().join("patch.diff").to_str().unwrap()]);
    assert_eq!(tree(), wanted);
    desk.git(&["reset", "-q", "--hard"]);
    approve(desk, &ran);
    ends_with(&desk.run(&["apply", "last"]), 0, "Applied to");
    assert_eq!(tree(), wanted);
    ran
}

#[test]
fn no_command_but_apply_touches_the_tree_or_its_git_folder() {
    require!("sandbox");
    let desk = Desk::with_bug();
    // An index that is out of date, which git would like to refresh.
    desk.write("tests/run.sh", desk.read("tests/run.sh"));
    let meddle = "git status && git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m x; \
                  git tag mine; git gc -q; rm -rf .git/refs; true";
    let server = ModelServer::playing(then_repair(&[check()]));
    leaving_alone(&desk.repo, || {
        let ran = start_model(&desk, &server, &format!("{meddle}; {TEST}")).finish().is("verified");
        let patch = ran.dossier().join("patch.diff");
        desk.run(&["verify", "--prove", "--test", TEST, "--patch", patch.to_str().unwrap()])
            .is("verified");
        approve(&desk, &ran);
        assert_eq!(desk.run(&["show", "last", "--diff"]).code, 0);
    });
    assert!(desk.leftovers().is_empty());
}

#[test]
fn the_user_can_keep_working_during_a_run() {
    require!("sandbox");
    let desk = bug_with(&[("notes.txt", "old\n")]);
    let (turns, repo) = (std::sync::Mutex::new(repair().into_iter()), desk.repo.clone());
    let server = ModelServer::answering(move |_| {
        fs::write(repo.join("src/greet.sh"), "echo mine\n").unwrap();
        fs::write(repo.join("tests/run.sh"), "exit 1\n").unwrap();
        fs::write(repo.join("created.txt"), "").unwrap();
        _ = fs::remove_file(repo.join("notes.txt"));
        turns.lock().unwrap().next().unwrap()
    });
    let test = format!("test -e notes.txt && test ! -e created.txt && {TEST}");
    let ran = start_model(&desk, &server, &test).finish().is("verified");
    has(ran.text("patch.diff"), "-echo goodbye\n+echo hello\n");
    assert_eq!(desk.read("src/greet.sh"), "echo mine\n");
}

#[test]
fn an_agent_starts_from_the_tree_as_it_is_with_its_branch_and_uncommitted_test() {
    require!("sandbox");
    let desk = Desk::with(&[("README", "")]);
    desk.git(&["checkout", "-qb", "ahead"]);
    desk.write("src/greet.sh", "echo goodbye\n");
    desk.commit();
    desk.write("tests/run.sh", "sh src/greet.sh | grep -q hello\n");
    let ran = play(&desk, &repair()).is("verified");
    assert_eq!(changed(&ran), ["src/greet.sh"]);
    assert_eq!(
        ran.json("manifest.json")["base"]["revision"],
        desk.git(&["rev-parse", "HEAD"]).trim()
    );
}

#[test]
fn odd_names_and_every_kind_of_change_survive() {
    require!("sandbox");
    let names =
        ["a b", "tab\there", "new\nline", "\"q\"", "back\\slash", "-dash", ":(top)*", "é你"];
    let mut names: Vec<&OsStr> = names.iter().map(OsStr::new).collect();
    if cfg!(target_os = "linux") {
        names.push(OsStr::from_bytes(b"caf\xe9"));
    }
    let desk = bug_with(&[("src/moved", "one\ntwo\n"), ("src/tool", ""), ("src/gone", "x\n")]);
    desk.waive("unheld");
    let src = desk.repo.join("src");
    names.iter().for_each(|name| fs::write(src.join(name), "old\r\n").unwrap());
    desk.commit();
    for name in &names {
        fs::write(src.join(name), "new").unwrap();
        fs::write(desk.repo.join(name), b"\0\xff").unwrap();
    }
    fs::rename(src.join("moved"), src.join("here")).unwrap();
    fs::remove_file(src.join("gone")).unwrap();
    fs::set_permissions(src.join("tool"), PermissionsExt::from_mode(0o755)).unwrap();
    symlink("greet.sh", src.join("link")).unwrap();
    desk.write("src/empty", "");
    desk.write("src/greet.sh", FIXED);
    assert_eq!(changed(&round_trip(&desk, "true")).len(), 2 * names.len() + 6);
}

#[test]
fn files_folders_and_links_can_take_each_others_places() {
    require!("sandbox");
    let desk = bug_with(&[("src/a", "file\n"), ("src/b/deep/in", "inner\n"), ("src/c/in", "c\n")]);
    symlink("a", desk.repo.join("src/d")).unwrap();
    desk.commit();
    assert!(
        desk.program("rm")
            .args(["-r", "src/a", "src/b", "src/c", "src/d"])
            .status()
            .unwrap()
            .success()
    );
    desk.write("src/a/now", "inside\n");
    desk.write("src/b", "flat\n");
    symlink("a", desk.repo.join("src/c")).unwrap();
    desk.write("src/d/now", "real\n");
    desk.write("src/greet.sh", FIXED);
    let either = "{ test -f src/a -a -f src/b/deep/in -a -f src/c/in -a -h src/d || \
                  test -f src/c/now -a -f src/b -a -f src/d/now -a ! -e src/c/in; } && echo SHAPED";
    desk.waive("unheld");
    let ran = round_trip(&desk, either);
    // The old link leads to the new `src/a/now`, unless an earlier mutant has left that missing.
    let events = ran.events("lines_marked").into_iter();
    let marks = events.flat_map(|event| event["marks"].as_array().unwrap());
    let unheld = marks.filter(|lines| lines["mark"] == "unheld");
    assert_eq!(Vec::from_iter(unheld.map(|lines| lines["file"].clone())), ["src/d"]);
    assert_eq!(texts(&ran, "check_output", "text").len(), ran.events("check_started").len());
}

#[test]
fn from_a_subfolder_the_whole_repository_is_judged_and_patched() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let patch = "--- a/src/greet.sh\n+++ b/src/greet.sh\n@@ -1 +1 @@\n-echo goodbye\n+echo hello\n";
    let patch = desk.file("fix.diff", patch);
    let in_tests = |arguments: &[&str]| {
        let mut command = desk.command(arguments);
        Running::spawn(command.arg("--json").current_dir(desk.repo.join("tests"))).finish()
    };
    approve(&desk, &in_tests(&["verify", "--test", TEST, "--patch", &patch]).is("verified"));
    assert_eq!(in_tests(&["apply", "last", "--repo", "."]).code, 0);
    assert_eq!(desk.read("src/greet.sh"), FIXED);
}

#[test]
fn a_folder_without_git_works_wherever_no_commit_is_needed() {
    require!("sandbox");
    let desk = Desk::with_bug();
    fs::remove_dir_all(desk.repo.join(".git")).unwrap();
    desk.write(".env", "TOKEN=not-for-anyone\n");
    ends_with(&verify(&desk), 2, "--patch");
    let ran = leaving_alone(&desk.repo, || play(&desk, &then_repair(&[read(".env")])));
    approve(&desk, &ran.is("verified"));
    assert!(!all_text(&desk.home).contains("not-for-anyone"));
    desk.run(&["apply", "last"]);
    assert_eq!(desk.read("src/greet.sh"), FIXED);
}

#[test]
fn a_change_too_large_to_hold_in_memory_is_previewed_judged_and_stored_whole() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let text =
        |file: usize, word: &str| format!("{}{word} {file}\n", "a line of data\n".repeat(700));
    let write_all =
        |word| (0..250).for_each(|it| desk.write(&format!("data/{it:03}"), text(it, word)));
    write_all("old");
    desk.commit();
    write_all("new");
    let ran =
        desk.run(&["verify", "--test", "test $(cat data/* | grep -c new) = 250"]).is("verified");
    let files = |kind: &str| ran.events(kind)[0]["files"].as_array().unwrap().clone();
    assert_eq!(files("patch_previewed"), files("patch_frozen")[..24]);
    desk.git(&["apply", "--reverse", ran.dossier().join("patch.diff").to_str().unwrap()]);
    assert_eq!(desk.git(&["status", "--porcelain"]), "");
    assert_eq!(desk.run(&["audit", "last"]).code, 0);
}
