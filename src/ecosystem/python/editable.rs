//! Finds editable installs of the repository in Python environments outside it.
//!
//! A check in a copy would import the original through such an install, and the environment is the
//! user's, so it cannot be rewritten. The same holds for the installs of another worktree. The
//! sandbox puts the folders that are found here first on `PYTHONPATH`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::ecosystem::{Env, on_path};

/// The repository's folders that must come first on `PYTHONPATH` to overtake the installs of
/// `checkout`, or why that cannot do. `sites` are the [`site_folders`].
pub fn import_roots(
    sites: &BTreeSet<PathBuf>,
    checkout: &Path,
    repo: &Path,
) -> Result<BTreeSet<PathBuf>, String> {
    let mut roots = BTreeSet::new();
    for file in sites.iter().flat_map(|folder| entries(folder)) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let read = || fs::read_to_string(&file).unwrap_or_default();
        let found = if name.ends_with(".pth") || name.ends_with(".egg-link") {
            from_paths(&read(), &file, checkout)
        } else if name.contains("editable") && name.ends_with(".py") {
            from_finder(&read(), checkout)
        } else {
            continue;
        };
        let found = found.ok_or_else(|| {
            format!(
                "{} installs this repository in a way that cannot be pointed at a copy, so checks \
                 would test your working tree and not the patch. Use an environment inside the \
                 repository (python3 -m venv .venv), or the `namespaces` sandbox",
                file.display()
            )
        })?;
        // A worktree can lie inside another, and keeps its own installs.
        let holds_repo = checkout != repo && repo.starts_with(checkout);
        let found = found.iter().filter(|root| !(holds_repo && root.starts_with(repo)));
        roots.extend(found.filter_map(|root| Some(repo.join(root.strip_prefix(checkout).ok()?))));
    }
    Ok(roots)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Where the environments outside the repository install. `outside` are programs and folders that
/// checks are known to use.
pub fn site_folders(env: &Env, repo: &Path, outside: &[PathBuf]) -> BTreeSet<PathBuf> {
    let path = |name: &str| env.get(name).map(PathBuf::from);
    let mut prefixes: Vec<PathBuf> =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(path).collect();
    prefixes.extend(path("HOME").map(|home| home.join(".local")));
    prefixes.extend(outside.iter().cloned().chain(["/usr/local".into()]));
    let usual = ["python", "python3", "pytest"].into_iter().filter_map(|name| on_path(env, name));
    for program in usual.chain(outside.iter().cloned()) {
        // A link to an environment's `python` is not in it, but a link to its `pytest` is.
        for program in program.canonicalize().into_iter().chain([program]) {
            let Some(prefix) = program.ancestors().nth(2) else { continue };
            let managed = ["versions", "installs/python"].map(|below| entries(&prefix.join(below)));
            prefixes.extend(managed.into_iter().flatten().chain([prefix.to_owned()]));
        }
    }
    let versions = prefixes.iter().flat_map(|prefix| entries(&prefix.join("lib")));
    let versions = versions.filter(|version| {
        version.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"))
    });
    let folders = versions
        .flat_map(|version| ["site-packages", "dist-packages"].map(|name| version.join(name)));
    folders
        .filter_map(|folder| folder.canonicalize().ok())
        .filter(|folder| !folder.starts_with(repo))
        .collect()
}

/// The real path, if it is in the repository. Its last part need not exist.
fn inside(path: &Path, repo: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().ok();
    let real = real.or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)));
    real.filter(|real| real.starts_with(repo))
}

/// The strings in Python source that are paths in the repository.
fn named_in(source: &str, repo: &Path) -> Vec<PathBuf> {
    let strings = source.split(['\'', '"']).filter(|string| string.starts_with('/'));
    strings.filter_map(|string| inside(Path::new(string), repo)).collect()
}

/// A `.pth` file has a folder or an `import` statement on each line.
fn from_paths(text: &str, file: &Path, repo: &Path) -> Option<Vec<PathBuf>> {
    let lines =
        text.lines().map(str::trim_end).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (code, folders): (Vec<&str>, Vec<&str>) =
        lines.partition(|line| line.starts_with("import "));
    // Setuptools names the folder of a namespace package there, and lists it as well.
    let is_plain = code.iter().all(|line| named_in(line, repo).is_empty())
        || file.to_string_lossy().ends_with("-nspkg.pth");
    let folders =
        folders.into_iter().filter_map(|folder| inside(&file.with_file_name(folder), repo));
    is_plain.then(|| folders.collect())
}

/// Setuptools' finder comes after `PYTHONPATH`, and maps each package's name to its folder.
fn from_finder(source: &str, repo: &Path) -> Option<Vec<PathBuf>> {
    let Some(mapping) = source.lines().find(|line| line.starts_with("MAPPING")) else {
        return named_in(source, repo).is_empty().then(Vec::new);
    };
    let strings: Vec<&str> = mapping.split(['\'', '"']).skip(1).step_by(2).collect();
    let pairs = strings.as_chunks().0.iter();
    let pairs = pairs.filter_map(|[name, path]| Some((name, inside(Path::new(path), repo)?)));
    let root = |(name, path): (&&str, PathBuf)| {
        let root = path.ancestors().nth(name.split('.').count())?;
        (path.ends_with(name.replace('.', "/")) && root.starts_with(repo)).then(|| root.to_owned())
    };
    pairs.map(root).collect()
}
