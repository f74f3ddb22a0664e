//! The grid, on the results that are kept as a sample of their format.

use super::Bench;
use super::screens::snapshot;
use crate::console::Start;
use crate::eval::{self, Progress, Sheet};

fn sample() -> Bench {
    sample_with(|_| {})
}

fn sample_with(change: impl FnOnce(&mut Sheet)) -> Bench {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/evals/format-1");
    let mut sheet = eval::Gathered::read(&[folder.into()]).unwrap().sheet(None).unwrap();
    change(&mut sheet);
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

#[test]
fn a_narrow_grid_has_its_whole_legend_and_its_cells_in_line() {
    let mut bench = sample_with(|sheet| sheet.design.tasks[1] = "中位数".repeat(9));
    for width in [40, 55, 130] {
        let screen = bench.screen(width, 30);
        assert!(screen.contains("! verified but failed") && screen.contains("○ not graded"));
        let column = |row: usize, sign| screen.lines().nth(row)?.chars().position(|c| c == sign);
        assert!(column(2, '1').is_some(), "{screen}");
        assert_eq!([column(3, '✓'), column(4, '✓')], [column(2, '1'); 2], "{screen}");
    }
}
