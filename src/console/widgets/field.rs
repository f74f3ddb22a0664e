//! A field is a place to type.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use ratatui::widgets::Widget;
use ratatui_textarea::{TextArea, WrapMode};

use super::{StyledLine, Tone, cells};
use crate::console::theme::Theme;
use crate::util::text::{self, JOINERS};

pub struct Field {
    area: Box<TextArea<'static>>,
    many_lines: bool,
}

impl Field {
    /// One line, which scrolls sideways.
    pub fn line() -> Self {
        let mut area = Box::<TextArea<'_>>::default();
        area.set_cursor_line_style(Style::new());
        Self { area, many_lines: false }
    }

    /// Any number of lines, which wrap.
    pub fn block(text: &str) -> Self {
        let mut field = Self { many_lines: true, ..Self::line() };
        field.area.set_wrap_mode(WrapMode::WordOrGlyph);
        field.paste(text);
        field
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    pub fn set(&mut self, text: &str) {
        self.area.clear();
        self.paste(text);
    }

    pub fn paste(&mut self, text: &str) {
        let text = text::visible_writing(text);
        match self.many_lines {
            true => self.area.insert_str(text),
            false => self.area.insert_str(text.trim_end_matches('\n').replace(['\n', '\t'], " ")),
        };
    }

    /// Enter makes a new line or a space here: a field that submits on Enter takes that key first.
    pub fn key(&mut self, key: KeyEvent) {
        match (key.code, key.modifiers) {
            (KeyCode::Enter, _) => self.paste(if self.many_lines { "\n" } else { " " }),
            (KeyCode::Char('u'), KeyModifiers::CONTROL) => _ = self.area.delete_line_by_head(),
            (KeyCode::Char(c), KeyModifiers::NONE) => self.paste(c.encode_utf8(&mut [0; 4])),
            (KeyCode::Tab | KeyCode::BackTab, _) => {}
            _ => _ = self.area.input(key),
        }
    }

    /// About how many rows the text takes.
    pub fn height(&self, width: u16) -> u16 {
        let width = usize::from(width.saturating_sub(8).max(1));
        cells(self.area.lines().iter().map(|line| line.len() / width + 1).sum())
    }

    /// `hint` shows while the field is empty.
    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, theme: &Theme, focused: bool, hint: &str) {
        if area.is_empty() {
            return;
        }
        let cursor = if focused { Modifier::REVERSED } else { Modifier::empty() };
        self.area.set_style(theme.text);
        self.area.set_cursor_style(theme.text.add_modifier(cursor));
        self.area.as_ref().render(area, buf);
        // Terminals disagree on the width of a joined sequence, so only its start is drawn.
        for at in area.positions() {
            if let Some((start, _)) = buf[at].symbol().split_once(JOINERS) {
                let start = if start.is_empty() { " " } else { start }.to_owned();
                buf[at].set_symbol(&start);
            }
        }
        if self.is_empty() {
            let after = u16::from(focused);
            let area = Rect { x: area.x + after, width: area.width - after, ..area };
            StyledLine::new(Tone::Muted, hint).draw(area, buf, theme);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::console::theme::Depth;

    #[test]
    fn joiners_are_kept_in_the_text_and_never_drawn() {
        let words = "می\u{200c}شود 👩\u{200d}💻";
        let mut field = Field::block(&format!("{words}\u{202e}"));
        assert_eq!(field.text(), format!("{words}<U+202E>"));

        let theme = Theme::load("dark", "/nonexistent".as_ref(), Depth::True).unwrap();
        let mut buf = Buffer::empty(Rect::new(0, 0, 30, 1));
        field.draw(buf.area, &mut buf, &theme, true, "");
        let drawn: String = buf.content.iter().map(|cell| cell.symbol()).collect();
        assert!(drawn.starts_with("میشود 👩") && !drawn.contains(JOINERS), "{drawn}");
    }
}
