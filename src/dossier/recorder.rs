//! Records a live run. Each event is masked, then written to the journal, and only then shown.
//!
//! The recorder also holds the first reason for which the run must end, since any part of the run
//! may find one.

use std::borrow::Cow;
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::{Dossier, Journal};
use crate::protocol::{Event, Halt, Level, MarkedLines, Record, RunState, Status, Update, Verdict};
use crate::secret;
use crate::util::text::{self, words};

/// How much of one argument or one tool result the journal keeps.
const KEPT_TEXT: usize = 8 << 10;

pub struct Recorder {
    journal: Mutex<Journal>,
    pub dossier: Dossier,
    updates: UnboundedSender<Update>,
    journal_budget: u64,
    /// The first reason for which the run must end.
    halt: OnceLock<Halt>,
    pub cancel: CancellationToken,
}

impl Recorder {
    pub fn new(journal: Journal, updates: UnboundedSender<Update>, journal_budget: u64) -> Self {
        Self {
            dossier: journal.dossier().clone(),
            journal: Mutex::new(journal),
            updates,
            journal_budget,
            halt: OnceLock::new(),
            cancel: CancellationToken::new(),
        }
    }

    pub fn emit(&self, mut event: Event) {
        mask_event(&mut event);
        let mut journal = self.journal.lock();
        if journal.state().verdict.is_some() {
            return;
        }
        match journal.append(event) {
            // Sent under the lock, so that front ends get the journal's order.
            Ok(record) => self.show(record),
            Err(error) => {
                _ = self.halt(Halt::setup(format!("The journal cannot be written: {error}")))
            }
        }
        if journal.bytes() > self.journal_budget {
            self.spent(&words::size(self.journal_budget), "journal");
        }
    }

    pub fn notice(&self, level: Level, message: impl Into<String>) {
        self.emit(Event::Notice { level, message: message.into() });
    }

    /// Looks at the run as the journal has it.
    pub fn state<T>(&self, look: impl FnOnce(&RunState) -> T) -> T {
        look(self.journal.lock().state())
    }

    pub fn journal_bytes(&self) -> u64 {
        self.journal.lock().bytes()
    }

    /// Ends the run, and returns the reason that stands: this one, or an earlier.
    pub fn halt(&self, halt: Halt) -> Halt {
        tracing::debug!(status = %halt.status, reason = halt.reason, "the run must end");
        let halt = self.halt.get_or_init(|| halt).clone();
        self.cancel.cancel();
        halt
    }

    /// Ends the run over a budget, given as its amount and its key.
    pub fn spent(&self, amount: &str, key: &str) -> Halt {
        let reason = format!("The budget of {amount} is spent; `{key}` under [budgets] sets it.");
        self.halt(Halt::new(Status::BudgetExhausted, reason))
    }

    pub fn go_on(&self) -> Result<(), Halt> {
        self.halt.get().cloned().map_or(Ok(()), Err)
    }

    pub async fn halted(&self) -> Halt {
        self.cancel.cancelled().await;
        self.halt(Halt::new(Status::Aborted, "The run was cancelled."))
    }

    /// Records the verdict and writes the dossier. Returns whether that worked.
    pub fn seal(&self, verdict: Verdict) -> bool {
        tracing::debug!(status = %verdict.status, failures = ?verdict.failure_kinds, "sealing the dossier");
        let mut event = Event::Verdict(Box::new(verdict));
        mask_event(&mut event);
        let mut journal = self.journal.lock();
        // A verdict is shown only with a whole dossier behind it.
        let sealed = journal.append(event).and_then(|verdict| Ok([verdict, journal.seal()?]));
        let lost = |error| Update::Lost(format!("the dossier cannot be written: {error}"));
        let shown = sealed.map(|records| records.into_iter().for_each(|record| self.show(record)));
        shown.map_err(|error| _ = self.updates.send(lost(error))).is_ok()
    }

    fn show(&self, record: Record) {
        _ = self.updates.send(Update::Record(Box::new(record)));
    }
}

fn mask(text: &mut String) {
    if let Cow::Owned(masked) = secret::mask(text) {
        *text = masked;
    }
}

fn with_masked_keys<T, M: FromIterator<(String, T)>>(
    map: impl IntoIterator<Item = (String, T)>,
) -> M {
    map.into_iter().map(|(key, value)| (secret::mask(&key).into_owned(), value)).collect()
}

fn bound(text: &mut String) {
    *text = text::clip(&secret::mask(text), KEPT_TEXT).into_owned();
}

fn mask_lines(lines: &mut MarkedLines) {
    let mutant = lines.mutant.iter_mut().flat_map(|shown| [&mut shown.before, &mut shown.after]);
    let test = lines.test.iter_mut().map(|test| &mut test.name);
    mutant.flatten().chain(test).chain([&mut lines.why]).for_each(mask);
}

/// Masks all free text. Hashes and the patch's paths stay exact, since `apply` needs them. Every
/// event is named here, so that a new one cannot be forgotten.
fn mask_event(event: &mut Event) {
    match event {
        Event::RunStarted(setup) => {
            let commands = setup.checks.iter_mut().map(|check| &mut check.command);
            commands
                .chain([&mut setup.title, &mut setup.report])
                .chain(&mut setup.expect)
                .chain(&mut setup.recipe.test)
                .chain(&mut setup.recipe.base_url)
                .chain(&mut setup.work.branch)
                .chain(
                    setup.work.commits.iter_mut().flat_map(|it| [&mut it.author, &mut it.message]),
                )
                .for_each(mask);
        }
        Event::ModelText { text, .. } | Event::CheckOutput { text, .. } => mask(text),
        Event::Notice { message: text, .. }
        | Event::Steered { text, .. }
        | Event::ModelRetry { reason: text, .. }
        | Event::PolicyDecided { reason: text, .. }
        | Event::ToolCompleted { output: text, .. } => bound(text),
        Event::DangerousAdvice { command, reason, .. } => {
            [command, reason].into_iter().for_each(bound)
        }
        Event::ToolRequested { name, arguments, .. } => {
            bound(name);
            let mut pending = vec![arguments];
            while let Some(value) = pending.pop() {
                match value {
                    Value::String(text) => bound(text),
                    Value::Array(items) => pending.extend(items),
                    Value::Object(fields) => {
                        *fields = with_masked_keys(std::mem::take(fields));
                        pending.extend(fields.values_mut());
                    }
                    _ => {}
                }
            }
        }
        Event::ApprovalRequested { ask, .. } => {
            [&mut ask.action, &mut ask.summary, &mut ask.reason].into_iter().for_each(bound);
        }
        Event::ApprovalAnswered(answer) => answer.reason.iter_mut().for_each(bound),
        Event::Submitted { summary, citations } => {
            let cited = citations.iter_mut().map(|checked| &mut checked.citation);
            cited
                .flat_map(|cited| [&mut cited.path, &mut cited.quote])
                .chain([summary])
                .for_each(bound);
        }
        Event::AccountGiven(account) => {
            let commands = account.commands.iter_mut().map(|run| &mut run.command);
            commands
                .chain(&mut account.asked)
                .chain(&mut account.said)
                .chain(&mut account.problem)
                .for_each(bound);
        }
        Event::Graded(grade) => [&mut grade.reason, &mut grade.output].into_iter().for_each(bound),
        Event::CheckStarted(start) => {
            start.argv.iter_mut().chain([&mut start.command]).for_each(mask)
        }
        Event::CheckFinished(end) => {
            for test in &mut end.tests {
                let names = test.label.iter_mut().chain(&mut test.file);
                names.chain([&mut test.id, &mut test.output]).for_each(mask);
                if let Some(failure) = &mut test.failure {
                    let missing = failure.missing.iter_mut().map(|missing| &mut missing.name);
                    missing.chain(&mut failure.blocks).for_each(mask);
                }
            }
        }
        Event::Verdict(verdict) => {
            verdict.changed_tests = with_masked_keys(std::mem::take(&mut verdict.changed_tests));
            let Verdict { fail_to_pass, broken, still_failing, flaky, .. } = &mut **verdict;
            [fail_to_pass, broken, still_failing, flaky].into_iter().flatten().for_each(mask);
            verdict.failures.iter_mut().chain(&mut verdict.limits).for_each(mask);
            verdict.findings.iter_mut().for_each(|finding| mask(&mut finding.message));
            verdict.to_read.iter_mut().for_each(mask_lines);
            verdict.new_tests.iter_mut().for_each(|test| mask(&mut test.name));
            mask(&mut verdict.headline);
        }
        Event::ChecksJudged { failures, findings } => {
            let messages = findings.iter_mut().map(|finding| &mut finding.message);
            messages.chain(failures).for_each(mask);
        }
        Event::LinesMarked { marks, .. } => marks.iter_mut().for_each(mask_lines),
        Event::Phase { .. }
        | Event::SnapshotTaken(_)
        | Event::TurnStarted { .. }
        | Event::ModelRequested { .. }
        | Event::TurnEnded { .. }
        | Event::ToolExited { .. }
        | Event::ApprovalsChanged { .. }
        | Event::ModelChanged { .. }
        | Event::FileRead { .. }
        | Event::FileEdited { .. }
        | Event::PatchPreviewed { .. }
        | Event::PatchFrozen(_)
        | Event::DeskCompleted(_)
        | Event::Unknown => {}
    }
}
