//! A tree is one version of a repository: files on disk, with edits held in memory over them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use super::walk::Rules;
use super::{folders_above, read_file};
use crate::protocol::{Content, Edit, FileMode};
use crate::util::text;

/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    File,
    Folder,
    /// A symlink, or a path that leads through one.
    Symlink,
    /// Outside the tree by the base's ignore rules, whether or not it exists.
    Ignored,
    /// A path that leads through a file.
    BelowFile,
    Missing,
}

#[derive(Debug)]
pub(super) struct Disk {
    pub dir: PathBuf,
    /// Each file, and whether it is a symlink.
    pub files: BTreeMap<String, bool>,
    pub rules: Arc<Rules>,
    /// What was left out when the files were listed, sorted.
    pub ignored: Vec<String>,
}

/// The tracked and untracked files of one version of a repository. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Tree {
    pub(super) disk: Arc<Disk>,
    /// `None` deletes a file.
    pub(super) edits: BTreeMap<String, Option<Content>>,
}

impl Tree {
    pub(super) fn new(disk: Disk) -> Self {
        Self { disk: Arc::new(disk), edits: BTreeMap::new() }
    }

    /// Sorted.
    pub fn paths(&self) -> Vec<&str> {
        let kept = self.disk.files.keys().filter(|path| !self.edits.contains_key(*path));
        let edited =
            self.edits.iter().filter(|(_, content)| content.is_some()).map(|(path, _)| path);
        kept.chain(edited).map(String::as_str).sorted().collect()
    }

    pub fn get(&self, path: &str) -> Option<Content> {
        self.edits.get(path).cloned().unwrap_or_else(|| self.on_disk(path))
    }

    /// A file's size, without reading it.
    pub fn size(&self, path: &str) -> Option<u64> {
        match self.edits.get(path) {
            Some(edited) => edited.as_ref().map(|content| content.bytes.len() as u64),
            None => {
                self.disk.files.get(path)?;
                Some(self.disk.dir.join(text::text_to_path(path)).symlink_metadata().ok()?.len())
            }
        }
    }

    pub fn entry(&self, path: &str) -> Entry {
        match (folders_above(path).find_map(|folder| self.is_link(folder)), self.is_link(path)) {
            (Some(true), _) | (_, Some(true)) => Entry::Symlink,
            (Some(false), _) => Entry::BelowFile,
            (_, Some(false)) => Entry::File,
            _ if self.is_folder(path) => Entry::Folder,
            _ if self.is_ignored(path) && !self.edits.contains_key(path) => Entry::Ignored,
            _ => Entry::Missing,
        }
    }

    /// Whether a file could be put at this path without taking the place of others.
    pub fn has_room_for(&self, path: &str) -> bool {
        !self.is_folder(path) && folders_above(path).all(|folder| self.is_link(folder).is_none())
    }

    /// Whether this path is, or is inside, an ignored file or folder that is on disk.
    pub fn is_installed(&self, path: &str) -> bool {
        let listed = |path: &str| {
            self.disk.ignored.binary_search_by(|ignored| ignored.as_str().cmp(path)).is_ok()
        };
        folders_above(path).any(listed) || listed(path)
    }

    /// Whether the file differs from the one on disk.
    pub fn is_edited(&self, path: &str) -> bool {
        self.edits.contains_key(path)
    }

    pub fn set(&mut self, path: &str, content: Option<Content>) {
        if content == self.on_disk(path) {
            self.edits.remove(path);
        } else {
            self.edits.insert(path.to_owned(), content);
        }
    }

    /// This tree with more edits, each known to differ from the file on disk.
    pub fn with<'a>(&self, edits: impl IntoIterator<Item = (&'a str, Option<Content>)>) -> Self {
        let mut tree = self.clone();
        tree.edits.extend(edits.into_iter().map(|(path, content)| (path.to_owned(), content)));
        tree
    }

    /// This tree with the new side of each edit.
    pub fn patched(&self, edits: &[Edit]) -> Self {
        self.with(edits.iter().map(|edit| (edit.path.as_str(), edit.new.clone())))
    }

    /// This tree with the old side of each edit.
    pub(super) fn unpatched(&self, edits: &[Edit]) -> Self {
        self.with(edits.iter().map(|edit| (edit.path.as_str(), edit.old.clone())))
    }

    /// The patch from this tree to `head`, which lies over the same files on disk.
    pub(super) fn edits_to(&self, head: &Self) -> Vec<Edit> {
        let paths: BTreeSet<&String> = self.edits.keys().chain(head.edits.keys()).collect();
        let edit =
            |path: &String| Edit { path: path.clone(), old: self.get(path), new: head.get(path) };
        paths.into_iter().map(edit).filter(|edit| edit.old != edit.new).collect()
    }

    /// The patch from the files on disk to this tree.
    pub fn changes(&self) -> Vec<Edit> {
        let edit = |(path, new): (&String, &Option<Content>)| Edit {
            path: path.clone(),
            old: self.on_disk(path),
            new: new.clone(),
        };
        self.edits.iter().map(edit).collect()
    }

    fn on_disk(&self, path: &str) -> Option<Content> {
        self.disk.files.get(path)?;
        read_file(&self.disk.dir, path).ok()?
    }

    /// `None` if there is no such file.
    fn is_link(&self, path: &str) -> Option<bool> {
        match self.edits.get(path) {
            Some(edited) => edited.as_ref().map(|content| content.mode == FileMode::Symlink),
            None => self.disk.files.get(path).copied(),
        }
    }

    pub fn is_folder(&self, path: &str) -> bool {
        // `0` follows `/`, so this range is all that starts with the folder.
        let below = format!("{path}/")..format!("{path}0");
        let on_disk = self.disk.files.range(below.clone()).map(|(path, _)| path);
        let mut known = on_disk.chain(self.edits.range(below).map(|(path, _)| path));
        path.is_empty() || known.any(|path| self.is_link(path).is_some())
    }

    fn is_ignored(&self, path: &str) -> bool {
        self.is_installed(path) || self.disk.rules.ignores(path, false)
    }
}
