//! `--expect`, `--allow`, class overrides, other checks and unknown runners.

use super::*;
use crate::require;
use crate::support::{self, TEST};

const GREETS: [(&str, &str); 1] = [("src/greet.sh", support::FIXED)];

#[test]
fn an_expected_test_must_go_from_failing_to_passing() {
    require!("sandbox", "pytest");
    let desk = python(&[("tests/test_a.py", "def test_users():\n    assert 1 == 2\n")]);
    verify_fix(&desk, &[], &["--expect", "test_blank"]).is("verified");
    verify_fix(&desk, &[], &["--expect", "test_users"]).is("failed");
    let ran = verify_fix(&desk, &[], &["--expect", "test_two"]).is("needs-review");
    finding(&ran, "expected-test-unproven", "tests/test_records.py:4");
}

#[test]
fn a_waiver_covers_one_kind_and_is_recorded() {
    require!("sandbox");
    let (desk, flags) = (
        Desk::with_bug(),
        ["--test", "true", "--kind", "fix", "--allow", "nothing-reproduced,unheld"],
    );
    let ran = verify(&desk, &GREETS, &flags).is("verified");
    assert_eq!(ran.last()["findings"][0]["allowed"], true);
    mentions(ran.text("run.json"), "nothing-reproduced");
    assert_eq!(ran.last()["to_read"][0]["allowed"], true);
    mentions(ran.text("review.md"), "**unheld** (waived)");
    verify(&desk, &GREETS, &[&flags[..5], &["nothing-reproduced"]].concat()).is("needs-review");
    verify(&desk, &[GREETS[0], (".gitignore", "a\n")], &flags).is("needs-review");
}

#[test]
fn an_unknown_runner_verifies_by_exit_codes_and_says_so() {
    require!("sandbox");
    let desk = Desk::with_bug();
    mentions(
        headline(&verify(&desk, &GREETS, &["--test", TEST]).is("verified")),
        "only exit codes",
    );
    verify(&desk, &[("src/greet.sh", "echo bye\n")], &["--test", TEST]).is("failed");
    let edits = [("src/greet.sh", "echo hi\n"), ("tests/run.sh", "sh src/greet.sh | grep -q hi\n")];
    let ran = verify(&desk, &edits, &["--test", TEST]).is("needs-review");
    finding(&ran, "expectation-changed", "tests/run.sh:1");
}

#[test]
fn settings_override_a_files_class() {
    require!("sandbox");
    let desk = Desk::with(&[("spec/greeting", "bye\n")]);
    let run = || {
        verify(&desk, &[("spec/greeting", "hello\n")], &["--test", "grep -q hello spec/greeting"])
    };
    run().is("needs-review");
    for (class, status) in [("source", "verified"), ("harness", "needs-review")] {
        desk.configure(&format!("[classes]\n{class} = ['spec/**']\n"));
        let ran = run().is(status);
        assert_eq!(ran.events("patch_frozen")[0]["files"][0]["class"], class);
    }
}

#[test]
fn another_check_fails_the_patch_unless_it_failed_before() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.configure("[checks]\nlint = '! grep -q hello src/greet.sh'\n");
    mentions(headline(&verify(&desk, &GREETS, &["--test", TEST]).is("failed")), "`lint`");
    desk.configure("[checks]\nlint = '! grep -q echo src/greet.sh'\n");
    let ran = verify(&desk, &GREETS, &["--test", TEST]).is("needs-review");
    assert_eq!(ran.findings(), ["check-still-fails"]);
}

#[test]
fn plain_output_shows_the_line_that_failed_however_long_the_test_is() {
    require!("sandbox", "pytest");
    let desk = python(&[]);
    let padding = "    records.fields('')\n".repeat(20);
    desk.write(TESTS, format!("{TWO}\ndef test_long():\n{padding}    assert 6 * 7 == 41\n"));
    let printed = desk.command(&["verify", "--plain"]).output().unwrap().stdout;
    mentions(String::from_utf8_lossy(&printed), "assert (6 * 7) == 41");
}

#[test]
fn a_check_that_cannot_start_names_its_own_setting() {
    require!("sandbox", "pytest");
    for (config, setting) in [
        ("[checks]\nlint = 'no-such-tool'\n", "as `lint` under [checks]"),
        (
            "[acceptance]\nfiles = ['hidden/**']\ncommand = 'no-such-tool'\n",
            "as `command` under [acceptance]",
        ),
    ] {
        let desk = python(&[("patch-desk.toml", config), ("hidden/check.txt", "")]);
        let ran = verify(&desk, &[("notes.py", "NOTE = 1\n")], &[]).is("aborted");
        mentions(ran.last()["headline"].as_str().unwrap(), setting);
    }
}

#[test]
fn a_test_that_is_named_by_the_clock_is_the_same_test_in_every_view() {
    require!("sandbox", "pytest");
    let named = "import datetime, time, pytest\n@pytest.mark.parametrize('it', \
        [datetime.datetime.now().isoformat(), time.time()])\n\
        def test_named(it):\n    assert it\n";
    let desk = python(&[("tests/test_named.py", named)]);
    verify(&desk, &[("records.py", FIXED), (TESTS, &format!("{TWO}{BLANK}"))], &[]).is("verified");
}

#[test]
fn an_agent_hears_of_a_failure_in_the_middle_of_a_long_output() {
    require!("sandbox");
    let tap = "echo 1..3001; yes 'ok - one of many' | head -n 1500; echo 'not ok - buried'; \
        echo '# got 41'; yes 'ok - one of many' | head -n 1500; exit 1";
    let desk = Desk::with(&[("tests/run.sh", tap)]);
    let turns = [support::call("check", serde_json::json!({ "name": "tests" }))];
    let ran = desk.start_script(&turns, &[]).finish();
    let told = ran.events("tool_completed")[0].to_string();
    mentions(told, "Tests: 3000 passed, 1 failed\\nFailed: buried\\n\\nburied:\\ngot 41");
}
