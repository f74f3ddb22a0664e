//! Lets one stage serve many commands in a row, with some of its files overwritten for each.
//!
//! Build output and caches stay, which is the point. Any other file that a command has written is
//! deleted first, so that one command's state does not reach the next.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::copy::{changed, list_below, list_below_except};
use super::stage::put;
use super::{Stage, Tree, Workspace};
use crate::ecosystem::{self, runners::read_untrusted};
use crate::protocol::{Content, FileMode};
use crate::sandbox::{is_build_cache, is_private_folder, remove_tree};
use crate::util::text;

impl Workspace {
    /// Clears away what the last command left on a stage of `tree`. Returns `false` if that command
    /// changed or deleted one of the tree's own files, so that a new stage is needed.
    pub fn tidy(&self, stage: &Stage, tree: &Tree) -> bool {
        let Some(left) = self.left_on(stage, tree) else { return false };
        for place in left {
            _ = fs::remove_file(&place).map_err(|_| remove_tree(&place));
        }
        for entry in fs::read_dir(&stage.dir).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !(name == "files" || name.starts_with("mounted-") || is_build_cache(&name)) {
                _ = fs::remove_file(entry.path()).map_err(|_| remove_tree(&entry.path()));
            }
        }
        fs::create_dir(&stage.exchange).is_ok()
    }

    /// The files and folders that commands have added to a stage of `tree`, apart from build output.
    /// `None` if the stage no longer has the files that it should.
    pub fn left_on(&self, stage: &Stage, tree: &Tree) -> Option<Vec<PathBuf>> {
        // Taking such a file away again would not bring back those whose place it took.
        if !stage.overwritten.keys().all(|path| tree.has_room_for(path)) {
            return None;
        }
        let (files, known) = (stage.files(), &ecosystem::all().workspace);
        let is_kept = |path: &str| {
            let name = text::base_name(path);
            let is_output = known.generated.contains(name)
                || known.builds.contains(name)
                || known.always_ignored.contains(&format!("{name}/"));
            is_output && !tree.is_folder(path)
                || path == ".git"
                || self.ignored.mounted.iter().any(|it| it.path == path)
        };
        let (folders, found) = list_below_except(files, &is_kept);
        let is_given = |path: &str| {
            tree.is_edited(path)
                || tree.is_folder(path)
                || self.base.disk.dir.join(text::text_to_path(path)).symlink_metadata().is_ok()
        };
        // A loaded runner writes the mutants itself, so a newer file is fine if it has the right bytes.
        let is_intact = |path: &str, place: &Path, meta: &Metadata| {
            let own = stage.overwritten.get(path).cloned().unwrap_or_else(|| tree.get(path));
            own.is_some_and(|own| {
                (FileMode::from_bits(meta.mode()), meta.len())
                    == (Some(own.mode), own.bytes.len() as u64)
                    && read_untrusted(place).is_some_and(|now| *now.as_bytes() == *own.bytes)
            })
        };
        let mut left = Vec::new();
        for path in found.iter().chain(&folders) {
            let place = files.join(text::text_to_path(path));
            let Ok(meta) = place.symlink_metadata() else { continue };
            match (changed(&meta) > stage.ready, is_given(path)) {
                (true, true) if !meta.is_dir() && !is_intact(path, &place, &meta) => return None,
                (true, false) => left.push(place),
                _ => {}
            }
        }
        // In a copy, a deleted file leaves no trace but its absence.
        let found: BTreeSet<&str> = found.iter().map(String::as_str).collect();
        let is_there = |path: &&str| found.contains(path) || stage.overwritten.contains_key(*path);
        let is_whole = stage.is_layered || tree.paths().iter().all(is_there);
        (is_whole && stage.edit_time == self.edit_time()).then_some(left)
    }

    /// Makes a stage of `tree` hold these `files`, and the tree's own at any other path.
    pub fn overwrite(
        &self,
        stage: &mut Stage,
        tree: &Tree,
        files: BTreeMap<String, Option<Content>>,
    ) -> io::Result<()> {
        let lower = stage.is_layered.then_some(self.base.disk.dir.as_path());
        for (path, content) in stage.expect(tree, files) {
            let is_interpreted = path.ends_with(".py") || path.ends_with(".rb");
            let time = if is_interpreted { stage.unused_second() } else { SystemTime::now() };
            put(stage.files(), &path, content.as_ref(), lower, time)?;
        }
        stage.mark_ready()
    }
}

impl Stage {
    /// Notes that this stage of `tree` is to hold these `files`. Returns what must be written for that.
    pub fn expect(
        &mut self,
        tree: &Tree,
        files: BTreeMap<String, Option<Content>>,
    ) -> BTreeMap<String, Option<Content>> {
        let earlier = std::mem::replace(&mut self.overwritten, files);
        self.overwrites += 1;
        let mut due =
            BTreeMap::from_iter(earlier.keys().map(|path| (path.clone(), tree.get(path))));
        due.extend(self.overwritten.clone());
        due.retain(|path, _| earlier.get(path) != self.overwritten.get(path));
        due
    }

    /// A time that no file of this stage has had. An interpreter takes cached bytecode for current if
    /// the size and the second are the same.
    pub fn unused_second(&self) -> SystemTime {
        SystemTime::now() + Duration::from_secs(2 * self.overwrites)
    }

    /// What the sandbox's own home and temporary folders hold, with the time at which each file changed.
    pub fn private_files(&self) -> BTreeMap<PathBuf, Option<SystemTime>> {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let mut all = BTreeMap::new();
        for top in entries.filter(|entry| is_private_folder(&entry.file_name().to_string_lossy())) {
            let (folders, files) = list_below(&top.path());
            for place in
                folders.iter().chain(&files).map(|it| top.path().join(text::text_to_path(it)))
            {
                let meta = place.symlink_metadata().ok().filter(|meta| !meta.is_dir());
                all.insert(place, meta.as_ref().map(changed));
            }
        }
        all
    }
}
