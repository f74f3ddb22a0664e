//! Seals the journal of a host that died as an `aborted` dossier, keeping its sound lines.

use std::path::PathBuf;
use std::{fs, io};

use super::FORMAT;
use super::journal::link;
use super::{BLOBS, Dossier, JOURNAL, Journal, PATCH, disk};
use crate::protocol::{Event, Record, Status, Verdict};
use crate::util::text::{self, words};
use crate::util::versioned;

const REASON: &str = "Patch Desk was killed, or ran out of disk, before this run ended.";

/// Seals the dossier, or removes one in which nothing was recorded. No host may be writing it.
pub(super) fn seal_abandoned(dossier: &Dossier, marker: PathBuf) -> io::Result<()> {
    let written = match disk::read(&dossier.dir().join(JOURNAL)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        written => written?,
    };
    let lines: Vec<&[u8]> = written
        .split_inclusive(|&byte| byte == b'\n')
        .filter(|line| line.ends_with(b"\n"))
        .collect();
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
            let mut blobs = patch.files.iter().flat_map(|file| file.old.iter().chain(&file.new));
            dossier.read(PATCH).is_ok_and(|bytes| text::sha256(bytes) == patch.digest)
                && blobs.all(|blob| stored(&blob.sha256))
        }
        Event::Submitted { citations, .. } => {
            citations.iter().filter_map(|cited| cited.sha256.as_ref()).all(stored)
        }
        _ => true,
    }
}
