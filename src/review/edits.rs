//! What a dossier's patch does to each path, checked as if a stranger had written the dossier.

use std::collections::BTreeMap;

use super::swap::STAGE;
use crate::change::diff;
use crate::change::workspace;
use crate::dossier::{Dossier, PATCH};
use crate::protocol::{Blob, Content, Edit, Patch};

/// Sorted by path. They stay in the tree, and are what `patch.diff` shows.
pub(super) fn load(dossier: &Dossier, patch: &Patch) -> Result<Vec<Edit>, String> {
    let content = |blob: &Blob| {
        let bytes = dossier.blob(&blob.sha256).map_err(|error| error.to_string())?;
        Ok::<_, String>(Content { bytes: bytes.into(), mode: blob.mode })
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
    if !shows(&dossier.read(PATCH).map_err(|error| error.to_string())?, &edits) {
        return Err(format!("the dossier's files are not what its {PATCH} shows; make a new run"));
    }
    Ok(edits)
}

pub(super) fn find<'a>(edits: &'a [Edit], path: &str) -> Option<&'a Edit> {
    edits.binary_search_by(|edit| edit.path.as_str().cmp(path)).ok().map(|index| &edits[index])
}

fn check_path(path: &str) -> Result<(), String> {
    if !workspace::is_inside(path) {
        return Err(format!("the patch names `{path}`, which is outside the working tree"));
    }
    if path.split('/').next().is_some_and(|first| first.eq_ignore_ascii_case(STAGE)) {
        return Err(format!("the patch names `{path}`, a name that `apply` keeps for itself"));
    }
    Ok(())
}

/// Another version may have drawn the hunks differently, so unequal bytes get a second look.
fn shows(patch: &[u8], edits: &[Edit]) -> bool {
    let old = |path: &str| find(edits, path)?.old.clone();
    diff::render(edits) == patch || diff::apply(PATCH, patch, &old).is_ok_and(|it| it == edits)
}
