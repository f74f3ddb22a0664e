//! Runs the built-in agent. Each turn asks the model, has the host run its calls, and adds the
//! results to the conversation, until a submission is valid.

use super::conversation::Conversation;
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
    let mut conversation = Conversation::new(task);
    let mut last_error = None;
    // A model often stops to talk once. A script that stops has ended.
    let mut may_remind = !model.is_scripted();
    let mut in_context = 0;
    loop {
        let mut must_compact = is_nearly_full(in_context, context_tokens);
        while let Some(direction) = host.direction().await? {
            match direction {
                Direction::Say(words) => conversation.push(Message::User(words)),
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
            results.push(ToolResult {
                id: call.id.clone(),
                name: call.name.clone(),
                ok: done.ok,
                output: done.output,
            });
        }
        conversation.push(Message::Assistant(reply));
        conversation.push(if results.is_empty() {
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
        let request = Request { system, messages: conversation.messages(), tools };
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
