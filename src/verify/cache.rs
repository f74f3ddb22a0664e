//! Keeps observations, so that a later round need not repeat an experiment.
//!
//! An observation is filed under its experiment and under all else that could change it: this
//! program, the sandbox, the environment, the toolchains and the installed dependencies. Each lasts
//! a day. No check can write the folder, since a check writes only its own copy.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::task::block_in_place;

use super::experiment::{Experiment, Observation, TreeDigest};
use crate::change::workspace::Workspace;
use crate::config::Settings;
use crate::ecosystem;
use crate::protocol::Exit;
use crate::sandbox::{self, Sandbox};
use crate::secret;
use crate::util::text::{self, words::listed};
use crate::util::{durable, par_map};

const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const LARGEST: usize = 16 << 20;
const MOST_TESTS: usize = 50_000;
/// With more installed files than this in one place, it is too costly to know that none changed.
const MOST_FILES: usize = 400_000;

pub struct Cache {
    folder: PathBuf,
    /// The digest of everything but the experiment and the installed files.
    circumstances: String,
    /// The digest of those files, which an entry starts with. It takes a while, so only an entry that
    /// is read or written waits for it. `None` turns the cache off.
    installed: Arc<OnceLock<Option<String>>>,
    /// What this run has stored, each with the tree that it is about.
    stored: Mutex<Vec<(TreeDigest, PathBuf)>>,
}

impl Cache {
    /// Gives `None` where a result could depend on what cannot be known, such as the network.
    pub fn open(
        parent: &Path,
        workspace: &Workspace,
        sandbox: &Sandbox,
        settings: &Settings,
    ) -> Option<Self> {
        let (description, toolchains, chosen) = sandbox.contents()?;
        let everything =
            workspace.ignored_places().into_iter().chain(chosen).chain([sandbox::binary().ok()?]);
        let places = Vec::from_iter(
            everything
                .map(|place| (place, true))
                .chain(toolchains.into_iter().map(|place| (place, false))),
        );
        let (installed, started) = (Arc::new(OnceLock::new()), Timestamp::now());
        let result = Arc::clone(&installed);
        let look = move || {
            let states = par_map(&places, |(place, in_full)| state_of(place, *in_full, started));
            _ = result.set(states.into_iter().collect::<Option<String>>().map(text::sha256));
        };
        std::thread::Builder::new().spawn(look).ok()?;
        let Workspace { root, info, .. } = workspace;
        let hidden = settings.acceptance_files.patterns();
        let circumstances = text::sha256(format!(
            "{description} {root:?} {:?} {:?} {hidden:?}",
            info.revision, info.hidden
        ));
        let folder = parent.join("observations");
        durable::private_folder(&folder).ok()?;
        Some(Self { folder, circumstances, installed, stored: Mutex::default() })
    }

    fn installed(&self) -> Option<&[u8]> {
        block_in_place(|| self.installed.wait().as_deref().map(str::as_bytes))
    }

    fn path(&self, experiment: &Experiment) -> PathBuf {
        self.folder.join(text::sha256(format!("{} {}", self.circumstances, experiment.digest())))
    }

    /// `time` is the limit under which the experiment would run now.
    pub fn get(&self, experiment: &Experiment, time: Duration) -> Option<Observation> {
        let path = Some(self.path(experiment)).filter(|path| !has_expired(path))?;
        let entry = fs::read(path).ok()?;
        let observation: Observation =
            serde_json::from_slice(entry.strip_prefix(self.installed()?)?).ok()?;
        let holds = (observation.exit == Exit::Timeout) == (observation.duration >= time);
        holds.then(|| Observation { experiment: experiment.clone(), ..observation })
    }

    /// Only a mutant's hang is worth keeping among the runs that did not end by themselves.
    pub fn put(&self, observation: &Observation) {
        let is_hang =
            observation.exit == Exit::Timeout && observation.experiment.instrumentation.is_some();
        if observation.exit.code().is_none() && !is_hang
            || observation.cannot_start.is_some()
            || observation.report.tests.len() > MOST_TESTS
        {
            return;
        }
        let mut masked = observation.clone();
        masked
            .report
            .tests
            .iter_mut()
            .for_each(|test| test.output = secret::mask(&test.output).into_owned());
        let json = serde_json::to_string(&masked).unwrap_or_default();
        let path = self.path(&observation.experiment);
        if json.len() <= LARGEST
            && secret::mask(&json) == json
            && let Some(installed) = self.installed()
            && durable::replace(&path, |file| {
                file.write_all(&[installed, json.as_bytes()].concat())
            })
            .is_ok()
        {
            self.stored.lock().push((observation.experiment.tree.clone(), path));
        }
    }

    /// Forgets what this run stored of each tree that is `in_doubt`, and what has expired.
    pub fn close(&self, in_doubt: impl Fn(&TreeDigest) -> bool) {
        let stored = self.stored.lock();
        let doubtful =
            stored.iter().filter(|(tree, _)| in_doubt(tree)).map(|(_, path)| path.clone());
        let all =
            fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let expired = all.filter(|path| !stored.is_empty() && has_expired(path));
        doubtful.chain(expired).for_each(|path| _ = fs::remove_file(path));
    }
}

fn has_expired(path: &Path) -> bool {
    let age =
        path.metadata().and_then(|meta| meta.modified()).ok().and_then(|time| time.elapsed().ok());
    age.is_none_or(|age| age > LIFETIME)
}

/// A digest that changes when a file at or below `top` does. Unless it is wanted `in_full`, only the
/// top levels and the ways to installed packages are looked at, as installers change those.
/// `None` if anything has changed since the checks `started`, as they may have seen it either way.
fn state_of(top: &Path, in_full: bool, started: Timestamp) -> Option<String> {
    let folders = &ecosystem::all().workspace;
    let is_cache = |name: &str| {
        folders.package_caches.contains(name)
            || folders.always_ignored.contains(&format!("{name}/"))
    };
    let holds_packages = |name: &str| listed("site-packages dist-packages node_modules gems", name);
    let leads_to_packages = |name: &str| {
        let is_version =
            name.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
        is_version
            || holds_packages(name)
            || name.starts_with("python")
            || listed("bin lib lib64 local ruby envs versions installs", name)
    };
    // Each entry comes with how many more levels below it are looked at in any case.
    let (mut digest, mut count) = (Sha256::new(), 0);
    let mut pending = vec![(top.to_owned(), if in_full { usize::MAX } else { 2 })];
    while let Some((path, levels)) = pending.pop() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(meta) = path.symlink_metadata().ok().filter(|_| !is_cache(&name)) else {
            continue;
        };
        count += 1;
        (count <= MOST_FILES).then_some(())?;
        digest.update(path.as_os_str().as_encoded_bytes());
        // What is built there is rebuilt as needed, but a test may run a program at its top.
        let levels = if folders.builds.contains(&name) { levels.min(2) } else { levels };
        let levels = levels.max(if holds_packages(&name) {
            2
        } else {
            usize::from(leads_to_packages(&name))
        });
        let changed = Timestamp::new(meta.ctime(), meta.ctime_nsec() as i32).ok()?;
        if (levels > 0 || !meta.is_dir()) && (started..=Timestamp::now()).contains(&changed) {
            return None;
        } else if !meta.is_dir() {
            let meta = path.metadata().unwrap_or(meta);
            digest.update(format!(" {} {} {}\0", meta.len(), meta.ctime(), meta.ctime_nsec()));
        }
        if levels > 0 && (path == top || !path.is_symlink()) {
            let mut entries = Vec::from_iter(
                fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()),
            );
            entries.sort();
            pending.extend(entries.into_iter().map(|entry| (entry, levels - 1)));
        }
    }
    Some(text::hex(&digest.finalize()))
}
