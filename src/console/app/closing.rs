//! Stops the runs when the console closes, and writes what is printed afterwards.

use super::App;
use crate::console::Closed;
use crate::console::grid::Grid;
use crate::console::run::Run;
use crate::console::sender::Message;
use crate::dossier::{Dossier, Stage};
use crate::protocol::Verdict;
use crate::review;
use crate::util::text;

/// What happened at this sitting.
#[derive(Default)]
pub struct SessionLog {
    /// The run that the console was opened with.
    pub first: Option<Dossier>,
    /// Why that run did not start.
    pub start_error: Option<String>,
    /// The run that was last approved.
    pub approved: Option<Dossier>,
    /// The run whose rejection opened the one on screen, until that has a decision of its own.
    pub just_rejected: Option<Dossier>,
    entries: Vec<Entry>,
    /// What failed after the last frame was drawn.
    errors: Vec<String>,
}

/// A run that was hosted, decided or exported here.
struct Entry {
    dossier: Dossier,
    id: String,
    /// An error says why there is no dossier.
    verdict: Result<Verdict, String>,
    markdown: String,
}

impl SessionLog {
    pub fn record(&mut self, run: &Run) {
        let verdict = run.state.verdict.clone().filter(|_| run.is_sealed());
        let mut entry = Entry {
            dossier: run.dossier.clone(),
            id: run.id().to_owned(),
            verdict: verdict
                .ok_or_else(|| run.broken.clone().unwrap_or("It is still live.".to_owned())),

            markdown: String::new(),
        };
        match self.entry(&run.dossier) {
            Some(known) => {
                entry.markdown = std::mem::take(&mut known.markdown);
                *known = entry;
            }
            None => self.entries.push(entry),
        }
    }

    pub fn export(&mut self, dossier: &Dossier, markdown: String) {
        if let Some(entry) = self.entry(dossier) {
            entry.markdown = markdown;
        }
    }

    fn entry(&mut self, dossier: &Dossier) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.dossier == *dossier)
    }
}

impl Entry {
    fn print(&self) -> String {
        let id = text::visible(&self.id);
        let verdict = match &self.verdict {
            Ok(verdict) => verdict,
            Err(reason) => return format!("Run {id} has no verdict. {}\n", text::visible(reason)),
        };
        let path = text::path_to_text(self.dossier.dir());
        let mut lines = format!("{}: {}\n", verdict.status, text::visible(&verdict.headline));
        lines += &format!("  Dossier:  {}\n", text::visible(&path));
        let Ok(summary) = review::summary(&self.dossier) else { return lines };
        if summary.stage() != Stage::Ended {
            lines += &format!("  Decision: {}\n", summary.standing().unwrap_or("none yet"));
        }
        if let Some(warning) = summary.tree_warning() {
            lines += &format!("  Tree:     {}\n", text::visible(&warning));
        }
        let next = if summary.stage() == Stage::Awaiting {
            format!("patch-desk review {}", self.dossier.argument())
        } else if summary.awaits_apply() {
            review::apply_command(&self.dossier, &summary.repo)
        } else {
            return lines;
        };
        lines += &format!("  Next:     {}\n", text::visible(&next));
        lines
    }
}

impl App {
    pub fn stop_all(&mut self, reason: &str) {
        self.runs().for_each(|run| run.stop(reason));
        self.grid.iter().for_each(Grid::stop);
    }

    pub fn is_hosting(&mut self) -> bool {
        self.grid.as_ref().is_some_and(Grid::is_live) || self.runs().any(|run| run.is_hosted())
    }

    pub fn is_launching(&self) -> bool {
        self.launching.is_some()
    }

    pub fn receive_while_closing(&mut self, message: Message, reason: &str) {
        match message {
            Message::Written(Err(ref error)) => {
                self.session_log.errors.push(format!("error: {}\n", text::visible(error)));
                self.receive(message);
            }
            Message::Run(..) | Message::Eval(_) | Message::Written(_) => self.receive(message),
            Message::Launched(_) => {
                self.receive(message);
                self.stop_all(reason);
            }
            _ => {}
        }
    }

    pub fn close(self) -> Closed {
        let SessionLog { first, start_error, entries, errors, .. } = self.session_log;
        let exports = entries.iter().map(|entry| text::visible_block(&entry.markdown).into_owned());
        let parts =
            exports.filter(|markdown| !markdown.is_empty()).chain(entries.iter().map(Entry::print));
        let print = parts.chain(errors).collect::<Vec<String>>().join("\n");
        let first = entries.into_iter().find(|entry| Some(&entry.dossier) == first.as_ref());
        Closed { verdict: first.and_then(|entry| entry.verdict.ok()), start_error, print }
    }
}
