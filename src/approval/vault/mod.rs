//! Works the queue of outside actions and resource requests. See `docs/reference/vault.md`.
//!
//! The vault's folders belong to whoever writes to them, so they prove nothing. What was approved
//! and what was fired is in the audit log, in the user's data folder. A poll appends each step there
//! first, and then makes the folders agree, so the next poll can finish what a killed one began.

mod answer;
mod audit_log;
pub mod demo;
mod fire;
mod folders;
mod item;
mod json;
mod poll;
mod procurement;

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use color_eyre::eyre::{Report, Result, WrapErr, bail};
use jiff::Timestamp;
use serde::Serialize;

use self::audit_log::{AuditLog, Record, Step};
use self::folders::{Folder, Folders};
use self::item::{Content, Item};
use self::procurement::Procurement;
use super::bridge::{self, Link};
use super::queue::masked_reason;
use super::{Queue, Requester, Response};
use crate::config::vault::{Handler, VaultSettings};
use crate::protocol::{Answer, Ask, Origin, Topic};
use crate::sandbox::Env;
use crate::secret;
use crate::util::message;
use crate::util::text::{self, words};

pub use answer::{Listed, State};
pub use audit_log::Entry;
pub use poll::Poll;
pub use procurement::{Need, request_resource, resources};

/// What a vault has to say while it works.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type")]
pub enum Note {
    #[serde(rename = "vault_step")]
    Step(Entry),
    /// An item that was left for a later poll.
    #[serde(rename = "vault_waiting")]
    Waiting { id: String, reason: String },
    #[serde(rename = "warning")]
    Warning { message: String },
}

/// All that a vault is configured with.
#[derive(Clone, PartialEq)]
pub struct Setup {
    pub dir: PathBuf,
    pub settings: VaultSettings,
    pub link: Link,
    /// The files, besides the user's own config, that can choose the rooms. A request stays with
    /// the files under which it was made.
    pub config_files: Vec<PathBuf>,
}

pub struct Vault<'a> {
    folders: Folders,
    audit_log: AuditLog,
    queue: Queue,
    settings: VaultSettings,
    link: Link,
    requester: Requester,
    tell: &'a dyn Fn(Note),
    /// Counts the requests and notices that were left for chat.
    news: Cell<u64>,
}

impl<'a> Vault<'a> {
    /// Makes the vault's folders if they are not there.
    pub fn create(dir: &Path) -> Result<()> {
        Folders::create(dir).map(drop)
    }

    pub fn open(setup: Setup, tell: &'a dyn Fn(Note)) -> Result<Self> {
        let Setup { dir, settings, link, config_files } = setup;
        let folders = Folders::open(&dir)?;
        let audit_log = AuditLog::open(&link.data, folders.root())?;
        if link.data.canonicalize().is_ok_and(|data| data.starts_with(folders.root())) {
            bail!(
                "the vault holds Patch Desk's data folder, {}, so its writers could forge \
                 approvals; give the vault a folder of its own",
                link.data.display()
            );
        }
        learn_secrets(&settings, &link.env);
        let requester = Requester::vault(folders.root(), &config_files);
        let (queue, news) = (Queue::new(&link.data), Cell::new(0));
        Ok(Self { folders, audit_log, queue, settings, link, requester, tell, news })
    }

    /// Puts the vault's requests before its rooms and approvers as they are configured now.
    pub fn register_for_chat(&self) -> Result<()> {
        self.link.register(&self.requester)
    }

    /// Takes on those of the vault's waiting requests that were stored without a requester. Only a
    /// poll with a room does, or one that was run by hand could keep them from their room for good.
    pub fn adopt_requests(&self) -> Result<()> {
        if !self.link.has_room() {
            return Ok(());
        }
        for record in self.audit_log.records() {
            if let Step::Escalated { request, .. } = &record.last.step {
                let adopted = self.queue.adopt(request, &self.requester, mask_request);
                adopted.wrap_err_with(|| format!("cannot update request {request}"))?;
            }
        }
        Ok(())
    }

    /// Every step that was ever taken, oldest first.
    pub fn history(&self) -> Result<Vec<Entry>> {
        self.audit_log.history()
    }

    pub fn audit_log(&self) -> PathBuf {
        self.audit_log.path()
    }

    fn name(&self) -> String {
        text::path_to_text(self.folders.root())
    }

    fn warn(&self, message: String) {
        (self.tell)(Note::Warning { message });
    }

    fn wait(&self, id: &str, reason: String) {
        (self.tell)(Note::Waiting { id: id.to_owned(), reason });
    }
}

/// For `map_err`: says what was being done to which file.
fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> Report + use<> {
    let what = format!("cannot {verb} {}", path.display());
    move |error| Report::new(error).wrap_err(what.clone())
}

const IN_DOUBT: &str = "an earlier attempt may have had its effect";

/// Each of these logs one step for an item, masked, and then makes the folders and the queue of
/// requests agree with it.
impl Vault<'_> {
    fn log(&mut self, item: &Item, step: Step, reason: &str) -> Result<()> {
        self.append(Entry::new(item, step, masked_reason(reason)))
    }

    fn append(&mut self, entry: Entry) -> Result<()> {
        self.audit_log.append(entry.clone())?;
        (self.tell)(Note::Step(entry));
        Ok(())
    }

    /// Moves the file back first, or its place in `approved` would answer the new request.
    fn escalate(&mut self, item: &mut Item, rule: &str, reason: &str) -> Result<()> {
        self.place(item, Folder::Pending)?;
        let deadline = from_now(match item.content {
            Ok(Content::Resource(_)) => self.settings.resource_timeout,
            _ => self.settings.timeout,
        });
        let (request, rule) = (self.queue.new_id(), rule.to_owned());
        self.log(item, Step::Escalated { request, rule, deadline }, reason)
    }

    /// The request of an escalated item, which is posted now if it is not in the queue.
    fn request(&self, last: &Entry, content: &Content) -> Result<Ask> {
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
            topic: last.topic(),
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
    fn shown(&self, id: &str, content: &Content) -> (String, String) {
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
    fn cautions(&self, request: &Procurement) -> Vec<String> {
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

    fn record_answer(&mut self, item: &Item, answer: Answer) -> Result<()> {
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
    fn void(&mut self, record: &Record, why: &str) -> Result<()> {
        let last = &record.last;
        self.withdraw(last, why);
        let mut reason = why.to_owned();
        if last.step.may_have_acted() {
            reason = format!("{why}, and {IN_DOUBT}");
            self.notify(last, "voided", &reason)?;
        }
        self.append(last.then(Step::Voided, reason))
    }

    fn withdraw(&self, last: &Entry, why: &str) {
        if let Step::Escalated { request, .. } = &last.step
            && let Some(ask) = self.queue.get(request).filter(|ask| ask.digest == last.digest)
        {
            self.queue.settle(&ask, Response::automatic(false, "withdrawn", Some(why)));
        }
        self.clear_phase(&last.id);
    }

    fn place(&self, item: &mut Item, folder: Folder) -> Result<()> {
        if item.folder != folder {
            self.folders.rename((item.folder, &item.file), (folder, &item.file))?;
            item.folder = folder;
        }
        Ok(())
    }

    /// The phase file approves nothing, so trouble with it holds nothing up.
    fn set_phase(&self, id: &str) {
        if !self.has_phase(id)
            && let Err(problem) = self.folders.write(Folder::Phases, &phase(id), "PHASE:escalate\n")
        {
            self.warn(message(problem));
        }
    }

    fn has_phase(&self, id: &str) -> bool {
        self.folders.has(Folder::Phases, &phase(id))
    }

    fn clear_phase(&self, id: &str) {
        self.folders.remove(Folder::Phases, &phase(id));
    }

    /// Turns a file away, and leaves its id as it was.
    fn refuse(&mut self, item: &Item, reason: &str) -> Result<()> {
        self.log(item, Step::Invalid, reason)?;
        self.archive(item, Some(reason))
    }

    /// What follows the last step. The file moves last, so a kill before that repeats all this.
    fn close(&self, item: &Item, record: &Record) -> Result<()> {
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
    fn key(&self, id: &str, digest: &str) -> String {
        format!("{:.32}", text::sha256(format!("{}\0{id}\0{digest}", self.name())))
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

fn from_now(wait: Duration) -> Timestamp {
    Timestamp::now().checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// Makes known every value that the config hands to a handler as a credential, since it can
/// do so under any name.
fn learn_secrets(settings: &VaultSettings, env: &Env) {
    let entries = settings.actions.values().flat_map(|kind| match &kind.handler {
        Handler::Command { env, .. } => env.as_slice(),
        Handler::Webhook { token_env, .. } => token_env.as_slice(),
    });
    secret::learn(entries.filter_map(|entry| match entry.split_once('=') {
        Some((name, value)) => secret::is_secret_name(name).then_some(value),
        None => env.get(entry).map(String::as_str),
    }));
}

/// Masks each string as its reader gets it, since JSON's escapes would disguise a secret.
fn masked_payload(payload: &str) -> String {
    json::map_text(payload, |text| secret::mask(text).into_owned())
}

fn without_secrets(request: &Procurement) -> Procurement {
    let Procurement { what, why, unblocks, entry } = request;
    let [what, why, unblocks, entry] =
        [what, why, unblocks, entry].map(|text| secret::mask(text).into_owned());
    Procurement { what, why, unblocks, entry }
}

/// Masks a request's texts. Its digest is left as it is, so an answer stays bound to the exact file.
fn mask_request(ask: &mut Ask) {
    if ask.topic == Topic::Action {
        ask.action = json::pretty(&masked_payload(&ask.action));
    }
    for text in [&mut ask.summary, &mut ask.action, &mut ask.reason] {
        *text = secret::mask(text).into_owned();
    }
}
