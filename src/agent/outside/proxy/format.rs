//! Plays the server's side of four APIs. A request in any of them becomes one [`Question`], and an
//! [`Answer`] is written back in the same format.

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
            Self::Chat => read_chat(body, &mut question),
            Self::Responses => read_responses(body, &mut question),
            Self::Anthropic => read_anthropic(body, &mut question),
            Self::Gemini => read_gemini(body, &mut question),
        }
        question
    }

    pub fn write(self, answer: &Answer, stream: bool) -> String {
        let named = |event: &Value| format!("event: {}\ndata: {event}\n\n", word(&event["type"]));
        match (self, stream) {
            (Self::Chat, false) => chat_reply(answer, false).to_string(),
            (Self::Chat, true) => {
                format!("data: {}\n\ndata: [DONE]\n\n", chat_reply(answer, true))
            }
            (Self::Responses, false) => responses_reply(answer).to_string(),
            (Self::Responses, true) => responses_events(answer).iter().map(named).collect(),
            (Self::Anthropic, false) => anthropic_reply(answer).to_string(),
            (Self::Anthropic, true) => anthropic_events(answer).iter().map(named).collect(),
            (Self::Gemini, false) => gemini_reply(answer).to_string(),
            (Self::Gemini, true) => format!("data: {}\n\n", gemini_reply(answer)),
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

/// Reads a request in the format of OpenAI's chat completions.
fn read_chat(body: &Value, question: &mut Question) {
    let tools = items(&body["tools"]).iter();
    question.tools.extend(tools.filter_map(|tool| Tool::read(&tool["function"], "parameters")));
    for message in items(&body["messages"]) {
        match word(&message["role"]) {
            "tool" => {
                question.answered(&message["tool_call_id"], true, text_of(&message["content"]))
            }
            role => question.say(role, text_of(&message["content"])),
        }
        items(&message["tool_calls"]).iter().for_each(|call| question.called(&call["id"]));
    }
}

/// The reply as a completion, or as the one chunk of a stream.
fn chat_reply(answer: &Answer, chunk: bool) -> Value {
    let mut message = json!({"role": "assistant", "content": answer.text});
    let calls = answer.calls.iter().enumerate().map(|(index, call)| {
        let function =
            json!({"name": call.tool.spec.name, "arguments": call.arguments.to_string()});
        json!({"index": index, "id": call.id, "type": "function", "function": function})
    });
    if !answer.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    let finish = if answer.calls.is_empty() { "stop" } else { "tool_calls" };
    let (object, key) =
        if chunk { ("chat.completion.chunk", "delta") } else { ("chat.completion", "message") };
    json!({
        "id": format!("chatcmpl-{}", answer.turn), "object": object, "created": 0, "model": "desk",
        "choices": [{"index": 0, key: message, "finish_reason": finish}],
        "usage": usage(answer, ["prompt_tokens", "completion_tokens", "total_tokens"]),
    })
}

/// Reads a request in the format of OpenAI's responses.
fn read_responses(body: &Value, question: &mut Question) {
    question.say("system", text_of(&body["instructions"]));
    question.say("user", word(&body["input"]).to_owned());
    for described in items(&body["tools"]) {
        let inside = items(&described["tools"]).iter().filter_map(responses_tool);
        let namespace = Some(word(&described["name"]).to_owned());
        question.tools.extend(inside.map(|tool| Tool { namespace: namespace.clone(), ..tool }));
        question.tools.extend(responses_tool(described));
    }
    for item in items(&body["input"]) {
        match word(&item["type"]) {
            "function_call" | "custom_tool_call" => question.called(&item["call_id"]),
            "function_call_output" | "custom_tool_call_output" => {
                question.answered(&item["call_id"], true, text_of(&item["output"]));
            }
            "message" | "" => question.say(word(&item["role"]), text_of(&item["content"])),
            _ => {}
        }
    }
}

fn responses_tool(described: &Value) -> Option<Tool> {
    match word(&described["type"]) {
        "function" => Tool::read(described, "parameters"),
        "custom" => {
            let input =
                json!({"type": "string", "description": word(&described["format"]["definition"])});
            let schema =
                json!({"type": "object", "properties": {"input": input}, "required": ["input"]});
            Some(Tool { freeform: true, ..Tool::new(described, &schema) })
        }
        _ => None,
    }
}

fn responses_call(Call { id, tool, arguments }: &Call) -> Value {
    let mut item = json!({"id": format!("fc_{id}"), "call_id": id, "name": tool.spec.name, "status": "completed"});
    if tool.freeform {
        (item["type"], item["input"]) =
            ("custom_tool_call".into(), word(&arguments["input"]).into());
    } else {
        (item["type"], item["arguments"]) = ("function_call".into(), arguments.to_string().into());
    }
    if let Some(namespace) = &tool.namespace {
        item["namespace"] = json!(namespace);
    }
    item
}

fn responses_reply(answer: &Answer) -> Value {
    let text = (!answer.text.is_empty()).then(|| {
        let content = json!([{"type": "output_text", "text": answer.text, "annotations": []}]);
        json!({"type": "message", "id": format!("msg_{}", answer.turn), "role": "assistant", "content": content})
    });
    json!({
        "id": format!("resp_{}", answer.turn), "object": "response", "status": "completed", "model": "desk",
        "output": text.into_iter().chain(answer.calls.iter().map(responses_call)).collect::<Value>(),
        "usage": usage(answer, ["input_tokens", "output_tokens", "total_tokens"]),
    })
}

fn responses_events(answer: &Answer) -> Vec<Value> {
    let response = responses_reply(answer);
    let mut events = vec![json!({"type": "response.created", "response": {"id": response["id"]}})];
    for (index, item) in items(&response["output"]).iter().enumerate() {
        let kinds = ["response.output_item.added", "response.output_item.done"];
        events.extend(kinds.map(|kind| json!({"type": kind, "output_index": index, "item": item})));
    }
    events.push(json!({"type": "response.completed", "response": response}));
    events
}

/// Reads a request in the format of Anthropic's messages.
fn read_anthropic(body: &Value, question: &mut Question) {
    // Claude Code's first block is for Anthropic's billing. Joined to the rest, it would make the
    // provider drop the whole prompt with it.
    let system = text_of(&body["system"]);
    let lines = system.split_inclusive('\n');
    question.say(
        "system",
        lines.filter(|line| !line.starts_with("x-anthropic-billing-header:")).collect(),
    );
    question
        .tools
        .extend(items(&body["tools"]).iter().filter_map(|tool| Tool::read(tool, "input_schema")));
    for message in items(&body["messages"]) {
        let content = &message["content"];
        question.say(word(&message["role"]), text_of(content));
        for block in items(content) {
            match word(&block["type"]) {
                "tool_use" => question.called(&block["id"]),
                "tool_result" => {
                    let ok = block["is_error"] != true;
                    question.answered(&block["tool_use_id"], ok, text_of(&block["content"]));
                }
                _ => {}
            }
        }
    }
}

fn anthropic_reply(answer: &Answer) -> Value {
    let text = (!answer.text.is_empty()).then(|| json!({"type": "text", "text": answer.text}));
    let calls = answer.calls.iter().map(|call| {
        json!({"type": "tool_use", "id": call.id, "name": call.tool.spec.name, "input": call.arguments})
    });
    json!({
        "id": format!("msg_{}", answer.turn), "type": "message", "role": "assistant", "model": "desk",
        "content": text.into_iter().chain(calls).collect::<Value>(),
        "stop_reason": if answer.calls.is_empty() { "end_turn" } else { "tool_use" },
        "stop_sequence": null,
        "usage": {"input_tokens": answer.usage.input_tokens, "output_tokens": answer.usage.output_tokens},
    })
}

fn anthropic_events(answer: &Answer) -> Vec<Value> {
    let mut message = anthropic_reply(answer);
    let blocks = std::mem::replace(&mut message["content"], json!([]));
    let end = json!({"stop_reason": message["stop_reason"].take(), "stop_sequence": null});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, mut block) in items(&blocks).iter().cloned().enumerate() {
        let delta = if block["type"] == "text" {
            json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], json!(""))})
        } else {
            let input = std::mem::replace(&mut block["input"], json!({}));
            json!({"type": "input_json_delta", "partial_json": input.to_string()})
        };
        events.extend([
            json!({"type": "content_block_start", "index": index, "content_block": block}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]);
    }
    events.push(json!({"type": "message_delta", "delta": end, "usage": message["usage"]}));
    events.push(json!({"type": "message_stop"}));
    events
}

/// Reads a request in the format of Gemini's `generateContent`.
fn read_gemini(body: &Value, question: &mut Question) {
    question.say("system", text_of(&body["systemInstruction"]["parts"]));
    let declared =
        items(&body["tools"]).iter().flat_map(|tool| items(&tool["functionDeclarations"]));
    let tool = |declared| {
        Tool::read(declared, "parametersJsonSchema").or_else(|| Tool::read(declared, "parameters"))
    };
    question.tools.extend(declared.filter_map(tool));
    for content in items(&body["contents"]) {
        question.say(word(&content["role"]), text_of(&content["parts"]));
        for part in items(&content["parts"]) {
            if let Some(call) = part.get("functionCall") {
                question.called(&call["id"]);
            } else if let Some(result) = part.get("functionResponse") {
                let response = &result["response"];
                let output = response["output"].as_str().or(response["error"].as_str());
                let output = output.map_or_else(|| response.to_string(), str::to_owned);
                question.answered(&result["id"], response["error"].is_null(), output);
            }
        }
    }
}

/// The counts of tokens, under the names that a format has for them.
fn usage(Answer { usage, .. }: &Answer, [input, output, total]: [&str; 3]) -> Value {
    json!({input: usage.input_tokens, output: usage.output_tokens, total: usage.total()})
}

fn gemini_reply(answer: &Answer) -> Value {
    let has_text = !answer.text.is_empty() || answer.calls.is_empty();
    // Gemini CLI asks again after a reply with nothing in it.
    let text = if answer.text.trim().is_empty() { "(empty)" } else { &answer.text };
    let calls = answer.calls.iter().map(|call| {
        json!({"functionCall": {"id": call.id, "name": call.tool.spec.name, "args": call.arguments}})
    });
    let parts: Value = has_text.then(|| json!({"text": text})).into_iter().chain(calls).collect();
    json!({
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage(answer, ["promptTokenCount", "candidatesTokenCount", "totalTokenCount"]),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_billing_block_is_no_part_of_the_prompt() {
        let blocks = ["x-anthropic-billing-header: cc_version=2; cch=1;", "Be brief.", "Be right."];
        let body = json!({"system": blocks.map(|text| json!({"type": "text", "text": text}))});
        assert_eq!(Format::Anthropic.read(&body, "").system, "Be brief.\nBe right.\n\n");
    }
}
