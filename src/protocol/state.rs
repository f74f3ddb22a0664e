//! Folds a run's events into its state. Every display and every dossier file derives from that.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Account, Answer, Ask, BaseInfo, CheckEnd, CheckRole, CheckStart, CitationCheck, Completion,
    Event, Exit, FileChange, Finding, Grade, Level, MarkProgress, MarkedLines, Patch, Phase,
    Record, Ruling, Setup, Status, Usage, Verdict, View,
};

#[derive(Clone, Debug, Default)]
pub struct RunState {
    pub setup: Setup,
    pub started: Option<Timestamp>,
    /// When the latest event happened.
    pub updated: Option<Timestamp>,
    pub elapsed_ms: u64,
    pub phase: Phase,
    pub base: Option<BaseInfo>,
    pub notices: Vec<Notice>,
    pub turns: Vec<Turn>,
    pub requests: u32,
    pub usage: Usage,
    pub calls: Vec<Call>,
    pub asks: Vec<Asked>,
    /// Time spent waiting for answers, which the time budget leaves out.
    pub waited_ms: u64,
    pub steering: Vec<Steering>,
    pub advice: Vec<Advice>,
    pub files_read: BTreeSet<String>,
    pub files_edited: BTreeSet<String>,
    /// What the agent claimed when it last submitted.
    pub summary: Option<String>,
    pub citations: Vec<CitationCheck>,
    pub account: Option<Account>,
    /// The first files, for as long as the patch is being frozen.
    pub preview: Vec<FileChange>,
    pub patch: Option<Patch>,
    pub checks: Vec<Check>,
    /// What the checks showed before the lines were marked. The verdict has it all, and may add to it.
    pub early_failures: Vec<String>,
    pub early_findings: Vec<Finding>,
    /// The marks of the changed lines, in the order that they became known.
    pub marks: Vec<MarkedLines>,
    pub mark_progress: MarkProgress,
    /// Only a trial has one.
    pub grade: Option<Grade>,
    pub verdict: Option<Verdict>,
    /// Set once the dossier is sealed.
    pub completion: Option<Completion>,
}

#[derive(Clone, Debug)]
pub struct Asked {
    pub ask: Ask,
    /// The call that it held up, if it was one.
    pub call: Option<u32>,
    pub answer: Option<Answer>,
}

#[derive(Clone, Debug)]
pub struct Steering {
    /// The turn during which it was said; 0 before the first.
    pub after_turn: u32,
    pub who: String,
    pub text: String,
}

/// A dangerous command that the agent's prose recommended.
#[derive(Clone, Debug)]
pub struct Advice {
    pub turn: u32,
    pub command: String,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub struct Notice {
    pub ms: u64,
    pub level: Level,
    pub message: String,
}

#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub turn: u32,
    pub ms: u64,
    pub text: String,
    /// The wait in milliseconds and its reason, while the host waits to retry.
    pub retry: Option<(u64, String)>,
    pub was_retried: bool,
    pub ended: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub call: u32,
    pub turn: u32,
    pub name: String,
    pub arguments: Value,
    pub ruling: Option<Ruling>,
    /// The rule that judged the call, and why; empty until it is judged.
    pub rule: String,
    pub reason: String,
    /// Of the command that it ran.
    pub exit: Option<Exit>,
    /// `None` unless the host saw the call complete.
    pub result: Option<CallResult>,
}

#[derive(Clone, Debug)]
pub struct CallResult {
    pub ok: bool,
    pub output: String,
}

impl Call {
    /// The argument that best says what the call is about.
    pub fn subject(&self) -> &str {
        ["pattern", "path", "command", "name", "summary"]
            .iter()
            .find_map(|key| self.arguments.get(key)?.as_str())
            .unwrap_or_default()
    }

    /// Requested and not refused, but never seen to complete.
    pub fn is_unfinished(&self) -> bool {
        self.result.is_none() && self.ruling != Some(Ruling::Deny)
    }
}

#[derive(Clone, Debug)]
pub struct Check {
    pub start: CheckStart,
    pub started_ms: u64,
    pub output: String,
    pub end: Option<CheckEnd>,
}

impl RunState {
    pub fn fold<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut state = Self::default();
        records.into_iter().for_each(|record| state.apply(record));
        state
    }

    pub fn apply(&mut self, record: &Record) {
        let ms = record.ms;
        self.started.get_or_insert(record.at);
        self.updated = Some(record.at);
        if self.waiting().next().is_some() {
            self.waited_ms = self.waited_ms.saturating_add(ms.saturating_sub(self.elapsed_ms));
        }
        self.elapsed_ms = ms;
        match record.event.clone() {
            Event::RunStarted(setup) => self.setup = *setup,
            Event::Phase { phase } => self.phase = phase,
            Event::SnapshotTaken(base) => self.base = Some(base),
            Event::Notice { level, message } => self.notices.push(Notice { ms, level, message }),
            Event::TurnStarted { turn } => self.turns.push(Turn { turn, ms, ..Turn::default() }),
            Event::ModelRequested { turn } => {
                self.requests = self.requests.saturating_add(1);
                self.with_turn(turn, |turn| turn.retry = None);
            }
            Event::ModelRetry { turn, wait_ms, reason } => self.with_turn(turn, |turn| {
                turn.text.clear();
                (turn.retry, turn.was_retried) = (Some((wait_ms, reason)), true);
            }),
            Event::ModelText { turn, text } => self.with_turn(turn, |turn| turn.text += &text),
            Event::TurnEnded { turn, usage } => {
                self.usage.add(usage);
                self.with_turn(turn, |turn| turn.ended = true);
            }
            Event::ToolRequested { call, turn, name, arguments } => {
                self.calls.push(Call { call, turn, name, arguments, ..Call::default() });
            }
            Event::PolicyDecided { call, verdict, rule, reason } => self.with_call(call, |call| {
                (call.ruling, call.rule, call.reason) = (Some(verdict), rule, reason);
            }),
            Event::ToolExited { call, exit } => self.with_call(call, |call| call.exit = Some(exit)),
            Event::ToolCompleted { call, ok, output } => {
                self.with_call(call, |call| call.result = Some(CallResult { ok, output }));
            }
            Event::ApprovalRequested { ask, .. } => {
                let held = |call: &&Call| call.ruling == Some(Ruling::Ask) && call.result.is_none();
                let call = self.calls.iter().rfind(held).map(|call| call.call);
                self.asks.push(Asked { ask: *ask, call, answer: None });
            }
            Event::ApprovalAnswered(answer) => {
                if let Some(asked) = self.asks.iter_mut().rfind(|asked| asked.ask.id == answer.id) {
                    asked.answer = Some(answer);
                }
            }
            Event::ApprovalsChanged { mode, .. } => self.setup.approvals = mode,
            Event::Steered { text, who } => {
                self.steering.push(Steering { after_turn: self.turns.len() as u32, who, text });
            }
            Event::ModelChanged { model } => {
                if let Some(agent) = &mut self.setup.agent {
                    (agent.model, agent.scripted) = (model, false);
                }
            }
            Event::DangerousAdvice { turn, command, reason, .. } => {
                self.advice.push(Advice { turn, command, reason });
            }
            Event::FileRead { path, .. } => _ = self.files_read.insert(path),
            Event::FileEdited { path, .. } => _ = self.files_edited.insert(path),
            Event::Submitted { summary, citations } => {
                (self.summary, self.citations) = (Some(summary), citations);
            }
            Event::AccountGiven(account) => self.account = Some(account),
            Event::PatchPreviewed { files } => self.preview = files,
            Event::PatchFrozen(patch) => (self.patch, self.preview) = (Some(patch), Vec::new()),
            Event::CheckStarted(start) => {
                self.checks.push(Check { start, started_ms: ms, output: String::new(), end: None });
            }
            Event::CheckOutput { check, text } => self.with_check(check, |c| c.output += &text),
            Event::CheckFinished(end) => self.with_check(end.check, |check| check.end = Some(end)),
            Event::ChecksJudged { failures, findings } => {
                (self.early_failures, self.early_findings) = (failures, findings);
            }
            Event::LinesMarked { marks, progress } => {
                self.marks.extend(marks);
                self.mark_progress = progress;
            }
            Event::Graded(grade) => self.grade = Some(grade),
            Event::Verdict(verdict) => (self.verdict, self.preview) = (Some(*verdict), Vec::new()),
            Event::DeskCompleted(completion) => {
                (self.phase, self.completion) = (Phase::Done, Some(completion));
            }
            Event::Unknown => {}
        }
    }

    /// The run of the `tests` check that stands for `view`, reruns aside.
    ///
    /// The baseline runs before an agent has made its patch, so it cannot name the views that
    /// turn out to equal it: a `repro` that never ran, beside a `patched` that did, is `base`.
    pub fn tests_in(&self, view: View) -> Option<&Check> {
        let find = |view: View| {
            self.checks.iter().rfind(|check| {
                check.start.role == CheckRole::Tests
                    && !check.start.rerun
                    && check.start.shows(view)
            })
        };
        let is_base = view == View::Repro
            && find(View::Patched).is_some_and(|check| check.start.shows(View::Guard));
        find(view).or_else(|| find(View::Base).filter(|_| is_base))
    }

    /// SHA-256 of `patch.diff`, which is empty until a patch is frozen.
    pub fn patch_digest(&self) -> String {
        const OF_NOTHING: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
        self.patch.as_ref().map_or(OF_NOTHING, |patch| &patch.digest).to_owned()
    }

    /// Whether there is an agent that has yet to finish.
    pub fn agent_works(&self) -> bool {
        self.setup.agent.is_some() && self.phase <= Phase::Agent && self.verdict.is_none()
    }

    /// Whether an agent's run ended before its patch was judged, and not by a refusal.
    pub fn was_cut_short(&self) -> bool {
        self.setup.agent.is_some()
            && !self.checks.iter().any(|check| check.start.shows(View::Patched))
            && self.verdict.as_ref().is_some_and(|verdict| verdict.status != Status::Refused)
    }

    /// The requests that have no answer yet.
    pub fn waiting(&self) -> impl Iterator<Item = &Ask> {
        let open =
            self.asks.iter().filter(|asked| asked.answer.is_none() && self.verdict.is_none());
        open.map(|asked| &asked.ask)
    }

    /// The latest call that policy refused.
    pub fn refusal(&self) -> Option<&Call> {
        self.calls.iter().rfind(|call| call.ruling == Some(Ruling::Deny))
    }

    fn with_turn(&mut self, turn: u32, change: impl FnOnce(&mut Turn)) {
        if let Some(found) = self.turns.iter_mut().rfind(|known| known.turn == turn) {
            change(found);
        }
    }

    fn with_call(&mut self, call: u32, change: impl FnOnce(&mut Call)) {
        if let Some(found) = self.calls.iter_mut().rfind(|known| known.call == call) {
            change(found);
        }
    }

    fn with_check(&mut self, check: u32, change: impl FnOnce(&mut Check)) {
        if let Some(found) = self.checks.iter_mut().rfind(|known| known.start.check == check) {
            change(found);
        }
    }
}
