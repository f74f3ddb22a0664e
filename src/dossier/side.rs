//! Appends to and reads the logs that follow the verdict. Several processes may add to one at once,
//! so each line is written under a lock and chained to the one before.

use std::fs::File;
use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Dossier, FORMAT, about, disk};
use crate::util::append_log::{AppendLog, whole_lines};
use crate::util::text;
use crate::util::versioned::{self, Versioned};

/// What comes before a line's hash. The hash covers the line before, and its own line up to here.
const HASH_KEY: &[u8] = b",\"sha256\":\"";

impl Dossier {
    /// Adds a line, which is on disk when this returns.
    pub fn append_side(&self, name: &str, item: &impl Serialize) -> io::Result<()> {
        let path = self.dir().join(name);
        let append = || {
            let mut start = serde_json::to_vec(&Versioned { format: FORMAT, item })?;
            start.pop();
            let _kept = self.keep()?;
            let (file, mut log) = (disk::open_log(&path)?, AppendLog::at(&path));
            disk::lock(&file, File::try_lock)?;
            let before = log.read_new(&file)?;
            let previous = before.trim_ascii_end().rsplit(|&byte| byte == b'\n').next();
            log.append(&file, &finish(previous.unwrap_or_default(), &start))
        };
        append().map_err(about(&path))
    }

    /// Every line, oldest first. A file that is not there has none.
    pub fn read_side<T: DeserializeOwned>(&self, name: &str) -> io::Result<Vec<T>> {
        let read = || lines(whole_lines(&self.side_bytes(name)?)).map(parse).collect();
        Result::map_err(read(), about(&self.dir().join(name)))
    }

    /// Fails if a line was changed, cut short, or removed from before the last.
    pub fn check_side(&self, name: &str) -> io::Result<()> {
        let bytes = self.side_bytes(name)?;
        let whole = whole_lines(&bytes);
        let mut previous: &[u8] = &[];
        for (number, line) in lines(whole) {
            parse::<serde_json::Map<String, serde_json::Value>>((number, line))?;
            let start = memchr::memmem::rfind(line, HASH_KEY).map(|end| &line[..end]);
            if start.is_none_or(|start| finish(previous, start) != line) {
                return Err(io::Error::other(format!("its hash chain breaks at line {number}")));
            }
            previous = line;
        }
        if whole.len() < bytes.len() {
            return Err(io::Error::other("its last line is cut short"));
        }
        Ok(())
    }

    fn side_bytes(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut file = match disk::open(&self.dir().join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            file => file?,
        };
        // Waits out a line that is being written. A copy on a disk with no locks is read anyway.
        _ = disk::lock(&file, File::try_lock_shared);
        disk::read_rest(&mut file)
    }
}

/// Ends a JSON object that lacks its closing brace with its hash.
fn finish(previous: &[u8], start: &[u8]) -> Vec<u8> {
    [start, HASH_KEY, text::sha256([previous, start].concat()).as_bytes(), b"\"}"].concat()
}

/// The lines that are not blank, with their numbers.
fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

fn parse<T: DeserializeOwned>((number, line): (usize, &[u8])) -> io::Result<T> {
    versioned::parse(line, FORMAT).map_err(|error| match error.kind() {
        io::ErrorKind::Unsupported => error,
        _ => io::Error::other(format!("line {number} is damaged ({error})")),
    })
}
