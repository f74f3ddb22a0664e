//! Reads what a dossier's patch does to each path, and checks it as if a stranger had written it.

use std::collections::BTreeMap;

use color_eyre::eyre::{Report, Result, bail};

use super::swap::STAGE;
use crate::change::diff;
use crate::change::workspace;
use crate::dossier::{Dossier, PATCH};
use crate::protocol::{Blob, Content, Edit, Patch};

/// Sorted by path. They stay in the tree, and are what `patch.diff` shows.
pub(super) fn load(dossier: &Dossier, patch: &Patch) -> Result<Vec<Edit>> {
    let content = |blob: &Blob| {
        let bytes = dossier.blob(&blob.sha256)?;
        Ok::<_, Report>(Content { bytes: bytes.into(), mode: blob.mode })
    };
    let mut paths: BTreeMap<&str, (Option<Content>, Option<Content>)> = BTreeMap::new();
    for file in &patch.files {
        [file.old_path(), &file.path].into_iter().try_for_each(check_path)?;
        if let Some(old) = &file.old {
            paths.entry(file.old_path()).or_default().0 = Some(content(old)?);
        }
        if let Some(new) = &file.new {
            paths.entry(&file.path).or_default().1 = Some(content(new)?);
        }
    }
    let edits: Vec<Edit> =
        paths.into_iter().map(|(path, (old, new))| Edit { path: path.into(), old, new }).collect();
    if !shows(&dossier.read(PATCH)?, &edits) {
        bail!("the dossier's files are not what its {PATCH} shows; make a new run");
    }
    Ok(edits)
}

pub(super) fn find<'a>(edits: &'a [Edit], path: &str) -> Option<&'a Edit> {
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
    let old = |path: &str| find(edits, path)?.old.clone();
    diff::render(edits) == patch
        || diff::apply(PATCH, patch, &old).is_ok_and(|applied| applied == edits)
}
