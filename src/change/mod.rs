//! A change to a repository: its two sides, their difference, and which parts of it are tests.
//!
//! `workspace` reads the sides from git and the disk, and makes the copies that checks run in.
//! `diff` computes, writes and applies patches. `classify` says what each changed file is.

pub mod classify;
pub mod diff;
pub mod workspace;

use crate::protocol::FileMode;
use workspace::Tree;

/// Read access to a tree of tracked and untracked files. Ignored files are not in it.
pub trait Files: Sync {
    /// Every file's path from the repository root, sorted.
    fn paths(&self) -> Vec<&str>;
    /// The bytes of a regular file.
    fn read(&self, path: &str) -> Option<Vec<u8>>;
}

impl Files for Tree {
    fn paths(&self) -> Vec<&str> {
        Tree::paths(self)
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.get(path).filter(|file| file.mode != FileMode::Symlink).map(|file| file.bytes.to_vec())
    }
}

#[cfg(test)]
impl Files for std::collections::BTreeMap<&str, &str> {
    fn paths(&self) -> Vec<&str> {
        self.keys().copied().collect()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.get(path).map(|text| text.as_bytes().to_vec())
    }
}
