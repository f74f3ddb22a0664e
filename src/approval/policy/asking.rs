//! Decides which allowed calls must wait for a person, and holds each one's permit until then.

use super::shell::{self, Risk};
use super::{Facts, Objection, Permit, Policy};
use crate::protocol::{Answer, Topic};
use crate::util::text;

/// Shell rules whose harm stays in the throwaway copy, and doubts that a model can often settle.
const LOW_RISK: [&str; 9] = [
    "delete.recursive",
    "delete.file",
    "write.empty",
    "permission.change",
    "code.delete",
    "git.discard",
    "git.rewrite",
    "shell.unknown",
    "database.unread",
];

/// Why an action needs an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Concern {
    pub topic: Topic,
    pub summary: String,
    /// All of what would be done.
    pub action: String,
    pub rule: String,
    pub reason: String,
    /// Whether `smart` mode may give an opinion. The user's own rules ask for the user.
    pub for_second_model: bool,
    /// Whether that opinion may clear it.
    pub low_risk: bool,
}

impl Concern {
    fn for_a_person(
        topic: Topic,
        summary: String,
        action: String,
        rule: &str,
        reason: String,
    ) -> Self {
        Self {
            topic,
            summary,
            action,
            rule: rule.to_owned(),
            reason,
            for_second_model: false,
            low_risk: false,
        }
    }

    /// The user's own words, if they ask for something dangerous.
    pub fn about_instruction(words: &str) -> Option<Self> {
        let reason = shell::dangerous_request(words)?;
        let summary = format!("Pass your request on to the agent: {}", text::one_line(words, 100));
        Some(Self::for_a_person(
            Topic::Instruction,
            summary,
            words.to_owned(),
            "dangerous-request",
            reason,
        ))
    }

    /// An action of one topic never has the digest of one of another.
    pub fn digest(&self) -> String {
        text::sha256(serde_json::json!([self.topic, self.action]).to_string())
    }
}

/// A call that policy has nothing against, or nothing that an answer cannot settle.
#[derive(Debug)]
pub enum Judged {
    Allow(Permit),
    Ask(Held),
}

/// A permit that only an approval of this very action releases.
#[derive(Debug)]
pub struct Held {
    pub(super) permit: Permit,
    pub concern: Concern,
}

impl Held {
    pub fn release(self, answer: &Answer) -> Option<Permit> {
        (answer.approved && answer.digest == self.concern.digest()).then_some(self.permit)
    }
}

impl Policy {
    /// The strictest answer for a shell command, whatever else the agent has been doing.
    pub fn classify(&self, command: &str) -> shell::Classified {
        shell::classify(command, &self.commands)
    }

    /// The rule that allows the command and its reason, or the concern about it.
    pub(super) fn judge_command(
        &self,
        command: &str,
        facts: &dyn Facts,
    ) -> Result<(shell::Classified, Option<Concern>), Objection> {
        let judged = self.classify(command);
        let (summary, action) = (text::one_line(&text::visible(command), 200), command.to_owned());
        let recent = facts.recent_commands();
        let concern = match judged.risk {
            Risk::Deny => return Err(Objection::deny(&judged.rule, judged.reason)),
            _ if recent >= self.commands_per_minute as usize => {
                let also = if judged.risk == Risk::Ask {
                    format!(" {}", judged.reason)
                } else {
                    String::new()
                };
                let reason = format!(
                    "The agent has run {} within a minute.{also}",
                    text::words::count(recent, "command")
                );
                Some(Concern::for_a_person(Topic::Burst, summary, action, "command-rate", reason))
            }
            Risk::Ask => Some(Concern {
                for_second_model: !judged.rules.iter().any(|rule| rule.starts_with("user.")),
                low_risk: judged.rules.iter().all(|rule| LOW_RISK.contains(&rule.as_str()))
                    && !may_reach_outside(command),
                ..Concern::for_a_person(
                    Topic::Command,
                    summary,
                    action,
                    &judged.rule,
                    judged.reason.clone(),
                )
            }),
            Risk::Allow => None,
        };
        Ok((judged, concern))
    }

    /// Whether a change to `path`, which `action` spells out, must wait for a person.
    pub fn concern_about_edit(
        &self,
        path: &str,
        is_harness: bool,
        action: impl FnOnce() -> String,
    ) -> Option<Concern> {
        let (rule, reason) = if self.ask_edits.matches(path) {
            ("user.ask-edit", format!("Your settings ask before `{path}` is changed."))
        } else if is_harness && self.edit.is_none() {
            (
                "harness-edit",
                format!("`{path}` decides how the tests run, and `edit` does not list it."),
            )
        } else {
            return None;
        };
        Some(Concern::for_a_person(Topic::Edit, format!("Change {path}"), action(), rule, reason))
    }
}

/// Whether a command could name a path outside the repository. It errs on the side of yes.
fn may_reach_outside(command: &str) -> bool {
    let command = command.replace("/dev/null", "");
    let mut words = command.split(|c: char| !c.is_alphanumeric() && !"/._-*".contains(c));
    command.contains(['~', '$', '`', '\\'])
        || command.contains("..")
        || words.any(|word| word.starts_with('/') || word == "cd")
}
