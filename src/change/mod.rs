//! A change to a repository: its two sides, their difference, and which parts of it are tests.
//!
//! `workspace` reads the sides from git and the disk, and makes the copies that checks run in.
//! `diff` computes, writes and applies patches. `classify` says what each changed file is.

pub mod classify;
pub mod diff;
pub mod workspace;

use crate::protocol::FileMode;
pub use crate::protocol::Files;
use workspace::Tree;

impl Files for Tree {
    fn paths(&self) -> Vec<&str> {
        Tree::paths(self)
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.get(path).filter(|file| file.mode != FileMode::Symlink).map(|file| file.bytes.to_vec())
    }
}
