//! What the model has been told so far, and making room in it.

use crate::llm::Message;
use crate::text;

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
        for (index, message) in self.messages.iter_mut().enumerate() {
            let limit = if index == last { KEPT_BYTES } else { OLD_BYTES };
            match message {
                // The task ends with test output, which makes way only when there is nothing else.
                Message::User(task) if last == 0 => shorten(task, KEPT_BYTES),
                Message::User(_) => {}
                Message::ToolResults(results) => {
                    results.iter_mut().for_each(|it| shorten(&mut it.output, limit))
                }
                Message::Assistant(reply) => {
                    let arguments = reply
                        .calls
                        .iter_mut()
                        .filter_map(|it| it.arguments.as_mut().ok()?.as_object_mut());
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
