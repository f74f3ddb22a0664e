//! Reads the reports that Patch Desk's own hooks write from inside a runner.
//!
//! Each line is a JSON object. There is one for each test, and a last one that counts them.

use serde::Deserialize;

use super::{Case, Results};
use crate::protocol::Outcome;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Record {
    Test(Test),
    End { tests: usize, problem: Option<String>, isolated: Option<bool> },
}

/// The fields of [`Case`], any of which but the outcome may be missing or null.
#[derive(Deserialize)]
struct Test {
    scope: Option<String>,
    name: Option<String>,
    rank: Option<u64>,
    label: Option<String>,
    outcome: Outcome,
    file: Option<String>,
    line: Option<i64>,
    output: Option<String>,
    /// An expected failure ran and did fail.
    failed: Option<bool>,
    retried: Option<bool>,
}

pub fn parse(runner: &'static str, text: &str) -> Results {
    let mut results = Results::new(runner);
    let mut ended = false;
    for line in text.lines() {
        match serde_json::from_str(line) {
            Ok(Record::Test(test)) if !ended => {
                results.cases.push(Case {
                    scope: test.scope.unwrap_or_default(),
                    name: test.name.unwrap_or_default(),
                    rank: test.rank.unwrap_or_default(),
                    label: test.label,
                    outcome: test.outcome,
                    file: test.file,
                    line: test.line.and_then(|line| line.try_into().ok()),
                    output: test.output.unwrap_or_default(),
                    failed_as_marked: test.failed == Some(true),
                    retried: test.retried == Some(true),
                });
            }
            Ok(Record::End { tests, problem, isolated }) if !ended => {
                (ended, results.isolates_files) = (true, isolated == Some(true));
                let count = results.cases.len();
                if let Some(problem) = problem {
                    results.mark_incomplete(problem);
                } else if tests != count {
                    results.mark_incomplete(format!("counted {tests} results but left {count}"));
                }
            }
            _ => results.mark_incomplete("left a damaged report"),
        }
    }
    if !ended {
        results.mark_incomplete("ended before it had reported on every test");
    }
    results
}
