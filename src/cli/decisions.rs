//! Implements `decide` and `apply`, and tells the user the next step.

use std::path::Path;

use color_eyre::eyre::WrapErr;
use serde_json::json;

use super::context::Context;
use super::{Code, Failure, Outcome, args};
use crate::change::workspace::Repo;
use crate::protocol::{Choice, Decision, Presence};
use crate::review::{self, Applied, DecideError, PendingDecision};
use crate::util::durable::is_disk_full;
use crate::util::text::{visible, words};

pub fn describe(decision: &Decision) -> String {
    let note = decision.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
    let at = decision.at.strftime("%Y-%m-%d %H:%M UTC");
    format!("{} by {} ({}) at {at}{note}", decision.decision.name(), decision.who, decision.via)
}

pub fn decide(context: &Context, arguments: &args::Decide) -> Outcome {
    let dossier = review::find(&context.machine.store, &arguments.run)?;
    let choice = match arguments.decision {
        args::Answer::Approve => Choice::Approved,
        args::Answer::Reject => Choice::Rejected,
    };
    let pending = PendingDecision {
        choice,
        note: arguments.note.as_deref().unwrap_or_default(),
        who: &context.who(),
        via: context.via(),
        digest: arguments.digest.as_deref(),
    };
    let decision = review::decide(&dossier, &pending).map_err(|error| match error {
        DecideError::NotRecorded(ref cause) if is_disk_full(cause) => error.to_string().into(),
        _ => Failure::no(error.to_string()),
    })?;
    let summary = review::summary(&dossier).wrap_err("the decision cannot be read back")?;
    let apply = review::apply_command(&dossier, &summary.repo);
    let next = match (choice, &summary.presence) {
        (Choice::Rejected, _) => {
            format!("For the agent: patch-desk show {} --feedback", dossier.argument())
        }
        (_, Some(Presence::InTree)) => "The working tree holds it. Nothing to apply.".to_owned(),
        (_, Some(Presence::Committed)) => "It is committed. Nothing to apply.".to_owned(),
        (_, Some(Presence::Missing { applies: false, .. })) if summary.in_tree => {
            "To judge the tree as it is now: patch-desk verify".to_owned()
        }
        _ => format!("To write it to the working tree: {apply}"),
    };
    let said = format!("Run {} in {} is {}", summary.run, summary.repo, describe(&decision));
    let lines = [Some(said), summary.tree_warning(), Some(next)].into_iter().flatten();
    let lines: Vec<String> = lines.map(|line| visible(&line).into_owned()).collect();
    let mut line = json!(decision);
    (line["type"], line["run"]) = ("decided".into(), summary.run.clone().into());
    (line["repo"], line["message"]) = (summary.repo.clone().into(), lines.join("\n").into());
    line["changed_files"] = json!(decision.changed_files);
    context.output.say(&lines.join("\n"), &line);
    Ok(Code::Success)
}

pub fn apply(context: &Context, run: &str, repo: Option<&Path>) -> Outcome {
    if let Some(root) = repo.filter(|_| run == review::GUARD) {
        return review::guard(root).map(|()| Code::Success).map_err(Failure::no);
    }
    let dossier = review::find_from(&context.machine.store, run, repo)?;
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
