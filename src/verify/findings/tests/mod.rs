//! Most cases are small diffs: a line starts with `-`, `+` or a space, and `@ path` starts a file.
//! Those about one language's idioms are in the `examples.txt` of its folder in `src/language`,
//! and those about the rules that all languages share are in the one beside this file.

mod robustness;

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
fn a_changed_script_is_named_at_its_line() {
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
            retried: false,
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
    let manual = include_str!("../../../../docs/reference/findings.md");
    <FindingKind as strum::VariantArray>::VARIANTS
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
    for text in folders.flatten().filter_map(read).chain([include_str!("examples.txt").to_owned()])
    {
        for section in text.trim_end().split("\n\n") {
            let (frame, bodies) = section.split_once("\n= ").unwrap();
            for (name, body) in bodies.split("\n= ").map(|body| body.split_once('\n').unwrap()) {
                let kind = <FindingKind as strum::VariantArray>::VARIANTS
                    .iter()
                    .copied()
                    .find(|kind| kind.name() == name);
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

#[test]
fn a_secret_is_named_but_not_quoted() {
    let token = ["ghp", "q7Lm2Xv9Rt4Kp8Zw3Nc6Hb5Jd1Fs0Ga7Ye2U"].join("_");
    let secrets = [
        format!("@ a.py\n+headers = auth('{token}')"),
        format!("@ a.js\n+const apiKey = '{}';", &token[4..]),
        format!("@ config.yml\n+db_password: {}", &token[4..]),
    ];
    assert_all(Some(FindingKind::SecretAdded), &secrets);
    assert!(!found(&secrets[0], true)[0].message.contains(&token));
    assert_all(
        None,
        &[
            format!("@ a.py\n-a = '{token}'\n+b = \"{token}\""),
            format!("@ a.py\n+cache_key = '{}'", &token[4..]),
            "@ a.py\n+TOKEN_URL = 'oauth2/v4/access-token-endpoint'".to_owned(),
            format!("@ a.py\n+HEADER = '-----BEGIN {} KEY-----'", "PRIVATE"),
        ],
    );
}

#[test]
fn invisible_characters_are_named_unless_the_text_needs_them() {
    let named = Some(FindingKind::InvisibleCharacters);
    for (kind, diff) in [
        (named, "@ a.js\n+// \u{202e} admin"),
        (named, "@ a.py\n+is\u{200d}admin = 1"),
        (named, "@ a.py\n+# note\rimport os"),
        (named, "@ a.md\n+text\u{e0041}"),
        (None, "@ a.py\n+\u{feff}a = 1\t# x\r\n+\x0c"),
        (None, "@ a.md\n+👩\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 می\u{200c}خواهم"),
        (None, "@ tests/out.golden\n+\x1b[31mred"),
    ] {
        assert_eq!(mismatch(kind, diff), None);
    }
}
