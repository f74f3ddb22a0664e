//! Compares files line by line, and reads and writes patches in git's format.

mod apply;
mod binary;
mod follow;
mod lines;
mod quote;
mod render;

pub use apply::apply;
pub use binary::blob_id;
pub use follow::{follow, rebased, without};
pub use lines::{Change, Hunk, changes, first_changed_line, hunks, is_binary, split_lines};
pub use quote::quote;
pub use render::{Entry, render, render_to};

#[cfg(test)]
mod tests;
