//! A model's server on loopback, which plays scripted replies as chat completions, or in OpenAI's
//! Responses API when a request is in that.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub struct ModelServer {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl ModelServer {
    /// Plays `--script` turns in order, and then says `done`. See [`Self::answering`].
    pub fn playing(turns: Vec<Value>) -> Self {
        let turns = Mutex::new(turns.into_iter());
        Self::answering(move |_| turns.lock().unwrap().next().unwrap_or(json!({ "text": "done" })))
    }

    /// `answer` gets each request's body, and may block. It gives a turn, with an optional `finish`
    /// and `usage`, or else `status` with an optional `body` and `retry_after`.
    pub fn answering(answer: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (requests, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let seen = Arc::clone(&requests);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, answer) = (Arc::clone(&seen), Arc::clone(&answer));
                std::thread::spawn(move || {
                    let Some(request) = read_request(&stream) else { return };
                    seen.lock().unwrap().push(request.clone());
                    let number = seen.lock().unwrap().len();
                    let turn = match refusal(&request) {
                        Some(message) => {
                            json!({ "status": 400, "body": { "error": { "message": message } } })
                        }
                        None => answer(&request),
                    };
                    _ = stream.write_all(response(&request, &turn, number).as_bytes());
                });
            }
        });
        Self { url, requests }
    }

    /// The flags that name this server.
    pub fn flags(&self) -> [&str; 4] {
        ["--model", "openai/stub", "--base-url", &self.url]
    }

    /// The bodies of the requests so far, each with the header that holds its key as `authorization`.
    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> Option<Value> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        head.iter()
            .filter_map(|line| line.split_once(": "))
            .find(|header| header.0.eq_ignore_ascii_case(name))
    };
    let mut body = vec![0; header("content-length")?.1.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let mut request: Value = serde_json::from_slice(&body).ok()?;
    request["authorization"] = json!(
        ["authorization", "x-api-key", "x-goog-api-key"]
            .into_iter()
            .find_map(header)
            .map(|(_, key)| key)
    );
    Some(request)
}

/// What OpenAI says to a request that it does not take.
fn refusal(request: &Value) -> Option<&'static str> {
    let is_new = request["model"].as_str().is_some_and(|name| name.starts_with("gpt-5.6"));
    if is_new && request["messages"].is_array() && request["tools"].is_array() {
        return Some(
            "Function tools with reasoning_effort are not supported in /v1/chat/completions. \
             To use function tools, use /v1/responses.",
        );
    }
    let is_lost = |item: &Value| item["type"] == "reasoning" && item["encrypted_content"].is_null();
    (request["store"] == false && request["input"].as_array()?.iter().any(is_lost))
        .then_some("Item not found. Items are not persisted when `store` is set to false.")
}

/// A turn as the events of the Responses API, with reasoning before its text and calls.
fn responses_events(turn: &Value, number: usize) -> String {
    let reasoning = json!({ "type": "reasoning", "id": format!("rs_{number}"), "summary": [], "encrypted_content": "opaque" });
    let text = turn["text"].as_str().map(|text| {
        let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
        json!({ "type": "message", "id": format!("msg_{number}"), "role": "assistant", "content": content })
    });
    let calls = turn["calls"].as_array().into_iter().flatten().enumerate().map(|(index, call)| {
        json!({
            "type": "function_call", "id": format!("fc_{number}_{index}"), "call_id": format!("call_{number}_{index}"),
            "name": call["name"], "arguments": call["arguments"].to_string(),
        })
    });
    let output: Vec<Value> = [reasoning].into_iter().chain(text).chain(calls).collect();
    let usage = json!({ "input_tokens": 10, "output_tokens": 5, "total_tokens": 15 });
    let response = json!({ "id": format!("resp_{number}"), "status": "completed", "output": output, "usage": usage });
    let items = output.iter().enumerate().map(|(index, item)| {
        json!({ "type": "response.output_item.done", "output_index": index, "item": item })
    });
    let events = items.chain([json!({ "type": "response.completed", "response": response })]);
    events.map(|event| format!("data: {event}\n\n")).collect()
}

fn response(request: &Value, turn: &Value, number: usize) -> String {
    const STREAM: &str =
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    if let Some(status) = turn.get("status") {
        let body = turn
            .get("body")
            .cloned()
            .unwrap_or(json!({ "error": { "message": "scripted error" } }));
        let wait = turn
            .get("retry_after")
            .map(|wait| format!("retry-after: {wait}\r\n"))
            .unwrap_or_default();
        return format!(
            "HTTP/1.1 {status} Error\r\n{wait}content-type: application/json\r\nconnection: close\r\n\r\n{body}"
        );
    }
    if request.get("input").is_some() {
        return format!("{STREAM}{}", responses_events(turn, number));
    }
    let calls = turn["calls"].as_array().into_iter().flatten().enumerate().map(|(index, call)| {
        let function = json!({ "name": call["name"], "arguments": call["arguments"].to_string() });
        json!({ "index": index, "id": format!("call_{number}_{index}"), "type": "function", "function": function })
    });
    let calls: Vec<Value> = calls.collect();
    let finish =
        turn["finish"].as_str().unwrap_or(if calls.is_empty() { "stop" } else { "tool_calls" });
    let usage = turn
        .get("usage")
        .cloned()
        .unwrap_or(json!({ "prompt_tokens": 10, "completion_tokens": 5 }));
    let delta = json!({ "role": "assistant", "content": turn["text"], "tool_calls": calls });
    let chunks = [
        json!({ "id": "c", "choices": [{ "index": 0, "delta": delta }] }),
        json!({ "id": "c", "choices": [{ "index": 0, "delta": {}, "finish_reason": finish }], "usage": usage }),
    ];
    let events: String = chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
    format!("{STREAM}{events}data: [DONE]\n\n")
}
