//! Draws the row that heads a file.

use ratatui::style::Style;

use super::{Painter, Pen};
use crate::console::viewer::glyph::{self, glyphs};
use crate::util::text::words::count;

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
    pub(super) fn header(&self, pen: &mut Pen<'_>) {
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
            _ if file.cited_only => add(7, "cited, not changed", theme.info),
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
        if file.reviewed {
            add(6, "✓ reviewed", theme.good);
        }
        tags
    }

    fn facts(&self) -> Vec<Tag> {
        let (theme, change) = (self.theme, &self.file.change);
        let mut tags = Vec::new();
        let mut add = |rank, text: String, style| tags.push(Tag { rank, text, style });
        if !self.file.cited_only {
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
