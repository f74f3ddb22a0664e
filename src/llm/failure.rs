//! Classifies what went wrong with one attempt, which decides whether another is worth making.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;

use super::Error;
use crate::secret;
use crate::util::http::seconds;
use crate::util::pattern::valid;
use crate::util::text::json::{items, word};
use crate::util::text::{one_line, visible};

const MESSAGE_LIMIT: usize = 600;

static PHRASES: LazyLock<Phrases> =
    LazyLock::new(|| valid(toml::from_str(include_str!("../../assets/provider-errors.toml"))));

#[derive(serde::Deserialize)]
struct Phrases {
    overflow: Vec<String>,
    spent: Vec<String>,
}

/// Whether another program's words about a failed request mean that the prompt did not fit.
pub fn is_overflow(message: &str) -> bool {
    let message = message.to_lowercase();
    PHRASES.overflow.iter().any(|phrase| message.contains(phrase))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// May pass in a moment.
    Passing,
    /// Rate-limited or overloaded: may pass, but not in a moment.
    Busy,
    QuotaSpent,
    ContextFull,
    Rejected,
    Stopped,
}

#[derive(Debug)]
pub struct Failure {
    pub kind: Kind,
    /// Unbounded and unmasked: show it only through [`Failure::line`].
    pub message: String,
    pub advice: Option<String>,
    /// How long the provider asked us to wait.
    pub wait: Option<Duration>,
}

impl Failure {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), advice: None, wait: None }
    }

    /// An error body. It has no `status` when it came inside a response that began well.
    pub fn reported(status: Option<u16>, body: &str) -> Self {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let outer = items(&parsed).first().unwrap_or(&parsed);
        let error = outer.get("error").filter(|error| !error.is_null()).unwrap_or(outer);
        let said = [&error["message"], &outer["message"], &error["detail"], error]
            .into_iter()
            .map(word)
            .find(|said| !said.trim().is_empty())
            .unwrap_or(body.trim());
        let message = match (status, said) {
            (Some(status), "") => format!("HTTP {status}"),
            (Some(status), _) => format!("HTTP {status}: {said}"),
            (None, "") => "the server reported an error without a message".to_owned(),
            (None, _) => said.to_owned(),
        };
        let wait = items(&error["details"]).iter().find_map(|detail| {
            seconds(word(&detail["retryDelay"]).strip_suffix('s')?.parse().ok()?)
        });
        let status = status.unwrap_or_else(|| implied_status(error));
        Self { wait, ..Self::new(classify(status, &body.to_lowercase(), wait.is_some()), message) }
    }

    /// One bounded line, masked before it is cut so that no half of a key is left.
    pub fn line(&self) -> String {
        let masked = secret::mask(&self.message);
        let flat = masked.split_whitespace().take(MESSAGE_LIMIT).collect::<Vec<_>>().join(" ");
        let line = visible(&one_line(&flat, MESSAGE_LIMIT)).into_owned();
        match &self.advice {
            Some(advice) => format!("{}. {}", line.trim_end_matches('.'), secret::mask(advice)),
            None => line,
        }
    }

    pub fn into_error(self) -> Error {
        let line = self.line();
        match self.kind {
            Kind::Passing | Kind::Busy | Kind::QuotaSpent => Error::Outage(line),
            Kind::ContextFull => Error::ContextFull(line),
            Kind::Rejected => Error::Rejected(line),
            Kind::Stopped => Error::Stopped,
        }
    }
}

fn implied_status(error: &Value) -> u16 {
    let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
    code.filter(|code| (400..600).contains(code)).unwrap_or(match word(&error["type"]) {
        _ if error["code"] == "rate_limit_exceeded" => 429,
        _ if word(&error["code"]).starts_with("invalid_") => 400,
        _ if word(&error["code"]).ends_with("_policy") => 400,
        "invalid_request_error" | "authentication_error" | "permission_error" => 400,
        "not_found_error" => 404,
        "rate_limit_error" | "overloaded_error" => 429,
        _ => 500,
    })
}

fn classify(status: u16, body: &str, names_a_wait: bool) -> Kind {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    let soon = names_a_wait || says(&["perminute", "per min", "per second", "retry", "try again"]);
    let spent = says(&["quota"]) && !says(&["check quota"]);
    match status {
        402 => Kind::QuotaSpent,
        _ if PHRASES.spent.iter().any(|phrase| body.contains(phrase)) => Kind::QuotaSpent,
        429 if says(&["perday", "per day", "limit: 0,"]) => Kind::QuotaSpent,
        429 if spent && !soon => Kind::QuotaSpent,
        429 | 529 => Kind::Busy,
        413 => Kind::ContextFull,
        _ if is_overflow(body) => Kind::ContextFull,
        // A local server answers 503 for as long as it is reading the weights.
        503 if says(&["loading model", "overloaded", "high demand"]) => Kind::Busy,
        // The server could not parse its own model's call, and the next sample may differ.
        400 if says(&["tool_use_failed"]) => Kind::Passing,
        501 | 505 => Kind::Rejected,
        408 | 409 | 425 | 500.. => Kind::Passing,
        _ => Kind::Rejected,
    }
}
