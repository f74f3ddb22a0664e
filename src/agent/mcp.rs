//! Serves tools to an MCP client over any pair of byte streams. Calls run side by side and can be
//! cancelled, and each result is masked.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use super::rpc::{self, Error, Lines, Message};
use crate::llm::ToolSpec;

/// The revisions that begin with `initialize`, newest first. They do not
/// differ in anything that this server does.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The revision that has no handshake. Each request names it, and each result says that it is whole.
const STATELESS: &str = "2026-07-28";
const UNSUPPORTED_VERSION: i64 = -32022;
const CANCELLED: &str = "notifications/cancelled";
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

pub trait Toolbox {
    /// What a client may tell its model about the server.
    fn instructions(&self) -> Option<&str> {
        None
    }

    /// What a client that asked for progress is told while it waits. With `None` it is told nothing.
    fn progress(&self) -> Option<&str> {
        None
    }

    fn list(&self) -> Vec<ToolSpec>;

    /// Gets any name, listed or not, and runs to its end even when cancelled. `Err` is a failure
    /// that the model gets to read.
    fn call(
        &self,
        name: String,
        arguments: Value,
        cancel: CancellationToken,
    ) -> impl Future<Output = Result<String, String>>;
}

/// A call whose result the client still wants.
struct Wanted {
    cancel: CancellationToken,
    /// The `_meta` of its request.
    meta: Value,
    since: Instant,
}

impl Wanted {
    /// The seconds that the call has taken so far, since how many are left is not known.
    fn progress(&self, message: &str) -> Option<Value> {
        let token = self.meta.get("progressToken").filter(|token| !token.is_null())?;
        let seconds = self.since.elapsed().as_secs_f64();
        let params = json!({"progressToken": token, "progress": seconds, "message": message});
        Some(rpc::notification("notifications/progress", params))
    }
}

/// Answers while calls run. When `input` ends, it cancels them and waits for them.
pub async fn serve(
    toolbox: &impl Toolbox,
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (mut lines, closed) = (Lines::new(input), CancellationToken::new());
    let (mut calls, mut wanted) = (FuturesUnordered::new(), HashMap::<String, Wanted>::new());
    let mut ticks = tokio::time::interval_at(Instant::now() + PROGRESS_EVERY, PROGRESS_EVERY);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut written = Ok(());
    loop {
        let mut said = Vec::new();
        tokio::select! {
            Some((id, result)) = calls.next() => {
                let id: Value = id;
                said.extend(wanted.remove(&id.to_string()).map(|call| response(&id, &call.meta, Ok(result))));
            }
            _ = ticks.tick(), if !calls.is_empty() => {
                said.extend(wanted.values().filter_map(|call| call.progress(toolbox.progress()?)));
            }
            line = lines.next(), if !closed.is_cancelled() => match line.map(read) {
                None => closed.cancel(),
                Some(Err(error)) => said.push(rpc::response(&Value::Null, Err(error))),
                Some(Ok(Message::Request { id, method, params })) => {
                    let meta = params["_meta"].clone();
                    if let Some(refusal) = refuse_revision(&id, &meta) {
                        said.push(refusal);
                    } else if let Some((name, arguments)) = as_call(&method, &params) {
                        let cancel = closed.child_token();
                        wanted.insert(id.to_string(), Wanted { cancel: cancel.clone(), meta, since: Instant::now() });
                        calls.push(async { (id, content(toolbox.call(name, arguments, cancel).await)) });
                    } else {
                        said.push(response(&id, &meta, answer(toolbox, &method, &params)));
                    }
                }
                Some(Ok(Message::Notification { method, params })) if method == CANCELLED => {
                    wanted.remove(&params["requestId"].to_string()).inspect(|call| call.cancel.cancel());
                }
                Some(Ok(_)) => {}
            },
            else => return written,
        }
        for line in said {
            if written.is_ok() {
                written = rpc::send(&mut output, &line).await.inspect_err(|_| closed.cancel());
            }
        }
    }
}

fn revision(meta: &Value) -> Option<&str> {
    meta["io.modelcontextprotocol/protocolVersion"].as_str()
}

/// The response to a request in a revision that this server does not know.
fn refuse_revision(id: &Value, meta: &Value) -> Option<Value> {
    let asked = revision(meta).filter(|asked| *asked != STATELESS && !VERSIONS.contains(asked))?;
    let error = Error::new(UNSUPPORTED_VERSION, "This revision of the protocol is not supported.");
    let mut refusal = rpc::response(id, Err(error));
    refusal["error"]["data"] = json!({"supported": [STATELESS], "requested": asked});
    Some(refusal)
}

fn response(id: &Value, meta: &Value, mut result: Result<Value, Error>) -> Value {
    if let Ok(result) = &mut result
        && (revision(meta) == Some(STATELESS) || result["supportedVersions"].is_array())
    {
        result["resultType"] = "complete".into();
        result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": server_info()});
        // Descriptions must say for how long a client may keep them.
        if result["tools"].is_array() || result["capabilities"].is_object() {
            (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        }
    }
    rpc::response(id, result)
}

fn server_info() -> Value {
    json!({"name": "patch-desk", "version": env!("CARGO_PKG_VERSION")})
}

fn read(line: Result<Value, String>) -> Result<Message, Error> {
    let line = line.map_err(|_| Error::new(rpc::NOT_JSON, "The line is not JSON."))?;
    let other = || Error::new(rpc::NOT_A_REQUEST, "The line is not a JSON-RPC message.");
    Message::read(line).ok_or_else(other)
}

/// The tool's name and its arguments, if the request is a call that names one.
fn as_call(method: &str, params: &Value) -> Option<(String, Value)> {
    let name = params["name"].as_str().filter(|_| method == "tools/call")?;
    let arguments = params.get("arguments").filter(|arguments| !arguments.is_null());
    Some((name.to_owned(), arguments.cloned().unwrap_or_else(|| json!({}))))
}

fn answer(toolbox: &impl Toolbox, method: &str, params: &Value) -> Result<Value, Error> {
    let introduce = |mut result: Value| {
        result["capabilities"] = json!({"tools": {}});
        if let Some(instructions) = toolbox.instructions() {
            result["instructions"] = instructions.into();
        }
        Ok(result)
    };
    match method {
        "initialize" => {
            let asked = VERSIONS.into_iter().find(|version| params["protocolVersion"] == *version);
            introduce(
                json!({"protocolVersion": asked.unwrap_or(VERSIONS[0]), "serverInfo": server_info()}),
            )
        }
        "server/discover" => introduce(json!({"supportedVersions": [STATELESS]})),
        "ping" => Ok(json!({})),
        "tools/list" => {
            let tools = toolbox.list().into_iter().map(|tool| {
                json!({"name": tool.name, "description": tool.description, "inputSchema": tool.parameters})
            });
            Ok(json!({"tools": tools.collect::<Value>()}))
        }
        "tools/call" => Err(Error::new(rpc::BAD_PARAMS, "The call names no tool.")),
        _ => Err(Error::no_method(method)),
    }
}

fn content(result: Result<String, String>) -> Value {
    let failed = result.is_err();
    let text = result.unwrap_or_else(|error| error);
    json!({"content": [{"type": "text", "text": crate::secret::mask(&text)}], "isError": failed})
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Waiter;

    impl Toolbox for Waiter {
        fn list(&self) -> Vec<ToolSpec> {
            crate::agent::tool_specs(&["check"])
        }

        async fn call(
            &self,
            name: String,
            _: Value,
            cancel: CancellationToken,
        ) -> Result<String, String> {
            cancel.cancelled().await;
            Err(name)
        }
    }

    async fn said_to(input: String) -> Vec<Value> {
        let mut output = Vec::new();
        serve(&Waiter, input.as_bytes(), &mut output).await.unwrap();
        serde_json::Deserializer::from_slice(&output).into_iter().map(Result::unwrap).collect()
    }

    #[tokio::test]
    async fn a_client_with_no_handshake_is_served_in_the_revision_that_it_names() {
        let ask = |method: &str, revision: &str| {
            let meta = json!({"io.modelcontextprotocol/protocolVersion": revision});
            format!("{}\n", rpc::request(1, method, json!({"name": "check", "_meta": meta})))
        };
        let known =
            ["server/discover", "tools/list", "tools/call"].map(|method| ask(method, STATELESS));
        let said = said_to(ask("tools/call", "2099-01-01") + &known.concat()).await;
        assert_eq!(said[0]["error"]["code"], UNSUPPORTED_VERSION);
        assert_eq!(said[0]["error"]["data"]["supported"], said[1]["result"]["supportedVersions"]);
        assert_eq!(said[2]["result"]["ttlMs"], 0);
        assert!(said[1..4].iter().all(|answer| answer["result"]["resultType"] == "complete"));
    }

    #[tokio::test]
    async fn answers_while_calls_wait_and_says_nothing_of_a_cancelled_one() {
        let input = [
            rpc::request(1, "prompts/list", json!({})),
            rpc::request(2, "initialize", json!({"protocolVersion": "2025-03-26"})),
            rpc::request(3, "tools/call", json!({"name": "cancelled"})),
            rpc::request(4, "tools/call", json!({"name": "cut short"})),
            rpc::notification("notifications/cancelled", json!({"requestId": 3})),
            rpc::request(5, "tools/list", Value::Null),
            rpc::request(6, "tools/call", json!(7)),
            json!([]),
        ];
        let said = said_to(input.map(|line| format!("{line}\n")).concat() + "{").await;
        let codes: Vec<_> =
            said.iter().filter_map(|answer| answer["error"]["code"].as_i64()).collect();
        assert_eq!(codes, [-32601, -32602, -32600, -32700]);
        assert_eq!(said[1]["result"]["protocolVersion"], "2025-03-26");
        assert_eq!(said[2]["result"]["tools"][0]["name"], "check");
        assert_eq!(said[6..], [rpc::response(&json!(4), Ok(content(Err("cut short".into()))))]);
    }
}
