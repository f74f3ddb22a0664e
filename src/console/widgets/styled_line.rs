//! Holds one line of styled text, which is safe to draw whatever it was made from.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::cells;
use crate::console::theme::Theme;
use crate::util::text;

/// More than any terminal shows on one line.
const LONGEST: usize = 4096;

/// A style by its meaning, so that what is built once can be drawn in any theme.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Text,
    Muted,
    Accent,
    Title,
    Key,
    Border,
    Good,
    Warning,
    Bad,
    Info,
    Added,
    Removed,
    /// White on a colour, or the like.
    Badge(&'static Tone),
}

impl Tone {
    pub fn style(self, theme: &Theme) -> Style {
        match self {
            Self::Text => theme.text,
            Self::Muted => theme.muted,
            Self::Accent => theme.accent,
            Self::Title => theme.title,
            Self::Key => theme.key,
            Self::Border => theme.border,
            Self::Good => theme.good,
            Self::Warning => theme.warning,
            Self::Bad => theme.bad,
            Self::Info => theme.info,
            Self::Added => theme.added,
            Self::Removed => theme.removed,
            Self::Badge(Self::Good) => theme.badge_good,
            Self::Badge(Self::Warning) => theme.badge_warning,
            Self::Badge(Self::Bad) => theme.badge_bad,
            Self::Badge(Self::Info) => theme.badge_info,
            Self::Badge(_) => theme.badge_muted,
        }
    }

    fn as_badge(self) -> Self {
        Self::Badge(match self {
            Self::Good => &Self::Good,
            Self::Warning => &Self::Warning,
            Self::Bad => &Self::Bad,
            Self::Info => &Self::Info,
            _ => &Self::Muted,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct StyledLine {
    spans: Vec<(Tone, String)>,
    /// Follows the spans only where all of it fits.
    aside: &'static str,
}

impl StyledLine {
    pub fn new(tone: Tone, text: impl AsRef<str>) -> Self {
        Self::default().and(tone, text)
    }

    pub fn badge(tone: Tone, text: &str) -> Self {
        Self::new(tone.as_badge(), format!(" {text} "))
    }

    /// At most `width` columns of `text`, with an ellipsis if it was cut.
    pub fn within(tone: Tone, text: &str, width: u16) -> Self {
        let (text, width) = (text::visible(text), usize::from(width));
        if text.width() <= width {
            return Self::new(tone, text);
        }
        let mut used = 0;
        let kept = text.graphemes(true).take_while(|grapheme| {
            used += grapheme.width();
            used < width
        });
        Self::new(tone, kept.chain(["…"]).collect::<String>())
    }

    pub fn and(mut self, tone: Tone, text: impl AsRef<str>) -> Self {
        let text = text.as_ref();
        self.spans
            .push((tone, text::visible(&text[..text.floor_char_boundary(LONGEST)]).into_owned()));
        self
    }

    pub fn then(mut self, mut other: Self) -> Self {
        self.spans.append(&mut other.spans);
        self
    }

    pub fn aside(self, aside: &'static str) -> Self {
        Self { aside, ..self }
    }

    pub fn space(self) -> Self {
        self.and(Tone::Text, " ")
    }

    /// With spaces after it, up to `width`.
    pub fn padded(self, width: u16) -> Self {
        let missing = width.saturating_sub(self.width());
        self.and(Tone::Text, " ".repeat(missing.into()))
    }

    pub fn width(&self) -> u16 {
        cells(self.spans.iter().map(|(_, text)| text.width()).sum())
    }

    /// Draws on the first row of `area`. What does not fit gives way to an ellipsis.
    pub fn draw(&self, area: Rect, buf: &mut Buffer, theme: &Theme) {
        let area = area.intersection(buf.area);
        if area.is_empty() {
            return;
        }
        let cut = self.width() > area.width;
        let (mut x, end) = (area.x, area.right() - u16::from(cut));
        for (tone, text) in &self.spans {
            let room = usize::from(end.saturating_sub(x));
            x = buf.set_stringn(x, area.y, text, room, tone.style(theme)).0;
            if text.width() > room {
                break;
            }
        }
        if cut {
            buf.set_stringn(x, area.y, "…", 1, theme.muted);
        } else if self.aside.width() < usize::from(end - x) {
            buf.set_string(x + 1, area.y, self.aside, theme.muted);
        }
    }
}

/// A line with a part at each end. The left one is cut first.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub left: StyledLine,
    pub right: StyledLine,
}

impl From<StyledLine> for Row {
    fn from(left: StyledLine) -> Self {
        Self { left, right: StyledLine::default() }
    }
}

impl Row {
    pub fn draw(&self, area: Rect, buf: &mut Buffer, theme: &Theme) {
        let kept = self.left.width().min(area.width / 4);
        let right = self.right.width().min(area.width - kept);
        let left = area.width.saturating_sub(right + u16::from(right > 0));
        self.left.draw(Rect { width: left, ..area }, buf, theme);
        self.right.draw(Rect { x: area.right() - right, width: right, ..area }, buf, theme);
    }
}
