//! Holds a file's bytes. In a large patch they stay out of memory until they are looked at.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

/// Where bytes are kept out of memory. What was put there never changes.
pub trait SpillFile: Send + Sync {
    fn read(&self, at: u64, length: usize) -> Vec<u8>;
}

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
