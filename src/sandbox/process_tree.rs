//! Reads from `/proc` which processes descend from which. Without `/proc` it finds none.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A process or thread, from `/proc/PID/stat`.
pub(super) struct ProcessInfo {
    pub parent: i32,
    #[cfg(target_os = "linux")]
    pub group: i32,
}

pub(super) fn process_info(pid: i32) -> Option<ProcessInfo> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before it can hold anything.
    let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let mut fields = after_name.split_whitespace().skip(1).map(|field| field.parse().ok());
    Some(ProcessInfo {
        parent: fields.next()??,
        #[cfg(target_os = "linux")]
        group: fields.next()??,
    })
}

/// The entries of a folder of `/proc` that are numbers.
pub(super) fn numbered(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Every process below `root`, or a few more than `most` of them.
pub(super) fn descendants(root: i32, most: usize) -> BTreeSet<i32> {
    let mut by_parent: BTreeMap<i32, Vec<i32>> = BTreeMap::new();
    let listed = Path::new("/proc/thread-self/children").exists();
    if !listed {
        for (pid, info) in numbered("/proc").filter_map(|pid| Some((pid, process_info(pid)?))) {
            by_parent.entry(info.parent).or_default().push(pid);
        }
    }
    let (mut found, mut pending) = (BTreeSet::new(), vec![root]);
    while let Some(pid) = pending.pop().filter(|_| found.len() <= most) {
        let below = if listed { children(pid) } else { by_parent.remove(&pid).unwrap_or_default() };
        pending.extend(below.into_iter().filter(|&child| found.insert(child)));
    }
    found
}

fn children(pid: i32) -> Vec<i32> {
    let lists = numbered(&format!("/proc/{pid}/task")).filter_map(|thread| {
        fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).ok()
    });
    lists.collect::<String>().split_whitespace().filter_map(|child| child.parse().ok()).collect()
}
