//! The audit log, which is also the vault's only state: an item is where its last step left it.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::cannot;
use super::item::Item;
use crate::util::durable;
use crate::util::text;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    format: u32,
    pub time: Timestamp,
    pub id: String,
    pub file: String,
    /// SHA-256 of the file's bytes.
    pub digest: String,
    #[serde(flatten)]
    pub step: Step,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "kebab-case")]
pub enum Step {
    /// The file is no item that the vault can take. Its id stays as it was.
    Invalid,
    /// Its risk lets it fire unasked.
    Cleared {
        notify: bool,
    },
    Escalated {
        request: String,
        rule: String,
        deadline: Timestamp,
    },
    Approved {
        who: String,
        via: String,
    },
    /// The file was edited or removed, so what was said about it no longer holds.
    Voided,
    /// The intent, which is on disk before the handler starts.
    Firing {
        key: String,
    },
    Failed {
        retry: Timestamp,
        /// Whether the attempt is known to have had no effect.
        #[serde(default)]
        did_nothing: bool,
    },
    Fired,
    Rejected {
        notify: bool,
    },
}

impl Step {
    /// Whether this is an attempt that may have had its effect without having succeeded.
    pub(super) fn may_have_acted(&self) -> bool {
        matches!(self, Self::Firing { .. } | Self::Failed { did_nothing: false, .. })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Cleared { .. } => "cleared",
            Self::Escalated { .. } => "escalated",
            Self::Approved { .. } => "approved",
            Self::Voided => "voided",
            Self::Firing { .. } => "firing",
            Self::Failed { .. } => "failed",
            Self::Fired => "fired",
            Self::Invalid | Self::Rejected { .. } => "rejected",
        }
    }
}

impl Entry {
    pub(super) fn new(item: &Item, step: Step, reason: String) -> Self {
        let (id, file, digest) = (item.id.clone(), item.file.clone(), item.digest.clone());
        Self { format: FORMAT, time: Timestamp::now(), id, file, digest, step, reason }
    }

    /// A further step for the same content.
    pub(super) fn then(&self, step: Step, reason: String) -> Self {
        Self { format: FORMAT, time: Timestamp::now(), step, reason, ..self.clone() }
    }
}

/// What the steps of one id add up to.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub last: Entry,
    /// Since it was last cleared or approved.
    pub attempts: u32,
    /// Whether a person approved it.
    pub approved: bool,
    /// Whether chat is told when it fires.
    pub notify: bool,
    /// Whether the id has stood for other content.
    pub edited: bool,
    /// Whether an attempt that did not succeed may have had its effect.
    pub in_doubt: bool,
}

impl Record {
    pub fn is_closed(&self) -> bool {
        matches!(self.last.step, Step::Fired | Step::Rejected { .. })
    }

    /// Whether something was said about the content that still holds, and is not yet carried out.
    pub fn is_open(&self) -> bool {
        !self.is_closed() && self.last.step != Step::Voided
    }

    pub fn is_about(&self, item: &Item) -> bool {
        self.last.file == item.file && self.last.digest == item.digest
    }

    fn apply(&mut self, entry: Entry) {
        self.in_doubt |= self.last.step.may_have_acted()
            && matches!(entry.step, Step::Escalated { .. } | Step::Voided);
        match entry.step {
            Step::Cleared { notify } => self.notify = notify,
            Step::Approved { .. } => (self.attempts, self.approved, self.notify) = (0, true, true),
            Step::Firing { .. } => self.attempts = self.attempts.saturating_add(1),
            Step::Voided => self.edited = true,
            _ => {}
        }
        self.last = entry;
    }
}

pub(super) struct Ledger {
    dir: PathBuf,
    /// The bytes of whole lines that have been read.
    length: u64,
    records: BTreeMap<String, Record>,
    /// The latest file that was turned away under each id.
    invalid: BTreeMap<String, Entry>,
}

impl Ledger {
    pub fn open(data: &Path, vault: &Path) -> Result<Self, String> {
        let mut name = text::sha256(text::path_to_text(vault));
        name.truncate(32);
        let dir = data.join("vaults").join(name);
        let mut ledger =
            Self { dir, length: 0, records: BTreeMap::new(), invalid: BTreeMap::new() };
        durable::private_folder(&ledger.dir).map_err(cannot("make", &ledger.dir))?;
        ledger.refresh().map(|()| ledger)
    }

    pub fn path(&self) -> PathBuf {
        self.dir.join("audit.jsonl")
    }

    /// Takes the right to append, which lasts as long as the result, and reads what others wrote.
    /// `None` if another process still has it after `patience`.
    pub fn lock(&mut self, patience: Duration) -> Result<Option<File>, String> {
        let path = self.dir.join("lock");
        let file = File::create(&path).map_err(cannot("lock", &path))?;
        match durable::lock(&file, File::try_lock, patience).map_err(cannot("lock", &path))? {
            true => self.refresh().map(|()| Some(file)),
            false => Ok(None),
        }
    }

    pub fn get(&self, id: &str) -> Option<&Record> {
        self.records.get(id)
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    pub fn invalid(&self) -> impl Iterator<Item = &Entry> {
        self.invalid.values()
    }

    /// Returns when the step is on disk. The caller holds the lock.
    pub fn append(&mut self, entry: Entry) -> Result<(), String> {
        let write = || -> std::io::Result<u64> {
            let mut line = serde_json::to_vec(&entry)?;
            line.push(b'\n');
            let mut file = OpenOptions::new().append(true).create(true).open(self.path())?;
            durable::append(&mut file, &self.dir, self.length, &line)?;
            if self.length == 0 {
                self.dir
                    .ancestors()
                    .skip(1)
                    .take(2)
                    .try_for_each(|dir| File::open(dir)?.sync_all())?;
            }
            Ok(line.len() as u64)
        };
        self.length += write().map_err(cannot("write", &self.path()))?;
        self.apply(entry);
        Ok(())
    }

    pub fn history(&self, each: impl FnMut(Entry)) -> Result<(), String> {
        read(&self.path(), 0, each).map(drop)
    }

    fn refresh(&mut self) -> Result<(), String> {
        self.length = read(&self.path(), self.length, |entry| self.apply(entry))?;
        Ok(())
    }

    fn apply(&mut self, entry: Entry) {
        if entry.step == Step::Invalid {
            self.invalid.insert(entry.id.clone(), entry);
            return;
        }
        let record = self.records.entry(entry.id.clone()).or_insert_with(|| Record {
            last: entry.clone(),
            attempts: 0,
            approved: false,
            notify: false,
            edited: false,
            in_doubt: false,
        });
        record.apply(entry);
    }
}

/// Reads the whole lines after `start`, and returns where they end. A line that cannot be
/// understood could be a firing, so it stops everything.
fn read(path: &Path, start: u64, mut each: impl FnMut(Entry)) -> Result<u64, String> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound && start == 0 => return Ok(0),
        file => BufReader::new(file.map_err(cannot("read", path))?),
    };
    let (mut end, mut line) = (start, Vec::new());
    file.seek(SeekFrom::Start(start)).map_err(cannot("read", path))?;
    loop {
        line.clear();
        file.read_until(b'\n', &mut line).map_err(cannot("read", path))?;
        if !line.ends_with(b"\n") {
            return Ok(end);
        }
        let entry = serde_json::from_slice(&line).ok().filter(|it: &Entry| it.format <= FORMAT);
        each(entry.ok_or_else(|| {
            format!(
                "the line at byte {end} of {} is damaged or from a later version, so the vault \
                 cannot tell what has fired; update Patch Desk, or mend that line",
                path.display()
            )
        })?);
        end += line.len() as u64;
    }
}
