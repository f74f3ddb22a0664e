//! Records which repository config files the user has accepted, each by the hash of its content.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::util::{durable, text};

const FORMAT: u32 = 1;

/// One repository's trust, which holds for one exact content of its config.
pub struct Trust {
    file: PathBuf,
    repo: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Accepted {
    format: u32,
    repo: String,
    sha256: String,
}

impl Trust {
    pub fn of(repo: &Path, data: &Path) -> Self {
        let repo = text::path_to_text(repo);
        Self { file: data.join("trusted").join(format!("{}.json", text::sha256(&repo))), repo }
    }

    pub fn covers(&self, config: &[u8]) -> bool {
        let stored =
            fs::read(&self.file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        stored == Some(self.entry(config))
    }

    pub fn grant(&self, config: &[u8]) -> io::Result<()> {
        durable::private_folder(self.file.parent().unwrap_or(&self.file))?;
        durable::replace_private(&self.file, &serde_json::to_vec_pretty(&self.entry(config))?)
    }

    /// Whether there was anything to revoke.
    pub fn revoke(&self) -> io::Result<bool> {
        match fs::remove_file(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    fn entry(&self, config: &[u8]) -> Accepted {
        Accepted { format: FORMAT, repo: self.repo.clone(), sha256: text::sha256(config) }
    }
}
