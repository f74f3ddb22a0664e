//! Holds the console's state: which screen is in front, what covers it, and the runs that it hosts.

mod closing;
mod deciding;
mod input;
mod orders;
mod steering;
#[cfg(test)]
mod tests;
mod view;

use std::time::{Duration, Instant};

use self::closing::SessionLog;
use self::deciding::Writes;
pub use self::deciding::Written;
use super::commands::Vocabulary;
use super::context::AppContext;
use super::describe::Detail;
use super::grid::Grid;
use super::home::Home;
use super::keys::Scope;
use super::overlay::{Dialog, Guard, Overlay};
use super::request::{Effect, Notice, Request};
use super::requests::Requests;
use super::run::Run;
use super::run_screen::RunScreen;
use super::sender::{Message, RunUpdate, UiSender};
use super::widgets::Tone;
use super::{Launch, Options, Start};
use crate::approval::Queue;
use crate::dossier::Dossier;
use crate::host::RunHandle;
use crate::protocol::Choice;

/// A frame older than this may show the wrong time left for a request.
const COUNTDOWN: Duration = Duration::from_millis(250);

pub struct App {
    context: AppContext,
    home: Home,
    requests: Requests,
    grid: Option<Grid>,
    /// Whether the grid has the place of the home screen.
    on_grid: bool,
    /// The run in front; with none, the home screen is.
    run_screen: Option<RunScreen>,
    /// Runs that this process still hosts, out of sight.
    parked: Vec<RunScreen>,
    overlay: Option<Overlay>,
    notice: Option<Notice>,
    /// The run that is being prepared.
    launching: Option<Launch>,
    /// The run whose review was in the last frame, and whether it had a diff to show.
    reviewed: Option<(Dossier, bool)>,
    /// The last frame was only a notice that the terminal is too small.
    cramped: bool,
    /// When the last frame reached the terminal.
    drawn: Instant,
    effects: Vec<Effect>,
    session_log: SessionLog,
    writes: Writes,
}

impl App {
    pub fn new(options: Options, start: Start, sender: UiSender) -> Self {
        let Options { data, store, who, launcher, appearance, env } = options;
        let themes =
            appearance.theme_names().into_iter().map(|name| (name, String::new())).collect();
        let vocabulary =
            Vocabulary { scenarios: launcher.scenarios(), themes, requests: Vec::new() };
        let queue = Queue::new(&data);
        let mut app = Self {
            home: Home::new(&vocabulary),
            requests: Requests::watching(queue.clone(), &sender),
            context: AppContext {
                data,
                queue,
                store,
                who,
                appearance,
                sender,
                vocabulary,
                launcher,
                env,
            },
            grid: None,
            on_grid: false,
            run_screen: None,
            parked: Vec::new(),
            overlay: None,
            notice: None,
            launching: None,
            reviewed: None,
            cramped: false,
            drawn: Instant::now(),
            effects: Vec::new(),
            session_log: SessionLog::default(),
            writes: Writes::default(),
        };
        match start {
            Start::Home => app.go_home(),
            Start::Review(dossier) => app.open(dossier),
            Start::Grid(progress) => {
                (app.grid, app.on_grid) = (Some(Grid::new(*progress, &app.context.sender)), true)
            }
            Start::Run(handle) => {
                app.session_log.first = Some(handle.dossier.clone());
                app.host(handle);
            }
        }
        app
    }

    pub fn receive(&mut self, message: Message) {
        match message {
            Message::Run(dossier, run_update) => self.hear(&dossier, run_update),
            Message::Inbox(listings) => self.home.update(listings),
            Message::Eval(entry) => {
                self.grid.iter_mut().for_each(|grid| grid.receive(entry.as_deref()))
            }
            Message::Requests(waiting) => self.requests_changed(waiting),
            Message::Progress(line) => {
                if let Some(Overlay::Starting(lines)) = &mut self.overlay {
                    lines.push(line);
                }
            }
            Message::Launched(outcome) => self.launched(outcome),
            Message::Written(outcome) => self.written(outcome),
            Message::Next(decided, next) => {
                let still_there =
                    self.run_screen.as_ref().is_some_and(|screen| screen.run.dossier == decided);
                // From the dossier, since a late reading of its side files can lack the decision.
                let decision = decided.decisions().unwrap_or_default().pop();
                let is_rejected =
                    decision.is_some_and(|decision| decision.decision == Choice::Rejected);
                // The notice lasts until the next key, so the user has not moved since deciding.
                if let Some(Notice(_, text)) =
                    self.notice.as_mut().filter(|_| still_there && self.overlay.is_none())
                {
                    text.push_str(" Here is the next waiting run.");
                    self.open(next);
                    self.session_log.just_rejected = is_rejected.then_some(decided);
                }
            }
            Message::Redraw | Message::Signal(_) | Message::Panicked => {}
        }
    }

    fn hear(&mut self, dossier: &Dossier, run_update: RunUpdate) {
        let is_live_in_front =
            |app: &Self| app.run_screen.as_ref().is_some_and(|screen| screen.run.is_live());
        let was_live = is_live_in_front(self);
        let mut run_screens = self.run_screen.iter_mut().chain(&mut self.parked);
        if let Some(run_screen) = run_screens.find(|run_screen| run_screen.run.dossier == *dossier)
        {
            let ended = matches!(run_update, RunUpdate::HostGone);
            let waited = run_screen.run.state.waiting().count();
            run_screen.receive(run_update, &self.context.sender);
            if run_screen.run.state.waiting().count() != waited {
                self.requests.reread();
            }
            if ended {
                self.session_log.record(&run_screen.run);
                self.parked.retain(|run_screen| run_screen.run.is_hosted());
            }
        }
        // What was said of a live run no longer holds, and would cover its review.
        if was_live && !is_live_in_front(self) {
            self.notice.take_if(|Notice(tone, _)| *tone == Tone::Info);
        }
    }

    fn launched(&mut self, outcome: Result<RunHandle, String>) {
        let launch = self.launching.take();
        self.overlay = None;
        match outcome {
            Ok(handle) => self.host(handle),
            Err(error) => {
                let mut page = Detail::new("The run could not start");
                page.text(Tone::Text, &error);
                self.overlay = Some(Overlay::page(page));
                if let Some(Launch::Run { report }) = launch {
                    self.home.set_prompt(&report, &self.context.vocabulary);
                }
            }
        }
    }

    fn host(&mut self, handle: RunHandle) {
        self.park();
        self.run_screen = Some(RunScreen::new(Run::hosted(handle, &self.context.sender)));
    }

    fn open(&mut self, dossier: Dossier) {
        if self.run_screen.as_ref().is_some_and(|run_screen| run_screen.run.dossier == dossier) {
            return;
        }
        self.park();
        self.run_screen =
            Some(match self.parked.iter().position(|screen| screen.run.dossier == dossier) {
                Some(index) => self.parked.swap_remove(index),
                None => {
                    RunScreen::new(Run::watched(dossier, &self.context.store, &self.context.sender))
                }
            });
    }

    fn go_home(&mut self) {
        self.on_grid = false;
        self.park();
        self.home.show(&self.context.store, &self.context.sender);
    }

    fn park(&mut self) {
        self.session_log.just_rejected = None;
        self.parked.extend(self.run_screen.take().filter(|run_screen| run_screen.run.is_hosted()));
    }

    fn runs(&mut self) -> impl Iterator<Item = &mut Run> {
        self.run_screen.iter_mut().chain(&mut self.parked).map(|run_screen| &mut run_screen.run)
    }

    fn scope(&self) -> Scope {
        self.run_screen
            .as_ref()
            .map_or(if self.on_grid { Scope::Grid } else { Scope::Home }, RunScreen::scope)
    }

    /// The grid, if it is in front.
    fn shown_grid(&mut self) -> Option<&mut Grid> {
        self.grid.as_mut().filter(|_| self.on_grid && self.run_screen.is_none())
    }

    fn dialog(&mut self) -> Option<&mut Dialog> {
        self.overlay.as_mut()?.dialog()
    }

    fn under_review(&self) -> Option<(Dossier, bool)> {
        let run_screen =
            self.run_screen.as_ref().filter(|run_screen| run_screen.scope() == Scope::Review)?;
        Some((
            run_screen.run.dossier.clone(),
            run_screen.run.state.patch.is_some() || !run_screen.run.state.preview.is_empty(),
        ))
    }

    fn guard(&self) -> Option<Guard> {
        if let Some(Overlay::Dialog(dialog)) = &self.overlay { Some(dialog.guard) } else { None }
    }

    /// Whether a dialog is open, at which input must be read in whole bursts.
    pub fn is_guarded(&self) -> bool {
        self.guard().is_some()
    }

    /// Whether a review or a dialog has opened that no frame has shown yet.
    pub fn is_unseen(&self) -> bool {
        !self.cramped
            && match self.overlay {
                None => self.under_review().is_some_and(|review| Some(review) != self.reviewed),
                Some(_) => self.guard() == Some(Guard::Unseen),
            }
    }

    /// A frame has reached the terminal.
    pub fn shown(&mut self, now: Instant) {
        (self.drawn, self.reviewed) = (now, self.under_review());
        if self.overlay.is_none()
            && !self.cramped
            && (self.scope() != Scope::Home || !self.home.is_typing())
        {
            self.requests.shown();
        }
        match self.cramped {
            true => self.resumed(),
            false => self.dialog().into_iter().for_each(|dialog| dialog.guard.shown(now)),
        }
    }

    /// The screen was out of sight for a while.
    pub fn resumed(&mut self) {
        self.dialog().into_iter().for_each(|dialog| dialog.guard = Guard::Unseen);
    }

    /// Lets time pass. Returns whether that changed what is shown.
    pub fn tick(&mut self, now: Instant) -> bool {
        let undisturbed = self.overlay.is_none();
        let armed = self.dialog().is_some_and(|dialog| dialog.guard.tick(now));
        self.run_screen.as_mut().is_some_and(|run_screen| run_screen.tick(now, undisturbed))
            || armed
            || !self.requests.waiting.is_empty() && self.drawn.elapsed() >= COUNTDOWN
    }

    /// When [`Self::tick`] next has something to do. An idle console has no such time.
    pub fn deadline(&self) -> Option<Instant> {
        let run_screen =
            self.run_screen.as_ref().and_then(|run_screen| run_screen.deadline(Instant::now()));
        let countdown = self.requests.next_tick().map(|wait| Instant::now() + wait);
        run_screen.into_iter().chain(countdown).chain(self.guard().and_then(Guard::deadline)).min()
    }

    pub fn wants_background(&self) -> bool {
        self.context.appearance.wants_background()
    }

    /// Quitting waits for a decision that is being recorded, whose feedback goes to the clipboard.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        let is_writing = self.is_writing();
        self.effects
            .extract_if(.., |effect| !is_writing || !matches!(effect, Effect::Quit))
            .collect()
    }

    pub fn not_suspended(&mut self) {
        self.notice = Some(Notice::info("There is no shell to suspend to."));
    }

    /// `outcome` says whether the editor had a copy, not the user's file.
    pub fn edited(&mut self, outcome: std::io::Result<bool>) {
        self.notice = Some(match outcome {
            Ok(true) => Notice::info("That was a read-only copy: your tree has another version."),
            Ok(false) => Notice::info(
                "Edits to your tree are not part of this patch; verify again to judge them.",
            ),
            Err(error) => {
                Notice::bad(format!("The editor failed ({error}). Set VISUAL or EDITOR."))
            }
        });
    }
}
