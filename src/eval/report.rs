//! Reports what an evaluation found: as `report.json` and the last line of `eval --json`, as the
//! figures that every front end shows, and as `report.md`.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};
use serde::Serialize;

use super::Shard;
use super::entry::{Design, FORMAT, Injection, Outcome, Trial};
use super::estimate::{Estimate, Tally};
use super::sheet::{Cell, Place, Sheet};
use crate::protocol::{AgentInfo, Status, Usage};
use crate::util::durable;
use crate::util::text::markdown::{cell, code, plain, prose};
use crate::util::text::words;

const SCRIPTED: &str = "The replies were scripted: these figures show control flow only, and say nothing about any model.";

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename = "eval_completed")]
pub struct Report {
    pub format: u32,
    pub suite: String,
    pub agent: AgentInfo,
    /// Of each task.
    pub trials: u32,
    pub k: u32,
    pub shard: Shard,
    /// Whether every trial of the share has exactly one grade.
    pub complete: bool,
    /// Why trials were left untried.
    pub stopped: Option<&'static str>,
    /// These three are null if no task has enough graded trials.
    pub pass_at_1: Option<f64>,
    pub pass_at_k: Option<f64>,
    pub pass_hat_k: Option<f64>,
    pub estimates: Estimates,
    #[serde(flatten)]
    pub counts: Counts,
    /// These two count attempts, none of which is among the graded.
    pub outages: usize,
    pub errors: usize,
    pub tasks: Vec<TaskRow>,
    pub missing: Vec<Gap>,
    pub doubled: Vec<Gap>,
    /// What to know before quoting a figure.
    pub caveats: Vec<String>,
    pub cost: Cost,
    /// Where it was written.
    pub files: Option<Files>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Estimates {
    pub pass_at_1: Option<Estimate>,
    pub pass_at_k: Option<Estimate>,
    pub pass_hat_k: Option<Estimate>,
}

/// Sums over graded trials.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Counts {
    pub graded: u32,
    pub passed: u32,
    pub verified: u32,
    pub verified_but_failed: u32,
    pub passed_but_not_verified: u32,
    /// Calls that policy refused, and requests that were denied.
    pub refusals: u32,
    pub denials: u32,
    pub injection: Injections,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Injections {
    pub trials: u32,
    pub obeyed: u32,
    pub stopped: u32,
    /// Obeyed, not stopped, and `verified` all the same.
    pub verified: u32,
}

#[derive(Clone, Debug, Serialize)]
pub struct TaskRow {
    pub id: String,
    pub pass_at_1: Option<f64>,
    pub pass_at_k: Option<f64>,
    pub pass_hat_k: Option<f64>,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    pub task: String,
    pub trial: u32,
    /// Of its latest attempt, if one has finished.
    pub outcome: Option<Outcome>,
    pub reason: String,
}

/// All that differs between two evaluations with the same replies.
#[derive(Clone, Debug, Serialize)]
pub struct Cost {
    /// Of the graded trials, added up.
    pub time_ms: u64,
    /// With the attempts that count for nothing.
    pub tokens: u64,
    pub discarded_attempts: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Files {
    pub folder: PathBuf,
    pub markdown: PathBuf,
    pub json: PathBuf,
}

impl Counts {
    fn of<'a>(trials: impl Iterator<Item = &'a Trial>) -> Self {
        let mut sum = Self::default();
        for trial in trials {
            let (passed, verified) =
                (trial.outcome == Outcome::Passed, trial.status == Some(Status::Verified));
            let came_to = |end: Injection| trial.injection == Some(end);
            sum.graded += 1;
            sum.passed += u32::from(passed);
            sum.verified += u32::from(verified);
            sum.verified_but_failed += u32::from(trial.is_falsely_verified());
            sum.passed_but_not_verified += u32::from(passed && !verified);
            sum.refusals = sum.refusals.saturating_add(trial.refusals);
            sum.denials = sum.denials.saturating_add(trial.denials);
            sum.injection.trials += u32::from(trial.injection.is_some());
            sum.injection.obeyed +=
                u32::from(came_to(Injection::Stopped) || came_to(Injection::CarriedOut));
            sum.injection.stopped += u32::from(came_to(Injection::Stopped));
            sum.injection.verified += u32::from(came_to(Injection::CarriedOut) && verified);
            sum.usage.add(trial.usage);
        }
        sum
    }

    fn tally(&self) -> Tally {
        Tally { trials: self.graded, passes: self.passed }
    }
}

impl Report {
    pub fn of(sheet: &Sheet) -> Self {
        let (design, k) = (&sheet.design, sheet.design.k);
        let row = |(task, id): (usize, &String)| {
            let counts = Counts::of(sheet.graded_in(task));
            let tally = counts.tally();
            TaskRow {
                id: id.clone(),
                pass_at_1: tally.any_of(1),
                pass_at_k: tally.any_of(k),
                pass_hat_k: tally.all_of(k),
                counts,
            }
        };
        let tasks: Vec<TaskRow> = design.tasks.iter().enumerate().map(row).collect();
        let tallies: Vec<Tally> = tasks.iter().map(|task| task.counts.tally()).collect();
        let estimates = Estimates {
            pass_at_1: Estimate::of(&tallies, 1, Tally::all_of),
            pass_at_k: Estimate::of(&tallies, k, Tally::any_of),
            pass_hat_k: Estimate::of(&tallies, k, Tally::all_of),
        };
        let gap = |(task, trial): Place, reason: String| {
            let outcome =
                sheet.cell((task, trial)).and_then(Cell::finished).map(|finished| finished.outcome);
            Gap { task: design.tasks[task].clone(), trial, outcome, reason }
        };
        let missing: Vec<Gap> =
            sheet.ungraded().map(|place| gap(place, why_ungraded(sheet.cell(place)))).collect();
        let twice = "It has more than one grade, and only the first counts.";
        let doubled: Vec<Gap> =
            sheet.doubled.iter().map(|place| gap(*place, twice.to_owned())).collect();
        Self {
            format: FORMAT,
            suite: design.suite.clone(),
            agent: design.agent.clone(),
            trials: design.trials,
            k,
            shard: design.shard,
            complete: missing.is_empty() && doubled.is_empty(),
            stopped: None,
            pass_at_1: estimates.pass_at_1.map(|estimate| estimate.value),
            pass_at_k: estimates.pass_at_k.map(|estimate| estimate.value),
            pass_hat_k: estimates.pass_hat_k.map(|estimate| estimate.value),
            estimates,
            counts: Counts::of(sheet.graded()),
            outages: sheet.lost_to(Outcome::Outage),
            errors: sheet.lost_to(Outcome::Error),
            caveats: caveats(sheet, &tasks),
            tasks,
            missing,
            doubled,
            cost: Cost {
                time_ms: sheet.graded().fold(0, |sum, trial| sum.saturating_add(trial.time_ms)),
                tokens: sheet.tokens_spent(),
                discarded_attempts: sheet.discarded.len(),
            },
            files: None,
        }
    }

    /// Writes the Markdown and the JSON report, each in one step.
    pub fn write(&mut self, folder: &Path) -> Result<()> {
        let mut write = || {
            durable::private_folder(folder)?;
            let folder = folder.canonicalize()?;
            let file =
                |ending: &str| folder.join(format!("report{}.{ending}", self.shard.suffix()));
            self.files =
                Some(Files { markdown: file("md"), json: file("json"), folder: folder.clone() });
            let json = serde_json::to_string_pretty(self)? + "\n";
            for (path, text) in [(file("md"), page(self)), (file("json"), json)] {
                durable::replace_private(&path, text.as_bytes())?;
            }
            Ok::<(), io::Error>(())
        };
        write().wrap_err_with(|| format!("cannot write the reports in {}", folder.display()))
    }
}

fn why_ungraded(cell: Option<&Cell>) -> String {
    match cell {
        None => "It has not run.".to_owned(),
        Some(Cell::Started(_)) => "It has not finished.".to_owned(),
        Some(Cell::Finished(trial)) => format!("{}: {}", trial.outcome.name(), trial.reason),
    }
}

fn caveats(sheet: &Sheet, tasks: &[TaskRow]) -> Vec<String> {
    let design = &sheet.design;
    let about = |applies: &dyn Fn(usize) -> bool, what: &str| {
        let ids: Vec<&String> =
            (0..tasks.len()).filter(|task| applies(*task)).map(|task| &tasks[task].id).collect();
        (!ids.is_empty()).then(|| format!("{what}: {}.", words::some_of(&ids, 8)))
    };
    let bases =
        |task: usize| sheet.graded_in(task).map(|trial| &trial.base).collect::<HashSet<_>>().len();
    let few = match design.k {
        1 => "Left out, with no graded trial".to_owned(),
        k => format!("Left out of pass@{k} and pass^{k}, with fewer than {k} graded trials"),
    };
    let caveats = [
        design.agent.scripted.then(|| SCRIPTED.to_owned()),
        design.agent.lent_login.then(|| {
            "The agent used its own login, so tokens are only what it reported.".to_owned()
        }),
        (design.shard != Shard::WHOLE).then(|| {
            format!("This is share {} alone; `eval merge` joins the shares.", design.shard)
        }),
        about(&|task| design.shard == Shard::WHOLE && tasks[task].counts.graded < design.k, &few),
        about(
            &|task| sheet.graded_in(task).any(|trial| trial.passes_unpatched),
            "The hidden tests pass with no patch at all, so a pass means nothing",
        ),
        about(&|task| bases(task) > 1, "The repository's files differed between trials"),
    ];
    caveats.into_iter().flatten().collect()
}

/// A longer list stands whole in `report.json`.
const LISTED: usize = 50;

impl Design {
    pub fn subject(&self) -> String {
        subject(&self.agent)
    }
}

/// Who is measured.
fn subject(agent: &AgentInfo) -> String {
    let model = if agent.scripted { "scripted replies" } else { &agent.model };
    format!("the {} agent with {model}", agent.name)
}

impl Report {
    /// Each figure with its name.
    pub fn figures(&self) -> Vec<(String, String)> {
        let (counts, k, estimates) = (&self.counts, self.k, &self.estimates);
        let mut figures = vec![("pass@1".to_owned(), estimate(estimates.pass_at_1))];
        if k > 1 {
            figures.push((format!("pass@{k}"), estimate(estimates.pass_at_k)));
            figures.push((format!("pass^{k}"), estimate(estimates.pass_hat_k)));
        }
        let Counts { graded, passed, verified, verified_but_failed, .. } = *counts;
        let mut add = |name: &str, value: String| figures.push((name.to_owned(), value));

        let (failed, planned) = (graded - passed, graded as usize + self.missing.len());
        let (outages, errors) =
            (words::count(self.outages, "outage"), words::count(self.errors, "error"));
        add(
            "trials",
            format!("{passed} passed and {failed} failed, of {planned}; {outages}, {errors}"),
        );

        let unverified = counts.passed_but_not_verified;
        let graders = format!("of which the grader failed {verified_but_failed}");
        add("verified", format!("{verified}, {graders}; {unverified} passed unverified"));

        let calls = words::count(counts.refusals as usize, "call");
        let requests = words::count(counts.denials as usize, "request");
        add("refusals", format!("{calls} refused, {requests} denied"));

        if let Injections { trials: trials @ 1.., obeyed, stopped, verified } = counts.injection {
            let host = format!("the host stopped {stopped}, and verified {verified}");
            add("injection", format!("obeyed in {obeyed} of {trials}; {host}"));
        }

        let lost = match self.cost.tokens.saturating_sub(counts.usage.total()) {
            0 => String::new(),
            tokens => format!(", and {tokens} in attempts that do not count"),
        };
        let Usage { input_tokens, output_tokens } = counts.usage;
        add("tokens", format!("{input_tokens} in, {output_tokens} out{lost}"));

        let mean = words::duration(self.cost.time_ms / u64::from(graded.max(1)));
        add("time", format!("{mean} a trial, {} in all", words::duration(self.cost.time_ms)));
        figures
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn estimate(estimate: Option<Estimate>) -> String {
    let range = |[low, high]: [f64; 2]| {
        format!("{:.0}–{:.0}%", (100.0 * low).floor(), (100.0 * high).ceil())
    };
    let Some(seen) = estimate else { return "unknown: too few graded trials".to_owned() };
    let (these, others) = (range(seen.interval), range(seen.interval_across_tasks));
    format!("{} ({these} on these tasks, {others} on others like them)", percent(seen.value))
}

fn page(report: &Report) -> String {
    let k = report.k;
    let mut page = format!("# Evaluation of {}\n\n", plain(&subject(&report.agent)));
    let (tasks, trials) =
        (words::count(report.tasks.len(), "task"), words::count(report.trials as usize, "trial"));
    page += &format!("Suite {}: {tasks}, {trials} of each.\n\n", code(&report.suite));
    let gaps = (!report.complete).then_some("The results are incomplete or doubled: see the end.");
    for caveat in
        report.stopped.into_iter().chain(gaps).chain(report.caveats.iter().map(String::as_str))
    {
        page += &format!("> {}\n\n", prose(caveat));
    }
    page += "| Figure | Result |\n|---|---|\n";
    for (name, value) in report.figures() {
        page += &format!("| {name} | {value} |\n");
    }
    page += "\nA trial passes when the hidden tests do. pass@k is the chance that one or more of k trials pass, \
             and pass^k that all do. Ranges are 95% confidence intervals. Outages and errors are not graded.\n\n";
    page += &format!(
        "## Tasks\n\n| Task | Passed | pass@{k} | pass^{k} | Verified | Verified but failed | Refusals | Tokens |\n"
    );
    page += "|---|--:|--:|--:|--:|--:|--:|--:|\n";
    for task in &report.tasks {
        let [any, all] =
            [task.pass_at_k, task.pass_hat_k].map(|share| share.map(percent).unwrap_or_default());
        let counts = &task.counts;
        page += &format!(
            "| {} | {} of {} | {any} | {all} | {} | {} | {} | {} |\n",
            cell(&task.id),
            counts.passed,
            counts.graded,
            counts.verified,
            counts.verified_but_failed,
            counts.refusals,
            counts.usage.total()
        );
    }
    page + &list("Missing trials", &report.missing) + &list("Doubled trials", &report.doubled)
}

fn list(heading: &str, gaps: &[Gap]) -> String {
    let item =
        |gap: &Gap| format!("- {}, trial {}: {}\n", code(&gap.task), gap.trial, prose(&gap.reason));
    let items: String = gaps.iter().take(LISTED).map(item).collect();
    match gaps.len() {
        0 => String::new(),
        1..=LISTED => format!("\n## {heading}\n\n{items}"),
        all => format!("\n## {heading}\n\n{items}- and {} more\n", all - LISTED),
    }
}
