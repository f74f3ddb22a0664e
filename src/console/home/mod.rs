//! The home screen shows the inbox of runs, and a prompt for a bug report or a command.

mod inbox;
mod rows;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};

use self::inbox::{Inbox, STAGES, Shown};
use self::rows::{Columns, about, row};
use super::Launch;
use super::commands::{self, UiCommand, Vocabulary};
use super::context::AppContext;
use super::describe::Detail;
use super::hints::Hints;
use super::keys::Action;
use super::prompt::Prompt;
use super::request::{Notice, Request};
use super::rounds;
use super::term::Mouse;
use super::theme::Theme;
use super::viewer::Move;
use super::watch::Watch;
use super::widgets::{self, Field, Pane, Para, StyledLine, Tone};
use crate::dossier::Dossier;

pub use inbox::Listing;

/// What `--kind` takes, with the likeliest first.
const KINDS: [&str; 10] = [
    "fix",
    "feature",
    "refactor",
    "any",
    "tests",
    "docs",
    "format",
    "dependencies",
    "harness",
    "version",
];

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
    repository: Option<Watch>,
    /// The report that was last offered as a command. Typed again, it is a report.
    offered: String,
    /// The place in [`KINDS`] of what the agent is to be asked for.
    kind: usize,
}

impl Home {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        let prompt = Prompt::new(Field::block(""), "/", vocabulary);
        let (inbox, prompt_area) = Default::default();
        Self {
            inbox,
            prompt,
            focus: Focus::Inbox,
            prompt_area,
            scan: None,
            repository: None,
            offered: String::new(),
            kind: 0,
        }
    }

    pub fn show(&mut self, context: &AppContext) {
        self.scan.get_or_insert_with(|| inbox::start_scan(&context.store, &context.sender));
        self.repository = Some(rounds::follow_repository(context));
    }

    /// The repository is not looked through while another screen is open.
    pub fn hide(&mut self) {
        self.repository = None;
    }

    /// Returns whether to ring.
    pub fn update(&mut self, listings: Vec<Listing>) -> bool {
        // A run from another terminal may have judged what was new.
        for listing in listings.iter().filter(|_| self.inbox.complete.is_some()) {
            if let (Listing::Row(dossier, _), Some(watch)) = (listing, &self.repository) {
                watch.look_at(dossier.dir().to_owned());
            }
        }
        self.inbox.update(listings)
    }

    pub fn reread(&self, dossier: &Dossier) {
        self.scan.iter().for_each(|scan| scan.look_at(dossier.dir().to_owned()));
    }

    pub fn selected(&self) -> Option<&Dossier> {
        self.inbox.selected()?.entry().map(|entry| &entry.dossier)
    }

    pub fn filter(&mut self, words: &str) {
        self.inbox.narrow(self.inbox.stage, words);
    }

    pub fn is_typing(&self) -> bool {
        !matches!(self.focus, Focus::Inbox)
    }

    /// Whether `key` begins a report or a command, given the action that it is bound to.
    pub fn starts_typing(&self, key: KeyEvent, action: Option<Action>) -> bool {
        let idle = action.is_none()
            || (self.inbox.shown.len() <= 1
                && !self.inbox.has_runs()
                && matches!(action, Some(Action::Go(_))));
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
            KeyCode::Char('t') if key.modifiers == KeyModifiers::CONTROL => {
                self.kind = (self.kind + 1) % KINDS.len()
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
            None if commands::looks_like_command(&report) && report != self.offered => {
                self.prompt.set(&format!("/{report}"), vocabulary);
                let offer = format!(
                    "Did you mean /{report}? Enter runs that. For a bug report, take the slash away."
                );
                self.offered = report;
                Notice::info(offer).into()
            }
            None => {
                self.prompt.set("", vocabulary);
                Request::UiCommand(UiCommand::Launch(Launch::Run {
                    report,
                    kind: Some(KINDS[self.kind]),
                }))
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
            Action::Open => {
                return Some(match self.inbox.selected()? {
                    Shown::Line(entry, _) | Shown::Round(entry) => {
                        Request::RunScreen(entry.dossier.clone())
                    }
                    Shown::Unreviewed(work, _) => Request::UiCommand(UiCommand::Launch(
                        Launch::Unreviewed(Box::new((**work).clone())),
                    )),
                });
            }
            Action::Rounds => self.inbox.toggle_rounds()?,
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
                ("Ctrl-t", "kind of work"),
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
                    &[Action::Rounds],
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
        let split = match !self.inbox.has_runs() {
            false if area.width >= WIDE => Layout::horizontal([Fill(2), Fill(1)]),
            false if top.height >= 16 => {
                Layout::vertical([Fill(1), Length((top.height / 3).min(9))])
            }
            _ => Layout::vertical([Fill(1), Length(0)]),
        };
        let [inbox, preview] = split.areas(top);
        self.draw_inbox(inbox, buf, theme);
        if !preview.is_empty() {
            let page = self.inbox.selected().map_or_else(|| Detail::new("Run"), about);
            let pane =
                Pane { key: "", title: &page.title, note: StyledLine::default(), focused: false };
            let inner = widgets::inset(pane.draw(preview, buf, theme), 1);
            widgets::draw_paras(&page.paras, inner, buf, theme);
        }
        self.prompt_area = prompt;
        let focused = matches!(self.focus, Focus::Prompt);
        let is_report = focused && self.prompt.command().is_none();
        let kinds = KINDS
            .iter()
            .enumerate()
            .filter(|(at, _)| is_report && (area.width >= WIDE || *at < 4 || *at == self.kind));
        let note = kinds.fold(StyledLine::default(), |note, (at, kind)| match at == self.kind {
            true => note.then(StyledLine::badge(Tone::Info, kind)),
            false => note.and(Tone::Muted, format!(" {kind} ")),
        });
        let pane = Pane { key: "", title: "New run", note, focused };
        let inner = widgets::inset(pane.draw(prompt, buf, theme), 1);
        let [sign, field] = Layout::horizontal([Length(2), Fill(1)]).areas(inner);
        StyledLine::new(Tone::Key, "›").draw(sign, buf, theme);
        self.prompt.field.draw(
            field,
            buf,
            theme,
            focused,
            if self.kind == 0 {
                "Describe a bug, or type / for commands"
            } else {
                "Describe the task"
            },
        );
        if focused {
            self.prompt.draw_menu(top, buf, theme);
        }
        top
    }

    fn draw_inbox(&mut self, area: Rect, buf: &mut Buffer, theme: &Theme) {
        let (focused, inbox) = (!matches!(self.focus, Focus::Prompt), &mut self.inbox);
        let mut tabs = StyledLine::default();
        for (tab, name) in STAGES.iter().enumerate().filter(|_| inbox.has_runs()) {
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
            field.draw(typed, buf, theme, true, "branch, author, message, title, verdict or id");
        }
        let message = match &inbox.complete {
            Some(Ok(())) if !inbox.has_runs() => welcome(),
            _ if !inbox.shown.is_empty() => Vec::new(),
            None => Vec::new(),
            Some(Err(error)) => {
                vec![Para::new(Tone::Bad, format!("The runs cannot be read: {error}"))]
            }

            Some(Ok(())) => vec![Para::new(Tone::Muted, "No run matches. Esc shows them all.")],
        };
        let listed = if message.is_empty() {
            rows.height
        } else {
            widgets::cells(inbox.shown.len()).min(rows.height / 2)
        };
        let [rows, below] = Layout::vertical([Length(listed), Fill(1)]).areas(rows);
        let place = widgets::centred(widgets::inset(below, 1), 70, u16::MAX);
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
