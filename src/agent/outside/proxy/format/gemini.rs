//! Reads requests and writes replies in the format of Gemini's `generateContent`.

use serde_json::{Value, json};

use super::{Answer, Question, Tool, text_of};
use crate::util::text::json::{items, word};

pub fn read(body: &Value, question: &mut Question) {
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

pub fn whole(answer: &Answer) -> Value {
    let has_text = !answer.text.is_empty() || answer.calls.is_empty();
    // Gemini CLI asks again after a reply with nothing in it.
    let text = if answer.text.trim().is_empty() { "(empty)" } else { &answer.text };
    let calls = answer.calls.iter().map(|call| {
        json!({"functionCall": {"id": call.id, "name": call.tool.spec.name, "args": call.arguments}})
    });
    let parts: Value = has_text.then(|| json!({"text": text})).into_iter().chain(calls).collect();
    json!({
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": answer.usage.input_tokens,
            "candidatesTokenCount": answer.usage.output_tokens,
            "totalTokenCount": answer.usage.total(),
        },
    })
}
