//! Handles text from outside: it decodes it, shortens it, and makes it safe to show. It also makes
//! digests and identifiers, in lower-case hexadecimal.

use std::hash::{BuildHasher, RandomState};

use sha2::{Digest, Sha256};

mod decode;
mod display;
pub mod json;
pub mod markdown;
mod path;
pub mod words;

pub use decode::{Pasted, decode, explain, is_odd_space, parse_toml, read_text};
pub use display::{
    JOINERS, clean_log, clip, head, is_hidden, marker, one_line, visible, visible_block,
    visible_writing,
};
pub use path::{base_name, bytes_to_text, joined_path, path_to_text, text_to_bytes, text_to_path};

pub fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes))
}

/// `length` random digits, at most 64. Unique enough for a name; not a secret.
pub fn random_id(length: usize) -> String {
    let seed = RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now()));
    format!("{:.length$}", sha256(seed.to_le_bytes()))
}
