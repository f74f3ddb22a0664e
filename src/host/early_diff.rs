//! Describes the start of a diff for a front end, while its run is still being planned.

use std::collections::HashMap;
use std::sync::Arc;

use crate::change::workspace::FirstFiles;
use crate::protocol::{Bytes, FileChange, Work};
use crate::{secret, verify};

/// The first files of a change between two commits. No dossier holds them, and nothing can be
/// decided on them: the run's own patch takes their place.
pub struct EarlyDiff {
    pub title: String,
    pub work: Work,
    pub files: Vec<FileChange>,
    /// Each version of those files, by its hash.
    pub blobs: HashMap<String, Bytes>,
}

/// Called at most once for a run, from the thread that plans it.
pub type ShowEarly = Arc<dyn Fn(EarlyDiff) + Send + Sync>;

impl EarlyDiff {
    pub(super) fn new(first: &FirstFiles, work: &Work) -> Option<Self> {
        let paths = first.paths.iter().map(String::as_str).collect();
        let title = super::plan::title_of(work.target.as_ref()?, paths);
        let (files, blobs) = verify::describe_unstored(&first.edits);
        Some(Self { title: secret::mask(&title).into_owned(), work: work.clone(), files, blobs })
    }
}
