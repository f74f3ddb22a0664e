//! Checks that cannot start or end, which is no fault of the patch.

use super::*;
use crate::require;
use crate::support::{self, is_running};

const GREETS: [(&str, &str); 1] = [("src/greet.sh", support::FIXED)];

#[test]
fn a_check_that_cannot_start_names_the_setting() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.write(".gitignore", ".env\n");
    desk.commit();
    desk.write(".env", "NAME=dummy\n");
    for (command, setting) in [
        ("no-such-runner", "[sandbox] mounts"),
        ("printf '1..1\\nok 1\\n' && no-such-lint", "[sandbox] mounts"),
        ("cat .env", "[sandbox] secrets"),
    ] {
        let ran = verify(&desk, &GREETS, &["--test", command]);
        assert_eq!(ran.code, 2, "{}", ran.last());
        mentions(headline(&ran), setting);
    }
}

#[test]
fn a_dependency_that_was_never_fetched_names_the_network_setting() {
    require!("sandbox", "go");
    // Go is told to fetch nothing, so no host is contacted.
    let desk = Desk::with(&[
        ("go.mod", "module m\n\ngo 1.21\n\nrequire example.invalid/absent v1.0.0\n"),
        (
            "go.sum",
            "example.invalid/absent v1.0.0/go.mod h1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\n",
        ),
        ("m.go", "package m\n"),
    ]);
    let ran =
        verify(&desk, &[("m.go", "package m\n\nvar A = 1\n")], &["--test", "go mod download"]);
    assert_eq!(ran.code, 2, "{}", ran.last());
    mentions(headline(&ran), "[sandbox] network = true");
}

#[test]
fn with_no_command_to_find_the_flag_is_named() {
    let ran = verify(&Desk::with_bug(), &GREETS, &[]);
    assert_eq!(ran.code, 2);
    mentions(format!("{:?}{}", ran.lines, ran.stderr), "--test");
}

#[test]
fn a_check_that_never_ends_times_out_and_leaves_no_process() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.configure("[budgets]\ncheck_time = '1s'\n");
    let sleep = format!("sleep 999.{}", std::process::id());
    let ran = verify(&desk, &GREETS, &["--test", &format!("{sleep} & wait")]).is("timeout");
    assert!(ran.events("check_finished").iter().all(|it| it["exit"] == "timeout"));
    assert!(!is_running(&sleep));
}
