//! Remembers, for each working tree, what its agents have been told and what was judged last.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use color_eyre::eyre::{Result, WrapErr, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::util::versioned::{self, Versioned};
use crate::util::{durable, text};

const FORMAT: u32 = 1;
const MOST_SESSIONS: usize = 50;
const MOST_TOLD: usize = 2000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Of the working tree at the last stop, and the folder of the run that judged it.
    pub fingerprint: String,
    pub run: Option<String>,
    /// The digests of the patches, findings, lines and comments that an agent was sent back for.
    pub told: Vec<String>,
    sessions: Vec<Session>,
    /// The file, and the lock that makes two calls for one stop take turns.
    #[serde(skip)]
    place: Option<(PathBuf, File)>,
}

/// One conversation with an agent.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub id: String,
    /// Commits that were made here after this time are the session's own.
    pub started: Timestamp,
    /// Whether that is when it began, and not only when it first stopped.
    pub is_start_known: bool,
    /// A commit that is not its own, whatever its time says.
    pub head: String,
    /// Where its work is taken to begin, if its start is not known.
    pub base: Option<String>,
    pub was_sent_back: bool,
    /// These three are about the present turn.
    pub tries: u32,
    pub was_given_lines: bool,
    pub told: Vec<String>,
}

impl Session {
    /// A stop begins a new turn, unless the agent or the memory says that it was sent back.
    pub fn begin_stop(&mut self, was_sent_back: bool) {
        if !was_sent_back && !self.was_sent_back {
            (self.tries, self.was_given_lines) = (0, false);
        }
    }
}

impl Memory {
    pub fn open(data: &Path, root: &Path, deadline: Instant) -> Result<Self> {
        let folder = data.join("hooks");
        let path = folder.join(format!("{:.24}.json", text::sha256(text::path_to_text(root))));
        let lock = durable::private_folder(&folder)
            .and_then(|()| File::create(path.with_extension("lock")));
        let lock = lock.wrap_err_with(|| format!("cannot write in {}", folder.display()))?;
        let patience = deadline.saturating_duration_since(Instant::now());
        ensure!(
            durable::lock(&lock, File::try_lock, patience)?,
            "another stop in this tree is still being judged"
        );
        // A file that is lost or damaged costs only what it remembered.
        let stored = fs::read(&path).and_then(|bytes| versioned::parse::<Self>(&bytes, FORMAT));
        Ok(Self { place: Some((path, lock)), ..stored.unwrap_or_default() })
    }

    pub fn has_told(&self, key: &str) -> bool {
        self.told.iter().any(|told| told == key)
    }

    pub fn take_session(&mut self, id: &str) -> Option<Session> {
        Some(self.sessions.remove(self.sessions.iter().position(|session| session.id == id)?))
    }

    pub fn save(mut self, session: Session) -> Result<()> {
        self.sessions.push(session);
        self.sessions.drain(..self.sessions.len().saturating_sub(MOST_SESSIONS));
        self.told.drain(..self.told.len().saturating_sub(MOST_TOLD));
        let Some((path, _lock)) = self.place.take() else { return Ok(()) };
        let stored = Versioned { format: FORMAT, item: &self };
        let bytes = serde_json::to_vec(&stored)?;
        let written = durable::replace(&path, |file| std::io::Write::write_all(file, &bytes));
        written.wrap_err_with(|| format!("cannot write {}", path.display()))
    }
}
