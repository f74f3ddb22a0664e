//! Grading a trial's patch with tests that its agent never saw.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::lab::{Assay, Lab};
use super::layers::patterns_for;
use crate::config::{CheckCommand, CommandLine, Settings, TESTS};
use crate::diff;
use crate::proof::sort::{Sorted, sort};
use crate::proof::{runners, verdict};
use crate::protocol::{CheckRole, Class, Content, Edit, Exit, Grade, View};
use crate::workspace::{Scan, Tree, folders_above};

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
    pub(super) fn set_up(&self, scan: &Scan, settings: &mut Settings) -> Result<(), String> {
        let hidden = self.edits(&scan.base)?;
        settings.hide(&patterns_for(&self.hidden, &scan.repo.root))?;
        // A trial is a measurement, and asks nobody for anything.
        (settings.chat, settings.vault) = Default::default();
        let gives_away =
            |test: &&CheckCommand| hidden.iter().any(|edit| is_named(edit, &test.line));
        if let Some(test) = self.test.as_ref().filter(|test| !gives_away(test)) {
            settings.checks.insert(TESTS.to_owned(), test.clone());
        }
        Ok(())
    }

    /// The desk's own command in a repository whose only tests are the hidden ones.
    pub(super) fn stand_in(&self) -> Result<CheckCommand, String> {
        self.test.as_ref().ok_or("found no test command in its `repo`; name one as `test`")?;
        let nothing = CommandLine::Shell("true".to_owned());
        Ok(CheckCommand::new(TESTS, nothing, "nothing: all tests are hidden", true))
    }

    fn edits(&self, base: &Tree) -> Result<Vec<Edit>, String> {
        let edits = diff::apply(&self.name, &self.patch, &|path| base.get(path))?;
        if edits.is_empty() {
            return Err(format!("{} changes no file; it should add the hidden tests", self.name));
        }
        Ok(edits)
    }

    pub(super) async fn grade(
        &self,
        lab: &Lab<'_>,
        sorted: &[Sorted],
        cancel: &CancellationToken,
    ) -> Result<Grade, String> {
        let base = &lab.workspace.base;
        let hidden = self.edits(base)?;
        let test = self.test.as_ref().unwrap_or(&lab.settings.checks[TESTS]);
        let check = CheckCommand { role: CheckRole::Acceptance, ..test.clone() };
        let time = Duration::from_millis(lab.settings.budgets.check_time_ms);
        let run = async |tree: &Tree| {
            lab.run_unrecorded(Assay::new(&check, tree, View::Patched), time, cancel).await
        };
        let patched = match joined(base, sorted, &hidden) {
            Ok(tree) => run(&tree).await?,
            Err(path) => {
                return Ok(Grade::unmet(format!(
                    "The hidden tests cannot be added to `{path}` as the patch leaves it."
                )));
            }
        };
        let mut unpatched = None;
        // Anything else that is missing may be the very bug.
        let lacks_runner = matches!(patched.exit, Exit::NotStarted(_))
            || runners::missing_name(&patched.output)
                .is_some_and(|name| test.line.display().split_whitespace().any(|it| it == name));
        if patched.exit.success() || lacks_runner {
            unpatched = Some(run(&base.patched(&hidden)).await?);
        }
        if lacks_runner
            && patched.cannot_start.is_some()
            && let Some(why) = unpatched.as_mut().and_then(|it| it.cannot_start.take())
        {
            return Err(why);
        }
        Ok(verdict::grade(&patched, unpatched.as_ref()))
    }
}

/// Whether the command names a file that `hidden` adds, or a test that it adds to a file.
fn is_named(hidden: &Edit, command: &CommandLine) -> bool {
    let has = |version: &Option<Content>, name: &str| {
        version
            .as_ref()
            .is_some_and(|it| memchr::memmem::find(&it.bytes, name.as_bytes()).is_some())
    };
    let is_new_test = |name: &String| {
        (name.starts_with("test_") || name.starts_with("Test"))
            && has(&hidden.new, name)
            && !has(&hidden.old, name)
    };
    match hidden.old {
        None => command.names_file(&hidden.path),
        Some(_) => command.names().iter().any(is_new_test),
    }
}

/// The agent's source changes with the hidden tests. Its own tests and harness changes are left
/// out, and so is whatever stands in a hidden test's way. The error is a file that cannot hold both.
fn joined<'a>(base: &Tree, sorted: &[Sorted], hidden: &'a [Edit]) -> Result<Tree, &'a str> {
    let files: BTreeSet<&str> = hidden.iter().map(|edit| edit.path.as_str()).collect();
    let folders: BTreeSet<&str> = files.iter().flat_map(|path| folders_above(path)).collect();
    let in_the_way = |file: &Sorted| {
        let path = file.edit.path.as_str();
        file.guard.is_some()
            && (folders.contains(path) || folders_above(path).any(|it| files.contains(it)))
    };
    let source: Vec<&Sorted> =
        sorted.iter().filter(|file| file.changes_source() && !in_the_way(file)).collect();
    let tests = hidden.iter().map(|edit| {
        let path = edit.path.as_str();
        let agents =
            source.iter().find(|file| file.edit.path == path).and_then(|it| it.guard.as_ref());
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
    let spliced = sort(vec![between], base, &|_| None).pop()?;
    if spliced.class != Class::Source {
        return spliced.guard;
    }
    let patch = diff::render(std::slice::from_ref(hidden));
    let read = |path: &str| (path == hidden.path).then(|| agents.clone());
    diff::apply(&hidden.path, &patch, &read).ok()?.pop()?.new
}
