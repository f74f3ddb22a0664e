//! Checks, citations and the verdict.

pub mod detect;
pub mod inspect;
pub mod runners;
pub mod sort;

/// Read access to a tree of tracked and untracked files. Ignored files are not in it.
pub trait Files: Sync {
    /// Every file's path from the repository root, sorted.
    fn paths(&self) -> Vec<&str>;
    /// The bytes of a regular file.
    fn read(&self, path: &str) -> Option<Vec<u8>>;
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
