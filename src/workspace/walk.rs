//! Listing a working tree.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::folders_above;
use super::rules::Rules;
use crate::protocol::Content;
use crate::text;

const IGNORE_FILE: &str = ".gitignore";

#[derive(Debug, Default)]
pub(super) struct Listing {
    /// Tracked and untracked files, and whether each is a symlink.
    pub files: BTreeMap<String, bool>,
    /// Outer ones first.
    pub folders: Vec<String>,
    /// Ignored files, and ignored folders that hold nothing tracked.
    pub ignored: Vec<String>,
    /// Folders with a `.git` of their own.
    pub repositories: Vec<String>,
}

pub(super) struct Walk<'a> {
    pub root: &'a Path,
    pub tracked: &'a HashSet<String>,
    /// When the base is a commit, its versions of the files that changed since.
    pub committed: Option<&'a BTreeMap<String, Option<Content>>>,
    /// The desk's own folders, should they be in the tree.
    pub skip: &'a [PathBuf],
}

impl Walk<'_> {
    pub fn list(&self, rules: &mut Rules) -> Result<Listing, String> {
        let holding: HashSet<&str> =
            self.tracked.iter().flat_map(|path| folders_above(path)).collect();
        let mut listing = Listing::default();
        let mut pending = vec![String::new()];
        while let Some(folder) = pending.pop() {
            let dir = self.root.join(text::text_to_path(&folder));
            let has_tracked = folder.is_empty() || holding.contains(folder.as_str());
            let entries: Vec<fs::DirEntry> = match fs::read_dir(&dir) {
                Ok(entries) => entries.flatten().collect(),
                // As git does. A database's data folder, say, belongs to another user.
                Err(_) if !has_tracked => continue,
                Err(error) => return Err(format!("cannot read {}: {error}", dir.display())),
            };
            let names: Vec<String> =
                entries.iter().map(|it| text::path_to_text(it.file_name().as_ref())).collect();
            let has = |name: &str| names.iter().any(|it| it == name);
            let on_disk = has(IGNORE_FILE).then(|| fs::read(dir.join(IGNORE_FILE)).ok()).flatten();
            if !has_tracked && is_generated(has, on_disk.as_deref()) {
                listing.ignored.push(folder);
                continue;
            }
            if !folder.is_empty() {
                listing.folders.push(folder.clone());
                listing.repositories.extend(has(".git").then(|| folder.clone()));
            }
            let nested =
                listing.repositories.iter().any(|repo| Path::new(&folder).starts_with(repo));
            if let Some(ignore_file) =
                self.base_ignore_file(&join(&folder, IGNORE_FILE), on_disk, nested)
            {
                rules.add(&folder, &ignore_file);
            }
            for (entry, name) in entries.iter().zip(&names).filter(|(_, name)| *name != ".git") {
                let (Ok(kind), path) = (entry.file_type(), join(&folder, name)) else { continue };
                let known = if kind.is_dir() {
                    holding.contains(path.as_str())
                } else {
                    self.tracked.contains(&path)
                };
                if kind.is_dir() && self.skip.contains(&entry.path()) {
                    continue;
                } else if !known && rules.ignores(&path, kind.is_dir()) {
                    listing.ignored.push(path);
                } else if kind.is_dir() {
                    pending.push(path);
                } else if kind.is_file() || kind.is_symlink() {
                    listing.files.insert(path, kind.is_symlink());
                }
            }
        }
        listing.ignored.sort();
        Ok(listing)
    }

    /// An ignore file that the patch adds or edits has no say in what the patch is.
    fn base_ignore_file(
        &self,
        path: &str,
        on_disk: Option<Vec<u8>>,
        nested: bool,
    ) -> Option<Vec<u8>> {
        match self.committed.filter(|_| !nested).map(|committed| committed.get(path)) {
            None => on_disk,
            Some(Some(version)) => version.as_ref().map(|content| content.bytes.to_vec()),
            Some(None) => on_disk.filter(|_| self.tracked.contains(path)),
        }
    }
}

/// A virtual environment or a cache says what it is, or ignores all of itself.
fn is_generated(has: impl Fn(&str) -> bool, ignore_file: Option<&[u8]>) -> bool {
    let rules = String::from_utf8_lossy(ignore_file.unwrap_or_default());
    let mut rules =
        rules.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    has("pyvenv.cfg")
        || has("CACHEDIR.TAG")
        || (rules.next() == Some("*") && rules.next().is_none())
}

pub(super) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}
