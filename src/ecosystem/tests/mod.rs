//! Tests what all ecosystems share, and holds the means to run a real runner on a tiny project.

mod captured;
mod setup;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use serde::Deserialize;

use super::data::{self, Names};
use super::detect;
pub use super::runners::Purpose;
use super::runners::{Job, Ran, prepare};

pub use std::fs;

pub use super::runners::{Report, diagnose, hint};
pub use crate::protocol::{Exit, Outcome, TestResult};

/// Where `program` is. Without it a test is skipped, except in CI.
pub fn find(program: &str) -> Option<PathBuf> {
    let found = super::on_path(&std::env::vars().collect(), program);
    if found.is_none() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "`{program}` is not installed");
        eprintln!("skipped: `{program}` is not installed; source .ci/runners to get it");
    }
    found
}

macro_rules! need {
    ($($program:literal),+) => {
        if [$($program),+].into_iter().any(|program| find(program).is_none()) {
            return;
        }
    };
}
pub(super) use need;

pub struct Project {
    folder: tempfile::TempDir,
    files: BTreeMap<&'static str, &'static str>,
}

pub struct Run {
    pub exit: Exit,
    pub output: String,
    pub report: Report,
}

impl Project {
    pub fn new(files: &[(&'static str, &'static str)]) -> Self {
        // A space in every path keeps the quoting honest.
        let folder = tempfile::Builder::new().prefix("patch desk").tempdir().unwrap();
        let mut project = Self { folder, files: BTreeMap::new() };
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    /// With the packages that `.ci/runners` installed.
    pub fn with_packages(files: &[(&'static str, &'static str)]) -> Self {
        let project = Self::new(files);
        let packages = find("jest").unwrap().ancestors().nth(2).unwrap().to_owned();
        std::os::unix::fs::symlink(packages, project.root().join("node_modules")).unwrap();
        project
    }

    pub fn root(&self) -> PathBuf {
        self.folder.path().join("repo")
    }

    pub fn write(&mut self, path: &'static str, text: &'static str) {
        let file = self.root().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
        self.files.insert(path, text);
    }

    pub fn run(&self, command: &str) -> Run {
        self.rerun(command, &[])
    }

    pub fn rerun(&self, command: &str, only: &[TestResult]) -> Run {
        self.run_for(Purpose::Evidence, command, only)
    }

    pub fn run_for(&self, purpose: Purpose, command: &str, only: &[TestResult]) -> Run {
        let exchange = tempfile::tempdir_in(&self.folder).unwrap();
        let programs = self.folder.path().join("programs/digest");
        fs::write(exchange.path().join("programs"), format!("{}\n", programs.display())).unwrap();
        let kept = ["PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME", "PYENV_ROOT"];
        let mut env: BTreeMap<_, _> =
            std::env::vars().filter(|(name, _)| kept.contains(&name.as_str())).collect();
        let target = self.root().join("target").display().to_string();
        let set = [
            ("CI", "true"),
            ("CARGO_TARGET_DIR", &target),
            ("GOPROXY", "off"),
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("npm_config_update_notifier", "false"),
        ];
        env.extend(set.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let argv = ["sh", "-c", command].map(str::to_owned);
        let job = Job {
            argv: &argv,
            dir: "",
            files: &self.files,
            exchange: exchange.path(),
            env: &env,
            only,
            goes_on: false,
            is_mixed: false,
            purpose,
        };
        let plan = prepare(&job).unwrap();

        let log = self.folder.path().join("log");
        let file = File::create(&log).unwrap();
        let mut process = Command::new(&plan.argv[0]);
        process.args(&plan.argv[1..]).current_dir(self.root());
        process.env_clear().envs(&env).envs(plan.env.iter().cloned());
        process.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        let exit = process.status().unwrap().code().map_or(Exit::Signal(9), Exit::Code);
        let output = crate::util::text::clean_log(&fs::read(log).unwrap());

        let written: Vec<_> = (fs::read_dir(self.root()).unwrap().flatten())
            .map(|entry| (entry.file_name().into_string().unwrap(), entry.path()))
            .filter(|(name, _)| name.ends_with(".xml") || name.ends_with(".tap"))
            .collect();
        let root = self.root();
        let report =
            plan.read(&Ran { exit: &exit, output: &output, root: &root, written: &written });
        println!("$ {command}\n{output}\n{exit}: {:?}", report.incomplete);
        Run { exit, output, report }
    }
}

/// A line for each test, sorted by id.
pub fn listing(report: &Report) -> Vec<String> {
    let tests = report.tests.iter().sorted_by_key(|test| &test.id);
    tests.map(|test| format!("{:?} {}", test.outcome, test.id)).collect()
}

impl Run {
    /// Asserts a complete report from `runner` with exactly these tests.
    #[track_caller]
    pub fn gives(&self, runner: &str, tests: &[&str]) -> &Self {
        assert_eq!(listing(&self.report), tests);
        assert_eq!(self.report.runner.as_deref(), Some(runner));
        assert_eq!(self.report.incomplete, None);
        self
    }

    #[track_caller]
    pub fn test(&self, id: &str) -> &TestResult {
        self.report.tests.iter().find(|test| test.id == id).unwrap()
    }

    /// The test's label, file and line.
    #[track_caller]
    pub fn place(&self, id: &str) -> (&str, &str, u32) {
        let test = self.test(id);
        (test.name(), test.file.as_deref().unwrap(), test.line.unwrap())
    }

    pub fn only(&self, id: &str) -> Vec<TestResult> {
        vec![self.test(id).clone()]
    }

    #[track_caller]
    pub fn is_incomplete(&self) {
        assert!(self.report.incomplete.is_some(), "{:?}", self.report);
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Example {
    files: BTreeMap<String, String>,
    /// Files that are on disk, and not in the tree.
    ignored: Names,
    /// The programs that are installed.
    programs: Names,
    /// Where the user stands, and then the folders that changed.
    near: Vec<String>,
    /// This is empty if no command is to be found.
    command: String,
    dir: String,
    origin: Option<String>,
    /// The commands of the other checks, by name.
    checks: BTreeMap<String, String>,
}

/// The `examples` in each ecosystem's data say what command a repository gets.
#[test]
fn each_example_gets_its_command() {
    for (mut table, data) in data::tables().zip(data::each()) {
        let examples: Vec<Example> = table.remove("examples").unwrap().try_into().unwrap();
        for example in examples {
            let root = tempfile::tempdir().unwrap();
            for path in example.ignored.iter().map(|path| root.path().join(path)) {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, "").unwrap();
            }
            let files = example.files.iter().map(|(path, text)| (&**path, &**text));
            let files: BTreeMap<_, _> = files.collect();
            let near: Vec<&str> = example.near.iter().map(String::as_str).collect();
            let installed = |program: &str| example.programs.contains(program);
            let gate = detect::tests(&files, &|path| root.path().join(path), &near, &installed);
            let detect::Gate { tests: found, checks } = gate.unwrap_or_default();
            let checks = checks.into_iter().map(|(name, check)| (name, check.command));
            assert_eq!(BTreeMap::from_iter(checks), example.checks, "{files:?}");
            let origin = example.origin.unwrap_or_else(|| found.origin.clone());
            let expected = detect::Detected { command: example.command, dir: example.dir, origin };
            assert_eq!(found, expected, "{}: {files:?} near {near:?}", data.name);
        }
    }
}
