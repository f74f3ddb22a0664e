//! Hunks from bytes, and patches in git's format.

mod apply;
mod binary;
mod lines;
mod quote;
mod rename;
mod render;
mod slide;

pub use apply::apply;
pub use lines::{Change, Hunk, changes, hunks, is_binary, split_lines};
pub use render::{Entry, Rendered, render};

#[cfg(test)]
mod tests;
