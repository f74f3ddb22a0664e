//! No process outlives its check, and none touches a process outside.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use super::{Case, NOBODY, PYTHON, assert_says, cases, output};
use crate::require;
use crate::support::{Running, is_running, wait_for};

/// Starts a shell in a session of its own that ignores TERM, and waits until it runs.
fn escapee(case: &Case) -> (String, String) {
    let marker = format!("{}/escapee", case.desk.root.display());
    let script = format!(
        "mkfifo up; (setsid sh -c 'trap \"\" TERM HUP; echo > up; sleep 300; :' {marker} > /dev/null 2>&1 &)
        cat up; echo started\n"
    );
    (marker, script)
}

#[test]
fn a_child_in_its_own_session_ends_with_the_check() {
    require!("setsid", "ps");
    for case in cases().chain([Case::new("none", false)]) {
        let (marker, script) = escapee(&case);
        assert_says(&output(&mut case.shell(&script)), &["started"]);
        assert!(!is_running(&marker));
    }
}

#[test]
fn nothing_survives_a_killed_host() {
    require!("setsid", "ps");
    for case in cases().chain([Case::new("none", false)]) {
        let (marker, script) = escapee(&case);
        let host = Running::spawn(&mut case.shell(&format!("{script}sleep 300")));
        wait_for("the child to start", || is_running(&marker).then_some(()));
        host.signal(Signal::KILL);
        wait_for("the child to end", || (!is_running(&marker)).then_some(()));
    }
}

#[test]
fn a_process_outside_cannot_be_signalled_limited_or_read() {
    require!(PYTHON);
    for case in cases() {
        let mut canary = Command::new("cat");
        canary.env("CANARY", "LEAK").stdin(Stdio::piped()).current_dir("/");
        if case.as_nobody {
            canary.uid(NOBODY).gid(NOBODY);
        }
        let mut canary = canary.spawn().unwrap();
        let said = output(&mut case.python(&format!(
            "
import os, resource, subprocess
for action in [lambda: os.kill({pid}, 15), lambda: resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0)),
               lambda: open('/proc/{pid}/environ').read(), lambda: open('/proc/{pid}/mem', 'rb')]:
    try:
        print('LEAK', action())
    except OSError:
        pass
own = subprocess.Popen(['sleep', '300'])
own.terminate()
print('own child', own.wait(), [line for line in open('/proc/self/status') if 'CapEff' in line])",
            pid = canary.id()
        )));
        assert_says(&said, &["own child -15", "0000000000000000"]);
        assert!(canary.wait().unwrap().success());
    }
}
