//! Defines a patch, both as bytes in memory and as the description that a dossier stores.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

/// The file modes that git tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FileMode {
    #[serde(rename = "100644")]
    Regular,
    #[serde(rename = "100755")]
    Executable,
    #[serde(rename = "120000")]
    Symlink,
}

impl FileMode {
    pub fn octal(self) -> &'static str {
        match self {
            Self::Regular => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
        }
    }

    /// The mode for Unix `st_mode` bits, or `None` for a folder, a submodule or a special file.
    pub fn from_bits(bits: u32) -> Option<Self> {
        match bits & 0o170_000 {
            0o120_000 => Some(Self::Symlink),
            0o100_000 if bits & 0o100 != 0 => Some(Self::Executable),
            0o100_000 => Some(Self::Regular),
            _ => None,
        }
    }
}

/// One version of a file. A symlink's bytes are its target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content {
    pub bytes: Bytes,
    pub mode: FileMode,
}

impl Content {
    pub fn regular(bytes: impl AsRef<[u8]>) -> Self {
        Self { bytes: bytes.as_ref().into(), mode: FileMode::Regular }
    }
}

/// What a patch does to one path. A rename is a deletion and a creation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// Relative to the repository root, with `/`, spelt as `text::path_to_text` does.
    pub path: String,
    pub old: Option<Content>,
    pub new: Option<Content>,
}

/// What a changed file is to the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Class {
    Source,
    Tests,
    Harness,
    /// Source that changed together with tests or harness settings in the same file.
    Mixed,
}

impl Class {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One version of a file, stored as `blobs/<sha256>`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub sha256: String,
    pub size: u64,
    pub mode: FileMode,
}

/// One file of a stored patch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    /// Where `old` was, if the file moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
    pub class: Class,
    pub binary: bool,
    pub added: u32,
    pub removed: u32,
}

impl FileChange {
    pub fn old_path(&self) -> &str {
        self.renamed_from.as_deref().unwrap_or(&self.path)
    }
}

/// A frozen patch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    /// SHA-256 of `patch.diff`.
    pub digest: String,
    /// Sorted by path.
    pub files: Vec<FileChange>,
    /// The base's version of each file that an earlier round changed, and this patch leaves alone.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub left_alone: BTreeMap<String, Option<Blob>>,
}

impl Patch {
    pub fn file(&self, path: &str) -> Option<&FileChange> {
        let index = self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()?;
        Some(&self.files[index])
    }

    /// Every version of a file that the dossier keeps for this patch.
    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        let changed = self.files.iter().flat_map(|file| file.old.iter().chain(&file.new));
        changed.chain(self.left_alone.values().flatten())
    }

    /// Lines added and removed.
    pub fn size(&self) -> (u32, u32) {
        self.files.iter().fold((0, 0), |(a, r), file| {
            (file.added.saturating_add(a), file.removed.saturating_add(r))
        })
    }
}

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

/// Where bytes are kept out of memory. What was put there never changes.
pub trait SpillFile: Send + Sync {
    fn read(&self, at: u64, length: usize) -> Vec<u8>;
}

/// A file's bytes. In a large patch they stay out of memory until they are looked at.
///
/// Cheap to clone. Spilled bytes stay in memory for as long as the value through which they were
/// read, and a clone starts out without them. So a pass over every file of a patch looks at clones.
pub struct Bytes(Kept);

enum Kept {
    Held(Arc<[u8]>),
    Spilled { spill_file: Arc<dyn SpillFile>, at: u64, length: usize, read: OnceLock<Vec<u8>> },
}

impl Bytes {
    pub fn spilled(spill_file: Arc<dyn SpillFile>, at: u64, length: usize) -> Self {
        Self(Kept::Spilled { spill_file, at, length, read: OnceLock::new() })
    }

    /// Reads nothing.
    pub fn len(&self) -> usize {
        match &self.0 {
            Kept::Held(bytes) => bytes.len(),
            Kept::Spilled { length, .. } => *length,
        }
    }
}

impl Clone for Bytes {
    fn clone(&self) -> Self {
        match &self.0 {
            Kept::Held(bytes) => Self(Kept::Held(Arc::clone(bytes))),
            Kept::Spilled { spill_file, at, length, .. } => {
                Self::spilled(Arc::clone(spill_file), *at, *length)
            }
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Kept::Held(bytes) => bytes,
            Kept::Spilled { spill_file, at, length, read } => {
                read.get_or_init(|| spill_file.read(*at, *length))
            }
        }
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        let is_the_same = match (&self.0, &other.0) {
            (Kept::Held(one), Kept::Held(two)) => Arc::ptr_eq(one, two),
            (
                Kept::Spilled { spill_file: one, at, .. },
                Kept::Spilled { spill_file: two, at: there, .. },
            ) => Arc::ptr_eq(one, two) && at == there,
            _ => false,
        };
        self.len() == other.len() && (is_the_same || *self.clone() == *other.clone())
    }
}

impl Eq for Bytes {}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}\"", self.escape_ascii())
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        Self(Kept::Held(bytes.into()))
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        bytes.as_slice().into()
    }
}
