//! Tells whether a working tree, or its history, still holds the bytes that a run judged.
//!
//! A decision is about those bytes. So lists, dialogs and `gc` look at the files themselves, and do
//! not rely on a record of what was once applied.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::change::workspace::{self, Repo};
use crate::dossier::{Dossier, Summary};
use crate::protocol::{Blob, Choice, FileMode, Patch, Presence, RunKind};
use crate::util::text;

/// The old and the new version at each path that a patch touches.
pub(super) type Versions<'a> = BTreeMap<&'a str, [Option<&'a Blob>; 2]>;

/// Where the patch is now. `None` if the run has no patch, or no tree that may be looked at.
pub fn presence(dossier: &Dossier) -> Option<Presence> {
    locate(dossier, true)
}

/// `summary`, with where its patch is if an approval makes that matter.
///
/// Searching git's history takes too long for each row of a list. Without `search_history`, a
/// patch that the tree does not hold has no presence.
pub fn with_presence(dossier: &Dossier, mut summary: Summary, search_history: bool) -> Summary {
    let was_approved = || {
        let decisions = dossier.decisions().unwrap_or_default();
        decisions.iter().any(|decision| decision.decision == Choice::Approved)
    };
    let matters = match summary.decision {
        Some(Choice::Approved) => true,
        Some(Choice::Rejected) => was_approved(),
        None => false,
    };
    if matters {
        summary.set_presence(locate(dossier, search_history));
    }
    summary
}

/// The run's summary, with where its patch is.
pub fn summary(dossier: &Dossier) -> io::Result<Summary> {
    dossier.summary().map(|summary| with_presence(dossier, summary, true))
}

/// Whether the user works in the repository that `root` names. A dossier from elsewhere could name
/// any folder, so it is believed only then.
pub(super) fn is_current(root: &Path) -> bool {
    Repo::open(Path::new(".")).is_ok_and(|here| here.root == root)
}

fn locate(dossier: &Dossier, search_history: bool) -> Option<Presence> {
    let (setup, (base, patch)) = (dossier.setup().ok()?, dossier.sealed_change().ok()?);
    let root = text::text_to_path(&setup.repo);
    let versions = versions(patch.as_ref()?);
    let is_safe = versions.keys().all(|path| workspace::is_inside(path))
        && (!dossier.is_copy() || is_current(&root));
    if versions.is_empty() || !is_safe || setup.kind == RunKind::Trial {
        return None;
    }
    let mut roots = vec![root];
    if !dossier.is_copy() {
        roots.extend(dossier.applied_to().iter().map(|root| text::text_to_path(root)));
        roots.dedup();
    }
    // A tree that the whole patch came from holds what is left only once the rest is out of it.
    let whole = setup.work.part.as_ref().filter(|_| setup.takes_out_of_tree());
    let whole = whole.and_then(|part| dossier.sibling(part.sources.first()?)?.patch().ok());
    let mut wanted = versions.clone();
    for (path, [base, judged]) in whole.iter().flat_map(self::versions) {
        wanted.entry(path).or_insert([None, base])[0] = judged;
    }
    let mut in_trees: Vec<Presence> = roots.iter().map(|root| in_tree(root, &wanted)).collect();
    if in_trees.contains(&Presence::InTree) {
        return Some(Presence::InTree);
    }
    if whole.is_some() && matches!(in_trees[0], Presence::Missing { applies: true, .. }) {
        return Some(in_trees.swap_remove(0));
    }
    if !search_history {
        return None;
    }
    // A linked worktree may have been removed since, while its branch lives on in the main one.
    let main = setup.project.filter(|_| setup.kind != RunKind::Demo && !dossier.is_copy());
    let main = main.and_then(|git| Some(text::text_to_path(&git).parent()?.to_owned()));
    roots.extend(main.filter(|_| !roots[0].exists()));
    let since = base.and_then(|base| base.revision);
    let is_committed = |root: &PathBuf| {
        let files = versions.iter().map(|(path, [_, new])| {
            let read = |blob: &Blob| dossier.blob(&blob.sha256).map(|bytes| (blob.mode, bytes));
            new.map(read).transpose().map(|version| (*path, version))
        });
        Repo::open(root).is_ok_and(|repo| repo.has_committed(since.as_deref(), files))
    };
    Some(if roots.iter().any(is_committed) { Presence::Committed } else { in_trees.swap_remove(0) })
}

pub(super) fn versions(patch: &Patch) -> Versions<'_> {
    let mut versions = Versions::new();
    for file in &patch.files {
        if let Some(old) = &file.old {
            versions.entry(file.old_path()).or_default()[0] = Some(old);
        }
        if let Some(new) = &file.new {
            versions.entry(&file.path).or_default()[1] = Some(new);
        }
    }
    versions
}

fn in_tree(root: &Path, versions: &Versions<'_>) -> Presence {
    let (mut files, mut applies) = (Vec::new(), root.is_dir());
    for (path, [old, new]) in versions {
        let size = root.join(text::text_to_path(path)).symlink_metadata().map(|meta| meta.len());
        let has_size = |blob: &&Blob| size.as_ref().is_ok_and(|size| *size == blob.size);
        let could_match = old.iter().chain(new).any(has_size);
        let now = if could_match { workspace::read_file(root, path).ok().flatten() } else { None };
        let now = now.map(|file| (file.mode, text::sha256(&file.bytes)));
        let is = |version: Option<&Blob>, exact_mode: bool| match (version, &now) {
            (Some(blob), Some((mode, sha256))) => {
                let is_link = |mode: FileMode| mode == FileMode::Symlink;
                let same_mode =
                    *mode == blob.mode || !exact_mode && !is_link(*mode) && !is_link(blob.mode);
                same_mode && *sha256 == blob.sha256
            }
            (Some(_), None) => false,
            (None, _) => root.is_dir() && !workspace::has_file(root, path),
        };
        let mode_changes = old.map(|blob| blob.mode) != new.map(|blob| blob.mode);
        if !is(*new, mode_changes) {
            files.push((*path).to_owned());
            applies &= is(*old, false);
        }
    }
    if files.is_empty() { Presence::InTree } else { Presence::Missing { files, applies } }
}
