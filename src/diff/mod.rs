//! Hunks from bytes, and patches in git's format.

mod lines;

pub use lines::{Change, Hunk, changes, hunks, is_binary, split_lines};
