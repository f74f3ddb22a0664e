//! Writes the hooks of `assets/runners` into the exchange folder, and the environment that finds them.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::Job;
use crate::change::classify::names::MAKEFILES;
use crate::protocol::TestResult;
use crate::util::pattern::{Pattern, pattern, replace};

/// Where a pytest that our plugin cannot reach writes its results.
pub const PYTEST_JUNIT: &str = "pytest.xml";

/// Beyond this many names, a filter saves little and strains the command line.
const MOST_FILTERS: usize = 200;

macro_rules! assets {
    ($($path:literal),+ $(,)?) => {
        &[$(($path, include_str!(concat!("../../../assets/runners/", $path)))),+]
    };
}

const ASSETS: &[(&str, &str)] = assets![
    "shim.sh",
    "bin/cargo",
    "bin/go",
    "bin/node",
    "node/jest.cjs",
    "node/mocha.cjs",
    "node/node-reporter.cjs",
    "node/preload.cjs",
    "node/report.cjs",
    "node/vitest-reporter.mjs",
    "node/vitest.cjs",
    "python/patch_desk_pytest.py",
    "python/patch_desk_report.py",
    "python/patch_desk_unittest.py",
    "python/sitecustomize.py",
];

const PYTHON_SHIM: &str = include_str!("../../../assets/runners/bin/python");

pub fn install(job: &Job<'_>) -> io::Result<Vec<(String, String)>> {
    let home = job.exchange.to_str().filter(|home| !home.contains([':', '"', '\\', '\n']));
    let Some(home) = home else {
        return Err(io::Error::other(format!(
            "{} cannot go on PATH: set PATCH_DESK_HOME to a path with no colon, quote or backslash",
            job.exchange.display()
        )));
    };
    let given = |name: &str| job.env.get(name).map_or("", String::as_str);
    for folder in ["bin", "node", "python"] {
        fs::create_dir_all(job.exchange.join(folder))?;
    }
    let scripts = scripts_setting_python_path(job);
    let python_shims = ["bin/python", "bin/python3", "bin/pytest"].map(|path| (path, PYTHON_SHIM));
    for (path, text) in ASSETS.iter().chain(python_shims.iter().filter(|_| !scripts.is_empty())) {
        // A shim for a program that is not installed would make a script think that it is.
        let installed = |program| {
            given("PATH").split(':').any(|folder| Path::new(folder).join(program).is_file())
        };
        if path.strip_prefix("bin/").is_none_or(installed) {
            let mut options = OpenOptions::new();
            options.write(true).create_new(true).mode(0o755);
            options.open(job.exchange.join(path))?.write_all(text.as_bytes())?;
        }
    }
    write_filters(job)?;

    let first = |name: &str, folder: &str| match given(name) {
        "" => format!("{home}/{folder}"),
        rest => format!("{home}/{folder}:{rest}"),
    };
    let preload = format!(" --require \"{home}/node/preload.cjs\"");
    let mut env = vec![
        ("PATH", first("PATH", "bin")),
        ("PYTHONPATH", first("PYTHONPATH", "python")),
        ("NODE_OPTIONS", format!("{}{preload}", given("NODE_OPTIONS"))),
        ("PATCH_DESK_PRELOAD", preload),
        ("PATCH_DESK_EXCHANGE", home.to_owned()),
    ];
    if wants_pytest_junit(job, &scripts) {
        let added = "--maxfail=0 --continue-on-collection-errors -o junit_family=xunit1";
        let report = format!("--junitxml=\"{home}/{PYTEST_JUNIT}\"");
        env.push(("PYTEST_ADDOPTS", format!("{} {added} {report}", given("PYTEST_ADDOPTS"))));
    }
    Ok(env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// The command, with our folder kept in any `PYTHONPATH` that it sets.
pub fn keep_python_path(job: &Job<'_>) -> Vec<String> {
    static ASSIGNMENT: Pattern = pattern!(r"((?:^|[\s;&|(])PYTHONPATH=)([^\s;&|])");
    match job.argv {
        [shell, flag, script] if flag == "-c" && shell.ends_with("sh") => {
            let script = replace(&ASSIGNMENT, script, r#"$1"$$PATCH_DESK_EXCHANGE/python":$2"#);
            vec![shell.clone(), flag.clone(), script.into_owned()]
        }
        words => (words.iter())
            .map(|word| match word.strip_prefix("PYTHONPATH=") {
                Some(rest) => format!("PYTHONPATH={}/python:{rest}", job.exchange.display()),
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

/// Leaves the hooks a list of what a rerun needs. A runner that finds no list runs everything.
fn write_filters(job: &Job<'_>) -> io::Result<()> {
    if job.only.is_empty() {
        return Ok(());
    }
    let paths = job.files.paths();
    let all = |filter: &dyn Fn(&TestResult) -> Option<&str>| -> Option<Vec<&str>> {
        let names: BTreeSet<_> = job.only.iter().map(filter).collect::<Option<_>>()?;
        (names.len() <= MOST_FILTERS).then(|| names.into_iter().collect())
    };
    let is_word = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == ':')
    };

    // Whole files, because tests in one file often depend on each other.
    if let Some(files) = all(&|test| {
        let file = test.id.split("::").next()?;
        (!file.contains('\n') && paths.binary_search(&file).is_ok()).then_some(file)
    }) {
        return fs::write(job.exchange.join("only.files"), files.join("\n") + "\n");
    }
    if let Some(names) = all(&|test| {
        let name = test.label.as_deref()?.split('/').next()?;
        let known = ["Test", "Example", "Fuzz"].iter().any(|start| name.starts_with(start));
        (known && is_word(name)).then_some(name)
    }) {
        fs::write(job.exchange.join("only.go"), format!("^({})$\n", names.join("|")))?;
    }
    // A test binary with its own `main` might not take filters.
    let custom_harness = || {
        let manifests = paths.iter().filter(|path| path.ends_with("Cargo.toml"));
        (manifests.filter_map(|path| job.files.read(path)))
            .any(|manifest| memchr::memmem::find(&manifest, b"harness").is_some())
    };
    if let Some(names) = all(&|test| test.label.as_deref().filter(|name| is_word(name)))
        && !custom_harness()
    {
        fs::write(job.exchange.join("only.cargo"), names.join("\n") + "\n")?;
    }
    Ok(())
}
