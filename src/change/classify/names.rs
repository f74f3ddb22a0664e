//! Tells by a path alone whether a file is source, a test, harness or a dependency.
//!
//! The names that belong to particular tools come from the ecosystems' data. The rules here are the
//! conventions that hold across them.

use crate::ecosystem;
use crate::protocol::Class;
pub use crate::util::text::words::listed;

/// Modules that Python would import in place of the test runner.
const RUNNER_MODULES: &str = "pytest _pytest pluggy iniconfig unittest doctest nose nose2 coverage";

/// The folder, which is empty at the root, and the file name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The class that a path has by its name alone. A manifest counts as harness.
pub fn class_of_path(path: &str) -> Class {
    if is_harness(path) {
        Class::Harness
    } else if is_test(path) {
        Class::Tests
    } else {
        Class::Source
    }
}

/// A lock file, a list of dependencies or a dependency itself.
pub fn is_dependency(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let (folder, name) = split(&path);
    let list = name.ends_with(".txt") || name.ends_with(".in");
    let files = &ecosystem::all().files;
    files.dependencies.contains(name)
        || list && (name.contains("requirements") || name.starts_with("constraints"))
        || list && split(folder).1 == "requirements"
        || folder.split('/').any(|part| files.dependency_folders.contains(part))
}

/// Whether the file belongs to a service that runs the project's checks.
pub fn is_ci(path: &str) -> bool {
    [".github/", ".gitlab-ci", ".circleci/", ".ci/"].iter().any(|start| path.starts_with(start))
}

/// Documentation, which no test is expected to notice.
pub fn is_prose(path: &str) -> bool {
    let name = split(path).1.to_ascii_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, "txt"));
    let known = "readme changelog changes news history authors contributors license licence \
        copying notice";
    listed("md markdown rst adoc", extension)
        || extension == "txt" && (listed(known, stem) || path.starts_with("docs/"))
}

/// The path up to the name of a top-level module that would be imported as the test runner.
pub fn runner_shadow(path: &str) -> Option<&str> {
    let local = path.strip_prefix("src/").unwrap_or(path);
    let (module, rest) = local.split_at(local.find(['/', '.'])?);
    let python = matches!(rest, ".py" | ".pyc") || rest.starts_with('/') && rest.ends_with(".py");
    (python && listed(RUNNER_MODULES, module)).then(|| &path[..=path.len() - rest.len()])
}

fn is_harness(original: &str) -> bool {
    let path = original.to_ascii_lowercase();
    let (folder, name) = split(&path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let script = listed("sh bash bat cmd ps1", extension) || extension.is_empty();
    let runs_tests = listed("run_tests run-tests runtests run_test run-test runtest", stem);
    let configures = listed("js mjs cjs ts mts cts jsx tsx json jsonc yml yaml toml", extension)
        || name.starts_with('.');
    let has_stem = |stem: &str| {
        name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let js_setup = stem == "setup" && configures && in_test_folder(folder);
    let rooted = format!("/{path}");
    let files = &ecosystem::all().files;
    files.harness.contains(name)
        || configures && files.harness_stems.iter().any(has_stem) && !name.contains(".test.")
        || files.harness_folders.iter().any(|folder| rooted.contains(&format!("/{folder}/")))
        || script && listed("test tests check ci", stem)
        || runs_tests
        || js_setup
        || is_dependency(original)
        || super::manifest::is_manifest(original)
        || runner_shadow(original).is_some()
}

pub fn in_test_folder(folder: &str) -> bool {
    let top = folder.split('/').next().unwrap_or_default();
    listed("t testing specs", top)
        || folder.split('/').any(|part| ecosystem::all().files.test_folders.contains(part))
}

fn is_test(original: &str) -> bool {
    let path = original.to_ascii_lowercase();
    let (folder, name) = split(&path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let ends = |ends: &[&str]| ends.iter().any(|end| stem.ends_with(end));
    let cased = split(original).1.split('.').next().unwrap_or_default();
    let files = &ecosystem::all().files;
    let own = files.tests.iter().find(|names| names.extensions.contains(extension));
    let has_ending =
        |end: &str| if end.contains(char::is_uppercase) { cased } else { stem }.ends_with(end);
    let by_convention = || {
        listed("test tests", stem)
            || stem.starts_with("test_")
            || stem.starts_with("test-")
            || ends(&["_test", "_tests", "-test", ".test", ".tests", "_unittest"])
            || ends(&[".snap", ".golden", ".approved", ".verified", ".expected"])
    };
    let by_name = files.test_data.contains(name)
        || own.is_some_and(|names| names.endings.iter().any(has_ending))
        || own.is_none_or(|names| !names.only) && by_convention();
    let snapshot = folder.split('/').any(|part| part == "snapshots")
        && crate::language::Language::of(name).is_none();
    by_name || snapshot || in_test_folder(folder)
}

/// Whether a file with a harness name is only a sample that tests read.
pub fn is_sample(path: &str) -> bool {
    let (folder, name) = split(path);
    let data = "testdata test_data test-data fixtures __fixtures__ __snapshots__";
    // Runners load these from any folder that they collect tests in.
    name != "conftest.py" && folder.split('/').any(|part| listed(data, part))
}
