//! Writes requests and reads replies in the format of Gemini's `generateContent`.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{alternate, argument_text, check_room, not_blank, sendable_arguments, sendable_name};
use crate::llm::failure::{Failure, Kind};
use crate::llm::json::sum;
use crate::llm::{
    Draft, DraftCall, Finish, Message, Reply, Request, ToolCall, ToolResult, ToolSpec,
};
use crate::util::text::json::{items, word};

/// The value that Google documents for a call in the history that the model did not sign.
pub const UNSIGNED: &str = "skip_thought_signature_validator";

/// Stands for the role of function responses while turns are joined. They are the user's, but the
/// server refuses a turn that holds both them and text.
const RESULTS: &str = "results";

pub fn body(request: &Request<'_>) -> Value {
    let mut given_ids = HashMap::new();
    let turns = request.messages.iter().map(|message| match message {
        Message::User(text) => ("user", vec![json!({"text": not_blank(text)})]),
        Message::Assistant(reply) => {
            given_ids = reply.calls.iter().map(|call| (&call.id, call.given_id.as_str())).collect();
            ("model", model(reply))
        }
        Message::ToolResults(results) => {
            let part =
                |outcome: &ToolResult| result(outcome, given_ids.get(&outcome.id).unwrap_or(&""));
            (RESULTS, results.iter().map(part).collect())
        }
    });
    let mut contents = alternate(turns, "parts");
    for turn in contents.iter_mut().filter(|turn| turn["role"] == RESULTS) {
        turn["role"] = "user".into();
    }
    let mut body = json!({"contents": contents});
    if !request.system.trim().is_empty() {
        body["systemInstruction"] = json!({"parts": [{"text": request.system}]});
    }
    if !request.tools.is_empty() {
        let declarations: Value = request.tools.iter().map(declaration).collect();
        body["tools"] = json!([{"functionDeclarations": declarations}]);
    }
    body
}

/// `parameters` takes only a subset of OpenAPI, while `parametersJsonSchema` takes JSON Schema.
fn declaration(tool: &ToolSpec) -> Value {
    let mut schema = tool.parameters.clone();
    if let Some(fields) = schema.as_object_mut() {
        fields.remove("$schema");
    }
    json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": schema})
}

fn model(reply: &Reply) -> Vec<Value> {
    let mut parts = Vec::new();
    if !reply.text.trim().is_empty() || reply.calls.is_empty() {
        parts.push(signed(json!({"text": not_blank(&reply.text)}), &reply.echo));
    }
    parts.extend(reply.calls.iter().map(call));
    parts
}

fn call(call: &ToolCall) -> Value {
    let function = json!({"name": sendable_name(&call.name), "args": sendable_arguments(call)});
    let part = json!({"functionCall": with_id(function, &call.given_id)});
    signed(part, &call.signature)
}

fn result(result: &ToolResult, given_id: &str) -> Value {
    let key = if result.ok { "output" } else { "error" };
    let response = json!({"name": sendable_name(&result.name), "response": {key: result.output}});
    json!({"functionResponse": with_id(response, given_id)})
}

/// Only ids that the server gave go back: those that give none refuse the field.
fn with_id(mut function: Value, id: &str) -> Value {
    if !id.is_empty() {
        function["id"] = id.into();
    }
    function
}

fn signed(mut part: Value, signature: &Value) -> Value {
    if !signature.is_null() {
        part["thoughtSignature"] = signature.clone();
    }
    part
}

pub fn read(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    let usage = &event["usageMetadata"];
    let output = sum(usage, &["candidatesTokenCount", "thoughtsTokenCount"]);
    draft.count(sum(usage, &["promptTokenCount"]), output);
    if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
        draft.text.push_str(&format!("The provider blocked the prompt: {reason}."));
        draft.finish = Some(Finish::Refusal);
    }
    let candidate = &event["candidates"][0];
    for part in items(&candidate["content"]["parts"]) {
        read_part(part, draft)?;
    }
    draft.finish = Some(match word(&candidate["finishReason"]) {
        "" | "FINISH_REASON_UNSPECIFIED" => return Ok(()),
        "STOP" => Finish::Stop,
        "MAX_TOKENS" | "CONTINUATION" => Finish::Length,
        "SAFETY" | "RECITATION" | "LANGUAGE" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII"
        | "ESCALATION" => Finish::Refusal,
        "PUP_LIMITED_DISABLED" => {
            let message =
                "Google has limited or disabled this account under its Prohibited Use Policy";
            return Err(Failure::new(Kind::Rejected, message));
        }
        // The server keeps such a call to itself, but the model should hear that it failed.
        reason @ ("MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL") => {
            check_room(&draft.calls)?;
            draft.calls.push(DraftCall {
                arguments: word(&candidate["finishMessage"]).to_owned(),
                signature: if draft.calls.is_empty() { UNSIGNED.into() } else { Value::Null },
                fault: Some(format!("the provider could not read the call ({reason})")),
                ..DraftCall::default()
            });
            Finish::Stop
        }
        other => {
            return Err(Failure::new(Kind::Passing, format!("the reply ended with `{other}`")));
        }
    });
    Ok(())
}

fn read_part(part: &Value, draft: &mut Draft) -> Result<(), Failure> {
    let (function, signature) = (&part["functionCall"], &part["thoughtSignature"]);
    if part["thought"] != true {
        draft.text.push_str(word(&part["text"]));
    }
    if function.is_object() {
        check_room(&draft.calls)?;
        draft.calls.push(DraftCall {
            id: word(&function["id"]).to_owned(),
            name: word(&function["name"]).to_owned(),
            arguments: argument_text(&function["args"]),
            signature: signature.clone(),
            ..DraftCall::default()
        });
    } else if !signature.is_null() {
        draft.echo = signature.clone();
    }
    Ok(())
}
