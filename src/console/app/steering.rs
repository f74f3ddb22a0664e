//! Answers requests, and sends the commands that steer a run.

use std::borrow::Cow;

use super::{App, Effect, Notice, Request};
use crate::approval::slash::{self, Slash};
use crate::approval::{self, Response};
use crate::console::commands;
use crate::console::describe::Detail;
use crate::console::overlay::{Overlay, Question};
use crate::console::widgets::{Pager, Tone};
use crate::console::{Launch, requests};
use crate::dossier::Dossier;
use crate::protocol::{Ask, Command, LinkKind, Mode, RunState, Scope};
use crate::util;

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
                    Some(report) => self.launch(Launch::Run { report }),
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
        self.launch(Launch::Again(dossier, kind));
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
