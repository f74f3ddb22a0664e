//! Draws the overlays.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Modifier;

use super::{Dialog, Guard, Overlay, help};
use crate::console::hints::Hints;
use crate::console::keys::{Action, Scope};
use crate::console::theme::Theme;
use crate::console::viewer::Move;
use crate::console::widgets::{self, Field, Pager, Para, StyledLine, Tone};
use crate::console::{Appearance, requests};
use crate::protocol::{Comment, Side};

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
    let columns = |count: u16| help::columns(help::sections(scope, &appearance.keys), count.into());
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
    let line = comment.line.map(|line| format!(":{line}")).unwrap_or_default();
    let side = if comment.side == Side::Old { " (before the patch)" } else { "" };
    let title = StyledLine::new(Tone::Title, "Comment on ")
        .and(Tone::Accent, format!("{}{line}{side}", comment.path));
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
