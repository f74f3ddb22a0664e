//! Follows the requests that wait for an answer, from any run and any vault. They never take the
//! focus: a strip shows them, and a key opens one.

use std::collections::HashSet;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use jiff::Timestamp;
use notify::{RecursiveMode, Watcher};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::Appearance;
use super::describe::{self, Detail, fact};
use super::keys::Action;
use super::sender::{Message, UiSender};
use super::watch::{self, Change, Watch};
use super::widgets::{self, Para, Row, StyledLine, Tone};
use crate::approval::Queue;
use crate::protocol::{Ask, Origin, Topic};
use crate::util::text::words;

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

impl Requests {
    /// Draws the strip at the top of `area`, and returns the rest. `run` is the one on screen.
    pub fn draw(
        &self,
        area: Rect,
        buf: &mut Buffer,
        appearance: &Appearance,
        run: Option<&str>,
    ) -> Rect {
        let rows = widgets::cells(self.waiting.len()).min((area.height / 6).max(1));
        if rows == 0 {
            return area;
        }
        let [strip, rest] = Layout::vertical([Length(rows + 2), Fill(1)]).areas(area);
        let key = |action: Action, word: &str| {
            StyledLine::new(Tone::Key, format!("  {}", appearance.keys.label(action)))
                .and(Tone::Text, format!(" {word}"))
        };
        let count = words::count(self.waiting.len(), "request");
        let mut title = StyledLine::badge(Tone::Warning, &format!("? {count} waiting"));
        let is_here = |ask: &Ask| run.is_some() && ask.origin.run() == run;
        if self.waiting.iter().any(is_here) {
            title = title.then(key(Action::Allow, "approve")).then(key(Action::Refuse, "deny"));
        }
        let title = title.then(key(Action::Requests, "read and answer"));
        let inner = widgets::inset(
            widgets::dialog(strip, buf, &appearance.theme, &title, Tone::Warning),
            1,
        );
        let (here, elsewhere): (Vec<&Ask>, Vec<&Ask>) =
            self.waiting.iter().partition(|ask| is_here(ask));
        for (row, ask) in inner.rows().zip(here.into_iter().chain(elsewhere)) {
            let left =
                StyledLine::new(Tone::Key, &ask.id).space().space().and(Tone::Title, &ask.summary);
            let left = left.and(Tone::Muted, format!("  {}", ask.reason));
            let from = if is_here(ask) { String::new() } else { format!(" {}", origin(ask)) };
            let right = StyledLine::new(Tone::Muted, from)
                .and(Tone::Warning, format!("  {} left", left_to_answer(ask)));
            Row { left, right }.draw(row, buf, &appearance.theme);
        }
        rest
    }
}

fn origin(ask: &Ask) -> String {
    match &ask.origin {
        Origin::Run { repo, .. } => describe::repo_name(repo).to_owned(),
        Origin::Vault { .. } => "vault".to_owned(),
    }
}

fn left_to_answer(ask: &Ask) -> String {
    let left = time_left(ask);
    let ms = u64::try_from(left.as_millis()).unwrap_or(u64::MAX);
    if left.as_secs() < 3600 { describe::clock(ms) } else { words::duration(ms) }
}

/// Whether a dialog has room for all of the action.
pub fn is_brief(ask: &Ask) -> bool {
    ask.action.len() <= 160 && ask.action.matches('\n').count() < 3
}

/// Who asks, and why.
pub fn facts(ask: &Ask) -> Vec<Para<'static>> {
    let from = match &ask.origin {
        Origin::Run { run, repo, .. } => format!("run {run} in {}", describe::repo_name(repo)),
        Origin::Vault { vault, item } => format!("{item} in the vault {vault}"),
    };
    let rule = if ask.topic == Topic::Action { "Risk" } else { "Rule" };
    vec![
        fact("From", Tone::Text, from),
        fact(rule, Tone::Warning, ask.rule.clone()),
        fact("Why", Tone::Text, ask.reason.clone()),
    ]
}

pub fn page(ask: &Ask) -> Detail {
    let mut page = Detail::new(format!("Request {}", ask.id));
    page.paras.extend(facts(ask));
    page.fact("Time left", format!("{}, and then the answer is no", left_to_answer(ask)));
    page.fact("Digest", ask.digest.get(..16).unwrap_or_default());
    page.heading(match ask.topic {
        Topic::Command | Topic::Burst => "Command",
        Topic::Edit => "Change",
        Topic::Instruction => "Your words",
        Topic::Action => "Payload",
        Topic::Resource => "Request",
    });
    // Not `lines`, which would drop a carriage return unseen.
    page.paras.extend(ask.action.split('\n').map(|line| Para::new(Tone::Title, line.to_owned())));
    page
}
