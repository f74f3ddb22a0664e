//! Plays the server's side of four APIs. A request in any of them becomes one [`Question`], and an
//! [`Answer`] is written back in the same format.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use std::collections::HashMap;

use serde_json::{Value, json};

use super::history::our_id;
use crate::llm::ToolSpec;
use crate::protocol::Usage;
use crate::util::text::json::{items, word};

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

#[derive(Debug, Default)]
pub struct Question {
    pub system: String,
    pub items: Vec<Item>,
    pub tools: Vec<Tool>,
    pub stream: bool,
}

#[derive(Debug, PartialEq)]
pub enum Item {
    User(String),
    Said(String),
    Called(String),
    Result { id: String, ok: bool, output: String },
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub spec: ToolSpec,
    namespace: Option<String>,
    /// It takes plain text, which the model gives as `input`.
    freeform: bool,
}

pub struct Answer {
    pub turn: u32,
    pub text: String,
    pub calls: Vec<Call>,
    pub usage: Usage,
}

pub struct Call {
    pub id: String,
    pub tool: Tool,
    pub arguments: Value,
}

impl Format {
    pub fn at(path: &str) -> Option<Self> {
        let endings = [
            ("/chat/completions", Self::Chat),
            ("/responses", Self::Responses),
            ("/messages", Self::Anthropic),
            (":generateContent", Self::Gemini),
            (":streamGenerateContent", Self::Gemini),
        ];
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, format)| format)
    }

    pub fn read(self, body: &Value, path: &str) -> Question {
        let stream = body["stream"] == true || path.ends_with(":streamGenerateContent");
        let mut question = Question { stream, ..Question::default() };
        match self {
            Self::Chat => chat::read(body, &mut question),
            Self::Responses => responses::read(body, &mut question),
            Self::Anthropic => anthropic::read(body, &mut question),
            Self::Gemini => gemini::read(body, &mut question),
        }
        question
    }

    pub fn write(self, answer: &Answer, stream: bool) -> String {
        let named = |event: &Value| format!("event: {}\ndata: {event}\n\n", word(&event["type"]));
        match (self, stream) {
            (Self::Chat, false) => chat::whole(answer, false).to_string(),
            (Self::Chat, true) => {
                format!("data: {}\n\ndata: [DONE]\n\n", chat::whole(answer, true))
            }
            (Self::Responses, false) => responses::whole(answer).to_string(),
            (Self::Responses, true) => responses::events(answer).iter().map(named).collect(),
            (Self::Anthropic, false) => anthropic::whole(answer).to_string(),
            (Self::Anthropic, true) => anthropic::events(answer).iter().map(named).collect(),
            (Self::Gemini, false) => gemini::whole(answer).to_string(),
            (Self::Gemini, true) => format!("data: {}\n\n", gemini::whole(answer)),
        }
    }

    /// Says nothing, and keeps a client waiting.
    pub fn filler(self, stream: bool) -> &'static str {
        match (self, stream) {
            (Self::Anthropic, true) => "event: ping\ndata: {\"type\": \"ping\"}\n\n",
            _ => "\n\n",
        }
    }
}

impl Question {
    /// What the agent says came of each call, by our id for it.
    pub fn results(&self) -> HashMap<&str, (bool, &str)> {
        let results = self.items.iter().filter_map(|item| match item {
            Item::Result { id, ok, output } => Some((our_id(id), (*ok, output.as_str()))),
            _ => None,
        });
        results.collect()
    }

    fn say(&mut self, role: &str, words: String) {
        match role {
            _ if words.trim().is_empty() => {}
            "assistant" | "model" => self.items.push(Item::Said(words)),
            "system" | "developer" if self.items.is_empty() => {
                self.system += &format!("{words}\n\n")
            }
            _ => self.items.push(Item::User(words)),
        }
    }

    fn called(&mut self, id: &Value) {
        self.items.push(Item::Called(word(id).to_owned()));
    }

    fn answered(&mut self, id: &Value, ok: bool, output: String) {
        self.items.push(Item::Result { id: word(id).to_owned(), ok, output });
    }
}

impl Tool {
    pub fn named(name: &str) -> Self {
        Self::new(&json!({"name": name}), &json!({"type": "object", "properties": {}}))
    }

    fn new(described: &Value, parameters: &Value) -> Self {
        let spec = ToolSpec {
            name: word(&described["name"]).to_owned(),
            description: word(&described["description"]).to_owned(),
            parameters: parameters.clone(),
        };
        Self { spec, namespace: None, freeform: false }
    }

    /// `None` for a tool with no schema, which is one that the provider would run.
    fn read(described: &Value, schema: &str) -> Option<Self> {
        described[schema].is_object().then(|| Self::new(described, &described[schema]))
    }

    pub fn full_name(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{}__{}", namespace.trim_end_matches('_'), self.spec.name),
            None => self.spec.name.clone(),
        }
    }
}

/// The text of a string or of a list of parts. Images and the like are left out.
fn text_of(content: &Value) -> String {
    let parts = items(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}
