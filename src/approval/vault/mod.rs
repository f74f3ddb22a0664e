//! Works the queue of outside actions and resource requests, which `docs/vault.md` describes.
//!
//! The vault's folders belong to whoever writes to them, so they prove nothing. What was approved
//! and what was fired is in the audit log, in the user's data folder. A poll appends each step there
//! first, and then makes the folders agree, so the next poll can finish what a killed one began.

mod action;
mod answer;
mod audit_log;
mod command;
pub mod demo;
mod fire;
mod folders;
mod item;
mod json;
mod poll;
mod procurement;
mod resources;
mod route;
mod secrets;
mod steps;
mod webhook;

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Report, Result, WrapErr, bail};
use serde::Serialize;

pub use answer::{Listed, State};
pub use audit_log::Entry;
pub use poll::Poll;
pub use procurement::{Need, request_resource};
pub use resources::resources;

use crate::approval::bridge::Link;
use crate::approval::{Queue, Requester};
use crate::config::vault::VaultSettings;
use crate::util::text;
use audit_log::{AuditLog, Step};
use folders::Folders;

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
        secrets::learn(&settings, &link.env);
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
                let adopted = self.queue.adopt(request, &self.requester, secrets::mask_request);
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
