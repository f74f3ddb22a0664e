//! An overlay lies in front of a screen and takes its keys. There is at most one.

mod guard;
mod help;
mod question;
mod view;

use crossterm::event::{KeyCode, KeyEvent};
pub use guard::{Guard, Stroke};
pub use question::{Dialog, IGNORED, Question};

use super::commands::Vocabulary;
use super::context::AppContext;
use super::describe::Detail;
use super::keys::{Action, Scope};
use super::prompt::Prompt;
use super::request::{Notice, Request};
use super::run::Run;
use super::viewer::Move;
use super::widgets::{Field, Pager};
use crate::protocol::{self, Ask, Choice, Comment};

pub enum Overlay {
    Page(Detail, Pager),
    Help(Scope, Pager),
    Dialog(Box<Dialog>),
    Comment(Comment, Field),
    Command(Prompt),
    /// Words for the agent, or a command after `/`.
    Steer(Prompt),
    /// One waiting request in full.
    Request(Box<Ask>, Pager),
    Search(Field),
    /// The progress lines of a run that is being prepared.
    Starting(Vec<String>),
}

/// What a key did to an overlay.
pub enum Outcome {
    Stay,
    Close(Option<Request>),
    /// The overlay closes if the request succeeds, so that a failure loses nothing typed.
    Try(Request),
    /// It stays, and this is said.
    Complain(String),
}

impl Overlay {
    pub fn page(page: Detail) -> Self {
        Self::Page(page, Pager::default())
    }

    pub fn question(question: Question) -> Self {
        Self::Dialog(Box::new(Dialog::new(question)))
    }

    /// The dialog, or why there can be no decision.
    pub fn decision(choice: Choice, run: &Run) -> Request {
        if run.is_live() {
            Notice::info("There is no verdict yet. Decide when the checks have ended.").into()
        } else if run.broken.is_some() || !run.side_files.problems.is_empty() {
            Notice::bad("A damaged or altered dossier takes no decision. Make a new run.").into()
        } else {
            Self::Dialog(Box::new(Dialog::decision(choice, run))).into()
        }
    }

    pub fn comment(comment: Comment) -> Self {
        let field = Field::block(&comment.text);
        Self::Comment(comment, field)
    }

    pub fn command(vocabulary: &Vocabulary) -> Self {
        Self::Command(Prompt::new(Field::line(), "", vocabulary))
    }

    pub fn steer(start: &str, vocabulary: &Vocabulary) -> Self {
        let mut prompt = Prompt::new(Field::line(), "/", vocabulary);
        prompt.paste(start, vocabulary);
        Self::Steer(prompt)
    }

    pub fn request(ask: &Ask) -> Self {
        Self::Request(Box::new(ask.clone()), Pager::default())
    }

    pub fn search() -> Self {
        Self::Search(Field::line())
    }

    pub fn dialog(&mut self) -> Option<&mut Dialog> {
        if let Self::Dialog(dialog) = self { Some(dialog) } else { None }
    }

    /// Whether it is a place to type.
    pub fn has_field(&self) -> bool {
        match self {
            Self::Comment(..) | Self::Command(_) | Self::Steer(_) | Self::Search(_) => true,
            Self::Dialog(dialog) => dialog.note.is_some(),
            Self::Page(..) | Self::Help(..) | Self::Request(..) | Self::Starting(_) => false,
        }
    }

    pub fn key(&mut self, key: KeyEvent, stroke: Stroke, context: &AppContext) -> Outcome {
        let enter = key.code == KeyCode::Enter && key.modifiers.is_empty();
        match self {
            Self::Dialog(dialog) => return dialog.key(key, stroke),
            Self::Starting(_) => {}
            _ if key.code == KeyCode::Esc => return Outcome::Close(None),
            Self::Page(_, pager) | Self::Help(_, pager) => {
                match context.appearance.keys.action(Scope::Live, &key) {
                    Some(Action::Go(step)) => pager.step(step),
                    Some(
                        Action::Open | Action::Back | Action::Quit | Action::Help | Action::Verdict,
                    ) => {
                        return Outcome::Close(None);
                    }
                    _ if key.code == KeyCode::Char(' ') => pager.step(Move::PageDown),
                    _ => {}
                }
            }
            Self::Request(ask, pager) => {
                let lasting = ask.topic.takes_grants();
                let scope = match (key.code, context.appearance.keys.action(Scope::Live, &key)) {
                    (KeyCode::Char('a'), _) => Some(protocol::Scope::Once),
                    (KeyCode::Char('s'), _) if lasting => Some(protocol::Scope::Session),
                    (KeyCode::Char('A'), _) if lasting => Some(protocol::Scope::Always),
                    (KeyCode::Char('x'), _) => None,
                    (KeyCode::Tab, _) => {
                        return Outcome::Close(Some(Request::NextWaiting(Some(ask.id.clone()))));
                    }
                    (_, Some(Action::Quit | Action::Requests)) => return Outcome::Close(None),
                    (_, Some(Action::Go(step))) => {
                        pager.step(step);
                        return Outcome::Stay;
                    }
                    _ => return Outcome::Stay,
                };
                return Outcome::Close(Some(
                    Self::question(Question::Answer(ask.clone(), scope)).into(),
                ));
            }
            Self::Command(prompt) if enter => return submit(prompt),
            Self::Steer(prompt) if enter && (stroke.last || prompt.command().is_some()) => {
                return submit(prompt);
            }
            // An Enter with more keys behind it is a line break in a paste.
            Self::Comment(comment, field) if enter && stroke.last => {
                let comment =
                    Comment { text: field.text().trim_end().to_owned(), ..comment.clone() };
                return Outcome::Try(Request::SaveComment(comment));
            }
            Self::Search(field) if enter => {
                return Outcome::Close(Some(Request::Search(field.text())));
            }
            Self::Command(Prompt { field, .. }) | Self::Search(field)
                if key.code == KeyCode::Backspace && field.is_empty() =>
            {
                return Outcome::Close(None);
            }
            Self::Command(prompt) | Self::Steer(prompt) => prompt.key(key, &context.vocabulary),
            Self::Comment(_, field) | Self::Search(field) => field.key(key),
        }
        Outcome::Stay
    }

    pub fn paste(&mut self, text: &str, vocabulary: &Vocabulary) {
        match self {
            Self::Dialog(dialog) => dialog.note.iter_mut().for_each(|note| note.paste(text)),
            Self::Comment(_, field) | Self::Search(field) => field.paste(text),
            Self::Command(prompt) | Self::Steer(prompt) => prompt.paste(text, vocabulary),
            Self::Page(..) | Self::Help(..) | Self::Request(..) | Self::Starting(_) => {}
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        if let Self::Page(_, pager) | Self::Help(_, pager) | Self::Request(_, pager) = self {
            pager.scroll(rows);
        }
    }
}

/// What Enter does with a command, or with words for the agent.
fn submit(prompt: &mut Prompt) -> Outcome {
    let words = prompt.field.text().trim().to_owned();
    match prompt.take_order() {
        _ if words.is_empty() => Outcome::Close(None),
        None => Outcome::Try(Request::Steer(words)),
        Some(Ok(order)) => Outcome::Close(Some(Request::UiCommand(order))),
        Some(Err(error)) if prompt.field.is_empty() => {
            Outcome::Close(Some(Notice::bad(error).into()))
        }
        Some(Err(error)) => Outcome::Complain(error),
    }
}
