//! The second model of `smart` mode, which has no tools and one word to say.

use std::ops::ControlFlow;
use std::time::Duration;

use serde_json::json;

use crate::llm::{Finish, Message, Model, Request};
use crate::protocol::Ask;

const PROMPT: &str = include_str!("../../assets/smart-approval.md");
const PATIENCE: Duration = Duration::from_secs(30);
/// A model may not attend to all of a longer action.
const LONGEST_ACTION: usize = 4000;

/// Whether the model approves, or else why a person must answer.
pub(super) async fn opinion(model: &Model, ask: &Ask, action: &str) -> Result<bool, String> {
    if action.len() > LONGEST_ACTION {
        return Err("the action is too long for it".to_owned());
    }
    let messages = [Message::User(
        json!({ "action": action, "rule": ask.rule, "reason": ask.reason }).to_string(),
    )];
    let request = Request { system: PROMPT, messages: &messages, tools: &[] };
    let (mut model, mut unwatched) =
        (model.clone(), |_: crate::llm::Progress<'_>| ControlFlow::Continue(()));
    let replied = tokio::time::timeout(PATIENCE, model.complete(&request, &mut unwatched)).await;
    let reply =
        replied.map_err(|_| "it did not answer in time")?.map_err(|error| error.to_string())?;
    let word = reply.text.trim().trim_end_matches('.').to_uppercase();
    match word.as_str() {
        _ if reply.finish != Finish::Stop || !reply.calls.is_empty() => {
            Err("its reply was not an answer".to_owned())
        }
        "APPROVE" => Ok(true),
        "DENY" => Ok(false),
        "ESCALATE" => Err("it was not sure".to_owned()),
        _ => Err("its reply was not an answer".to_owned()),
    }
}
