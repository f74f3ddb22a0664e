//! Measures what marking the changed lines costs: beside a bare run of the tests, beside two other
//! mutation tools, and for ten times the lines.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use color_eyre::eyre::{OptionExt, Result, ensure};
use serde_json::Value;

use crate::host::with_rust;
use crate::process;
use crate::repos::{commit, write};
use crate::rig::{Rig, Side, in_turns, peer};
use crate::table::{Medians, Row, Target, median, millis};

const PYTEST: &str = "pytest -q";
const UNITTEST: &str = "python3 -m unittest";
/// How many of each clone's last commits that change code are timed.
const COMMITS: usize = 4;

/// What one `verify` took, and its last line.
struct Judged {
    millis: f64,
    mebibytes: f64,
    verdict: Value,
}

fn judge(rig: &Rig, verify: &mut Command) -> Result<Judged> {
    let (printed, started) = (rig.folder()?.join("printed"), Instant::now());
    let mut child = verify.stdin(Stdio::null()).stdout(fs::File::create(&printed)?).spawn()?;
    let mut mebibytes = 0.0f64;
    while child.try_wait()?.is_none() {
        mebibytes = mebibytes.max(process::own_peak_mebibytes(child.id()).unwrap_or_default());
        thread::sleep(Duration::from_millis(5));
    }
    let (millis, printed) = (millis(started.elapsed()), fs::read_to_string(printed)?);
    let verdict: Value = printed.lines().last().ok_or_eyre("`verify` printed nothing")?.parse()?;
    Ok(Judged { millis, mebibytes, verdict })
}

/// Verifies the working tree. Runs that have the same `home` share a cache.
fn verified(rig: &Rig, repo: &Path, test: &str, home: &Path) -> Result<Judged> {
    let mut verify = rig.desk(repo, &["verify", "--json", "--test", test])?;
    let judged = judge(rig, with_rust(&mut verify).env("HOME", home))?;
    ensure!(judged.verdict["status"] == "verified", "not verified: {}", judged.verdict);
    Ok(judged)
}

/// The time of a command that must succeed.
fn timed(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).output()?;
    let said = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&said));
    Ok(millis(started.elapsed()))
}

/// A module of the CPU-bound suite. `width` is the expression that the patches change.
fn module(width: &str) -> String {
    format!(
        "def work(rounds):\n    total = 0\n    for number in range(rounds):\n        \
         total = (total * 31 + number) % 1009\n    return total\n\n\n\
         def width(low, high):\n    return {width}\n"
    )
}

fn tests_of(index: usize) -> String {
    let test = |number: usize| {
        format!(
            "\n\ndef test_{number}():\n    assert part.work(300_000) < 1009\n    \
             assert part.width({number}, 9) == {}\n",
            9 - number
        )
    };
    let tests: String = (0..7 + index % 2).map(test).collect();
    format!("from parts import part{index} as part\n{tests}")
}

/// 300 tests in 40 files, each of which computes for some hundredths of a second.
fn suite(rig: &Rig) -> Result<PathBuf> {
    let repo = rig.folder()?;
    write(&repo, ".gitignore", "__pycache__\n.pytest_cache\n.coverage\n")?;
    write(&repo, "pytest.ini", "[pytest]\npythonpath = .\n")?;
    write(&repo, "parts/__init__.py", "")?;
    for index in 0..40 {
        write(&repo, &format!("parts/part{index}.py"), &module("high - low"))?;
        write(&repo, &format!("tests/test_part{index}.py"), &tests_of(index))?;
    }
    commit(rig, &repo).map(|()| repo)
}

fn fix(repo: &Path, expression: &str) -> Result<()> {
    let test = "\n\ndef test_backwards():\n    assert part.width(9, 3) == 6\n";
    write(repo, "parts/part7.py", &module(expression))?;
    write(repo, "tests/test_part7.py", &(tests_of(7) + test))
}

pub fn rounds(rig: &Rig) -> Result<Vec<Row>> {
    let times = in_turns(|side| {
        let (repo, home) = (suite(rig)?, rig.folder()?);
        if side == Side::Baseline {
            return Ok([timed(rig.command("sh", &repo)?.args(["-c", PYTEST]))?; 4]);
        }
        let run = |home: &Path| verified(rig, &repo, PYTEST, home).map(|judged| judged.millis);
        write(&repo, "README.md", "# Parts\n")?;
        let docs = run(&rig.folder()?)?;
        fs::remove_file(repo.join("README.md"))?;
        fix(&repo, "abs(high - low)")?;
        let first = run(&home)?;
        fix(&repo, "max(low, high) - min(low, high)")?;
        Ok([first, run(&home)?, run(&home)?, docs])
    })?;
    let rows = [
        ("A small fix in a CPU-bound suite of 300 tests", 3.0),
        ("The next round of that fix", 2.3),
        ("The same patch again", 0.15),
        ("A change to docs only", 1.3),
    ];
    let row = |((measure, most), time)| Row::time(measure, time, "bare", Target::Times(most, 0.0));
    Ok(rows.into_iter().zip(times).map(row).collect())
}

/// Adds `count` functions of three lines each to `parts/fees.py`, with tests that hold them.
fn add_fees(repo: &Path, count: usize) -> Result<()> {
    let function = |n| format!("def fee{n}(total):\n    rest = total - {n}\n    return rest * 2\n");
    let test =
        |n| format!("    def test_{n}(self):\n        self.assertEqual(fees.fee{n}({n} + 3), 6)\n");
    let head = "import unittest\nfrom parts import fees\nclass Fees(unittest.TestCase):\n";
    write(repo, "parts/fees.py", &String::from_iter((1..=count).map(function)))?;
    write(repo, "test_fees.py", &(head.to_owned() + &String::from_iter((1..=count).map(test))))
}

fn small_project(rig: &Rig) -> Result<PathBuf> {
    let repo = rig.folder()?;
    write(&repo, ".gitignore", "__pycache__\n.pytest_cache\n.coverage\n")?;
    write(&repo, "pytest.ini", "[pytest]\n")?;
    write(&repo, "parts/__init__.py", "")?;
    let test =
        "import unittest\nclass A(unittest.TestCase):\n    def test_a(self):\n        pass\n";
    write(&repo, "test_a.py", test)?;
    commit(rig, &repo).map(|()| repo)
}

pub fn beside_reprove(rig: &Rig) -> Result<Vec<Row>> {
    let reprove = peer("REPROVE", "reprove", "pip install reprove==0.1.3 pytest")?;
    let row = |measure: &str, repo: PathBuf| {
        rig.git(&repo, &["add", "--all"])?;
        rig.git(&repo, &["commit", "--quiet", "--message", "patch"])?;
        let [time] = rig.beside(reprove.is_some(), |side| match (side, &reprove) {
            (Side::Baseline, Some(reprove)) => {
                let (mut run, report) =
                    (rig.command(reprove, &repo)?, rig.folder()?.join("report"));
                run.args(["verify", "--base", "HEAD^", "--no-llm", "--fail-on", "never", "--out"])
                    .arg(&report);
                let time = timed(&mut run)?;
                ensure!(
                    fs::read_to_string(report)?.contains("| killed |"),
                    "reprove killed no mutant"
                );
                Ok([time])
            }
            _ => {
                let mut verify =
                    rig.desk(&repo, &["verify", "HEAD", "--json", "--test", PYTEST])?;
                let judged = judge(rig, &mut verify)?;
                ensure!(judged.verdict["status"] == "verified", "not verified: {}", judged.verdict);
                Ok([judged.millis])
            }
        })?;
        Ok(Row::time(measure, time, "reprove", Target::Share(1)))
    };
    let (large, small) = (suite(rig)?, small_project(rig)?);
    fix(&large, "abs(high - low)")?;
    add_fees(&small, 4)?;
    [row("That small fix, committed", large), row("A Python feature of 12 lines", small)]
        .into_iter()
        .collect()
}

pub fn beside_cargo_mutants(rig: &Rig) -> Result<Vec<Row>> {
    let mutants = peer("CARGO_MUTANTS", "cargo-mutants", "cargo install cargo-mutants --locked")?;
    let repo = rig.folder()?;
    write(&repo, "Cargo.toml", "[package]\nname = \"fees\"\nedition = \"2024\"\n\n[workspace]\n")?;
    write(&repo, ".gitignore", "/target\nCargo.lock\n")?;
    write(&repo, "src/lib.rs", "#[test]\nfn builds() {}\n")?;
    commit(rig, &repo)?;
    let function = |n| {
        format!(
            "pub fn fee{n}(total: i64) -> i64 {{\n    if total > 100 {{\n        return {n};\n    }}\n    \
             total * 3 + {n}\n}}\n#[test]\nfn fees{n}() {{\n    \
             assert_eq!([100, 101].map(fee{n}), [300 + {n}, {n}]);\n}}\n"
        )
    };
    let source = "#[test]\nfn builds() {}\n".to_owned() + &String::from_iter((2..7).map(function));
    write(&repo, "src/lib.rs", &source)?;
    let diff = rig.folder()?.join("patch.diff");
    rig.git(&repo, &["diff", &format!("--output={}", diff.display())])?;
    let [time] = rig.beside(mutants.is_some(), |side| {
        let out = rig.folder()?;
        let (time, count) = match (side, &mutants) {
            (Side::Baseline, Some(program)) => {
                let mut run = rig.command(program, &repo)?;
                run.arg("mutants").arg("--in-diff").arg(&diff).arg("--output").arg(&out);
                let time = timed(with_rust(&mut run))?;
                (time, fs::read_to_string(out.join("mutants.out/caught.txt"))?.lines().count())
            }
            _ => {
                let mut verify = rig.desk(&repo, &["verify", "--json"])?;
                let time = timed(with_rust(&mut verify).env("PATCH_DESK_LOG", out.join("log")))?;
                let log = fs::read_to_string(out.join("log"))?;
                let counts = log.lines().filter_map(|line| line.split_once("were tried count="));
                (time, counts.filter_map(|(_, count)| count.parse::<usize>().ok()).sum())
            }
        };
        ensure!(count >= 20, "only {count} mutants were tried");
        Ok([time / count as f64])
    })?;
    Ok(vec![Row::time("A Rust patch, for each mutant", time, "cargo-mutants", Target::Share(3))])
}

pub fn growth(rig: &Rig) -> Result<Vec<Row>> {
    let [time, memory] = in_turns(|side| {
        let repo = small_project(rig)?;
        add_fees(&repo, if side == Side::Ours { 40 } else { 4 })?;
        let judged = verified(rig, &repo, UNITTEST, &rig.folder()?)?;
        Ok([judged.millis, judged.mebibytes])
    })?;
    let (repo, home) = (small_project(rig)?, rig.folder()?);
    add_fees(&repo, 4000)?;
    write(&home, "config.toml", "[budgets]\nproof_time = '5s'\n")?;
    let mut verify = rig.desk(&repo, &["verify", "--json", "--test", UNITTEST])?;
    let huge = judge(rig, verify.env("PATCH_DESK_HOME", &home))?;
    ensure!(
        huge.verdict["lines"]["unknown"].as_u64() > Some(0),
        "no budget ended: {}",
        huge.verdict
    );
    let alone = |ours: f64| Medians { ours, baseline: None };
    let mebibytes = |measure: &str, medians, against| Row {
        unit: "MiB",
        ..Row::time(measure, medians, against, Target::Fixed(286.0))
    };
    Ok(vec![
        Row::time("Marks for 120 changed lines", time, "12 lines", Target::Times(10.0, 0.0)),
        mebibytes("Peak memory for those", memory, "12 lines"),
        Row::time(
            "12,000 lines, with a budget of 5 s",
            alone(huge.millis),
            "",
            Target::Fixed(15e3),
        ),
        mebibytes("Peak memory for those", alone(huge.mebibytes), ""),
    ])
}

/// Times the last commits that change code in each of the clones that `CLONES` lists. A clone names
/// its test command as `speed.test` in its git config, and has its dependencies installed.
pub fn history(rig: &Rig) -> Result<Vec<Row>> {
    let mut ratios = Vec::new();
    for clone in
        env::split_paths(&env::var_os("CLONES").unwrap_or_default()).filter(|it| it.is_dir())
    {
        // The user's own home has the dependencies. Go's builds from an earlier benchmark would
        // spare a bare run the build that any other language's must do.
        let go_cache = rig.folder()?;
        let at_home = |mut command: Command| {
            with_rust(&mut command).envs(env::var_os("HOME").map(|home| ("HOME", home)));
            command.env("GOCACHE", &go_cache);
            command
        };
        let git = |arguments: &[&str]| -> Result<String> {
            let printed = rig.command("git", &clone)?.args(arguments).output()?.stdout;
            Ok(String::from_utf8(printed)?.trim().to_owned())
        };
        let (test, start) = (git(&["config", "speed.test"])?, git(&["rev-parse", "HEAD"])?);
        let bare = |commit: &str| {
            rig.git(&clone, &["checkout", "--quiet", "--detach", commit])?;
            timed(at_home(rig.command("sh", &clone)?).args(["-c", &test]))
        };
        let judged = |commit: &str, flags: &[&str]| {
            let mut verify = at_home(rig.desk(&clone, &["verify", commit, "--json"])?);
            judge(rig, verify.args(flags).env("PATCH_DESK_HOME", rig.folder()?))
        };
        let (listed, mut commits) =
            (git(&["rev-list", "--first-parent", "-100", "HEAD"])?, Vec::new());
        for commit in listed.lines() {
            let unjudged = ["--no-prove", "--test", "true"];
            if commits.len() < COMMITS
                && judged(commit, &unjudged)?.verdict["lines"]["unknown"].as_u64() > Some(0)
            {
                commits.push(commit);
            }
        }
        let mut own = Vec::new();
        for commit in commits.into_iter().rev() {
            if let (Ok(_), Ok(bare)) = (bare(&format!("{commit}^")), bare(commit)) {
                own.push(judged(commit, &["--test", &test])?.millis / bare);
            }
        }
        eprintln!("{}: {own:.1?} bare runs", clone.display());
        ratios.extend(own);
        rig.git(&clone, &["checkout", "--quiet", "--detach", &start])?;
    }
    let row = |ours: f64| Row {
        measure: format!("The median of {} real commits that change code", ratios.len()),
        unit: "bare runs",
        medians: Medians { ours, baseline: None },
        against: "",
        target: Target::Fixed(4.0),
    };
    Ok(median(ratios.iter().copied()).map(row).into_iter().collect())
}
