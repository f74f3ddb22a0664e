//! Carries requests, answers and notices between the queue and chat, with one relay for each room.
//! `docs/reference/chat.md` describes what users see.

mod execute;
mod room_state;
mod wording;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use color_eyre::eyre::{Result, eyre};
use futures_util::future::join_all;
use itertools::Itertools;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::execute::{ChatContext, Member};
use self::room_state::{Folder, OutgoingMessage, Purpose, RoomState};
use super::audience::Audiences;
use super::chat::{self, Entry, Error, Place, Room};
use super::{Queue, Requester};
use crate::config::chat::ChatSettings;
use crate::protocol::{Level, RunKind, RunState};
use crate::sandbox::Env;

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
        let rooms = chat::rooms(&self.settings, &self.env).into_iter();
        rooms.map_ok(|room| Relay::new(self, room)).partition_result()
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
pub fn announce<'a>(link: &'a Link, state: &RunState) -> impl Future<Output = ()> + use<'a> {
    if matches!(state.setup.kind, RunKind::Run | RunKind::Verify) {
        for relay in link.relays().0 {
            _ = relay.folder.post(Purpose::News, wording::ready(state));
        }
    }
    part(link)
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
    let post = |relay: &Relay<'_>| relay.folder.post(Purpose::notice(key), wording::notice(text));
    link.relays().0.iter().try_for_each(post)
}

/// Sends what is still to be sent, as far as that can be done at once.
async fn part(link: &Link) {
    let relays = link.relays().0;
    join_all(relays.iter().map(|relay| timeout(PARTING, relay.flush(PARTING)))).await;
}

/// How often the queue, the outbox and the roles are looked at.
const TICK: Duration = Duration::from_millis(150);
/// How often a process reads although another listens, since that one may be suspended.
const LOOK_IN: Duration = Duration::from_secs(15);
/// How long a message that is on its way gets to arrive, once the process is done.
const GRACE: Duration = Duration::from_secs(1);

/// Sends and reads one room's messages. Any process may do any part of that, and the room's stored
/// state makes each part happen once.
struct Relay<'a> {
    context: ChatContext<'a>,
    folder: Folder,
    /// Grows while the server answers one message after another with a rate limit.
    rate_limited: Mutex<Backoff>,
}

/// What came of trying to send the next outgoing message.
enum Step {
    Sent,
    Idle,
    /// A rate limit holds, or another process is sending.
    Wait(Duration),
}

impl<'a> Relay<'a> {
    fn new(link: &'a Link, room: Room) -> Self {
        let folder = Folder(link.data.join("chat").join(room.key()));
        let context = ChatContext { data: &link.data, queue: Queue::new(&link.data), room };
        Self { context, folder, rate_limited: Mutex::default() }
    }

    fn problem(&self, problem: &str) -> String {
        format!("{}: {problem}.", self.context.room.title())
    }

    /// Reads once and sends everything, waiting out any rate limit that ends within `patience`.
    async fn round(&self, patience: Duration) -> Result<(), Error> {
        let (end, mut backoff) = (Instant::now() + patience, Backoff::default());
        self.take_stock()?;
        while let Err(error) = self.read(false).await {
            let wait = error.wait.map(|asked| asked.max(backoff.failed()));
            sleep(wait.filter(|wait| Instant::now() + *wait < end).ok_or(error)?).await;
        }
        self.flush(end.saturating_duration_since(Instant::now())).await
    }

    async fn flush(&self, patience: Duration) -> Result<(), Error> {
        let end = Instant::now() + patience;
        loop {
            match self.step().await? {
                Step::Sent => {}
                Step::Idle => return Ok(()),
                Step::Wait(wait) if Instant::now() + wait < end => sleep(wait).await,
                Step::Wait(_) => {
                    let full =
                        "the server is limiting the rate of messages; the rest are sent later";
                    return Err(Error::new(full));
                }
            }
        }
    }

    async fn serve(&self, done: &CancellationToken, notice: &(dyn Fn(Level, &str) + Sync)) {
        // The first trouble is told, and no other until all is well again.
        let troubled = Mutex::new([false; 2]);
        let report = |side: usize, error: Option<&Error>| {
            let mut sides = troubled.lock();
            let before = sides.contains(&true);
            sides[side] = error.is_some();
            match error {
                _ if done.is_cancelled() || before == sides.contains(&true) => {}
                Some(error) => notice(Level::Warning, &self.problem(&error.message)),
                None => notice(Level::Info, &self.problem("it works again")),
            }
        };
        let (incoming, spoken) =
            (|error: Option<&Error>| report(0, error), |error: Option<&Error>| report(1, error));
        let listen = done.run_until_cancelled(self.listen(&incoming));
        let speak = async {
            tokio::select! {
                () = self.speak(done, &spoken) => {}
                () = async { done.cancelled().await; sleep(GRACE).await } => {}
            }
        };
        tokio::join!(listen, speak);
    }

    async fn listen(&self, report: &(dyn Fn(Option<&Error>) + Sync)) {
        let (mut role, mut looked) = (None, Instant::now());
        let (mut backoff, mut has_failed) = (Backoff::default(), false);
        loop {
            let mut pause = TICK;
            role = role.or_else(|| self.folder.try_role("listener").ok().flatten());
            if role.is_some() || looked.elapsed() > LOOK_IN {
                looked = Instant::now();
                // After a failure it does not wait, so that recovery shows at once.
                let read = self.read(role.is_some() && !has_failed).await;
                has_failed = read.is_err();
                match read {
                    Ok(()) if backoff.succeeded() => report(None),
                    Ok(()) => {}
                    Err(error) => {
                        pause = backoff.failed().max(error.wait.unwrap_or_default());
                        if error.wait.is_none() {
                            report(Some(&error));
                        }
                        // Another process, with a token that works perhaps, gets its turn.
                        role = None;
                    }
                }
            }
            sleep(pause).await;
        }
    }

    async fn speak(&self, done: &CancellationToken, report: &(dyn Fn(Option<&Error>) + Sync)) {
        let mut backoff = Backoff::default();
        while !done.is_cancelled() {
            let pause = match self.step().await {
                Ok(step) => {
                    if backoff.succeeded() {
                        report(None);
                    }
                    if matches!(step, Step::Sent) { Duration::ZERO } else { TICK }
                }
                Err(error) => {
                    report(Some(&error));
                    backoff.failed()
                }
            };
            done.run_until_cancelled(sleep(pause)).await;
        }
    }

    /// Writes an outgoing message for each request of this room that is new, and for each that has been settled.
    fn take_stock(&self) -> io::Result<RoomState> {
        self.folder.change(|state| {
            state.forget_old();
            for Member { item: ask, approvers } in self.context.waiting() {
                if !state.requests.contains_key(&ask.id) {
                    let message = wording::request(&ask, !approvers.is_empty());
                    state.requests.entry(ask.id.clone()).or_default();
                    state.write(Purpose::Request(ask.id), message, None);
                }
            }
            let open = state.requests.iter().filter(|(_, posted)| posted.settled.is_none());
            let open: Vec<_> =
                open.map(|(id, posted)| (id.clone(), posted.message.clone())).collect();
            for (id, message) in open {
                match self.context.request(&id) {
                    Some(Member { item: ask, .. }) => {
                        if let Some(answer) = self.context.queue.answer_for_room(&ask) {
                            let under = message.map(|message| Place { message, thread: None });
                            state.settle(&id);
                            state.write(Purpose::News, wording::settled(&ask, &answer), under);
                        }
                    }
                    None if message.is_none() => state.forget(&id),
                    None if self.context.queue.get(&id).is_none() => state.settle(&id),
                    // Its vault has left the room, and may come back with the next poll.
                    None => {}
                }
            }
            state.clone()
        })
    }

    async fn step(&self) -> Result<Step, Error> {
        let state = self.take_stock()?;
        if state.outbox.is_empty() {
            return Ok(Step::Idle);
        }
        let left = state.not_before.map(|end| Timestamp::now().duration_until(end));
        if let Some(wait) = left.and_then(|left| left.try_into().ok()) {
            return Ok(Step::Wait(wait));
        }
        let Some(_role) = self.folder.try_role("sender")? else { return Ok(Step::Wait(TICK)) };
        match self.send_next().await {
            Err(Error { wait: Some(wait), .. }) => {
                let wait = wait.max(self.rate_limited.lock().failed());
                self.folder
                    .change(|state| state.not_before = Timestamp::now().checked_add(wait).ok())?;
                Ok(Step::Wait(wait))
            }
            Err(error) => Err(error),
            Ok(()) => {
                *self.rate_limited.lock() = Backoff::default();
                Ok(Step::Sent)
            }
        }
    }

    async fn send_next(&self) -> Result<(), Error> {
        // The cursor must lie before any answer, and an outgoing message in doubt may be in the room already.
        let state = self.folder.read()?;
        if state.cursor.is_none() || state.outbox.iter().any(|outgoing| outgoing.in_doubt) {
            self.read(false).await?;
        }
        let next = self.folder.change(|state| {
            state.outbox.iter_mut().for_each(|outgoing| outgoing.in_doubt = false);
            let outgoing = state.next()?;
            outgoing.in_doubt = true;
            Some(outgoing.clone())
        })?;
        let Some(OutgoingMessage { key, message, under, .. }) = next else { return Ok(()) };
        let sent = self.context.room.send(&key, &message, under.as_ref()).await;
        self.folder.change(|state| match &sent {
            Ok(id) if state.delivered(&key, id) => state.unechoed.push(id.clone()),
            Err(error) if error.is_refusal() => {
                for outgoing in state.outbox.iter_mut().filter(|outgoing| outgoing.key == key) {
                    outgoing.in_doubt = false;
                    // It may be the message that it goes under which the server objects to.
                    if matches!(error.status, Some(400 | 413)) {
                        (outgoing.refused, outgoing.under) = (true, None);
                    }
                }
            }
            _ => {}
        })?;
        sent.map(drop)
    }

    /// Reads until the room state has everything that was in the room when this began.
    async fn read(&self, mut wait: bool) -> Result<(), Error> {
        while !self.read_on(std::mem::take(&mut wait)).await? {}
        Ok(())
    }

    /// Returns `false`, having done nothing, if another reader moved the cursor meanwhile.
    async fn read_on(&self, wait: bool) -> Result<bool, Error> {
        let from = self.folder.read()?.cursor;
        let page = self.context.room.read(from.as_deref(), wait).await?;
        Ok(self.folder.change(|state| {
            if state.cursor != from {
                return false;
            }
            for entry in page.entries {
                match entry {
                    Entry::Echo { id, text } => self.recognise(state, &id, &text),
                    Entry::IncomingMessage(incoming) => {
                        if let Some(reply) = self.context.execute(&incoming, state) {
                            state.write(Purpose::News, reply, Some(incoming.place));
                        }
                    }
                }
            }
            state.cursor = Some(page.cursor);
            true
        })?)
    }

    /// A message of the bot's that the room state does not know is the outgoing message in doubt, if it reads so.
    fn recognise(&self, state: &mut RoomState, id: &str, text: &str) {
        if let Some(known) = state.unechoed.iter().position(|sent| sent == id) {
            state.unechoed.remove(known);
            return;
        }
        let mut in_doubt = state.outbox.iter().filter(|outgoing| outgoing.in_doubt);
        if let Some(outgoing) =
            in_doubt.find(|queued| self.context.room.text_of(&queued.message) == text).cloned()
        {
            state.delivered(&outgoing.key, id);
        }
    }
}

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long there must be no failure before earlier ones stop counting.
const STEADY: Duration = Duration::from_secs(60);

/// How long to leave a server alone after it has failed. The pause grows with each failure.
///
/// A success does not reset the pause, because a server may answer one kind of call and refuse the
/// next kind every time. Only time without a failure does.
#[derive(Default)]
struct Backoff {
    pause: Duration,
    last_failure: Option<Instant>,
    /// Whether a call has succeeded since the failures began.
    recovered: bool,
    /// Whether a call has failed again after that.
    relapsed: bool,
}

impl Backoff {
    /// Returns how long to wait, which is twice as long as the last time.
    fn failed(&mut self) -> Duration {
        self.reset_if_steady();
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        (self.last_failure, self.relapsed) = (Some(Instant::now()), self.recovered);
        self.pause
    }

    /// Returns whether the trouble seems to be over, which it does not while failures keep recurring.
    fn succeeded(&mut self) -> bool {
        self.reset_if_steady();
        self.recovered = self.last_failure.is_some();
        !self.relapsed
    }

    fn reset_if_steady(&mut self) {
        if self.last_failure.is_some_and(|time| time.elapsed() > STEADY) {
            *self = Self::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_although_every_other_call_succeeds() {
        let mut backoff = Backoff::default();
        let rounds = [(); 7].map(|()| (backoff.failed().as_millis(), backoff.succeeded()));
        assert_eq!(rounds.map(|round| round.0), [500, 1000, 2000, 4000, 8000, 10_000, 10_000]);
        assert_eq!(rounds.map(|round| round.1), [true, false, false, false, false, false, false]);
    }
}
