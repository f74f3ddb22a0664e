//! Holds a run as the console knows it, whichever process hosts it.

use std::time::Instant;

use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedSender;

use super::context::AppContext;
use super::rounds::{self, Rounds};
use super::sender::{RunUpdate, UiSender};
use super::watch::{self, SideFiles, Watch};
use crate::dossier::{Dossier, Store, Summary};
use crate::host::RunHandle;
use crate::protocol::{Command, Phase, Record, RunState, Update};
use crate::review::Stored;

const UPDATES_A_MESSAGE: usize = 500;

pub struct Run {
    pub dossier: Dossier,
    pub state: RunState,
    pub side_files: SideFiles,
    pub rounds: Rounds,
    /// Started once the patch is frozen, with whether it has been told to watch the tree.
    rounds_watch: Option<(Watch, bool)>,
    /// Why the dossier cannot be read or written.
    pub broken: Option<String>,
    /// Set while this process hosts the run.
    host: Option<UnboundedSender<Command>>,
    pub stopping: bool,
    watch: Option<Watch>,
    /// When the latest event happened, by this process's clock.
    latest: Instant,
    /// How many records have been folded.
    seen: u64,
}

impl Run {
    pub fn new(dossier: Dossier) -> Self {
        Self {
            dossier,
            state: RunState::default(),
            side_files: SideFiles::default(),
            rounds: Rounds::default(),
            rounds_watch: None,
            broken: None,
            host: None,
            stopping: false,
            watch: None,
            latest: Instant::now(),
            seen: 0,
        }
    }

    pub fn hosted(handle: RunHandle, sender: &UiSender) -> Self {
        let RunHandle { dossier, mut updates, commands } = handle;
        let run = Self { host: Some(commands), ..Self::new(dossier.clone()) };
        sender.spawn(move |sender| {
            let mut batch = Vec::new();
            while updates.blocking_recv_many(&mut batch, UPDATES_A_MESSAGE) > 0 {
                let (mut records, mut others) = (Vec::new(), Vec::new());
                for update in batch.drain(..) {
                    match update {
                        Update::Record(record) => records.push(*record),
                        Update::Lost(reason) => others.push(RunUpdate::Broken(reason)),
                    }
                }
                sender.tell(&dossier, RunUpdate::Records(records));
                others.into_iter().for_each(|run_update| _ = sender.tell(&dossier, run_update));
            }
            sender.tell(&dossier, RunUpdate::HostGone);
        });
        run
    }

    pub fn watched(dossier: Dossier, store: &Store, sender: &UiSender) -> Self {
        Self { watch: Some(watch::follow(&dossier, Some(store), sender)), ..Self::new(dossier) }
    }

    pub fn add(&mut self, records: &[Record], context: &AppContext) {
        // A run that is opened again may still hear from its earlier watcher.
        for record in records {
            if record.seq >= self.seen {
                self.state.apply(record);
                self.seen = record.seq.saturating_add(1);
            }
        }
        let age = self.state.updated.map(|at| Timestamp::now().duration_since(at).unsigned_abs());
        let now = Instant::now();
        self.latest = age.and_then(|age| now.checked_sub(age)).unwrap_or(now);
        if self.is_sealed() {
            self.broken = None;
        }
        if self.is_sealed() && self.watch.is_none() {
            self.watch = Some(watch::follow(&self.dossier, None, &context.sender));
        }
        if let Some(patch) = self.state.patch.as_ref().filter(|_| self.rounds_watch.is_none()) {
            let run = Stored { dossier: self.dossier.clone(), patch: patch.clone() };
            let watch = rounds::follow(run, self.state.setup.clone(), self.is_hosted(), context);
            self.rounds_watch = Some((watch, false));
        }
        if let Some((watch, is_looking @ false)) = &mut self.rounds_watch
            && self.state.phase >= Phase::Marks
        {
            *is_looking = true;
            watch.look_at(self.dossier.dir().to_owned());
        }
    }

    /// Whether the diff must wait until it is known what the reader has seen of it before.
    pub fn awaits_rounds(&self) -> bool {
        !self.state.setup.round.earlier.is_empty() && !self.rounds.are_known
    }

    pub fn host_gone(&mut self) {
        self.host = None;
        if self.is_live() {
            self.broken = Some("The run ended before its dossier was written.".to_owned());
        }
    }

    pub fn stop(&mut self, reason: &str) {
        self.send(Command::Stop { reason: reason.to_owned() });
    }

    pub fn send(&mut self, command: Command) {
        if let Some(host) = &self.host {
            self.stopping |= matches!(command, Command::Stop { .. });
            _ = host.send(command);
        }
    }

    pub fn is_hosted(&self) -> bool {
        self.host.is_some()
    }

    pub fn is_sealed(&self) -> bool {
        self.state.completion.is_some()
    }

    pub fn is_live(&self) -> bool {
        !self.is_sealed() && self.broken.is_none()
    }

    /// Whether it goes on in this process, and nobody has asked it to stop.
    pub fn is_running(&self) -> bool {
        self.is_hosted() && self.is_live() && !self.stopping
    }

    /// The run with its decision, and with where its patch was when the console last looked.
    pub fn summary(&self) -> Summary {
        let decision = self.side_files.decision.as_ref().map(|decision| decision.decision);
        let mut summary = Summary {
            decision,
            superseded: self.rounds.later.is_some(),
            applied: self.side_files.applied,
            ..Summary::of(&self.state)
        };
        summary.set_presence(self.side_files.presence.clone());
        summary
    }

    pub fn id(&self) -> &str {
        if self.state.setup.run.is_empty() { self.dossier.id() } else { &self.state.setup.run }
    }

    /// Milliseconds since the run started, up to its end.
    pub fn elapsed(&self, now: Instant) -> u64 {
        let since = if self.is_live() { (now - self.latest).as_millis() } else { 0 };
        self.state.elapsed_ms.saturating_add(u64::try_from(since).unwrap_or(0))
    }
}
