//! Carries out what the user asked for.

use super::{App, Effect, Notice, Request};
use crate::console::commands::UiCommand;
use crate::console::grid::Grid;
use crate::console::overlay::{Overlay, Question};
use crate::console::run_screen::RunScreen;
use crate::console::sender::{Message, RunUpdate};
use crate::console::{Launch, editor};
use crate::dossier::{self, Dossier};
use crate::protocol::{Command, Comment};
use crate::review;

const NO_RUN: &str = "Open a run first.";

impl App {
    pub(super) fn request(&mut self, request: Request) {
        if let Err(error) = self.attempt(request) {
            self.notice = Some(Notice::bad(error));
        }
    }

    pub(super) fn attempt(&mut self, request: Request) -> Result<(), String> {
        match request {
            Request::UiCommand(order) => return self.execute(order),
            Request::Show(overlay) => self.overlay = Some(overlay),
            Request::Say(notice) => self.notice = Some(notice),
            Request::RunScreen(dossier) => self.open(dossier),
            Request::Leave if self.on_grid => self.park(),
            Request::Leave => self.go_home(),
            Request::Confirmed(Question::Decide { choice, digest, .. }, note) => {
                self.decide(choice, digest, note)
            }
            Request::Confirmed(Question::Apply(dossier, _), _) => self.apply(dossier),
            Request::Confirmed(Question::DeleteComment(comment), _) => {
                self.save_comment(Comment { text: String::new(), ..comment })?;
            }
            Request::Confirmed(Question::Quit(_), _) => self.effects.push(Effect::Quit),
            Request::Confirmed(Question::Answer(ask, scope), reason) => {
                self.answer(Some(&ask.id), scope, Some(reason))?
            }
            Request::Steer(text) => self.steer(text)?,
            Request::NextWaiting(after) => self.open_request(after.as_deref())?,
            Request::SaveComment(comment) => self.save_comment(comment)?,
            Request::Search(query) => self.in_front()?.review.search(&query),
            Request::Edit(place) => {
                let editing = self
                    .run_screen
                    .as_ref()
                    .map(|screen| editor::prepare(&screen.run, &place, &self.context.env));
                self.effects
                    .extend(editing.transpose()?.map(|editing| Effect::Edit(Box::new(editing))));
            }
            Request::Effect(effect) => {
                if matches!(effect, Effect::Copy(_)) {
                    self.notice = Some(Notice::info("Sent to the terminal's clipboard."));
                }
                self.effects.push(effect);
            }
        }
        Ok(())
    }

    fn execute(&mut self, order: UiCommand) -> Result<(), String> {
        match order {
            UiCommand::Launch(launch) => self.launch(launch),
            UiCommand::Open(name) => {
                self.open(review::find(&self.context.store, &name).map_err(crate::util::message)?)
            }
            UiCommand::Inbox => self.go_home(),
            UiCommand::Grid => {
                self.grid
                    .as_ref()
                    .ok_or("This console has no evaluation; `patch-desk eval show` opens one.")?;
                self.on_grid = true;
                self.park();
            }
            UiCommand::Filter(words) => {
                self.go_home();
                self.home.filter(&words);
            }
            UiCommand::Replay => self.replay()?,
            UiCommand::Slash(command) => self.slash(command)?,
            UiCommand::Apply(name) => self.offer_apply(name)?,
            UiCommand::Export => self.export()?,
            UiCommand::Theme(name) => self.context.appearance.choose(&name)?,
            UiCommand::Quit => {
                let evaluating = self.grid.as_ref().is_some_and(Grid::is_running);
                match self.runs().filter(|run| run.is_running()).count() + usize::from(evaluating) {
                    0 => self.effects.push(Effect::Quit),
                    _ if self.cramped => {}
                    live => self.overlay = Some(Overlay::question(Question::Quit(live))),
                }
            }
        }
        Ok(())
    }

    pub(super) fn in_front(&mut self) -> Result<&mut RunScreen, String> {
        self.run_screen.as_mut().ok_or_else(|| NO_RUN.to_owned())
    }

    /// The run on screen, or else the one that is selected in the inbox or the grid.
    pub(super) fn subject(&self) -> Result<Dossier, String> {
        let dossier = match (&self.run_screen, &self.grid) {
            (Some(run_screen), _) => Some(run_screen.run.dossier.clone()),
            (None, Some(grid)) if self.on_grid => grid.selected(),
            _ => self.home.selected().cloned(),
        };
        dossier.ok_or_else(|| "There is no run yet.".to_owned())
    }

    pub(super) fn launch(&mut self, launch: Launch) {
        self.overlay = Some(Overlay::Starting(vec!["Preparing the run…".to_owned()]));
        self.launching = Some(launch.clone());
        let launcher = self.context.launcher.clone();
        self.context.sender.spawn(move |sender| {
            let progress = |line: &str| _ = sender.send(Message::Progress(line.to_owned()));
            let start = std::panic::AssertUnwindSafe(|| launcher.start(launch, &progress));
            // Closing waits for this answer, so there must always be one.
            let outcome = std::panic::catch_unwind(start).unwrap_or(Err("it panicked".to_owned()));
            sender.send(Message::Launched(outcome));
        });
    }

    fn replay(&mut self) -> Result<(), String> {
        let dossier = self.subject()?;
        if dossier.is_live() {
            return Err("This run is still live. It can be replayed once it has ended.".to_owned());
        }
        self.open(dossier.clone());
        self.context.sender.spawn(move |sender| {
            let run_update = dossier
                .records()
                .map_or_else(|e| RunUpdate::Broken(e.to_string()), RunUpdate::Journal);
            sender.tell(&dossier, run_update);
        });
        Ok(())
    }

    /// With no name, it means the run at hand. If that is not live and no run is on screen, it
    /// means the only one that this console hosts.
    pub(super) fn stop(&mut self, name: Option<&str>) -> Result<(), String> {
        if let Some(grid) = self.shown_grid().filter(|grid| name.is_none() && grid.is_running()) {
            grid.stop();
            return Ok(());
        }
        let dossier = match (name, &self.run_screen) {
            (Some(name), _) => {
                Some(review::find(&self.context.store, name).map_err(crate::util::message)?)
            }
            (None, Some(RunScreen { run, .. })) if run.is_hosted() => Some(run.dossier.clone()),
            (None, _) => self.subject().ok().filter(Dossier::is_live).or(match &self.parked[..] {
                [only] if self.run_screen.is_none() => Some(only.run.dossier.clone()),
                _ => None,
            }),
        };
        let dossier = dossier.ok_or("There is no live run here to stop.")?;
        self.send(&dossier, Command::Stop { reason: "Stopped by the user.".to_owned() })?;
        // A hosted run on screen shows it itself.
        if !self
            .run_screen
            .as_ref()
            .is_some_and(|screen| screen.run.dossier == dossier && screen.run.stopping)
        {
            self.notice = Some(Notice::info(format!("Run {} is stopping.", dossier.id())));
        }
        Ok(())
    }

    /// A comment without text is deleted. One that is reworded becomes this user's.
    fn save_comment(&mut self, comment: Comment) -> Result<(), String> {
        let who = self.context.who.clone();
        let RunScreen { run, review, .. } = self.in_front()?;
        let notes = &mut run.side_files.notes;
        let before = notes.comments.iter().find(|other| other.id == comment.id);
        if before.map_or("", |before| &before.text) == comment.text {
            return Ok(());
        }
        review.invalidate();
        let saved = match comment.text.is_empty() {
            true => notes.delete_comment(&run.dossier, &comment.id),
            false => notes.save_comment(&run.dossier, Comment { who, ..comment }),
        };
        saved.map_err(|error| format!("The comment was not saved: {error}"))
    }

    fn export(&mut self) -> Result<(), String> {
        let run = &self.run_screen.as_ref().ok_or(NO_RUN)?.run;
        let decision = run.side_files.decision.as_ref();
        let markdown =
            review::feedback(&run.dossier, &run.state, decision, &run.side_files.notes.comments);
        run.dossier
            .write(dossier::FEEDBACK, markdown.as_bytes())
            .map_err(|error| error.to_string())?;
        self.effects.push(Effect::Copy(markdown.clone()));
        self.session_log.record(run);
        self.session_log.export(&run.dossier, markdown);
        self.notice = Some(Notice::good(
            "The review went to feedback.md and the clipboard, and is printed when you quit.",
        ));
        Ok(())
    }
}
