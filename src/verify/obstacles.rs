//! Finds the tests that the sandbox itself keeps from passing.
//!
//! Such a test fails with or without the patch, so "it failed before" says nothing of it. No check
//! runs outside the sandbox to find that out. The signs are in what the test printed, or else in the
//! code around it, which names a variable or a file that checks do not get.

use std::collections::HashMap;

use itertools::Itertools;

use super::experiment::Observation;
use super::findings;
use super::runner::CheckRunner;
use crate::change::Files;
use crate::change::classify::{ClassifiedEdit, is_program, names};
use crate::change::workspace::{Workspace, folders_above};
use crate::ecosystem::runners::{self, names_file, needs_secret, read_untrusted};
use crate::protocol::{Outcome, Side, TestResult};
use crate::sandbox::{Sandbox, variables_in};
use crate::util::text::{self, words::is_whole_word};

/// How many tests are looked into, and how many files around each.
const MOST_TESTS: usize = 200;
const MOST_FILES: usize = 40;

pub const NEEDS_NO_CI: &str = "It passes without the variable `CI`, which checks get. To leave that \
                               as you have it, set `[sandbox] env = [\"CI\"]`.";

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
    pub fn of_tests(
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
    pub fn may_depend_on_ci(&self) -> bool {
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
