//! Copies many files quickly, with their modes and modification times, and writes out the folders
//! that are built into the binary.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use include_dir::{Dir, DirEntry};
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use crate::protocol::{Content, FileMode};
use crate::util::text;

/// Files that one thread takes at a time. Neighbours share a folder, and so its lock.
const BATCH: usize = 128;

/// A file as it was copied.
#[derive(Clone, Debug)]
pub(super) struct Copied {
    pub mode: FileMode,
    pub size: u64,
    pub sha256: [u8; 32],
    /// When the original's bytes or mode last changed.
    pub changed: SystemTime,
}

impl Copied {
    pub fn of(content: &Content) -> Self {
        let (size, sha256) =
            (content.bytes.len() as u64, Sha256::digest(content.bytes.clone()).into());
        Self { mode: content.mode, size, sha256, changed: SystemTime::UNIX_EPOCH }
    }
}

/// Copies `paths`, whose folders exist already, and gives a result for each, in order. `None` is
/// a file that has gone, or is a file no more.
pub(super) fn copy_files(
    from: &Path,
    to: &Path,
    paths: &[&str],
    cancel: &CancellationToken,
) -> Vec<io::Result<Option<Copied>>> {
    let reflink = AtomicBool::new(true);
    let copy_batch = |batch: &[&str]| {
        let mut buffer = vec![0; 1 << 17];
        let copy = |path: &&str| match text::text_to_path(path) {
            _ if cancel.is_cancelled() => Err(io::ErrorKind::Interrupted.into()),
            path => copy_file(&from.join(&path), &to.join(&path), &mut buffer, &reflink),
        };
        batch.iter().map(copy).collect::<Vec<_>>()
    };
    paths.par_chunks(BATCH).flat_map_iter(copy_batch).collect()
}

fn copy_file(
    from: &Path,
    to: &Path,
    buffer: &mut [u8],
    reflink: &AtomicBool,
) -> io::Result<Option<Copied>> {
    let opened =
        OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(from);
    let mut source = match opened {
        Err(error) if error.raw_os_error() == Some(libc::ELOOP) => {
            let target = fs::read_link(from)?;
            symlink(&target, to)?;
            let content =
                Content { bytes: target.as_os_str().as_bytes().into(), mode: FileMode::Symlink };
            return Ok(Some(Copied {
                changed: changed(&from.symlink_metadata()?),
                ..Copied::of(&content)
            }));
        }
        Err(error)
            if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::ENXIO)) =>
        {
            return Ok(None);
        }
        opened => opened?,
    };
    let meta = source.metadata()?;
    let Some(mode) = FileMode::from_bits(meta.mode()) else { return Ok(None) };
    let mut copy = OpenOptions::new().read(true).write(true).create_new(true).open(to)?;
    let cloned = reflink.load(Relaxed) && clone(&source, &copy);
    reflink.store(cloned, Relaxed);
    let (mut hash, mut size) = (Sha256::new(), 0);
    loop {
        let length = if cloned { copy.read(buffer)? } else { source.read(buffer)? };
        hash.update(&buffer[..length]);
        if !cloned {
            copy.write_all(&buffer[..length])?;
        }
        size += length as u64;
        if length == 0 || (length < buffer.len() && size >= meta.len()) {
            break;
        }
    }
    copy.set_permissions(meta.permissions())?;
    copy.set_modified(meta.modified()?)?;
    Ok(Some(Copied { mode, size, sha256: hash.finalize().into(), changed: changed(&meta) }))
}

pub(super) fn changed(meta: &fs::Metadata) -> SystemTime {
    let seconds = u64::try_from(meta.ctime()).unwrap_or(0);
    SystemTime::UNIX_EPOCH + Duration::new(seconds, u32::try_from(meta.ctime_nsec()).unwrap_or(0))
}

#[cfg(target_os = "linux")]
fn clone(source: &File, copy: &File) -> bool {
    rustix::fs::ioctl_ficlone(copy, source).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn clone(_source: &File, _copy: &File) -> bool {
    false
}

/// Everything below `dir`, as paths from it: folders, outer ones first, and then files.
pub(super) fn list_below(dir: &Path) -> (Vec<String>, Vec<String>) {
    list_below_except(dir, &|_| false)
}

/// As [`list_below`], without the folders that are `left_out` or what they hold.
pub(super) fn list_below_except(
    dir: &Path,
    left_out: &dyn Fn(&str) -> bool,
) -> (Vec<String>, Vec<String>) {
    let (mut folders, mut files) = (vec![String::new()], Vec::new());
    let mut next = 0;
    while let Some(folder) = folders.get(next).cloned() {
        next += 1;
        for entry in
            fs::read_dir(dir.join(text::text_to_path(&folder))).into_iter().flatten().flatten()
        {
            let path = super::walk::join(&folder, &text::path_to_text(entry.file_name().as_ref()));
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if !is_folder {
                files.push(path);
            } else if !left_out(&path) {
                folders.push(path);
            }
        }
    }
    (folders.split_off(1), files)
}

/// Copies all that can be read of a folder, and returns its files' paths.
pub(super) fn copy_folder(
    from: &Path,
    to: &Path,
    cancel: &CancellationToken,
) -> io::Result<Vec<String>> {
    let (folders, files) = list_below(from);
    make_folders(to, &folders)?;
    copy_readable(from, to, &files, cancel).map(|()| files)
}

/// As [`copy_files`], passing over files that belong to someone else.
pub(super) fn copy_readable(
    from: &Path,
    to: &Path,
    files: &[String],
    cancel: &CancellationToken,
) -> io::Result<()> {
    let paths: Vec<&str> = files.iter().map(String::as_str).collect();
    let mut errors = copy_files(from, to, &paths, cancel).into_iter().filter_map(Result::err);
    errors.find(|error| error.kind() != io::ErrorKind::PermissionDenied).map_or(Ok(()), Err)
}

pub(super) fn make_folders(root: &Path, folders: &[String]) -> io::Result<()> {
    fs::create_dir_all(root)?;
    folders.iter().try_for_each(|folder| fs::create_dir_all(root.join(text::text_to_path(folder))))
}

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
