//! The home screen shows the inbox of runs, and a prompt for a bug report or a command.

mod inbox;

use std::rc::Rc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};

use self::inbox::{Entry, Inbox, STAGES, stage_name};
use super::Launch;
use super::commands::{UiCommand, Vocabulary};
use super::describe::{self, Detail};
use super::hints::Hints;
use super::keys::Action;
use super::prompt::Prompt;
use super::request::{Notice, Request};
use super::sender::UiSender;
use super::term::Mouse;
use super::theme::Theme;
use super::viewer::Move;
use super::watch::Watch;
use super::widgets::{self, Field, Pane, Para, Row, StyledLine, Tone};
use crate::dossier::{Dossier, Stage, Store, Summary};
use crate::util::text::words;

pub use inbox::Listing;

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
        self.scan.get_or_insert_with(|| inbox::start_scan(store, sender));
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

const WIDE: u16 = 150;

const TO_TRY: [(&str, &str); 4] = [
    ("/patch-desk", "Watch an agent fix a bug; review the patch"),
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
