//! Carries requests, answers and notices between the queue and chat.

use std::io;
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

/// One round, for cron: announces what waits, sends what is queued, and acts on new messages
/// without waiting for any. Returns the problems to print.
pub async fn exchange(link: &Link) -> Vec<String> {
    let _ = link;
    Vec::new()
}

/// As [`exchange`], by long polling, until `done`. Returns at once if no chat is set up.
pub async fn serve(link: &Link, done: &CancellationToken, notice: &(dyn Fn(Level, &str) + Sync)) {
    let _ = (link, done, notice);
}

/// Queues a plain-text notice, once for each `key`. The next round sends it, and later rounds try
/// again until it is sent. Does nothing if no chat is set up.
pub fn notify(link: &Link, key: &str, text: &str) -> io::Result<()> {
    let _ = (link, key, text);
    Ok(())
}
