//! Keeps the audit log, which is the vault's only state: an item is where its last step left it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use color_eyre::eyre::{Result, eyre};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::cannot;
use super::item::{self, Item};
use crate::protocol::Topic;
use crate::util::append_log::AppendLog;
use crate::util::{durable, text, versioned};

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "step", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Step {
    /// The file is no item that the vault can take. Its id stays as it was.
    #[strum(serialize = "rejected")]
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
        self.into()
    }
}

impl Entry {
    pub(super) fn new(item: &Item, step: Step, reason: String) -> Self {
        let (id, file, digest) = (item.id.clone(), item.file.clone(), item.digest.clone());
        Self { format: FORMAT, time: Timestamp::now(), id, file, digest, step, reason }
    }

    pub(super) fn topic(&self) -> Topic {
        item::identify(&self.file).map_or(Topic::Action, |(_, topic)| topic)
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

pub(super) struct AuditLog {
    dir: PathBuf,
    log: AppendLog,
    records: BTreeMap<String, Record>,
    /// The latest file that was turned away under each id.
    invalid: BTreeMap<String, Entry>,
}

impl AuditLog {
    pub fn open(data: &Path, vault: &Path) -> Result<Self> {
        let name = format!("{:.32}", text::sha256(text::path_to_text(vault)));
        let dir = data.join("vaults").join(name);
        let log = AppendLog::at(dir.join("audit.jsonl"));
        let mut audit_log = Self { dir, log, records: BTreeMap::new(), invalid: BTreeMap::new() };
        durable::private_folder(&audit_log.dir).map_err(cannot("make", &audit_log.dir))?;
        audit_log.refresh().map(|()| audit_log)
    }

    pub fn path(&self) -> PathBuf {
        self.log.path().to_owned()
    }

    /// Takes the right to append, which lasts as long as the result, and reads what others wrote.
    /// `None` if another process still has it after `patience`.
    pub fn lock(&mut self, patience: Duration) -> Result<Option<File>> {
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
    pub fn append(&mut self, entry: Entry) -> Result<()> {
        let mut write = || -> io::Result<()> {
            let is_first = self.log.length() == 0;
            self.log.append(&self.log.open()?, &serde_json::to_vec(&entry)?)?;
            // The folders above may be as new as the log.
            let mut above = self.dir.ancestors().skip(1).take(if is_first { 2 } else { 0 });
            above.try_for_each(|folder| File::open(folder)?.sync_all())
        };
        write().map_err(cannot("write", &self.path()))?;
        self.apply(entry);
        Ok(())
    }

    pub fn history(&self) -> Result<Vec<Entry>> {
        read_new(&mut AppendLog::at(self.path()))
    }

    /// Takes in what others wrote. After an error, the next call reads the same lines again.
    fn refresh(&mut self) -> Result<()> {
        let mut log = self.log.clone();
        read_new(&mut log)?.into_iter().for_each(|entry| self.apply(entry));
        self.log = log;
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

/// Reads the entries that are new in the log. A line that cannot be understood could be a firing,
/// so it stops everything.
fn read_new(log: &mut AppendLog) -> Result<Vec<Entry>> {
    let (path, mut start) = (log.path().to_owned(), log.length());
    let bytes = match File::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && start == 0 => Vec::new(),
        file => file.and_then(|file| log.read_new(&file)).map_err(cannot("read", &path))?,
    };
    let mut entries = Vec::new();
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        if line != b"\n" {
            entries.push(versioned::parse(line, FORMAT).map_err(|_| {
                eyre!(
                    "the line at byte {start} of {} is damaged or from a later version, so the \
                     vault cannot tell what has fired; update Patch Desk, or mend that line",
                    path.display()
                )
            })?);
        }
        start += line.len() as u64;
    }
    Ok(entries)
}
