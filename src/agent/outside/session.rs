//! Holds what the proxy, the tools and the driver share while one agent works. A lock lets one turn
//! or call happen at a time, and a watcher ends the run if the agent exits or hangs.

use std::collections::HashMap;
use std::future::pending;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::{Mutex, MutexGuard, Notify};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::launch::Pipes;
use super::{Agent, OutsideAgentHost, Work};
use crate::agent::builtin::{REMINDER, gave_up};
use crate::agent::{Direction, ToolReply, rpc};
use crate::llm::{Damaged, Finish, ToolSpec};
use crate::protocol::{Halt, Status};
use crate::sandbox::AgentProcess;
use crate::secret;
use crate::util::text::{self, words};

pub const MOST_CONNECTIONS: usize = 32;
const SHOWN_ERROR_BYTES: usize = 8 << 10;

/// Held for a model's turn or a call, so that they happen one at a time.
pub struct TurnLock {
    pub calls: Calls,
    pub turn: u32,
    /// The model's latest words, and how they ended.
    pub said: (String, Finish),
    may_remind: bool,
}

pub struct Session<'a, K> {
    pub host: &'a K,
    pub agent: &'a Agent,
    pub tools: &'a [ToolSpec],
    /// Cancelled once the agent has asked for the list of the host's tools.
    pub has_tools: CancellationToken,
    /// Requests to the model that wait for the turn lock: the agent has stopped waiting for its call.
    pub impatient: AtomicUsize,
    turn_lock: Mutex<TurnLock>,
    finished: CancellationToken,
    active: Notify,
}

impl<'a, K: OutsideAgentHost> Session<'a, K> {
    pub fn new(host: &'a K, work: &'a Work<'a>) -> Self {
        let may_remind = work.model.as_ref().is_none_or(|model| !model.is_scripted());
        let said = (String::new(), Finish::Stop);
        Self {
            host,
            agent: work.agent,
            tools: &work.tools,
            has_tools: CancellationToken::new(),
            impatient: AtomicUsize::new(0),
            turn_lock: Mutex::new(TurnLock { calls: Calls::default(), turn: 0, said, may_remind }),
            finished: CancellationToken::new(),
            active: Notify::new(),
        }
    }

    /// Waits for whatever holds the turn lock to wind up, so that the journal has its end.
    pub async fn outcome(&self) -> Result<(), Halt> {
        let outcome = tokio::select! {
            biased;
            halt = self.host.halted() => Err(halt),
            () = self.finished.cancelled() => Ok(()),
        };
        drop(self.turn_lock.lock().await);
        outcome
    }

    /// Never resolves once the agent has finished.
    pub async fn turn_lock(&self) -> MutexGuard<'_, TurnLock> {
        let turn_lock = self.turn_lock.lock().await;
        if self.finished.is_cancelled() {
            drop(turn_lock);
            return pending().await;
        }
        self.active.notify_one();
        turn_lock
    }

    pub fn fail(&self, halt: Halt) {
        if !self.finished.is_cancelled() {
            self.host.fail(halt);
        }
    }

    /// `what` follows the agent's name.
    pub fn fault(&self, what: &str) -> Halt {
        let what = text::one_line(&what.replace('\n', " "), 800);
        Halt::new(Status::Failed, format!("The agent {} {what}", self.agent.name))
    }

    /// A call that ends the agent's work gets no reply.
    pub async fn make_call(
        &self,
        id: Option<&str>,
        name: &str,
        arguments: Value,
        abandoned: &CancellationToken,
    ) -> ToolReply {
        let mut turn_lock = self.turn_lock().await;
        if let Some(answered) = id.and_then(|id| turn_lock.calls.answered.get(id)) {
            return answered.reply.clone();
        }
        let asked = turn_lock.calls.claim(id, name, &arguments).unwrap_or_else(|| {
            let arguments = Ok(arguments);
            let number = self.host.request(turn_lock.turn, name, &arguments);
            Asked { id: String::new(), number, name: name.to_owned(), arguments, own: false }
        });
        match self.run(&asked, &mut turn_lock).await {
            Ok(reply) if reply.submitted => self.finished.cancel(),
            Ok(reply) => {
                let unheard = abandoned.is_cancelled() || self.impatient.load(Relaxed) > 0;
                turn_lock.calls.answer(asked, reply.clone(), unheard);
                self.active.notify_one();
                return reply;
            }
            Err(halt) => self.fail(halt),
        }
        drop(turn_lock);
        pending().await
    }

    async fn run(&self, asked: &Asked, turn_lock: &mut TurnLock) -> Result<ToolReply, Halt> {
        if !self.tools.iter().any(|tool| tool.name == asked.name) {
            let output = self.host.dismiss(asked.number, &asked.name, &asked.arguments)?;
            return Ok(ToolReply { ok: false, output, submitted: false });
        }
        if let Err(output) = self.host.gather().await? {
            self.host.observe(asked.number, false, &output)?;
            return Ok(ToolReply { ok: false, output, submitted: false });
        }
        let reply = self.host.call(asked.number, &asked.name, &asked.arguments).await?;
        if reply.submitted {
            turn_lock.calls.settle(self.host, |_| None)?;
        }
        Ok(reply)
    }

    /// What to tell an agent that has stopped without submitting.
    pub async fn after_stop(&self) -> Result<String, Halt> {
        let mut turn_lock = self.turn_lock().await;
        turn_lock.calls.settle(self.host, |_| None)?;
        let gathered = self.host.gather().await?;
        let cannot_submit = !self.agent.definition.gated && !self.has_tools.is_cancelled();
        if cannot_submit && gathered.is_ok() {
            let name = &self.agent.name;
            self.host.note(&format!("{name} took none of the host's tools, so it cites nothing."));
            self.finished.cancel();
            drop(turn_lock);
            return pending().await;
        }
        if turn_lock.said.1 != Finish::Refusal && std::mem::take(&mut turn_lock.may_remind) {
            return Ok(gathered.err().unwrap_or_else(|| REMINDER.to_owned()));
        }
        let last_error = gathered.err().or(turn_lock.calls.last_error.take());
        Err(gave_up(&turn_lock.said.0, turn_lock.said.1, last_error))
    }

    /// The user's words for an agent with its own model. Otherwise the proxy passes them on.
    pub async fn steering(&self) -> Result<Vec<String>, Halt> {
        let mut said = Vec::new();
        if self.agent.lent_login {
            let _floor = self.turn_lock().await;
            while let Some(direction) = self.host.direction().await? {
                match direction {
                    Direction::Say(words) => said.push(secret::mask(&words).into_owned()),
                    _ => self
                        .host
                        .warn("With a lent login, the agent compacts by itself.".to_owned()),
                }
            }
        }
        Ok(said)
    }

    /// The agent's next message. If it has gone, [`Self::watch`] says why.
    pub async fn hear(&self, pipes: &mut Pipes) -> Result<Value, Halt> {
        let Some(line) = pipes.output.next().await else { return pending().await };
        self.active.notify_one();
        line.map_err(|line| self.fault(&format!("printed something that is not JSON: {line}")))
    }

    pub async fn tell(&self, pipes: &mut Pipes, message: Value) {
        _ = rpc::send(&mut pipes.input, &message).await;
    }

    /// Ends the run when the agent exits or hangs.
    pub async fn watch(&self, process: &AgentProcess, mut errors: pipe::Receiver) {
        let (mut kept, mut chunk) = (Vec::new(), vec![0; 8 << 10]);
        let exit = async {
            while let Ok(length @ 1..) = errors.read(&mut chunk).await {
                kept.extend_from_slice(&chunk[..length]);
                // Twice what is shown, so that a secret across the later cut is still whole.
                kept.drain(..kept.len().saturating_sub(2 * SHOWN_ERROR_BYTES));
            }
            process.wait().await
        };
        let what = tokio::select! {
            exit = exit => match exit {
                Ok(exit) => format!("ended before it had submitted ({exit})."),
                Err(problem) => {
                    let name = &self.agent.name;
                    return self.fail(Halt::setup(format!("{name} could not run: {problem}")));
                }
            },
            () = self.hung() => {
                let time = words::duration(self.agent.silence_ms);
                format!("did nothing for {time}; `silence` under [agent] sets that.")
            }
        };
        let errors = secret::mask(&text::clean_log(&kept)).into_owned();
        let shown_from = errors.ceil_char_boundary(errors.len().saturating_sub(SHOWN_ERROR_BYTES));
        let errors = &errors[shown_from..];
        if !errors.trim().is_empty() && !self.finished.is_cancelled() {
            self.host.warn(format!("{} printed: {}", self.agent.name, errors.trim()));
        }
        self.fail(self.fault(&what));
    }

    /// Time under the turn lock is the host's, the model's or a person's, and not the agent's.
    async fn hung(&self) {
        let silence = Duration::from_millis(self.agent.silence_ms);
        loop {
            if timeout(silence, self.active.notified()).await.is_err()
                && self.turn_lock.try_lock().is_ok()
            {
                return;
            }
            drop(self.turn_lock.lock().await);
        }
    }
}

pub struct Asked {
    /// What the agent knows the call by.
    pub id: String,
    pub number: u32,
    pub name: String,
    pub arguments: Result<Value, Damaged>,
    /// It is for a tool of the agent's own.
    pub own: bool,
}

/// What the host said to a call.
pub struct Answered {
    pub reply: ToolReply,
    /// The agent never heard it, so the model must be given it in place of the agent's version.
    pub unheard: bool,
}

/// The calls that a model asked for, until the agent makes them or passes them over.
///
/// An agent answers unknown tools and arguments that it dislikes by itself, so the host would never
/// hear of the worst calls if it judged only those that arrive.
#[derive(Default)]
pub struct Calls {
    open: Vec<Asked>,
    pub answered: HashMap<String, Answered>,
    /// The latest tool error, for the verdict if the agent gives up.
    pub last_error: Option<String>,
}

impl Calls {
    /// A call that can never run is judged at once. The rest wait for the agent.
    pub fn expect(
        &mut self,
        host: &impl OutsideAgentHost,
        asked: Asked,
        is_offered: bool,
    ) -> Result<(), Halt> {
        if is_offered && (asked.own || asked.arguments.is_ok()) {
            self.open.push(asked);
            return Ok(());
        }
        self.dismiss(host, asked)
    }

    fn dismiss(&mut self, host: &impl OutsideAgentHost, asked: Asked) -> Result<(), Halt> {
        let output = host.dismiss(asked.number, &asked.name, &asked.arguments)?;
        self.answer(asked, ToolReply { ok: false, output, submitted: false }, true);
        Ok(())
    }

    /// The open call that the agent is now making. MCP carries no id.
    pub fn claim(&mut self, id: Option<&str>, name: &str, arguments: &Value) -> Option<Asked> {
        let is_it = |asked: &Asked| match id {
            Some(id) => asked.id == id,
            None => asked.arguments.as_ref() == Ok(arguments),
        };
        let at =
            self.open.iter().position(|asked| !asked.own && asked.name == name && is_it(asked))?;
        Some(self.open.remove(at))
    }

    pub fn answer(&mut self, asked: Asked, reply: ToolReply, unheard: bool) {
        if !reply.ok {
            self.last_error = Some(format!("{}: {}", asked.name, reply.output));
        }
        self.answered.insert(asked.id, Answered { reply, unheard });
    }

    /// Closes every open call. `said` gives the agent's own result for an id.
    pub fn settle<'a>(
        &mut self,
        host: &impl OutsideAgentHost,
        said: impl Fn(&str) -> Option<(bool, &'a str)>,
    ) -> Result<(), Halt> {
        for asked in std::mem::take(&mut self.open) {
            if asked.own {
                let (ok, output) = said(&asked.id).unwrap_or((false, "The agent gave no result."));
                host.observe(asked.number, ok, output)?;
            } else {
                self.dismiss(host, asked)?;
            }
        }
        Ok(())
    }
}
