//! Writes requests and reads replies as OpenAI's chat completions, which many servers speak.
//!
//! A streamed call has an `index`, and an `id` and a name in its first piece. Real servers leave any
//! of them out, repeat them in every piece, or give all calls the same, which [`Deltas`] sorts out.

use serde_json::{Value, json};

use super::{
    Dialect, argument_text, check_room, is_error, not_blank, result_text, sendable_arguments,
    sendable_name,
};
use crate::llm::failure::{Failure, Kind};
use crate::llm::json::{append, append_all, set, sum};
use crate::llm::{
    Draft, DraftCall, Finish, Message, Reply, Request, ToolCall, ToolResult, ToolSpec,
};
use crate::util::text::json::{items, word};

pub fn body(model: &str, request: &Request<'_>, dialect: Dialect) -> Value {
    let mut body = json!({"model": model, "stream": true, "messages": messages(request, dialect)});
    if dialect.stream_options {
        body["stream_options"] = json!({"include_usage": true});
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| json!({"type": "function", "function": tool}));
        body["tools"] = tools.collect();
    }
    body
}

fn messages(request: &Request<'_>, dialect: Dialect) -> Vec<Value> {
    let mut messages = Vec::new();
    if !request.system.trim().is_empty() {
        messages.push(json!({"role": "system", "content": request.system}));
    }
    for message in request.messages {
        match message {
            Message::User(text) => match messages.last_mut() {
                // Many chat templates raise an error unless roles alternate.
                Some(last) if last["role"] == "user" => {
                    append(last, "content", &format!("\n\n{text}"));
                }
                _ => messages.push(json!({"role": "user", "content": not_blank(text)})),
            },
            Message::Assistant(reply) => messages.push(assistant(reply, dialect)),
            Message::ToolResults(results) => messages.extend(results.iter().map(result)),
        }
    }
    messages
}

/// With tools, DeepSeek wants the reasoning of every earlier reply, even of one that made no call.
fn assistant(reply: &Reply, dialect: Dialect) -> Value {
    let mut message = reply.echo.clone();
    set(&mut message, "role", "assistant".into());
    if dialect.always_reasoned {
        message["reasoning_content"] = not_blank(word(&message["reasoning_content"])).into();
    }
    if reply.calls.is_empty() {
        message["content"] = not_blank(&reply.text).into();
    } else {
        message["content"] = json!(Some(&reply.text).filter(|text| !text.trim().is_empty()));
        message["tool_calls"] = reply.calls.iter().map(call).collect();
    }
    message
}

fn call(call: &ToolCall) -> Value {
    let mut sent = json!({"id": call.id, "type": "function", "function": {
        "name": sendable_name(&call.name), "arguments": sendable_arguments(call).to_string(),
    }});
    if !call.signature.is_null() {
        sent["extra_content"] = call.signature.clone();
    }
    sent
}

fn result(result: &ToolResult) -> Value {
    json!({"role": "tool", "tool_call_id": result.id, "content": result_text(result)})
}

fn read_content(message: &Value, draft: &mut Draft) {
    let parts = items(&message["content"]).iter().filter(|part| part["type"] == "text");
    draft.text.extend(parts.map(|part| word(&part["text"])));
    draft.text.push_str(word(&message["content"]));
    draft.text.push_str(word(&message["refusal"]));
}

/// Reasoning is no part of the text, but thinking models want it back.
fn keep_reasoning(message: &Value, echo: &mut Value) {
    append_all(echo, message, &["reasoning_content", "reasoning"]);
    if message["extra_content"].is_object() {
        set(echo, "extra_content", message["extra_content"].clone());
    }
    for detail in items(&message["reasoning_details"]) {
        match echo.get_mut("reasoning_details") {
            Some(Value::Array(details)) => add_detail(details, detail),
            _ => set(echo, "reasoning_details", json!([detail])),
        }
    }
}

/// A signature covers a whole block of reasoning, so its streamed pieces are joined again.
fn add_detail(details: &mut Vec<Value>, detail: &Value) {
    let continues = |last: &&mut Value| {
        detail["data"].is_null() && ["type", "index"].iter().all(|key| last[key] == detail[key])
    };
    let Some(last) = details.last_mut().filter(continues) else {
        return details.push(detail.clone());
    };
    append_all(last, detail, &["text", "summary", "signature"]);
}

pub struct Deltas<'a> {
    tools: &'a [ToolSpec],
    /// One for each call so far.
    scans: Vec<Scan>,
    /// Whether a piece of a refusal has arrived.
    declined: bool,
}

/// How far a call's arguments have come, kept up piece by piece to stay linear.
#[derive(Default)]
struct Scan {
    depth: usize,
    in_string: bool,
    escaped: bool,
    closed: bool,
    /// The name came again after the arguments closed: a mere repeat, unless arguments follow.
    named_again: bool,
}

impl Scan {
    fn advance(&mut self, piece: &str) {
        for byte in piece.bytes() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                b'{' if !self.in_string => self.depth += 1,
                b'}' if !self.in_string => {
                    self.depth = self.depth.saturating_sub(1);
                    self.closed |= self.depth == 0;
                }
                _ => {}
            }
        }
    }
}

impl<'a> Deltas<'a> {
    pub fn new(tools: &'a [ToolSpec]) -> Self {
        Self { tools, scans: Vec::new(), declined: false }
    }

    pub fn read(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let usage = &event["usage"];
        draft.count(sum(usage, &["prompt_tokens"]), sum(usage, &["completion_tokens"]));
        let choice = &event["choices"][0];
        if is_error(&choice["error"]) {
            return Err(Failure::reported(None, &choice.to_string()));
        }
        let (delta, message) = (&choice["delta"], &choice["message"]);
        read_content(delta, draft);
        for call in items(&delta["tool_calls"]) {
            self.add(call, false, &mut draft.calls)?;
        }
        // Some servers end a stream with a `message` too, which repeats it or holds what it lacked.
        if draft.text.is_empty() {
            read_content(message, draft);
        }
        let reasoned = if draft.echo.is_null() && delta.is_null() { message } else { delta };
        keep_reasoning(reasoned, &mut draft.echo);
        if draft.calls.is_empty() {
            for call in items(&message["tool_calls"]) {
                self.add(call, true, &mut draft.calls)?;
            }
        }
        self.declined |= [delta, message].iter().any(|part| !word(&part["refusal"]).is_empty());
        let whole = message.is_object() && delta.is_null();
        let finish = match word(&choice["finish_reason"]).to_ascii_lowercase().as_str() {
            "" if !whole => return Ok(()),
            reason @ ("error" | "abort" | "network_error" | "insufficient_system_resource") => {
                let message = format!("the reply ended with `{reason}`");
                return Err(Failure::new(Kind::Passing, message));
            }
            _ if self.declined => Finish::Refusal,
            "content_filter" | "refusal" => Finish::Refusal,
            "length" | "max_tokens" | "model_length" => Finish::Length,
            _ => Finish::Stop,
        };
        if matches!(draft.finish, None | Some(Finish::Stop)) {
            draft.finish = Some(finish);
        }
        Ok(())
    }

    /// `whole` says that `delta` is a call of its own, as in a reply that was not streamed.
    fn add(
        &mut self,
        delta: &Value,
        whole: bool,
        calls: &mut Vec<DraftCall>,
    ) -> Result<(), Failure> {
        let function = if delta["function"].is_object() { &delta["function"] } else { delta };
        let mut piece = DraftCall {
            index: delta["index"].as_u64(),
            id: word(&delta["id"]).to_owned(),
            name: word(&function["name"]).to_owned(),
            arguments: argument_text(&function["arguments"]),
            signature: delta["extra_content"].clone(),
            fault: None,
        };
        let at = nearest(&piece, calls).filter(|_| !whole);
        if let Some((call, scan)) = at.and_then(|at| calls.get_mut(at).zip(self.scans.get_mut(at)))
        {
            if !starts_another(&piece, call, scan, self.tools) {
                scan.named_again |= scan.closed && !piece.name.is_empty();
                scan.advance(&piece.arguments);
                extend(call, piece, self.tools);
                return Ok(());
            }
            if piece.name.is_empty() && scan.named_again {
                piece.name.clone_from(&call.name);
            }
        }
        if piece.id.is_empty() && piece.name.is_empty() && piece.arguments.is_empty() {
            return Ok(());
        }
        check_room(calls)?;
        let mut scan = Scan::default();
        scan.advance(&piece.arguments);
        self.scans.push(scan);
        calls.push(piece);
        Ok(())
    }
}

/// The call that `piece` belongs to if it belongs to any.
fn nearest(piece: &DraftCall, calls: &[DraftCall]) -> Option<usize> {
    let in_place = |call: &DraftCall| {
        piece.index.is_none() || call.index.is_none() || call.index == piece.index
    };
    let by_id = |call: &DraftCall| in_place(call) && !piece.id.is_empty() && call.id == piece.id;
    calls.iter().rposition(by_id).or_else(|| calls.iter().rposition(in_place))
}

fn starts_another(piece: &DraftCall, call: &DraftCall, scan: &Scan, tools: &[ToolSpec]) -> bool {
    let reopens = scan.closed && piece.arguments.trim_start().starts_with('{');
    let other_id = !piece.id.is_empty() && !call.id.is_empty() && piece.id != call.id;
    match (piece.name.as_str(), call.name.as_str()) {
        ("", _) => reopens && (scan.named_again || other_id),
        (_, "") => other_id,
        (new, old) if new == old => other_id || reopens,
        _ => other_id || !continues_name(call, &piece.name, tools),
    }
}

fn continues_name(call: &DraftCall, more: &str, tools: &[ToolSpec]) -> bool {
    let fits = |tool: &ToolSpec| {
        tool.name.strip_prefix(&call.name).is_some_and(|rest| rest.starts_with(more))
    };
    call.arguments.is_empty() && tools.iter().any(fits)
}

fn extend(call: &mut DraftCall, piece: DraftCall, tools: &[ToolSpec]) {
    if call.name.is_empty() || continues_name(call, &piece.name, tools) {
        call.name.push_str(&piece.name);
    }
    if call.id.is_empty() {
        call.id = piece.id;
    }
    if !piece.signature.is_null() {
        call.signature = piece.signature;
    }
    call.index = call.index.or(piece.index);
    call.arguments.push_str(&piece.arguments);
}
