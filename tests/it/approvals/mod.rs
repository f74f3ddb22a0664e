//! Calls that wait for an answer, the shell behind them, and steering a live run.

mod answers;
mod modes;
mod shell;
mod steering;

use serde_json::{Value, json};

use crate::support::{Desk, Ran, Running, call, repair};

/// Asks, and leaves a mark that shows in the patch if it ever runs.
const RISKY: &str = "rm -r build; echo ran >> mark";

fn command(line: &str) -> Value {
    call("run_command", json!({ "command": line }))
}

/// An agent that runs these commands, and then repairs the bug.
fn start(desk: &Desk, commands: &[&str], more: &[&str]) -> Running {
    let turns: Vec<Value> = commands.iter().map(|line| command(line)).chain(repair()).collect();
    desk.start_script(&turns, &[&["--shell", "--approval-timeout", "10m"], more].concat())
}

/// The id of the next request that waits for a person.
fn waiting(run: &mut Running) -> String {
    let asked = run.until_that("approval_requested", |ask| ask["waits"] == true);
    asked["id"].as_str().unwrap().to_owned()
}

/// How many times the mark was left.
fn marks(ran: &Ran) -> usize {
    ran.text("patch.diff").matches("\n+ran").count()
}

/// How each request was answered, as `yes terminal` or `no timeout`.
fn answers(ran: &Ran) -> Vec<String> {
    let brief = |answer: &&Value| {
        format!(
            "{} {}",
            if answer["approved"] == true { "yes" } else { "no" },
            answer["via"].as_str().unwrap()
        )
    };
    ran.events("approval_answered").iter().map(brief).collect()
}
