//! Per-test results from whatever runners a command reaches. See `docs/runners.md`.
//!
//! [`prepare`] puts hooks in the environment, where they travel through any wrapper. A runner that
//! meets one opens a report in the exchange folder, and takes the hooks out for its own children.

mod cargo;
mod collect;
mod diagnose;
mod exchange;
mod go;
mod hooks;
mod junit;
mod nextest;
mod records;
mod tap;
mod tape;
#[cfg(test)]
mod tests;
mod volatile;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::failure;
use crate::change::Files;
use crate::protocol::{Exit, Failure, TestResult};
use crate::util::text;
use collect::{Collector, Runner};
pub use diagnose::{diagnose, hint};
use volatile::Window;

/// A check that is about to run.
pub struct Job<'a> {
    /// A configured string arrives as `["sh", "-c", STRING]`.
    pub argv: &'a [String],
    /// The working folder, relative to the repository root.
    pub dir: &'a str,
    /// The view's files.
    pub files: &'a dyn Files,
    /// An empty, writable folder outside the repository, at the same path inside the sandbox.
    /// It must allow execution.
    pub exchange: &'a Path,
    /// The check's environment, with `PATH`.
    pub env: &'a BTreeMap<String, String>,
    /// Empty for all tests. Otherwise a rerun, which may leave out any other test.
    pub only: &'a [TestResult],
}

impl Job<'_> {
    /// A file of the view, by its path from the working folder.
    fn text(&self, name: &str) -> Option<String> {
        let bytes = self.files.read(Path::new(self.dir).join(name).to_str()?)?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// What to execute for a [`Job`].
pub struct Plan {
    /// Its program must be looked up on the `PATH` in `env`.
    pub argv: Vec<String>,
    /// To be set over [`Job::env`].
    pub env: Vec<(String, String)>,
    exchange: PathBuf,
    dir: String,
    /// The text of the project's manifests, in which its dependencies are named.
    manifests: String,
    made: Timestamp,
}

/// A check that has ended.
pub struct Ran<'a> {
    pub exit: &'a Exit,
    /// Standard output and error through one pipe, after `text::clean_log`.
    pub output: &'a str,
    /// The repository root as the check saw it.
    pub root: &'a Path,
    /// The `*.xml` and `*.tap` files that this check wrote in the repository: the relative path,
    /// and where to read it.
    pub written: &'a [(String, PathBuf)],
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// `None` for an unknown runner, which leaves only the exit code.
    pub runner: Option<String>,
    /// Ids are unique. A file that could not be loaded is one `Outcome::Error` entry whose id is
    /// the file.
    pub tests: Vec<TestResult>,
    /// A compile, import or collection error kept some or all tests from running.
    pub build_failed: bool,
    /// Why results are missing or in doubt, in one sentence. Failures in `tests` still happened.
    pub incomplete: Option<String>,
    /// A package that a manifest names, and for want of which no test could run.
    pub uninstalled: Option<String>,
    /// What the output as a whole says went wrong, if the command failed or was cut short.
    pub failure: Failure,
}

/// How much of the head and the tail of an output is searched for why the command failed.
const EXPLAINING_BYTES: usize = 16 << 10;

/// Writes the hooks into the exchange folder, and says how to run the command with them.
pub fn prepare(job: &Job<'_>) -> io::Result<Plan> {
    Ok(Plan {
        env: hooks::install(job)?,
        argv: hooks::keep_python_path(job),
        exchange: job.exchange.to_owned(),
        dir: job.dir.to_owned(),
        manifests: diagnose::manifests(job),
        made: Timestamp::now(),
    })
}

impl Plan {
    pub fn read(&self, ran: &Ran<'_>) -> Report {
        let window = Window::new(self.made, Timestamp::now(), &TimeZone::system());
        let mut found = Collector::new(ran.root, &self.dir, window);
        let reports = exchange::reports(&self.exchange);
        let started = |runner| reports.iter().filter(|(other, _)| *other == runner).count();
        for (runner, path) in &reports {
            let text = exchange::read(path).unwrap_or_default();
            match runner {
                Runner::Cargo | Runner::Nextest => {}
                Runner::Go => go::read(&text, ran.output, &mut found),
                Runner::Tape => tap::read_tape(&text, &mut found),
                _ => records::read(*runner, &text, &mut found),
            }
        }
        if started(Runner::Pytest) == 0
            && let Some(text) = exchange::read(&self.exchange.join(hooks::PYTEST_JUNIT))
        {
            junit::read_pytest(&text, &mut found);
            if ran.output.contains("! stopping after ") || ran.output.contains("outcomes.Exit: ") {
                found.incomplete(Runner::Pytest, "stopped before it had run every test");
            }
        }

        // Beside a hooked runner, what only looks like results is the output of its tests.
        let (cargo, nextest) = (started(Runner::Cargo), started(Runner::Nextest));
        if cargo + nextest > 0 || found.is_empty() {
            let rest = nextest::read(ran.output, nextest, &mut found);
            cargo::read(&rest, cargo, &mut found);
        }
        if found.is_empty() {
            read_written(ran, "xml", junit::read, &mut found);
        }
        if found.is_empty() {
            read_written(ran, "tap", tap::read, &mut found);
        }
        if found.is_empty() {
            tap::read("", ran.output, &mut found);
        }
        if found.is_empty() {
            junit::read_printed(ran.output, &mut found);
        }
        if found.is_empty() && !ran.exit.success() && failure::shows_build_error(ran.output) {
            found.build_failed();
        }
        let mut report = found.finish();
        if !ran.exit.success() || report.incomplete.is_some() {
            report.failure = failure::of_command(&text::clip(ran.output, EXPLAINING_BYTES));
        }
        Report { uninstalled: diagnose::uninstalled(ran, &report, &self.manifests), ..report }
    }
}

fn read_written(
    ran: &Ran<'_>,
    extension: &str,
    read: fn(&str, &str, &mut Collector),
    found: &mut Collector,
) {
    let mut files: Vec<_> = ran.written.iter().collect();
    files.retain(|(name, _)| Path::new(name).extension().is_some_and(|end| end == extension));
    files.sort();
    for (name, path) in files {
        read(name, &exchange::read(path).unwrap_or_default(), found);
    }
}
