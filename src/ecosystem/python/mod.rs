//! Python projects, which are tested with pytest or unittest.
//!
//! `PYTHONPATH` leads to a `sitecustomize` module, which hooks either runner when a process imports
//! it. Commands and scripts often replace `PYTHONPATH`, so most of this file puts the hook back.

mod detect;
pub mod editable;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::{fs, io};

use roxmltree::Node;

use super::format::Case;
use super::format::junit::{self, without_indexes};
use super::make::MAKEFILES;
use super::runners::Purpose;
use super::{Ecosystem, Embedded, Env, Folder, Hooks, Job, Ran, Reports, Results, Suite, embed};
use crate::protocol::Outcome;
use crate::util::pattern::{Pattern, pattern, replace};
use crate::util::text::{base_name, words::listed};

/// The name of the report of a pytest that the plugin cannot reach.
const JUNIT: &str = "pytest.xml";

pub(super) struct Python;

impl Ecosystem for Python {
    fn embedded(&self) -> Embedded {
        embed![
            "patch_desk_loaded.py",
            "patch_desk_pytest.py",
            "patch_desk_report.py",
            "patch_desk_unittest.py",
            "sitecustomize.py"
        ]
    }

    fn suite(&self, folder: &Folder<'_, '_>) -> Option<Suite> {
        detect::suite(folder)
    }

    fn may_miss(&self, folder: &Folder<'_, '_>, _inner: &str) -> bool {
        let settings = ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"];
        settings
            .into_iter()
            .filter_map(|name| folder.text(name))
            .any(|text| text.contains("testpaths"))
    }

    fn hook(&self, hooks: &mut Hooks<'_>) -> io::Result<()> {
        hooks.prepend_folder("PYTHONPATH", "python");
        // A test that depends on the order of a set must fail in every run with a mutant, or in none.
        if matches!(hooks.job.purpose, Purpose::Marking { .. }) {
            hooks.set_default("PYTHONHASHSEED", "1");
        }
        hooks.argv = keep_python_path(&hooks.argv, hooks.exchange);
        let scripts = scripts_setting_python_path(hooks.job);
        if !scripts.is_empty() {
            for program in ["python", "python3", "pytest"] {
                hooks.write_shim(program, include_str!("hooks/bin/python"))?;
            }
        }
        if wants_pytest_junit(hooks.job, &scripts) {
            let added = "--maxfail=0 --continue-on-collection-errors -o junit_family=xunit1";
            let options = format!("{added} --junitxml=\"{}/report-1-{JUNIT}\"", hooks.exchange);
            hooks.append_option("PYTEST_ADDOPTS", &options);
        }
        Ok(())
    }

    fn narrow(&self, job: &Job<'_>) -> Option<String> {
        job.files_to_rerun()
    }

    fn stays_loaded(&self, line: &str, mutated: &[&str]) -> bool {
        let launchers = "env uv poetry run -m --no-sync --frozen --locked --offline";
        let only_launches = |word: &&str| {
            word.contains('=')
                || base_name(word).starts_with("python")
                || listed(launchers, base_name(word))
        };
        line.split_whitespace().find(|word| !only_launches(word)).map(base_name) == Some("pytest")
            && mutated.iter().all(|path| path.ends_with(".py"))
    }

    fn installed(&self, package: &str, folders: &[PathBuf], env: &Env) -> Option<String> {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let python =
            super::on_path(env, "python3").and_then(|it| Some(it.parent()?.parent()?.to_owned()));
        let libraries =
            folders.iter().chain(&python).flat_map(|prefix| entries(prefix.join("lib")));
        let start = format!("{}-", package.to_lowercase().replace(['-', '.'], "_"));
        libraries.flat_map(|it| entries(it.path().join("site-packages"))).find_map(|entry| {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            Some(name.strip_prefix(&start)?.strip_suffix(".dist-info")?.to_owned())
        })
    }

    fn read(&self, reports: &Reports, ran: &Ran<'_>) -> Vec<Results> {
        let unhooked = reports.of(JUNIT).filter(|_| reports.of("pytest").next().is_none());
        let parsed = unhooked
            .filter_map(|xml| junit::parse_as("pytest", pytest_case, "its JUnit file", &xml));
        let mut all: Vec<Results> = parsed.collect();
        for results in &mut all {
            if ran.output.contains("! stopping after ") || ran.output.contains("outcomes.Exit: ") {
                results.mark_incomplete("stopped before it had run every test");
            }
        }
        all
    }
}

/// Returns the command with the folder of hooks kept in any `PYTHONPATH` that it sets.
fn keep_python_path(argv: &[String], exchange: &str) -> Vec<String> {
    static ASSIGNMENT: Pattern = pattern!(r"((?:^|[\s;&|(])PYTHONPATH=)([^\s;&|])");
    match argv {
        [shell, flag, script] if flag == "-c" && shell.ends_with("sh") => {
            let script = replace(&ASSIGNMENT, script, r#"$1"$$PATCH_DESK_EXCHANGE/python":$2"#);
            vec![shell.clone(), flag.clone(), script.into_owned()]
        }
        words => (words.iter())
            .map(|word| match word.strip_prefix("PYTHONPATH=") {
                Some(rest) => format!("PYTHONPATH={exchange}/python:{rest}"),
                None => word.clone(),
            })
            .collect(),
    }
}

/// The text of each script that the command names and that mentions `PYTHONPATH`.
fn scripts_setting_python_path(job: &Job<'_>) -> Vec<String> {
    let words = job.argv.iter().flat_map(|word| word.split([' ', ';', '&', '|', '"', '\'']));
    let scripts = words.flat_map(|word| match word {
        "make" | "gmake" => MAKEFILES.to_vec(),
        "npm" | "pnpm" | "yarn" => vec!["package.json"],
        "just" => vec!["justfile", "Justfile"],
        _ => vec![word.trim_start_matches("./")],
    });
    scripts.filter_map(|name| job.text(name)).filter(|text| text.contains("PYTHONPATH")).collect()
}

/// Such a script may start pytest by a path that no shim is on. Its own JUnit report comes first.
fn wants_pytest_junit(job: &Job<'_>, scripts: &[String]) -> bool {
    let settings = ["pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"].into_iter();
    scripts.iter().any(|text| text.contains("pytest") && !text.contains("--junit"))
        && !settings.filter_map(|name| job.text(name)).any(|text| text.contains("--junit"))
}

/// Gives a test of pytest's `xunit1` report the name that the plugin would.
fn pytest_case(node: Node<'_, '_>, outcome: Outcome) -> Case {
    let attribute = |name| node.attribute(name).unwrap_or_default();
    let (file, class, name) = (attribute("file"), attribute("classname"), attribute("name"));
    if class.is_empty() {
        return Case { file: Some(file.to_owned()), ..Case::new(file, "", outcome) };
    }
    // `file` is where the function is defined, which for a mixin is not where it was collected.
    let module = file.trim_end_matches(".py").replace('/', ".");
    let (scope, name) = match class.strip_prefix(&module).map(|rest| rest.strip_prefix('.')) {
        Some(Some(classes)) => (file, format!("{}::{name}", classes.replace('.', "::"))),
        Some(None) => (file, name.to_owned()),
        None => (class, name.to_owned()),
    };
    without_indexes(Case {
        label: Some(format!("{scope}::{name}")),
        file: Some(file.to_owned()),
        line: attribute("line").parse().ok().and_then(|line: u32| line.checked_add(1)),
        ..Case::new(scope, &name, outcome)
    })
}
