//! Rebuilds an agent's conversation in the host's terms.
//!
//! Every reply in it came from the proxy, which puts the originals back: they hold reasoning and
//! signatures that the provider wants again and that the agent's format may not carry.

use std::collections::{BTreeSet, HashMap};

use super::format::{Item, Question};
use crate::agent::builtin::Conversation;
use crate::agent::outside::session::Calls;
use crate::llm::{Message, Reply, ToolResult};

const ID: &str = "call_desk_";

#[derive(Default)]
pub struct History {
    pub replies: Vec<Reply>,
    /// The user's words, each with the number of the reply that they came before.
    steering: Vec<(usize, String)>,
    /// What came before the reply of this number is compacted.
    compacted: Option<usize>,
}

/// Our id within the agent's, which may have added to its start.
pub fn our_id(id: &str) -> &str {
    id.rfind(ID).map_or(id, |start| &id[start..])
}

fn call_id(reply: usize, index: usize) -> String {
    format!("{ID}{reply}_{index}")
}

impl History {
    /// The id of a call in the reply that is pushed next.
    pub fn next_id(&self, index: usize) -> String {
        call_id(self.replies.len(), index)
    }

    pub fn steer(&mut self, words: String) {
        self.steering.push((self.replies.len(), words));
    }

    pub fn compact(&mut self) {
        self.compacted = Some(self.replies.len());
    }

    pub fn conversation(&self, question: &Question, calls: &Calls) -> Conversation {
        let mut conversation = Conversation::default();
        let (mut steering, mut compacted) = (self.steering.iter().peekable(), self.compacted);
        let mut catch_up = |conversation: &mut Conversation, number: usize| {
            while let Some((_, words)) = steering.next_if(|(before, _)| *before <= number) {
                conversation.messages.push(Message::User(words.clone()));
            }
            if compacted.take_if(|before| *before <= number).is_some() {
                conversation.shorten();
            }
        };
        let (mut placed, results) = (BTreeSet::<usize>::new(), question.results());
        for (index, item) in question.items.iter().enumerate() {
            let after = placed.last().map_or(0, |last| last + 1);
            let number = match item {
                Item::User(words) => {
                    conversation.messages.push(Message::User(words.clone()));
                    continue;
                }
                Item::Said(_) if matches!(question.items.get(index + 1), Some(Item::Called(_))) => {
                    continue;
                }
                Item::Said(words) => self.saying(words, after),
                Item::Called(id) => number_in(id),
                Item::Result { .. } => continue,
            };
            match (number.and_then(|number| Some((number, self.replies.get(number)?))), item) {
                (Some((number, reply)), _) if placed.insert(number) => {
                    catch_up(&mut conversation, number);
                    conversation.messages.push(Message::Assistant(reply.clone()));
                    if !reply.calls.is_empty() {
                        conversation.messages.push(answers(number, reply, &results, calls));
                    }
                }
                (None, Item::Said(words)) => {
                    conversation
                        .messages
                        .push(Message::User(format!("Earlier, you said: {words}")));
                }
                _ => {}
            }
        }
        catch_up(&mut conversation, usize::MAX);
        conversation
    }

    /// The first reply from `after` on that is these words and no call.
    fn saying(&self, words: &str, after: usize) -> Option<usize> {
        let says = |reply: &Reply| reply.calls.is_empty() && reply.text.trim() == words.trim();
        Some(after + self.replies.get(after..)?.iter().position(says)?)
    }
}

fn number_in(id: &str) -> Option<usize> {
    our_id(id).strip_prefix(ID)?.split_once('_')?.0.parse().ok()
}

fn answers(
    number: usize,
    reply: &Reply,
    said: &HashMap<&str, (bool, &str)>,
    calls: &Calls,
) -> Message {
    let results = reply.calls.iter().enumerate().map(|(index, call)| {
        let id = call_id(number, index);
        let (ok, output) = match (calls.answered.get(&id), said.get(id.as_str())) {
            (Some(host), Some((_, output))) if !host.unheard => (host.reply.ok, *output),
            (Some(host), _) => (host.reply.ok, host.reply.output.as_str()),
            (None, Some(said)) => *said,
            (None, None) => (false, "The call was not made."),
        };
        ToolResult { id: call.id.clone(), name: call.name.clone(), ok, output: output.to_owned() }
    });
    Message::ToolResults(results.collect())
}
