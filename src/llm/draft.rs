//! Gathers a reply while it arrives, and checks each finished one in the same way, whatever its
//! source.

use std::collections::HashSet;

use serde_json::Value;

use super::{Damaged, Finish, Message, Reply, Request, ToolCall, json};
use crate::protocol::Usage;

#[derive(Debug, Default)]
pub struct Draft {
    pub text: String,
    pub calls: Vec<DraftCall>,
    /// Set once the provider has said that the reply is whole.
    pub finish: Option<Finish>,
    /// Set once nothing more can follow, not even a token count.
    pub closed: bool,
    pub usage: Usage,
    pub echo: Value,
}

#[derive(Debug, Default)]
pub struct DraftCall {
    /// The position that a chat stream gave it.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub signature: Value,
    /// A fault that the provider itself reported.
    pub fault: Option<String>,
}

impl Draft {
    pub fn close(&mut self) {
        self.finish.get_or_insert(Finish::Stop);
        self.closed = true;
    }

    /// Providers repeat their counts as running totals, or give each in a different event.
    pub fn count(&mut self, input: u64, output: u64) {
        self.usage.input_tokens = self.usage.input_tokens.max(input);
        self.usage.output_tokens = self.usage.output_tokens.max(output);
    }

    pub fn seal(self, request: &Request<'_>, ids: &mut Ids) -> Reply {
        let finish = self.finish.unwrap_or(Finish::Stop);
        let calls = self.calls.into_iter().map(|call| call.seal(finish, ids)).collect();
        let mut reply =
            Reply { text: self.text, calls, finish, usage: self.usage, echo: self.echo };
        if reply.usage.input_tokens == 0 {
            reply.usage.input_tokens = tokens(request_size(request));
        }
        if reply.usage.output_tokens == 0 {
            reply.usage.output_tokens = tokens(reply_size(&reply));
        }
        reply
    }
}

impl DraftCall {
    fn seal(self, finish: Finish, ids: &mut Ids) -> ToolCall {
        let nameless = self.name.trim().is_empty();
        let fault = self.fault.or_else(|| {
            let unstarted = finish != Finish::Stop && self.arguments.trim().is_empty();
            let fault = match (nameless, unstarted) {
                (true, _) => "the call names no tool",
                (_, true) => "the reply was cut off before the call's arguments",
                _ => return None,
            };
            Some(fault.to_owned())
        });
        ToolCall {
            id: ids.claim(&self.id),
            name: if nameless { "unnamed".to_owned() } else { self.name },
            arguments: match fault {
                Some(problem) => Err(Damaged { raw: self.arguments, problem }),
                None => json::arguments(self.arguments),
            },
            signature: self.signature,
            given_id: self.id,
        }
    }
}

/// The call ids of one conversation.
#[derive(Clone, Debug, Default)]
pub struct Ids(HashSet<String>);

impl Ids {
    /// `wanted` if it is usable and new. Otherwise nine letters and digits, the one shape that
    /// the strictest servers take.
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut id = wanted.to_owned();
        let mut number = self.0.len();
        while id.trim().is_empty() || id.len() > 8192 || !self.0.insert(id.clone()) {
            number += 1;
            id = format!("call{number:05}");
        }
        id
    }
}

fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

fn request_size(request: &Request<'_>) -> usize {
    let tools = request
        .tools
        .iter()
        .map(|tool| tool.name.len() + tool.description.len() + tool.parameters.to_string().len());
    let messages = request.messages.iter().map(|message| match message {
        Message::User(text) => text.len(),
        Message::Assistant(reply) => reply_size(reply),
        Message::ToolResults(results) => results.iter().map(|result| result.output.len()).sum(),
    });
    request.system.len() + tools.chain(messages).sum::<usize>()
}

fn reply_size(reply: &Reply) -> usize {
    let calls = reply.calls.iter().map(|call| match &call.arguments {
        Ok(arguments) => call.name.len() + arguments.to_string().len(),
        Err(damaged) => call.name.len() + damaged.raw.len(),
    });
    let reasoning = if reply.echo.is_null() { 0 } else { reply.echo.to_string().len() };
    reply.text.len() + reasoning + calls.sum::<usize>()
}
