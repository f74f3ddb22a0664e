//! Parses the commands that steer a run, from one table that the console, `tell` and chat share.

use super::queue::is_id;
use crate::protocol::{RunState, Scope};
use crate::util::text::{self, words};
use strum::VariantArray;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Slash {
    Approve {
        id: Option<String>,
        scope: Scope,
    },
    Deny {
        id: Option<String>,
        reason: Option<String>,
    },
    Yolo,
    Status,
    /// Names the run where it is not the one on screen.
    Stop(Option<String>),
    Retry,
    Continue,
    New(Option<String>),
    Model(Option<String>),
    Compact,
    Verbose,
    Help(Option<String>),
}

pub struct Entry {
    pub name: &'static str,
    /// Empty if it takes none.
    pub arguments: &'static str,
    pub help: &'static str,
    pub in_chat: bool,
    read: fn(Option<String>) -> Result<Slash, String>,
}

macro_rules! table {
    ($($name:literal, $arguments:literal, $in_chat:literal, $help:literal, $read:expr;)*) => {
        pub const TABLE: &[Entry] =
            &[$(Entry { name: $name, arguments: $arguments, help: $help, in_chat: $in_chat, read: $read },)*];
    };
}

table! {
    "approve", "[ID] [session|always]", true, "Let a waiting action go ahead", approve;
    "deny", "[ID] [REASON]", true, "Refuse a waiting action, and say why", deny;
    "yolo", "", false, "Switch asking off, or on again", |_| Ok(Slash::Yolo);
    "status", "", true, "Say where things stand", |_| Ok(Slash::Status);
    "stop", "[RUN]", true, "Stop a live run", |run| Ok(Slash::Stop(run));
    "retry", "", false, "Start again, with the failure and your comments", |_| Ok(Slash::Retry);
    "continue", "", false, "Resume after a cut reply or a spent budget", |_| Ok(Slash::Continue);
    "new", "[TOPIC]", false, "Leave this run, and start on a new report", |topic| Ok(Slash::New(topic));
    "model", "[NAME]", false, "Show the model, or change it", |name| Ok(Slash::Model(name));
    "compact", "", false, "Drop old tool results from the agent's context", |_| Ok(Slash::Compact);
    "verbose", "", false, "Show calls' arguments and results, or hide them", |_| Ok(Slash::Verbose);
    "help", "[COMMAND]", true, "List the commands, or explain one", |name| Ok(Slash::Help(name));
}

impl Entry {
    pub fn usage(&self) -> String {
        format!("{} {}", self.name, self.arguments).trim_end().to_owned()
    }
}

/// Reads a line that comes without its slash. The command's name may be in any letter case.
pub fn parse(line: &str) -> Result<Slash, String> {
    let (name, rest) = first_word(line);
    let entry = TABLE
        .iter()
        .find(|entry| entry.name.eq_ignore_ascii_case(name))
        .ok_or_else(|| unknown(name, TABLE.iter().map(|entry| entry.name)))?;
    if entry.arguments.is_empty() && !rest.is_empty() {
        return Err(format!("`{}` takes nothing after it.", entry.name));
    }
    (entry.read)(given(rest))
}

fn first_word(line: &str) -> (&str, &str) {
    let (word, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    (word, rest.trim())
}

fn given(text: &str) -> Option<String> {
    Some(text.to_owned()).filter(|text| !text.is_empty())
}

/// The id that `arguments` start with, if they do, and the rest.
fn split_id(arguments: Option<&str>) -> (Option<String>, &str) {
    let (word, rest) = first_word(arguments.unwrap_or_default());
    let id = word.trim_matches(['`', '#', ':', ',', '.']);
    if is_id(id) { (Some(id.to_lowercase()), rest) } else { (None, arguments.unwrap_or_default()) }
}

/// Anything else after `approve` may be a mistyped id or a condition, so it approves nothing.
fn approve(arguments: Option<String>) -> Result<Slash, String> {
    let (id, rest) = split_id(arguments.as_deref());
    let named = Scope::VARIANTS
        .iter()
        .copied()
        .find(|scope| rest.is_empty() || scope.name().eq_ignore_ascii_case(rest));
    let problem = || {
        format!(
            "`{}` is neither a request's id nor `session` or `always`. Nothing was approved.",
            text::one_line(rest, 40)
        )
    };
    Ok(Slash::Approve { id, scope: named.ok_or_else(problem)? })
}

fn deny(arguments: Option<String>) -> Result<Slash, String> {
    let (id, reason) = split_id(arguments.as_deref());
    Ok(Slash::Deny { id, reason: given(reason) })
}

/// The answer to `status` for one run, in one line.
pub fn status(state: &RunState) -> String {
    let (run, budgets) = (&state.setup.run, &state.setup.budgets);
    if let Some(verdict) = &state.verdict {
        return format!("Run {run} is {}: {}", verdict.status, verdict.headline);
    }
    let mut parts = vec![format!("Run {run} is in its {} phase", state.phase.name())];
    if let Some(agent) = &state.setup.agent {
        parts.push(format!("turn {} of {} with {}", state.turns.len(), budgets.turns, agent.model));
        parts.push(format!("{} of {} tokens", state.usage.total(), budgets.tokens));
        parts.push(format!("{} edited", words::count(state.files_edited.len(), "file")));
        parts.push(format!("approvals {}", state.setup.approvals.name()));
    }
    parts.extend(state.waiting().map(|ask| format!("request {} waits ({})", ask.id, ask.summary)));
    parts.join(", ") + "."
}

/// Says that `name` is no command, and which of the `known` ones may have been meant.
pub fn unknown<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let near = words::did_you_mean(name, known);
    format!("Unknown command `{}`.{near} `help` lists the commands.", text::one_line(name, 40))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn approve_takes_only_an_id_and_a_scope() {
        let approve =
            |id: Option<&str>, scope| Ok(Slash::Approve { id: id.map(String::from), scope });
        assert_eq!(parse("APPROVE 7F3A21 Always"), approve(Some("7f3a21"), Scope::Always));
        assert_eq!(parse("approve session"), approve(None, Scope::Session));
        assert_eq!(parse(" approve "), approve(None, Scope::Once));
        for line in ["approve 7f3a2x", "approve 7f3a21 if it is safe", "approve all"] {
            assert!(parse(line).unwrap_err().ends_with("Nothing was approved."), "{line}");
        }
    }

    #[test]
    fn a_reason_that_looks_like_hexadecimal_is_no_id() {
        for (line, id, why) in
            [("dead code", None, "dead code"), ("7f3a: risky", Some("7f3a"), "risky")]
        {
            let (id, reason) = (id.map(String::from), Some(why.to_owned()));
            assert_eq!(parse(&format!("deny {line}")), Ok(Slash::Deny { id, reason }));
        }
    }
}
