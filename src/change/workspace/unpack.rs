//! Writes out a folder that is built into the binary.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use include_dir::{Dir, DirEntry};

/// Makes `root` hold these files, and returns a lock on it. A file that is right already keeps
/// its time. A name loses the ending `.in`, without which Cargo would not package a manifest.
pub fn unpack(folder: &Dir<'_>, root: &Path) -> io::Result<File> {
    fs::create_dir_all(root)?;
    let turn = File::open(root)?;
    turn.lock()?;
    let mut pending: Vec<&DirEntry<'_>> = folder.entries().iter().collect();
    while let Some(entry) = pending.pop() {
        let path = root.join(entry.path().to_string_lossy().trim_end_matches(".in"));
        match entry {
            DirEntry::Dir(inner) => {
                fs::create_dir_all(path)?;
                pending.extend(inner.entries());
            }
            DirEntry::File(file) if fs::read(&path).is_ok_and(|bytes| bytes == file.contents()) => {
            }
            DirEntry::File(file) => fs::write(path, file.contents())?,
        }
    }
    Ok(turn)
}
