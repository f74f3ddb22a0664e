//! A file's bytes, which in a large patch are out of memory until they are looked at.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

/// Where bytes are kept out of memory. What was put there never changes.
pub trait Shelf: Send + Sync {
    fn read(&self, at: u64, length: usize) -> Vec<u8>;
}

/// Cheap to clone. Shelved bytes stay in memory for as long as the value through which they were
/// read, and a clone starts out without them. So a pass over every file of a patch looks at clones.
pub struct Bytes(Kept);

enum Kept {
    Held(Arc<[u8]>),
    Shelved { shelf: Arc<dyn Shelf>, at: u64, length: usize, read: OnceLock<Vec<u8>> },
}

impl Bytes {
    pub fn shelved(shelf: Arc<dyn Shelf>, at: u64, length: usize) -> Self {
        Self(Kept::Shelved { shelf, at, length, read: OnceLock::new() })
    }

    /// Reads nothing.
    pub fn len(&self) -> usize {
        match &self.0 {
            Kept::Held(bytes) => bytes.len(),
            Kept::Shelved { length, .. } => *length,
        }
    }
}

impl Clone for Bytes {
    fn clone(&self) -> Self {
        match &self.0 {
            Kept::Held(bytes) => Self(Kept::Held(Arc::clone(bytes))),
            Kept::Shelved { shelf, at, length, .. } => {
                Self::shelved(Arc::clone(shelf), *at, *length)
            }
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Kept::Held(bytes) => bytes,
            Kept::Shelved { shelf, at, length, read } => {
                read.get_or_init(|| shelf.read(*at, *length))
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
            (Kept::Shelved { shelf: one, at, .. }, Kept::Shelved { shelf: two, at: there, .. }) => {
                Arc::ptr_eq(one, two) && at == there
            }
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
