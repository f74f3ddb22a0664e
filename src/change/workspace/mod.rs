//! Reads a change from a repository, and makes the copies in which checks run.
//!
//! A [`Scan`] reads the two sides of a [`Change`] without copying anything. A [`Workspace`] then
//! copies the base once. Every view is a [`Tree`], which is that copy with edits held in memory, and
//! a [`Stage`] puts one on disk for one command. The user's own files are only ever read.

mod activity;
mod borrow;
mod branches;
mod copy;
mod disk;
mod filters;
mod first_files;
mod git;
mod history;
mod ignored;
mod merge;
mod outcome;
mod outside;
mod pull;
mod relocate;
mod reuse;
mod rewrite;
mod scan;
mod sides;
mod snapshot;
mod spill;
mod stage;
mod still;
mod tree;
mod walk;

pub use branches::Unmerged;
pub use copy::unpack;
pub use disk::{folders_above, has_file, is_inside, linked_folder, read_file, write_file};
pub use first_files::{FirstFiles, quick_to_show};
pub use merge::Merge;
pub use rewrite::{replace_once, rewrite};
pub use scan::{Repo, Scan};
pub use sides::{Change, FixedEdits, Selection};
pub use snapshot::Workspace;
pub use stage::{Shown, Stage};
pub use still::BeforeScan;
pub use tree::{Entry, Tree};

/// Files that take the place of a tree's own, by path. `None` deletes one.
pub type Replacements = Vec<(String, Option<crate::protocol::Content>)>;
