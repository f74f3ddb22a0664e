//! Runs experiments in the sandbox.
//!
//! For each one, the runner makes a throwaway copy of its tree, lets the ecosystems hook the test
//! runners, starts the command, and reads its report. An experiment that is evidence goes into the
//! journal as it runs. The runner decides nothing about the patch.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::experiment::{Command, Experiment, Instrumentation, Observation, TreeDigest};
use super::output::OutputLog;
use crate::change::workspace::{Shown, Stage, Tree, Workspace};
use crate::config::{Globs, Settings, TESTS};
use crate::dossier::Recorder;
use crate::ecosystem::runners::{self, Ran};
use crate::protocol::{
    CheckEnd, CheckRole, CheckStart, Content, Event, Exit, Halt, Level, RunKind, TestResult, View,
};
use crate::sandbox::{Ended, Job, Sandbox};
use crate::secret;
use crate::util::text;

/// Test runners use several cores themselves, so more experiments at once would gain nothing.
const MOST_AT_ONCE: usize = 4;
/// How much output an observation keeps.
pub const OBSERVED_BYTES: usize = 16 << 10;
/// A rerun mostly repeats an earlier check, so the journal keeps only this much of its output,
/// and this many characters of why a test failed.
const RERUN_BYTES: u64 = 1 << 10;
const RERUN_REASON: usize = 200;
/// A disk with less room than this is taken to be the one that a command found full.
const LEAST_ROOM: u64 = 16 << 20;

pub struct CheckRunner<'a> {
    pub workspace: &'a Workspace,
    pub settings: &'a Settings,
    pub sandbox: Sandbox,
    pub recorder: &'a Recorder,
    slots: Semaphore,
    started: AtomicU32,
    trees: Mutex<HashMap<TreeDigest, Tree>>,
    /// What the last run of the tests on each view left behind, so that a rerun need not build.
    builds: Mutex<HashMap<TreeDigest, Stage>>,
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("its view could not be made ({0})")]
    View(io::Error),
    #[error("its hooks could not be written ({0})")]
    Hooks(io::Error),
    #[error("the sandbox could not start ({0})")]
    Start(io::Error),
    #[error("{0}")]
    Sandbox(String),
    #[error("the disk that holds {0} is full; make room there")]
    DiskFull(String),
}

impl<'a> CheckRunner<'a> {
    pub fn new(
        workspace: &'a Workspace,
        settings: &'a Settings,
        sandbox: Sandbox,
        recorder: &'a Recorder,
    ) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let slots =
            Semaphore::new(if sandbox.shares_network() { 1 } else { cores.min(MOST_AT_ONCE) });
        let (started, trees, builds) = Default::default();
        Self { workspace, settings, sandbox, recorder, slots, started, trees, builds }
    }

    /// How many experiments could start now.
    pub fn slots(&self) -> usize {
        self.slots.available_permits().max(1)
    }

    pub fn time_limit(&self) -> Duration {
        Duration::from_millis(self.settings.budgets.check_time_ms)
    }

    /// Makes `tree` one that experiments can name.
    pub fn add_tree(&self, tree: Tree) -> TreeDigest {
        let digest = TreeDigest(block_in_place(|| self.workspace.digest_of(&tree)));
        self.trees.lock().insert(digest.clone(), tree);
        digest
    }

    /// Deletes the build output that was kept for reruns.
    pub fn discard_builds(&self) {
        self.builds.lock().clear();
    }

    /// Runs an experiment as the check of `view`, and of the views that are the `same_as` it, with
    /// all of it in the journal. An error ends the whole run.
    pub async fn run(
        &self,
        experiment: Experiment,
        view: View,
        same_as: &[View],
    ) -> Result<Observation, Halt> {
        let _slot = self.slots.acquire().await;
        let recorder = self.recorder;
        let mut is_second_try = false;
        loop {
            recorder.go_on()?;
            let views = Some((view, same_as));
            let ran = self.attempt(&experiment, views, self.time_limit(), &recorder.cancel).await;
            let (observation, stage) = ran.map_err(|error| {
                recorder.halt(Halt::setup(format!("A check could not be run: {error}")))
            })?;
            recorder.go_on()?;
            if stage.edit_time != self.workspace.edit_time() {
                let changed = "Ignored build output changed in the working tree during a check";
                if !std::mem::replace(&mut is_second_try, true) {
                    recorder.notice(Level::Info, format!("{changed}, so the check runs again."));
                    continue;
                }
                let warning = format!("{changed}, again, and the check may have seen it.");
                recorder.notice(Level::Warning, warning);
            }
            if experiment.command.role == CheckRole::Tests && view != View::Working {
                self.builds.lock().insert(experiment.tree, stage);
            }
            return Ok(observation);
        }
    }

    /// Runs an experiment that is no evidence for the verdict, and stays out of the journal.
    pub async fn run_unrecorded(
        &self,
        experiment: &Experiment,
        time: Duration,
        cancel: &CancellationToken,
    ) -> Result<Observation, RunError> {
        Ok(self.attempt(experiment, None, time, cancel).await?.0)
    }

    /// With `views`, the experiment is recorded as their check.
    async fn attempt(
        &self,
        experiment: &Experiment,
        views: Option<(View, &[View])>,
        time: Duration,
        cancel: &CancellationToken,
    ) -> Result<(Observation, Stage), RunError> {
        let Experiment { command, filter, .. } = experiment;
        let tree = self.tree_of(experiment).map_err(RunError::View)?;
        let stage = self.stage(experiment, &tree, cancel).map_err(RunError::View)?;
        let (mut argv, mut env) = (command.argv.clone(), self.sandbox.env().clone());
        self.workspace.point_at(&stage, &mut argv, &mut env);
        let plan = runners::prepare(&runners::Job {
            argv: &argv,
            dir: &command.dir,
            files: &tree,
            exchange: &stage.exchange,
            env: &env,
            only: filter,
        });
        let plan = plan.map_err(RunError::Hooks)?;
        env.extend(plan.env.iter().cloned());
        let (check, rerun) = (self.started.fetch_add(1, Relaxed) + 1, experiment.repeat > 0);
        let log = views.map(|(view, same_as)| {
            self.recorder.emit(Event::CheckStarted(CheckStart {
                check,
                name: command.name.clone(),
                role: command.role,
                view,
                same_as: same_as.to_vec(),
                command: command.line.clone(),
                argv: plan.argv.clone(),
                rerun,
                experiment: Some(experiment.digest()),
            }));
            let kept = self.settings.budgets.output_bytes;
            OutputLog::new(self.recorder, check, if rerun { kept.min(RERUN_BYTES) } else { kept })
        });
        tracing::debug!(check, tree = experiment.tree.0, argv = ?plan.argv, "experiment starts");
        let started = Instant::now();
        let process = self.sandbox.spawn(Job {
            argv: plan.argv.clone(),
            cwd: stage.root.join(text::text_to_path(&command.dir)).components().collect(),
            env,
            mounts: stage.mounts.clone(),
            scratch: stage.dir.clone(),
        });
        let process = process.map_err(RunError::Start)?;
        let ended = match &log {
            Some(log) => log.during(process.finish(time, cancel, |bytes| log.push(bytes))).await,
            None => process.finish(time, cancel, |_| {}).await,
        };
        let (ended, duration) = (ended.map_err(RunError::Sandbox)?, started.elapsed());
        let observation =
            block_in_place(|| self.observe(experiment, &tree, &plan, &stage, &ended, duration));
        let report = &observation.report;
        tracing::debug!(check, exit = %ended.exit, ?duration, runner = report.runner, tests = report.tests.len(), "experiment ended");
        if let Some(log) = log {
            log.finish(&ended.output, ended.output_bytes);
            self.recorder.emit(Event::CheckFinished(CheckEnd {
                check,
                exit: ended.exit.clone(),
                duration_ms: duration.as_millis() as u64,
                output_bytes: ended.output_bytes,
                runner: report.runner.clone(),
                cached: false,
                tests: if rerun {
                    results_of_rerun(filter, &report.tests)
                } else {
                    report.tests.clone()
                },
            }));
        }
        if !ended.exit.success() && ran_out_of_room(&ended.output, &stage.dir) {
            return Err(RunError::DiskFull(stage.dir.display().to_string()));
        }
        Ok((observation, stage))
    }

    /// The experiment's tree, with its instrumentation.
    fn tree_of(&self, experiment: &Experiment) -> io::Result<Tree> {
        let mut tree =
            self.trees.lock().get(&experiment.tree).cloned().ok_or(io::ErrorKind::NotFound)?;
        if let Instrumentation::Replace { path, with } = &experiment.instrumentation {
            let file =
                with.as_ref().map(|(mode, bytes)| Content { mode: *mode, bytes: bytes[..].into() });
            tree.set(path, file);
        }
        Ok(tree)
    }

    fn stage(
        &self,
        experiment: &Experiment,
        tree: &Tree,
        cancel: &CancellationToken,
    ) -> io::Result<Stage> {
        let (nothing, acceptance) = (Globs::default(), &self.settings.acceptance_files);
        let shown = Shown {
            mounted: self.sandbox.mounts_views(),
            hidden: if experiment.command.role == CheckRole::Acceptance {
                &nothing
            } else {
                acceptance
            },
            history: experiment.sees_history,
        };
        let build = experiment.reuses_build.then(|| self.builds.lock().remove(&experiment.tree));
        block_in_place(|| self.workspace.stage(tree, shown, build.flatten(), cancel))
    }

    /// A copy of `tree` for a command that is no check, without the files that `hidden` matches.
    pub fn stage_for_command(&self, tree: &Tree, hidden: &Globs) -> io::Result<Stage> {
        let shown =
            Shown { mounted: self.sandbox.mounts_views(), hidden, history: self.hides_nothing() };
        self.workspace.stage(tree, shown, None, &self.recorder.cancel)
    }

    /// Code that can read git's history can print any committed file, hidden ones too.
    pub fn hides_nothing(&self) -> bool {
        self.settings.acceptance_files.patterns().is_empty()
    }

    fn observe(
        &self,
        experiment: &Experiment,
        tree: &Tree,
        plan: &runners::Plan,
        stage: &Stage,
        ended: &Ended,
        duration: Duration,
    ) -> Observation {
        let exit = ended.exit.clone();
        // Nobody waits for a flood to be parsed after cancelling it.
        let output =
            if exit == Exit::Cancelled { String::new() } else { text::clean_log(&ended.output) };
        let written = stage.written(tree, |path| path.ends_with(".xml") || path.ends_with(".tap"));
        let report =
            plan.read(&Ran { exit: &exit, output: &output, root: &stage.root, written: &written });
        let hidden = &self.workspace.info.hidden;
        let failed = !exit.success();
        let setting = self.setting(&experiment.command);
        Observation {
            experiment: experiment.clone(),
            cannot_start: failed
                .then(|| runners::diagnose(&exit, &output, &report, hidden, &setting))
                .flatten(),
            hint: failed
                .then(|| runners::hint(&output, hidden).or_else(|| self.sandbox.hint(&output)))
                .flatten(),
            output: text::clip(
                &secret::mask(&text::clip(&output, 2 * OBSERVED_BYTES)),
                OBSERVED_BYTES,
            )
            .into_owned(),
            exit,
            report,
            duration,
        }
    }

    /// Says where the user names this check's command.
    fn setting(&self, command: &Command) -> String {
        let is_trial = self.recorder.state(|state| state.setup.kind == RunKind::Trial);
        match command.name.as_str() {
            TESTS if is_trial => "as `test` in the suite".to_owned(),
            TESTS => "with `--test`".to_owned(),
            _ if command.role == CheckRole::Acceptance => {
                "as `command` under [acceptance]".to_owned()
            }
            name => format!("as `{name}` under [checks]"),
        }
    }
}

/// Of a rerun, the journal keeps only the tests that it was for and any others that failed.
fn results_of_rerun(filter: &[TestResult], tests: &[TestResult]) -> Vec<TestResult> {
    let wanted: HashSet<&str> = filter.iter().map(|test| test.id.as_str()).collect();
    let matters = |test: &&TestResult| {
        wanted.is_empty() || wanted.contains(test.id.as_str()) || test.outcome.is_failure()
    };
    let brief = |test: &TestResult| TestResult {
        output: text::one_line(&secret::mask(&test.output), RERUN_REASON),
        ..test.clone()
    };
    tests.iter().filter(matters).map(brief).collect()
}

/// Whether a command failed because the disk under its copy is full, which says nothing of a patch.
fn ran_out_of_room(output: &[u8], folder: &Path) -> bool {
    memchr::memmem::find(output, b"o space left on device").is_some()
        && rustix::fs::statvfs(folder)
            .is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_ROOM)
}
