//! Tracks the calls that a model asked for, until the agent makes them or passes them over.
//!
//! An agent answers unknown tools and arguments that it dislikes by itself, so the host would never
//! hear of the worst calls if it judged only those that arrive.

use std::collections::HashMap;

use serde_json::Value;

use super::OutsideAgentHost;
use crate::agent::ToolReply;
use crate::llm::Damaged;
use crate::protocol::Halt;

pub struct Asked {
    /// What the agent knows the call by.
    pub id: String,
    pub number: u32,
    pub name: String,
    pub arguments: Result<Value, Damaged>,
    /// It is for a tool of the agent's own.
    pub own: bool,
}

/// What the host said to a call.
pub struct Answered {
    pub reply: ToolReply,
    /// The agent never heard it, so the model must be given it in place of the agent's version.
    pub unheard: bool,
}

#[derive(Default)]
pub struct Calls {
    open: Vec<Asked>,
    pub answered: HashMap<String, Answered>,
    /// The latest tool error, for the verdict if the agent gives up.
    pub last_error: Option<String>,
}

impl Calls {
    /// A call that can never run is judged at once. The rest wait for the agent.
    pub fn expect(
        &mut self,
        host: &impl OutsideAgentHost,
        asked: Asked,
        is_offered: bool,
    ) -> Result<(), Halt> {
        if is_offered && (asked.own || asked.arguments.is_ok()) {
            self.open.push(asked);
            return Ok(());
        }
        let output = host.dismiss(asked.number, &asked.name, &asked.arguments)?;
        self.answer(asked, ToolReply { ok: false, output, submitted: false }, true);
        Ok(())
    }

    /// The open call that the agent is now making. MCP carries no id.
    pub fn claim(&mut self, id: Option<&str>, name: &str, arguments: &Value) -> Option<Asked> {
        let is_it = |asked: &Asked| match id {
            Some(id) => asked.id == id,
            None => asked.arguments.as_ref() == Ok(arguments),
        };
        let at =
            self.open.iter().position(|asked| !asked.own && asked.name == name && is_it(asked))?;
        Some(self.open.remove(at))
    }

    pub fn answer(&mut self, asked: Asked, reply: ToolReply, unheard: bool) {
        if !reply.ok {
            self.last_error = Some(format!("{}: {}", asked.name, reply.output));
        }
        self.answered.insert(asked.id, Answered { reply, unheard });
    }

    /// Closes every open call. `said` gives the agent's own result for an id.
    pub fn settle<'a>(
        &mut self,
        host: &impl OutsideAgentHost,
        said: impl Fn(&str) -> Option<(bool, &'a str)>,
    ) -> Result<(), Halt> {
        for asked in std::mem::take(&mut self.open) {
            if asked.own {
                let (ok, output) = said(&asked.id).unwrap_or((false, "The agent gave no result."));
                host.observe(asked.number, ok, output)?;
            } else {
                let output = host.dismiss(asked.number, &asked.name, &asked.arguments)?;
                self.answer(asked, ToolReply { ok: false, output, submitted: false }, true);
            }
        }
        Ok(())
    }
}
