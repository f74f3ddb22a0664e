//! The snapshot of a repository, the edits made to it, and the views that checks see.

mod disk;

pub use disk::{is_inside, linked_folder, read_file, write_file};
