//! Writes requests and reads replies in the format of Anthropic's messages.

use serde_json::{Value, json};

use super::{
    Binding, Dialect, alternate, argument_text, check_room, not_blank, sendable_arguments,
    sendable_name,
};
use crate::llm::failure::{Failure, Kind};
use crate::llm::json::{append_all, set, sum};
use crate::llm::{Draft, DraftCall, Finish, Message, Reply, Request, ToolResult};
use crate::util::text::json::{items, word};

pub fn body(model: &str, request: &Request<'_>, dialect: Dialect) -> Value {
    let mut messages = alternate(turns(model, request, dialect).0.into_iter(), "content");
    // The last mark caches this request. The one before finds the previous request's entry, even
    // beyond the few blocks that the server looks back.
    for message in messages.iter_mut().rev().filter(|message| message["role"] == "user").take(2) {
        mark_for_cache(&mut message["content"]);
    }
    let mut body = json!({
        "model": model, "stream": true, "max_tokens": dialect.max_tokens, "messages": messages,
    });
    if !request.system.trim().is_empty() {
        body["system"] = json!([text_block(request.system)]);
        mark_for_cache(&mut body["system"]);
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            json!({
                "name": tool.name, "description": tool.description, "input_schema": tool.parameters,
            })
        });
        body["tools"] = tools.collect();
    }
    body
}

type Turn = (&'static str, Vec<Value>);

/// The turns to send, and the digest of the request up to their end.
///
/// A signature covers the model, the prompt, the tools and all that came before its thinking. So a
/// reply goes without its thinking once any of those has changed, as they do by compacting.
fn turns(model: &str, request: &Request<'_>, dialect: Dialect) -> (Vec<Turn>, Binding) {
    let mut before = dialect.binding(model).and((request.system, json!(request.tools)));
    let mut turns = Vec::new();
    for message in request.messages {
        let turn = match message {
            Message::User(text) => ("user", vec![text_block(not_blank(text))]),
            Message::Assistant(reply) => {
                let mut blocks = assistant(reply);
                if before.clone().and(&blocks).value() != reply.binding {
                    blocks.retain(|block| !is_thinking(block));
                }
                ("assistant", blocks)
            }
            Message::ToolResults(results) => ("user", results.iter().map(result).collect()),
        };
        before = before.and(&turn);
        turns.push(turn);
    }
    (turns, before)
}

pub fn binding(model: &str, request: &Request<'_>, reply: &Reply, dialect: Dialect) -> u64 {
    turns(model, request, dialect).1.and(assistant(reply)).value()
}

fn is_thinking(block: &Value) -> bool {
    word(&block["type"]).ends_with("thinking")
}

fn mark_for_cache(blocks: &mut Value) {
    if let Some(last) = blocks.as_array_mut().and_then(|blocks| blocks.last_mut()) {
        set(last, "cache_control", json!({"type": "ephemeral"}));
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Thinking must come back unchanged and in its place, so a reply that has any keeps its layout.
fn assistant(reply: &Reply) -> Vec<Value> {
    let mut calls = reply.calls.iter().map(|call| {
        let (name, input) = (sendable_name(&call.name), sendable_arguments(call));
        json!({"type": "tool_use", "id": call.id, "name": name, "input": input})
    });
    let plain = [text_block(&reply.text)];
    let layout = if reply.echo.is_null() { &plain } else { items(&reply.echo) };
    let mut blocks: Vec<Value> = layout
        .iter()
        .filter_map(|block| match word(&block["type"]) {
            "tool_use" => calls.next(),
            "text" if word(&block["text"]).trim().is_empty() => None,
            "text" => Some(text_block(word(&block["text"]))),
            // A cut reply leaves its thinking unsigned, and the server refuses that.
            "thinking" if word(&block["signature"]).is_empty() => None,
            _ => Some(block.clone()),
        })
        .collect();
    blocks.extend(calls);
    if reply.calls.is_empty() && reply.text.trim().is_empty() {
        blocks.push(text_block(not_blank("")));
    }
    blocks
}

fn result(result: &ToolResult) -> Value {
    json!({
        "type": "tool_result", "tool_use_id": result.id,
        "content": not_blank(&result.output), "is_error": !result.ok,
    })
}

/// The content blocks of a reply so far.
#[derive(Default)]
pub struct Blocks(Vec<Block>);

struct Block {
    index: Option<u64>,
    value: Value,
    /// For a call: arguments that arrived in pieces, which replace those that it started with.
    streamed: String,
}

impl Blocks {
    pub fn read(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let index = event["index"].as_u64();
        match word(&event["type"]) {
            "message_start" => self.message(&event["message"], draft)?,
            "content_block_start" => self.start(index, &event["content_block"], draft)?,
            "content_block_delta" => self.delta(index, &event["delta"], draft)?,
            "message_delta" => {
                count(&event["usage"], draft);
                draft.finish = finish(&event["delta"]).or(draft.finish);
            }
            "message_stop" => draft.close(),
            _ if event["content"].is_array() => {
                self.message(event, draft)?;
                draft.finish = finish(event);
                draft.close();
            }
            _ => {}
        }
        if draft.finish.is_some() {
            self.hand_over(draft);
        }
        Ok(())
    }

    fn message(&mut self, message: &Value, draft: &mut Draft) -> Result<(), Failure> {
        count(&message["usage"], draft);
        items(&message["content"]).iter().try_for_each(|block| self.start(None, block, draft))
    }

    fn start(
        &mut self,
        index: Option<u64>,
        value: &Value,
        draft: &mut Draft,
    ) -> Result<(), Failure> {
        check_room(&self.0)?;
        check_room(&draft.calls)?;
        if value["type"] == "text" {
            draft.text.push_str(word(&value["text"]));
        }
        self.0.push(Block { index, value: value.clone(), streamed: String::new() });
        Ok(())
    }

    fn delta(
        &mut self,
        index: Option<u64>,
        delta: &Value,
        draft: &mut Draft,
    ) -> Result<(), Failure> {
        draft.text.push_str(word(&delta["text"]));
        let arguments = argument_text(&delta["partial_json"]);
        match self.0.iter_mut().rfind(|block| index.is_none() || block.index == index) {
            Some(block) => {
                block.streamed.push_str(&arguments);
                append_all(&mut block.value, delta, &["text", "thinking", "signature"]);
            }
            None if arguments.is_empty() => {}
            None => return Err(Failure::new(Kind::Passing, "arguments came for no known call")),
        }
        Ok(())
    }

    fn hand_over(&mut self, draft: &mut Draft) {
        // A reply that was not streamed holds as much of its last call as would parse.
        let mended = draft.finish == Some(Finish::Length)
            && self.0.last().is_some_and(|block| {
                block.value["type"] == "tool_use" && block.streamed.is_empty()
            });
        let mut layout = Vec::new();
        for Block { value, streamed, .. } in self.0.drain(..) {
            match word(&value["type"]) {
                "tool_use" => {
                    draft.calls.push(call(&value, streamed));
                    layout.push(json!({"type": "tool_use"}));
                }
                "text" | "thinking" | "redacted_thinking" => layout.push(value),
                _ => {}
            }
        }
        if let Some(last) = draft.calls.last_mut().filter(|_| mended) {
            last.fault = Some("the reply was cut off inside the call".to_owned());
        }
        if layout.iter().any(is_thinking) {
            draft.echo = layout.into();
        }
    }
}

fn call(block: &Value, streamed: String) -> DraftCall {
    // A streamed call starts with `{}`, which must not pass for its arguments if it is cut there.
    let given = streamed.is_empty() && block["input"] != json!({});
    DraftCall {
        id: word(&block["id"]).to_owned(),
        name: word(&block["name"]).to_owned(),
        arguments: if given { argument_text(&block["input"]) } else { streamed },
        ..DraftCall::default()
    }
}

fn count(usage: &Value, draft: &mut Draft) {
    let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
    draft.count(sum(usage, &input), sum(usage, &["output_tokens"]));
}

fn finish(message: &Value) -> Option<Finish> {
    Some(match message["stop_reason"].as_str()? {
        "max_tokens" | "model_context_window_exceeded" => Finish::Length,
        "refusal" => Finish::Refusal,
        _ => Finish::Stop,
    })
}
