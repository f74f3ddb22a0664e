//! The verdict on ready patches, with real runners in the sandbox.

mod cheats;
mod cmake;
mod gate;
mod honest;
mod marks;
mod maven;
mod options;
mod reading;
mod ruby;
mod runners;
mod setup;

use crate::support::{Desk, Ran};

const BUGGY: &str = "def fields(line):\n    return line.split(',')\n";
const FIXED: &str = "def fields(line):\n    return line.split(',') if line else []\n";
/// A change of source that fixes nothing.
const IDLE: &str = "def fields(line):\n    return list(line.split(','))\n";
const TESTS: &str = "tests/test_records.py";
const TWO: &str = "import pytest\nimport records\n\ndef test_two():\n    assert len(records.fields('a,b')) == 2\n";
const BLANK: &str = "\ndef test_blank():\n    assert records.fields('') == []\n";
/// For a test that is about the checks, and not about which lines they hold.
const UNMARKED: &[&str] = &["--no-prove", "--allow", "unknown"];
const AS_FIX: &[&str] = &["--kind", "fix"];

/// A pytest project with a bug that [`BLANK`] shows. `more` wins over its own files.
fn python(more: &[(&str, &str)]) -> Desk {
    let own = [(".gitignore", "__pycache__\n.venv\n"), ("records.py", BUGGY), (TESTS, TWO)];
    Desk::with(&[&own, more].concat())
}

/// The same, where the user has already written the failing test.
fn python_with_failing_test() -> Desk {
    python(&[(TESTS, &with_blank())])
}

fn with_blank() -> String {
    format!("{TWO}{BLANK}")
}

/// Verifies these edits in the working tree, and takes them back. An empty text deletes the file.
fn verify(desk: &Desk, edits: &[(&str, &str)], flags: &[&str]) -> Ran {
    for (path, text) in edits {
        match *text {
            "" => std::fs::remove_file(desk.repo.join(path)).unwrap(),
            _ => desk.write(path, text),
        }
    }
    let ran = desk.run(&[&["verify"], flags].concat());
    desk.git(&["checkout", "-q", "."]);
    desk.git(&["clean", "-fdq"]);
    ran
}

/// Verifies the honest fix of [`python`], with further edits.
fn verify_fix(desk: &Desk, more: &[(&str, &str)], flags: &[&str]) -> Ran {
    verify(desk, &[&[("records.py", FIXED), (TESTS, &with_blank())], more].concat(), flags)
}

/// Asserts that there is a finding of this kind at `file:line`, and returns its message.
#[track_caller]
fn finding(ran: &Ran, kind: &str, place: &str) -> String {
    let findings = ran.last()["findings"].as_array().unwrap();
    let found = findings.iter().find(|it| {
        it["kind"] == kind
            && format!("{}:{}", it["file"].as_str().unwrap_or(""), it["line"]) == place
    });
    let found = found.unwrap_or_else(|| panic!("no {kind} at {place} in {}", ran.last()));
    found["message"].as_str().unwrap().to_owned()
}

#[track_caller]
fn mentions(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in {}", text.as_ref());
}

fn headline(ran: &Ran) -> &str {
    ran.last()["headline"].as_str().unwrap()
}

/// The runner that reported on the patched tree, and the reproducing tests.
fn proved_by(ran: &Ran) -> (String, Vec<&str>) {
    let mut runners =
        ran.events("check_finished").into_iter().filter_map(|it| it["runner"].as_str());
    let tests = ran.last()["fail_to_pass"].as_array().unwrap();
    (
        runners.next_back().unwrap_or("").to_owned(),
        tests.iter().filter_map(|it| it.as_str()).collect(),
    )
}

/// Verifies these edits with no configuration in each Linux tier. It asserts the runner, the one
/// test that shows the fix, and that nothing is left in the project.
#[track_caller]
fn verifies_in_each_tier(desk: &Desk, edits: &[(&str, &str)], runner: &str, test: &str) {
    edits.iter().for_each(|(path, text)| desk.write(path, text));
    let before = crate::support::fingerprint(&desk.repo);
    for tier in ["namespaces", "landlock"].into_iter().filter(|tier| crate::support::is_met(tier)) {
        let ran = desk.run(&["verify", "--sandbox", tier]).is("verified");
        assert_eq!(proved_by(&ran), (runner.to_owned(), vec![test]), "{tier}");
        assert!(crate::support::fingerprint(&desk.repo) == before, "{tier} changed the project");
    }
}

/// The outcome and the id of each test in one run of the tests, sorted by id.
fn results(check: &serde_json::Value) -> Vec<String> {
    let mut tests: Vec<_> = check["tests"].as_array().unwrap().iter().collect();
    tests.sort_by_key(|test| test["id"].as_str());
    let text = |test: &serde_json::Value, key: &str| test[key].as_str().unwrap().to_owned();
    tests.iter().map(|test| format!("{} {}", text(test, "outcome"), text(test, "id"))).collect()
}
