//! Speed, as ratios to a baseline measured in the same run. See `docs/measurements.md`.

mod console;
mod host;
mod marks;
mod process;
mod reading;
mod repos;
mod rig;
mod sample;
mod table;
mod terminal;
mod vault;

use std::process::ExitCode;

use color_eyre::eyre::{Result, WrapErr, ensure};

use rig::Rig;
use table::Row;

type Case = fn(&Rig) -> Result<Vec<Row>>;

const CASES: [(&str, Case); 22] = [
    ("1k", |rig| console::first_paint(rig, repos::Diff::Lines(1_000), 1)),
    ("10k", |rig| console::first_paint(rig, repos::Diff::Lines(10_000), 1)),
    ("100k", |rig| console::first_paint(rig, repos::Diff::Lines(100_000), 3)),
    ("bighunk", |rig| console::first_paint(rig, repos::Diff::BigHunk, 20)),
    ("longline", |rig| console::first_paint(rig, repos::Diff::LongLine, 20)),
    ("branch", console::branch),
    ("end", console::whole_diff),
    ("keys", console::keys),
    ("memory", console::memory),
    ("idle", console::idle),
    ("flood", console::flood),
    ("inbox", console::inbox),
    ("verify", host::verify),
    ("rounds", marks::rounds),
    ("history", marks::history),
    ("reprove", marks::beside_reprove),
    ("mutants", marks::beside_cargo_mutants),
    ("lines", marks::growth),
    ("hook", host::hook),
    ("bigrepo", host::workspace),
    ("vault", vault::first_poll),
    ("reading", reading::growth),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` starts this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let names: Vec<&str> =
        arguments.iter().map(String::as_str).filter(|it| !it.starts_with('-')).collect();
    match measure(&names) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Prints the table for these cases, or for all, and says whether every target is met.
fn measure(names: &[&str]) -> Result<bool> {
    let known = CASES.map(|(name, _)| name);
    for name in names {
        ensure!(known.contains(name), "no case is named `{name}`; there are {}", known.join(", "));
    }
    let rig = Rig::new()?;
    let (mut all_met, mut highest_load) = (true, process::load()?);
    println!("{}", table::HEAD);
    for (name, case) in CASES.iter().filter(|(name, _)| names.is_empty() || names.contains(name)) {
        for row in case(&rig).wrap_err_with(|| format!("in the case `{name}`"))? {
            println!("{row}");
            all_met &= row.is_met() != Some(false);
        }
        highest_load = highest_load.max(process::load()?);
    }
    let cores = std::thread::available_parallelism()?;
    println!("\n{cores} cores, with a load average of at most {highest_load:.1} between cases.");
    Ok(all_met)
}
