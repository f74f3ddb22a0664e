//! Replaces several files so that a failure, a kill or a power cut leaves all or none replaced.
//!
//! New files are written to a stage in the tree, with a plan. The swap itself is only links and
//! renames, so the stage always shows how far it got, and [`settle`] can keep it or take it back. A
//! second process, the guard, outlives `apply` and does that if `apply` is killed.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use color_eyre::eyre::{Result, eyre};
use rustix::fs::XattrFlags;
use serde::{Deserialize, Serialize};
use signal_hook::SigId;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::change::workspace::{self, folders_above};
use crate::protocol::{Content, FileMode};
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
        let inode = stage.metadata()?.ino();
        let plan = Plan { format: FORMAT, inode, moves: vec![], folders: BTreeSet::new() };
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
            self.move_out(index, it)?;
            return self.put(&staged("new", index), &it.path);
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
        let stuck: Vec<&String> = stuck.map(|(_, it)| &it.path).collect();
        if stuck.is_empty() {
            return Ok(());
        }
        Err(io::Error::other(format!("{} changed since", words::some_of(&stuck, 5))))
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
    let is_hollow_folder = |entry: fs::DirEntry| {
        entry.file_type().is_ok_and(|kind| kind.is_dir()) && is_hollow(&entry.path())
    };
    fs::read_dir(folder).is_ok_and(|mut all| all.all(|entry| entry.is_ok_and(is_hollow_folder)))
}

/// Some shared file systems cannot sync a folder.
fn sync_folder(folder: &Path) {
    _ = File::open(folder).and_then(|folder| folder.sync_all());
}

/// Writes a new file, with what it can take over from `like`. It is on disk when this returns.
fn write_like(path: &Path, content: &Content, like: Option<&Path>) -> io::Result<()> {
    workspace::write_file(path, content)?;
    if content.mode == FileMode::Symlink {
        return Ok(());
    }
    let file = File::open(path)?;
    if let Some(like) = like
        && let Some(old) = fs::symlink_metadata(like).ok().filter(fs::Metadata::is_file)
    {
        // Only root may give a file away, and not every file system has attributes.
        _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
        _ = copy_attributes(like, path);
        let bits = match (FileMode::from_bits(old.mode()) == Some(content.mode), content.mode) {
            (true, _) => old.mode(),
            (false, FileMode::Executable) => old.mode() | (old.mode() & 0o444) >> 2,
            (false, _) => old.mode() & !0o111,
        };
        file.set_permissions(Permissions::from_mode(bits & 0o7777))?;
    }
    file.sync_data()
}

fn copy_attributes(from: &Path, to: &Path) -> io::Result<()> {
    let (mut names, mut value) = (vec![0_u8; 1 << 16], vec![0_u8; 1 << 16]);
    let length = rustix::fs::listxattr(from, &mut names[..])?;
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let length = rustix::fs::getxattr(from, name, &mut value[..])?;
        _ = rustix::fs::setxattr(to, name, &value[..length], XattrFlags::empty());
    }
    Ok(())
}

/// In place of a run, this makes `apply` the guard of the tree that `--repo` names.
pub const GUARD: &str = "__guard";

/// While this lives, signals that ask to stop are ignored, and a guard waits for a kill.
pub(super) struct Guarded {
    guard: Option<Child>,
    signals: Vec<SigId>,
}

impl Guarded {
    /// If no process can start, the next `apply` is the only guard.
    pub fn start(root: &Path) -> Self {
        let signals = ignore_signals();
        let guard = std::env::current_exe().and_then(|program| {
            let mut command = Command::new(program);
            command.args(["apply", GUARD, "--repo"]).arg(root).process_group(0);
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        });
        Self { guard: guard.ok(), signals }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // After a panic the guard has work to do, and the end of its pipe tells it so.
        if let Some(mut guard) = self.guard.take().filter(|_| !std::thread::panicking()) {
            _ = guard.kill().and_then(|()| guard.wait());
        }
        self.signals.drain(..).for_each(|id| _ = signal_hook::low_level::unregister(id));
    }
}

/// The guard's whole life: it waits for the process that started it to die, and clears up.
pub fn guard(root: &Path) -> Result<()> {
    ignore_signals();
    _ = io::copy(&mut io::stdin(), &mut io::sink());
    let _turn = take_turn(root);
    settle(root)
}

/// Two applies to one tree take turns, so neither judges files that the other is replacing.
/// `None` on a file system with no locks.
pub(super) fn take_turn(root: &Path) -> Option<File> {
    File::open(root).and_then(|folder| folder.lock().map(|()| folder)).ok()
}

fn ignore_signals() -> Vec<SigId> {
    let ignore = |signal| signal_hook::flag::register(signal, Arc::default()).ok();
    [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().filter_map(ignore).collect()
}

#[cfg(test)]
mod tests {

    use std::collections::BTreeMap;

    use super::*;

    const BEFORE: [(&str, &str); 4] =
        [("edited", "old"), ("file", "old"), ("folder/deep/x", "old"), ("gone/x", "old")];

    /// Every path below `root`, with a file's text.
    fn listing(root: &Path) -> BTreeMap<PathBuf, Option<String>> {
        let (mut found, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
        while let Some(path) = pending.pop() {
            pending.extend(
                fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()),
            );
            found.insert(path.strip_prefix(root).unwrap().into(), fs::read_to_string(&path).ok());
        }
        found
    }

    fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    fn replace(path: &str, had: bool, has: bool) -> Replacement {
        Replacement {
            path: path.into(),
            old: had.then(|| text::sha256("old")),
            like: path.into(),
            content: has.then(|| Content::regular("new")),
        }
    }

    /// An edit, a file that becomes a folder, a folder that becomes a file, and one that goes.
    fn replacements() -> Vec<Replacement> {
        vec![
            replace("edited", true, true),
            replace("file", true, false),
            replace("file/inner/x", false, true),
            replace("folder", false, true),
            replace("folder/deep/x", true, false),
            replace("gone/x", true, false),
        ]
    }

    /// A swap that lost power just after it replaced `edited`.
    fn interrupted() -> tempfile::TempDir {
        let root = tree(&BEFORE);
        let mut swap = Swap::stage(root.path(), &replacements()).unwrap();
        swap.plan.moves.truncate(3);
        swap.forward().unwrap();
        root
    }

    #[test]
    fn a_failure_on_the_last_file_undoes_the_others() {
        let root = tree(&[&BEFORE[..], &[("z/in-the-way", "mine")]].concat());
        let (before, mut plan) = (listing(root.path()), replacements());
        plan.push(replace("z", false, true));
        let error = all_or_nothing(root.path(), &plan).unwrap_err().to_string();
        assert!(error.starts_with("nothing was applied: z"), "{error}");
        assert_eq!(listing(root.path()), before);
    }

    #[test]
    fn a_file_saved_at_the_last_moment_is_not_overwritten() {
        let root = tree(&BEFORE);
        fs::write(root.path().join("edited"), "mine").unwrap();
        let before = listing(root.path());
        let error = all_or_nothing(root.path(), &replacements()).unwrap_err().to_string();
        assert!(error.contains("drift"), "{error}");
        assert_eq!(listing(root.path()), before);
    }

    #[test]
    fn nothing_is_written_through_a_link_that_the_swap_made() {
        let (root, outside) = (tree(&[]), tree(&[]));
        let target = outside.path().as_os_str().as_encoded_bytes();
        let content =
            Some(Content { bytes: target.into(), mode: crate::protocol::FileMode::Symlink });
        let plan =
            [Replacement { content, ..replace("a", false, true) }, replace("a/b", false, true)];
        assert!(all_or_nothing(root.path(), &plan).is_err());
        assert_eq!([&root, &outside].map(|folder| listing(folder.path()).len()), [1, 1]);
    }

    #[test]
    fn half_a_swap_is_taken_back_even_if_that_is_interrupted_too() {
        let root = interrupted();
        Swap::load(root.path()).unwrap().unwrap().undo().unwrap();
        settle(root.path()).unwrap();
        assert_eq!(listing(root.path()), listing(tree(&BEFORE).path()));
    }

    #[test]
    fn work_done_after_a_power_cut_is_kept_and_so_is_the_old_file() {
        let root = interrupted();
        fs::write(root.path().join("edited"), "mine").unwrap();
        let error = settle(root.path()).unwrap_err().to_string();
        assert!(error.contains("edited changed since") && error.contains(STAGE), "{error}");
        assert_eq!(fs::read_to_string(root.path().join("edited")).unwrap(), "mine");
        assert_eq!(fs::read_to_string(root.path().join(staged("old", 0))).unwrap(), "old");
    }

    #[test]
    fn a_stage_from_another_tree_is_not_obeyed() {
        let (first, second) = (interrupted(), tree(&[("edited", "new")]));
        fs::create_dir(second.path().join(STAGE)).unwrap();
        for name in [format!("{STAGE}/{PLAN}"), staged("old", 0)] {
            fs::copy(first.path().join(&name), second.path().join(&name)).unwrap();
        }
        let before = listing(second.path());
        assert!(settle(second.path()).unwrap_err().to_string().contains("not made in this tree"));
        assert_eq!(listing(second.path()), before);
    }
}
