//! Runs the built-in agent. Each turn asks the model, has the host run its calls, and adds the
//! results to the conversation, until a submission is valid. A conversation that grows too long has
//! its old tool results shortened.

use super::{AgentHost, Direction, PROMPT};
use crate::llm::{self, Finish, Message, Model, Reply, Request, ToolResult, ToolSpec};
use crate::protocol::{Halt, Status};
use crate::util::text;

pub(super) const REMINDER: &str =
    "You have not called `submit`. Go on with the tools, or say why you cannot.";

/// Returns once the agent has made a valid submission.
pub async fn work(
    host: &impl AgentHost,
    mut model: Model,
    tools: &[ToolSpec],
    task: String,
    context_tokens: u64,
) -> Result<(), Halt> {
    let mut conversation = Conversation { messages: vec![Message::User(task)], compacted: false };
    let mut last_error = None;
    // A model often stops to talk once. A script that stops has ended.
    let mut may_remind = !model.is_scripted();
    let mut in_context = 0;
    loop {
        let mut must_compact = is_nearly_full(in_context, context_tokens);
        while let Some(direction) = host.direction().await? {
            match direction {
                Direction::Say(words) => conversation.messages.push(Message::User(words)),
                Direction::Compact => must_compact = true,
                Direction::Use(other) => conversation.switch(&mut model, other),
            }
        }
        if must_compact {
            compact(host, &mut conversation);
        }
        let turn = host.begin_turn()?;
        let reply = ask(host, &mut model, PROMPT, tools, &mut conversation, turn).await?;
        let numbers: Vec<u32> = reply
            .calls
            .iter()
            .map(|call| host.request(turn, &call.name, &call.arguments))
            .collect();
        host.end_turn(turn, reply.usage)?;
        in_context = reply.usage.total();
        if reply.finish == Finish::Refusal
            || reply.calls.is_empty() && !std::mem::take(&mut may_remind)
        {
            return Err(gave_up(&reply.text, reply.finish, last_error));
        }
        let mut results = Vec::new();
        for (call, number) in reply.calls.iter().zip(numbers) {
            let done = host.call(number, &call.name, &call.arguments).await?;
            if done.submitted {
                return Ok(());
            }
            if !done.ok {
                last_error = Some(format!("{}: {}", call.name, done.output));
            }
            let (id, name) = (call.id.clone(), call.name.clone());
            results.push(ToolResult { id, name, ok: done.ok, output: done.output });
        }
        conversation.messages.push(Message::Assistant(reply));
        conversation.messages.push(if results.is_empty() {
            Message::User(REMINDER.to_owned())
        } else {
            Message::ToolResults(results)
        });
    }
}

pub(super) fn is_nearly_full(in_context: u64, context_tokens: u64) -> bool {
    in_context > context_tokens / 10 * 8
}

pub(super) fn compact(host: &impl AgentHost, conversation: &mut Conversation) {
    let saved = conversation.compact();
    host.note(if saved {
        "The conversation was compacted."
    } else {
        "There was nothing to compact."
    });
}

/// One reply. A conversation that has outgrown the model's context is compacted, once.
pub(super) async fn ask(
    host: &impl AgentHost,
    model: &mut Model,
    system: &str,
    tools: &[ToolSpec],
    conversation: &mut Conversation,
    turn: u32,
) -> Result<Reply, Halt> {
    let mut compacted = false;
    loop {
        let request = Request { system, messages: &conversation.messages, tools };
        let mut progress = |progress: llm::Progress<'_>| host.progress(turn, progress);
        let replied = tokio::select! {
            replied = model.complete(&request, &mut progress) => replied,
            halt = host.halted() => return Err(halt),
        };
        match replied {
            Ok(reply) => return Ok(reply),
            Err(llm::Error::Stopped) => return Err(host.halted().await),
            Err(llm::Error::ContextFull(_)) if !compacted && conversation.compact() => {
                compacted = true;
                host.note("The conversation outgrew the model's context, so old tool results were dropped.");
            }
            Err(error) => {
                let outage = !matches!(error, llm::Error::ContextFull(_));
                let reason = format!("The agent could not go on: {error}");
                return Err(Halt { outage, ..Halt::new(Status::Failed, reason) });
            }
        }
    }
}

pub(super) fn gave_up(said: &str, finish: Finish, last_error: Option<String>) -> Halt {
    let said = text::one_line(said, 200);
    let said = if said.is_empty() { String::new() } else { format!(" It said: {said}") };
    let reason = match (finish, last_error) {
        (Finish::Refusal, _) => format!("The model declined the task.{said}"),
        (Finish::Length, _) => {
            "The model's reply was cut off at its length limit; `/continue` resumes the run."
                .to_owned()
        }
        (_, Some(error)) => {
            let error = text::one_line(&error.replace('\n', " "), 400);
            format!("The agent stopped without a valid submission. Its last error was from {error}")
        }
        (_, None) => format!("The agent stopped without submitting.{said}"),
    };
    Halt::new(Status::Failed, reason)
}

/// What compacting leaves of the task and of the latest tool results.
const KEPT_BYTES: usize = 3000;
/// What it leaves of anything older.
const OLD_BYTES: usize = 200;

/// What the model has been told so far.
#[derive(Default)]
pub(super) struct Conversation {
    pub messages: Vec<Message>,
    pub compacted: bool,
}

impl Conversation {
    /// Goes on with `other` in place of `model`.
    pub fn switch(&mut self, model: &mut Model, other: Model) {
        let replies = self.messages.iter_mut().filter_map(|message| match message {
            Message::Assistant(reply) => Some(reply),
            _ => None,
        });
        model.switch(other, replies);
        let mut ids = Vec::new();
        for message in &mut self.messages {
            match message {
                Message::Assistant(reply) => {
                    ids = reply.calls.iter().map(|call| &call.id).collect()
                }
                Message::ToolResults(results) => {
                    results.iter_mut().zip(&ids).for_each(|(result, id)| result.id.clone_from(id));
                }
                Message::User(_) => {}
            }
        }
    }

    /// Returns whether that saved anything.
    pub fn compact(&mut self) -> bool {
        self.compacted = true;
        self.shorten()
    }

    /// Shortens tool results and the text that calls wrote. No model is asked, so nothing can be
    /// misremembered, and the agent can read any file again. Returns whether that saved anything.
    pub fn shorten(&mut self) -> bool {
        let mut saved = false;
        let mut shorten = |long: &mut String, limit: usize| {
            if long.len() > limit + 100 {
                *long = text::clip(long, limit).into_owned();
                saved = true;
            }
        };
        let last = self.messages.len().saturating_sub(1);
        // The user's words may come after results that the model has yet to see.
        let latest = self.messages.iter().rposition(|message| !matches!(message, Message::User(_)));
        for (index, message) in self.messages.iter_mut().enumerate() {
            let limit = if Some(index) == latest { KEPT_BYTES } else { OLD_BYTES };
            match message {
                // The task ends with test output, which makes way only when there is nothing else.
                Message::User(task) if last == 0 => shorten(task, KEPT_BYTES),
                Message::User(_) => {}
                Message::ToolResults(results) => {
                    results.iter_mut().for_each(|result| shorten(&mut result.output, limit))
                }
                Message::Assistant(reply) => {
                    let arguments = reply
                        .calls
                        .iter_mut()
                        .filter_map(|call| call.arguments.as_mut().ok()?.as_object_mut());
                    for value in arguments.flat_map(|fields| fields.values_mut()) {
                        if let serde_json::Value::String(long) = value {
                            shorten(long, OLD_BYTES);
                        }
                    }
                }
            }
        }
        saved
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llm::{Endpoint, Script};
    use std::ops::ControlFlow;

    #[tokio::test]
    async fn the_latest_results_stay_readable_and_answer_their_calls() {
        let mut model = Model::scripted(Script::parse(r#"[{"calls": [{"name": "a"}]}]"#).unwrap());
        let request = Request { system: "", messages: &[], tools: &[] };
        let reply = model.complete(&request, &mut |_| ControlFlow::Continue(())).await.unwrap();
        let (id, output) = (reply.calls[0].id.clone(), "x".repeat(2 * KEPT_BYTES));
        let results =
            Message::ToolResults(vec![ToolResult { id, name: "a".into(), ok: true, output }]);
        let user = |words: &str| Message::User(words.into());
        let messages = vec![user("Fix it."), Message::Assistant(reply), results, user("Be quick.")];
        let mut conversation = Conversation { messages, compacted: false };
        let other = Endpoint::parse("ollama/other", None, &|_| None).unwrap();
        conversation.switch(&mut model, Model::remote(other));
        assert!(conversation.compact());
        let [_, Message::Assistant(reply), Message::ToolResults(results), _] =
            &conversation.messages[..]
        else {
            panic!("a message was lost");
        };
        assert_eq!(results[0].id, reply.calls[0].id);
        assert!(results[0].output.len() >= KEPT_BYTES);
    }
}
