//! Implements `gc`, which deletes the dossiers that are past its limits and names those it keeps.

use std::time::Duration;

use color_eyre::eyre::WrapErr;
use serde_json::json;

use super::context::Context;
use super::output::Output;
use super::{Code, Outcome};
use crate::config::{Size, Span};
use crate::dossier::{GcAction, GcCandidate, KeepReason, Retention};
use crate::review;
use crate::util::text::{self, words};

/// The limit when none is given.
const MONTH: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(clap::Args)]
pub struct Arguments {
    /// Delete runs untouched for this long, such as 7d [default with no other limit: 30d]
    #[arg(long, value_name = "TIME")]
    older_than: Option<Span>,
    /// Delete the oldest runs until the store is no larger than this, such as 500MB
    #[arg(long, value_name = "SIZE")]
    max_size: Option<Size>,
    /// Also delete runs that have no decision, and damaged ones
    #[arg(long)]
    undecided: bool,
    /// Also delete approved runs whose patch is in no working tree or commit
    #[arg(long)]
    unapplied: bool,
    /// Say what would be deleted, and delete nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
}

impl Arguments {
    fn retention(&self) -> Retention {
        let older_than = self.older_than.map(|span| Duration::from_millis(span.ms));
        let undecided = self.undecided.then_some(KeepReason::Undecided);
        let unapplied = self.unapplied.then_some(KeepReason::Unapplied);
        Retention {
            older_than: older_than.or(self.max_size.is_none().then_some(MONTH)),
            max_bytes: self.max_size.map(|size| size.bytes),
            lifted: undecided.into_iter().chain(unapplied).collect(),
            dry_run: self.dry_run,
        }
    }
}

pub fn run(context: &Context, arguments: Arguments) -> Outcome {
    let (output, dry_run) = (context.output, arguments.dry_run);
    let runs = context.machine.store.collect_garbage(&arguments.retention(), review::summary);
    let runs = runs.wrap_err("cannot list the runs")?;
    runs.iter().for_each(|run| tell(output, run, dry_run));
    sum_up(output, &runs, dry_run);
    let failed = runs.iter().any(|run| matches!(run.action, GcAction::Failed(_)));
    Ok(if failed { Code::No } else { Code::Success })
}

fn tell(output: Output, run: &GcCandidate, dry_run: bool) {
    let (id, path) = (run.dossier.id(), text::path_to_text(run.dossier.dir()));
    let mut row = json!({ "run": id, "dossier": path, "bytes": run.bytes });
    match &run.action {
        GcAction::WithinLimits => {}
        GcAction::Failed(error) => {
            output.aside(&text::visible(&format!("error: cannot delete run {id}: {error}")));
        }
        GcAction::Kept(reason) => {
            (row["type"], row["reason"]) = ("kept".into(), json!(reason));
            output.json(&row);
        }
        GcAction::Deleted => {
            row["type"] = if dry_run { "would_delete" } else { "deleted" }.into();
            let age = words::age(run.age().as_secs() as i64);
            output.say(&format!("{id}  {age:>4}  {:>10}", words::size(run.bytes)), &row);
        }
    }
}

fn sum_up(output: Output, runs: &[GcCandidate], dry_run: bool) {
    let (gone, kept): (Vec<&GcCandidate>, Vec<&GcCandidate>) =
        runs.iter().partition(|run| run.action == GcAction::Deleted);
    let bytes = |runs: &[&GcCandidate]| runs.iter().map(|run| run.bytes).sum::<u64>();
    let amount = |runs: &[&GcCandidate]| {
        format!("{} ({})", words::count(runs.len(), "run"), words::size(bytes(runs)))
    };
    let (verb, keep) = if dry_run { ("Would delete", "keep") } else { ("Deleted", "kept") };
    let mut message = format!("{verb} {} and {keep} {}.", amount(&gone), amount(&kept));
    for (reason, why) in [
        (KeepReason::Live, "still running"),
        (KeepReason::Undecided, "undecided or damaged; --undecided deletes those too"),
        (
            KeepReason::Unapplied,
            "approved, with a patch that is in no tree or commit; --unapplied deletes those too",
        ),
    ] {
        let held = kept.iter().filter(|run| run.action == GcAction::Kept(reason)).count();
        if held > 0 {
            message += &format!("\nPast the limit, but kept: {} {why}.", words::count(held, "run"));
        }
    }
    let line = json!({
        "type": "gc_completed",
        "dry_run": dry_run,
        "deleted": gone.len(),
        "deleted_bytes": bytes(&gone),
        "kept": kept.len(),
        "kept_bytes": bytes(&kept),
    });
    output.say(&message, &line);
}
