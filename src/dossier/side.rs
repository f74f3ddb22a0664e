//! Append-only side files, which several processes may add to at once.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Dossier, FORMAT, about, check_format};

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    item: T,
}

impl Dossier {
    /// Adds a line, which is on disk when this returns.
    pub fn append_side(&self, name: &str, item: &impl Serialize) -> io::Result<()> {
        let path = self.dir().join(name);
        let append = || {
            let mut line = serde_json::to_vec(&Versioned { format: FORMAT, item })?;
            line.push(b'\n');
            let mut file = OpenOptions::new().read(true).append(true).create(true).open(&path)?;
            file.lock()?;
            let mut before = Vec::new();
            file.read_to_end(&mut before)?;
            let (whole, torn) = split_torn(&before);
            // A torn line was never confirmed to anyone.
            if torn {
                file.set_len(whole.len() as u64)?;
            }
            if whole.last().is_some_and(|&byte| byte != b'\n') {
                line.insert(0, b'\n');
            }
            file.write_all(&line).inspect_err(|_| _ = file.set_len(whole.len() as u64))?;
            file.sync_data()?;
            File::open(self.dir())?.sync_all()
        };
        append().map_err(about(&path))
    }

    /// Every line, oldest first. A file that is not there has none.
    pub fn read_side<T: DeserializeOwned>(&self, name: &str) -> io::Result<Vec<T>> {
        let path = self.dir().join(name);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.map_err(about(&path))?,
        };
        let parse = |(index, line): (usize, &[u8])| {
            let line: Versioned<T> = serde_json::from_slice(line).map_err(|error| {
                io::Error::other(format!("line {} is damaged ({error})", index + 1))
            })?;
            check_format(line.format).map(|()| line.item)
        };
        let lines = split_torn(&bytes).0.split(|&byte| byte == b'\n').enumerate();
        let lines = lines.filter(|(_, line)| !line.trim_ascii().is_empty());
        lines.map(parse).collect::<io::Result<_>>().map_err(about(&path))
    }
}

/// The file without a last line that a crash cut short, and whether there was one.
fn split_torn(bytes: &[u8]) -> (&[u8], bool) {
    let (whole, last) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1));
    let torn = !last.is_empty() && serde_json::from_slice::<serde::de::IgnoredAny>(last).is_err();
    (if torn { whole } else { bytes }, torn)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_line_torn_by_a_crash_spoils_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let dossier = Dossier::at(folder.path());
        fs::write(folder.path().join("x"), "{\"format\":1,\"n\":1}\n{\"format\":1,\"n\"").unwrap();
        assert_eq!(dossier.read_side::<Value>("x").unwrap(), [json!({"n": 1})]);
        dossier.append_side("x", &json!({"n": 2})).unwrap();
        assert_eq!(dossier.read_side::<Value>("x").unwrap(), [json!({"n": 1}), json!({"n": 2})]);
    }

    #[test]
    fn a_later_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("x"), "{\"format\":99}\n").unwrap();
        let error = Dossier::at(folder.path()).read_side::<Value>("x").unwrap_err();
        assert!(error.to_string().contains("upgrade Patch Desk"), "{error}");
    }
}
