//! Switches between the live, review and replay screens of one run.

use std::time::{Duration, Instant};

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::Launch;
use super::commands::UiCommand;
use super::context::AppContext;
use super::describe;
use super::hints::Hints;
use super::keys::{Action, Scope};
use super::live::{Live, Scene};
use super::overlay::Overlay;
use super::replay::Replay;
use super::request::{Notice, Request};
use super::review::Review;
use super::run::Run;
use super::sender::RunUpdate;
use super::term::Mouse;
use super::viewer::Move;
use super::widgets::{self, StyledLine, Tone};
use crate::protocol::{Event, Phase, RunKind, Status};
use crate::review::Notes;

enum Page {
    /// Too little of the journal has been read to choose.
    Opening,
    Live,
    Replay(Box<Replay>),
    Review,
}

pub struct RunScreen {
    pub run: Run,
    pub review: Review,
    live: Live,
    page: Page,
    /// The checks or the whole run have ended, and the review is to open as soon as that disturbs nobody.
    review_due: bool,
    /// Whether it was live when it was opened.
    seen_live: bool,
    /// It opened by itself, so it counts as looked at only once the reader does something in it.
    pub was_unasked: bool,
    is_recorded_as_seen: bool,
    /// The run's clock as it is shown, in milliseconds.
    elapsed: u64,
}

impl RunScreen {
    pub fn new(run: Run) -> Self {
        let seen_live = run.is_hosted() || run.dossier.is_live();
        let (review, live) = Default::default();
        Self {
            run,
            review,
            live,
            page: Page::Opening,
            review_due: false,
            seen_live,
            was_unasked: false,
            is_recorded_as_seen: false,
            elapsed: 0,
        }
    }

    /// A frame has reached the terminal. If it had the diff, later rounds are compared with this one.
    pub fn shown(&mut self, context: &AppContext) {
        let state = &self.run.state;
        let is_looked_at = matches!(self.page, Page::Review)
            && [RunKind::Verify, RunKind::Run].contains(&state.setup.kind)
            && state.patch.is_some()
            && !self.run.awaits_rounds()
            && (!self.was_unasked || self.review.has_started);
        if is_looked_at && !std::mem::replace(&mut self.is_recorded_as_seen, true) {
            let (dossier, who) = (self.run.dossier.clone(), context.who.clone());
            context.sender.spawn(move |_| _ = Notes::record_seen(&dossier, &who));
        }
    }

    /// Returns whether calls are now shown in full.
    pub fn toggle_verbose(&mut self) -> bool {
        self.live.verbose ^= true;
        self.live.verbose
    }

    pub fn scope(&self) -> Scope {
        match self.page {
            Page::Opening | Page::Live => Scope::Live,
            Page::Replay(_) => Scope::Replay,
            Page::Review => Scope::Review,
        }
    }

    pub fn receive(&mut self, run_update: RunUpdate, context: &AppContext) {
        let (was_sealed, phase_before) = (self.run.is_sealed(), self.run.state.phase);
        // These come in floods. The review shows no output or prose, and adds new marks by itself.
        let streams = |event: &Event| {
            matches!(
                event,
                Event::CheckOutput { .. } | Event::ModelText { .. } | Event::LinesMarked { .. }
            )
        };
        if !matches!(&run_update, RunUpdate::Records(records) if records.iter().all(|record| streams(&record.event)))
        {
            self.review.invalidate();
        }
        match run_update {
            RunUpdate::Records(records) => self.run.add(&records, context),
            RunUpdate::Rounds(news) => {
                if let Some(notes) = self.run.rounds.hear(*news) {
                    self.run.side_files.notes = notes;
                }
            }
            RunUpdate::SideFiles(side_files) => self.run.side_files = *side_files,
            RunUpdate::Broken(reason) => self.run.broken = Some(reason),
            RunUpdate::HostGone => self.run.host_gone(),
            RunUpdate::Journal(records) => {
                self.live = Live::default();
                self.page = Page::Replay(Box::new(Replay::new(records, Instant::now())));
            }
        }
        let state = &self.run.state;
        self.elapsed = self.elapsed.max(state.elapsed_ms);
        if matches!(self.page, Page::Opening) {
            let begun = self.seen_live && state.started.is_some();
            if begun && state.setup.kind != RunKind::Verify {
                self.page = Page::Live;
            } else if begun || !self.run.is_live() {
                self.page = Page::Review;
            }
        }
        self.review_due |= state.phase == Phase::Marks && phase_before != Phase::Marks;
        if !was_sealed && self.run.is_sealed() {
            self.review_due =
                state.verdict.as_ref().is_some_and(|verdict| verdict.status != Status::Refused);
        }
    }

    /// `undisturbed` says that nothing is open or being typed. Returns whether to draw again.
    pub fn tick(&mut self, now: Instant, undisturbed: bool) -> bool {
        let elapsed = self.run.elapsed(now);
        let mut changed = std::mem::replace(&mut self.elapsed, elapsed) / 1000 != elapsed / 1000;
        if std::mem::take(&mut self.review_due) && undisturbed && matches!(self.page, Page::Live) {
            (self.page, changed) = (Page::Review, true);
        }
        if let Page::Replay(replay) = &mut self.page {
            changed |= replay.due.is_some_and(|due| due <= now);
            replay.tick(now);
        }
        changed
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        match &self.page {
            Page::Replay(replay) => replay.due,
            _ => self
                .run
                .is_live()
                .then(|| now + Duration::from_millis(1000 - self.run.elapsed(now) % 1000)),
        }
    }

    pub fn act(&mut self, action: Action, context: &AppContext) -> Option<Request> {
        self.review.refresh(&self.run, &context.sender);
        match (action, &mut self.page) {
            (Action::Verdict, _) => return Some(Overlay::page(describe::run(&self.run)).into()),
            (Action::Apply, _) => return Some(Request::UiCommand(UiCommand::Apply(None))),
            (Action::Again, _) => {
                return Some(match &self.run.rounds.later {
                    Some((later, _)) => Request::RunScreen(later.clone()),
                    None => Request::NextRound(Launch::VerifyAgain(self.run.dossier.clone())),
                });
            }
            (Action::Switch, Page::Review) => self.page = Page::Live,
            (Action::Switch, _) if self.run.state.patch.is_none() && self.run.is_live() => {
                return Some(
                    Notice::info("There is nothing to review until the patch is frozen.").into(),
                );
            }
            (Action::Switch, _) => self.page = Page::Review,
            (Action::Back, Page::Review) => {
                return (!self.review.back()).then_some(Request::Leave);
            }
            (Action::Back, _) if self.live.back() => {}
            (Action::Back, Page::Replay(_)) => self.page = Page::Review,
            (Action::Back, _) => return Some(Request::Leave),
            (_, Page::Review) => return self.review.act(action, &mut self.run, context),
            (_, Page::Replay(replay)) => {
                replay.act(action, Instant::now());
                return self.live.act(action, &replay.state);
            }
            (_, Page::Opening | Page::Live) => return self.live.act(action, &self.run.state),
        }
        None
    }

    pub fn mouse(&mut self, mouse: Mouse, at: Position) -> Option<Request> {
        match &self.page {
            Page::Opening => None,
            Page::Live => self.live.mouse(mouse, at, &self.run.state),
            Page::Replay(replay) => self.live.mouse(mouse, at, &replay.state),
            Page::Review => {
                self.review.mouse(mouse, at);
                None
            }
        }
    }

    pub fn hints(&self) -> Hints {
        const PANES: &[&[Action]] = &[
            &[Action::Switch],
            &[Action::StartReplay],
            &[Action::Open],
            &[Action::NextPane],
            &[Action::Go(Move::Down), Action::Go(Move::Up)],
            &[Action::Zoom],
            &[Action::Go(Move::Bottom)],
            &[Action::Verdict],
            &[Action::Back],
        ];
        const CHECKING: &[&[Action]] = &[
            &[Action::Switch],
            &[Action::Open],
            &[Action::NextPane],
            &[Action::Zoom],
            &[Action::Go(Move::Bottom)],
            &[Action::Back],
        ];
        const STEERING: &[&[Action]] = &[
            &[Action::Steer],
            &[Action::Open],
            &[Action::NextPane],
            &[Action::Zoom],
            &[Action::Verdict],
        ];
        const REPLAY: &[&[Action]] = &[
            &[Action::Pause],
            &[Action::Step],
            &[Action::StepBack],
            &[Action::Faster],
            &[Action::Slower],
            &[Action::Open],
            &[Action::NextPane],
            &[Action::Back],
        ];
        match self.page {
            Page::Review => self.review.hints(&self.run),
            Page::Replay(_) => Hints::Bound(&[], REPLAY),
            _ if !self.run.is_live() => Hints::Bound(&[], PANES),
            _ if self.run.is_hosted() && self.run.state.agent_works() => {
                Hints::Bound(&[("Ctrl-c", "stop"), ("/", "commands")], STEERING)
            }
            _ => {
                let keys = if self.run.state.patch.is_some() { CHECKING } else { &PANES[2..] };
                Hints::Bound(if self.run.is_hosted() { &[("Ctrl-c", "stop")] } else { &[] }, keys)
            }
        }
    }

    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, context: &AppContext) {
        let (run, appearance, elapsed) = (&self.run, &context.appearance, self.elapsed);
        match &self.page {
            Page::Opening => StyledLine::new(Tone::Muted, "Opening…").draw(
                widgets::inset(area, 1),
                buf,
                &appearance.theme,
            ),
            Page::Live => {
                self.live.draw(area, buf, appearance, &Scene { run, replay: None, elapsed })
            }
            Page::Replay(replay) => {
                let scene = Scene { run, replay: Some(replay), elapsed: replay.state.elapsed_ms };
                self.live.draw(area, buf, appearance, &scene);
            }
            Page::Review => {
                self.review.refresh(run, &context.sender);
                self.review.draw(area, buf, appearance, run, elapsed);
            }
        }
    }
}
