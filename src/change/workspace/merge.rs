//! Merges a change into the tip that it is meant for, with git's own merge.
//!
//! That happens in a throwaway repository which only reads the user's objects.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use color_eyre::eyre::{OptionExt, Result, bail, eyre};
use itertools::Itertools;

use super::git::{Git, fields};
use super::history::{
    Committed, SUBMODULE, checked_out, raw_changes, stores_without_cr, without_cr,
};
use super::spill::SpillWriter;
use super::{Replacements, Scan};
use crate::change::diff;
use crate::protocol::{Content, FileMode};
use crate::sandbox::Scratch;
use crate::util::text;

/// The first version of git that can merge without a working tree.
const LEAST_VERSION: (u32, u32) = (2, 38);
const ALTERNATES: &str = ".git/objects/info/alternates";
const COMMITTER: &str = "committer Patch Desk <patch-desk@localhost> 0 +0000\ndata 0\n";
const FROM_BASE: &str = "from refs/heads/base\n";

pub struct Merge {
    /// The name of the tip.
    pub name: String,
    /// What the tip has changed since the base.
    pub tip: Replacements,
    /// The files of the merge that differ from the base. `None` if git is too old to merge, or if
    /// there are conflicts.
    pub merged: Option<Replacements>,
    pub conflicts: Vec<String>,
}

impl Scan {
    /// The bytes of a regular file in the tip, if that is not the base.
    pub fn file_at_tip(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let tip =
            self.change.tip.as_ref().filter(|tip| Some(&tip.commit) != self.revision.as_ref());
        let Some((git, tip)) = self.repo.git.as_ref().zip(tip) else { return Ok(None) };
        let read = || {
            let is_there = git.line(&["ls-tree", &tip.commit, "--", path])?.starts_with("100");
            is_there
                .then(|| git.run(&["cat-file", "blob", &format!("{}:{path}", tip.commit)]))
                .transpose()
        };
        read().map_err(|error| self.change.explain(Some(git), error))
    }

    /// `None` unless the tip has moved on from the base. The work is done below `parent`.
    pub fn merge(&self, parent: &Path) -> Result<Option<Merge>> {
        let (git, change) = (self.repo.git.as_ref(), &self.change);
        let Some(((git, tip), base)) = git.zip(change.tip.as_ref()).zip(self.revision.as_deref())
        else {
            return Ok(None);
        };
        let merge = || {
            let scratch = Scratch::new(parent)?;
            let own = borrowing(git, scratch.path())?;
            let spill = SpillWriter::new(&[parent.to_owned()]);
            let since_base = |tree: &str| self.differences(git, &own, [base, tree], &spill);
            let (name, on_tip) = (tip.name.clone(), since_base(&tip.commit)?);
            let mut merge = Merge { name, tip: on_tip, merged: None, conflicts: Vec::new() };
            let version = git.version().unwrap_or_default();
            let mut numbers = version.split('.').map(|part| part.parse().unwrap_or(0));
            if numbers.next_tuple().is_some_and(|version: (u32, u32)| version < LEAST_VERSION) {
                return Ok(merge);
            }
            // Git touches a borrowed object where it would write the same one, so it merges with none.
            let mut commits = self.copy_for_merge(&own, [base, &tip.commit], &merge.tip)?;
            commits.extend(self.as_commit(git));
            let [lent, aside] = [ALTERNATES, "alternates"].map(|name| own.root.join(name));
            fs::rename(&lent, &aside)?;
            own.feed(&["fast-import", "--quiet"], &commits)?;
            let arguments = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"];
            let ran = own.start(&[&arguments[..], &["tip", "change"]].concat())?;
            let ran = ran.wait_with_output()?;
            fs::rename(&aside, &lent)?;
            let mut said = fields(&ran.stdout);
            match (ran.status.code(), said.next()) {
                (Some(0), Some(tree)) => merge.merged = Some(since_base(&tree)?),
                (Some(1), Some(_)) => merge.conflicts = said.collect(),
                _ => {
                    bail!("git merge-tree failed: {}", String::from_utf8_lossy(&ran.stderr).trim())
                }
            }
            Ok(merge)
        };
        let merged = (tip.commit != base).then(merge).transpose();
        merged.map_err(|error| change.explain(Some(git), error))
    }

    /// Gives `own` its own copy of what a merge reads: the folders of the base and of the tip, and the
    /// files that either side changes. Returns the two as branches, in the language of `git fast-import`.
    fn copy_for_merge(
        &self,
        own: &Git,
        commits: [&str; 2],
        on_tip: &Replacements,
    ) -> Result<Vec<u8>> {
        let paths = self.edits.iter().map(|edit| &*edit.path);
        let changed: HashSet<&str> = paths.chain(on_tip.iter().map(|(path, _)| &**path)).collect();
        let (mut objects, mut branches) = (String::new(), String::new());
        for (commit, (branch, parent)) in commits.iter().zip([("base", ""), ("tip", FROM_BASE)]) {
            let root = own.line(&["rev-parse", &format!("{commit}^{{tree}}")])?;
            for entry in fields(&own.run(&["ls-tree", "-r", "-t", "-z", commit])?) {
                match entry.splitn(4, [' ', '\t']).next_tuple() {
                    Some((_, "tree", object, _)) => objects.extend([object, "\n"]),
                    Some((_, "blob", object, path))
                        if changed.contains(path) || self.as_is.contains(path) =>
                    {
                        objects.extend([object, "\n"]);
                    }
                    _ => {}
                }
            }
            objects.extend([&root, "\n"]);
            branches +=
                &format!("commit refs/heads/{branch}\n{COMMITTER}{parent}M 040000 {root} \"\"\n");
        }
        own.feed(
            &["pack-objects", "--quiet", "--window=0", ".git/objects/pack/pack"],
            objects.as_bytes(),
        )?;
        Ok(branches.into_bytes())
    }

    /// The patch as a commit on the branch `change`, in the language of `git fast-import`.
    fn as_commit(&self, git: &Git) -> Vec<u8> {
        let mut input = format!("commit refs/heads/change\n{COMMITTER}{FROM_BASE}").into_bytes();
        // Deletions come first, since a file may take a deleted folder's place.
        for edit in self.edits.iter().sorted_by_key(|edit| edit.new.is_some()) {
            let path = diff::quote("", &edit.path);
            let Some(Content { mut bytes, mode }) = edit.new.clone() else {
                input.extend(format!("D {path}\n").bytes());
                continue;
            };
            if bytes.contains(&b'\r')
                && !diff::is_binary(&bytes)
                && stores_without_cr(git, &edit.path)
            {
                bytes = without_cr(&bytes).into();
            }
            input.extend(
                format!("M {} inline {path}\ndata {}\n", mode.octal(), bytes.len()).bytes(),
            );
            input.extend(&*bytes);
        }
        input
    }

    /// The files of the second tree that differ from the first's, as far as a view can have them.
    fn differences(
        &self,
        git: &Git,
        own: &Git,
        trees: [&str; 2],
        spill: &SpillWriter,
    ) -> Result<Replacements> {
        let listed =
            own.run(&[&["diff-tree", "-r", "-z", "--raw", "--no-renames"], &trees[..]].concat())?;
        let entry = |(path, [old, new]): (String, [Committed; 2])| {
            let is_carried =
                ![old.mode, new.mode].contains(&SUBMODULE) && !self.as_is.contains(&path);
            is_carried.then(|| (path, FileMode::from_bits(new.mode), new.object))
        };
        let entries = Vec::from_iter(raw_changes(&listed).filter_map(entry));
        let blobs =
            own.blobs(&Vec::from_iter(entries.iter().map(|(.., object)| &**object)), spill)?;
        let mut files = Vec::new();
        for ((path, mode, _), bytes) in entries.into_iter().zip(blobs) {
            let Some(mode) = mode else {
                files.push((path, None));
                continue;
            };
            let bytes =
                bytes.ok_or_else(|| eyre!("git does not have the newest version of `{path}`"))?;
            // A file whose bytes Git LFS has not fetched stays as the base has it.
            let content = checked_out(git, (trees[1], &path), Content { bytes, mode }, None);
            files.extend(content.map(|content| (path, Some(content))));
        }
        Ok(files)
    }
}

/// Makes an empty repository in `folder` that can read the objects of `git`.
fn borrowing(git: &Git, folder: &Path) -> Result<Git> {
    let format = git.config("extensions.objectformat").unwrap_or("sha1");
    let format = format!("--object-format={format}");
    git.run(&["init", "--quiet", "--template=", &format, &text::path_to_text(folder)])?;
    let fetched = git.pull.iter().map(|pull| pull.objects().to_owned());
    let stores = fetched.chain([git.common.join("objects")]);
    let objects: String = stores.map(|store| text::path_to_text(&store) + "\n").collect();
    fs::write(folder.join(ALTERNATES), text::text_to_bytes(&objects))?;
    Git::discover(folder)?
        .filter(|own| own.root == folder)
        .ok_or_eyre("git init made no repository")
}
