//! Takes a scan while nothing else changes the working tree.
//!
//! A `git checkout` writes the files, then the index and then `HEAD`. A scan in the middle of that
//! would take the whole checkout for the patch, so it is taken again.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use color_eyre::eyre::{Result, bail};

use super::copy::changed;
use super::git::Git;
use super::sides::Version;
use super::{Change, FirstFiles, Repo, Scan, Selection};
use crate::protocol::{Target, Work};
use crate::util::text;

const PATIENCE: Duration = Duration::from_secs(5);
const LEAST_TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(100);
/// How long git may take from writing the index to moving `HEAD`.
const SETTLING: Duration = Duration::from_millis(300);

/// Gets the first files of a change between two commits, before the working tree is scanned.
#[derive(Clone, Copy)]
pub struct BeforeScan<'a> {
    pub wants: &'a dyn Fn(&Work) -> bool,
    pub show: &'a dyn Fn(FirstFiles, &Work),
}

impl Repo {
    /// As [`Self::scan`], of a tree that stood still. With no `selection`, the scan has no change.
    pub fn scan_when_still(
        mut self,
        selection: Option<&Selection>,
        skip: &[PathBuf],
        scratch: &[PathBuf],
        mut before_scan: Option<BeforeScan<'_>>,
    ) -> Result<Scan> {
        if let Some(Target::PullRequest { number, remote, .. }) = selection.map(|it| &it.target) {
            self.fetch_pull_request(*number, remote.as_deref(), scratch)?;
        }
        let deadline = Instant::now() + PATIENCE;
        let mut tries = 0;
        loop {
            tries += 1;
            let why = match self.git.as_ref().and_then(held_lock) {
                Some(lock) => format!(
                    "git holds {}. If no git command is running, delete that file",
                    lock.display()
                ),
                None => {
                    let (before, started) = (self.git.as_ref().map(stamps), SystemTime::now());
                    let change =
                        selection.map_or(Ok(Change::NONE), |it| self.resolve_selection(it))?;
                    let scan =
                        self.scan_selection(selection, &change, skip, scratch, before_scan.take());
                    let has_moved = self
                        .git
                        .as_ref()
                        .zip(before)
                        .is_some_and(|(git, before)| has_moved(git, before));
                    match scan.as_ref().ok().and_then(|scan| scan.written_since(started)) {
                        _ if has_moved => "git keeps changing it. Wait for that to end".to_owned(),
                        Some(path) => format!(
                            "`{path}` keeps being written. Wait for that to end, or have git ignore the file"
                        ),
                        None => {
                            return scan.map_err(|error| change.explain(self.git.as_ref(), error));
                        }
                    }
                }
            };
            if tries >= LEAST_TRIES && Instant::now() > deadline {
                bail!("the working tree is changing, so no patch can be read from it: {why}");
            }
            sleep(PAUSE);
            if let Some(Git { root, pull, .. }) = self.git.take() {
                self.git = Git::discover(&root)?;
                self.git.iter_mut().for_each(|git| git.pull.clone_from(&pull));
            }
        }
    }

    fn scan_selection(
        &self,
        selection: Option<&Selection>,
        change: &Change,
        skip: &[PathBuf],
        scratch: &[PathBuf],
        before_scan: Option<BeforeScan<'_>>,
    ) -> Result<Scan> {
        let describe = |selection: &Selection| self.describe(&selection.target, change);
        let work = LazyLock::new(|| selection.map(describe).unwrap_or_default());
        let some_paths = selection.filter(|it| !it.paths.is_empty());
        let scan = std::thread::scope(|scope| {
            scope.spawn(|| LazyLock::force(&work));
            if let Some(BeforeScan { wants, show }) = before_scan.filter(|_| some_paths.is_none())
                && let Some(first) = self.first_files(change, || wants(&work))
            {
                show(first, &work);
            }
            self.clone().scan(change, skip, scratch)
        });
        let mut scan = Scan { work: work.clone(), ..scan? };
        if let Some(selection) = some_paths {
            scan.keep_only(&selection.paths)?;
        }
        Ok(scan)
    }
}

impl Scan {
    /// A file of the patch that was written at or after `time`.
    fn written_since(&self, time: SystemTime) -> Option<&str> {
        let is_fresh = |path: &&str| {
            let meta = self.repo.root.join(text::text_to_path(path)).symlink_metadata();
            meta.is_ok_and(|meta| (time..=SystemTime::now()).contains(&changed(&meta)))
        };
        let edits = self.edits.iter().filter(|_| self.change.head == Version::WorkingTree);
        edits.map(|edit| edit.path.as_str()).find(is_fresh)
    }
}

/// The lock that git holds while it changes the tree. In a hook, that is the caller's own.
fn held_lock(git: &Git) -> Option<PathBuf> {
    let is_in_hook = std::env::var_os("GIT_INDEX_FILE").is_some();
    Some(git.dir.join("index.lock")).filter(|lock| !is_in_hook && lock.exists())
}

type Stamps = [Option<(u64, SystemTime)>; 2];

/// Git replaces the index and `HEAD` whenever it writes them.
fn stamps(git: &Git) -> Stamps {
    let stamp = |file: &Path| file.metadata().ok().map(|meta| (meta.ino(), changed(&meta)));
    ["index", "HEAD"].map(|name| stamp(&git.dir.join(name)))
}

fn has_moved(git: &Git, before: Stamps) -> bool {
    let latest = stamps(git).into_iter().flatten().map(|(_, time)| time).max();
    if let Some(settled) = latest.map(|time| time + SETTLING).filter(|time| *time > git.opened) {
        // Between its last two steps, a checkout looks like changes that were staged just now.
        if !git.succeeds(&["diff", "--cached", "--quiet", "--no-ext-diff"]) {
            sleep(settled.duration_since(SystemTime::now()).unwrap_or_default().min(SETTLING));
        }
        if git.line(&["rev-parse", "--verify", "--quiet", "HEAD"]).ok() != git.head {
            return true;
        }
    }
    held_lock(git).is_some() || stamps(git) != before
}
