//! Implements `list`, `show`, `review` and `audit`, which read stored dossiers.

use std::collections::HashSet;
use std::io;

use color_eyre::eyre::WrapErr;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::context::Context;
use super::decisions::describe;
use super::{Code, Failure, Outcome, args, launch, plain};
use crate::console::Start;
use crate::dossier::{
    DECISIONS, Dossier, JOURNAL, MANIFEST, NOTES, PATCH, PROOF, Problem, Stage, Summary,
};
use crate::protocol::Presence;
use crate::report::Report;
use crate::review::{self, Notes};
use crate::util::text::{self, visible, visible_block, words};

fn row(dossier: &Dossier, summary: &Summary) -> Value {
    let mut row = json!(summary);
    row["dossier"] = text::path_to_text(dossier.dir()).into();
    row["decision"] = json!(summary.decision);
    row["applied"] = summary.applied.into();
    row["presence"] = json!(summary.presence.as_ref().map(Presence::name));
    row["changed_files"] = json!(summary.changed_files());
    row
}

/// A journal with no verdict and no host is not live: it is damaged, or could not be sealed yet.
/// `seen` holds the working trees whose newest run has been listed: only for that run is it worth
/// searching git's history.
fn listed(dossier: &Dossier, seen: &mut HashSet<String>) -> io::Result<Summary> {
    let mut summary = dossier.summary()?;
    if summary.status.is_none() && !dossier.is_live() {
        // It may have ended just now.
        summary = dossier.summary()?;
        if summary.status.is_none() {
            let problem = "its journal stops short and is not sealed; is the disk full?";
            return Err(io::Error::other(problem));
        }
    }
    let is_newest = seen.insert(summary.repo.clone());
    Ok(review::with_presence(dossier, summary, is_newest))
}

/// The columns that a row of `list` takes for its id, status, decision and age.
const BEFORE_TITLE: usize = 48;

pub fn list(context: &Context, arguments: &args::List) -> Outcome {
    let output = context.output;
    let dossiers = context.machine.store.list().wrap_err("cannot list the runs")?;
    if dossiers.is_empty() {
        output.line("No runs yet. Try `patch-desk demo`, or `patch-desk verify` in a repository with changes.");
    }
    let mut seen = HashSet::new();
    let summaries = dossiers.iter().map(|dossier| (dossier, listed(dossier, &mut seen)));
    let wanted = summaries.filter(|(_, read)| {
        !arguments.awaiting || read.as_ref().is_ok_and(|summary| summary.stage() == Stage::Awaiting)
    });
    for (dossier, summary) in wanted.take(arguments.limit.unwrap_or(usize::MAX)) {
        let summary = match summary {
            Ok(summary) => summary,
            Err(error) => {
                let (run, path) = (dossier.id(), text::path_to_text(dossier.dir()));
                let row = json!({ "run": run, "status": null, "dossier": path, "decision": null, "damaged": error.to_string() });
                output.say(&visible(&format!("{run}  damaged: {error}")), &row);
                continue;
            }
        };
        let status = summary.status.map_or_else(
            || format!("{:<16}", "live"),
            |status| output.status(status, &format!("{status:<16}")),
        );
        let decision = summary.standing().unwrap_or("-");
        let age = summary
            .started
            .map(|at| words::age(Timestamp::now().as_second() - at.as_second()))
            .unwrap_or_default();
        let repo = summary.repo.rsplit('/').next().unwrap_or_default();
        let taken = BEFORE_TITLE + decision.len().saturating_sub(8);
        let about = output.fitted(&format!("{repo}: {}", summary.title), taken);
        output.line(&format!(
            "{}  {status}  {decision:<8}  {age:>4}  {}",
            visible(&summary.run),
            visible(&about)
        ));
        output.json(&row(dossier, &summary));
    }
    Ok(Code::Success)
}

pub fn review(context: &Context, run: Option<&str>) -> Outcome {
    let store = &context.machine.store;
    let dossier =
        run.map_or_else(|| review::next_to_review(store), |run| review::find(store, run))?;
    if context.has_console {
        return launch::console(context, Default::default(), Start::Review(dossier));
    }
    print(context, &dossier, false)
}

pub fn show(context: &Context, arguments: &args::Show) -> Outcome {
    let dossier = review::find(&context.machine.store, &arguments.run)?;
    if !arguments.feedback {
        return print(context, &dossier, arguments.diff);
    }
    let read = || {
        let state = dossier.state()?;
        Ok::<_, io::Error>((
            review::stored_feedback(&dossier, &state)?,
            Notes::load(&dossier)?,
            state,
        ))
    };
    let (feedback, notes, state) = read().wrap_err("the dossier cannot be read")?;
    context.output.say(
        feedback.trim_end(),
        &json!({ "run": state.setup.run, "feedback": feedback, "comments": notes.comments }),
    );
    Ok(Code::Success)
}

/// Passes on a part of a dossier, or the error in reading it. Only a part whose damage is shown as
/// `ALTERED` is left empty, since the rest is still worth seeing.
fn unless_altered<T: Default>(
    part: io::Result<T>,
    files: &[&str],
    problems: &[Problem],
) -> color_eyre::Result<T> {
    let is_named = problems.iter().any(|problem| files.contains(&problem.file.as_str()));
    match part {
        Err(error) if is_named && error.kind() != io::ErrorKind::Unsupported => Ok(T::default()),
        part => part.wrap_err("the dossier cannot be read"),
    }
}

fn print(context: &Context, dossier: &Dossier, with_diff: bool) -> Outcome {
    let output = context.output;
    let was_live = dossier.is_live();
    let state = dossier.settled_state();
    let has_ended = !was_live || state.as_ref().is_ok_and(|state| state.completion.is_some());
    let problems = if has_ended { dossier.audit() } else { Vec::new() };
    let state = unless_altered(state, &[JOURNAL, MANIFEST], &problems)?;
    let decisions = unless_altered(dossier.decisions(), &[DECISIONS], &problems)?;
    let proofs = unless_altered(dossier.proofs(), &[PROOF], &problems)?;
    let notes = unless_altered(Notes::load(dossier), &[NOTES], &problems)?;
    let diff =
        with_diff.then(|| dossier.read(PATCH)).transpose().wrap_err("the patch cannot be read")?;
    let diff = diff.as_deref().map(text::bytes_to_text);

    let run = if state.setup.run.is_empty() { dossier.id() } else { &state.setup.run };
    let decision = decisions.last().map(|last| last.decision);
    let mut summary = Summary {
        run: run.to_owned(),
        decision,
        applied: dossier.was_applied(),
        ..Summary::of(&state)
    };
    summary.set_presence(review::presence(dossier));
    let verdict = Report::of(&state).map(|report| report.json()).unwrap_or_default();
    let more = json!({
        "claim": state.summary,
        "grade": state.grade,
        "citations": state.citations,
        "changes": state.patch.as_ref().map(|patch| &patch.files),
        "proof": proofs,
        "comments": notes.comments,
        "decisions": decisions,
        "altered": problems,
        "diff": diff,
    });
    output.json(&text::json::merged([verdict, more, row(dossier, &summary)]));

    let line = |label: &str, text: &str| plain::labelled(output, label, &visible(text));
    problems.iter().for_each(|problem| line("ALTERED", &problem.to_string()));
    line("run", &format!("{run} {}", state.setup.title));
    if state.started.is_none() {
        line("dossier", &text::path_to_text(dossier.dir()));
        return Ok(Code::Success);
    }
    line("repo", &format!("{} (sandbox: {})", state.setup.repo, state.setup.sandbox.name()));
    for file in state.patch.iter().flat_map(|patch| &patch.files) {
        line(
            "file",
            &format!("{} ({}, +{} -{})", file.path, file.class.name(), file.added, file.removed),
        );
    }
    state
        .setup
        .checks
        .iter()
        .for_each(|check| line("command", &format!("{}: {}", check.name, check.command)));
    state.checks.iter().for_each(|check| plain::check(output, check));
    plain::verdict(output, &state);
    output.line("");
    proofs.iter().for_each(|proof| output.line(&plain::proof(proof)));
    for comment in &notes.comments {
        let place = comment.line.map(|line| format!(":{line}")).unwrap_or_default();
        plain::labelled(
            output,
            "comment",
            &format!("{}{place}: {}", visible(&comment.path), comment.text),
        );
    }
    decisions.iter().for_each(|decision| line("decision", &describe(decision)));
    if decisions.is_empty() {
        line("decision", "none yet");
    }
    if summary.applied {
        line("applied", "yes");
    }
    summary.tree_warning().iter().for_each(|warning| line("tree", warning));
    line("digest", &state.patch_digest());
    line("dossier", &text::path_to_text(dossier.dir()));
    if let Some(diff) = diff {
        output.line(&format!("\n{}", visible_block(diff.trim_end_matches('\n'))));
    }
    Ok(Code::Success)
}

pub fn audit(context: &Context, run: &str) -> Outcome {
    let dossier = review::find(&context.machine.store, run)?;
    if dossier.is_live() {
        return Err(Failure::no(format!(
            "run {} has not ended yet, so it has no seal to check",
            dossier.id()
        )));
    }
    let problems = dossier.audit();
    let lines: Vec<String> =
        problems.iter().map(|problem| visible(&problem.to_string()).into_owned()).collect();
    let message = if lines.is_empty() {
        "The dossier is intact: every hash and decision matches.".to_owned()
    } else {
        lines.join("\n")
    };
    let path = text::path_to_text(dossier.dir());
    context.output.say(&message, &json!({ "type": "audited", "dossier": path, "ok": problems.is_empty(), "problems": problems }));
    Ok(if problems.is_empty() { Code::Success } else { Code::No })
}
