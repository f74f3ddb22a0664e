//! Draws borders, and shares out space.

use ratatui::buffer::{Buffer, CellDiffOption};
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::{StyledLine, Tone};
use crate::console::theme::Theme;

/// The border of one of a screen's panes.
pub struct Pane<'a> {
    /// The key that focuses it.
    pub key: &'a str,
    pub title: &'a str,
    /// Shown at the right end of the top border.
    pub note: StyledLine,
    pub focused: bool,
}

impl Pane<'_> {
    /// Returns the inside. Focus changes the line's weight too, so it shows without colour.
    pub fn draw(self, area: Rect, buf: &mut Buffer, theme: &Theme) -> Rect {
        let (line, style, tone) = match self.focused {
            true => (BorderType::Thick, theme.border_focused, Tone::Key),
            false => (BorderType::Rounded, theme.border, Tone::Title),
        };
        let key = if self.key.is_empty() { String::new() } else { format!("{} ", self.key) };
        let title = StyledLine::new(Tone::Muted, key).and(tone, self.title);
        let inner = bordered(area, buf, theme, line, style, &title);
        let room = inner.width.saturating_sub(title.width() + 5);
        if self.note.width() > 0 && room > 8 {
            let note = StyledLine::default().space().then(self.note).space();
            let width = note.width().min(room);
            note.draw(Rect::new(inner.right() - 1 - width, area.y, width, 1), buf, theme);
        }
        inner
    }
}

/// Covers `area` with a box, and returns its inside.
pub fn dialog(
    area: Rect,
    buf: &mut Buffer,
    theme: &Theme,
    title: &StyledLine,
    border: Tone,
) -> Rect {
    fill(area, buf, theme.base.patch(theme.dialog));
    bordered(area, buf, theme, BorderType::Rounded, border.style(theme), title)
}

fn bordered(
    area: Rect,
    buf: &mut Buffer,
    theme: &Theme,
    line: BorderType,
    style: Style,
    title: &StyledLine,
) -> Rect {
    Block::bordered().border_type(line).border_style(style).render(area, buf);
    if title.width() > 0 {
        StyledLine::default().space().then(title.clone()).space().draw(inset(area, 2), buf, theme);
    }
    area.inner(Margin::new(1, 1))
}

pub fn fill(area: Rect, buf: &mut Buffer, style: Style) {
    let area = area.intersection(buf.area);
    // A wide character that reaches in from the left would hide the first column.
    for y in area.top()..area.bottom() {
        if let Some(cell) = area.x.checked_sub(1).and_then(|x| buf.cell_mut((x, y)))
            && unicode_width::UnicodeWidthStr::width(cell.symbol()) > 1
        {
            cell.set_symbol(" ").set_diff_option(CellDiffOption::None);
        }
    }
    Clear.render(area, buf);
    buf.set_style(area, style);
}

/// `area` without `columns` at each side.
pub fn inset(area: Rect, columns: u16) -> Rect {
    area.inner(Margin::new(columns, 0))
}

pub fn centred(area: Rect, width: u16, height: u16) -> Rect {
    let (width, height) = (width.min(area.width), height.min(area.height));
    Rect::new(area.x + (area.width - width) / 2, area.y + (area.height - height) / 2, width, height)
}

/// Stacks panes in `area`. Each gets the height that it wants while that lasts, and `favoured`
/// grows twice as fast as the others. What is left over is shared evenly.
pub fn share(area: Rect, wants: &[u16], favoured: Option<usize>) -> Vec<Rect> {
    let mut heights = vec![0; wants.len()];
    let mut left = area.height;
    while left > 0 && !wants.is_empty() {
        let all_met = heights.iter().zip(wants).all(|(height, want)| height >= want);
        let twice = favoured.filter(|index| !all_met && heights[*index] >= 3);
        for index in (0..wants.len()).chain(twice) {
            if left > 0 && (all_met || heights[index] < wants[index]) {
                heights[index] += 1;
                left -= 1;
            }
        }
    }
    let mut y = area.y;
    let place = |height| {
        y += height;
        Rect { y: y - height, height, ..area }
    };
    heights.into_iter().map(place).collect()
}

/// Marks on the border to the right of `inner` how far its content is scrolled.
pub fn scrollbar(
    inner: Rect,
    buf: &mut Buffer,
    theme: &Theme,
    first: usize,
    shown: usize,
    all: usize,
) {
    let height = usize::from(inner.height);
    if shown >= all || height == 0 {
        return;
    }
    let length = (height * shown / all).max(1);
    let start = ((height - length) * first).div_ceil(all - shown).min(height - length);
    for y in (inner.top()..inner.bottom()).skip(start).take(length) {
        if let Some(cell) = buf.cell_mut((inner.right(), y)) {
            cell.set_symbol("▐").set_style(theme.muted);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU16;

    use super::*;

    #[test]
    fn a_glyph_that_was_forced_wide_does_not_hide_the_first_column_of_a_box() {
        let mut buf = Buffer::empty(Rect::new(0, 0, 3, 1));
        let (before, two) = (buf.clone(), NonZeroU16::new(2).unwrap());
        buf[(0, 0)]
            .set_symbol("1\u{fe0f}\u{20e3}")
            .set_diff_option(CellDiffOption::ForcedWidth(two));
        fill(Rect::new(1, 0, 2, 1), &mut buf, Style::new());
        buf[(1, 0)].set_symbol("│");
        assert!(before.diff(&buf).iter().any(|(x, ..)| *x == 1));
    }
}
