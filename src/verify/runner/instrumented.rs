//! Runs the experiments that have probes or a mutant in them.
//!
//! There are many of those, so each takes over the stage of an earlier one, with its build output.
//! Where it can, it takes over a test runner that is still loaded there, too.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use futures_util::future::join_all;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::loaded::{LoadedRunner, Order, Pipes, Reply};
use super::{CheckRunner, RunError, require_room};
use crate::change::workspace::{Shown, Stage, Tree};
use crate::ecosystem::{self, runners};
use crate::language::EXCHANGE;
use crate::protocol::{Content, Exit, FileMode, Halt};
use crate::util::text;
use crate::verify::experiment::{Experiment, Hit, Instrumentation, Observation, TreeDigest};

/// Where probes find the exchange folder, if the sandbox can show it there. Compiled code is then
/// the same on each stage, and is built once.
pub(super) const FIXED_EXCHANGE: &str = "/patch-desk-exchange";

/// A stage that has served an experiment, and the runner that is still loaded on it.
pub(super) struct Used {
    stage: Stage,
    loaded: Option<Loaded>,
}

struct Loaded {
    runner: LoadedRunner,
    plan: runners::Plan,
    /// What the sandbox's private folders held before the first test ran.
    private_files: BTreeMap<PathBuf, Option<SystemTime>>,
}

impl CheckRunner<'_> {
    /// Ends the loaded runners, and deletes the build output that was kept for reruns and mutants.
    pub async fn discard_builds(&self) {
        let mut idle = std::mem::take(&mut *self.idle.lock());
        let loaded = idle.iter_mut().filter_map(|(.., used)| used.loaded.take());
        join_all(loaded.map(|loaded| loaded.runner.end())).await;
        self.builds.lock().clear();
    }

    /// Runs the tests with probes or a mutant, outside the journal. `None` if that was cancelled, or
    /// has failed in a way that ends the whole run.
    pub async fn run_instrumented(
        &self,
        experiment: &Experiment,
        time: Duration,
        cancel: &CancellationToken,
    ) -> Option<Observation> {
        if let Some(known) = self.cache.as_ref().and_then(|cache| cache.get(experiment, time)) {
            return Some(known);
        }
        let instrumentation = experiment.instrumentation.as_ref()?;
        let _slot = cancel.run_until_cancelled(self.slots.acquire()).await?;
        let ran =
            Box::pin(self.attempt_instrumented(experiment, instrumentation, time, cancel)).await;
        let halt =
            |error| self.recorder.halt(Halt::setup(format!("A mutant could not be run: {error}")));
        let (observation, used) =
            ran.map_err(|error| (!cancel.is_cancelled()).then(|| halt(error))).ok()?;
        if used.stage.edit_time == self.workspace.edit_time() {
            self.cache.iter().for_each(|cache| cache.put(&observation));
        }
        tracing::debug!(output = observation.output, "its output");
        let files = instrumentation.files.digest.clone();
        self.idle.lock().push((experiment.tree.clone(), files, used));
        Some(observation).filter(|observation| observation.exit != Exit::Cancelled)
    }

    /// Gives the experiment to a loaded runner if it can, and otherwise runs it as any other.
    async fn attempt_instrumented(
        &self,
        experiment: &Experiment,
        instrumentation: &Instrumentation,
        time: Duration,
        cancel: &CancellationToken,
    ) -> Result<(Observation, Used), RunError> {
        let tree = self.tree_of(experiment)?;
        // Only in its own namespaces can a runner see all that its last run has left behind.
        let can_stay = |files: &BTreeMap<String, Option<Content>>| {
            let is_text = |file: &Option<Content>| {
                file.as_ref().is_some_and(|file| {
                    file.mode != FileMode::Symlink && str::from_utf8(&file.bytes).is_ok()
                })
            };
            let paths = Vec::from_iter(files.keys().map(String::as_str));
            self.sandbox.mounts_views()
                && files.iter().all(|(path, file)| is_text(file) && is_text(&tree.get(path)))
                && !experiment.command.line.contains([';', '&', '|', '>', '\n'])
                && self.only_step(&experiment.command).is_some_and(|step| {
                    !step.is_conditional && ecosystem::stays_loaded(&step.line, &paths)
                })
        };
        let (stays, mut earlier) =
            (block_in_place(|| can_stay(&instrumentation.files.files)), None);
        if let Some(Used { stage, loaded }) =
            self.take_used(&experiment.tree, &instrumentation.files.digest)
        {
            let is_clean = |loaded: &Loaded| {
                let left = self.workspace.left_on(&stage, &tree);
                let is_private_clean = stage.private_files() == loaded.private_files;
                tracing::debug!(?left, is_private_clean, "a loaded runner's stage was looked at");
                left.is_some_and(|left| left.is_empty()) && is_private_clean
            };
            match loaded {
                // A repeat is there to rule out chance, so it shares no memory with an earlier run.
                Some(loaded)
                    if stays
                        && (experiment.repeat == 0 || !loaded.runner.forks)
                        && block_in_place(|| is_clean(&loaded)) =>
                {
                    return self.attempt_loaded(experiment, stage, loaded, time, cancel).await;
                }
                Some(loaded) => loaded.runner.end().await,
                None => {}
            }
            earlier = Some(stage);
        }
        if !stays {
            let (observation, stage) =
                self.attempt(experiment, None, earlier, time, cancel).await?;
            return Ok((observation, Used { stage, loaded: None }));
        }
        let stage = self.stage(experiment, &tree, earlier, cancel)?;
        let root = text::path_to_text(&stage.root) + "\n";
        let pipes = fs::write(stage.exchange.join("stay-loaded"), root)
            .and_then(|()| Pipes::create(&stage.exchange))
            .map_err(self.full_or(RunError::Hooks))?;
        let (started, (plan, job)) =
            (Instant::now(), self.prepare(experiment, &tree, &stage, None)?);
        let process = self.sandbox.spawn(job).map_err(self.full_or(RunError::Start))?;
        match LoadedRunner::start(process, pipes, time, cancel).await.map_err(RunError::Sandbox)? {
            Reply::Waiting(runner, _) => {
                let loaded = Loaded { runner, plan, private_files: stage.private_files() };
                self.attempt_loaded(experiment, stage, loaded, time, cancel).await
            }
            Reply::Gone(ended) => {
                let observation = block_in_place(|| {
                    self.observe(experiment, &tree, &plan, &stage, &ended, started.elapsed())
                });
                require_room(&ended, &stage).map(|()| (observation, Used { stage, loaded: None }))
            }
        }
    }

    async fn attempt_loaded(
        &self,
        experiment: &Experiment,
        mut stage: Stage,
        Loaded { runner, plan, private_files }: Loaded,
        time: Duration,
        cancel: &CancellationToken,
    ) -> Result<(Observation, Used), RunError> {
        let tree = self.tree_of(experiment)?;
        let files =
            experiment.instrumentation.iter().flat_map(|it| self.located(it, &stage)).collect();
        let source = stage.expect(&tree, files).into_iter().map(|(path, file)| {
            let text = file.map(|file| String::from_utf8_lossy(&file.bytes).into_owned());
            (stage.root.join(text::text_to_path(&path)), text)
        });
        let job = self.job(experiment, &tree, &stage, &experiment.command.argv, self.sandbox.env());
        let choices = job.choices().into_iter().chain([("hits".to_owned(), Some(String::new()))]);
        let order = Order {
            files: source
                .chain(choices.map(|(name, text)| (stage.exchange.join(name), text)))
                .collect(),
            modified: stage
                .unused_second()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs(),
        };
        tracing::debug!(tests = experiment.filter.len(), "experiment starts in a loaded runner");
        let (started, loading) = (Instant::now(), runner.loading);
        let (ended, runner) = runner.run(&order, time, cancel).await.map_err(RunError::Sandbox)?;
        let duration = loading + started.elapsed();
        let observation =
            block_in_place(|| self.observe(experiment, &tree, &plan, &stage, &ended, duration));
        let loaded = runner.map(|runner| Loaded { runner, plan, private_files });
        require_room(&ended, &stage).map(|()| (observation, Used { stage, loaded }))
    }

    /// A stage of `tree` that has been built before, if possible with these very `files`.
    fn take_used(&self, tree: &TreeDigest, files: &str) -> Option<Used> {
        let mut idle = self.idle.lock();
        let same = idle.iter().position(|(of, with, _)| of == tree && with == files);
        let latest = same.or_else(|| idle.iter().rposition(|(of, ..)| of == tree));
        let of_check = || Some(Used { stage: self.builds.lock().remove(tree)?, loaded: None });
        latest.map(|index| idle.remove(index).2).or_else(of_check)
    }

    pub(super) fn instrumented_stage(
        &self,
        instrumentation: &Instrumentation,
        tree: &Tree,
        shown: Shown<'_>,
        used: Option<Stage>,
        cancel: &CancellationToken,
    ) -> io::Result<Stage> {
        let mut stage = match used {
            Some(stage)
                if stage.is_layered == shown.layered && self.workspace.tidy(&stage, tree) =>
            {
                stage
            }
            used => {
                // The build that is taken over is of these files as they were overwritten.
                let stale = used.iter().flat_map(|used| used.overwritten.keys());
                let stale = stale.filter(|path| tree.has_room_for(path));
                let overwritten = stale.map(|path| (path.clone(), tree.get(path))).collect();
                let mut stage = self.workspace.stage(tree, shown, used, cancel)?;
                stage.overwritten = overwritten;
                stage
            }
        };
        fs::write(stage.exchange.join("hits"), "")?;
        fs::write(stage.exchange.join("switch"), instrumentation.switch.to_string())?;
        let files = self.located(instrumentation, &stage);
        self.workspace.overwrite(&mut stage, tree, files)?;
        Ok(stage)
    }

    /// The instrumented files, with the path of the exchange folder in their probes.
    fn located(
        &self,
        instrumentation: &Instrumentation,
        stage: &Stage,
    ) -> BTreeMap<String, Option<Content>> {
        let exchange = match self.sandbox.mounts_views() {
            true => FIXED_EXCHANGE.to_owned(),
            false => text::path_to_text(&stage.exchange),
        };
        let located = |file: &Content| match str::from_utf8(&file.bytes) {
            Ok(text) => Content {
                bytes: text.replace(EXCHANGE, &exchange).into_bytes().into(),
                ..file.clone()
            },
            Err(_) => file.clone(),
        };
        let files = instrumentation.files.files.iter();
        files.map(|(path, file)| (path.clone(), file.as_ref().map(located))).collect()
    }
}

/// Reads what the probes wrote, each hit once.
pub(super) fn read_hits(stage: &Stage) -> Vec<Hit> {
    let text = runners::read_untrusted(&stage.exchange.join("hits")).unwrap_or_default();
    let real = stage.root.canonicalize().unwrap_or_default();
    let hit = |line: &str| {
        let mut fields = line.split('\t');
        let (probe, name) = (fields.next()?.parse().ok()?, fields.next().unwrap_or_default());
        let file = Path::new(fields.next().unwrap_or_default());
        let file =
            file.strip_prefix(&stage.root).or(file.strip_prefix(&real)).map(text::path_to_text);
        let line = fields.next().and_then(|line| line.parse().ok());
        Some(Hit { probe, name: name.to_owned(), file: file.unwrap_or_default(), line })
    };
    let mut seen = HashSet::new();
    text.lines().filter(|line| seen.insert(*line)).filter_map(hit).collect()
}
