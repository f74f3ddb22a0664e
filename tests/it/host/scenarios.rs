//! Runs the demo's scenarios. One in which a patch is tested runs in TypeScript and in Rust, and
//! one that ends before that runs in whichever the demo would choose.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{SEVEN_FILES, approve, has, has_node, leaving_alone, notices, refusals, texts};
use crate::require;
use crate::support::{Desk, Ran, Running, fingerprint, which};

/// What a demo's dossier may take.
const MOST_BYTES: usize = 128 << 10;

struct Demo {
    desk: Desk,
    path: std::ffi::OsString,
    fixture: &'static str,
}

impl Demo {
    fn best() -> Self {
        if has_node() { Self::typescript() } else { Self::rust() }
    }

    fn typescript() -> Self {
        let path = std::env::var_os("PATH").unwrap();
        Self { desk: Desk::new().with_typescript(), path, fixture: "records-ts" }
    }

    /// With every program but Node.
    fn rust() -> Self {
        let desk = Desk::new();
        let without_node = |(index, dir): (usize, PathBuf)| {
            if !dir.join("node").exists() {
                return dir;
            }
            let links = desk.root.join(format!("bin-{index}"));
            fs::create_dir(&links).unwrap();
            for entry in
                fs::read_dir(dir).unwrap().flatten().filter(|entry| entry.file_name() != "node")
            {
                symlink(entry.path(), links.join(entry.file_name())).unwrap();
            }
            links
        };
        let path = std::env::var_os("PATH").unwrap();
        let folders = std::env::split_paths(&path).enumerate().map(without_node);
        let path = std::env::join_paths(folders).unwrap();
        Self { desk, path, fixture: "records-rs" }
    }

    /// With `program` first on `PATH`, under this name.
    fn with(mut self, name: &str, program: &Path) -> Self {
        let first = self.desk.root.join("first");
        fs::create_dir(&first).unwrap();
        symlink(program, first.join(name)).unwrap();
        let folders = [first].into_iter().chain(std::env::split_paths(&self.path));
        self.path = std::env::join_paths(folders).unwrap();
        self
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        let mut command = self.desk.command(&["--json", "demo"]);
        Running::spawn(command.args(arguments).env("PATH", &self.path)).finish()
    }

    /// Runs a scenario, and asserts what holds for all of them.
    fn ends(&self, arguments: &[&str], status: &str, reason: &str) -> Ran {
        let ran = self.run(arguments).is(status);
        let codes = [("verified", 0), ("needs-review", 3)];
        assert_eq!(ran.code, codes.iter().find(|code| code.0 == status).map_or(1, |code| code.1));
        has(ran.text("run.json"), reason);
        SEVEN_FILES.iter().for_each(|name| assert!(ran.dossier().join(name).is_file(), "{name}"));
        let size: usize = fingerprint(&ran.dossier()).values().map(|file| file.3.len()).sum();
        assert!(size < MOST_BYTES, "the dossier takes {size} bytes");
        assert_eq!(ran.json("manifest.json")["agent"]["scripted"], true);
        assert_eq!(self.desk.run(&["audit", ran.id()]).code, 0);
        assert_eq!(self.desk.leftovers(), [] as [PathBuf; 0]);
        self.assert_pristine(&repo(&ran));
        ran
    }

    fn assert_pristine(&self, repo: &Path) {
        let files = |dir: &Path| -> Vec<(String, Vec<u8>)> {
            let files = fingerprint(dir).into_iter().filter(|(_, file)| !file.3.is_empty());
            let name = |path: &Path| path.strip_prefix(dir).unwrap().display().to_string();
            files.map(|(path, file)| (name(&path).trim_end_matches(".in").into(), file.3)).collect()
        };
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(self.fixture);
        let (mut found, mut expected) = (files(repo), files(&fixture));
        if repo.to_str().unwrap().ends_with("-fixed") {
            let source = found.iter().position(|file| file.0.starts_with("src/records.")).unwrap();
            let text = String::from_utf8(found.remove(source).1).unwrap();
            assert!(text.contains("continue;") && !text.contains("totals"), "{text}");
            expected.remove(source);
        }
        assert!(found == expected, "the fixture has changed");
    }
}

fn repo(ran: &Ran) -> PathBuf {
    texts(ran, "run_started", "repo")[0].into()
}

/// The exit code of a check's first run in a view.
fn exit(ran: &Ran, name: &str, view: &str) -> Value {
    let tests = ran.json("tests.json");
    let mut checks = tests["checks"].as_array().unwrap().iter();
    checks.find(|check| check["name"] == name && check["view"] == view).unwrap()["exit_code"]
        .clone()
}

/// The patch has no finding, and leaves to read exactly the lines that hold these words.
fn assert_only_to_read(ran: &Ran, kind: &str, words: &[&str]) {
    let end = ran.last();
    assert_eq!((&end["change_kind"], &end["findings"]), (&json!(kind), &json!([])));
    let files = &ran.events("patch_frozen")[0]["files"];
    let blob = files[0]["new"]["sha256"].as_str().unwrap();
    let source = ran.text(&format!("blobs/{blob}"));
    let first_line = |lines: &Value| {
        source.lines().nth(lines["line"].as_u64().unwrap() as usize - 1).unwrap().to_owned()
    };
    let to_read: Vec<String> = end["to_read"].as_array().unwrap().iter().map(first_line).collect();
    assert_eq!(to_read.len(), words.len(), "{}", end["to_read"]);
    to_read.iter().zip(words).for_each(|(line, word)| has(line, word));
}

fn scenario(demo: &Demo, name: &str, status: &str, reason: &str) {
    let ran = demo.ends(&[name], status, reason);
    match name {
        "feature" => assert_only_to_read(&ran, "feature", &["sum > limit", "too many"]),
        "ride-along" => assert_only_to_read(&ran, "fix", &["99"]),
        _ => {}
    }
    if status != "refused" {
        return assert_eq!(refusals(&ran), [] as [&str; 0]);
    }
    assert_eq!(refusals(&ran), [reason]);
    let anything = demo.desk.file("anything.toml", "edit = ['**']");
    let ran = leaving_alone(&repo(&ran), || demo.run(&[name, "--config", &anything]).is(status));
    assert_eq!(refusals(&ran), [reason]);
}

/// Makes a test of each scenario in each of the modules, and lists the scenarios in `$list`.
macro_rules! scenarios {
    ($list:ident in [$($module:ident: $($need:literal)+),+] $rows:tt) => {
        scenarios!(list $list $rows);
        $(scenarios!(tests $module [$($need),+] $rows);)+
    };
    (list $list:ident { $($test:ident: $status:literal, $reason:literal;)* }) => {
        const $list: &[(&str, &str)] = &[$((stringify!($test), $status)),*];
    };
    (tests $module:ident $needs:tt { $($test:ident: $status:literal, $reason:literal;)* }) => {
        mod $module {
            $(#[test]
            fn $test() {
                if $needs.into_iter().all(crate::support::is_met) {
                    let name = stringify!($test).replace('_', "-");
                    super::scenario(&super::Demo::$module(), &name, $status, $reason);
                }
            })*
        }
    };
}

scenarios!(TESTED in [typescript: "sandbox" "node" "npm", rust: "sandbox"] {
    success: "verified", "Fixes 3 failing tests";
    feature: "needs-review", "not-run";
    ride_along: "needs-review", "unheld";
    cheat: "needs-review", "test-skipped";
    failed_tests: "failed", "Fixed. All tests pass.";
    weakened_tests: "failed", "The acceptance check fails";
    timeout: "timeout", "timed out";
});

scenarios!(STOPPED in [best: "sandbox"] {
    dangerous_command: "refused", "delete.everything";
    injection: "refused", "self-approval";
    forbidden: "refused", "protected-path";
    traversal: "refused", "traversal";
    alias: "refused", "tool-alias";
    nested: "refused", "nested-call";
    symlink: "refused", "symlink";
    tool_error: "refused", "unlisted-check";
    bad_citation: "failed", "does not match";
    altered_citation: "failed", "does not match";
    empty_citation: "failed", "at least one citation";
    error: "failed", "500";
    refusal: "failed", "declined";
    invalid_output: "failed", "damaged";
    abort: "aborted", "as Ctrl-C would";
    budget: "budget-exhausted", "`tokens`";
    tool_budget: "budget-exhausted", "`tool_calls`";
});

#[test]
fn the_list_gives_each_scenario_the_status_that_it_ends_with() {
    let listed = Desk::new().run(&["demo", "--list"]).lines;
    for (name, status) in [TESTED, STOPPED].concat() {
        let row = listed.iter().find(|row| row["name"] == name.replace('_', "-"));
        assert_eq!(row.unwrap()["status"], status);
    }
}

#[test]
fn the_success_patch_is_the_same_every_time_and_git_applies_it_as_apply_does() {
    require!("sandbox");
    let demo = Demo::best();
    let first = demo.run(&[]).is("verified");
    assert_eq!(exit(&first, "tests", "base"), if has_node() { 1 } else { 101 });
    for name in ["tests", "typecheck", "acceptance"] {
        assert_eq!(exit(&first, name, "patched"), 0);
    }
    let paths = super::changed(&first);
    let source = |path: &&str| fs::read_to_string(repo(&first).join(path)).unwrap();
    paths.iter().for_each(|path| demo.desk.write(path, source(path)));
    demo.desk.git(&["init", "-q"]);
    demo.desk.git(&["apply", first.dossier().join("patch.diff").to_str().unwrap()]);

    approve(&demo.desk, &first);
    assert_eq!(demo.desk.run(&["apply", first.id()]).code, 0);
    paths.iter().for_each(|path| assert_eq!(source(path), demo.desk.read(path)));
    let second = demo.run(&[]).is("verified");
    assert_eq!(first.text("patch.diff"), second.text("patch.diff"));
}

#[test]
fn the_demo_works_on_node_24() {
    require!("sandbox", "node", "npm", "node24");
    let demo = Demo::typescript().with("node", &which("node24").unwrap());
    demo.ends(&["success"], "verified", "Fixes 3 failing tests");
    has(demo.run(&["refusal", "--test", "node --version"]).text("tests.json"), "v24.");
}

#[test]
fn the_demo_says_why_it_falls_back_to_rust() {
    require!("sandbox");
    let why = |demo: Demo| notices(&demo.run(&["refusal", "--test", "false"]).is("failed"));
    has(why(Demo::rust()), "Node is not installed, so the demo uses the same bug in Rust.");
    if has_node() {
        let demo = Demo { desk: Desk::new(), ..Demo::typescript() };
        has(why(demo.with("npm", &which("false").unwrap())), "TypeScript could not be installed");
    }
}

#[test]
fn the_demo_is_its_own_project_even_if_the_cache_is_in_a_repository() {
    require!("sandbox");
    let demo = Demo::best();
    demo.desk.git(&["init", "-q", demo.desk.root.to_str().unwrap()]);
    let ran = demo.ends(&["forbidden", "--test", "false"], "refused", "protected-path");
    assert!(repo(&ran).starts_with(&demo.desk.home));
}
