//! Where an evaluation is kept when the user names no folder.

use std::fs;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, eyre};
use jiff::Timestamp;

use super::entry::Design;
use super::results::{earlier, files_at};
use super::{Shard, Sheet};
use crate::util::{durable, text};

/// The folder in which any share has work left, or else a new one. So all shares choose the same.
pub(super) fn own_folder(data: &Path, design: &Design, fresh: bool) -> Result<PathBuf> {
    // An earlier version left this folder open to others.
    _ = durable::make_private(&data.join("evals"), true);
    let name = &text::sha256(format!("{} {}", design.key, design.trials))[..10];
    let folder = |number: u32| data.join("evals").join(format!("{name}-{number}"));
    let last = (1..).take_while(|number| folder(*number).exists()).last().unwrap_or(0);
    let mut sheet = Sheet::new(Design { shard: Shard::WHOLE, ..design.clone() });
    if last > 0 && !fresh {
        earlier(&folder(last), &design.key)?.iter().for_each(|entry| _ = sheet.apply(entry));
        if sheet.ungraded().next().is_some() {
            return Ok(folder(last));
        }
    }
    Ok(folder(last + 1))
}

/// The folder of the evaluation that last had a result.
pub fn latest(data: &Path) -> Result<PathBuf> {
    let folders = fs::read_dir(data.join("evals")).into_iter().flatten().flatten();
    let files = folders.flat_map(|folder| files_at(&folder.path()));
    let newest = files.max_by_key(|file| file.metadata().and_then(|meta| meta.modified()).ok());
    newest.and_then(|file| file.parent().map(Path::to_owned)).ok_or_else(|| {
        eyre!("there is no evaluation yet; try `patch-desk eval bundled`, or name a folder")
    })
}

/// Where the reports over these results go: beside them if they are in one folder.
pub fn merged_folder(data: &Path, paths: &[PathBuf]) -> PathBuf {
    match paths {
        [only] if only.is_dir() => only.clone(),
        _ => data
            .join("evals")
            .join(Timestamp::now().strftime("merged-%Y%m%dT%H%M%S%.3f").to_string()),
    }
}
