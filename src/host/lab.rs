//! Running one check on one view, in the sandbox, and reading what came of it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::log::Log;
use super::recorder::Recorder;
use crate::change::workspace::{Shown, Stage, Tree, Workspace};
use crate::config::{CheckCommand, Globs, Settings, TESTS};
use crate::ecosystem::runners::{self, Ran};
use crate::protocol::{
    CheckEnd, CheckRole, CheckStart, Event, Exit, Halt, Level, RunKind, TestResult, View,
};
use crate::sandbox::{Ended, Job, Sandbox};
use crate::secret;
use crate::util::text;
use crate::verify::judge::Observed;

/// Test runners use several cores themselves, so more views at once would gain nothing.
const MOST_AT_ONCE: usize = 4;
/// How much output the verdict and the agent look at.
pub(super) const OBSERVED_BYTES: usize = 16 << 10;
/// A rerun mostly repeats an earlier check, so the journal keeps only this much of its output,
/// and this many characters of why a test failed.
const RERUN_BYTES: u64 = 1 << 10;
const RERUN_REASON: usize = 200;

pub(super) struct Lab<'a> {
    pub workspace: &'a Workspace,
    pub settings: &'a Settings,
    pub sandbox: Sandbox,
    recorder: &'a Recorder,
    slots: Semaphore,
    checks: AtomicU32,
}

/// One check on one view.
pub(super) struct Assay<'a> {
    pub check: &'a CheckCommand,
    pub tree: &'a Tree,
    pub view: View,
    pub same_as: Vec<View>,
    pub rerun: bool,
    /// Empty for all tests.
    pub only: &'a [TestResult],
    /// A finished stage of the same tree, whose build output saves building again.
    pub earlier: Option<Stage>,
}

impl<'a> Assay<'a> {
    pub fn new(check: &'a CheckCommand, tree: &'a Tree, view: View) -> Self {
        Self { check, tree, view, same_as: Vec::new(), rerun: false, only: &[], earlier: None }
    }
}

pub(super) struct Done {
    pub observed: Observed,
    pub stage: Stage,
    pub took: Duration,
}

impl<'a> Lab<'a> {
    pub fn new(
        workspace: &'a Workspace,
        settings: &'a Settings,
        sandbox: Sandbox,
        recorder: &'a Recorder,
    ) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let slots =
            Semaphore::new(if sandbox.shares_network() { 1 } else { cores.min(MOST_AT_ONCE) });
        Self { workspace, settings, sandbox, recorder, slots, checks: AtomicU32::new(0) }
    }

    pub fn slots(&self) -> usize {
        self.slots.available_permits().max(1)
    }

    /// Ends the run, and with it every other check.
    pub fn halt(&self, halt: Halt) -> Halt {
        self.recorder.halt(halt)
    }

    /// Runs a check as part of the run, with all of it in the journal.
    pub async fn run(&self, mut assay: Assay<'_>) -> Result<Done, Halt> {
        let _slot = self.slots.acquire().await;
        let time = Duration::from_millis(self.settings.budgets.check_time_ms);
        let mut disturbed = false;
        loop {
            self.recorder.go_on()?;
            let done = self.attempt(&mut assay, time, &self.recorder.cancel, true).await;
            let done = done.map_err(|problem| {
                self.recorder.halt(Halt::setup(format!("A check could not be run: {problem}")))
            })?;
            self.recorder.go_on()?;
            if done.stage.edit_time == self.workspace.edit_time() {
                return Ok(done);
            }
            let changed = "Ignored build output changed in the working tree during a check";
            if std::mem::replace(&mut disturbed, true) {
                self.recorder.notice(
                    Level::Warning,
                    format!("{changed}, again, and the check may have seen it."),
                );
                return Ok(done);
            }
            self.recorder.notice(Level::Info, format!("{changed}, so the check runs again."));
        }
    }

    /// Runs a check that is no evidence for the verdict, and stays out of the journal.
    pub async fn run_unrecorded(
        &self,
        mut assay: Assay<'_>,
        time: Duration,
        cancel: &CancellationToken,
    ) -> Result<Observed, String> {
        Ok(self.attempt(&mut assay, time, cancel, false).await?.observed)
    }

    async fn attempt(
        &self,
        assay: &mut Assay<'_>,
        time: Duration,
        cancel: &CancellationToken,
        recorded: bool,
    ) -> Result<Done, String> {
        let stage = self
            .stage(assay, cancel)
            .map_err(|error| format!("its view could not be made ({error})"))?;
        let (mut argv, mut env) = (assay.check.line.argv(), self.sandbox.env().clone());
        self.workspace.point_at(&stage, &mut argv, &mut env);
        let plan = runners::prepare(&runners::Job {
            argv: &argv,
            dir: &assay.check.dir,
            files: assay.tree,
            exchange: &stage.exchange,
            env: &env,
            only: assay.only,
        });
        let plan = plan.map_err(|error| format!("its hooks could not be written ({error})"))?;
        env.extend(plan.env.iter().cloned());
        let number = self.checks.fetch_add(1, Relaxed) + 1;
        let log = recorded.then(|| {
            self.recorder.emit(Event::CheckStarted(start(number, assay, &plan.argv)));
            let kept = self.settings.budgets.output_bytes;
            Log::new(self.recorder, number, if assay.rerun { kept.min(RERUN_BYTES) } else { kept })
        });
        let started = Instant::now();
        let process = self.sandbox.spawn(Job {
            argv: plan.argv.clone(),
            cwd: stage.root.join(text::text_to_path(&assay.check.dir)).components().collect(),
            env,
            mounts: stage.mounts.clone(),
            scratch: stage.dir.clone(),
        });
        let process = process.map_err(|error| format!("the sandbox could not start ({error})"))?;
        let ended = match &log {
            Some(log) => log.during(process.finish(time, cancel, |bytes| log.push(bytes))).await?,
            None => process.finish(time, cancel, |_| {}).await?,
        };
        let took = started.elapsed();
        let observed = block_in_place(|| self.read(&plan, &ended, &stage, assay));
        if let Some(log) = log {
            log.finish(&ended.output, ended.output_bytes);
            self.recorder.emit(Event::CheckFinished(CheckEnd {
                check: number,
                exit: observed.exit.clone(),
                duration_ms: took.as_millis() as u64,
                output_bytes: ended.output_bytes,
                runner: observed.report.runner.clone(),
                tests: self.kept_results(assay, &observed.report.tests),
            }));
        }
        Ok(Done { observed, stage, took })
    }

    /// Of a rerun, only the tests that it was for and any others that failed.
    fn kept_results(&self, assay: &Assay<'_>, tests: &[TestResult]) -> Vec<TestResult> {
        if !assay.rerun {
            return tests.to_vec();
        }
        let wanted: HashSet<&str> = assay.only.iter().map(|test| test.id.as_str()).collect();
        let matters = |test: &&TestResult| {
            wanted.is_empty() || wanted.contains(test.id.as_str()) || test.outcome.is_failure()
        };
        let brief = |test: &TestResult| TestResult {
            output: text::one_line(&secret::mask(&test.output), RERUN_REASON),
            ..test.clone()
        };
        tests.iter().filter(matters).map(brief).collect()
    }

    /// A view for a command of the agent's own, without the files that `hidden` matches.
    pub fn stage_for_agent(&self, tree: &Tree, hidden: &Globs) -> std::io::Result<Stage> {
        let shown =
            Shown { mounted: self.sandbox.mounts_views(), hidden, history: self.hides_nothing() };
        self.workspace.stage(tree, shown, None, &self.recorder.cancel)
    }

    /// An agent's code could print any committed file, so it gets git's history only then.
    fn hides_nothing(&self) -> bool {
        self.settings.acceptance_files.patterns().is_empty()
    }

    fn stage(&self, assay: &mut Assay<'_>, cancel: &CancellationToken) -> std::io::Result<Stage> {
        let (nothing, acceptance) = (Globs::default(), &self.settings.acceptance_files);
        let shown = Shown {
            mounted: self.sandbox.mounts_views(),
            hidden: if assay.check.role == CheckRole::Acceptance { &nothing } else { acceptance },
            history: assay.view != View::Working || self.hides_nothing(),
        };
        block_in_place(|| self.workspace.stage(assay.tree, shown, assay.earlier.take(), cancel))
    }

    fn read(
        &self,
        plan: &runners::Plan,
        ended: &Ended,
        stage: &Stage,
        assay: &Assay<'_>,
    ) -> Observed {
        let exit = ended.exit.clone();
        // Nobody waits for a flood to be parsed after cancelling it.
        let output =
            if exit == Exit::Cancelled { String::new() } else { text::clean_log(&ended.output) };
        let written =
            stage.written(assay.tree, |path| path.ends_with(".xml") || path.ends_with(".tap"));
        let report =
            plan.read(&Ran { exit: &exit, output: &output, root: &stage.root, written: &written });
        let hidden = &self.workspace.info.hidden;
        let failed = !exit.success();
        Observed {
            cannot_start: failed
                .then(|| {
                    runners::diagnose(&exit, &output, &report, hidden, &self.setting(assay.check))
                })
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
        }
    }

    /// Where the user names this check's command.
    fn setting(&self, check: &CheckCommand) -> String {
        let is_trial = self.recorder.state(|state| state.setup.kind == RunKind::Trial);
        match check.name.as_str() {
            TESTS if is_trial => "as `test` in the suite".to_owned(),
            TESTS => "with `--test`".to_owned(),
            _ if check.role == CheckRole::Acceptance => {
                "as `command` under [acceptance]".to_owned()
            }
            name => format!("as `{name}` under [checks]"),
        }
    }
}

fn start(check: u32, assay: &Assay<'_>, argv: &[String]) -> CheckStart {
    CheckStart {
        check,
        name: assay.check.name.clone(),
        role: assay.check.role,
        view: assay.view,
        same_as: assay.same_as.clone(),
        command: assay.check.line.display(),
        argv: argv.to_vec(),
        rerun: assay.rerun,
    }
}
