//! Asks git about branches: which is the default, what a change's commits say, and which branches
//! and worktrees hold work that the default branch lacks.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use color_eyre::eyre::{Result, eyre};
use itertools::Itertools;
use jiff::Timestamp;

use super::Repo;
use super::git::{Git, fields};
use super::sides::{Change, Tip, Version};
use crate::protocol::{Commit, Target, Work};
use crate::util::text;

const ORIGIN_HEAD: &str = "refs/remotes/origin/HEAD";
/// How many commits a run records, and how many bytes of each message.
const MOST_COMMITS: usize = 50;
const LONGEST_MESSAGE: usize = 2000;
/// How many branches are looked at for work, from the newest on.
const MOST_BRANCHES: usize = 30;

/// A branch's own name, without `refs/heads/` or its remote.
pub(super) fn branch_name(full: &str) -> Option<&str> {
    let on_remote = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    full.strip_prefix("refs/heads/").or_else(on_remote)
}

/// The refs that one name could mean, and those of the default branch. One call of git reads them.
pub(super) struct Refs {
    objects: BTreeMap<String, String>,
    /// The names that the default branch may have, the likeliest first.
    defaults: Vec<String>,
}

impl Refs {
    pub fn read(git: &Git, name: &str) -> Result<Self> {
        let usual = git.config("init.defaultbranch").into_iter().chain(["main", "master"]);
        let mut refs = Self { objects: BTreeMap::new(), defaults: usual.map_into().collect() };
        let meant = ["heads", "tags", "remotes"].map(|kind| format!("refs/{kind}/{name}"));
        let defaults = refs.defaults.iter().flat_map(|default| copies(default));
        let wanted = Vec::from_iter(defaults.chain(meant).chain([ORIGIN_HEAD.to_owned()]));
        if let Some(named) = refs.add(git, &wanted)? {
            if !refs.defaults.contains(&named) {
                refs.add(git, &copies(&named))?;
            }
            refs.defaults.insert(0, named);
        }
        Ok(refs)
    }

    /// Returns the branch that `origin/HEAD` stands for, if that is among these.
    fn add(&mut self, git: &Git, names: &[String]) -> Result<Option<String>> {
        let list = ["for-each-ref", "--format=%(refname) %(objectname) %(symref)"];
        let names = names.iter().map(String::as_str);
        let mut named = None;
        for line in git.line(&Vec::from_iter(list.into_iter().chain(names)))?.lines() {
            match line.split_whitespace().collect::<Vec<&str>>()[..] {
                [full, object] => _ = self.objects.insert(full.to_owned(), object.to_owned()),
                [ORIGIN_HEAD, _, target] => named = branch_name(target).map(str::to_owned),
                _ => {}
            }
        }
        Ok(named)
    }

    /// The full name and the commit of the branch `name`, unless that could mean anything else.
    pub fn only_branch(&self, name: &str) -> Option<(String, &str)> {
        let meant = ["heads", "tags", "remotes"].map(|kind| format!("refs/{kind}/{name}"));
        let found = meant.into_iter().filter_map(|full| Some((self.objects.get(&full)?, full)));
        let (commit, full) = found.exactly_one().ok()?;
        branch_name(&full).is_some().then_some((full, commit))
    }

    /// The default branch, unless `branch` is that. `head` is the commit of `branch`.
    pub fn default_beside(&self, git: &Git, branch: &str, head: &str) -> Result<Option<Tip>> {
        for default in &self.defaults {
            if branch == default {
                return Ok(None);
            }
            let tip = |full: String| Some(Tip::new(&full, self.objects.get(&full)?.clone()));
            let mut tips = Vec::from_iter(copies(default).into_iter().filter_map(tip));
            tips.dedup_by(|one, other| one.commit == other.commit);
            // Either copy may be behind, and would then pass its own commits off as the branch's.
            tips.sort_by_cached_key(|tip| count(git, &tip.commit, head));
            if let Some(nearest) = tips.into_iter().next() {
                return Ok(Some(nearest));
            }
        }
        Err(eyre!("found no default branch to compare {branch} with; name one with --base"))
    }
}

fn copies(branch: &str) -> [String; 2] {
    [format!("refs/heads/{branch}"), format!("refs/remotes/origin/{branch}")]
}

/// How many commits `head` has that `base` lacks.
fn count(git: &Git, base: &str, head: &str) -> u32 {
    let count = git.line(&["rev-list", "--count", &format!("{base}..{head}"), "--"]);
    count.ok().and_then(|count| count.parse().ok()).unwrap_or(u32::MAX)
}

fn commits(git: &Git, base: &str, head: &str) -> Vec<Commit> {
    let log = "log -z --no-show-signature --encoding=UTF-8 --format=%H%n%at%n%aN%n%B";
    let (most, range) = (format!("--max-count={MOST_COMMITS}"), format!("{base}..{head}"));
    let output = git.run(&Vec::from_iter(log.split(' ').chain([&*most, &range, "--"])));
    let commit = |entry: String| {
        let (id, seconds, author, message) = entry.splitn(4, '\n').collect_tuple()?;
        Some(Commit {
            id: id.to_owned(),
            author: text::one_line(author, 100),
            at: Timestamp::from_second(seconds.parse().ok()?).unwrap_or_default(),
            message: text::clip(&crate::secret::mask(message.trim()), LONGEST_MESSAGE).into_owned(),
        })
    };
    fields(&output.unwrap_or_default()).filter_map(commit).collect()
}

/// A worktree or a branch that has changes which the default branch lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unmerged {
    /// The worktree in which it is to be judged.
    pub root: PathBuf,
    pub branch: Option<String>,
    pub target: Target,
    /// The newest commit that the default branch lacks.
    pub commit: Option<Commit>,
}

impl Repo {
    /// Says where a change came from.
    pub(super) fn describe(&self, target: &Target, change: &Change) -> Work {
        let mut work = Work { target: Some(target.clone()), ..Work::default() };
        if let Some(Target::Patch { name, bytes }) = &mut work.target {
            let path = std::fs::canonicalize(&*name).map(|path| text::path_to_text(&path));
            (*name, *bytes) = (path.unwrap_or(name.clone()), Vec::new());
            return work;
        }
        let Some(git) = &self.git else { return work };
        work.head = match &change.head {
            Version::Commit(head) => Some(head.clone()),
            _ => git.head.clone(),
        };
        if let (Version::Commit(base), Some(head)) = (&change.base, &work.head)
            && base != head
        {
            work.commits = commits(git, base, head);
            work.commit_count = match work.commits.len() {
                MOST_COMMITS => count(git, base, head),
                fewer => fewer as u32,
            };
        }
        let holder = || {
            let head = work.head.as_ref().filter(|_| matches!(target, Target::Revision { .. }))?;
            let list = ["for-each-ref", "--format=%(refname)", "--contains", head, "refs/heads"];
            let holders = git.line(&list).ok()?;
            let current = holders.lines().find(|full| Some(*full) == git.branch.as_deref());
            current.or_else(|| holders.lines().exactly_one().ok()).map(str::to_owned)
        };
        if let Some(full) = change.branch.clone().or_else(holder) {
            // Git moves a branch's log when it renames the branch, and deletes it with the branch.
            let log = git.common.join("logs").join(text::text_to_path(&full)).metadata().ok();
            work.branch_identity = log.and_then(|log| {
                let born = log.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
                Some(format!("{}-{}", log.ino(), born.as_nanos()))
            });
            work.branch = Some(branch_name(&full).unwrap_or(&full).to_owned());
        }
        work
    }

    /// Whether all kinds of work meet on this branch, so that its name says nothing about a change.
    pub fn is_default_branch(&self, branch: &str) -> bool {
        let refs = self.git.as_ref().and_then(|git| Refs::read(git, branch).ok());
        refs.is_none_or(|refs| refs.defaults.iter().any(|default| default == branch))
    }

    /// Whether the commit `one` is `other`, or comes before it.
    pub fn is_ancestor(&self, one: &str, other: &str) -> bool {
        let is_id = |id: &str| id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let arguments = ["merge-base", "--is-ancestor", one, other];
        is_id(one) && is_id(other) && self.git.iter().any(|git| git.succeeds(&arguments))
    }

    /// The name and the newest subject of each branch, from the newest on.
    pub fn branches(&self) -> Vec<(String, String)> {
        let format = "--format=%(if)%(symref)%(then)%(else)%(refname:short) %(subject)%(end)";
        let list = ["for-each-ref", "--sort=-committerdate", "--count=500", format];
        let list = [&list[..], &["refs/heads", "refs/remotes"]].concat();
        let listed = self.git.as_ref().and_then(|git| git.line(&list).ok()).unwrap_or_default();
        let named = listed.lines().filter_map(|line| line.split_once(' '));
        named.map(|(name, subject)| (name.to_owned(), subject.to_owned())).collect()
    }

    /// The default branch, if the working tree is on another one.
    pub fn default_beside_current(&self) -> Option<String> {
        let git = self.git.as_ref()?;
        let branch = branch_name(git.branch.as_ref()?)?;
        let tip = Refs::read(git, branch).ok()?.default_beside(git, branch, git.head.as_ref()?);
        Some(tip.ok()??.name)
    }

    /// The folders whose files change when git moves a branch or writes the index.
    pub fn git_folders(&self, branch: Option<&str>) -> Vec<PathBuf> {
        let Some(git) = &self.git else { return Vec::new() };
        let logs = branch.map(|branch| git.common.join("refs/heads").join(branch));
        let refs = logs.and_then(|file| Some(file.parent()?.to_owned()));
        [
            git.dir.clone(),
            git.common.clone(),
            git.common.join("reftable"),
            git.common.join("refs/heads"),
        ]
        .into_iter()
        .chain(refs)
        .collect()
    }

    /// The paths of the files in the index.
    pub fn tracked(&self) -> Vec<String> {
        let listed = self.git.as_ref().and_then(|git| git.run(&["ls-files", "-z"]).ok());
        fields(&listed.unwrap_or_default()).collect()
    }

    /// The worktrees that may have uncommitted changes, and then the newest branches with commits.
    pub fn unmerged(&self) -> Vec<Unmerged> {
        let Some(git) = &self.git else { return Vec::new() };
        let trees = [self.root.clone()].into_iter().chain(self.other_worktrees());
        let trees = Vec::from_iter(trees.filter_map(|root| Self::open(&root).ok()));
        let branch_of =
            |tree: &Self| Some(branch_name(tree.git.as_ref()?.branch.as_ref()?)?.to_owned());
        let mut found = Vec::new();
        for tree in &trees {
            let status = tree.git.as_ref().and_then(|git| git.run(&["status", "--porcelain"]).ok());
            if status.is_some_and(|status| !status.is_empty()) {
                let since = tree.default_beside_current();
                let mut target = Target::WorkingTree { since };
                let work = tree.resolve(&target).map(|change| tree.describe(&target, &change));
                let commit = work.ok().and_then(|work| work.commits.into_iter().next());
                if commit.is_none() {
                    target = Target::WorkingTree { since: None };
                }
                let (root, branch) = (tree.root.clone(), branch_of(tree));
                found.push(Unmerged { root, branch, target, commit });
            }
        }
        let list = ["for-each-ref", "--sort=-committerdate", "--format=%(refname)", "refs/heads"];
        for full in git.line(&list).unwrap_or_default().lines().take(MOST_BRANCHES) {
            let branch = branch_name(full).map(str::to_owned);
            let target = Target::Revision { name: branch.clone().unwrap_or_default(), since: None };
            let change = self.resolve(&target).ok().filter(|change| adds_anything(git, change));
            if let Some(change) = change.filter(|_| found.iter().all(|it| it.branch != branch)) {
                // Its own worktree has its dependencies installed.
                let home = trees.iter().find(|tree| branch_of(tree) == branch).unwrap_or(self);
                let commit = self.describe(&target, &change).commits.into_iter().next();
                found.push(Unmerged { root: home.root.clone(), branch, target, commit });
            }
        }
        found
    }
}

/// Whether a branch changes a file that its tip has otherwise, which it does not after a squash.
fn adds_anything(git: &Git, change: &Change) -> bool {
    let (Version::Commit(base), Version::Commit(head), Some(tip)) =
        (&change.base, &change.head, &change.tip)
    else {
        return false;
    };
    let differing = |other: &str| {
        let listed = git.run(&["diff-tree", "-r", "-z", "--name-only", other, head]);
        HashSet::<String>::from_iter(fields(&listed.unwrap_or_default()))
    };
    base != head && !differing(base).is_disjoint(&differing(&tip.commit))
}
