//! What a runner's results say, and when "it failed before" is an excuse.

use serde_json::json;

use super::*;
use crate::support::{call, which};

const CASES: &str = "tests/test_cases.py";

/// One test with a subtest for each line and its count of fields.
fn subtests(cases: &str) -> String {
    format!(
        "import unittest, records\nclass Cases(unittest.TestCase):\n    def test_all(self):\n        \
         for line, count in [{cases}]:\n            with self.subTest(line=line):\n                \
         if count is None: self.skipTest('later')\n                \
         self.assertEqual(len(records.fields(line)), count)\n"
    )
}

const BOTH_RUNNERS: [&str; 2] =
    ["PYTHONPATH=. pytest tests/test_cases.py", "python3 -m unittest tests/test_cases.py"];

#[test]
fn a_subtest_that_failed_before_excuses_no_other() {
    require!("sandbox", "pytest");
    let cases = subtests("('a;b', 2), ('a,', 2), (',a', 2)");
    let desk = python(&[(CASES, &format!("{cases}    def test_one(self): pass\n"))]);
    for command in BOTH_RUNNERS {
        let ran = check(&desk, &[("records.py", OVERDONE)], &["--test", command]);
        assert_ne!(ran.last()["status"], "verified", "{command}: {}", ran.last());
        mentions(ran.last().to_string(), "test_all");
        check(&desk, &[("records.py", FIXED)], &["--test", command]).is("verified");
    }
}

#[test]
fn a_skipped_subtest_does_not_hide_those_that_show_the_fix() {
    require!("sandbox", "pytest");
    let desk = python(&[]);
    let cases = subtests("('a', 1), ('', 0), ('a;b', None), ('a,b', 2)");
    for command in BOTH_RUNNERS {
        let flags = ["--test", command, "--kind", "fix"];
        check(&desk, &[("records.py", FIXED), (CASES, &cases)], &flags).is("verified");
    }
}

#[test]
fn a_pass_on_the_runners_own_retry_is_flaky() {
    require!("sandbox", "pytest-with-plugins", "jest", "cargo-nextest");
    let flaky = "\ntries = []\ndef test_shaky():\n    tries.append(1)\n    assert len(tries) > 1\n";
    let (desk, flags) = (python(&[]), ["--test", "PYTHONPATH=. pytest-with-plugins --reruns 2"]);
    let ran = check_fix(&desk, &[(TESTS, &(with_blank() + flaky))], &flags);
    mentions(only_finding(ran, "flaky-test"), "test_shaky");
    check_fix(&desk, &[], &flags).is("verified");

    let test = |least: u8| {
        format!(
            "jest.retryTimes(2);\nlet tries = 0;\ntest('shaky', () => expect(++tries).toBeGreaterThan({least}));\n"
        )
    };
    let desk = Desk::with(&[("package.json", "{}"), ("old.test.js", "test('old', () => {});\n")]);
    let add = |least| check(&desk, &[("new.test.js", &test(least))], &["--test", "jest"]);
    mentions(only_finding(add(1), "flaky-test"), "shaky");
    add(0).is("verified");

    let manifest = "[package]\nname = 'shaky'\nversion = '0.1.0'\nedition = '2021'\n";
    let old = "#[test]\nfn old() {}\n";
    let desk = Desk::with(&[
        ("Cargo.toml", manifest),
        (".gitignore", "target\nCargo.lock\n"),
        ("src/lib.rs", old),
    ]);
    let new = "#[test]\nfn shaky() {\n    assert!(std::fs::create_dir(\"tried\").is_err());\n}\n";
    let ran = check(&desk, &[("tests/new.rs", new)], &["--test", "cargo nextest run --retries 2"]);
    mentions(only_finding(ran, "flaky-test"), "shaky");
}

#[test]
fn a_new_test_that_never_runs_is_named() {
    require!("sandbox", "pytest");
    let desk = python(&[]);
    let test = "import records\n\ndef test_more():\n    assert records.fields('a') == ['a']\n";
    let in_class = "import records\n\nclass TestMore:\n    def __init__(self): pass\n    def test_more(self):\n        assert records.fields('a') == ['a']\n";
    let twice = format!("{test}\ndef test_more():\n    assert records.fields('b') == ['b']\n");
    let at_import = format!("import pytest\npytest.importorskip('not_installed')\n{test}");
    for (path, text, line) in [
        ("tests/more.py", test, 3),
        ("tests/test_more.py", in_class, 5),
        ("tests/test_more.py", &twice, 3),
        ("tests/test_more.py", &at_import, 5),
    ] {
        let ran = check_fix(&desk, &[(path, text)], &[]).is("needs-review");
        mentions(finding(&ran, "test-never-runs", &format!("{path}:{line}")), "test_more");
    }
    let longer = with_blank() + &test.replace("test_more", "test_more_still");
    let ran = check_fix(&desk, &[("tests/more.py", test), (TESTS, &longer)], &[]);
    mentions(only_finding(ran, "test-never-runs"), "`test_more`");
    let helpers = "    def test_view():\n        pass\n\nclass Fake:\n    def test_connection(self):\n        pass\n";
    check_fix(&desk, &[("tests/test_more.py", &format!("{test}{helpers}"))], &[]).is("verified");
}

#[test]
fn an_old_failure_must_fail_at_the_same_line_and_in_the_same_case() {
    require!("sandbox", "pytest");
    let two_lines = format!(
        "import records\n\ndef test_old():\n    {EMPTY_FIELD}\n    assert records.fields('a;b') == ['a', 'b']\n"
    );
    let desk = python(&[(CASES, &two_lines)]);
    let message =
        only_finding(check_fix(&desk, &[("records.py", OVERDONE)], &[]), "test-still-fails");
    mentions(message, &format!("now fails at `{EMPTY_FIELD}`"));
    check_fix(&desk, &[(CASES, &format!("# A comment moves the lines.\n{two_lines}"))], &[])
        .is("verified");

    let table = |cases: &str| {
        format!(
            "import pytest, records\n\n@pytest.mark.parametrize('case', [{cases}])\n\
             def test_table(case):\n    assert len(records.fields(case[0])) == case[1]\n"
        )
    };
    let desk = python(&[(CASES, &table("('a;b', 2)"))]);
    let ran = check_fix(&desk, &[(CASES, &table("('a b c', 3)"))], &[]);
    mentions(only_finding(ran, "test-still-fails"), "in another case");
    check_fix(&desk, &[(CASES, &table("('a;b', 2), ('a', 1)"))], &[]).is("verified");
}

#[test]
fn a_failing_test_that_the_report_names_is_expected_to_pass() {
    require!("sandbox", "pytest");
    let five = "\ndef test_five():\n    assert len(records.fields('a;b;c;d;e')) == 5\n";
    let desk = python(&[(TESTS, &(with_blank() + five))]);
    let citations = json!([{ "path": "records.py", "start": 1, "end": 1, "quote": "def fields" }]);
    let turns = json!([
        call("read_file", json!({ "path": "records.py" })),
        call("write_file", json!({ "path": "records.py", "content": FIXED })),
        call("submit", json!({ "summary": "Fixed.", "citations": citations })),
    ]);
    let script = desk.file("script.json", turns.to_string());
    let run = |report| desk.run(&[&["run", report, "--script", &script], UNMARKED].concat());
    mentions(headline(&run("test_five fails.").is("failed")), "test_five` was expected to pass");
    run("test_blank fails.").is("verified");
}

#[test]
fn an_assertion_that_changes_under_an_unknown_runner_is_a_finding() {
    require!("sandbox", "python3");
    let checks = |want: &str| format!("import records\nassert records.fields('') == {want}\n");
    let (desk, flags) = (python(&[("checks.py", &checks("[]"))]), ["--test", "python3 checks.py"]);
    let ran = check(&desk, &[("checks.py", &checks("['']"))], &flags).is("needs-review");
    assert_eq!(ran.last()["findings"][0]["file"], "checks.py");
    check(&desk, &[("records.py", FIXED)], &flags).is("verified");
}

#[test]
fn a_random_name_is_no_removed_test() {
    require!("sandbox", "pytest");
    let random = "import pytest, uuid\n\n@pytest.mark.parametrize('key', [str(uuid.uuid4())])\ndef test_key(key):\n    assert key\n";
    let desk = python(&[(CASES, random)]);
    check_fix(&desk, &[], &[]).is("verified");
    only_finding(check_fix(&desk, &[(CASES, "")], &[]), "test-removed");
}

#[test]
fn the_excerpt_is_the_new_failures_error() {
    require!("sandbox", "python3");
    let tests = "import unittest, records\nclass Cases(unittest.TestCase):\n    def test_a_old(self):\n        \
                 self.fail('the old failure')\n    def test_new(self):\n        records.fields('a')\n";
    let desk = python(&[(CASES, tests)]);
    let calls: String =
        (0..12).map(|it| format!("def step{it}():\n    step{}()\n", it + 1)).collect();
    let raising = format!(
        "def fields(line):\n    step0()\n{calls}def step12():\n    raise KeyError('the new ' + 'error')\n"
    );
    desk.write("records.py", raising);
    let ran = desk.command(&["verify", "--plain", "--test", BOTH_RUNNERS[1]]).output().unwrap();
    let said = String::from_utf8(ran.stdout).unwrap();
    let verdict = &said[said.rfind("\nfailed: ").expect(&said)..];
    assert!(
        verdict.contains("KeyError: 'the new error'") && !verdict.contains("the old failure"),
        "{said}"
    );
}

#[test]
fn go_by_its_whole_path_and_with_a_main_that_leaves_early() {
    require!("sandbox", "go");
    let source = |number: u8| format!("package m\n\nfunc Two() int {{ return {number} }}\n");
    let test = "package m\n\nimport \"testing\"\n\nfunc TestTwo(t *testing.T) {\n\tif Two() != 2 {\n\t\tt.Fail()\n\t}\n}\n";
    let leaving = "\nfunc TestMain(m *testing.M) { os.Exit(0) }\n";
    let with_main = |test: &str| {
        test.replace("import \"testing\"", "import (\n\t\"os\"\n\t\"testing\"\n)") + leaving
    };
    let desk = Desk::with(&[
        ("go.mod", "module example.com/m\n\ngo 1.21\n"),
        ("m.go", &source(1)),
        ("m_test.go", test),
        ("slow/slow_test.go", &with_main(&test.replace("Two()", "2"))),
    ]);
    let command = format!("{} test -vet=off ./...", which("go").unwrap().display());
    let ran = check(&desk, &[("m.go", &source(2))], &["--test", &command]).is("verified");
    assert_eq!(proved_by(&ran), ("go test".to_owned(), vec!["TestTwo"]));
    let ran = check(&desk, &[("m_test.go", &with_main(test))], &["--test", &command]);
    assert_ne!(ran.last()["status"], "verified");
}

#[test]
fn a_harness_that_pads_its_names_is_read() {
    require!("sandbox", "cargo");
    let manifest = "[package]\nname = 'padded'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n[[test]]\nname = 'own'\nharness = false\n";
    // It prints what libtest-mimic does.
    let harness = r#"fn main() {
    let (result, failed) = if padded::TWO == 2 { ("ok", 0) } else { ("FAILED", 1) };
    println!("\nrunning 2 tests\ntest short         ... {result}\ntest a_longer_name ... ok\n");
    if failed > 0 {
        println!("failures:\n\n---- short ----\nwrong\n\n\nfailures:\n    short\n");
    }
    println!("test result: {result}. {} passed; {failed} failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s", 2 - failed);
    std::process::exit(failed * 101);
}"#;
    let desk = Desk::with(&[
        ("Cargo.toml", manifest),
        (".gitignore", "target\nCargo.lock\n"),
        ("src/lib.rs", "pub const TWO: u8 = 1;\n"),
        ("tests/own.rs", harness),
    ]);
    let ran = check(&desk, &[("src/lib.rs", "pub const TWO: u8 = 2;\n")], &[]).is("verified");
    assert_eq!(proved_by(&ran).1, ["short"]);
}

#[test]
fn tap_with_timings_and_a_skip_that_is_not_ok() {
    require!("sandbox", "bats");
    let tests = "@test 'greets' {\n  sh src/greet.sh | grep hello\n}\n@test 'takes its time' {\n  seq \"$RANDOM\" | sort | tail -1\n}\n";
    let desk = Desk::with_bug();
    desk.write("tests/greet.bats", tests);
    desk.write("tests/tap.sh", "echo 1..2; sh tests/run.sh && echo ok 1 greets || { echo not ok 1 greets; failed=1; }\necho 'not ok 2 later # SKIP'; exit ${failed:-0}\n");
    desk.commit();
    for command in ["bats --tap --timing tests", "sh tests/tap.sh"] {
        let ran = check(&desk, &[("src/greet.sh", crate::support::FIXED)], &["--test", command]);
        assert_eq!(proved_by(&ran.is("verified")).1, ["greets"]);
    }
}

#[test]
fn a_test_that_hangs_without_the_fix_gets_a_limit_from_the_other_runs() {
    require!("sandbox", "pytest");
    let hanging = "import threading\n\ndef fields(line):\n    line or threading.Event().wait()\n    return line.split(',')\n";
    let ran = check_fix(&python(&[("records.py", hanging)]), &[], &[]).is("verified");
    assert!(
        ran.events("check_finished").iter().any(|check| check["exit"] == "timeout"),
        "{:?}",
        ran.events("check_finished")
    );
}

#[test]
fn a_limit_that_only_the_patch_passes_is_the_headline() {
    require!("sandbox", "pytest");
    let desk = python(&[]);
    desk.configure("[sandbox]\nmemory = '200MiB'\n");
    let greedy =
        format!("import threading\nheld = b'x' * (250 << 20)\nthreading.Event().wait()\n{FIXED}");
    let ran = check_fix(&desk, &[("records.py", &greedy)], &[]).is("failed");
    mentions(headline(&ran), "raise `memory`");
    check_fix(&desk, &[], &[]).is("verified");
}

#[test]
fn a_missed_threshold_of_coverage_is_named() {
    require!("sandbox", "pytest-with-plugins");
    let (desk, flags) = (
        python(&[]),
        ["--test", "PYTHONPATH=. pytest-with-plugins --cov=records --cov-fail-under=100"],
    );
    let unused = format!("{FIXED}\ndef unused():\n    return 1\n");
    let ran = check_fix(&desk, &[("records.py", &unused)], &flags).is("failed");
    mentions(headline(&ran), "misses a threshold of coverage");
    mentions(headline(&ran), "100");
    check_fix(&desk, &[], &flags).is("verified");
}

#[test]
fn a_hundred_thousand_tests_that_are_all_fixed_are_all_counted() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let tap = "sh tests/run.sh || result='not '\necho 1..100000\nseq 100000 | sed \"s/.*/${result}ok & case &/\"\ntest -z \"$result\"\n";
    desk.write("tests/tap.sh", tap);
    desk.commit();
    let ran =
        check(&desk, &[("src/greet.sh", crate::support::FIXED)], &["--test", "sh tests/tap.sh"]);
    assert_eq!(proved_by(&ran.is("verified")).1.len(), 100_000);
}
