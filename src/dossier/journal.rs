//! Writes and follows `events.jsonl`. One host appends to it, hashes chain its lines, and anyone
//! may read it. If the host dies, its sound lines are sealed as an `aborted` dossier.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{BLOBS, Dossier, FORMAT, JOURNAL, PATCH, about, disk};
use crate::protocol::{Event, Record, RunState, Setup, Status, Verdict};
use crate::util::text::{self, words};
use crate::util::versioned;

/// The writing end of a dossier. It holds a lock for as long as the run is live.
pub struct Journal {
    pub(super) dossier: Dossier,
    pub(super) file: File,
    /// Tells the next start to seal this journal, should the host die.
    pub(super) marker: PathBuf,
    pub(super) state: RunState,
    /// Of everything written so far.
    pub(super) hash: Sha256,
    started: Instant,
    /// Time that passed before this process took the journal over.
    earlier_ms: u64,
    seq: u64,
    prev: String,
    bytes: u64,
}

impl Journal {
    /// Takes the lock and goes on after `lines`, which hold `records`. Any others are dropped.
    pub(super) fn resume(
        dossier: Dossier,
        marker: PathBuf,
        lines: &[&[u8]],
        records: &[Record],
    ) -> io::Result<Self> {
        let file = disk::open_log(&dossier.dir().join(JOURNAL))?;
        disk::lock(&file, File::try_lock)?;
        let bytes = lines.iter().map(|line| line.len() as u64).sum();
        file.set_len(bytes)?;
        let state = RunState::fold(records);
        Ok(Self {
            dossier,
            file,
            marker,
            hash: lines.iter().fold(Sha256::new(), |hash, line| hash.chain_update(line)),
            started: Instant::now(),
            earlier_ms: state.elapsed_ms,
            state,
            seq: records.len() as u64,
            prev: lines.last().map(|line| link(line)).unwrap_or_default(),
            bytes,
        })
    }

    pub fn dossier(&self) -> &Dossier {
        &self.dossier
    }

    pub fn state(&self) -> &RunState {
        &self.state
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn append(&mut self, event: Event) -> io::Result<Record> {
        let (record, line) = self.next_line(event)?;
        self.write_line(&line)?;
        self.state.apply(&record);
        Ok(record)
    }

    /// The record that `event` would be, and its line with the newline.
    pub(super) fn next_line(&self, event: Event) -> io::Result<(Record, Vec<u8>)> {
        let record = Record {
            event,
            seq: self.seq,
            at: Timestamp::now(),
            ms: self.earlier_ms.saturating_add(self.started.elapsed().as_millis() as u64),
            prev: self.prev.clone(),
        };
        let mut line = serde_json::to_vec(&record)?;
        line.push(b'\n');
        Ok((record, line))
    }

    pub(super) fn write_line(&mut self, line: &[u8]) -> io::Result<()> {
        if let Err(error) = self.file.write_all(line) {
            // On a full disk part of the line may be there, and would spoil the next one.
            _ = self.file.set_len(self.bytes);
            return Err(about(&self.dossier.dir().join(JOURNAL))(error));
        }
        self.hash.update(line);
        self.prev = link(line);
        self.seq += 1;
        self.bytes += line.len() as u64;
        Ok(())
    }
}

/// What the line after this one holds in `prev`.
pub(super) fn link(line: &[u8]) -> String {
    text::sha256(line.strip_suffix(b"\n").unwrap_or(line))
}

impl Dossier {
    /// What was fixed when the run started, from the journal's first line alone.
    pub fn setup(&self) -> io::Result<Setup> {
        let mut line = Vec::new();
        BufReader::new(disk::open(&self.dir().join(JOURNAL))?).read_until(b'\n', &mut line)?;
        match serde_json::from_slice::<Record>(&line)?.event {
            Event::RunStarted(setup) => Ok(*setup),
            _ => Err(io::Error::other("the journal does not begin with the run's start")),
        }
    }

    /// Keeps one version of a file, and returns its hash.
    pub fn store_blob(&self, bytes: &[u8]) -> io::Result<String> {
        let sha256 = text::sha256(bytes);
        let path = self.dir().join(BLOBS).join(&sha256);
        let stored = File::create_new(&path)
            .and_then(|mut file| file.write_all(bytes).inspect_err(|_| _ = fs::remove_file(&path)));
        match stored {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(about(&path)(error)),
            _ => Ok(sha256),
        }
    }
}

/// The reading end of a journal.
pub struct Follower {
    path: PathBuf,
    file: File,
    /// The start of a line that is still being written.
    partial: Vec<u8>,
    lines: u64,
}

impl Follower {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = disk::open(path).map_err(about(path))?;
        Ok(Self { path: path.to_owned(), file, partial: Vec::new(), lines: 0 })
    }

    /// The records completed since the last call.
    pub fn read_new(&mut self) -> io::Result<Vec<Record>> {
        self.file.read_to_end(&mut self.partial).map_err(about(&self.path))?;
        let whole = memchr::memrchr(b'\n', &self.partial).map_or(0, |end| end + 1);
        let rest = self.partial.split_off(whole);
        let complete = std::mem::replace(&mut self.partial, rest);
        let lines = complete.split_inclusive(|&byte| byte == b'\n');
        lines.map(|line| self.parse(line).map_err(about(&self.path))).collect()
    }

    fn parse(&mut self, line: &[u8]) -> io::Result<Record> {
        self.lines += 1;
        let record: Record = serde_json::from_slice(line).map_err(|error| {
            io::Error::other(format!("line {} is damaged ({error})", self.lines))
        })?;
        if let Event::RunStarted(setup) = &record.event {
            versioned::check(setup.format, FORMAT)?;
        }
        Ok(record)
    }
}

const REASON: &str = "Patch Desk was killed, or ran out of disk, before this run ended.";

/// Seals the dossier, or removes one in which nothing was recorded. No host may be writing it.
pub(super) fn seal_abandoned(dossier: &Dossier, marker: PathBuf) -> io::Result<()> {
    let written = match disk::read(&dossier.dir().join(JOURNAL)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        written => written?,
    };
    let lines = written.split_inclusive(|&byte| byte == b'\n');
    let lines: Vec<&[u8]> = lines.filter(|line| line.ends_with(b"\n")).collect();
    let last = lines.last().and_then(|line| serde_json::from_slice::<Record>(line).ok());
    if last.is_some_and(|record| matches!(record.event, Event::DeskCompleted(_))) {
        return fs::remove_file(marker);
    }
    let records = sound_start(dossier, &lines)?;
    if records.is_empty() {
        if dossier.dir().exists() {
            fs::remove_dir_all(dossier.dir())?;
        }
        return fs::remove_file(marker);
    }
    let (kept, dropped) = lines.split_at(records.len());
    fs::create_dir_all(dossier.dir().join(BLOBS))?;
    let mut journal = Journal::resume(dossier.clone(), marker, kept, &records)?;
    let mut verdict = Verdict::stopped(Status::Aborted, REASON);
    if !dropped.is_empty() {
        let lines = words::count(dropped.len(), "line");
        verdict.limits.push(format!("The journal's last {lines}: a crash damaged the record."));
        verdict.limit_kinds.push("journal-damaged".to_owned());
    }
    // An earlier attempt may have got this far, and a run that was stopped knows its own reason.
    if journal.state().verdict.as_ref().is_none_or(|verdict| verdict.status != Status::Aborted) {
        journal.append(Event::Verdict(Box::new(verdict)))?;
    }
    journal.seal().map(drop)
}

/// The records before the first that a power cut spoilt, or whose files it lost.
fn sound_start(dossier: &Dossier, lines: &[&[u8]]) -> io::Result<Vec<Record>> {
    let (mut records, mut prev) = (Vec::new(), String::new());
    for line in lines {
        let Ok(record) = serde_json::from_slice::<Record>(line) else { break };
        if let Event::RunStarted(setup) = &record.event {
            versioned::check(setup.format, FORMAT)?;
        }
        if record.prev != prev {
            break;
        }
        prev = link(line);
        records.push(record);
    }
    while let Some(index) = last_unbacked(dossier, &records) {
        records.truncate(index);
    }
    Ok(records)
}

/// Only the latest patch and submission count: sealing deletes the files of earlier ones.
fn last_unbacked(dossier: &Dossier, records: &[Record]) -> Option<usize> {
    let patch = records.iter().rposition(|record| matches!(record.event, Event::PatchFrozen(_)));
    let claim = records.iter().rposition(|record| matches!(record.event, Event::Submitted { .. }));
    patch.into_iter().chain(claim).filter(|&index| !is_backed(dossier, &records[index].event)).max()
}

/// Whether the files that an event names are in the dossier.
fn is_backed(dossier: &Dossier, event: &Event) -> bool {
    let stored = |sha256: &String| dossier.blob(sha256).is_ok();
    match event {
        Event::PatchFrozen(patch) => {
            disk::sha256(&dossier.dir().join(PATCH)).is_ok_and(|hash| hash == patch.digest)
                && patch.blobs().all(|blob| stored(&blob.sha256))
        }
        Event::Submitted { citations, .. } => {
            citations.iter().filter_map(|cited| cited.sha256.as_ref()).all(stored)
        }
        _ => true,
    }
}
