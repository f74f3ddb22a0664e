//! Draws the gaps and the notes between the lines of code.

use std::ops::Range;

use ratatui::style::Style;

use super::{Painter, Pen};
use crate::console::viewer::glyph;
use crate::console::viewer::model::{Kind, Line, Note};
use crate::protocol::{ProofMark, Side};
use crate::util::text::words::count;

impl Painter<'_> {
    pub(super) fn gap(&self, pen: &mut Pen<'_>, hidden: Range<usize>) {
        let theme = self.theme;
        self.tint_if_cursor(pen);
        pen.x = 1;
        pen.rule("┈", self.layout.gutter() - 1, theme.border);
        let lines = format!(" {} ", count(hidden.len(), "unchanged line"));
        let end = pen.width().saturating_sub(lines.len() + 3);
        if let Some(function) = self.enclosing(hidden.end).filter(|_| end > pen.x + 8) {
            let room = end - pen.x - 3;
            let over = glyph::glyphs(function).find(|glyph| glyph.column + glyph.width > room);
            pen.x += 1;
            match over {
                Some(over) => {
                    pen.text(&format!("{}…", &function[..over.bytes.start]), theme.hunk_header)
                }
                None => pen.text(function, theme.hunk_header),
            }
            pen.x += 1;
        }
        pen.rule("┈", end, theme.border);
        pen.text(&lines, theme.muted);
        pen.rule("┈", pen.width() - 1, theme.border);
    }

    /// The function around the hunk that starts at `pair`.
    fn enclosing(&self, pair: usize) -> Option<&str> {
        let doc = &self.layout.doc;
        let change = doc.run_from(pair).map(|run| run.start).filter(|start| start - pair <= 3);
        let pair = change.unwrap_or(pair);
        let line = |side| Some((side, doc.pairs.get(pair)?.line(side)?));
        let (side, line) = line(Side::New).or_else(|| line(Side::Old))?;
        doc.source(side).enclosing(line)
    }

    pub(super) fn unended(&self, pen: &mut Pen<'_>, line: Line) {
        let layout = self.layout;
        let panes = if layout.split { &[Side::Old, Side::New][..] } else { &[Side::Old] };
        for (index, side) in panes.iter().enumerate() {
            if !layout.split || line.covers(*side) {
                let mut pen = pen.part(index * (layout.pane_width() + 1), layout.pane_width());
                pen.x = layout.gutter() - 2;
                pen.text("\\ No newline at end of file", self.theme.muted.italic());
            }
        }
        self.divider(pen);
    }

    pub(super) fn note(&self, pen: &mut Pen<'_>, note: &Note, line: usize) {
        let theme = self.theme;
        let (sign, tone) = match &note.kind {
            Kind::Fact => (" ", theme.info),
            Kind::Error => ("✗", theme.bad),
            Kind::Finding { allowed: false } => ("▲", theme.warning),
            Kind::Finding { allowed: true } => ("△", theme.muted),
            Kind::Citation { matched } => self.citation_mark(*matched),
            Kind::Proof(mark) => ("╰", self.proof_mark(mark).1),
            Kind::Comment(_) => ("»", theme.accent),
        };
        self.divider(pen);
        let layout = self.layout;
        let mut pane = match note.at {
            Some((_, Side::New)) if layout.split => pen.part(layout.pane_width() + 1, usize::MAX),
            _ => pen.part(0, layout.pane_width()),
        };
        self.tint_if_cursor(&mut pane);
        if self.cursor.is_some() {
            self.cursor_bar(&mut pane);
        }
        if line == 0 && matches!(note.kind, Kind::Citation { .. }) {
            pane.part(layout.note_indent() - 1, 1)
                .text(if note.at.is_some() { "╰" } else { sign }, tone);
        }
        let mut pen = pane.part(layout.note_indent(), usize::MAX);
        let boxed = matches!(note.kind, Kind::Error | Kind::Finding { .. } | Kind::Comment(_));
        let text = note.lines[line].as_str();
        if boxed {
            pen.fill(theme.note);
            pen.text("▎", tone);
            pen.text(if line == 0 { sign } else { " " }, tone);
        } else if line == 0 && matches!(note.kind, Kind::Proof(_)) {
            pen.text(sign, tone);
        }
        pen.x = 3;
        let titled = if line == 0 { text.floor_char_boundary(note.title.len()) } else { 0 };
        pen.text(&text[..titled], if boxed { tone.bold() } else { tone });
        pen.text(&text[titled..], if boxed { Style::new() } else { theme.muted });
    }

    pub(super) fn proof_mark(&self, mark: &ProofMark) -> (&'static str, Style) {
        match mark {
            ProofMark::Pinned { .. } => ("●", self.theme.good),
            ProofMark::NeededToBuild => ("◆", self.theme.info),
            ProofMark::Unproven => ("○", self.theme.warning),
            ProofMark::CommentOnly => ("·", self.theme.muted),
            ProofMark::NotTried => ("?", self.theme.muted),
        }
    }

    pub(super) fn citation_mark(&self, matched: bool) -> (&'static str, Style) {
        if matched { ("✓", self.theme.info) } else { ("✗", self.theme.bad) }
    }

    fn tint_if_cursor(&self, pen: &mut Pen<'_>) {
        if self.cursor.is_some() && self.focused && !self.selected {
            pen.fill(self.theme.cursor_line);
        }
    }
}
