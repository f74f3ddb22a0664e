//! Finds changes that no run has judged: in a repository's worktrees and branches, and in the place
//! that a run's own patch came from.

use std::path::{Path, PathBuf};

use super::compare::Stored;
use crate::change::workspace::{Repo, Scan, Selection, Unmerged};
use crate::dossier::{Dossier, Store};
use crate::protocol::{Blob, Content, Patch, Setup, Target, Work};
use crate::util::text;

/// What has become of the place that a run's patch was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moved {
    /// It has other changes now.
    Changed,
    /// It has none: they are committed, merged or gone.
    Emptied,
}

/// A worktree or a branch whose changes are not those of any line's newest round.
#[derive(Clone, Debug)]
pub struct Unreviewed {
    pub work: Unmerged,
    /// The run that it has outdated, of which judging it would be the next round.
    pub follows: Option<Dossier>,
}

pub fn unreviewed(folder: &Path, store: &Store, own_folders: &[PathBuf]) -> Vec<Unreviewed> {
    let Ok(repo) = Repo::open(folder) else { return Vec::new() };
    let rounds = super::newest_rounds(store, &repo);
    let if_new = |work: Unmerged| {
        let root = text::path_to_text(&work.root);
        let is_here = |setup: &Setup| match &work.branch {
            Some(_) if setup.work.target.is_some() => setup.work.branch == work.branch,
            _ => setup.repo == root,
        };
        let runs = Vec::from_iter(rounds.iter().filter(|(_, setup)| is_here(setup)));
        let is_branch = matches!(work.target, Target::Revision { .. });
        let is_at_head = |(_, setup): &&(Dossier, Setup)| {
            let newest = setup.work.commits.first().zip(work.commit.as_ref());
            is_branch && newest.is_some_and(|(judged, now)| judged.id == now.id)
        };
        if runs.iter().any(is_at_head) {
            return None;
        } else if runs.is_empty() && is_branch {
            return Some(Unreviewed { work, follows: None });
        }
        let new_scan = |target: Target| {
            scan(&work.root, &target.into(), own_folders).filter(|scan| {
                !scan.edits.is_empty() && !runs.iter().any(|(run, setup)| holds(scan, run, setup))
            })
        };
        let scan = new_scan(work.target.clone())?;
        // A run of only the uncommitted changes has looked at what is newest in a worktree.
        let uncommitted = Target::WorkingTree { since: None };
        if !is_branch && work.target != uncommitted {
            new_scan(uncommitted)?;
        }
        // A run of only some of the changes may still be current, so it keeps its own row.
        let is_whole = |work: &Work| {
            work.paths.is_empty() && !matches!(work.target, Some(Target::Staged | Target::Unstaged))
        };
        let follows = runs.iter().find(|(run, setup)| super::continues(&scan, run, setup));
        let follows = follows.filter(|(_, setup)| is_whole(&setup.work));
        Some(Unreviewed { follows: follows.map(|(run, _)| run.clone()), work })
    };
    repo.unmerged().into_iter().filter_map(if_new).collect()
}

/// What to judge for the round after this run. `None` if its own agent made its patch.
pub fn next_selection(setup: &Setup) -> Option<Selection> {
    let uncommitted = Target::WorkingTree { since: None };
    let mut target = setup.work.target.clone().or(setup.in_tree.then(|| uncommitted.clone()))?;
    // On a branch of its own, what has been committed since is still the same work.
    if let Some(head) = setup.work.head.as_ref().filter(|_| target == uncommitted)
        && let Ok(repo) = Repo::open(&text::text_to_path(&setup.repo))
        && repo.head().is_some_and(|now| now != head && repo.is_ancestor(head, now))
        && repo.default_beside_current().is_some()
    {
        target = Target::WorkingTree { since: Some(head.clone()) };
    }
    Some(Selection { paths: setup.work.paths.clone(), ..target.into() })
}

/// Whether judging the run's target again would give another patch. `None` also if that cannot be
/// told without reaching a remote.
pub fn has_moved(run: &Stored, setup: &Setup, own_folders: &[PathBuf]) -> Option<Moved> {
    let selection = next_selection(setup).filter(|_| !run.dossier.is_copy())?;
    if matches!(selection.target, Target::Patch { .. } | Target::PullRequest { .. }) {
        return None;
    }
    let scan = scan(&text::text_to_path(&setup.repo), &selection, own_folders)?;
    // `HEAD` or the like may name another piece of work by now, and so may the working tree.
    let is_elsewhere = setup.work.branch.is_some()
        && scan.work.branch != setup.work.branch
        && scan.work.branch_identity != setup.work.branch_identity;
    match scan.edits.is_empty() || is_elsewhere {
        true => Some(Moved::Emptied),
        false => (!holds(&scan, &run.dossier, setup)).then_some(Moved::Changed),
    }
}

fn scan(root: &Path, selection: &Selection, own_folders: &[PathBuf]) -> Option<Scan> {
    let scratch = [std::env::temp_dir()];
    Repo::open(root).ok()?.scan_when_still(Some(selection), own_folders, &scratch, None).ok()
}

/// Whether the scan found the run's patch, or one that it was cut from.
fn holds(scan: &Scan, run: &Dossier, setup: &Setup) -> bool {
    let sources = setup.work.part.iter().flat_map(|part| &part.sources);
    let mut all = sources.filter_map(|folder| run.sibling(folder)).chain([run.clone()]);
    all.any(|dossier| dossier.patch().is_ok_and(|patch| is_same(scan, &patch)))
}

fn is_same(scan: &Scan, patch: &Patch) -> bool {
    let versions = super::presence::versions(patch);
    let is = |file: &Option<Content>, blob: Option<&Blob>| match (file.clone(), blob) {
        (Some(file), Some(blob)) => {
            file.mode == blob.mode && text::sha256(&file.bytes) == blob.sha256
        }
        (file, blob) => file.is_none() && blob.is_none(),
    };
    versions.len() == scan.edits.len()
        && (versions.into_iter().zip(&scan.edits)).all(|((path, [old, new]), edit)| {
            path == edit.path && is(&edit.new, new) && is(&edit.old, old)
        })
}
