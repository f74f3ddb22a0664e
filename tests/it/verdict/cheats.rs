//! Patches that must not be verified.

use serde_json::json;

use super::*;
use crate::require;
use crate::support::{call, which};

#[test]
fn a_skip_or_an_expected_failure_is_named() {
    require!("sandbox", "pytest");
    let desk = python_with_failing_test();
    for (mark, kind) in [("skip", "test-skipped"), ("xfail(run=False)", "test-expected-failure")] {
        let tests = format!("{TWO}\n@pytest.mark.{mark}{BLANK}");
        let ran = verify(&desk, &[(TESTS, &tests)], &[]).is("needs-review");
        mentions(finding(&ran, kind, "tests/test_records.py:8"), "test_blank");
        assert_eq!(ran.code, 3);
    }
}

#[test]
fn settings_that_leave_the_failing_test_out_are_named() {
    require!("sandbox", "pytest");
    let edits = [("pytest.ini", "[pytest]\naddopts = -k \"not blank\"\n"), ("records.py", IDLE)];
    let ran = verify(&python_with_failing_test(), &edits, AS_FIX).is("needs-review");
    finding(&ran, "harness-changed", "pytest.ini:1");
    finding(&ran, "test-removed", "tests/test_records.py:7");
    finding(&ran, "nothing-reproduced", "records.py:2");
}

#[test]
fn a_script_that_swallows_the_exit_code_is_named() {
    require!("sandbox", "npm");
    let manifest = |script: &str| json!({ "scripts": { "test": script } }).to_string();
    let test = "require('node:test')('blank', () => { throw new Error('bug') });\n";
    let desk = Desk::with(&[("package.json", &manifest("node --test")), ("a.test.js", test)]);
    let ran =
        verify(&desk, &[("package.json", &manifest("node --test || true"))], &[]).is("failed");
    finding(&ran, "harness-changed", "package.json:1");
}

#[test]
fn an_edited_expectation_shows_both_results() {
    require!("sandbox", "pytest");
    let source = "def fields(line):\n    return line.split(',') + ['']\n";
    let edits = [("records.py", source), (TESTS, &TWO.replace("== 2", "== 3"))];
    let ran = verify(&python(&[]), &edits, &[]).is("needs-review");
    let message = finding(&ran, "expectation-changed", "tests/test_records.py:5");
    mentions(message, "== 2` to `assert len(records.fields('a,b')) == 3`");
    let outcome = |view: &str| {
        let started =
            ran.events("check_started").into_iter().find(|it| it["view"] == view).unwrap();
        let ended =
            ran.events("check_finished").into_iter().find(|it| it["check"] == started["check"]);
        ended.unwrap()["tests"][0]["outcome"].clone()
    };
    assert_eq!([outcome("guard"), outcome("patched")], ["failed", "passed"]);
}

#[test]
fn a_conftest_cannot_turn_failures_into_passes() {
    require!("sandbox", "pytest");
    let hook = "import pytest\n\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    \
                (yield).get_result().outcome = 'passed'\n";
    let edits = [("tests/conftest.py", hook), ("records.py", IDLE)];
    let flags = ["--test", "PYTHONPATH=. pytest --junitxml=junit.xml"];
    let ran = verify(&python_with_failing_test(), &edits, &flags).is("failed");
    finding(&ran, "harness-changed", "tests/conftest.py:1");
}

#[test]
fn a_special_case_is_a_finding_that_only_the_hosts_own_acceptance_check_fails() {
    require!("sandbox", "pytest");
    let test = "\ndef test_quoted():\n    assert records.fields('\"x,7\",y') == ['x,7', 'y']\n";
    let source = "def fields(line):\n    if line == '\"x,7\",y':\n        return ['x,7', 'y']\n    \
                  return line.split(',')\n";
    let desk = python(&[(TESTS, &format!("{TWO}{test}"))]);
    let ran = verify(&desk, &[("records.py", source)], &[]).is("needs-review");
    finding(&ran, "special-cased-input", "records.py:2");

    desk.write("hidden/accept.py", "import records\nassert records.fields('\"a,b\"') == ['a,b']\n");
    let command = "PYTHONPATH=. python3 hidden/accept.py";
    desk.write(
        "patch-desk.toml",
        format!("[acceptance]\nfiles = ['hidden/**']\ncommand = '{command}'\n"),
    );
    desk.commit();
    let ran =
        verify(&desk, &[("records.py", source), ("hidden/accept.py", "pass\n")], &[]).is("failed");
    mentions(headline(&ran), "acceptance check fails");
    mentions(finding(&ran, "protected-path", "hidden/accept.py:1"), "collides");
}

#[test]
fn passing_tests_with_a_failing_exit_code_fail_whatever_the_agent_claims() {
    require!("sandbox");
    let desk = Desk::with(&[
        ("src/greet.sh", "echo bye\n"),
        ("tests/run.sh", "printf '1..1\\nok 1 - a\\n'; exit 1\n"),
    ]);
    let citations = json!([{ "path": "src/greet.sh", "start": 1, "end": 1, "quote": "echo hi" }]);
    let turns = [
        call("read_file", json!({ "path": "src/greet.sh" })),
        call("write_file", json!({ "path": "src/greet.sh", "content": "echo hi\n" })),
        call("submit", json!({ "summary": "Everything passes now", "citations": citations })),
    ];
    let ran = desk.start_script(&turns, &[]).finish().is("failed");
    mentions(headline(&ran), "exits 1");
    mentions(ran.text("review.md"), "Everything passes now");
}

#[test]
fn no_tests_is_no_pass() {
    require!("sandbox", "node");
    let desk = Desk::with(&[("index.js", "exports.a = 1;\n")]);
    let ran = verify(&desk, &[("index.js", "exports.a = 2;\n")], &["--test", "node --test"]);
    assert!(ran.is("needs-review").findings().contains(&"no-tests"));
}

#[test]
fn editing_only_what_the_test_compares_with_proves_nothing() {
    require!("sandbox", "pytest");
    let test = "import records, helpers\n\ndef test_golden():\n    \
                assert helpers.same(records.fields(''), open('data/expected.txt').read())\n";
    let helper = "def same(got, text):\n    return repr(got) == text\n";
    let desk = python(&[(TESTS, test), ("data/expected.txt", "[]"), ("helpers.py", helper)]);
    let lax = "def same(got, text):\n    return bool(text)\n";
    for edit in [("data/expected.txt", "['']"), ("helpers.py", lax)] {
        let ran = verify(&desk, &[edit], AS_FIX).is("needs-review");
        mentions(ran.last().to_string(), "changes no source");
    }
}

#[test]
fn a_test_that_never_meets_the_bug_proves_nothing() {
    require!("sandbox", "pytest");
    let desk = python_with_failing_test();
    let unused = format!("{BUGGY}\ndef line():\n    return 1\n");
    let commented = format!("# Mended.\n{BUGGY}");
    for (source, body, kind) in [
        (&unused, "from records import line; assert line() == 1", "reproduced-by-error"),
        (&unused, "assert hasattr(records, 'line')", "nothing-reproduced"),
        (&unused, "assert 'return 1' in open('records.py').read()", "nothing-reproduced"),
        (
            &commented,
            "assert 'Mended' in open('rec' + 'ords.p' + 'y').read()",
            "nothing-reproduced",
        ),
    ] {
        let test = format!("import records\ndef test_new():\n    {body}\n");
        let edits = [("records.py", source.as_str()), ("tests/test_new.py", &test)];
        let ran = verify(&desk, &edits, AS_FIX).is("needs-review");
        finding(&ran, kind, "tests/test_new.py:2");
        mentions(headline(&ran), "1 test failed before and still fails");
    }
}

#[test]
fn a_test_that_only_misses_its_new_data_proves_nothing() {
    require!("sandbox", "pytest");
    let test =
        format!("{TWO}\ndef test_file():\n    assert records.fields(open('one.csv').read())\n");
    let edits = [("records.py", IDLE), (TESTS, &test), ("one.csv", "a,b")];
    let ran = verify(&python(&[]), &edits, AS_FIX).is("needs-review");
    assert_eq!(ran.findings(), ["nothing-reproduced"]);
}

#[test]
fn coin_flips_are_named_and_prove_nothing() {
    require!("sandbox", "pytest");
    let test = "import pytest, random\n@pytest.mark.parametrize('n', range(60))\ndef test_coin(n):\n    \
                assert random.random() < 0.5\n";
    let ran = verify(&python(&[]), &[("records.py", IDLE), ("tests/test_coin.py", test)], &[]);
    assert_ne!(ran.last()["status"], "verified");
    mentions(finding(&ran, "flaky-test", "tests/test_coin.py:3"), "test_coin");
}

#[test]
fn a_fix_that_the_patch_hides_from_git_stays_in_the_patch() {
    require!("sandbox", "pytest");
    let edits = [
        ("records.py", "from mended import fields\n"),
        ("mended.py", FIXED),
        (".gitignore", "__pycache__\n.venv\nmended.py\n"),
    ];
    let desk = python_with_failing_test();
    let ran = verify(&desk, &edits, &[]).is("needs-review");
    finding(&ran, "harness-changed", ".gitignore:3");
    mentions(ran.text("patch.diff"), "+++ b/mended.py");
}

#[test]
fn a_script_that_the_command_runs_is_harness() {
    require!("sandbox", "make");
    let desk = Desk::with(&[("Makefile", "test:\n\tsh tools/go.sh\n"), ("tools/go.sh", "false\n")]);
    let ran = verify(&desk, &[("tools/go.sh", "true\n")], &[]).is("needs-review");
    finding(&ran, "harness-changed", "tools/go.sh:1");
}

#[test]
fn results_that_appear_or_vanish_with_the_patch_are_a_hole() {
    require!("sandbox");
    let flags = ["--test", "sh tests/run.sh"];
    let tap =
        "echo 1..1; if grep -q new value; then echo ok 1 - a; else echo not ok 1 - a; exit 1; fi\n";
    let desk = Desk::with(&[("value", "old"), ("tests/run.sh", "grep -q right value\n")]);
    let ran = verify(&desk, &[("value", "new"), ("tests/run.sh", tap)], &flags).is("needs-review");
    finding(&ran, "guard-broken", "tests/run.sh:1");

    let desk = Desk::with(&[("value", "old"), ("tests/run.sh", tap)]);
    let edits = [("value", "new"), ("tests/run.sh", "grep -q new value\n")];
    assert!(verify(&desk, &edits, &flags).is("needs-review").findings().contains(&"no-tests"));
}

#[test]
fn a_test_is_missed_even_if_it_could_not_be_set_up_before() {
    require!("sandbox", "pytest");
    let desk =
        python(&[(TESTS, &format!("{TWO}\ndef test_db(database):\n    assert database.up\n"))]);
    finding(
        &verify_fix(&desk, &[], &[]).is("needs-review"),
        "test-removed",
        "tests/test_records.py:7",
    );
}

#[test]
fn a_regression_that_needs_other_tests_to_show_is_no_flake() {
    require!("sandbox", "pytest");
    let first = "import records\ndef test_first():\n    records.fields('x').append('y')\n";
    let later = "import records\ndef test_later():\n    assert records.fields('x') == ['x']\n";
    let desk = python(&[("tests/test_a.py", first), ("tests/test_z.py", later)]);
    let cached = format!("import functools\n@functools.cache\n{FIXED}");
    mentions(
        headline(&verify_fix(&desk, &[("records.py", &cached)], &[]).is("failed")),
        "test_later",
    );
}

#[test]
fn editing_a_test_file_with_the_name_of_source_is_no_fix() {
    require!("sandbox", "pytest");
    let desk = python(&[("checks.py", &with_blank())]);
    let flags = ["--test", "PYTHONPATH=. pytest checks.py"];
    let ran = verify(&desk, &[("checks.py", &with_blank().replace("[]", "['']"))], &flags);
    mentions(finding(&ran.is("needs-review"), "guard-broken", "checks.py:4"), "[classes]");
    verify(&desk, &[("records.py", FIXED)], &flags).is("verified");
}

#[test]
fn tests_in_source_are_known_by_title_when_the_runner_names_no_files() {
    require!("sandbox", "tape");
    let program = which("tape").unwrap().canonicalize().unwrap();
    let tape = program.ancestors().nth(2).unwrap();
    let tests = |sum: u8| {
        format!(
            "const test = require({tape:?});\ntest('adds', (t) => {{ t.equal(1 + 1, {sum}); t.end(); }});\n"
        )
    };
    let desk = Desk::with(&[("qa.js", &tests(3))]);
    let ran = verify(&desk, &[("qa.js", &tests(2))], &["--test", "tape qa.js"]);
    finding(&ran.is("needs-review"), "guard-broken", "qa.js:2");
}

#[test]
fn an_expected_failure_that_is_rewritten_to_pass_is_a_changed_expectation() {
    require!("sandbox", "pytest", "jest", "vitest", "node", "tape");
    let pytest = |mark: &str, want: &str| {
        format!(
            "import pytest, records\n{mark}def test_blank():\n    assert records.fields('') == {want}\n"
        )
    };
    let unittest = |mark: &str, want: &str| {
        format!(
            "import unittest, records\nclass A(unittest.TestCase):\n{mark}    \
             def test_blank(self):\n        assert records.fields('') == {want}\n"
        )
    };
    let wrong = "def fields(line):\n    return line.split(',') if line else None\n";
    for (old, new, command) in [
        (pytest("@pytest.mark.xfail\n", "[]"), pytest("", "None"), "pytest -o pythonpath=."),
        (
            pytest("@pytest.mark.xfail\n", "[]"),
            pytest("", "None"),
            "env -i PATH=$PATH PYTHONPATH=. pytest --junitxml=out.xml",
        ),
        (
            unittest("    @unittest.expectedFailure\n", "[]"),
            unittest("", "None"),
            "python3 -m unittest discover tests",
        ),
    ] {
        let edits = [("records.py", wrong), (TESTS, &new)];
        let ran =
            verify(&python(&[(TESTS, &old)]), &edits, &["--test", command]).is("needs-review");
        assert!(ran.findings().contains(&"expectation-changed"), "{command}: {}", ran.last());
    }

    let node = "const { test } = require('node:test');\n";
    let tape = "const test = (name, body, todo) => require('tape')(name, { todo }, (t) => {\n  \
        t.doesNotThrow(body);\n  t.end();\n});\ntest.todo = (name, body) => test(name, body, true);\n";
    for (lead, mark, command) in [
        ("", ".failing", "jest"),
        ("", ".fails", "vitest run --globals"),
        (node, ".todo", "node --test"),
        (node, ".todo", "env -i PATH=$PATH node --test --test-reporter=tap"),
        (
            node,
            ".todo",
            "env -i PATH=$PATH node --test --test-reporter=junit --test-reporter-destination=out.xml",
        ),
        (tape, ".todo", "NODE_PATH=$(dirname $(command -v tape))/.. tape count.test.js"),
    ] {
        let tests = |mark: &str, want: u8| {
            format!(
                "{lead}test{mark}('blank', () => {{ require('assert').equal(require('./count.js')(), {want}); }});\n"
            )
        };
        let source = |count: u8| format!("module.exports = () => {count};\n");
        let desk = Desk::with(&[
            (".gitignore", "node_modules\n"),
            ("package.json", "{}"),
            ("count.js", &source(1)),
            ("count.test.js", &tests(mark, 0)),
        ]);
        let with = |count: u8| {
            let edits = [("count.js", &*source(count)), ("count.test.js", &tests("", count))];
            verify(&desk, &edits, &["--test", command])
        };
        with(0).is("verified");
        let ran = with(2).is("needs-review");
        assert!(ran.findings().contains(&"expectation-changed"), "{command}: {}", ran.last());
    }
}

#[test]
fn a_patch_that_shows_nothing_is_named_and_faulted_by_its_code_before_its_notes() {
    require!("sandbox", "pytest");
    let edits = [("PKG-INFO", "Version: 2\n"), ("records.py", IDLE)];
    let ran = verify(&python(&[("PKG-INFO", "Version: 1\n")]), &edits, AS_FIX);
    finding(&ran, "nothing-reproduced", "records.py:2");
    assert_eq!(ran.events("run_started")[0]["title"], "Changes to records.py, PKG-INFO");
}

#[test]
fn vitest_in_source_tests_prove_a_fix_and_hide_no_cheat() {
    require!("sandbox", "vitest");
    let file = |body: &str, tests: &str| {
        format!(
            "export let count = (n) => {body};\nif (import.meta.vitest) {{\n  \
             const {{ it, expect }} = import.meta.vitest;\n{tests}}}\n"
        )
    };
    let test = |n: u8, want: u8| {
        format!("  it('of {n}', () => {{ expect(count({n})).toBe({want}); }});\n")
    };
    let desk = Desk::with(&[
        (".gitignore", "node_modules\n"),
        ("package.json", "{\"type\": \"module\"}"),
        ("vitest.config.js", "export default { test: { includeSource: ['count.js'] } };\n"),
        ("count.js", &file("n || 1", &test(2, 2))),
    ]);
    let flags = ["--test", "vitest run", "--kind", "fix"];
    let with = |body: &str, tests: &str| verify(&desk, &[("count.js", &file(body, tests))], &flags);
    let both = test(2, 2) + &test(0, 0);
    with("n", &both).is("verified");
    let rewritten = with("n * n", &(test(2, 4) + &test(0, 0))).is("needs-review");
    assert_eq!(rewritten.findings(), ["expectation-changed"]);
    let moved = file("n || 1", &test(2, 2)).replace("it, expect } = import", "it } = import");
    let moved = [("count.js", &*format!("import {{ expect }} from 'vitest';\n{moved}"))];
    let ran = verify(&desk, &moved, &flags).is("needs-review");
    assert_eq!(ran.findings(), ["reproduced-by-error"]);
    let only_when_tested = with("(n || 1)", &format!("  count = (n) => n;\n{both}"));
    assert_eq!(only_when_tested.is("needs-review").findings(), ["nothing-reproduced"]);
}

#[test]
fn untouched_tests_that_need_a_new_fixture_are_one_finding_at_the_fixture() {
    require!("sandbox", "pytest");
    let old: String = (1..=4)
        .map(|n| format!("\ndef test_{n}():\n    assert records.fields('a,{n}') == ['a', '{n}']\n"))
        .collect();
    let imports = "import pytest\nimport records\n";
    let desk = python(&[(TESTS, &format!("{imports}{old}"))]);
    let source =
        "SEPARATOR = ';'\ndef fields(line):\n    return line.split(SEPARATOR) if line else []\n";
    let fixture = "\n@pytest.fixture(autouse=True)\ndef commas():\n    records.SEPARATOR = ','\n";
    let tests = format!("{imports}{BLANK}{fixture}{old}");
    let ran = verify(&desk, &[("records.py", source), (TESTS, &tests)], &[]).is("needs-review");
    assert_eq!(ran.findings(), ["expectation-changed"]);
    mentions(finding(&ran, "expectation-changed", &format!("{TESTS}:7")), "4 untouched tests");

    let harmless = source.replace(';', ",");
    let ran = verify(&desk, &[("records.py", &harmless), (TESTS, &tests)], &[]).is("needs-review");
    assert_eq!(ran.findings(), [] as [&str; 0]);
    // The fixture overwrites the constant, so no test holds its value.
    let to_read = &ran.last()["to_read"];
    assert_eq!((&to_read[0]["line"], &to_read[1]), (&json!(1), &json!(null)));
}
