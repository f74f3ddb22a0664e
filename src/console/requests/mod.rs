//! Follows the requests that wait for an answer, from any run and any vault. They never take the
//! focus: a strip shows them, and a key opens one.

mod view;

use std::collections::HashSet;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use jiff::Timestamp;
use notify::{RecursiveMode, Watcher};
pub use view::{facts, is_brief, page};

use super::sender::{Message, UiSender};
use super::watch::{self, Change, Watch};
use crate::approval::Queue;
use crate::protocol::Ask;

#[derive(Default)]
pub struct Requests {
    /// Oldest first.
    pub waiting: Vec<Ask>,
    /// The ids that were on screen before the user began to type.
    seen: Vec<String>,
    watch: Option<Watch>,
}

impl Requests {
    pub fn watching(queue: Queue, sender: &UiSender) -> Self {
        let (watch, transmitter, changes) = Watch::new();
        sender.spawn(move |sender| {
            let mut watcher = watch::watcher(transmitter);
            if let Some((watcher, dir)) = watcher.as_mut().zip(queue.dir().ok()) {
                _ = watcher.watch(dir, RecursiveMode::NonRecursive);
            }
            let mut told = Vec::new();
            loop {
                let waiting = queue.pending();
                let next_lapse = waiting.iter().map(time_left).min().unwrap_or(Duration::MAX);
                if waiting != told {
                    sender.send(Message::Requests(waiting.clone()));
                    told = waiting;
                }
                let changed = changes.recv_timeout(next_lapse);
                let gone = matches!(changed, Err(RecvTimeoutError::Disconnected));
                if gone
                    || changed
                        .into_iter()
                        .chain(changes.try_iter())
                        .any(|change| matches!(change, Change::Closed))
                {
                    return;
                }
            }
        });
        Self { watch: Some(watch), ..Self::default() }
    }

    /// Has the queue read again, which matters where the system has no watcher to spare.
    pub fn reread(&self) {
        self.watch.iter().for_each(|watch| watch.look_at(Default::default()));
    }

    /// Returns whether any request is new.
    pub fn update(&mut self, waiting: Vec<Ask>) -> bool {
        let before = std::mem::replace(&mut self.waiting, waiting);
        let known: HashSet<&str> = before.iter().map(|ask| ask.id.as_str()).collect();
        self.waiting.iter().any(|ask| !known.contains(ask.id.as_str()))
    }

    /// The strip is on screen, and nothing is being typed.
    pub fn shown(&mut self) {
        self.seen = self.waiting.iter().map(|ask| ask.id.clone()).collect();
    }

    /// The request that an answer with no id can only mean: the one that waits in `run`, or
    /// anywhere, provided that it was there to be read before the answer was begun.
    pub fn meant(&self, run: Option<&str>) -> Result<&Ask, String> {
        let here: Vec<&Ask> =
            self.waiting.iter().filter(|ask| run.is_none() || ask.origin.run() == run).collect();
        match here[..] {
            [] => Err(format!(
                "No request is waiting{}.",
                if run.is_some() { " in this run" } else { "" }
            )),
            [only] if self.seen.contains(&only.id) => Ok(only),
            [only] => {
                Err(format!("Request {} came only just now. Read it, then answer again.", only.id))
            }
            _ => Err(format!(
                "{} requests are waiting. Give the id of the one that you mean.",
                here.len()
            )),
        }
    }

    /// The one after `id`, or the first.
    pub fn after(&self, id: Option<&str>) -> Option<&Ask> {
        let at = self.waiting.iter().position(|ask| Some(ask.id.as_str()) == id);
        at.and_then(|at| self.waiting.get(at + 1)).or(self.waiting.first())
    }

    /// When the time left, as it is shown, next changes.
    pub fn next_tick(&self) -> Option<Duration> {
        let step = |left: Duration| if left.as_secs() < 3600 { 1000 } else { 60_000 };
        let lefts = self.waiting.iter().map(time_left);
        lefts.map(|left| Duration::from_millis((left.as_millis() % step(left)) as u64 + 1)).min()
    }
}

fn time_left(ask: &Ask) -> Duration {
    Duration::try_from(ask.deadline.duration_since(Timestamp::now())).unwrap_or_default()
}
