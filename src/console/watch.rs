//! Follows a dossier that other processes write, without polling.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::sender::{RunUpdate, UiSender};
use crate::dossier::{self, Dossier, Store};
use crate::protocol::{Decision, Event, HunkProof, Presence};
use crate::review::{self, Notes};

/// Keeps one message from holding the keys up.
const RECORDS_A_MESSAGE: usize = 2000;

pub const CUT_SHORT: &str = "The journal stops short, and nothing is writing it.";

/// What a dossier holds besides its journal.
#[derive(Default)]
pub struct SideFiles {
    /// Only a dossier that was judged by the `fix-only` rules has any.
    pub proofs: Vec<HunkProof>,
    pub decision: Option<Decision>,
    pub applied: bool,
    pub presence: Option<Presence>,
    pub notes: Notes,
    /// What is altered, missing or unreadable.
    pub problems: Vec<String>,
}

pub enum Change {
    Path(PathBuf),
    /// No process writes the journal in this folder any more.
    HostGone(PathBuf),
    /// Anything may have changed.
    Unknown,
    Closed,
}

/// Tells a watching thread to look again, and ends it when dropped.
pub struct Watch(Sender<Change>);

impl Watch {
    pub fn new() -> (Self, Sender<Change>, Receiver<Change>) {
        let (transmitter, changes) = mpsc::channel();
        (Self(transmitter.clone()), transmitter, changes)
    }

    pub fn look_at(&self, path: PathBuf) {
        _ = self.0.send(Change::Path(path));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        _ = self.0.send(Change::Closed);
    }
}

/// `None` if the system has no watcher to spare. The end of a run is noticed even then.
pub fn watcher(changes: Sender<Change>) -> Option<RecommendedWatcher> {
    let forward = move |event: notify::Result<notify::Event>| match event {
        Ok(event) if event.need_rescan() => _ = changes.send(Change::Unknown),
        // Reading a file is an event too, and would never let the reader rest.
        Ok(event) if !event.kind.is_access() => {
            event.paths.into_iter().for_each(|path| _ = changes.send(Change::Path(path)));
        }
        _ => {}
    };
    notify::recommended_watcher(forward).ok()
}

/// Reports when the run's host has finished or died, and seals what a dead one left.
pub fn await_host(dossier: &Dossier, store: &Store, changes: Sender<Change>) {
    let (dir, store) = (dossier.dir().to_owned(), store.clone());
    std::thread::spawn(move || {
        // The host holds this lock for as long as it lives.
        _ = File::open(dir.join(dossier::JOURNAL)).and_then(|journal| journal.lock_shared());
        // Another reader's glance at the lock can make one attempt fail.
        for pause in [0, 20, 200] {
            if !dir.join(dossier::MANIFEST).exists() || pause == 0 {
                std::thread::sleep(Duration::from_millis(pause));
                store.recover();
            }
        }
        _ = changes.send(Change::HostGone(dir));
    });
}

/// Posts the dossier's annex whenever it changes; with `store`, its records too.
pub fn follow(dossier: &Dossier, store: Option<&Store>, sender: &UiSender) -> Watch {
    let (watch, transmitter, changes) = Watch::new();
    let (dossier, store) = (dossier.clone(), store.cloned());
    sender.spawn(move |sender| {
        if let Err(error) = relay(&dossier, store.as_ref(), sender, transmitter, &changes) {
            sender.tell(&dossier, RunUpdate::Broken(error.to_string()));
        }
    });
    watch
}

fn relay(
    dossier: &Dossier,
    store: Option<&Store>,
    sender: &UiSender,
    transmitter: Sender<Change>,
    changes: &Receiver<Change>,
) -> io::Result<()> {
    let mut watcher = watcher(transmitter.clone());
    if let Some(watcher) = &mut watcher {
        _ = watcher.watch(dossier.dir(), RecursiveMode::Recursive);
    }
    let mut journal = store.map(|_| dossier.follow()).transpose()?;
    let mut unawaited = store;
    let (mut seal, mut annex_changed, mut host_gone) = (None, true, false);
    loop {
        let abandoned = std::mem::take(&mut host_gone) && !dossier.is_live();
        if let Some(follower) = &mut journal {
            let records = follower.read_new()?;
            if records.iter().any(|record| matches!(record.event, Event::DeskCompleted(_))) {
                (journal, annex_changed) = (None, true);
            }
            let mut records = records.into_iter().peekable();
            while records.peek().is_some() {
                sender.tell(
                    dossier,
                    RunUpdate::Records(records.by_ref().take(RECORDS_A_MESSAGE).collect()),
                );
            }
        }
        if let Some(store) = unawaited.take().filter(|_| journal.is_some()) {
            await_host(dossier, store, transmitter.clone());
        } else if abandoned && journal.is_some() {
            sender.tell(dossier, RunUpdate::Broken(CUT_SHORT.to_owned()));
        }
        if std::mem::take(&mut annex_changed) {
            if journal.is_none() && seal.is_none() {
                seal = Some(dossier.check_seal().iter().map(ToString::to_string).collect());
            }
            let side_files = read_annex(dossier, seal.clone().unwrap_or_default());
            sender.tell(dossier, RunUpdate::SideFiles(Box::new(side_files)));
        }
        for change in changes.recv().into_iter().chain(changes.try_iter()) {
            let name = match &change {
                Change::Closed => return Ok(()),
                Change::Path(path) => path.file_name().and_then(|name| name.to_str()),
                Change::HostGone(_) | Change::Unknown => None,
            };
            host_gone |= matches!(change, Change::HostGone(_));
            annex_changed |= journal.is_none() || name != Some(dossier::JOURNAL);
            if !matches!(name, Some(dossier::NOTES | dossier::DECISIONS | dossier::APPLIED)) {
                seal = None;
            }
        }
    }
}

fn read_annex(dossier: &Dossier, mut problems: Vec<String>) -> SideFiles {
    fn or_note<T: Default>(read: io::Result<T>, problems: &mut Vec<String>) -> T {
        read.map_err(|error| problems.push(error.to_string())).unwrap_or_default()
    }
    let proofs = or_note(dossier.proofs(), &mut problems);
    let decision = or_note(dossier.decisions(), &mut problems).pop();
    let notes = or_note(Notes::load(dossier), &mut problems);
    let presence = decision.as_ref().and_then(|_| review::presence(dossier));
    SideFiles { proofs, decision, applied: dossier.was_applied(), presence, notes, problems }
}
