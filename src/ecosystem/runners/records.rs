//! The reports that our own hooks write from inside a runner: one JSON object a line.

use serde::Deserialize;

use super::collect::{Case, Collector, Runner};
use crate::protocol::Outcome;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Record {
    Test(Test),
    End { tests: usize, problem: Option<String> },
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
}

pub fn read(runner: Runner, text: &str, found: &mut Collector) {
    found.saw(runner);
    let (mut count, mut ended) = (0, false);
    for line in text.lines() {
        match serde_json::from_str(line) {
            Ok(Record::Test(test)) if !ended => {
                count += 1;
                found.add(Case {
                    scope: test.scope.unwrap_or_default(),
                    name: test.name.unwrap_or_default(),
                    rank: test.rank.unwrap_or_default(),
                    label: test.label,
                    outcome: test.outcome,
                    file: test.file,
                    line: test.line.and_then(|line| line.try_into().ok()),
                    output: test.output.unwrap_or_default(),
                    failed_as_marked: test.failed == Some(true),
                });
            }
            Ok(Record::End { tests, problem }) if !ended => {
                ended = true;
                if let Some(problem) = problem {
                    found.incomplete(runner, problem);
                } else if tests != count {
                    found.incomplete(runner, format!("counted {tests} results but left {count}"));
                }
            }
            _ => found.incomplete(runner, "left a damaged report"),
        }
    }
    if !ended {
        found.incomplete(runner, "ended before it had reported on every test");
    }
}
