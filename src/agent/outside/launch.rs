//! Starts an agent in the sandbox, with a fresh home and two loopback ports that lead to the host.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::net::Ipv4Addr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{fs, iter};

use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::net::unix::pipe;

use super::{Work, pi, relay};
use crate::agent::rpc::Lines;
use crate::config::agents::AgentProtocol;
use crate::sandbox::{AgentJob, AgentProcess, Env, Mount, Sandbox};
use crate::util::text;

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
    let mut process = place.sandbox.start_agent(AgentJob {
        programs: named.filter(|file| !file.starts_with(place.folder)).collect(),
        network: agent.lent_login,
        ports: ports.into(),
        argv,
        env,
        cwd,
        scratch,
        mounts,
    })?;
    match (process.stdin.take(), process.stdout.take(), process.stderr.take()) {
        (Some(input), Some(output), Some(errors)) => {
            let pipes = Pipes { input, output: Lines::new(output) };
            Ok(Launched { process, pipes, errors, opening })
        }
        _ => Err(io::ErrorKind::BrokenPipe.into()),
    }
}

/// The model's name for the agent, which picks its prompt by it. It goes into files unquoted.
fn label(model: &str) -> String {
    let name = model.rsplit('/').next().unwrap_or(model);
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-")
}
