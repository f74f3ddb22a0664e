//! The project's whole gate: every step of a command, its linters, and the packages that depend on
//! a changed one.

use serde_json::json;

use super::*;

const OLD_FAILURE: (&str, &str) = ("tests/test_old.py", "def test_old():\n    assert 1 == 2\n");

#[test]
fn an_old_failure_hides_no_later_step() {
    require!("sandbox", "pytest", "make");
    let desk = python(&[
        OLD_FAILURE,
        ("smoke.py", &format!("import records\n{EMPTY_FIELD}\n")),
        ("Makefile", "test:\n\tPYTHONPATH=. pytest\n\tpython3 smoke.py\n"),
        ("test.sh", "PYTHONPATH=. pytest && python3 smoke.py\n"),
    ]);
    for command in ["PYTHONPATH=. pytest && python3 smoke.py", "make test", "sh test.sh"] {
        let ran = check_fix(&desk, &[("records.py", OVERDONE)], &["--test", command]).is("failed");
        mentions(headline(&ran), "`python3 smoke.py`");
        check_fix(&desk, &[], &["--test", command]).is("verified");
    }
}

#[test]
fn a_second_runner_after_an_old_failure_reports_its_tests() {
    require!("sandbox", "pytest");
    let more = format!("import records\ndef test_empty():\n    {EMPTY_FIELD}\n");
    let desk = python(&[OLD_FAILURE, ("more/test_more.py", &more)]);
    let flags = ["--test", "export PYTHONPATH=.; pytest tests && pytest more"];
    let ran = check_fix(&desk, &[("records.py", OVERDONE)], &flags).is("failed");
    mentions(headline(&ran), "test_empty");
    check_fix(&desk, &[], &flags).is("verified");
}

#[test]
fn the_scripts_that_lint_and_check_types_are_checks() {
    require!("sandbox", "node", "pnpm");
    let scripts = json!({
        "test": "pnpm lint && node --test",
        "lint": "! grep -n 'var ' count.js old.js",
        "typecheck": "node --check loose.js",
        "format": "echo rewritten > count.js",
    });
    let desk = Desk::with(&[
        ("package.json", &json!({ "scripts": scripts }).to_string()),
        ("pnpm-lock.yaml", "lockfileVersion: '9.0'\n"),
        ("count.js", NODE_BUG),
        ("old.js", "var old;\n"),
        ("loose.js", "let loose;\n"),
        ("count.test.js", &node_tests("./count", &[("a", 1)])),
    ]);
    let tests = node_tests("./count", &[("a", 1), ("", 0)]);
    let fix = |more: &[(&str, &str)]| {
        check(&desk, &[&[("count.js", NODE_FIX), ("count.test.js", &tests)], more].concat(), &[])
    };
    // The linter's old complaint neither blocks the patch nor keeps the tests from running.
    let ran = fix(&[]).is("verified");
    assert_eq!(proved_by(&ran).1.len(), 1);
    let ran = fix(&[("count.js", &format!("var unused;\n{NODE_FIX}"))]);
    mentions(only_finding(ran, "check-still-fails"), "now also says: count.js:1:var unused;");
    mentions(headline(&fix(&[("loose.js", "let loose = ;\n")]).is("failed")), "`typecheck`");

    assert_eq!(desk.run(&["init"]).code, 0);
    let config = desk.read("patch-desk.toml");
    assert!(config.contains("\nlint = ") && config.contains("\ntypecheck = "), "{config}");
    assert!(!config.contains("format"), "{config}");
}

#[test]
fn a_make_target_that_the_tests_need_is_a_check() {
    require!("sandbox", "pytest", "make");
    let makefile = "test: lint\n\tPYTHONPATH=. pytest\nlint:\n\t! grep -n TODO records.py\n";
    let desk = python(&[("Makefile", makefile)]);
    let ran = check_fix(&desk, &[("records.py", &format!("# TODO\n{FIXED}"))], &[]).is("failed");
    mentions(headline(&ran), "`lint`");
    check_fix(&desk, &[], &[]).is("verified");
}

#[test]
fn a_package_that_depends_on_the_changed_one_is_tested() {
    require!("sandbox", "node", "npm");
    let manifest =
        |name: &str| json!({ "name": name, "scripts": { "test": "node --test" } }).to_string();
    let desk = Desk::with(&[
        ("lib/package.json", &manifest("lib")),
        ("lib/index.js", NODE_BUG),
        ("lib/index.test.js", &node_tests("./index", &[("a", 1)])),
        ("app/package.json", &manifest("app")),
        ("app/app.test.js", &node_tests("../lib", &[("a,", 2)])),
        ("apart/package.json", &manifest("apart")),
        ("apart/apart.test.js", "throw new Error('not needed');\n"),
    ]);
    let tests = node_tests("./index", &[("a", 1), ("", 0)]);
    let fix =
        |source| check(&desk, &[("lib/index.js", source), ("lib/index.test.js", &tests)], &[]);
    let overdone = "exports.count = (line) => line.split(',').filter(Boolean).length;\n";
    mentions(headline(&fix(overdone).is("failed")), "app");
    let ran = fix(NODE_FIX).is("verified");
    assert!(!json!(ran.lines).to_string().contains("not needed"));
}
