//! Decides how ignored files reach a check. Small ones are copied with the snapshot, large ones are
//! mounted from the working tree, and those that look like secrets stay hidden.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::walk::join;
use crate::config::Globs;
use crate::ecosystem;
use crate::secret::{self, Reach};
use crate::util::text;

/// A folder past either limit is mounted. A mount point cannot be deleted, and scripts delete
/// `dist` far more often than they delete installed dependencies.
const MOST_ENTRIES: usize = 5000;
const MOST_INSTALLED_ENTRIES: usize = 100;
const MOST_BYTES: u64 = 64 << 20;
/// How far a mounted folder is searched for secrets, outer levels first.
const MOST_SEARCHED: usize = 200_000;
/// How many files of settings in one ignored folder are read for credentials, outer levels first.
const MOST_CONFIGS: usize = 200;

pub(super) const NODE_MODULES: &str = "node_modules";

/// An ignored file or folder that is too large to copy.
#[derive(Debug)]
pub(super) struct MountedPath {
    pub path: String,
    /// Where it is on disk.
    pub from: PathBuf,
    pub is_folder: bool,
    /// Whether a build in the working tree would change what it holds.
    pub is_output: bool,
}

#[derive(Debug, Default)]
pub(super) struct Ignored {
    pub folders: Vec<String>,
    pub files: Vec<String>,
    pub mounted: Vec<MountedPath>,
    /// Secrets that checks do not see.
    pub hidden: Vec<String>,
}

impl Ignored {
    /// Also learns the credentials in the files that it meets, so that they are masked.
    pub fn survey<'a>(
        root: &Path,
        entries: impl IntoIterator<Item = &'a String>,
        allowed: &Globs,
    ) -> Self {
        let mut all = Self::default();
        for path in entries {
            let full = root.join(text::text_to_path(path));
            let installed = is_installed(&full);
            let mut one = Self::default();
            if one.add(root, path, installed, allowed) {
                all.folders.append(&mut one.folders);
                all.files.append(&mut one.files);
            } else {
                let is_output = !installed
                    || is_build(&full)
                    || full.join("CACHEDIR.TAG").exists() && !is_environment(&full);
                all.mounted.push(MountedPath {
                    path: path.clone(),
                    is_folder: full.is_dir(),
                    from: full,
                    is_output,
                });
            }
            all.hidden.append(&mut one.hidden);
        }
        all
    }

    /// Puts the packages at `path` in the worktree `lender` in the place of the repository's own, so
    /// that the links of a workspace among them lead to the view.
    pub fn borrow_modules(&mut self, path: &str, lender: &Path) {
        let is_other = |other: &String| !Path::new(other).starts_with(path);
        for paths in [&mut self.folders, &mut self.files, &mut self.hidden] {
            paths.retain(is_other);
        }
        self.mounted.retain(|mounted| is_other(&mounted.path));
        let mut lent = Self::default();
        lent.add(lender, path, true, &Globs::default());
        self.hidden.append(&mut lent.hidden);
        let (path, from) = (path.to_owned(), lender.join(text::text_to_path(path)));
        self.mounted.push(MountedPath { path, from, is_folder: true, is_output: false });
    }

    /// Adds `top` and all below it. Says `false` when that is too much to copy, and then only the
    /// secrets that it found count.
    fn add(&mut self, root: &Path, top: &str, installed: bool, allowed: &Globs) -> bool {
        let most = if installed { MOST_INSTALLED_ENTRIES } else { MOST_ENTRIES };
        let full = |path: &str| root.join(text::text_to_path(path));
        let Ok(meta) = full(top).symlink_metadata() else { return true };
        // Each path, whether it is a folder, and whether it is in a folder of secrets.
        let mut pending = VecDeque::from([(top.to_owned(), meta.is_dir(), false)]);
        let (mut entries, mut bytes, mut configs) = (0, 0, 0);
        while let Some((path, is_folder, among_secrets)) = pending.pop_front() {
            let secret = among_secrets
                || !(installed && is_shipped(&path[top.len()..], is_folder))
                    && secret::sign_of(&path, is_folder).is_some();
            if secret && !(allowed.matches(&path) || is_folder && opens_below(allowed, &path)) {
                learn_hidden(&full(&path), 2);
                self.hidden.push(path);
                continue;
            }
            if secret {
                secret::learn_file(&full(&path), Reach::All);
            } else if !is_folder && !installed && configs < MOST_CONFIGS && secret::is_config(&path)
            {
                configs += 1;
                secret::learn_file(&full(&path), Reach::Named);
            }
            entries += 1;
            let fits = entries <= most && bytes <= MOST_BYTES;
            if is_folder && (fits || secret || !installed && entries <= MOST_SEARCHED) {
                for entry in fs::read_dir(full(&path)).into_iter().flatten().flatten() {
                    let name = text::path_to_text(entry.file_name().as_ref());
                    let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                    if name != ".git" {
                        pending.push_back((join(&path, &name), is_folder, secret));
                        continue;
                    }
                    // A clone's `.git` is not copied, but a mounted folder brings it along.
                    let config = join(&path, ".git/config");
                    self.hidden
                        .extend(secret::is_secret_file(root, &config, false).then_some(config));
                }
            }
            if fits && is_folder {
                self.folders.push(path);
            } else if fits {
                bytes += full(&path).symlink_metadata().map_or(0, |meta| meta.len());
                self.files.push(path);
            }
        }
        entries <= most && bytes <= MOST_BYTES
    }
}

/// Learns the credentials in a hidden file, or in the top `levels` of a hidden folder, since a copy
/// of one may turn up elsewhere.
fn learn_hidden(path: &Path, levels: usize) {
    secret::learn_file(path, Reach::Likely);
    let entries = (levels > 0).then(|| fs::read_dir(path).ok()).flatten().into_iter().flatten();
    entries.flatten().take(MOST_CONFIGS).for_each(|entry| learn_hidden(&entry.path(), levels - 1));
}

/// Whether this, given from an installed folder, came with a package. Packages ship certificates
/// and sample keys of their own, and may have any name.
fn is_shipped(below: &str, is_folder: bool) -> bool {
    below.matches('/').count() != 1 || is_folder && !below.starts_with("/.")
}

/// Whether the user listed something inside this folder by its path.
fn opens_below(allowed: &Globs, folder: &str) -> bool {
    allowed.patterns().iter().any(|pattern| pattern.starts_with(&format!("{folder}/")))
}

pub(super) fn is_build(dir: &Path) -> bool {
    ecosystem::all().workspace.builds.iter().any(|name| dir.ends_with(name))
}

fn is_environment(dir: &Path) -> bool {
    dir.join("pyvenv.cfg").exists() || dir.join("conda-meta").exists()
}

/// Whether a tool manages this folder.
fn is_installed(dir: &Path) -> bool {
    ecosystem::all().workspace.managed.iter().any(|name| dir.ends_with(name)) && !dir.is_file()
        || is_environment(dir)
        || dir.join("CACHEDIR.TAG").exists()
}

/// Programs outside the repository that its installed dependencies lead to, and folders outside
/// that stand in for them.
pub(super) fn outside(root: &Path, entries: &[String]) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (mut programs, mut folders) = (Vec::new(), Vec::new());
    for dir in entries
        .iter()
        .map(|path| root.join(text::text_to_path(path)))
        .filter(|dir| is_installed(dir))
    {
        if dir.is_symlink() {
            folders.push(dir.clone());
        }
        let config = fs::read_to_string(dir.join("pyvenv.cfg")).unwrap_or_default();
        if let Some(home) = config.lines().find_map(|line| line.strip_prefix("home = ")) {
            programs.extend([dir.join("bin/python"), Path::new(home.trim()).join("python3")]);
        }
    }
    (programs, folders)
}

/// When a build last added a file to, or replaced one in, the top levels of `dir`.
pub(super) fn last_built(dir: &Path, depth: usize) -> Option<SystemTime> {
    let own = dir.symlink_metadata().ok()?.modified().ok();
    let entries =
        (depth > 0).then(|| fs::read_dir(dir).ok()).flatten().into_iter().flatten().flatten();
    let folders =
        entries.take(200).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.map(|entry| last_built(&entry.path(), depth - 1)).max().flatten().max(own)
}
