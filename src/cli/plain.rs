//! Runs in plain lines. Text from outside never starts a line, so it cannot pose as the host's.

use jiff::Timestamp;

use super::output::Output;
use crate::dossier::{Dossier, Summary};
use crate::protocol::{Ask, Check, Event, HunkProof, Level, ProofMark, Ruling, RunState, tally};
use crate::report::{Excerpt, Report, Topic};
use crate::util::text::{self, visible, visible_block, words};

/// How many tests or lines of output a verdict lists. The dossier has them all.
const LISTED: usize = 10;

pub fn labelled(output: Output, label: &str, text: &str) {
    for (index, line) in visible_block(text.trim_end()).lines().enumerate() {
        output.line(&format!("{:<10} {line}", if index == 0 { label } else { "" }));
    }
}

/// `state` has the event in it already.
pub fn event(output: Output, state: &RunState, event: &Event) {
    if output.is_json {
        if let Event::ApprovalRequested { ask, waits: true } = event {
            output.aside(&visible(&format!(
                "Waiting for an answer to `{}`: {}",
                ask.summary,
                how_to_answer(ask)
            )));
        }
        return;
    }
    let call = |number: &u32| state.calls.iter().rfind(|call| call.call == *number);
    match event {
        Event::RunStarted(setup) => {
            labelled(output, "run", &format!("{} {}", setup.run, setup.title));
            labelled(
                output,
                "repo",
                &format!("{} (sandbox: {})", visible(&setup.repo), setup.sandbox.name()),
            );
        }
        Event::Notice { level, message } => {
            labelled(output, if *level == Level::Info { "note" } else { "warning" }, message)
        }
        Event::ModelRetry { wait_ms, reason, .. } => {
            labelled(output, "retry", &format!("in {}: {reason}", words::duration(*wait_ms)))
        }
        Event::TurnEnded { .. } => {
            labelled(output, "agent", state.turns.last().map_or("", |turn| &turn.text))
        }
        Event::PolicyDecided { call: number, verdict, rule, reason } => {
            let Some(call) = call(number) else { return };
            let asked = format!("{} {}", visible(&call.name), text::one_line(call.subject(), 100));
            match verdict {
                Ruling::Ask => labelled(output, "call", &format!("{asked} (asks, by rule {rule})")),
                Ruling::Deny => labelled(
                    output,
                    "REFUSED",
                    &format!("{asked}\nrule {rule}: {reason} The call did not run."),
                ),
                _ => labelled(output, "call", &asked),
            }
        }
        Event::ToolCompleted { ok: false, output: error, .. } => {
            labelled(output, "tool error", error)
        }
        Event::ApprovalRequested { ask, waits: true } => {
            labelled(output, "WAITING", &format!("request {}", ask.id));
            request(output, ask);
            output.bell();
        }
        Event::ApprovalAnswered(answer) => {
            labelled(output, "answer", &format!("request {} is {}", answer.id, answer.describe()))
        }
        Event::ApprovalsChanged { mode, who } => {
            labelled(output, "warning", &format!("{who} set approvals to {}.", mode.name()))
        }
        Event::Steered { text, who } => labelled(output, "steering", &format!("{who}: {text}")),
        Event::ModelChanged { model } => labelled(output, "model", model),
        Event::DangerousAdvice { command, reason, .. } => {
            labelled(
                output,
                "DANGER",
                &format!("The agent recommends `{command}`. Do not run it unread. {reason}"),
            );
        }
        Event::PatchFrozen(patch) if !patch.files.is_empty() => {
            let (added, removed) = patch.size();
            labelled(
                output,
                "patch",
                &format!("{}, +{added} -{removed}", words::count(patch.files.len(), "file")),
            );
        }
        Event::CheckFinished(end) => {
            let finished = state.checks.iter().filter(|check| check.start.check == end.check);
            finished.for_each(|finished| check(output, finished));
        }
        _ => {}
    }
}

/// What a person needs in order to answer.
pub fn request(output: Output, ask: &Ask) {
    let action: String = ask.action.split('\n').map(|line| format!("| {line}\n")).collect();
    labelled(output, "  action", &action);
    labelled(output, "  why", &format!("{} ({})", ask.reason, ask.rule));
    labelled(output, "  answer", &how_to_answer(ask));
}

pub fn time_until(deadline: Timestamp) -> String {
    let left = deadline.as_millisecond() - Timestamp::now().as_millisecond();
    words::duration(u64::try_from(left).unwrap_or(0))
}

fn how_to_answer(ask: &Ask) -> String {
    let scopes = if ask.topic.takes_grants() { " [session|always]" } else { "" };
    format!("patch-desk approve {0}{scopes}, or patch-desk deny {0} [REASON]", ask.id)
}

pub fn check(output: Output, check: &Check) {
    let ended = check.end.as_ref().map_or_else(
        || "not finished".to_owned(),
        |end| {
            let parts = [end.exit.to_string(), tally(&end.tests), words::duration(end.duration_ms)];
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<String>>().join(", ")
        },
    );
    labelled(output, "check", &format!("{} in {}: {ended}", check.start.name, check.start.views()));
}

pub fn verdict(output: Output, state: &RunState) {
    let Some(report) = Report::of(state) else {
        return output.line("\nThis run has no verdict yet.");
    };
    let status = output.status(report.status, report.status.name());
    output.line(&format!("\n{status}: {}", visible(report.headline)));
    let line = |label: &str, text: &str| labelled(output, &format!("  {label}"), &visible(text));
    for topic in Topic::all() {
        let items = report.items(topic);
        let most = match (topic, &items[..]) {
            (Topic::Failure, [only]) if only.in_headline => continue,
            (Topic::Tests(_), _) => LISTED,
            _ => items.len(),
        };
        items.iter().take(most).for_each(|item| line(topic.label(), &item.line()));
        if items.len() > most {
            line(topic.label(), &format!("and {} more", items.len() - most));
        }
    }
    if let Some(claim) = &state.summary {
        line("claim", &format!("The agent says: {}", text::one_line(claim, 300)));
    }
    for checked in &state.citations {
        let (cited, result) = (&checked.citation, checked.problem.as_deref().unwrap_or("matches"));
        line("citation", &format!("{}:{}-{}: {result}", cited.path, cited.start, cited.end));
    }
    if let Some(excerpt) = report.excerpts().first() {
        labelled(output, "  output", &telling_lines(excerpt));
    }
}

/// The start of a test's own output, or the end of a command's.
fn telling_lines(excerpt: &Excerpt<'_>) -> String {
    let lines: Vec<&str> = excerpt.output.lines().filter(|line| !line.trim().is_empty()).collect();
    // pytest prints the test's source first, and marks the line that failed.
    let marked = lines.windows(2).position(|pair| pair[1].starts_with("E  ")).unwrap_or(0);
    let from = if excerpt.is_test { marked } else { lines.len().saturating_sub(LISTED) };
    let shown = lines[from..].iter().take(LISTED);
    shown.map(|line| format!("| {}\n", text::one_line(line, 200))).collect()
}

pub fn next_steps(output: Output, state: &RunState, dossier: &Dossier) {
    output.line("");
    labelled(output, "dossier", &visible(&text::path_to_text(dossier.dir())));
    let summary = Summary::of(state);
    if summary.files > 0 && !summary.setup_error {
        labelled(output, "digest", &state.patch_digest());
        labelled(output, "next", &format!("patch-desk review {}", visible(&state.setup.run)));
    }
}

pub fn proof(proof: &HunkProof) -> String {
    let by = match &proof.mark {
        ProofMark::Pinned { tests } if !tests.is_empty() => {
            format!(" by {}", words::some_of(tests, 3))
        }
        _ => String::new(),
    };
    visible(&format!("{:<10} {}:{} {}{by}", "hunk", proof.path, proof.new_start, proof.mark.name()))
        .into_owned()
}
