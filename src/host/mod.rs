//! Hosts one run, from the request to the sealed dossier.
//!
//! A front end makes a [`Request`]. `plan` settles all that can fail before a dossier exists, and
//! `run` then does the work on a task of its own. If an agent is to make the patch, `repair` lets
//! it. Judging the patch is left to `verify`.

mod account;
mod control;
mod early_diff;
mod gate;
mod layers;
mod plan;
mod repair;
mod run;

use color_eyre::eyre::{Result, WrapErr};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

pub use early_diff::{EarlyDiff, ShowEarly};
pub use gate::detect_gate;
pub use layers::{Layers, settings_in};
pub use plan::{AtStop, CannotJudge, Judging, Machine, Plan, Request, Source};
pub use repair::{Allowance, Earlier, Grader};

use crate::dossier::Dossier;
use crate::protocol::{Command, Update};

/// A front end's hold on a run that this process hosts.
pub struct RunHandle {
    pub dossier: Dossier,
    /// Every record from the first. It closes when the host has finished:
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
pub fn start(plan: Plan, runtime: &Handle) -> Result<RunHandle> {
    let journal = plan.machine.store.create().wrap_err("cannot start a dossier")?;
    let (send_update, updates) = mpsc::unbounded_channel();
    let (commands, receive_command) = mpsc::unbounded_channel();
    let dossier = journal.dossier().clone();
    runtime.spawn(run::host(plan, journal, send_update, receive_command));
    Ok(RunHandle { dossier, updates, commands })
}
