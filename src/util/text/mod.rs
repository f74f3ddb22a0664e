//! Handles text from outside: it decodes it, shortens it, and makes it safe to show.

mod bound;
mod decode;
mod display;
mod hash;
pub mod json;
pub mod markdown;
mod path;
mod structured;
pub mod words;

pub use bound::{clip, head, one_line};
pub use decode::{decode, read_text};
pub use display::{JOINERS, clean_log, is_hidden, marker, visible, visible_block, visible_writing};
pub use hash::{hex, random_id, sha256};
pub use path::{bytes_to_text, path_to_text, text_to_bytes, text_to_path};
pub use structured::{Pasted, explain, is_odd_space, parse_toml};
