//! Measures how the work of reading a patch for findings grows with the size of its files.
//!
//! Each input is verified at two sizes, one four times the other. Linear time gives a ratio of at
//! most 4, and quadratic time one of 16.

use std::fs;

use color_eyre::eyre::{Result, ensure};

use crate::host::dossier_of;
use crate::process;
use crate::repos::{commit, write};
use crate::rig::{Rig, Side, in_turns};
use crate::table::{Row, Target};

/// Each file's path, old text and new text.
type Files = Vec<(String, String, String)>;

pub fn growth(rig: &Rig) -> Result<Vec<Row>> {
    Ok(vec![
        row(rig, "CPU to read 20,000 weakened assertions", weakened, "assertion-weakened")?,
        row(rig, "CPU to read code that nests 20,000 deep", nested, "nothing-reproduced")?,
    ])
}

fn weakened(count: usize) -> Files {
    let test = |operator: &str| {
        let lines =
            (0..count).map(|number| format!("    assert f({number}) {operator} {number}\n"));
        format!("def test_a():\n{}", lines.collect::<String>())
    };
    vec![("test_a.py".to_owned(), test("=="), test(">="))]
}

/// None of these brackets is ever closed.
fn nested(count: usize) -> Files {
    let pieces = ["mod a { #[test] ", "if (x == 5) {", "test('a', ", "a = b ? ", "a!("];
    let files = pieces.into_iter().enumerate().flat_map(|(index, piece)| {
        ["test.js", "rs", "py"]
            .map(|end| (format!("a{index}.{end}"), "x".to_owned(), piece.repeat(count)))
    });
    files.collect()
}

/// `finding` is a kind that shows that the run got as far as its verdict.
fn row(rig: &Rig, measure: &str, files: fn(usize) -> Files, finding: &str) -> Result<Row> {
    let [cpu] = in_turns(|side| {
        let (repo, files) = (rig.folder()?, files(if side == Side::Ours { 20_000 } else { 5_000 }));
        files.iter().try_for_each(|(path, old, _)| write(&repo, path, old))?;
        commit(rig, &repo)?;
        files.iter().try_for_each(|(path, _, new)| write(&repo, path, new))?;
        let before = process::ended_children_cpu_millis()?;
        let dossier = dossier_of(
            &mut rig.desk(&repo, &["verify", "--test", "true", "--kind", "fix", "--json"])?,
        )?;
        let spent = process::ended_children_cpu_millis()? - before;
        ensure!(
            fs::read_to_string(dossier.join("run.json"))?.contains(finding),
            "no `{finding}` was found"
        );
        Ok([spent])
    })?;
    Ok(Row::time(measure, cpu, "5,000", Target::Times(6.0, 0.0)))
}
