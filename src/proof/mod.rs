//! Checks, citations and the verdict.

pub mod citations;
pub mod detect;
pub mod inspect;
mod pattern;
pub mod runners;
pub mod sort;
pub mod verdict;

use crate::protocol::FileMode;
use crate::workspace::Tree;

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
        self.get(path).filter(|it| it.mode != FileMode::Symlink).map(|it| it.bytes.to_vec())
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

/// Numbers that look random and repeat from run to run.
#[cfg(test)]
struct Seeded(u64);

#[cfg(test)]
impl Seeded {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }
}
