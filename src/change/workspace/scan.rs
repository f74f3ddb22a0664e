//! Finds a repository, and reads the two sides of a change in it.
//!
//! Git says which files may differ between a side and the working tree, and their bytes decide.
//! Each side is then the working tree with those differences laid over it, and the patch is what
//! differs between the sides. Nothing is copied or written here.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use color_eyre::eyre::{Report, Result, WrapErr, bail, eyre};

use super::disk::{folders_above, read_raw};
use super::filters::filtered;
use super::git::Git;
use super::history::{History, OnDisk, checked_out, read_on_disk};
use super::sides::{Change, Version};
use super::spill::SpillWriter;
use super::tree::{Disk, Entry, Tree};
use super::walk::{Rules, Walk};
use crate::change::diff;
use crate::config::{Globs, REPO_FILE};
use crate::protocol::{Content, Edit, FileMode, Target, Work};
use crate::secret::{self, Reach};
use crate::util::text::words;
use crate::util::{par_map, text};

/// The limits on one file that is new or changed, and on all the files of a patch.
pub(super) const LARGEST_FILE: u64 = 1 << 30;
const LARGEST_PATCH: u64 = 2 << 30;

#[derive(Clone, Debug)]
pub struct Repo {
    pub root: PathBuf,
    /// The folder that the user named or stands in, from the root.
    pub here: String,
    pub(super) git: Option<Git>,
}

/// Why a file's change is not in the patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftOut {
    /// A git filter, such as git-crypt, stores it in another form.
    Filtered,
    /// Git LFS keeps its old version, and this machine does not have that.
    NotFetched,
}

impl LeftOut {
    /// Says what is wrong with the file at `path`, and what to do about it.
    pub fn explain(self, path: &str) -> String {
        match self {
            Self::Filtered => format!(
                "`{path}` may have changed, but a git filter stores it in another form, so it is not \
                 in the patch. Read its change yourself. If it was only touched, run `git status` \
                 and verify again."
            ),
            Self::NotFetched => format!(
                "`{path}` has changed, but its old version is in Git LFS and not on this machine, so \
                 it is not in the patch. Run `git lfs fetch` for the base, and verify again."
            ),
        }
    }
}

pub struct Scan {
    pub repo: Repo,
    pub change: Change,
    pub work: Work,
    /// How many changed files lie outside the paths that were asked for.
    pub outside_paths: usize,
    /// Read from the live working tree until the snapshot is taken.
    pub base: Tree,
    /// From the base to the head.
    pub edits: Vec<Edit>,
    /// The commit that the base is, or that it was checked out from.
    pub revision: Option<String>,
    /// Submodules whose commit changed, which no patch can carry.
    pub moved_submodules: Vec<String>,
    /// Files that may have changed, and that the patch cannot carry.
    pub left_out: Vec<(String, LeftOut)>,
    /// Files that git stores in another form. Every view has them as they are, and no agent does.
    pub(super) as_is: BTreeSet<String>,
    /// Repositories inside this one that are not its submodules. Their files are taken as they are.
    pub nested: Vec<String>,
    pub(super) submodules: Vec<String>,
    pub(super) folders: Vec<String>,
    /// When git stores the base, its name there, and the time after which a file on disk may no
    /// longer be the base's.
    pub(super) compared: Option<(String, SystemTime)>,
}

impl Repo {
    pub fn other_worktrees(&self) -> Vec<PathBuf> {
        let all = self.git.iter().flat_map(Git::worktrees);
        all.filter(|root| *root != self.root).collect()
    }

    /// The git repository that holds `folder`, or else the folder itself.
    pub fn open(folder: &Path) -> Result<Self> {
        let folder =
            folder.canonicalize().ok().filter(|folder| folder.is_dir()).ok_or_else(|| {
                eyre!("{} is not a folder; name the repository with --repo", folder.display())
            })?;
        let mut git = Git::discover(&folder)?;
        let here = git.as_ref().and_then(|git| folder.strip_prefix(&git.root).ok());
        let mut here = here.map(text::path_to_text).unwrap_or_default();
        // A folder that an outer repository ignores, as dotfiles ignore all of home, stands alone.
        if git.take_if(|git| !here.is_empty() && disowns(git, &here)).is_some() {
            here.clear();
        }
        let root = git.as_ref().map_or(folder, |git| git.root.clone());
        if root.to_str().is_none() || root.parent().is_none() {
            bail!("{} cannot be a repository's path; move it", root.display());
        }
        Ok(Self { root, here, git })
    }

    /// `folder` as the root, even if it lies inside a git repository.
    pub fn rooted_at(folder: &Path) -> Result<Self> {
        let repo = Self::open(folder)?;
        Ok(match repo.here.as_str() {
            "" => repo,
            here => Self {
                root: repo.root.join(text::text_to_path(here)),
                here: String::new(),
                git: None,
            },
        })
    }

    /// The git folder that all of this repository's worktrees share.
    pub fn project(&self) -> Option<String> {
        self.git.as_ref().map(|git| text::path_to_text(&git.common))
    }

    /// The files in which the working tree differs from `HEAD`.
    pub fn uncommitted(self, skip: &[PathBuf], scratch: &[PathBuf]) -> Result<Vec<String>> {
        let change = self.resolve(&Target::WorkingTree { since: None })?;
        let Scan { edits, left_out, .. } = self.scan(&change, skip, scratch)?;
        let left_out = left_out.into_iter().map(|(path, _)| path);
        Ok(edits.into_iter().map(|edit| edit.path).chain(left_out).collect())
    }

    /// Learns the credentials in the repository's files, so that they are masked from now on.
    pub fn learn_secrets(self) {
        _ = self.scan(&Change::NONE, &[], &[]).map(|scan| scan.survey_ignored(&Globs::default()));
    }

    /// The name that the user's git gives the first branch of a new repository.
    pub fn default_branch(&self) -> Option<&str> {
        self.git.as_ref()?.config("init.defaultbranch")
    }

    /// The commit that is checked out.
    pub fn head(&self) -> Option<&str> {
        self.git.as_ref()?.head.as_deref()
    }

    pub fn git_version(&self) -> Option<String> {
        self.git.as_ref()?.version()
    }

    /// `skip` are folders to leave out, should they be inside. A large change is kept in `scratch`.
    pub fn scan(self, change: &Change, skip: &[PathBuf], scratch: &[PathBuf]) -> Result<Scan> {
        let (started, spill, git) =
            (SystemTime::now(), SpillWriter::new(scratch), self.git.as_ref());
        let sides = git.map(|git| History::of_sides(git, change)).transpose()?;
        let (mut base, mut head) = sides.unwrap_or_default();
        // Between two stored sides, git's modes and line endings count, whatever the disk has.
        let as_stored = head.as_mut().filter(|_| change.base.revision().is_some());
        let as_stored = as_stored
            .zip(git)
            .map(|(head, git)| read_on_disk(git, base.differences(head, &self.root), &spill));
        let as_stored = as_stored.unwrap_or_default();
        let side = |version, history| GitSide::new(git, version, history, &as_stored, &spill);
        let base = side(&change.base, base)?;
        let head = head.map(|head| side(&change.head, head)).transpose()?;
        let sides = || [Some(&base), head.as_ref()].into_iter().flatten();
        let revision = match &change.base {
            Version::Commit(id) => Some(id.clone()),
            _ => git.and_then(|git| git.head.clone()),
        };
        let tracked: HashSet<&str> =
            sides().flat_map(|side| &side.history.tracked).map(String::as_str).collect();
        let mut rules = Rules::new(git.map(excludes).as_ref().map(|lists| &lists[..]));
        let walk = Walk {
            root: &self.root,
            tracked: &tracked,
            has_git: git.is_some(),
            // No ignore rule can hide part of a stored head, so the working tree's own rules hold.
            committed: base.revision.filter(|_| head.is_none()).map(|_| &base.stored),
            commit: git.zip(base.revision.and(revision.as_deref())),
            skip,
        };
        let mut listing = walk.list(&mut rules)?;
        let mut nested = [&base.history.submodules[..], &listing.repositories].concat();
        nested.sort();
        nested.dedup();

        let is_nested =
            |path: &str| folders_above(path).any(|dir| nested.iter().any(|inner| inner == dir));
        let own: Vec<&String> = listing.files.keys().filter(|path| !is_nested(path)).collect();
        let may_differ = |path: &&&String| {
            !tracked.contains(path.as_str()) || sides().any(|side| side.stored.contains_key(**path))
        };
        refuse_large(&self.root, own.iter().filter(may_differ), base.revision.is_some())?;
        let (mut as_is, mut left_out) = (BTreeSet::new(), BTreeMap::new());
        let mut differences = [Vec::new(), Vec::new()];
        for (side, differences) in sides().zip(&mut differences) {
            let Some(git) = git else { break };
            let suspects = own.iter().copied().chain(side.stored.keys());
            let filtered = filtered(git, &side.history, suspects)?;
            if let Some(revision) = side.revision {
                let mut stored = side.stored.clone();
                let untracked = own.iter().filter(|path| !side.history.tracked.contains(**path));
                stored.extend(untracked.map(|path| ((*path).clone(), None)));
                stored.retain(|path, _| !filtered.contains_key(path));
                let unfetched;
                (*differences, unfetched) =
                    compare(git, revision, &Vec::from_iter(stored), &as_stored, &spill)?;
                let changed = filtered.iter().filter(|(_, changed)| **changed);
                left_out.extend(changed.map(|(path, _)| (path.clone(), LeftOut::Filtered)));
                left_out.extend(unfetched.into_iter().map(|path| (path, LeftOut::NotFetched)));
            }
            for path in filtered.into_keys() {
                secret::learn_file(&self.root.join(text::text_to_path(&path)), Reach::All);
                as_is.insert(path);
            }
        }
        as_is.extend(left_out.keys().cloned());
        differences.iter_mut().for_each(|edits| edits.retain(|edit| !as_is.contains(&edit.path)));
        as_is.retain(|path| listing.files.remove(path).is_some());
        listing.ignored.extend(as_is.iter().cloned());
        listing.ignored.sort();
        if head.is_some() {
            // A checkout of either side would not have the working tree's empty folders.
            let held = listing.files.keys().chain(&listing.ignored).chain(&nested);
            let holding: HashSet<&str> =
                held.flat_map(|path| folders_above(path).chain([&**path])).collect();
            listing.folders.retain(|folder| holding.contains(folder.as_str()));
        }
        let on_disk = Tree::new(Disk {
            dir: self.root.clone(),
            files: listing.files,
            rules: Arc::new(rules),
            ignored: listing.ignored,
        });
        let (base_tree, edits) = sides_of(change, &on_disk, &differences)?;
        let moved: BTreeSet<&String> =
            sides().flat_map(|side| &side.history.moved_submodules).collect();
        let submodules = base.history.submodules.clone();
        nested.retain(|path| !submodules.contains(path));
        Ok(Scan {
            change: change.clone(),
            work: Work::default(),
            outside_paths: 0,
            submodules,
            base: base_tree,
            edits,
            compared: base.revision.map(|revision| (revision.to_owned(), started)),
            revision,
            moved_submodules: moved.into_iter().cloned().collect(),
            left_out: left_out.into_iter().collect(),
            as_is,
            nested,
            folders: listing.folders,
            repo: self,
        })
    }
}

impl Scan {
    /// Leaves only the changes under `paths`, which start at the user's folder.
    pub(super) fn keep_only(&mut self, paths: &[String]) -> Result<()> {
        let Repo { root, here, .. } = &self.repo;
        let from_root = |path: &String| {
            let top = text::path_to_text(root);
            let start = if path.starts_with('/') { String::new() } else { format!("{top}/{here}") };
            let whole = format!("/{}/", text::joined_path(&start, path));
            let inside = whole.strip_prefix(&format!("{top}/"));
            let inside = inside.ok_or_else(|| eyre!("`{path}` is outside the repository"))?;
            Ok(inside.strip_suffix('/').unwrap_or(".").to_owned())
        };
        self.work.paths = paths.iter().map(from_root).collect::<Result<_>>()?;
        // As in git, a pattern such as `*.py` also matches in the folders below.
        let deep = self.work.paths.iter().map(|path| match path.split_once('*') {
            Some((folder, name)) if folder.is_empty() || folder.ends_with('/') => {
                format!("{folder}**/*{}", name.trim_start_matches('*'))
            }
            _ => path.clone(),
        });
        let wanted = Globs::new(self.work.paths.iter().cloned().chain(deep).collect())?;
        let kept = self.edits.iter().filter(|edit| wanted.matches(&edit.path));
        // A file that gives way to a folder of kept files must go with them.
        let above: HashSet<String> =
            kept.flat_map(|edit| folders_above(&edit.path).map(str::to_owned)).collect();
        let before = self.edits.len();
        self.edits.retain(|edit| wanted.matches(&edit.path) || above.contains(&edit.path));
        self.outside_paths = before - self.edits.len();
        self.left_out.retain(|(path, _)| wanted.matches(path));
        Ok(())
    }
}

/// Refuses by their sizes, and before any is read, files that no patch could hold. Their sum counts
/// only if they `are_in_patch`.
fn refuse_large<'a>(
    root: &Path,
    paths: impl Iterator<Item = &'a &'a String>,
    are_in_patch: bool,
) -> Result<()> {
    let size = |path: &str| {
        root.join(text::text_to_path(path)).symlink_metadata().map_or(0, |it| it.len())
    };
    let sizes = Vec::from_iter(paths.map(|path| (size(path), path)));
    let total: u64 = sizes.iter().map(|(size, _)| size).sum();
    match sizes.into_iter().max() {
        Some((size, path)) if size > LARGEST_FILE => Err(too_large(path, size)),
        Some((size, path)) if are_in_patch && total > LARGEST_PATCH => bail!(
            "the new and changed files take {}, and the limit is {}. The largest is `{path}`, of {}; \
             have git ignore those that are no part of the patch, or move them",
            words::size(total),
            words::size(LARGEST_PATCH),
            words::size(size)
        ),
        _ => Ok(()),
    }
}

pub(super) fn too_large(path: &str, size: u64) -> Report {
    eyre!(
        "`{path}` takes {}, and the limit for a new or changed file is {}; list it in \
         .git/info/exclude, or move it",
        words::size(size),
        words::size(LARGEST_FILE)
    )
}

/// What git knows about one side of a change.
struct GitSide<'a> {
    /// `None` if git does not store this side, and only says which files are tracked.
    revision: Option<&'a str>,
    history: History,
    /// This side's version of each file that may differ from the working tree's.
    stored: BTreeMap<String, Option<Content>>,
}

impl<'a> GitSide<'a> {
    fn new(
        git: Option<&Git>,
        version: &'a Version,
        history: History,
        on_disk: &OnDisk,
        spill: &SpillWriter,
    ) -> Result<Self> {
        let stored =
            git.map(|git| history.stored(git, on_disk, spill)).transpose()?.unwrap_or_default();
        Ok(Self { revision: version.revision(), history, stored })
    }
}

/// The base's files, and the edits from them to the head. `differences` lead from the base and
/// from the head to the working tree.
fn sides_of(
    change: &Change,
    on_disk: &Tree,
    [from_base, from_head]: &[Vec<Edit>; 2],
) -> Result<(Tree, Vec<Edit>)> {
    let mut working = on_disk.patched(from_base).patched(from_head);
    let mut base = match &change.base {
        Version::Patch { name, bytes } => apply_patch(&mut working, name, bytes)?,
        _ => working.unpatched(from_base),
    };
    let head = match &change.head {
        Version::Patch { name, bytes } => apply_patch(&mut base, name, bytes)?,
        Version::Edits(edits) => {
            if let Some(edit) = edits.iter().find(|edit| base.get(&edit.path) != edit.old) {
                bail!(
                    "`{}` is no longer as that run's base had it; undo that, or verify the change afresh",
                    edit.path
                );
            }
            with_edits(&mut base, "what is left", edits)?
        }
        _ => working.unpatched(from_head),
    };
    let edits = base.edits_to(&head);
    Ok((base, edits))
}

/// Returns `tree` with the patch. From here on `tree` holds the files that the patch was applied
/// to in memory, so that they stay as they were if the user saves one.
fn apply_patch(tree: &mut Tree, name: &str, bytes: &[u8]) -> Result<Tree> {
    let edits = diff::apply(name, bytes, &|path| tree.get(path)).map_err(Report::msg)?;
    with_edits(tree, name, &edits)
}

fn with_edits(tree: &mut Tree, name: &str, edits: &[Edit]) -> Result<Tree> {
    let patched = tree.patched(edits);
    for Edit { path, old, .. } in edits.iter().filter(|edit| edit.new.is_some()) {
        if patched.is_folder(path) || patched.entry(path) == Entry::BelowFile {
            bail!(
                "{name} would make `{path}` where a folder or a file is in the way; move that, or make the patch again on this tree"
            );
        }
        if old.is_none() && tree.is_installed(path) {
            bail!(
                "the patch writes `{path}`, which is among the ignored files on disk; those belong to no patch"
            );
        }
    }
    *tree = tree.unpatched(edits);
    Ok(patched)
}

/// The edits from these versions in `commit` to the files on disk, and the files whose old version
/// Git LFS has not fetched.
fn compare(
    git: &Git,
    commit: &str,
    committed: &[(String, Option<Content>)],
    as_stored: &OnDisk,
    spill: &SpillWriter,
) -> Result<(Vec<Edit>, Vec<String>)> {
    let compared = par_map(committed, |(path, stored)| {
        let known = as_stored.get(path).and_then(|file| Some(file.as_ref()?.0.clone()));
        let read = || read_raw(&git.root, path).wrap_err_with(|| format!("cannot read {path}"));
        let raw = known.is_none().then(read).transpose()?.flatten();
        // Where git makes no links, a link is a file that holds its target.
        let is_link = git.flag("core.symlinks") == Some(false)
            && stored.as_ref().is_some_and(|stored| stored.mode == FileMode::Symlink);
        let mode_of = |mode: FileMode| if is_link { FileMode::Symlink } else { mode };
        let on_disk = raw.as_ref().map(|(bytes, mode)| (&bytes[..], mode_of(*mode)));
        let on_disk = on_disk.filter(|_| !as_stored.contains_key(path));
        let old = stored.clone().map(|stored| checked_out(git, (commit, path), stored, on_disk));
        let new = known.or(raw.map(|(bytes, mode)| Content { bytes: spill.keep(&bytes), mode }));
        let new = new.map(|file| Content { mode: mode_of(file.mode), ..file });
        Ok::<_, Report>(match old {
            Some(None) => Err(path.clone()),
            old => {
                let edit = Edit { path: path.clone(), old: old.flatten(), new };
                Ok((edit.old != edit.new).then_some(edit))
            }
        })
    });
    let (mut edits, mut unfetched) = (Vec::new(), Vec::new());
    for file in compared {
        match file? {
            Ok(edit) => edits.extend(edit),
            Err(path) => unfetched.push(path),
        }
    }
    Ok((edits, unfetched))
}

/// Whether `folder` is a project of its own, in which the repository tracks nothing: it has its own
/// settings, or is ignored. From a build folder or the like, the user means the repository.
fn disowns(git: &Git, folder: &str) -> bool {
    if git.root.join(text::text_to_path(folder)).join(REPO_FILE).is_file() {
        let tracked = git.run(&["ls-files", "--", &format!(":(literal){folder}")]);
        return tracked.is_ok_and(|files| files.is_empty());
    }
    let generated = &crate::ecosystem::all().workspace.generated;
    !folder.split('/').any(|name| generated.contains(name)) && git.ignores(folder)
}

/// The user's global ignore list, then this clone's.
fn excludes(git: &Git) -> [Vec<u8>; 2] {
    let global = match git.config("core.excludesfile") {
        Some(_) => git
            .line(&["config", "--path", "core.excludesfile"])
            .ok()
            .map(|path| git.root.join(path)),
        None => ignore::gitignore::gitconfig_excludes_path(),
    };
    [global, Some(git.common.join("info/exclude"))]
        .map(|path| path.and_then(|path| fs::read(path).ok()).unwrap_or_default())
}
