//! Runs experiments in the sandbox.
//!
//! For each one, the runner makes a throwaway copy of its tree, lets the ecosystems hook the test
//! runners, starts the command, and reads its report. An experiment that is evidence goes into the
//! journal as it runs. The runner decides nothing about the patch.
//!
//! `instrumented` runs the many experiments with probes or mutants, and `loaded` keeps a test runner
//! from one of those to the next.

mod instrumented;
mod loaded;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, io};

use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use self::instrumented::{FIXED_EXCHANGE, Used, read_hits};
use super::cache::Cache;
use super::experiment::{Command, Experiment, Observation, TreeDigest};
use super::judge::MOST_RERUN;
use super::obstacles::Obstacles;
use super::output::OutputLog;
use crate::change::classify::{Step, steps};
use crate::change::workspace::{Shown, Stage, Tree, Workspace};
use crate::config::{Globs, Settings, TESTS};
use crate::dossier::Recorder;
use crate::ecosystem::runners::{self, Purpose, Ran};
use crate::ecosystem::{failure, gate};
use crate::protocol::{
    CheckEnd, CheckRole, CheckStart, Event, Exit, Halt, Level, RunKind, TestResult, View,
};
use crate::sandbox::{Ended, Env, Job, Mount, Sandbox};
use crate::secret;
use crate::util::{durable, text};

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

/// What a program says when it renames a folder that lies in an overlay's lower layer.
const CROSS_DEVICE: [&str; 2] = ["ross-device link", "EXDEV"];

pub struct CheckRunner<'a> {
    pub workspace: &'a Workspace,
    pub settings: &'a Settings,
    pub sandbox: Sandbox,
    pub recorder: &'a Recorder,
    pub cache: Option<Cache>,
    /// How long the tests may take in the two mixed views, once the other views have shown that.
    pub patience: watch::Sender<Option<Duration>>,
    /// A command has tried to rename a folder of the snapshot, so views get their own folders.
    renames_folders: AtomicBool,
    go_cache: OnceLock<Option<(Mount, Env)>>,
    slots: Semaphore,
    slot_count: usize,
    started: AtomicU32,
    trees: Mutex<HashMap<TreeDigest, Tree>>,
    /// What the last run of the tests on each view left behind, so that a rerun need not build.
    builds: Mutex<HashMap<TreeDigest, Stage>>,
    /// What instrumented experiments have used, each with its tree and its files' digest.
    idle: Mutex<Vec<(TreeDigest, String, Used)>>,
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
        let slot_count = if sandbox.shares_network() { 1 } else { cores.min(MOST_AT_ONCE) };
        let (slots, (started, trees, builds, idle, cache)) =
            (Semaphore::new(slot_count), Default::default());
        Self {
            workspace,
            settings,
            sandbox,
            recorder,
            cache,
            patience: watch::Sender::new(None),
            renames_folders: AtomicBool::new(false),
            go_cache: OnceLock::new(),
            slots,
            slot_count,
            started,
            trees,
            builds,
            idle,
        }
    }

    /// How many experiments can run at once.
    pub fn slots(&self) -> usize {
        self.slot_count
    }

    /// Lets one more experiment run at once during `work`.
    pub async fn with_spare_slot(&self, work: impl Future<Output = ()>) {
        self.slots.add_permits(1);
        work.await;
        self.slots.acquire().await.into_iter().for_each(SemaphorePermit::forget);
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

    /// Runs an experiment as the check of `view`, and of the views that are the `same_as` it, with
    /// all of it in the journal. An error ends the whole run.
    pub async fn run(
        &self,
        experiment: Experiment,
        view: View,
        same_as: &[View],
    ) -> Result<Observation, Halt> {
        let (recorder, cache) =
            (self.recorder, self.cache.as_ref().filter(|_| view != View::Working));
        if let Some(known) = cache.and_then(|cache| cache.get(&experiment, self.time_limit())) {
            let check = self.record_start(&experiment, view, same_as, &experiment.command.argv);
            let log = self.output_log(check, &experiment);
            log.finish(known.output.as_bytes(), known.output.len() as u64);
            self.record_end(check, &known, known.output.len() as u64, true);
            return Ok(known);
        }
        let _slot = self.slots.acquire().await;
        let mut is_second_try = false;
        loop {
            recorder.go_on()?;
            let views = Some((view, same_as));
            let ran = Box::pin(self.attempt(
                &experiment,
                views,
                None,
                self.time_limit(),
                &recorder.cancel,
            ))
            .await;
            let (observation, stage) = ran.map_err(|error| {
                recorder.halt(Halt::setup(format!("A check could not be run: {error}")))
            })?;
            recorder.go_on()?;
            let crossed = |output: &str| CROSS_DEVICE.iter().any(|words| output.contains(words));
            if stage.is_layered
                && (observation.failures().any(|test| crossed(&test.output))
                    || !observation.exit.success() && crossed(&observation.output))
            {
                if !self.renames_folders.swap(true, Relaxed) {
                    let again =
                        "A check seems to rename a folder, so it runs again on a whole copy.";
                    recorder.notice(Level::Info, again);
                }
                continue;
            }
            if stage.edit_time != self.workspace.edit_time() {
                let changed = "Ignored build output changed in the working tree during a check";
                if !std::mem::replace(&mut is_second_try, true) {
                    recorder.notice(Level::Info, format!("{changed}, so the check runs again."));
                    continue;
                }
                let warning = format!("{changed}, again, and the check may have seen it.");
                recorder.notice(Level::Warning, warning);
            }
            cache.iter().for_each(|cache| cache.put(&observation));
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
        Ok(self.attempt(experiment, None, None, time, cancel).await?.0)
    }

    /// With `views`, the experiment is recorded as their check. `used` is a stage of its tree.
    async fn attempt(
        &self,
        experiment: &Experiment,
        views: Option<(View, &[View])>,
        used: Option<Stage>,
        time: Duration,
        cancel: &CancellationToken,
    ) -> Result<(Observation, Stage), RunError> {
        let (command, view) = (&experiment.command, views.map(|(view, _)| view));
        let tree = self.tree_of(experiment)?;
        let stage = self.stage(experiment, &tree, used, cancel)?;
        let (plan, job) = self.prepare(experiment, &tree, &stage, view)?;
        let check =
            views.map(|(view, same_as)| self.record_start(experiment, view, same_as, &plan.argv));
        let log = check.map(|check| self.output_log(check, experiment));
        let started = Instant::now();
        let process = self.sandbox.spawn(job).map_err(self.full_or(RunError::Start))?;
        let is_mixed =
            command.role == CheckRole::Tests && matches!(view, Some(View::Repro | View::Guard));
        let scaled = async {
            let mut patience = self.patience.subscribe();
            let limit = patience
                .wait_for(|limit| is_mixed && limit.is_some())
                .await
                .ok()
                .and_then(|it| *it);
            tokio::time::sleep_until((started + limit.unwrap_or(time)).into()).await;
        };
        let time_is_up = async { _ = tokio::time::timeout(time, scaled).await };
        let ended = match &log {
            Some(log) => {
                log.during(process.finish(time_is_up, cancel, |bytes| log.push(bytes))).await
            }
            None => process.finish(time_is_up, cancel, |_| {}).await,
        };
        let (ended, duration) = (ended.map_err(RunError::Sandbox)?, started.elapsed());
        let observation =
            block_in_place(|| self.observe(experiment, &tree, &plan, &stage, &ended, duration));
        if let Some((check, log)) = check.zip(log) {
            log.finish(&ended.output, ended.output_bytes);
            self.record_end(check, &observation, ended.output_bytes, false);
        }
        require_room(&ended, &stage).map(|()| (observation, stage))
    }

    fn tree_of(&self, experiment: &Experiment) -> Result<Tree, RunError> {
        let tree = self.trees.lock().get(&experiment.tree).cloned();
        tree.ok_or(RunError::View(io::ErrorKind::NotFound.into()))
    }

    /// Makes an error into `other`, unless it comes of a full disk.
    fn full_or(&self, other: fn(io::Error) -> RunError) -> impl Fn(io::Error) -> RunError {
        move |error| match durable::is_disk_full(&error) {
            true => RunError::DiskFull(self.workspace.own_folder("").display().to_string()),
            false => other(error),
        }
    }

    /// Writes the hooks, and says what the sandbox is to run.
    fn prepare(
        &self,
        experiment: &Experiment,
        tree: &Tree,
        stage: &Stage,
        view: Option<View>,
    ) -> Result<(runners::Plan, Job), RunError> {
        let command = &experiment.command;
        let (mut argv, mut env) = (command.argv.clone(), self.sandbox.env().clone());
        self.workspace.point_at(stage, &mut argv, &mut env);
        env.retain(|name, _| !experiment.without_ci || name != "CI");
        let mut mounts = stage.mounts.clone();
        // What an agent tries, and what a hidden check builds, must not reach the other checks.
        if view != Some(View::Working)
            && command.role != CheckRole::Acceptance
            && let Some((mount, variables)) = self.go_cache()
        {
            mounts.push(mount.clone());
            env.extend(variables.clone());
            offer_programs(experiment, stage, mount.at()).map_err(self.full_or(RunError::Hooks))?;
        }
        if experiment.instrumentation.is_some() && self.sandbox.mounts_views() {
            mounts
                .push(Mount::Symlink { at: FIXED_EXCHANGE.into(), target: stage.exchange.clone() });
        }
        let plan = runners::prepare(&self.job(experiment, tree, stage, &argv, &env));
        let plan = plan.map_err(self.full_or(RunError::Hooks))?;
        env.extend(plan.env.iter().cloned());
        let cwd = stage.root.join(text::text_to_path(&command.dir)).components().collect();
        let job = Job { argv: plan.argv.clone(), cwd, env, mounts, scratch: stage.dir.clone() };
        Ok((plan, job))
    }

    fn job<'j>(
        &self,
        experiment: &'j Experiment,
        tree: &'j Tree,
        stage: &'j Stage,
        argv: &'j [String],
        env: &'j Env,
    ) -> runners::Job<'j> {
        let command = &experiment.command;
        runners::Job {
            goes_on: command.role == CheckRole::Tests && self.only_step(command).is_none(),
            is_mixed: experiment.is_mixed,
            argv,
            dir: &command.dir,
            files: tree,
            exchange: &stage.exchange,
            env,
            only: &experiment.filter,
            purpose: match &experiment.instrumentation {
                Some(it) => Purpose::Marking { stops_early: it.stops_early },
                None if experiment.repeat > 0 => Purpose::Rerun,
                None => Purpose::Evidence,
            },
        }
    }

    /// The call of a test runner that the command comes down to, if it runs nothing else.
    fn only_step(&self, command: &Command) -> Option<Step> {
        let steps = steps(&command.line, &command.dir, &self.workspace.base);
        steps.into_iter().exactly_one().ok().filter(|only| gate::runs_tests(&only.line))
    }

    /// The build cache that the checks of a project in Go share, so that none builds what another has.
    fn go_cache(&self) -> Option<&(Mount, Env)> {
        let share = || {
            self.workspace.base.paths().iter().find(|path| text::base_name(path) == "go.mod")?;
            self.sandbox.share_go_cache(&self.workspace.own_folder("go-build")).ok()?
        };
        self.go_cache.get_or_init(|| block_in_place(share)).as_ref()
    }

    /// Returns the check's number.
    fn record_start(
        &self,
        experiment: &Experiment,
        view: View,
        same_as: &[View],
        argv: &[String],
    ) -> u32 {
        let (check, command) = (self.started.fetch_add(1, Relaxed) + 1, &experiment.command);
        self.recorder.emit(Event::CheckStarted(CheckStart {
            check,
            name: command.name.clone(),
            role: command.role,
            view,
            same_as: same_as.to_vec(),
            command: command.line.clone(),
            argv: argv.to_vec(),
            rerun: experiment.repeat > 0,
            experiment: Some(experiment.digest()),
        }));
        check
    }

    fn output_log(&self, check: u32, experiment: &Experiment) -> OutputLog<'_> {
        let kept = self.settings.budgets.output_bytes;
        OutputLog::new(
            self.recorder,
            check,
            if experiment.repeat > 0 { kept.min(RERUN_BYTES) } else { kept },
        )
    }

    fn record_end(&self, check: u32, observation: &Observation, output_bytes: u64, cached: bool) {
        let Observation { experiment, report, exit, duration, .. } = observation;
        let mut tests = match experiment.repeat {
            0 => report.tests.clone(),
            _ => results_of_rerun(&experiment.filter, &report.tests),
        };
        tests.iter_mut().flat_map(|test| &mut test.failure).for_each(|it| it.signature = None);
        self.recorder.emit(Event::CheckFinished(CheckEnd {
            check,
            exit: exit.clone(),
            duration_ms: duration.as_millis() as u64,
            output_bytes,
            runner: report.runner.clone(),
            tests,
            cached,
        }));
    }

    /// `used` is a stage of the same tree that an instrumented experiment may take over.
    fn stage(
        &self,
        experiment: &Experiment,
        tree: &Tree,
        used: Option<Stage>,
        cancel: &CancellationToken,
    ) -> Result<Stage, RunError> {
        let (nothing, acceptance) = (Globs::default(), &self.settings.acceptance_files);
        let shown = Shown {
            mounted: self.sandbox.mounts_views(),
            layered: self.sandbox.mounts_views() && !self.renames_folders.load(Relaxed),
            hidden: if experiment.command.role == CheckRole::Acceptance {
                &nothing
            } else {
                acceptance
            },
            history: experiment.sees_history,
        };
        let instrumentation = experiment.instrumentation.as_ref();
        tracing::debug!(tree = experiment.tree.0, tests = experiment.filter.len(), instrumentation = ?instrumentation.map(|it| (&it.files.digest[..8], it.switch)), "experiment starts");
        let stage = block_in_place(|| match instrumentation {
            Some(it) => self.instrumented_stage(it, tree, shown, used, cancel),
            None => {
                let build =
                    experiment.reuses_build.then(|| self.builds.lock().remove(&experiment.tree));
                self.workspace.stage(tree, shown, build.flatten(), cancel)
            }
        });
        stage.map_err(self.full_or(RunError::View))
    }

    /// A copy of `tree` for a command that is no check, without the files that `hidden` matches.
    pub fn stage_for_command(&self, tree: &Tree, hidden: &Globs) -> io::Result<Stage> {
        let mounted = self.sandbox.mounts_views();
        let shown = Shown { mounted, layered: mounted, hidden, history: self.hides_nothing() };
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
        let went_on = plan.went_on();
        let exit = if went_on && ended.exit.success() { Exit::Code(1) } else { ended.exit.clone() };
        // Nobody waits for a flood to be parsed after cancelling it.
        let output =
            if exit == Exit::Cancelled { String::new() } else { text::clean_log(&ended.output) };
        let written = stage.written(tree, |path| path.ends_with(".xml") || path.ends_with(".tap"));
        let report =
            plan.read(&Ran { exit: &exit, output: &output, root: &stage.root, written: &written });
        tracing::debug!(%exit, ?duration, runner = report.runner, tests = report.tests.len(), "experiment ended");
        let hidden = &self.workspace.info.hidden;
        let failed = !exit.success();
        let setting = self.setting(&experiment.command);
        Observation {
            experiment: experiment.clone(),
            cannot_start: failed
                .then(|| runners::diagnose(&exit, &output, &report, hidden, &setting))
                .flatten(),
            hint: (failed && experiment.instrumentation.is_none())
                .then(|| Obstacles::new(self).in_output(&text::clip(&output, 16 * OBSERVED_BYTES)))
                .flatten(),
            passed_limit: ended.passed_limit.clone(),
            other_step_failed: went_on && !ended.exit.success(),
            output: text::clip(
                &secret::mask(&text::clip(&output, 2 * OBSERVED_BYTES)),
                OBSERVED_BYTES,
            )
            .into_owned(),
            hits: experiment.instrumentation.iter().flat_map(|_| read_hits(stage)).collect(),
            error_places: match experiment.instrumentation.is_some() && report.build_failed {
                true => failure::error_places(&output),
                false => Vec::new(),
            },
            exit,
            report,
            duration,
        }
    }

    /// Says where the user names this check's command.
    pub(super) fn setting(&self, command: &Command) -> String {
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

/// Tells the hooks under which path in `folder` to keep the test programs that are built from this
/// experiment's files. Such a program does not say why a test failed, so a rerun that asks that gets none.
fn offer_programs(experiment: &Experiment, stage: &Stage, folder: &Path) -> io::Result<()> {
    let files = experiment.instrumentation.as_ref().map(|it| &it.files.digest);
    if files.is_none() && experiment.filter.iter().any(|test| test.outcome.is_failure()) {
        return Ok(());
    }
    let path =
        folder.join("programs").join(text::sha256(format!("{:?} {files:?}", experiment.tree)));
    fs::write(stage.exchange.join("programs"), text::path_to_text(&path) + "\n")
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
    tests.iter().filter(matters).take(2 * MOST_RERUN).map(brief).collect()
}

/// An error if the command failed because the disk under its copy is full, which says nothing of a patch.
fn require_room(ended: &Ended, stage: &Stage) -> Result<(), RunError> {
    let is_full = !ended.exit.success()
        && memchr::memmem::find(&ended.output, b"o space left on device").is_some()
        && rustix::fs::statvfs(&stage.dir)
            .is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_ROOM);
    if is_full { Err(RunError::DiskFull(stage.dir.display().to_string())) } else { Ok(()) }
}
