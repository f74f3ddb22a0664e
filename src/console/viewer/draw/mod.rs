//! Draws the rows that are on the screen, and no others.

mod marks;

use std::num::NonZeroU16;
use std::ops::Range;

use ratatui::buffer::{Buffer, CellDiffOption};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::{Clear, Widget};

use super::Viewer;
use super::glyph::{self, Glyph, GlyphKind, glyphs};
use super::highlight::{Highlighter, Spans};
use super::model::{File, Kind, Layout, Line, Note, Row, Shape, Spot, mutant_rows};
use super::moves::Pos;
use super::search::Hit;
use crate::change::diff::Change;
use crate::console::test_names::TestNames;
use crate::console::theme::Theme;
use crate::protocol::Side;
use crate::review::Reviewed;
use crate::util::text::marker;
use crate::util::text::words::count;

/// All that goes into one line of the screen.
struct Painter<'a> {
    theme: &'a Theme,
    file: &'a File,
    layout: &'a Layout,
    highlighter: &'a mut Highlighter,
    test_names: &'a TestNames,
    /// The test that was last named beside a line above, in this hunk.
    named: &'a mut Option<String>,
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
        self.resize(area);
        if std::mem::take(&mut self.has_jumped) {
            self.show_notes();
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
        let mut named = None;
        for (pos, row) in screen.into_iter().zip(area.rows()) {
            self.draw_line(pos, &mut Pen::new(buf, row, theme.hidden), theme, focused, &mut named);
            self.record_seen(pos);
        }
        self.highlighter.request();
        self.files.trim(files);
    }

    fn draw_line(
        &mut self,
        pos: Pos,
        pen: &mut Pen<'_>,
        theme: &Theme,
        focused: bool,
        named: &mut Option<String>,
    ) {
        let layout = self.layout(pos.file);
        if matches!(layout.row(pos.row), Row::Header | Row::Gap { .. }) {
            *named = None;
        }
        let (first, last) = self.selected_rows();
        let selected =
            self.selection.is_some() && (first..=last).contains(&Pos::at(pos.file, pos.row));
        let current = self.search.as_ref().and_then(|search| search.current);
        let mut painter = Painter {
            theme,
            file: &self.files[pos.file],
            layout: &layout,
            highlighter: &mut self.highlighter,
            test_names: &self.test_names,
            named,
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

/// Something said about a file after its path. When room is short, the lowest rank goes first.
struct Tag {
    rank: u8,
    text: String,
    style: Style,
}

/// A tag of this rank or higher is worth more than the start of a long path.
const VITAL: u8 = 5;
/// The end of the path that even a vital tag may not take.
const LEAST_PATH: usize = 16;

impl Painter<'_> {
    fn header(&self, pen: &mut Pen<'_>) {
        let (theme, path) = (self.theme, self.file.change.path.as_str());
        pen.fill(theme.file_header);
        let (mut badges, mut facts) = (self.badges(), self.facts());
        let path_width = glyph::width(path);
        let width =
            |tags: &[Tag]| tags.iter().map(|tag| glyph::width(&tag.text) + 1).sum::<usize>();
        let room = loop {
            let room = pen.width().saturating_sub(4 + width(&badges) + width(&facts));
            match badges.iter().chain(&facts).map(|tag| tag.rank).min() {
                Some(rank) if room < path_width && (rank < VITAL || room < LEAST_PATH) => {
                    badges.retain(|tag| tag.rank != rank);
                    facts.retain(|tag| tag.rank != rank);
                }
                _ => break room,
            }
        };
        pen.text(if self.file.folded { " ▸ " } else { " ▾ " }, theme.muted);
        let cut = if path_width > room { path_width + 1 - room } else { 0 };
        let start = glyphs(path)
            .find(|glyph| glyph.column >= cut)
            .map_or(path.len(), |glyph| glyph.bytes.start);
        let (folder, name) =
            path[start..].split_at(path[start..].rfind('/').map_or(0, |at| at + 1));
        pen.text(if cut > 0 { "…" } else { "" }, theme.muted);
        pen.text(folder, Style::new());
        pen.text(name, theme.title);
        for tag in &badges {
            pen.x += 1;
            pen.text(&tag.text, tag.style);
        }
        pen.x = pen.width().saturating_sub(width(&facts));
        for tag in &facts {
            pen.text(&tag.text, tag.style);
            pen.x += 1;
        }
    }

    fn badges(&self) -> Vec<Tag> {
        let (theme, file) = (self.theme, self.file);
        let mut tags = Vec::new();
        let mut add =
            |rank, text: &str, style| tags.push(Tag { rank, text: format!(" {text} "), style });
        match (&file.change.old, &file.change.new) {
            _ if file.is_unchanged && file.evidence.citations.is_empty() => {
                add(7, "not changed", theme.info)
            }
            _ if file.is_unchanged => add(7, "cited, not changed", theme.info),
            (None, _) => add(7, "new", theme.added),
            (_, None) => add(7, "deleted", theme.removed),
            _ if file.change.renamed_from.is_some() => add(4, "renamed", theme.info),
            _ => {}
        }
        if file.doc().is_some_and(|doc| doc.invisible) || glyph::has_hidden(&file.change.path) {
            add(8, "invisible characters", theme.badge_warning);
        }
        for conversion in file.doc().iter().flat_map(|doc| &doc.conversions) {
            add(3, conversion, theme.badge_muted);
        }
        match file.evidence.findings.iter().filter(|finding| !finding.allowed).count() {
            0 => {}
            open => add(4, &format!("▲ {}", count(open, "finding")), theme.warning),
        }
        if file.marks.lines_to_read > 0 {
            add(4, &format!("○ {} to read", file.marks.lines_to_read), theme.info);
        }
        match file.reviewed.hunks() {
            _ if file.reviewed.is_whole => add(6, "✓ reviewed", theme.good),
            (0, _) => {}
            (some, all) => add(6, &format!("✓ {some} of {all} hunks"), theme.good),
        }
        tags
    }

    fn facts(&self) -> Vec<Tag> {
        let (theme, change) = (self.theme, &self.file.change);
        let mut tags = Vec::new();
        let mut add = |rank, text: String, style| tags.push(Tag { rank, text, style });
        if !self.file.is_unchanged {
            add(1, format!(" {} ·", self.file.sizes()), theme.muted);
            add(2, format!("{} ", change.class.name()), theme.muted);
        }
        if change.added > 0 {
            add(VITAL, format!("+{}", change.added), theme.added);
        }
        if change.removed > 0 {
            add(VITAL, format!("-{}", change.removed), theme.removed);
        }
        tags
    }
}

impl Painter<'_> {
    fn line(&mut self, pen: &mut Pen<'_>, line: Line) {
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

    fn divider(&self, pen: &mut Pen<'_>) {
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
        let cited = self.cited(line + 1).filter(|_| side == Side::New);
        let reviewed = (pair.changed && self.is_reviewed(side, line)).then_some(("✓", theme.good));
        let (mark, style) = cited.or(reviewed).unwrap_or((" ", tone));
        pen.put(mark, 1, style);
        let marked = self.mark(index, side).filter(|_| goes_on);
        let (mark, style) = marked.map_or((" ", tone), |mark| self.gutter_sign(mark));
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
        self.holding_test(pen, index, side);
    }

    /// Whether the line is in a reviewed hunk of a file that has others left.
    fn is_reviewed(&self, side: Side, line: usize) -> bool {
        let Reviewed { is_whole, changes } = &self.file.reviewed;
        let lines = |change: &Change| {
            if side == Side::Old { change.old.clone() } else { change.new.clone() }
        };
        let found = changes.get(changes.partition_point(|(change, _)| lines(change).end <= line));
        !is_whole && found.is_some_and(|(change, is)| *is && lines(change).contains(&line))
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
    fn code(&mut self, pen: &mut Pen<'_>, pair: usize, side: Side, ground: Style) {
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

impl Painter<'_> {
    fn gap(&self, pen: &mut Pen<'_>, hidden: Range<usize>) {
        let theme = self.theme;
        self.tint_if_cursor(pen);
        pen.x = 1;
        pen.rule("┈", self.layout.gutter() - 1, theme.border);
        let lines = format!(" {} ", self.hidden_lines(hidden.clone()));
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

    fn hidden_lines(&self, hidden: Range<usize>) -> String {
        let runs = &self.layout.doc.runs;
        let runs = runs[runs.partition_point(|run| run.end <= hidden.start)..].iter();
        let changed: usize = runs
            .take_while(|run| run.start < hidden.end)
            .map(|run| run.end.min(hidden.end) - run.start.max(hidden.start))
            .sum();
        if changed == 0 {
            return count(hidden.len(), "unchanged line");
        }
        let folded = match self.layout.marks.count(hidden.clone()) {
            0 => count(changed, "folded line"),
            marked => count(marked, "held or inert line"),
        };
        match hidden.len() - changed {
            0 => folded,
            unchanged => format!("{folded}, {unchanged} unchanged"),
        }
    }

    /// The function around the hunk that starts at `pair`.
    fn enclosing(&self, pair: usize) -> Option<&str> {
        let doc = &self.layout.doc;
        let change =
            doc.run_from(pair).map(|run| run.start.max(pair)).filter(|start| start - pair <= 3);
        let pair = change.unwrap_or(pair);
        let line = |side| Some((side, doc.pairs.get(pair)?.line(side)?));
        let (side, line) = line(Side::New).or_else(|| line(Side::Old))?;
        doc.source(side).enclosing(line)
    }

    fn unended(&self, pen: &mut Pen<'_>, line: Line) {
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

    fn note(&self, pen: &mut Pen<'_>, note: &Note, line: usize) {
        let theme = self.theme;
        let (sign, tone) = match &note.kind {
            Kind::Fact => (" ", theme.info),
            Kind::Error => ("✗", theme.bad),
            Kind::Finding { allowed: false } => ("▲", theme.warning),
            Kind::Finding { allowed: true } => ("△", theme.muted),
            Kind::Citation { matched } => self.citation_mark(*matched),
            Kind::Mark(index) => self.mark_sign(&self.file.marks.list[*index]),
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
        let boxed = !matches!(note.kind, Kind::Fact | Kind::Citation { .. });
        if boxed {
            pen.fill(theme.note);
            pen.text("▎", tone);
            pen.text(if line == 0 { sign } else { " " }, tone);
        }
        pen.x = 3;
        let Some(text) = note.lines.get(line) else {
            if let Kind::Mark(index) = note.kind
                && let Some(mutant) = &self.file.marks.list[index].mutant
            {
                self.mutant_row(&mut pen, &mutant_rows(mutant)[line - note.lines.len()]);
            }
            return;
        };
        let titled = if line == 0 { text.floor_char_boundary(note.title.len()) } else { 0 };
        pen.text(&text[..titled], if boxed { tone.bold() } else { tone });
        pen.text(&text[titled..], if boxed { Style::new() } else { theme.muted });
    }

    fn citation_mark(&self, matched: bool) -> (&'static str, Style) {
        if matched { ("✓", self.theme.info) } else { ("✗", self.theme.bad) }
    }

    fn tint_if_cursor(&self, pen: &mut Pen<'_>) {
        if self.cursor.is_some() && self.focused && !self.selected {
            pen.fill(self.theme.cursor_line);
        }
    }
}

/// Styles are laid over what a cell already has.
pub struct Pen<'a> {
    buf: &'a mut Buffer,
    row: Rect,
    /// From the left end of the row.
    pub x: usize,
    hidden: Style,
}

impl<'a> Pen<'a> {
    pub fn new(buf: &'a mut Buffer, row: Rect, hidden: Style) -> Self {
        Self { buf, row, x: 0, hidden }
    }

    pub fn width(&self) -> usize {
        self.row.width.into()
    }

    /// A pen for `width` columns from `x` on.
    pub fn part(&mut self, x: usize, width: usize) -> Pen<'_> {
        let x = x.min(self.width());
        let width = width.min(self.width() - x) as u16;
        Pen::new(self.buf, Rect { x: self.row.x + x as u16, width, ..self.row }, self.hidden)
    }

    pub fn fill(&mut self, style: Style) {
        self.buf.set_style(self.row, style);
    }

    /// Writes one glyph that is safe to print, if all of it fits.
    pub fn put(&mut self, symbol: &str, width: usize, style: Style) {
        let x = self.x;
        self.x += width;
        if self.x > self.width() {
            return;
        }
        self.part(x, width).fill(style);
        let Some(cell) = self.buf.cell_mut((self.row.x + x as u16, self.row.y)) else { return };
        match NonZeroU16::new(width as u16) {
            // Terminals disagree on whether a sequence such as a keycap takes one column or two.
            // This erases both, and makes ratatui set the cursor's position after it.
            Some(two) if width == 2 && symbol.chars().nth(1).is_some() => {
                cell.set_symbol(&format!("\x1b[2X{symbol}"));
                cell.set_diff_option(CellDiffOption::ForcedWidth(two));
            }
            _ => _ = cell.set_symbol(symbol),
        }
    }

    /// Writes any text, with its hidden characters drawn.
    pub fn text(&mut self, text: &str, style: Style) {
        for glyph in glyphs(text) {
            match glyph.kind {
                _ if self.x >= self.width() => break,
                GlyphKind::Text => self.put(&text[glyph.bytes], glyph.width, style),
                GlyphKind::Tab => self.text(&format!("{:1$}", "→", glyph.width), style),
                GlyphKind::Hidden(c) => self.text(&marker(c), self.hidden),
            }
        }
    }

    /// Repeats a one-column symbol up to column `end`.
    pub fn rule(&mut self, symbol: &str, end: usize, style: Style) {
        while self.x < end.min(self.width()) {
            self.put(symbol, 1, style);
        }
    }
}
