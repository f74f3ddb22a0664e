//! Falling back from one tier to the next, and refusing when none is left.

use crate::require;
use crate::support::{BINARY, Desk, FIXED, Ran, Running, TEST, is_met};

/// Runs in a user namespace of its own, in which no other can be made.
pub(super) fn without_namespaces(desk: &Desk, arguments: &[&str]) -> Ran {
    let mut command = desk.program("unshare");
    let script = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$@""#;
    command.args(["-Ur", "sh", "-c", script, "sh", BINARY, "--json"]).args(arguments);
    Running::spawn(&mut command).finish()
}

#[test]
fn landlock_stands_in_unless_a_tier_is_named() {
    require!("unshare");
    if !is_met("namespaces") || !is_met("landlock") {
        return;
    }
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", FIXED);
    let ran = desk.run(&["verify", "--test", TEST]).is("verified");
    assert!(ran.text("manifest.json").contains("\"namespaces\""));
    let ran = without_namespaces(&desk, &["verify", "--test", TEST]).is("verified");
    assert!(ran.text("manifest.json").contains("\"landlock\""));

    let ran = without_namespaces(&desk, &["verify", "--test", TEST, "--sandbox", "namespaces"]);
    assert_eq!(ran.code, 2);
    assert!(ran.stderr.contains("refuses user namespaces"), "{}", ran.stderr);
}

#[test]
fn with_no_tier_nothing_runs_and_each_says_why() {
    if !is_met("landlock") {
        return;
    }
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", FIXED);
    let mut command = desk.command(&["--json", "verify", "--test", "touch ../ran"]);
    // A filter stays with the thread that asks for it, and the processes that it starts.
    let ran = std::thread::spawn(move || {
        use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
        let calls =
            [libc::SYS_unshare, libc::SYS_landlock_create_ruleset].map(|call| (call, Vec::new()));
        let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
        let processor = std::env::consts::ARCH.try_into().unwrap();
        let filter = SeccompFilter::new(calls.into(), SeccompAction::Allow, refuse, processor);
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        Running::spawn(&mut command).finish()
    });
    let ran = ran.join().unwrap();
    assert_eq!((ran.code, ran.events("check_started").len()), (2, 0));
    for words in ["refuses user namespaces", "no Landlock", "needs macOS", "--sandbox none"] {
        assert!(ran.stderr.contains(words), "{}", ran.stderr);
    }
}
