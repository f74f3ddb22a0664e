//! The snapshot of a repository, the edits made to it, and the views that checks see.

mod borrow;
mod committed;
mod copy;
mod disk;
mod filters;
mod fresh;
mod git;
mod history;
mod ignored;
mod outcome;
mod relocate;
mod rewrite;
mod rules;
mod scan;
mod shelf;
mod sides;
mod snapshot;
mod stage;
mod tree;
mod unpack;
mod walk;

pub use disk::{folders_above, has_file, is_inside, linked_folder, read_file, write_file};
pub use rewrite::{replace_once, rewrite};
pub use scan::{Repo, Scan};
pub use sides::{Change, Target};
pub use snapshot::Workspace;
pub use stage::{Shown, Stage};
pub use tree::{Entry, Tree};
pub use unpack::unpack;
