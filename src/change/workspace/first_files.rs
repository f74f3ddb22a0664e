//! Chooses the first files of a patch, which can be shown while the rest is still being read.
//!
//! Between two commits, git alone can give them, long before the working tree has been scanned.
//! They are only for showing: the patch that is judged always comes from the scan.

use itertools::Itertools;

use super::Repo;
use super::history::{SUBMODULE, objects, raw_changes};
use super::sides::{Change, Version};
use super::spill::SpillWriter;
use crate::protocol::{Content, Edit, FileMode};

const MOST_FILES: usize = 24;
const MOST_BYTES: usize = 1 << 20;
/// Before the scan, no more files are read once those so far have this many bytes.
const ENOUGH_BYTES: usize = 64 << 10;

/// How many files at the start of a patch are quick to show. `sizes` has those of the old and the new
/// version of every file. None is added once those before it have `enough` bytes.
pub fn quick_to_show(sizes: &[[Option<usize>; 2]], enough: usize) -> usize {
    let mut total = 0_usize;
    let fits = |file: &&[Option<usize>; 2]| {
        let before = total;
        total = file.iter().flatten().fold(total, |sum, size| sum.saturating_add(*size));
        before < enough && total <= MOST_BYTES
    };
    let first = &sizes[..sizes.iter().take(MOST_FILES).take_while(fits).count()];
    // Only the whole patch shows which new file is a deleted one under another name.
    let may_rename = first.len() < sizes.len()
        && [0, 1].into_iter().all(|side| sizes.iter().any(|file| file[side].is_none()));
    first.iter().take_while(|file| !(may_rename && file.contains(&None))).count()
}

pub struct FirstFiles {
    /// Those of all the changed files.
    pub paths: Vec<String>,
    pub edits: Vec<Edit>,
}

impl Repo {
    /// `None` unless both sides are commits, and the first file is quick to show. Once the files are
    /// listed, `are_wanted` says whether to read them.
    pub(super) fn first_files(
        &self,
        change: &Change,
        are_wanted: impl Fn() -> bool,
    ) -> Option<FirstFiles> {
        let (Some(git), Version::Commit(base), Version::Commit(head)) =
            (&self.git, &change.base, &change.head)
        else {
            return None;
        };
        let listed =
            git.run(&["diff-tree", "-r", "--raw", "-z", "--no-renames", base, head]).ok()?;
        if !are_wanted() {
            return None;
        }
        let files = raw_changes(&listed).filter_map(|(path, sides)| {
            let is_file = sides.iter().all(|side| side.mode != SUBMODULE);
            is_file.then(|| (path, sides.map(|side| Some(side).filter(|side| side.mode != 0))))
        });
        let files = Vec::from_iter(files.sorted_by(|one, other| one.0.cmp(&other.0)));
        let ids_of_first = |count: usize| {
            let sides = files.iter().take(count).flat_map(|(_, sides)| sides).flatten();
            Vec::from_iter(sides.map(|side| side.object.as_str()))
        };
        let asked = ids_of_first(MOST_FILES).join("\n");
        let known =
            git.feed(&["cat-file", "--batch-check=%(objectsize)"], asked.as_bytes()).ok()?;
        let mut known = str::from_utf8(&known).ok()?.lines();
        let mut size = || known.next().and_then(|size| size.parse().ok()).unwrap_or(usize::MAX);
        let sizes =
            files.iter().map(|(_, sides)| sides.each_ref().map(|it| it.as_ref().map(|_| size())));
        let count =
            Some(quick_to_show(&Vec::from_iter(sizes), ENOUGH_BYTES)).filter(|count| *count > 0)?;

        let mut blobs =
            objects(git, &ids_of_first(count), &SpillWriter::default()).ok()?.into_iter();
        let mut edits = Vec::new();
        for (path, sides) in &files[..count] {
            let mut edit = Edit { path: path.clone(), old: None, new: None };
            for (content, side) in [&mut edit.old, &mut edit.new].into_iter().zip(sides) {
                if let Some(side) = side {
                    let (bytes, mode) = (blobs.next()??, FileMode::from_bits(side.mode)?);
                    *content = Some(Content { bytes, mode });
                }
            }
            edits.push(edit);
        }
        Some(FirstFiles { paths: files.into_iter().map(|(path, _)| path).collect(), edits })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_files_stop_at_a_large_one_and_at_one_that_may_be_renamed() {
        let (edited, added, deleted) = ([Some(10), Some(10)], [None, Some(10)], [Some(10), None]);
        let large = [Some(MOST_BYTES), Some(usize::MAX)];
        assert_eq!(quick_to_show(&[edited; 30], usize::MAX), MOST_FILES);
        assert_eq!(quick_to_show(&[edited; 30], 50), 3);
        assert_eq!(quick_to_show(&[edited, added, large], usize::MAX), 2);
        assert_eq!(quick_to_show(&[edited, added, deleted], usize::MAX), 3);
        assert_eq!(quick_to_show(&[edited, added, large, deleted], usize::MAX), 1);
    }
}
