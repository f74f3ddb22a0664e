//! Decides whether an action fires unasked. The config decides, and a model can only be stricter.

use std::time::Duration;

use super::item::Action;
use crate::config::vault::{ActionType, Risk};
use crate::llm::{Model, NO_ANSWER};
use crate::sandbox::Env;
use crate::util::text;

const PROMPT: &str = include_str!("../../../assets/vault/screen.md");
const PATIENCE: Duration = Duration::from_secs(60);
/// A model may not attend to all of a longer payload.
const LONGEST_PAYLOAD: usize = 16 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Route {
    Fire { notify: bool, reason: String },
    Escalate { risk: Risk, reason: String },
    Reject(String),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Opinion {
    Risk(Risk, String),
    Reject(String),
    /// Why the model gave none.
    Missing(String),
}

pub(super) fn route(action: &Action, kind: &ActionType, opinion: Option<Opinion>) -> Route {
    let (risk, reason) = match opinion {
        Some(Opinion::Reject(why)) => {
            return Route::Reject(format!("the model rejected it: {why}"));
        }
        Some(Opinion::Missing(why)) => {
            let reason = format!("the model could not screen it: {why}");
            return Route::Escalate { risk: kind.risk, reason };
        }
        Some(Opinion::Risk(risk, why)) if risk > kind.risk => {
            (risk, format!("the model raised its risk to {} ({why})", risk.name()))
        }
        _ => (kind.risk, format!("`{}` is {} risk", action.kind, kind.risk.name())),
    };
    match risk {
        _ if action.requires_human => {
            Route::Escalate { risk, reason: format!("it asks for a person, and {reason}") }
        }
        Risk::Low => Route::Fire { notify: false, reason },
        Risk::Medium if kind.reversible => {
            Route::Fire { notify: true, reason: format!("{reason}, and it can be undone") }
        }
        Risk::Medium => {
            Route::Escalate { risk, reason: format!("{reason}, and it cannot be undone") }
        }
        Risk::High => Route::Escalate { risk, reason },
    }
}

/// Asks the model about an action, whose secrets the caller has masked.
pub(super) async fn screen(
    (name, address): &(String, Option<String>),
    env: &Env,
    action: &Action,
    risk: Risk,
) -> Result<Opinion, String> {
    if action.payload.len() > LONGEST_PAYLOAD {
        return Err("the payload is too long for it".to_owned());
    }
    let model = Model::named(name, address.as_deref(), env).map_err(crate::util::message)?;
    let [kind, source] = [&action.kind, &action.source].map(|word| serde_json::json!(word));
    let question = format!(
        r#"{{"type":{kind},"source":{source},"risk":"{}","payload":{}}}"#,
        risk.name(),
        action.payload
    );
    read(&model.consult(PROMPT, question, PATIENCE).await?).ok_or_else(|| NO_ANSWER.to_owned())
}

fn read(reply: &str) -> Option<Opinion> {
    let (word, why) = reply.split_once(':').unwrap_or((reply, "no reason given"));
    let why = text::one_line(why, 200);
    match word.trim_matches(|c: char| !c.is_alphanumeric()).to_uppercase().as_str() {
        "LOW" => Some(Opinion::Risk(Risk::Low, why)),
        "MEDIUM" => Some(Opinion::Risk(Risk::Medium, why)),
        "HIGH" => Some(Opinion::Risk(Risk::High, why)),
        "REJECT" => Some(Opinion::Reject(why)),
        _ => None,
    }
}
