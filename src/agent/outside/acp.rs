//! Drives any agent that speaks version 1 of the Agent Client Protocol. It sends the prompts, and
//! takes the agent's permission requests to the host.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::launch::Pipes;
use super::proxy::host_tool;
use super::relay::SERVER;
use super::session::Session;
use super::{OutsideAgentHost, PermissionRequest};
use crate::agent::rpc::{self, Error, Message};
use crate::llm::{Finish, Progress, ToolSpec};
use crate::protocol::{Halt, Usage};
use crate::util::text::json::{items, word};

const VERSION: u64 = 1;
const NEEDS_LOGIN: i64 = -32000;
const MOST_ANNOUNCED: usize = 1000;

struct Client<'a, K> {
    session: &'a Session<'a, K>,
    pipes: &'a mut Pipes,
    requests: u64,
    id: Value,
    /// What the agent has said of each unfinished call. A permission request may add only the rest.
    announced: HashMap<String, Value>,
    /// The user's words, for which the running prompt was cancelled.
    steering: Vec<String>,
}

pub async fn drive<'a>(
    session: &'a Session<'a, impl OutsideAgentHost>,
    pipes: &'a mut Pipes,
    opening: Value,
    mut prompt: String,
) -> Result<(), Halt> {
    let (announced, steering) = Default::default();
    let mut client = Client { session, pipes, requests: 0, id: Value::Null, announced, steering };
    client.open(opening).await?;
    loop {
        client.prompt(prompt).await?;
        prompt = match std::mem::take(&mut client.steering) {
            words if words.is_empty() => session.after_stop().await?,
            words => format!("The user says: {}", words.join("\n\n")),
        };
    }
}

impl<K: OutsideAgentHost> Client<'_, K> {
    async fn open(&mut self, opening: Value) -> Result<(), Halt> {
        let hello = json!({
            "protocolVersion": VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "patch-desk", "version": env!("CARGO_PKG_VERSION")},
        });
        let version = self.ask("initialize", hello).await?["protocolVersion"].clone();
        if version != VERSION {
            let what = format!("speaks ACP version {version}, not {VERSION}.");
            return Err(self.session.fault(&what));
        }
        self.id = self.ask("session/new", opening).await?["sessionId"].clone();
        if let Some(mode) = &self.session.agent.definition.mode {
            self.ask("session/set_mode", json!({"sessionId": self.id, "modeId": mode})).await?;
        }
        Ok(())
    }

    /// With a lent login there is no proxy to count turns, so each prompt is one.
    async fn prompt(&mut self, text: String) -> Result<(), Halt> {
        let (session, host) = (self.session, self.session.host);
        if session.agent.lent_login {
            let mut turn_lock = session.turn_lock().await;
            turn_lock.turn = host.begin_turn()?;
            turn_lock.said.0.clear();
        }
        let prompt = json!({"sessionId": self.id, "prompt": [{"type": "text", "text": text}]});
        let ended = self.ask("session/prompt", prompt).await?;
        if session.agent.lent_login {
            let mut turn_lock = session.turn_lock().await;
            turn_lock.said.1 = match word(&ended["stopReason"]) {
                "refusal" => Finish::Refusal,
                "max_tokens" => Finish::Length,
                _ => Finish::Stop,
            };
            host.end_turn(turn_lock.turn, usage(&ended["usage"]))?;
        }
        Ok(())
    }

    /// Sends a request, and serves the agent until it responds.
    async fn ask(&mut self, method: &str, params: Value) -> Result<Value, Halt> {
        let session = self.session;
        self.requests += 1;
        session.tell(self.pipes, rpc::request(self.requests, method, params)).await;
        loop {
            match Message::read(session.hear(self.pipes).await?) {
                None => return Err(session.fault("printed JSON that is not JSON-RPC.")),
                Some(Message::Response { id, result }) if id == self.requests => {
                    return result.map_err(|error| self.failure(method, &error));
                }
                Some(Message::Request { id, method, params }) => {
                    let result = match method.as_str() {
                        "session/request_permission" => Ok(self.permit(&params).await?),
                        other => Err(Error::no_method(other)),
                    };
                    session.tell(self.pipes, rpc::response(&id, result)).await;
                }
                Some(Message::Notification { method, params }) if method == "session/update" => {
                    self.follow(&params["update"]).await?;
                }
                Some(_) => {}
            }
        }
    }

    fn failure(&self, method: &str, error: &Error) -> Halt {
        let advice = match (error.code, self.session.agent.lent_login) {
            (NEEDS_LOGIN, true) => " Log in with the agent itself first.",
            _ => "",
        };
        self.session.fault(&format!("failed at `{method}`: {}.{advice}", error.message))
    }

    async fn follow(&mut self, update: &Value) -> Result<(), Halt> {
        let session = self.session;
        match word(&update["sessionUpdate"]) {
            "agent_message_chunk" if session.agent.lent_login => {
                let (mut turn_lock, text) =
                    (session.turn_lock().await, word(&update["content"]["text"]));
                turn_lock.said.0.push_str(text);
                _ = session.host.progress(turn_lock.turn, Progress::Text(text));
            }
            "tool_call" | "tool_call_update"
                if matches!(word(&update["status"]), "completed" | "failed") =>
            {
                self.announced.remove(word(&update["toolCallId"]));
                let words = session.steering().await?;
                if !words.is_empty() {
                    self.steering.extend(words);
                    let cancel = rpc::notification("session/cancel", json!({"sessionId": self.id}));
                    session.tell(self.pipes, cancel).await;
                }
            }
            "tool_call" | "tool_call_update" => _ = self.learn(update),
            _ => {}
        }
        Ok(())
    }

    /// All that is known of a call.
    fn learn(&mut self, update: &Value) -> &Value {
        if self.announced.len() > MOST_ANNOUNCED {
            self.announced.clear();
        }
        let id = word(&update["toolCallId"]).to_owned();
        let known = self.announced.entry(id).or_insert_with(|| json!({}));
        for key in ["name", "title", "kind", "rawInput", "locations", "content"] {
            if !update[key].is_null() {
                known[key] = update[key].clone();
            }
        }
        known
    }

    /// Leave is given for one call only, so that the agent asks again.
    async fn permit(&mut self, request: &Value) -> Result<Value, Halt> {
        let (session, call) = (self.session, self.learn(&request["toolCall"]).clone());
        // Such a call is judged when it arrives.
        let allowed = is_the_hosts(&call, session.tools) || {
            let _floor = session.turn_lock().await;
            session.host.permit(permission_request(&call), &call).await?
        };
        let kinds: &[&str] =
            if allowed { &["allow_once"] } else { &["reject_once", "reject_always"] };
        let options = items(&request["options"]);
        let offered = |kind: &&str| options.iter().find(|option| option["kind"] == *kind);
        let outcome = match kinds.iter().find_map(offered) {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        Ok(json!({"outcome": outcome}))
    }
}

/// ACP counts cached tokens apart from the input, and the host's budgets count them in it.
fn usage(counts: &Value) -> Usage {
    let count = |key: &str| counts[key].as_u64().unwrap_or(0);
    let input = ["inputTokens", "cachedReadTokens", "cachedWriteTokens"].map(count);
    Usage {
        input_tokens: input.into_iter().fold(0, u64::saturating_add),
        output_tokens: count("outputTokens"),
    }
}

/// A call need not give its tool's `name`, so each agent's own way of writing it counts too.
fn is_the_hosts(call: &Value, tools: &[ToolSpec]) -> bool {
    let title = word(&call["title"]);
    let gemini = title.strip_suffix(&format!(" ({SERVER} MCP Server)"));
    let is_named = call["rawInput"]["server_name"] == SERVER
        || tools.iter().any(|tool| gemini == Some(tool.name.as_str()))
        || [word(&call["name"]), title].iter().any(|name| host_tool(name, tools).is_some());
    // Codex gives a call to an MCP tool the same kind as a command, but no `command`.
    let input = &call["rawInput"];
    let is_from_codex = input["server"] == SERVER
        && input["command"].is_null()
        && title == format!("{SERVER}: {}", word(&input["tool"]));
    is_from_codex || is_named && matches!(word(&call["kind"]), "" | "other")
}

fn permission_request(call: &Value) -> PermissionRequest {
    let places = items(&call["locations"]).iter().chain(items(&call["content"]));
    let paths: Vec<PathBuf> =
        places.filter_map(|place| place["path"].as_str()).map(Into::into).collect();
    let command = &call["rawInput"]["command"];
    let words: Option<Vec<&str>> = items(command).iter().map(Value::as_str).collect();
    let command = command.as_str().map(str::to_owned).or_else(|| shlex::try_join(words?).ok());
    match (word(&call["kind"]), command.filter(|line| !line.is_empty())) {
        (_, Some(command)) => PermissionRequest::Run(command),
        ("read" | "search", _) if !paths.is_empty() => PermissionRequest::Read(paths),
        ("edit" | "delete" | "move", _) if !paths.is_empty() => PermissionRequest::Change(paths),
        _ => PermissionRequest::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_cannot_pass_for_a_host_tool() {
        let tools = crate::agent::tool_specs(&["check"]);
        let codex = |input| json!({"title": "desk: check", "kind": "execute", "rawInput": input});
        for (call, expected) in [
            (json!({"title": "mcp__desk__check"}), true),
            (json!({"title": "check (desk MCP Server)", "kind": "other"}), true),
            (json!({"title": "desk_check", "kind": "execute"}), false),
            (codex(json!({"server": "desk", "tool": "check"})), true),
            (codex(json!({"server": "desk", "tool": "check", "command": "desk: check"})), false),
            (json!({"name": "mcp__desk__check", "title": "Run the tests"}), true),
            (json!({"name": "bash", "title": "Run the tests"}), false),
            (json!({"title": "make; echo desk_check"}), false),
        ] {
            assert_eq!(is_the_hosts(&call, &tools), expected, "{call}");
        }
    }

    #[test]
    fn cached_tokens_count_as_input() {
        let counts = json!({"inputTokens": 1, "cachedReadTokens": 20, "cachedWriteTokens": 300, "outputTokens": 4});
        assert_eq!(usage(&counts), Usage { input_tokens: 321, output_tokens: 4 });
    }

    #[test]
    fn a_request_that_does_not_say_what_it_would_do_is_for_a_person() {
        let run = json!({"kind": "execute", "rawInput": {"command": ["sh", "-c", "ls src"]}});
        assert_eq!(permission_request(&run), PermissionRequest::Run("sh -c 'ls src'".to_owned()));
        for vague in [json!({"kind": "execute", "title": "ls"}), json!({"kind": "edit"})] {
            assert_eq!(permission_request(&vague), PermissionRequest::Other);
        }
    }
}
