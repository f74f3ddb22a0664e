//! A Python project's interpreter, and whether its tests want pytest or unittest.

use std::fs;
use std::path::Path;

use super::{Folder, Kind, Suite, quote};

const MANIFESTS: [&str; 8] = [
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "pytest.ini",
    "tox.ini",
    "Pipfile",
    "requirements.txt",
    "manage.py",
];

/// How many test files are read to learn their style.
const SAMPLE: usize = 50;

pub(super) fn suite<'a>(folder: &Folder<'a, '_>) -> Option<Suite<'a>> {
    let manifest = MANIFESTS.into_iter().find(|name| folder.has(name));
    if manifest.is_none() && !folder.dir.is_empty() {
        return None;
    }
    let tests: Vec<_> = folder.contents().filter(|path| is_test(path)).collect();
    // With no manifest, only tests at the top show that the root itself is the project.
    let at_top = |path: &&str| path.split_once('/').is_none_or(|(top, _)| top.starts_with("test"));
    let origin = manifest.or_else(|| tests.iter().copied().find(at_top))?;
    let configured = folder.has("conftest.py")
        || folder.has("pytest.ini")
        || (MANIFESTS.iter().filter_map(|name| folder.text(name))).any(|t| t.contains("pytest"));
    // Many a project in another language keeps a Python manifest for its tools. But a package
    // with no tests may be getting its first from the patch.
    let others = ["Cargo.toml", "go.mod", "package.json", "Makefile"];
    if tests.is_empty()
        && !configured
        && (origin == "requirements.txt" || others.iter().any(|name| folder.has(name)))
    {
        return None;
    }

    let sample = tests.iter().take(SAMPLE).filter_map(|path| folder.text(path));
    let needs_pytest = configured || sample.into_iter().any(|text| is_pytest_style(&text));
    let (python, has_pytest) = interpreter(folder);
    let command = if folder.has("manage.py") && !needs_pytest {
        format!("{} manage.py test", python.as_deref().unwrap_or("python3"))
    } else if needs_pytest || has_pytest {
        match &python {
            Some(python) => format!("{python} -m pytest"),
            // pipx and distributions install the program where `python3` may not see the module.
            None if has_pytest => format!("{}pytest", import_path(folder, ".")),
            None => "python3 -m pytest".to_owned(),
        }
    } else {
        let python = python.as_deref().unwrap_or("python3");
        format!("{}{python} -m unittest{}", import_path(folder, ""), discovery(folder, &tests))
    };
    let ready = has_pytest || python.is_some() || (!needs_pytest && (folder.on_path)("python3"));
    Some(folder.suite(Kind::Python, origin, command, ready))
}

fn is_test(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    (name.starts_with("test") && name.ends_with(".py")) || name.ends_with("_test.py")
}

/// Whether unittest would fail to import the file, or pass over tests in it.
fn is_pytest_style(text: &str) -> bool {
    text.lines().any(|line| {
        ["def test", "async def test", "import pytest", "from pytest"]
            .iter()
            .any(|start| line.starts_with(start))
            || (line.starts_with("class Test") && !line.contains('('))
    })
}

/// The project's own interpreter, if it has one, and whether pytest is known to be there.
fn interpreter(folder: &Folder<'_, '_>) -> (Option<String>, bool) {
    for (above, up) in folder.upwards() {
        for name in [".venv", "venv", "env", ".env"] {
            // The link may point to an interpreter that only the sandbox's mounts will tell.
            if above.on_disk(name).join("bin/python").symlink_metadata().is_ok() {
                return (
                    Some(format!("{up}{name}/bin/python")),
                    holds_pytest(&above.on_disk(name)),
                );
            }
        }
    }
    let has_pytest = (folder.on_path)("pytest");
    let managed = |lock, tool| {
        !has_pytest && (folder.on_path)(tool) && folder.upwards().any(|(above, _)| above.has(lock))
    };
    let launcher = if managed("uv.lock", "uv") {
        Some("uv run --offline --frozen python")
    } else if managed("poetry.lock", "poetry") {
        Some("poetry run python")
    } else {
        None
    };
    (launcher.map(str::to_owned), has_pytest)
}

fn holds_pytest(environment: &Path) -> bool {
    let versions = fs::read_dir(environment.join("lib")).into_iter().flatten().flatten();
    versions.into_iter().any(|version| version.path().join("site-packages/pytest").is_dir())
}

/// An assignment that makes the project importable though it may not be installed.
fn import_path(folder: &Folder<'_, '_>, here: &str) -> String {
    let src_layout = !folder.has("src/__init__.py")
        && folder.contents().any(|path| path.starts_with("src/") && path.ends_with(".py"));
    match (src_layout, here) {
        (false, "") => String::new(),
        (false, _) => format!("PYTHONPATH={here} "),
        (true, "") => "PYTHONPATH=src ".to_owned(),
        (true, _) => format!("PYTHONPATH=src:{here} "),
    }
}

/// Discovery enters only packages, so a plain folder of tests must be named.
fn discovery(folder: &Folder<'_, '_>, tests: &[&str]) -> String {
    let named = |name: &str| {
        tests.iter().any(|path| path.split_once('/').is_some_and(|(top, _)| top == name))
    };
    let start = ["tests", "test", "src"]
        .into_iter()
        .find(|name| named(name) && !folder.has(&format!("{name}/__init__.py")));
    let suffixed = tests.iter().any(|path| path.ends_with("_test.py"));
    let mut words = String::new();
    if let Some(start) = start {
        words += &format!(" -s {start}");
    }
    if suffixed {
        words += &format!(" -p {}", quote("*test*.py"));
    }
    if words.is_empty() { words } else { format!(" discover{words}") }
}
