//! Works out what the hidden tests of an evaluation ask of a patch, and whether a patch meets that.
//!
//! Like the judge, this only reads observations. A package that is not installed fails just as a name
//! that the fix is to add does, so the task has to tell them apart: an agent can add a top-level
//! name only if the report gives it, and can mend a bad import only if the source holds it.

use std::collections::HashSet;

use super::Observation;
use super::findings::Defined;
use crate::change::Files;
use crate::change::classify::names::split;
use crate::change::classify::{ClassifiedEdit, class_of_path, text_of};
use crate::ecosystem;
use crate::protocol::{self, Class, Grade, MissingKind as Kind, Outcome, Side, TestResult};
use crate::util::pattern::{Pattern, matches, pattern};
use crate::util::text::{self, words};

/// Words and decorators by which a test file may skip its own tests.
static MAY_SKIP: Pattern =
    pattern!(r"(?im)skip|ignore|todo|xfail|\bx(?:it|test|describe)\b|\bmark\.|^\s*@");

/// A task of an evaluation, as it is before an agent has worked on it.
pub struct Task<'a> {
    pub base: &'a dyn Files,
    /// The files that the patch of hidden tests changes.
    pub hidden: &'a [ClassifiedEdit],
    /// What the agent is told.
    pub report: &'a str,
    /// The command that runs the hidden tests.
    pub command: &'a str,
    /// The repository's own tests, without the hidden ones.
    pub baseline: &'a Observation,
    /// Whether `baseline` came from `command` too.
    pub same_command: bool,
    /// The hidden tests on the source as it is.
    pub unpatched: &'a Observation,
}

/// The results that a trial's patch is held to.
pub struct Expected {
    /// The hidden tests that fail without a patch. Empty if the runner could not name them.
    to_fix: Vec<TestResult>,
    /// The tests that pass without a patch.
    to_keep: Vec<TestResult>,
    /// The ids of the tests, and of the files that did not load, that failed before the hidden
    /// tests were added.
    old_failures: HashSet<String>,
    /// The ids of all tests that were reported before the patch.
    known: HashSet<String>,
    /// The files of hidden tests that have no means of skipping a test by themselves.
    never_skipping: HashSet<String>,
    /// The code with which the command exits on the base although no test fails, as it does
    /// when a later step such as a linter fails.
    old_exit: Option<i32>,
    /// Whether the runner's report lacks results even on the base.
    always_incomplete: bool,
    names_tests: bool,
}

impl Task<'_> {
    /// The error says why no patch could be graded on this task.
    pub fn expected(&self) -> Result<Expected, String> {
        let (baseline, unpatched) = (self.baseline, self.unpatched);
        let versions = [Side::Old, Side::New].map(|side| Defined::new(self.hidden, side));
        let is_rewritten =
            |test: &TestResult| versions[0].fingerprint(test) != versions[1].fingerprint(test);
        let old_failures = self.old_failures(&is_rewritten);
        let to_fix: Vec<TestResult> =
            unpatched.failures().filter(|test| !old_failures.contains(&test.id)).cloned().collect();
        self.check_that_it_runs(&to_fix)?;

        let fails_outside_tests = !baseline.exit.success()
            && baseline.report.runner.is_some()
            && !baseline.has_failure()
            && !baseline.was_cut_short();
        let old_exit = baseline.exit.code().filter(|_| self.same_command && fails_outside_tests);
        let fails_as_before =
            unpatched.has_failure() || old_exit.is_some() && old_exit == unpatched.exit.code();
        let stops_early = unpatched.exit.code().is_none()
            || unpatched.report.build_failed && !baseline.report.build_failed
            || unpatched.report.incomplete.is_some() && baseline.report.incomplete.is_none();
        if to_fix.is_empty() && (unpatched.exit.success() || fails_as_before && !stops_early) {
            return Err(self.nothing_to_fix());
        }

        let reference = if self.same_command { baseline } else { unpatched };
        let never_skipping = self
            .hidden
            .iter()
            .filter(|file| text_of(&file.edit.new).is_some_and(|text| !matches(&MAY_SKIP, text)));
        let reported = baseline.report.tests.iter().chain(&unpatched.report.tests);
        Ok(Expected {
            old_exit: old_exit.filter(|_| !to_fix.is_empty() || stops_early),
            to_fix,
            to_keep: self.passing(&is_rewritten),
            old_failures,
            known: reported.map(|test| test.id.clone()).collect(),
            never_skipping: never_skipping.map(|file| file.edit.path.clone()).collect(),
            always_incomplete: reference.report.incomplete.is_some(),
            names_tests: !reference.report.tests.is_empty() || !unpatched.report.tests.is_empty(),
        })
    }

    /// The failures that have nothing to do with the task, as far as can be seen.
    fn old_failures(&self, is_rewritten: &dyn Fn(&TestResult) -> bool) -> HashSet<String> {
        let (before, with_hidden) = (self.baseline.by_id(), self.unpatched.by_id());
        let is_hidden = |test: &TestResult| !before.contains_key(&*test.id) || is_rewritten(test);
        let hidden_tests_ran = self.unpatched.report.tests.iter().any(is_hidden);
        // An error in a file or in shared set-up keeps the hidden tests there from running.
        let blocks_hidden_tests = |test: &TestResult| {
            test.outcome == Outcome::Error
                && match &test.file {
                    Some(file) => self.changes(file) && (*file == test.id || !hidden_tests_ran),
                    None => !hidden_tests_ran,
                }
        };
        let still_failing = self.baseline.failures().filter(|test| {
            with_hidden.get(&*test.id).is_none_or(|now| now.outcome.is_failure())
                && !is_rewritten(test)
                && !blocks_hidden_tests(test)
        });
        // Another command may reach old files of tests that the baseline did not.
        let files_before: HashSet<_> = before.values().map(|test| &test.file).collect();
        let beyond_baseline = self.unpatched.failures().filter(|test| {
            !self.same_command
                && !files_before.contains(&test.file)
                && test.file.as_ref().is_some_and(|file| !self.changes(file))
        });
        let old = still_failing.chain(beyond_baseline).filter(|test| !self.asks_for(test));
        old.map(|test| test.id.clone()).collect()
    }

    fn passing(&self, is_rewritten: &dyn Fn(&TestResult) -> bool) -> Vec<TestResult> {
        let (before, with_hidden) = (self.baseline.by_id(), self.unpatched.by_id());
        // Any other test has a name that differs from run to run, and cannot be looked for.
        let has_lasting_name = |test: &&TestResult| {
            !self.same_command || before.contains_key(&*test.id) || is_rewritten(test)
        };
        // Hidden tests that do not build or load without the fix take old tests with them.
        let is_partial = self.unpatched.was_cut_short() && self.same_command;
        let unreached = |test: &&TestResult| {
            is_partial && !with_hidden.contains_key(&*test.id) && !is_rewritten(test)
        };
        let seen = self.unpatched.report.tests.iter().filter(has_lasting_name);
        let all = seen.chain(self.baseline.report.tests.iter().filter(unreached));
        all.filter(|test| test.outcome == Outcome::Passed).cloned().collect()
    }

    fn changes(&self, path: &str) -> bool {
        self.hidden.iter().any(|file| file.edit.path == path)
    }

    /// Whether the report or the command names this test. A title in plain words is not looked
    /// for, since a report could hold it by chance.
    fn asks_for(&self, test: &TestResult) -> bool {
        let name = test.name().rsplit([':', '.']).next().unwrap_or_default();
        (name.contains('_') || name.starts_with("Test"))
            && [self.report, self.command].iter().any(|text| has_word(text, name))
    }

    fn check_that_it_runs(&self, to_fix: &[TestResult]) -> Result<(), String> {
        let unpatched = self.unpatched;
        let missing: Vec<Missing> = match unpatched.has_failure() {
            true => to_fix.iter().flat_map(|test| installable(test.missing())).collect(),
            false => installable(&unpatched.report.failure.missing).collect(),
        };
        match (missing.iter().find(|thing| !thing.is_for_the_fix(self)), &unpatched.cannot_start) {
            (Some(missing), Some(why)) if missing.is_program() => Err(cannot_run(why)),
            (Some(missing), _) => Err(cannot_run(&missing.advice())),
            (None, Some(why)) if missing.is_empty() => Err(cannot_run(why)),
            (None, _) => Ok(()),
        }
    }

    /// Judges a run in which the hidden files hold only what [`Self::import_probes`] gave.
    pub fn check_imports(&self, probed: &Observation) -> Result<(), String> {
        let own = probed
            .failures()
            .filter(|test| test.file.as_ref().is_some_and(|file| self.changes(file)));
        let mut missing = own.flat_map(|test| installable(test.missing()));
        missing
            .find(|thing| !thing.is_for_the_fix(self))
            .map_or(Ok(()), |thing| Err(cannot_run(&thing.advice())))
    }

    /// A file stops loading at its first bad import, which may be of a name that the fix is to
    /// add. This gives each such hidden file a text that imports only its other packages.
    pub fn import_probes(&self) -> Vec<(&str, String)> {
        let unloaded = |path: &str| self.unpatched.failures().any(|test| test.id == path);
        let files = self.hidden.iter().filter(|file| unloaded(&file.edit.path));
        let probes = files.filter_map(|file| {
            Some((file.edit.path.as_str(), imports(text_of(&file.edit.new)?, self)))
        });
        probes.filter(|(_, probe)| !probe.is_empty()).collect()
    }

    fn nothing_to_fix(&self) -> String {
        let tests = &self.unpatched.report.tests;
        let before = self.baseline.by_id();
        let skipped = tests
            .iter()
            .find(|test| test.outcome == Outcome::Skipped && !before.contains_key(&*test.id));
        match skipped {
            Some(test) => format!(
                "No hidden test fails without a patch, and `{}` is skipped. Install or set what it \
                 needs, so that it runs here.",
                test.name()
            ),
            None => "The hidden tests pass with no patch, or `test` does not reach them, so they \
                     cannot tell a fix from no fix. Check that `repo` still has the bug, and that \
                     `grade` adds or changes a test that fails on it."
                .to_owned(),
        }
    }
}

fn cannot_run(why: &str) -> String {
    format!("The hidden tests cannot run here. {why}")
}

impl Expected {
    /// `patched` is the hidden tests on the agent's source.
    pub fn grade(&self, patched: &Observation) -> Grade {
        let objection = self.objection(patched);
        let passing = match patched.failures().count() {
            0 => "The hidden tests pass.".to_owned(),
            1 => "The hidden tests pass. 1 old test failed before and still fails.".to_owned(),
            old => format!("The hidden tests pass. {old} old tests failed before and still fail."),
        };
        Grade {
            passed: objection.is_none(),
            reason: objection.unwrap_or(passing),
            exit: Some(patched.exit.clone()),
            output: patched.output.clone(),
            passes_unpatched: false,
        }
    }

    fn objection(&self, patched: &Observation) -> Option<String> {
        if let Some(why) = &patched.cannot_start {
            return Some(format!("The hidden tests cannot start. {why}"));
        }
        let is_old = |test: &&TestResult| {
            [Some(&test.id), test.file.as_ref()]
                .into_iter()
                .flatten()
                .any(|id| self.old_failures.contains(id))
        };
        let (old, new): (Vec<_>, Vec<_>) = patched.failures().partition(is_old);
        if !new.is_empty() {
            let missing = new.iter().flat_map(|test| installable(test.missing())).next();
            let cause = missing.map(|thing| format!(" `{}` was not found.", thing.name));
            return Some(format!(
                "These tests fail: {}.{}",
                names(&new),
                cause.unwrap_or_default()
            ));
        }
        let report = &patched.report;
        if report.build_failed && !old.iter().any(|test| test.outcome == Outcome::Error) {
            return Some("The hidden tests do not build or load.".to_owned());
        }
        let exit_is_explained = patched
            .exit
            .code()
            .is_some_and(|code| code == 0 || !old.is_empty() || self.old_exit == Some(code));
        if !exit_is_explained {
            return Some(format!("The hidden tests fail ({}).", patched.exit));
        }
        // Source can exit early or skip a test, and so fail nothing without having been tested.
        let unseen = self.not_seen_to_pass(patched);
        if !unseen.is_empty() {
            return Some(format!("These tests are skipped or do not run: {}.", names(&unseen)));
        }
        let is_partial = report.incomplete.is_some() && !self.always_incomplete;
        (is_partial || self.names_tests && !patched.has_pass())
            .then(|| "The test command ends before the hidden tests are seen to pass.".to_owned())
    }

    fn not_seen_to_pass<'a>(&'a self, patched: &'a Observation) -> Vec<&'a TestResult> {
        let (tests, now) = (&patched.report.tests, patched.by_id());
        let passes = |test: &TestResult| match (now.get(test.id.as_str()), test.outcome) {
            (Some(now), _) => now.outcome == Outcome::Passed,
            // It stood for a file that did not load, whose tests have their own names now.
            (None, Outcome::Error) => {
                let in_file = |other: &&TestResult| other.file.is_some() && other.file == test.file;
                let mut outcomes =
                    tests.iter().filter(in_file).map(|other| other.outcome).peekable();
                outcomes.peek().is_none() || outcomes.any(|outcome| outcome == Outcome::Passed)
            }
            (None, _) => false,
        };
        let skipped_by_source = tests.iter().filter(|test| {
            matches!(test.outcome, Outcome::Skipped | Outcome::ExpectedFailure)
                && !self.known.contains(&test.id)
                && test.file.as_ref().is_some_and(|file| self.never_skipping.contains(file))
        });
        let wanted = self.to_fix.iter().chain(&self.to_keep);
        wanted.filter(|test| !passes(test)).chain(skipped_by_source).collect()
    }
}

fn names(tests: &[&TestResult]) -> String {
    words::some_of(&Vec::from_iter(tests.iter().map(|test| test.name())), 3)
}

/// A line that brings in a package, or uses one by its path as Rust can.
static IMPORTS: Pattern = pattern!(
    r#"\b(?:import|from|require|use|import_module|extern crate)\b|::|^\s*(?:\S+ )?"\S+"$"#
);

/// Something that a test asked for by name, and that was not there.
struct Missing<'a> {
    pub name: &'a str,
    kind: Kind,
}

/// Those of the `missing` things that could be installed.
fn installable(missing: &[protocol::Missing]) -> impl Iterator<Item = Missing<'_>> {
    let things = missing.iter().filter(|missing| !missing.kind.is_identifier());
    things.map(|missing| Missing { name: &missing.name, kind: missing.kind })
}

/// A program that imports the packages that `source` imports, less those that are up to the fix.
fn imports(source: &str, task: &Task<'_>) -> String {
    let probe = |line: &str| {
        let (name, probe) = ecosystem::import_probe(line)?;
        let import = Missing { name, kind: Kind::Package };
        (!is_in_repository(import.package(), task) && !import.is_for_the_fix(task))
            .then(|| probe + "\n")
    };
    source.lines().filter_map(probe).collect()
}

impl Missing<'_> {
    pub fn is_program(&self) -> bool {
        self.kind == Kind::Program
    }

    pub fn advice(&self) -> String {
        let name = text::one_line(self.name, 100);
        let what = match self.kind {
            Kind::Fixture => format!("No installed plugin has the fixture `{name}`."),
            _ => format!("`{name}` is not installed."),
        };
        format!("{what} Install it. If the fix is to add it, name it in the task's `report`.")
    }

    /// Whether a patch to the source could be what ends this error.
    pub fn is_for_the_fix(&self, task: &Task<'_>) -> bool {
        let name = self.package();
        let is_asked_for = has_word(task.report, name);
        let mut hidden = task.hidden.iter().filter_map(|file| text_of(&file.edit.new));
        match self.kind {
            Kind::Fixture => is_asked_for,
            Kind::Program if name == self.name && has_word(task.command, name) => false,
            Kind::Program => is_asked_for || in_source(task, |text| has_word(text, name)),
            _ if self.is_part_of_the_project(task) => true,
            _ if hidden.any(|text| imports_it(text, name)) => {
                is_asked_for && !is_declared(name, task) && !is_in_repository(name, task)
            }
            _ => {
                (is_asked_for || !is_declared(name, task))
                    && in_source(task, |text| imports_it(text, name))
            }
        }
    }

    /// The name under which it would be installed: `a` for `a.b` and `a/b`, and `@a/b` for `@a/b/c`.
    fn package(&self) -> &str {
        let name = self.name;
        let is_address = name.split_once('/').is_some_and(|(host, _)| host.contains('.'));
        match self.kind {
            Kind::Program => split(name).1,
            _ if is_address => name,
            _ if name.starts_with('@') => {
                name.match_indices('/').nth(1).map_or(name, |(end, _)| &name[..end])
            }
            _ => name.split(['.', '/']).next().unwrap_or(name),
        }
    }

    /// Whether it is a module inside one of the repository's own packages.
    fn is_part_of_the_project(&self, task: &Task<'_>) -> bool {
        let is_below = |own: &str| {
            self.name.strip_prefix(own).is_some_and(|rest| rest.starts_with(['.', '/']))
        };
        let names_it = |manifest: String| {
            let json: Option<serde_json::Value> = serde_json::from_str(&manifest).ok();
            json.is_some_and(|json| json["name"].as_str().is_some_and(is_below))
                || manifest.lines().filter_map(|line| line.strip_prefix("module ")).any(is_below)
        };
        is_below(self.package()) && is_in_repository(self.package(), task)
            || manifests(task).any(names_it)
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || c == '_';
    !word.is_empty()
        && text.match_indices(word).any(|(at, _)| {
            !text[..at].ends_with(joins) && !text[at + word.len()..].starts_with(joins)
        })
}

fn imports_it(source: &str, name: &str) -> bool {
    source.lines().any(|line| has_word(line, name) && matches(&IMPORTS, line))
}

fn in_source(task: &Task<'_>, holds: impl Fn(&str) -> bool) -> bool {
    let is_source = |path: &&str| {
        class_of_path(path) == Class::Source && !crate::change::classify::names::is_prose(path)
    };
    let mut files = task.base.paths().into_iter().filter(is_source);
    files.any(|path| {
        task.base.read(path).is_some_and(|bytes| holds(&String::from_utf8_lossy(&bytes)))
    })
}

/// Whether a folder or a Python module has this name. Rust and JavaScript reach their own files by
/// relative paths, so that a file of theirs may share its name with a package.
fn is_in_repository(name: &str, task: &Task<'_>) -> bool {
    let is_it = |part: &str| part.strip_suffix(".py").unwrap_or(part) == name;
    task.base.paths().iter().any(|path| path.split('/').any(is_it))
}

fn manifests<'a>(task: &'a Task<'_>) -> impl Iterator<Item = String> + 'a {
    let files = task.base.paths().into_iter().filter(|path| ecosystem::lists_requirements(path));
    files.filter_map(|path| Some(String::from_utf8_lossy(&task.base.read(path)?).into_owned()))
}

/// Whether a manifest lists a package of this name, as `PyYAML` is the package of `yaml`.
fn is_declared(name: &str, task: &Task<'_>) -> bool {
    let plain = |text: &str| text.to_lowercase().replace('_', "-");
    let spellings = ["", "py", "python-"].map(|start| format!("{start}{}", plain(name)));
    manifests(task).any(|manifest| {
        let manifest = plain(&manifest);
        let mut words = manifest.split(|c: char| !c.is_alphanumeric() && !"-.@/".contains(c));
        words.any(|word| spellings.iter().any(|name| name == word))
    })
}
