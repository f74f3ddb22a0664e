//! Reports what an evaluation found: as `report.json` and the last line of `eval --json`, as the
//! figures that every front end shows, and as `report.md`. It estimates pass@k and pass^k with
//! intervals, by the formulas in `docs/reference/eval.md`.

use std::io;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};
use itertools::Itertools;
use serde::Serialize;

use super::Shard;
use super::entry::{Design, FORMAT, Injection, Outcome, Trial};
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
    let is_steady = |task| sheet.graded_in(task).map(|trial| &trial.base).all_equal();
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
        about(&|task| !is_steady(task), "The repository's files differed between trials"),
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

/// The normal quantile for 95%.
const Z: f64 = 1.959_963_984_540_054;

/// One task's graded trials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub trials: u32,
    pub passes: u32,
}

impl Tally {
    /// The chance that one or more of `k` trials pass. `None` with fewer than `k` trials.
    pub fn any_of(self, k: u32) -> Option<f64> {
        all_among(self.trials - self.passes, self.trials, k).map(|all_fail| 1.0 - all_fail)
    }

    /// The chance that all of `k` trials pass.
    pub fn all_of(self, k: u32) -> Option<f64> {
        all_among(self.passes, self.trials, k)
    }
}

/// C(some, k) / C(all, k), as a product that cannot overflow.
fn all_among(some: u32, all: u32, k: u32) -> Option<f64> {
    let share = |drawn: u32| f64::from(some.saturating_sub(drawn)) / f64::from(all - drawn);
    (k <= all).then(|| (0..k).map(share).product())
}

/// The mean over tasks of one estimator.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    /// The tasks with enough graded trials to count.
    pub tasks: usize,
    /// 95%, for more trials of these very tasks.
    pub interval: [f64; 2],
    /// 95%, for other tasks that are like these.
    pub interval_across_tasks: [f64; 2],
}

impl Estimate {
    pub fn of(tallies: &[Tally], k: u32, estimator: fn(Tally, u32) -> Option<f64>) -> Option<Self> {
        let counted =
            tallies.iter().filter_map(|tally| Some((estimator(*tally, k)?, tally.trials / k)));
        let (values, groups): (Vec<f64>, Vec<u32>) = counted.unzip();
        if values.is_empty() {
            return None;
        }
        let tasks = values.len() as f64;
        let value = values.iter().sum::<f64>() / tasks;
        // An estimator over all sets of k trials varies no more than the mean over disjoint sets.
        let independent =
            tasks * tasks / groups.iter().map(|count| 1.0 / f64::from(*count)).sum::<f64>();
        Some(Self {
            value,
            tasks: values.len(),
            interval: wilson(value, independent),
            interval_across_tasks: wilson(value, tasks),
        })
    }
}

/// Wilson's score interval, which stays honest at 0 and 1 and on few observations.
fn wilson(share: f64, observations: f64) -> [f64; 2] {
    let weight = Z * Z / observations;
    let centre = (share + weight / 2.0) / (1.0 + weight);
    let reach = (weight * (share * (1.0 - share) + weight / 4.0)).sqrt() / (1.0 + weight);
    [(centre - reach).clamp(0.0, share), (centre + reach).clamp(share, 1.0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(trials: u32, passes: u32) -> Tally {
        Tally { trials, passes }
    }

    #[track_caller]
    fn near(found: f64, wanted: f64) {
        assert!((found - wanted).abs() < 1e-9, "{found} is not {wanted}");
    }

    #[test]
    fn estimators_equal_a_count_over_every_set_of_k_trials() {
        for trials in 1..=9_u32 {
            for (passes, k) in (0..=trials).flat_map(|c| (1..=trials).map(move |k| (c, k))) {
                let sets: Vec<u32> =
                    (0..1_u32 << trials).filter(|subset| subset.count_ones() == k).collect();
                let passed = (1 << passes) - 1;
                let share = |count: usize| count as f64 / sets.len() as f64;
                let any = sets.iter().filter(|set| *set & passed != 0).count();
                let all = sets.iter().filter(|set| *set & !passed == 0).count();
                near(tally(trials, passes).any_of(k).unwrap(), share(any));
                near(tally(trials, passes).all_of(k).unwrap(), share(all));
            }
        }
    }

    /// From Python's exact `Fraction` and `math.comb`.
    #[test]
    fn large_counts_equal_exact_arithmetic() {
        near(tally(200, 7).any_of(100).unwrap(), 0.992_991_117_242);
        near(tally(10_000, 3).any_of(2500).unwrap(), 0.578_167_193_595);
        near(tally(1000, 990).all_of(50).unwrap(), 0.597_311_292_907);
    }

    /// From SciPy's `binomtest(c, n).proportion_ci(method="wilson")`.
    #[test]
    fn one_task_gets_the_textbook_interval() {
        for (trials, passes, wanted) in [
            (10, 0, [0.0, 0.277_532_799_863]),
            (10, 7, [0.396_778_147_461, 0.892_208_732_594]),
            (20, 20, [0.838_874_841_947, 1.0]),
            (263, 81, [0.255_288_519_878, 0.366_209_576_983]),
        ] {
            let found = Estimate::of(&[tally(trials, passes)], 1, Tally::any_of).unwrap().interval;
            near(found[0], wanted[0]);
            near(found[1], wanted[1]);
        }
    }

    #[test]
    fn a_task_with_too_few_trials_is_left_out() {
        let tallies = [tally(4, 2), tally(1, 1), tally(0, 0)];
        let found = Estimate::of(&tallies, 2, Tally::any_of).unwrap();
        near(found.value, 5.0 / 6.0);
        assert_eq!(found.tasks, 1);
        near(Estimate::of(&tallies, 1, Tally::any_of).unwrap().value, 0.75);
        assert_eq!(Estimate::of(&tallies, 5, Tally::all_of), None);
    }

    /// Sums over every outcome of three tasks with six trials each.
    #[test]
    fn estimates_are_unbiased_and_intervals_cover_the_truth() {
        let chance = |rate: f64, passes: u32| {
            let ways = [1.0, 6.0, 15.0, 20.0, 15.0, 6.0, 1.0][passes as usize];
            ways * rate.powi(passes as i32) * (1.0 - rate).powi(6 - passes as i32)
        };
        for rates in [[0.5_f64; 3], [0.1, 0.5, 0.9], [0.05, 0.2, 0.2], [0.7, 0.9, 0.99]] {
            for k in [1, 2, 3, 6] {
                let any = rates.iter().map(|rate| 1.0 - (1.0 - rate).powi(k)).sum::<f64>() / 3.0;
                let all = rates.iter().map(|rate| rate.powi(k)).sum::<f64>() / 3.0;
                for (estimator, truth) in
                    [(Tally::any_of as fn(_, _) -> _, any), (Tally::all_of, all)]
                {
                    let (mut mean, mut covered) = (0.0, 0.0);
                    for passes in (0..343).map(|code| [code % 7, code / 7 % 7, code / 49]) {
                        let weight: f64 =
                            rates.iter().zip(passes).map(|(r, c)| chance(*r, c)).product();
                        let found = Estimate::of(&passes.map(|c| tally(6, c)), k as u32, estimator)
                            .unwrap();
                        mean += weight * found.value;
                        covered += weight
                            * f64::from((found.interval[0]..=found.interval[1]).contains(&truth));
                    }
                    near(mean, truth);
                    assert!(covered > 0.93, "{rates:?} at {k}: {covered}");
                }
            }
        }
    }
}
