//! Finds the program that an agent's name means, in the presets or the user's config, and checks
//! that it can run here. It then starts the agent in the sandbox, with a fresh home and two
//! loopback ports that lead to the host.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::net::Ipv4Addr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, iter};

use color_eyre::eyre::{Result, bail, eyre};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::net::unix::pipe;

use super::{Work, pi, relay};
use crate::agent::rpc::Lines;
use crate::config::Settings;
use crate::config::agents::{AgentDefinition, AgentProtocol};
use crate::protocol::BUILT_IN;
use crate::sandbox::{AgentJob, AgentProcess, Env, Job, Mount, Sandbox, on_path};
use crate::util::message;
use crate::util::pattern::valid;
use crate::util::text::{self, words};

/// What an agent with the network needs to get through a company's proxy.
const NETWORK: &str = "HTTPS_PROXY https_proxy HTTP_PROXY http_proxy NO_PROXY no_proxy";

/// Where an agent runs.
pub struct Place<'a> {
    pub sandbox: &'a Sandbox,
    /// The user's environment, from which only a lent login takes anything.
    pub user: &'a Env,
    /// An empty folder that lasts as long as the agent.
    pub folder: &'a Path,
    pub env: Env,
    /// The root of its copy of the repository, if it has one, and the mounts that make it.
    pub copy: Option<(PathBuf, Vec<Mount>)>,
}

/// The host's listeners. Other users of this machine can reach them, so both ask for the token.
pub struct Listeners {
    pub model: TcpListener,
    pub tools: TcpListener,
    pub token: String,
}

impl Listeners {
    pub async fn open() -> io::Result<Self> {
        let mut random = [0; 32];
        fs::File::open("/dev/urandom")?.read_exact(&mut random)?;
        let listen = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        Ok(Self { model: listen().await?, tools: listen().await?, token: text::sha256(random) })
    }
}

pub struct Pipes {
    pub input: pipe::Sender,
    pub output: Lines<pipe::Receiver>,
}

pub struct Launched {
    pub process: AgentProcess,
    pub pipes: Pipes,
    pub errors: pipe::Receiver,
    /// The parameters of ACP's `session/new`.
    pub opening: Value,
}

pub fn start(work: &Work<'_>, place: Place<'_>, listeners: &Listeners) -> io::Result<Launched> {
    let (agent, definition) = (work.agent, &work.agent.definition);
    let [home, empty, scratch] = ["home", "work", "supervisor"].map(|name| place.folder.join(name));
    for folder in [&home, &home.join("tmp"), &empty, &scratch] {
        fs::DirBuilder::new().mode(0o700).create(folder)?;
    }
    let ports = [listeners.model.local_addr()?.port(), listeners.tools.local_addr()?.port()];
    let words = [
        ("{url}", format!("http://127.0.0.1:{}", ports[0])),
        ("{key}", listeners.token.clone()),
        ("{model}", work.model.as_ref().map(|model| label(&model.name())).unwrap_or_default()),
        ("{home}", text::path_to_text(&home)),
    ];
    let fill =
        |text: &String| words.iter().fold(text.clone(), |text, word| text.replace(word.0, &word.1));
    let filled = |(name, text): (&String, &String)| (name.clone(), fill(text));
    let access = work.model.as_ref().map(|_| definition.model.clone()).unwrap_or_default();

    let mut files: BTreeMap<String, String> =
        definition.files.iter().chain(&access.files).map(filled).collect();
    let arguments = definition.command.iter().skip(1).chain(&access.args).map(fill);
    let mut argv: Vec<String> =
        iter::once(text::path_to_text(&agent.program)).chain(arguments).collect();
    if definition.protocol == AgentProtocol::Pi {
        files.insert(pi::EXTENSION.to_owned(), pi::extension(&work.tools));
        argv.extend(pi::arguments(work, &home));
    }
    let files = files.iter().map(|(path, text)| (path.as_str(), text.clone().into_bytes()));
    for (path, bytes) in agent.login_files(place.user).into_iter().chain(files) {
        let file = home.join(path);
        fs::create_dir_all(file.parent().unwrap_or(&home))?;
        fs::write(file, bytes)?;
    }

    let mut env = place.env;
    env.insert("HOME".to_owned(), text::path_to_text(&home));
    env.insert("TMPDIR".to_owned(), text::path_to_text(&home.join("tmp")));
    env.extend(definition.env.iter().chain(&access.env).map(filled));
    if agent.lent_login {
        let lent = NETWORK.split(' ').chain(definition.login.env.iter().map(String::as_str));
        env.extend(lent.filter_map(|name| Some((name.to_owned(), place.user.get(name)?.clone()))));
    }

    let (cwd, mut mounts) =
        place.copy.unwrap_or_else(|| (empty.clone(), vec![Mount::Writable { at: empty }]));
    mounts.push(Mount::Writable { at: home });
    let server = relay::server(&place.sandbox.own_binary()?, ports[1], &listeners.token);
    let mut opening = json!({"cwd": text::path_to_text(&cwd), "mcpServers": [server]});
    if let Some(session) = &definition.session {
        opening["_meta"] = session.clone();
    }
    let named = argv.iter().map(PathBuf::from).filter(|file| file.is_absolute() && file.is_file());
    let (process, input, [output, errors]) = place.sandbox.start_agent(AgentJob {
        programs: named.filter(|file| !file.starts_with(place.folder)).collect(),
        network: agent.lent_login,
        ports: ports.into(),
        job: Job { argv, cwd, env, mounts, scratch },
    })?;
    Ok(Launched { process, pipes: Pipes { input, output: Lines::new(output) }, errors, opening })
}

/// The model's name for the agent, which picks its prompt by it. It goes into files unquoted.
fn label(model: &str) -> String {
    let name = model.rsplit('/').next().unwrap_or(model);
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-")
}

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
            let found = found.map(|version| format!("PATH has {version}"));
            let found = found.as_deref().unwrap_or("there is none on PATH");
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
