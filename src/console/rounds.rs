//! Keeps an open run in touch with the rest of its line of work: what came before it, whether a
//! later round has started, and whether the tree or the branch has moved on. The inbox learns here
//! of the branches and worktrees that nobody has judged. Nothing polls.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use itertools::Itertools;
use notify::{RecursiveMode, Watcher};

use super::context::AppContext;
use super::home::Listing;
use super::sender::{Message, RunUpdate, UiSender};
use super::watch::{self, Change, Watch};
use crate::change::workspace::{Repo, folders_above};
use crate::dossier::Dossier;
use crate::protocol::{Setup, Target};
use crate::review::{self, EarlierDecision, EarlierRound, Moved, Notes, Stored};
use crate::util::text;

/// Saving files comes in bursts, which are waited out.
const LEAST_PAUSE: Duration = Duration::from_millis(300);
/// Watches are a scarce resource. The patch's own folders get theirs first.
const MOST_WATCHED: usize = 2000;
/// A larger patch that was read just now is read again only once a file changes.
const FEW_FILES: usize = 200;

#[derive(Default)]
pub struct Rounds {
    /// Whether the earlier rounds have been read.
    pub are_known: bool,
    /// The round that this one is compared with.
    pub earlier: Option<Arc<EarlierRound>>,
    /// The latest decision on an earlier round.
    pub decision: Option<EarlierDecision>,
    pub rejection: Option<EarlierDecision>,
    pub later: Option<(Dossier, Setup)>,
    pub moved: Option<Moved>,
}

pub enum News {
    Earlier(Option<Arc<EarlierRound>>, Option<EarlierDecision>, Notes),
    Rejection(EarlierDecision),
    Later(Dossier, Box<Setup>),
    Moved(Option<Moved>),
}

impl Rounds {
    /// Returns the notes that the earlier rounds hand on, if the news has those.
    pub fn hear(&mut self, news: News) -> Option<Notes> {
        match news {
            News::Earlier(round, decision, notes) => {
                (self.are_known, self.earlier, self.decision) = (true, round, decision);
                return Some(notes);
            }
            News::Rejection(rejection) => self.rejection = Some(rejection),
            News::Later(dossier, setup) => self.later = Some((dossier, *setup)),
            News::Moved(moved) => self.moved = moved,
        }
        None
    }
}

/// The tree is left alone until the returned watch is told to look, so that checks have the cores.
pub fn follow(run: Stored, setup: Setup, is_hosted: bool, context: &AppContext) -> Watch {
    let (watch, transmitter, changes) = Watch::new();
    let own_folders = context.own_folders.clone();
    context.sender.spawn(move |sender| {
        let follower = Follower { run, setup, own_folders, sender };
        follower.tell_earlier();
        if matches!(changes.recv(), Ok(Change::Path(_))) {
            follower.watch(is_hosted, transmitter, &changes);
        }
    });
    watch
}

/// Lists the changes that no run has judged, and does so again whenever the repository changes.
pub fn follow_repository(context: &AppContext) -> Watch {
    let (watch, transmitter, changes) = Watch::new();
    let (folder, store, own) =
        (context.folder.clone(), context.store.clone(), context.own_folders.clone());
    context.sender.spawn(move |sender| {
        let (mut watcher, mut watched) = (watch::watcher(transmitter), HashSet::new());
        loop {
            let started = Instant::now();
            let new = repository_folders(&folder).into_iter().take(MOST_WATCHED);
            for folder in new.filter(|it| it.is_dir() && watched.insert(it.clone())) {
                watcher
                    .iter_mut()
                    .for_each(|it| _ = it.watch(&folder, RecursiveMode::NonRecursive));
            }
            let found = review::unreviewed(&folder, &store, &own);
            sender.send(Message::Inbox(vec![Listing::Unreviewed(found)]));
            // Agents at work in the worktrees leave this a tenth of one core at most.
            let seen = next_changes(&changes, 9 * started.elapsed(), |_| {});
            if seen.is_none() {
                return;
            }
        }
    });
    watch
}

/// Waits for a burst of changes to pass, and for `rest` at least. `None` once the watch has ended.
fn next_changes(
    changes: &Receiver<Change>,
    rest: Duration,
    mut gather: impl FnMut(Change),
) -> Option<()> {
    let (rested, mut change) = (Instant::now() + rest, Some(changes.recv().ok()?));
    let until = rested.max(Instant::now() + LEAST_PAUSE);
    while let Some(seen) = change {
        match seen {
            Change::Closed => return None,
            seen => gather(seen),
        }
        change = until
            .checked_duration_since(Instant::now())
            .and_then(|it| changes.recv_timeout(it).ok());
    }
    Some(())
}

/// Where a commit, a new worktree or an edit in any worktree shows. Git's own folders come first.
fn repository_folders(folder: &Path) -> Vec<PathBuf> {
    let Ok(repo) = Repo::open(folder) else { return Vec::new() };
    let others = repo.other_worktrees().into_iter().filter_map(|root| Repo::open(&root).ok());
    let trees = Vec::from_iter(others.chain([repo]));
    let of_git = trees.iter().flat_map(|tree| tree.git_folders(None));
    of_git.chain(trees.iter().flat_map(|tree| tree_folders(tree, []))).collect()
}

/// The root, and the folders of these paths and of the tracked files.
fn tree_folders<'a>(repo: &Repo, first: impl IntoIterator<Item = &'a String>) -> Vec<PathBuf> {
    let paths = Vec::from_iter(first.into_iter().cloned().chain(repo.tracked()));
    let above = paths.iter().flat_map(|path| folders_above(path)).unique().take(MOST_WATCHED);
    let below = above.map(|folder| repo.root.join(text::text_to_path(folder)));
    [repo.root.clone()].into_iter().chain(below).collect()
}

struct Follower<'a> {
    run: Stored,
    setup: Setup,
    own_folders: Vec<PathBuf>,
    sender: &'a UiSender,
}

impl Follower<'_> {
    fn tell(&self, news: News) {
        self.sender.tell(&self.run.dossier, RunUpdate::Rounds(Box::new(news)));
    }

    fn tell_earlier(&self) {
        let (run, setup) = (&self.run, &self.setup);
        if !setup.round.earlier.is_empty() {
            let round = EarlierRound::last_seen(run, setup).ok().flatten().map(Arc::new);
            let notes = Notes::load(&run.dossier).unwrap_or_default();
            self.tell(News::Earlier(round, EarlierDecision::latest(&run.dossier, setup), notes));
        }
        if let Some(rejection) = EarlierDecision::rejection_of(run, setup) {
            self.tell(News::Rejection(rejection));
        }
    }

    fn watch(&self, is_hosted: bool, transmitter: Sender<Change>, changes: &Receiver<Change>) {
        let store = self.run.dossier.dir().parent().filter(|_| !self.run.dossier.is_copy());
        let Some(store) = store.and_then(|store| store.canonicalize().ok()) else { return };
        let mut watcher = watch::watcher(transmitter);
        for folder in [store.clone()].into_iter().chain(self.folders()) {
            watcher.iter_mut().for_each(|it| _ = it.watch(&folder, RecursiveMode::NonRecursive));
        }
        let (mut in_store, mut moved) = (true, None);
        let mut in_tree = !is_hosted || self.run.patch.files.len() <= FEW_FILES;
        loop {
            let started = Instant::now();
            if in_store {
                // A run's folder is there before it says whose round it is.
                let own = &self.run.dossier;
                let later = own.siblings().into_iter().take_while(|it| it.folder() > own.folder());
                for folder in
                    later.filter(|it| it.setup().is_err()).map(|it| store.join(it.folder()))
                {
                    watcher
                        .iter_mut()
                        .for_each(|it| _ = it.watch(&folder, RecursiveMode::NonRecursive));
                }
                if let Some((dossier, setup)) = review::later_round(own, &self.setup) {
                    self.tell(News::Later(dossier, Box::new(setup)));
                }
            }
            if in_tree {
                let now = review::has_moved(&self.run, &self.setup, &self.own_folders);
                if std::mem::replace(&mut moved, now) != now {
                    self.tell(News::Moved(now));
                }
            }
            // A tree that never rests gets a fifth of one core at most.
            let rest = 4 * started.elapsed();
            (in_store, in_tree) = (false, false);
            let seen = next_changes(changes, rest, |change| match change {
                Change::Path(path) if path.starts_with(&store) => in_store = true,
                Change::Path(_) => in_tree = true,
                _ => (in_store, in_tree) = (true, true),
            });
            if seen.is_none() {
                return;
            }
        }
    }

    /// The folders in which a change can alter what the run's target stands for.
    fn folders(&self) -> Vec<PathBuf> {
        let (root, work) = (text::text_to_path(&self.setup.repo), &self.setup.work);
        let is_local =
            |it: &&Target| !matches!(it, Target::Patch { .. } | Target::PullRequest { .. });
        let Some(target) = work.target.as_ref().filter(is_local) else { return Vec::new() };
        let Ok(repo) = Repo::open(&root) else { return Vec::new() };
        let mut folders = repo.git_folders(work.branch.as_deref());
        if target.is_in_tree() {
            folders.extend(tree_folders(&repo, self.run.patch.files.iter().map(|file| &file.path)));
        }
        folders
    }
}
