//! Serves tools to an MCP client over any pair of byte streams. Calls run side by side and can be
//! cancelled, and each result is masked.

use std::collections::HashMap;
use std::io;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use super::rpc::{self, Error, Lines, Message};
use crate::llm::ToolSpec;

/// Newest first. They do not differ in anything that this server does.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const CANCELLED: &str = "notifications/cancelled";

pub trait Toolbox {
    /// What a client may tell its model about the server.
    fn instructions(&self) -> Option<&str> {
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

/// Answers while calls run. When `input` ends, it cancels them and waits for them.
pub async fn serve(
    toolbox: &impl Toolbox,
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (mut lines, closed) = (Lines::new(input), CancellationToken::new());
    let (mut calls, mut wanted) = (FuturesUnordered::new(), HashMap::new());
    let mut written = Ok(());
    loop {
        let answer = tokio::select! {
            Some((id, result)) = calls.next() => {
                let id: Value = id;
                wanted.remove(&id.to_string()).map(|_| rpc::response(&id, Ok(result)))
            }
            line = lines.next(), if !closed.is_cancelled() => match line.map(read) {
                None => {
                    closed.cancel();
                    None
                }
                Some(Err(error)) => Some(rpc::response(&Value::Null, Err(error))),
                Some(Ok(Message::Request { id, method, params })) => match as_call(&method, &params) {
                    Some((name, arguments)) => {
                        let cancel = closed.child_token();
                        wanted.insert(id.to_string(), cancel.clone());
                        calls.push(async { (id, content(toolbox.call(name, arguments, cancel).await)) });
                        None
                    }
                    None => Some(rpc::response(&id, answer(toolbox, &method, &params))),
                },
                Some(Ok(Message::Notification { method, params })) if method == CANCELLED => {
                    wanted.remove(&params["requestId"].to_string()).inspect(|cancel| cancel.cancel());
                    None
                }
                Some(Ok(_)) => None,
            },
            else => return written,
        };
        if let Some(answer) = answer.filter(|_| written.is_ok()) {
            written = rpc::send(&mut output, &answer).await.inspect_err(|_| closed.cancel());
        }
    }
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
    match method {
        "initialize" => {
            let asked = VERSIONS.into_iter().find(|version| params["protocolVersion"] == *version);
            let mut result = json!({
                "protocolVersion": asked.unwrap_or(VERSIONS[0]),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "patch-desk", "version": env!("CARGO_PKG_VERSION")},
            });
            if let Some(instructions) = toolbox.instructions() {
                result["instructions"] = instructions.into();
            }
            Ok(result)
        }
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

    #[tokio::test]
    async fn answers_while_calls_wait_and_says_nothing_of_a_cancelled_one() {
        let input = [
            rpc::request(1, "server/discover", json!({})),
            rpc::request(2, "initialize", json!({"protocolVersion": "2025-03-26"})),
            rpc::request(3, "tools/call", json!({"name": "cancelled"})),
            rpc::request(4, "tools/call", json!({"name": "cut short"})),
            rpc::notification("notifications/cancelled", json!({"requestId": 3})),
            rpc::request(5, "tools/list", Value::Null),
            rpc::request(6, "tools/call", json!(7)),
            json!([]),
        ];
        let (input, mut output) =
            (input.map(|line| format!("{line}\n")).concat() + "{", Vec::new());
        serve(&Waiter, input.as_bytes(), &mut output).await.unwrap();
        let said: Vec<Value> =
            serde_json::Deserializer::from_slice(&output).into_iter().map(Result::unwrap).collect();
        let codes: Vec<_> =
            said.iter().filter_map(|answer| answer["error"]["code"].as_i64()).collect();
        assert_eq!(codes, [-32601, -32602, -32600, -32700]);
        assert_eq!(said[1]["result"]["protocolVersion"], "2025-03-26");
        assert_eq!(said[2]["result"]["tools"][0]["name"], "check");
        assert_eq!(said[6..], [rpc::response(&json!(4), Ok(content(Err("cut short".into()))))]);
    }
}
