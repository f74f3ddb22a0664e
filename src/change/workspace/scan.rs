//! Finding a repository, and telling its base from its patch. Nothing is copied yet.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::disk::{folders_above, read_raw};
use super::filters::filtered;
use super::git::Git;
use super::history::{History, checked_out};
use super::ignored::NODE_MODULES;
use super::rules::Rules;
use super::shelf::Keeper;
use super::tree::{Disk, Tree};
use super::walk::{GENERATED, Walk};
use crate::change::diff;
use crate::config::{Globs, REPO_FILE};
use crate::protocol::{Content, Edit};
use crate::secret::{self, Reach};
use crate::util::text::{self, words};

#[derive(Clone, Debug)]
pub struct Repo {
    pub root: PathBuf,
    /// The folder that the user named or stands in, from the root.
    pub here: String,
    pub(super) git: Option<Git>,
}

/// What the base is.
#[derive(Clone, Copy, Debug)]
pub enum Against<'a> {
    /// The files as they are. The patch comes later.
    WorkingTree,
    Head,
    /// The merge base of this revision and `HEAD`.
    Branch(&'a str),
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
    /// Read from the live working tree until the snapshot is taken.
    pub base: Tree,
    /// From the base to the working tree.
    pub edits: Vec<Edit>,
    pub revision: Option<String>,
    /// Submodules whose commit changed, which no patch can carry.
    pub moved_submodules: Vec<String>,
    /// Files that may have changed, and that the patch cannot carry.
    pub left_out: Vec<(String, LeftOut)>,
    /// Against a branch, the files that differ from `HEAD`.
    pub uncommitted: Vec<String>,
    /// Files that git stores in another form. Every view has them as they are, and no agent does.
    pub(super) as_is: BTreeSet<String>,
    /// Repositories inside this one, whose files are taken as they are.
    pub nested: Vec<String>,
    pub(super) folders: Vec<String>,
    /// When the base is a commit, the time after which a file on disk may no longer be the base's.
    pub(super) compared_at: Option<SystemTime>,
}

impl Repo {
    /// Another worktree whose `node_modules` this one uses: by a link, or by lying inside it with
    /// no packages of its own.
    pub(super) fn lender_of_modules(&self) -> Option<PathBuf> {
        let own = self.root.join(NODE_MODULES);
        let mut others = self.other_worktrees();
        others.retain(|it| it.join(NODE_MODULES).is_dir());
        if own.is_symlink() {
            let target = own.canonicalize().ok()?;
            return others.into_iter().find(|it| it.join(NODE_MODULES) == target);
        }
        let mut entries = std::fs::read_dir(&own).into_iter().flatten().flatten();
        let only_caches = entries.all(|it| it.file_name().as_encoded_bytes().starts_with(b"."));
        let around = others.into_iter().filter(|it| only_caches && self.root.starts_with(it));
        around.max_by_key(|it| it.components().count())
    }

    pub fn other_worktrees(&self) -> Vec<PathBuf> {
        let all = self.git.iter().flat_map(Git::worktrees);
        all.filter(|root| *root != self.root).collect()
    }

    /// The git repository that holds `folder`, or else the folder itself.
    pub fn open(folder: &Path) -> Result<Self, String> {
        let folder =
            folder.canonicalize().ok().filter(|folder| folder.is_dir()).ok_or_else(|| {
                format!("{} is not a folder; name the repository with --repo", folder.display())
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
            return Err(format!("{} cannot be a repository's path; move it", root.display()));
        }
        Ok(Self { root, here, git })
    }

    /// `folder` as the root, even if it lies inside a git repository.
    pub fn rooted_at(folder: &Path) -> Result<Self, String> {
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

    /// Learns the credentials in the repository's files, so that they are masked from now on.
    pub fn learn_secrets(self) {
        _ = self
            .scan(Against::WorkingTree, &[], &[])
            .map(|it| it.survey_ignored(&Globs::default()));
    }

    pub fn git_version(&self) -> Option<&str> {
        self.git.as_ref().map(|git| git.version.as_str())
    }

    /// `skip` are folders to leave out, should they be inside. A large change is kept in `scratch`.
    pub fn scan(
        self,
        against: Against<'_>,
        skip: &[PathBuf],
        scratch: &[PathBuf],
    ) -> Result<Scan, String> {
        let (started, keeper) = (SystemTime::now(), Keeper::new(scratch));
        let commit = self.commit(against)?;
        let git = self.git.as_ref();
        let history =
            git.map(|git| History::read(git, commit.as_deref())).transpose()?.unwrap_or_default();
        let committed =
            git.filter(|_| commit.is_some()).map(|git| history.stored(git, &keeper)).transpose()?;
        let mut rules = Rules::new(git.map(excludes).as_ref().map(|lists| &lists[..]));
        let walk = Walk {
            root: &self.root,
            tracked: &history.tracked,
            has_git: git.is_some(),
            committed: committed.as_ref(),
            commit: git.zip(commit.as_deref()),
            skip,
        };
        let mut listing = walk.list(&mut rules)?;
        let mut nested = [&history.submodules[..], &listing.repositories].concat();
        nested.sort();
        nested.dedup();

        let is_nested =
            |path: &str| folders_above(path).any(|dir| nested.iter().any(|it| it == dir));
        let own = || listing.files.keys().filter(|path| !is_nested(path));
        let filtered = git.map(|git| filtered(git, &history, own().chain(history.suspects.keys())));
        let filtered = filtered.transpose()?.unwrap_or_default();
        let untracked = own().filter(|path| !history.tracked.contains(*path));
        let untracked: Vec<&String> = untracked.collect();

        let (mut edits, mut left_out, mut uncommitted) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(((git, commit), committed)) = git.zip(commit.as_deref()).zip(committed) {
            let differences = |commit: &str, mut committed: BTreeMap<String, Option<Content>>| {
                committed.extend(untracked.iter().map(|path| ((*path).clone(), None)));
                committed.retain(|path, _| !filtered.contains_key(path));
                compare(git, commit, &Vec::from_iter(committed), &keeper)
            };
            let unfetched;
            (edits, unfetched) = differences(commit, committed)?;
            let changed = filtered.iter().filter(|(_, changed)| **changed);
            left_out.extend(changed.map(|(path, _)| (path.clone(), LeftOut::Filtered)));
            left_out.extend(unfetched.into_iter().map(|path| (path, LeftOut::NotFetched)));
            if let (Against::Branch(_), Some(head)) = (against, git.head.as_deref()) {
                let at_head = History::read(git, Some(head))?.stored(git, &keeper)?;
                let (edits, unfetched) = differences(head, at_head)?;
                uncommitted = edits.into_iter().map(|edit| edit.path).chain(unfetched).collect();
            }
        }
        let mut as_is: BTreeSet<String> = left_out.iter().map(|(path, _)| path.clone()).collect();
        for path in filtered.into_keys() {
            secret::learn_file(&self.root.join(text::text_to_path(&path)), Reach::All);
            as_is.insert(path);
        }
        as_is.retain(|path| listing.files.remove(path).is_some());
        listing.ignored.extend(as_is.iter().cloned());
        listing.ignored.sort();
        let disk = Disk {
            dir: self.root.clone(),
            files: listing.files,
            rules: Arc::new(rules),
            ignored: listing.ignored,
        };
        Ok(Scan {
            base: Tree::new(disk)
                .with(edits.iter().map(|edit| (edit.path.as_str(), edit.old.clone()))),
            edits,
            compared_at: commit.is_some().then_some(started),
            revision: commit.or_else(|| git?.head.clone()),
            moved_submodules: history.moved_submodules,
            left_out,
            uncommitted,
            as_is,
            nested,
            folders: listing.folders,
            repo: self,
        })
    }

    fn commit(&self, against: Against<'_>) -> Result<Option<String>, String> {
        let branch = match against {
            Against::WorkingTree => return Ok(None),
            Against::Head => None,
            Against::Branch(revision) => Some(revision),
        };
        let root = self.root.display();
        let git = self.git.as_ref().ok_or_else(|| {
            format!("{root} is not a git repository, so there is no base to compare with; pass the change with --patch FILE")
        })?;
        let head = git.head.clone().ok_or_else(|| {
            format!("{root} has no commit to compare with; commit the base first, or pass the change with --patch FILE")
        })?;
        let Some(revision) = branch else { return Ok(Some(head)) };
        let spec = format!("{revision}^{{commit}}");
        let commit = git.line(&["rev-parse", "--verify", "--quiet", "--end-of-options", &spec]).map_err(|_| {
            let names = git.line(&["for-each-ref", "--format=%(refname:short)"]).unwrap_or_default();
            let hint = words::did_you_mean(revision, names.lines());
            format!("--base {revision}: git knows no such commit; check the name, or fetch it.{hint}")
        })?;
        git.line(&["merge-base", &commit, &head]).map(Some).map_err(|_| {
            format!("{revision} and HEAD share no history here; in a shallow clone, run `git fetch --unshallow`")
        })
    }
}

impl Scan {
    /// Takes a ready patch, and holds the files that it was applied to as they were.
    pub fn adopt(&mut self, edits: Vec<Edit>) -> Result<(), String> {
        if let Some(edit) =
            edits.iter().find(|it| it.old.is_none() && self.base.is_installed(&it.path))
        {
            return Err(format!(
                "the patch writes `{}`, which is among the ignored files on disk; those belong to no patch",
                edit.path
            ));
        }
        self.base = self.base.with(edits.iter().map(|edit| (edit.path.as_str(), edit.old.clone())));
        self.edits = edits;
        Ok(())
    }
}

/// The edits from these versions in `commit` to the files on disk, and the files whose old version
/// Git LFS has not fetched.
fn compare(
    git: &Git,
    commit: &str,
    committed: &[(String, Option<Content>)],
    keeper: &Keeper,
) -> Result<(Vec<Edit>, Vec<String>), String> {
    let compared = diff::spread(committed, |(path, stored)| {
        let new =
            read_raw(&git.root, path).map_err(|error| format!("cannot read {path}: {error}"))?;
        let on_disk = new.as_ref().map(|(bytes, mode)| (&bytes[..], *mode));
        let old = stored.clone().map(|stored| checked_out(git, (commit, path), stored, on_disk));
        let new = new.map(|(bytes, mode)| Content { bytes: keeper.keep(&bytes), mode });
        Ok::<_, String>(match old {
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
    !folder.split('/').any(|name| GENERATED.contains(&name)) && git.ignores(folder)
}

/// The user's global ignore list, then this clone's.
fn excludes(git: &Git) -> [Vec<u8>; 2] {
    let global = match git.config("core.excludesfile") {
        Some(_) => {
            git.line(&["config", "--path", "core.excludesfile"]).ok().map(|it| git.root.join(it))
        }
        None => ignore::gitignore::gitconfig_excludes_path(),
    };
    [global, Some(git.common.join("info/exclude"))]
        .map(|it| it.and_then(|it| fs::read(it).ok()).unwrap_or_default())
}
