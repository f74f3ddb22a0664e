//! Shows a run without the console, by printing its events as lines or as JSON. Text from outside
//! never starts a line, so it cannot pose as the host's.

use color_eyre::eyre::{Result, WrapErr};
use jiff::Timestamp;
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::output::Output;
use super::{Code, Outcome};
use crate::dossier::{Dossier, Summary};
use crate::host::RunHandle;
use crate::protocol::{
    Ask, Check, Command, Event, HunkProof, Level, Phase, ProofMark, Ruling, RunState, Setup,
    Update, tally,
};
use crate::report::annotations::defused;
use crate::report::{Excerpt, Item, Report, Topic};
use crate::util::text::{self, visible, words};

/// How many tests or lines of output a verdict lists. The dossier has them all.
const LISTED: usize = 10;
const PLACES_LISTED: usize = 50;

/// `state` has the event in it already.
fn event(output: Output, state: &RunState, event: &Event) {
    if output.is_json {
        if let Event::ApprovalRequested { ask, waits: true } = event {
            let how = how_to_answer(ask);
            output.aside(&visible(&format!("Waiting for an answer to `{}`: {how}", ask.summary)));
        }
        return;
    }
    let call = |number: &u32| state.calls.iter().rfind(|call| call.call == *number);
    match event {
        Event::RunStarted(setup) => {
            output.labelled("run", &format!("{} {}", setup.run, setup.title));
            let sandbox = setup.sandbox.name();
            output.labelled("repo", &format!("{} (sandbox: {sandbox})", visible(&setup.repo)));
            work(output, setup);
        }
        Event::Notice { level, message } => {
            output.labelled(if *level == Level::Info { "note" } else { "warning" }, message)
        }
        Event::ModelRetry { wait_ms, reason, .. } => {
            output.labelled("retry", &format!("in {}: {reason}", words::duration(*wait_ms)))
        }
        Event::TurnEnded { .. } => {
            output.labelled("agent", state.turns.last().map_or("", |turn| &turn.text))
        }
        Event::PolicyDecided { call: number, verdict, rule, reason } => {
            let Some(call) = call(number) else { return };
            let asked = format!("{} {}", visible(&call.name), text::one_line(call.subject(), 100));
            match verdict {
                Ruling::Ask => output.labelled("call", &format!("{asked} (asks, by rule {rule})")),
                Ruling::Deny => output.labelled(
                    "REFUSED",
                    &format!("{asked}\nrule {rule}: {reason} The call did not run."),
                ),
                _ => output.labelled("call", &asked),
            }
        }
        Event::ToolCompleted { ok: false, output: error, .. } => {
            output.labelled("tool error", error)
        }
        Event::ApprovalRequested { ask, waits: true } => {
            output.labelled("WAITING", &format!("request {}", ask.id));
            request(output, ask);
            output.bell();
        }
        Event::ApprovalAnswered(answer) => {
            output.labelled("answer", &format!("request {} is {}", answer.id, answer.describe()))
        }
        Event::ApprovalsChanged { mode, who } => {
            output.labelled("warning", &format!("{who} set approvals to {}.", mode.name()))
        }
        Event::Steered { text, who } => output.labelled("steering", &format!("{who}: {text}")),
        Event::ModelChanged { model } => output.labelled("model", model),
        Event::DangerousAdvice { command, reason, .. } => {
            let warning = format!("The agent recommends `{command}`. Do not run it unread.");
            output.labelled("DANGER", &format!("{warning} {reason}"));
        }
        Event::PatchFrozen(patch) if !patch.files.is_empty() => {
            let (added, removed) = patch.size();
            let files = words::count(patch.files.len(), "file");
            output.labelled("patch", &format!("{files}, +{added} -{removed}"));
        }
        Event::CheckFinished(end) => {
            let finished = state.checks.iter().filter(|check| check.start.check == end.check);
            finished.for_each(|finished| check(output, finished));
        }
        Event::Phase { phase: Phase::Marks } => {
            let early = state.early_findings.iter().filter(|finding| !finding.allowed);
            early.for_each(|finding| output.labelled("finding", &Item::from(finding).line()));
            output.labelled("marks", "Trying mutants of the changed lines.");
        }
        _ => {}
    }
}

/// Where the patch came from, and which round it is.
pub fn work(output: Output, Setup { work, round, .. }: &Setup) {
    work.branch.iter().for_each(|branch| output.field("branch", branch));
    for commit in work.commits.iter().take(LISTED) {
        output
            .field("commit", &format!("{:.7} {} ({})", commit.id, commit.subject(), commit.author));
    }
    if let Some(more @ 1..) = (work.commit_count as usize).checked_sub(LISTED) {
        output.field("commit", &format!("and {more} more"));
    }
    work.part.iter().flat_map(|part| &part.dropped).for_each(|it| output.field("dropped", it));
    if let Some(previous) = round.previous() {
        output.field("round", &format!("{}, after run {previous}", round.number()));
    }
}

/// What a person needs in order to answer.
pub fn request(output: Output, ask: &Ask) {
    let action: String = ask.action.split('\n').map(|line| format!("| {line}\n")).collect();
    output.labelled("  action", &action);
    output.labelled("  why", &format!("{} ({})", ask.reason, ask.rule));
    output.labelled("  answer", &how_to_answer(ask));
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
    let ended = check.end.as_ref().map_or("not finished".to_owned(), |end| {
        let time = if end.cached { "cached".to_owned() } else { words::duration(end.duration_ms) };
        let parts = [end.exit.to_string(), tally(&end.tests), time];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<String>>().join(", ")
    });
    output.labelled("check", &format!("{} in {}: {ended}", check.start.name, check.start.views()));
}

pub fn verdict(output: Output, state: &RunState) {
    let Some(report) = Report::of(state) else {
        return output.line("\nThis run has no verdict yet.");
    };
    let status = output.status(report.status, report.status.name());
    output.line(&format!("\n{status}: {}", visible(report.headline)));
    let line = |label: &str, text: &str| output.field(&format!("  {label}"), text);
    for topic in Topic::all() {
        let items = report.items(topic);
        let most = match (topic, &items[..]) {
            (Topic::Failure, [only]) if only.in_headline => continue,
            (Topic::Tests(_) | Topic::NewTest, _) => LISTED,
            (Topic::ToRead, _) => PLACES_LISTED,
            _ => items.len(),
        };
        for item in items.iter().take(most) {
            line(if item.is_rewritten() { "rewrites" } else { topic.label() }, &item.line());
            item.mutant_diff().iter().for_each(|changed| line("", &format!("  {changed}")));
        }
        if items.len() > most {
            line(topic.label(), &format!("and {} more", items.len() - most));
        }
    }
    if let Some(claim) = &state.summary {
        line("claim", &format!("The agent says: {}", text::one_line(claim, 300)));
    }
    if let Some(account) = &state.account {
        account.asked.iter().for_each(|it| {
            line("claim", &format!("The agent was asked: {}", text::one_line(it, 300)))
        });
        account
            .said
            .iter()
            .for_each(|it| line("claim", &format!("The agent says: {}", text::one_line(it, 300))));
        for run in &account.commands {
            line(
                "claim",
                &format!("The agent ran: {} ({})", text::one_line(&run.command, 200), run.ending()),
            );
        }
        account.problem.iter().for_each(|problem| line("claim", problem));
    }
    for checked in &state.citations {
        let (cited, result) = (&checked.citation, checked.problem.as_deref().unwrap_or("matches"));
        line("citation", &format!("{}:{}-{}: {result}", cited.path, cited.start, cited.end));
    }
    if let Some(excerpt) = report.excerpts().first() {
        output.labelled("  output", &telling_lines(excerpt));
    }
}

/// The start of a test's own output, or the end of a command's.
fn telling_lines(excerpt: &Excerpt<'_>) -> String {
    let lines: Vec<&str> = excerpt.output.lines().filter(|line| !line.trim().is_empty()).collect();
    // pytest prints the test's source first, and marks the line that failed. A traceback ends with why.
    let marked = lines.windows(2).position(|pair| pair[1].starts_with("E  "));
    let last_frame = lines.iter().rposition(|line| line.starts_with("  File \""));
    let from = match excerpt.is_test {
        true => marked.or(last_frame).unwrap_or(0),
        false => lines.len().saturating_sub(LISTED),
    };
    let shown = lines[from..].iter().take(LISTED);
    shown.map(|line| format!("| {}\n", text::one_line(line, 200))).collect()
}

fn next_steps(output: Output, state: &RunState, dossier: &Dossier) {
    output.line("");
    output.labelled("dossier", &visible(&text::path_to_text(dossier.dir())));
    let summary = Summary::of(state);
    if summary.files > 0 && !summary.setup_error {
        output.labelled("digest", &state.patch_digest());
        output.labelled("next", &format!("patch-desk review {}", visible(&state.setup.run)));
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

/// The signals that stop a run, caught from before it starts.
pub struct Signals([Signal; 3]);

impl Signals {
    pub fn catch(runtime: &Runtime) -> Result<Self> {
        let _entered = runtime.enter();
        let catch = |kind| signal(kind).wrap_err("cannot catch signals");
        let (interrupt, terminate) = (SignalKind::interrupt(), SignalKind::terminate());
        Ok(Self([catch(interrupt)?, catch(terminate)?, catch(SignalKind::hangup())?]))
    }

    pub async fn next(&mut self) -> &'static str {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => "Ctrl-C",
            _ = terminate.recv() => "SIGTERM",
            _ = hangup.recv() => "SIGHUP",
        }
    }
}

pub async fn stream(handle: RunHandle, mut signals: Signals, output: Output) -> Outcome {
    let RunHandle { mut updates, commands, dossier } = handle;
    // Apart from the printing, so that a reader that has stalled cannot keep a run from stopping.
    let stopper = tokio::spawn(async move {
        loop {
            let reason = format!("The run was stopped by {}.", signals.next().await);
            _ = commands.send(Command::Stop { reason });
        }
    });
    let (mut state, mut lost) = (RunState::default(), None);
    while let Some(update) = updates.recv().await {
        match update {
            Update::Record(record) => {
                state.apply(&record);
                event(output, &state, &record.event);
                if let Event::DeskCompleted(_) = record.event {
                    verdict(output, &state);
                    next_steps(output, &state, &dossier);
                }
                output.json(&record);
            }
            Update::Lost(reason) => lost = Some(reason),
        }
    }
    stopper.abort();
    match state.verdict.filter(|_| state.completion.is_some()) {
        Some(verdict) => {
            if verdict.setup_error && !output.is_on_screen() {
                output.aside(&format!("error: {}", defused(&visible(&verdict.headline))));
            }
            Ok(Code::of(&verdict))
        }
        _ => Err(lost.unwrap_or_else(|| "the run ended without a verdict".to_owned()).into()),
    }
}
