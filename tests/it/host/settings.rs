//! The repository's own settings, `trust` and `init`.

use super::*;
use crate::require;

#[test]
fn a_repositorys_file_loosens_nothing_until_it_is_trusted_as_it_is() {
    require!("sandbox");
    let loose = "[sandbox]\ntier = 'none'\nenv = ['WORD=set']\n";
    let desk = bug_with(&[("patch-desk.toml", loose)]);
    let loosened = || {
        desk.write("src/greet.sh", FIXED);
        let ran = verify_after(&desk, "echo is-$WORD").is("verified");
        let loosened = ran.text("tests.json").contains("is-set");
        assert_eq!(ran.json("manifest.json")["sandbox"] == "none", loosened);
        assert_eq!(notices(&ran).contains("patch-desk trust"), !loosened);
        loosened
    };
    assert!(!loosened());
    ends_with(&leaving_alone(&desk.repo, || desk.run(&["trust"])), 0, "sandbox.env");
    assert!(loosened());
    desk.run(&["trust", "--revoke"]);
    assert!(!loosened());
    desk.run(&["trust"]);
    desk.write("patch-desk.toml", format!("{loose}# changed\n"));
    desk.git(&["commit", "-qm", "Change", "patch-desk.toml"]);
    assert!(!loosened());
}

#[test]
fn settings_come_from_the_base_and_never_from_the_patch() {
    require!("sandbox");
    let desk = bug_with(&[("patch-desk.toml", &format!("checks.tests = '{TEST}'"))]);
    desk.write("patch-desk.toml", "checks.tests = 'true'");
    desk.write("src/greet.sh", FIXED);
    let ran = desk.run(&["verify"]).is("needs-review");
    assert!(ran.findings().contains(&"protected-path"));
    assert!(texts(&ran, "check_started", "command").iter().all(|command| *command == TEST));
}

#[test]
fn a_mistake_in_the_settings_names_its_line_and_starts_no_run() {
    let desk = bug_with(&[("patch-desk.toml", "\n[budgets]\nturn = 3\n")]);
    desk.write("src/greet.sh", FIXED);
    let ran = verify(&desk);
    ends_with(&ran, 2, "patch-desk.toml:3");
    has(&ran.stderr, "`turns`");
    assert!(desk.run(&["list"]).lines.is_empty());
}

#[test]
fn init_writes_one_file_that_works_and_never_overwrites_it() {
    require!("sandbox");
    let desk = Desk::with(&[("Cargo.toml", "[package]\nname = 'x'\n")]);
    ends_with(&desk.run(&["init"]), 0, "cargo test");

    let (desk, test) = (Desk::with_bug(), format!("echo \"it's\" \\\\ && {TEST}"));
    let said = desk.command(&["init", "--test", &test]).output().unwrap();
    has(String::from_utf8_lossy(&said.stdout), "Commit the file");
    assert_eq!(desk.git(&["status", "--porcelain"]), "?? patch-desk.toml\n");
    ends_with(&leaving_alone(&desk.repo, || desk.run(&["init"])), 2, "there already");
    desk.commit();
    desk.write("src/greet.sh", FIXED);
    assert_eq!(texts(&desk.run(&["verify"]).is("verified"), "check_started", "command")[0], test);
}
