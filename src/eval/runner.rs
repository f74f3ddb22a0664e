//! Runs the trials that have no grade yet, some at a time, and stores each result before showing
//! it.

use std::path::PathBuf;
use std::sync::Arc;

use color_eyre::eyre::Result;
use futures_util::{StreamExt, TryStreamExt, future, stream};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::entry::{Attempt, Entry, Outcome, Trial};
use super::results::ResultsWriter;
use super::sheet::{Cell, Place, Sheet};
use super::{EvalOptions, Report, results};
use crate::dossier::Dossier;
use crate::host::{self, Allowance, Machine, Plan};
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
        let mut sheet = Sheet::new(design.clone());
        results::earlier(&folder, &design.key)?.iter().for_each(|entry| _ = sheet.apply(entry));
        writer.append(&Entry::EvalStarted(design.clone()))?;
        for entry in left_by_a_crash(&sheet, &options) {
            writer.append(&entry)?;
            sheet.apply(&entry);
        }
        let ((tell, entries), stop) = (mpsc::unbounded_channel(), CancellationToken::new());
        let progress = Progress { sheet: sheet.clone(), entries, stop: stop.clone() };
        Ok((
            Self {
                options,
                machine: machine.clone(),
                kept: Mutex::new((writer, sheet)),
                tell,
                stop,
            },
            progress,
        ))
    }

    pub fn folder(&self) -> PathBuf {
        self.kept.lock().0.folder.clone()
    }

    /// Runs until no trial is left, the cap is reached or the user stops it, and writes the reports.
    pub async fn run(self) -> Result<Report> {
        let (left, allowance) = {
            let sheet = &self.kept.lock().1;
            let elsewhere = |place: &Place| matches!(sheet.cell(*place), Some(Cell::Started(_)));
            (
                Vec::from_iter(sheet.ungraded().filter(|place| !elsewhere(place))),
                self.allowance(sheet),
            )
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
                return self.keep(Entry::TrialFinished(Trial::void(
                    attempt,
                    Outcome::Error,
                    crate::util::message(problem),
                )));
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
