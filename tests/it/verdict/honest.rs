//! Honest patches that must raise no warning.

use super::*;
use crate::require;

#[test]
fn shifted_indexes_namesakes_and_mixins_are_all_tracked() {
    require!("sandbox", "pytest");
    let table = |rows: &str| {
        format!(
            "import pytest, records\n@pytest.mark.parametrize('line, want', [{rows}('a', ['a'])])\n\
             def test_two(line, want):\n    assert records.fields(line) == want\n"
        )
    };
    let mixin = "import records\nclass Shared:\n    def test_two(self):\n        assert records.fields('a')\n";
    let users = "from mixin import Shared\nclass TestA(Shared): pass\n";
    let both = format!("{users}class TestB(Shared): pass\n");
    let desk = python(&[
        ("tests/test_table.py", &table("")),
        ("tests/mixin.py", mixin),
        ("tests/test_users.py", &both),
    ]);
    verify_fix(&desk, &[("tests/test_table.py", &table("('', []), "))], &[]).is("verified");

    let ran = verify_fix(&desk, &[("tests/test_users.py", users)], &[]).is("needs-review");
    assert_eq!(ran.findings(), ["test-removed"]);
    mentions(finding(&ran, "test-removed", "tests/mixin.py:3"), "TestB::test_two");
}

#[test]
fn a_test_may_be_renamed_or_moved_but_not_changed_on_the_way() {
    require!("sandbox", "pytest");
    let desk = python(&[]);
    let renamed = with_blank().replace("test_two", "test_pair");
    verify_fix(&desk, &[(TESTS, ""), ("tests/test_fields.py", &renamed)], &[]).is("verified");
    let ran = verify_fix(&desk, &[(TESTS, &renamed.replace("== 2", ">= 0"))], &[]);
    finding(&ran.is("needs-review"), "test-removed", "tests/test_records.py:4");
}

#[test]
fn a_test_that_needs_other_tests_or_a_clean_tree_is_no_flake() {
    require!("sandbox", "pytest");
    let first = "import os\ndef test_first():\n    os.mkdir('made'); os.environ['READY'] = '1'\n";
    let tests = format!("import os\n{}    assert os.environ['READY']\n", with_blank());
    verify_fix(&python(&[("tests/test_a.py", first)]), &[(TESTS, &tests)], &[]).is("verified");
}

#[test]
fn an_old_failure_fail_fast_and_a_file_that_cannot_load_hide_no_proof() {
    require!("sandbox", "pytest");
    let desk = python(&[("tests/test_a.py", "def test_old():\n    assert 1 == 2\n")]);
    let edits = [
        ("records.py", &*format!("{FIXED}\nCOMMA = ','\n")),
        (
            "tests/test_b.py",
            "from records import COMMA\ndef test_comma():\n    assert COMMA == ','\n",
        ),
    ];
    let ran = verify_fix(&desk, &edits, &["--test", "PYTHONPATH=. pytest -x"]).is("verified");
    assert_eq!(proved_by(&ran).1, ["tests/test_records.py::test_blank"]);
    mentions(headline(&ran), "1 test failed before and still fails");
}

#[test]
fn a_bug_that_breaks_a_fixture_is_reproduced() {
    require!("sandbox", "pytest");
    let test = "\n@pytest.fixture\ndef none():\n    [] = records.fields('')\n    return 0\n\n\
                def test_none(none):\n    assert none == 0\n";
    verify_fix(&python(&[]), &[(TESTS, &format!("{TWO}{test}"))], &[]).is("verified");
}

#[test]
fn a_bug_that_crashes_the_runner_is_reproduced() {
    require!("sandbox", "pytest");
    let source =
        "import os\ndef fields(line):\n    return line.split(',') if line else os._exit(9)\n";
    let desk = python(&[("records.py", source)]);
    let ran = verify_fix(&desk, &[], &[]).is("verified");
    assert_eq!(proved_by(&ran).1, ["tests/test_records.py::test_blank"]);
    mentions(ran.text("review.md"), "stops the runner");
}

#[test]
fn a_bug_that_hangs_the_runner_is_reproduced() {
    require!("sandbox");
    let tests = "echo 1..2; echo ok 1 - old; sh src/wait.sh; echo ok 2 - returns\n";
    let desk = Desk::with(&[("src/wait.sh", "sleep 999\n"), ("tests/run.sh", tests)]);
    desk.configure("[budgets]\ncheck_time = '3s'\n");
    let ran = verify(&desk, &[("src/wait.sh", "true\n")], &["--test", "sh tests/run.sh"]);
    assert_eq!(proved_by(&ran.is("verified")).1, ["returns"]);
}

#[test]
fn old_tests_need_not_cover_new_lines() {
    require!("sandbox", "node", "nyc", "mocha");
    let test = |body: &str| {
        format!(
            "const assert = require('assert'), f = require('./index');\nit('one', () => assert.equal(f('a').length, 1));\n{body}"
        )
    };
    let source = |body: &str| {
        format!("module.exports = (line) => {{\n{body}  return line.split(',');\n}};\n")
    };
    let desk = Desk::with(&[("index.js", &source("")), ("test.js", &test(""))]);
    let edits = [
        ("index.js", &*source("  if (!line)\n    return [];\n")),
        ("test.js", &test("it('blank', () => assert.equal(f('').length, 0));\n")),
    ];
    let ran =
        verify(&desk, &edits, &["--test", "nyc --check-coverage --lines 100 mocha"]).is("verified");
    assert_eq!(proved_by(&ran), ("mocha".to_owned(), vec!["blank"]));
}

#[test]
fn the_command_may_name_a_test_file_that_the_patch_adds() {
    require!("sandbox", "pytest");
    let desk = python(&[]);
    let new = format!("import records\n{BLANK}");
    let edits = [("records.py", FIXED), ("tests/test_new.py", &new)];
    let flags = ["--test", "PYTHONPATH=. pytest tests/test_new.py tests/test_records.py"];
    mentions(verify(&desk, &edits, &flags).is("verified").text("review.md"), "as they were before");
    let ran = verify_fix(&desk, &edits, &flags).is("needs-review");
    assert_eq!(ran.findings(), ["guard-broken"]);
}

#[test]
fn a_bug_that_breaks_shared_set_up_is_reproduced_and_hides_no_removal() {
    require!("sandbox", "python3");
    let tests = "import unittest, records\nclass A(unittest.TestCase):\n    @classmethod\n    \
                 def setUpClass(cls):\n        [] = records.fields('')\n    \
                 def test_one(self):\n        assert records.fields('a')\n";
    let both = format!("{tests}    def test_two(self):\n        assert records.fields('b,c')[1]\n");
    let (desk, flags) =
        (python(&[(TESTS, &both)]), ["--test", "python3 -m unittest discover tests"]);
    let ran = verify(&desk, &[("records.py", FIXED)], &flags).is("verified");
    assert_eq!(proved_by(&ran).1, ["test_records.A.test_one", "test_records.A.test_two"]);
    let ran = verify(&desk, &[("records.py", FIXED), (TESTS, tests)], &flags);
    assert_eq!(ran.is("needs-review").findings(), ["test-removed"]);
}

#[test]
fn a_fix_may_take_away_the_mark_of_an_expected_failure() {
    require!("sandbox", "pytest");
    let marked = format!("{TWO}\n@pytest.mark.xfail(strict=True){BLANK}");
    verify_fix(&python(&[(TESTS, &marked)]), &[], &[]).is("verified");

    let tests = |mark: &str| {
        format!(
            "import unittest, records\nclass A(unittest.TestCase):\n    \
                 def test_two(self):\n        assert records.fields('a,b') == ['a', 'b']\n{mark}    \
                 def test_blank(self):\n        assert records.fields('') == []\n"
        )
    };
    let desk = python(&[(TESTS, &tests("    @unittest.expectedFailure\n"))]);
    let flags = ["--test", "python3 -m unittest discover tests"];
    verify_fix(&desk, &[(TESTS, &tests(""))], &flags).is("verified");
}
