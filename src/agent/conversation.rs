//! Holds what the model has been told so far, and makes room by shortening old tool results.

use crate::llm::{Message, Model};
use crate::util::text;

/// What compacting leaves of the task and of the latest tool results.
const KEPT_BYTES: usize = 3000;
/// What it leaves of anything older.
const OLD_BYTES: usize = 200;

#[derive(Default)]
pub(super) struct Conversation {
    messages: Vec<Message>,
    compacted: bool,
}

impl Conversation {
    pub fn new(task: String) -> Self {
        Self { messages: vec![Message::User(task)], compacted: false }
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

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

    pub fn was_compacted(&self) -> bool {
        self.compacted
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
    use std::ops::ControlFlow;

    use super::*;
    use crate::llm::{Endpoint, Request, Script, ToolResult};

    /// A call, its long result, and a word from the user.
    async fn after_one_call() -> (Conversation, Model) {
        let mut model = Model::scripted(Script::parse(r#"[{"calls": [{"name": "a"}]}]"#).unwrap());
        let request = Request { system: "", messages: &[], tools: &[] };
        let reply = model.complete(&request, &mut |_| ControlFlow::Continue(())).await.unwrap();
        let (id, output) = (reply.calls[0].id.clone(), "x".repeat(2 * KEPT_BYTES));
        let mut conversation = Conversation::new("Fix it.".into());
        conversation.push(Message::Assistant(reply));
        let result = ToolResult { id, name: "a".into(), ok: true, output };
        conversation.push(Message::ToolResults(vec![result]));
        conversation.push(Message::User("Be quick.".into()));
        (conversation, model)
    }

    #[tokio::test]
    async fn the_latest_results_stay_readable_and_answer_their_calls() {
        let (mut conversation, mut model) = after_one_call().await;
        let other = Endpoint::parse("ollama/other", None, &|_| None).unwrap();
        conversation.switch(&mut model, Model::remote(other));
        assert!(conversation.compact());
        let [_, Message::Assistant(reply), Message::ToolResults(results), _] =
            conversation.messages()
        else {
            panic!("a message was lost");
        };
        assert_eq!(results[0].id, reply.calls[0].id);
        assert!(results[0].output.len() >= KEPT_BYTES);
    }
}
