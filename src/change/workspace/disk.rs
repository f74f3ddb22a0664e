//! Reads and writes single files on disk, and never reaches one through a symlink.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::protocol::{Content, FileMode};
use crate::util::text;

/// Opens a folder only to go through it, which on Linux needs no right to list it.
#[cfg(target_os = "linux")]
const THROUGH: OFlags = OFlags::DIRECTORY.union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const THROUGH: OFlags = OFlags::DIRECTORY;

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

/// Whether there is a file or a symlink at `path`, with no symlink on the way.
pub fn has_file(root: &Path, path: &str) -> bool {
    let meta = root.join(text::text_to_path(path)).symlink_metadata();
    meta.is_ok_and(|meta| !meta.is_dir()) && linked_folder(root, path).is_none()
}

/// The file or symlink at `path`; `None` if there is nothing, a folder, or a symlink on the way.
pub fn read_file(root: &Path, path: &str) -> io::Result<Option<Content>> {
    Ok(read_raw(root, path)?.map(|(bytes, mode)| Content { bytes: bytes.into(), mode }))
}

/// Each folder is opened from the one above it, so a link that another process swaps in meanwhile
/// is not followed either.
pub(super) fn read_raw(root: &Path, path: &str) -> io::Result<Option<(Vec<u8>, FileMode)>> {
    let path = text::text_to_path(path);
    let (Some(above), Some(name)) = (path.parent(), path.file_name()) else { return Ok(None) };
    let unlinked = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW;
    let read = || -> io::Result<Option<(Vec<u8>, FileMode)>> {
        let mut folder = rustix::fs::open(root, THROUGH | OFlags::CLOEXEC, Mode::empty())?;
        for part in above {
            folder = rustix::fs::openat(&folder, part, THROUGH | unlinked, Mode::empty())?;
        }
        match FileType::from_raw_mode(
            rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode,
        ) {
            FileType::RegularFile => {}
            FileType::Symlink => {
                let target = rustix::fs::readlinkat(&folder, name, Vec::new())?;
                return Ok(Some((target.into_bytes(), FileMode::Symlink)));
            }
            _ => return Ok(None),
        }
        let file = File::from(rustix::fs::openat(
            &folder,
            name,
            unlinked | OFlags::NONBLOCK,
            Mode::empty(),
        )?);
        let meta = file.metadata()?;
        let Some(mode) = FileMode::from_bits(meta.mode()) else { return Ok(None) };
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(meta.len()).unwrap_or(usize::MAX))?;
        file.take(u64::MAX).read_to_end(&mut bytes)?;
        Ok(Some((bytes, mode)))
    };
    match read() {
        Err(error)
            if matches!(
                Errno::from_io_error(&error),
                Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
            ) =>
        {
            Ok(None)
        }
        read => read,
    }
}

/// Makes a new file or symlink, with the permissions that the umask leaves.
pub fn write_file(path: &Path, content: &Content) -> io::Result<()> {
    let bits = match content.mode {
        FileMode::Symlink => return symlink(std::ffi::OsStr::from_bytes(&content.bytes), path),
        FileMode::Executable => 0o777,
        FileMode::Regular => 0o666,
    };
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(bits)
        .open(path)?
        .write_all(&content.bytes.clone())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    #[test]
    fn a_folder_that_turns_into_a_link_is_never_followed() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().join(path);
        for (path, text) in [("tree/real/file", "inside"), ("outside/file", "outside")] {
            fs::create_dir_all(at(path).parent().unwrap()).unwrap();
            fs::write(at(path), text).unwrap();
        }
        symlink(at("outside"), at("tree/link")).unwrap();
        assert_eq!(read_file(&at("tree"), "link/file").unwrap(), None);
        let done = AtomicBool::new(false);
        let read: Vec<Content> = std::thread::scope(|scope| {
            scope.spawn(|| {
                for name in
                    ["tree/real", "tree/link"].iter().cycle().take_while(|_| !done.load(Relaxed))
                {
                    fs::rename(at(name), at("tree/src")).unwrap();
                    fs::rename(at("tree/src"), at(name)).unwrap();
                }
            });
            let tries =
                std::iter::repeat_with(|| read_file(&at("tree"), "src/file").ok().flatten());
            let read = tries.flatten().take(2000).collect();
            done.store(true, Relaxed);
            read
        });
        assert!(read.iter().all(|file| *file.bytes == *b"inside"));
    }
}
