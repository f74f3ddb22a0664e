//! Finds the program that an agent's name means, in the presets or the user's config, and checks
//! that it can run here.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use color_eyre::eyre::{Result, bail, eyre};
use serde_json::Value;

use crate::config::Settings;
use crate::config::agents::AgentDefinition;
use crate::protocol::BUILT_IN;
use crate::sandbox::{Env, on_path};
use crate::util::message;
use crate::util::pattern::valid;
use crate::util::text::{self, words};

const SILENCE_MS: u64 = 120_000;
/// Anything shorter in a login file is a setting, not a token.
const SHORTEST_TOKEN: usize = 32;

/// An outside agent that is installed.
#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    pub definition: AgentDefinition,
    pub version: Option<String>,
    pub lent_login: bool,
    pub(super) program: PathBuf,
    pub(super) silence_ms: u64,
}

/// One preset on this machine.
pub struct InstalledAgent {
    pub name: String,
    /// The program and its version, or what is wrong and the command that mends it.
    pub found: Result<(PathBuf, Option<String>), String>,
}

pub fn survey(env: &Env) -> Vec<InstalledAgent> {
    let look = |(name, definition): (String, AgentDefinition)| InstalledAgent {
        found: locate(&name, &definition, env)
            .map(|program| (program.clone(), version(&program)))
            .map_err(message),
        name,
    };
    presets().into_iter().map(look).collect()
}

fn presets() -> BTreeMap<String, AgentDefinition> {
    valid(toml::from_str(include_str!("../../../assets/agents/presets.toml")))
}

impl Agent {
    /// The agent that the settings name, or `None` for the built-in one. A script needs no login.
    pub fn find(settings: &Settings, env: &Env, scripted: bool) -> Result<Option<Self>> {
        let given = &settings.agent;
        let Some(name) = given.name.clone().filter(|name| name != BUILT_IN) else {
            return Ok(None);
        };
        let mut known = presets();
        known.extend(given.custom.clone());
        let Some(definition) = known.remove(&name) else {
            let names: Vec<&str> =
                [BUILT_IN].into_iter().chain(known.keys().map(|known| &**known)).collect();
            bail!(
                "there is no agent `{}`; choose one of {}, or define it under [agent.custom] in your config.{}",
                text::one_line(&name, 60),
                names.join(", "),
                words::did_you_mean(&name, names.iter().copied())
            );
        };
        let program = locate(&name, &definition, env)?;
        let lent_login = !scripted && given.lend_login.contains(&name);
        // The host sees neither an agent's own commands nor its own model at work.
        let unseen = lent_login || !definition.gated;
        let silence_ms = if unseen { settings.budgets.check_time_ms } else { SILENCE_MS };
        let silence_ms = given.silence_ms.unwrap_or(silence_ms);
        let version = version(&program);
        Ok(Some(Self { name, definition, version, lent_login, program, silence_ms }))
    }

    /// The files of the user's login that exist, each with its path from the home folder.
    pub(super) fn login_files(&self, user: &Env) -> Vec<(&str, Vec<u8>)> {
        let Some(home) = user.get("HOME").filter(|_| self.lent_login) else { return Vec::new() };
        let files = self.definition.login.files.iter();
        files
            .filter_map(|file| Some((&**file, fs::read(Path::new(home).join(file)).ok()?)))
            .collect()
    }

    /// The tokens in a lent login, which no dossier may hold.
    pub(super) fn login_secrets(&self, user: &Env) -> Vec<String> {
        let files = self.login_files(user);
        let mut pending: Vec<Value> =
            files.iter().filter_map(|(_, bytes)| serde_json::from_slice(bytes).ok()).collect();
        let variables = self.definition.login.env.iter();
        let mut secrets: Vec<String> =
            variables.filter_map(|variable| user.get(variable).cloned()).collect();
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) if text.len() >= SHORTEST_TOKEN => secrets.push(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.into_values()),
                _ => {}
            }
        }
        secrets
    }
}

fn locate(name: &str, definition: &AgentDefinition, env: &Env) -> Result<PathBuf> {
    let word = definition.command.first().map_or("", String::as_str);
    let program = on_path(env, word).ok_or_else(|| {
        let advice = match &definition.install {
            Some(install) => format!("install it with `{install}`"),
            None => "`command` must start with a program on PATH, or an absolute path".to_owned(),
        };
        eyre!("the agent {name} needs `{word}`, which was not found; {advice}")
    })?;
    if let Some(oldest) = definition.node.as_deref().filter(|_| runs_on_node(&program)) {
        let found = node_version(env);
        if found.as_deref().is_none_or(|found| numbers(found) < numbers(oldest)) {
            let found = found.map_or("there is none on PATH".to_owned(), |version| {
                format!("PATH has {version}")
            });
            bail!(
                "the agent {name} needs Node {oldest} or later, and {found}; install one with \
                 `nvm install --lts`, or from https://nodejs.org"
            );
        }
    }
    Ok(program)
}

fn runs_on_node(program: &Path) -> bool {
    let mut head = Vec::new();
    _ = fs::File::open(program).and_then(|file| file.take(64).read_to_end(&mut head));
    head.starts_with(b"#!/usr/bin/env node")
}

fn node_version(env: &Env) -> Option<String> {
    let mut node = Command::new(on_path(env, "node")?);
    let said = node.arg("--version").env_clear().envs(env).stdin(Stdio::null()).output().ok()?;
    said.status.success().then(|| text::one_line(&String::from_utf8_lossy(&said.stdout), 40))
}

fn numbers(version: &str) -> Vec<u32> {
    version.trim_start_matches('v').split('.').map_while(|part| part.parse().ok()).collect()
}

/// From npm's record, since an agent runs only in the sandbox.
fn version(program: &Path) -> Option<String> {
    let real = program.canonicalize().ok()?;
    let in_a_package = |folder: &&Path| folder.iter().any(|part| part == "node_modules");
    real.ancestors().take_while(in_a_package).find_map(|folder| {
        let package: Value =
            serde_json::from_slice(&fs::read(folder.join("package.json")).ok()?).ok()?;
        package["version"].as_str().map(|version| text::one_line(version, 40))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_preset_names_its_install_command() {
        let surveyed = survey(&Env::new());
        let names: Vec<&str> = surveyed.iter().map(|agent| agent.name.as_str()).collect();
        assert_eq!(names, ["claude", "codex", "gemini", "opencode", "pi"]);
        assert!(
            surveyed.into_iter().all(|agent| agent.found.unwrap_err().contains("npm install -g"))
        );
    }
}
