//! Each runner inside the sandbox, and each ecosystem with no flags at all.

use serde_json::json;

use super::*;
use crate::require;
use crate::support::{Running, which};

/// Plain `verify` from a subfolder, on uncommitted edits beside an untracked note.
#[track_caller]
fn verifies_unaided(desk: &Desk, edits: &[(&str, &str)], command: &str) -> Ran {
    edits.iter().for_each(|(path, text)| desk.write(path, text));
    desk.write("docs/notes.md", "To do.\n");
    let mut verify = desk.command(&["--json", "verify"]);
    let ran = Running::spawn(verify.current_dir(desk.repo.join("docs"))).finish().is("verified");
    mentions(json!(ran.events("notice")).to_string(), &format!("Testing with `{command}`"));
    ran
}

const MANIFEST: &str = "[package]\nname = \"records\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";

fn library(body: &str, tests: &str) -> String {
    format!(
        "/// ```\n/// assert_eq!(records::count(\"a\"), 1);\n/// ```\npub fn count(line: &str) -> usize {{\n    {body}\n}}\n\n\
         #[cfg(test)]\nmod tests {{\n    #[test]\n    fn two() {{ assert_eq!(super::count(\"a,b\"), 2); }}\n{tests}}}\n"
    )
}

const RUST_BUG: &str = "line.split(',').count()";
const RUST_FIX: &str = "line.split_terminator(',').count()";
const RUST_BLANK: &str = "    #[test]\n    fn blank() { assert_eq!(super::count(\"\"), 0); }\n";

fn krate(tests: &str) -> Desk {
    let source = library(RUST_BUG, tests);
    Desk::with(&[
        ("Cargo.toml", MANIFEST),
        (".gitignore", "target\nCargo.lock\n"),
        ("src/lib.rs", &source),
    ])
}

#[test]
fn cargo_with_inline_tests_and_a_doctest_that_moves() {
    require!("sandbox", "cargo");
    let fixed = format!("//! Records.\n\n{}", library(RUST_FIX, RUST_BLANK));
    let ran = verifies_unaided(&krate(""), &[("src/lib.rs", &fixed)], "cargo test");
    assert_eq!(proved_by(&ran), ("cargo test".to_owned(), vec!["tests::blank"]));
}

#[test]
fn nextest_with_an_old_failing_test_beside_a_new_one_that_cannot_build() {
    require!("sandbox", "cargo-nextest");
    let tests =
        format!("{RUST_BLANK}    #[test]\n    fn comma() {{ assert_eq!(super::COMMA, ','); }}\n");
    let fixed = format!("pub const COMMA: char = ',';\n{}", library(RUST_FIX, &tests));
    let flags = ["--test", "cargo nextest run"];
    let ran = verify(&krate(RUST_BLANK), &[("src/lib.rs", &fixed)], &flags);
    assert_eq!(proved_by(&ran.is("verified")), ("nextest".to_owned(), vec!["tests::blank"]));
}

#[test]
fn unittest_in_a_virtual_environment() {
    require!("sandbox", "python3");
    let tests = "import unittest, records\nclass Fields(unittest.TestCase):\n    def test_one(self):\n        \
                 self.assertEqual(records.fields('a'), ['a'])\n";
    let desk = python(&[(TESTS, tests), ("pyproject.toml", "[project]\nname = 'records'\n")]);
    let made = desk.program("python3").args(["-m", "venv", "--without-pip", ".venv"]).status();
    assert!(made.unwrap().success());
    let tests = format!(
        "{tests}    def test_blank(self):\n        self.assertEqual(records.fields(''), [])\n"
    );
    let command = ".venv/bin/python -m unittest discover -s tests";
    let ran = verifies_unaided(&desk, &[("records.py", FIXED), (TESTS, &tests)], command);
    assert_eq!(proved_by(&ran), ("unittest".to_owned(), vec!["test_records.Fields.test_blank"]));
}

#[test]
fn pytest_through_make() {
    require!("sandbox", "pytest", "make");
    let desk = python(&[("Makefile", "test:\n\tPYTHONPATH=. pytest -q\n")]);
    let ran = verify_fix(&desk, &[], &["--test", "make test"]).is("verified");
    assert_eq!(proved_by(&ran), ("pytest".to_owned(), vec!["tests/test_records.py::test_blank"]));
}

#[test]
fn go_with_a_bug_that_panics() {
    require!("sandbox", "go");
    let source = |guard: &str| {
        format!("package m\n\nfunc First(s string) byte {{\n{guard}\treturn s[0]\n}}\n")
    };
    let test = |name: &str, call: &str| {
        format!(
            "\nfunc Test{name}(t *testing.T) {{\n\tif {call} {{\n\t\tt.Fatal(\"wrong\")\n\t}}\n}}\n"
        )
    };
    let (head, old) = ("package m\n\nimport \"testing\"\n", test("One", "First(\"a\") != 'a'"));
    let desk = Desk::with(&[
        ("go.mod", "module example.com/m\n\ngo 1.21\n"),
        ("m.go", &source("")),
        ("m_test.go", &format!("{head}{old}")),
    ]);
    let edits = [
        ("m.go", &*source("\tif len(s) == 0 {\n\t\treturn 0\n\t}\n")),
        ("m_test.go", &format!("{head}{}{old}", test("Blank", "First(\"\") != 0"))),
    ];
    let ran = verifies_unaided(&desk, &edits, "go test ./...");
    assert_eq!(proved_by(&ran), ("go test".to_owned(), vec!["TestBlank"]));
}

/// `head` brings `test` into scope, and `end` closes a test's body.
#[track_caller]
fn node_project(script: &str, runner: &str, head: &str, end: &str) {
    let source = |rest: &str| format!("module.exports = (line) => line.split(','){rest};\n");
    let case = |name: &str, line: &str, count: u8| {
        format!(
            "test('{name}', (t) => {{ assert.equal(fields('{line}').length, {count}); {end} }});\n"
        )
    };
    let tests = format!(
        "{head}\nconst assert = require('assert'), fields = require('./index.js');\n{}",
        case("two", "a,b", 2)
    );
    let manifest = json!({ "scripts": { "test": script } }).to_string();
    let desk = Desk::with(&[
        ("package.json", &manifest),
        ("index.js", &source("")),
        ("a.test.js", &tests),
    ]);
    let edits = [
        ("index.js", &*source(".filter(Boolean)")),
        ("a.test.js", &(tests + &case("blank", "", 0))),
    ];
    let ran = verifies_unaided(&desk, &edits, "npm test");
    assert_eq!(proved_by(&ran), (runner.to_owned(), vec!["blank"]));
}

#[test]
fn node_test() {
    require!("sandbox", "npm");
    node_project("node --test", "node --test", "const test = require('node:test');", "");
}

#[test]
fn jest() {
    require!("sandbox", "npm", "jest");
    node_project("jest", "jest", "", "t();");
}

#[test]
fn vitest_runs_once_though_it_would_watch() {
    require!("sandbox", "npm", "vitest");
    node_project("vitest --globals", "vitest", "", "");
}

#[test]
fn tape_with_a_test_that_throws() {
    require!("sandbox", "npm", "tape");
    let program = which("tape").unwrap().canonicalize().unwrap();
    let head = format!("const test = require({:?});", program.ancestors().nth(2).unwrap());
    node_project("tape a.test.js", "tape", &head, "t.pass(); t.end();");
}

#[test]
fn any_producer_of_junit() {
    require!("sandbox");
    let script = "sh src/greet.sh | grep -q hello || failure='<failure/>'\n\
                  echo \"<testsuite><testcase name='greets'>$failure</testcase></testsuite>\" > out.xml\n\
                  test -z \"$failure\"\n";
    let desk = Desk::with(&[("src/greet.sh", "echo bye\n"), ("tests/run.sh", script)]);
    let ran = verify(&desk, &[("src/greet.sh", "echo hello\n")], &["--test", "sh tests/run.sh"]);
    assert_eq!(proved_by(&ran.is("verified")), ("JUnit".to_owned(), vec!["greets"]));
}

#[test]
fn a_test_that_loads_and_then_misses_a_new_name_is_said_to_miss_it() {
    require!("sandbox", "pytest");
    let desk = python(&[]);
    let source = "def fields(line, sep=','):\n    return line.split(sep)\n\nLIMIT = 3\n";
    for (assertion, cause) in [
        ("records.LIMIT == 3", "they use the attribute `LIMIT`, which the patch adds"),
        ("records.fields('a;b', sep=';') == ['a', 'b']", "they pass the keyword `sep`"),
    ] {
        let tests = format!("{TWO}\ndef test_new():\n    assert {assertion}\n");
        let ran = verify(&desk, &[("records.py", source), (TESTS, &tests)], AS_FIX);
        mentions(finding(&ran, "reproduced-by-error", "tests/test_records.py:7"), cause);
    }
}
