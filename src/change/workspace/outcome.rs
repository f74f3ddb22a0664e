//! Finds the files that a command changed in its view.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::copy::list_below;
use super::{Entry, Stage, Tree, Workspace, folders_above, is_inside};
use crate::util::text;

impl Workspace {
    /// The paths that a command may have made, changed or deleted in `tree`, sorted. Ignored files
    /// and `.git` are left out. Read each from [`Stage::files`], where a deleted one is no file.
    pub fn touched(&self, stage: &Stage, tree: &Tree) -> BTreeSet<String> {
        let layer = stage.files();
        let (folders, files) = list_below(layer);
        let generated: Vec<&str> = files
            .iter()
            .filter_map(|file| {
                file.strip_suffix("/CACHEDIR.TAG").or(file.strip_suffix("/pyvenv.cfg"))
            })
            .filter(|folder| !tree.is_folder(folder))
            .collect();
        let belongs = |path: &str| {
            is_inside(path)
                && tree.entry(path) != Entry::Ignored
                && !folders_above(path).any(|folder| generated.contains(&folder))
        };
        let present: BTreeSet<&str> = files.iter().map(String::as_str).collect();
        // In an upper layer, anything but a plain folder hides all that was at its path.
        let opaque: BTreeSet<&str> = folders
            .iter()
            .map(String::as_str)
            .filter(|folder| is_opaque(&layer.join(text::text_to_path(folder))))
            .collect();
        let mounted = stage.root == self.root;
        let gone = |path: &&str| {
            let covered = folders_above(path)
                .any(|folder| present.contains(folder) || opaque.contains(folder));
            let replaced = || layer.join(text::text_to_path(path)).is_dir();
            !present.contains(path)
                && (!mounted || covered || tree.edits.contains_key(*path) || replaced())
        };
        let is_file = |path: &str| {
            let meta = layer.join(text::text_to_path(path)).symlink_metadata();
            meta.is_ok_and(|meta| !meta.file_type().is_char_device()) || tree.size(path).is_some()
        };
        let written = present.iter().copied().filter(|path| belongs(path) && is_file(path));
        written.chain(tree.paths().into_iter().filter(gone)).map(str::to_owned).collect()
    }
}

impl Stage {
    /// Where the command's version of each touched file is.
    pub fn files(&self) -> &Path {
        self.layers.first().map_or(&self.root, |(_, layer)| layer)
    }
}

fn is_opaque(folder: &Path) -> bool {
    let mut value = [0_u8; 1];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value[..])
        .is_ok_and(|_| value == *b"y")
}
