//! Gets the answer to each of a run's requests. It masks the request, tries a grant, the mode and
//! the second model in turn, and otherwise waits for a person.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::bridge::Link;
use super::{Grants, Queue, Requester, Response};
use crate::approval::policy::Concern;
use crate::config::approvals::ApprovalSettings;
use crate::dossier::Recorder;
use crate::llm::{Model, NO_ANSWER};
use crate::protocol::{Answer, Ask, Event, Level, Mode, Origin, Topic};
use crate::secret;
use crate::util::{message, text};

/// How often the queue is looked at while a request waits.
const POLL: Duration = Duration::from_millis(50);

pub struct Gate {
    queue: Queue,
    grants: Grants,
    origin: Origin,
    requester: Requester,
    /// Why the run's rooms could not be recorded, in which case they hear none of its requests.
    chat_problem: Option<String>,
    /// Who answers while asking is on.
    asking: Mode,
    off: AtomicBool,
    timeout: Duration,
    second_model: Option<Model>,
}

impl Gate {
    pub fn new(
        settings: &ApprovalSettings,
        second_model: Option<Model>,
        origin: Origin,
        link: &Link,
    ) -> Self {
        let requester = Requester::run(origin.run().unwrap_or_default());
        Self {
            chat_problem: link.register(&requester).err().map(message),
            requester,
            queue: Queue::new(&link.data),
            grants: Grants::new(&link.data),
            origin,
            asking: if settings.mode == Mode::Smart { Mode::Smart } else { Mode::Manual },
            off: AtomicBool::new(settings.mode == Mode::Off),
            timeout: Duration::from_millis(settings.timeout_ms),
            second_model,
        }
    }

    /// Switches asking off, or on again, and returns the new mode. A request that is waiting
    /// already still needs its own answer.
    pub fn toggle(&self) -> Mode {
        if self.off.fetch_not(SeqCst) { self.asking } else { Mode::Off }
    }

    /// Returns when there is an answer. Both the request and the answer are journalled.
    pub async fn ask(
        &self,
        concern: &Concern,
        journal: &Recorder,
        cancel: &CancellationToken,
    ) -> Answer {
        let shown = masked(concern);
        let mut ask = Ask {
            id: self.queue.new_id(),
            topic: concern.topic,
            summary: shown.summary,
            action: shown.action,
            digest: concern.digest(),
            rule: concern.rule.clone(),
            reason: shown.reason,
            asked: Timestamp::now(),
            deadline: Timestamp::now(),
            origin: self.origin.clone(),
        };
        let withdrawn = || Response::automatic(false, "withdrawn", Some("the run has ended"));
        let settled = tokio::select! {
            settled = self.without_a_person(&ask, concern, journal) => settled,
            () = cancel.cancelled() => Some(withdrawn()),
        };
        let settled = settled.or_else(|| {
            ask.deadline = Timestamp::now().checked_add(self.timeout).unwrap_or(Timestamp::MAX);
            if let Some(message) = self.chat_problem.clone() {
                journal.emit(Event::Notice { level: Level::Warning, message });
            }
            self.queue.forget_old();
            let failed = self.queue.post(&ask, &self.requester).err()?;
            let reason = format!("nobody could be asked ({failed})");
            Some(Response::automatic(false, "withdrawn", Some(&reason)))
        });
        journal.emit(Event::ApprovalRequested {
            ask: Box::new(ask.clone()),
            waits: settled.is_none(),
        });
        let answer = match settled {
            Some(response) => response.to(&ask),
            None => self.queue.mask_answer(loop {
                if let Some(answer) = self.queue.answer_to(&ask) {
                    break answer;
                }
                if tokio::time::timeout(POLL, cancel.cancelled()).await.is_ok() {
                    break self.queue.settle(&ask, withdrawn());
                }
            }),
        };
        if let Err(error) = self.grants.keep(&ask, &answer) {
            let message = format!("The grant was not kept: {error}");
            journal.emit(Event::Notice { level: Level::Warning, message });
        }
        journal.emit(Event::ApprovalAnswered(answer.clone()));
        answer
    }

    async fn without_a_person(
        &self,
        ask: &Ask,
        concern: &Concern,
        journal: &Recorder,
    ) -> Option<Response> {
        if let Some(grant) = self.grants.covering(ask) {
            let approval = Response::automatic(true, "grant", Some(&format!("grant {}", grant.id)));
            return Some(Response { who: grant.who, ..approval });
        }
        if self.off.load(SeqCst) {
            return Some(Response::automatic(true, "off", None));
        }
        let is_for_model = self.asking == Mode::Smart && concern.for_second_model;
        if let Some(model) = self.second_model.as_ref().filter(|_| is_for_model) {
            let may_clear = concern.low_risk && ask.action == concern.action;
            let passed_on = match second_opinion(model, ask).await {
                Ok(true) if !may_clear => "it may clear only low-risk requests".to_owned(),
                Ok(approved) => {
                    let reason = (!approved).then_some("the second model judged it unsafe");
                    return Some(Response {
                        who: model.name(),
                        ..Response::automatic(approved, "smart", reason)
                    });
                }
                Err(why) => why,
            };
            let message =
                format!("The second model passed request {} on to you: {passed_on}.", ask.id);
            journal.emit(Event::Notice { level: Level::Info, message });
        }
        self.timeout
            .is_zero()
            .then(|| Response::automatic(false, "timeout", Some("nobody is there to ask")))
    }
}

const LONGEST_SUMMARY: usize = 200;

/// The concern's texts with no secret in them, and no start of one.
fn masked(concern: &Concern) -> Concern {
    let [mut summary, action, mut reason] = [&concern.summary, &concern.action, &concern.reason]
        .map(|text| secret::mask(text).into_owned());
    // Policy knows no secrets, and shortens the action to quote it. Half of a secret cannot be
    // recognised, so those quotations are compared with the action as it is once masked.
    if action != concern.action {
        if concern.topic != Topic::Edit {
            summary = text::one_line(&text::visible(&action), LONGEST_SUMMARY);
        }
        reason = without_cut_secrets(&reason, &concern.action, &action);
    }
    if matches!(concern.topic, Topic::Command | Topic::Burst)
        && shell_operators(&action) < shell_operators(&concern.action)
    {
        reason +=
            " The masked part holds shell syntax, so it could run something that you cannot see.";
    }
    Concern { summary, action, reason, ..concern.clone() }
}

/// Counts the characters with which one word of a command can start another, or redirect it.
fn shell_operators(command: &str) -> usize {
    command.matches(['`', '(', ';', '|', '&', '<', '>']).count()
}

/// Shortens each quotation of `exact` that ends in an ellipsis to what `masked` still shows of it.
fn without_cut_secrets(text: &str, exact: &str, masked: &str) -> String {
    let shorten = |piece: &str| {
        let Some(before) = piece.strip_suffix('…') else { return piece.to_owned() };
        let places = || before.char_indices().map(|(at, _)| at).chain([before.len()]);
        let start = places().find(|&at| exact.contains(&before[at..])).unwrap_or_default();
        let end = places().rfind(|&at| at >= start && masked.contains(&before[start..at]));
        format!("{}…", &before[..end.unwrap_or(start)])
    };
    text.split_inclusive('…').map(shorten).collect()
}

const SECOND_MODEL_PROMPT: &str = include_str!("../../assets/smart-approval.md");
const SECOND_MODEL_PATIENCE: Duration = Duration::from_secs(30);
/// A model may not attend to all of a longer action.
const LONGEST_ACTION: usize = 4000;

/// Whether the model approves, or else why a person must answer.
async fn second_opinion(model: &Model, ask: &Ask) -> Result<bool, String> {
    if ask.action.len() > LONGEST_ACTION {
        return Err("the action is too long for it".to_owned());
    }
    let question = json!({ "action": ask.action, "rule": ask.rule, "reason": ask.reason });
    let reply =
        model.consult(SECOND_MODEL_PROMPT, question.to_string(), SECOND_MODEL_PATIENCE).await?;
    match reply.trim().trim_end_matches('.').to_uppercase().as_str() {
        "APPROVE" => Ok(true),
        "DENY" => Ok(false),
        "ESCALATE" => Err("it was not sure".to_owned()),
        _ => Err(NO_ANSWER.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotation_loses_the_start_of_a_secret_and_nothing_else() {
        let (exact, masked) = ("déploy --as 'two words' now", "déploy --as '[masked]' now");
        let mend = |text| without_cut_secrets(text, exact, masked);
        assert_eq!(mend("Not `déploy --as 'two wo…`."), "Not `déploy --as '…`.");
        assert_eq!(mend("Not `déploy --a…`, nor … that."), "Not `déploy --a…`, nor … that.");
    }
}
