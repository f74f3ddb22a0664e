//! Reads requests and writes replies in the format of Anthropic's messages.

use serde_json::{Value, json};

use super::{Answer, Question, Tool, text_of};
use crate::util::text::json::{items, word};

pub fn read(body: &Value, question: &mut Question) {
    question.say("system", text_of(&body["system"]));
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

pub fn whole(answer: &Answer) -> Value {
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

pub fn events(answer: &Answer) -> Vec<Value> {
    let mut message = whole(answer);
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
