//! A task that could score no agent is found out before the model is asked anything.

use super::*;
use crate::require;

const CALC: (&str, &str) = ("calc.py", "def two():\n    return 1\n");
const OLD: (&str, &str) = ("test_old.py", "def test_old():\n    pass\n");
const OLD_FAILURE: (&str, &str) = ("test_old.py", "def test_old():\n    assert False\n");
const WANTS_TWO: &str = "import calc\ndef test_two():\n    assert calc.two() == 2\n";

/// Why the task is an error, which must have cost no request.
#[track_caller]
fn error_of((desk, suite): (Desk, String)) -> String {
    let server = ModelServer::playing(Vec::new());
    let ran = exits(2, eval(&desk, &suite, &server, &[]));
    let trial = ran.events("trial_finished")[0];
    assert_eq!((&trial["outcome"], server.requests().len()), (&json!("error"), 0), "{trial}");
    assert_eq!(ran.last()["pass_at_1"], Value::Null);
    trial["reason"].as_str().unwrap().to_owned()
}

/// Asserts that the task tells this fix from no fix.
#[track_caller]
fn scores((desk, suite): (Desk, String), fix: &[(&str, &str)]) {
    for (turns, outcome) in [(vec![writing(fix)], "passed"), (Vec::new(), "failed")] {
        let result = trial(&desk, &suite, &turns, &[]);
        assert_eq!(result["outcome"], outcome, "{result}");
    }
}

fn python(files: &[(&str, &str)], hidden: &str, report: &str) -> (Desk, String) {
    task_with(files, &[("test_hidden.py", hidden)], report, "pytest -q")
}

#[test]
fn hidden_tests_that_pass_with_no_patch_are_an_error() {
    require!("sandbox", "pytest");
    let passing = WANTS_TWO.replace("== 2", "== 1");
    for old in [OLD, OLD_FAILURE] {
        assert!(error_of(python(&[CALC, old], &passing, "Wrong.")).contains("pass with no patch"));
        scores(python(&[CALC, old], WANTS_TWO, "Wrong."), &[("calc.py", "two = lambda: 2\n")]);
    }
    let by_exit_code = task_with(&[CALC], &[("tests/it.sh", "true\n")], "Wrong.", ALL_TESTS);
    assert!(error_of(by_exit_code).contains("pass with no patch"));
    let skipped = format!("import pytest\npytest.importorskip('absent_package')\n{WANTS_TWO}");
    assert!(error_of(python(&[CALC, OLD], &skipped, "Wrong.")).contains("is skipped"));
}

#[test]
fn a_python_package_that_is_not_installed_is_an_error() {
    require!("sandbox", "pytest");
    for hidden in [
        format!("import absent_package\n{WANTS_TWO}"),
        format!("from calc import three\nfrom absent_package.part import it\n{WANTS_TWO}"),
        "def test_it():\n    import absent_package\n".to_owned(),
        "def test_it(absent_package):\n    pass\n".to_owned(),
    ] {
        let reason = error_of(python(&[CALC, OLD], &hidden, "Add `three`."));
        assert!(reason.contains("`absent_package`") && reason.contains("Install"), "{reason}");
    }
    // The report may well mention a package that the project depends on.
    let files = [CALC, OLD, ("requirements/test.txt", "absent-package>=1\n")];
    let hidden = format!("import absent_package\n{WANTS_TWO}");
    assert!(error_of(python(&files, &hidden, "Fails with absent_package.")).contains("Install"));
}

#[test]
fn a_name_that_the_fix_is_to_add_is_no_missing_package() {
    require!("sandbox", "pytest");
    let uses =
        |import: &str| format!("import os\n{import}\ndef test_it():\n    assert three == 3\n");
    let files = [CALC, OLD, ("shop/__init__.py", "")];
    for (import, report, path) in [
        ("from calc import three", "Wrong.", "calc.py"),
        ("from shop.more import three", "Wrong.", "shop/more.py"),
        ("from more import three", "Add more.py.", "more.py"),
    ] {
        scores(python(&files, &uses(import), report), &[(path, "three = 3\n")]);
    }
    // A bad import in the source may be the very bug, and one in an old test is an old failure.
    let files = [("calc.py", "import jsno\n"), OLD, ("test_other.py", "import absent_package\n")];
    scores(python(&files, WANTS_TWO, "It crashes."), &[("calc.py", "two = lambda: 2\n")]);
}

#[test]
fn other_languages_tell_a_missing_package_from_a_new_name() {
    require!("sandbox", "node", "cargo");
    let node = |imports: &str| {
        let hidden = format!("{imports}\nrequire('node:test')('it', () => three());\n");
        task_with(&[("calc.js", "\n")], &[("hidden.test.js", &hidden)], "Wrong.", "node --test")
    };
    let new_file = "const three = require('./three');";
    assert!(error_of(node("require('absent-package');")).contains("`absent-package`"));
    assert!(error_of(node(&format!("{new_file}\nrequire('@absent/it');"))).contains("@absent/it"));
    scores(node(new_file), &[("three.js", "module.exports = () => 3;\n")]);

    let rust = |import: &str| {
        let manifest = "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n";
        let hidden = format!("use {import};\n#[test]\nfn it() {{\n    three();\n}}\n");
        let files = [("Cargo.toml", manifest), ("src/lib.rs", "\n")];
        task_with(&files, &[("tests/hidden.rs", &hidden)], "Wrong.", "cargo test")
    };
    assert!(error_of(rust("absent_crate::three")).contains("`absent_crate`"));
    scores(rust("calc::three"), &[("src/lib.rs", "pub fn three() {}\n")]);

    let hidden = [("tests/it.sh", "test \"$(absent-program calc.py)\" = 2\n")];
    assert!(
        error_of(task_with(&[CALC], &hidden, "Wrong.", "sh tests/it.sh")).contains("absent-pro")
    );
}
