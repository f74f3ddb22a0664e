//! One run, from report to dossier.

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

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
