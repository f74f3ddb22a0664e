//! Declares and merges the `[approvals]` section. An untrusted file can only tighten it.

use color_eyre::eyre::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Globs, Ignored, Span};
use crate::protocol::Mode;

/// What waits for a person, and for how long.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalsSection {
    pub mode: Option<Mode>,
    /// After this long the answer is no. 0 denies at once.
    pub timeout: Option<Span>,
    /// Commands that the built-in rules do not know, and that need not ask, such as `mytool *`.
    pub allow: Vec<String>,
    /// Commands that always ask.
    pub ask: Vec<String>,
    /// Commands that are refused.
    pub deny: Vec<String>,
    /// Paths whose edits ask.
    pub ask_edits: Vec<String>,
    /// The most commands in a minute before one asks.
    pub commands_per_minute: Option<u32>,
    /// The second model in `smart` mode, as `PROVIDER/NAME`. By default, the run's own.
    pub model: Option<String>,
    pub base_url: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ApprovalSettings {
    pub mode: Mode,
    pub timeout_ms: u64,
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    pub ask_edits: Globs,
    pub commands_per_minute: u32,
    /// The name and the address.
    pub model: Option<(String, Option<String>)>,
}

impl Default for ApprovalSettings {
    fn default() -> Self {
        Self {
            mode: Mode::Manual,
            timeout_ms: 60_000,
            allow: Vec::new(),
            ask: Vec::new(),
            deny: Vec::new(),
            ask_edits: Globs::default(),
            commands_per_minute: 30,
            model: None,
        }
    }
}

impl ApprovalSettings {
    pub(super) fn add(&mut self, given: ApprovalsSection, trusted: bool) -> Result<Ignored> {
        self.ask.extend(given.ask);
        self.deny.extend(given.deny);
        self.ask_edits = Globs::any_case([self.ask_edits.patterns(), &given.ask_edits].concat())?;
        let rate = given.commands_per_minute.unwrap_or(self.commands_per_minute);
        if !trusted {
            let loosening = [
                ("approvals.mode", given.mode.is_some_and(|mode| mode != self.mode)),
                ("approvals.timeout", given.timeout.is_some()),
                ("approvals.allow", !given.allow.is_empty()),
                ("approvals.commands_per_minute", rate > self.commands_per_minute),
                ("approvals.model", given.model.is_some() || given.base_url.is_some()),
            ];
            self.commands_per_minute = self.commands_per_minute.min(rate);
            return Ok(super::named_if(&loosening));
        }
        self.mode = given.mode.unwrap_or(self.mode);
        self.timeout_ms = given.timeout.map_or(self.timeout_ms, |timeout| timeout.ms);
        self.allow.extend(given.allow);
        self.commands_per_minute = rate;
        self.model =
            super::named_model("approvals", given.model, given.base_url)?.or(self.model.take());
        Ok(Vec::new())
    }
}
