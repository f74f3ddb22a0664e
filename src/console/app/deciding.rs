//! Records decisions and applies patches.
//!
//! Both check hashes, sync files and may wait for a lock, so they run on another thread and the
//! screen stays live. They are done one at a time in the order asked for, and the console does not
//! close before they are.

use std::collections::VecDeque;
use std::thread::{self, JoinHandle};

use super::{App, Effect, Notice};
use crate::console::keys::Action;
use crate::console::overlay::{Overlay, Question};
use crate::console::sender::Message;
use crate::console::{Launch, describe};
use crate::dossier::{Dossier, Summary};
use crate::protocol::{Choice, Decision, Presence};
use crate::review::{self, Applied, PendingDecision, Via};
use crate::util::text::{self, words};

const RECORDING: &str = "Recording your decision…";
const APPLYING: &str = "Applying the patch…";

/// The work on dossiers and trees that has been handed to other threads.
#[derive(Default)]
pub struct Writes {
    latest: Option<JoinHandle<()>>,
    /// For each unfinished piece of work, the dialog that comes back if it fails, with its note.
    unfinished: VecDeque<Option<Overlay>>,
}

/// What came of one piece of that work.
pub enum Written {
    Decided(Box<Decided>),
    /// This approved run can be offered for applying.
    Approved(Dossier, Box<Summary>),
    Applied(Dossier, Applied),
    /// The feedback for a patch that was made elsewhere, and the word that names its run.
    Feedback(String, String),
    /// All earlier work is done, so this run can start with its feedback.
    Launch(Launch),
}

pub struct Decided {
    dossier: Dossier,
    decision: Decision,
    presence: Option<Presence>,
    /// For the agent, if the decision is a rejection that says why.
    feedback: Option<String>,
    /// What to tell the user.
    notice: String,
}

/// The console cannot reach an agent that works elsewhere, so its feedback is made ready to carry.
pub(super) fn hand_back(dossier: &Dossier) -> Result<Written, String> {
    let feedback = dossier.state().and_then(|state| review::stored_feedback(dossier, &state));
    Ok(Written::Feedback(feedback.map_err(|error| error.to_string())?, dossier.argument()))
}

impl App {
    pub fn is_writing(&self) -> bool {
        !self.writes.unfinished.is_empty()
    }

    /// A notice lasts until the next key, so one of these shows that the user has not moved on.
    fn is_awaited(&self) -> bool {
        self.notice.as_ref().is_some_and(|Notice(_, text)| text == RECORDING || text == APPLYING)
    }

    pub(super) fn write(
        &mut self,
        work: impl FnOnce() -> Result<Written, String> + Send + 'static,
    ) {
        let (earlier, sender) = (self.writes.latest.take(), self.context.sender.clone());
        self.writes
            .unfinished
            .push_back(self.overlay.take_if(|overlay| overlay.dialog().is_some()));
        self.writes.latest = Some(thread::spawn(move || {
            _ = earlier.map(JoinHandle::join);
            // Closing waits for this answer, so there must always be one.
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            sender.send(Message::Written(outcome.unwrap_or(Err("It panicked.".to_owned()))));
        }));
    }

    pub(super) fn written(&mut self, outcome: Result<Written, String>) {
        let dialog = self.writes.unfinished.pop_front().flatten();
        if outcome.is_err() {
            // A quit that waited for this is called off, so that the error is seen.
            self.effects.retain(|effect| !matches!(effect, Effect::Quit));
        }
        match outcome {
            Err(error) => match dialog.filter(|_| self.is_awaited() && self.overlay.is_none()) {
                Some(dialog) => {
                    (self.overlay, self.notice) = (Some(dialog), None);
                    self.resumed();
                    self.dialog()
                        .into_iter()
                        .for_each(|dialog| dialog.complaint = Some(error.clone()));
                }
                None => self.notice = Some(Notice::bad(error)),
            },
            Ok(Written::Decided(decided)) => self.decided(*decided),
            Ok(Written::Approved(..)) if self.overlay.is_some() => {
                self.notice =
                    Some(Notice::info("Nothing was applied. Close this, and :apply again."));
            }
            Ok(Written::Approved(dossier, summary)) => {
                self.overlay = Some(Overlay::question(Question::Apply(dossier, summary)));
            }
            Ok(Written::Launch(launch)) => self.launch(launch),
            Ok(Written::Feedback(feedback, run)) => {
                self.effects.push(Effect::Copy(feedback));
                self.overlay.get_or_insert_with(|| Overlay::page(describe::hand_back(&run)));
                self.notice = None;
            }
            Ok(Written::Applied(dossier, applied)) => {
                let said = match applied {
                    Applied::Now { paths, .. } => {
                        format!(
                            "Applied to {}. Nothing was committed.",
                            words::count(paths.len(), "file")
                        )
                    }
                    Applied::Already => "Your working tree already holds this patch.".to_owned(),
                };
                let dropped = dossier.setup().ok().and_then(|it| it.where_dropped_parts_stay());
                self.notice = Some(Notice::good(match dropped {
                    Some(dropped) => format!("{said} {dropped}"),
                    None => said,
                }));
                self.home.reread(&dossier);
            }
        }
    }

    pub(super) fn decide(&mut self, choice: Choice, digest: String, note: String) {
        let Some(run_screen) = &self.run_screen else { return };
        let (run, who) = (&run_screen.run, self.context.who.clone());
        let (dossier, mut summary) = (run.dossier.clone(), run.summary());
        let has_agent = run.state.setup.agent.is_some();
        let next_step = format!(
            " {} {}.",
            self.context.appearance.keys.label(Action::Apply),
            describe::applying(&run.state.setup)
        );
        self.session_log.record(run);
        self.session_log.just_rejected = None;
        if choice == Choice::Approved {
            self.session_log.approved = Some(dossier.clone());
        }
        self.notice = Some(Notice::info(RECORDING));
        self.write(move || {
            let pending = PendingDecision {
                choice,
                note: &note,
                who: &who,
                via: Via::Console,
                digest: Some(&digest),
            };
            let decision = review::decide(&dossier, &pending).map_err(|error| error.to_string())?;
            let presence = review::presence(&dossier);
            summary.decision = Some(choice);
            summary.set_presence(presence.clone());
            let title = text::one_line(&summary.title, 40);
            let mut notice = format!("Recorded: you {} “{title}”.", choice.name());
            let mut feedback = None;
            if summary.awaits_apply() {
                notice += &next_step;
            } else if choice == Choice::Approved && !decision.changed_files.is_empty() {
                notice += " That does not count for your tree, which has changed since.";
            } else if choice == Choice::Rejected
                && (decision.note.is_some() || !decision.comments.is_empty())
            {
                let state = dossier.state().map_err(|error| error.to_string())?;
                feedback =
                    Some(review::feedback(&dossier, &state, Some(&decision), &decision.comments));
                notice += " The comments went to feedback.md and the clipboard.";
                notice += if has_agent {
                    " :retry gives them to the agent."
                } else {
                    " :retry says how to hand them back."
                };
            }
            Ok(Written::Decided(Box::new(Decided {
                dossier,
                decision,
                presence,
                feedback,
                notice,
            })))
        });
    }

    fn decided(&mut self, Decided { dossier, decision, presence, feedback, notice }: Decided) {
        let has_waited = self.is_awaited();
        self.notice = Some(Notice(describe::choice_tone(decision.decision), notice));
        if let Some(run_screen) =
            self.run_screen.as_mut().filter(|run_screen| run_screen.run.dossier == dossier)
        {
            (run_screen.run.side_files.decision, run_screen.run.side_files.presence) =
                (Some(decision), presence);
        }
        if let Some(feedback) = feedback {
            self.effects.push(Effect::Copy(feedback.clone()));
            self.session_log.export(&dossier, feedback);
        }
        self.home.reread(&dossier);
        if has_waited {
            let store = self.context.store.clone();
            self.context.sender.spawn(move |sender| {
                if let Some(next) = review::awaiting(store.list().unwrap_or_default()).next() {
                    sender.send(Message::Next(dossier, next));
                }
            });
        }
    }

    /// With no name, it means the run at hand if that is approved, or else the last one approved.
    pub(super) fn offer_apply(&mut self, name: Option<String>) -> Result<(), String> {
        let candidates = match name {
            Some(name) => {
                vec![review::find(&self.context.store, &name).map_err(crate::util::message)?]
            }
            None => self.subject().into_iter().chain(self.session_log.approved.clone()).collect(),
        };
        self.write(move || {
            for dossier in candidates {
                let summary = dossier.summary().map_err(|error| error.to_string())?;
                if summary.decision == Some(Choice::Approved) {
                    return Ok(Written::Approved(dossier, Box::new(summary)));
                }
            }
            Err("Only an approved patch can be applied. Approve it in its review first.".to_owned())
        });
        Ok(())
    }

    pub(super) fn apply(&mut self, dossier: Dossier) {
        self.notice = Some(Notice::info(APPLYING));
        self.write(move || {
            review::apply(&dossier, None)
                .map(|applied| Written::Applied(dossier, applied))
                .map_err(crate::util::message)
        });
    }
}
