//! Scrolls through content. A list has rows and a cursor, and a pager has wrapped text. Each builds
//! only what is in sight.

use std::borrow::Cow;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{Row, StyledLine, Tone, cells, distance, frame, inset};
use crate::console::theme::Theme;
use crate::console::viewer::Move;
use crate::util::text;

/// One line of text, which wraps under the end of its `lead`.
#[derive(Clone, Debug)]
pub struct Para<'a> {
    lead: StyledLine,
    tone: Tone,
    body: Cow<'a, str>,
}

impl<'a> Para<'a> {
    pub fn new(tone: Tone, body: impl Into<Cow<'a, str>>) -> Self {
        Self::led(StyledLine::default(), tone, body)
    }

    pub fn led(lead: StyledLine, tone: Tone, body: impl Into<Cow<'a, str>>) -> Self {
        Self { lead, tone, body: body.into() }
    }

    pub fn blank() -> Self {
        Self::new(Tone::Text, "")
    }

    /// A paragraph for each line of `text`.
    pub fn lines(tone: Tone, text: &'a str) -> impl Iterator<Item = Self> {
        text.split_terminator('\n').map(move |line| Self::new(tone, line))
    }

    pub fn into_owned(self) -> Para<'static> {
        Para { lead: self.lead, tone: self.tone, body: self.body.into_owned().into() }
    }

    pub fn unwrapped(&self) -> StyledLine {
        self.lead.clone().and(self.tone, &self.body)
    }

    /// At least one row.
    pub fn wrap(&self, width: u16) -> Vec<StyledLine> {
        let indent = self.lead.width().min(width / 2);
        let body = text::visible_block(&self.body).replace('\t', "    ");
        let mut rows = Vec::new();
        let mut rest = body.as_str();
        let mut lead = self.lead.clone();
        if lead.width() > indent && !rest.is_empty() {
            rows.push(std::mem::replace(&mut lead, StyledLine::default().padded(2)));
        }
        let indent = lead.width();
        loop {
            let (row, after) = rest.split_at(break_at(rest, width.saturating_sub(indent).into()));
            rows.push(lead.and(self.tone, row.trim_end_matches(' ')));
            (rest, lead) = (after, StyledLine::default().padded(indent));
            if rest.is_empty() {
                return rows;
            }
        }
    }
}

/// How many bytes of `text` go on a row: up to a space if there is one, and never none.
fn break_at(text: &str, width: usize) -> usize {
    let (mut used, mut space) = (0, None);
    for (at, grapheme) in text.grapheme_indices(true) {
        used += grapheme.width();
        if used > width && at > 0 {
            return if grapheme == " " { at + 1 } else { space.unwrap_or(at) };
        }
        if grapheme == " " && used > width / 3 {
            space = Some(at + 1);
        }
    }
    text.len()
}

pub fn height_of(paras: &[Para<'_>], width: u16) -> u16 {
    cells(paras.iter().map(|para| para.wrap(width).len()).sum())
}

/// Draws from the top of `area`. If there is more than fits, the last row ends in an ellipsis.
pub fn draw_paras(paras: &[Para<'_>], area: Rect, buf: &mut Buffer, theme: &Theme) {
    let mut rows = paras.iter().flat_map(|para| para.wrap(area.width)).peekable();
    for line in area.rows() {
        let Some(row) = rows.next() else { return };
        let cut = line.bottom() == area.bottom() && rows.peek().is_some();
        row.and(Tone::Muted, if cut { " …" } else { "" }).draw(line, buf, theme);
    }
}

#[derive(Default)]
pub struct Pager {
    /// The first paragraph in sight, and the first of its rows.
    top: (usize, usize),
    /// Rows to scroll by at the next draw, which knows the width.
    pending: isize,
    following: bool,
    height: u16,
}

impl Pager {
    pub fn following() -> Self {
        Self { following: true, ..Self::default() }
    }

    pub fn is_following(&self) -> bool {
        self.following
    }

    pub fn step(&mut self, step: Move) {
        match (step, distance(step, self.height)) {
            (_, Some(rows)) => self.scroll(rows),
            (Move::Top, _) => *self = Self::default(),
            (Move::Bottom, _) => *self = Self::following(),
            _ => {}
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        self.pending = self.pending.saturating_add(rows);
        self.following &= rows > 0;
    }

    /// `area` is the inside of a border, on which the scrollbar goes.
    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, theme: &Theme, paras: &[Para<'_>]) {
        self.height = area.height;
        let text = inset(area, 1);
        if text.is_empty() {
            return;
        }
        let rows = |index: usize| paras.get(index).map_or(1, |para| para.wrap(text.width).len());
        let end = up((paras.len(), 0), area.height.into(), rows);
        let by = std::mem::take(&mut self.pending);
        self.top = match self.following {
            true => end,
            false if by < 0 => up(self.top.min(end), by.unsigned_abs(), rows),
            false => down(self.top, by.unsigned_abs(), end, rows),
        };
        let shown = paras.iter().skip(self.top.0).flat_map(|para| para.wrap(text.width));
        text.rows().zip(shown.skip(self.top.1)).for_each(|(line, row)| row.draw(line, buf, theme));
        let (first, last) = (self.top.0 + self.top.1.min(1), end.0 + end.1.min(1));
        let height = usize::from(area.height);
        frame::scrollbar(area, buf, theme, first, height, last + height);
    }
}

fn up(from: (usize, usize), mut by: usize, rows: impl Fn(usize) -> usize) -> (usize, usize) {
    let (mut para, mut row) = from;
    while by > row && para > 0 {
        by -= row;
        para -= 1;
        row = rows(para);
    }
    (para, row.saturating_sub(by))
}

fn down(
    from: (usize, usize),
    by: usize,
    end: (usize, usize),
    rows: impl Fn(usize) -> usize,
) -> (usize, usize) {
    let (mut para, mut row) = (from.0, from.1.saturating_add(by));
    while para < end.0
        && let Some(beyond) = row.checked_sub(rows(para))
    {
        (para, row) = (para + 1, beyond);
    }
    (para, row).min(end)
}

#[derive(Default)]
pub struct List {
    cursor: usize,
    first: usize,
    /// The cursor stays on the last row as rows are added.
    following: bool,
    area: Rect,
}

impl List {
    pub fn following() -> Self {
        Self { following: true, ..Self::default() }
    }

    pub fn is_following(&self) -> bool {
        self.following
    }

    /// The selected row, among `count`.
    pub fn cursor(&self, count: usize) -> Option<usize> {
        let last = count.checked_sub(1)?;
        Some(if self.following { last } else { self.cursor.min(last) })
    }

    pub fn select(&mut self, index: usize) {
        (self.cursor, self.following) = (index, false);
    }

    /// Selects a row that has moved in the list, and keeps it at its place on the screen.
    pub fn follow_row(&mut self, from: usize, to: usize) {
        self.first = (self.first + to).saturating_sub(from);
        self.select(to);
    }

    pub fn step(&mut self, step: Move, count: usize) {
        match (step, distance(step, self.area.height)) {
            (_, Some(rows)) => self.scroll(rows, count),
            (Move::Top, _) => self.select(0),
            (Move::Bottom, _) => self.following = true,
            _ => {}
        }
    }

    pub fn scroll(&mut self, rows: isize, count: usize) {
        let target = self.cursor(count).unwrap_or(0).saturating_add_signed(rows);
        if !(self.following && rows > 0) {
            self.select(target.min(count.saturating_sub(1)));
        }
    }

    /// The index that is drawn at this place on the screen.
    pub fn index_at(&self, at: Position, count: usize) -> Option<usize> {
        let offset = self.area.contains(at).then(|| at.y - self.area.y)?;
        Some(self.first + usize::from(offset)).filter(|index| *index < count)
    }

    pub fn draw(
        &mut self,
        area: Rect,
        buf: &mut Buffer,
        theme: &Theme,
        focused: bool,
        count: usize,
        row: impl Fn(usize) -> Row,
    ) {
        self.area = area;
        let Some(cursor) = self.cursor(count).filter(|_| !area.is_empty()) else { return };
        let height = usize::from(area.height);
        let margin = usize::from(height > 4);
        self.first = (self.first.min(cursor.saturating_sub(margin)))
            .max((cursor + margin + 1).saturating_sub(height))
            .min(count.saturating_sub(height));
        for (line, index) in area.rows().zip(self.first..count) {
            if focused && index == cursor {
                buf.set_style(line, theme.selection);
                buf.set_stringn(line.x, line.y, "▌", 1, theme.accent);
            }
            row(index).draw(inset(line, 1), buf, theme);
        }
        frame::scrollbar(area, buf, theme, self.first, height, count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::console::theme::Depth;

    fn shown(pager: &mut Pager, text: &str) -> Vec<String> {
        let theme = Theme::load("dark", "".as_ref(), Depth::None).unwrap();
        let mut buf = Buffer::empty(Rect::new(0, 0, 12, 2));
        pager.draw(buf.area, &mut buf, &theme, &Para::lines(Tone::Text, text).collect::<Vec<_>>());
        let row =
            |cells: &[ratatui::buffer::Cell]| cells.iter().map(|cell| cell.symbol()).collect();
        buf.content.chunks(12).map(row).map(|row: String| row.trim().to_owned()).collect()
    }

    #[test]
    fn it_follows_the_end_until_it_is_scrolled_up() {
        let (mut pager, text) = (Pager::following(), "one\na long line that wraps\n\x1b");
        assert_eq!(shown(&mut pager, text), ["wraps", "<U+001B>"]);
        pager.step(Move::Up);
        assert_eq!(shown(&mut pager, text), ["line that", "wraps"]);
        assert_eq!(shown(&mut pager, &format!("{text}\nmore")), ["line that", "wraps"]);
        pager.scroll(-99);
        assert_eq!(shown(&mut pager, text), ["one", "a long"]);
        pager.scroll(99);
        assert_eq!(shown(&mut pager, text), ["wraps", "<U+001B>"]);
    }
}
