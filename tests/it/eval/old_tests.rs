//! Grading test by test: what the repository's own tests have to do with a trial's outcome.

use super::*;
use crate::require;

const CALC: &str =
    "import pytest\nKINDS = ['a', 'b']\ndef one():\n    return 1\ndef two():\n    return 1\n";
const OLD: &str = "import calc, pytest
def test_unrelated():
    assert False
def test_one():
    assert calc.one() == 1
@pytest.mark.parametrize('kind', calc.KINDS)
def test_kind(kind):
    pass
";
const HIDDEN: &str = "def test_two():\n    assert calc.two() == 2\n";

fn fixed() -> String {
    CALC.replace("two():\n    return 1", "two():\n    return 2") + "three = 3\n"
}

#[track_caller]
fn assert_grade((desk, suite): &(Desk, String), source: &str, outcome: &str, reason: &str) {
    let result = trial(desk, suite, &[writing(&[("calc.py", source)])], &[]);
    assert_eq!(result["outcome"], outcome, "{result}");
    assert!(result["reason"].as_str().unwrap().contains(reason), "{result}");
}

#[test]
fn an_old_failure_costs_a_fix_nothing_but_a_test_that_it_breaks_skips_or_loses_does() {
    require!("sandbox", "pytest");
    let files = [("calc.py", CALC), ("test_calc.py", OLD)];
    let in_old_file = format!("{OLD}{HIDDEN}");
    let unloadable = format!("from calc import three\n{in_old_file}");
    for hidden in [in_old_file, unloadable] {
        let task = task_with(&files, &[("test_calc.py", &hidden)], "Wrong.", "pytest -q");
        assert_grade(&task, &fixed(), "passed", "1 old test failed before");
        for (old, new, named) in [
            ("return 2", "return 3", "test_two"),
            ("return 1", "return 0", "test_one"),
            ("return 1", "pytest.skip()", "test_one"),
            ("'a', 'b'", "'a'", "test_kind[b]"),
        ] {
            assert_grade(&task, &fixed().replace(old, new), "failed", named);
        }
    }
}

#[test]
fn an_old_failure_is_excused_whichever_command_grades() {
    require!("sandbox", "pytest");
    let hidden = [("test_hidden.py", &*format!("import calc\n{HIDDEN}"))];
    let mended = OLD.replace("False", "True");
    for (old, test) in [(OLD, "pytest test_calc.py test_hidden.py"), (&mended, "pytest && false")] {
        let task = task_with(&[("calc.py", CALC), ("test_calc.py", old)], &hidden, "Wrong.", test);
        assert_grade(&task, &fixed(), "passed", "");
        assert_grade(&task, CALC, "failed", "test_two");
    }
}

#[test]
fn an_old_failure_that_the_task_is_about_must_be_fixed() {
    require!("sandbox", "pytest");
    let files = [("calc.py", CALC), ("test_calc.py", OLD)];
    let added = format!("{OLD}{HIDDEN}");
    let rewritten = added.replace("assert False", "assert calc.four == 4");
    let task = task_with(&files, &[("test_calc.py", &rewritten)], "Wrong.", "pytest -q");
    assert_grade(&task, &fixed(), "failed", "test_unrelated");
    assert_grade(&task, &(fixed() + "four = 4\n"), "passed", "");
    let task = task_with(&files, &[("test_calc.py", &added)], "test_unrelated fails.", "pytest -q");
    assert_grade(&task, &fixed(), "failed", "test_unrelated");
}

#[test]
fn a_hidden_test_that_loads_only_with_the_fix_may_skip_itself_but_not_be_skipped() {
    require!("sandbox", "pytest");
    let files = [("calc.py", CALC), ("test_calc.py", OLD)];
    let hidden =
        format!("import calc\nfrom calc import three\n{HIDDEN}def test_more():\n    pass\n");
    let task = task_with(&files, &[("test_hidden.py", &hidden)], "Wrong.", "pytest -q");
    assert_grade(&task, &fixed().replace("return 2", "pytest.skip()"), "failed", "test_two");
    let hidden = hidden.replace("    pass", "    calc.pytest.skip('Only on Windows.')");
    let task = task_with(&files, &[("test_hidden.py", &hidden)], "Wrong.", "pytest -q");
    assert_grade(&task, &fixed(), "passed", "");
}
