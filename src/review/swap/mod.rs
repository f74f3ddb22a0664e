//! Replaces several files so that a failure, a kill or a power cut leaves all or none replaced.
//!
//! New files are written to a stage in the tree, with a plan. The swap itself is only links and
//! renames, so the stage always shows how far it got, and [`settle`] can keep it or take it back.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, eyre};
use serde::{Deserialize, Serialize};

use super::attributes::write_like;
use crate::change::workspace::{self, folders_above};
use crate::protocol::Content;
use crate::util::text::{self, words};

/// The stage's name, at the root of the tree.
pub(super) const STAGE: &str = ".patch-desk-apply";
const PLAN: &str = "plan.json";
const FORMAT: u32 = 1;

pub(super) struct Replacement {
    pub path: String,
    /// SHA-256 of the file that is there now.
    pub old: Option<String>,
    /// The file whose owner, permissions and attributes the new one takes, if it is there.
    pub like: String,
    /// `None` deletes the file.
    pub content: Option<Content>,
}

#[derive(Serialize, Deserialize)]
struct Plan {
    format: u32,
    /// The stage's own inode, so that a stage that came with a clone or a copy is not obeyed.
    inode: u64,
    moves: Vec<Move>,
    /// The folders that the new files need, outermost first.
    folders: BTreeSet<String>,
}

/// One path, with the SHA-256 of its two versions.
#[derive(Serialize, Deserialize)]
struct Move {
    path: String,
    old: Option<String>,
    new: Option<String>,
}

/// The tree must be locked and settled.
pub(super) fn all_or_nothing(root: &Path, replacements: &[Replacement]) -> Result<()> {
    let swapped = Swap::stage(root, replacements).and_then(|swap| swap.forward());
    match (swapped, settle(root)) {
        (Ok(()), settled) => settled,
        (Err(error), Ok(())) => Err(eyre!("nothing was applied: {error}")),
        (Err(error), Err(undoing)) => Err(eyre!("{error}; {undoing}")),
    }
}

/// Clears the stage, after taking back a swap that stopped half way. The tree must be locked.
pub(super) fn settle(root: &Path) -> Result<()> {
    let stage = root.join(STAGE);
    let settle = || {
        if let Some(swap) = Swap::load(root)? {
            if swap.is_complete() {
                swap.remove_emptied_folders()
            } else {
                swap.undo()?
            }
            swap.sync();
            fs::remove_file(stage.join(PLAN))?;
        }
        if is_there(&stage) { fs::remove_dir_all(&stage) } else { Ok(()) }
    };
    settle().map_err(|error: io::Error| {
        eyre!(
            "an unfinished apply cannot be cleared: {error}. The files that it replaced are in {}, \
             listed in {PLAN}; take what you need, then delete that folder",
            stage.display()
        )
    })
}

struct Swap<'a> {
    root: &'a Path,
    plan: Plan,
}

impl<'a> Swap<'a> {
    /// Writes every new file aside, so that a full disk stops the swap before the tree changes.
    fn stage(root: &'a Path, replacements: &[Replacement]) -> io::Result<Self> {
        let stage = root.join(STAGE);
        DirBuilder::new().mode(0o700).create(&stage)?;
        fs::write(stage.join(".gitignore"), "*\n")?;
        let plan = Plan {
            format: FORMAT,
            inode: stage.metadata()?.ino(),
            moves: vec![],
            folders: BTreeSet::new(),
        };
        let mut swap = Self { root, plan };
        for (index, Replacement { path, old, like, content }) in replacements.iter().enumerate() {
            if let Some(content) = content {
                let like = workspace::linked_folder(root, like).is_none().then(|| swap.at(like));
                write_like(&swap.at(&staged("new", index)), content, like.as_deref())?;
                let missing = folders_above(path).filter(|folder| !swap.is_folder(folder));
                let missing: Vec<String> = missing.map(str::to_owned).collect();
                swap.plan.folders.extend(missing);
            }
            let new = content.as_ref().map(|content| text::sha256(&content.bytes));
            swap.plan.moves.push(Move { path: path.clone(), old: old.clone(), new });
        }
        let mut file = tempfile::NamedTempFile::new_in(&stage)?;
        file.write_all(&serde_json::to_vec(&swap.plan)?)?;
        file.persist(stage.join(PLAN))?.sync_data()?;
        [&stage, root].iter().for_each(|folder| sync_folder(folder));
        Ok(swap)
    }

    fn load(root: &'a Path) -> io::Result<Option<Self>> {
        let stage = root.join(STAGE);
        let Ok(meta) = stage.symlink_metadata() else { return Ok(None) };
        let foreign = || io::Error::other("it was not made in this tree");
        if !meta.is_dir() {
            return Err(foreign());
        }
        let Some(file) = workspace::read_file(&stage, PLAN)? else { return Ok(None) };
        // The plan is synced before the first rename, so one that is cut short moved nothing.
        let Ok(plan) = serde_json::from_slice::<Plan>(&file.bytes) else {
            let mut names = fs::read_dir(&stage)?.flatten().map(|entry| entry.file_name());
            let moved = names.any(|name| name.as_encoded_bytes().starts_with(b"old-"));
            return if moved { Err(io::Error::other("its plan is damaged")) } else { Ok(None) };
        };
        if plan.format > FORMAT {
            return Err(io::Error::other("a later Patch Desk began it"));
        }
        let mut paths = plan.moves.iter().map(|it| &it.path).chain(&plan.folders);
        if plan.inode != meta.ino() || !paths.all(|path| workspace::is_inside(path)) {
            return Err(foreign());
        }
        Ok(Some(Self { root, plan }))
    }

    fn forward(&self) -> io::Result<()> {
        let about = |path: &str, error| io::Error::other(format!("{path}: {error}"));
        // Deletions go first, since they may make room for a folder or a file.
        for (index, it) in self.moves().filter(|(_, it)| it.new.is_none()) {
            self.move_out(index, it).map_err(|error| about(&it.path, error))?;
        }
        for (index, it) in self.moves().filter(|(_, it)| it.new.is_some()) {
            self.move_in(index, it).map_err(|error| about(&it.path, error))?;
        }
        Ok(())
    }

    /// Puts the new file in place. It replaces an old one in one step, so that a program that
    /// reads the tree meanwhile always finds one of the two.
    fn move_in(&self, index: usize, it: &Move) -> io::Result<()> {
        if it.old.is_none() {
            return self
                .move_out(index, it)
                .and_then(|()| self.put(&staged("new", index), &it.path));
        }
        self.check_unchanged(it)?;
        self.duplicate(&it.path, &staged("old", index))?;
        fs::rename(self.at(&staged("new", index)), self.at(&it.path))
    }

    /// Takes away the old file, or a folder that has no file left in it.
    fn move_out(&self, index: usize, it: &Move) -> io::Result<()> {
        self.check_unchanged(it)?;
        if it.old.is_some() || self.is_folder(&it.path) && is_hollow(&self.at(&it.path)) {
            fs::rename(self.at(&it.path), self.at(&staged("old", index)))?;
        }
        Ok(())
    }

    fn check_unchanged(&self, it: &Move) -> io::Result<()> {
        if it.old.is_some() && self.hash(&it.path) != it.old {
            return Err(io::Error::other("it changed just now (drift)"));
        }
        Ok(())
    }

    /// Gives a file a second name in the stage, or a whole copy where hard links are not allowed.
    fn duplicate(&self, path: &str, to: &str) -> io::Result<()> {
        fs::hard_link(self.at(path), self.at(to)).or_else(|refused| {
            let content = workspace::read_file(self.root, path)?.ok_or(refused)?;
            let copy = self.at(&format!("{STAGE}/copy-{}", text::random_id(12)));
            write_like(&copy, &content, Some(&self.at(path)))?;
            fs::rename(copy, self.at(to))
        })
    }

    /// Moves a staged file to a free path, never through a symlink.
    fn put(&self, from: &str, path: &str) -> io::Result<()> {
        for folder in folders_above(path).map(|folder| self.at(folder)) {
            if !folder.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
                fs::create_dir(folder)?;
            }
        }
        if is_there(&self.at(path)) {
            return Err(io::Error::other("something else is in its place"));
        }
        fs::rename(self.at(from), self.at(path))
    }

    fn is_complete(&self) -> bool {
        self.moves().all(|(index, it)| match it.new {
            Some(_) => !self.holds("new", index),
            None => self.holds("old", index),
        })
    }

    /// Can be interrupted and run again. A file that someone has changed since is left alone.
    fn undo(&self) -> io::Result<()> {
        for (index, it) in self.moves().filter(|(_, it)| it.new.is_some()) {
            let [old, new] = ["old", "new"].map(|version| staged(version, index));
            if self.hash(&it.path) != it.new {
                continue;
            } else if it.old.is_none() && !self.holds("new", index) {
                fs::rename(self.at(&it.path), self.at(&new))?;
            } else if it.old.is_some() && self.holds("old", index) {
                // With its new version staged again, the move counts as not done.
                if !self.holds("new", index) {
                    self.duplicate(&it.path, &new)?;
                }
                fs::rename(self.at(&old), self.at(&it.path))?;
            }
        }
        for folder in self.plan.folders.iter().rev().filter(|folder| self.is_folder(folder)) {
            _ = fs::remove_dir(self.at(folder));
        }
        let stuck = self.moves().filter(|(index, it)| {
            let is_back = it.old.is_some() && self.hash(&it.path) == it.old;
            self.holds("old", *index)
                && !is_back
                && self.put(&staged("old", *index), &it.path).is_err()
        });
        match stuck.map(|(_, it)| &it.path).collect::<Vec<_>>()[..] {
            [] => Ok(()),
            ref paths => {
                Err(io::Error::other(format!("{} changed since", words::some_of(paths, 5))))
            }
        }
    }

    /// As git does.
    fn remove_emptied_folders(&self) {
        for (_, it) in self.moves().filter(|(_, it)| it.new.is_none()) {
            for folder in folders_above(&it.path).rev().filter(|folder| self.is_folder(folder)) {
                _ = fs::remove_dir(self.at(folder));
            }
        }
    }

    /// The renames must be on disk before the plan leaves it.
    fn sync(&self) {
        let above = self.moves().flat_map(|(_, it)| folders_above(&it.path));
        let folders: BTreeSet<&str> = above.chain([".", STAGE]).collect();
        let folders = folders.into_iter().filter(|folder| self.is_folder(folder));
        folders.for_each(|folder| sync_folder(&self.at(folder)));
    }

    fn moves(&self) -> impl Iterator<Item = (usize, &Move)> {
        self.plan.moves.iter().enumerate()
    }

    fn at(&self, path: &str) -> PathBuf {
        self.root.join(text::text_to_path(path))
    }

    fn holds(&self, version: &str, index: usize) -> bool {
        is_there(&self.at(&staged(version, index)))
    }

    fn hash(&self, path: &str) -> Option<String> {
        workspace::read_file(self.root, path).ok()?.map(|file| text::sha256(&file.bytes))
    }

    /// Whether there is a folder at `path`, with no symlink on the way.
    fn is_folder(&self, path: &str) -> bool {
        workspace::linked_folder(self.root, path).is_none()
            && self.at(path).symlink_metadata().is_ok_and(|meta| meta.is_dir())
    }
}

fn staged(version: &str, index: usize) -> String {
    format!("{STAGE}/{version}-{index}")
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether a folder holds nothing but folders.
fn is_hollow(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| {
        entries.all(|entry| {
            entry.is_ok_and(|entry| {
                entry.file_type().is_ok_and(|kind| kind.is_dir()) && is_hollow(&entry.path())
            })
        })
    })
}

/// Some shared file systems cannot sync a folder.
fn sync_folder(folder: &Path) {
    _ = File::open(folder).and_then(|folder| folder.sync_all());
}

#[cfg(test)]
mod tests;
