//! Every way out restores the terminal, ends the checks and leaves a dossier.

use std::fs;
use std::io::Read;

use portable_pty::{PtySize, native_pty_system};
use rustix::process::{Pid, Signal, test_kill_process};

use super::Project;
use super::pty::{self, Pty};

/// Reads the dossier as it lies, since any command would first seal an abandoned one.
#[track_caller]
fn assert_aborted(project: &Project, reason: &str) {
    let dossier = fs::read_dir(project.path("desk/runs")).unwrap().next().unwrap().unwrap();
    let run = fs::read_to_string(dossier.path().join("run.json")).unwrap();
    assert!(run.contains(r#""status": "aborted""#) && run.contains(reason), "{run}");
    let check = fs::read_to_string(project.path("pid")).unwrap().trim().parse().unwrap();
    assert!(test_kill_process(Pid::from_raw(check).unwrap()).is_err(), "the check still runs");
}

fn at_the_gate(project: &Project) -> Pty {
    let mut pty = Pty::spawn(&project.verify(&project.gated()), 80, 24);
    pty.sees("at the gate");
    pty
}

#[test]
fn a_signal_ends_the_run_cleanly() {
    for (signal, reason) in
        [(Signal::TERM, "SIGTERM"), (Signal::INT, "SIGINT"), (Signal::HUP, "terminal closed")]
    {
        let project = Project::new();
        assert_eq!(at_the_gate(&project).signal(signal).ended().code, 1);
        assert_aborted(&project, reason);
    }
}

#[test]
fn quitting_asks_first_and_then_ends_the_run() {
    let project = Project::new();
    assert_eq!(at_the_gate(&project).send("q").sees("Stop and quit?").send("\r").ended().code, 1);
    assert_aborted(&project, "quit the console");
}

#[test]
fn a_closed_terminal_ends_the_run_even_without_a_signal() {
    let project = Project::new();
    let pair = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = pty::builder(&project.verify(&project.gated()));
    command.set_controlling_tty(false);
    let mut child = pair.slave.spawn_command(command).unwrap();
    drop(pair.slave);
    let (mut output, mut screen, mut bytes) =
        (pair.master.try_clone_reader().unwrap(), vt100::Parser::default(), [0; 4096]);
    while !screen.screen().contents().contains("at the gate") {
        let count = output.read(&mut bytes).unwrap();
        assert!(count > 0, "{}", screen.screen().contents());
        screen.process(&bytes[..count]);
    }
    drop((output, pair.master));
    child.wait().unwrap();
    assert_aborted(&project, "terminal closed");
}

#[test]
fn keys_and_cancel_work_while_a_check_floods_its_output() {
    let project = Project::new();
    let flood = format!("echo $$ >'{}'; exec yes flooding", project.path("pid").display());
    let mut pty = Pty::spawn(&project.verify(&flood), 80, 24);
    pty.sees("  flooding").send("v").sees("3 Output").send("?").sees("Half a page down");
    assert_eq!(pty.send("\x03").sees("ABORTED").loses("3 Output").quit().code, 1);
    assert_aborted(&project, "Stopped by the user");
}

#[test]
fn suspending_gives_the_terminal_back_until_the_console_continues() {
    let project = Project::new().with_run();
    let desk = project.desk(&["review", "last"]);
    let mut shell = project.0.program("sh");
    shell.args(["-mc", r#""$0" "$@"; echo in the shell; read line; fg"#]);
    let mut pty = Pty::spawn(shell.arg(desk.get_program()).args(desk.get_args()), 80, 24);
    pty.sees("echo hello").send("\x1a").sees("in the shell");
    assert!(!pty.screen().alternate_screen());
    assert_eq!(pty.send("\r").sees("echo hello").quit().code, 0);
}

#[test]
fn with_no_shell_to_continue_it_the_console_is_not_suspended() {
    let project = Project::new().with_run();
    let mut pty = project.review();
    pty.signal(Signal::TSTP).send("\x1a").sees("no shell to suspend to");
    assert_eq!(pty.quit().code, 0);
}

#[test]
fn holding_the_quit_key_down_stops_no_run() {
    let project = Project::new();
    let mut pty = at_the_gate(&project);
    pty.send("q").sees("Stop and quit?").send("qqqqqqqq");
    project.open_gate();
    pty.sees("VERIFIED").sees("Stop and quit?");
    assert_eq!(pty.send("\r").ended().code, 0);
}
