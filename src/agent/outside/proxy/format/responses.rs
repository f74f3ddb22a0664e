//! Reads requests and writes replies in the format of OpenAI's responses.

use serde_json::{Value, json};

use super::{Answer, Call, Question, Tool, text_of};
use crate::util::text::json::{items, word};

pub fn read(body: &Value, question: &mut Question) {
    question.say("system", text_of(&body["instructions"]));
    question.say("user", word(&body["input"]).to_owned());
    for described in items(&body["tools"]) {
        let inside = items(&described["tools"]).iter().filter_map(tool);
        let namespace = Some(word(&described["name"]).to_owned());
        question.tools.extend(inside.map(|tool| Tool { namespace: namespace.clone(), ..tool }));
        question.tools.extend(tool(described));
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

fn tool(described: &Value) -> Option<Tool> {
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

fn call(Call { id, tool, arguments }: &Call) -> Value {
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

pub fn whole(answer: &Answer) -> Value {
    let text = (!answer.text.is_empty()).then(|| {
        let content = json!([{"type": "output_text", "text": answer.text, "annotations": []}]);
        json!({"type": "message", "id": format!("msg_{}", answer.turn), "role": "assistant", "content": content})
    });
    json!({
        "id": format!("resp_{}", answer.turn), "object": "response", "status": "completed", "model": "desk",
        "output": text.into_iter().chain(answer.calls.iter().map(call)).collect::<Value>(),
        "usage": {
            "input_tokens": answer.usage.input_tokens,
            "output_tokens": answer.usage.output_tokens,
            "total_tokens": answer.usage.total(),
        },
    })
}

pub fn events(answer: &Answer) -> Vec<Value> {
    let response = whole(answer);
    let mut events = vec![json!({"type": "response.created", "response": {"id": response["id"]}})];
    for (index, item) in items(&response["output"]).iter().enumerate() {
        let kinds = ["response.output_item.added", "response.output_item.done"];
        events.extend(kinds.map(|kind| json!({"type": kind, "output_index": index, "item": item})));
    }
    events.push(json!({"type": "response.completed", "response": response}));
    events
}
