//! Makes one view ready for one command, by mounting it over the snapshot or by copying that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;

use super::copy::{copy_folder, list_below};
use super::ignored::{MountedPath, NODE_MODULES};
use super::walk::join;
use super::{Entry, Tree, Workspace, folders_above, linked_folder, relocate, write_file};
use crate::config::Globs;
use crate::protocol::{Content, FileMode};
use crate::sandbox::{Mount, is_build_cache, remove_tree};
use crate::util::text;

/// What a view leaves out, and how it is made.
#[derive(Clone, Copy)]
pub struct Shown<'a> {
    /// Mounted at the repository's own path, rather than copied to another.
    pub mounted: bool,
    /// Whether it holds only its edits, over the snapshot. Its folders then cannot be renamed.
    pub layered: bool,
    pub hidden: &'a Globs,
    /// Whether git's objects can be read, and with them every file that was ever committed.
    pub history: bool,
}

/// A view's throwaway files. Dropping it deletes them in the background.
pub struct Stage {
    /// A folder for the supervisor.
    pub dir: PathBuf,
    /// The repository's root as the command sees it.
    pub root: PathBuf,
    /// A folder that both the host and the command can write, at the same path.
    pub exchange: PathBuf,
    pub mounts: Vec<Mount>,
    /// The value of [`Workspace::edit_time`] that it was made with.
    pub edit_time: SystemTime,
    /// Where writes end up, each with the path in the repository that it stands for.
    pub(super) layers: Vec<(String, PathBuf)>,
    pub is_layered: bool,
    /// When the last file was put in place.
    pub(super) ready: SystemTime,
    /// The files that stand in the place of the tree's own, and how often such files were written.
    pub overwritten: BTreeMap<String, Option<Content>>,
    pub(super) overwrites: u64,
    discard: mpsc::Sender<Option<PathBuf>>,
}

impl Workspace {
    /// `earlier` is a finished stage of the very same tree, whose build output is taken over.
    pub fn stage(
        &self,
        tree: &Tree,
        shown: Shown<'_>,
        earlier: Option<Stage>,
        cancel: &CancellationToken,
    ) -> io::Result<Stage> {
        let dir = self.scratch.path().join(format!("view-{}", self.stages.fetch_add(1, Relaxed)));
        // A copy lies as deep as the ways up to its siblings need.
        let holds_all = |above: &&Path| self.siblings.iter().all(|it| it.starts_with(above));
        let top =
            self.root.ancestors().find(holds_all).filter(|_| !shown.mounted).unwrap_or(&self.root);
        let mirrored = |path: &Path| -> PathBuf {
            dir.join("files")
                .join(path.strip_prefix(top).unwrap_or(Path::new("")))
                .components()
                .collect()
        };
        let (files, links) = (
            mirrored(&self.root),
            Vec::from_iter(self.siblings.iter().map(|it| (it, mirrored(it)))),
        );
        let mut stage = Stage {
            root: if shown.mounted { self.root.clone() } else { files.clone() },
            exchange: dir.join("exchange"),
            mounts: Vec::new(),
            edit_time: self.edit_time(),
            layers: vec![(String::new(), files.clone())],
            is_layered: shown.layered,
            ready: SystemTime::now(),
            overwritten: BTreeMap::new(),
            overwrites: 1,
            discard: self.discard.clone(),
            dir,
        };
        fs::create_dir_all(&stage.exchange)?;
        fs::create_dir_all(&files)?;
        let snapshot = &self.base.disk.dir;
        for entry in earlier.iter().flat_map(|it| fs::read_dir(&it.dir)).flatten().flatten() {
            if is_build_cache(&entry.file_name().to_string_lossy()) {
                _ = fs::rename(entry.path(), stage.dir.join(entry.file_name()));
            }
        }
        if !shown.mounted {
            self.copy_view(&mut stage, tree, cancel)?;
            for (sibling, link) in links.into_iter().filter(|(_, link)| !link.exists()) {
                fs::create_dir_all(link.parent().unwrap_or(&link))?;
                std::os::unix::fs::symlink(sibling, link)?;
            }
        } else if !shown.layered {
            copy_folder(snapshot, &files, cancel)?;
        }
        let lower = shown.layered.then_some(snapshot.as_path());
        let mut hidden: Vec<&str> = Vec::new();
        if !shown.hidden.patterns().is_empty() {
            let present =
                self.base.disk.files.keys().chain(&self.ignored.files).chain(tree.edits.keys());
            hidden.extend(present.map(String::as_str).filter(|path| shown.hidden.matches(path)));
        }
        // Deletions first, since a file may take a deleted folder's place.
        let deleted = tree.edits.iter().filter(|(_, content)| content.is_none());
        let deleted: Vec<&str> = deleted.map(|(path, _)| path.as_str()).collect();
        for path in deleted.iter().chain(&hidden) {
            put(&files, path, None, lower, stage.edit_time)?;
        }
        for (path, content) in
            tree.edits.iter().filter(|(path, _)| !hidden.contains(&path.as_str()))
        {
            if content.is_some() {
                put(&files, path, content.as_ref(), lower, stage.edit_time)?;
            }
        }
        if shown.mounted {
            lower.map(|lower| hide_emptied(&files, lower, &deleted)).transpose()?;
            self.mount_view(&mut stage, tree, earlier)?;
        } else {
            let edited = tree.edits.keys().filter(|path| tree.entry(path) == Entry::Symlink);
            relocate::point_at_copy(&self.root, &files, &edited.cloned().collect::<Vec<String>>())?;
            // A repository that borrows no objects is a trial's own, and has no history to hide.
            if !shown.history && !self.objects.is_empty() {
                remove_tree(&files.join(".git"));
            }
        }
        if shown.history {
            stage.mounts.extend_from_slice(&self.objects);
        }
        stage.mounts.push(Mount::Writable { at: stage.exchange.clone() });
        stage.mark_ready()?;
        Ok(stage)
    }

    fn mount_view(&self, stage: &mut Stage, tree: &Tree, earlier: Option<Stage>) -> io::Result<()> {
        let upper = stage.dir.join("files");
        let earlier = earlier.filter(|earlier| earlier.edit_time == stage.edit_time);
        let take_over = |name: &str, to: &Path| {
            _ = earlier.as_ref().map(|earlier| fs::rename(earlier.dir.join(name), to));
        };
        for build in crate::ecosystem::all().workspace.builds.iter() {
            if tree.entry(build) != Entry::Folder {
                take_over(&format!("files/{build}"), &upper.join(build));
            }
        }
        let lower =
            if stage.is_layered { self.base.disk.dir.clone() } else { self.own_folder("empty") };
        fs::create_dir_all(&lower)?;
        stage.mounts.push(Mount::Overlay { lower, upper, at: self.root.clone() });
        for (index, mounted) in self.ignored.mounted.iter().enumerate() {
            let at = self.root.join(text::text_to_path(&mounted.path));
            let from = mounted.from.clone();
            let displaced = matches!(
                tree.entry(&mounted.path),
                Entry::File | Entry::Symlink | Entry::BelowFile
            );
            if displaced || from.is_symlink() || !from.exists() {
                continue;
            }
            if !mounted.is_folder {
                stage.mounts.push(Mount::ReadOnly { from, at });
                continue;
            }
            let name = format!("mounted-{index}");
            let upper = stage.dir.join(&name);
            if mounted.is_output && super::ignored::is_build(&at) {
                take_over(&name, &upper);
            }
            fs::create_dir_all(&upper)?;
            for secret in self.hidden_in(&mounted.path) {
                put(&upper, secret, None, Some(&from), stage.edit_time)?;
            }
            stage.layers.push((mounted.path.clone(), upper.clone()));
            stage.mounts.push(Mount::Overlay { lower: from, upper, at });
        }
        Ok(())
    }

    fn copy_view(
        &self,
        stage: &mut Stage,
        tree: &Tree,
        cancel: &CancellationToken,
    ) -> io::Result<()> {
        let to = stage.root.clone();
        let mut copied = copy_folder(&self.base.disk.dir, &to, cancel)?;
        for mounted in &self.ignored.mounted {
            let (from, at) = (&mounted.from, to.join(text::text_to_path(&mounted.path)));
            if from.is_symlink() || !from.exists() {
                continue;
            }
            if !mounted.is_folder {
                fs::copy(from, at)?;
                continue;
            }
            let (files, lent) = relocate::bring(from, &at, self.may_lend(mounted, tree), cancel)?;
            copied.extend(files.iter().map(|file| join(&mounted.path, file)));
            stage.mounts.extend(lent);
            for secret in self.hidden_in(&mounted.path) {
                put(&at, secret, None, None, SystemTime::now())?;
            }
        }
        stage.mounts.push(Mount::Writable { at: to.clone() });
        relocate::point_at_copy(&self.root, &to, &copied)?;
        relocate::outdate_builds(&to, &copied, stage.edit_time)
    }

    /// Whether a view could show this folder just as it is in the working tree.
    fn may_lend(&self, mounted: &MountedPath, tree: &Tree) -> bool {
        let below = format!("{}/", mounted.path);
        // Node resolves links, and would then look for other packages in the working tree.
        let is_other_modules =
            |path: &String| path.ends_with(NODE_MODULES) && *path != mounted.path;
        let has_others = mounted.path.ends_with(NODE_MODULES)
            && self.base.disk.ignored.iter().any(is_other_modules);
        !has_others
            && self.hidden_in(&mounted.path).next().is_none()
            && !tree
                .edits
                .keys()
                .any(|path| path.starts_with(&below) || below.starts_with(&format!("{path}/")))
    }

    /// The secrets below a folder, as paths from it.
    fn hidden_in<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a str> {
        self.ignored
            .hidden
            .iter()
            .filter_map(move |path| path.strip_prefix(folder)?.strip_prefix('/'))
    }
}

impl Stage {
    /// Notes the file system's own time, after which any change is the command's.
    pub(super) fn mark_ready(&mut self) -> io::Result<()> {
        fs::write(self.dir.join("ready"), "")?;
        self.ready = self.dir.join("ready").metadata()?.modified()?;
        Ok(())
    }

    /// The files that the command itself wrote and `wanted` names, each with where to read it.
    pub fn written(&self, tree: &Tree, wanted: impl Fn(&str) -> bool) -> Vec<(String, PathBuf)> {
        let mut written = Vec::new();
        for (folder, layer) in &self.layers {
            for file in list_below(layer).1.iter().filter(|file| wanted(file)) {
                let (path, place) = (join(folder, file), layer.join(text::text_to_path(file)));
                let modified = place
                    .symlink_metadata()
                    .ok()
                    .filter(|meta| meta.is_file())
                    .and_then(|meta| meta.modified().ok());
                // A report that came with the tree is stale, even if the command touched it.
                let brought = || {
                    tree.get(&path)
                        .is_some_and(|file| fs::read(&place).is_ok_and(|now| *now == *file.bytes))
                };
                if modified.is_some_and(|modified| modified >= self.ready) && !brought() {
                    written.push((path, place));
                }
            }
        }
        written.sort();
        written
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        _ = self.discard.send(Some(std::mem::take(&mut self.dir)));
    }
}

/// Makes `path` in `dir` hold `content`, or nothing. With `lower`, `dir` is an overlay's upper
/// layer, where a deletion is a whiteout.
pub(super) fn put(
    dir: &Path,
    path: &str,
    content: Option<&Content>,
    lower: Option<&Path>,
    time: SystemTime,
) -> io::Result<()> {
    let relative = text::text_to_path(path);
    let place = dir.join(&relative);
    let reachable = |root: &&Path| linked_folder(root, path).is_none();
    let before = [Some(dir), lower]
        .into_iter()
        .flatten()
        .filter(reachable)
        .find_map(|root| root.join(&relative).symlink_metadata().ok());
    if content.is_none() && before.is_none() {
        return Ok(());
    }
    for folder in folders_above(path).map(|folder| dir.join(text::text_to_path(folder))) {
        if !folder.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
            _ = fs::remove_file(&folder);
            fs::create_dir(&folder)?;
        }
    }
    if fs::remove_file(&place).is_err() && place.is_dir() {
        remove_tree(&place);
    }
    let Some(content) = content else {
        if lower.is_some() {
            return whiteout(&place);
        }
        _ = folders_above(path)
            .rev()
            .try_for_each(|folder| fs::remove_dir(dir.join(text::text_to_path(folder))));
        return Ok(());
    };
    write_file(&place, content)?;
    if content.mode == FileMode::Symlink {
        return Ok(());
    }
    let file = File::open(&place)?;
    if let Some(before) =
        before.filter(|meta| FileMode::from_bits(meta.mode()) == Some(content.mode))
    {
        file.set_permissions(fs::Permissions::from_mode(before.mode() & 0o777))?;
    }
    // Python takes cached bytecode for current if the size and the whole second are the same.
    file.set_modified(if path.ends_with(".py") { time + Duration::from_secs(2) } else { time })
}

/// Takes away each folder that these deletions left empty, as a checkout would. Python would
/// import one as a package.
fn hide_emptied(upper: &Path, lower: &Path, deleted: &[&str]) -> io::Result<()> {
    let folders: BTreeSet<&str> = deleted.iter().flat_map(|path| folders_above(path)).collect();
    for folder in folders.into_iter().rev().filter(|folder| linked_folder(upper, folder).is_none())
    {
        let [place, below] = [upper, lower].map(|layer| layer.join(text::text_to_path(folder)));
        let is_gone = |entry: fs::DirEntry| {
            let meta = place.join(entry.file_name()).symlink_metadata();
            meta.is_ok_and(|meta| meta.file_type().is_char_device())
        };
        let adds_nothing =
            |dir: &Path| fs::read_dir(dir).is_ok_and(|entries| entries.flatten().all(is_gone));
        if !place.is_symlink() && adds_nothing(&place) && adds_nothing(&below) {
            remove_tree(&place);
            whiteout(&place)?;
        }
    }
    Ok(())
}

#[cfg(target_os = "linux")]
fn whiteout(place: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    Ok(mknodat(CWD, place, FileType::CharacterDevice, Mode::empty(), 0)?)
}

#[cfg(not(target_os = "linux"))]
fn whiteout(_place: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
