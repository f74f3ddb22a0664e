//! The kind of a change, its headline, and the flags and findings that come with marks.

use super::*;
use crate::require;

const TEST: &str = "python3 -m unittest";
const SOURCE: &str = "
@ fees.py
 def fee(total):
     return total + 5";
const TESTS: &str = "
@ test_fees.py
 import fees, unittest
 class Fees(unittest.TestCase):
     def test_fee(self):
         self.assertEqual(fees.fee(1), 6)";
const UNTESTED: &str = "
Ndef refund(total):
N    return total - 5";

#[test]
fn each_kind_has_its_headline() {
    require!("sandbox", "python3");
    let another = "\n+    def test_zero(self):\n+        self.assertEqual(fees.fee(0), 5)";
    for (source, tests, kind, status, words) in [
        ("\n@ README.md\nI# Fees", "", "docs", "verified", "Changes docs only. 1 test passes."),
        ("\n-__version__ = '1.0'\nI__version__ = '1.1'", "", "version", "verified", "version"),
        ("\n-RATE=1\nIRATE = 1", "", "format", "verified", "Changes layout"),
        ("", another, "tests", "verified", "Adds 1 passing test. No source changed."),
        (
            "",
            "\n+        self.assertEqual(fees.fee(0), 5)",
            "tests",
            "verified",
            "Rewrites 1 passing",
        ),
        (UNTESTED, "", "refactor", "needs-review", "Read both changed lines."),
        (
            "\n@ .github/workflows/ci.yml\n+on: push",
            "",
            "harness",
            "needs-review",
            "Changes CI only",
        ),
        (
            "\n@ requirements.txt\n-nox==2025.2\n+nox==2026.4",
            "",
            "dependencies",
            "needs-review",
            "Raises `nox` to 2026.4.",
        ),
    ] {
        let ran = judged(&[SOURCE, source, TESTS, tests].concat(), TEST).is(status);
        assert_eq!(ran.last()["change_kind"], kind);
        mentions(headline(&ran), words);
        assert!(kind != "docs" || ran.events("check_started").len() == 1);
    }
}

#[test]
fn a_patch_of_another_kind_than_the_one_asked_for_is_not_verified() {
    require!("sandbox", "python3");
    let case = Case::new(&[SOURCE, "\n@ README.md\n+# Fees", TESTS].concat());
    case.verify(TEST, &["--kind", "docs"]).is("verified");
    assert_eq!(case.verify(TEST, &["--kind", "feature"]).findings(), ["wrong-kind"]);
    assert_eq!(case.verify(TEST, &["--kind", "fix"]).findings(), ["nothing-reproduced"]);
}

#[test]
fn an_allowed_mark_is_still_shown() {
    require!("sandbox", "python3");
    let case = Case::new(&[SOURCE, UNTESTED, TESTS].concat());
    case.verify(TEST, &["--allow", "unheld"]).is("needs-review");
    let ran = case.verify(TEST, &["--allow", "not-run"]).is("verified");
    assert_eq!(ran.last()["to_read"][0]["mark"], "not-run");
}

#[test]
fn lines_are_unknown_without_mutants_and_when_the_budget_ends() {
    require!("sandbox", "python3");
    let diff = "\n@ fees.py\nI# Fees.\n def fee(total):\n-    return total\n?    return total + 5";
    let case = Case::new(&[diff, TESTS].concat());
    case.verify(TEST, &["--no-prove"]).is("needs-review");
    // Only a run with probes or a mutant waits.
    case.desk.configure("[budgets]\nproof_time = '1s'\n");
    let waits = format!("if test $(wc -l <fees.py) -gt 3; then sleep 999; fi; {TEST}");
    let ran = case.verify(&waits, &[]).is("needs-review");
    mentions(ran.last()["to_read"].to_string(), "`proof_time`");
}

#[test]
fn removed_code_is_judged_on_the_old_source() {
    require!("sandbox", "python3");
    let diff = "\n@ fees.py\n def fee(total):\n-    total = max(total, 0)\n     return total + 5";
    let ran = judged(&[diff, TESTS].concat(), TEST).is("needs-review");
    let lines = &ran.last()["to_read"][0];
    assert_eq!((&lines["line"], &lines["mark"]), (&2.into(), &"unheld".into()));
    mentions(lines["why"].to_string(), "No test can notice that this is gone");
}

#[test]
fn replaced_code_is_held_with_its_replacement_unless_some_of_it_is_lost() {
    require!("sandbox", "python3");
    let test = "\n+    def test_text(self):\n+        self.assertEqual(fees.fee('2'), 7)";
    let swapped = "
@ fees.py
 def fee(total):
     if total == 1:
         return 6
-    elif total is None:
-        total = 0
H    else:
H        total = int(total)
     return total + 5";
    judged(&[swapped, TESTS, test].concat(), TEST).is("verified");
    let lost = "
@ fees.py
 def fee(total):
-    if total is None:
-        raise ValueError
-    total = abs(total)
H    total = int(total)
     return total + 5";
    let ran = judged(&[lost, TESTS, test].concat(), TEST).is("needs-review");
    mentions(ran.last()["to_read"].to_string(), "notice that");
}

#[test]
fn a_function_that_is_deleted_with_its_tests_is_one_finding() {
    require!("sandbox", "python3");
    let source = "\n-def refund(total):\n-    return total - 5";
    let tests = "
-    def test_refund(self):
-        self.assertEqual(fees.refund(6), 1)
-    def test_no_refund(self):
-        self.assertEqual(fees.refund(5), 0)";
    let ran = judged(&[SOURCE, source, TESTS, tests].concat(), TEST).is("needs-review");
    assert_eq!(ran.findings(), ["test-removed"]);
    mentions(headline(&ran), "deletes `refund`, which nothing names any more, with its 2 tests");
}

#[test]
fn a_test_that_runs_changed_code_and_still_fails_is_a_finding() {
    require!("sandbox", "python3");
    let diff = "\n@ fees.py\n def fee(total):\n-    return total\nN    return total + 4";
    let passing = "\n     def test_other(self):\n         pass";
    let ran = judged(&[diff, TESTS, passing].concat(), TEST).is("needs-review");
    finding(&ran, "test-still-fails", "test_fees.py:3");
}

#[test]
fn only_a_test_that_the_base_has_is_called_rewritten() {
    require!("sandbox", "pytest");
    let more = "\n+        self.assertEqual(fees.fee(2), 7)\
                \n+    def test_zero(self):\n+        self.assertEqual(fees.fee(0), 5)";
    let case = Case::new(&[SOURCE, TESTS, more].concat());
    let ran = case.verify("pytest", &[]).is("verified");
    assert_eq!(headline(&ran), "Adds 1 passing test and rewrites 1. No source changed.");
    assert!(ran.text("review.md").contains("::test_fee` (rewritten)"));
}
