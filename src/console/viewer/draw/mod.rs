//! Draws the rows that are on the screen, and no others.

mod code;
mod header;
mod line;
mod pen;
mod prose;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::{Clear, Widget};

use super::Viewer;
use super::highlight::Highlighter;
use super::model::{File, Layout, Row};
use super::scroll::Pos;
use super::search::Hit;
use crate::console::theme::Theme;
use crate::protocol::Side;
use pen::Pen;

/// All that goes into one line of the screen.
struct Painter<'a> {
    theme: &'a Theme,
    file: &'a File,
    layout: &'a Layout,
    highlighter: &'a mut Highlighter,
    part: usize,
    left: usize,
    /// The cursor's side, if this line is the cursor's or is selected.
    cursor: Option<Side>,
    selected: bool,
    focused: bool,
    current_hit: Option<Hit>,
}

impl Viewer {
    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, theme: &Theme, focused: bool) {
        let area = area.intersection(buf.area);
        if area.is_empty() {
            return;
        }
        Clear.render(area, buf);
        buf.set_style(area, theme.base);
        if self.files.is_empty() {
            return Pen::new(buf, area, theme.hidden).text(" No changes.", theme.muted);
        }
        if area != self.area {
            self.rearrange(|viewer| viewer.area = area);
        }
        self.search_on();
        if self.left > 0 {
            self.left = self.left.min(self.furthest_left());
        }
        let mut screen = self.screen();
        let files = self.top.file..screen[screen.len() - 1].file + 1;
        if area.height > 1 {
            screen[0] = Pos::at(self.top.file, 0);
        }
        for (pos, row) in screen.into_iter().zip(area.rows()) {
            self.draw_line(pos, &mut Pen::new(buf, row, theme.hidden), theme, focused);
        }
        self.highlighter.request();
        self.files.trim(files);
    }

    fn draw_line(&mut self, pos: Pos, pen: &mut Pen<'_>, theme: &Theme, focused: bool) {
        let layout = self.layout(pos.file);
        let (first, last) = self.selected_rows();
        let selected =
            self.selection.is_some() && (first..=last).contains(&Pos::at(pos.file, pos.row));
        let current = self.search.as_ref().and_then(|search| search.current);
        let mut painter = Painter {
            theme,
            file: &self.files[pos.file],
            layout: &layout,
            highlighter: &mut self.highlighter,
            part: pos.part,
            left: self.left,
            cursor: (selected || pos == self.cursor).then_some(self.side),
            selected,
            focused,
            current_hit: current.filter(|(file, _)| *file == pos.file).map(|(_, hit)| hit),
        };
        match layout.row(pos.row) {
            Row::Header => painter.header(pen),
            Row::Gap { start, end } => painter.gap(pen, start..end),
            Row::Line(line) => return painter.line(pen, line),
            Row::Unended(line) => painter.unended(pen, line),
            Row::Note { note, line } => return painter.note(pen, &layout.notes[note], line),
            Row::Blank => {}
        }
        if pos == self.cursor {
            painter.cursor_bar(pen);
        }
    }
}

impl Painter<'_> {
    fn cursor_bar(&self, pen: &mut Pen<'_>) {
        pen.x = 0;
        pen.put("▌", 1, if self.focused { self.theme.accent } else { self.theme.muted });
    }
}
