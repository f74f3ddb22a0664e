//! Bounds the memory, processes and disk of a whole process tree.
//!
//! The host measures them, several times a second. Control groups are closed to most users, and a
//! limit on address space breaks Node, Go and sanitizers, which reserve far more than they use.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::process_tree;
use super::spec::{Mount, Spec};
use crate::config::SandboxSettings;
use crate::protocol::Tier;
use crate::util::text::words::size;

const PROCESSES: u64 = 8192;
const DISK: u64 = 64 << 30;
const RESIDENT: &[&str] = &["RssAnon:", "RssShmem:", "VmSwap:"];
const SHARED_OUT: &[&str] = &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"];
const INTERVAL: Duration = Duration::from_millis(100);
/// Files are counted at least this often, and sooner when the file system fills.
const RECOUNT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize, derive_more::Display)]
#[display("{} of memory, {processes} processes and {} of files", size(*memory), size(*disk))]
pub struct Limits {
    pub memory: u64,
    /// Threads count too.
    pub processes: u64,
    pub disk: u64,
}

impl Limits {
    /// What the settings leave open is set by what this machine can spare.
    pub fn new(settings: &SandboxSettings, scratch: &Path) -> Self {
        let installed = fs::read_to_string("/proc/meminfo").ok();
        let installed = installed.and_then(|text| field(&text, "MemTotal:"));
        Self {
            memory: settings.memory.or(installed.map(|kib| kib * 1024 / 4 * 3)).unwrap_or(u64::MAX),
            processes: settings.processes.unwrap_or(PROCESSES),
            disk: settings
                .disk
                .unwrap_or(free(scratch).map_or(DISK, |free| DISK.min(free / 10 * 9))),
        }
    }
}

/// Measures one supervisor's tree.
pub(super) struct Watch {
    supervisor: i32,
    limits: Limits,
    /// The supervisor's own folder, and then the others that the command can write.
    folders: Vec<PathBuf>,
    started: SystemTime,
    /// The most that can have been written: the last count, and all that has filled since.
    written: u64,
    free: u64,
    free_at_start: u64,
    next_count: Instant,
}

impl Watch {
    /// `started` is before the supervisor's start. Only the Linux tiers have limits.
    pub fn new(spec: &Spec, supervisor: Option<u32>, started: SystemTime) -> Option<Self> {
        let writable = spec.mounts.iter().filter_map(|mount| match mount {
            Mount::Writable { at: folder } | Mount::Overlay { upper: folder, .. } => Some(folder),
            _ => None,
        });
        let others = writable.filter(|folder| !folder.starts_with(&spec.scratch));
        let free = free(&spec.scratch).unwrap_or(0);
        matches!(spec.tier, Tier::Namespaces | Tier::Landlock).then_some(Self {
            supervisor: supervisor?.try_into().ok()?,
            limits: spec.limits,
            folders: [&spec.scratch].into_iter().chain(others).cloned().collect(),
            started,
            written: 0,
            free,
            free_at_start: free,
            next_count: Instant::now() + RECOUNT,
        })
    }

    /// Returns only when a limit is passed, with words that say which.
    pub async fn passed(mut watch: Option<Self>) -> String {
        let mut pause = INTERVAL;
        while let Some(mut held) = watch {
            tokio::time::sleep(pause).await;
            let began = Instant::now();
            match tokio::task::spawn_blocking(move || (held.look(), held)).await {
                Ok((Some(passed), _)) => return passed,
                looked => watch = looked.ok().map(|(_, held)| held),
            }
            pause = (began.elapsed() * 10).clamp(INTERVAL, INTERVAL * 5);
        }
        std::future::pending().await
    }

    fn look(&mut self) -> Option<String> {
        let Limits { memory, processes, disk } = self.limits;
        let tree =
            process_tree::descendants(self.supervisor, processes.try_into().unwrap_or(usize::MAX));
        let status: Vec<String> = tree.iter().filter_map(|pid| read_proc(*pid, "status")).collect();
        let (what, key) = if total(&status, &["Threads:"]).max(tree.len() as u64) > processes {
            (format!("ran more than {processes} processes and threads"), "processes")
        } else if total(&status, RESIDENT) * 1024 > memory && unshared_memory(&tree) > memory {
            (format!("used more than {} of memory", size(memory)), "memory")
        } else if self.disk(&tree) > disk {
            (format!("wrote more than {} of files", size(disk)), "disk")
        } else {
            return None;
        };
        Some(format!("it {what}. To allow more, raise `{key}` under [sandbox] in your config"))
    }

    fn disk(&mut self, tree: &BTreeSet<i32>) -> u64 {
        let free = self.folders.first().and_then(|folder| free(folder)).unwrap_or(self.free);
        self.written += std::mem::replace(&mut self.free, free).saturating_sub(free);
        let began = Instant::now();
        if self.written > self.limits.disk || began >= self.next_count {
            self.written = self.count(tree);
            self.next_count = Instant::now() + RECOUNT.max(began.elapsed() * 20);
        }
        self.written
    }

    /// The space in files that changed since the start, and in deleted ones that are still open.
    fn count(&self, tree: &BTreeSet<i32>) -> u64 {
        let since = self.started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let since = (since.as_secs() as i64, i64::from(since.subsec_nanos()));
        let (mut seen, mut bytes, mut hidden) = (HashSet::new(), 0, 0);
        let mut add = |meta: &Metadata| {
            if (meta.ctime(), meta.ctime_nsec()) >= since && seen.insert((meta.dev(), meta.ino())) {
                // An empty file takes an inode, and those run out too.
                bytes += (meta.blocks() * 512).max(512);
            }
        };
        let mut pending = self.folders.clone();
        while let Some(folder) = pending.pop() {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            for (entry, meta) in
                entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
            {
                add(&meta);
                if !meta.is_dir() || self.is_overlay_work(&entry) {
                    continue;
                }
                if meta.mode() & 0o500 != 0o500 || entry.as_os_str().len() > 3800 {
                    // What it holds cannot be counted, so all that the disk has lost stands in.
                    hidden = self.free_at_start.saturating_sub(self.free);
                }
                pending.push(entry);
            }
        }
        let open = tree.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")));
        let open = open.flatten().flatten().filter_map(|link| link.path().metadata().ok());
        open.filter(|meta| meta.is_file() && meta.nlink() == 0).for_each(|meta| add(&meta));
        bytes.max(hidden)
    }

    fn is_overlay_work(&self, folder: &Path) -> bool {
        folder.parent() == self.folders.first().map(PathBuf::as_path)
            && folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"work-"))
    }
}

/// Slower than the resident size, but it counts once the pages that forked processes share.
fn unshared_memory(tree: &BTreeSet<i32>) -> u64 {
    let sum = |pid, file, names| Some(total(&[read_proc(pid, file)?], names));
    let of =
        |&pid: &i32| sum(pid, "smaps_rollup", SHARED_OUT).or_else(|| sum(pid, "status", RESIDENT));
    tree.iter().filter_map(of).sum::<u64>() * 1024
}

fn read_proc(pid: i32, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).ok()?).into_owned())
}

fn total(texts: &[String], names: &[&str]) -> u64 {
    texts.iter().flat_map(|text| names.iter().filter_map(|name| field(text, name))).sum()
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

fn free(folder: &Path) -> Option<u64> {
    let space = folder.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok())?;
    // A file system in memory with no size of its own reports none.
    (space.f_blocks > 0).then(|| space.f_bavail.saturating_mul(space.f_frsize))
}
