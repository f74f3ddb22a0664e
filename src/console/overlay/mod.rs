//! An overlay lies in front of a screen and takes its keys. There is at most one.

mod question;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Modifier;

use super::commands::{self, Vocabulary};
use super::context::AppContext;
use super::describe::Detail;
use super::hints::Hints;
use super::keys::{Action, Binding, GROUPS, Keymap, Scope};
use super::prompt::Prompt;
use super::request::{Notice, Request};
use super::run::Run;
use super::theme::Theme;
use super::viewer::{Move, Reading};
use super::widgets::{self, Field, Pager, Para, StyledLine, Tone};
use super::{Appearance, marks, requests};
use crate::protocol::{self, Ask, Choice, Comment, Side};
use crate::review;

pub use question::{Dialog, Guard, IGNORED, Question, Stroke};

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
    pub fn decision(choice: Choice, run: &Run, reading: Reading) -> Request {
        if run.is_live() {
            Notice::info("There is no verdict yet. Decide when the checks have ended.").into()
        } else if run.broken.is_some() || !run.side_files.problems.is_empty() {
            Notice::bad("A damaged or altered dossier takes no decision. Make a new run.").into()
        } else if choice == Choice::Approved
            && let Some(refusal) =
                review::was_cut(&run.dossier, &run.state.setup, run.rounds.later.as_ref())
        {
            Notice::bad(format!("Not this run: {refusal}.")).into()
        } else {
            Self::Dialog(Box::new(Dialog::decision(choice, run, reading))).into()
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

const DIALOG_WIDTH: u16 = 72;
const HELP_COLUMN: u16 = 64;

impl Overlay {
    pub fn hints(&self) -> Hints {
        match self {
            Self::Page(..) | Self::Help(..) => Hints::Only(&[
                &[Action::Go(Move::Down), Action::Go(Move::Up)],
                &[Action::Go(Move::HalfPageDown), Action::Go(Move::HalfPageUp)],
                &[Action::Back],
            ]),
            Self::Request(ask, _) if ask.topic.takes_grants() => Hints::Fixed(&[
                ("a", "approve"),
                ("s", "for the session"),
                ("A", "always"),
                ("x", "deny"),
                ("Tab", "next"),
                ("Esc", "close"),
            ]),
            Self::Request(..) => Hints::Fixed(&[
                ("a", "approve"),
                ("x", "reject"),
                ("Tab", "next"),
                ("Esc", "close"),
            ]),
            Self::Dialog(_) => Hints::Fixed(&[("Esc", "cancel")]),
            Self::Comment(..) => {
                Hints::Fixed(&[("Enter", "save"), ("Alt-Enter", "new line"), ("Esc", "cancel")])
            }
            Self::Command(_) | Self::Steer(_) | Self::Search(_) => Hints::Fixed(&[]),
            Self::Starting(_) => Hints::Fixed(&[("Ctrl-c", "quit")]),
        }
    }

    /// The rows at the foot of `body` that the screen must leave free, so that a comment never
    /// covers the line that it is about.
    pub fn reserved(&self, body: Rect) -> u16 {
        if let Self::Comment(_, field) = self { comment_area(field, body).height } else { 0 }
    }

    /// `footer` is the row under `body`.
    pub fn draw(&mut self, body: Rect, footer: Rect, buf: &mut Buffer, appearance: &Appearance) {
        let theme = &appearance.theme;
        if !matches!(self, Self::Comment(..) | Self::Command(_) | Self::Steer(_) | Self::Search(_))
        {
            buf.set_style(body, Modifier::DIM);
        }
        match self {
            Self::Page(page, pager) => draw_page(&page.title, &page.paras, pager, body, buf, theme),
            Self::Help(scope, pager) => draw_help(*scope, pager, body, buf, appearance),
            Self::Dialog(dialog) => dialog.draw(body, buf, theme),
            Self::Comment(comment, field) => draw_comment(comment, field, body, buf, theme),
            Self::Command(prompt) => {
                prompt.draw_menu(body, buf, theme);
                draw_line(":", &mut prompt.field, "Tab completes", footer, buf, theme);
            }
            Self::Steer(prompt) => {
                prompt.draw_menu(body, buf, theme);
                draw_line(
                    "›",
                    &mut prompt.field,
                    "Tell the agent something, or type / for commands",
                    footer,
                    buf,
                    theme,
                );
            }
            Self::Request(ask, pager) => {
                let page = requests::page(ask);
                draw_page(&page.title, &page.paras, pager, body, buf, theme);
            }
            Self::Search(field) => draw_line("/", field, "Search the diff", footer, buf, theme),
            Self::Starting(lines) => draw_starting(lines, body, buf, theme),
        }
    }
}

fn draw_starting(lines: &[String], body: Rect, buf: &mut Buffer, theme: &Theme) {
    let paras: Vec<Para<'_>> =
        lines.iter().flat_map(|line| Para::lines(Tone::Text, line)).collect();
    let rows = widgets::height_of(&paras, DIALOG_WIDTH.min(body.width).saturating_sub(4));
    let area = widgets::centred(body, DIALOG_WIDTH, rows.clamp(2, 10) + 2);
    let inner =
        widgets::dialog(area, buf, theme, &StyledLine::new(Tone::Title, "Starting"), Tone::Accent);
    Pager::following().draw(inner, buf, theme, &paras);
}

fn draw_page(
    title: &str,
    paras: &[Para<'_>],
    pager: &mut Pager,
    body: Rect,
    buf: &mut Buffer,
    theme: &Theme,
) {
    let width = if body.width > 100 { (body.width - 8).min(130) } else { body.width };
    let first = &paras[..paras.len().min(body.height.into())];
    let area =
        widgets::centred(body, width, widgets::height_of(first, width.saturating_sub(4)) + 2);
    let inner =
        widgets::dialog(area, buf, theme, &StyledLine::new(Tone::Title, title), Tone::Accent);
    pager.draw(inner, buf, theme, paras);
}

/// In columns if all of it then fits, and otherwise as one page that scrolls.
fn draw_help(
    scope: Scope,
    pager: &mut Pager,
    body: Rect,
    buf: &mut Buffer,
    appearance: &Appearance,
) {
    let columns = |count: u16| help_columns(help_sections(scope, &appearance.keys), count.into());
    let count = (body.width.saturating_sub(4) / HELP_COLUMN).clamp(1, 3);
    let side_by_side = columns(count);
    let heights = side_by_side.iter().map(|column| widgets::height_of(column, HELP_COLUMN - 2));
    let height = heights.max().unwrap_or(0) + 2;
    if count == 1 || height > body.height {
        return draw_page("Help", &columns(1).concat(), pager, body, buf, &appearance.theme);
    }
    let area = widgets::centred(body, count * HELP_COLUMN + 2, height);
    let inner = widgets::dialog(
        area,
        buf,
        &appearance.theme,
        &StyledLine::new(Tone::Title, "Help"),
        Tone::Accent,
    );
    for (column, area) in
        side_by_side.iter().zip(Layout::horizontal(vec![Fill(1); count.into()]).split(inner).iter())
    {
        widgets::draw_paras(column, widgets::inset(*area, 1), buf, &appearance.theme);
    }
}

fn draw_line(
    sigil: &str,
    field: &mut Field,
    hint: &str,
    row: Rect,
    buf: &mut Buffer,
    theme: &Theme,
) {
    widgets::fill(row, buf, theme.base);
    let [start, rest] = Layout::horizontal([Length(1), Fill(1)]).areas(widgets::inset(row, 1));
    StyledLine::new(Tone::Key, sigil).draw(start, buf, theme);
    field.draw(rest, buf, theme, true, hint);
}

fn comment_area(field: &Field, body: Rect) -> Rect {
    let height = (field.height(body.width).clamp(2, 10) + 2).min(body.height / 2);
    Rect { y: body.bottom() - height, height, ..body }
}

fn draw_comment(comment: &Comment, field: &mut Field, body: Rect, buf: &mut Buffer, theme: &Theme) {
    let area = comment_area(field, body);

    let side = if comment.side == Side::Old { " (before the patch)" } else { "" };
    let title = StyledLine::new(Tone::Title, "Comment on ")
        .and(Tone::Accent, format!("{}{side}", comment.place()));
    let inner = widgets::dialog(area, buf, theme, &title, Tone::Accent);
    field.draw(widgets::inset(inner, 1), buf, theme, true, "What should change, and why?");
}

impl Dialog {
    /// The question and its key appear together, at the moment when Enter begins to count.
    fn draw(&mut self, body: Rect, buf: &mut Buffer, theme: &Theme) {
        let armed = self.guard == Guard::Armed;
        let text_width = DIALOG_WIDTH.min(body.width).saturating_sub(6);
        let complaint = self
            .complaint
            .iter()
            .map(|complaint| Para::new(Tone::Warning, complaint))
            .collect::<Vec<_>>();
        let gap = widgets::height_of(&complaint, text_width).clamp(1, 4);
        let note = if self.note.is_some() { 2 } else { 0 };
        let height = widgets::height_of(&self.body, text_width) + note + gap + 4;
        let title =
            if armed { StyledLine::badge(self.tone, self.title) } else { StyledLine::default() };
        let area = widgets::centred(body, DIALOG_WIDTH, height);
        let inner =
            widgets::dialog(area, buf, theme, &title, if armed { self.tone } else { Tone::Border });
        let rows =
            [Length((area.height == height).into()), Fill(1), Length(note), Length(gap), Length(1)];
        let [_, text, note, gap, keys] = Layout::vertical(rows).areas(widgets::inset(inner, 2));
        widgets::draw_paras(&self.body, text, buf, theme);
        widgets::draw_paras(&complaint, gap, buf, theme);
        let hint = if self.needs_note() { "required" } else { "optional" };
        if let (Some(field), Some(row)) = (&mut self.note, note.rows().next_back()) {
            let [label, typed] = Layout::horizontal([Length(10), Fill(1)]).areas(row);
            StyledLine::new(Tone::Key, "Note").draw(label, buf, theme);
            widgets::fill(typed, buf, theme.base);
            field.draw(typed, buf, theme, true, hint);
        }
        if armed {
            let confirm = StyledLine::new(Tone::Key, "Enter").and(Tone::Text, " confirm   ");
            confirm.and(Tone::Key, "Esc").and(Tone::Text, " cancel").draw(keys, buf, theme);
        }
    }
}

/// A heading and its lines, for each group of keys that work on this screen; then the commands.
/// The review has the legend of its marks after its first keys.
pub fn help_sections(scope: Scope, keys: &Keymap) -> Vec<Vec<Para<'static>>> {
    let line = |keys: String, width, help| {
        Para::led(StyledLine::new(Tone::Key, keys).padded(width).space(), Tone::Text, help)
    };
    let binding = |binding: &Binding| {
        let labels = keys.labels(binding.action);
        (binding.scopes.contains(&scope) && !labels.is_empty())
            .then(|| line(labels.join(" "), 12, binding.help))
    };
    let mut sections = Vec::new();
    for (title, bindings) in GROUPS {
        let mut lines: Vec<Para<'_>> = bindings.iter().filter_map(binding).collect();
        if bindings.iter().any(|binding| binding.action == Action::Quit) {
            lines.push(line("Ctrl-c".to_owned(), 12, "Stop the live run"));
        }
        if !lines.is_empty() {
            lines.insert(0, Para::new(Tone::Title, *title));
            sections.push(lines);
        }
    }
    if scope == Scope::Review {
        let legend = marks::LEGEND.map(|(mark, meaning)| {
            let (tone, sign) = marks::sign(mark);
            Para::led(
                StyledLine::new(tone, format!("{sign} {mark}")).padded(13),
                Tone::Text,
                meaning,
            )
        });
        let title = Para::new(Tone::Title, "Marks of changed lines");
        sections.insert(sections.len().min(1), [title].into_iter().chain(legend).collect());
    }
    let sigil = if scope == Scope::Home { "/".to_owned() } else { keys.label(Action::Command) };
    let commands = commands::all()
        .map(|command| line(format!("{sigil}{}", command.usage()), 22, command.help));
    sections.push([Para::new(Tone::Title, "Commands")].into_iter().chain(commands).collect());
    sections
}

/// Deals the sections into `count` columns of about one height, keeping their order.
pub fn help_columns(sections: Vec<Vec<Para<'static>>>, count: usize) -> Vec<Vec<Para<'static>>> {
    let share = sections.iter().map(|section| section.len() + 1).sum::<usize>().div_ceil(count);
    let (mut columns, mut dealt) = (vec![Vec::new(); count], 0);
    for section in sections {
        let column: &mut Vec<Para<'_>> =
            &mut columns[((dealt + section.len() / 2) / share).min(count - 1)];
        dealt += section.len() + 1;
        column.extend((!column.is_empty()).then(Para::blank));
        column.extend(section);
    }
    columns
}
