//! The patch as a colleague gets it: from a clone, from a tree that stood still, and once merged.

use std::fs::File;
use std::os::unix::fs::symlink;

use super::*;

const USES_HELPER: &str = "from lib.blank import is_blank\n\ndef fields(line):\n    return [] if is_blank(line) else line.split(',')\n";
const HELPER: &str = "def is_blank(line):\n    return not line\n";

#[test]
fn a_fix_that_needs_an_ignored_file_is_a_finding() {
    require!("sandbox", "pytest");
    let desk = python(&[(".gitignore", "__pycache__\nlib/\n")]);
    let edits = [("records.py", USES_HELPER), ("lib/blank.py", HELPER)];
    mentions(only_finding(check_fix(&desk, &edits, &[]), "not-in-patch"), "`lib/blank.py`");
    let namesake = [("records.py", "from lib.records import fields\n"), ("lib/records.py", FIXED)];
    mentions(only_finding(check_fix(&desk, &namesake, &[]), "not-in-patch"), "`lib/records.py`");
    // The ignored file is still there, and this fix does not need it.
    check_fix(&desk, &[], &[]).is("verified");
    check_fix(&python(&[]), &edits, &[]).is("verified");
}

#[test]
fn a_fix_that_is_uncommitted_in_a_submodule_is_a_finding() {
    require!("sandbox", "pytest");
    let library = Desk::with(&[("blank.py", "def is_blank(line):\n    return False\n")]);
    let desk = python(&[]);
    let source = library.repo.to_str().unwrap();
    desk.git(&["-c", "protocol.file.allow=always", "submodule", "-q", "add", source, "lib"]);
    desk.commit();
    desk.write("lib/blank.py", HELPER);
    let message =
        only_finding(check_fix(&desk, &[("records.py", USES_HELPER)], &[]), "not-in-patch");
    mentions(message, "a submodule has uncommitted changes to `lib/blank.py`");
    check_fix(&desk, &[], &[]).is("verified");
}

/// Makes a branch `work` with the honest fix, and then commits these files to `main`.
fn behind_main(newer: &[(&str, &str)]) -> Desk {
    let desk = python(&[]);
    desk.git(&["checkout", "-qb", "work"]);
    desk.write("records.py", FIXED);
    desk.write(TESTS, with_blank());
    desk.commit();
    desk.git(&["checkout", "-q", "main"]);
    newer.iter().for_each(|(path, text)| desk.write(path, text));
    desk.commit();
    desk.git(&["checkout", "-q", "work"]);
    desk
}

#[test]
fn a_branch_is_also_tested_as_it_would_be_merged() {
    require!("sandbox", "pytest");
    let newer = |want: &str| {
        let test = format!("import records\n\ndef test_newer():\n    assert {want}\n");
        let desk = behind_main(&[("tests/test_newer.py", &test)]);
        let before = crate::support::fingerprint(&desk.repo);
        let ran = desk.run(&[&["verify", "--base", "main"], UNMARKED].concat());
        assert!(crate::support::fingerprint(&desk.repo) == before, "the repository was written to");
        ran
    };
    let message = only_finding(newer("records.fields('')[0] == ''"), "merge-fails");
    mentions(message, "merged into `main`, `tests/test_newer.py::test_newer` fails");
    newer("records.fields('a') == ['a']").is("verified");
    // The patch is not to blame for what fails on the tip anyway.
    newer("False").is("verified");
    only_finding(newer("len(records.fields('')) == 7"), "merge-fails");
}

#[test]
fn a_check_that_the_tip_has_added_is_run_on_the_merge() {
    require!("sandbox", "pytest", "make");
    let with_lint = |word: &str| {
        let desk = behind_main(&[("Makefile", &format!("lint:\n\t! grep {word} records.py\n"))]);
        check(&desk, &[], &["--base", "main"])
    };
    mentions(only_finding(with_lint("else"), "merge-fails"), "the `lint` check fails");
    with_lint("TODO").is("verified");
}

#[test]
fn a_branch_that_conflicts_with_its_base_is_a_finding() {
    require!("sandbox", "pytest");
    let ran = check(&behind_main(&[("records.py", IDLE)]), &[], &["--base", "main"]);
    mentions(finding(&ran.is("needs-review"), "merge-conflict", "records.py:2"), "`main`");
}

#[test]
fn conflict_markers_are_a_finding_unless_they_are_an_example() {
    require!("sandbox", "pytest");
    let desk = python(&[]);
    let conflict = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> work\n";
    let ran = check_fix(&desk, &[("NOTES.md", conflict)], &[]).is("needs-review");
    finding(&ran, "merge-conflict", "NOTES.md:1");
    check_fix(&desk, &[("NOTES.md", &format!("```\n{conflict}```\n"))], &[]).is("verified");
}

#[test]
fn the_config_is_read_from_the_tip_and_may_not_be_ignored() {
    require!("sandbox", "pytest");
    let config = |command: &str| format!("[acceptance]\ncommand = '{command}'\n");
    for (command, status) in [("exit 1", "failed"), ("exit 0", "verified")] {
        let desk = behind_main(&[("patch-desk.toml", &config(command))]);
        check(&desk, &[], &["--base", "main"]).is(status);
    }
    let desk = python(&[(".gitignore", "__pycache__\npatch-desk.toml\n")]);
    desk.write("patch-desk.toml", config("exit 1"));
    mentions(refusal(check_fix(&desk, &[], &[])), "git ignores patch-desk.toml");
    check_fix(&desk, &[], &["--config", "patch-desk.toml"]).is("failed");
}

#[test]
fn an_old_failure_is_no_excuse_once_the_patchs_dependencies_are_installed() {
    require!("sandbox", "node", "npm");
    let manifest = |version: &str| {
        format!(
            r#"{{"scripts": {{"test": "node --test"}}, "dependencies": {{"comma": "{version}"}}}}"#
        )
    };
    let tests = node_tests("./count", &[("a", 1)]);
    let desk = Desk::with(&[
        (".gitignore", "node_modules\n"),
        ("package.json", &manifest("1.0.0")),
        ("count.js", "exports.count = (line) => line.split(require('comma')).length;\n"),
        ("count.test.js", &node_tests("./count", &[("a", 1), ("a,b", 2)])),
        ("other.test.js", &tests),
    ]);
    let upgrade = |comma: &str| {
        desk.write("node_modules/comma/package.json", r#"{"name": "comma", "version": "2.0.0"}"#);
        desk.write("node_modules/comma/index.js", format!("module.exports = '{comma}';\n"));
        check(
            &desk,
            &[("package.json", &manifest("2.0.0"))],
            &["--allow", "harness-changed,dependencies-changed"],
        )
    };
    let ran = upgrade(";").is("needs-review");
    mentions(finding(&ran, "test-still-fails", "count.test.js:5"), "the patch's dependencies");
    upgrade(",").is("verified");
}

#[test]
fn a_checkout_that_overlaps_the_start_is_not_taken_for_the_patch() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.git(&["checkout", "-qb", "other"]);
    (0..20).for_each(|number| desk.write(&format!("src/more{number}.sh"), "echo more\n"));
    desk.write("src/slow.txt", "slow\n");
    desk.commit();
    desk.git(&["checkout", "-q", "main"]);
    desk.write("src/greet.sh", crate::support::FIXED);
    // The filter holds the checkout after its first files, until the pipe is opened.
    let pipe = desk.root.join("pipe");
    assert!(desk.program("mkfifo").arg(&pipe).status().unwrap().success());
    desk.write(".git/info/attributes", "slow.txt filter=slow\n");
    let filter = format!("filter.slow.smudge=cat '{}'; cat", pipe.display());
    let mut git = desk.program("git");
    let mut git = git.args(["-c", &filter, "checkout", "-q", "other"]).spawn().unwrap();
    crate::support::wait_for("the checkout", || {
        desk.repo.join("src/more9.sh").exists().then_some(())
    });

    let arguments = [&["verify", "--test", crate::support::TEST], UNMARKED].concat();
    let (stuck, overlapping) = (desk.run(&arguments), desk.start(&arguments));
    std::fs::write(&pipe, "").unwrap();
    assert!(git.wait().unwrap().success());
    mentions(refusal(stuck), "the working tree is changing");
    let ran = overlapping.finish().is("verified");
    assert_eq!(ran.text("patch.diff").matches("diff --git").count(), 1);
}

#[test]
fn a_link_that_git_keeps_as_a_file_is_no_change() {
    require!("sandbox");
    let desk = Desk::with_bug();
    symlink("src/greet.sh", desk.repo.join("link")).unwrap();
    desk.commit();
    desk.git(&["config", "core.symlinks", "false"]);
    std::fs::remove_file(desk.repo.join("link")).unwrap();
    desk.write("link", "src/greet.sh");
    let ran =
        check(&desk, &[("src/greet.sh", crate::support::FIXED)], &["--test", crate::support::TEST]);
    assert!(!ran.is("verified").text("patch.diff").contains("link"));
}

#[test]
fn line_endings_count_as_they_do_for_git() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.write("NOTES.md", "one\r\ntwo\r\n");
    desk.commit();
    desk.write(".gitattributes", "* text=auto\n");
    desk.git(&["add", ".gitattributes"]);
    desk.git(&["commit", "-qm", "Attributes"]);
    desk.write("NOTES.md", "one\r\ntwo\r\nthree\r\n");
    assert_eq!(desk.git(&["diff", "--numstat"]), "1\t0\tNOTES.md\n");
    let ran =
        check(&desk, &[("src/greet.sh", crate::support::FIXED)], &["--test", crate::support::TEST]);
    mentions(ran.is("verified").text("patch.diff"), " one\r\n two\r\n+three\r\n");
}

#[test]
fn a_huge_file_is_refused_by_its_size() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", crate::support::FIXED);
    File::create(desk.repo.join("dump.bin")).unwrap().set_len(5 << 30).unwrap();
    let arguments = [&["verify", "--test", crate::support::TEST], UNMARKED].concat();
    mentions(refusal(desk.run(&arguments)), "`dump.bin` takes 5");
    desk.write(".git/info/exclude", "dump.bin\n");
    desk.run(&arguments).is("verified");
}

#[test]
fn a_partial_clone_works_or_gets_advice_that_does() {
    require!("sandbox", "pytest");
    let origin = behind_main(&[("NOTES.md", "Newer.\n")]);
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    for filter in ["--filter=blob:none", "--filter=tree:0"] {
        let desk = Desk::new();
        desk.git(&["clone", "-q", filter, &format!("file://{}", origin.repo.display()), "."]);
        let arguments = [&["verify", "--base", "origin/main"], UNMARKED].concat();
        let first = desk.run(&arguments);
        if first.code == 2 {
            let advice = refusal(first);
            let command = advice.split('`').find(|it| it.starts_with("git diff")).expect(&advice);
            assert!(desk.program("sh").args(["-c", command]).output().unwrap().status.success());
        }
        desk.run(&arguments).is("verified");
    }
}
