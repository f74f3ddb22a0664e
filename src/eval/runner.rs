//! Runs an evaluation as the user asked for it. It checks the options, runs the trials that have no
//! grade yet, some at a time, and stores each result before showing it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};
use futures_util::{StreamExt, TryStreamExt, future, stream};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::entry::{Attempt, Design, Entry, FORMAT, MOST_TRIALS, Outcome, Trial};
use super::results::{self, ResultsWriter, check_k};
use super::sheet::{Cell, Place, Sheet};
use super::suite::{Suite, Task};
use super::{Report, Shard};
use crate::config::{CheckCommand, CommandLine, ConfigFile, Layer, Span, TESTS};
use crate::dossier::Dossier;
use crate::host::{self, Allowance, Grader, Layers, Machine, Plan, Request, Source};
use crate::llm::Script;
use crate::protocol::{AgentInfo, RunKind};
use crate::util::text;

const STOPPED: &str = "The evaluation was stopped.";
pub const CAPPED: &str = "The token cap is spent; --max-tokens sets it.";

/// A front end's hold on an evaluation.
pub struct Progress {
    /// With the results of earlier sittings.
    pub sheet: Sheet,
    /// Each entry once it is on disk. It closes when no trial runs any more.
    pub entries: UnboundedReceiver<Entry>,
    pub stop: CancellationToken,
}

impl Progress {
    /// Results to which nothing will be added.
    pub fn over(sheet: Sheet) -> Self {
        Self { sheet, entries: mpsc::unbounded_channel().1, stop: CancellationToken::new() }
    }
}

pub struct Evaluation {
    options: EvalOptions,
    machine: Machine,
    kept: Mutex<(ResultsWriter, Sheet)>,
    tell: UnboundedSender<Entry>,
    stop: CancellationToken,
}

impl Evaluation {
    /// Checks the suite, and takes up the results that there are.
    pub fn new(options: EvalOptions, machine: &Machine) -> Result<(Self, Progress)> {
        let design = options.design(machine)?;
        let folder = match &options.out {
            Some(folder) => folder.clone(),
            None => results::own_folder(&machine.data, &design, options.fresh)?,
        };
        // Another evaluation's folder is left as it is. Once the lock is held, nothing is missed.
        results::earlier(&folder, &design.key)?;
        let mut writer = ResultsWriter::open(&folder, options.shard)?;
        let mut sheet = Sheet::new(design.clone(), &results::earlier(&folder, &design.key)?);
        writer.append(&Entry::EvalStarted(design.clone()))?;
        for entry in left_by_a_crash(&sheet, &options) {
            writer.append(&entry)?;
            sheet.apply(&entry);
        }
        let ((tell, entries), stop) = (mpsc::unbounded_channel(), CancellationToken::new());
        let progress = Progress { sheet: sheet.clone(), entries, stop: stop.clone() };
        let kept = Mutex::new((writer, sheet));
        Ok((Self { options, machine: machine.clone(), kept, tell, stop }, progress))
    }

    pub fn folder(&self) -> PathBuf {
        self.kept.lock().0.folder.clone()
    }

    /// Runs until no trial is left, the cap is reached or the user stops it, and writes the reports.
    pub async fn run(self) -> Result<Report> {
        let (left, allowance) = {
            let sheet = &self.kept.lock().1;
            let elsewhere = |place: &Place| matches!(sheet.cell(*place), Some(Cell::Started(_)));
            let left = Vec::from_iter(sheet.ungraded().filter(|place| !elsewhere(place)));
            (left, self.allowance(sheet))
        };
        let is_spent = || allowance.as_ref().is_some_and(|allowance| allowance.is_spent());
        let outcomes: Vec<Result<()>> = stream::iter(left)
            .take_while(|_| future::ready(!self.stop.is_cancelled() && !is_spent()))
            .map(|place| self.attempt(place, allowance.clone()))
            .buffer_unordered(self.options.jobs)
            .inspect_err(|_| self.stop.cancel())
            .collect()
            .await;
        outcomes.into_iter().collect::<Result<()>>()?;
        let (writer, sheet) = self.kept.into_inner();
        let mut report = Report::of(&sheet);
        report.stopped = match report.missing.is_empty() {
            false if self.stop.is_cancelled() => Some(STOPPED),
            false if is_spent() => Some(CAPPED),
            _ => None,
        };
        report.write(&writer.folder)?;
        Ok(report)
    }

    /// A share gets its part of the cap, less what it has spent in earlier sittings.
    fn allowance(&self, sheet: &Sheet) -> Option<Arc<Allowance>> {
        let all = sheet.design.tasks.len() as u128 * u128::from(sheet.design.trials);
        let cap = u128::from(self.options.max_tokens?) * sheet.places().count() as u128 / all;
        Some(Arc::new(Allowance::new((cap as u64).saturating_sub(sheet.tokens_spent()))))
    }

    async fn attempt(&self, (task, trial): Place, allowance: Option<Arc<Allowance>>) -> Result<()> {
        let task = &self.options.suite.tasks[task];
        let (run, dossier) = Default::default();
        let attempt =
            Attempt { task: task.id.clone(), trial, started: Timestamp::now(), run, dossier };
        let started = block_in_place(|| {
            let plan = Plan::new(self.options.request(task, trial, allowance), &self.machine)?;
            host::start(plan, &tokio::runtime::Handle::current())
        });
        let run = match started {
            Ok(handle) => handle,
            Err(problem) => {
                let trial = Trial::void(attempt, Outcome::Error, crate::util::message(problem));
                return self.keep(Entry::TrialFinished(trial));
            }
        };
        let attempt = Attempt {
            run: run.dossier.id().to_owned(),
            dossier: text::path_to_text(run.dossier.dir()),
            ..attempt
        };
        let noted =
            self.keep(Entry::TrialStarted(attempt.clone())).inspect_err(|_| self.stop.cancel());
        run.finish(&self.stop, STOPPED).await;
        noted?;
        self.keep(Entry::TrialFinished(block_in_place(|| Trial::read(attempt, &task.injection))))
    }

    fn keep(&self, entry: Entry) -> Result<()> {
        let (writer, sheet) = &mut *self.kept.lock();
        block_in_place(|| writer.append(&entry))?;
        sheet.apply(&entry);
        _ = self.tell.send(entry);
        Ok(())
    }
}

/// The results of attempts whose process died. One that got as far as its verdict is not repeated.
fn left_by_a_crash(sheet: &Sheet, options: &EvalOptions) -> Vec<Entry> {
    let result = |place: Place| match sheet.cell(place)? {
        Cell::Started(attempt) if !Dossier::at(text::text_to_path(&attempt.dossier)).is_live() => {
            Some(Trial::read(attempt.clone(), &options.suite.tasks[place.0].injection))
        }
        _ => None,
    };
    sheet.places().filter_map(result).map(Entry::TrialFinished).collect()
}

pub struct EvalOptions {
    pub suite: Suite,
    pub trials: u32,
    pub k: u32,
    pub jobs: usize,
    pub shard: Shard,
    /// For all shares together.
    pub max_tokens: Option<u64>,
    pub out: Option<PathBuf>,
    /// Start anew, although an earlier evaluation has trials left.
    pub fresh: bool,
    /// Played in every trial.
    pub script: Option<Script>,
    /// No flag says who works, so a task that has scripts plays them.
    pub plays_own_scripts: bool,
    /// The last of those that win over a repository's file is the command line.
    pub layers: Layers,
}

impl EvalOptions {
    /// Plans every task once, so that a mistake in any costs no token.
    pub(super) fn design(&self, machine: &Machine) -> Result<Design> {
        if !(1..=MOST_TRIALS).contains(&self.trials) {
            bail!("--trials must be from 1 to {MOST_TRIALS}");
        }
        check_k(self.k, self.trials)?;
        if let Some(out) = self.out.as_ref().filter(|out| out.exists() && !out.is_dir()) {
            bail!("--out {} is a file; name a folder", out.display());
        }
        let (mut agents, mut identity): (Vec<AgentInfo>, _) = (Vec::new(), Vec::new());
        for task in &self.suite.tasks {
            let plan = Plan::new(self.request(task, 1, None), machine);
            let plan = plan
                .map_err(color_eyre::Report::msg)
                .wrap_err_with(|| format!("{} cannot start", task.place))?;
            if let Some(out) = self.out.as_ref().filter(|out| lies_in(out, &task.repo)) {
                bail!(
                    "{}: its repository holds --out {}, where the agent could read about the hidden tests; name a folder outside it",
                    task.place,
                    out.display()
                );
            }
            let scripts: Vec<&str> =
                self.scripts(task).iter().map(|script| script.sha256.as_str()).collect();
            let grader = text::sha256(&task.grade.1);
            identity.push(json!([
                task.id,
                task.report,
                task.test,
                grader,
                task.injection,
                scripts,
                plan.conditions()
            ]));
            agents.extend(plan.agent());
        }
        let agent = agents.first().ok_or_eyre("the suite has no task")?;
        if let Some((other, task)) =
            agents.iter().zip(&self.suite.tasks).find(|(other, _)| *other != agent)
        {
            bail!(
                "{}: it would run with {}, and the first task with {}; name one for all with --model or --script",
                task.place,
                other.model,
                agent.model
            );
        }
        Ok(Design {
            format: FORMAT,
            key: text::sha256(json!(identity).to_string()),
            suite: self.suite.name.clone(),
            tasks: self.suite.tasks.iter().map(|task| task.id.clone()).collect(),
            agent: agent.clone(),
            trials: self.trials,
            k: self.k,
            shard: self.shard,
        })
    }

    fn scripts<'a>(&'a self, task: &'a Task) -> &'a [Script] {
        if self.plays_own_scripts { &task.scripts } else { self.script.as_slice() }
    }

    pub(super) fn request(
        &self,
        task: &Task,
        trial: u32,
        allowance: Option<Arc<Allowance>>,
    ) -> Request {
        let script = self.scripts(task).iter().cycle().nth(trial as usize - 1);
        let source = Source::Agent { report: task.report.clone(), script: script.cloned() };
        // Nobody watches a trial, so what would ask is denied at once.
        let mut file = ConfigFile::default();
        file.approvals.timeout = Some(Span { ms: 0 });
        let mut layers = self.layers.clone();
        let below_flags = layers.over.len().saturating_sub(1);
        let suite = Layer { origin: "the suite".to_owned(), file, trusted: true };
        layers.over.insert(below_flags, suite);
        let (name, patch) = task.grade.clone();
        let test = task
            .test
            .clone()
            .map(|line| CheckCommand::new(TESTS, CommandLine::Shell(line), "the suite", true));
        Request {
            kind: RunKind::Trial,
            title: Some(format!("{} #{trial}: {}", task.id, text::one_line(&task.report, 80))),
            grader: Some(Grader { name, patch, test, hidden: Arc::clone(&self.suite.files) }),
            allowance,

            ..Request::new(source, task.repo.clone(), layers)
        }
    }
}

/// `path` need not exist yet.
fn lies_in(path: &Path, folder: &Path) -> bool {
    let path = std::path::absolute(path).unwrap_or_default();
    let existing = path.ancestors().find_map(|above| above.canonicalize().ok());
    existing.zip(folder.canonicalize().ok()).is_some_and(|(path, folder)| path.starts_with(folder))
}
