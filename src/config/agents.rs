//! Declares, checks and merges the `[agent]` section.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use color_eyre::eyre::{Result, WrapErr, bail, eyre};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Ignored, Span};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSection {
    /// The agent that works on a report: `built-in`, a preset, or one under `custom`.
    pub name: Option<String>,
    /// Agents that get a copy of your login to them, and the network, in place of the host's model.
    pub lend_login: Option<Vec<String>>,
    /// How long an outside agent may do nothing before it counts as hung.
    pub silence: Option<Span>,
    /// Your own agents, by name. One with a preset's name replaces it.
    pub custom: BTreeMap<String, AgentDefinition>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AgentProtocol {
    /// The Agent Client Protocol, version 1.
    #[default]
    Acp,
    /// Pi's RPC mode.
    Pi,
}

/// How to start an outside agent. `{url}`, `{key}`, `{model}` and `{home}` are filled in.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentDefinition {
    /// The program and its arguments.
    pub command: Vec<String>,
    pub protocol: AgentProtocol,
    /// It works with the host's tools alone. Otherwise it keeps its own, on a sandboxed copy.
    pub gated: bool,
    /// The command that installs it, for the message when it is missing.
    pub install: Option<String>,
    /// The oldest Node that it runs on, such as `22.19`.
    pub node: Option<String>,
    /// Its environment.
    pub env: BTreeMap<String, String>,
    /// Files to write in its fresh home, by path.
    pub files: BTreeMap<String, String>,
    /// What it needs besides to use the host's model. Left out when its login is lent.
    pub model: ModelAccess,
    /// What `lend_login` lends it.
    pub login: Login,
    /// Patterns for the files of a repository that would configure it. Its copy lacks them.
    pub hide: Vec<String>,
    /// The `_meta` of ACP's `session/new`.
    pub session: Option<serde_json::Value>,
    /// The ACP session mode to set.
    pub mode: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelAccess {
    /// More arguments.
    pub args: Vec<String>,
    /// More variables.
    pub env: BTreeMap<String, String>,
    /// More files.
    pub files: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Login {
    /// Files to copy from your home to the same place in its own.
    pub files: Vec<String>,
    /// Variables to pass on.
    pub env: Vec<String>,
}

impl AgentDefinition {
    fn check(&self) -> Result<()> {
        if self.command.first().is_none_or(String::is_empty) {
            bail!(r#"`command` is missing; write it like ["my-agent", "acp"]"#);
        }
        let is_below = |path: &&String| {
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
        };
        let mut files = self.files.keys().chain(self.model.files.keys()).chain(&self.login.files);
        match files.find(|path| !is_below(path)) {
            Some(path) => Err(eyre!("`{path}` must be a path from the home folder, with no `..`")),
            None => super::Globs::new(self.hide.clone()).map(drop),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct AgentSettings {
    pub name: Option<String>,
    pub lend_login: Vec<String>,
    pub silence_ms: Option<u64>,
    pub custom: BTreeMap<String, AgentDefinition>,
}

impl AgentSettings {
    pub(super) fn add(&mut self, given: AgentSection, trusted: bool) -> Result<Ignored> {
        for (name, definition) in &given.custom {
            definition.check().wrap_err_with(|| format!("[agent.custom.{name}]"))?;
        }
        self.silence_ms = given.silence.map(|span| span.ms).or(self.silence_ms);
        if !trusted {
            let loosening = [
                ("agent.name", given.name.is_some()),
                ("agent.lend_login", given.lend_login.is_some()),
                ("agent.custom", !given.custom.is_empty()),
            ];
            return Ok(super::named_if(&loosening));
        }
        self.name = given.name.or(self.name.take());
        if let Some(names) = given.lend_login {
            self.lend_login = names;
        }
        self.custom.extend(given.custom);
        Ok(Vec::new())
    }
}
