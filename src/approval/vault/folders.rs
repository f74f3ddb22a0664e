//! Reads and moves files in the vault's folders. Others write there, so nothing here follows a link
//! or waits on a pipe.

use color_eyre::eyre::{Report, Result, eyre};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;
use strum::VariantArray;

use rustix::fs::{self as at, AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::cannot;
use crate::util::durable;
use crate::util::text::{self, text_to_path};

/// Leaves room, in a file system's 255 bytes, for the endings that the vault adds.
pub(super) const LONGEST_NAME: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Folder {
    Pending,
    Approved,
    Fired,
    Rejected,
    Phases,
}

pub(super) struct Folders {
    root: PathBuf,
}

impl Folders {
    pub fn open(dir: &Path) -> Result<Self> {
        let root = dir.canonicalize().ok().filter(|root| root.is_dir()).ok_or_else(|| {
            eyre!("there is no vault at {}; `patch-desk vault poll` makes one", dir.display())
        })?;
        Ok(Self { root })
    }

    pub fn create(dir: &Path) -> Result<Self> {
        fs::create_dir_all(dir).map_err(cannot("make", dir))?;
        let folders = Self::open(dir)?;
        Folder::VARIANTS.iter().try_for_each(|&folder| folders.made(folder).map(drop))?;
        Ok(folders)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Keeps out polls that have another data folder, and so another log and another lock on it.
    /// The lock lasts as long as the result. `None` means that one still has it after `patience`.
    pub fn lock(&self, patience: Duration) -> Result<Option<File>> {
        let root = File::open(&self.root).map_err(cannot("open", &self.root))?;
        // Some network file systems cannot lock a folder. The log's lock still holds there.
        let is_free = durable::lock(&root, File::try_lock, patience).unwrap_or(true);
        Ok(is_free.then_some(root))
    }

    /// The names in a folder, without those that start with a dot.
    pub fn list(&self, folder: Folder) -> Result<Vec<String>> {
        let entries = match self.handle(folder).and_then(Dir::new) {
            Err(Errno::NOENT) => return Ok(Vec::new()),
            entries => entries.map_err(|error| self.unusable(folder, error))?,
        };
        let names = entries.map(|entry| Ok(text::bytes_to_text(entry?.file_name().to_bytes())));
        let names = names.filter(|name| !name.as_ref().is_ok_and(|name| name.starts_with('.')));
        names.collect::<Result<_, Errno>>().map_err(|error| self.unusable(folder, error))
    }

    pub fn has(&self, folder: Folder, name: &str) -> bool {
        self.handle(folder).and_then(|dir| kind(&dir, name)).is_ok()
    }

    /// At most one byte more than `limit` and the time since the file was last written, or else why
    /// it is not read: it may be a link, a pipe, a folder or a device. `None` if the file has gone.
    pub fn read(
        &self,
        folder: Folder,
        name: &str,
        limit: u64,
    ) -> Option<Result<(Vec<u8>, Duration), String>> {
        let read = || -> io::Result<_> {
            let dir = self.handle(folder)?;
            if kind(&dir, name)? != FileType::RegularFile {
                return Ok(Err("it is not a regular file".to_owned()));
            }
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = File::from(at::openat(&dir, text_to_path(name), flags, Mode::empty())?);
            let mut bytes = Vec::new();
            (&file).take(limit + 1).read_to_end(&mut bytes)?;
            // A time in the future must not keep a file young.
            let age =
                file.metadata()?.modified()?.elapsed().unwrap_or_else(|early| early.duration());
            Ok(Ok((bytes, age)))
        };
        match read() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found.unwrap_or_else(|error| Err(format!("it cannot be read: {error}")))),
        }
    }

    /// Replaces a file in one step.
    pub fn write(&self, folder: Folder, name: &str, content: &str) -> Result<()> {
        let (dir, draft) = (self.made(folder)?, text_to_path(&format!(".{name}.new")));
        let write = || -> io::Result<()> {
            _ = at::unlinkat(&dir, &draft, AtFlags::empty());
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let file = at::openat(&dir, &draft, flags, Mode::from_raw_mode(0o666))?;
            File::from(file).write_all(content.as_bytes())?;
            Ok(at::renameat(&dir, &draft, &dir, text_to_path(name))?)
        };
        write().map_err(cannot("write", &self.path(folder).join(name)))
    }

    pub fn remove(&self, folder: Folder, name: &str) {
        if let Ok(dir) = self.handle(folder) {
            _ = at::unlinkat(&dir, text_to_path(name), AtFlags::empty());
        }
    }

    pub fn rename(&self, from: (Folder, &str), to: (Folder, &str)) -> Result<()> {
        let (old, new) = (self.made(from.0)?, self.made(to.0)?);
        at::renameat(old, text_to_path(from.1), new, text_to_path(to.1))
            .map_err(|error| cannot("move", &self.path(from.0).join(from.1))(error.into()))
    }

    /// `name`, or one like it if that would replace a file or is too long to add an ending to.
    pub fn free_name(&self, folder: Folder, name: &str) -> String {
        if name.len() <= LONGEST_NAME && !self.has(folder, name) {
            return name.to_owned();
        }
        let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
        let stem = &stem[..stem.floor_char_boundary(LONGEST_NAME)];
        format!("{stem}.{}.{ending}", text::random_id(8))
    }

    fn path(&self, folder: Folder) -> PathBuf {
        self.root.join(<&str>::from(folder))
    }

    fn handle(&self, folder: Folder) -> Result<OwnedFd, Errno> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        at::open(self.path(folder), flags, Mode::empty())
    }

    fn made(&self, folder: Folder) -> Result<OwnedFd> {
        let made = self.handle(folder).or_else(|_| {
            match at::mkdir(self.path(folder), Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => self.handle(folder),
                Err(error) => Err(error),
            }
        });
        made.map_err(|error| self.unusable(folder, error))
    }

    fn unusable(&self, folder: Folder, error: Errno) -> Report {
        let path = self.path(folder);
        match error {
            Errno::LOOP | Errno::NOTDIR => {
                eyre!("{} is a link or a file, and must be a folder; remove it", path.display())
            }
            _ => cannot("use", &path)(error.into()),
        }
    }
}

fn kind(dir: &OwnedFd, name: &str) -> Result<FileType, Errno> {
    let stat = at::statat(dir, text_to_path(name), AtFlags::SYMLINK_NOFOLLOW)?;
    Ok(FileType::from_raw_mode(stat.st_mode))
}
