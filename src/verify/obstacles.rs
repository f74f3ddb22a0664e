//! Finds the tests that the sandbox itself keeps from passing, and ends a run in which none can start.
//!
//! Such a test fails with or without the patch, so "it failed before" says nothing of it. No check
//! runs outside the sandbox to find that out. The signs are in what the test printed, or else in the
//! code around it, which names a variable or a file that checks do not get.

use std::collections::HashMap;

use itertools::Itertools;
use tokio::task::block_in_place;

use super::experiment::{Experiment, Observation};
use super::runner::CheckRunner;
use super::{findings, judge};
use crate::change::Files;
use crate::change::classify::{ClassifiedEdit, class_of_path, is_program, names};
use crate::change::workspace::{Workspace, folders_above};
use crate::ecosystem::runners::{self, install_package, names_file, needs_secret, read_untrusted};
use crate::protocol::{Class, Halt, MissingKind, Outcome, RunKind, Side, TestResult, View};
use crate::sandbox::{Sandbox, variables_in};
use crate::util::text::{self, words::is_whole_word};

/// How many tests are looked into, and how many files around each.
const MOST_TESTS: usize = 200;
const MOST_FILES: usize = 40;

const NEEDS_NO_CI: &str = "It passes without the variable `CI`, which checks get. To leave that \
                           as you have it, set `[sandbox] env = [\"CI\"]`.";

/// What the sandbox keeps from each test that does not pass, by the test's id. If no test can run
/// for such a reason, with or without the patch, that ends the run.
pub async fn find_obstacles(
    runner: &CheckRunner<'_>,
    base: &Observation,
    patched: &Observation,
    changes: &[ClassifiedEdit],
) -> Result<HashMap<String, String>, Halt> {
    let obstacles = Obstacles::new(runner);
    let mut found = block_in_place(|| obstacles.of_tests(base, patched, changes));
    if base.exit.success()
        || patched.exit.success()
        || runner.recorder.state(|it| it.setup.kind == RunKind::Trial)
    {
        return Ok(found);
    }
    let has_no_tests = !base.ran_a_test() && !patched.ran_a_test();
    let mut why = has_no_tests.then(|| why_neither_starts(runner, base, patched)).flatten();
    let failing = Vec::from_iter(
        base.failures().filter(|test| !found.contains_key(&test.id)).take(judge::MOST_RERUN),
    );
    if why.is_none()
        && (has_no_tests || !failing.is_empty())
        && block_in_place(|| obstacles.may_depend_on_ci())
    {
        let experiment =
            Experiment { without_ci: true, repeat: 1, ..base.experiment.narrowed(&failing) };
        let without_ci = runner.run(experiment, View::Base, &[]).await?;
        let results = without_ci.by_id();
        let passes = |test: &&&TestResult| {
            results.get(&*test.id).is_some_and(|it| it.outcome == Outcome::Passed)
        };
        found.extend(
            failing.iter().filter(passes).map(|test| (test.id.clone(), NEEDS_NO_CI.to_owned())),
        );
        why = (has_no_tests && without_ci.exit.success()).then(|| NEEDS_NO_CI.to_owned());
    }
    why.map_or(Ok(found), |why| Err(cannot_run(runner, base, &why)))
}

/// A cause that the sandbox or the machine gives for two runs of which neither got to a test.
fn why_neither_starts(
    runner: &CheckRunner<'_>,
    base: &Observation,
    patched: &Observation,
) -> Option<String> {
    if let Some(limit) = base.passed_limit.as_ref().filter(|_| patched.passed_limit.is_some()) {
        return Some(format!("The sandbox ends it, because {limit}."));
    }
    // A file of tests may be written for a module that is yet to come, but set-up is not.
    let lacking = |run: &Observation| {
        let in_set_up = |test: &&TestResult| {
            test.file.as_deref().is_none_or(|it| class_of_path(it) == Class::Harness)
        };
        let own = run.failures().filter(in_set_up).flat_map(TestResult::missing);
        let fixtures = run
            .failures()
            .flat_map(TestResult::missing)
            .filter(|it| it.kind == MissingKind::Fixture);
        let whole = run.report.failure.missing.iter().filter(|_| run.report.tests.is_empty());
        Vec::from_iter(
            own.chain(whole).filter(|it| it.kind == MissingKind::Package).chain(fixtures).cloned(),
        )
    };
    let (before, paths) = (lacking(base), runner.workspace.base.paths());
    let is_own = |name: &str| {
        let top = name.split('.').next().unwrap_or(name);
        paths.iter().any(|path| path.split(['/', '.']).any(|part| part == top))
    };
    let missing = lacking(patched).into_iter().find(|it| before.contains(it) && !is_own(&it.name));
    let missing = missing.map(|missing| match missing.kind {
        MissingKind::Fixture => format!("No test could run, because nothing gives the fixture `{}`. Install the plugin that has it.", missing.name),
        _ => install_package(&missing.name, &runner.setting(&base.experiment.command)),
    });
    missing.or(patched.hint.clone().filter(|_| base.hint.is_some()))
}

/// A check that cannot start without the patch says nothing about the patch, so it ends the run.
pub fn require_start(runner: &CheckRunner<'_>, observation: &Observation) -> Result<(), Halt> {
    observation
        .cannot_start
        .as_ref()
        .map_or(Ok(()), |why| Err(cannot_run(runner, observation, why)))
}

fn cannot_run(runner: &CheckRunner<'_>, observation: &Observation, why: &str) -> Halt {
    let line = &observation.experiment.command.line;
    runner
        .recorder
        .halt(Halt::setup(format!("`{line}` cannot run here, with or without the patch. {why}")))
}

pub struct Obstacles<'a> {
    sandbox: &'a Sandbox,
    workspace: &'a Workspace,
    /// The name of each variable that a hidden `.env` file sets, with that file.
    hidden_variables: HashMap<String, &'a str>,
}

impl<'a> Obstacles<'a> {
    pub fn new(runner: &'a CheckRunner<'_>) -> Self {
        let (workspace, mut hidden_variables) = (runner.workspace, HashMap::new());
        for path in workspace.info.hidden.iter().filter(|path| is_dotenv(path)) {
            let text =
                read_untrusted(&workspace.root.join(text::text_to_path(path))).unwrap_or_default();
            let names =
                text.lines().filter_map(|line| line.split_once('=')?.0.split_whitespace().last());
            hidden_variables.extend(names.map(|name| (name.to_owned(), path.as_str())));
        }
        Self { sandbox: &runner.sandbox, workspace, hidden_variables }
    }

    /// What a failure lacked, going by its own words.
    pub fn in_output(&self, output: &str) -> Option<String> {
        runners::hint(output, &self.workspace.info.hidden)
            .or_else(|| self.hidden_variable(output))
            .or_else(|| self.sandbox.obstacle_in_output(output))
    }

    fn hidden_variable(&self, text: &str) -> Option<String> {
        variables_in(text)
            .find_map(|name| self.hidden_variables.get(name))
            .map(|path| needs_secret(path))
    }

    fn in_code(&self, code: &str) -> Option<String> {
        let is_read = |path: &&String| {
            names_file(code, text::base_name(path)) || is_dotenv(path) && code.contains("dotenv")
        };
        let hidden = self.workspace.info.hidden.iter().find(is_read).map(|path| needs_secret(path));
        hidden
            .or_else(|| self.hidden_variable(code))
            .or_else(|| self.sandbox.withheld_variable(code))
    }

    /// The obstacle of each test that does not pass with the patch, by its id. One that did no better
    /// in `base` is also judged by its code.
    fn of_tests(
        &self,
        base: &Observation,
        patched: &Observation,
        changes: &[ClassifiedEdit],
    ) -> HashMap<String, String> {
        let skipped = patched.report.tests.iter().filter(|test| test.outcome == Outcome::Skipped);
        let mut tests =
            patched.failures().take(MOST_TESTS).chain(skipped.take(MOST_TESTS)).peekable();
        let before = if tests.peek().is_some() { base.by_id() } else { HashMap::new() };
        let (mut found, mut by_file) = (HashMap::new(), HashMap::new());
        for (index, test) in tests.enumerate() {
            let old = before.get(&*test.id).map(|old| old.outcome);
            let around = || {
                let is_worth_it = test.outcome.is_failure() && index < MOST_FILES;
                let located = || findings::locate(test, Side::Old, changes, &self.workspace.base);
                let file = test.file.clone().or_else(|| Some(is_worth_it.then(located)??.0))?;
                let near = || self.near(test, &file, changes);
                by_file
                    .entry((file.clone(), test.outcome.is_failure()))
                    .or_insert_with(near)
                    .clone()
            };
            let obstacle = match old {
                Some(Outcome::Passed) => None,
                Some(_) => self.in_output(&test.output).or_else(around),
                None => self.in_output(&test.output),
            };
            found.extend(obstacle.map(|obstacle| (test.id.clone(), obstacle)));
        }
        found
    }

    /// Looks in the test's `file`. For a failure, it also looks in the set-up above that, in the files
    /// that the test imports or failed in, and in those that the patch changes.
    fn near(&self, test: &TestResult, file: &str, changes: &[ClassifiedEdit]) -> Option<String> {
        let base = &self.workspace.base;
        let read =
            |path: &str| base.read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let own = read(file).unwrap_or_default();
        if !test.outcome.is_failure() {
            return self.in_code(&own);
        }
        let imports = own
            .lines()
            .filter(|line| line.contains("import") || line.contains("require"))
            .join("\n");
        let is_imported = |path: &&str| {
            let stem = names::split(path).1.split('.').next().unwrap_or_default();
            is_program(path)
                && imports
                    .match_indices(stem)
                    .any(|(at, _)| is_whole_word(imports.as_bytes(), at, stem.len()))
        };
        let frames =
            test.signature().into_iter().flat_map(|it| &it.places).map(|(path, _)| path.clone());
        let set_up = folders_above(file).map(|folder| format!("{folder}/conftest.py"));
        let changed =
            changes.iter().map(|it| &it.edit.path).filter(|path| is_program(path)).cloned();
        let imported = base.paths().into_iter().filter(is_imported).map(str::to_owned);
        let files =
            frames.chain(["conftest.py".to_owned()]).chain(set_up).chain(changed).chain(imported);
        let mut texts = [own.clone()]
            .into_iter()
            .chain(files.unique().take(MOST_FILES).filter_map(|path| read(&path)));
        texts.find_map(|code| self.in_code(&code))
    }

    /// Whether it is worth running failed tests again without `CI`, which the project's code names.
    fn may_depend_on_ci(&self) -> bool {
        let base = &self.workspace.base;
        let mut code =
            base.paths().into_iter().filter(|path| is_program(path) && !path.starts_with('.'));
        let names_it = |bytes: Vec<u8>| {
            memchr::memmem::find(&bytes, b"CI").is_some()
                && variables_in(&String::from_utf8_lossy(&bytes)).any(|name| name == "CI")
        };
        self.sandbox.adds_ci() && code.any(|path| base.read(path).is_some_and(names_it))
    }
}

fn is_dotenv(path: &str) -> bool {
    text::base_name(path).starts_with(".env")
}
