//! Runs one poll, which takes each item as far as it can go without waiting. The config decides
//! whether an action fires unasked, and a model can only be stricter.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use color_eyre::eyre::Result;
use jiff::Timestamp;
use tokio::runtime::Handle;

use super::audit_log::{Record, Step};
use super::folders::Folder;
use super::item::{self, Action, Content, Flaw, Item};
use super::{IN_DOUBT, Vault, masked_payload};
use crate::approval::{Response, bridge};
use crate::config::vault::{ActionType, Risk};
use crate::llm::{Model, NO_ANSWER};
use crate::sandbox::Env;
use crate::secret;
use crate::util::text;

/// How long a poll waits for another to finish.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
/// How long a file that breaks off may go unwritten before it counts as malformed.
const ABANDONED: Duration = Duration::from_mins(10);
/// The same for a file that ends cleanly but lacks a part. A poll waits this out.
const QUIET: Duration = Duration::from_secs(1);
/// Writers that never pause must not keep a poll from ending.
const MOST_ROUNDS: usize = 3;

/// Where the files with one id are.
pub(super) type Places = Vec<(Folder, String)>;

pub struct Poll<'a, 'b> {
    vault: &'a mut Vault<'b>,
    runtime: &'a Handle,
    /// Once set, no further item is begun.
    stop: &'a AtomicBool,
    /// Says whether the config on disk is still the one that the vault was opened with.
    config_is_current: &'a dyn Fn() -> bool,
    /// The ids that have had their one attempt, or their one error, in this poll.
    spent: BTreeSet<String>,
    /// Whether a file was too fresh to judge.
    unsure: bool,
    /// Whether the vault itself had trouble with an item, as opposed to a handler.
    pub troubled: bool,
    /// The files that were rejected for a code fence or a comment, each with the cause and the fix.
    pub decorated: Vec<String>,
}

impl<'a, 'b> Poll<'a, 'b> {
    pub fn new(vault: &'a mut Vault<'b>, runtime: &'a Handle, stop: &'a AtomicBool) -> Self {
        Self {
            vault,
            runtime,
            stop,
            config_is_current: &|| true,
            spent: BTreeSet::new(),
            unsure: false,
            troubled: false,
            decorated: Vec::new(),
        }
    }

    /// Makes each pass do nothing unless `config_is_current` says yes.
    pub fn only_while(self, config_is_current: &'a dyn Fn() -> bool) -> Self {
        Self { config_is_current, ..self }
    }

    /// Hears chat, works the vault, and tells chat. Telling can bring more answers, so it goes on
    /// until nothing happens.
    pub fn with_chat(&mut self) -> Result<()> {
        self.vault.register_for_chat()?;
        self.vault.adopt_requests()?;
        for round in 0..=MOST_ROUNDS {
            let problems = self.runtime.block_on(bridge::exchange(&self.vault.link));
            problems.into_iter().for_each(|problem| self.vault.warn(problem));
            if round == MOST_ROUNDS || !self.work()? {
                break;
            }
        }
        Ok(())
    }

    /// Works the vault, and returns whether there may be news for chat.
    pub fn work(&mut self) -> Result<bool> {
        let folders = self.vault.folders.lock(LOCK_PATIENCE)?;
        let log = if folders.is_some() { self.vault.audit_log.lock(LOCK_PATIENCE)? } else { None };
        let Some(_locks) = folders.zip(log) else {
            self.vault.warn("another poll is working this vault".to_owned());
            return Ok(false);
        };
        let before = self.vault.news.get();
        self.pass()?;
        if std::mem::take(&mut self.unsure) {
            std::thread::sleep(QUIET);
            self.pass()?;
        }
        let has_news = self.vault.news.get() != before;
        if has_news {
            self.vault.queue.forget_old();
        }
        Ok(has_news)
    }

    fn pass(&mut self) -> Result<()> {
        let mut files = self.vault.files()?;
        // This comes after the listing, so that no file meets a config that is older than itself.
        if !(self.config_is_current)() {
            return Ok(());
        }
        for record in self.vault.audit_log.records().filter(|record| record.is_open()) {
            // It may have been moved between the two listings.
            let places = [Folder::Pending, Folder::Approved]
                .map(|folder| (folder, record.last.file.clone()));
            files.entry(record.last.id.clone()).or_insert_with(|| places.to_vec());
        }
        for (id, places) in files {
            if self.stop.load(SeqCst) || self.spent.contains(&id) {
                continue;
            }
            if let Err(problem) = self.take(&id, &places) {
                self.vault.warn(format!("{id}: {problem:#}"));
                self.spent.insert(id);
                self.troubled = true;
            }
        }
        Ok(())
    }

    fn take(&mut self, id: &str, places: &Places) -> Result<()> {
        let (mut items, record) =
            (self.vault.read(id, places), self.vault.audit_log.get(id).cloned());
        let Some(mut item) = items.pop() else {
            let open = record.filter(Record::is_open);
            return open.map_or(Ok(()), |open| self.vault.void(&open, "its file was removed"));
        };
        for other in items {
            self.vault.refuse(&other, &format!("another file has the id `{id}`; use a new id"))?;
        }
        match record {
            // A kill came between the last step and the move. What fired was in `approved`.
            Some(record)
                if record.is_closed()
                    && record.is_about(&item)
                    && (record.last.step != Step::Fired || item.folder == Folder::Approved) =>
            {
                return self.vault.close(&item, &record);
            }
            Some(record) if record.is_closed() => {
                let (step, time) = (record.last.step.name(), record.last.time);
                let reason = format!("the id `{id}` was {step} at {time:.0}; use a new id");
                return self.vault.refuse(&item, &reason);
            }
            Some(record) if record.is_open() && !record.is_about(&item) => {
                self.vault.void(&record, "its file was edited")?;
            }
            _ => {}
        }
        match item.content.clone() {
            Ok(content) => while self.advance(&mut item, &content)? {},
            Err(flaw) => self.judge(&item, &flaw)?,
        }
        Ok(())
    }

    fn judge(&mut self, item: &Item, flaw: &Flaw) -> Result<()> {
        match flaw {
            Flaw::Lacking(_) if item.age < QUIET => self.unsure = true,
            Flaw::Unfinished(reason) if item.age < ABANDONED => {
                self.vault.wait(&item.id, format!("{reason}, so it may be half-written"));
            }
            Flaw::Decorated(reason) => {
                self.vault.refuse(item, reason)?;
                self.decorated.push(format!("{} was rejected: {reason}", item.file));
            }
            _ => self.vault.refuse(item, &flaw.to_string())?,
        }
        Ok(())
    }

    /// Takes the item's next step, and returns whether another may follow.
    fn advance(&mut self, item: &mut Item, content: &Content) -> Result<bool> {
        let record = match self.vault.audit_log.get(&item.id).cloned() {
            Some(record) if record.last.step != Step::Voided => record,
            voided => return self.admit(item, content, voided.as_ref()),
        };
        match record.last.step {
            Step::Escalated { .. } => self.vault.look_for_answer(item, content, &record),
            Step::Firing { .. } => {
                self.vault.doubt(item, "a poll ended while its handler ran").map(|()| true)
            }
            Step::Fired | Step::Rejected { .. } => self.vault.close(item, &record).map(|()| false),
            Step::Failed { retry, .. }
                if retry > Timestamp::now() || self.spent.contains(&item.id) =>
            {
                self.vault.wait(&item.id, format!("it is tried again from {retry:.0}"));
                Ok(false)
            }
            _ => self.carry_out(item, content, &record),
        }
    }

    fn carry_out(&mut self, item: &mut Item, content: &Content, record: &Record) -> Result<bool> {
        self.vault.clear_phase(&item.id);
        self.vault.place(item, Folder::Approved)?;
        match content {
            Content::Resource(request) => self.vault.provide(item, request)?,
            Content::Action(action) if self.awaits_trust(item, action) => return Ok(false),
            // A forgotten --config must not cost an approval.
            Content::Action(_) if self.vault.settings.actions.is_empty() => {
                self.vault.wait(&item.id, "this poll's config has no handlers".to_owned());
                return Ok(false);
            }
            Content::Action(action) => {
                self.vault.fire(item, record, action, self.runtime)?;
                let last = self.vault.audit_log.get(&item.id).map(|record| &record.last.step);
                if matches!(last, Some(Step::Failed { .. })) {
                    self.spent.insert(item.id.clone());
                }
            }
        }
        Ok(true)
    }

    fn awaits_trust(&self, item: &Item, action: &Action) -> bool {
        let settings = &self.vault.settings;
        let awaits = settings.untrusted.contains(&action.kind)
            && !settings.actions.contains_key(&action.kind);
        if awaits {
            let reason = "its handler is in a file that is not trusted; see `patch-desk trust`";
            self.vault.wait(&item.id, reason.to_owned());
        }
        awaits
    }

    /// The first step for content that the vault has not seen.
    fn admit(
        &mut self,
        item: &mut Item,
        content: &Content,
        voided: Option<&Record>,
    ) -> Result<bool> {
        let suspicion = match voided {
            Some(record) if record.in_doubt => Some(format!("it has changed, and {IN_DOUBT}")),
            Some(_) => Some("it has changed since the vault first read it".to_owned()),
            None if item.folder == Folder::Approved => {
                Some("it was put in `approved` with no approval".to_owned())
            }
            // The vault was moved, or is also polled with another data folder.
            None if self.vault.has_phase(&item.id) => {
                Some(format!("a poll with another log asked about it, and {IN_DOUBT}"))
            }
            None => None,
        };
        let action = match content {
            Content::Action(action) => action,
            Content::Resource(request) => {
                let mut said = vec!["only a person can get this".to_owned()];
                said.extend(suspicion.into_iter().chain(self.vault.cautions(request)));
                return self.vault.escalate(item, "resource", &said.join("; ")).map(|()| true);
            }
        };
        if self.awaits_trust(item, action) {
            return Ok(false);
        }
        let kind = match self.vault.type_of(action) {
            Ok(kind) => kind,
            Err(reason) => return self.vault.refuse(item, &reason).map(|()| false),
        };
        let (risk, reason) = match route(action, &kind, self.opinion(action, kind.risk)) {
            Route::Reject(reason) => {
                let step = Step::Rejected { notify: true };
                return self.vault.log(item, step, &reason).map(|()| true);
            }
            Route::Fire { notify, reason } if suspicion.is_none() => {
                return self.vault.log(item, Step::Cleared { notify }, &reason).map(|()| true);
            }
            Route::Fire { reason, .. } => (kind.risk, reason),
            Route::Escalate { risk, reason } => (risk, reason),
        };
        let reason = Vec::from_iter(suspicion.into_iter().chain([reason])).join("; ");
        self.vault.escalate(item, &format!("{} risk", risk.name()), &reason).map(|()| true)
    }

    fn opinion(&self, action: &Action, risk: Risk) -> Option<Opinion> {
        let Vault { settings, link, .. } = &*self.vault;
        let source = secret::mask(&action.source).into_owned();
        let payload = secret::mask(&masked_payload(&action.payload)).into_owned();
        let masked = Action { source, payload, ..action.clone() };
        let screened = screen(settings.model.as_ref()?, &link.env, &masked, risk);
        Some(self.runtime.block_on(screened).unwrap_or_else(Opinion::Missing))
    }
}

impl Vault<'_> {
    /// The files in `pending` and `approved`, by id.
    pub(super) fn files(&self) -> Result<BTreeMap<String, Places>> {
        let mut files = BTreeMap::<String, Places>::new();
        for folder in [Folder::Pending, Folder::Approved] {
            for name in self.folders.list(folder)? {
                if let Some((id, _)) = item::identify(&name) {
                    files.entry(id.to_owned()).or_default().push((folder, name));
                }
            }
        }
        Ok(files)
    }

    /// The files with one id. The last has the best claim to it.
    pub(super) fn read(&self, id: &str, places: &Places) -> Vec<Item> {
        let read = |(folder, file): &(Folder, String)| Item::read(&self.folders, *folder, file);
        let mut items: Vec<Item> = places.iter().filter_map(read).collect();
        items.sort_by_cached_key(|item| {
            let record = self.audit_log.get(id);
            let known = record.is_some_and(|record| record.is_about(item));
            // A writer that edits its file does not know that the vault has moved it on.
            let edit = !known
                && item.folder == Folder::Pending
                && record.is_some_and(|record| record.is_open() && record.last.file == item.file);
            // While a request's file is still pending, a copy in `approved` is no move.
            let waits =
                record.is_some_and(|record| matches!(record.last.step, Step::Escalated { .. }));
            let may_be_approved = known && !waits;
            let in_its_place = may_be_approved == (item.folder == Folder::Approved);
            (edit, known, item.content.is_ok(), in_its_place)
        });
        items
    }

    /// Looks for the answer to an escalated item, and returns whether there was one.
    pub(super) fn look_for_answer(
        &mut self,
        item: &mut Item,
        content: &Content,
        record: &Record,
    ) -> Result<bool> {
        // A poll that was killed may have logged the request without putting it to anyone.
        let was_asked = matches!(&record.last.step,
            Step::Escalated { request, .. } if self.queue.get(request).is_some());
        let ask = self.request(&record.last, content)?;
        let moved = item.folder == Folder::Approved;
        if moved
            && was_asked
            && self.settings.approve_by_move
            && matches!(content, Content::Resource(_))
        {
            let who = "whoever moved it".to_owned();
            self.queue.settle(&ask, Response { who, ..Response::automatic(true, "folder", None) });
        }
        if let Some(answer) = self.queue.answer_to(&ask) {
            return self.record_answer(item, answer).map(|()| true);
        }
        if moved {
            let id = &item.id;
            self.warn(format!("{id}: moving it does not approve it, so it is pending again"));
            self.place(item, Folder::Pending)?;
        }
        self.set_phase(&item.id);
        self.wait(&item.id, format!("request {} has no answer yet", ask.id));
        Ok(false)
    }
}

const PROMPT: &str = include_str!("../../../assets/vault/screen.md");
const PATIENCE: Duration = Duration::from_secs(60);
/// A model may not attend to all of a longer payload.
const LONGEST_PAYLOAD: usize = 16 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Route {
    Fire { notify: bool, reason: String },
    Escalate { risk: Risk, reason: String },
    Reject(String),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Opinion {
    Risk(Risk, String),
    Reject(String),
    /// Why the model gave none.
    Missing(String),
}

pub(super) fn route(action: &Action, kind: &ActionType, opinion: Option<Opinion>) -> Route {
    let (risk, reason) = match opinion {
        Some(Opinion::Reject(why)) => {
            return Route::Reject(format!("the model rejected it: {why}"));
        }
        Some(Opinion::Missing(why)) => {
            let reason = format!("the model could not screen it: {why}");
            return Route::Escalate { risk: kind.risk, reason };
        }
        Some(Opinion::Risk(risk, why)) if risk > kind.risk => {
            (risk, format!("the model raised its risk to {} ({why})", risk.name()))
        }
        _ => (kind.risk, format!("`{}` is {} risk", action.kind, kind.risk.name())),
    };
    match risk {
        _ if action.requires_human => {
            Route::Escalate { risk, reason: format!("it asks for a person, and {reason}") }
        }
        Risk::Low => Route::Fire { notify: false, reason },
        Risk::Medium if kind.reversible => {
            Route::Fire { notify: true, reason: format!("{reason}, and it can be undone") }
        }
        Risk::Medium => {
            Route::Escalate { risk, reason: format!("{reason}, and it cannot be undone") }
        }
        Risk::High => Route::Escalate { risk, reason },
    }
}

/// Asks the model about an action, whose secrets the caller has masked.
pub(super) async fn screen(
    (name, address): &(String, Option<String>),
    env: &Env,
    action: &Action,
    risk: Risk,
) -> Result<Opinion, String> {
    if action.payload.len() > LONGEST_PAYLOAD {
        return Err("the payload is too long for it".to_owned());
    }
    let model = Model::named(name, address.as_deref(), env).map_err(crate::util::message)?;
    let [kind, source] = [&action.kind, &action.source].map(|word| serde_json::json!(word));
    let question = format!(
        r#"{{"type":{kind},"source":{source},"risk":"{}","payload":{}}}"#,
        risk.name(),
        action.payload
    );
    read_opinion(&model.consult(PROMPT, question, PATIENCE).await?)
        .ok_or_else(|| NO_ANSWER.to_owned())
}

fn read_opinion(reply: &str) -> Option<Opinion> {
    let (word, why) = reply.split_once(':').unwrap_or((reply, "no reason given"));
    let why = text::one_line(why, 200);
    match word.trim_matches(|c: char| !c.is_alphanumeric()).to_uppercase().as_str() {
        "LOW" => Some(Opinion::Risk(Risk::Low, why)),
        "MEDIUM" => Some(Opinion::Risk(Risk::Medium, why)),
        "HIGH" => Some(Opinion::Risk(Risk::High, why)),
        "REJECT" => Some(Opinion::Reject(why)),
        _ => None,
    }
}
