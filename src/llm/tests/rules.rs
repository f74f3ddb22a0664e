//! What the real services refuse with a 400, as their makers and users report it. Every test's
//! server applies these rules before it plays an answer.

use serde_json::Value;

use super::Seen;
use crate::util::text::json::{items, word};

/// A key that belongs to several of Anthropic's workspaces.
pub const SHARED_KEY: &str = "dummy-key-for-several-workspaces";
pub const UNBOUND: &str =
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";

pub fn refusal(request: &Seen, earlier: &[Seen]) -> Option<&'static str> {
    match request.head.split(' ').nth(1)? {
        path if path.ends_with("/chat/completions") => chat(&request.body),
        path if path.ends_with("/responses") => responses(&request.body),
        path if path.ends_with("/messages") => anthropic(request, earlier),
        _ => gemini(&request.body),
    }
}

fn chat(body: &Value) -> Option<&'static str> {
    let model = word(&body["model"]);
    let is_bare = |message: &Value| {
        message["role"] == "assistant" && word(&message["reasoning_content"]).is_empty()
    };
    body.get("tools")?;
    if model.starts_with("gpt-5.6") {
        return Some("Function tools with reasoning_effort are not supported. Use /v1/responses.");
    }
    (model.starts_with("deepseek") && items(&body["messages"]).iter().any(is_bare))
        .then_some("The `reasoning_content` in the thinking mode must be passed back to the API.")
}

fn responses(body: &Value) -> Option<&'static str> {
    if word(&body["model"]).starts_with("gpt-4") && body["include"].is_array() {
        return Some("Encrypted content is not supported with this model.");
    }
    if body["reasoning"]["effort"] == "none" {
        return Some("Unsupported value: 'none' is not supported with this model.");
    }
    let input = items(&body["input"]);
    let follows_reasoning = |at: usize| input[..at].iter().any(|item| item["type"] == "reasoning");
    input.iter().enumerate().find_map(|(at, item)| match word(&item["type"]) {
        "reasoning" if body["store"] == false && item["encrypted_content"].is_null() => {
            Some("Item not found. Items are not persisted when `store` is set to false.")
        }
        "reasoning" if input.get(at + 1).is_none_or(|next| next["id"].is_null()) => {
            Some("Item of type 'reasoning' was provided without its required following item.")
        }
        "function_call" | "message" if item["id"].is_string() && !follows_reasoning(at) => {
            Some("Item was provided without its required 'reasoning' item.")
        }
        _ => None,
    })
}

fn anthropic(request: &Seen, earlier: &[Seen]) -> Option<&'static str> {
    if request.head.contains(SHARED_KEY) && !request.head.contains("anthropic-workspace-id: ") {
        return Some(
            "anthropic-workspace-id is required when authenticating with an identity-linked API key.",
        );
    }
    // Thinking is good only after the very request that it answered. Marks for the cache may move.
    let prefix = |body: &Value, length: usize| {
        let messages = items(&body["messages"]).iter().take(length);
        let blocks = messages.flat_map(|message| items(&message["content"])).cloned();
        let unmarked = blocks.map(|mut block| {
            block["cache_control"] = Value::Null;
            block
        });
        Vec::from_iter(unmarked.chain(["model", "system", "tools"].map(|key| body[key].clone())))
    };
    let was_asked =
        |at| earlier.iter().any(|seen| prefix(&seen.body, usize::MAX) == prefix(&request.body, at));
    let thinks = |message: &Value| {
        items(&message["content"]).iter().any(|block| word(&block["type"]).ends_with("thinking"))
    };
    let mut messages = items(&request.body["messages"]).iter().enumerate();
    messages.any(|(at, message)| thinks(message) && !was_asked(at)).then_some(UNBOUND)
}

fn gemini(body: &Value) -> Option<&'static str> {
    let has =
        |turn: &Value, key: &str| items(&turn["parts"]).iter().any(|part| part.get(key).is_some());
    let is_mixed = |turn: &Value| has(turn, "functionResponse") && has(turn, "text");
    items(&body["contents"])
        .iter()
        .any(is_mixed)
        .then_some("Requests ending with a model turn are not supported.")
}
