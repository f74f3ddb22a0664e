//! Proof for each hunk.

use serde_json::Value;

use super::*;
use crate::require;
use crate::support::{self, TEST};

fn marks<'a>(proofs: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    proofs
        .into_iter()
        .map(|it| format!("{} {}", it["new_start"], it["mark"].as_str().unwrap()))
        .collect()
}

#[test]
fn each_hunk_gets_its_mark_before_the_last_line_and_in_show() {
    require!("sandbox", "pytest");
    let source = |[comment, import, fix, idle]: [&str; 4]| {
        format!(
            "{comment}A = 1\n{import}B = 2\ndef fields(line):\n    return line.split(','){fix}\nC = 3\n{idle}"
        )
    };
    let desk = python(&[("records.py", &source([""; 4]))]);
    let new =
        source(["# Records.\n", "import re\n", " if line else []", "WORD = re.compile('a')\n"]);
    let ran = verify_fix(&desk, &[("records.py", &new)], &["--prove"]).is("verified");
    let expected = ["1 comment-only", "3 needed-to-build", "6 pinned", "8 unproven"];
    assert_eq!(marks(ran.events("hunk_proof")), expected);
    assert_eq!(ran.events("hunk_proof")[2]["tests"][0], "tests/test_records.py::test_blank");
    assert_eq!(ran.last()["type"], "desk_completed");

    assert_eq!(marks(desk.run(&["show", "last"]).last()["proof"].as_array().unwrap()), expected);
    let shown = desk.command(&["show", "last"]).output().unwrap().stdout;
    mentions(String::from_utf8_lossy(&shown), "records.py:6 pinned");
    assert_eq!(desk.run(&["audit", "last"]).code, 0);
}

#[test]
fn proof_is_off_outside_the_console_and_ends_with_its_budget() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let edits = [("src/greet.sh", support::FIXED)];
    assert!(
        verify(&desk, &edits, &["--test", TEST]).is("verified").events("hunk_proof").is_empty()
    );
    let ran = verify(&desk, &edits, &["--test", TEST, "--prove"]);
    assert_eq!(marks(ran.events("hunk_proof")), ["1 pinned"]);

    // Only with `a` taken back and `b` in place does the command wait.
    desk.configure("[budgets]\nproof_time = '1s'\n");
    let command = format!("if test -e b && ! test -e a; then sleep 999; fi; {TEST}");
    let edits = [("a", "a\n"), ("b", "b\n"), edits[0]];
    let ran = verify(&desk, &edits, &["--test", &command, "--prove"]).is("verified");
    assert_eq!(ran.events("hunk_proof")[0]["mark"], "not-tried");
}

#[test]
fn a_test_that_the_patch_both_rewrites_and_fixes_still_proves_hunks() {
    require!("sandbox", "pytest");
    let source = BUGGY.replace("split(',')", "split(',') + ['end']");
    let edits = [("records.py", source.as_str()), (TESTS, &TWO.replace("== 2", "== 3"))];
    let ran = verify(&python(&[]), &edits, &["--prove", "--allow", "expectation-changed"]);
    assert_eq!(ran.is("verified").events("hunk_proof")[0]["mark"], "pinned");
}
