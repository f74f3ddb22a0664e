//! Declares, checks and merges the `[vault]` section, which counts only from a trusted file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result, bail, ensure, eyre};
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{CommandLine, Ignored, Span};

/// The type of action whose handler is built in.
const WEBHOOK: &str = "webhook-call";
const HANDLER_TIME: Duration = Duration::from_secs(300);

/// The queue of outside actions and resource requests. It counts only in a trusted file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct VaultSection {
    /// The vault's folder. With one, the agent gets `request_resource`.
    pub dir: Option<PathBuf>,
    /// Where approved entries go. By default, RESOURCES.md in the vault's folder.
    pub resources: Option<PathBuf>,
    /// How long an escalated action waits for an answer.
    pub timeout: Option<Span>,
    /// How long a resource request waits for an answer.
    pub resource_timeout: Option<Span>,
    /// Whether moving a resource request to `approved` approves it.
    pub approve_by_move: Option<bool>,
    /// How often a handler that fails is run in all.
    pub attempts: Option<u32>,
    /// The wait after a handler's second failure, which doubles after each later one.
    pub backoff: Option<Span>,
    /// A model that may raise an action's risk or reject it, as `PROVIDER/NAME`.
    pub model: Option<String>,
    pub base_url: Option<String>,
    /// The types of action, by name.
    pub actions: BTreeMap<String, ActionSection>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ActionSection {
    /// Runs in this file's folder, with the payload as JSON on standard input.
    pub command: Option<CommandLine>,
    /// By default, `high`.
    pub risk: Risk,
    /// Whether the action can be undone, which lets a medium risk fire unasked.
    pub reversible: bool,
    /// The handler's time limit.
    pub timeout: Option<Span>,
    /// More variables for the command: `NAME` passes yours on, and `NAME=value` sets one.
    pub env: Vec<String>,
    /// For `webhook-call`: the addresses that may be called, with all that lies below them.
    pub allow: Vec<String>,
    /// For `webhook-call`: the variable that holds a bearer token.
    pub token_env: Option<String>,
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Risk {
    Low,
    Medium,
    #[default]
    High,
}

impl Risk {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ActionType {
    pub risk: Risk,
    pub reversible: bool,
    pub time: Duration,
    pub handler: Handler,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Handler {
    Command { line: CommandLine, folder: PathBuf, env: Vec<String> },
    Webhook { allow: Vec<Url>, token_env: Option<String> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct VaultSettings {
    pub dir: Option<PathBuf>,
    pub resources: Option<PathBuf>,
    pub timeout: Duration,
    pub resource_timeout: Duration,
    pub approve_by_move: bool,
    pub attempts: u32,
    pub backoff: Duration,
    /// The name and the address.
    pub model: Option<(String, Option<String>)>,
    pub actions: BTreeMap<String, ActionType>,
    /// The types that only a file which is not trusted has a handler for.
    pub untrusted: Vec<String>,
}

impl Default for VaultSettings {
    fn default() -> Self {
        Self {
            dir: None,
            resources: None,
            timeout: Duration::from_hours(48),
            resource_timeout: Duration::from_hours(30 * 24),
            approve_by_move: true,
            attempts: 5,
            backoff: Duration::from_secs(60),
            model: None,
            actions: BTreeMap::new(),
            untrusted: Vec::new(),
        }
    }
}

impl VaultSection {
    /// Takes relative paths from `folder`, which holds the file that they are written in.
    pub fn anchor(&mut self, folder: &Path) {
        let handlers = self.actions.values_mut().map(|action| &mut action.folder);
        anchor(self.dir.iter_mut().chain(&mut self.resources).chain(handlers), folder);
    }
}

impl VaultSettings {
    /// Takes the paths that are still relative from `root`: they are from the repository's file.
    pub fn anchor(&mut self, root: &Path) {
        let handlers = self.actions.values_mut().filter_map(|action| match &mut action.handler {
            Handler::Command { folder, .. } => Some(folder),
            Handler::Webhook { .. } => None,
        });
        anchor(self.dir.iter_mut().chain(&mut self.resources).chain(handlers), root);
    }

    pub(super) fn add(&mut self, given: VaultSection, trusted: bool) -> Result<Ignored> {
        if !trusted {
            self.untrusted.extend(given.actions.keys().cloned());
            return Ok(super::named_if(&[
                ("vault.dir", given.dir.is_some()),
                ("vault.resources", given.resources.is_some()),
                ("vault.timeout", given.timeout.is_some()),
                ("vault.resource_timeout", given.resource_timeout.is_some()),
                ("vault.approve_by_move", given.approve_by_move.is_some()),
                ("vault.attempts", given.attempts.is_some()),
                ("vault.backoff", given.backoff.is_some()),
                ("vault.model", given.model.is_some() || given.base_url.is_some()),
                ("vault.actions", !given.actions.is_empty()),
            ]));
        }
        ensure!(given.attempts != Some(0), "`attempts` under [vault] must be at least 1");
        self.dir = given.dir.map(from_home).or(self.dir.take());
        self.resources = given.resources.map(from_home).or(self.resources.take());
        self.timeout = given.timeout.map_or(self.timeout, duration);
        self.resource_timeout = given.resource_timeout.map_or(self.resource_timeout, duration);
        self.approve_by_move = given.approve_by_move.unwrap_or(self.approve_by_move);
        self.attempts = given.attempts.unwrap_or(self.attempts);
        self.backoff = given.backoff.map_or(self.backoff, duration);
        self.model =
            super::named_model("vault", given.model, given.base_url)?.or(self.model.take());
        for (name, action) in given.actions {
            let checked = action.check(&name);
            let action = checked.map_err(|problem| eyre!("[vault.actions.{name}] {problem:#}"))?;
            self.actions.insert(name, action);
        }
        Ok(Vec::new())
    }
}

impl ActionSection {
    fn check(self, name: &str) -> Result<ActionType> {
        let handler = if name == WEBHOOK {
            if self.command.is_some() || !self.env.is_empty() || self.allow.is_empty() {
                bail!("is built in: give it `allow`, and no `command` or `env`");
            }
            let allow =
                self.allow.iter().map(|written| address(written)).collect::<Result<_, _>>()?;
            Handler::Webhook { allow, token_env: self.token_env }
        } else if !self.allow.is_empty() || self.token_env.is_some() {
            bail!("cannot have `allow` or `token_env`, which are for {WEBHOOK}");
        } else {
            let line = self.command.filter(|line| line.program().is_some());
            let line = line.ok_or_eyre("needs a `command`")?;
            line.check_spaces().map_err(|problem| eyre!("has a `command` that {problem:#}"))?;
            Handler::Command { line, folder: self.folder, env: self.env }
        };
        let time = self.timeout.map_or(HANDLER_TIME, duration);
        ensure!(!time.is_zero(), "needs a `timeout` above 0");
        Ok(ActionType { risk: self.risk, reversible: self.reversible, time, handler })
    }
}

fn address(written: &str) -> Result<Url> {
    crate::util::http::plain_url(written).filter(|_| !written.contains('*')).ok_or_else(|| {
        eyre!("allows only addresses like https://example.com/hooks, with no wildcard or password")
    })
}

fn duration(span: Span) -> Duration {
    Duration::from_millis(span.ms)
}

fn from_home(path: PathBuf) -> PathBuf {
    let below = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    below.unwrap_or(path)
}

fn anchor<'a>(paths: impl Iterator<Item = &'a mut PathBuf>, folder: &Path) {
    paths.filter(|path| !path.starts_with("~")).for_each(|path| *path = folder.join(&*path));
}
