//! `gc`.

use std::time::Duration;

use color_eyre::eyre::WrapErr;
use serde_json::json;

use super::context::Context;
use super::output::Output;
use super::{Code, Outcome};
use crate::config::{Size, Span};
use crate::dossier::{Fate, Hold, Retention, Weighed};
use crate::text::{self, words};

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
    /// Also delete runs that were approved but never applied
    #[arg(long)]
    unapplied: bool,
    /// Say what would be deleted, and delete nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
}

impl Arguments {
    fn retention(&self) -> Retention {
        let older_than = self.older_than.map(|span| Duration::from_millis(span.ms));
        let lifted = [(self.undecided, Hold::Undecided), (self.unapplied, Hold::Unapplied)];
        Retention {
            older_than: older_than.or(self.max_size.is_none().then_some(MONTH)),
            max_bytes: self.max_size.map(|size| size.bytes),
            lifted: lifted.into_iter().filter_map(|(given, hold)| given.then_some(hold)).collect(),
        }
    }
}

pub fn run(context: &Context, arguments: Arguments) -> Outcome {
    let (store, output, dry_run) = (&context.machine.store, context.output, arguments.dry_run);
    let mut runs = store.weigh(&arguments.retention()).wrap_err("cannot list the runs")?;
    let mut code = Code::Success;
    for run in &mut runs {
        if run.fate == Fate::Delete
            && !dry_run
            && let Err(error) = store.delete(&run.dossier)
        {
            output.aside(&text::visible(&format!("error: cannot delete {error}")));
            (run.fate, code) = (Fate::WithinLimits, Code::No);
        }
        tell(output, run, dry_run);
    }
    sum_up(output, &runs, dry_run);
    Ok(code)
}

fn tell(output: Output, run: &Weighed, dry_run: bool) {
    let (id, path) = (run.dossier.id(), text::path_to_text(run.dossier.dir()));
    let mut row = json!({ "run": id, "dossier": path, "bytes": run.bytes });
    match run.fate {
        Fate::WithinLimits => {}
        Fate::Held(hold) => {
            (row["type"], row["reason"]) = ("kept".into(), json!(hold));
            output.json(&row);
        }
        Fate::Delete => {
            row["type"] = if dry_run { "would_delete" } else { "deleted" }.into();
            let age = words::age(run.age.as_secs() as i64);
            output.say(&format!("{id}  {age:>4}  {:>10}", words::size(run.bytes)), &row);
        }
    }
}

fn sum_up(output: Output, runs: &[Weighed], dry_run: bool) {
    let (gone, kept): (Vec<&Weighed>, Vec<&Weighed>) =
        runs.iter().partition(|run| run.fate == Fate::Delete);
    let bytes = |runs: &[&Weighed]| runs.iter().map(|run| run.bytes).sum::<u64>();
    let amount = |runs: &[&Weighed]| {
        format!("{} ({})", words::count(runs.len(), "run"), words::size(bytes(runs)))
    };
    let (verb, keep) = if dry_run { ("Would delete", "keep") } else { ("Deleted", "kept") };
    let mut message = format!("{verb} {} and {keep} {}.", amount(&gone), amount(&kept));
    for (hold, why) in [
        (Hold::Live, "still running"),
        (Hold::Undecided, "undecided or damaged; --undecided deletes those too"),
        (Hold::Unapplied, "approved but not applied; --unapplied deletes those too"),
    ] {
        let held = kept.iter().filter(|run| run.fate == Fate::Held(hold)).count();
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
