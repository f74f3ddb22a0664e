//! Reads the store for the inbox, newest first, and again wherever it changes. It gives each line
//! of work one row, and orders the rows by how much they want attention.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender};

use itertools::Itertools;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use crate::change::workspace::Unmerged;
use crate::console::sender::{Message, UiSender};
use crate::console::watch::{self, Change, Watch};
use crate::console::widgets::List;
use crate::dossier::{self, Dossier, Stage, Store, Summary};
use crate::protocol::RunKind;
use crate::review::{self, Unreviewed};

/// The tabs. A row is in the first, and in one other if it is live, waits or is decided.
pub const STAGES: [&str; 4] = ["All", "Live", "Waiting", "Decided"];

pub struct Entry {
    pub dossier: Dossier,
    pub summary: Result<Box<Summary>, String>,
    /// In lower case, for the filter.
    words: String,
}

impl Entry {
    fn new(dossier: Dossier, summary: Result<Box<Summary>, String>) -> Self {
        let words = match &summary {
            Ok(it) => {
                let status = it.status.map_or("", |status| status.name());
                let origin = it.branch.iter().chain(&it.authors).chain(&it.messages).join(" ");
                format!("{} {} {} {status} {} {origin}", it.run, it.title, it.repo, stage_name(it))
            }
            Err(_) => format!("{} damaged", dossier.id()),
        };
        Self { dossier, summary, words: words.to_lowercase() }
    }

    fn is_live(&self) -> bool {
        self.summary.as_ref().is_ok_and(|summary| summary.stage() == Stage::Live)
    }

    /// Its tab, which is also its rank.
    fn stage(&self) -> usize {
        match self.summary.as_ref().map(|summary| summary.stage()) {
            Ok(Stage::Live) => 1,
            Ok(Stage::Awaiting) => 2,
            Ok(Stage::Decided(_)) => 3,
            Ok(Stage::Ended) | Err(_) => STAGES.len(),
        }
    }
}

pub fn stage_name(summary: &Summary) -> &'static str {
    summary.standing().unwrap_or(match summary.stage() {
        Stage::Live => "live",
        Stage::Awaiting if summary.sent_back == Some(true) => "returned",
        Stage::Awaiting => "waiting",
        _ if summary.kind == RunKind::Trial => "trial",
        _ if summary.kind == RunKind::Demo => "demo",
        _ => "ended",
    })
}

#[derive(Clone)]
pub enum Shown {
    /// The newest round of a line of work, and its earlier ones, newest first.
    Line(Rc<Entry>, Vec<Rc<Entry>>),
    /// An earlier round, under its line.
    Round(Rc<Entry>),
    /// Changes that no run has judged, and the rounds that they follow, newest first.
    Unreviewed(Rc<Unmerged>, Vec<Rc<Entry>>),
}

impl Shown {
    pub fn entry(&self) -> Option<&Rc<Entry>> {
        match self {
            Self::Line(entry, _) | Self::Round(entry) => Some(entry),
            Self::Unreviewed(..) => None,
        }
    }

    /// The earlier rounds that are inside this row.
    pub fn earlier(&self) -> &[Rc<Entry>] {
        match self {
            Self::Line(_, earlier) | Self::Unreviewed(_, earlier) => earlier,
            Self::Round(_) => &[],
        }
    }

    fn rounds(&self) -> impl Iterator<Item = &Rc<Entry>> {
        self.entry().into_iter().chain(self.earlier())
    }

    /// The name of its line of work, if there are earlier rounds to show.
    fn line_with_rounds(&self) -> Option<&str> {
        Some(self.earlier().first()?.summary.as_ref().ok()?.line_of_work())
    }

    /// Whether both stand for one run, one line of work or one place.
    fn is(&self, held: &Self) -> bool {
        let is_same = |one: &Rc<Entry>, other: &Rc<Entry>| one.dossier == other.dossier;
        match (self, held) {
            (Self::Round(one), Self::Round(other)) => is_same(one, other),
            (Self::Round(_), _) | (_, Self::Round(_)) => false,
            (Self::Unreviewed(one, _), Self::Unreviewed(other, _)) => {
                (&one.root, &one.branch) == (&other.root, &other.branch)
            }
            _ => held.rounds().next().is_some_and(|held| self.rounds().any(|it| is_same(it, held))),
        }
    }

    /// Changes that nobody has judged come right after those that wait.
    fn rank(&self) -> (usize, bool) {
        self.entry().map_or((2, true), |entry| (entry.stage(), false))
    }

    /// A line that waits for a decision still does so when it has new changes.
    fn is_on(&self, tab: usize) -> bool {
        let stage = self.rounds().next().map(|newest| newest.stage());
        tab == 0 || stage == Some(tab) && self.rank().0 == tab
    }

    fn has_all(&self, words: &[&str]) -> bool {
        let has = |text: &str| words.iter().all(|word| text.contains(word));
        let Self::Unreviewed(work, _) = self else { return self.rounds().any(|it| has(&it.words)) };
        let said = work.commit.iter().flat_map(|commit| [&commit.author, &commit.message]);
        let earlier = self.rounds().map(|round| &round.words);
        let said = work.branch.iter().chain(said).chain(earlier).join(" ");
        has(&format!("not judged {} {said}", work.root.display()).to_lowercase())
    }
}

#[derive(Default)]
pub struct Inbox {
    /// By the name of the folder, which sorts by age.
    all: BTreeMap<OsString, Rc<Entry>>,
    unreviewed: Vec<Unreviewed>,
    /// The first round of each line whose earlier rounds have rows of their own.
    opened: BTreeSet<String>,
    pub shown: Vec<Shown>,
    pub list: List,
    /// How many rows that pass the filter each tab has.
    pub counts: [usize; STAGES.len()],
    pub stage: usize,
    pub filter: String,
    /// `None` until every run has been read.
    pub complete: Option<Result<(), String>>,
}

impl Inbox {
    pub fn has_runs(&self) -> bool {
        !self.all.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.unreviewed.is_empty()
    }

    pub fn selected(&self) -> Option<&Shown> {
        self.shown.get(self.list.cursor(self.shown.len())?)
    }

    /// Returns whether an agent has just stopped, and left a round for a person.
    pub fn update(&mut self, listings: Vec<Listing>) -> bool {
        let is_ready = |entry: &Entry| {
            entry
                .summary
                .as_ref()
                .is_ok_and(|it| it.stage() == Stage::Awaiting && it.sent_back == Some(false))
        };
        let mut rings = false;
        let name = |dossier: &Dossier| dossier.dir().file_name().unwrap_or_default().to_owned();
        // At the top the cursor stays at the top; anywhere else it stays with its row.
        let held = self.selected().filter(|_| self.list.cursor(2) != Some(0)).cloned();
        for listing in listings {
            match listing {
                Listing::Row(dossier, summary) => {
                    let entry = Rc::new(Entry::new(dossier, summary));
                    let before = self.all.insert(name(&entry.dossier), entry.clone());
                    rings |= self.complete.is_some()
                        && is_ready(&entry)
                        && !before.is_some_and(|it| is_ready(&it));
                }
                Listing::Removed(dossier) => _ = self.all.remove(&name(&dossier)),
                Listing::Unreviewed(found) => self.unreviewed = found,
                Listing::Complete(outcome) => self.complete = Some(outcome),
            }
        }
        self.arrange();
        if let Some(index) = held.and_then(|held| self.shown.iter().position(|row| row.is(&held))) {
            self.list.select(index);
        }
        rings
    }

    pub fn narrow(&mut self, stage: usize, filter: &str) {
        (self.stage, self.filter) = (stage % STAGES.len(), filter.trim().to_owned());
        self.arrange();
        self.list.select(0);
    }

    /// Shows the earlier rounds of the selected line of work, or hides them.
    pub fn toggle_rounds(&mut self) -> Option<()> {
        let cursor = self.list.cursor(self.shown.len())?;
        let line = self.shown[..=cursor].iter().rposition(|row| !matches!(row, Shown::Round(_)))?;
        let first = self.shown[line].line_with_rounds()?.to_owned();
        if !self.opened.remove(&first) {
            self.opened.insert(first);
        }
        self.arrange();
        self.list.select(line);
        Some(())
    }

    fn arrange(&mut self) {
        let (mut rows, mut lines) = (Vec::new(), HashMap::new());
        for entry in self.all.values().rev() {
            let summary = entry.summary.as_ref().ok();
            match summary.and_then(|it| lines.get(it.line_of_work())).map(|row| &mut rows[*row]) {
                Some(Shown::Line(_, earlier)) => earlier.push(entry.clone()),
                _ => {
                    let first = summary.and_then(|summary| summary.first_round.as_deref());
                    lines.extend(first.map(|first| (first, rows.len())));
                    rows.push(Shown::Line(entry.clone(), Vec::new()));
                }
            }
        }
        self.add_unreviewed(&mut rows);
        let filter = self.filter.to_lowercase();
        let words = Vec::from_iter(filter.split_whitespace());
        rows.retain(|row| row.has_all(&words));
        self.counts = std::array::from_fn(|tab| rows.iter().filter(|row| row.is_on(tab)).count());
        rows.retain(|row| row.is_on(self.stage));
        rows.sort_by_key(Shown::rank);
        let with_rounds = |row: Shown| {
            let is_open = row.line_with_rounds().is_some_and(|first| self.opened.contains(first));
            let inside = if is_open { row.earlier().to_vec() } else { Vec::new() };
            [row].into_iter().chain(inside.into_iter().map(Shown::Round))
        };
        self.shown = rows.into_iter().flat_map(with_rounds).collect();
    }

    /// New changes take the place of the line of work that they go on with, unless that is live.
    fn add_unreviewed(&self, rows: &mut Vec<Shown>) {
        for Unreviewed { work, follows } in &self.unreviewed {
            let is_followed = |row: &Shown| {
                let pair = row.entry().filter(|newest| !newest.is_live()).zip(follows.as_ref());
                pair.is_some_and(|(newest, run)| newest.dossier.folder() == run.folder())
            };
            let line = rows.iter().position(is_followed).map(|at| rows.remove(at));
            let earlier = line.iter().flat_map(Shown::rounds).cloned().collect();
            rows.push(Shown::Unreviewed(Rc::new(work.clone()), earlier));
        }
    }
}

/// A screenful, so that the first rows wait for no others.
const FIRST_BATCH: usize = 64;
const LARGEST_BATCH: usize = 1024;
/// Watches are a scarce resource, so only this many old undecided runs get one.
const MOST_WATCHED: usize = 256;

pub enum Listing {
    /// An error says how the dossier is damaged.
    Row(Dossier, Result<Box<Summary>, String>),
    Removed(Dossier),
    /// The worktrees and branches of the user's repository whose changes no run has judged.
    Unreviewed(Vec<Unreviewed>),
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

pub fn start_scan(store: &Store, sender: &UiSender) -> Watch {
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
            None | Some(dossier::RUN | dossier::DECISIONS | dossier::PATCH | dossier::HOOK) => true,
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
