//! Chooses among the three wire formats. Each writes a request as JSON, and reads events into a
//! draft.

mod anthropic;
mod chat;
mod gemini;

use itertools::Itertools;
use serde_json::{Value, json};

use super::failure::{Failure, Kind};
use super::json::Json;
use super::remote::{DONE, Payload, starts_as_json};
use super::{Draft, Observer, Progress, Request, ToolCall, ToolSpec, tell};
use crate::util::text::json::word;

/// Bounds the work of matching each piece of a stream to its call or block.
const MAX_PARTS: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Chat,
    Anthropic,
    Gemini,
}

impl Format {
    pub fn body(self, model: &str, request: &Request<'_>, dialect: Dialect) -> Value {
        match self {
            Self::Chat => chat::body(model, request, dialect),
            Self::Anthropic => anthropic::body(model, request, dialect),
            Self::Gemini => gemini::body(request),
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
}

impl Default for Dialect {
    fn default() -> Self {
        Self { stream_options: true, max_tokens: 32_000 }
    }
}

impl Dialect {
    /// Gives way to a server's complaint. True if the next request will differ.
    pub fn learn(&mut self, complaint: &str) -> bool {
        if complaint.contains("stream_options") && std::mem::take(&mut self.stream_options) {
            return true;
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
}

impl<'a> Reader<'a> {
    pub fn new(format: Format, tools: &'a [ToolSpec]) -> Self {
        let (draft, blocks) = Default::default();
        Self { draft, format, deltas: chat::Deltas::new(tools), blocks }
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
