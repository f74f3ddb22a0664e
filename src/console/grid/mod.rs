//! Shows an evaluation, with a row for each task, a cell for each trial, and the figures so far.

mod view;

use ratatui::layout::{Position, Rect};
use tokio_util::sync::CancellationToken;

use super::keys::Action;
use super::request::{Notice, Request};
use super::sender::{Message, UiSender};
use super::term::Mouse;
use super::viewer::Move;
use super::widgets::List;
use crate::dossier::Dossier;
use crate::eval::{Cell, Entry, Progress, Report, Sheet};
use crate::util::text;

/// The columns of the screen that one trial takes.
const CELL: u16 = 3;

pub struct Grid {
    sheet: Sheet,
    /// Of the sheet, once a frame needs it.
    report: Option<Report>,
    /// Set until the last trial has ended.
    stop: Option<CancellationToken>,
    tasks: List,
    /// The selected trial, and the first in sight, from 1.
    trial: u32,
    first: u32,
    /// Where the cells were last drawn.
    cells: Rect,
}

impl Grid {
    pub fn new(progress: Progress, sender: &UiSender) -> Self {
        let Progress { sheet, mut entries, stop } = progress;
        let stop = (!entries.is_closed() || !entries.is_empty()).then_some(stop);
        sender.spawn(move |sender| {
            while let Some(entry) = entries.blocking_recv() {
                sender.send(Message::Eval(Some(Box::new(entry))));
            }
            sender.send(Message::Eval(None));
        });
        Self {
            sheet,
            report: None,
            stop,
            tasks: List::default(),
            trial: 1,
            first: 1,
            cells: Rect::default(),
        }
    }

    /// `None` says that no more will come.
    pub fn receive(&mut self, entry: Option<&Entry>) {
        match entry {
            Some(entry) => _ = self.sheet.apply(entry),
            None => self.stop = None,
        }
        self.report = None;
    }

    pub fn is_live(&self) -> bool {
        self.stop.is_some()
    }

    /// Whether trials go on that nobody has asked to stop.
    pub fn is_running(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| !stop.is_cancelled())
    }

    pub fn stop(&self) {
        self.stop.iter().for_each(CancellationToken::cancel);
    }

    fn task(&self) -> usize {
        self.tasks.cursor(self.sheet.design.tasks.len()).unwrap_or(0)
    }

    fn cell(&self) -> Option<&Cell> {
        self.sheet.cell((self.task(), self.trial))
    }

    pub fn selected(&self) -> Option<Dossier> {
        let path = Some(&self.cell()?.attempt().dossier).filter(|path| !path.is_empty())?;
        Some(Dossier::at(text::text_to_path(path)))
    }

    pub fn act(&mut self, action: Action) -> Option<Request> {
        let last = self.sheet.design.trials;
        match action {
            Action::Go(Move::Left) => self.trial = (self.trial - 1).max(1),
            Action::Go(Move::Right) => self.trial = (self.trial + 1).min(last),
            Action::Go(Move::LineStart) => self.trial = 1,
            Action::Go(Move::LineEnd) => self.trial = last,
            Action::Go(step) => self.tasks.step(step, self.sheet.design.tasks.len()),
            Action::Verdict => return Some(self.in_full()),
            Action::Open => {
                return Some(match self.selected() {
                    Some(dossier) if dossier.dir().is_dir() => Request::RunScreen(dossier),
                    Some(dossier) => Notice::info(format!(
                        "Its dossier was deleted, or is on another machine: {}",
                        dossier.dir().display()
                    ))
                    .into(),
                    None => Notice::info("This trial has no run.").into(),
                });
            }
            _ => {}
        }
        None
    }

    pub fn mouse(&mut self, mouse: Mouse, at: Position) -> Option<Request> {
        let count = self.sheet.design.tasks.len();
        match mouse {
            Mouse::Wheel(rows) => self.tasks.scroll(rows.signum(), count),
            Mouse::Click => {
                let before = (self.task(), self.trial);
                self.tasks.select(self.tasks.index_at(at, count)?);
                if self.cells.contains(at) {
                    let column = u32::from((at.x - self.cells.x) / CELL);
                    self.trial = (self.first + column).min(self.sheet.design.trials);
                    return (before == (self.task(), self.trial))
                        .then(|| self.act(Action::Open))?;
                }
            }
            Mouse::Drag => {}
        }
        None
    }
}
