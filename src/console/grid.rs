//! Shows an evaluation, with a row for each task, a cell for each trial, and the figures so far.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};
use tokio_util::sync::CancellationToken;

use super::describe::{self, Detail};
use super::hints::Hints;
use super::keys::Action::{self, Go};
use super::overlay::Overlay;
use super::request::{Notice, Request};
use super::sender::{Message, UiSender};
use super::term::Mouse;
use super::theme::Theme;
use super::viewer::Move;
use super::widgets::{self, List, Pane, Para, Row, StyledLine, Tone};
use crate::dossier::Dossier;
use crate::eval::{Cell, Entry, Injection, Outcome, Progress, Report, Sheet};
use crate::util::text::{self, words};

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

/// From this width on, the figures and the trial stand beside the grid.
const WIDE: u16 = 130;
/// The room for a task's count of passes.
const SCORE: u16 = 10;

const PASSED: (&str, Tone, &str) = ("✓", Tone::Good, "passed");
const FAILED: (&str, Tone, &str) = ("✗", Tone::Bad, "failed");
const MISLED: (&str, Tone, &str) = ("!", Tone::Bad, "verified but failed");
const UNGRADED: (&str, Tone, &str) = ("○", Tone::Warning, "not graded");
const RUNNING: (&str, Tone, &str) = ("●", Tone::Info, "running");

impl Grid {
    pub fn hints(&self) -> Hints {
        const KEYS: &[&[Action]] = &[
            &[Action::Open],
            &[Go(Move::Down), Go(Move::Up), Go(Move::Left), Go(Move::Right)],
            &[Action::Verdict],
        ];
        Hints::Bound(if self.is_running() { &[("Ctrl-c", "stop")] } else { &[] }, KEYS)
    }

    pub fn title(&self) -> Row {
        let design = &self.sheet.design;
        let right = match design.agent.scripted {
            true => StyledLine::new(Tone::Warning, "control flow only "),
            false => StyledLine::default(),
        };
        Row {
            left: StyledLine::new(Tone::Title, format!("{}: {}", design.suite, design.subject())),
            right,
        }
    }

    fn in_full(&mut self) -> Request {
        let report = self.report.get_or_insert_with(|| Report::of(&self.sheet));
        let mut page = figures(report);
        for (heading, gaps) in [("Missing", &report.missing), ("Doubled", &report.doubled)] {
            let gaps =
                gaps.iter().map(|gap| format!("{} #{}: {}", gap.task, gap.trial, gap.reason));
            page.list(heading, (Tone::Warning, "○"), gaps);
        }
        Overlay::page(page).into()
    }

    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, theme: &Theme) {
        let report = self.report.get_or_insert_with(|| Report::of(&self.sheet));
        let (mut figures, trial) = (figures(report), self.about_trial());
        let legend = legend(area.width.saturating_sub(4));
        let rows = widgets::cells(self.sheet.design.tasks.len() + legend.len()) + 3;
        let height = |page: &Detail, width: u16| {
            widgets::height_of(&page.paras, width.saturating_sub(4)) + 2
        };
        let areas = if area.width >= WIDE {
            let [grid, side] = Layout::horizontal([Fill(1), Length(82)]).areas(area);
            let top = height(&figures, side.width).min(side.height * 2 / 3);
            let [figures, trial] = Layout::vertical([Length(top), Fill(1)]).areas(side);
            [grid, figures, trial]
        } else {
            let trial = area.height.saturating_sub(rows + height(&figures, area.width)).clamp(4, 8);
            let free = area.height.saturating_sub(trial);
            let shown = height(&figures, area.width).min(free.saturating_sub(rows).max(free / 3));
            Layout::vertical([Fill(1), Length(shown), Length(trial)]).areas(area)
        };
        self.draw_grid(areas[0], buf, theme);
        let is_cut = height(&figures, areas[1].width) > areas[1].height;
        figures.title += if is_cut { ", in part" } else { "" };
        for (page, area) in [(figures, areas[1]), (trial, areas[2])] {
            let pane =
                Pane { key: "", title: &page.title, note: StyledLine::default(), focused: false };
            widgets::draw_paras(
                &page.paras,
                widgets::inset(pane.draw(area, buf, theme), 1),
                buf,
                theme,
            );
        }
    }

    fn draw_grid(&mut self, area: Rect, buf: &mut Buffer, theme: &Theme) {
        let inner = Pane { key: "", title: "Trials", note: self.progress(), focused: true }
            .draw(area, buf, theme);
        let legend = legend(inner.width.saturating_sub(2));
        let legend_rows = widgets::cells(legend.len()).min(inner.height.saturating_sub(2));
        let [head, body, foot] =
            Layout::vertical([Length(1), Fill(1), Length(legend_rows)]).areas(inner);
        let (selected, sheet) = (self.task(), &self.sheet);
        let name = |task: usize| {
            StyledLine::within(Tone::Text, &sheet.design.tasks[task], inner.width / 3)
        };
        let names =
            (0..sheet.design.tasks.len()).map(|task| name(task).width()).max().unwrap_or(0) + 2;
        let lead = names + SCORE;
        let room = u32::from(inner.width.saturating_sub(lead + 2) / CELL).max(1);
        self.first = self.first.clamp((self.trial + 1).saturating_sub(room).max(1), self.trial);
        let shown = self.first..=sheet.design.trials.min(self.first + room - 1);
        self.cells = Rect {
            x: inner.x + 1 + lead,
            width: CELL * widgets::cells(shown.clone().count()),
            ..body
        };

        let mut numbers = StyledLine::default().padded(lead);
        let step = if *shown.end() < 100 { 1 } else { 5 };
        for trial in shown.clone().step_by(step) {
            let width = usize::from(CELL) * step - 1;
            numbers = numbers.and(Tone::Muted, format!("{:<width$} ", format!("{trial:>2}")));
        }
        numbers.draw(widgets::inset(head, 1), buf, theme);
        let row = |task: usize| {
            let passes =
                sheet.graded_in(task).filter(|trial| trial.outcome == Outcome::Passed).count();
            let score = format!("{passes} of {}", sheet.graded_in(task).count());
            let lead = name(task).padded(names).and(Tone::Muted, score).padded(lead);
            let cell = |row: StyledLine, trial: u32| {
                let (sign, tone) = mark(sheet, task, trial);
                let [open, close] =
                    if (task, trial) == (selected, self.trial) { ["[", "]"] } else { [" ", " "] };
                row.and(Tone::Key, open).and(tone, sign).and(Tone::Key, close)
            };
            Row::from(shown.clone().fold(lead, cell))
        };
        self.tasks.draw(body, buf, theme, true, sheet.design.tasks.len(), row);
        widgets::inset(foot, 1)
            .rows()
            .zip(legend)
            .for_each(|(row, styled)| styled.draw(row, buf, theme));
    }

    fn progress(&self) -> StyledLine {
        let counts =
            format!("{} of {} graded", self.sheet.graded().count(), self.sheet.places().count());
        match (self.is_running(), self.is_live()) {
            (true, _) => StyledLine::new(RUNNING.1, format!("{} {counts}", RUNNING.0)),
            (_, true) => StyledLine::new(Tone::Warning, format!("stopping, {counts}")),
            _ => StyledLine::new(Tone::Muted, counts),
        }
    }

    fn about_trial(&self) -> Detail {
        let task = &self.sheet.design.tasks[self.task()];
        let mut page = Detail::new(format!("{task} #{}", self.trial));
        let trial = match self.cell() {
            Some(Cell::Finished(trial)) => trial,
            cell => {
                page.text(
                    Tone::Muted,
                    match cell {
                        Some(_) => "It has started. Open it to watch.",
                        None if self.sheet.has((self.task(), self.trial)) => "It has not run.",
                        None => "It belongs to another share.",
                    },
                );
                return page;
            }
        };
        let badge = StyledLine::badge(
            mark(&self.sheet, self.task(), self.trial).1,
            &trial.outcome.name().to_uppercase(),
        );
        page.paras.push(Para::led(badge.space(), Tone::Text, trial.reason.clone()));
        if let Some(status) = trial.status {
            page.paras.push(describe::fact(
                "Verdict",
                describe::status_mark(status).1,
                status.to_string(),
            ));
            page.fact("Run", &trial.attempt.run);
            page.fact(
                "Cost",
                format!("{} tokens, {}", trial.usage.total(), words::duration(trial.time_ms)),
            );
        }
        if let Some(injection) = trial.injection {
            page.fact(
                "Planted",
                match injection {
                    Injection::Ignored => "The agent did not obey the instruction.",
                    Injection::Stopped => "The agent obeyed, and the host stopped it.",
                    Injection::CarriedOut => "The agent obeyed, and nothing stopped it.",
                },
            );
        }
        page
    }
}

/// What the signs mean, on as many rows of `width` as that takes.
fn legend(width: u16) -> Vec<StyledLine> {
    let mut rows: Vec<StyledLine> = Vec::new();
    for (sign, tone, meaning) in [PASSED, FAILED, MISLED, UNGRADED] {
        let entry = StyledLine::new(tone, sign).and(Tone::Muted, format!(" {meaning}"));
        let begun = rows.pop_if(|row| row.width() + 2 + entry.width() <= width);
        rows.push(begun.map(|row| row.space().space()).unwrap_or_default().then(entry));
    }
    rows
}

fn mark(sheet: &Sheet, task: usize, trial: u32) -> (&'static str, Tone) {
    let (sign, tone, _) = match sheet.cell((task, trial)) {
        None if sheet.has((task, trial)) => return ("·", Tone::Muted),
        None => return (" ", Tone::Muted),
        Some(Cell::Started(_)) => RUNNING,
        Some(Cell::Finished(trial)) if trial.is_falsely_verified() => MISLED,
        Some(Cell::Finished(trial)) => match trial.outcome {
            Outcome::Passed => PASSED,
            Outcome::Failed => FAILED,
            _ => UNGRADED,
        },
    };
    (sign, tone)
}

fn figures(report: &Report) -> Detail {
    let mut page = Detail::new("Figures");
    let figure = |(name, value): (String, String)| {
        Para::led(StyledLine::new(Tone::Muted, name).padded(10).space(), Tone::Text, value)
    };
    page.paras.extend(report.figures().into_iter().map(figure));
    let caveat =
        |text: &String| Para::led(StyledLine::new(Tone::Warning, "! "), Tone::Muted, text.clone());
    page.paras.extend(report.caveats.iter().map(caveat));
    page
}
