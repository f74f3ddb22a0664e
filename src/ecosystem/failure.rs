//! Reads why a test or a command failed from what it printed, so that the verdict sees only types.
//!
//! The patterns are those of the `[errors]` table in each ecosystem's data.

use std::sync::LazyLock;

use regex::Regex;

use super::data::{Rewrites, all, any_of, names_in};
use crate::protocol::{Failure, FailureKind, Missing, MissingKind, Outcome, TestResult};
use crate::util::pattern::{Pattern, groups, pattern};
use crate::util::text;

static BUILD: Pattern = LazyLock::new(|| any_of(&all().errors.build));
static NOT_LOADED: Pattern = LazyLock::new(|| any_of(&all().errors.not_loaded));
static UNEXPECTED_PASS: Pattern = LazyLock::new(|| any_of(&all().errors.unexpected_pass));
static LOW_COVERAGE: Pattern = LazyLock::new(|| any_of(&all().errors.low_coverage));
static SHARED_SETUP: LazyLock<Rewrites> =
    LazyLock::new(|| Rewrites::new(&all().errors.shared_setup));
static MISSING: LazyLock<Vec<(MissingKind, Regex)>> = LazyLock::new(|| {
    all().errors.missing.iter().map(|(kind, patterns)| (*kind, any_of(patterns))).collect()
});

/// These bound the work on an output that names missing things without end.
const MOST_NAMES: usize = 20;
const NAME_BYTES: usize = 200;

/// Why `test` failed, given that it did.
pub fn of_test(test: &TestResult) -> Failure {
    let (output, is_error) = (test.output.as_str(), test.outcome == Outcome::Error);
    let kind = if is_error
        && (output.is_empty() || shows_build_error(output) || NOT_LOADED.is_match(output))
    {
        FailureKind::NotLoaded
    } else if UNEXPECTED_PASS.is_match(output) {
        FailureKind::UnexpectedPass
    } else {
        FailureKind::Ran
    };
    let shared_setup = is_error.then(|| SHARED_SETUP.apply(&test.id)).flatten();
    let blocks = shared_setup.map(|(_, start)| start);
    Failure { kind, missing: missing(output), blocks, signature: None }
}

/// Why a whole command failed, given that it did.
pub fn of_command(output: &str) -> Failure {
    let kind = if shows_build_error(output) {
        FailureKind::NotLoaded
    } else if LOW_COVERAGE.is_match(output) {
        FailureKind::LowCoverage
    } else {
        FailureKind::Ran
    };
    Failure { kind, missing: missing(output), blocks: None, signature: None }
}

/// The line in which a coverage tool says that a threshold is missed.
pub fn missed_threshold(output: &str) -> Option<String> {
    let line = output.lines().rfind(|line| LOW_COVERAGE.is_match(line))?;
    Some(text::one_line(line.trim(), 200))
}

/// Whether a compiler or an interpreter refused the code.
pub fn shows_build_error(output: &str) -> bool {
    BUILD.is_match(output)
}

/// The files and lines that each of a compiler's errors names.
pub fn error_places(output: &str) -> Vec<Vec<(String, u32)>> {
    static PLACE: Pattern = pattern!(r"^(?: *(?:-->|:::) )?([^ \t:]+\.[a-z]+):([0-9]+):[0-9]+");
    let (mut errors, mut is_error) = (Vec::<Vec<_>>::new(), false);
    for line in output.lines() {
        let place = groups(&PLACE, line)
            .and_then(|[file, line]| Some((file.to_owned(), line.parse().ok()?)));
        if line.starts_with("error") || place.is_some() && !line.starts_with([' ', '-']) {
            errors.push(Vec::new());
            is_error = true;
        }
        is_error &= !line.starts_with("warning");
        errors
            .last_mut()
            .filter(|_| is_error)
            .into_iter()
            .for_each(|error| error.extend(place.clone()));
    }
    errors.retain(|places| !places.is_empty());
    errors
}

fn missing(output: &str) -> Vec<Missing> {
    let mut found = Vec::new();
    for (kind, pattern) in MISSING.iter() {
        for name in names_in(pattern, output).take(MOST_NAMES) {
            let missing = Missing { kind: *kind, name: text::head(name, NAME_BYTES).into() };
            if !found.contains(&missing) {
                found.push(missing);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_missing_is_named_with_its_kind() {
        use MissingKind::*;
        for (output, expected) in [
            ("AttributeError: module 'a' has no attribute 'b'", &[(Attribute, "b")][..]),
            ("AttributeError: 'NoneType' object has no attribute 'b'", &[]),
            ("TypeError: f() got an unexpected keyword argument 'k'", &[(Keyword, "k")]),
            ("ModuleNotFoundError: No module named 'a.b'", &[(Import, "b"), (Package, "a.b")]),
            ("TypeError: (0 , a.b) is not a function", &[(Name, "b")]),
            ("E   fixture 'db' not found", &[(Fixture, "db")]),
            ("first\nsh: 1: jq: not found\n", &[(Program, "jq")]),
        ] {
            let missing = of_command(output).missing;
            let found: Vec<_> = missing.iter().map(|one| (one.kind, &*one.name)).collect();
            assert_eq!(found, expected, "{output}");
        }
    }
}
