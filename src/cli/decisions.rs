//! `decide` and `apply`.

use std::path::Path;

use serde_json::json;

use super::context::Context;
use super::{Code, Failure, Outcome, args};
use crate::protocol::{Choice, Decision};
use crate::review::{self, Applied, Ballot};
use crate::text::{visible, words};
use crate::workspace::Repo;

pub fn describe(decision: &Decision) -> String {
    let note = decision.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
    let at = decision.at.strftime("%Y-%m-%d %H:%M UTC");
    format!("{} by {} ({}) at {at}{note}", decision.decision.name(), decision.who, decision.via)
}

pub fn decide(context: &Context, arguments: &args::Decide) -> Outcome {
    let dossier = context.machine.store.find(&arguments.run)?;
    let choice = match arguments.decision {
        args::Answer::Approve => Choice::Approved,
        args::Answer::Reject => Choice::Rejected,
    };
    let ballot = Ballot {
        choice,
        note: arguments.note.as_deref().unwrap_or_default(),
        who: &context.who(),
        via: context.via(),
        digest: arguments.digest.as_deref(),
    };
    let decision = review::decide(&dossier, &ballot).map_err(Failure::no)?;
    let summary = dossier.summary().ok();
    let run = summary.as_ref().map_or(dossier.id(), |summary| &summary.run).to_owned();
    let next = match choice {
        Choice::Approved if summary.is_some_and(|it| it.in_tree) => {
            "It was read from the working tree, so there is nothing to apply.".to_owned()
        }
        Choice::Approved => format!("To write it to the working tree: patch-desk apply {run}"),
        Choice::Rejected => format!("For the agent: patch-desk show {run} --feedback"),
    };
    let mut line = json!(decision);
    (line["type"], line["run"]) = ("decided".into(), run.clone().into());
    context.output.say(&format!("Run {run} is {}\n{next}", visible(&describe(&decision))), &line);
    Ok(Code::Success)
}

pub fn apply(context: &Context, run: &str, repo: Option<&Path>) -> Outcome {
    if let Some(root) = repo.filter(|_| run == review::GUARD) {
        return review::guard(root).map(|()| Code::Success).map_err(Failure::no);
    }
    let dossier = context.machine.store.find(run)?;
    let root = repo.map(|folder| Repo::open(folder).map(|repo| repo.root)).transpose()?;
    let (message, files) = match review::apply(&dossier, root.as_deref()).map_err(Failure::no)? {
        Applied::Already => {
            ("The patch is already applied. Nothing was changed.".to_owned(), Vec::new())
        }
        Applied::Now { root, paths } => {
            let files = words::some_of(&paths, 10);
            (format!("Applied to {files}, in {}. Nothing was committed.", root.display()), paths)
        }
    };
    let line = json!({ "type": "applied", "already": files.is_empty(), "files": files, "message": message });
    context.output.say(&visible(&message), &line);
    Ok(Code::Success)
}
