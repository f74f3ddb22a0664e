//! The home screen shows the inbox of runs, and a prompt for a bug report or a command.

mod inbox;
mod scan;
mod view;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Position, Rect};
pub use scan::Listing;

use self::inbox::{Inbox, STAGES};
use super::Launch;
use super::commands::{UiCommand, Vocabulary};
use super::keys::Action;
use super::prompt::Prompt;
use super::request::{Notice, Request};
use super::sender::UiSender;
use super::term::Mouse;
use super::watch::Watch;
use super::widgets::Field;
use crate::dossier::{Dossier, Store};

enum Focus {
    Inbox,
    Prompt,
    Filter(Field),
}

pub struct Home {
    inbox: Inbox,
    prompt: Prompt,
    focus: Focus,
    prompt_area: Rect,
    /// Started when the inbox is first shown.
    scan: Option<Watch>,
}

impl Home {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        let prompt = Prompt::new(Field::block(""), "/", vocabulary);
        let (inbox, prompt_area) = Default::default();
        Self { inbox, prompt, focus: Focus::Inbox, prompt_area, scan: None }
    }

    pub fn show(&mut self, store: &Store, sender: &UiSender) {
        self.scan.get_or_insert_with(|| scan::start(store, sender));
    }

    pub fn update(&mut self, listings: Vec<Listing>) {
        self.inbox.update(listings);
    }

    pub fn reread(&self, dossier: &Dossier) {
        self.scan.iter().for_each(|scan| scan.look_at(dossier.dir().to_owned()));
    }

    pub fn selected(&self) -> Option<&Dossier> {
        self.inbox.selected().map(|entry| &entry.dossier)
    }

    pub fn filter(&mut self, words: &str) {
        self.inbox.narrow(self.inbox.stage, words);
    }

    pub fn is_typing(&self) -> bool {
        !matches!(self.focus, Focus::Inbox)
    }

    /// Whether `key` begins a report or a command, given the action that it is bound to.
    pub fn starts_typing(&self, key: KeyEvent, action: Option<Action>) -> bool {
        let idle =
            action.is_none() || (self.inbox.is_empty() && matches!(action, Some(Action::Go(_))));
        let begins = match key.code {
            // After a report that was kept for later, a command would be taken for more of it.
            KeyCode::Char('/') => self.prompt.field.is_empty(),
            KeyCode::Char(c) => c != ' ',
            _ => false,
        };
        idle && begins && key.modifiers == KeyModifiers::NONE
    }

    pub fn set_prompt(&mut self, text: &str, vocabulary: &Vocabulary) {
        self.prompt.set(text, vocabulary);
        self.focus = Focus::Prompt;
    }

    pub fn paste(&mut self, text: &str, vocabulary: &Vocabulary) {
        if let Focus::Filter(field) = &mut self.focus {
            field.paste(text);
            return self.inbox.narrow(self.inbox.stage, &field.text());
        }
        self.focus = Focus::Prompt;
        self.prompt.paste(text, vocabulary);
    }

    /// `last` is false if more keys came with this one, as they do inside a paste.
    pub fn typed(&mut self, key: KeyEvent, last: bool, vocabulary: &Vocabulary) -> Option<Request> {
        if let Focus::Filter(field) = &mut self.focus {
            match key.code {
                KeyCode::Enter | KeyCode::Down | KeyCode::Tab => self.focus = Focus::Inbox,
                KeyCode::Esc => self.cancel(vocabulary),
                _ => {
                    field.key(key);
                    self.inbox.narrow(self.inbox.stage, &field.text());
                }
            }
            return None;
        }
        self.focus = Focus::Prompt;
        let is_command = self.prompt.command().is_some();
        match key.code {
            KeyCode::Enter if key.modifiers.is_empty() && (last || is_command) => {
                return self.submit(vocabulary);
            }
            KeyCode::Esc if is_command => self.cancel(vocabulary),
            KeyCode::Esc => self.focus = Focus::Inbox,
            KeyCode::Tab | KeyCode::BackTab if last && !self.prompt.has_menu() => {
                self.focus = Focus::Inbox;
            }
            _ => self.prompt.key(key, vocabulary),
        }
        None
    }

    fn submit(&mut self, vocabulary: &Vocabulary) -> Option<Request> {
        let report = self.prompt.field.text().trim().to_owned();
        let request = match self.prompt.take_order() {
            Some(order) => order.map_or_else(|error| Notice::bad(error).into(), Request::UiCommand),
            None if report.is_empty() => return None,
            None => {
                self.prompt.set("", vocabulary);
                Request::UiCommand(UiCommand::Launch(Launch::Run { report }))
            }
        };
        if self.prompt.field.is_empty() {
            self.focus = Focus::Inbox;
        }
        Some(request)
    }

    /// Empties the field that is being typed in, and leaves it.
    pub fn cancel(&mut self, vocabulary: &Vocabulary) {
        match std::mem::replace(&mut self.focus, Focus::Inbox) {
            Focus::Filter(_) => self.filter(""),
            Focus::Prompt => self.prompt.set("", vocabulary),
            Focus::Inbox => {}
        }
    }

    pub fn act(&mut self, action: Action) -> Option<Request> {
        let (stage, filter) = (self.inbox.stage, self.inbox.filter.clone());
        match action {
            Action::Go(step) => self.inbox.list.step(step, self.inbox.shown.len()),
            Action::Open => return self.selected().cloned().map(Request::RunScreen),
            Action::Back => self.inbox.narrow(0, ""),
            Action::NextPane | Action::PreviousPane => self.focus = Focus::Prompt,
            Action::NextStage => self.inbox.narrow(stage + 1, &filter),
            Action::PreviousStage => self.inbox.narrow(stage + STAGES.len() - 1, &filter),
            Action::Filter => {
                let mut field = Field::line();
                field.set(&filter);
                self.focus = Focus::Filter(field);
            }
            _ => {}
        }
        None
    }

    pub fn mouse(&mut self, mouse: Mouse, at: Position) -> Option<Request> {
        let count = self.inbox.shown.len();
        match mouse {
            Mouse::Wheel(rows) => self.inbox.list.scroll(rows, count),
            Mouse::Click if self.prompt_area.contains(at) => self.focus = Focus::Prompt,
            Mouse::Click => {
                let index = self.inbox.list.index_at(at, count)?;
                if !self.is_typing() && self.inbox.list.cursor(count) == Some(index) {
                    return self.act(Action::Open);
                }
                self.focus = Focus::Inbox;
                self.inbox.list.select(index);
            }
            Mouse::Drag => {}
        }
        None
    }
}
