//! Chooses among the four wire formats. Each writes a request as JSON, and reads events into a
//! draft.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use serde_json::{Value, json};

use super::failure::{Failure, Kind};
use super::json::Json;
use super::remote::{DONE, Payload, starts_as_json};
use super::{Draft, Observer, Progress, Reply, Request, ToolCall, ToolResult, ToolSpec, tell};
use crate::util::text::json::word;

/// Bounds the work of matching each piece of a stream to its call or block.
const MAX_PARTS: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Format {
    pub fn body(self, model: &str, request: &Request<'_>, dialect: Dialect) -> Value {
        match self {
            Self::Chat => chat::body(model, request, dialect),
            Self::Responses => responses::body(model, request, dialect),
            Self::Anthropic => anthropic::body(model, request, dialect),
            Self::Gemini => gemini::body(request),
        }
    }

    /// What must be the same in a later request, for the reasoning of `reply` to go back in it.
    pub fn binding(
        self,
        model: &str,
        request: &Request<'_>,
        reply: &Reply,
        dialect: Dialect,
    ) -> u64 {
        match self {
            Self::Anthropic => anthropic::binding(model, request, reply, dialect),
            _ => dialect.binding(model).value(),
        }
    }

    /// What signs the first call of a reply that another server made.
    pub fn foreign_signature(self) -> Value {
        if self == Self::Gemini { gemini::UNSIGNED.into() } else { Value::Null }
    }
}

/// The parts of a request that some servers and models refuse.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    stream_options: bool,
    max_tokens: u64,
    encrypted_reasoning: bool,
    /// Every earlier reply needs `reasoning_content`, even one that came without any.
    always_reasoned: bool,
    /// How often the server has refused the reasoning that it was sent back.
    refusals: u32,
}

/// A digest of what a provider ties a reply's reasoning to.
#[derive(Clone, Default)]
struct Binding(DefaultHasher);

impl Binding {
    fn and(mut self, more: impl Hash) -> Self {
        more.hash(&mut self.0);
        self
    }

    fn value(&self) -> u64 {
        self.0.finish()
    }
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            stream_options: true,
            max_tokens: 32_000,
            encrypted_reasoning: true,
            always_reasoned: false,
            refusals: 0,
        }
    }
}

impl Dialect {
    fn binding(self, model: &str) -> Binding {
        Binding::default().and((model, self.refusals))
    }

    /// If the complaint is about signed or encrypted reasoning, none of the reasoning so far is
    /// sent again. That of later replies still is.
    pub fn forget_reasoning(&mut self, complaint: &str) -> bool {
        let complaint = complaint.to_lowercase();
        let says = |words: &[&str]| words.iter().all(|word| complaint.contains(word));
        let is_refused = says(&["thinking", "signature"])
            || says(&["thinking", "cannot be modified"])
            || says(&["encrypted content", "could not be"]);
        self.refusals += u32::from(is_refused);
        is_refused
    }

    /// Gives way to a server's complaint. True if the next request will differ.
    pub fn learn(&mut self, complaint: &str) -> bool {
        if complaint.contains("stream_options") && std::mem::take(&mut self.stream_options) {
            return true;
        }
        if complaint.contains("Encrypted content is not supported") {
            return std::mem::take(&mut self.encrypted_reasoning);
        }
        if complaint.contains("reasoning_content") && complaint.contains("must be passed back") {
            return !std::mem::replace(&mut self.always_reasoned, true);
        }
        let limit = complaint
            .split_once(&format!("max_tokens: {} > ", self.max_tokens))
            .and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
            .filter(|limit| (1..self.max_tokens).contains(limit));
        self.max_tokens = limit.unwrap_or(self.max_tokens);
        limit.is_some()
    }
}

/// Builds one reply from the payloads of one response.
pub struct Reader<'a> {
    pub draft: Draft,
    format: Format,
    deltas: chat::Deltas<'a>,
    blocks: anthropic::Blocks,
    output: responses::Output,
}

impl<'a> Reader<'a> {
    pub fn new(format: Format, tools: &'a [ToolSpec]) -> Self {
        let (draft, blocks, output) = Default::default();
        Self { draft, format, deltas: chat::Deltas::new(tools), blocks, output }
    }

    pub fn read(
        &mut self,
        payloads: Vec<Payload>,
        observer: &mut Observer<'_>,
    ) -> Result<(), Failure> {
        for payload in payloads {
            if self.draft.closed {
                break;
            }
            let shown = self.draft.text.len();
            self.payload(&payload)?;
            if let Some(new) = self.draft.text.get(shown..).filter(|new| !new.is_empty()) {
                tell(observer, Progress::Text(new)).map_err(|_| Failure::new(Kind::Stopped, ""))?;
            }
        }
        Ok(())
    }

    fn payload(&mut self, payload: &Payload) -> Result<(), Failure> {
        if payload.error {
            return Err(Failure::reported(None, &String::from_utf8_lossy(&payload.data)));
        }
        if payload.data == DONE {
            if self.format == Format::Chat {
                self.draft.close();
            }
            return Ok(());
        }
        // Anything else that is not JSON keeps the connection alive and says nothing.
        if !starts_as_json(&payload.data) {
            return Ok(());
        }
        for value in serde_json::Deserializer::from_slice(&payload.data).into_iter::<Json>() {
            // Skipping a broken event could drop the middle of a file and leave valid arguments.
            let value = value.map_err(|error| {
                Failure::new(Kind::Passing, format!("the reply was cut or garbled: {error}"))
            })?;
            match value.into_event() {
                Value::Array(events) => events.iter().try_for_each(|event| self.event(event))?,
                event => self.event(&event)?,
            }
        }
        Ok(())
    }

    fn event(&mut self, event: &Value) -> Result<(), Failure> {
        if is_error(&event["error"]) || event["type"] == "error" || event["object"] == "error" {
            return Err(Failure::reported(None, &event.to_string()));
        }
        match self.format {
            Format::Chat => self.deltas.read(event, &mut self.draft),
            Format::Responses => self.output.read(event, &mut self.draft),
            Format::Anthropic => self.blocks.read(event, &mut self.draft),
            Format::Gemini => gemini::read(event, &mut self.draft),
        }
    }
}

fn is_error(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| !fields.is_empty()) || !word(value).is_empty()
}

/// Fails if `parts` cannot take one more.
fn check_room<T>(parts: &[T]) -> Result<(), Failure> {
    if parts.len() < MAX_PARTS {
        return Ok(());
    }
    let message = format!("the reply has more than {MAX_PARTS} calls or blocks");
    Err(Failure::new(Kind::Rejected, message))
}

/// Arguments come as JSON text or as a value, whatever the format promises.
fn argument_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Servers parse the history too, so damaged arguments would fail every later request.
fn sendable_arguments(call: &ToolCall) -> Value {
    call.arguments.as_ref().map_or_else(|_| json!({}), Value::clone)
}

/// A name that the model made up may hold characters that its own provider refuses.
fn sendable_name(name: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    name.chars().take(64).map(allowed).collect()
}

/// OpenAI's formats have no flag for a failure, so the text has to say it.
fn result_text(result: &ToolResult) -> String {
    format!("{}{}", if result.ok { "" } else { "Error: " }, not_blank(&result.output))
}

/// Providers refuse blank content.
fn not_blank(text: &str) -> &str {
    if text.trim().is_empty() { "(empty)" } else { text }
}

/// Joins neighbours of one role, for the formats in which roles must alternate.
fn alternate(turns: impl Iterator<Item = (&'static str, Vec<Value>)>, key: &str) -> Vec<Value> {
    let runs = turns.filter(|(_, parts)| !parts.is_empty()).chunk_by(|(role, _)| *role);
    let joined = runs.into_iter().map(|(role, run)| (role, run.map(|(_, parts)| parts).concat()));
    joined.map(|(role, parts)| json!({"role": role, key: parts})).collect()
}
