//! Gets per-test results from whatever runners a command reaches. See `docs/reference/runners.md`.
//!
//! [`prepare`] puts the hooks of every ecosystem in the command's environment. A runner that meets
//! one writes a file named `report-NUMBER-RUNNER` in the exchange folder, which the host and the
//! check share. [`Plan::read`] then asks each ecosystem for its results. If none has any, it looks
//! for JUnit or TAP.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rustix::fs::{Mode, OFlags};

use super::collect::{Collector, Window};
pub use super::diagnose::{
    diagnose, hint, install_package, is_refused_connection, lacks_file, names_file, needs_secret,
};
use super::format::{Results, junit, records, tap};
use super::hooks::Hooks;
use super::{Env, REGISTRY, all, diagnose::uninstalled, failure, signature};
use crate::protocol::{Exit, Failure, Files, TestResult};
use crate::util::text::{self, words};

const REPORT_BYTES: u64 = 256 << 20;
/// How much of the head and the tail of an output is searched for why the command failed.
const EXPLAINING_BYTES: usize = 16 << 10;
/// A failure with more output than this is never taken for the same as another.
const COMPARED_BYTES: usize = 8 << 20;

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
    pub env: &'a Env,
    /// Empty for all tests. Otherwise the runner may leave out any other file of tests.
    pub only: &'a [TestResult],
    pub purpose: Purpose,
    /// Whether the command may have more steps, which a failing test must not keep from running.
    pub goes_on: bool,
    /// Whether the view mixes old files with new ones. The runner may then leave out linting.
    pub is_mixed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The results are evidence, so the runner is left as the project set it up.
    Evidence,
    /// The same, but the runner may run no more than the very tests that are named.
    Rerun,
    /// The tests run with probes or a mutant. The runner may also leave out coverage and linting.
    Marking { stops_early: bool },
}

impl Job<'_> {
    /// A file of the view, by its path from the working folder.
    pub(super) fn text(&self, name: &str) -> Option<String> {
        let bytes = self.files.read(Path::new(self.dir).join(name).to_str()?)?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// What to execute for a [`Job`].
#[derive(Default)]
pub struct Plan {
    /// Its program must be looked up on the `PATH` in `env`.
    pub argv: Vec<String>,
    /// To be set over [`Job::env`].
    pub env: Vec<(String, String)>,
    pub(super) exchange: PathBuf,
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

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
    /// The line that says which threshold of coverage is missed.
    pub missed_threshold: Option<String>,
    /// A runner with failing tests exited as if it had none, so that the command went on.
    pub went_on: bool,
    /// Each file of tests loads every module afresh.
    pub isolates_files: bool,
}

/// Writes the hooks into the exchange folder, and says how to run the command with them.
pub fn prepare(job: &Job<'_>) -> io::Result<Plan> {
    let (argv, env) = Hooks::install(job)?;
    let manifests = all().files.requirements.iter().filter_map(|name| job.text(name));
    Ok(Plan {
        argv,
        env: env.into_iter().collect(),
        exchange: job.exchange.to_owned(),
        dir: job.dir.to_owned(),
        manifests: manifests.collect::<Vec<_>>().join("\n"),
        made: Timestamp::now(),
    })
}

impl Plan {
    /// Whether a runner has kept its failure from the command's exit code.
    pub fn went_on(&self) -> bool {
        self.exchange.join("went-on").symlink_metadata().is_ok()
    }

    pub fn read(&self, ran: &Ran<'_>) -> Report {
        let reports = Reports::list(&self.exchange);
        let written = ran.written.iter().map(|(name, path)| (name, path));
        let files = reports.0.iter().map(|(_, runner, path)| (runner, path)).chain(written);
        let is_large =
            |path: &Path| path.symlink_metadata().is_ok_and(|it| it.len() > REPORT_BYTES);
        if let Some((name, _)) = files.into_iter().find(|(_, path)| is_large(path)) {
            let limit = words::size(REPORT_BYTES);
            let problem = format!(
                "The report of `{name}` is larger than the limit of {limit}; run fewer tests at once."
            );
            return Report {
                runner: Some(name.clone()),
                incomplete: Some(problem),
                ..Report::default()
            };
        }
        let mut results = Vec::new();
        for runner in &all().hooks.runners {
            let name = runner.split(' ').next().unwrap_or_default();
            results.extend(reports.of(name).map(|text| records::parse(runner, &text)));
        }
        results.extend(REGISTRY.iter().flat_map(|ecosystem| ecosystem.read(&reports, ran)));
        // Beside a known runner, what only looks like results is the output of its tests.
        if results.is_empty() {
            results = ran.read_unknown_runner();
        }

        let window = Window::new(self.made, Timestamp::now(), &TimeZone::system());
        let collector = Collector::new(ran.root, &self.dir, window);
        let mut report = collector.report(results);
        let failed = !ran.exit.success();
        report.build_failed |=
            failed && report.runner.is_none() && failure::shows_build_error(ran.output);
        if failed || report.incomplete.is_some() {
            let explaining = text::clip(ran.output, EXPLAINING_BYTES);
            report.failure = failure::of_command(&explaining);
            report.missed_threshold = failure::missed_threshold(&explaining);
            let is_whole = report.runner.is_none() && ran.output.len() <= COMPARED_BYTES;
            report.failure.signature =
                is_whole.then(|| signature::of_command(&collector.unrooted(ran.output)));
        }
        report.went_on = self.went_on();
        Report { uninstalled: uninstalled(ran, &report, &self.manifests), ..report }
    }
}

impl Ran<'_> {
    /// The path and the text of each written file whose path is `wanted`.
    pub(super) fn files(&self, wanted: fn(&str) -> bool) -> impl Iterator<Item = (&str, String)> {
        let mut files: Vec<_> = self.written.iter().filter(|(name, _)| wanted(name)).collect();
        files.sort();
        files
            .into_iter()
            .map(|(name, path)| (name.as_str(), read_untrusted(path).unwrap_or_default()))
    }

    fn read_unknown_runner(&self) -> Vec<Results> {
        let written = |wanted| self.files(wanted);
        let readers: [&dyn Fn() -> Vec<Results>; 4] = [
            &|| {
                written(|name| name.ends_with(".xml"))
                    .flat_map(|(name, text)| junit::parse(name, &text))
                    .collect()
            },
            &|| {
                written(|name| name.ends_with(".tap"))
                    .flat_map(|(name, text)| tap::parse(name, &text))
                    .collect()
            },
            &|| tap::parse("", self.output),
            &|| junit::parse_printed(self.output).into_iter().collect(),
        ];
        readers.iter().map(|read| read()).find(|results| !results.is_empty()).unwrap_or_default()
    }
}

/// The reports that hooks left in the exchange folder, each with its number and its runner.
pub(super) struct Reports(Vec<(u32, String, PathBuf)>);

impl Reports {
    fn list(exchange: &Path) -> Self {
        let entries = fs::read_dir(exchange).into_iter().flatten().flatten();
        let reports = entries.filter_map(|entry| {
            let name = entry.file_name();
            let (number, runner) = name.to_str()?.strip_prefix("report-")?.split_once('-')?;
            Some((number.parse().ok()?, runner.to_owned(), entry.path()))
        });
        let mut reports: Vec<_> = reports.collect();
        reports.sort();
        Self(reports)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The text of each report of this runner, in the order that they were started.
    pub fn of(&self, runner: &str) -> impl Iterator<Item = String> {
        let own = self.0.iter().filter(move |(_, name, _)| name == runner);
        own.map(|(_, _, path)| read_untrusted(path).unwrap_or_default())
    }
}

/// Reads a regular file that a check could have made. A link is not followed, and a pipe is not
/// waited for.
pub fn read_untrusted(path: &Path) -> Option<String> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    if !file.metadata().ok()?.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    file.take(REPORT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
