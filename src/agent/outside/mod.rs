//! Runs other people's agents in the sandbox. A driver speaks the agent's protocol, `relay` serves
//! it the host's tools, and `proxy` serves it the host's model.

mod acp;
mod launch;
mod pi;
mod proxy;
mod relay;
mod session;

use std::path::PathBuf;

use futures_util::future::Either;
use serde_json::Value;

pub use launch::{Agent, Place, survey};
pub use relay::{ARGUMENT, relay};

use super::{AgentHost, PROMPT};
use crate::config::agents::AgentProtocol;
use crate::llm::{Damaged, Model, ToolSpec};
use crate::protocol::Halt;
use crate::secret;
use launch::{Launched, Listeners};
use session::Session;

/// An agent with a copy of its own is the only one to write there, so the two never disagree.
const WRITING_TOOLS: [&str; 4] = ["edit_file", "write_file", "delete_file", "run_command"];

/// What an agent wants leave to do with a tool of its own.
#[derive(Debug, PartialEq)]
pub enum PermissionRequest {
    Run(String),
    Read(Vec<PathBuf>),
    Change(Vec<PathBuf>),
    Other,
}

/// What an outside agent needs of the host, beyond a [`AgentHost`].
pub trait OutsideAgentHost: AgentHost {
    /// Judges a requested call that the agent does not make, and says why it did not run.
    fn dismiss(
        &self,
        call: u32,
        name: &str,
        arguments: &Result<Value, Damaged>,
    ) -> Result<String, Halt>;
    /// Records what the agent says came of a call to a tool of its own.
    fn observe(&self, call: u32, ok: bool, output: &str) -> Result<(), Halt>;
    /// Judges a permission request, and waits for a person where policy asks.
    fn permit(
        &self,
        permission_request: PermissionRequest,
        described: &Value,
    ) -> impl Future<Output = Result<bool, Halt>> + Send;
    /// Takes over what the agent changed in its copy, or says why not.
    fn gather(&self) -> impl Future<Output = Result<Result<(), String>, Halt>> + Send;
    fn warn(&self, message: String);
    /// Ends the run, unless something else has.
    fn fail(&self, halt: Halt);
}

pub struct Work<'a> {
    pub agent: &'a Agent,
    /// `None` when the agent's own login is lent.
    pub model: Option<Model>,
    pub tools: Vec<ToolSpec>,
    pub task: String,
    pub context_tokens: u64,
}

/// Returns once the agent has made a valid submission. However it ends, no process is left.
pub async fn work(
    host: &impl OutsideAgentHost,
    mut work: Work<'_>,
    place: Place<'_>,
) -> Result<(), Halt> {
    let Work { agent, .. } = work;
    let gated = agent.definition.gated;
    work.tools.retain(|tool| gated || !WRITING_TOOLS.contains(&tool.name.as_str()));
    let unstarted = |error| Halt::setup(format!("{} could not be started: {error}", agent.name));
    let listeners = Listeners::open().await.map_err(unstarted)?;
    secret::learn(agent.login_secrets(place.user).iter().map(String::as_str));
    let Launched { process, mut pipes, errors, opening } =
        launch::start(&work, place, &listeners).map_err(unstarted)?;
    let setting = if gated {
        include_str!("../../../assets/agents/gated.md")
    } else {
        include_str!("../../../assets/agents/own-tools.md")
    };
    // An agent with a lent login sends this to its provider itself.
    let prompt = format!("{PROMPT}\n{setting}\n{}", secret::mask(&work.task));
    let session = Session::new(host, &work);
    let driver = match agent.definition.protocol {
        AgentProtocol::Pi => Either::Left(pi::drive(&session, &mut pipes, prompt)),
        AgentProtocol::Acp => Either::Right(acp::drive(&session, &mut pipes, opening, prompt)),
    };
    let serving = async {
        tokio::join!(
            async { driver.await.unwrap_or_else(|halt| session.fail(halt)) },
            proxy::serve(&session, &listeners, &work),
            relay::serve(&session, &listeners),
            session.watch(&process, errors),
        );
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = session.outcome() => outcome,
        never = serving => never,
    };
    process.end().await;
    outcome
}
