//! Sends and reads one room's messages. Any process may do any part of that, and the room's stored
//! state makes each part happen once.

use std::io;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::Link;
use super::backoff::Backoff;
use super::execute::ChatContext;
use super::membership::{Member, Membership};
use super::room_state::{Folder, OutgoingMessage, Purpose, RoomState};
use super::wording;
use crate::approval::Queue;
use crate::approval::chat::{Entry, Error, Message, Place, Room};
use crate::protocol::Level;

/// How often the queue, the outbox and the roles are looked at.
const TICK: Duration = Duration::from_millis(150);
/// How often a process reads although another listens, since that one may be suspended.
const LOOK_IN: Duration = Duration::from_secs(15);
/// How long a message that is on its way gets to arrive, once the process is done.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Relay<'a> {
    link: &'a Link,
    room: Room,
    folder: Folder,
    queue: Queue,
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
    pub fn new(link: &'a Link, room: Room) -> Self {
        let folder = Folder(link.data.join("chat").join(room.key()));
        let queue = Queue::new(&link.data);
        Self { link, room, folder, queue, rate_limited: Mutex::default() }
    }

    fn members(&self) -> Membership<'_> {
        Membership { data: &self.link.data, queue: &self.queue, room: &self.room }
    }

    pub fn post(&self, purpose: Purpose, message: Message) -> io::Result<()> {
        self.folder.post(purpose, message)
    }

    pub fn problem(&self, problem: &str) -> String {
        format!("{}: {problem}.", self.room.title())
    }

    /// Reads once and sends everything, waiting out any rate limit that ends within `patience`.
    pub async fn round(&self, patience: Duration) -> Result<(), Error> {
        let (end, mut backoff) = (Instant::now() + patience, Backoff::default());
        self.take_stock()?;
        while let Err(error) = self.read(false).await {
            let wait = error.wait.map(|asked| asked.max(backoff.failed()));
            sleep(wait.filter(|wait| Instant::now() + *wait < end).ok_or(error)?).await;
        }
        self.flush(end.saturating_duration_since(Instant::now())).await
    }

    pub async fn flush(&self, patience: Duration) -> Result<(), Error> {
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

    pub async fn serve(&self, done: &CancellationToken, notice: &(dyn Fn(Level, &str) + Sync)) {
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
        let members = self.members();
        self.folder.change(|state| {
            state.forget_old();
            for Member { item: ask, approvers } in members.waiting() {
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
                match members.request(&id) {
                    Some(Member { item: ask, .. }) => {
                        if let Some(answer) = self.queue.answer_for_room(&ask) {
                            let under = message.map(|message| Place { message, thread: None });
                            state.settle(&id);
                            state.write(Purpose::News, wording::settled(&ask, &answer), under);
                        }
                    }
                    None if message.is_none() => state.forget(&id),
                    None if self.queue.get(&id).is_none() => state.settle(&id),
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
        let sent = self.room.send(&key, &message, under.as_ref()).await;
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
        let page = self.room.read(from.as_deref(), wait).await?;
        let context = ChatContext { members: self.members() };
        Ok(self.folder.change(|state| {
            if state.cursor != from {
                return false;
            }
            for entry in page.entries {
                match entry {
                    Entry::Echo { id, text } => self.recognise(state, &id, &text),
                    Entry::IncomingMessage(incoming) => {
                        if let Some(reply) = context.execute(&incoming, state) {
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
            in_doubt.find(|queued| self.room.text_of(&queued.message) == text).cloned()
        {
            state.delivered(&outgoing.key, id);
        }
    }
}
