//! Draws the home screen.

use std::rc::Rc;

use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::inbox::{Entry, STAGES, stage_name};
use super::{Focus, Home};
use crate::console::describe::{self, Detail};
use crate::console::hints::Hints;
use crate::console::keys::Action;
use crate::console::theme::Theme;
use crate::console::viewer::Move;
use crate::console::widgets::{self, Pane, Para, Row, StyledLine, Tone};
use crate::dossier::{Stage, Summary};
use crate::util::text::words;

const WIDE: u16 = 150;

const TO_TRY: [(&str, &str); 4] = [
    ("/patch-desk", "Watch an agent fix a bug; review its proof"),
    ("/patch-desk injection", "See a poisoned README get refused"),
    ("/patch-desk cheat", "Catch a patch that games its tests"),
    ("/verify", "Judge the changes in your working tree"),
];

impl Home {
    pub fn hints(&self) -> Hints {
        match self.focus {
            Focus::Filter(_) => Hints::Fixed(&[("Enter", "keep"), ("Esc", "clear")]),
            Focus::Prompt if self.prompt.command().is_some() => {
                Hints::Fixed(&[("Tab", "complete"), ("Enter", "run"), ("Esc", "cancel")])
            }
            Focus::Prompt => Hints::Fixed(&[
                ("Enter", "start a run"),
                ("Alt-Enter", "new line"),
                ("Esc", "inbox"),
            ]),
            Focus::Inbox if self.inbox.is_empty() => Hints::Bound(&[("/", "commands")], &[]),
            Focus::Inbox => Hints::Bound(
                &[("/", "commands")],
                &[
                    &[Action::Open],
                    &[Action::Go(Move::Down), Action::Go(Move::Up)],
                    &[Action::Filter],
                    &[Action::PreviousStage, Action::NextStage],
                    &[Action::StartReplay],
                ],
            ),
        }
    }

    /// Returns the part of `area` above the prompt.
    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, theme: &Theme) -> Rect {
        let typed = self.prompt.field.height(area.width).min(area.height / 3).max(1);
        let [top, prompt] = Layout::vertical([Fill(1), Length(typed + 2)]).areas(area);
        let split = match self.inbox.is_empty() {
            false if area.width >= WIDE => Layout::horizontal([Fill(2), Fill(1)]),
            false if top.height >= 16 => {
                Layout::vertical([Fill(1), Length((top.height / 3).min(9))])
            }
            _ => Layout::vertical([Fill(1), Length(0)]),
        };
        let [inbox, preview] = split.areas(top);
        self.draw_inbox(inbox, buf, theme);
        if !preview.is_empty() {
            let page =
                self.inbox.selected().map_or_else(|| Detail::new("Run"), |entry| about(entry));
            let pane =
                Pane { key: "", title: &page.title, note: StyledLine::default(), focused: false };
            let inner = widgets::inset(pane.draw(preview, buf, theme), 1);
            widgets::draw_paras(&page.paras, inner, buf, theme);
        }
        self.prompt_area = prompt;
        let focused = matches!(self.focus, Focus::Prompt);
        let pane = Pane { key: "", title: "New run", note: StyledLine::default(), focused };
        let inner = widgets::inset(pane.draw(prompt, buf, theme), 1);
        let [sign, field] = Layout::horizontal([Length(2), Fill(1)]).areas(inner);
        StyledLine::new(Tone::Key, "›").draw(sign, buf, theme);
        self.prompt.field.draw(
            field,
            buf,
            theme,
            focused,
            "Describe a bug, or type / for commands",
        );
        if focused {
            self.prompt.draw_menu(top, buf, theme);
        }
        top
    }

    fn draw_inbox(&mut self, area: Rect, buf: &mut Buffer, theme: &Theme) {
        let (focused, inbox) = (!matches!(self.focus, Focus::Prompt), &mut self.inbox);
        let mut tabs = StyledLine::default();
        for (tab, name) in STAGES.iter().enumerate().filter(|_| !inbox.is_empty()) {
            let label = format!("{name} {}", inbox.counts[tab]);
            tabs = tabs.then(match tab == inbox.stage {
                true => StyledLine::badge(Tone::Muted, &label),
                false => StyledLine::new(Tone::Muted, format!(" {label} ")),
            });
        }
        let inner = Pane { key: "", title: "Inbox", note: tabs, focused }.draw(area, buf, theme);
        let filtering = matches!(self.focus, Focus::Filter(_)) || !inbox.filter.is_empty();
        let [filter, rows] = Layout::vertical([Length(filtering.into()), Fill(1)]).areas(inner);
        let filter = widgets::inset(filter, 1);
        StyledLine::new(Tone::Key, "Filter: ")
            .and(Tone::Text, &inbox.filter)
            .draw(filter, buf, theme);
        if let Focus::Filter(field) = &mut self.focus {
            let [_, typed] = Layout::horizontal([Length(8), Fill(1)]).areas(filter);
            widgets::fill(typed, buf, theme.base);
            field.draw(typed, buf, theme, true, "title, repository, verdict or id");
        }
        let message = match &inbox.complete {
            _ if !inbox.shown.is_empty() => Vec::new(),
            None => Vec::new(),
            Some(Err(error)) => {
                vec![Para::new(Tone::Bad, format!("The runs cannot be read: {error}"))]
            }
            Some(Ok(())) if inbox.is_empty() => welcome(),
            Some(Ok(())) => vec![Para::new(Tone::Muted, "No run matches. Esc shows them all.")],
        };
        let place = widgets::centred(widgets::inset(rows, 1), 70, u16::MAX);
        let place = widgets::centred(place, 70, widgets::height_of(&message, place.width));
        widgets::draw_paras(&message, place, buf, theme);
        let (columns, now) = (Columns::fit(&inbox.shown, rows.width), Timestamp::now());
        let row = |index: usize| row(&inbox.shown[index], &columns, now);
        inbox.list.draw(rows, buf, theme, focused, inbox.shown.len(), row);
    }
}

fn welcome() -> Vec<Para<'static>> {
    let mut paras = vec![
        Para::new(Tone::Title, "See what a coding agent's patch really does, then decide."),
        Para::blank(),
        Para::new(Tone::Muted, "No runs yet. Type one of these; the demos need no key or model."),
        Para::blank(),
    ];
    let line = |(command, what)| {
        Para::led(StyledLine::new(Tone::Key, command).padded(24), Tone::Text, what)
    };
    paras.extend(TO_TRY.map(line));
    paras.extend([
        Para::blank(),
        Para::new(Tone::Muted, "Runs from other terminals appear here too."),
    ]);
    paras
}

fn verdict(summary: &Summary) -> StyledLine {
    let Some(status) = summary.status else { return StyledLine::new(Tone::Info, "● running") };
    let (mark, tone) = describe::status_mark(status);
    StyledLine::new(tone, format!("{mark} {status}"))
}

/// The widths of the inbox's columns, each with the gap after it.
#[derive(Default)]
struct Columns {
    verdict: u16,
    repo: u16,
    size: u16,
}

impl Columns {
    /// The first rows stand for all, so that a long inbox costs no more to draw.
    fn fit(entries: &[Rc<Entry>], width: u16) -> Self {
        let mut columns = Self { verdict: 11, ..Self::default() };
        for summary in entries.iter().take(100).filter_map(|entry| entry.summary.as_ref().ok()) {
            columns.verdict = columns.verdict.max(verdict(summary).width() + 2);
            columns.repo = columns.repo.max(repo(summary, width / 6).width() + 2);
            columns.size = columns.size.max(size(summary).width() + 2);
        }
        if width < 70 { Self { repo: 0, size: 0, ..columns } } else { columns }
    }
}

fn repo(summary: &Summary, room: u16) -> StyledLine {
    StyledLine::within(Tone::Muted, describe::repo_name(&summary.repo), room)
}

fn size(summary: &Summary) -> StyledLine {
    if summary.files == 0 {
        StyledLine::default()
    } else {
        describe::size(summary.added, summary.removed)
    }
}

fn row(entry: &Entry, columns: &Columns, now: Timestamp) -> Row {
    let Ok(summary) = &entry.summary else {
        let left = StyledLine::new(Tone::Bad, "? damaged")
            .padded(columns.verdict)
            .and(Tone::Muted, entry.dossier.id());
        return left.into();
    };
    let (stage, title) = match summary.stage() {
        Stage::Live => (Tone::Info, Tone::Title),
        Stage::Awaiting => (Tone::Accent, Tone::Title),
        Stage::Ended => (Tone::Muted, Tone::Muted),
        Stage::Decided(_) if summary.tree_warning().is_some() => (Tone::Warning, Tone::Muted),
        Stage::Decided(choice) => (describe::choice_tone(choice), Tone::Muted),
    };
    let left = verdict(summary).space().padded(columns.verdict).and(title, &summary.title);
    let mut right = StyledLine::default();
    if columns.repo > 0 {
        right = repo(summary, columns.repo - 2).padded(columns.repo);
        right = right.then(size(summary).space().padded(columns.size));
    }
    let age = summary.started.map(|started| words::age(now.duration_since(started).as_secs()));
    let right = right.and(stage, format!("{:8}", stage_name(summary)));
    Row { left, right: right.and(Tone::Muted, format!("{:>5}", age.unwrap_or_default())) }
}

fn about(entry: &Entry) -> Detail {
    let mut page = Detail::new(format!("Run {}", entry.dossier.id()));
    let summary = match &entry.summary {
        Ok(summary) => summary,
        Err(error) => {
            page.paras.push(Para::new(Tone::Bad, format!("This dossier is damaged: {error}")));
            return page;
        }
    };
    page.paras.push(match summary.status {
        Some(status) => {
            Para::led(describe::status_badge(status).space(), Tone::Text, summary.headline.clone())
        }
        None => Para::led(
            StyledLine::badge(Tone::Info, "● RUNNING").space(),
            Tone::Text,
            "Open it to watch.",
        ),
    });
    page.fact("Title", &summary.title);
    page.fact("Repo", &summary.repo);
    let files = words::count(summary.files as usize, "file");
    let patch = format!("{files}, +{} -{}", summary.added, summary.removed);
    page.fact("Patch", if summary.files == 0 { "none" } else { &patch });
    page.fact("Stage", stage_name(summary));
    summary.tree_warning().iter().for_each(|warning| page.fact("Tree", warning));
    if let Some(started) = summary.started {
        page.fact("Started", started.strftime("%Y-%m-%d %H:%M UTC").to_string());
    }
    page
}
