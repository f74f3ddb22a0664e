//! Writes requests and reads replies in the format of OpenAI's Responses API.
//!
//! The server is asked to store nothing, so reasoning travels with each request, encrypted.

use serde_json::{Value, json};

use super::{
    Dialect, argument_text, check_room, not_blank, result_text, sendable_arguments, sendable_name,
};
use crate::llm::failure::Failure;
use crate::llm::json::{append, set, sum};
use crate::llm::{Draft, DraftCall, Finish, Message, Reply, Request};
use crate::util::text::json::{items, word};

pub fn body(model: &str, request: &Request<'_>, dialect: Dialect) -> Value {
    let binding = dialect.binding(model).value();
    let input = request.messages.iter().flat_map(|message| match message {
        Message::User(text) => vec![json!({"role": "user", "content": not_blank(text)})],
        Message::Assistant(reply) => assistant(reply, reply.binding == binding),
        Message::ToolResults(results) => Vec::from_iter(results.iter().map(|result| {
            json!({"type": "function_call_output", "call_id": result.id, "output": result_text(result)})
        })),
    });
    let input: Value = input.collect();
    let mut body = json!({"model": model, "stream": true, "store": false, "input": input});
    if dialect.encrypted_reasoning {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !request.system.trim().is_empty() {
        body["instructions"] = request.system.into();
    }
    if !request.tools.is_empty() {
        // A tool is strict unless it says otherwise, which would make every argument required.
        let tools = request.tools.iter().map(|tool| {
            json!({
                "type": "function", "name": tool.name, "description": tool.description,
                "parameters": tool.parameters, "strict": false,
            })
        });
        body["tools"] = tools.collect();
    }
    body
}

/// An item's id ties it to the reasoning before it, so ids and reasoning go back together or not at
/// all. The server cannot look up reasoning that it did not store, so that needs its content.
fn assistant(reply: &Reply, is_bound: bool) -> Vec<Value> {
    let plain = [json!({"type": "message", "content": reply.text})];
    let layout = if reply.echo.is_array() { items(&reply.echo) } else { &plain };
    let mut reasoning = layout.iter().filter(|item| is_reasoning(item)).peekable();
    let reasons = is_bound
        && reasoning.peek().is_some()
        && reasoning.all(|item| !word(&item["encrypted_content"]).is_empty());
    let mut calls = reply.calls.iter().map(|call| {
        json!({
            "type": "function_call", "call_id": call.id, "name": sendable_name(&call.name),
            "arguments": sendable_arguments(call).to_string(),
        })
    });
    let mut sent = Vec::new();
    for item in layout {
        let (text, has_id) = (text_of(item), reasons && item["id"].is_string());
        let mut again = match word(&item["type"]) {
            "reasoning" if reasons => json!({
                "type": "reasoning", "summary": items(&item["summary"]),
                "encrypted_content": item["encrypted_content"],
            }),
            "message" if has_id => json!({
                "type": "message", "role": "assistant", "status": "completed",
                "content": [{"type": "output_text", "text": not_blank(&text), "annotations": []}],
            }),
            "message" if !text.trim().is_empty() => json!({"role": "assistant", "content": text}),
            "function_call" => calls.next().unwrap_or_default(),
            _ => continue,
        };
        if has_id {
            set(&mut again, "id", item["id"].clone());
        }
        if item["phase"].is_string() {
            set(&mut again, "phase", item["phase"].clone());
        }
        sent.push(again);
    }
    // A cut reply may end in reasoning, which the server refuses without the item that it led to.
    while sent.pop_if(|item| is_reasoning(item)).is_some() {}
    sent.extend(calls);
    if sent.is_empty() {
        sent.push(json!({"role": "assistant", "content": not_blank(&reply.text)}));
    }
    sent
}

fn is_reasoning(item: &Value) -> bool {
    item["type"] == "reasoning"
}

fn text_of(message: &Value) -> String {
    let parts = items(&message["content"]).iter();
    let parts = parts.flat_map(|part| [word(&part["text"]), word(&part["refusal"])]);
    parts.chain([word(&message["content"])]).collect()
}

/// The items of a reply so far, each with its place in the output.
#[derive(Default)]
pub struct Output(Vec<(Option<u64>, Value)>);

impl Output {
    pub fn read(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let (index, piece) = (event["output_index"].as_u64(), word(&event["delta"]));
        match word(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => draft.text.push_str(piece),
            "response.output_item.added" | "response.output_item.done" => {
                self.put(index, &event["item"])?;
            }
            "response.function_call_arguments.delta" => {
                if let Some((_, call)) = self.0.iter_mut().rfind(|(place, _)| *place == index) {
                    append(call, "arguments", piece);
                }
            }
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                self.end(&event["response"], kind.trim_start_matches("response."), draft)?;
            }
            _ if event["output"].is_array() => self.end(event, word(&event["status"]), draft)?,
            _ => {}
        }
        Ok(())
    }

    /// An item comes once when it starts, and again when it is whole.
    fn put(&mut self, index: Option<u64>, item: &Value) -> Result<(), Failure> {
        let is_same = |place: Option<u64>, known: &Value| {
            place == index
                && (index.is_some()
                    || ["type", "id", "call_id"].iter().all(|key| known[key] == item[key]))
        };
        if let Some((_, known)) = self.0.iter_mut().rfind(|(place, known)| is_same(*place, known)) {
            known.clone_from(item);
            return Ok(());
        }
        check_room(&self.0)?;
        self.0.push((index, item.clone()));
        Ok(())
    }

    fn end(&mut self, response: &Value, status: &str, draft: &mut Draft) -> Result<(), Failure> {
        if status == "failed" {
            // The rest of the response repeats the prompt, whose words must not classify the error.
            return Err(Failure::reported(None, &json!({"error": response["error"]}).to_string()));
        }
        // Some servers repeat the whole output at the end, and some leave it empty.
        if !items(&response["output"]).is_empty() {
            self.0.clear();
            for (index, item) in (0..).zip(items(&response["output"])) {
                self.put(Some(index), item)?;
            }
        }
        let output = Vec::from_iter(self.0.drain(..).map(|(_, item)| item));
        let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
        if draft.text.is_empty() {
            draft.text.extend(of_type("message").map(text_of));
        }
        draft.calls.extend(of_type("function_call").map(|call| DraftCall {
            id: word(&call["call_id"]).to_owned(),
            name: word(&call["name"]).to_owned(),
            arguments: argument_text(&call["arguments"]),
            ..DraftCall::default()
        }));
        let mut parts = of_type("message").flat_map(|message| items(&message["content"]));
        let declined = parts.any(|part| part["type"] == "refusal")
            || response["incomplete_details"]["reason"] == "content_filter";
        draft.finish = Some(match status {
            _ if declined => Finish::Refusal,
            "incomplete" => Finish::Length,
            _ => Finish::Stop,
        });
        let usage = &response["usage"];
        draft.count(sum(usage, &["input_tokens"]), sum(usage, &["output_tokens"]));
        draft.echo = output.into();
        draft.close();
        Ok(())
    }
}
