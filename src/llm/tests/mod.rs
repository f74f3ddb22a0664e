//! Tests the client against loopback servers that each test starts. This file holds the shared set-
//! up, and the tests of switching from one server to another.

mod anthropic;
mod chat;
mod endpoint;
mod gemini;
mod script;
mod server;
mod transport;

use serde_json::json;

use self::server::{Answer, Server};
use super::*;

/// What one turn showed and how it ended.
struct Turn {
    result: Result<Reply, Error>,
    requests: usize,
    texts: Vec<String>,
    retries: Vec<(Duration, String)>,
}

fn tools() -> Vec<ToolSpec> {
    let parameters = json!({"$schema": "draft", "type": "object", "additionalProperties": false});
    ["read_file", "list_files", "search"]
        .map(|name| ToolSpec {
            name: name.into(),
            description: "A tool.".into(),
            parameters: parameters.clone(),
        })
        .into()
}

/// Takes a turn, and stops it rather than sit through a wait that a server asked for.
async fn turn(model: &mut Model, messages: &[Message]) -> Turn {
    let (mut requests, mut texts, mut retries) = (0, Vec::new(), Vec::new());
    let mut watch = |progress: Progress<'_>| {
        match progress {
            Progress::Request => requests += 1,
            Progress::Text(text) => texts.push(text.to_owned()),
            Progress::Retry { wait, reason } => retries.push((wait, reason.to_owned())),
        }
        match progress {
            Progress::Retry { wait, .. } if wait.as_secs() > 0 => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    };
    let request = Request { system: "Be brief.", messages, tools: &tools() };
    let result = model.complete(&request, &mut watch).await;
    Turn { result, requests, texts, retries }
}

fn user(text: &str) -> Message {
    Message::User(text.into())
}

async fn first_turn(model: &mut Model) -> Turn {
    turn(model, &[user("Fix it.")]).await
}

async fn reply_to(provider: &str, answer: Answer) -> Reply {
    first_turn(&mut Server::start([answer]).await.model(provider)).await.result.unwrap()
}

/// A reply, and the body of the request that sends it back. Only its first call succeeds.
async fn round_trip(provider: &str, answer: Answer) -> (Reply, Value) {
    let server = Server::start([answer]).await;
    let mut model = server.model(provider);
    let reply = first_turn(&mut model).await.result.unwrap();
    let results = reply.calls.iter().enumerate().map(|(at, call)| ToolResult {
        id: call.id.clone(),
        name: call.name.clone(),
        ok: at == 0,
        output: format!("out {at}"),
    });
    let messages = [
        user("Fix it."),
        user("Please."),
        Message::Assistant(reply.clone()),
        Message::ToolResults(results.collect()),
        user("Go on."),
    ];
    turn(&mut model, &messages).await.result.unwrap();
    (reply, server.seen().pop().unwrap().body)
}

/// Each call as `name arguments`, or `name ! raw` when it is damaged.
fn calls(reply: &Reply) -> Vec<String> {
    let show = |call: &ToolCall| match &call.arguments {
        Ok(arguments) => format!("{} {arguments}", call.name),
        Err(damaged) => format!("{} ! {}", call.name, damaged.raw),
    };
    reply.calls.iter().map(show).collect()
}

fn tokens(reply: &Reply) -> (u64, u64) {
    (reply.usage.input_tokens, reply.usage.output_tokens)
}

/// A reply with reasoning and two calls: one signed and oddly named, and one with no id.
fn reasoned() -> Answer {
    let function = json!({"name": "search", "arguments": "{}"});
    let calls = json!([
        {"id": "functions.search:0", "function": function, "extra_content": {"signed": "OPAQUE"}},
        {"function": function},
    ]);
    let message =
        json!({"content": "Looking.", "reasoning_content": "OPAQUE", "tool_calls": calls});
    Answer::json(200, json!({"choices": [{"message": message}]}))
}

#[tokio::test]
async fn another_server_is_sent_nothing_that_only_the_first_understands() {
    for (provider, stand_ins) in [("openai", 0), ("anthropic", 0), ("gemini", 1)] {
        let mut model = Server::start([reasoned()]).await.model("openai");
        let mut reply = first_turn(&mut model).await.result.unwrap();
        let other = Server::start([Answer::json(400, json!({}))]).await;
        model.switch(other.model(provider), [&mut reply].into_iter());
        turn(&mut model, &[user("Fix it."), Message::Assistant(reply)]).await;
        let sent = other.seen().pop().unwrap().body.to_string();
        assert!(sent.contains("Looking.") && !sent.contains("OPAQUE"), "{sent}");
        assert!(!sent.contains("functions.search"), "{sent}");
        assert_eq!(sent.matches("skip_thought_signature_validator").count(), stand_ins, "{sent}");
    }
}

#[tokio::test]
async fn the_same_server_keeps_its_reasoning_and_no_id_comes_twice() {
    let server = Server::start([reasoned()]).await;
    let mut model = server.model("openai");
    let first = first_turn(&mut model).await.result.unwrap();
    let mut kept = first.clone();
    model.switch(server.model("openai"), [&mut kept].into_iter());
    assert_eq!(kept, first);
    let second = first_turn(&mut model).await.result.unwrap();
    assert!(second.calls.iter().all(|new| first.calls.iter().all(|old| old.id != new.id)));
}
