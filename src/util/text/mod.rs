//! Handles text from outside: it decodes it, shortens it, and makes it safe to show.

mod decode;
mod display;
mod hash;
pub mod json;
pub mod markdown;
mod path;
pub mod words;

pub use decode::{Pasted, decode, explain, is_odd_space, parse_toml, read_text};
pub use display::{
    JOINERS, clean_log, clip, head, is_hidden, marker, one_line, visible, visible_block,
    visible_writing,
};
pub use hash::{hex, random_id, sha256};
pub use path::{bytes_to_text, path_to_text, text_to_bytes, text_to_path};
