//! Draws the text of a line: only the columns that are in sight, but every byte among them.

use std::ops::Range;

use ratatui::style::Style;

use super::{Painter, Pen};
use crate::console::viewer::glyph::{Glyph, GlyphKind};
use crate::console::viewer::highlight::Spans;
use crate::console::viewer::model::{Shape, Spot};
use crate::console::viewer::search::Hit;
use crate::protocol::Side;
use crate::util::text::marker;

/// A changed run of spaces up to this long is drawn as dots. Testing a longer one would cost too much.
const LONGEST_DOTTED: usize = 256;

/// One line, with all that decides its styles.
struct Code<'a> {
    text: &'a str,
    shape: &'a Shape,
    spot: Spot,
    spans: Spans,
    /// The style of its changed words.
    word: Style,
}

/// Writes text by its column in the line, and leaves out what falls outside `columns`.
struct Window<'a> {
    pen: Pen<'a>,
    columns: Range<usize>,
}

impl Window<'_> {
    /// Writes characters that are each one column wide.
    fn narrow(&mut self, column: usize, text: &str, style: Style) {
        for (column, c) in (column..).zip(text.chars()) {
            self.glyph(column, c.encode_utf8(&mut [0; 4]), 1, style);
        }
    }

    fn glyph(&mut self, column: usize, symbol: &str, width: usize, style: Style) {
        if self.columns.contains(&column) {
            self.pen.x = column - self.columns.start;
            self.pen.put(symbol, width, style);
        }
    }
}

impl Painter<'_> {
    /// `pen` starts one column before the text. `ground` is the style of the line as a whole.
    pub(super) fn code(&mut self, pen: &mut Pen<'_>, pair: usize, side: Side, ground: Style) {
        let (theme, layout, doc) = (self.theme, self.layout, &self.layout.doc);
        let (shape, spot) = (doc.shape(pair, side), doc.spot(pair, side));
        let line = doc.pairs[pair].line(spot.side).filter(|_| ground.fg.is_none());
        let spans = line.and_then(|line| self.highlighter.spans(doc.source(spot.side), line));
        let code = Code {
            text: doc.text(pair, side),
            shape: &shape,
            spot,
            spans: spans.unwrap_or_default(),
            word: if side == Side::Old { theme.removed_word } else { theme.added_word },
        };
        let (width, columns) =
            (layout.text_width(), layout.window(pair, side, self.part, self.left));
        let hint = self.hint(pair, side, &columns);
        // When wrapping, a wide glyph at the end may use the column that is kept for the edge mark.
        let room = if layout.wrap { width + 1 } else { width - hint.len() };
        let mut window = Window { pen: pen.part(1, room), columns: columns.clone() };
        let mut drawn_to = 0;
        for glyph in shape.columns.within(code.text, columns.clone()) {
            drawn_to = glyph.bytes.end;
            self.glyph(&mut window, &code, &glyph);
        }
        let ending = if shape.ending_changed { code.word } else { theme.whitespace };
        window.narrow(shape.columns.width, shape.ending, ending);
        let label_column = shape.columns.width + shape.ending.chars().count();
        window.narrow(label_column, &shape.label, theme.warning.italic());
        if !layout.wrap && self.left > 0 && shape.width() > 0 {
            pen.put("‹", 1, theme.accent);
        }
        if !layout.wrap && shape.width() > columns.end {
            let more = shape.words.last().is_some_and(|word| word.end > drawn_to);
            let style = if more || !shape.label.is_empty() { code.word } else { theme.accent };
            pen.x = 1 + room;
            pen.text(&hint, theme.badge_muted);
            pen.put("›", 1, style.bold());
        }
    }

    fn glyph(&self, window: &mut Window<'_>, code: &Code<'_>, glyph: &Glyph) {
        let (theme, Range { start, end }) = (self.theme, glyph.bytes.clone());
        let (words, hits) = (&code.shape.words, self.file.hits.as_deref().unwrap_or_default());
        let word = words.get(words.partition_point(|word| word.end <= start));
        let word = word.filter(|word| word.start < end);
        let hit = hits.get(hits.partition_point(|hit| (hit.spot, hit.end) <= (code.spot, start)));
        let hit = hit.filter(|hit| hit.spot == code.spot && hit.start < end);
        let found = hit.map(|hit| self.hit_style(hit));
        let marked = found.or(word.map(|_| code.word));
        let blank = marked.unwrap_or(theme.whitespace);
        let only_spaces = |word: &Range<usize>| {
            word.len() <= LONGEST_DOTTED && code.text[word.clone()].bytes().all(|byte| byte == b' ')
        };
        match (glyph.kind, &code.text[start..end]) {
            (GlyphKind::Hidden(c), _) => {
                window.narrow(glyph.column, &marker(c), found.unwrap_or(theme.hidden))
            }
            (GlyphKind::Tab, _) => {
                window.narrow(glyph.column, &format!("{:1$}", "→", glyph.width), blank)
            }
            (GlyphKind::Text, " ")
                if start >= code.shape.trailing || word.is_some_and(only_spaces) =>
            {
                window.narrow(glyph.column, "·", blank);
            }
            (GlyphKind::Text, symbol) => {
                let span = code.spans.get(code.spans.partition_point(|span| span.0 <= start));
                let syntax = span.and_then(|span| span.1).map(|role| theme.syntax(role));
                let style = syntax.unwrap_or_default().patch(marked.unwrap_or_default());
                window.glyph(glyph.column, symbol, glyph.width, style);
            }
        }
    }

    fn hit_style(&self, hit: &Hit) -> Style {
        if self.current_hit == Some(*hit) { self.theme.found_current } else { self.theme.found }
    }

    /// Says where a very long line changed, if nothing that changed is in sight.
    fn hint(&self, pair: usize, side: Side, columns: &Range<usize>) -> String {
        let layout = self.layout;
        let far =
            layout.far_change(pair, side, 0).filter(|far| !layout.wrap && *far >= columns.end);
        let hint = far.map(|column| format!(" change at column {} ", column + 1));
        hint.filter(|hint| hint.len() * 3 <= columns.len() * 2).unwrap_or_default()
    }
}
