//! One run, from report to dossier.

mod allowance;
mod briefing;
mod control;
mod desk;
mod examine;
mod files;
mod freeze;
mod grade;
mod lab;
mod layers;
mod log;
mod outside;
mod plan;
mod prove;
mod recorder;
mod request;
mod run;
mod setup;
mod shell;
mod tools;
mod worker;

use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

pub use allowance::Allowance;
pub use briefing::Earlier;
pub use grade::Grader;
pub use layers::{Layers, settings_in};
pub use plan::{Plan, detect_tests};
pub use request::{Machine, Request, Source};

use crate::dossier::Dossier;
use crate::protocol::{Command, Update};

/// A front end's hold on a run that this process hosts.
pub struct RunHandle {
    pub dossier: Dossier,
    /// Every record from the first, then the hunk proofs. It closes when the host has finished:
    /// no child is left and the copy is gone.
    pub updates: UnboundedReceiver<Update>,
    pub commands: UnboundedSender<Command>,
}

impl RunHandle {
    /// Waits for the run unwatched. On `cancel` it is stopped with `reason`, and still waited for.
    pub async fn finish(mut self, cancel: &CancellationToken, reason: &str) -> Dossier {
        let mut ended = std::pin::pin!(async { while self.updates.recv().await.is_some() {} });
        if cancel.run_until_cancelled(&mut ended).await.is_none() {
            _ = self.commands.send(Command::Stop { reason: reason.to_owned() });
            ended.await;
        }
        self.dossier
    }
}

/// Starts the run. From here on it leaves a dossier, whatever happens.
pub fn start(plan: Plan, runtime: &Handle) -> Result<RunHandle, String> {
    let journal =
        plan.machine.store.create().map_err(|error| format!("cannot start a dossier: {error}"))?;
    let (send_update, updates) = mpsc::unbounded_channel();
    let (commands, receive_command) = mpsc::unbounded_channel();
    let dossier = journal.dossier().clone();
    runtime.spawn(run::host(plan, journal, send_update, receive_command));
    Ok(RunHandle { dossier, updates, commands })
}
