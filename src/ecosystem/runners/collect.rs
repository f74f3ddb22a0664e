//! Gathers every runner's results into one report, and gives each test its identity.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Display;
use std::path::Path;

use super::Report;
use super::volatile::Window;
use crate::ecosystem::failure;
use crate::protocol::{Outcome, TestResult};
use crate::util::text;

const OUTPUT_LIMIT: usize = 2048;
const NAME_LIMIT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runner {
    Pytest,
    Unittest,
    Cargo,
    Nextest,
    Node,
    Jest,
    Vitest,
    Mocha,
    Tape,
    Go,
    Tap,
    Junit,
}

impl Runner {
    /// The runner that a hook names in its report's file name.
    pub fn hooked(name: &str) -> Option<Self> {
        use Runner::*;
        [Pytest, Unittest, Cargo, Nextest, Node, Jest, Vitest, Mocha, Tape, Go]
            .into_iter()
            .find(|runner| runner.name().split(' ').next() == Some(name))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Pytest => "pytest",
            Self::Unittest => "unittest",
            Self::Cargo => "cargo test",
            Self::Nextest => "nextest",
            Self::Node => "node --test",
            Self::Jest => "jest",
            Self::Vitest => "vitest",
            Self::Mocha => "mocha",
            Self::Tape => "tape",
            Self::Go => "go test",
            Self::Tap => "TAP",
            Self::Junit => "JUnit",
        }
    }
}

/// A result whose identity is not settled yet.
#[derive(Debug)]
pub struct Case {
    /// The file, binary or package that `name` is unique in. May be empty.
    pub scope: String,
    /// Free of indexes and line numbers. Empty when the result is for the whole scope.
    pub name: String,
    /// The index or line number that was taken out. Orders tests that are left with one name.
    pub rank: u64,
    /// The name as the runner prints it, if that is not `name`.
    pub label: Option<String>,
    pub outcome: Outcome,
    /// Absolute, or relative to the working folder.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub output: String,
    /// Whether a test that is marked to fail ran and did fail.
    pub failed_as_marked: bool,
}

impl Case {
    pub fn new(scope: &str, name: &str, outcome: Outcome) -> Self {
        Self {
            scope: scope.to_owned(),
            name: name.to_owned(),
            rank: 0,
            label: None,
            outcome,
            file: None,
            line: None,
            output: String::new(),
            failed_as_marked: false,
        }
    }
}

/// The less favourable of two outcomes of one test.
pub fn worse(one: Outcome, other: Outcome) -> Outcome {
    use Outcome::*;
    [Failed, Error, ExpectedFailure, Skipped]
        .into_iter()
        .find(|outcome| [one, other].contains(outcome))
        .unwrap_or(Passed)
}

pub struct Collector {
    /// The repository root with a final slash: with its links resolved, and as given.
    roots: [String; 2],
    dir: String,
    window: Window,
    runners: BTreeSet<Runner>,
    tests: Vec<(u64, TestResult)>,
    build_failed: bool,
    incomplete: Option<String>,
}

impl Collector {
    pub fn new(root: &Path, dir: &str, window: Window) -> Self {
        let resolved = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        Self {
            roots: [&resolved, root].map(|root| text::path_to_text(&root.join(""))),
            dir: dir.to_owned(),
            window,
            runners: BTreeSet::new(),
            tests: Vec::new(),
            build_failed: false,
            incomplete: None,
        }
    }

    /// Whether no runner has been seen.
    pub fn is_empty(&self) -> bool {
        self.runners.is_empty()
    }

    pub fn saw(&mut self, runner: Runner) {
        self.runners.insert(runner);
    }

    pub fn build_failed(&mut self) {
        self.build_failed = true;
    }

    /// Notes that results are missing. `problem` goes on from the runner's name.
    pub fn incomplete(&mut self, runner: Runner, problem: impl Display) {
        self.saw(runner);
        self.incomplete.get_or_insert_with(|| {
            let subject = match runner {
                Runner::Tap | Runner::Junit => format!("The {} report", runner.name()),
                _ => runner.name().to_owned(),
            };
            format!("{subject} {}.", text::one_line(&problem.to_string(), 200))
        });
    }

    pub fn add(&mut self, case: Case) {
        self.build_failed |= case.name.is_empty() && case.outcome == Outcome::Error;
        let (scope, name) = (self.unrooted(&case.scope), self.unrooted(&case.name));
        let separator = if scope.is_empty() || name.is_empty() { "" } else { "::" };
        let mut id = self.window.masked(&format!("{scope}{separator}{name}"));
        if id.len() > NAME_LIMIT {
            id = format!("{}…{:.12}", text::head(&id, NAME_LIMIT), text::sha256(&id));
        }
        let label = text::head(&case.label.unwrap_or(name), NAME_LIMIT).into_owned();
        let output = if case.outcome == Outcome::Passed { "" } else { case.output.trim_end() };
        let output = text::clean_log(output.as_bytes());
        let output = text::clip(&output, OUTPUT_LIMIT);
        let file = case.file.and_then(|file| self.relative(&file));
        let mut result = TestResult {
            id: if id.is_empty() { ".".to_owned() } else { id },
            label: Some(label).filter(|label| !label.is_empty()),
            outcome: case.outcome,
            line: case.line.filter(|_| file.is_some()),
            file,
            output: output.trim_start_matches('\n').to_owned(),
            failure: None,
        };
        let failed_as_marked = case.outcome == Outcome::ExpectedFailure && case.failed_as_marked;
        if case.outcome.is_failure() || failed_as_marked {
            result.failure = Some(failure::of_test(&result));
        }
        self.tests.push((case.rank, result));
    }

    /// Views may be copies at different paths, so the root is no part of an identity.
    fn unrooted(&self, text: &str) -> String {
        let roots = self.roots.iter().filter(|root| root.len() > 1);
        roots.fold(text.to_owned(), |text, root| text.replace(root, ""))
    }

    /// `path` from the repository root, unless it lies outside.
    fn relative(&self, path: &str) -> Option<String> {
        let path = path.strip_prefix("file://").unwrap_or(path);
        let (start, rest) = match self.roots.iter().find_map(|root| path.strip_prefix(root)) {
            Some(rest) => ("", rest),
            None if path.starts_with('/') => return None,
            None => (self.dir.as_str(), path),
        };
        let mut parts = Vec::new();
        for part in start.split('/').chain(rest.split('/')) {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop()?,
                _ => parts.push(part),
            }
        }
        (!parts.is_empty()).then(|| parts.join("/"))
    }

    pub fn finish(mut self) -> Report {
        self.number_duplicates();
        let names: Vec<_> = self.runners.iter().map(|runner| runner.name()).collect();
        let tests = self.tests.into_iter().map(|(_, mut test)| {
            test.label.take_if(|label| *label == test.id);
            test
        });
        Report {
            runner: (!names.is_empty()).then(|| names.join(", ")),
            tests: tests.collect(),
            build_failed: self.build_failed,
            incomplete: self.incomplete,
            ..Report::default()
        }
    }

    /// The second test with an id becomes `id #2`: by rank, and then as reported.
    fn number_duplicates(&mut self) {
        let mut taken: HashSet<_> = self.tests.iter().map(|(_, test)| test.id.clone()).collect();
        let mut latest = HashMap::<String, usize>::new();
        let mut ranked: Vec<_> = self.tests.iter_mut().collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        for (_, test) in ranked {
            let number = latest.entry(test.id.clone()).or_default();
            *number += 1;
            if *number > 1 {
                while !taken.insert(format!("{} #{number}", test.id)) {
                    *number += 1;
                }
                test.id = format!("{} #{number}", test.id);
            }
        }
    }
}
