//! The prompt is a field in which a command can be typed, with a menu that completes it.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::commands::{self, Suggestion, UiCommand, Vocabulary};
use super::theme::Theme;
use super::widgets::{self, Field, List, Row, StyledLine, Tone};

const MENU_ROWS: u16 = 14;

pub struct Prompt {
    pub field: Field,
    /// What a command starts with in this field.
    sigil: &'static str,
    menu: Vec<Suggestion>,
    /// The suggestion that the field holds.
    taken: Option<usize>,
}

impl Prompt {
    pub fn new(field: Field, sigil: &'static str, vocabulary: &Vocabulary) -> Self {
        let mut prompt = Self { field, sigil, menu: Vec::new(), taken: None };
        prompt.suggest(vocabulary);
        prompt
    }

    /// The text after the sigil, if the field holds a command.
    pub fn command(&self) -> Option<String> {
        self.field.text().trim_start().strip_prefix(self.sigil).map(str::to_owned)
    }

    /// The command that the field holds, which is then emptied. Several words that are not
    /// understood stay, since they may be prose that begins with a path.
    pub fn take_order(&mut self) -> Option<Result<UiCommand, String>> {
        let line = self.command()?;
        // A `/` after `:` is a habit from the other prompts.
        let order = commands::parse(
            line.strip_prefix('/').filter(|_| self.sigil.is_empty()).unwrap_or(&line),
        );
        if order.is_ok() || line.split_whitespace().nth(1).is_none() {
            self.field.set("");
            (self.menu, self.taken) = Default::default();
        }
        Some(order)
    }

    pub fn has_menu(&self) -> bool {
        !self.menu.is_empty()
    }

    pub fn key(&mut self, key: KeyEvent, vocabulary: &Vocabulary) {
        let count = self.menu.len();
        let next = match key.code {
            KeyCode::Tab | KeyCode::Down if count > 0 => {
                self.taken.map_or(0, |at| (at + 1) % count)
            }
            KeyCode::BackTab | KeyCode::Up if count > 0 => {
                (self.taken.unwrap_or(0) + count - 1) % count
            }
            _ => {
                self.field.key(key);
                return self.suggest(vocabulary);
            }
        };
        self.field.set(&format!("{}{}", self.sigil, self.menu[next].line));
        self.taken = Some(next);
        if count == 1 {
            self.suggest(vocabulary);
        }
    }

    pub fn set(&mut self, text: &str, vocabulary: &Vocabulary) {
        self.field.set(text);
        self.suggest(vocabulary);
    }

    pub fn paste(&mut self, text: &str, vocabulary: &Vocabulary) {
        self.field.paste(text);
        self.suggest(vocabulary);
    }

    fn suggest(&mut self, vocabulary: &Vocabulary) {
        self.taken = None;
        self.menu = self
            .command()
            .map(|command| commands::suggest(&command, vocabulary))
            .unwrap_or_default();
    }

    /// Draws the menu at the foot of `above`.
    pub fn draw_menu(&self, above: Rect, buf: &mut Buffer, theme: &Theme) {
        if self.menu.is_empty() {
            return;
        }
        let height = (widgets::cells(self.menu.len()).min(MENU_ROWS) + 2).min(above.height);
        let area = Rect::new(above.x, above.bottom() - height, above.width.min(110), height);
        let inner = widgets::dialog(area, buf, theme, &StyledLine::default(), Tone::Border);
        let width = self.menu.iter().map(|suggestion| suggestion.shown.len()).max().unwrap_or(0);
        let mut list = List::default();
        list.select(self.taken.unwrap_or(0));
        list.draw(inner, buf, theme, self.taken.is_some(), self.menu.len(), |index| {
            let Suggestion { shown, help, .. } = &self.menu[index];
            Row::from(
                StyledLine::new(Tone::Accent, format!("{shown:width$}  ")).and(Tone::Muted, help),
            )
        });
    }
}
