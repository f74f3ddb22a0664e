//! What was tested is what gets merged. Each way in which the two can differ has a test, with an
//! honest patch beside it that stays `verified`.

mod colleague;
mod results;
mod steps;
mod surroundings;

use super::*;
use crate::require;

/// As [`verify`], without marks.
fn check(desk: &Desk, edits: &[(&str, &str)], flags: &[&str]) -> Ran {
    verify(desk, edits, &[UNMARKED, flags].concat())
}

/// As [`verify_fix`], without marks.
fn check_fix(desk: &Desk, more: &[(&str, &str)], flags: &[&str]) -> Ran {
    verify_fix(desk, more, &[UNMARKED, flags].concat())
}

/// Asserts that the one finding is of this kind, and returns its message.
#[track_caller]
fn only_finding(ran: Ran, kind: &str) -> String {
    let ran = ran.is("needs-review");
    assert_eq!(ran.findings(), [kind], "{}", ran.last());
    ran.last()["findings"][0]["message"].as_str().unwrap().to_owned()
}

/// Asserts exit code 2, and returns all that was said about it.
#[track_caller]
fn refusal(ran: Ran) -> String {
    assert_eq!(ran.code, 2, "{}", ran.last());
    ran.last().to_string()
}

fn tiers() -> impl Iterator<Item = &'static str> {
    ["namespaces", "landlock"].into_iter().filter(|tier| crate::support::is_met(tier))
}

/// A fix of [`python`] that also drops empty fields, which [`EMPTY_FIELD`] notices.
const OVERDONE: &str = "def fields(line):\n    return [it for it in line.split(',') if it]\n";
const EMPTY_FIELD: &str = "assert records.fields('a,') == ['a', '']";

const NODE_BUG: &str = "exports.count = (line) => line.split(',').length;\n";
const NODE_FIX: &str = "exports.count = (line) => (line ? line.split(',').length : 0);\n";

/// A file of tests for Node's own runner, with one assertion of `count` for each case.
fn node_tests(module: &str, cases: &[(&str, usize)]) -> String {
    let test = |(line, count): &(&str, usize)| {
        format!("test('counts {count}', () => assert.equal(count('{line}'), {count}));\n")
    };
    format!(
        "const test = require('node:test');\nconst assert = require('node:assert');\n\
         const {{ count }} = require('{module}');\n{}",
        String::from_iter(cases.iter().map(test))
    )
}
