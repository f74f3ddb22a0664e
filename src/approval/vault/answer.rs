//! Lists the vault's items, and records a person's answer for exactly the content that was listed.

use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result, bail, eyre};
use jiff::Timestamp;
use serde::Serialize;

use super::Vault;
use super::audit_log::{Entry, Record, Step};
use super::folders::Folder;
use super::item::{self, Flaw, Item};
use crate::approval::Response;
use crate::approval::queue::masked_reason;
use crate::protocol::{Origin, Topic};
use crate::util::text::{self, words};

/// How long an answer that needs the audit log waits for a poll to finish.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// No poll has read this content.
    New,
    /// It is malformed, half-written, or has an id that was used.
    Invalid,
    Escalated,
    Approved,
    Firing,
    Retrying,
    Fired,
    Rejected,
}

#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    pub id: String,
    pub topic: Topic,
    pub state: State,
    pub digest: String,
    pub summary: Option<String>,
    /// All of what would be done, while it is not done.
    pub action: Option<String>,
    pub reason: String,
    /// The request that waits for an answer.
    pub request: Option<String>,
    pub deadline: Option<Timestamp>,
    /// Whether the id has stood for other content.
    pub edited: bool,
    /// Whether it is invalid because of a code fence or a comment.
    #[serde(skip)]
    pub decorated: bool,
}

impl Listed {
    fn from_entry(entry: &Entry) -> Self {
        let (state, request, deadline) = match &entry.step {
            Step::Escalated { request, deadline, .. } => {
                (State::Escalated, Some(request.clone()), Some(*deadline))
            }
            Step::Voided => (State::New, None, None),
            Step::Cleared { .. } | Step::Approved { .. } => (State::Approved, None, None),
            Step::Firing { .. } => (State::Firing, None, None),
            Step::Failed { .. } => (State::Retrying, None, None),
            Step::Fired => (State::Fired, None, None),
            Step::Invalid | Step::Rejected { .. } => (State::Rejected, None, None),
        };
        Self {
            id: entry.id.clone(),
            topic: entry.topic(),
            state,
            digest: entry.digest.clone(),
            summary: None,
            action: None,
            reason: entry.reason.clone(),
            request,
            deadline,
            edited: false,
            decorated: false,
        }
    }
}

impl Vault<'_> {
    /// The latest `closed` of the items that are done with, then all that are not. Changes nothing.
    pub fn list(&self, closed: usize) -> Result<Vec<Listed>> {
        let done = self.audit_log.records().filter(|record| record.is_closed());
        let unmended = self.audit_log.invalid().filter(|entry| {
            self.audit_log.get(&entry.id).is_none_or(|record| record.last.time < entry.time)
        });
        let mut done: Vec<&Entry> = done.map(|record| &record.last).chain(unmended).collect();
        done.sort_by_key(|entry| entry.time);
        let done = done.iter().skip(done.len().saturating_sub(closed));
        let open = self.files()?.into_iter().filter_map(|(id, at)| self.read(&id, &at).pop());
        Ok(done
            .map(|entry| Listed::from_entry(entry))
            .chain(open.map(|item| self.listed(&item)))
            .collect())
    }

    /// The item that `name` stands for, and whether that is a request's id. A request wins, since a
    /// writer could name a file after another item's request.
    pub fn find(&self, name: &str) -> Result<(Listed, bool)> {
        let ask = self.queue.get(&name.to_lowercase());
        if let Some(ask) = ask
            && let Origin::Vault { vault, item } = &ask.origin
            && *vault == self.name()
        {
            if let Some(answer) = self.queue.answer_to(&ask) {
                bail!("request {} was already {}", ask.id, answer.describe());
            }
            let listed = self.listed(&self.item(item)?);
            if listed.digest != ask.digest {
                bail!("{item} was edited after request {}; look at it again", ask.id);
            }
            return Ok((listed, true));
        }
        let by_file = || self.item(item::identify(name)?.0).ok();
        let item = self.item(name).or_else(|problem| by_file().ok_or(problem))?;
        Ok((self.listed(&item), false))
    }

    /// Answers for exactly the content that was listed. The next poll fires what is approved.
    pub fn answer(&mut self, listed: &Listed, mut response: Response) -> Result<()> {
        response.reason = response.reason.map(|reason| masked_reason(reason.trim()));
        // A request can be answered while a poll is at work, and that poll or the next will see it.
        let patience = if listed.request.is_some() { Duration::ZERO } else { LOCK_PATIENCE };
        let Some(_lock) = self.audit_log.lock(patience)? else {
            let request = listed.request.as_deref().ok_or_eyre("a poll is at work; try again")?;
            return self.queue.answer(Some(request), |_| true, response).map(drop);
        };
        let mut item = self.item(&listed.id)?;
        let now = self.listed(&item);
        if now.digest != listed.digest
            || (listed.request.is_some() && now.request != listed.request)
        {
            bail!("{} has just changed; look at it again", now.id);
        }
        let stale = self
            .audit_log
            .get(&item.id)
            .filter(|record| record.is_open() && !record.is_about(&item));
        if let Some(record) = stale.cloned() {
            self.void(&record, "its file was edited")?;
        }
        let reason = response.reason.as_deref().filter(|reason| !reason.is_empty());
        let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        let denial = format!("it was denied by {}, via {}{reason}", response.who, response.via);
        match (now.state, response.approved) {
            (State::Invalid, false) => return self.refuse(&item, &denial),
            (State::New | State::Approved | State::Retrying, false) => {
                self.log(&item, Step::Rejected { notify: false }, &denial)?;
            }
            (State::New, true) => {
                self.escalate(&mut item, "not yet polled", "a person answered it before any poll")?;
                self.respond(&item, response)?;
            }
            (State::Escalated, _) => self.respond(&item, response)?,
            (State::Firing, _) => {
                bail!("{} was cut off as it fired; the next poll asks", now.id);
            }
            _ => bail!("{} is not waiting for approval: {}", now.id, now.reason),
        }
        let record = self.record(&item)?;
        if record.is_closed() {
            return self.close(&item, &record);
        }
        self.clear_phase(&item.id);
        self.place(&mut item, Folder::Approved)
    }

    fn respond(&mut self, item: &Item, response: Response) -> Result<()> {
        let content = item.content.as_ref().map_err(|flaw| eyre!("{flaw}"))?;
        let ask = self.request(&self.record(item)?.last, content)?;
        let (_, answer) = self.queue.answer(Some(&ask.id), |_| true, response)?;
        self.record_answer(item, answer)
    }

    fn record(&self, item: &Item) -> Result<Record> {
        self.audit_log.get(&item.id).cloned().ok_or_else(|| eyre!("{} has no record", item.id))
    }

    fn item(&self, id: &str) -> Result<Item> {
        let files = self.files()?;
        files.get(id).and_then(|places| self.read(id, places).pop()).ok_or_else(|| {
            match self.audit_log.get(id).filter(|record| record.is_closed()) {
                Some(Record { last, .. }) => {
                    eyre!("{id} was already {}: {}", last.step.name(), last.reason)
                }
                None => eyre!(
                    "no item `{}` is waiting.{} `patch-desk vault list` lists them",
                    text::one_line(id, 80),
                    words::did_you_mean(id, files.keys().map(String::as_str))
                ),
            }
        })
    }

    fn listed(&self, item: &Item) -> Listed {
        let record = self.audit_log.get(&item.id);
        let unseen = |state, reason: &str| Listed {
            state,
            ..Listed::from_entry(&Entry::new(item, Step::Voided, masked_reason(reason)))
        };
        let mut listed = match (record, &item.content) {
            (Some(record), _) if record.is_closed() => {
                unseen(State::Invalid, &format!("its id was already {}", record.last.step.name()))
            }
            (_, Err(flaw)) => unseen(State::Invalid, &flaw.to_string()),
            (Some(record), _) if record.is_open() && record.is_about(item) => {
                Listed::from_entry(&record.last)
            }
            _ => unseen(State::New, "no poll has read this content"),
        };
        listed.edited = record.is_some_and(|record| record.edited || !record.is_about(item));
        listed.decorated = matches!(item.content, Err(Flaw::Decorated(_)));
        let shown = item.content.as_ref().ok().map(|content| self.shown(&item.id, content));
        (listed.summary, listed.action) = shown.unzip();
        let ask = listed.request.as_deref().and_then(|request| self.queue.get(request));
        if let Some(answer) = ask.and_then(|ask| self.queue.answer_to(&ask)) {
            listed.state = if answer.approved { State::Approved } else { State::Rejected };
            listed.reason = format!("request {} was {}", answer.id, answer.describe());
            (listed.request, listed.deadline) = (None, None);
        }
        listed
    }
}
