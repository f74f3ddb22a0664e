//! The grid, on the results that are kept as a sample of their format.

use super::Bench;
use super::screens::snapshot;
use crate::console::Start;
use crate::eval::{self, Progress};

fn sample() -> Bench {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/evals/format-1");
    let sheet = eval::Gathered::read(&[folder.into()]).unwrap().sheet(None).unwrap();
    Bench::new(|_| Start::Grid(Box::new(Progress::over(sheet))))
}

#[test]
fn grid() {
    snapshot("grid", sample().press("jjjl"));
}

#[test]
fn a_trial_whose_dossier_is_elsewhere_says_so_and_the_inbox_is_a_command_away() {
    let mut bench = sample();
    bench.press("G$\r").sees("query #2").sees("is on another machine");
    bench.press(":inbox\r").sees("New run").press("/grid\r").sees("16 of 16 graded");
}
