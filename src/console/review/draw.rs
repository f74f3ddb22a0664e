//! Lays out the panes of a review, and draws them.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

use super::items::{self, Target};
use super::{PARTS, Part, Review, head, results};
use crate::console::Appearance;
use crate::console::describe::{self, Detail};
use crate::console::keys::Action;
use crate::console::run::Run;
use crate::console::theme::Theme;
use crate::console::viewer::{Matches, Viewer};
use crate::console::widgets::{self, Pane, Para, StyledLine, Tone};
use crate::protocol::{FileChange, tally};
use crate::util::text::words;

/// From this size on, every pane is in sight at once.
const ROOMY: (u16, u16) = (120, 22);

impl Part {
    fn title(self) -> &'static str {
        ["Diff", "To read", "Files", "Tests", "Checks", "Evidence"][self as usize]
    }

    fn when_empty(self, run: &Run) -> &'static str {
        match self {
            Self::Diff | Self::Files if run.is_live() || run.awaits_rounds() => {
                "Waiting for the patch…"
            }
            Self::Diff | Self::Files => "No changes.",
            Self::ToRead if run.is_live() => "Nothing yet.",
            Self::Tests | Self::Checks if run.is_live() => "None yet.",
            Self::ToRead => "Nothing.",
            Self::Tests if !run.state.checks.is_empty() => "No per-test results, only exit codes.",
            Self::Tests | Self::Checks => "None ran.",
            Self::Evidence if run.state.setup.agent.is_none() => {
                "No agent ran, so nothing is cited."
            }
            Self::Evidence => "The agent cited and touched nothing.",
        }
    }
}

impl Review {
    pub fn draw(
        &mut self,
        area: Rect,
        buf: &mut Buffer,
        appearance: &Appearance,
        run: &Run,
        elapsed: u64,
    ) {
        let theme = &appearance.theme;
        let body = head::draw(area, buf, appearance, run, elapsed);
        let keys = appearance.keys.labels(Action::Pane(0));
        let key = |part: Part| keys.get(part as usize).map_or("", String::as_str);
        // How far the diff must scroll to the first thing depends on its size, and where that
        // thing leads decides which panes show.
        self.lay_out(body, run);
        self.open_on_first(&run.state);
        if let Some(tabs) = self.lay_out(body, run) {
            self.draw_tabs(tabs, buf, theme, key);
        }
        self.draw_main(buf, theme, run, key(Part::Diff));
        self.select_current_file();
        for part in PARTS.into_iter().skip(1) {
            self.draw_panel(part, key(part), buf, theme, run);
        }
    }

    /// Gives each pane its area. Returns the row for the tabs, if not every pane is in sight.
    fn lay_out(&mut self, body: Rect, run: &Run) -> Option<Rect> {
        self.panels.iter_mut().for_each(|panel| (panel.area, panel.tab) = Default::default());
        let is_roomy = body.width >= ROOMY.0 && body.height >= ROOMY.1 && !self.zoomed;
        let [tabs, rest] = Layout::vertical([Length(1), Fill(1)]).areas(body);
        if is_roomy {
            self.lay_out_all(body)
        } else {
            self.lay_out_focused(rest, run)
        }
        let diff = self.panels[Part::Diff as usize].area.inner(Margin::new(1, 1));
        if let Some(viewer) = self.viewer.as_mut().filter(|_| !diff.is_empty()) {
            viewer.resize(diff);
        }
        (!is_roomy).then_some(tabs)
    }

    fn wanted_height(&self, part: Part) -> u16 {
        let rows = widgets::cells(self.panels[part as usize].items.len());
        rows.max(1) + 2 + u16::from(part == Part::Tests && rows > 0)
    }

    fn lay_out_all(&mut self, body: Rect) {
        let width = (body.width / 3).clamp(44, 66);
        let [side, main] = Layout::horizontal([Length(width), Fill(1)]).areas(body);
        let wants: Vec<u16> = PARTS[1..].iter().map(|part| self.wanted_height(*part)).collect();
        let sides = widgets::share(side, &wants, (self.focus as usize).checked_sub(1));
        let areas = [main].into_iter().chain(sides);
        self.panels.iter_mut().zip(areas).for_each(|(panel, area)| panel.area = area);
    }

    fn lay_out_focused(&mut self, body: Rect, run: &Run) {
        let height = match self.focus {
            Part::Diff => 0,
            _ if self.zoomed || body.height < 10 => body.height,
            // A list that grew with each mark would push the diff down.
            Part::ToRead if run.is_live() => body.height / 2,
            part => self.wanted_height(part).min(body.height / 2),
        };
        let [side, main] = Layout::vertical([Length(height), Fill(1)]).areas(body);
        self.panels[self.focus as usize].area = side;
        self.panels[Part::Diff as usize].area = main;
    }

    fn draw_tabs<'k>(
        &mut self,
        mut row: Rect,
        buf: &mut Buffer,
        theme: &Theme,
        key: impl Fn(Part) -> &'k str,
    ) {
        let things = self.things_to_read();
        let (count, tone) = match things.first().and_then(|first| first.topic) {
            Some(topic) => (things.len(), describe::sign(topic).0),
            None => (things.len(), Tone::Accent),
        };
        for (part, panel) in PARTS.into_iter().zip(&mut self.panels) {
            let count = match (part, count) {
                (Part::ToRead, count @ 1..) => format!(" ({count})"),
                _ => String::new(),
            };
            let tab = match part == self.focus {
                true => StyledLine::badge(
                    Tone::Muted,
                    &format!("{} {}{count}", key(part), part.title()),
                ),
                false => StyledLine::new(Tone::Key, format!(" {} ", key(part)))
                    .and(Tone::Text, part.title())
                    .and(tone, count)
                    .space(),
            };
            let tab = StyledLine::default().space().then(tab);
            [panel.tab, row] = Layout::horizontal([Length(tab.width()), Fill(1)]).areas(row);
            tab.draw(panel.tab, buf, theme);
        }
    }

    /// The diff, or the details of the row that is selected beside it.
    fn draw_main(&mut self, buf: &mut Buffer, theme: &Theme, run: &Run, key: &str) {
        let (area, focused) = (self.panels[Part::Diff as usize].area, self.focus == Part::Diff);
        if area.is_empty() {
            return;
        }
        let detail = self.target().and_then(|target| target.detail(run));
        if let (None, Some(viewer)) = (&detail, &mut self.viewer) {
            // The border comes second, since drawing moves a search on.
            viewer.draw(area.inner(Margin::new(1, 1)), buf, theme, focused);
            let note = self.note(Part::Diff, run);
            let title = match (&self.since, &run.rounds.earlier) {
                (Some(earlier), _) => &format!("New since round {}", earlier.number),
                (None, Some(_)) => "Whole patch",
                (None, None) => "Diff",
            };
            Pane { key, title, note, focused }.draw(area, buf, theme);
            let foot = widgets::inset(Rect { y: area.bottom() - 1, height: 1, ..area }, 2);
            return self.status(foot.width).draw(foot, buf, theme);
        }
        let (key, page) = match detail {
            Some(page) => ("", page),
            None => (key, no_diff(run)),
        };
        let inner = Pane { key, title: &page.title, note: StyledLine::default(), focused }
            .draw(area, buf, theme);
        widgets::draw_paras(&page.paras, widgets::inset(inner, 1), buf, theme);
    }

    fn select_current_file(&mut self) {
        let Some(path) = self.viewer.as_ref().and_then(|viewer| viewer.current_file()) else {
            return;
        };
        let is_current =
            |target: &Target| matches!(target, Target::Place(place) if place.path == path);
        let files = &mut self.panels[Part::Files as usize];
        // A folder leads to its first file, whose own row is the later one.
        if self.focus != Part::Files
            && let Some(index) = files.items.iter().rposition(|item| is_current(&item.target))
        {
            files.list.select(index);
        }
    }

    fn note(&self, part: Part, run: &Run) -> StyledLine {
        let (state, files) = (&run.state, items::files_of(&run.state));
        let share = |some: usize, all: usize, what: &str| match all {
            0 => StyledLine::default(),
            _ => StyledLine::new(
                if some == all { Tone::Good } else { Tone::Muted },
                format!("{some}/{all} {what}"),
            ),
        };
        match part {
            Part::Diff | Part::Files if self.is_preview => {
                StyledLine::new(Tone::Warning, "still reading the patch…")
            }
            Part::Diff => match self.viewer.as_ref().and_then(|viewer| viewer.matches()) {
                Some(matches) => found(&self.query, matches),
                None => {
                    let files = self.files(state);
                    let sum = |lines: fn(&FileChange) -> u32| {
                        files.iter().map(lines).fold(0, u32::saturating_add)
                    };
                    let (added, removed) = (sum(|file| file.added), sum(|file| file.removed));
                    let is_folded = self.viewer.as_ref().is_some_and(Viewer::folds_held);
                    StyledLine::new(
                        Tone::Info,
                        if is_folded { "held and inert folded  " } else { "" },
                    )
                    .and(Tone::Muted, words::count(files.len(), "file"))
                    .space()
                    .then(describe::size(added, removed))
                }
            },
            Part::Files => share(
                files.iter().filter(|file| run.side_files.notes.is_reviewed(file)).count(),
                files.len(),
                "reviewed",
            ),
            Part::Tests => {
                let end = state
                    .tests_in(crate::protocol::View::Patched)
                    .and_then(|check| check.end.as_ref());
                let counted = end.filter(|_| !self.panels[part as usize].area.is_empty());
                StyledLine::new(
                    Tone::Muted,
                    counted.map(|end| tally(&end.tests)).unwrap_or_default(),
                )
            }
            Part::Evidence if state.account.is_some() => {
                StyledLine::new(Tone::Muted, "the agent's word")
            }
            Part::Evidence => share(
                state.citations.iter().filter(|cited| cited.matched).count(),
                state.citations.len(),
                "citations match",
            ),
            Part::ToRead | Part::Checks => StyledLine::default(),
        }
    }

    fn draw_panel(&mut self, part: Part, key: &str, buf: &mut Buffer, theme: &Theme, run: &Run) {
        if self.panels[part as usize].area.is_empty() {
            return;
        }
        let (note, focused) = (self.note(part, run), part == self.focus);
        let pane = Pane { key, title: part.title(), note, focused };
        // The tree always shows which file the diff is in, and the list how far the walk has come.
        let marked = focused || part == Part::Files || part == Part::ToRead && self.is_walking;
        let (panel, names) = (&mut self.panels[part as usize], &self.test_names);
        let mut inner = pane.draw(panel.area, buf, theme);
        if panel.items.is_empty() {
            StyledLine::new(Tone::Muted, part.when_empty(run)).draw(
                widgets::inset(inner, 1),
                buf,
                theme,
            );
        } else if part == Part::Tests && inner.height > 1 {
            results::columns(&panel.items[0]).draw(widgets::inset(inner, 1), buf, theme);
            [_, inner] = Layout::vertical([Length(1), Fill(1)]).areas(inner);
        }
        panel.list.draw(inner, buf, theme, marked, panel.items.len(), |index| {
            panel.items[index].row(inner.width.saturating_sub(2), names)
        });
    }
}

fn no_diff(run: &Run) -> Detail {
    let mut page = Detail::new("Diff");
    page.text(Tone::Muted, Part::Diff.when_empty(run));
    if let Some(call) = run.state.refusal() {
        page.paras.push(Para::blank());
        page.paras.extend(describe::refusal(call));
    }
    page
}

fn found(query: &str, matches: Matches) -> StyledLine {
    let more = if matches.complete { "" } else { "+" };
    let (tone, count) = match (matches.position, matches.count) {
        (_, 0) if matches.complete => (Tone::Warning, "no match".to_owned()),
        (Some(position), count) => (Tone::Text, format!("{position} of {count}{more}")),
        (None, count) => (Tone::Text, format!("{count}{more} found")),
    };
    StyledLine::new(Tone::Accent, format!("/{} ", crate::util::text::one_line(query, 30)))
        .and(tone, count)
}
