//! Holds the console's state: which screen is in front, what covers it, and the runs that it hosts.

mod closing;
mod deciding;
mod input;
mod orders;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use self::closing::SessionLog;
use self::deciding::Writes;
use super::commands::Vocabulary;
use super::context::AppContext;
use super::describe::{self, Detail};
use super::early::EarlyScreen;
use super::grid::Grid;
use super::home::Home;
use super::keys::Scope;
use super::overlay::{Dialog, Guard, Overlay};
use super::request::{Effect, Notice, Request};
use super::requests::Requests;
use super::run::Run;
use super::run_screen::RunScreen;
use super::sender::{Message, RunUpdate, UiSender};
use super::theme::Theme;
use super::widgets::{self, Para, Row, StyledLine, Tone};
use super::{Launch, Options, Start};
use crate::approval::Queue;
use crate::change::workspace::Repo;
use crate::dossier::Dossier;
use crate::host::RunHandle;
use crate::protocol::Choice;
use crate::util::text::words;

pub use self::deciding::Written;

/// A frame older than this may show the wrong time left for a request.
const COUNTDOWN: Duration = Duration::from_millis(250);

enum Launching {
    /// The run that the console was opened for. If it does not start, the console closes.
    First,
    Asked(Launch),
}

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
    launching: Option<Launching>,
    /// Covers every other screen, until the run that it stands for has a patch or has ended.
    early: Option<EarlyScreen>,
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
        let Options { data, folder, own_folders, store, who, launcher, appearance, env } = options;
        let themes =
            appearance.theme_names().into_iter().map(|name| (name, String::new())).collect();
        let vocabulary =
            Vocabulary { scenarios: launcher.scenarios(), themes, ..Vocabulary::default() };
        let queue = Queue::new(&data);
        let mut app = Self {
            home: Home::new(&vocabulary),
            requests: Requests::watching(queue.clone(), &sender),
            context: AppContext {
                data,
                folder,
                own_folders,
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
            early: None,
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
            Start::Early(diff, started) => {
                app.early = Some(EarlyScreen::new(*diff, &app.context));
                app.await_start(Launching::First, |_| started());
            }
        }
        app
    }

    pub fn receive(&mut self, message: Message) {
        match message {
            Message::Run(dossier, run_update) => self.hear(&dossier, run_update),
            Message::Inbox(listings) => {
                self.effects.extend(self.home.update(listings).then_some(Effect::Bell))
            }
            Message::Branches(branches) => self.context.vocabulary.branches = branches,
            Message::Eval(entry) => {
                self.grid.iter_mut().for_each(|grid| grid.receive(entry.as_deref()))
            }
            Message::Requests(waiting) => self.requests_changed(waiting),
            Message::Progress(line) => {
                if let Some(Overlay::Starting(lines)) = &mut self.overlay {
                    lines.push(line);
                }
            }
            Message::Early(diff) => {
                (self.overlay, self.early) = (None, Some(EarlyScreen::new(*diff, &self.context)));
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
                    self.run_screen.iter_mut().for_each(|screen| screen.was_unasked = true);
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
            run_screen.receive(run_update, &self.context);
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
        self.end_early();
    }

    fn end_early(&mut self) {
        let is_ready = |screen: &&mut RunScreen| {
            self.launching.is_none() && (screen.run.state.patch.is_some() || !screen.run.is_live())
        };
        if let Some(run_screen) = self.run_screen.as_mut().filter(is_ready)
            && let Some(early) = self.early.take().filter(|early| early.is_seen)
            && let Some(waiting) = early.hand_over(run_screen)
        {
            (self.reviewed, self.notice) = (self.under_review(), None);
            if self.overlay.is_none() {
                self.type_into_field(waiting);
            }
        }
    }

    fn launched(&mut self, outcome: Result<RunHandle, String>) {
        self.overlay.take_if(|overlay| matches!(overlay, Overlay::Starting(_)));
        match (outcome, self.launching.take()) {
            (Ok(handle), launching) => {
                if let Some(Launching::First) = launching {
                    self.session_log.first = Some(handle.dossier.clone());
                }
                self.host(handle);
                if self.early.as_ref().is_some_and(EarlyScreen::is_stopping) {
                    _ = self.stop(None);
                }
            }
            (Err(error), Some(Launching::First)) => {
                self.session_log.start_error = Some(error);
                self.effects.push(Effect::Quit);
            }
            (Err(error), launching) => {
                let mut page = Detail::new("The run could not start");
                page.text(Tone::Text, &error);
                (self.early, self.overlay) = (None, Some(Overlay::page(page)));
                if let Some(Launching::Asked(Launch::Run { report, .. })) = launching {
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
        self.home.show(&self.context);
        self.read_branches();
    }

    /// They complete the words after `verify`.
    fn read_branches(&self) {
        let folder = self.context.folder.clone();
        self.context.sender.spawn(move |sender| {
            let branches = Repo::open(&folder).map(|repo| repo.branches());
            sender.send(Message::Branches(branches.unwrap_or_default()));
        });
    }

    fn park(&mut self) {
        self.home.hide();
        self.session_log.just_rejected = None;
        self.parked.extend(self.run_screen.take().filter(|run_screen| run_screen.run.is_hosted()));
    }

    fn runs(&mut self) -> impl Iterator<Item = &mut Run> {
        self.run_screen.iter_mut().chain(&mut self.parked).map(|run_screen| &mut run_screen.run)
    }

    fn scope(&self) -> Scope {
        if self.early.is_some() {
            return Scope::Review;
        }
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
            (run_screen.run.state.patch.is_some() || !run_screen.run.state.preview.is_empty())
                && !run_screen.run.awaits_rounds(),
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
            && match (&self.early, &self.overlay) {
                (Some(early), None) => !early.is_seen,
                (_, None) => {
                    self.under_review().is_some_and(|review| Some(review) != self.reviewed)
                }
                (_, Some(_)) => self.guard() == Some(Guard::Unseen),
            }
    }

    /// A frame has reached the terminal.
    pub fn shown(&mut self, now: Instant) {
        (self.drawn, self.reviewed) = (now, self.under_review().filter(|_| self.early.is_none()));
        self.early.iter_mut().for_each(|early| early.is_seen = !self.cramped);
        if self.overlay.is_none()
            && !self.cramped
            && (self.scope() != Scope::Home || !self.home.is_typing())
        {
            self.requests.shown();
        }
        if let Some(run_screen) =
            self.run_screen.as_mut().filter(|_| !self.cramped && self.early.is_none())
        {
            run_screen.shown(&self.context);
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

    /// It waits for the first run, since a console that closed at once would leave the terminal's
    /// answer to the shell.
    pub fn wants_background(&self) -> bool {
        self.context.appearance.wants_background()
            && !matches!(self.launching, Some(Launching::First))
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

const SMALLEST: (u16, u16) = (40, 12);

impl App {
    pub fn draw(&mut self, area: Rect, buf: &mut Buffer) {
        let appearance = &self.context.appearance;
        let theme = &appearance.theme;
        buf.set_style(area, theme.base);
        self.cramped = area.width < SMALLEST.0 || area.height < SMALLEST.1;
        if self.cramped {
            let need = format!("Needs {}x{}. Approval is off.", SMALLEST.0, SMALLEST.1);
            let paras = [Para::new(Tone::Warning, "Too small."), Para::new(Tone::Text, need)];
            return widgets::draw_paras(&paras, area, buf, theme);
        }
        let [header, body, footer] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(area);
        let answerable = self.run_on_screen().filter(|_| self.scope() == Scope::Live);
        let body = self.requests.draw(body, buf, appearance, answerable);
        let (hints, above_prompt) = match (&mut self.early, &mut self.run_screen, &mut self.grid) {
            (Some(early), ..) => (early.draw(body, buf, appearance), body),
            (_, Some(run_screen), _) => {
                let reserved = self.overlay.as_ref().map_or(0, |overlay| overlay.reserved(body));
                let free = Rect { height: body.height - reserved, ..body };
                run_screen.draw(free, buf, &self.context);
                (run_screen.hints(), free)
            }
            (.., Some(grid)) if self.on_grid => {
                grid.draw(body, buf, theme);
                (grid.hints(), body)
            }
            _ => (self.home.hints(), self.home.draw(body, buf, theme)),
        };
        buf.set_style(header, theme.bar);
        self.header(area.width).draw(header, buf, theme);
        buf.set_style(footer, theme.bar);
        let hints = self.overlay.as_ref().map_or(hints, |overlay| overlay.hints());
        hints.row(&appearance.keys, footer.width - 2).draw(widgets::inset(footer, 1), buf, theme);
        if let Some(overlay) = &mut self.overlay {
            overlay.draw(body, footer, buf, appearance);
        }
        if let Some(notice) = &self.notice {
            notice.draw(above_prompt, buf, theme);
        }
    }

    fn header(&self, width: u16) -> Row {
        let name = StyledLine::badge(Tone::Info, "Patch Desk").space();
        if let Some(early) = &self.early {
            return name.and(Tone::Title, early.title()).into();
        }
        let Some(run_screen) = &self.run_screen else {
            if let Some(grid) = self.grid.as_ref().filter(|_| self.on_grid) {
                let title = grid.title();
                return Row { left: name.then(title.left), ..title };
            }
            let running = self.parked.iter().filter(|run_screen| run_screen.run.is_live()).count();
            let right = match running {
                0 => StyledLine::default(),
                _ => StyledLine::new(
                    Tone::Info,
                    format!("● {} in this console ", words::count(running, "live run")),
                ),
            };
            return Row { left: name, right };
        };
        let (state, roomy) = (&run_screen.run.state, width >= 130);
        let mut right = describe::caveats(state, roomy);
        let branch = state.setup.work.branch.as_ref();
        if let Some(branch) = branch.filter(|branch| !state.setup.title.starts_with(*branch)) {
            right = right.then(StyledLine::within(Tone::Accent, branch, width / 4)).space();
        }
        if roomy {
            let whereabouts =
                format!(" {}  {} ", describe::repo_name(&state.setup.repo), run_screen.run.id());
            right = right.and(Tone::Muted, whereabouts);
        }
        let name = if width < 60 { StyledLine::default() } else { name };
        Row { left: name.and(Tone::Title, &state.setup.title), right }
    }
}

impl Notice {
    /// Over the foot of `area`, so that nothing moves when it comes and goes.
    fn draw(&self, area: Rect, buf: &mut Buffer, theme: &Theme) {
        let paras = [Para::new(Tone::Title, &self.1)];
        let height = (widgets::height_of(&paras, area.width - 4).min(4) + 2).min(area.height);
        let area = Rect { y: area.bottom() - height, height, ..area };
        let inner = widgets::dialog(area, buf, theme, &StyledLine::default(), self.0);
        widgets::draw_paras(&paras, widgets::inset(inner, 1), buf, theme);
    }
}
