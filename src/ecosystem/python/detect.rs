//! Chooses a Python project's interpreter, and whether its tests want pytest or unittest.

use std::fs;
use std::path::{Path, PathBuf};

use crate::ecosystem::detect::{Folder, Suite, folders_down_to, quote};
use crate::ecosystem::ecosystems;

/// How many test files are read to learn their style.
const SAMPLE: usize = 50;

pub(super) fn suite(folder: &Folder<'_, '_>) -> Option<Suite> {
    let manifest = folder.markers("python").next();
    if manifest.is_none() && !folder.dir.is_empty() {
        return None;
    }
    let tests: Vec<_> = folder.contents().filter(|path| is_test(path)).collect();
    // With no manifest, only tests at the top show that the root itself is the project.
    let at_top = |path: &&str| path.split_once('/').is_none_or(|(top, _)| top.starts_with("test"));
    let origin = manifest.or_else(|| tests.iter().copied().find(at_top))?;
    let configured = folder.has("conftest.py")
        || folder.has("pytest.ini")
        || folder
            .markers("python")
            .filter_map(|name| folder.text(name))
            .any(|text| text.contains("pytest"));
    // Many a project in another language keeps a Python manifest for its tools. But a package
    // with no tests may be getting its first from the patch.
    let mut others = ecosystems().map(|(_, data)| &data.name).filter(|name| *name != "python");
    if tests.is_empty()
        && !configured
        && (origin == "requirements.txt"
            || others.any(|name| folder.markers(name).next().is_some()))
    {
        return None;
    }

    let sample: Vec<_> = tests.iter().take(SAMPLE).filter_map(|path| folder.text(path)).collect();
    let needs_pytest = configured || sample.iter().any(|text| is_pytest_style(text));
    // pytest does not call this hook, and so misses the tests that it makes.
    let makes_tests = sample.iter().any(|text| text.contains("\ndef load_tests("));
    let needs_unittest = makes_tests
        && !needs_pytest
        && tests.len() <= SAMPLE
        && tests.iter().all(|path| is_discovered(folder, &tests, path));
    let Interpreter { command: python, has_pytest, sees_sources } = interpreter(folder);
    let has_pytest = has_pytest && !needs_unittest;
    let own = python.as_deref().unwrap_or("python3");
    let path =
        if sees_sources || !has_src_layout(folder) { "" } else { "PYTHONPATH=src:$PYTHONPATH " };
    let command = if folder.has("manage.py") && !needs_pytest {
        format!("{own} manage.py test")
    } else if python.is_none() && has_pytest {
        // pipx and distributions install the program where `python3` may not see the module.
        format!("PYTHONPATH={}:$PYTHONPATH pytest", if path.is_empty() { "." } else { "src:." })
    } else if needs_pytest || has_pytest {
        format!("{path}{own} -m pytest")
    } else {
        format!("{path}{own} -m unittest{}", discovery(folder, &tests))
    };
    let ready = has_pytest || python.is_some() || (!needs_pytest && folder.is_installed("python3"));
    Some(Suite::new(origin, command, ready))
}

fn is_test(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    (name.starts_with("test") && name.ends_with(".py")) || name.ends_with("_test.py")
}

/// Whether unittest would fail to import the file, or pass over tests in it. `test_suite` is no
/// test, but unittest's old way to list them.
fn is_pytest_style(text: &str) -> bool {
    text.lines().filter(|line| !line.starts_with("def test_suite()")).any(|line| {
        ["def test", "async def test", "import pytest", "from pytest"]
            .iter()
            .any(|start| line.starts_with(start))
            || (line.starts_with("class Test") && !line.contains('('))
    })
}

struct Interpreter {
    /// `None` for whichever is on `PATH`.
    command: Option<String>,
    has_pytest: bool,
    /// Whether the project is installed there as a link to its sources. A copy would be old code.
    sees_sources: bool,
}

fn interpreter(folder: &Folder<'_, '_>) -> Interpreter {
    for (above, up) in folder.upwards() {
        for name in [".venv", "venv", "env", ".env"] {
            if above.on_disk(name).join("bin/python").symlink_metadata().is_ok() {
                let packages = installed(&above.on_disk(name));
                return Interpreter {
                    command: Some(format!("{up}{name}/bin/python")),
                    has_pytest: packages.iter().any(|path| path.ends_with("pytest")),
                    sees_sources: packages.iter().any(|path| links_to_sources(path)),
                };
            }
        }
    }
    let has_pytest = folder.is_installed("pytest");
    let managed = |lock, tool| {
        folder.is_installed(tool) && folder.upwards().any(|(above, _)| above.has(lock))
    };
    // Poetry keeps its environments elsewhere. uv would have to make one, from its cache.
    let command = if managed("poetry.lock", "poetry") {
        "poetry run python"
    } else if managed("uv.lock", "uv") && !has_pytest {
        "uv run --offline --frozen python"
    } else {
        return Interpreter { command: None, has_pytest, sees_sources: false };
    };
    Interpreter { command: Some(command.to_owned()), has_pytest: false, sees_sources: true }
}

/// Everything in an environment's `site-packages`.
fn installed(environment: &Path) -> Vec<PathBuf> {
    let list = |folder: PathBuf| {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    list(environment.join("lib")).flat_map(|version| list(version.join("site-packages"))).collect()
}

fn links_to_sources(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let names_src = |text: String| text.lines().any(|line| line.ends_with("/src"));
    name.contains("editable")
        || (name.ends_with(".pth") && fs::read_to_string(path).is_ok_and(names_src))
}

fn has_src_layout(folder: &Folder<'_, '_>) -> bool {
    !folder.has("src/__init__.py")
        && folder.contents().any(|path| path.starts_with("src/") && path.ends_with(".py"))
}

/// Discovery enters only packages, so a plain folder of tests must be named as its start.
fn start(folder: &Folder<'_, '_>, tests: &[&str]) -> Option<&'static str> {
    let named = |name: &str| {
        tests.iter().any(|path| path.split_once('/').is_some_and(|(top, _)| top == name))
    };
    ["tests", "test", "src"]
        .into_iter()
        .find(|name| named(name) && !folder.has(&format!("{name}/__init__.py")))
}

fn is_discovered(folder: &Folder<'_, '_>, tests: &[&str], path: &str) -> bool {
    let start = start(folder, tests);
    let mut above = folders_down_to(path.rsplit_once('/').map_or("", |(dir, _)| dir));
    (start.is_none() || above.next() == start)
        && above.all(|package| folder.has(&format!("{package}/__init__.py")))
}

fn discovery(folder: &Folder<'_, '_>, tests: &[&str]) -> String {
    let suffixed = tests.iter().any(|path| path.ends_with("_test.py"));
    let mut words = String::new();
    if let Some(start) = start(folder, tests) {
        words += &format!(" -s {start}");
    }
    if suffixed {
        words += &format!(" -p {}", quote("*test*.py"));
    }
    if words.is_empty() { words } else { format!(" discover{words}") }
}
