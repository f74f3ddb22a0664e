//! Tells cheaply what has been done in a working tree: whether anything has changed since it was
//! last looked at, and which of its newest commits were made in it after some time.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;

use color_eyre::eyre::{OptionExt, Result};
use itertools::Itertools;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::Repo;
use super::git::fields;
use crate::util::text;

/// How far back the log of `HEAD` and the history are read.
const MOST_ENTRIES: &str = "--max-count=1000";

/// What one `git status` shows.
pub struct Glance {
    /// Differs whenever `HEAD` or an uncommitted file does.
    pub fingerprint: String,
    /// When an uncommitted file was last written or deleted. `None` if there is no such file.
    pub last_written: Option<Timestamp>,
}

impl Repo {
    pub fn glance(&self) -> Result<Glance> {
        let git = self.git.as_ref().ok_or_eyre("this is not a git repository")?;
        let status =
            git.run(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"])?;
        let mut digest = Sha256::new().chain_update(format!("{:?} {:?}", git.head, git.branch));
        let mut last_written = None;
        for entry in fields(&status) {
            let path = self.root.join(text::text_to_path(entry.get(3..).unwrap_or_default()));
            let own = path.symlink_metadata().ok();
            let state = own.as_ref().map(|it| (it.len(), it.ino(), it.ctime(), it.ctime_nsec()));
            digest.update(format!("{path:?} {state:?}"));
            // Deleting a file writes the folder that held it.
            let written =
                own.or_else(|| path.ancestors().find_map(|it| it.symlink_metadata().ok()));
            last_written =
                last_written.max(written.and_then(|it| Timestamp::from_second(it.ctime()).ok()));
        }
        Ok(Glance { fingerprint: text::hex(&digest.finalize()), last_written })
    }

    /// Each move of `HEAD`, newest first, with its time, its commit and git's words for it.
    fn log_of_head(&self) -> Vec<(i64, String, String)> {
        let log = [
            "log",
            "-g",
            MOST_ENTRIES,
            "--no-show-signature",
            "--date=unix",
            "--format=%gd %H %gs",
            "HEAD",
            "--",
        ];
        let listed = self.git.as_ref().and_then(|git| git.line(&log).ok()).unwrap_or_default();
        let entry = |line: &str| {
            let (time, commit, what) = line.splitn(3, ' ').collect_tuple()?;
            let time = time.strip_prefix("HEAD@{")?.strip_suffix('}')?.parse().ok()?;
            Some((time, commit.to_owned(), what.to_owned()))
        };
        listed.lines().filter_map(entry).collect()
    }

    /// Whether git's log of `HEAD` can tell what has happened since this time.
    pub fn has_log_before(&self, time: Timestamp) -> bool {
        self.log_of_head().last().is_some_and(|(first, ..)| *first <= time.as_second())
    }

    /// The newest commit of `HEAD` that the default branch has too, or on that branch, its upstream.
    pub fn last_shared_commit(&self) -> Option<String> {
        let other = self.default_beside_current().unwrap_or_else(|| "@{upstream}".to_owned());
        self.git.as_ref()?.line(&["merge-base", "--end-of-options", &other, "HEAD"]).ok()
    }

    /// The newest commit that was not made in this tree after `time`, and never one before `foreign`.
    /// Past a merge, it is the side that has none of those. If that leads back to `foreign`, and
    /// there is an `earlier` commit to go on to, it is that.
    pub fn before_own_commits(
        &self,
        time: Timestamp,
        foreign: &str,
        earlier: Option<&str>,
    ) -> String {
        let (Some(git), Some(head)) = (&self.git, self.head()) else { return String::new() };
        let makes_commit = |what: &str| {
            let action = what.split(':').next().unwrap_or_default();
            let is_step = action.ends_with(')')
                && !["(start)", "(finish)", "(abort)"].iter().any(|it| action.ends_with(it));
            is_step || ["commit", "cherry-pick", "revert", "am"].contains(&action)
        };
        let log = if head == foreign { Vec::new() } else { self.log_of_head() };
        let own = log.iter().filter(|(at, commit, what)| {
            *at > time.as_second() && commit != foreign && makes_commit(what)
        });
        let own: HashSet<&str> = own.map(|(_, commit, _)| commit.as_str()).collect();
        // With no log of `HEAD`, all that follows the known commit is taken to be its own.
        if log.is_empty() {
            let base =
                if head != foreign && self.is_ancestor(foreign, head) { foreign } else { head };
            return earlier.filter(|_| base == foreign).unwrap_or(base).to_owned();
        }
        let earlier = earlier.filter(|it| *it != foreign);
        if own.is_empty() && earlier.is_none() {
            return head.to_owned();
        }
        let merges = log.iter().filter(|(.., what)| what.contains(": Merge made by"));
        let merged_here: HashSet<&str> = merges.map(|(_, commit, _)| commit.as_str()).collect();
        let list = ["rev-list", "--parents", "--topo-order", MOST_ENTRIES, head, "--"];
        let history = git.line(&list).unwrap_or_default();
        // Where the own work in each commit begins. Parents come before their children.
        let mut bases: HashMap<&str, &str> = HashMap::new();
        bases.extend(earlier.map(|earlier| (foreign, earlier)));
        for line in history.lines().rev() {
            let Some((commit, parents)) = line.split_once(' ') else { continue };
            let parents = Vec::from_iter(parents.split(' '));
            let other = parents.iter().find(|parent| !bases.contains_key(**parent));
            let base = match parents.iter().find_map(|parent| bases.get(parent)) {
                // Work that is merged with others' is told apart by comparing it with theirs.
                Some(base)
                    if parents.len() > 1
                        && (own.contains(commit) || merged_here.contains(commit)) =>
                {
                    other.or(Some(base))
                }
                base => base.or(other).filter(|_| own.contains(commit)),
            };
            if let Some(base) = base.copied().filter(|_| commit != foreign) {
                bases.insert(commit, base);
            }
        }
        bases.get(head).copied().unwrap_or(head).to_owned()
    }
}
