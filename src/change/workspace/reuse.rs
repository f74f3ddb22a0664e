//! Lets one stage serve many commands in a row, with some of its files overwritten for each.
//!
//! Build output and caches stay, which is the point. Any other file that a command has written is
//! deleted first, so that one command's state does not reach the next.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use super::copy::list_below_except;
use super::stage::put;
use super::{Stage, Tree, Workspace};
use crate::ecosystem;
use crate::protocol::Content;
use crate::sandbox::{is_build_cache, remove_tree};
use crate::util::text;

impl Workspace {
    /// Clears away what the last command left on a stage of `tree`. Returns `false` if that command
    /// changed or deleted one of the tree's own files, so that a new stage is needed.
    pub fn tidy(&self, stage: &Stage, tree: &Tree) -> bool {
        let (files, known) = (stage.files(), &ecosystem::all().workspace);
        let is_kept = |path: &str| {
            let name = text::base_name(path);
            let is_output = known.generated.contains(name) || known.builds.contains(name);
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
        for path in found.iter().chain(&folders) {
            let place = files.join(text::text_to_path(path));
            let Ok(meta) = place.symlink_metadata() else { continue };
            let changed =
                UNIX_EPOCH + Duration::new(meta.ctime().unsigned_abs(), meta.ctime_nsec() as u32);
            match (changed > stage.ready, is_given(path)) {
                (true, true) if !meta.is_dir() => return false,
                (true, false) if meta.is_dir() => remove_tree(&place),
                (true, false) => _ = fs::remove_file(&place),
                _ => {}
            }
        }
        // In a copy, a deleted file leaves no trace but its absence.
        let found: BTreeSet<&str> = found.iter().map(String::as_str).collect();
        let is_there = |path: &&str| found.contains(path) || stage.overwritten.contains_key(*path);
        let is_whole = stage.is_layered || tree.paths().iter().all(is_there);
        // A hook may keep one program that it has built, which its compiler checks for being current.
        let (built, aside) = (stage.exchange.join("built"), stage.dir.join("cache-built"));
        if !stage.exchange.is_symlink() {
            _ = fs::rename(&built, &aside);
        }
        for entry in fs::read_dir(&stage.dir).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !(name == "files" || name.starts_with("mounted-") || is_build_cache(&name)) {
                _ = fs::remove_file(entry.path()).map_err(|_| remove_tree(&entry.path()));
            }
        }
        let has_exchange = fs::create_dir(&stage.exchange).is_ok();
        _ = has_exchange.then(|| fs::rename(&aside, &built));
        is_whole && stage.edit_time == self.edit_time() && has_exchange
    }

    /// Makes a stage of `tree` hold these `files`, and the tree's own at any other path.
    pub fn overwrite(
        &self,
        stage: &mut Stage,
        tree: &Tree,
        files: BTreeMap<String, Option<Content>>,
    ) -> io::Result<()> {
        let earlier = std::mem::take(&mut stage.overwritten);
        let restored = earlier
            .keys()
            .filter(|path| !files.contains_key(*path))
            .map(|path| (path, tree.get(path)));
        let changed = files.iter().filter(|(path, content)| earlier.get(*path) != Some(content));
        let lower = stage.is_layered.then_some(self.base.disk.dir.as_path());
        stage.overwrites += 1;
        for (path, content) in
            restored.chain(changed.map(|(path, content)| (path, content.clone())))
        {
            // An interpreter takes cached bytecode for current if the size and the second are the same.
            let is_interpreted = path.ends_with(".py") || path.ends_with(".rb");
            let ahead = Duration::from_secs(if is_interpreted { 2 * stage.overwrites } else { 0 });
            put(stage.files(), path, content.as_ref(), lower, SystemTime::now() + ahead)?;
        }
        stage.overwritten = files;
        stage.mark_ready()
    }
}
