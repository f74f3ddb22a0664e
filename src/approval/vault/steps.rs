//! Logs one step for an item, and then makes the folders and the queue of requests agree with it.

use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr, bail};
use jiff::Timestamp;

use super::audit_log::{Entry, Record, Step};
use super::folders::Folder;
use super::item::{Content, Item};
use super::procurement::Procurement;
use super::secrets::{mask_request, without_secrets};
use super::{Note, Vault, json};
use crate::approval::queue::masked_reason;
use crate::approval::{Response, bridge};
use crate::protocol::{Answer, Ask, Origin};
use crate::util::message;
use crate::util::text::{self, words};

pub(super) const IN_DOUBT: &str = "an earlier attempt may have had its effect";

impl Vault<'_> {
    pub(super) fn log(&mut self, item: &Item, step: Step, reason: &str) -> Result<()> {
        self.append(Entry::new(item, step, masked_reason(reason)))
    }

    fn append(&mut self, entry: Entry) -> Result<()> {
        self.audit_log.append(entry.clone())?;
        (self.tell)(Note::Step(entry));
        Ok(())
    }

    /// Moves the file back first, or its place in `approved` would answer the new request.
    pub(super) fn escalate(&mut self, item: &mut Item, rule: &str, reason: &str) -> Result<()> {
        self.place(item, Folder::Pending)?;
        let deadline = from_now(match item.content {
            Ok(Content::Resource(_)) => self.settings.resource_timeout,
            _ => self.settings.timeout,
        });
        let (request, rule) = (self.queue.new_id(), rule.to_owned());
        self.log(item, Step::Escalated { request, rule, deadline }, reason)
    }

    /// The request of an escalated item, which is posted now if it is not in the queue.
    pub(super) fn request(&self, last: &Entry, content: &Content) -> Result<Ask> {
        let Step::Escalated { request, rule, deadline } = &last.step else {
            bail!("{} is not waiting for an answer", last.id);
        };
        let origin = Origin::Vault { vault: self.name(), item: last.id.clone() };
        match self.queue.get(request) {
            Some(ask) if ask.origin == origin && ask.digest == last.digest => return Ok(ask),
            Some(_) => bail!("request {request} is about something else"),
            None => {}
        }
        let (summary, action) = self.shown(&last.id, content);
        let mut ask = Ask {
            id: request.clone(),
            topic: content.topic(),
            summary,
            action,
            digest: last.digest.clone(),
            rule: rule.clone(),
            reason: last.reason.clone(),
            asked: last.time,
            deadline: *deadline,
            origin,
        };
        mask_request(&mut ask);
        self.queue.post(&ask, &self.requester).wrap_err("nobody could be asked")?;
        self.news.update(|news| news + 1);
        Ok(ask)
    }

    /// A line about the content, and all of what would be done.
    pub(super) fn shown(&self, id: &str, content: &Content) -> (String, String) {
        match content {
            Content::Action(action) => (content.summary(id), json::pretty(&action.payload)),
            Content::Resource(request) => {
                let request = without_secrets(request);
                let display = request.display();
                (Content::Resource(request).summary(id), display)
            }
        }
    }

    /// What the person should know before an entry is added.
    pub(super) fn cautions(&self, request: &Procurement) -> Vec<String> {
        let mut unset = Vec::from_iter(request.variables());
        unset.retain(|name| self.link.env.get(*name).is_none_or(String::is_empty));
        let verb = if unset.len() == 1 { "is" } else { "are" };
        let unset = (!unset.is_empty()).then(|| {
            format!("{} {verb} not set", text::one_line(&words::some_of(&unset, 10), 400))
        });
        let secret = (without_secrets(request) != *request)
            .then(|| "its file holds what looks like a secret, which is masked".to_owned());
        unset.into_iter().chain(secret).collect()
    }

    pub(super) fn record_answer(&mut self, item: &Item, answer: Answer) -> Result<()> {
        // The room is told of a reason only once it is masked, so that is news for chat.
        self.news.update(|news| news + u64::from(answer.reason.is_some()));
        let answer = self.queue.mask_answer(answer);
        let (request, how) = (&answer.id, answer.describe());
        let reason = match answer.via.as_str() {
            "timeout" => format!("request {request} timed out: nobody answered in time"),
            _ => format!("request {request} was {how}"),
        };
        let step = match answer {
            Answer { approved: true, who, via, .. } => Step::Approved { who, via },
            Answer { via, .. } => Step::Rejected { notify: via == "timeout" },
        };
        self.log(item, step, &reason)
    }

    /// Takes back whatever was said about content that is no longer there.
    pub(super) fn void(&mut self, record: &Record, why: &str) -> Result<()> {
        let last = &record.last;
        self.withdraw(last, why);
        let mut reason = why.to_owned();
        if last.step.may_have_acted() {
            reason = format!("{why}, and {IN_DOUBT}");
            self.notify(last, "voided", &reason)?;
        }
        self.append(last.then(Step::Voided, reason))
    }

    pub(super) fn withdraw(&self, last: &Entry, why: &str) {
        if let Step::Escalated { request, .. } = &last.step
            && let Some(ask) = self.queue.get(request).filter(|ask| ask.digest == last.digest)
        {
            self.queue.settle(&ask, Response::automatic(false, "withdrawn", Some(why)));
        }
        self.clear_phase(&last.id);
    }

    pub(super) fn place(&self, item: &mut Item, folder: Folder) -> Result<()> {
        if item.folder != folder {
            self.folders.rename((item.folder, &item.file), (folder, &item.file))?;
            item.folder = folder;
        }
        Ok(())
    }

    /// The phase file approves nothing, so trouble with it holds nothing up.
    pub(super) fn set_phase(&self, id: &str) {
        if !self.has_phase(id)
            && let Err(problem) = self.folders.write(Folder::Phases, &phase(id), "PHASE:escalate\n")
        {
            self.warn(message(problem));
        }
    }

    pub(super) fn has_phase(&self, id: &str) -> bool {
        self.folders.has(Folder::Phases, &phase(id))
    }

    pub(super) fn clear_phase(&self, id: &str) {
        self.folders.remove(Folder::Phases, &phase(id));
    }

    /// Turns a file away, and leaves its id as it was.
    pub(super) fn refuse(&mut self, item: &Item, reason: &str) -> Result<()> {
        self.log(item, Step::Invalid, reason)?;
        self.archive(item, Some(reason))
    }

    /// What follows the last step. The file moves last, so a kill before that repeats all this.
    pub(super) fn close(&self, item: &Item, record: &Record) -> Result<()> {
        let last = &record.last;
        let (notify, rejection) = match last.step {
            Step::Rejected { notify } => (notify, Some(last.reason.as_str())),
            _ => (record.notify, None),
        };
        if notify {
            self.notify(last, last.step.name(), &last.reason)?;
        }
        self.clear_phase(&item.id);
        self.archive(item, rejection)
    }

    fn notify(&self, last: &Entry, what: &str, reason: &str) -> Result<()> {
        let key = format!("vault-{what}-{}", self.key(&last.id, &last.digest));
        self.news.update(|news| news + 1);
        bridge::notify(&self.link, &key, &format!("Vault item {} was {what}: {reason}", last.id))
            .wrap_err("the notice for chat was not queued")
    }

    /// The same for every attempt at one content of one item, and for nothing else.
    pub(super) fn key(&self, id: &str, digest: &str) -> String {
        let mut key = text::sha256(format!("{}\0{id}\0{digest}", self.name()));
        key.truncate(32);
        key
    }

    /// A file that has changed since it was read stays, for the next poll to judge.
    fn archive(&self, item: &Item, rejection: Option<&str>) -> Result<()> {
        let now = Item::read(&self.folders, item.folder, &item.file);
        if now.is_none_or(|now| now.digest != item.digest) {
            return Ok(());
        }
        let folder = if rejection.is_some() { Folder::Rejected } else { Folder::Fired };
        let name = self.folders.free_name(folder, &item.file);
        if let Some(reason) = rejection {
            let reason = format!("{}\n", text::visible(&masked_reason(reason)));
            let written = self.folders.write(folder, &format!("{name}.reason"), &reason);
            written.unwrap_or_else(|problem| self.warn(message(problem)));
        }
        self.folders.rename((item.folder, &item.file), (folder, &name))
    }
}

fn phase(id: &str) -> String {
    format!("{id}.phase")
}

pub(super) fn from_now(wait: Duration) -> Timestamp {
    Timestamp::now().checked_add(wait).unwrap_or(Timestamp::MAX)
}
