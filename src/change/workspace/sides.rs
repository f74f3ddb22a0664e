//! The two sides of a change, and how what a user asks for names them.
//!
//! A [`Target`] is what was typed. [`Repo::resolve`] turns its revisions into commit ids, which
//! gives a [`Change`]. Nothing is checked out: a scan reads each side as a set of differences from
//! the working tree.

use color_eyre::eyre::{Report, Result, bail, ensure, eyre};
use itertools::Itertools;

use super::Repo;
use super::git::Git;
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
}

impl Version {
    /// What git wants before `:PATH` to name a file of this version, if git stores the version.
    pub(super) fn revision(&self) -> Option<&str> {
        match self {
            Self::Commit(id) => Some(id),
            Self::Index => Some(":0"),
            Self::WorkingTree | Self::Patch { .. } => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Change {
    pub base: Version,
    pub head: Version,
    /// What the change is to be merged into, if its base is a merge base.
    pub tip: Option<Tip>,
}

#[derive(Clone, Debug)]
pub struct Tip {
    /// As the user would call it.
    pub name: String,
    pub commit: String,
}

impl Change {
    /// The files as they are, which is where an agent starts.
    pub const NONE: Self =
        Self { base: Version::WorkingTree, head: Version::WorkingTree, tip: None };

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

/// The change that a user asks to have judged.
#[derive(Clone, Debug)]
pub enum Target {
    /// The working tree, against `HEAD` or against its merge base with the revision `since`.
    WorkingTree {
        since: Option<String>,
    },
    Staged,
    Unstaged,
    /// A branch, a commit or a range. With `since`, it is judged from its merge base with that.
    Revision {
        name: String,
        since: Option<String>,
    },
    /// A patch on top of the working tree.
    Patch {
        name: String,
        bytes: Vec<u8>,
    },
}

impl Repo {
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
        let mut tip = None;
        let (base, head) = match target {
            Target::Patch { name, bytes } => {
                (Version::WorkingTree, Version::Patch { name: name.clone(), bytes: bytes.clone() })
            }
            Target::WorkingTree { since: None } => (Version::Commit(head()?), Version::WorkingTree),
            Target::WorkingTree { since: Some(since) } => {
                head()?;
                tip = Some(since.clone());
                (Version::Commit(merge_base(git()?, since, "HEAD")?), Version::WorkingTree)
            }
            Target::Staged => (Version::Commit(head()?), Version::Index),
            Target::Unstaged => git().map(|_| (Version::Index, Version::WorkingTree))?,
            Target::Revision { name, since } => {
                let [base, head];
                ([base, head], tip) = commits_of(git()?, name, since.as_deref())?;
                (Version::Commit(base), Version::Commit(head))
            }
        };
        let tip = tip.map(|name| {
            let short = name.trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/");
            Ok::<_, Report>(Tip { commit: commit(git()?, &name)?, name: short.to_owned() })
        });
        Ok(Change { base, head, tip: tip.transpose()? })
    }
}

/// The base and the head that a branch, a commit or a range stands for, and the name of its tip.
fn commits_of(git: &Git, name: &str, since: Option<&str>) -> Result<([String; 2], Option<String>)> {
    let or_head = |end| if str::is_empty(end) { "HEAD" } else { end };
    let (name, since) = match name.split_once("..") {
        Some((from, to)) => {
            ensure!(since.is_none(), "the range {name} names its own base; leave out --base");
            match to.strip_prefix('.') {
                Some(to) => (or_head(to), Some(or_head(from).to_owned())),
                None => {
                    return Ok(([commit(git, or_head(from))?, commit(git, or_head(to))?], None));
                }
            }
        }
        None => (name, since.map(str::to_owned)),
    };
    let head = commit(git, name)?;
    let since = if since.is_some() { since } else { default_branch_beside(git, name)? };
    let base = match &since {
        Some(since) => merge_base(git, since, name)?,
        None => first_parent(git, name, &head)?,
    };
    Ok(([base, head], since))
}

/// The default branch, if `name` is any other branch.
fn default_branch_beside(git: &Git, name: &str) -> Result<Option<String>> {
    let full =
        git.line(&["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name])?;
    let on_remote = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    let branch = full.strip_prefix("refs/heads/").or_else(on_remote);
    let Some(branch) = branch.filter(|_| !["HEAD", "@"].contains(&name)) else { return Ok(None) };
    let of_origin = git.line(&["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"]).ok();
    let named = of_origin.as_deref().and_then(|full| full.strip_prefix("refs/remotes/origin/"));
    for default in
        named.into_iter().chain(git.config("init.defaultbranch")).chain(["main", "master"])
    {
        if branch == default {
            return Ok(None);
        }
        // Either copy may be behind, and would then pass its own commits off as the branch's.
        let copies = [format!("refs/heads/{default}"), format!("refs/remotes/origin/{default}")];
        let unmerged = |copy: String| {
            let count = git.line(&["rev-list", "--count", &format!("{copy}..{full}"), "--"]);
            Some((count.ok()?.parse::<u64>().ok()?, copy))
        };
        if let Some((_, nearest)) = copies.into_iter().filter_map(unmerged).min() {
            return Ok(Some(nearest));
        }
    }
    Err(eyre!("found no default branch to compare {name} with; name one with --base"))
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
        git.run(&["show-ref", "--verify", "--quiet", &format!("refs/{kind}/{revision}")]).is_ok()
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

fn merge_base(git: &Git, one: &str, other: &str) -> Result<String> {
    git.line(&["merge-base", &commit(git, one)?, &commit(git, other)?]).map_err(|_| {
        eyre!("{one} and {other} share no history here; in a shallow clone, run `git fetch --unshallow`")
    })
}
