//! The console's measures: first paint, keys, memory, idling, a flood, and the inbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use color_eyre::eyre::{Result, ensure};

use crate::repos::{Diff, FIRST, LAST};
use crate::rig::{Rig, Side, in_turns};
use crate::table::{Row, Target, median};
use crate::terminal::Terminal;
use crate::{host, process};

const SMALL: Diff = Diff::Lines(1_000);
const LARGE: Diff = Diff::Lines(100_000);
/// What `--test true` earns, since it reproduces nothing.
const VERDICT: &str = "NEEDS-REVIEW";
/// The longest wait that people take for no wait, in milliseconds.
const INSTANT: Target = Target::Fixed(100.0);

/// `share` says how many times sooner than tuicr the diff must show.
pub fn first_paint(rig: &Rig, diff: Diff, share: u32) -> Result<Vec<Row>> {
    let repo = diff.repo(rig)?;
    let [paint] = rig.beside_tuicr(|side| {
        let command = rig.viewer(side, &repo)?;
        Ok([Terminal::start(&command)?.time_to(FIRST)?])
    })?;
    let measure = format!("First paint, {}", diff.name());
    Ok(vec![Row::time(&measure, paint, "tuicr", Target::Share(share))])
}

/// The same change twice: on a branch that is not checked out, and in a working tree.
pub fn branch(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for diff in [SMALL, Diff::Lines(10_000)] {
        let tree = diff.repo(rig)?;
        let branch = rig.shared(&format!("branch-{}", diff.name()), |repo| {
            ensure!(
                rig.command("cp", repo)?.arg("-a").arg(tree.join(".")).arg(".").status()?.success()
            );
            rig.git(repo, &["checkout", "--quiet", "-b", "topic"])?;
            rig.git(repo, &["commit", "--quiet", "--all", "--message", "change"])?;
            rig.git(repo, &["checkout", "--quiet", "-"])?;
            // Git rereads each file that is as young as the index, as none is after a moment's work.
            std::thread::sleep(Duration::from_millis(1100));
            rig.git(repo, &["status", "--short"])
        })?;
        let [paint] = in_turns(|side| {
            let mut command =
                rig.viewer(Side::Ours, if side == Side::Ours { &branch } else { &tree })?;
            command.args((side == Side::Ours).then_some("topic"));
            Ok([Terminal::start(&command)?.time_to(FIRST)?])
        })?;
        let measure = format!("First paint of a branch, {}", diff.name());
        rows.push(Row::time(&measure, paint, "a working tree", Target::Share(1)));
    }
    Ok(rows)
}

/// A viewer that shows its diff, and has nothing more to do.
fn at_rest(rig: &Rig, side: Side, repo: &Path) -> Result<Terminal> {
    let mut terminal = Terminal::start(&rig.viewer(side, repo)?)?;
    terminal.time_to(if side == Side::Ours { VERDICT } else { FIRST })?;
    terminal.settle()?;
    Ok(terminal)
}

/// A large patch shows its first files before the rest are frozen.
pub fn whole_diff(rig: &Rig) -> Result<Vec<Row>> {
    let repo = LARGE.repo(rig)?;
    let [end] = rig.beside_tuicr(|side| {
        let mut terminal = Terminal::start(&rig.viewer(side, &repo)?)?;
        Ok([terminal.time_to(FIRST)? + terminal.press("G")?.time_to(LAST)?])
    })?;
    Ok(vec![Row::time("Start to the last of 100k lines", end, "tuicr", Target::Share(1))])
}

pub fn keys(rig: &Rig) -> Result<Vec<Row>> {
    let (small, large) = (SMALL.repo(rig)?, LARGE.repo(rig)?);
    let [line, jump] = in_turns(|side| {
        let repo = if side == Side::Ours { &large } else { &small };
        let mut terminal = at_rest(rig, Side::Ours, repo)?;
        let steps = (0..9).map(|_| terminal.settle()?.press("j")?.time_to_draw());
        let line = median(steps.collect::<Result<Vec<f64>>>()?).unwrap_or(f64::NAN);
        Ok([line, terminal.settle()?.press("G")?.time_to(LAST)?])
    })?;
    let row = |measure, medians| Row::time(measure, medians, "1k lines", Target::Times(1.5, 0.0));
    Ok(vec![row("`j` at 100k lines", line), row("`G` at 100k lines", jump)])
}

pub fn memory(rig: &Rig) -> Result<Vec<Row>> {
    let repo = LARGE.repo(rig)?;
    let [painted, whole] = rig.beside_tuicr(|side| {
        let mut terminal = Terminal::start(&rig.viewer(side, &repo)?)?;
        terminal.time_to(FIRST)?;
        let painted = process::peak_mebibytes(terminal.pid);
        let mut whole = painted;
        // The sandbox's processes count too, and can be seen only while they live.
        while side == Side::Ours && !terminal.shows(VERDICT) {
            terminal.watch(Duration::from_millis(2))?;
            whole = whole.max(process::peak_mebibytes(terminal.pid));
        }
        terminal.settle()?.press("G")?.time_to(LAST)?;
        Ok([painted, whole.max(process::peak_mebibytes(terminal.settle()?.pid))])
    })?;
    let row = |measure, medians| Row {
        unit: "MiB",
        ..Row::time(measure, medians, "tuicr", Target::Share(1))
    };
    Ok(vec![
        row("Peak memory at 100k lines, to the first paint", painted),
        row("Peak memory at 100k lines, to the verdict and `G`", whole),
    ])
}

pub fn idle(rig: &Rig) -> Result<Vec<Row>> {
    let repo = SMALL.repo(rig)?;
    let [drawn, cpu] = rig.beside_tuicr(|side| {
        let mut terminal = at_rest(rig, side, &repo)?;
        let before = process::cpu_millis(terminal.pid);
        let drawn = terminal.watch(Duration::from_secs(2))?;
        Ok([drawn as f64, (process::cpu_millis(terminal.pid) - before).max(0.0)])
    })?;
    Ok(vec![
        Row {
            unit: "B",
            ..Row::time("Drawn in 2 idle seconds", drawn, "tuicr", Target::Fixed(0.0))
        },
        Row::time("CPU in 2 idle seconds", cpu, "tuicr", Target::Fixed(1.0)),
    ])
}

pub fn flood(rig: &Rig) -> Result<Vec<Row>> {
    let repo = SMALL.repo(rig)?;
    let [key, cancel] = in_turns(|side| {
        let check = if side == Side::Ours { "yes a line of output" } else { "sleep 600" };
        let mut terminal = Terminal::start(&rig.desk(&repo, &["verify", "--test", check])?)?;
        terminal.time_to("tests on")?;
        terminal.watch(Duration::from_millis(500))?;
        let mut slowest = 0.0_f64;
        for (key, text) in [("G", LAST), ("g", FIRST)].repeat(5) {
            terminal.watch(Duration::from_millis(30))?;
            slowest = slowest.max(terminal.press(key)?.time_to(text)?);
        }
        ensure!(terminal.shows("CHECKING"), "`{check}` ended before it could be cancelled");
        Ok([slowest, terminal.press("\x03")?.time_to("ABORTED")?])
    })?;
    Ok(vec![
        Row::time("Slowest of 10 keys while checks flood", key, "silent checks", INSTANT),
        Row::time("Ctrl-C to the verdict while checks flood", cancel, "silent checks", INSTANT),
    ])
}

pub fn inbox(rig: &Rig) -> Result<Vec<Row>> {
    let repo = SMALL.repo(rig)?;
    let dossier = host::dossier_of(&mut rig.desk(&repo, &["verify", "--test", "true", "--json"])?)?;
    let (few, many) = (store(rig, &dossier, 10)?, store(rig, &dossier, 10_000)?);
    let [open] = in_turns(|side| {
        let mut command = rig.desk(&repo, &[])?;
        command.env("PATCH_DESK_HOME", if side == Side::Ours { &many } else { &few });
        Ok([Terminal::start(&command)?.time_to("Changes to")?])
    })?;
    Ok(vec![Row::time("Inbox of 10,000 runs", open, "10 runs", Target::Times(3.0, 0.0))])
}

/// A home that holds `dossier` this many times over, under other names.
fn store(rig: &Rig, dossier: &Path, runs: usize) -> Result<PathBuf> {
    let entries = fs::read_dir(dossier)?.collect::<Result<Vec<_>, _>>()?;
    let files: Vec<_> = entries.into_iter().filter(|entry| entry.path().is_file()).collect();
    rig.shared(&format!("store-{runs}"), |home| {
        for run in 0..runs {
            let copy = home.join(format!("runs/20260101T000000.{run:06}-{run:012x}"));
            fs::create_dir_all(&copy)?;
            files.iter().try_for_each(|it| fs::hard_link(it.path(), copy.join(it.file_name())))?;
        }
        Ok(())
    })
}
