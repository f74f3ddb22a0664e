//! Applying an approved patch to the working tree.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::open_sealed;
use super::swap::{self, Replacement};
use crate::dossier::Dossier;
use crate::protocol::{Blob, Choice, Content, FileMode, Patch};
use crate::text::{self, words};
use crate::workspace;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applied {
    /// These paths were written or deleted.
    Now(Vec<String>),
    /// The tree held the patch already.
    Already,
}

/// One path before and after the patch.
#[derive(Default)]
struct Versions<'a> {
    old: Option<&'a Blob>,
    new: Option<&'a Blob>,
    /// The path whose permissions a moved file keeps.
    moved_from: Option<&'a str>,
}

/// Applies all of the patch or none, to `repo` or else to the repository that the run was made in.
pub fn apply(dossier: &Dossier, repo: Option<&Path>) -> Result<Applied, String> {
    let state = open_sealed(dossier)?;
    let run = &state.setup.run;
    let decision = dossier.decisions().map_err(|error| error.to_string())?.pop();
    let Some(decision) = decision else {
        return Err(format!("run {run} has no decision; approve it in `patch-desk review {run}`"));
    };
    if decision.decision != Choice::Approved {
        return Err(format!("run {run} was rejected by {}", decision.who));
    }
    if decision.digests != dossier.digests().map_err(|error| error.to_string())? {
        return Err(format!("the approval of run {run} is for another patch or other evidence"));
    }
    let recorded = text::text_to_path(&state.setup.repo);
    let root = repo.unwrap_or(&recorded);
    if !root.is_dir() {
        return Err(format!("{} is not there; name the working tree with --repo", root.display()));
    }
    // Two applies to one tree take turns, so neither judges files that the other is replacing.
    let lock = fs::File::open(root).and_then(|folder| folder.lock().map(|()| folder));
    let replacements = plan(dossier, root, &state.patch.unwrap_or_default())?;
    if replacements.is_empty() {
        return Ok(Applied::Already);
    }
    swap::all_or_nothing(root, &replacements)?;
    drop(lock);
    Ok(Applied::Now(replacements.into_iter().map(|replacement| replacement.path).collect()))
}

fn plan(dossier: &Dossier, root: &Path, patch: &Patch) -> Result<Vec<Replacement>, String> {
    let mut paths: BTreeMap<&str, Versions<'_>> = BTreeMap::new();
    for file in &patch.files {
        if file.old.is_some() {
            paths.entry(file.old_path()).or_default().old = file.old.as_ref();
        }
        if file.new.is_some() {
            let versions = paths.entry(&file.path).or_default();
            (versions.new, versions.moved_from) = (file.new.as_ref(), file.renamed_from.as_deref());
        }
    }
    let deleted = |path: &str| paths.get(path).is_some_and(|it| it.new.is_none());
    let (mut replacements, mut drifted) = (Vec::new(), Vec::new());
    for (&path, versions) in &paths {
        if !workspace::is_inside(path) {
            return Err(format!("the patch names `{path}`, which is outside the working tree"));
        }
        let link = workspace::linked_folder(root, path);
        if let Some(link) = link.filter(|link| !deleted(link) && versions.new.is_some()) {
            return Err(format!("`{link}` is now a symlink, so nothing was applied"));
        }
        let now = workspace::read_file(root, path).map_err(|error| format!("{path}: {error}"))?;
        let mode_changes = versions.old.map(|it| it.mode) != versions.new.map(|it| it.mode);
        if is(now.as_ref(), versions.new, mode_changes) {
            continue;
        }
        if !is(now.as_ref(), versions.old, false) {
            drifted.push(path);
            continue;
        }
        let load = |blob: &Blob| {
            let bytes = dossier.blob(&blob.sha256).map_err(|error| error.to_string())?.into();
            let kept = now.as_ref().map(|now| now.mode).filter(|_| !mode_changes);
            Ok::<_, String>(Content { bytes, mode: kept.unwrap_or(blob.mode) })
        };
        replacements.push(Replacement {
            path: path.to_owned(),
            exists: now.is_some(),
            like: versions.moved_from.unwrap_or(path).to_owned(),
            content: versions.new.map(load).transpose()?,
        });
    }
    if !drifted.is_empty() {
        return Err(format!(
            "nothing was applied: {} changed since the run (drift); undo that, or check the patch \
             again with `patch-desk verify --patch {}`",
            words::some_of(&drifted, 10),
            dossier.dir().join(crate::dossier::PATCH).display(),
        ));
    }
    Ok(replacements)
}

/// Whether the file is this version. The executable bit counts only if `exact_mode`.
fn is(file: Option<&Content>, version: Option<&Blob>, exact_mode: bool) -> bool {
    let (Some(file), Some(version)) = (file, version) else {
        return file.is_none() && version.is_none();
    };
    let same_kind = (file.mode == FileMode::Symlink) == (version.mode == FileMode::Symlink);
    (if exact_mode { file.mode == version.mode } else { same_kind })
        && text::sha256(&file.bytes) == version.sha256
}
