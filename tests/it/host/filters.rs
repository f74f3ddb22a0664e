//! Files that git stores in another form: encrypted by a filter, or in Git LFS.

use std::fs;

use super::*;
use crate::require;

const PLAINTEXT: &str = "licence: plain-text-4711\n";
/// Passes only when the file is readable.
const READS: &str = "grep -q ^licence data/keys.txt";

fn run_in_repo(desk: &Desk, line: &str) {
    let done = desk.program("sh").args(["-c", line]).output().unwrap();
    assert!(done.status.success(), "{done:?}");
}

/// The usual bug, with `data/keys.txt` committed through the filter that `setup` configures.
fn with_filtered_file(setup: &str, attributes: &str) -> Desk {
    let desk = Desk::with_bug();
    run_in_repo(&desk, setup);
    desk.write(".gitattributes", format!("data/* {attributes}\n"));
    desk.write("data/keys.txt", PLAINTEXT);
    desk.commit();
    desk
}

/// git-crypt, and a filter that keeps a file's size.
fn encrypted() -> [Desk; 2] {
    let rot13 =
        "git config filter.r.clean 'tr a-z n-za-m'; git config filter.r.smudge 'tr a-z n-za-m'";
    [("git-crypt init", "filter=git-crypt diff=git-crypt"), (rot13, "filter=r")]
        .map(|(setup, attributes)| with_filtered_file(setup, attributes))
}

#[test]
fn an_encrypted_file_proves_no_fix_and_its_plaintext_is_never_stored() {
    require!("sandbox", "git-crypt");
    for desk in encrypted() {
        desk.write("data/keys.txt", PLAINTEXT);
        ends_with(&desk.run(&["verify", "--test", READS]), 2, "a git filter stores it");
        desk.write("data/new.txt", PLAINTEXT);
        desk.write("README", "Words.\n");
        let ran =
            desk.run(&["verify", "--test", &format!("cat data/*; {READS}")]).is("needs-review");
        assert_eq!(changed(&ran), ["README"]);
        assert_eq!(ran.findings().iter().filter(|kind| **kind == "not-in-patch").count(), 2);
        assert_eq!(ran.last()["fail_to_pass"], json!([]));
        assert!(!all_text(&desk.home).contains("plain-text"));
    }
}

#[test]
fn an_encrypted_file_that_nobody_touched_is_there_for_checks_and_not_for_the_agent() {
    require!("sandbox", "git-crypt");
    for desk in encrypted() {
        let looks = [read("data/keys.txt"), call("search", json!({ "pattern": "licence" }))];
        let server = ModelServer::playing(then_repair(&looks));
        start_model(&desk, &server, &format!("{READS} && {TEST}")).finish().is("verified");
        assert!(!json!(server.requests()).to_string().contains("plain-text"));
        desk.write("src/greet.sh", FIXED);
        assert_eq!(changed(&verify_after(&desk, READS).is("verified")), ["src/greet.sh"]);
    }
}

#[test]
fn a_changed_lfs_file_has_its_true_old_bytes_or_is_a_finding() {
    require!("sandbox", "git-lfs");
    let desk = with_filtered_file("git lfs install --local", "filter=lfs -text");
    desk.write("data/keys.txt", "licence: renewed\n");
    let ran = leaving_alone(&desk.repo, || desk.run(&["verify", "--kind", "fix", "--test", READS]));
    assert_eq!(ran.findings(), ["nothing-reproduced"]);
    has(ran.text("patch.diff"), &format!("-{PLAINTEXT}+licence: renewed"));
    desk.run(&["verify", "--test", "grep -q renewed data/keys.txt"]).is("verified");

    fs::remove_dir_all(desk.repo.join(".git/lfs/objects")).unwrap();
    desk.write("src/greet.sh", FIXED);
    let ran = verify_after(&desk, READS).is("needs-review");
    assert_eq!((ran.findings(), changed(&ran)), (vec!["not-in-patch"], vec!["src/greet.sh"]));
}

#[test]
fn a_file_that_git_itself_converts_is_no_change_when_it_is_only_touched() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.write(".gitattributes", "id.txt ident\nwide.txt working-tree-encoding=UTF-16LE\n");
    desk.write("id.txt", "$Id$\n");
    desk.write("wide.txt", b"a\0\n\0");
    desk.commit();
    run_in_repo(
        &desk,
        "rm id.txt && git checkout -q id.txt && touch -d 2020-01-01 id.txt wide.txt",
    );
    desk.write("src/greet.sh", FIXED);
    assert_eq!(changed(&verify(&desk).is("verified")), ["src/greet.sh"]);
}
