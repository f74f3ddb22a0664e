//! Reads and appends to RESOURCES.md, which lists what agents have been given.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};

use super::cannot;
use crate::config::vault::VaultSettings;
use crate::util::text;

const LARGEST: u64 = 4 << 20;

pub(super) struct Resources {
    pub path: PathBuf,
    /// There, a link could be a writer's way to another of the user's files.
    in_vault: bool,
}

/// What RESOURCES.md holds, for an agent's first message.
pub fn resources(settings: &VaultSettings) -> Option<String> {
    let file = match (&settings.dir, &settings.resources) {
        (Some(dir), _) => Resources::of(settings, dir),
        (None, path) => Resources { path: path.clone()?, in_vault: false },
    };
    let (_, bytes) = file.open(OpenOptions::new().read(true)).ok()?;
    text::decode(&bytes).ok().filter(|held| !held.trim().is_empty())
}

impl Resources {
    pub fn of(settings: &VaultSettings, vault: &Path) -> Self {
        let path = settings.resources.clone().unwrap_or_else(|| vault.join("RESOURCES.md"));
        let folder = std::path::absolute(&path)
            .ok()
            .and_then(|absolute| absolute.parent()?.canonicalize().ok());
        let in_vault = folder.zip(vault.canonicalize().ok()).is_some_and(|(a, b)| a.starts_with(b));
        Self { path, in_vault }
    }

    /// Appends the entry in the file's own encoding and line ends, unless it is there already,
    /// which is what makes a second try after a crash harmless.
    pub fn add(&self, entry: &str) -> Result<()> {
        let opened = self.open(OpenOptions::new().read(true).append(true).create(true));
        let (mut file, bytes) = opened.map_err(cannot("add to", &self.path))?;
        let held = text::decode(&bytes).wrap_err_with(|| self.path.display().to_string())?;
        if format!("\n{held}\n").contains(&format!("\n{entry}\n")) {
            return Ok(());
        }
        let gap = match held.strip_suffix('\n') {
            _ if held.is_empty() => "",
            Some(rest) if rest.ends_with('\n') => "",
            Some(_) => "\n",
            None => "\n\n",
        };
        file.write_all(&encode_like(&bytes, &format!("{gap}{entry}\n")))
            .and_then(|()| file.sync_data())
            .map_err(cannot("add to", &self.path))
    }

    fn open(&self, options: &mut OpenOptions) -> io::Result<(File, Vec<u8>)> {
        let unfit = || io::Error::other("it is a link, or not a regular file of at most 4 MiB");
        let flags = libc::O_NONBLOCK | if self.in_vault { libc::O_NOFOLLOW } else { 0 };
        let file = options.custom_flags(flags).open(&self.path).map_err(|error| {
            if error.raw_os_error() == Some(libc::ELOOP) { unfit() } else { error }
        })?;
        let about = file.metadata()?;
        if !about.is_file() || about.len() > LARGEST || (self.in_vault && about.nlink() > 1) {
            return Err(unfit());
        }
        let mut bytes = Vec::new();
        (&file).take(LARGEST).read_to_end(&mut bytes)?;
        Ok((file, bytes))
    }
}

fn encode_like(held: &[u8], text: &str) -> Vec<u8> {
    let crlf = encoding_rs::UTF_8.decode(held).0.contains("\r\n");
    let text = text.replace('\n', if crlf { "\r\n" } else { "\n" });
    match held {
        [0xff, 0xfe, ..] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_added_once_and_in_the_files_own_form() {
        let dir = tempfile::tempdir().unwrap();
        let file = Resources::of(&VaultSettings::default(), dir.path());
        let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        std::fs::write(&file.path, wide("\u{feff}# Held\r\n- db2")).unwrap();
        file.add("- db").and_then(|()| file.add("- db")).unwrap();
        let expected = wide("\u{feff}# Held\r\n- db2\r\n\r\n- db\r\n");
        assert_eq!(std::fs::read(&file.path).unwrap(), expected);
    }
}
