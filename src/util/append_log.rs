//! A file of JSON lines that only grows, and that a crash cannot spoil.
//!
//! A line is on disk before its writer is told so. A crash can therefore leave only one unconfirmed
//! last line, which readers leave out and the next writer replaces. Each user opens and locks the
//! file in its own way, and reads what is there before it appends.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// A log's path, and how far it has been read.
#[derive(Clone)]
pub struct AppendLog {
    path: PathBuf,
    length: u64,
    lacks_newline: bool,
}

impl AppendLog {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), length: 0, lacks_newline: false }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The number of bytes in the lines that were read or written so far.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Opens the log for reading and appending. A new one is readable by its user alone.
    pub fn open(&self) -> io::Result<File> {
        OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(&self.path)
    }

    /// Returns the whole lines that were added since the last call.
    pub fn read_new(&mut self, mut file: &File) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(self.length))?;
        file.read_to_end(&mut bytes)?;
        bytes.truncate(whole_lines(&bytes).len());
        self.length += bytes.len() as u64;
        self.lacks_newline = bytes.last().map_or(self.lacks_newline, |byte| *byte != b'\n');
        Ok(bytes)
    }

    /// Adds a line after those that were read. It is on disk when this returns, or else none of it
    /// is there.
    pub fn append(&mut self, mut file: &File, line: &[u8]) -> io::Result<()> {
        let line = [if self.lacks_newline { b"\n".as_slice() } else { b"" }, line, b"\n"].concat();
        if file.metadata()?.len() > self.length {
            file.set_len(self.length)?;
        }
        let written = file.write_all(&line).and_then(|()| file.sync_data());
        written.inspect_err(|_| _ = file.set_len(self.length))?;
        if let Some(folder) = self.path.parent().filter(|_| self.length == 0) {
            File::open(folder)?.sync_all()?;
        }
        (self.length, self.lacks_newline) = (self.length + line.len() as u64, false);
        Ok(())
    }
}

/// Returns a log without a last line that a crash cut short.
pub fn whole_lines(log: &[u8]) -> &[u8] {
    let (ended, last) = log.split_at(memchr::memrchr(b'\n', log).map_or(0, |end| end + 1));
    if serde_json::from_slice::<serde::de::IgnoredAny>(last).is_ok() { log } else { ended }
}
