//! Implements `eval`, `eval merge` and `eval show`, and prints their trials and reports.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use color_eyre::eyre::{Result, WrapErr};

use super::args::{Conditions, Worker};
use super::context::Context;
use super::output::Output;
use super::plain::Signals;
use super::runs::Launcher;
use super::{Code, Outcome};
use crate::console::Start;
use crate::eval::{
    self, Entry, EvalOptions, Evaluation, Gathered, Progress, Report, Shard, Suite, Trial,
};
use crate::llm::Script;
use crate::protocol::Status;
use crate::util::text::{self, visible, words};

/// How many missing or doubled trials are named. The reports have them all.
const LISTED: usize = 10;

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true, disable_help_subcommand = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// A suite file, or `bundled` for the eight small bugs that ship with Patch Desk
    #[arg(required = true)]
    suite: Option<PathBuf>,
    /// How often each task is tried
    #[arg(long, value_name = "N", default_value_t = 1)]
    trials: u32,
    /// The k of pass@k and pass^k [default: the number of trials]
    #[arg(short, value_name = "K")]
    k: Option<u32>,
    /// How many trials run at once
    #[arg(long, short, value_name = "J", default_value = "1")]
    jobs: NonZeroUsize,
    /// Run only share I of N; `auto` or `auto/N` takes it from Slurm or Kubernetes
    #[arg(long, value_name = "I/N")]
    shard: Option<String>,
    /// Make no more requests once all trials together have used this many tokens, such as 20M
    #[arg(long, value_name = "N", value_parser = tokens)]
    max_tokens: Option<u64>,
    /// The folder for results and reports; trials that are graded there are not repeated
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Start anew, and do not resume an unfinished evaluation
    #[arg(long, conflicts_with_all = ["out", "shard"])]
    fresh: bool,
    #[command(flatten)]
    worker: Worker,
    #[command(flatten)]
    conditions: Conditions,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Join the results of runs with --shard into one report, and name missing or doubled trials
    Merge {
        #[command(flatten)]
        results: Results,
        /// The folder for the reports [default: that of the results, if they are in one]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Open the grid of tasks and trials, or print the report
    Show(Results),
}

#[derive(clap::Args)]
struct Results {
    /// Folders of results, or files that hold what `eval --json` printed [default: the latest evaluation]
    #[arg(value_name = "RESULTS")]
    paths: Vec<PathBuf>,
    /// Another k for pass@k and pass^k
    #[arg(short, value_name = "K")]
    k: Option<u32>,
}

fn tokens(given: &str) -> Result<u64, &'static str> {
    let digits =
        given.replace('_', "").to_lowercase().replacen('k', "000", 1).replacen('m', "000000", 1);
    let suffix_is_last =
        !given.trim_end_matches(['k', 'K', 'm', 'M']).contains(char::is_alphabetic);
    let count = digits.parse().ok().filter(|count| *count > 0 && suffix_is_last);
    count.ok_or("write a whole number above 0, such as 500k or 20M")
}

impl Results {
    fn gather(&mut self, context: &Context) -> Result<Gathered> {
        if self.paths.is_empty() {
            self.paths.push(eval::latest(&context.machine.data)?);
        }
        Gathered::read(&self.paths)
    }
}

pub fn run(context: &Context, mut arguments: Arguments) -> Outcome {
    match arguments.command.take() {
        None => measure(context, arguments),
        Some(Command::Merge { mut results, out }) => {
            let gathered = results.gather(context)?;
            let mut report = Report::of(&gathered.sheet(results.k)?);
            let folder =
                out.unwrap_or_else(|| eval::merged_folder(&context.machine.data, &results.paths));
            report.write(&folder)?;
            gathered.keep_in(&folder)?;
            print_report(context.output, &report);
            Ok(if report.complete { Code::Success } else { Code::No })
        }
        Some(Command::Show(mut results)) => {
            let sheet = results.gather(context)?.sheet(results.k)?;
            if context.has_console {
                let grid = Start::Grid(Box::new(Progress::over(sheet)));
                return super::runs::console(context, grid);
            }
            let finished = sheet.places().filter_map(|place| sheet.cell(place)?.finished());
            finished.for_each(|trial| print_trial(context.output, trial, ""));
            print_report(context.output, &Report::of(&sheet));
            Ok(Code::Success)
        }
    }
}

fn measure(context: &Context, arguments: Arguments) -> Outcome {
    let Arguments {
        suite, trials, k, jobs, shard, max_tokens, out, fresh, worker, conditions, ..
    } = arguments;
    let (machine, output) = (&context.machine, context.output);
    if shard.is_none() && Shard::is_offered(&machine.env) {
        output.aside(
            "note: this member of a job array runs every trial; --shard auto would give it a share",
        );
    }
    let launcher = Launcher::new(context, conditions.into(), worker.clone());
    let options = EvalOptions {
        suite: Suite::open(&suite.unwrap_or_default(), &machine.cache)?,
        trials,
        k: k.unwrap_or(trials),
        jobs: jobs.get(),
        shard: shard.map_or(Ok(Shard::WHOLE), |given| Shard::parse(&given, &machine.env))?,
        max_tokens,
        out,
        fresh,
        script: worker.script.as_deref().map(Script::read).transpose()?,
        plays_own_scripts: worker.model.is_none()
            && worker.script.is_none()
            && worker.agent.is_none(),
        layers: launcher.layers()?,
    };
    let appearance = context.has_console.then(|| launcher.appearance()).transpose()?;
    let (evaluation, progress) = Evaluation::new(options, machine)?;
    let (runtime, folder, stop) = (launcher.runtime()?, evaluation.folder(), progress.stop.clone());
    let report = match appearance {
        Some(appearance) => {
            let running = runtime.spawn(evaluation.run());
            let closed = launcher.clone().open(appearance, Start::Grid(Box::new(progress)));
            stop.cancel();
            let report = runtime.block_on(running);
            closed?;
            report
        }
        None => {
            let mut signals = Signals::catch(runtime)?;
            runtime.spawn(async move {
                signals.next().await;
                stop.cancel();
            });
            let running = runtime.spawn(evaluation.run());
            print_progress(output, progress, &text::path_to_text(&folder));
            runtime.block_on(running)
        }
    };
    let report = report.wrap_err("the evaluation failed")?.map_err(super::Failure::no)?;
    print_report(output, &report);
    if !report.missing.is_empty() {
        let raised =
            if report.stopped == Some(eval::CAPPED) { ", with a higher --max-tokens," } else { "" };
        let next = format!("The same command{raised} runs the missing trials, and no others.");
        output.labelled("next", &next);
    }
    Ok(code(&report))
}

/// An outage is counted and is no fault, unless nothing else came of the evaluation.
fn code(report: &Report) -> Code {
    let lost_to = |outcome: eval::Outcome| {
        report.missing.iter().filter(|gap| gap.outcome == Some(outcome)).count()
    };
    let (missing, nothing) = (report.missing.len(), report.counts.graded == 0);
    match missing {
        0 => Code::Success,
        _ if nothing && lost_to(eval::Outcome::Error) == missing => Code::CouldNotStart,
        _ if !nothing && lost_to(eval::Outcome::Outage) == missing => Code::Success,
        _ => Code::No,
    }
}

fn print_progress(output: Output, progress: Progress, folder: &str) {
    let Progress { sheet, mut entries, .. } = progress;
    let (design, all, mut done) = (&sheet.design, sheet.places().count(), sheet.graded().count());
    output.json(&Entry::EvalStarted(design.clone()));
    // What is printed is a whole results file, which `eval merge` reads.
    sheet.graded().for_each(|trial| output.json(&Entry::TrialFinished(trial.clone())));
    let share = if design.shard == Shard::WHOLE {
        String::new()
    } else {
        format!(", as share {}", design.shard)
    };

    let trials = words::count(all, "trial");
    output.field("eval", &format!("{}: {trials} of {}{share}", design.suite, design.subject()));
    output.field("results", folder);
    if done > 0 {
        let hint = "only --fresh or another --out repeats them";
        output.field("resuming", &format!("{done} of {all} are graded already; {hint}."));
    }
    while let Some(entry) = entries.blocking_recv() {
        match &entry {
            Entry::TrialFinished(trial) => {
                done += 1;
                print_trial(output, trial, &format!("{done}/{all}"));
            }
            _ => output.json(&entry),
        }
    }
}

fn print_trial(output: Output, trial: &Trial, label: &str) {
    output.json(&Entry::TrialFinished(trial.clone()));
    let colour = match trial.outcome {
        eval::Outcome::Passed => Status::Verified,
        eval::Outcome::Failed => Status::Failed,
        _ => Status::NeedsReview,
    };
    let (attempt, outcome) =
        (&trial.attempt, output.status(colour, &format!("{:<11}", trial.outcome.name())));
    let detail = match trial.status.filter(|_| trial.outcome.is_graded()) {
        Some(_) if trial.is_falsely_verified() => "although the desk said verified".to_owned(),
        Some(status) => format!("the desk said {status}"),
        None => text::one_line(&trial.reason, 300),
    };
    let about = format!("{:<12} {} #{}: {detail}", attempt.run, attempt.task, attempt.trial);
    output.line(&format!("{label:<10} {outcome} {}", visible(&about)));
}

fn print_report(output: Output, report: &Report) {
    output.line("");
    report.figures().iter().for_each(|(name, value)| output.field(name, value));
    for (label, gaps) in [("missing", &report.missing), ("doubled", &report.doubled)] {
        for gap in gaps.iter().take(LISTED) {
            let reason = text::one_line(&gap.reason, 200);
            output.field(label, &format!("{} #{}: {reason}", gap.task, gap.trial));
        }
        if gaps.len() > LISTED {
            output.field(label, &format!("and {} more", gaps.len() - LISTED));
        }
    }
    report.stopped.iter().for_each(|why| output.field("stopped", why));
    report.caveats.iter().for_each(|caveat| output.field("caveat", caveat));
    let written = report.files.iter().map(|files| text::path_to_text(&files.markdown));
    written.for_each(|path| output.field("report", &path));
    output.json(report);
}
