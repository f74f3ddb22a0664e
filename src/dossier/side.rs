//! Append-only side files, which several processes may add to at once.

use std::fs::File;
use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Dossier, FORMAT, Version, about, check_format, disk};
use crate::util::durable::{self, split_torn};
use crate::util::text;

/// What comes before a line's hash. The hash covers the line before, and its own line up to here.
const HASH_KEY: &[u8] = b",\"sha256\":\"";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(default, rename = "sha256", skip_serializing)]
    _sha256: String,
    #[serde(flatten)]
    item: T,
}

impl Dossier {
    /// Adds a line, which is on disk when this returns.
    pub fn append_side(&self, name: &str, item: &impl Serialize) -> io::Result<()> {
        let path = self.dir().join(name);
        let append = || {
            let mut start =
                serde_json::to_vec(&Versioned { format: FORMAT, _sha256: String::new(), item })?;
            start.pop();
            let _kept = self.keep()?;
            let mut file = disk::open_log(&path)?;
            disk::lock(&file, File::try_lock)?;
            let before = disk::read_rest(&mut file)?;
            let (whole, _) = split_torn(&before);
            let previous = whole.trim_ascii_end().rsplit(|&byte| byte == b'\n').next();
            let mut line = finish(previous.unwrap_or_default(), &start);
            line.push(b'\n');
            if whole.last().is_some_and(|&byte| byte != b'\n') {
                line.insert(0, b'\n');
            }
            durable::append(&mut file, self.dir(), whole.len() as u64, &line)
        };
        append().map_err(about(&path))
    }

    /// Every line, oldest first. A file that is not there has none.
    pub fn read_side<T: DeserializeOwned>(&self, name: &str) -> io::Result<Vec<T>> {
        let read = || lines(split_torn(&self.side_bytes(name)?).0).map(parse).collect();
        Result::map_err(read(), about(&self.dir().join(name)))
    }

    /// Fails if a line was changed, cut short, or removed from before the last.
    pub fn check_side(&self, name: &str) -> io::Result<()> {
        let bytes = self.side_bytes(name)?;
        let (whole, torn) = split_torn(&bytes);
        let mut previous: &[u8] = &[];
        for (number, line) in lines(whole) {
            parse::<serde_json::Map<String, serde_json::Value>>((number, line))?;
            let start = memchr::memmem::rfind(line, HASH_KEY).map(|end| &line[..end]);
            if start.is_none_or(|start| finish(previous, start) != line) {
                return Err(io::Error::other(format!("its hash chain breaks at line {number}")));
            }
            previous = line;
        }
        if torn { Err(io::Error::other("its last line is cut short")) } else { Ok(()) }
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
    let damaged = |error| io::Error::other(format!("line {number} is damaged ({error})"));
    check_format(serde_json::from_slice::<Version>(line).map_err(damaged)?.format)?;
    Ok(serde_json::from_slice::<Versioned<T>>(line).map_err(damaged)?.item)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_line_torn_by_a_crash_spoils_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (dossier, path) = (Dossier::at(folder.path()), folder.path().join("x"));
        dossier.append_side("x", &json!({"n": 1})).unwrap();
        fs::write(&path, fs::read_to_string(&path).unwrap() + "{\"format\":1,\"n\"").unwrap();
        assert_eq!(dossier.read_side::<Value>("x").unwrap(), [json!({"n": 1})]);
        assert!(dossier.check_side("x").is_err());
        dossier.append_side("x", &json!({"n": 2})).unwrap();
        assert_eq!(dossier.read_side::<Value>("x").unwrap(), [json!({"n": 1}), json!({"n": 2})]);
        dossier.check_side("x").unwrap();
    }

    #[test]
    fn a_later_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("x"), "{\"format\":99}\n").unwrap();
        let error = Dossier::at(folder.path()).read_side::<Value>("x").unwrap_err();
        assert!(error.to_string().contains("upgrade Patch Desk"), "{error}");
    }
}
