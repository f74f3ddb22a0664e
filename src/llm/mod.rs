//! Asks a model for one turn at a time, and checks each finished reply in the same way, whatever
//! its source. `remote` talks to a provider in one of the `wire` formats, and `script` plays
//! replies from a file.

mod endpoint;
mod failure;
mod json;
mod remote;
mod script;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::Duration;

use color_eyre::eyre::Result;
use serde_json::Value;

use self::wire::Format;
use crate::protocol::Usage;
use crate::sandbox::Env;
use crate::secret;

pub use endpoint::Endpoint;
pub use failure::is_overflow;
pub use script::Script;

pub const NO_ANSWER: &str = "its reply was not an answer";

/// Where replies come from. Clone it before its first turn for each new conversation.
#[derive(Clone, Debug)]
pub enum Model {
    Remote(Box<remote::Remote>),
    Scripted(script::Player),
}

impl Model {
    pub fn remote(endpoint: Endpoint) -> Self {
        Self::Remote(Box::new(remote::Remote::new(endpoint)))
    }

    pub fn scripted(script: Script) -> Self {
        Self::Scripted(script::Player::new(script))
    }

    /// `PROVIDER/NAME`, or `script`.
    pub fn name(&self) -> String {
        match self {
            Self::Remote(remote) => remote.endpoint.name(),
            Self::Scripted(_) => "script".to_owned(),
        }
    }

    /// The model that `PROVIDER/NAME` stands for, with its key from `env`.
    pub fn named(name: &str, address: Option<&str>, env: &Env) -> Result<Self> {
        Endpoint::parse(name, address, &|variable| env.get(variable).cloned()).map(Self::remote)
    }

    pub fn is_scripted(&self) -> bool {
        matches!(self, Self::Scripted(_))
    }

    /// Goes on with `other`, after the `earlier` replies. One server refuses another's reasoning,
    /// signatures and ids, so on a change of server the replies lose them and calls get new ids.
    pub fn switch<'a>(&mut self, mut other: Self, earlier: impl Iterator<Item = &'a mut Reply>) {
        *other.ids() = std::mem::take(self.ids());
        let (left, server) = (self.server(), other.server());
        *self = other;
        for reply in earlier.filter(|_| left != server) {
            reply.echo = Value::Null;
            let mut signature = server.as_ref().map(|(format, _)| format.foreign_signature());
            for call in &mut reply.calls {
                call.id = self.ids().claim("");
                call.given_id.clear();
                call.signature = signature.take().unwrap_or_default();
            }
        }
    }

    fn server(&self) -> Option<(Format, String)> {
        let Self::Remote(remote) = self else { return None };
        Some((remote.endpoint.format(), remote.endpoint.url.origin().ascii_serialization()))
    }

    fn ids(&mut self) -> &mut Ids {
        match self {
            Self::Remote(remote) => &mut remote.ids,
            Self::Scripted(player) => &mut player.ids,
        }
    }

    /// The text of a whole reply to one question, with no tools, or else why there is none.
    pub async fn consult(
        &self,
        system: &str,
        question: String,
        patience: Duration,
    ) -> Result<String, String> {
        let request = Request { system, messages: &[Message::User(question)], tools: &[] };
        let (mut model, mut unwatched) =
            (self.clone(), |_: Progress<'_>| ControlFlow::Continue(()));
        let replied =
            tokio::time::timeout(patience, model.complete(&request, &mut unwatched)).await;
        let reply =
            replied.map_err(|_| "it did not answer in time")?.map_err(|error| error.to_string())?;
        let is_whole = reply.finish == Finish::Stop && reply.calls.is_empty();
        if is_whole { Ok(reply.text) } else { Err(NO_ANSWER.to_owned()) }
    }

    /// Asks for one turn, with bounded retries. Dropping the future cancels it.
    ///
    /// Every request to a model comes through here, so this is where its secrets are masked.
    pub async fn complete(
        &mut self,
        request: &Request<'_>,
        progress: &mut Observer<'_>,
    ) -> Result<Reply, Error> {
        let system = secret::mask(request.system);
        let messages: Vec<Message> = request.messages.iter().map(Message::masked).collect();
        let request = &Request { system: &system, messages: &messages, tools: request.tools };
        match self {
            Self::Remote(remote) => remote.complete(request, progress).await,
            Self::Scripted(player) => player.complete(request, progress).await,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

/// Providers require a result for every call, directly after the reply that made it.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User(String),
    Assistant(Reply),
    ToolResults(Vec<ToolResult>),
}

impl Message {
    /// A reply stays as it is: the model wrote it from masked text, and providers sign it.
    fn masked(&self) -> Self {
        let mask = |text: &mut String| *text = secret::mask(text).into_owned();
        let mut message = self.clone();
        match &mut message {
            Self::User(text) => mask(text),
            Self::ToolResults(results) => {
                results.iter_mut().for_each(|result| mask(&mut result.output));
            }
            Self::Assistant(_) => {}
        }
        message
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    pub id: String,
    pub name: String,
    pub ok: bool,
    pub output: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub finish: Finish,
    /// Estimated where the provider gave none. Input includes cached tokens.
    pub usage: Usage,
    /// Reasoning and signatures that the provider wants back, in its format's own shape.
    echo: Value,
    /// A digest of what the provider tied that reasoning to. Where it differs, none goes back.
    binding: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    /// Unique among the calls of one conversation.
    pub id: String,
    pub name: String,
    /// Always an object when `Ok`.
    pub arguments: Result<Value, Damaged>,
    /// Opaque, and null when there is none.
    signature: Value,
    /// The id as the provider gave it, which may be empty or a repeat.
    given_id: String,
}

/// Arguments that must not be run. They are reported, never repaired.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damaged {
    pub raw: String,
    pub problem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    Stop,
    /// The reply hit a token limit.
    Length,
    /// The model or the provider's filter declined.
    Refusal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress<'a> {
    /// Comes before every HTTP attempt and scripted turn.
    Request,
    Text(&'a str),
    /// Comes before the wait. Text shown since the last `Request` is no part of the reply.
    Retry {
        wait: Duration,
        reason: &'a str,
    },
}

/// Watches a turn. `Break` ends it with [`Error::Stopped`].
pub type Observer<'a> = dyn FnMut(Progress<'_>) -> ControlFlow<()> + Send + 'a;

/// Each message is one bounded line that holds the provider's own words and never the key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the request to the model was stopped")]
    Stopped,
    #[error("the conversation does not fit the model's context: {0}")]
    ContextFull(String),
    /// Retries or the quota are spent, or the server cannot be reached.
    #[error("the model is unavailable: {0}")]
    Outage(String),
    /// Asking again would not help.
    #[error("the request to the model failed: {0}")]
    Rejected(String),
}

fn tell(observer: &mut Observer<'_>, progress: Progress<'_>) -> Result<(), Error> {
    observer(progress).continue_value().ok_or(Error::Stopped)
}

#[derive(Debug, Default)]
pub struct Draft {
    pub text: String,
    pub calls: Vec<DraftCall>,
    /// Set once the provider has said that the reply is whole.
    pub finish: Option<Finish>,
    /// Set once nothing more can follow, not even a token count.
    pub closed: bool,
    pub usage: Usage,
    pub echo: Value,
}

#[derive(Debug, Default)]
pub struct DraftCall {
    /// The position that a chat stream gave it.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub signature: Value,
    /// A fault that the provider itself reported.
    pub fault: Option<String>,
}

impl Draft {
    pub fn close(&mut self) {
        self.finish.get_or_insert(Finish::Stop);
        self.closed = true;
    }

    /// Providers repeat their counts as running totals, or give each in a different event.
    pub fn count(&mut self, input: u64, output: u64) {
        self.usage.input_tokens = self.usage.input_tokens.max(input);
        self.usage.output_tokens = self.usage.output_tokens.max(output);
    }

    pub fn seal(self, request: &Request<'_>, ids: &mut Ids) -> Reply {
        let finish = self.finish.unwrap_or(Finish::Stop);
        let calls = self.calls.into_iter().map(|call| call.seal(finish, ids)).collect();
        let mut reply = Reply {
            text: self.text,
            calls,
            finish,
            usage: self.usage,
            echo: self.echo,
            binding: 0,
        };
        if reply.usage.input_tokens == 0 {
            reply.usage.input_tokens = estimated_tokens(request_size(request));
        }
        if reply.usage.output_tokens == 0 {
            reply.usage.output_tokens = estimated_tokens(reply_size(&reply));
        }
        reply
    }
}

impl DraftCall {
    fn seal(self, finish: Finish, ids: &mut Ids) -> ToolCall {
        let nameless = self.name.trim().is_empty();
        let unstarted = finish != Finish::Stop && self.arguments.trim().is_empty();
        let cut = unstarted.then_some("the reply was cut off before the call's arguments");
        let own = nameless.then_some("the call names no tool").or(cut);
        ToolCall {
            id: ids.claim(&self.id),
            name: if nameless { "unnamed".to_owned() } else { self.name },
            arguments: match self.fault.or(own.map(str::to_owned)) {
                Some(problem) => Err(Damaged { raw: self.arguments, problem }),
                None => json::arguments(self.arguments),
            },
            signature: self.signature,
            given_id: self.id,
        }
    }
}

/// The call ids of one conversation.
#[derive(Clone, Debug, Default)]
pub struct Ids(HashSet<String>);

impl Ids {
    /// `wanted` if it is usable and new. Otherwise nine letters and digits, the one shape that
    /// the strictest servers take.
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut id = wanted.to_owned();
        let mut number = self.0.len();
        while id.trim().is_empty() || id.len() > 8192 || !self.0.insert(id.clone()) {
            number += 1;
            id = format!("call{number:05}");
        }
        id
    }
}

fn estimated_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

fn request_size(request: &Request<'_>) -> usize {
    let tools = request
        .tools
        .iter()
        .map(|tool| tool.name.len() + tool.description.len() + tool.parameters.to_string().len());
    let messages = request.messages.iter().map(|message| match message {
        Message::User(text) => text.len(),
        Message::Assistant(reply) => reply_size(reply),
        Message::ToolResults(results) => results.iter().map(|result| result.output.len()).sum(),
    });
    request.system.len() + tools.chain(messages).sum::<usize>()
}

fn reply_size(reply: &Reply) -> usize {
    let calls = reply.calls.iter().map(|call| match &call.arguments {
        Ok(arguments) => call.name.len() + arguments.to_string().len(),
        Err(damaged) => call.name.len() + damaged.raw.len(),
    });
    let reasoning = if reply.echo.is_null() { 0 } else { reply.echo.to_string().len() };
    reply.text.len() + reasoning + calls.sum::<usize>()
}
