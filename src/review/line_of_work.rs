//! Finds the run that a new one is the next round of.
//!
//! Nothing in git names a piece of work: commits are rewritten, and a branch or a working tree is
//! used for one thing after another. So a run follows another only if it comes from the same place,
//! and the two patches have enough in common. The less a place says, the more they must share. In
//! doubt a run starts a new line, since a wrong link would hide a patch that waits for review.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::Notes;
use crate::change::classify::is_program;
use crate::change::diff::{self, Change};
use crate::change::workspace::{Repo, Scan};
use crate::dossier::{Dossier, Store};
use crate::protocol::{
    Blob, Choice, Class, Content, FileChange, Round, RunKind, Setup, Target, Work,
};
use crate::util::text;

/// How many of the newest runs are searched, in all repositories together.
const MOST_RUNS: usize = 1000;
/// How many files of a patch are compared, and how large they may be.
const MOST_FILES: usize = 200;
const LARGEST_FILE: u64 = 2 << 20;

/// The newest round of each recent line of work in this repository, newest first.
pub fn newest_rounds(store: &Store, repo: &Repo) -> Vec<(Dossier, Setup)> {
    let (project, root) = (repo.project(), text::path_to_text(&repo.root));
    let mut lines = HashSet::new();
    let own = |dossier: Dossier| {
        let setup = dossier.setup().ok()?;
        let is_here = setup.repo == root || project.is_some() && setup.project == project;
        let is_real = [RunKind::Verify, RunKind::Run].contains(&setup.kind);
        (is_here && is_real && lines.insert(line_of(&setup).to_owned())).then_some((dossier, setup))
    };
    store.list().unwrap_or_default().into_iter().take(MOST_RUNS).filter_map(own).collect()
}

/// The newest round of this run's line of work, if that is a later one.
pub fn later_round(dossier: &Dossier, setup: &Setup) -> Option<(Dossier, Setup)> {
    let later = dossier.siblings().into_iter().take_while(|it| it.folder() > dossier.folder());
    let mut later = later.filter_map(|other| other.setup().ok().map(|setup| (other, setup)));
    later.find(|(_, other)| other.round.first.as_deref() == Some(line_of(setup)))
}

fn line_of(setup: &Setup) -> &str {
    setup.round.first.as_ref().unwrap_or(&setup.run)
}

/// The round that follows this run, and every path that the rounds up to it have changed.
pub fn round_after(dossier: &Dossier) -> (Round, BTreeSet<String>) {
    let Ok(setup) = dossier.setup() else { return Default::default() };
    let stored = setup.round.earlier.iter().filter(|folder| dossier.sibling(folder).is_some());
    let round = Round {
        after: setup.round.number(),
        first: Some(line_of(&setup).to_owned()),
        earlier: [dossier.folder().to_owned()].into_iter().chain(stored.cloned()).collect(),
    };
    let patch = dossier.patch().unwrap_or_default();
    let changed =
        patch.files.into_iter().flat_map(|it| it.renamed_from.into_iter().chain([it.path]));
    (round, changed.chain(patch.left_alone.into_keys()).collect())
}

/// Whether work in the tree at `root` comes from where the `earlier` run's did, as a next round must.
pub fn is_same_place(now: &Work, root: &Path, earlier: &Setup) -> bool {
    let then = &earlier.work;
    let Some(targets) = then.target.as_ref().zip(now.target.as_ref()) else { return false };
    let is_same_tree = earlier.repo == text::path_to_text(root);
    let is_renamed = now.branch_identity.is_some() && now.branch_identity == then.branch_identity;
    match targets {
        _ if !now.paths.is_empty() && now.paths != then.paths => false,
        (Target::PullRequest { .. }, Target::PullRequest { .. }) => then.branch == now.branch,
        (Target::Patch { name, .. }, Target::Patch { name: other, .. }) => {
            is_same_tree && name == other
        }
        (Target::Patch { .. }, _) | (_, Target::Patch { .. }) => false,
        _ => is_renamed || then.branch == now.branch && (now.branch.is_some() || is_same_tree),
    }
}

/// Whether the change in `scan` is the next round of the `earlier` run.
pub fn continues(scan: &Scan, dossier: &Dossier, earlier: &Setup) -> bool {
    let (then, now) = (&earlier.work, &scan.work);
    let Some((was, is)) = then.target.as_ref().zip(now.target.as_ref()) else { return false };
    if !is_same_place(now, &scan.repo.root, earlier) {
        return false;
    } else if matches!((was, is), (Target::PullRequest { .. }, Target::PullRequest { .. })) {
        return true;
    }
    let is_one_commit =
        matches!(is, Target::Revision { .. }) && scan.change.tip.is_none() && now.commit_count == 1;
    let is_another_commit = || {
        let heads = then.head.as_ref().zip(now.head.as_ref()).filter(|(then, now)| then != now);
        let is_in_line = |(then, now): (&String, &String)| {
            scan.repo.is_ancestor(then, now) || scan.repo.is_ancestor(now, then)
        };
        then.commit_count > 1 || then.commit_count == 1 && heads.is_some_and(is_in_line)
    };
    if is_one_commit && is_another_commit() {
        return false;
    }
    let Ok(patch) = dossier.patch() else { return false };
    let files = &patch.files[..patch.files.len().min(MOST_FILES)];
    let shared = Shared::of(dossier, files, scan);
    let shares_commit = then.commits.iter().any(|old| {
        now.commits
            .iter()
            .any(|new| (&old.author, old.at, old.subject()) == (&new.author, new.at, new.subject()))
    });
    let identities = then.branch_identity.as_ref().zip(now.branch_identity.as_ref());
    let is_recreated = identities.is_some_and(|(then, now)| then != now);
    let is_own_branch = !is_recreated
        && !is_one_commit
        && now.branch.as_ref().is_some_and(|branch| !scan.repo.is_default_branch(branch));
    if !files.is_empty() && files.iter().all(|file| is_in_base(dossier, file, scan)) {
        // Work that is committed is over, unless this may be the answer to what was said about it.
        return is_own_branch && shared >= Shared::Files && awaits_answer(dossier);
    }
    // What is staged and what is not are two patches, unless one has become the other.
    let is_other_half = matches!(
        (was, is),
        (Target::Staged, Target::Unstaged) | (Target::Unstaged, Target::Staged)
    );
    match shared {
        Shared::Lines => true,
        _ if is_other_half => false,
        Shared::Place => !is_recreated || shares_commit,
        Shared::Files => is_own_branch || shares_commit,
        Shared::Nothing => is_own_branch && shares_commit,
    }
}

fn awaits_answer(dossier: &Dossier) -> bool {
    let decision = dossier.decisions().unwrap_or_default().pop();
    decision.is_some_and(|last| last.decision == Choice::Rejected)
        || Notes::load(dossier).is_ok_and(|notes| notes.open_comments().next().is_some())
}

/// What two patches have in common, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shared {
    Nothing,
    Files,
    /// They change the same or neighbouring lines of the source.
    Place,
    /// The smaller adds mostly lines that the other adds too.
    Lines,
}

impl Shared {
    fn of(dossier: &Dossier, files: &[FileChange], scan: &Scan) -> Self {
        // Every patch adds to the top of a changelog, so only code counts where there is any.
        let is_source = |file: &FileChange| {
            [Class::Source, Class::Mixed].contains(&file.class) && is_program(&file.path)
        };
        let has_source = files.iter().any(is_source);
        let (mut shared, mut added, mut common) = (Self::Nothing, [0, 0], 0);
        for file in files {
            let texts = [read(dossier, &file.old), read(dossier, &file.new)];
            let Ok(index) = scan.edits.binary_search_by(|edit| edit.path.cmp(&file.path)) else {
                added[0] += count_added(&texts[0], &texts[1]);
                continue;
            };
            let edit = scan.edits[index].clone();
            let texts = [&texts[0][..], &texts[1], small(&edit.old), small(&edit.new)];
            let [then_old, then_new, old, new] = texts.map(diff::split_lines);
            let (then, now) = (diff::changes(&then_old, &then_new), diff::changes(&old, &new));
            let moved = diff::changes(&then_old, &old);
            let meets = |change: &Change| {
                let (at, has_changed) = diff::follow(&moved, change.old.clone());
                let next = now.get(now.partition_point(|it| it.old.end < at.start));
                !has_changed && next.is_some_and(|it| it.old.start <= at.end)
            };
            let counts = is_source(file) || !has_source;
            let is_near = counts && (then.is_empty() || then.iter().any(meets));
            shared = shared.max(if is_near { Self::Place } else { Self::Files });
            let (then, now) = (added_lines(&then, &then_new), added_lines(&now, &new));
            common += then.intersection(&now).count();
            added = [added[0] + then.len(), added[1] + now.len()];
        }
        if common > 0 {
            let edits = scan.edits.iter().take(MOST_FILES);
            let own = edits.filter(|edit| files.iter().all(|file| file.path != edit.path));
            added[1] += own.map(|it| count_added(small(&it.old), small(&it.new))).sum::<usize>();
        }
        if 2 * common > added[0].min(added[1]) { Self::Lines } else { shared }
    }
}

/// The lines that these changes add, but for braces and blank lines, which are in every patch.
fn added_lines<'a>(changes: &[Change], new: &[&'a [u8]]) -> HashSet<&'a [u8]> {
    let added = changes.iter().flat_map(|change| &new[change.new.clone()]);
    added.map(|it| it.trim_ascii()).filter(|it| it.len() > 3).collect()
}

fn count_added(old: &[u8], new: &[u8]) -> usize {
    let [old, new] = [old, new].map(diff::split_lines);
    added_lines(&diff::changes(&old, &new), &new).len()
}

/// Whether the new run's base already has what the earlier patch did to this file.
fn is_in_base(dossier: &Dossier, file: &FileChange, scan: &Scan) -> bool {
    let base = scan.base.get(&file.path);
    let is = |blob: &Option<Blob>| {
        let version = base.as_ref().map(|base| (text::sha256(&base.bytes), base.mode));
        version == blob.as_ref().map(|blob| (blob.sha256.clone(), blob.mode))
    };
    let (old, new, later) = (read(dossier, &file.old), read(dossier, &file.new), small(&base));
    let has_moved_on = !is(&file.old) && !file.binary && old != new && !later.is_empty();
    is(&file.new) || has_moved_on && diff::rebased(&old, &new, later, later) == later
}

/// A file that is too large to compare counts as empty.
fn read(dossier: &Dossier, blob: &Option<Blob>) -> Vec<u8> {
    let blob = blob.as_ref().filter(|blob| blob.size <= LARGEST_FILE);
    blob.and_then(|blob| dossier.blob(&blob.sha256).ok()).unwrap_or_default()
}

fn small(file: &Option<Content>) -> &[u8] {
    let file = file.as_ref().filter(|file| file.bytes.len() as u64 <= LARGEST_FILE);
    file.map_or(&[], |file| &file.bytes)
}
