//! Carries out what the user asked for, which includes answering requests and steering a run.

use std::borrow::Cow;
use std::sync::Arc;

use super::{App, Effect, Launching, Notice, Request};
use crate::approval::slash::{self, Slash};
use crate::approval::{self, Response};
use crate::console::commands::{self, UiCommand};
use crate::console::describe::Detail;
use crate::console::grid::Grid;
use crate::console::overlay::{Overlay, Question};
use crate::console::run_screen::RunScreen;
use crate::console::sender::{Message, RunUpdate, UiSender};
use crate::console::widgets::{Pager, Tone};
use crate::console::{Launch, editor, requests};
use crate::dossier::{self, Dossier};
use crate::host::RunHandle;
use crate::protocol::{Ask, Command, Comment, LinkKind, Mode, RunState, Scope};
use crate::{review, util};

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
            Request::NextRound(launch) => {
                let run = &mut self.in_front()?.run;
                if run.is_running() {
                    run.stop("Stopped for the next round.");
                }
                self.launch(launch);
            }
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
        let launcher = self.context.launcher.clone();
        self.await_start(Launching::Asked(launch.clone()), move |sender| {
            let progress = |line: &str| _ = sender.send(Message::Progress(line.to_owned()));
            let sender = sender.clone();
            launcher.start(
                launch,
                &progress,
                Arc::new(move |diff| _ = sender.send(Message::Early(Box::new(diff)))),
            )
        });
    }

    pub(super) fn await_start(
        &mut self,
        launching: Launching,
        start: impl FnOnce(&UiSender) -> Result<RunHandle, String> + Send + 'static,
    ) {
        self.launching = Some(launching);
        self.context.sender.spawn(move |sender| {
            let start = std::panic::AssertUnwindSafe(|| start(sender));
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

impl App {
    pub(super) fn requests_changed(&mut self, waiting: Vec<Ask>) {
        if self.requests.update(waiting) {
            self.effects.push(Effect::Bell);
        }
        let about = |ask: &Ask| (ask.id.clone(), ask.summary.clone());
        self.context.vocabulary.requests = self.requests.waiting.iter().map(about).collect();
    }

    /// The run on screen, by its id.
    pub(super) fn run_on_screen(&self) -> Option<&str> {
        self.run_screen.as_ref().map(|run_screen| run_screen.run.id())
    }

    /// What a key that approves or denies leads to. A long action is read in full first.
    pub(super) fn offer_answer(&self, approved: bool) -> Request {
        match self.requests.meant(self.run_on_screen()) {
            Ok(ask) if approved && !requests::is_brief(ask) => Overlay::request(ask).into(),
            Ok(ask) => Overlay::question(Question::Answer(
                Box::new(ask.clone()),
                approved.then_some(Scope::Once),
            ))
            .into(),
            Err(why) => Notice::info(why).into(),
        }
    }

    /// Opens the request after the one with this id, or else this run's, or else the oldest.
    pub(super) fn open_request(&mut self, after: Option<&str>) -> Result<(), String> {
        let own = self.requests.meant(self.run_on_screen()).ok().filter(|_| after.is_none());
        let ask = own.or(self.requests.after(after)).ok_or("No request is waiting.")?;
        self.overlay = Some(Overlay::request(ask));
        Ok(())
    }

    /// `scope` is that of an approval, and `None` denies.
    pub(super) fn answer(
        &mut self,
        id: Option<&str>,
        scope: Option<Scope>,
        reason: Option<String>,
    ) -> Result<(), String> {
        let id = id.map_or_else(
            || self.requests.meant(self.run_on_screen()).map(|ask| ask.id.as_str()),
            Ok,
        )?;
        let who = self.context.who.clone();
        let response = Response {
            approved: scope.is_some(),
            scope: scope.unwrap_or_default(),
            reason,
            who,
            via: "console",
        };
        let (ask, answer) =
            self.context.queue.answer(Some(id), |_| false, response).map_err(util::message)?;
        let next =
            if ask.origin.run().is_none() { " The vault's next poll acts on it." } else { "" };
        self.notice =
            Some(Notice::good(format!("Request {} is {}.{next}", ask.id, answer.describe())));
        self.requests.waiting.retain(|other| other.id != ask.id);
        Ok(())
    }

    pub(super) fn steer(&mut self, text: String) -> Result<(), String> {
        self.tell_agent(Command::Steer { text, who: self.context.who.clone() })?;
        self.notice = Some(Notice::info("The agent gets that at its next turn."));
        Ok(())
    }

    pub(super) fn slash(&mut self, command: Slash) -> Result<(), String> {
        let said = match command {
            Slash::Approve { id, scope } => return self.answer(id.as_deref(), Some(scope), None),
            Slash::Deny { id, reason } => return self.answer(id.as_deref(), None, reason),
            Slash::Stop(name) => return self.stop(name.as_deref()),
            Slash::Help(name) => return self.help(name.as_deref()),
            Slash::Retry => return self.again(LinkKind::Retry),
            Slash::Continue => return self.again(LinkKind::Continue),
            Slash::New(topic) => {
                self.go_home();
                match topic {
                    Some(report) => self.launch(Launch::Run { report, kind: None }),
                    None => self.home.paste("", &self.context.vocabulary),
                }
                return Ok(());
            }
            Slash::Yolo => self.yolo()?.to_owned(),
            Slash::Compact => {
                self.tell_agent(Command::Compact)?;
                "The conversation is compacted at the agent's next turn.".to_owned()
            }
            Slash::Status => slash::status(&*self.subject_state()?),
            Slash::Model(name) => self.model(name)?,
            Slash::Verbose => {
                let shown = self.in_front()?.toggle_verbose();
                format!(
                    "Calls' arguments and results are {} in the agent's pane.",
                    if shown { "shown" } else { "hidden" }
                )
            }
        };
        self.notice = Some(Notice::info(said));
        Ok(())
    }

    fn yolo(&mut self) -> Result<&'static str, String> {
        Ok(match self.tell_agent(Command::Yolo { who: self.context.who.clone() })? {
            Mode::Off => "Asking is on again.",
            _ => {
                "Asking is off for this run. Denials, the sandbox and your decision on the patch stay."
            }
        })
    }

    /// A live agent's model, or else the one for the next run.
    fn model(&mut self, name: Option<String>) -> Result<String, String> {
        let working = self
            .run_screen
            .as_ref()
            .map(|screen| &screen.run.state)
            .filter(|state| state.agent_works());
        match (working.and_then(|state| state.setup.agent.clone()), name) {
            (Some(agent), None) => Ok(format!("The agent works with {}.", agent.model)),
            (Some(_), Some(name)) => {
                self.tell_agent(Command::Model { name: name.clone() })?;
                Ok(format!("The agent is to work with {name} from its next turn."))
            }
            (None, name) => {
                Ok(format!("The next run uses {}.", self.context.launcher.model(name)?))
            }
        }
    }

    fn again(&mut self, kind: LinkKind) -> Result<(), String> {
        let dossier = self.session_log.just_rejected.clone().map_or_else(|| self.subject(), Ok)?;
        if kind == LinkKind::Retry && dossier.setup().is_ok_and(|setup| setup.agent.is_none()) {
            self.write(move || super::deciding::hand_back(&dossier));
            return Ok(());
        }
        let launch = Launch::Again(dossier, kind);
        match self.is_writing() {
            true => self.write(move || Ok(super::Written::Launch(launch))),
            false => self.launch(launch),
        }
        Ok(())
    }

    fn help(&mut self, name: Option<&str>) -> Result<(), String> {
        self.overlay = Some(match name {
            None => Overlay::Help(self.scope(), Pager::default()),
            Some(name) => {
                let command = commands::find(name.trim_start_matches(['/', ':']))?;
                let mut page = Detail::new(format!("/{}", command.usage()));
                page.text(Tone::Text, command.help);
                Overlay::page(page)
            }
        });
        Ok(())
    }

    fn subject_state(&self) -> Result<Cow<'_, RunState>, String> {
        match &self.run_screen {
            Some(run_screen) => Ok(Cow::Borrowed(&run_screen.run.state)),
            None => self.subject()?.state().map(Cow::Owned).map_err(|error| error.to_string()),
        }
    }

    /// Returns the mode of approvals as it was before.
    fn tell_agent(&mut self, command: Command) -> Result<Mode, String> {
        let state = self.subject_state()?;
        if !state.agent_works() {
            return Err("No agent is at work in this run.".to_owned());
        }
        let mode = state.setup.approvals;
        self.send(&self.subject()?, command).map(|()| mode)
    }

    /// To whichever process hosts the run.
    pub(super) fn send(&mut self, dossier: &Dossier, command: Command) -> Result<(), String> {
        let data = self.context.data.clone();
        match self.runs().find(|run| run.dossier == *dossier && run.is_hosted()) {
            Some(run) => {
                run.send(command);
                Ok(())
            }
            None => approval::send(&data, dossier.id(), &command).map_err(util::message),
        }
    }
}
