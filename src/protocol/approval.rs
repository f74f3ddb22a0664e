//! Defines a request for permission to do one thing, and its answer. Neither is a verdict or a
//! decision.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who answers a run's requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    /// A person.
    #[default]
    Manual,
    /// A second model may clear a low-risk request or deny one, and a person answers the rest.
    Smart,
    /// Nobody: what would have asked goes ahead.
    Off,
}

impl Mode {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What a request is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Command,
    Edit,
    /// A command past the rate limit.
    Burst,
    /// The user's own words ask for something dangerous.
    Instruction,
    /// A vault action.
    Action,
    /// A vault request for something that only a person can get.
    Resource,
}

impl Topic {
    /// Whether an approval can stand for the same thing again.
    pub fn takes_grants(self) -> bool {
        matches!(self, Self::Command | Self::Edit)
    }
}

/// Who waits for the answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Origin {
    Run { run: String, repo: String, dossier: String },
    Vault { vault: String, item: String },
}

impl Origin {
    pub fn run(&self) -> Option<&str> {
        if let Self::Run { run, .. } = self { Some(run) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ask {
    /// Six hexadecimal digits, of which the first is a numeral, so that no word looks like one.
    pub id: String,
    pub topic: Topic,
    /// One line.
    pub summary: String,
    /// All of what would be done. Secrets in it are masked, and a journal also bounds it.
    pub action: String,
    /// SHA-256 of the exact, unmasked action, to which an answer is bound.
    pub digest: String,
    pub rule: String,
    pub reason: String,
    pub asked: Timestamp,
    /// After this, the answer is no.
    pub deadline: Timestamp,
    #[serde(flatten)]
    pub origin: Origin,
}

/// How long an approval lasts. It never covers more than the exact action.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Scope {
    #[default]
    Once,
    /// For the rest of the run.
    Session,
    /// In this repository, until it is revoked.
    Always,
}

impl Scope {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// The request's.
    pub id: String,
    pub digest: String,
    pub approved: bool,
    pub scope: Scope,
    /// Why not, for the agent.
    pub reason: Option<String>,
    pub who: String,
    /// `console`, `terminal`, `scripted`, `matrix` or `zulip` for a person; otherwise `grant`,
    /// `smart`, `off`, `timeout` or `withdrawn`.
    pub via: String,
    pub answered: Timestamp,
}

impl Answer {
    /// As in `approved (session) by dev, via console`.
    pub fn describe(&self) -> String {
        let word = if self.approved { "approved" } else { "denied" };
        let scope = match self.scope {
            Scope::Once => String::new(),
            lasting => format!(" ({})", lasting.name()),
        };
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{word}{scope} by {}, via {}{reason}", self.who, self.via)
    }
}
