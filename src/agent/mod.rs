//! Drives the agents that propose a patch: the built-in loop, and other people's programs. An agent
//! acts only through an [`AgentHost`], which judges and records each call.

mod builtin;
pub mod mcp;
pub mod outside;
pub mod rpc;

use std::ops::ControlFlow;

use serde_json::Value;

pub use builtin::work;

use crate::llm::{Damaged, Model, Progress, ToolSpec};
use crate::protocol::{Halt, Usage};
use crate::util::pattern::valid;

pub const PROMPT: &str = include_str!("../../assets/prompt.md");

/// What a tool tells the agent.
#[derive(Clone, Debug)]
pub struct ToolReply {
    pub ok: bool,
    pub output: String,
    /// A valid `submit`, which ends the agent's work.
    pub submitted: bool,
}

/// What the user wants of the agent at its next turn.
pub enum Direction {
    Say(String),
    Compact,
    Use(Model),
}

/// The host, as an agent's driver sees it. An `Err` means that the run is over.
pub trait AgentHost: Sync {
    /// Returns the turn's number.
    fn begin_turn(&self) -> Result<u32, Halt>;
    /// Breaks when the run is over.
    fn progress(&self, turn: u32, progress: Progress<'_>) -> ControlFlow<()>;
    fn end_turn(&self, turn: u32, usage: Usage) -> Result<(), Halt>;
    /// Records that the agent asked for a tool, and returns the call's number.
    fn request(&self, turn: u32, name: &str, arguments: &Result<Value, Damaged>) -> u32;
    /// Judges a requested call and, if policy permits, runs it.
    fn call(
        &self,
        call: u32,
        name: &str,
        arguments: &Result<Value, Damaged>,
    ) -> impl Future<Output = Result<ToolReply, Halt>> + Send;
    /// The oldest direction that the agent has yet to take. May wait for a confirmation.
    fn direction(&self) -> impl Future<Output = Result<Option<Direction>, Halt>> + Send;
    fn note(&self, message: &str);
    /// Resolves when something else has ended the run.
    fn halted(&self) -> impl Future<Output = Halt> + Send;
}

/// The descriptions of the tools with these names.
pub fn tool_specs(names: &[&str]) -> Vec<ToolSpec> {
    let mut tools: Vec<ToolSpec> =
        valid(serde_json::from_str(include_str!("../../assets/tools.json")));
    tools.retain(|tool| names.contains(&tool.name.as_str()));
    tools
}
