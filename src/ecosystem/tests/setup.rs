//! Tells checks that cannot start from checks that fail.

use super::*;

fn cause(files: &[(&'static str, &'static str)], command: &str) -> Option<String> {
    let run = Project::new(files).run(command);
    diagnose(&run.exit, &run.output, &run.report, &["config/.env".to_owned()], "with `--test`")
}

#[track_caller]
fn assert_names(cause: Option<String>, words: &[&str]) {
    let cause = cause.unwrap();
    assert!(words.iter().all(|word| cause.contains(word)), "{cause}");
}

const EMPTY: &[(&str, &str)] = &[("README", "")];

#[test]
fn a_missing_program_is_named() {
    need!("make", "npm", "python3", "bash");
    let words = ["`no-such-tool`", "--test", "[sandbox] mounts"];
    assert_names(cause(EMPTY, "no-such-tool -q"), &words);
    assert_names(cause(EMPTY, "bash -c no-such-tool"), &words);
    assert_names(cause(EMPTY, "env no-such-tool"), &words);
    assert_names(cause(EMPTY, "cargo no-such-tool"), &words);
    assert_names(cause(&[("Makefile", "test:\n\tno-such-tool\n")], "make test"), &words);
    let script = [("package.json", r#"{"scripts": {"test": "no-such-tool"}}"#)];
    assert_names(cause(&script, "npm test"), &["`no-such-tool`", "packages installed"]);
    assert_names(cause(EMPTY, ".venv/bin/python -m pytest"), &["`.venv/bin/python`"]);
    assert_names(cause(EMPTY, "python3 -m no_runner"), &["no module `no_runner`"]);
    let refused = Exit::NotStarted("no such file".to_owned());
    assert_names(
        diagnose(&refused, "", &Report::default(), &[], "with `--test`"),
        &["no such file", "--test"],
    );
}

#[test]
fn a_missing_script_target_or_project_is_named() {
    need!("make", "npm", "yarn", "go");
    assert_names(cause(&[("package.json", "{}")], "npm test"), &["no `test` script", "--test"]);
    assert_names(cause(&[("package.json", "{}")], "yarn --offline unit"), &["no `unit` script"]);
    assert_names(cause(&[("Makefile", "all:\n")], "make test"), &["no `test` target"]);
    assert_names(cause(EMPTY, "cargo test"), &["no project"]);
    assert_names(cause(EMPTY, "go test ./..."), &["no project"]);
}

#[test]
fn dependencies_that_are_not_installed_are_named() {
    need!("pytest", "node", "go");
    let test = ("test_a.py", "import absent_lib\n");
    let declared = [test, ("requirements.txt", "Absent-Lib>=2\n")];
    assert_names(cause(&declared, "pytest"), &["`absent_lib`", "[sandbox] env"]);
    assert_eq!(cause(&[test], "pytest"), None, "the missing module may be the bug");

    let manifest = ("package.json", r#"{"dependencies": {"@a/b": "1"}}"#);
    let node = [manifest, ("a.test.js", "require('@a/b/c')")];
    assert_names(cause(&node, "node --test"), &["`@a/b`"]);

    let manifest = "[package]\nname = 'a'\n[dependencies]\nnever-fetched-here = '1'\n";
    let rust = [("Cargo.toml", manifest), ("src/lib.rs", "")];
    assert_names(cause(&rust, "cargo test --offline"), &["[sandbox] network = true"]);

    let module = ("go.mod", "module m\ngo 1.21\nrequire example.test/dep v1.0.0\n");
    let go = [module, ("a_test.go", "package a\nimport _ \"example.test/dep\"\n")];
    assert_names(cause(&go, "go test -mod=mod"), &["[sandbox] network = true"]);
}

#[test]
fn ordinary_failures_have_no_diagnosis() {
    need!("pytest", "node");
    let calls_missing_tool = "import os\ndef test_a(): assert os.system('no-such-tool') == 0\n";
    assert_eq!(cause(&[("test_a.py", calls_missing_tool)], "pytest"), None);
    assert_eq!(cause(&[("test_a.py", "def (:\n")], "pytest"), None);
    assert_eq!(cause(&[("a.js", "require('./helper')")], "node a.js"), None);
    assert_eq!(cause(EMPTY, "no-such-tool; exit 1"), None);
}

#[test]
fn an_unknown_runner_still_shows_a_build_error() {
    let run = Project::new(&[("a.c", "int main() { return x; }")]).run("cc a.c && ./a.out");
    assert!(run.report.build_failed && run.report.runner.is_none());
    let report = Project::new(EMPTY).run("echo ok; exit 1").report;
    assert!(!report.build_failed && report.runner.is_none() && report.tests.is_empty());
}

#[test]
fn hints_need_a_complaint_about_what_was_withheld() {
    let hidden = [".env".to_owned()];
    let offline = "socket.gaierror: [Errno -3] Temporary failure in name resolution";
    assert_names(hint(offline, &[]), &["[sandbox] network = true"]);
    assert_names(hint("ENOENT: no such file or directory, open '/r/.env'", &hidden), &["secrets"]);
    for output in ["process.env.KEY is missing", ".env.example not found", "loaded .env"] {
        assert_eq!(hint(output, &hidden), None, "{output}");
    }
}
