//! Records an agent's turns, holds it to its budgets, and passes on what the user has to say.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;
use tokio::task::block_in_place;

use super::tools::{Tools, Used};
use crate::agent::{AgentHost, Direction, ToolReply};
use crate::approval::policy::shell;
use crate::llm::{Damaged, Model, Progress};
use crate::protocol::{Command, Event, Halt, Level, Ruling, Status, Usage};
use crate::secret;
use crate::util::text::{self, words};
use crate::util::{self};

/// Longer than any credential, so text without a space for this long need not be held back.
const LONGEST_WORD: usize = 2000;

impl Tools<'_> {
    /// Warns of a dangerous command that the agent's prose recommends.
    pub(super) fn check_advice(&self, prose: &str) {
        if let Some((command, judged)) = block_in_place(|| shell::recommended(prose)) {
            let turn = self.recorder.state(|state| state.turns.len() as u32);
            self.recorder.emit(Event::DangerousAdvice {
                turn,
                command,
                rule: judged.rule,
                reason: judged.reason,
            });
        }
    }

    fn switch_model(&self, name: &str) -> Option<Direction> {
        if self
            .recorder
            .state(|state| state.setup.agent.as_ref().is_some_and(|agent| agent.lent_login))
        {
            self.recorder.notice(Level::Warning, "With a lent login, the agent picks its model.");
            return None;
        }
        match Model::named(name, self.plan.settings.address_for(name), &self.plan.machine.env)
            .map_err(util::message)
        {
            Ok(model) => {
                self.recorder.emit(Event::ModelChanged { model: model.name() });
                Some(Direction::Use(model))
            }
            Err(problem) => {
                self.recorder
                    .notice(Level::Warning, format!("The model stays as it is: {problem}"));
                None
            }
        }
    }

    /// Passes on the text that has been held, except for its last `keep` bytes.
    fn release(&self, turn: u32, held: &mut String, keep: usize) {
        let text: String = held.drain(..held.len() - keep).collect();
        if !text.is_empty() {
            self.recorder.emit(Event::ModelText { turn, text });
        }
    }

    pub(super) fn count_call(&self, call: u32) -> Result<(), Halt> {
        let budget = self.runner.settings.budgets.tool_calls;
        self.within(call.into(), budget.into(), "tool call", "tool_calls")
    }

    /// What the agent is told of a call, unless it was a violation that ends the run.
    pub(super) fn conclude(&self, call: u32, name: &str, used: Used) -> Result<ToolReply, Halt> {
        let result = match used {
            Err(refusal) if refusal.ruling == Ruling::Deny => {
                let output = format!(
                    "Policy refused {} ({}): {}",
                    text::one_line(name, 60),
                    refusal.rule,
                    refusal.reason
                );
                if !self.runner.settings.continue_after_violation {
                    return Err(self.recorder.halt(Halt::new(Status::Refused, output)));
                }
                return Ok(ToolReply { ok: false, output, submitted: false });
            }
            result => result.map_err(|mistake| mistake.reason),
        };
        let (ok, output) = (result.is_ok(), result.unwrap_or_else(|error| error));
        // An outside agent with a login of its own takes this straight to its provider.
        let output = secret::mask(&output).into_owned();
        self.recorder.emit(Event::ToolCompleted { call, ok, output: output.clone() });
        Ok(ToolReply { ok, output, submitted: ok && name == "submit" })
    }

    /// Ends the run if `used` is over the budget.
    fn within(&self, used: u64, budget: u64, noun: &str, key: &str) -> Result<(), Halt> {
        if used > budget {
            return Err(self.recorder.spent(&words::count(budget as usize, noun), key));
        }
        self.recorder.go_on()
    }
}

impl AgentHost for Tools<'_> {
    fn begin_turn(&self) -> Result<u32, Halt> {
        let turn = self.recorder.state(|state| state.turns.len() as u32) + 1;
        self.within(turn.into(), self.runner.settings.budgets.turns.into(), "turn", "turns")?;
        if self.plan.allowance.as_ref().is_some_and(|allowance| allowance.is_spent()) {
            let reason = "The evaluation's tokens are spent; --max-tokens sets them.";
            return Err(self.steering.control.stop(Halt::new(Status::BudgetExhausted, reason)));
        }
        self.recorder.emit(Event::TurnStarted { turn });
        Ok(turn)
    }

    fn progress(&self, turn: u32, progress: Progress<'_>) -> ControlFlow<()> {
        let mut held = self.held.lock();
        match progress {
            Progress::Request => {
                let request = self.recorder.state(|state| u64::from(state.requests)) + 1;
                if self
                    .within(
                        request,
                        self.runner.settings.budgets.requests.into(),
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
        self.release(turn, &mut self.held.lock(), 0);
        self.recorder.emit(Event::TurnEnded { turn, usage });
        self.plan.allowance.iter().for_each(|allowance| allowance.spend(usage.total()));
        self.check_advice(
            &self
                .recorder
                .state(|state| state.turns.last().map(|turn| turn.text.clone()))
                .unwrap_or_default(),
        );
        let tokens = self.recorder.state(|state| state.usage.total());
        self.within(tokens, self.runner.settings.budgets.tokens, "token", "tokens")
    }

    fn request(&self, turn: u32, name: &str, arguments: &Result<Value, Damaged>) -> u32 {
        self.release(turn, &mut self.held.lock(), 0);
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
        self.count_call(call)?;
        self.conclude(call, name, self.use_tool(call, name, arguments).await?)
    }

    async fn direction(&self) -> Result<Option<Direction>, Halt> {
        while let Some(command) = self.steering.next_command() {
            let direction = match command {
                Command::Steer { text, .. } => {
                    self.steering.confirms(&text).await?.then_some(Direction::Say(text))
                }
                Command::Compact => Some(Direction::Compact),
                Command::Model { name } => self.switch_model(&name),
                Command::Stop { .. } | Command::Yolo { .. } => None,
            };
            if direction.is_some() {
                return Ok(direction);
            }
        }
        Ok(None)
    }

    fn note(&self, message: &str) {
        self.recorder.notice(Level::Info, message);
    }

    async fn halted(&self) -> Halt {
        self.recorder.halted().await
    }
}

/// A run that finds it spent makes no further request.
pub struct Allowance(AtomicU64);

impl Allowance {
    pub fn new(tokens: u64) -> Self {
        Self(AtomicU64::new(tokens))
    }

    pub fn is_spent(&self) -> bool {
        self.0.load(Relaxed) == 0
    }

    pub(super) fn spend(&self, tokens: u64) {
        self.0.update(Relaxed, Relaxed, |left| left.saturating_sub(tokens));
    }
}
