//! Parsers for the formats in which test runners report.
//!
//! Each takes text and returns [`Results`]. None reads a file or knows where the repository is.
//! Code under test can write into most reports, so each parser also checks that the results agree
//! with the report's own totals, and calls them incomplete if they do not.

pub mod go_json;
pub mod junit;
pub mod libtest;
pub mod nextest;
pub mod records;
pub mod tap;

use std::fmt::Display;

use crate::protocol::Outcome;
use crate::util::text;

/// What one run of one runner reported.
#[derive(Debug)]
pub struct Results {
    /// The runner's name, or the format's if any runner could have written the report.
    pub runner: &'static str,
    pub cases: Vec<Case>,
    pub build_failed: bool,
    /// A sentence that says why results are missing or in doubt.
    pub incomplete: Option<String>,
    /// Each file of tests loads every module afresh.
    pub isolates_files: bool,
}

impl Results {
    pub fn new(runner: &'static str) -> Self {
        Self {
            runner,
            cases: Vec::new(),
            build_failed: false,
            incomplete: None,
            isolates_files: false,
        }
    }

    /// Notes the first reason why results are missing. `problem` goes on from the runner's name.
    pub fn mark_incomplete(&mut self, problem: impl Display) {
        let problem = text::one_line(&problem.to_string(), 200);
        self.incomplete.get_or_insert(match self.runner {
            tap::NAME | junit::NAME => format!("The {} report {problem}.", self.runner),
            runner => format!("{runner} {problem}."),
        });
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
    /// Whether it failed before the runner tried it again.
    pub retried: bool,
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
            retried: false,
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
