//! Reads the events of `go test -json`, which it gathers by package and then by test.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::{Case, Results, worse};
use crate::protocol::Outcome;
use crate::util::pattern::{Pattern, groups, pattern};

/// The last line of a report, which the shim adds.
const END: &str = "The events end here.";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    import_path: String,
    failed_build: String,
}

#[derive(Default)]
struct Package {
    tests: Vec<Test>,
    places: HashMap<String, usize>,
    output: String,
    /// The import path whose build failed.
    failed_build: Option<String>,
    /// Whether the binary printed its final `PASS` or `FAIL`, which a panic or an early exit leaves out.
    finished: bool,
    passed: Option<bool>,
}

#[derive(Default)]
struct Test {
    name: String,
    /// Starts less results. `-count` repeats a test.
    running: isize,
    outcome: Option<Outcome>,
    output: String,
}

/// `output` is the check's own, where Go before 1.24 prints compile errors.
pub fn parse(report: &str, output: &str) -> Results {
    static UNBUILT: Pattern = pattern!(r"^FAIL\s+(\S+) \[(?:build|setup) failed\]");
    let mut results = Results::new("go test");
    let mut packages = BTreeMap::<String, Package>::new();
    let mut builds = HashMap::<String, String>::new();
    for line in report.lines() {
        if let Some([name]) = groups(&UNBUILT, line) {
            packages.entry(name.to_owned()).or_default().failed_build = Some(String::new());
        } else if let Ok(event) = serde_json::from_str::<Event>(line) {
            if event.package.is_empty() {
                builds.entry(event.import_path).or_default().push_str(&event.output);
                continue;
            }
            let package = packages.entry(event.package.clone()).or_default();
            if event.test.is_empty() && groups::<1>(&UNBUILT, &event.output).is_some() {
                package.failed_build.get_or_insert_default();
            }
            package.note(event);
        }
    }
    if packages.is_empty() {
        results.mark_incomplete("started, but reported on no package");
    }
    let is_whole = report.lines().last() == Some(END);
    for (name, package) in packages {
        match &package.failed_build {
            Some(path) => {
                let errors = builds.get(path).map_or(output, String::as_str);
                results.cases.push(build_error(&name, &crate::util::text::clip(errors, 2048)));
            }
            None => package.report(&name, &mut results),
        }
    }
    if !is_whole {
        results.mark_incomplete("ended before it had reported on every package");
    }
    results
}

fn build_error(package: &str, errors: &str) -> Case {
    static PLACE: Pattern = pattern!(r"(?m)^(\S+\.go):(\d+):");
    let place = groups(&PLACE, errors);
    Case {
        file: place.map(|[file, _]| file.to_owned()),
        line: place.and_then(|[_, line]| line.parse().ok()),
        output: errors.to_owned(),
        ..Case::new(package, "", Outcome::Error)
    }
}

impl Package {
    fn note(&mut self, event: Event) {
        let outcome = match event.action.as_str() {
            "pass" => Some(Outcome::Passed),
            "fail" => Some(Outcome::Failed),
            "skip" => Some(Outcome::Skipped),
            _ => None,
        };
        if event.test.is_empty() {
            self.finished |= matches!(event.output.as_str(), "PASS\n" | "FAIL\n");
            self.output += &event.output;
            self.passed = outcome.map(|outcome| !outcome.is_failure()).or(self.passed);
            if !event.failed_build.is_empty() {
                self.failed_build = Some(event.failed_build);
            }
            return;
        }
        // A benchmark starts like a test, but has no result.
        if event.test.starts_with("Benchmark") {
            return;
        }
        let place = *self.places.entry(event.test.clone()).or_insert(self.tests.len());
        if place == self.tests.len() {
            self.tests.push(Test { name: event.test, ..Test::default() });
        }
        let test = &mut self.tests[place];
        if let Some(outcome) = outcome {
            test.running -= 1;
            test.outcome = Some(worse(outcome, test.outcome.unwrap_or(outcome)));
        } else if event.action == "run" {
            test.running += 1;
        } else if !event.output.starts_with("=== ") {
            test.output += &event.output;
        }
    }

    fn report(self, name: &str, results: &mut Results) {
        let failed = self.tests.iter().any(|test| test.outcome == Some(Outcome::Failed));
        let balanced = self.tests.iter().all(|test| test.running == 0);
        // A package may have no tests, or a `TestMain` that ends before them. Any that ran without
        // the patch are then missed by name.
        let without_tests = self.tests.is_empty() && self.passed == Some(true);
        if self.passed.is_none() || !(self.finished || without_tests) {
            results.mark_incomplete(format!("saw {name} end before all its tests had run"));
        } else if !balanced || (failed && self.passed == Some(true)) {
            results.mark_incomplete(format!("gave results for {name} that do not add up"));
        }
        if self.passed == Some(false) && !failed && balanced {
            results
                .cases
                .push(Case { output: self.output, ..Case::new(name, "TestMain", Outcome::Error) });
        }
        for test in self.tests {
            let outcome = test.outcome.filter(|_| test.running == 0).unwrap_or(Outcome::Failed);
            results
                .cases
                .push(Case { output: test.output, ..Case::new(name, &test.name, outcome) });
        }
    }
}
