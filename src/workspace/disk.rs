//! Single files on disk, never reached through a symlink.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::Path;

use crate::protocol::{Content, FileMode};
use crate::text;

/// Whether `path` is a plain relative path that stays in the tree and out of `.git`.
pub fn is_inside(path: &str) -> bool {
    path.split('/')
        .all(|part| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git"))
}

/// The folders above `path`, outermost first.
pub fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.rmatch_indices('/').rev().map(|(end, _)| &path[..end])
}

/// The first folder on the way to `path` that is a symlink.
pub fn linked_folder<'a>(root: &Path, path: &'a str) -> Option<&'a str> {
    folders_above(path).find(|folder| root.join(text::text_to_path(folder)).is_symlink())
}

/// The file or symlink at `path`; `None` if there is nothing, a folder, or a symlink on the way.
pub fn read_file(root: &Path, path: &str) -> io::Result<Option<Content>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    if linked_folder(root, path).is_some() {
        return Ok(None);
    }
    let path = root.join(text::text_to_path(path));
    let mode = match fs::symlink_metadata(&path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => None,
        meta => FileMode::from_bits(meta?.mode()),
    };
    let bytes = match mode {
        None => return Ok(None),
        Some(FileMode::Symlink) => fs::read_link(&path)?.as_os_str().as_bytes().into(),
        Some(_) => fs::read(&path)?.into(),
    };
    Ok(mode.map(|mode| Content { bytes, mode }))
}

/// Makes a new file or symlink, with the permissions that the umask leaves.
pub fn write_file(path: &Path, content: &Content) -> io::Result<()> {
    let bits = match content.mode {
        FileMode::Symlink => return symlink(std::ffi::OsStr::from_bytes(&content.bytes), path),
        FileMode::Executable => 0o777,
        FileMode::Regular => 0o666,
    };
    OpenOptions::new().write(true).create_new(true).mode(bits).open(path)?.write_all(&content.bytes)
}
