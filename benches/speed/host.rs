//! The host's measures: what `verify` adds to its commands, and how soon a large copy is ready.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use color_eyre::eyre::{OptionExt, Result, ensure, eyre};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::repos::{self, write};
use crate::rig::{Rig, Side, in_turns};
use crate::table::{Row, Target, millis};

const MANIFEST: &str = "[package]\nname = \"span\"\nedition = \"2024\"\n\n[workspace]\n";
/// Before and after the fix.
const SOURCE: [&str; 2] = [
    "pub fn width(from: u32, to: u32) -> u32 {\n    to - from\n}\n",
    "pub fn width(from: u32, to: u32) -> u32 {\n    to.abs_diff(from)\n}\n",
];
const TESTS: [&str; 2] = [
    "#[test]\nfn forwards() {\n    assert_eq!(span::width(2, 7), 5);\n}\n",
    "#[test]\nfn backwards() {\n    assert_eq!(span::width(9, 3), 6);\n}\n",
];

/// What is needed of `tests.json`.
#[derive(Default, Deserialize)]
struct Ran {
    checks: Vec<Check>,
}

#[derive(Deserialize)]
struct Check {
    view: String,
    argv: Vec<String>,
    exit_code: Option<i32>,
}

pub fn verify(rig: &Rig) -> Result<Vec<Row>> {
    let repo = rig.shared("span", |repo| {
        write(repo, "Cargo.toml", MANIFEST)?;
        write(repo, ".gitignore", "/target\n")?;
        show(repo, "base")?;
        build(rig, repo)?;
        repos::commit(rig, repo)
    })?;
    let mut ran = Ran::default();
    let [time] = in_turns(|side| {
        // Each side starts from the fix, built.
        show(&repo, "patched")?;
        build(rig, &repo)?;
        let started = Instant::now();
        if side == Side::Baseline {
            ran.checks.iter().try_for_each(|check| run_bare(rig, &repo, check))?;
        } else {
            let dossier =
                dossier_of(with_rust(&mut rig.desk(&repo, &["verify", "--json", "--no-prove"])?))?;
            ran = serde_json::from_slice(&fs::read(dossier.join("tests.json"))?)?;
            let reproduced =
                ran.checks.iter().any(|it| it.view == "repro" && it.exit_code != Some(0));
            ensure!(reproduced, "`verify` did not reproduce the bug");
        }
        Ok([millis(started.elapsed())])
    })?;
    let measure = format!("`verify --no-prove` of a small crate, {} commands", ran.checks.len());
    Ok(vec![Row::time(&measure, time, "bare", Target::Times(1.2, 200.0))])
}

/// Puts a view's source and tests in the working tree.
fn show(repo: &Path, view: &str) -> Result<()> {
    let (fixed, tested) =
        (matches!(view, "patched" | "guard"), matches!(view, "patched" | "repro"));
    write(repo, "src/lib.rs", SOURCE[usize::from(fixed)])?;
    write(repo, "tests/width.rs", &TESTS[..=usize::from(tested)].join("\n"))
}

fn build(rig: &Rig, repo: &Path) -> Result<()> {
    let output = with_rust(&mut rig.command("cargo", repo)?).args(["test", "--no-run"]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn run_bare(rig: &Rig, repo: &Path, check: &Check) -> Result<()> {
    show(repo, &check.view)?;
    let (program, arguments) = check.argv.split_first().ok_or_eyre("a check has no command")?;
    let status = with_rust(&mut rig.command(program, repo)?).args(arguments).output()?.status;
    ensure!(status.code() == check.exit_code, "{:?} ended otherwise when bare", check.argv);
    Ok(())
}

/// rustup finds its toolchain by these, which it sets for whatever cargo starts.
pub fn with_rust(command: &mut Command) -> &mut Command {
    let names = ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "CARGO_HOME"];
    command.envs(names.into_iter().filter_map(|name| Some((name, env::var_os(name)?))))
}

pub fn workspace(rig: &Rig) -> Result<Vec<Row>> {
    let repo = repos::large(rig)?;
    let [ready] = in_turns(|side| {
        rustix::fs::sync();
        if side == Side::Ours {
            return Ok([time_to_copy(rig.desk(&repo, &["verify", "--test", "true", "--json"])?)?]);
        }
        let (copy, started) = (rig.folder()?, Instant::now());
        rig.git(&repo, &["worktree", "add", "--detach", &copy.to_string_lossy()])?;
        Ok([millis(started.elapsed())])
    })?;
    Ok(vec![Row::time("Workspace of 50,000 files", ready, "`git worktree add`", Target::Share(1))])
}

/// The first stop of a session in a clean tree, which has the least to go by.
pub fn hook(rig: &Rig) -> Result<Vec<Row>> {
    let small = rig.shared("one-file", |repo| {
        write(repo, "README.md", "Words.\n").and_then(|()| repos::commit(rig, repo))
    })?;
    let row = |(measure, source): (&str, PathBuf)| {
        let repo = rig.folder()?;
        rig.git(&repo, &["clone", "--quiet", &source.to_string_lossy(), "."])?;
        // Git rereads each file that is as young as the index, as none is after a moment's work.
        std::thread::sleep(std::time::Duration::from_millis(1100));
        rig.git(&repo, &["status", "--short"])?;
        let event = rig.folder()?.join("event");
        fs::write(
            &event,
            json!({ "session_id": "one", "cwd": repo, "hook_event_name": "Stop" }).to_string(),
        )?;
        let [time] = in_turns(|side| {
            let mut command = match side {
                Side::Ours => rig.desk(&repo, &["hook", "run"])?,
                Side::Baseline => rig.command("git", &repo)?,
            };
            command
                .args((side == Side::Baseline).then_some("status"))
                .stdin(fs::File::open(&event)?);
            let (started, output) = (Instant::now(), command.output()?);
            ensure!(side == Side::Baseline || output.stdout == b"{}\n", "the hook said {output:?}");
            Ok([millis(started.elapsed())])
        })?;
        Ok(Row::time(measure, time, "`git status`", Target::Times(2.0, 50.0)))
    };
    let trees = [
        ("`hook run` on an unchanged tree", small),
        ("The same at 50,000 files", repos::large(rig)?),
    ];
    trees.into_iter().map(row).collect()
}

/// From the start of the process until its copy is complete. It is then killed, as deleting so
/// many files would slow the next run.
fn time_to_copy(mut verify: Command) -> Result<f64> {
    let started = Instant::now();
    let mut child = verify.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let lines = child.stdout.take().into_iter().flat_map(|out| BufReader::new(out).lines());
    let mut events = lines.map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
    let ready = events.find(|it| it["type"] == "snapshot_taken").map(|_| millis(started.elapsed()));
    child.kill()?;
    child.wait()?;
    ready.ok_or_eyre("`verify` made no copy")
}

/// Runs a `--json` command to its end.
pub fn dossier_of(run: &mut Command) -> Result<PathBuf> {
    let output = run.stdin(Stdio::null()).output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let last: Value = printed.lines().last().and_then(|it| it.parse().ok()).unwrap_or_default();
    let failure = || eyre!("the run left no dossier: {}", String::from_utf8_lossy(&output.stderr));
    last["dossier"].as_str().map(PathBuf::from).ok_or_else(failure)
}
