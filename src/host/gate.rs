//! Completes a run's checks with those that the repository's own files call for.

use color_eyre::eyre::Result;
use itertools::Itertools;

use super::{CannotJudge, Grader};
use crate::change::Files;
use crate::change::workspace::Scan;
use crate::config::{CheckCommand, CommandLine, Settings, TESTS};
use crate::ecosystem::detect::{self, Detected, Gate};
use crate::ecosystem::gate::take_leading_checks;
use crate::protocol::Level;
use crate::sandbox::{self, Env};
use crate::util::text;

/// The test command, and the other checks that go with it.
pub fn detect_gate(scan: &Scan, env: &Env) -> Result<Gate> {
    detect_in(&scan.base, scan, env)
}

fn detect_in(files: &dyn Files, scan: &Scan, env: &Env) -> Result<Gate> {
    let changed =
        scan.edits.iter().map(|edit| edit.path.rsplit_once('/').map_or("", |(folder, _)| folder));
    let near = Vec::from_iter([scan.repo.here.as_str()].into_iter().chain(changed).unique());
    let borrowed = scan.borrowed();
    let on_disk = |path: &str| {
        let lender = borrowed.iter().find(|(folder, _)| folder == path);
        lender.map_or(&scan.repo.root, |(_, root)| root).join(text::text_to_path(path))
    };
    let found =
        detect::tests(files, &on_disk, &near, &|name| sandbox::on_path(env, name).is_some());
    found.ok_or_else(|| CannotJudge::NoTestCommand(scan.repo.root.display().to_string()).into())
}

/// Finds the tests and the project's other checks, unless the tests are named. A trial, which has a
/// `grader`, is only about its tests. Returns whether the tests were found.
pub(super) fn complete(
    settings: &mut Settings,
    scan: &Scan,
    env: &Env,
    grader: Option<&Grader>,
    notices: &mut Vec<(Level, String)>,
) -> Result<bool> {
    if settings.checks.contains_key(TESTS) {
        set_checks_apart(settings);
        return Ok(false);
    }
    let Gate { tests, mut checks } = match detect_gate(scan, env) {
        Ok(gate) => gate,
        Err(problem) => {
            settings.checks.insert(TESTS.to_owned(), grader.ok_or(problem)?.stand_in()?);
            return Ok(false);
        }
    };
    let is_named = |line: &str| settings.checks.values().any(|check| check.line.display() == line);
    checks.retain(|name, it| {
        grader.is_none() && !settings.checks.contains_key(name) && !is_named(&it.command)
    });
    let place = if tests.dir.is_empty() { String::new() } else { format!(" in {}", tests.dir) };
    let mut notice =
        format!("Testing with `{}`{place}, found from {}.", tests.command, tests.origin);
    if !checks.is_empty() {
        notice += &format!(
            " The project's other checks are {}.",
            checks.keys().map(|it| format!("`{it}`")).join(", ")
        );
    }
    notices.push((Level::Info, notice));
    let found = checks.into_iter().chain([(TESTS.to_owned(), tests)]);
    settings.checks.extend(found.map(|(name, check)| (name.clone(), as_check(&name, check))));
    Ok(true)
}

fn as_check(name: &str, Detected { command, dir, origin }: Detected) -> CheckCommand {
    let check = CheckCommand::new(name, CommandLine::Shell(command), &origin, false);
    CheckCommand { dir, is_optional: name != TESTS, ..check }
}

/// The checks that the files of `tip` call for, and that the run does not have.
pub(super) fn checks_of_tip(
    tip: &dyn Files,
    scan: &Scan,
    settings: &Settings,
    env: &Env,
) -> Vec<CheckCommand> {
    let found = detect_in(tip, scan, env).map(|gate| gate.checks).unwrap_or_default();
    let new = found.into_iter().filter(|(name, _)| !settings.checks.contains_key(name));
    new.map(|(name, check)| as_check(&name, check)).collect()
}

/// Makes a check of each linter that the test command starts with, so that the tests always run.
fn set_checks_apart(settings: &mut Settings) {
    let tests = settings.checks[TESTS].clone();
    let Some((leading, rest)) = take_leading_checks(&tests.line.display()) else { return };
    let mut gate = Gate::default();
    gate.checks.extend(settings.checks.keys().map(|name| (name.clone(), Detected::default())));
    leading
        .into_iter()
        .for_each(|(name, command)| gate.add(&name, Detected { command, ..Detected::default() }));
    gate.checks.retain(|name, _| !settings.checks.contains_key(name));
    let lines = gate.checks.into_iter().map(|(name, check)| (name, check.command));
    for (name, line) in lines.chain([(TESTS.to_owned(), rest)]) {
        let check =
            CheckCommand::new(&name, CommandLine::Shell(line), &tests.origin, tests.trusted);
        settings.checks.insert(name, check);
    }
}
