//! Reads the status lines of `cargo nextest run`, and checks them against its summary.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Case, Results, libtest};
use crate::protocol::Outcome;
use crate::util::pattern::{Pattern, groups, matches, pattern};

static START: Pattern = pattern!(r"^ {4}Starting \d+ tests? across \d+ binar");
static SUMMARY: Pattern =
    pattern!(r"^ {5}Summary \[[^\]]*\] (\d+)(?:/(\d+))? tests? run: (\d+) passed");
/// The status is right-aligned in 12 columns, which a test's indented output is not.
static STATUS: Pattern =
    pattern!(r"^([ A-Z0-9/+-]{12}) \[[^\]]*\] +(?:\([^)]*\) +)?(\S+) +(\S.*)$");

/// Reads each run, and returns the rest of the output: a failure here quotes libtest's lines.
/// `started` is how often the shim saw nextest.
pub fn parse(output: &str, started: usize) -> (Option<Results>, Cow<'_, str>) {
    if started == 0 && !output.contains("Nextest run ID") {
        return (None, Cow::Borrowed(output));
    }
    let mut results = Results::new("nextest");
    let (mut rest, mut runs) = (String::new(), 0);
    let mut lines = output.lines();
    while let Some(line) = lines.next() {
        if matches(&START, line) {
            runs += 1;
            read_run(&mut lines, &mut results);
        } else {
            rest.extend([line, "\n"]);
        }
    }
    if runs < started.max(1) {
        if libtest::shows_build_error(output) {
            results.build_failed = true;
        } else {
            results.mark_incomplete("started, but its results are not in the output");
        }
    }
    (Some(results), Cow::Owned(rest))
}

fn read_run<'a>(lines: &mut impl Iterator<Item = &'a str>, results: &mut Results) {
    let (mut cases, mut places) = (Vec::<Case>::new(), HashMap::new());
    let (mut summary, mut latest) = (None, None);
    for line in lines {
        summary = groups::<3>(&SUMMARY, line);
        if summary.is_some() {
            break;
        }
        if let Some([status, binary, name]) = groups(&STATUS, line) {
            // A retry replaces the attempt before it, which a status level may have left out.
            latest = outcome(status).map(|outcome| {
                let place = *places.entry((binary, name)).or_insert(cases.len());
                if place == cases.len() {
                    cases.push(Case::new(binary, name, outcome));
                }
                cases[place].outcome = outcome;
                cases[place].retried |= status.contains("TRY") || status.contains("FLAKY");
                place
            });
        } else if let Some(place) = latest {
            cases[place].output.extend([line.strip_prefix("    ").unwrap_or(line), "\n"]);
        }
    }
    let count = |wanted| cases.iter().filter(|case| case.outcome == wanted).count();
    let (passed, failed) = (count(Outcome::Passed), count(Outcome::Failed));
    match summary {
        Some([ran, "", ok]) if ran.parse() == Ok(passed + failed) && ok.parse() == Ok(passed) => {}
        Some([_, "", _]) => {
            results.mark_incomplete("printed results that disagree with its summary");
        }
        _ => results.mark_incomplete("ended before it had run every test"),
    }
    results.cases.extend(cases);
}

/// `None` for a line that only tells of progress.
fn outcome(status: &str) -> Option<Outcome> {
    if status.contains("SETUP") {
        return None;
    }
    match status.split_whitespace().last()? {
        "LEAK" if status.contains("FAIL") => Some(Outcome::Failed),
        "PASS" | "LEAK" | "TIMEOUT-PASS" | "TMPASS" => Some(Outcome::Passed),
        "SKIP" => Some(Outcome::Skipped),
        "SLOW" | "START" | "TERMINATING" | "TRMNTG" => None,
        _ if status.contains("RETRY") || status.contains("DELAY") => None,
        _ => Some(Outcome::Failed),
    }
}
