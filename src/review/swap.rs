//! Replacing several files so that a failure leaves every one as it was.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::XattrFlags;

use crate::protocol::{Content, FileMode};
use crate::{text, workspace};

pub(super) struct Replacement {
    pub path: String,
    pub exists: bool,
    /// The file whose owner, permissions and attributes the new one takes, if it is there.
    pub like: String,
    /// `None` deletes the file.
    pub content: Option<Content>,
}

/// A step that was taken, and can be taken back.
enum Step {
    Moved { from: PathBuf, to: PathBuf },
    MadeFolder(PathBuf),
    RemovedFolder(PathBuf, Permissions),
}

/// Writes every new file aside first, so that a full disk stops it before the tree changes.
/// What is left to do then is renames.
pub(super) fn all_or_nothing(root: &Path, replacements: &[Replacement]) -> Result<(), String> {
    let failed = |error: io::Error| format!("nothing was applied: {error}");
    let stage =
        tempfile::Builder::new().prefix(".patch-desk-apply-").tempdir_in(root).map_err(failed)?;
    let new = |index: usize| stage.path().join(format!("new-{index}"));
    for (index, replacement) in replacements.iter().enumerate() {
        if let Some(content) = &replacement.content {
            let like = root.join(text::text_to_path(&replacement.like));
            write_like(&new(index), content, &like).map_err(failed)?;
        }
    }
    let mut steps = Vec::new();
    let targets = || replacements.iter().map(|it| (it, root.join(text::text_to_path(&it.path))));
    let mut swap = || -> Result<(), (PathBuf, io::Error)> {
        for (index, (_, path)) in targets().enumerate().filter(|(_, (it, _))| it.exists) {
            let old = stage.path().join(format!("old-{index}"));
            rename(&path, &old, &mut steps).map_err(|error| (path, error))?;
        }
        let kept: Vec<PathBuf> =
            targets().filter(|(it, _)| it.content.is_some()).map(|it| it.1).collect();
        for (_, path) in targets().filter(|(it, _)| it.content.is_none()) {
            remove_empty_folders(root, &path, &kept, &mut steps);
        }
        for (index, (_, path)) in targets().enumerate().filter(|(_, (it, _))| it.content.is_some())
        {
            make_folders(&path, &mut steps)
                .and_then(|()| rename(&new(index), &path, &mut steps))
                .map_err(|error| (path, error))?;
        }
        Ok(())
    };
    let Err((path, error)) = swap() else { return Ok(()) };
    let cause = format!("{}: {error}", path.display());
    match steps.into_iter().rev().try_for_each(undo) {
        Ok(()) => Err(format!("nothing was applied: {cause}")),
        Err(undoing) => Err(format!(
            "{cause}, and undoing failed too ({undoing}); your files are kept in {}",
            stage.keep().display()
        )),
    }
}

fn write_like(path: &Path, content: &Content, like: &Path) -> io::Result<()> {
    workspace::write_file(path, content)?;
    if content.mode == FileMode::Symlink {
        return Ok(());
    }
    let file = File::open(path)?;
    if let Some(old) = fs::symlink_metadata(like).ok().filter(fs::Metadata::is_file) {
        // Only root may give a file away, and not every file system has attributes.
        _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
        _ = copy_attributes(like, path);
        let bits = match (FileMode::from_bits(old.mode()) == Some(content.mode), content.mode) {
            (true, _) => old.mode(),
            (false, FileMode::Executable) => old.mode() | (old.mode() & 0o444) >> 2,
            (false, _) => old.mode() & !0o111,
        };
        file.set_permissions(Permissions::from_mode(bits & 0o7777))?;
    }
    file.sync_data()
}

fn copy_attributes(from: &Path, to: &Path) -> io::Result<()> {
    let (mut names, mut value) = (vec![0_u8; 1 << 16], vec![0_u8; 1 << 16]);
    let length = rustix::fs::listxattr(from, &mut names[..])?;
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let length = rustix::fs::getxattr(from, name, &mut value[..])?;
        _ = rustix::fs::setxattr(to, name, &value[..length], XattrFlags::empty());
    }
    Ok(())
}

fn rename(from: &Path, to: &Path, steps: &mut Vec<Step>) -> io::Result<()> {
    fs::rename(from, to)?;
    steps.push(Step::Moved { from: from.to_owned(), to: to.to_owned() });
    Ok(())
}

fn make_folders(file: &Path, steps: &mut Vec<Step>) -> io::Result<()> {
    let missing: Vec<&Path> = file.ancestors().skip(1).take_while(|it| !it.exists()).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        steps.push(Step::MadeFolder(folder.to_owned()));
    }
    Ok(())
}

/// Removes the folders that deleting `file` left empty, as git does, unless `kept` needs them.
fn remove_empty_folders(root: &Path, file: &Path, kept: &[PathBuf], steps: &mut Vec<Step>) {
    for folder in file.ancestors().skip(1).take_while(|folder| *folder != root) {
        let empty = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
        if !empty || kept.iter().any(|path| path != folder && path.starts_with(folder)) {
            return;
        }
        match fs::metadata(folder).and_then(|meta| fs::remove_dir(folder).map(|()| meta)) {
            Ok(meta) => steps.push(Step::RemovedFolder(folder.to_owned(), meta.permissions())),
            Err(_) => return,
        }
    }
}

fn undo(step: Step) -> io::Result<()> {
    match step {
        Step::Moved { from, to } => fs::rename(to, from),
        Step::MadeFolder(folder) => fs::remove_dir(folder),
        Step::RemovedFolder(folder, permissions) => {
            fs::create_dir(&folder).and_then(|()| fs::set_permissions(folder, permissions))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_on_the_last_file_undoes_the_first() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("a"), "old").unwrap();
        fs::create_dir_all(root.path().join("z/in-the-way")).unwrap();
        let replace = |path: &str, exists| Replacement {
            path: path.into(),
            exists,
            like: path.into(),
            content: Some(Content::regular("new")),
        };
        let plan = [replace("a", true), replace("b/c", false), replace("z", false)];
        let error = all_or_nothing(root.path(), &plan).unwrap_err();
        assert!(error.starts_with("nothing was applied"), "{error}");
        assert_eq!(fs::read_to_string(root.path().join("a")).unwrap(), "old");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 2);
    }
}
