//! The second model of `smart` mode, which has no tools and one word to say.

use std::time::Duration;

use serde_json::json;

use crate::llm::{Model, NO_ANSWER};
use crate::protocol::Ask;

const PROMPT: &str = include_str!("../../assets/smart-approval.md");
const PATIENCE: Duration = Duration::from_secs(30);
/// A model may not attend to all of a longer action.
const LONGEST_ACTION: usize = 4000;

/// Whether the model approves, or else why a person must answer.
pub(super) async fn opinion(model: &Model, ask: &Ask) -> Result<bool, String> {
    if ask.action.len() > LONGEST_ACTION {
        return Err("the action is too long for it".to_owned());
    }
    let question = json!({ "action": ask.action, "rule": ask.rule, "reason": ask.reason });
    let reply = model.consult(PROMPT, question.to_string(), PATIENCE).await?;
    match reply.trim().trim_end_matches('.').to_uppercase().as_str() {
        "APPROVE" => Ok(true),
        "DENY" => Ok(false),
        "ESCALATE" => Err("it was not sure".to_owned()),
        _ => Err(NO_ANSWER.to_owned()),
    }
}
