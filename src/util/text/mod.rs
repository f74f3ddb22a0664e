//! Text from outside: decoding it, bounding it, masking its secrets and showing it safely.

mod bound;
mod decode;
mod display;
mod hash;
pub mod json;
pub mod markdown;
mod pasted;
mod path;
mod structured;
pub mod words;

pub use bound::{clip, head, one_line};
pub use decode::{decode, read_text};
pub use display::{JOINERS, clean_log, is_hidden, marker, visible, visible_block, visible_writing};
pub use hash::{hex, random_id, sha256};
pub use pasted::{Pasted, is_odd_space};
pub use path::{bytes_to_text, path_to_text, text_to_bytes, text_to_path};
pub use structured::{explain, parse_toml};
