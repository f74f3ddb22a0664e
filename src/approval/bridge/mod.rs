//! Carries requests, answers and notices between the queue and chat, with one relay for each room.
//! `docs/chat.md` describes what users see.

mod backoff;
mod execute;
mod membership;
mod relay;
mod room_state;
mod wording;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use color_eyre::eyre::{Result, eyre};
use futures_util::future::join_all;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Requester;
use super::audience::Audiences;
use crate::approval::chat::{self, Room};
use crate::config::chat::ChatSettings;
use crate::protocol::{Level, RunKind, RunState};
use crate::sandbox::Env;
use relay::Relay;
use room_state::Purpose;

/// The longest that chat may hold up the end of a run, or of a watch.
const PARTING: Duration = Duration::from_secs(3);
/// The longest that one round may take.
const ROUND: Duration = Duration::from_secs(30);

/// What the bridge works with.
#[derive(Clone, PartialEq)]
pub struct Link {
    pub settings: ChatSettings,
    pub env: Env,
    /// The user's data folder, which holds the queue and the dossiers.
    pub data: PathBuf,
}

impl Link {
    /// Records that the requester's requests go to this link's rooms and approvers, and no others.
    pub fn register(&self, requester: &Requester) -> Result<()> {
        Audiences::new(&self.data).set(requester, &self.rooms()).map_err(|error| {
            let data = self.data.display();
            eyre!("The chat settings cannot be recorded in {data} ({error}). Make it writable.")
        })
    }

    /// Whether any room is fully set up.
    pub fn has_room(&self) -> bool {
        !self.rooms().is_empty()
    }

    fn rooms(&self) -> Vec<Room> {
        chat::rooms(&self.settings, &self.env).into_iter().flatten().collect()
    }

    /// One relay for each room, and what is wrong with any that is only half set up.
    fn relays(&self) -> (Vec<Relay<'_>>, Vec<String>) {
        let (mut relays, mut problems) = (Vec::new(), Vec::new());
        for room in chat::rooms(&self.settings, &self.env) {
            match room {
                Ok(room) => relays.push(Relay::new(self, room)),
                Err(problem) => problems.push(problem),
            }
        }
        (relays, problems)
    }
}

/// Serves chat, if any is set up, for as long as a run lasts. Returns soon after `done`. It serves
/// every run and vault that has the same room.
pub async fn serve_run(
    link: &Link,
    done: &CancellationToken,
    notice: &(dyn Fn(Level, &str) + Sync),
) {
    let (relays, problems) = link.relays();
    problems.iter().for_each(|problem| notice(Level::Warning, problem));
    join_all(relays.iter().map(|relay| relay.serve(done, notice))).await;
}

/// Says that a sealed run is ready for review. Bounded in time: what is not sent by then stays in
/// the outbox for the next process.
pub async fn announce(link: &Link, state: &RunState) {
    if matches!(state.setup.kind, RunKind::Run | RunKind::Verify) {
        for relay in link.relays().0 {
            _ = relay.post(Purpose::News, wording::ready(state));
        }
    }
    part(link).await;
}

/// One round, for cron: announces what waits, sends what is queued, and acts on new messages
/// without waiting for any. Returns the problems to print.
pub async fn exchange(link: &Link) -> Vec<String> {
    let (relays, mut problems) = link.relays();
    let rounds = relays.iter().map(|relay| async {
        let problem = match timeout(ROUND, relay.round(ROUND)).await {
            Ok(round) => round.err()?.to_string(),
            Err(_) => "there was no time to send everything; the next poll goes on".to_owned(),
        };
        Some(relay.problem(&problem))
    });
    problems.extend(join_all(rounds).await.into_iter().flatten());
    problems
}

/// As [`exchange`], by long polling, until `done`. Returns at once if no chat is set up.
pub async fn serve(link: &Link, done: &CancellationToken, notice: &(dyn Fn(Level, &str) + Sync)) {
    serve_run(link, done, notice).await;
    part(link).await;
}

/// Queues a plain-text notice, once for each `key`. The next round sends it, and later rounds try
/// again until it is sent. Does nothing if no chat is set up.
pub fn notify(link: &Link, key: &str, text: &str) -> io::Result<()> {
    let post = |relay: &Relay<'_>| relay.post(Purpose::notice(key), wording::notice(text));
    link.relays().0.iter().try_for_each(post)
}

/// Sends what is still to be sent, as far as that can be done at once.
async fn part(link: &Link) {
    let relays = link.relays().0;
    join_all(relays.iter().map(|relay| timeout(PARTING, relay.flush(PARTING)))).await;
}
