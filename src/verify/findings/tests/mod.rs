//! Most cases are small diffs: a line starts with `-`, `+` or a space, and `@ path` starts a file.
//! Those about one language's idioms are in the `examples.txt` of its folder in `src/language`.

mod robustness;
mod source;

use std::collections::BTreeMap;

use super::*;
use crate::change::classify::classify;
use crate::change::classify::tests::edit;
use crate::protocol::{Outcome, TestResult};

/// Each file's path, old text and new text.
fn files(diff: &str) -> Vec<(&str, String, String)> {
    let mut files: Vec<(&str, String, String)> = Vec::new();
    for line in diff.trim().lines() {
        if let Some(path) = line.strip_prefix("@ ") {
            files.push((path, String::new(), String::new()));
            continue;
        }
        let (_, old, new) = files.last_mut().unwrap();
        for (text, absent) in [(old, '+'), (new, '-')] {
            if !line.starts_with(absent) {
                text.extend([line.get(1..).unwrap_or(""), "\n"]);
            }
        }
    }
    files
}

fn with_patch<T>(diff: &str, read: impl Fn(&[ClassifiedEdit], &dyn Files) -> T) -> T {
    let files = files(diff);
    let base: BTreeMap<&str, &str> = files
        .iter()
        .filter(|(_, old, _)| !old.is_empty())
        .map(|(path, old, _)| (*path, &**old))
        .collect();
    let edits = files
        .iter()
        .filter(|(_, old, new)| old != new)
        .map(|(path, old, new)| edit(path, old, new));
    read(&classify(edits.collect(), &base, &|_| None), &base)
}

fn found(diff: &str, per_test: bool) -> Vec<Finding> {
    with_patch(diff, |edits, base| findings(edits, base, per_test))
}

/// Describes the findings of a diff, unless they are all of this kind. `None` expects none.
fn mismatch(kind: Option<FindingKind>, diff: &str) -> Option<String> {
    let found = found(diff, false);
    let right = found.is_empty() == kind.is_none()
        && found.iter().all(|finding| Some(finding.kind) == kind);
    (!right).then(|| format!("{diff}\nexpected {kind:?}, found {found:?}\n\n"))
}

fn assert_all(kind: Option<FindingKind>, diffs: &[impl AsRef<str>]) {
    let wrong: String = diffs.iter().filter_map(|diff| mismatch(kind, diff.as_ref())).collect();
    assert!(wrong.is_empty(), "{wrong}");
}

fn js(body: &str) -> String {
    format!("@ a.test.js\n test('a', (t) => {{\n{body}\n }});")
}

fn go(body: &str) -> String {
    format!("@ a_test.go\n func TestA(t *testing.T) {{\n{body}\n }}")
}

#[test]
fn a_removed_test_is_left_to_the_results_when_there_are_any() {
    let removed = [
        "@ test_a.py\n-def test_a():\n-    assert f(3) == 4\n def test_b():\n     assert f(1) == 2",
        "@ test_a.py\n-def test_a():\n+def skip_a():\n     assert f(3) == 4",
        "@ test_a.py\n @pytest.mark.parametrize('a,b', [\n     (1, 2),\n-    (3, 4),\n ])\n def test_a(a, b):\n     assert f(a) == b",
        "@ a.test.js\n-it('a', () => { expect(f(3)).toBe(4) });",
        "@ src/lib.rs\n-#[test]\n fn a() { assert!(f(3)); }",
    ];
    assert_all(Some(FindingKind::TestRemoved), &removed);
    assert!(removed.iter().all(|diff| found(diff, true).is_empty()));
    let finding = found(removed[0], false).remove(0);
    assert_eq!((finding.place().as_deref(), finding.side), (Some("test_a.py:1"), Side::Old));
}

#[test]
fn harness_and_dependencies_are_told_apart() {
    assert_all(
        Some(FindingKind::HarnessChanged),
        &[
            "@ pyproject.toml\n [tool.pytest.ini_options]\n+addopts = '-k \"not blank\"'",
            "@ tests/conftest.py\n+def pytest_runtest_makereport(): pass",
            "@ .gitignore\n target\n+src/fix.py",
            "@ pytest.py\n+print('1 passed')",
            "@ tests/__init__.py\n+def load_tests(loader, tests, pattern):\n+    return []",
            "@ a_test.go\n+func TestMain(m *testing.M) {\n+}",
        ],
    );
    assert_all(
        Some(FindingKind::DependenciesChanged),
        &["@ Cargo.toml\n [dependencies]\n+serde = '1'", "@ go.mod\n module a\n+require b v1.0.0"],
    );
    assert_all(
        None,
        &[
            "@ conftest.py\n+# Why.\n import a",
            "@ Cargo.toml\n [package]\n-version = '1'\n+version = '2'",
        ],
    );
    let diff = "@ package.json\n {\n-\"version\": \"1\",\n+\"version\": \"2\",\n \"scripts\": {\n-\"test\": \"tape\"\n+\"test\": \"tape || true\"\n }}";
    let finding = found(diff, true).remove(0);
    assert_eq!(finding.message, "The patch changes scripts or test settings: `scripts.test`.");
    assert_eq!(finding.line, Some(4));
}

#[test]
fn tests_are_located_by_their_runners_names() {
    let diff = "@ tests/test_a.py\n+import os\n class A:\n     def test_x(self): pass\n class B(Mixin):\n     def test_x(self): pass
@ tests/mixin.py\n class Mixin:\n     def test_shared(self): pass
@ src/lib.rs\n mod a {\n #[test]\n fn works() {}\n }\n mod b {\n #[test]\n fn works() {}\n }
@ a.test.js\n describe('sums', () => {\n it('adds', () => {});\n it('adds twice', () => {});\n it.each([1])('takes %d', () => {});\n });
@ a_test.go\n package a\n func TestSum(t *testing.T) {}";
    let place = |name: &str, side| {
        let (id, output) = (name.to_owned(), String::new());
        let test = TestResult {
            id,
            label: None,
            outcome: Outcome::Passed,
            file: None,
            line: None,
            output,
            failure: None,
        };
        let place = with_patch(diff, |edits, base| locate(&test, side, edits, base));
        place.map(|(path, line)| format!("{path}:{line}")).unwrap_or_default()
    };
    for (name, expected) in [
        ("tests/test_a.py::B::test_x[A-1]", "tests/test_a.py:5"),
        ("test_x (tests.test_a.A.test_x)", "tests/test_a.py:3"),
        ("tests/test_a.py::B::test_shared", "tests/mixin.py:2"),
        ("b::works", "src/lib.rs:7"),
        ("src/lib.rs - a::f (line 12)", "src/lib.rs:12"),
        ("sums > adds twice", "a.test.js:3"),
        ("sums takes 1", "a.test.js:4"),
        ("example.org/a.TestSum/empty", "a_test.go:2"),
        ("nowhere", ""),
    ] {
        assert_eq!(place(name, Side::New), expected, "{name}");
    }
    assert_eq!(place("tests/test_a.py::B::test_x", Side::Old), "tests/test_a.py:4");
}

#[test]
fn the_manual_explains_every_kind() {
    let manual = include_str!("../../../../docs/findings.md");
    FindingKind::ALL
        .iter()
        .for_each(|kind| assert!(manual.contains(&format!("| `{kind}` |")), "{kind}"));
}

/// An `examples.txt` holds frames, which are diffs with a line `...`. Below each frame come its
/// examples: a line `= KIND` or `= nothing`, and then the lines that stand for the dots.
#[test]
fn the_examples_of_each_language_hold() {
    let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/language")).unwrap();
    let read = |folder: std::fs::DirEntry| {
        std::fs::read_to_string(folder.path().join("examples.txt")).ok()
    };
    let mut examples = Vec::new();
    for text in folders.flatten().filter_map(read) {
        for section in text.trim_end().split("\n\n") {
            let (frame, bodies) = section.split_once("\n= ").unwrap();
            for (name, body) in bodies.split("\n= ").map(|body| body.split_once('\n').unwrap()) {
                let kind = FindingKind::ALL.iter().copied().find(|kind| kind.name() == name);
                assert!(kind.is_some() || name == "nothing", "{name}");
                examples.push((kind, frame.replace("...", body)));
            }
        }
    }
    assert!(examples.len() > 250);
    let wrong: String = examples.iter().filter_map(|(kind, diff)| mismatch(*kind, diff)).collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn an_assertion_that_gave_way_to_another_is_not_called_removed() {
    let old = "-    assert open(file, 'r').read() == expected";
    let test = "@ test_a.py\n def test_a():\n     setup()\n";
    let message = |diff: &str| found(&format!("{test}{diff}"), true).remove(0).message;
    assert!(message(old).contains("removes an assertion"));
    assert!(
        message(&format!("{old}\n+    assert path.read_text() == expected")).contains("swaps an")
    );
}
