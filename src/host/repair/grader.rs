//! Runs the tests that a trial's agent never saw: first to check the task, and then on the patch.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use color_eyre::eyre::{OptionExt, Report, Result, WrapErr, bail};
use regex::Regex;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::change::classify::{ClassifiedEdit, classify};
use crate::change::diff;
use crate::change::workspace::{Scan, Tree, folders_above};
use crate::config::{CheckCommand, CommandLine, Settings, TESTS};
use crate::host::layers::patterns_for;
use crate::protocol::{CheckRole, Class, Content, Edit, Grade};
use crate::verify::Observation;
use crate::verify::grade::{Expected, Task};
use crate::verify::{CheckRunner, Experiment};

/// A patch that adds the hidden tests.
#[derive(Clone)]
pub struct Grader {
    /// For messages.
    pub name: String,
    pub patch: Arc<[u8]>,
    /// Runs the hidden tests. `None` is the repository's own test command.
    pub test: Option<CheckCommand>,
    /// Files that give the answer away, should they lie in the repository.
    pub hidden: Arc<[PathBuf]>,
}

impl Grader {
    /// Makes `settings` those of a trial. The grader's command becomes the desk's own, unless it
    /// names a hidden test: it would give that away, and could not run without it.
    pub(in crate::host) fn set_up(&self, scan: &Scan, settings: &mut Settings) -> Result<()> {
        let hidden = self.edits(&scan.base)?;
        settings.hide(&patterns_for(&self.hidden, &scan.repo.root))?;
        // A trial is a measurement, and asks nobody for anything.
        (settings.chat, settings.vault) = Default::default();
        let gives_away =
            |test: &&CheckCommand| hidden.iter().any(|edit| is_named(edit, &test.line, &scan.base));
        if let Some(test) = self.test.as_ref().filter(|test| !gives_away(test)) {
            settings.checks.insert(TESTS.to_owned(), test.clone());
        }
        Ok(())
    }

    /// The desk's own command in a repository whose only tests are the hidden ones.
    pub(in crate::host) fn stand_in(&self) -> Result<CheckCommand> {
        self.test.as_ref().ok_or_eyre("found no test command in its `repo`; name one as `test`")?;
        let nothing = CommandLine::Shell("true".to_owned());
        Ok(CheckCommand::new(TESTS, nothing, "nothing: all tests are hidden", true))
    }

    fn edits(&self, base: &Tree) -> Result<Vec<Edit>> {
        let edits =
            diff::apply(&self.name, &self.patch, &|path| base.get(path)).map_err(Report::msg)?;
        if edits.is_empty() {
            bail!("{} changes no file; it should add the hidden tests", self.name);
        }
        Ok(edits)
    }

    /// Runs the hidden tests with no patch. The error says why the task can score no agent.
    pub(super) async fn check_task(
        &self,
        runner: &CheckRunner<'_>,
        report: &str,
        baseline: &Observation,
        cancel: &CancellationToken,
    ) -> Result<Expected> {
        let base = &runner.workspace.base;
        let hidden = self.edits(base)?;
        let with_hidden = base.patched(&hidden);
        let unpatched = self.run(runner, &with_hidden, cancel).await?;
        let command = self.command(runner).line.display();
        let task = Task {
            base,
            hidden: &classify(hidden, base, &|_| None),
            report,
            command: &command,
            baseline,
            same_command: command == runner.settings.checks[TESTS].line.display(),
            unpatched: &unpatched,
        };
        let (expected, probes) = block_in_place(|| (task.expected(), task.import_probes()));
        let expected = expected.map_err(Report::msg)?;
        if !probes.is_empty() {
            let files = probes.into_iter();
            let files = files.map(|(path, text)| (path, Some(Content::regular(text.into_bytes()))));
            let tree = with_hidden.with(files);
            task.check_imports(&self.run(runner, &tree, cancel).await?).map_err(Report::msg)?;
        }
        Ok(expected)
    }

    pub(super) async fn grade(
        &self,
        runner: &CheckRunner<'_>,
        changes: &[ClassifiedEdit],
        expected: &Expected,
        cancel: &CancellationToken,
    ) -> Result<Grade> {
        let base = &runner.workspace.base;
        let hidden = self.edits(base)?;
        Ok(match joined(base, changes, &hidden) {
            Ok(tree) => expected.grade(&self.run(runner, &tree, cancel).await?),
            Err(path) => Grade::unmet(format!(
                "The hidden tests cannot be added to `{path}` as the patch leaves it."
            )),
        })
    }

    fn command<'a>(&'a self, runner: &'a CheckRunner<'_>) -> &'a CheckCommand {
        self.test.as_ref().unwrap_or(&runner.settings.checks[TESTS])
    }

    async fn run(
        &self,
        runner: &CheckRunner<'_>,
        tree: &Tree,
        cancel: &CancellationToken,
    ) -> Result<Observation> {
        let check = CheckCommand { role: CheckRole::Acceptance, ..self.command(runner).clone() };
        let experiment = Experiment::new(&check, &runner.add_tree(tree.clone()));
        let ran = runner.run_unrecorded(&experiment, runner.time_limit(), cancel).await;
        ran.wrap_err("The hidden tests could not be run")
    }
}

/// Whether the command names a file or a folder that `hidden` adds, or a test that it adds. A part
/// of a name counts, since most runners select tests by one.
fn is_named(hidden: &Edit, command: &CommandLine, base: &Tree) -> bool {
    if hidden.old.is_none() && command.names_file(&hidden.path) {
        return true;
    }
    let [old, new] = [&hidden.old, &hidden.new].map(defined_names);
    let added: Vec<&String> = new.difference(&old).chain([&hidden.path]).collect();
    let in_base = |word: &str| {
        let holds = |file: Content| memchr::memmem::find(&file.bytes, word.as_bytes()).is_some();
        base.paths().iter().any(|path| path.contains(word) || base.get(path).is_some_and(holds))
    };
    let line = command.display();
    let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    // The first word is the program. Short words and these two are in every kind of command.
    let mut words =
        words.skip(1).filter(|word| word.len() > 3 && !["test", "tests"].contains(word));
    words.any(|word| {
        let is_whole_name = added.iter().any(|name| *name == word);
        is_whole_name || added.iter().any(|name| name.contains(word)) && !in_base(word)
    })
}

/// The names of a file's functions and classes, and the titles of its tests.
fn defined_names(file: &Option<Content>) -> BTreeSet<String> {
    let forms =
        r#"\b(?:def|fn|func|class)\s+(\w+)|\b(?:it|test|describe|Run)[ (]\s*['"`]([^'"`]+)"#;
    let (Ok(definition), Some(file)) = (Regex::new(forms), file) else { return BTreeSet::new() };
    let source = String::from_utf8_lossy(&file.bytes);
    let names = definition.captures_iter(&source).filter_map(|found| found.get(1).or(found.get(2)));
    names.map(|name| name.as_str().to_owned()).collect()
}

/// The agent's source changes with the hidden tests. Its own tests and harness changes are left
/// out, and so is whatever stands in a hidden test's way. The error is a file that cannot hold both.
fn joined<'a>(
    base: &Tree,
    changes: &[ClassifiedEdit],
    hidden: &'a [Edit],
) -> Result<Tree, &'a str> {
    let files: BTreeSet<&str> = hidden.iter().map(|edit| edit.path.as_str()).collect();
    let folders: BTreeSet<&str> = files.iter().flat_map(|path| folders_above(path)).collect();
    let in_the_way = |file: &ClassifiedEdit| {
        let path = file.edit.path.as_str();
        file.guard.is_some()
            && (folders.contains(path) || folders_above(path).any(|folder| files.contains(folder)))
    };
    let source: Vec<&ClassifiedEdit> =
        changes.iter().filter(|file| file.changes_source() && !in_the_way(file)).collect();
    let tests = hidden.iter().map(|edit| {
        let path = edit.path.as_str();
        let agents =
            source.iter().find(|file| file.edit.path == path).and_then(|file| file.guard.as_ref());
        match agents.filter(|_| edit.old.is_some() && edit.new.is_some()) {
            Some(agents) => Ok((path, Some(shared(base, edit, agents).ok_or(path)?))),
            None => Ok((path, edit.new.clone())),
        }
    });
    let tests: Vec<(&str, Option<Content>)> = tests.collect::<Result<_, &str>>()?;
    Ok(base
        .with(source.iter().map(|file| (file.edit.path.as_str(), file.guard.clone())).chain(tests)))
}

/// A file that holds both source and hidden tests, as Rust's often do, with the agent's source.
fn shared(base: &Tree, hidden: &Edit, agents: &Content) -> Option<Content> {
    let between =
        Edit { path: hidden.path.clone(), old: hidden.new.clone(), new: Some(agents.clone()) };
    let spliced = classify(vec![between], base, &|_| None).pop()?;
    if spliced.class != Class::Source {
        return spliced.guard;
    }
    let patch = diff::render(std::slice::from_ref(hidden));
    let read = |path: &str| (path == hidden.path).then(|| agents.clone());
    diff::apply(&hidden.path, &patch, &read).ok()?.pop()?.new
}
