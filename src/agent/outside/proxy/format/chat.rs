//! Reads requests and writes replies in the format of OpenAI's chat completions.

use serde_json::{Value, json};

use super::{Answer, Question, Tool, text_of};
use crate::util::text::json::{items, word};

pub fn read(body: &Value, question: &mut Question) {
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
pub fn whole(answer: &Answer, chunk: bool) -> Value {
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
        "usage": {
            "prompt_tokens": answer.usage.input_tokens,
            "completion_tokens": answer.usage.output_tokens,
            "total_tokens": answer.usage.total(),
        },
    })
}
