//! The inbox, runs of other processes, and replays.

use std::fs;

use rustix::process::Signal;

use super::Project;
use super::pty::Pty;

#[test]
fn a_run_from_another_terminal_appears_and_can_be_watched_to_its_decision() {
    let project = Project::new();
    let mut home = Pty::spawn(&project.desk(&[]), 80, 24);
    home.sees("No runs yet");
    let mut host = Pty::spawn(&project.verify(&project.gated()), 80, 24);
    home.sees("Live 1").send("\r").sees("echo hello").sees("at the gate");
    project.open_gate();
    home.sees("VERIFIED");
    host.sees("VERIFIED").decide("a", "").quit();
    home.sees("APPROVED").send("\x1b").sees("Decided 1").quit();
}

#[test]
fn a_watched_run_whose_host_dies_is_sealed_as_aborted() {
    let project = Project::new();
    let mut host = Pty::spawn(&project.verify(&project.gated()), 80, 24);
    host.sees("at the gate");
    let (mut home, mut watcher) = (Pty::spawn(&project.desk(&[]), 80, 24), project.review());
    home.sees("Live 1");
    watcher.sees("CHECKING");
    host.signal(Signal::KILL);
    project.open_gate();
    home.sees("aborted").sees("Live 0").quit();
    watcher.sees("ABORTED").loses("DAMAGED").loses("ALTERED").quit();
}

#[test]
fn a_damaged_dossier_is_a_row_and_opens() {
    let project = Project::new().with_run().with_run();
    for file in ["run.json", "events.jsonl"].map(|name| project.in_dossier(name)) {
        fs::write(file, "not json\n").unwrap();
    }
    let mut pty = Pty::spawn(&project.desk(&[]), 80, 24);
    pty.sees("verified").sees("? damaged").send("j").sees("This dossier is damaged");
    pty.send("\r").sees("DAMAGED").send("a").sees("takes no decision").quit();
}

#[test]
fn a_finished_run_replays_with_pause_and_step() {
    let project = Project::new().with_run();
    let mut pty = project.review();
    pty.send(":replay\r")
        .sees("REPLAY")
        .send(&",".repeat(40))
        .sees("PAUSED 1/")
        .sees("No check has run");
    pty.send(".").sees("PAUSED 2/").send("++++ ").sees("VERIFIED").sees("exit 0");
    pty.send("\x1b").sees("echo hello").quit();
}

#[test]
fn the_prompt_starts_a_run_or_says_why_it_cannot() {
    let project = Project::new();
    let mut pty = Pty::spawn(&project.desk(&[]), 80, 24);
    pty.sees("No runs yet")
        .send("/patch-desk inj\t")
        .sees("/patch-desk injection")
        .send("\x1b")
        .sees("Describe a bug");
    pty.send("/patch-desk no-such-scenario\r")
        .sees("could not start")
        .send("\x1b")
        .loses("could not start");
    pty.send("It says goodbye\r")
        .sees("could not start")
        .sees("model")
        .send("\x1b")
        .sees("› It says goodbye");
    assert_eq!(pty.send("\x03").sees("Describe a bug").quit().code, 0);
}
