//! Applies an approved patch to the working tree, after checking what it does to each path as if a
//! stranger had written it.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr, bail, ensure, eyre};
use jiff::Timestamp;
use serde_json::json;

use super::compare::edits_of;
use super::open_sealed;
use super::presence::is_current;
use super::swap::{self, Guarded, Replacement, STAGE, take_turn};
use crate::change::{diff, workspace};
use crate::dossier::{APPLIED, DECISIONS, Dossier, PATCH};
use crate::protocol::{Choice, Content, Edit, FileMode, PartOfRun, Patch, run_id};
use crate::util::text::{self, words};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applied {
    /// These paths were written or deleted in this tree.
    Now { root: PathBuf, paths: Vec<String> },
    /// The tree held the patch already.
    Already,
}

/// Applies all of the patch or none, to `repo` or else to the repository that the run was made in.
pub fn apply(dossier: &Dossier, repo: Option<&Path>) -> Result<Applied> {
    let _kept = dossier.keep()?;
    let state = open_sealed(dossier)?;
    check_approval(dossier, &state.setup.run)?;
    let root = match repo {
        Some(repo) => repo.to_owned(),
        None => recorded_root(dossier, &state.setup.repo)?,
    };
    let patch = state.patch.unwrap_or_default();
    let mut edits = load_edits(dossier, &patch)?;

    let _turn = take_turn(&root);
    swap::settle(&root)?;
    let is_cut = state.setup.takes_out_of_tree() && !dossier.is_copy();
    if let Some(part) = state.setup.work.part.as_ref().filter(|_| is_cut) {
        edits = with_dropped_parts(dossier, part, &root, &edits)?;
    }
    let replacements = plan(dossier, &root, &patch, &edits)?;
    if !replacements.is_empty() {
        let _guarded = Guarded::start(&root);
        swap::all_or_nothing(&root, &replacements)?;
    }
    if !replacements.is_empty() || !dossier.was_applied() {
        // This only informs, and a copied dossier may be read-only.
        let line = json!({ "at": Timestamp::now(), "repo": text::path_to_text(&root) });
        _ = dossier.append_side(APPLIED, &line);
    }
    let paths: Vec<String> = replacements.into_iter().map(|replacement| replacement.path).collect();
    Ok(if paths.is_empty() { Applied::Already } else { Applied::Now { root, paths } })
}

/// The edits that leave `kept` in a tree which has the patch that it was cut from, or has the base.
fn with_dropped_parts(
    dossier: &Dossier,
    part: &PartOfRun,
    root: &Path,
    kept: &[Edit],
) -> Result<Vec<Edit>> {
    let load = |folder: &String| {
        let source = dossier.sibling(folder).ok_or_else(|| {
            eyre!(
                "run {} kept the dropped parts, and is gone; drop them again from a new run",
                run_id(folder)
            )
        })?;
        // It is about to hold the only copy of what is taken out.
        source.sync()?;
        load_edits(&source, &open_sealed(&source)?.patch.unwrap_or_default())
    };
    let sources = part.sources.iter().map(load).collect::<Result<Vec<Vec<Edit>>>>()?;
    let edit = |Edit { path, old: base, new: judged }: &Edit| {
        let now = workspace::read_file(root, path).ok().flatten();
        let cut = sources.iter().filter_map(|edits| find_edit(edits, path)).map(|edit| &edit.new);
        let old = cut.chain([base]).find(|version| is(now.as_ref(), version.as_ref(), false));
        let new = find_edit(kept, path).map_or(base, |edit| &edit.new);
        Edit { path: path.clone(), old: old.unwrap_or(judged).clone(), new: new.clone() }
    };
    Ok(sources.first().into_iter().flatten().map(edit).collect())
}

fn check_approval(dossier: &Dossier, run: &str) -> Result<()> {
    dossier.check_side(DECISIONS).map_err(|error| {
        eyre!("{DECISIONS} was altered: {error}; move it away and decide again")
    })?;
    let Some(decision) = dossier.decisions()?.pop() else {
        let review = format!("patch-desk review {}", dossier.argument());
        bail!("run {run} has no decision; approve it in `{review}`");
    };
    ensure!(decision.decision == Choice::Approved, "run {run} was rejected by {}", decision.who);
    if decision.digests != dossier.digests()? {
        bail!("the approval of run {run} is for another patch or other evidence");
    }
    Ok(())
}

/// A dossier from elsewhere could name any folder, so it counts only if the user is working there.
fn recorded_root(dossier: &Dossier, recorded: &str) -> Result<PathBuf> {
    let root = text::text_to_path(recorded);
    let problem = if dossier.is_copy() && !is_current(&root) {
        format!("this dossier is a copy, made in {recorded}")
    } else if !root.is_absolute() || !root.is_dir() {
        format!("{recorded} is not there")
    } else {
        return Ok(root);
    };
    let run = dossier.argument();
    Err(eyre!("{problem}; name the working tree with `patch-desk apply {run} --repo DIR`"))
}

/// The command that applies this dossier, which was made in the repository `recorded`.
pub fn apply_command(dossier: &Dossier, recorded: &str) -> String {
    let repo = if recorded_root(dossier, recorded).is_ok() { "" } else { " --repo DIR" };
    format!("patch-desk apply {}{repo}", dossier.argument())
}

fn plan(dossier: &Dossier, root: &Path, patch: &Patch, edits: &[Edit]) -> Result<Vec<Replacement>> {
    let moved_from: HashMap<&str, &str> =
        patch.files.iter().map(|file| (file.path.as_str(), file.old_path())).collect();
    let deleted = edits.iter().filter(|edit| edit.new.is_none());
    let deleted: HashMap<String, &str> =
        deleted.map(|edit| (edit.path.to_lowercase(), edit.path.as_str())).collect();
    let (mut replacements, mut drifted) = (Vec::new(), Vec::new());
    for Edit { path, old, new } in edits {
        let stays = |link: &&str| find_edit(edits, link).is_none_or(|edit| edit.new.is_some());
        if let Some(link) = workspace::linked_folder(root, path).filter(stays)
            && new.is_some()
        {
            bail!("`{link}` is now a symlink, so nothing was applied");
        }
        let now =
            workspace::read_file(root, path).wrap_err_with(|| format!("cannot read {path}"))?;
        let twin = deleted.get(&path.to_lowercase()).filter(|_| old.is_none());
        let now = now.filter(|_| twin.is_none_or(|twin| !is_same_file(root, twin, path)));
        let mode_changes = old.as_ref().map(|file| file.mode) != new.as_ref().map(|file| file.mode);
        if is(now.as_ref(), new.as_ref(), mode_changes) {
            continue;
        }
        if !is(now.as_ref(), old.as_ref(), false) {
            drifted.push(path);
            continue;
        }
        let kept = now.as_ref().map(|now| now.mode).filter(|_| !mode_changes);
        replacements.push(Replacement {
            path: path.clone(),
            old: now.map(|now| text::sha256(&now.bytes)),
            like: moved_from.get(path.as_str()).copied().unwrap_or(path).to_owned(),
            content: new.clone().map(|new| Content { mode: kept.unwrap_or(new.mode), ..new }),
        });
    }
    if !drifted.is_empty() {
        bail!(
            "nothing was applied: {} changed since the run (drift); undo that, or check the patch \
             again with `patch-desk verify --patch {}`",
            words::some_of(&drifted, 10),
            words::shell_word(&text::path_to_text(&dossier.dir().join(PATCH))),
        );
    }
    Ok(replacements)
}

/// Where case is ignored, a file that is to be renamed `README` to `readme` answers to both.
fn is_same_file(root: &Path, first: &str, second: &str) -> bool {
    let inode = |path| Some(root.join(text::text_to_path(path)).symlink_metadata().ok()?.ino());
    inode(first) == inode(second)
}

/// Whether the file is this version. The executable bit counts only if `exact_mode`.
fn is(file: Option<&Content>, version: Option<&Content>, exact_mode: bool) -> bool {
    let (Some(file), Some(version)) = (file, version) else {
        return file.is_none() && version.is_none();
    };
    let same_kind = (file.mode == FileMode::Symlink) == (version.mode == FileMode::Symlink);
    (if exact_mode { file.mode == version.mode } else { same_kind }) && file.bytes == version.bytes
}

/// The patch's edits, sorted by path. They stay in the tree, and are what `patch.diff` shows.
fn load_edits(dossier: &Dossier, patch: &Patch) -> Result<Vec<Edit>> {
    for file in &patch.files {
        [file.old_path(), &file.path].into_iter().try_for_each(check_path)?;
    }
    let edits = edits_of(&patch.files, |blob| dossier.blob(&blob.sha256))?;
    if !shows(&dossier.read(PATCH)?, &edits) {
        bail!("the dossier's files are not what its {PATCH} shows; make a new run");
    }
    Ok(edits)
}

fn find_edit<'a>(edits: &'a [Edit], path: &str) -> Option<&'a Edit> {
    edits.binary_search_by(|edit| edit.path.as_str().cmp(path)).ok().map(|index| &edits[index])
}

fn check_path(path: &str) -> Result<()> {
    if !workspace::is_inside(path) {
        bail!("the patch names `{path}`, which is outside the working tree");
    }
    if path.split('/').next().is_some_and(|first| first.eq_ignore_ascii_case(STAGE)) {
        bail!("the patch names `{path}`, a name that `apply` keeps for itself");
    }
    Ok(())
}

/// Another version may have drawn the hunks differently, so unequal bytes get a second look.
fn shows(patch: &[u8], edits: &[Edit]) -> bool {
    let old = |path: &str| find_edit(edits, path)?.old.clone();
    diff::render(edits) == patch
        || diff::apply(PATCH, patch, &old).is_ok_and(|applied| applied == edits)
}
