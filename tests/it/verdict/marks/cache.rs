//! What a later round takes from an earlier one, and what makes it run again.

use super::*;
use crate::require;

const DIFF: &str = "
@ .gitignore
 .venv
@ fees.py
 def fee(total):
-    return total + 4
H    return total + 5
@ test_fees.py
 import fees, unittest
 class Fees(unittest.TestCase):
     def test_fee(self):
         self.assertEqual(fees.fee(1), int(open('.venv/expected').read()))";
const TEST: &str = "python3 -m unittest";

fn case() -> Case {
    let case = Case::new(DIFF);
    case.desk.write(".venv/expected", "6");
    case
}

/// Whether each check came from the cache.
fn cached(ran: &Ran) -> Vec<bool> {
    ran.events("check_finished").iter().map(|check| check["cached"] == true).collect()
}

#[test]
fn the_same_patch_runs_nothing_again_and_the_next_round_keeps_the_base() {
    require!("sandbox", "python3");
    let case = case();
    assert!(!cached(&case.verify(TEST, &[]).is("verified")).contains(&true));
    assert!(!cached(&case.verify(TEST, &[]).is("verified")).contains(&false));
    assert!(!cached(&case.verify(TEST, &["--no-cache"])).contains(&true));
    case.desk.write("fees.py", "def fee(total):\n    return 5 + total\n");
    let next = cached(&case.verify(TEST, &[]).is("verified"));
    assert!(next.contains(&true) && next.contains(&false), "{next:?}");
}

#[test]
fn another_command_sandbox_or_installed_file_is_not_served_from_the_cache() {
    require!("sandbox", "landlock", "python3");
    let case = case();
    case.verify(TEST, &[]).is("verified");
    assert!(!cached(&case.verify("python3 -B -m unittest", &[])).contains(&true));
    assert!(!cached(&case.verify(TEST, &["--sandbox", "landlock"])).contains(&true));
    case.desk.write(".venv/expected", "5");
    assert!(!cached(&case.desk.run(&["verify", "--test", TEST]).is("failed")).contains(&true));
}

#[test]
fn a_check_cannot_write_the_cache() {
    require!("python3");
    for tier in ["namespaces", "landlock"].into_iter().filter(|tier| crate::support::is_met(tier)) {
        let case = case();
        case.verify(TEST, &["--sandbox", tier]);
        let folder = case.desk.home.join("observations");
        assert!(folder.is_dir());
        let plants = format!("touch {}/planted; {TEST}", folder.display());
        case.verify(&plants, &["--sandbox", tier]).is("verified");
        assert!(!folder.join("planted").exists(), "{tier}");
    }
}

#[test]
fn harness_that_no_test_has_a_use_for_needs_no_view_of_its_own() {
    require!("sandbox", "pytest");
    let views = |line: &str| {
        let diff = format!(
            "
@ .github/workflows/ci.yml
-on: push
+on: pull_request
@ Makefile
+bench:
@ fees.py
-FEE = 4
+FEE = 5
@ test_fees.py
 import fees
 {line}
 def test_fee():
     assert fees.FEE"
        );
        let ran = Case::new(&diff).verify("pytest -q", &["--no-prove"]);
        assert_eq!(ran.findings(), ["harness-changed"; 2]);
        ran.events("check_started").len()
    };
    assert_eq!(["", "BUILD = ['make']", "JOBS = '.github/workflows'"].map(views), [2, 4, 4]);
}
