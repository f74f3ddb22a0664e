//! The grid, in a real terminal.

use super::*;
use crate::console::pty::Pty;
use crate::require;

#[test]
fn the_grid_fills_opens_any_trial_and_can_be_opened_again() {
    require!("sandbox");
    let (desk, suite) = suite(&["good", "loose"]);
    let server = ModelServer::answering(reply);
    let mut pty =
        Pty::spawn(desk.command(&["eval", &suite, "--trials", "2"]).args(server.flags()), 80, 24);
    pty.sees("4 of 4 graded").loses("Ctrl-c").sees("50.0%");
    pty.send("jl")
        .sees("loose #2")
        .send("\r")
        .sees("GRADE: FAILED")
        .sees("VERIFIED")
        .sees("echo hello, goodbye");
    pty.send("\x1b").sees("4 of 4 graded");
    assert_eq!(pty.quit().code, 0);
    let mut again = Pty::spawn(&desk.command(&["eval", "show"]), 80, 24);
    again.sees("4 of 4 graded").send("\r").sees("GRADE: PASSED").quit();
}

#[test]
fn a_running_trial_can_be_watched_and_ctrl_c_stops_the_evaluation() {
    require!("sandbox");
    let (desk, suite) = suite(&["one"]);
    let script = desk.file(
        "script.json",
        json!([{ "text": "Thinking.", "calls": repair()[0]["calls"] }, { "delay": 600 }])
            .to_string(),
    );
    let mut pty =
        Pty::spawn(&desk.command(&["eval", &suite, "--trials", "3", "--script", &script]), 80, 24);
    pty.sees("Open it to watch").send("\r").sees("Thinking.").send("\x1b").sees("0 of 3 graded");
    pty.send("\x03").sees("INTERRUPTED").loses("stopping");
    assert_eq!(pty.quit().code, 1);
    assert_eq!(desk.run(&["list"]).lines.len(), 1);
    assert!(desk.leftovers().is_empty());
}
