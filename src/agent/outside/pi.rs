//! Drives Pi over its RPC mode. A bundled extension offers it the host's tools.

use std::path::Path;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::launch::Pipes;
use super::session::{Asked, Session};
use super::{OutsideAgentHost, Work};
use crate::llm::{Finish, Progress, ToolSpec};
use crate::protocol::{Halt, Usage};
use crate::util::text;
use crate::util::text::json::{items, word};

/// Its place in the agent's home.
pub const EXTENSION: &str = "patch-desk-tools.mjs";

pub fn extension(tools: &[ToolSpec]) -> String {
    let literal = json!(json!(tools).to_string()).to_string();
    include_str!("../../../assets/agents/pi-tools.mjs").replace(r#""{tools}""#, &literal)
}

pub fn arguments(work: &Work<'_>, home: &Path) -> Vec<String> {
    let mut arguments = vec!["--extension".to_owned(), text::path_to_text(&home.join(EXTENSION))];
    if work.agent.definition.gated {
        let names: Vec<&str> = work.tools.iter().map(|tool| tool.name.as_str()).collect();
        arguments.extend(["--tools".to_owned(), names.join(",")]);
    }
    arguments
}

pub async fn drive(
    session: &Session<'_, impl OutsideAgentHost>,
    pipes: &mut Pipes,
    prompt: String,
) -> Result<(), Halt> {
    session.has_tools.cancel();
    session.tell(pipes, json!({"type": "prompt", "message": prompt})).await;
    let mut error = None;
    loop {
        let event = session.hear(pipes).await?;
        if session.agent.lent_login {
            follow(session, &event).await?;
        }
        match word(&event["type"]) {
            "" => return Err(session.fault(&format!("does not speak Pi's RPC: {event}"))),
            "response" if event["success"] == false => {
                return Err(session.fault(&format!("refused a command: {}", word(&event["error"]))));
            }
            "extension_error" => {
                let what = format!("could not use the host's tools: {}", event["error"]);
                return Err(session.fault(&what));
            }
            "extension_ui_request" => answer(session, pipes, &event).await?,
            // Pi may yet retry, so an error counts only when it settles.
            "message_end" if event["message"]["role"] == "assistant" => {
                let message = &event["message"];
                error = (message["stopReason"] == "error").then(|| message["errorMessage"].clone());
            }
            "agent_settled" => {
                if let Some(error) = &error {
                    let halt = session.fault(&format!("could not go on: {}", word(error)));
                    let outage = !crate::llm::is_overflow(&error.to_string());
                    return Err(Halt { outage, ..halt });
                }
                let reminder = session.after_stop().await?;
                session.tell(pipes, json!({"type": "prompt", "message": reminder})).await;
            }
            _ => {}
        }
    }
}

/// A question from the extension is a call. Any other is declined.
async fn answer(
    session: &Session<'_, impl OutsideAgentHost>,
    pipes: &mut Pipes,
    question: &Value,
) -> Result<(), Halt> {
    let mut response = json!({"type": "extension_ui_response", "id": question["id"]});
    match serde_json::from_str::<Value>(word(&question["placeholder"])) {
        Ok(call) if question["title"] == "patch-desk" => {
            let (id, name) = (word(&call["id"]), word(&call["name"]));
            let never = CancellationToken::new();
            let reply = session.make_call(Some(id), name, call["arguments"].clone(), &never).await;
            response["value"] = json!({"ok": reply.ok, "output": reply.output}).to_string().into();
        }
        _ => response["cancelled"] = true.into(),
    }
    for words in session.steering().await? {
        let message = format!("The user says: {words}");
        session.tell(pipes, json!({"type": "steer", "message": message})).await;
    }
    session.tell(pipes, response).await;
    Ok(())
}

/// With a lent login there is no proxy, so turns and raw calls are taken from Pi's events.
async fn follow(session: &Session<'_, impl OutsideAgentHost>, event: &Value) -> Result<(), Halt> {
    let (host, message, mut turn_lock) =
        (session.host, &event["message"], session.turn_lock().await);
    let update = &event["assistantMessageEvent"];
    match word(&event["type"]) {
        "turn_start" => {
            turn_lock.calls.settle(host, |_| None)?;
            turn_lock.calls.answered.clear();
            turn_lock.turn = host.begin_turn()?;
            turn_lock.said.0.clear();
            _ = host.progress(turn_lock.turn, Progress::Request);
        }
        "message_update" if update["type"] == "text_delta" => {
            turn_lock.said.0.push_str(word(&update["delta"]));
            _ = host.progress(turn_lock.turn, Progress::Text(word(&update["delta"])));
        }
        "message_end" if message["role"] == "assistant" => {
            for call in items(&message["content"]).iter().filter(|part| part["type"] == "toolCall")
            {
                let (name, arguments) = (word(&call["name"]), Ok(call["arguments"].clone()));
                let is_hosts = session.tools.iter().any(|tool| tool.name == name);
                let own = !is_hosts && !session.agent.definition.gated;
                let number = host.request(turn_lock.turn, name, &arguments);
                let (id, name) = (word(&call["id"]).to_owned(), name.to_owned());
                let asked = Asked { id, number, name, arguments, own };
                turn_lock.calls.expect(host, asked, is_hosts || own)?;
            }
            let count = |key: &str| message["usage"][key].as_u64().unwrap_or_default();
            let input = ["input", "cacheRead", "cacheWrite"].map(count);
            let input_tokens = input.into_iter().fold(0, u64::saturating_add);
            turn_lock.said.1 =
                if message["stopReason"] == "length" { Finish::Length } else { Finish::Stop };
            host.end_turn(turn_lock.turn, Usage { input_tokens, output_tokens: count("output") })?;
        }
        _ => {}
    }
    Ok(())
}
