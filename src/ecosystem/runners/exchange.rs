//! Reading what a check left behind. Code under test could have put anything there.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::collect::Runner;

const REPORT_LIMIT: u64 = 256 << 20;

/// The files named `report-NUMBER-RUNNER`, each runner's in the order that it started them.
pub fn reports(exchange: &Path) -> Vec<(Runner, PathBuf)> {
    let mut reports: Vec<_> = (fs::read_dir(exchange).into_iter().flatten().flatten())
        .filter_map(|entry| {
            let name = entry.file_name();
            let (number, runner) = name.to_str()?.strip_prefix("report-")?.split_once('-')?;
            Some((Runner::hooked(runner)?, number.parse::<u32>().ok()?, entry.path()))
        })
        .collect();
    reports.sort();
    reports.into_iter().map(|(runner, _, path)| (runner, path)).collect()
}

/// The text of a regular file. A link is not followed, and a pipe is not waited for.
pub fn read(path: &Path) -> Option<String> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    if !file.metadata().ok()?.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    file.take(REPORT_LIMIT).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
