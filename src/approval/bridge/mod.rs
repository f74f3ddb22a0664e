//! Carries requests, answers and notices between the queue and chat.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use crate::config::chat::ChatSettings;
use crate::protocol::{Level, RunState};
use crate::sandbox::Env;

/// What the bridge works with.
#[derive(Clone)]
pub struct Link {
    pub settings: ChatSettings,
    pub env: Env,
    /// The user's data folder, which holds the queue and the dossiers.
    pub data: PathBuf,
}

/// Serves chat, if any is set up, for as long as this run lasts. Returns soon after `done`.
pub async fn attend(
    link: &Link,
    run: &str,
    done: &CancellationToken,
    notice: &(dyn Fn(Level, &str) + Sync),
) {
    let _ = (link, run, done, notice);
}

/// Says that a sealed run is ready for review. Bounded in time.
pub async fn announce(link: &Link, state: &RunState) {
    let _ = (link, state);
}
