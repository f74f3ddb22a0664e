//! Following a dossier that other processes write, without polling.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::post::{News, Post};
use crate::dossier::{self, Dossier, Store};
use crate::protocol::{Decision, Event, HunkProof};
use crate::review::Notes;

/// Keeps one message from holding the keys up.
const RECORDS_A_MESSAGE: usize = 2000;

/// What a dossier holds besides its journal.
#[derive(Default)]
pub struct Annex {
    pub proofs: Vec<HunkProof>,
    pub decision: Option<Decision>,
    pub notes: Notes,
    /// What is altered, missing or unreadable.
    pub problems: Vec<String>,
}

pub enum Change {
    Path(PathBuf),
    /// Anything may have changed.
    Unknown,
    Closed,
}

/// Tells a watching thread to look again, and ends it when dropped.
pub struct Watch(Sender<Change>);

impl Watch {
    pub fn new() -> (Self, Sender<Change>, Receiver<Change>) {
        let (sender, changes) = mpsc::channel();
        (Self(sender.clone()), sender, changes)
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

/// Reports `run.json` as changed once the run's host has finished or died.
pub fn await_host(dossier: &Dossier, store: &Store, changes: Sender<Change>) {
    let (dir, store) = (dossier.dir().to_owned(), store.clone());
    std::thread::spawn(move || {
        // The host holds this lock for as long as it lives.
        _ = File::open(dir.join(dossier::JOURNAL)).and_then(|journal| journal.lock_shared());
        store.recover();
        _ = changes.send(Change::Path(dir.join(dossier::RUN)));
    });
}

/// Posts the dossier's annex whenever it changes; with `store`, its records too.
pub fn follow(dossier: &Dossier, store: Option<&Store>, post: &Post) -> Watch {
    let (watch, sender, changes) = Watch::new();
    let (dossier, store) = (dossier.clone(), store.cloned());
    post.spawn(move |post| {
        if let Err(error) = relay(&dossier, store.as_ref(), post, sender, &changes) {
            post.tell(&dossier, News::Broken(error.to_string()));
        }
    });
    watch
}

fn relay(
    dossier: &Dossier,
    store: Option<&Store>,
    post: &Post,
    sender: Sender<Change>,
    changes: &Receiver<Change>,
) -> io::Result<()> {
    let mut watcher = watcher(sender.clone());
    if let Some(watcher) = &mut watcher {
        _ = watcher.watch(dossier.dir(), RecursiveMode::Recursive);
    }
    let mut journal = store.map(|_| dossier.follow()).transpose()?;
    let mut unawaited = store;
    let (mut seal, mut annex_changed) = (None, true);
    loop {
        let was_live = dossier.is_live();
        if let Some(follower) = &mut journal {
            let records = follower.read_new()?;
            if records.iter().any(|record| matches!(record.event, Event::DeskCompleted(_))) {
                (journal, annex_changed) = (None, true);
            }
            let mut records = records.into_iter().peekable();
            while records.peek().is_some() {
                post.tell(
                    dossier,
                    News::Records(records.by_ref().take(RECORDS_A_MESSAGE).collect()),
                );
            }
        }
        if journal.is_some() {
            match unawaited.take() {
                Some(store) => await_host(dossier, store, sender.clone()),
                None if !was_live
                    && annex_changed
                    && !dossier.dir().join(dossier::RUN).exists() =>
                {
                    let cut = "This run's journal stops short, and nothing is writing it.";
                    post.tell(dossier, News::Broken(cut.to_owned()));
                }
                None => {}
            }
        }
        if std::mem::take(&mut annex_changed) {
            if journal.is_none() && seal.is_none() {
                seal = Some(dossier.check_seal().iter().map(ToString::to_string).collect());
            }
            let annex = read_annex(dossier, seal.clone().unwrap_or_default());
            post.tell(dossier, News::Annex(Box::new(annex)));
        }
        for change in changes.recv().into_iter().chain(changes.try_iter()) {
            let name = match &change {
                Change::Closed => return Ok(()),
                Change::Path(path) => path.file_name().and_then(|name| name.to_str()),
                Change::Unknown => None,
            };
            annex_changed |= journal.is_none() || name != Some(dossier::JOURNAL);
            if !matches!(name, Some(dossier::NOTES | dossier::PROOF | dossier::DECISIONS)) {
                seal = None;
            }
        }
    }
}

fn read_annex(dossier: &Dossier, mut problems: Vec<String>) -> Annex {
    fn or_note<T: Default>(read: io::Result<T>, problems: &mut Vec<String>) -> T {
        read.map_err(|error| problems.push(error.to_string())).unwrap_or_default()
    }
    let proofs = or_note(dossier.proofs(), &mut problems);
    let decision = or_note(dossier.decisions(), &mut problems).pop();
    let notes = or_note(Notes::load(dossier), &mut problems);
    Annex { proofs, decision, notes, problems }
}
