//! Finds the secret files in the folders outside the repository that a check can read.
//!
//! A folder on `PATH` or `PYTHONPATH` is often a checkout of the user's own, with its `.env`, its
//! keys, and a `.git/config` that holds a token. The sandbox hides those.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use super::Mount;
use super::toolchains::SYSTEM_BINS;
use crate::secret::{self, Reach};
use crate::util::text;

/// How many entries are looked at, outer levels first: in a folder that the user's variables or
/// settings name, and in the rest of a toolchain.
const MOST_IN_NAMED: usize = 50_000;
const MOST_IN_TOOLCHAIN: usize = 2000;

/// What the system fills. Any key in these is a package's own sample.
const SYSTEM: &str = "/usr/lib /usr/lib64 /usr/share /usr/local/lib /lib /lib64 /etc /nix /gnu";

/// The secrets that `mounts` would show. `named` are the folders that variables name, and `wanted`
/// is what the user listed in `mounts`, which stays readable even if it is a secret itself.
pub(super) fn among(
    mounts: &[Mount],
    named: &[PathBuf],
    wanted: &[PathBuf],
    repo: &Path,
) -> BTreeSet<PathBuf> {
    let shown =
        || mounts.iter().filter(|mount| matches!(mount, Mount::ReadOnly { .. })).map(Mount::at);
    let chosen = named.iter().chain(wanted).map(|folder| (&**folder, MOST_IN_NAMED));
    let chosen = chosen.filter(|(folder, _)| shown().any(|mount| folder.starts_with(mount)));
    let toolchains =
        shown().filter(|at| *at != Path::new("/usr")).map(|at| (at, MOST_IN_TOOLCHAIN));
    let (mut hidden, mut searched) = (BTreeSet::new(), BTreeSet::new());
    for (folder, most) in chosen.chain(toolchains) {
        let is_system =
            SYSTEM.split_whitespace().chain(SYSTEM_BINS).any(|system| folder.starts_with(system));
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let is_wanted = wanted.iter().any(|path| path == folder);
        if is_wanted && secret::sign_of(&name, folder.is_dir()).is_some() {
            let inside =
                fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            inside
                .chain([folder.to_owned()])
                .for_each(|file| secret::learn_file(&file, Reach::All));
        } else if !is_system
            && (most == MOST_IN_NAMED || !is_installed(&name))
            && searched.insert(folder)
        {
            search(folder, most, repo, &mut hidden);
        }
    }
    hidden.retain(|secret| !wanted.iter().chain(named).any(|path| path.starts_with(secret)));
    hidden
}

fn is_installed(folder: &str) -> bool {
    crate::ecosystem::all().sandbox.package_folders.contains(folder)
}

fn search(root: &Path, mut most: usize, repo: &Path, hidden: &mut BTreeSet<PathBuf>) {
    let mut pending = VecDeque::from([String::new()]);
    while let Some(folder) = pending.pop_front().filter(|_| most > 0) {
        for entry in
            fs::read_dir(root.join(text::text_to_path(&folder))).into_iter().flatten().flatten()
        {
            most = most.saturating_sub(1);
            let Some(kind) = entry.file_type().ok().filter(|kind| !kind.is_symlink()) else {
                continue;
            };
            let name = text::path_to_text(entry.file_name().as_ref());
            let path = format!("{folder}{name}");
            if name == ".git" && kind.is_dir() || secret::is_secret_file(root, &path, kind.is_dir())
            {
                hidden.insert(entry.path());
            } else if kind.is_dir() && !is_installed(&name) && entry.path() != repo {
                pending.push_back(path + "/");
            } else if most > MOST_IN_TOOLCHAIN
                && folder.matches('/').count() < 2
                && secret::is_config(&path)
            {
                secret::learn_file(&entry.path(), Reach::Named);
            }
        }
    }
}
