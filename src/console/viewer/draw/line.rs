//! Draws a row of code, with its one or two panes and their gutters.

use ratatui::style::Style;

use super::{Painter, Pen};
use crate::console::viewer::model::Line;
use crate::protocol::Side;

impl Painter<'_> {
    pub(super) fn line(&mut self, pen: &mut Pen<'_>, line: Line) {
        let (layout, pair) = (self.layout, line.pair);
        if !layout.split {
            return self.pane(pen, pair, line.only.unwrap_or(Side::New), self.cursor.is_some());
        }
        let changed = layout.doc.pairs[pair].changed;
        let follows_text = changed && !self.selected;
        let cursor = self
            .cursor
            .map(|side| if follows_text { layout.doc.side_for(pair, side) } else { side });
        let width = layout.pane_width();
        self.pane(&mut pen.part(0, width), pair, Side::Old, cursor == Some(Side::Old));
        self.pane(&mut pen.part(width + 1, usize::MAX), pair, Side::New, cursor == Some(Side::New));
        self.divider(pen);
    }

    pub(super) fn divider(&self, pen: &mut Pen<'_>) {
        if self.layout.split {
            pen.x = self.layout.pane_width();
            pen.put("│", 1, self.theme.border);
        }
    }

    fn pane(&mut self, pen: &mut Pen<'_>, index: usize, side: Side, cursor: bool) {
        let (theme, layout) = (self.theme, self.layout);
        let pair = layout.doc.pairs[index];
        let Some(line) = pair.line(side) else {
            if cursor {
                self.cursor_bar(pen);
            }
            return;
        };
        let (ground, gutter, sign, tone) = match side {
            _ if !pair.changed => (Style::new(), theme.line_number, " ", Style::new()),
            Side::Old => (theme.removed_line, theme.removed_number, "-", theme.removed),
            Side::New => (theme.added_line, theme.added_number, "+", theme.added),
        };
        let lit = cursor && self.focused;
        pen.fill(if lit && !pair.changed { theme.cursor_line } else { ground });
        let goes_on = self.part <= layout.part_at(index, side, usize::MAX);
        pen.put(" ", 1, gutter);
        let own = [side];
        for &column in if layout.split { &own } else { layout.numbered } {
            let number = match pair.line(column) {
                Some(line) if self.part == 0 && (column == side || !pair.changed) => {
                    (line + 1).to_string()
                }
                Some(_) if goes_on && column == side => "↳".to_owned(),
                _ => String::new(),
            };
            pen.text(
                &format!("{number:>0$} ", layout.digits),
                if lit { theme.selection } else { gutter },
            );
        }
        let numbers = pen.x;
        let (mark, style) =
            self.cited(line + 1).filter(|_| side == Side::New).unwrap_or((" ", tone));
        pen.put(mark, 1, style);
        let proof = layout.proof(index).filter(|_| pair.changed);
        let (mark, style) = proof.map_or((" ", tone), |mark| self.proof_mark(mark));
        pen.put(mark, 1, style);
        pen.put(sign, 1, tone);
        if cursor {
            self.cursor_bar(pen);
        }
        if cursor && self.selected {
            pen.part(1, numbers - 1).fill(theme.selection);
            // Where the selection is a tint it covers the text too. Reversed text would hide marks.
            pen.fill(Style { bg: theme.selection.bg, ..Style::new() });
        }
        self.code(&mut pen.part(layout.gutter() - 1, usize::MAX), index, side, ground);
    }

    /// The mark of the citations that cover a new line. One that fails outweighs the others.
    fn cited(&self, line: usize) -> Option<(&'static str, Style)> {
        let line = u32::try_from(line).ok()?;
        let checks = self.file.evidence.citations.iter();
        let covering =
            checks.filter(|cited| (cited.citation.start..=cited.citation.end).contains(&line));
        Some(self.citation_mark(covering.map(|check| check.matched).min()?))
    }
}
