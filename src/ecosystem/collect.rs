//! Joins the results of every runner into one report, and gives each test its id.
//!
//! Views are compared by id, so an id must not hold anything that differs between two runs of one
//! test: the path of the copy, an address in memory, a random UUID or a reading of the clock.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Captures;

use super::format::{Case, Results};
use super::runners::Report;
use super::{failure, signature};
use crate::protocol::{Failure, Outcome, TestResult};
use crate::util::pattern::{Pattern, pattern, replace};
use crate::util::text;

const OUTPUT_LIMIT: usize = 2048;
const NAME_LIMIT: usize = 1024;
/// Of a check's failing tests, only this many keep what they printed.
const MOST_EXPLAINED: usize = 2000;

pub struct Collector {
    /// The repository root with a final slash: with its links resolved, and as given.
    roots: [String; 2],
    dir: String,
    window: Window,
}

impl Collector {
    pub fn new(root: &Path, dir: &str, window: Window) -> Self {
        let resolved = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        let roots = [&resolved, root].map(|root| text::path_to_text(&root.join("")));
        Self { roots, dir: dir.to_owned(), window }
    }

    pub fn report(&self, all: Vec<Results>) -> Report {
        let (mut report, mut runners, mut ranked) = (Report::default(), Vec::new(), Vec::new());
        let mut unpassed = 0;
        report.isolates_files = !all.is_empty() && all.iter().all(|it| it.isolates_files);
        for results in all {
            if !runners.contains(&results.runner) {
                runners.push(results.runner);
            }
            let is_unloaded = |case: &Case| case.name.is_empty() && case.outcome == Outcome::Error;
            report.build_failed |= results.build_failed || results.cases.iter().any(is_unloaded);
            report.incomplete = report.incomplete.or(results.incomplete);
            ranked.extend(results.cases.into_iter().map(|case| {
                unpassed += usize::from(case.outcome.is_failure());
                (case.rank, self.identify(case, unpassed <= MOST_EXPLAINED))
            }));
        }
        number_duplicates(&mut ranked);
        report.tests.reserve_exact(ranked.len());
        for (_, mut test) in ranked {
            test.label.take_if(|label| *label == test.id);
            report.tests.push(test);
        }
        Report { runner: (!runners.is_empty()).then(|| runners.join(", ")), ..report }
    }

    fn identify(&self, case: Case, keeps_output: bool) -> TestResult {
        let (scope, name) = (self.unrooted(&case.scope), self.unrooted(&case.name));
        let separator = if scope.is_empty() || name.is_empty() { "" } else { "::" };
        let mut id = self.window.masked(&format!("{scope}{separator}{name}"));
        if id.len() > NAME_LIMIT {
            id = format!("{}…{:.12}", text::head(&id, NAME_LIMIT), text::sha256(&id));
        }
        let label = text::head(&case.label.unwrap_or(name), NAME_LIMIT).into_owned();
        let output = if case.outcome == Outcome::Passed { "" } else { case.output.trim_end() };
        let whole = text::clean_log(output.as_bytes());
        let output = text::clip(&whole, OUTPUT_LIMIT);
        let file = case.file.and_then(|file| self.relative(&file));
        let mut result = TestResult {
            id: if id.is_empty() { ".".to_owned() } else { id },
            label: Some(label).filter(|label| !label.is_empty()),
            outcome: case.outcome,
            line: case.line.filter(|_| file.is_some()),
            file,
            output: output.trim_start_matches('\n').to_owned(),
            failure: None,
            retried: case.retried && case.outcome == Outcome::Passed,
        };
        let failed_as_marked = case.outcome == Outcome::ExpectedFailure && case.failed_as_marked;
        if case.outcome.is_failure() || failed_as_marked {
            let signature = keeps_output.then(|| signature::of_test(&self.unrooted(&whole)));
            result.failure = Some(Box::new(Failure { signature, ..failure::of_test(&result) }));
        }
        if !keeps_output {
            result.output = String::new();
        }
        result
    }

    /// Views may be copies at different paths, so the root is no part of an identity.
    pub fn unrooted(&self, text: &str) -> String {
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
}

/// Renames the second test with an id to `id #2`. Tests count by rank, and then as reported.
fn number_duplicates(tests: &mut [(u64, TestResult)]) {
    let mut taken: HashSet<_> = tests.iter().map(|(_, test)| test.id.clone()).collect();
    let mut latest = HashMap::<String, usize>::new();
    let mut ranked: Vec<_> = tests.iter_mut().collect();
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

static ADDRESS: Pattern = pattern!(r" at 0x[0-9a-fA-F]{6,}");
static RANDOM_UUID: Pattern =
    pattern!(r"(?i-u:[0-9a-f]{8}-[0-9a-f]{4}-[147][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12})");
static TIME_OF_DAY: Pattern = pattern!(r"([0-9]{1,2}):([0-9]{2}):([0-9]{2})(?:\.[0-9]+)?");
/// Whether it counts seconds or parts of them, its first ten digits are the seconds.
static SINCE_EPOCH: Pattern = pattern!(r"([0-9]{10})[0-9]*(?:\.[0-9]+)?");

const DAY: i64 = 86_400;

/// When a check ran. Only a time within that was read from the clock. Any other is fixed, and
/// tells its test from the next.
pub struct Window {
    seconds: RangeInclusive<i64>,
    year: String,
    /// Of the local time from UTC, in seconds.
    offset: i64,
}

impl Window {
    pub fn new(from: Timestamp, to: Timestamp, zone: &TimeZone) -> Self {
        Self {
            seconds: from.as_second()..=to.as_second(),
            year: from.strftime("%Y").to_string(),
            offset: zone.to_offset(from).seconds().into(),
        }
    }

    /// Returns `name` with `#` for each address, random UUID and reading of the clock.
    pub fn masked(&self, name: &str) -> String {
        let mask = |found: &Captures<'_>, is_reading: bool| {
            if is_reading { "#" } else { &found[0] }.to_owned()
        };
        let number = |found: &Captures<'_>, group: usize| found[group].parse().unwrap_or(0i64);
        let name = replace(&ADDRESS, name, " at 0x#");
        let name = replace(&RANDOM_UUID, &name, "#");
        let name = replace(&SINCE_EPOCH, &name, |found: &Captures<'_>| {
            mask(found, self.seconds.contains(&number(found, 1)))
        });
        // A bare time of day would now and then be met by chance.
        if !name.contains(&self.year) {
            return name.into_owned();
        }
        let by_day = |found: &Captures<'_>| {
            let second = (1..=3).fold(0, |sum, group| sum * 60 + number(found, group));
            mask(found, [0, self.offset].iter().any(|offset| self.has_time_of_day(second - offset)))
        };
        replace(&TIME_OF_DAY, &name, by_day).into_owned()
    }

    fn has_time_of_day(&self, second: i64) -> bool {
        let start = self.seconds.start();
        self.seconds.contains(&(start + (second - start).rem_euclid(DAY)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changes_between_runs_is_masked() {
        let [from, to] =
            ["2031-05-06T23:59:50Z", "2031-05-07T00:00:10Z"].map(|time| time.parse().unwrap());
        let window = Window::new(from, to, &TimeZone::fixed(jiff::tz::offset(2)));
        let second = from.as_second() + 5;
        for (name, wanted) in [
            ("t[00:00:05 2031-05-07]", "t[# 2031-05-07]"),
            ("t[2031-05-07T01:59:55.123456+02:00]", "t[2031-05-07T#+02:00]"),
            (&format!("t[{second}.25-a] at {second}123"), "t[#-a] at #"),
            ("t[<A object at 0x7f12ab34cd56>]", "t[<A object at 0x#>]"),
        ] {
            assert_eq!(window.masked(name), wanted);
        }
        for fixed in [
            "t[2031-05-06T23:00:00]",
            "t[2013-11-10T00:00:00]",
            "t[00:00:00]",
            &format!("t[{}-4294967295]", second - 60),
        ] {
            assert_eq!(window.masked(fixed), fixed);
        }
    }
}
