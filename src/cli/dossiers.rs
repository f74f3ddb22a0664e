//! Implements the commands that work on stored dossiers: `list`, `show`, `review`, `audit`,
//! `decide` and `apply`.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use color_eyre::eyre::WrapErr;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::context::Context;
use super::{Code, Failure, Outcome, args, plain, runs};
use crate::change::workspace::Repo;
use crate::console::Start;
use crate::dossier::{
    DECISIONS, Dossier, JOURNAL, Lines, MANIFEST, NOTES, PATCH, PROOF, Problem, Stage, Summary,
};
use crate::protocol::{Choice, Decision, FileChange, Presence, RunState};
use crate::report::Report;
use crate::review::{
    self, Applied, DecideError, EarlierDecision, EarlierRound, Notes, PendingDecision, Stored,
};
use crate::util::durable::is_disk_full;
use crate::util::text::{self, visible, visible_block, words};

pub const UNREADABLE: &str = "the dossier cannot be read";

fn row(dossier: &Dossier, summary: &Summary) -> Value {
    let mut row = json!(summary);
    row["dossier"] = text::path_to_text(dossier.dir()).into();
    row["decision"] = json!(summary.decision);
    row["applied"] = summary.applied.into();
    row["superseded"] = summary.superseded.into();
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
    let mut lines = Lines::default();
    let summaries = dossiers
        .iter()
        .map(|dossier| (dossier, listed(dossier, &mut seen).map(|it| lines.meet(it))));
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
        let decision =
            summary.standing().unwrap_or(if summary.superseded { "replaced" } else { "-" });
        let seconds = summary.started.map(|at| Timestamp::now().as_second() - at.as_second());
        let age = seconds.map(words::age).unwrap_or_default();
        let repo = summary.repo.rsplit('/').next().unwrap_or_default();
        let taken = BEFORE_TITLE + decision.len().saturating_sub(8);
        let branch = summary.branch.as_ref().filter(|it| !summary.title.starts_with(*it));
        let branch = branch.map(|branch| format!(" ({branch})")).unwrap_or_default();
        let about = output.fitted(&format!("{repo}: {}{branch}", summary.title), taken);
        let (run, about) = (visible(&summary.run), visible(&about));
        output.line(&format!("{run}  {status}  {decision:<8}  {age:>4}  {about}"));
        output.json(&row(dossier, &summary));
    }
    Ok(Code::Success)
}

pub fn review(context: &Context, run: Option<&str>) -> Outcome {
    let store = &context.machine.store;
    let dossier =
        run.map_or_else(|| review::next_to_review(store), |run| review::find(store, run))?;
    if context.has_console {
        return runs::console(context, Start::Review(dossier));
    }
    print(context, &dossier, false)
}

pub fn show(context: &Context, arguments: &args::Show) -> Outcome {
    let dossier = review::find(&context.machine.store, &arguments.run)?;
    arguments.ci.around(context.output, || {
        Ok((print_as_asked(context, dossier.clone(), arguments)?, dossier))
    })
}

fn print_as_asked(context: &Context, dossier: Dossier, arguments: &args::Show) -> Outcome {
    if !(arguments.feedback || arguments.markdown || arguments.since_last) {
        return print(context, &dossier, arguments.diff);
    }
    let state = dossier.settled_state().wrap_err(UNREADABLE)?;
    if arguments.since_last {
        return since_last(context, dossier, state);
    }
    let (name, text) = match arguments.markdown {
        true => ("markdown", review::markdown(&dossier, &state)),
        false => ("feedback", review::stored_feedback(&dossier, &state)),
    };
    let (text, notes) = (text.wrap_err(UNREADABLE)?, Notes::load(&dossier).wrap_err(UNREADABLE)?);
    let (comments, previous) =
        (Vec::from_iter(notes.open_comments()), state.setup.round.previous());
    let line =
        json!({ "run": state.setup.run, "previous": previous, name: text, "comments": comments });
    context.output.say(text.trim_end(), &line);
    Ok(Code::Success)
}

/// Prints a diff alone, and says the rest on standard error, so that it can go to other tools.
fn since_last(context: &Context, dossier: Dossier, state: RunState) -> Outcome {
    let (output, run) = (context.output, &state.setup.run);
    let now = Stored { dossier, patch: state.patch.unwrap_or_default() };
    let before =
        EarlierRound::before(&now, &state.setup).wrap_err("the rounds cannot be compared")?;
    let diff =
        before.as_ref().map_or_else(|| now.dossier.read(PATCH), |before| before.since.patch());
    let diff = text::bytes_to_text(&diff.wrap_err("the patch cannot be read")?);
    let moved =
        before.as_ref().zip(state.verdict.as_ref()).and_then(|(then, now)| then.movement(now));
    let moved = moved.map(|moved| format!(" Now {moved}.")).unwrap_or_default();
    let message = match &before {
        None if state.setup.round.after == 0 => {
            format!("Run {run} is a first round, so all of it is new.")
        }
        None => format!("The rounds before run {run} are not stored here, so this is all of it."),
        Some(EarlierRound { run, number, since, .. }) => match since.files.len() {
            0 => format!("Nothing has changed since round {number}, run {run}.{moved}"),
            files => format!(
                "{} changed since round {number}, run {run}.{moved}",
                words::count(files, "file")
            ),
        },
    };
    let files = before.as_ref().map_or(&now.patch.files, |before| &before.since.files);
    let previous = before.as_ref().map(|before| &before.run);
    output.json(&json!({ "run": run, "previous": previous, "changes": files, "diff": diff, "message": message }));
    if !output.is_json {
        output.aside(&visible(&message));
    }
    if !diff.is_empty() {
        output.line(&visible_block(diff.strip_suffix('\n').unwrap_or(&diff)));
    }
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
        part => part.wrap_err(UNREADABLE),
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
    let applied = dossier.was_applied();
    let mut summary = Summary { run: run.to_owned(), decision, applied, ..Summary::of(&state) };
    summary.set_presence(review::presence(dossier));
    let later = review::later_round(dossier, &state.setup).map(|(_, later)| later.run);
    summary.superseded = later.is_some();
    let now = Stored::in_state(dossier, &state);
    let rejection = EarlierDecision::rejection_of(&now, &state.setup);
    let verdict = Report::of(&state).map(|report| report.json()).unwrap_or_default();
    let more = json!({
        "claim": state.summary,
        "account": state.account,
        "grade": state.grade,
        "citations": state.citations,
        "changes": state.patch.as_ref().map(|patch| &patch.files),
        "proof": proofs,
        "comments": notes.comments,
        "decisions": decisions,
        "altered": problems,
        "commits": state.setup.work.commits,
        "dropped": state.setup.work.part.as_ref().map(|part| &part.dropped),
        "rejected_before": rejection,
        "diff": diff,
    });
    output.json(&text::json::merged([verdict, more, row(dossier, &summary)]));

    problems.iter().for_each(|problem| output.field("ALTERED", &problem.to_string()));
    output.field("run", &format!("{run} {}", state.setup.title));
    if state.started.is_none() {
        output.field("dossier", &text::path_to_text(dossier.dir()));
        return Ok(Code::Success);
    }
    output
        .field("repo", &format!("{} (sandbox: {})", state.setup.repo, state.setup.sandbox.name()));
    plain::work(output, &state.setup);
    for file in state.patch.iter().flat_map(|patch| &patch.files) {
        let FileChange { path, class, added, removed, .. } = file;
        output.field("file", &format!("{path} ({}, +{added} -{removed})", class.name()));
    }
    for check in &state.setup.checks {
        output.field("command", &format!("{}: {}", check.name, check.command));
    }
    state.checks.iter().for_each(|check| plain::check(output, check));
    plain::verdict(output, &state);
    output.line("");
    proofs.iter().for_each(|proof| output.line(&plain::proof(proof)));
    for comment in &notes.comments {
        let standing = comment.standing().map(|it| format!(" ({it})")).unwrap_or_default();
        output.labelled(
            "comment",
            &format!("{}{standing}: {}", visible(&comment.place()), comment.text),
        );
    }
    match rejection {
        Some(rejection) => output.field("before", &rejection.reminder()),
        None if let Some(earlier) = EarlierDecision::latest(dossier, &state.setup) => {
            output.field("before", &format!("Round {} was {}", earlier.round, earlier.words()));
        }
        None => {}
    }
    later.iter().for_each(|later| {
        output.field("later", &format!("Run {later} is a later round of this work."))
    });
    decisions.iter().for_each(|decision| output.field("decision", &describe(decision)));
    if decisions.is_empty() {
        output.field("decision", "none yet");
    }
    if summary.applied {
        output.field("applied", "yes");
    }
    summary.tree_warning().iter().for_each(|warning| output.field("tree", warning));
    output.field("digest", &state.patch_digest());
    output.field("dossier", &text::path_to_text(dossier.dir()));
    if let Some(diff) = diff {
        output.line(&format!("\n{}", visible_block(diff.trim_end_matches('\n'))));
    }
    Ok(Code::Success)
}

pub fn audit(context: &Context, run: &str) -> Outcome {
    let dossier = review::find(&context.machine.store, run)?;
    if dossier.is_live() {
        let run = dossier.id();
        let refusal = format!("run {run} has not ended yet, so it has no seal to check");
        return Err(Failure::no(refusal));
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

fn describe(decision: &Decision) -> String {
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
        (_, Some(Presence::Missing { .. }))
            if dossier.setup().is_ok_and(|it| it.takes_out_of_tree()) =>
        {
            format!("To take the dropped parts out of the working tree: {apply}")
        }
        (_, Some(Presence::Committed)) => "It is committed. Nothing to apply.".to_owned(),
        (_, Some(Presence::Missing { applies: false, .. })) if summary.in_tree => {
            "To judge the tree as it is now: patch-desk verify".to_owned()
        }
        _ => format!("To write it to the working tree: {apply}"),
    };
    let said = format!("Run {} in {} is {}", summary.run, summary.repo, describe(&decision));
    let dropped = dossier.setup().ok().and_then(|it| it.where_dropped_parts_stay());
    let dropped = dropped.filter(|_| choice == Choice::Approved).map(str::to_owned);
    let lines = [Some(said), summary.tree_warning(), Some(next), dropped].into_iter().flatten();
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
    let dropped = dossier.setup().ok().and_then(|it| it.where_dropped_parts_stay());
    let message = [&*message].into_iter().chain(dropped).collect::<Vec<&str>>().join(" ");
    let line = json!({ "type": "applied", "already": files.is_empty(), "files": files, "message": message });
    context.output.say(&visible(&message), &line);
    Ok(Code::Success)
}
