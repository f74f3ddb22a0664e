//! The host as an agent meets it: budgets, policy, and the tools behind them.

use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use tokio::task::block_in_place;

use super::files::Draft;
use super::lab::{Lab, Trial};
use super::recorder::Recorder;
use crate::agent::{Desk, ToolReply};
use crate::llm::{Damaged, Progress};
use crate::policy::{Action, Objection, Permit, Policy};
use crate::proof::citations;
use crate::proof::verdict::Observed;
use crate::protocol::{Citation, CitationCheck, Event, Halt, Level, Ruling, Status, Usage, View};
use crate::text::{self, words};
use crate::workspace::Tree;

const MOST_CITATIONS: usize = 100;
/// Longer than any credential, so text without a space for this long need not be held back.
const LONGEST_WORD: usize = 2000;

pub(super) struct Tools<'a> {
    lab: &'a Lab<'a>,
    recorder: &'a Recorder,
    policy: &'a Policy,
    draft: Mutex<Draft>,
    /// The end of the model's text so far, which may be the start of a secret.
    held: Mutex<String>,
}

impl<'a> Tools<'a> {
    pub fn new(lab: &'a Lab<'a>, recorder: &'a Recorder, policy: &'a Policy) -> Self {
        let draft = Draft::new(lab.workspace.base.clone(), lab.settings.budgets.file_bytes);
        Self { lab, recorder, policy, draft: Mutex::new(draft), held: Mutex::default() }
    }

    /// The base with the agent's edits so far.
    pub fn tree(&self) -> Tree {
        lock(&self.draft).tree.clone()
    }

    fn judge(
        &self,
        call: u32,
        name: &str,
        arguments: &Result<Value, Damaged>,
    ) -> Result<Permit, Objection> {
        let judged = match arguments {
            Ok(arguments) => self.policy.judge(name, arguments, &*lock(&self.draft)),
            Err(damaged) => {
                let reason = format!(
                    "The call did not run, since its arguments are damaged: {}",
                    damaged.problem
                );
                Err(Objection::mistake("damaged-call", reason))
            }
        };
        let (verdict, rule, reason) = match &judged {
            Ok(permit) => (Ruling::Allow, permit.rule, &permit.reason),
            Err(objection) => (objection.ruling, objection.rule, &objection.reason),
        };
        self.recorder.emit(Event::PolicyDecided {
            call,
            verdict,
            rule: rule.to_owned(),
            reason: reason.clone(),
        });
        judged
    }

    /// The inner `Err` goes back to the model.
    async fn perform(&self, call: u32, permit: Permit) -> Result<Result<String, String>, Halt> {
        let touch = |event: Event, tool: &dyn Fn(&mut Draft) -> Result<String, String>| {
            tool(&mut lock(&self.draft)).inspect(|_| self.recorder.emit(event))
        };
        let edited = |path: &String| Event::FileEdited { call, path: path.clone() };
        Ok(match permit.into_action() {
            Action::ListFiles { path } => {
                lock(&self.draft).list(self.policy, &path.unwrap_or_default())
            }
            Action::Search { pattern, path } => block_in_place(|| {
                lock(&self.draft).search(self.policy, &pattern, &path.unwrap_or_default())
            }),
            Action::ReadFile { path, start, end } => {
                touch(Event::FileRead { call, path: path.clone() }, &|draft| {
                    draft.read(&path, start, end)
                })
            }
            Action::EditFile { path, old, new } => {
                touch(edited(&path), &|draft| draft.edit(&path, &old, &new))
            }
            Action::WriteFile { path, content } => {
                touch(edited(&path), &|draft| draft.write(&path, &content))
            }
            Action::DeleteFile { path } => touch(edited(&path), &|draft| draft.delete(&path)),
            Action::Check { name } => match self.lab.settings.checks.get(&name) {
                Some(check) => Ok(describe(
                    &self.lab.run(Trial::new(check, &self.tree(), View::Working)).await?.observed,
                )),
                None => Err(format!("There is no check `{name}`.")),
            },
            Action::Submit { summary, citations } => self.submit(summary, citations),
        })
    }

    fn submit(&self, summary: String, cited: Vec<Citation>) -> Result<String, String> {
        if cited.len() > MOST_CITATIONS {
            return Err(format!("Give at most {MOST_CITATIONS} citations."));
        }
        let check = |mut citation: Citation| {
            let path = self.policy.visible(&citation.path);
            let file = path.as_ref().and_then(|path| lock(&self.draft).file(path).ok());
            citation.path = path.unwrap_or(citation.path);
            let stored =
                file.as_ref().map(|file| self.recorder.dossier.store_blob(&file.bytes)).transpose();
            stored.map_err(|error| format!("A cited file cannot be stored: {error}"))?;
            Ok(citations::check(citation, file.as_ref().map(|file| &*file.bytes)))
        };
        let citations: Vec<CitationCheck> =
            cited.into_iter().map(check).collect::<Result<_, String>>()?;
        let mut problems: Vec<String> = citations
            .iter()
            .filter_map(|it| {
                Some(format!(
                    "The citation of `{}` does not match: {}.",
                    it.citation.path,
                    it.problem.as_ref()?
                ))
            })
            .collect();
        if citations.is_empty() {
            problems.push("A submission needs at least one citation.".to_owned());
        }
        self.recorder.emit(Event::Submitted { summary, citations });
        if problems.is_empty() { Ok("Submitted.".to_owned()) } else { Err(problems.join("\n")) }
    }

    /// Passes on the text that has been held, except for its last `keep` bytes.
    fn release(&self, turn: u32, held: &mut String, keep: usize) {
        let text: String = held.drain(..held.len() - keep).collect();
        if !text.is_empty() {
            self.recorder.emit(Event::ModelText { turn, text });
        }
    }

    /// Ends the run if `used` is over the budget.
    fn within(&self, used: u64, budget: u64, noun: &str, key: &str) -> Result<(), Halt> {
        if used > budget {
            return Err(self.recorder.spent(&words::count(budget as usize, noun), key));
        }
        self.recorder.go_on()
    }
}

impl Desk for Tools<'_> {
    fn begin_turn(&self) -> Result<u32, Halt> {
        let turn = self.recorder.state(|state| state.turns.len() as u32) + 1;
        self.within(turn.into(), self.lab.settings.budgets.turns.into(), "turn", "turns")?;
        self.recorder.emit(Event::TurnStarted { turn });
        Ok(turn)
    }

    fn progress(&self, turn: u32, progress: Progress<'_>) -> ControlFlow<()> {
        let mut held = lock(&self.held);
        match progress {
            Progress::Request => {
                let request = self.recorder.state(|state| u64::from(state.requests)) + 1;
                if self
                    .within(
                        request,
                        self.lab.settings.budgets.requests.into(),
                        "request",
                        "requests",
                    )
                    .is_ok()
                {
                    self.recorder.emit(Event::ModelRequested { turn });
                }
            }
            Progress::Text(text) => {
                held.push_str(text);
                let word = held.rsplit(char::is_whitespace).next().map_or(0, str::len);
                self.release(turn, &mut held, if word > LONGEST_WORD { 0 } else { word });
            }
            Progress::Retry { wait, reason } => {
                held.clear();
                self.recorder.emit(Event::ModelRetry {
                    turn,
                    wait_ms: wait.as_millis() as u64,
                    reason: reason.to_owned(),
                });
            }
        }
        if self.recorder.go_on().is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }

    fn end_turn(&self, turn: u32, usage: Usage) -> Result<(), Halt> {
        self.release(turn, &mut lock(&self.held), 0);
        self.recorder.emit(Event::TurnEnded { turn, usage });
        let tokens = self.recorder.state(|state| state.usage.total());
        self.within(tokens, self.lab.settings.budgets.tokens, "token", "tokens")
    }

    fn request(&self, turn: u32, name: &str, arguments: &Result<Value, Damaged>) -> u32 {
        self.release(turn, &mut lock(&self.held), 0);
        let call = self.recorder.state(|state| state.calls.len() as u32) + 1;
        let arguments = arguments.clone().unwrap_or_else(|damaged| Value::String(damaged.raw));
        self.recorder.emit(Event::ToolRequested { call, turn, name: name.to_owned(), arguments });
        call
    }

    async fn call(
        &self,
        call: u32,
        name: &str,
        arguments: &Result<Value, Damaged>,
    ) -> Result<ToolReply, Halt> {
        self.within(
            call.into(),
            self.lab.settings.budgets.tool_calls.into(),
            "tool call",
            "tool_calls",
        )?;
        let result = match self.judge(call, name, arguments) {
            Ok(permit) => self.perform(call, permit).await?,
            Err(Objection { ruling: Ruling::Deny, rule, reason }) => {
                let output =
                    format!("Policy refused {} ({rule}): {reason}", text::one_line(name, 60));
                if !self.lab.settings.continue_after_violation {
                    return Err(self.recorder.halt(Halt::new(Status::Refused, output)));
                }
                return Ok(ToolReply { ok: false, output, submitted: false });
            }
            Err(mistake) => Err(mistake.reason),
        };
        let (ok, output) = (result.is_ok(), result.unwrap_or_else(|error| error));
        self.recorder.emit(Event::ToolCompleted { call, ok, output: output.clone() });
        Ok(ToolReply { ok, output, submitted: ok && name == "submit" })
    }

    fn note(&self, message: &str) {
        self.recorder.notice(Level::Info, message);
    }

    async fn halted(&self) -> Halt {
        self.recorder.halted().await
    }
}

/// A check's result, for the model.
pub(super) fn describe(observed: &Observed) -> String {
    format!("Result: {}\n\n{}", observed.exit, observed.output)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
