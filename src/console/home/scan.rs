//! Reads the store for the inbox, newest first, and again wherever it changes.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use crate::console::sender::{Message, UiSender};
use crate::console::watch::{self, Change, Watch};
use crate::dossier::{self, Dossier, Stage, Store, Summary};
use crate::review;

/// A screenful, so that the first rows wait for no others.
const FIRST_BATCH: usize = 64;
const LARGEST_BATCH: usize = 1024;
/// Watches are a scarce resource, so only this many old undecided runs get one.
const MOST_WATCHED: usize = 256;

pub enum Listing {
    /// An error says how the dossier is damaged.
    Row(Dossier, Result<Box<Summary>, String>),
    Removed(Dossier),
    /// Every run has been read once; or why the store could not be.
    Complete(Result<(), String>),
}

struct Scanner {
    store: Store,
    runs: PathBuf,
    watcher: Option<RecommendedWatcher>,
    transmitter: Sender<Change>,
    /// The watched folders, and whether each has given a row with a title.
    watched: HashMap<PathBuf, bool>,
    /// The runs that were live, and whether the host of each has gone since.
    awaited: HashMap<PathBuf, bool>,
    /// The folder of each working tree's newest run, the only one worth a search of git's history.
    newest: HashMap<String, PathBuf>,
}

pub fn start(store: &Store, sender: &UiSender) -> Watch {
    let (watch, transmitter, changes) = Watch::new();
    let store = store.clone();
    sender.spawn(move |sender| {
        let scanned = store.runs_dir().map(Path::to_owned).and_then(|runs| {
            // A watcher may report paths with their links resolved.
            let (watcher, runs) = (watch::watcher(transmitter.clone()), runs.canonicalize()?);
            let (watched, awaited, newest) = Default::default();
            Scanner { store, runs, watcher, transmitter, watched, awaited, newest }
                .run(&changes, sender)
        });
        if let Err(error) = scanned {
            sender.send(Message::Inbox(vec![Listing::Complete(Err(error.to_string()))]));
        }
    });
    watch
}

impl Scanner {
    fn run(mut self, changes: &Receiver<Change>, sender: &UiSender) -> std::io::Result<()> {
        if let Some(watcher) = &mut self.watcher {
            _ = watcher.watch(&self.runs, RecursiveMode::NonRecursive);
        }
        let root = self.store.runs_dir()?.to_owned();
        let (mut unread, mut batch) = (self.store.list()?.into_iter(), FIRST_BATCH);
        let mut complete = false;
        loop {
            let mut listings: Vec<Listing> =
                unread.by_ref().take(batch).map(|dossier| self.read(dossier, false)).collect();
            batch = (batch * 2).min(LARGEST_BATCH);
            let idle = complete && listings.is_empty();
            if unread.len() == 0 && !std::mem::replace(&mut complete, true) {
                listings.push(Listing::Complete(Ok(())));
            }
            let mut changed = BTreeSet::new();
            for change in
                idle.then(|| changes.recv().ok()).flatten().into_iter().chain(changes.try_iter())
            {
                match change {
                    Change::Closed => return Ok(()),
                    Change::Unknown => unread = self.store.list()?.into_iter(),
                    Change::HostGone(dir) => {
                        self.awaited.insert(dir.clone(), true);
                        changed.insert(dir);
                    }
                    Change::Path(path) => changed.extend(self.affected(&root, &path)),
                }
            }
            listings.extend(changed.into_iter().map(|dir| self.read(Dossier::at(dir), true)));
            if !listings.is_empty() {
                sender.send(Message::Inbox(listings));
            }
        }
    }

    /// The folder of the run whose row a change to `path` can alter.
    fn affected(&self, root: &Path, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix(&self.runs).or_else(|_| path.strip_prefix(root)).ok()?;
        let dir = root.join(inside.iter().next()?);
        let matters = match inside.iter().nth(1).and_then(OsStr::to_str) {
            None | Some(dossier::RUN | dossier::DECISIONS | dossier::PATCH) => true,
            Some(_) => self.watched.get(&dir) == Some(&false),
        };
        matters.then_some(dir)
    }

    fn read(&mut self, dossier: Dossier, changed: bool) -> Listing {
        let dir = dossier.dir().to_owned();
        if !dir.is_dir() {
            self.watched.remove(&dir);
            return Listing::Removed(dossier);
        }
        let mut summary = dossier.summary();
        let stage = summary.as_ref().ok().map(Summary::stage);
        let wanted = changed
            || stage == Some(Stage::Live)
            || (self.watched.len() < MOST_WATCHED && matches!(stage, None | Some(Stage::Awaiting)));
        if wanted && !self.watched.contains_key(&dir) {
            self.watcher
                .iter_mut()
                .for_each(|watcher| _ = watcher.watch(&dir, RecursiveMode::NonRecursive));
            self.watched.insert(dir.clone(), false);
            // It may have changed just before the watch began.
            summary = dossier.summary();
        }
        let started = summary.as_ref().ok().filter(|summary| summary.started.is_some());
        self.watched.entry(dir.clone()).and_modify(|titled| *titled = started.is_some());
        if summary.as_ref().is_ok_and(|summary| summary.stage() == Stage::Live) {
            match self.awaited.get(&dir) {
                Some(true) if !dossier.is_live() => {
                    return Listing::Row(dossier, Err(watch::CUT_SHORT.to_owned()));
                }
                None if started.is_some() || !changed => {
                    self.awaited.insert(dir, false);
                    watch::await_host(&dossier, &self.store, self.transmitter.clone());
                }
                _ => {}
            }
        }
        let summary = summary.map(|summary| {
            let newest = self.newest.entry(summary.repo.clone()).or_default();
            *newest = dossier.dir().max(newest).to_owned();
            review::with_presence(&dossier, summary, newest == dossier.dir())
        });
        Listing::Row(dossier, summary.map(Box::new).map_err(|error| error.to_string()))
    }
}
