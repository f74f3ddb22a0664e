//! Tests the client against loopback servers that play back given bytes. This file holds those
//! servers, the shared set-up, and the tests of switching from one server to another.

mod anthropic;
mod chat;
mod endpoint;
mod gemini;
mod responses;
mod rules;
mod script;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::remote::Remote;
use super::{Endpoint, Model, *};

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
    let reply = turn(&mut model, &[user("Fix it."), user("Please.")]).await.result.unwrap();
    let messages =
        [&[user("Fix it."), user("Please.")][..], &answered(&reply), &[user("Go on.")]].concat();
    turn(&mut model, &messages).await.result.unwrap();
    assert_eq!(server.seen().len(), 2, "a request was refused");
    (reply, server.seen().pop().unwrap().body)
}

/// A reply, and the results of its calls if it made any.
fn answered(reply: &Reply) -> Vec<Message> {
    let results = reply.calls.iter().enumerate().map(|(at, call)| ToolResult {
        id: call.id.clone(),
        name: call.name.clone(),
        ok: at == 0,
        output: format!("out {at}"),
    });
    let results = (!reply.calls.is_empty()).then(|| Message::ToolResults(results.collect()));
    [Message::Assistant(reply.clone())].into_iter().chain(results).collect()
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
    for (provider, stand_ins) in
        [("openai", 0), ("openai-responses", 0), ("anthropic", 0), ("gemini", 1)]
    {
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
    let ids = Vec::from_iter(first.calls.iter().chain(&second.calls).map(|call| &call.id));
    assert_eq!(ids, ["functions.search:0", "call00002", "call00003", "call00004"]);
}

pub const KEY: &str = "dummy-key-for-tests";

#[derive(Clone, Default)]
pub struct Answer {
    bytes: String,
    stalls: bool,
}

impl Answer {
    pub fn new(status: u16, content_type: &str, body: &str) -> Self {
        let head =
            format!("HTTP/1.1 {status} X\r\ncontent-type: {content_type}\r\nconnection: close");
        Self { bytes: format!("{head}\r\n\r\n{body}"), stalls: false }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", &body.to_string())
    }

    pub fn stream(body: &str) -> Self {
        Self::new(200, "text/event-stream", body)
    }

    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let lines: Vec<_> = events.into_iter().map(|event| format!("data: {event}\n\n")).collect();
        Self::stream(&lines.concat())
    }

    pub fn header(self, line: &str) -> Self {
        Self { bytes: self.bytes.replacen("\r\n", &format!("\r\n{line}\r\n"), 1), ..self }
    }

    /// Keeps the connection open and silent after its bytes.
    pub fn stalling(self) -> Self {
        Self { stalls: true, ..self }
    }
}

#[derive(Clone)]
pub struct Seen {
    pub head: String,
    pub body: Value,
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    /// Gives the answers in order, and then the last one again. A request that the real service
    /// would refuse gets that refusal in place of its answer.
    pub async fn start(answers: impl Into<Vec<Answer>>) -> Self {
        let answers: Vec<Answer> = answers.into();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&seen);
        tokio::spawn(async move {
            for answer in answers.iter().chain(std::iter::repeat(answers.last().unwrap())) {
                let (stream, _) = listener.accept().await.unwrap();
                tokio::spawn(serve(stream, answer.clone(), Arc::clone(&log)));
            }
        });
        Self { url, seen }
    }

    pub fn model(&self, provider: &str) -> Model {
        Model::Remote(remote(provider, &self.url))
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }
}

/// A client that backs off in milliseconds. The model's name may be left out.
fn remote(provider: &str, url: &str) -> Box<Remote> {
    let model =
        if provider.contains('/') { provider.to_owned() } else { format!("{provider}/stub") };
    let endpoint =
        Endpoint::parse(&model, Some(url), &|name| name.ends_with("_KEY").then(|| KEY.into()));
    let mut remote = Box::new(Remote::new(endpoint.unwrap()));
    remote.limits.first_wait = Duration::from_millis(1);
    remote
}

async fn serve(
    stream: TcpStream,
    answer: Answer,
    log: Arc<Mutex<Vec<Seen>>>,
) -> std::io::Result<()> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head).await? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).await?;
    let seen = Seen { head, body: serde_json::from_slice(&body).unwrap_or_default() };
    let refusal = rules::refusal(&seen, &log.lock());
    let answer =
        refusal.map_or(answer, |message| Answer::json(400, json!({"error": {"message": message}})));
    log.lock().push(seen);
    stream.write_all(answer.bytes.as_bytes()).await?;
    if answer.stalls {
        stream.read_to_end(&mut body).await?;
    }
    Ok(())
}
