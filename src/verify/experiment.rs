//! An experiment is one command on one tree, and an observation is what came of it.
//!
//! Each view of a patch, each rerun and each mutant is an experiment. It is plain
//! data that names its tree by a digest, so it can be stored and compared. An observation never
//! changes once it is made: whatever is concluded from it is the judge's business.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::CheckCommand;
use crate::ecosystem::runners::Report;
use crate::protocol::{CheckRole, Content, Exit, Outcome, TestResult};
use crate::util::text;

/// Names the files of a tree. Two views of a run are the same exactly if their digests are.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TreeDigest(pub String);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Experiment {
    pub tree: TreeDigest,
    pub command: Command,
    /// The tests that must run, of which a runner may leave out any other. Empty means all.
    pub filter: Vec<TestResult>,
    pub instrumentation: Option<Instrumentation>,
    /// Whether the command can read git's history, and with it every file that was committed.
    pub sees_history: bool,
    /// How many times this tree's tests have run before. Each rerun is an experiment of its own.
    pub repeat: u32,
    /// Whether it starts from the build output of the last run on the same tree.
    pub reuses_build: bool,
    /// Whether it runs without the variable `CI`, which checks otherwise have.
    pub without_ci: bool,
    /// Whether its tree mixes old files with new ones, so that a linter's word on it means nothing.
    pub is_mixed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// The name of the check.
    pub name: String,
    pub role: CheckRole,
    /// The command as the user wrote it.
    pub line: String,
    pub argv: Vec<String>,
    /// The working folder, from the repository's root.
    pub dir: String,
}

/// What is done to the tree for the sake of marking its lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instrumentation {
    pub files: Overwrites,
    /// The number of the mutant that is switched on, among those that the files hold. 0 is none.
    pub switch: u32,
    /// Whether the runner may stop once tests have failed.
    pub stops_early: bool,
}

/// Files with probes or mutants in them, which take the place of a tree's own. `None` deletes one.
/// Like a tree, they are stored only as a digest.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub struct Overwrites {
    pub digest: String,
    #[serde(skip)]
    pub files: Arc<BTreeMap<String, Option<Content>>>,
}

impl PartialEq for Overwrites {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Overwrites {
    pub fn new<'a>(files: impl Iterator<Item = (&'a str, Option<Content>)>) -> Self {
        let files = BTreeMap::from_iter(files.map(|(path, content)| (path.to_owned(), content)));
        let entry = |(path, file): (&String, &Option<Content>)| {
            format!("{path:?} {:?}", file.as_ref().map(|it| (it.mode, text::sha256(&it.bytes))))
        };
        Self {
            digest: text::sha256(files.iter().map(entry).collect::<String>()),
            files: Arc::new(files),
        }
    }
}

impl Experiment {
    /// The first run of the whole check on the exact tree.
    pub fn new(check: &CheckCommand, tree: &TreeDigest) -> Self {
        let command = Command {
            name: check.name.clone(),
            role: check.role,
            line: check.line.display(),
            argv: check.line.argv(),
            dir: check.dir.clone(),
        };
        Self {
            tree: tree.clone(),
            command,
            filter: Vec::new(),
            instrumentation: None,
            sees_history: true,
            repeat: 0,
            reuses_build: false,
            without_ci: false,
            is_mixed: false,
        }
    }

    /// This experiment with only these tests. What they once printed is no part of it.
    pub fn narrowed(&self, tests: &[&TestResult]) -> Self {
        let bare = |test: &&TestResult| TestResult {
            output: String::new(),
            failure: None,
            ..(*test).clone()
        };
        Self { filter: tests.iter().map(bare).collect(), ..self.clone() }
    }

    /// The SHA-256 of the experiment as JSON.
    pub fn digest(&self) -> String {
        text::sha256(serde_json::to_vec(self).unwrap_or_default())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    pub experiment: Experiment,
    pub exit: Exit,
    pub report: Report,
    pub duration: Duration,
    /// The head and the tail of the output, for people and agents. No rule turns on it.
    pub output: String,
    /// Why the command could not even start here, with the fix.
    pub cannot_start: Option<String>,
    /// What the sandbox may have had to do with its failures.
    pub hint: Option<String>,
    /// The limit of the sandbox that ended it, with the setting, as a sentence without its full stop.
    pub passed_limit: Option<String>,
    /// Whether the command failed even though its runner had hidden the tests' failures from it.
    pub other_step_failed: bool,
    /// The probes that fired.
    pub hits: Vec<Hit>,
    /// If instrumented code did not build, the files and lines that each error names.
    pub error_places: Vec<Vec<(String, u32)>>,
}

/// A probe that fired, with what it could tell of the test that was running.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hit {
    pub probe: u32,
    pub name: String,
    pub file: String,
    pub line: Option<u32>,
}

impl Observation {
    pub fn by_id(&self) -> HashMap<&str, &TestResult> {
        self.report.tests.iter().map(|test| (test.id.as_str(), test)).collect()
    }

    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.report.tests.iter().filter(|test| test.outcome.is_failure())
    }

    pub fn has_failure(&self) -> bool {
        self.failures().next().is_some()
    }

    pub fn has_pass(&self) -> bool {
        self.report.tests.iter().any(|test| test.outcome == Outcome::Passed)
    }

    /// Whether some tests may not have had their turn.
    pub fn was_cut_short(&self) -> bool {
        self.report.build_failed || self.report.incomplete.is_some() || self.exit.code().is_none()
    }

    /// Whether any test got as far as passing or failing.
    pub fn ran_a_test(&self) -> bool {
        self.report
            .tests
            .iter()
            .any(|test| matches!(test.outcome, Outcome::Passed | Outcome::Failed))
    }

    /// Whether it fails in a way that none of `others` does, and then the tests that do.
    pub fn regressions(&self, others: &[&Self]) -> Option<Vec<&TestResult>> {
        let known: HashSet<&str> =
            others.iter().flat_map(|it| it.failures()).map(|test| &*test.id).collect();
        let tests = Vec::from_iter(self.failures().filter(|test| !known.contains(&*test.id)));
        let alone = |is_so: fn(&Self) -> bool| is_so(self) && !others.iter().any(|it| is_so(it));
        let is_worse = !tests.is_empty()
            || alone(Self::was_cut_short)
            || alone(|it| !it.exit.success())
            || alone(|it| it.other_step_failed);
        is_worse.then_some(tests)
    }

    /// This run of some tests, with the results of `other` for those that it left out and that are
    /// not `excluded`.
    pub fn completed_by(mut self, other: &Self, excluded: impl Fn(&TestResult) -> bool) -> Self {
        let own: HashSet<String> = self.report.tests.iter().map(|test| test.id.clone()).collect();
        let rest =
            other.report.tests.iter().filter(|test| !own.contains(&test.id) && !excluded(test));
        self.report.tests.extend(rest.cloned());
        if self.exit.success() && self.has_failure() {
            self.exit = other.exit.clone();
        }
        self
    }

    pub fn is_of_same_tree(&self, other: &Self) -> bool {
        self.experiment.tree == other.experiment.tree
    }
}
