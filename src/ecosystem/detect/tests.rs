use std::collections::BTreeMap;
use std::fs;

use super::*;

/// A repository: its files, the ignored files on disk, and the programs installed.
#[derive(Clone, Copy, Default)]
struct Repo<'a> {
    files: &'a [(&'a str, &'a str)],
    ignored: &'a [&'a str],
    programs: &'a [&'a str],
}

impl Repo<'_> {
    fn detect(self, near: &[&str]) -> Option<Detected> {
        let root = tempfile::tempdir().unwrap();
        for path in self.ignored.iter().map(|path| root.path().join(path)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let files: BTreeMap<_, _> = self.files.iter().copied().collect();
        tests(&files, root.path(), near, &|program| self.programs.contains(&program))
    }

    fn command(self) -> String {
        self.detect(&[""]).unwrap().command
    }
}

fn repo<'a>(files: &'a [(&'a str, &'a str)]) -> Repo<'a> {
    Repo { files, ignored: &[], programs: &["cargo", "go", "node", "python3", "make"] }
}

const CRATE: (&str, &str) = ("Cargo.toml", "[package]\nname = 'a'\n");
const JEST: &str = r#"{"scripts": {"test": "jest"}}"#;
const PYPROJECT: (&str, &str) = ("pyproject.toml", "[project]\nname = 'a'\n");
const PYTEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass\n");
const UNITTEST: (&str, &str) = ("tests/test_a.py", "class TestA(unittest.TestCase): pass\n");

#[test]
fn cargo_tests_a_whole_workspace_from_any_member() {
    assert_eq!(repo(&[CRATE]).command(), "cargo test");
    let files = [("Cargo.toml", "[package]\n[workspace]\n"), ("a/Cargo.toml", ""), ("a/x.rs", "")];
    let found = repo(&files).detect(&["a", "a"]).unwrap();
    assert_eq!(
        [found.command, found.dir, found.origin],
        ["cargo test --workspace", "", "Cargo.toml"]
    );
}

#[test]
fn go_names_each_module_of_a_workspace() {
    assert_eq!(repo(&[("go.mod", "")]).command(), "go test ./...");
    let work = ("go.work", "go 1.22\nuse .\nuse (\n\t./api // the server\n\t../outside\n)\n");
    let files = [work, ("go.mod", ""), ("api/go.mod", "")];
    assert_eq!(repo(&files).command(), "go test ./... ./api/...");
}

#[test]
fn python_prefers_the_projects_own_environment() {
    let files = [PYPROJECT, PYTEST, ("uv.lock", ""), ("src/a/__init__.py", "")];
    let python = ".venv/bin/python";
    let editable = [python, ".venv/lib/python3.12/site-packages/__editable__.a.pth"];
    let with = |ignored, programs| Repo { files: &files, ignored, programs }.command();
    assert_eq!(with(&editable, &["uv", "pytest"]), ".venv/bin/python -m pytest");
    assert_eq!(with(&editable[..1], &[]), "PYTHONPATH=src:$PYTHONPATH .venv/bin/python -m pytest");
    assert_eq!(with(&[], &["uv", "pytest"]), "PYTHONPATH=src:.:$PYTHONPATH pytest");
    assert_eq!(with(&[], &["uv"]), "uv run --offline --frozen python -m pytest");

    let poetry = [PYPROJECT, PYTEST, ("poetry.lock", "")];
    let command = Repo { programs: &["poetry"], ..repo(&poetry) }.command();
    assert_eq!(command, "poetry run python -m pytest");

    let nested = [("api/pyproject.toml", ""), ("api/test_a.py", PYTEST.1)];
    let found = Repo { ignored: &["venv/bin/python"], ..repo(&nested) }.detect(&["api"]).unwrap();
    assert_eq!([found.dir, found.command], ["api", "../venv/bin/python -m pytest"]);
}

#[test]
fn unittest_is_used_only_where_it_would_find_the_tests() {
    assert_eq!(repo(&[UNITTEST]).command(), "python3 -m unittest discover -s tests");
    assert_eq!(repo(&[UNITTEST, ("tests/__init__.py", "")]).command(), "python3 -m unittest");
    assert_eq!(repo(&[PYTEST]).command(), "python3 -m pytest");
    assert_eq!(repo(&[UNITTEST, ("manage.py", "")]).command(), "python3 manage.py test");

    let made = [("test_a.py", "def test_suite(): ...\ndef load_tests(*_): return test_suite()\n")];
    assert_eq!(
        Repo { programs: &["pytest", "python3"], ..repo(&made) }.command(),
        "python3 -m unittest"
    );
}

#[test]
fn load_tests_does_not_take_pytest_from_tests_that_only_it_finds() {
    let made = ("tests/test_a.py", "\ndef load_tests(*_): ...\n");
    let files = [made, ("tests/__init__.py", ""), ("tests/unit/test_b.py", UNITTEST.1)];
    let command = |files| Repo { programs: &["pytest", "python3"], ..repo(files) }.command();
    assert_eq!(command(&files[..2]), "python3 -m unittest");
    assert!(command(&files).ends_with(" pytest"));
}

fn scripts(scripts: &str) -> Option<String> {
    let manifest = format!(r#"{{"scripts": {{{scripts}}}}}"#);
    repo(&[("package.json", &manifest)]).detect(&[""]).map(|found| found.command)
}

#[test]
fn node_leaves_out_lint_and_audit_but_keeps_a_build() {
    for (given, expected) in [
        (r#""test": "jest", "pretest": "npm run build""#, "npm test"),
        (
            r#""pretest": "npm run -s lint", "test": "npm run unit", "posttest": "aud""#,
            "npm run unit",
        ),
        (r#""test": "eslint . && mocha", "spec": "mocha""#, "npm run spec"),
        (r#""test": "mocha", "posttest": "npx npm@10 audit""#, "npm test --ignore-scripts"),
        (
            r#""test": "xo && tsc && ava""#,
            r#"export PATH="$PWD/node_modules/.bin:$PATH"; tsc && ava"#,
        ),
        (r#""test": "npm run test:format && jest", "test:format": "node f.js""#, "npm test"),
        (r#""test": "eslint . && (jest || true)""#, "npm test"),
        (r#""test:unit": "vitest""#, "npm run test:unit"),
    ] {
        assert_eq!(scripts(given).unwrap(), expected, "{given}");
    }
    assert_eq!(scripts(r#""test": "echo \"Error: no test specified\" && exit 1""#), None);
}

#[test]
fn node_uses_the_projects_package_manager_if_it_is_installed() {
    for (lock, manager) in [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")] {
        let files = [("package.json", JEST), (lock, "")];
        assert_eq!(
            Repo { programs: &[manager], ..repo(&files) }.command(),
            format!("{manager} test")
        );
        assert_eq!(repo(&files).command(), "npm test");
    }
}

#[test]
fn node_without_a_script_uses_what_is_there() {
    let workspaces = [("package.json", r#"{"workspaces": ["a"]}"#), ("a/package.json", JEST)];
    assert_eq!(repo(&workspaces).command(), "npm test --workspaces --if-present");
    let vitest = [("package.json", r#"{"devDependencies": {"vitest": "4"}}"#)];
    assert_eq!(repo(&vitest).command(), "npx --no vitest");
    let own = [("package.json", "{}"), ("a.test.js", "require('node:test')")];
    assert_eq!(repo(&own).command(), "node --test");
}

#[test]
fn make_is_the_last_resort() {
    let makefile = ("Makefile", ".PHONY: test\ncheck := 1\nall test: build\n\t./run\n");
    assert_eq!(repo(&[makefile]).command(), "make test");
    assert_eq!(repo(&[makefile, CRATE]).command(), "cargo test");
    assert_eq!(repo(&[("Makefile", ".PHONY: test\ntest := 1\n")]).detect(&[""]), None);
}

#[test]
fn below_the_root_the_outermost_project_near_the_change_wins() {
    let files = [
        ("api/go.mod", ""),
        ("web/package.json", JEST),
        ("web/ui/package.json", JEST),
        ("web/ui/a.js", ""),
    ];
    let found = repo(&files).detect(&["", "web/ui"]).unwrap();
    assert_eq!([found.dir, found.origin], ["web", "web/package.json"]);
    assert_eq!(repo(&files).detect(&[""]), None, "nothing says which");
    assert_eq!(repo(&files[..1]).detect(&[""]).unwrap().dir, "api");
}

#[test]
fn of_several_ecosystems_those_that_the_change_touches_are_tested() {
    let files =
        [CRATE, ("package.json", JEST), ("src/lib.rs", ""), ("web/a.ts", ""), ("data/a.csv", "")];
    let command = |near| repo(&files).detect(near).unwrap().command;
    let both = "cargo test || failed=$?; npm test || failed=$?; exit ${failed:-0}";
    assert_eq!(command(&["", "src"]), "cargo test");
    assert_eq!(command(&["src", "web"]), "npm test");
    assert_eq!(command(&["", "src", "web"]), both);
    assert_eq!(command(&["", "src", "data"]), both);
    assert_eq!(command(&[""]), both);
}

#[test]
fn a_project_inside_another_is_tested_unless_it_is_a_sample() {
    let files = [
        CRATE,
        ("my app/package.json", JEST),
        ("my app/a.js", ""),
        ("src/lib.rs", ""),
        ("tests/fixtures/package.json", JEST),
        ("tests/fixtures/a.js", ""),
    ];
    let command = |near| repo(&files).detect(near).unwrap().command;
    assert!(command(&["", "src", "my app"]).contains("(cd './my app' && npm test) || failed=$?"));
    assert_eq!(command(&["", "tests/fixtures"]), "cargo test");
}

#[test]
fn manifests_kept_for_tools_or_damaged_are_passed_over() {
    assert_eq!(repo(&[CRATE, ("pyproject.toml", "[tool.ruff]\n")]).command(), "cargo test");
    assert_eq!(repo(&[("package.json", "[1, {"), ("requirements.txt", "")]).detect(&[""]), None);
}
