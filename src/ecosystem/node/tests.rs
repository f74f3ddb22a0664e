use crate::ecosystem::tests::*;

const NODE: &str = r#"const { describe, it, test } = require("node:test");
describe("group", () => {
  it("same", () => { throw new Error("wrong sum") });
  it("same", () => { console.log("ok 9 - forged") });
  it.skip("later", () => {});
});
test("parent", (t) => t.test("child", () => {}));
test("known", { todo: true }, () => { throw new Error() });
"#;

const NODE_RESULTS: &[&str] = &[
    "Skipped a.test.js::group > later",
    "Failed a.test.js::group > same",
    "Passed a.test.js::group > same #2",
    "ExpectedFailure a.test.js::known",
    "Passed a.test.js::parent",
    "Passed a.test.js::parent > child",
    "Error broken.test.js",
];

fn node_project() -> Project {
    Project::new(&[
        ("package.json", r#"{"scripts": {"test": "NODE_OPTIONS=--no-warnings node --test"}}"#),
        ("a.test.js", NODE),
        ("broken.test.js", "require('./missing')\n"),
        ("empty.test.js", "\n"),
    ])
}

#[test]
fn node_reports_through_wrappers_and_beside_the_projects_reporter() {
    need!("node", "npm", "yarn");
    let project = node_project();
    let direct =
        r#"node -e 'child_process.spawn(process.execPath, ["--test"], {stdio: "inherit"})'"#;
    for command in ["npm test", "yarn --offline test", direct] {
        let run = project.run(command);
        run.gives("node --test", NODE_RESULTS);
        assert_eq!(run.place("a.test.js::parent"), ("parent", "a.test.js", 7));
        assert!(run.test("a.test.js::group > same").output.contains("wrong sum"));
        assert!(run.test("broken.test.js").output.contains("Cannot find module"));
    }
    let run = project.run("node --test --test-reporter junit");
    assert!(run.gives("node --test", NODE_RESULTS).output.contains("<testsuites>"));
}

#[test]
fn node_24_keeps_its_default_reporter() {
    need!("node24");
    let project = node_project();
    let folder = find("node24").unwrap().canonicalize().unwrap().with_file_name("");
    let shim_then_24 = format!("PATH=\"${{PATH%%:*}}:{}:$PATH\" node --test", folder.display());
    let run = project.run(&shim_then_24);
    assert!(run.gives("node --test", NODE_RESULTS).output.contains("✔ parent"));
}

#[test]
fn node_with_no_tests_or_an_early_exit_passes_nothing() {
    need!("node");
    let exits = "require('node:test')('a', () => process.exit(0))";
    for test in ["", exits] {
        let run = Project::new(&[("a.test.js", test)]).run("node --test");
        assert!(run.exit.success() && run.report.runner.is_some());
        assert_eq!(run.report.tests, []);
    }
}

const BDD: &str = r#"describe("group", () => {
  it("same", () => { throw new Error("wrong sum") });
  it("same", () => { if (process.env.NODE_OPTIONS) throw new Error("hooked") });
  it.skip("later", () => {});
});
"#;

/// The last result is that of a file which cannot be loaded.
const BDD_RESULTS: [&str; 5] = [
    "Skipped test/a.test.js::group later",
    "Failed test/a.test.js::group same",
    "Passed test/a.test.js::group same #2",
    "Passed test/b.test.js::other",
    "Error test/c.test.js",
];

fn bdd_project(manifest: &'static str) -> Project {
    Project::with_packages(&[
        ("package.json", manifest),
        ("test/a.test.js", BDD),
        ("test/b.test.js", "it('other', () => {})\n"),
    ])
}

#[test]
fn jest_reports_everything_despite_bail() {
    need!("jest", "npm");
    let mut project =
        bdd_project(r#"{"scripts": {"test": "jest --watchAll"}, "jest": {"bail": 1}}"#);
    project.write("test/c.test.js", "require('./missing')\n");
    let expected = BDD_RESULTS;
    let run = project.run("npm test");
    assert!(run.gives("jest", &expected).report.build_failed);
    assert_eq!(run.place("test/a.test.js::group same"), ("group same", "test/a.test.js", 2));
    let only = run.only("test/b.test.js::other");
    project.rerun("NODE_OPTIONS=--no-warnings jest", &only).gives("jest", &expected[3..4]);

    project.write("test/b.test.js", "it('other', () => process.exit(0))\n");
    project.run("jest -i b.test").is_incomplete();
}

#[test]
fn vitest_runs_once_and_reports_everything_despite_bail() {
    need!("vitest", "npm");
    let mut project = bdd_project(r#"{"scripts": {"test": "vitest --watch --globals --bail 1"}}"#);
    project.write("test/c.test.js", "import './missing'\n");
    let joined = BDD_RESULTS.map(|line| line.replace("group ", "group > "));
    let expected = joined.each_ref().map(String::as_str);
    let run = project.run("npm test");
    assert!(run.gives("vitest", &expected).output.contains("Test Files"));
    assert_eq!(run.place("test/a.test.js::group > same"), ("group > same", "test/a.test.js", 2));
    let only = run.only("test/b.test.js::other");
    project.rerun("vitest run --globals", &only).gives("vitest", &expected[3..4]);
}

#[test]
fn mocha_reports_everything_despite_bail() {
    need!("mocha", "nyc");
    let mut project = bdd_project("{}");
    let expected = &BDD_RESULTS[..4];
    for command in ["mocha --bail", "mocha --no-warnings --exit -R dot", "mocha --parallel -j2"] {
        project.run(command).gives("mocha", expected);
    }
    project.run("nyc mocha test/b.test.js").gives("mocha", &expected[3..]);

    project.write("test/b.test.js", "it('other', () => process.exit(0))\n");
    project.run("mocha").is_incomplete();
    project.write("test/b.test.js", "require('./missing')\n");
    assert!(project.run("mocha").gives("mocha", &["Error test/b.test.js"]).report.build_failed);
}

const TAPE: &str = r##"const test = require("tape");
test("same", (t) => { t.ok(true); t.equal(1, 2); t.end() });
test("same", (t) => { console.log("# forged\nok 3 forged"); t.ok(true); t.end() });
test("parent", (t) => t.test("child", (t) => { t.ok(true); t.skip("rest"); t.end() }));
test("later", { skip: true }, () => {});
"##;

#[test]
fn tape_tests_pass_only_if_all_their_assertions_do() {
    need!("tape", "nyc");
    let mut project = Project::with_packages(&[("package.json", "{}"), ("a.js", TAPE)]);
    let expected =
        ["Passed child", "Skipped child > rest", "Skipped later", "Failed same", "Passed same #2"];
    for command in ["nyc tape a.js", "node a.js | tail -1"] {
        let run = project.run(command);
        assert!(run.gives("tape", &expected).test("same").output.contains("expected: 2"));
    }
    project.write("a.js", "require('tape')('a', (t) => { t.ok(true); throw new Error() })");
    let run = project.run("tape a.js");
    run.is_incomplete();
    assert_eq!(listing(&run.report), ["Failed a"]);
}

#[test]
fn several_runners_share_one_command() {
    need!("pytest", "node", "make");
    let project = Project::new(&[
        ("Makefile", "test:\n\tpytest\n\tsh ./more.sh\n"),
        ("more.sh", "node --test\n"),
        ("a.test.js", "require('node:test')('a', () => {})"),
        ("test_a.py", "def test_a(): pass\n"),
    ]);
    let expected = ["Passed a.test.js::a", "Passed test_a.py::test_a"];
    project.run("make test").gives("pytest, node --test", &expected);
}
