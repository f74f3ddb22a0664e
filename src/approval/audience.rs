//! Records the rooms that a run or a vault talks to, and the people who may answer it in each.
//!
//! Processes with different chat settings share one queue, and any of them may be the one that
//! serves a room. So each run and each vault records its own settings here, and whoever serves a
//! room applies those. What has no record belongs to no room.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::stored;
use crate::approval::chat::Room;
use crate::dossier::Store;
use crate::util::text;

const ENDING: &str = ".json";
const RUN_PREFIX: &str = "run-";
/// A run's record outlasts the run, so that its room can still be told how its requests ended.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

/// Whose chat settings apply to a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requester(String);

impl Requester {
    pub fn run(id: &str) -> Self {
        Self(format!("{RUN_PREFIX}{id}"))
    }

    /// A vault that is polled with different config files is a different requester with each.
    pub fn vault(dir: &Path, config_files: &[PathBuf]) -> Self {
        let paths = config_files.iter().map(PathBuf::as_path).chain([dir]);
        let paths: Vec<String> = paths.map(text::path_to_text).collect();
        Self(format!("vault-{:.32}", text::sha256(paths.join("\0"))))
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Audience {
    /// The people who may give commands, by the key of their room.
    rooms: BTreeMap<String, Vec<String>>,
}

pub(super) struct Audiences {
    dir: PathBuf,
    runs: Store,
}

impl Audiences {
    pub fn new(data: &Path) -> Self {
        Self { dir: data.join("audiences"), runs: Store::new(data) }
    }

    /// Makes these the requester's only rooms, each with the approvers that it is set up with.
    pub fn set(&self, requester: &Requester, rooms: &[Room]) -> io::Result<()> {
        let rooms = rooms.iter().map(|room| (room.key(), room.approvers().to_vec())).collect();
        let (audience, file) = (Audience { rooms }, self.file(requester));
        if stored::read::<Audience>(&file).unwrap_or_default() == audience {
            return Ok(());
        }
        self.forget_old_runs();
        stored::replace(&file, &audience)
    }

    /// Who may answer the requester in this room. `None` means that the room is not its own.
    pub fn approvers(&self, requester: &Requester, room: &Room) -> Option<Vec<String>> {
        stored::read::<Audience>(&self.file(requester))?.rooms.remove(&room.key())
    }

    fn forget_old_runs(&self) {
        let is_live = |run| self.runs.find(run).is_ok_and(|dossier| dossier.is_live());
        for (name, file) in &stored::list(&self.dir, ENDING) {
            if let Some(run) = name.strip_prefix(RUN_PREFIX)
                && stored::age(file).is_some_and(|age| age > KEPT_FOR)
                && !is_live(run)
            {
                _ = fs::remove_file(file);
            }
        }
    }

    fn file(&self, requester: &Requester) -> PathBuf {
        self.dir.join(format!("{}{ENDING}", requester.0.replace('/', "_")))
    }
}
