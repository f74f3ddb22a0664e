//! The two sides of a change, and how what a user asks for names them.
//!
//! A [`Target`] is what was typed. [`Repo::resolve`] turns its revisions into commit ids, which
//! gives a [`Change`]. Nothing is checked out: a scan reads each side as a set of differences from
//! the working tree.

use color_eyre::eyre::{OptionExt, Report, Result, bail, ensure, eyre};
use itertools::Itertools;

use super::Repo;
use super::branches::{Refs, branch_name};
use super::git::Git;
use crate::protocol::{Edit, Target};
use crate::util::text::words;

/// One version of a repository's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    WorkingTree,
    Index,
    /// The id of a commit, or of the empty tree that comes before the first one.
    Commit(String),
    /// As a head, the patch is applied to the base. As a base, it is applied to the working tree.
    Patch {
        name: String,
        bytes: Vec<u8>,
    },
    /// The base with exactly these edits. Only a head can be this.
    Edits(Vec<Edit>),
}

impl Version {
    /// What git wants before `:PATH` to name a file of this version, if git stores the version.
    pub(super) fn revision(&self) -> Option<&str> {
        match self {
            Self::Commit(id) => Some(id),
            Self::Index => Some(":0"),
            Self::WorkingTree | Self::Patch { .. } | Self::Edits(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Change {
    pub base: Version,
    pub head: Version,
    /// What the change is to be merged into, if its base is a merge base.
    pub tip: Option<Tip>,
    /// The full name of the branch that the head is or is on, or the name of a pull request.
    pub branch: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Tip {
    /// As the user would call it.
    pub name: String,
    pub commit: String,
}

impl Tip {
    fn named(git: &Git, name: &str) -> Result<Self> {
        Ok(Self::new(name, commit(git, name)?))
    }

    pub(super) fn new(name: &str, commit: String) -> Self {
        let short = name.trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/");
        Self { name: short.to_owned(), commit }
    }
}

impl Change {
    /// The files as they are, which is where an agent starts.
    pub const NONE: Self =
        Self { base: Version::WorkingTree, head: Version::WorkingTree, tip: None, branch: None };

    fn between(base: String, head: String, tip: Option<Tip>, branch: Option<String>) -> Self {
        Self { base: Version::Commit(base), head: Version::Commit(head), tip, branch }
    }

    /// Adds to an error of git's how to mend it, if it may be that a partial clone lacks objects.
    pub(super) fn explain(&self, git: Option<&Git>, error: Report) -> Report {
        let sides = [&self.base, &self.head].into_iter().filter_map(|side| match side {
            Version::Commit(id) => Some(id),
            _ => None,
        });
        let commits = sides.chain(self.tip.as_ref().map(|tip| &tip.commit)).dedup();
        let fetches = commits.map(|id| format!("git diff --shortstat {id:.12}")).join(" && ");
        match git.is_some_and(Git::is_partial) && error.to_string().starts_with("git ") {
            true => eyre!(
                "this partial clone lacks files of the commits that are compared. Run `{fetches}`, \
                 which fetches them, and verify again ({error})"
            ),
            false => error,
        }
    }
}

/// What a user asks to have judged: a target, or some of it.
#[derive(Clone, Debug)]
pub struct Selection {
    pub target: Target,
    /// Only the changes under these paths count, as the user typed them. Empty means all.
    pub paths: Vec<String>,
    /// These edits take the place of the target's own.
    pub fixed: Option<FixedEdits>,
}

/// Edits that were read from a target earlier, and the commit that their base was at.
#[derive(Clone, Debug)]
pub struct FixedEdits {
    pub revision: Option<String>,
    pub edits: Vec<Edit>,
}

impl From<Target> for Selection {
    fn from(target: Target) -> Self {
        Self { target, paths: Vec::new(), fixed: None }
    }
}

impl Repo {
    pub(super) fn resolve_selection(&self, selection: &Selection) -> Result<Change> {
        let Some(FixedEdits { revision, edits }) = &selection.fixed else {
            return self.resolve(&selection.target);
        };
        let base = match (&selection.target, revision) {
            (Target::Unstaged, _) => Version::Index,
            (Target::Patch { .. }, _) | (_, None) => Version::WorkingTree,
            (_, Some(revision)) => Version::Commit(revision.clone()),
        };
        // The branch may be gone by now, and the edits are still worth judging.
        let tip = self.resolve(&selection.target).ok().and_then(|now| now.tip);
        Ok(Change { base, head: Version::Edits(edits.clone()), tip, branch: None })
    }

    pub fn resolve(&self, target: &Target) -> Result<Change> {
        let root = self.root.display();
        let git = || {
            self.git.as_ref().ok_or_else(|| {
                eyre!("{root} is not a git repository, so there is no base to compare with; pass the change with --patch FILE")
            })
        };
        let head = || {
            git()?.head.clone().ok_or_else(|| {
                eyre!("{root} has no commit to compare with; commit the base first, or pass the change with --patch FILE")
            })
        };
        let here = |base, head| {
            let branch = self.git.as_ref().and_then(|git| git.branch.clone());
            Change { base, head, tip: None, branch }
        };
        Ok(match target {
            Target::Patch { name, bytes } => {
                let head = Version::Patch { name: name.clone(), bytes: bytes.clone() };
                Change { head, ..Change::NONE }
            }
            Target::WorkingTree { since: None } => {
                here(Version::Commit(head()?), Version::WorkingTree)
            }
            Target::WorkingTree { since: Some(since) } => {
                let (head, tip) = (head()?, Tip::named(git()?, since)?);
                let base = merge_base(git()?, &tip, "HEAD", &head)?;
                Change { tip: Some(tip), ..here(Version::Commit(base), Version::WorkingTree) }
            }
            Target::Staged => here(Version::Commit(head()?), Version::Index),
            Target::Unstaged => git().map(|_| here(Version::Index, Version::WorkingTree))?,
            Target::Revision { name, since } => commits_of(git()?, name, since.as_deref())?,
            Target::PullRequest { since, .. } => {
                let pull = git()?.pull.as_ref().ok_or_eyre("the pull request was not fetched")?;
                let named = since.as_ref().map(|since| Tip::named(git()?, since)).transpose()?;
                let tip = named.or(pull.tip.clone()).ok_or_else(|| {
                    eyre!("found no branch to compare {} with; name one with --base", pull.name)
                })?;
                let base = merge_base(git()?, &tip, &pull.name, &pull.head)?;
                Change::between(base, pull.head.clone(), Some(tip), Some(pull.name.clone()))
            }
        })
    }
}

/// The change that a branch, a commit or a range stands for.
fn commits_of(git: &Git, name: &str, since: Option<&str>) -> Result<Change> {
    let or_head = |end| if str::is_empty(end) { "HEAD" } else { end };
    let (name, since, from) = match name.split_once("..") {
        Some((from, to)) => {
            ensure!(since.is_none(), "the range {name} names its own base; leave out --base");
            match to.strip_prefix('.') {
                Some(to) => (or_head(to), Some(or_head(from)), None),
                None => (or_head(to), None, Some(or_head(from))),
            }
        }
        None => (name, since, None),
    };
    let refs = Refs::read(git, name)?;
    let (head, branch) = match refs.only_branch(name) {
        Some((full, head)) => (head.to_owned(), Some(full)),
        None => {
            let head = commit(git, name)?;
            let full = ["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name];
            let is_branch = |full: &String| branch_name(full).is_some();
            (head, Some(git.line(&full)?).filter(is_branch))
        }
    };
    let named = branch.as_deref().and_then(branch_name).filter(|_| !["HEAD", "@"].contains(&name));
    let tip = match (since, named) {
        _ if from.is_some() => None,
        (Some(since), _) => Some(Tip::named(git, since)?),
        (None, Some(named)) => refs.default_beside(git, named, &head)?,
        (None, None) => None,
    };
    let base = match (from, &tip) {
        (Some(from), _) => commit(git, from)?,
        (None, Some(tip)) => merge_base(git, tip, name, &head)?,
        (None, None) => first_parent(git, name, &head)?,
    };
    Ok(Change::between(base, head, tip, branch))
}

fn first_parent(git: &Git, name: &str, id: &str) -> Result<String> {
    // The commit's own text has its parent even where a shallow clone hides that.
    let text = git.line(&["cat-file", "commit", id])?;
    let mut header = text.lines().take_while(|line| !line.is_empty());
    match header.find_map(|line| line.strip_prefix("parent ")) {
        Some(parent) => commit(git, parent).map_err(|_| {
            eyre!("this clone does not have the parent of {name}; run `git fetch --deepen 1`")
        }),
        None => git.line(&["hash-object", "-t", "tree", "/dev/null"]),
    }
}

fn commit(git: &Git, revision: &str) -> Result<String> {
    let exists = |kind| {
        git.succeeds(&["show-ref", "--verify", "--quiet", &format!("refs/{kind}/{revision}")])
    };
    if exists("tags") && exists("heads") {
        bail!("{revision} is both a branch and a tag; write heads/{revision} or tags/{revision}");
    }
    let spec = format!("{revision}^{{commit}}");
    git.line(&["rev-parse", "--verify", "--quiet", "--end-of-options", &spec]).map_err(|_| {
        let names = git.line(&["for-each-ref", "--format=%(refname:short)"]).unwrap_or_default();
        let hint = words::did_you_mean(revision, names.lines());
        eyre!("{revision}: git knows no such commit; check the name, or fetch it.{hint}")
    })
}

fn merge_base(git: &Git, tip: &Tip, name: &str, head: &str) -> Result<String> {
    git.line(&["merge-base", &tip.commit, head]).map_err(|_| {
        eyre!(
            "{} and {name} share no history here; in a shallow clone, run `git fetch --unshallow`",
            tip.name
        )
    })
}
