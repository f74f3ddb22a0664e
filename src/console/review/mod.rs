//! The review screen has the verdict on top, and below it the diff with its evidence.

mod head;
mod items;
mod results;

use std::sync::Arc;

use items::{Item, Target};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};

use super::Appearance;
use super::describe::{self, Detail};
use super::hints::Hints;
use super::keys::Action::{self, Go};
use super::overlay::{Overlay, Question};
use super::request::{Effect, Notice, Request};
use super::run::Run;
use super::sender::{Message, UiSender};
use super::term::Mouse;
use super::theme::Theme;
use super::viewer::{Matches, Move, Viewer};
use super::widgets::{self, List, Pane, Para, StyledLine, Tone};
use crate::protocol::{Choice, FileChange, Side, tally};
use crate::review::Notes;
use crate::util::text::words;

/// The panes, in the order of their keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Part {
    #[default]
    Diff,
    Findings,
    Files,
    Tests,
    Checks,
    Evidence,
}

const PARTS: [Part; 6] =
    [Part::Diff, Part::Findings, Part::Files, Part::Tests, Part::Checks, Part::Evidence];

#[derive(Default)]
struct Panel {
    items: Vec<Item>,
    list: List,
    area: Rect,
    /// Its name in the row of tabs that a narrow screen has.
    tab: Rect,
}

impl Panel {
    fn target(&self) -> Option<&Target> {
        Some(&self.items[self.list.cursor(self.items.len())?].target)
    }
}

#[derive(Default)]
pub struct Review {
    /// Made once there is a patch with something in it.
    viewer: Option<Viewer>,
    /// One for each of [`PARTS`]; that of the diff has no items.
    panels: [Panel; PARTS.len()],
    focus: Part,
    zoomed: bool,
    /// Whether the panels and the viewer's marks agree with the run.
    current: bool,
    /// The finding that was last gone to.
    finding: Option<usize>,
    query: String,
    /// The viewer has only the first files so far.
    is_preview: bool,
    last_move: Option<Move>,
}

impl Review {
    pub fn invalidate(&mut self) {
        self.current = false;
    }

    /// Brings the panes up to date with the run.
    pub fn refresh(&mut self, run: &Run, sender: &UiSender) {
        if std::mem::replace(&mut self.current, true) {
            return;
        }
        let (state, files) = (&run.state, items::files_of(&run.state));
        let was_preview = std::mem::replace(&mut self.is_preview, !state.preview.is_empty());
        if was_preview && !self.is_preview {
            self.end_preview(files);
        }
        if self.viewer.is_none() && !files.is_empty() {
            let (dossier, sender) = (run.dossier.clone(), sender.clone());
            let blobs = Arc::new(move |blob: &crate::protocol::Blob| dossier.blob(&blob.sha256));
            let wake = Arc::new(move || _ = sender.send(Message::Redraw));
            self.viewer = Some(Viewer::new(files, blobs, wake));
        }
        if let Some(viewer) = &mut self.viewer {
            let notes = &run.side_files.notes;
            viewer.set_findings(state.verdict.as_ref().map_or(&[], |verdict| &verdict.findings));
            viewer.set_citations(&state.citations);
            viewer.set_proofs(&run.side_files.proofs);
            viewer.set_comments(&notes.comments);
            viewer.set_reviewed(
                files.iter().filter(|file| notes.is_reviewed(file)).map(|file| &file.path),
            );
        }
        for (part, panel) in PARTS.into_iter().zip(&mut self.panels) {
            panel.items = match part {
                Part::Diff => Vec::new(),
                Part::Findings => items::findings(run),
                Part::Files => items::files(run),
                Part::Tests => results::items(state),
                Part::Checks => items::checks(run),
                Part::Evidence => items::evidence(run),
            };
        }
    }

    /// The reader keeps their place, and one who asked for the end gets the real end.
    fn end_preview(&mut self, files: &[FileChange]) {
        let Some(viewer) = self.viewer.as_mut().filter(|_| !files.is_empty()) else {
            self.viewer = None;
            return;
        };
        viewer.extend(files);
        if !self.query.is_empty() {
            viewer.search(&self.query);
        } else if self.last_move == Some(Move::Bottom) {
            viewer.act(Move::Bottom);
        }
    }

    pub fn act(&mut self, action: Action, run: &mut Run, who: &str) -> Option<Request> {
        let turn = |by: usize| PARTS[(self.focus as usize + by) % PARTS.len()];
        match action {
            Action::Go(step) => self.step(step),
            Action::NextPane => self.focus_on(turn(1)),
            Action::PreviousPane => self.focus_on(turn(PARTS.len() - 1)),
            Action::Pane(index) => self.focus_on(*PARTS.get(index)?),
            Action::Zoom => self.zoomed = !self.zoomed,
            Action::Open => return self.open(run, who),
            Action::NextFinding => return self.next_finding(run),
            Action::Approve => return Some(Overlay::decision(Choice::Approved, run)),
            Action::Reject => return Some(Overlay::decision(Choice::Rejected, run)),
            Action::Search if self.viewer.is_some() => return Some(Overlay::search().into()),
            Action::Editor
            | Action::Copy
            | Action::Comment
            | Action::CommentFile
            | Action::DeleteComment
            | Action::Reviewed
                if self.viewer.is_none() || !self.shows_diff() =>
            {
                return Some(
                    Notice::info("That key acts on the diff, which is not in sight.").into(),
                );
            }
            Action::Editor => return self.viewer.as_ref()?.cursor().map(Request::Edit),
            Action::Copy => {
                let viewer = self.viewer.as_mut()?;
                let text = viewer.selected_text()?;
                viewer.clear_selection();
                return Some(Request::Effect(Effect::Copy(text)));
            }
            _ => return self.annotate(action, run, who),
        }
        None
    }

    /// Returns whether there was anything to back out of.
    pub fn back(&mut self) -> bool {
        match &mut self.viewer {
            Some(viewer) if viewer.has_selection() => viewer.clear_selection(),
            _ if !self.query.is_empty() => self.search(""),
            _ if self.zoomed => self.zoomed = false,
            _ if self.focus != Part::Diff => self.focus = Part::Diff,
            _ => return false,
        }
        true
    }

    pub fn search(&mut self, query: &str) {
        (self.focus, self.query) = (Part::Diff, query.to_owned());
        self.viewer.iter_mut().for_each(|viewer| viewer.search(query));
    }

    pub fn mouse(&mut self, mouse: Mouse, at: Position) {
        let under = |area: fn(&Panel) -> Rect| {
            self.panels.iter().position(|panel| area(panel).contains(at))
        };
        if let Some(index) = under(|panel| panel.tab).filter(|_| mouse == Mouse::Click) {
            return self.focus_on(PARTS[index]);
        }
        let Some(index) = under(|panel| panel.area) else { return };
        if PARTS[index] == Part::Diff {
            let shows_diff = self.shows_diff();
            let Some(viewer) = self.viewer.as_mut().filter(|_| shows_diff) else { return };
            return match mouse {
                Mouse::Wheel(rows) => viewer.scroll(rows),
                Mouse::Drag => viewer.drag(at.y),
                Mouse::Click => {
                    self.focus = Part::Diff;
                    viewer.click(at.x, at.y);
                }
            };
        }
        let Panel { items, list, .. } = &mut self.panels[index];
        match mouse {
            Mouse::Wheel(rows) => list.scroll(rows.signum(), items.len()),
            Mouse::Click => {
                list.index_at(at, items.len()).into_iter().for_each(|row| list.select(row))
            }
            Mouse::Drag => return,
        }
        self.focus = PARTS[index];
        self.follow();
    }

    fn target(&self) -> Option<&Target> {
        self.panels[self.focus as usize].target()
    }

    fn shows_diff(&self) -> bool {
        matches!(self.target(), None | Some(Target::Place(_)))
    }

    fn focus_on(&mut self, part: Part) {
        self.focus = part;
        // The tree's cursor follows the diff, so there is nowhere new to go.
        if part != Part::Files {
            self.follow();
        }
    }

    /// Takes the diff to the selected row's line.
    fn follow(&mut self) {
        let target = self.panels[self.focus as usize].target();
        if let (Some(Target::Place(place)), Some(viewer)) = (target, &mut self.viewer) {
            viewer.jump(&place.path, place.side, place.line);
        }
    }

    fn step(&mut self, step: Move) {
        use Move::{Bottom, Down, HalfPageDown, HalfPageUp, PageDown, PageUp, Top, Up};
        let vertical = matches!(
            step,
            Up | Down | HalfPageUp | HalfPageDown | PageUp | PageDown | Top | Bottom
        );
        if vertical && self.focus != Part::Diff {
            let Panel { items, list, .. } = &mut self.panels[self.focus as usize];
            list.step(step, items.len());
            self.follow();
        } else if let Some(viewer) = &mut self.viewer {
            (self.focus, self.last_move) = (Part::Diff, Some(step));
            viewer.act(step);
        }
    }

    fn open(&mut self, run: &mut Run, who: &str) -> Option<Request> {
        if self.focus == Part::Diff {
            let viewer = self.viewer.as_mut()?;
            if viewer.comment_at_cursor().is_some() {
                return self.annotate(Action::Comment, run, who);
            }
            viewer.act(Move::MoreContext);
        } else if let Some(page) = self.target()?.detail(run) {
            return Some(Overlay::page(page).into());
        } else {
            self.follow();
            self.focus = Part::Diff;
        }
        None
    }

    fn next_finding(&mut self, run: &Run) -> Option<Request> {
        let count = run
            .state
            .verdict
            .as_ref()
            .map_or(0, |verdict| verdict.failures.len() + verdict.findings.len());
        if count == 0 {
            return Some(Notice::info("There are no findings.").into());
        }
        let next = self.finding.map_or(0, |last| (last + 1) % count);
        self.finding = Some(next);
        self.panels[Part::Findings as usize].list.select(next);
        self.focus_on(Part::Findings);
        if self.shows_diff() {
            self.focus = Part::Diff;
        }
        None
    }
}

impl Review {
    fn annotate(&mut self, action: Action, run: &mut Run, who: &str) -> Option<Request> {
        let viewer = self.viewer.as_ref()?;
        let place = viewer.cursor()?;
        let id = viewer.comment_at_cursor();
        let existing = run
            .side_files
            .notes
            .comments
            .iter()
            .find(|comment| Some(comment.id.as_str()) == id)
            .cloned();
        let draft = |side, line| Notes::draft(&place.path, side, line, who);
        match action {
            Action::Comment => Some(
                Overlay::comment(existing.unwrap_or_else(|| draft(place.side, place.line))).into(),
            ),
            Action::CommentFile => Some(Overlay::comment(draft(Side::New, None)).into()),
            Action::DeleteComment => Some(match existing {
                Some(comment) => Overlay::question(Question::DeleteComment(comment)).into(),
                None => Notice::info("There is no comment under the cursor.").into(),
            }),
            Action::Reviewed => self.toggle_reviewed(&place.path, run),
            _ => None,
        }
    }

    /// Marking a file moves on to the next one that is not marked.
    fn toggle_reviewed(&mut self, path: &str, run: &mut Run) -> Option<Request> {
        let (files, notes) = (items::files_of(&run.state), &mut run.side_files.notes);
        let index = files.iter().position(|file| file.path == path)?;
        let reviewed = !notes.is_reviewed(&files[index]);
        if let Err(error) = notes.set_reviewed(&run.dossier, &files[index], reviewed) {
            return Some(Notice::bad(format!("The mark was not saved: {error}")).into());
        }
        self.invalidate();
        if !reviewed {
            return None;
        }
        match files[index..].iter().chain(&files[..index]).find(|file| !notes.is_reviewed(file)) {
            Some(next) => _ = self.viewer.as_mut()?.jump(&next.path, Side::New, None),
            None => return Some(Notice::good("Every file is reviewed.").into()),
        }
        self.focus = Part::Diff;
        None
    }
}

/// From this size on, every pane is in sight at once.
const ROOMY: (u16, u16) = (120, 22);

impl Part {
    fn title(self) -> &'static str {
        ["Diff", "Findings", "Files", "Tests", "Checks", "Evidence"][self as usize]
    }

    fn when_empty(self, run: &Run) -> &'static str {
        match self {
            Self::Diff | Self::Files if run.is_live() => "Waiting for the patch…",
            Self::Diff | Self::Files => "No changes.",
            Self::Findings | Self::Tests | Self::Checks if run.is_live() => "None yet.",
            Self::Findings => "None.",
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
    pub fn hints(&self, run: &Run) -> Hints {
        const HUNK: &[Action] = &[Go(Move::PreviousHunk), Go(Move::NextHunk)];
        const FILE: &[Action] = &[Go(Move::PreviousFile), Go(Move::NextFile)];
        const MOVE: &[Action] = &[Go(Move::Down), Go(Move::Up)];
        const MATCH: &[Action] = &[Go(Move::NextMatch), Go(Move::PreviousMatch)];
        const DIFF: &[&[Action]] = &[
            &[Action::Approve],
            &[Action::Reject],
            &[Action::Comment],
            &[Action::NextFinding],
            HUNK,
            FILE,
            &[Action::Reviewed],
            &[Action::Search],
            &[Action::NextPane],
            &[Go(Move::ToggleSideBySide)],
            &[Go(Move::ToggleWrap)],
            &[Action::Editor],
            &[Action::Verdict],
            &[Action::Zoom],
            &[Action::Command],
        ];
        const SIDE: &[&[Action]] = &[
            &[Action::Approve],
            &[Action::Reject],
            MOVE,
            &[Action::Open],
            &[Action::NextPane],
            &[Action::Zoom],
            &[Action::Back],
        ];
        match self.focus {
            Part::Diff if !self.query.is_empty() => Hints::Bound(
                &[],
                &[
                    MATCH,
                    &[Action::Back],
                    &[Action::Approve],
                    &[Action::Reject],
                    &[Action::Comment],
                ],
            ),
            Part::Diff if self.viewer.is_none() && !run.is_live() => Hints::Bound(
                &[],
                &[
                    &[Action::Verdict],
                    &[Action::Reject],
                    &[Action::NextPane],
                    &[Action::StartReplay],
                    &[Action::Back],
                ],
            ),
            Part::Diff if run.is_live() && run.is_hosted() => {
                Hints::Bound(&[("Ctrl-c", "stop")], &DIFF[2..])
            }
            Part::Diff if run.is_live() => Hints::Bound(&[], &DIFF[2..]),
            Part::Diff => Hints::Bound(&[], DIFF),
            _ => Hints::Bound(&[], SIDE),
        }
    }

    pub fn draw(
        &mut self,
        area: Rect,
        buf: &mut Buffer,
        appearance: &Appearance,
        run: &Run,
        elapsed: u64,
    ) {
        let theme = &appearance.theme;
        let mut body = head::draw(area, buf, appearance, run, elapsed);
        let keys = appearance.keys.labels(Action::Pane(0));
        let key = |part: Part| keys.get(part as usize).map_or("", String::as_str);
        self.panels.iter_mut().for_each(|panel| (panel.area, panel.tab) = Default::default());
        if area.width >= ROOMY.0 && body.height >= ROOMY.1 && !self.zoomed {
            self.lay_out_all(body);
        } else {
            let tabs;
            [tabs, body] = Layout::vertical([Length(1), Fill(1)]).areas(body);
            self.draw_tabs(tabs, buf, theme, key);
            self.lay_out_focused(body);
        }
        self.draw_main(buf, theme, run, key(Part::Diff));
        self.select_current_file();
        for part in PARTS.into_iter().skip(1) {
            let (note, focused) = (self.note(part, run), part == self.focus);
            let pane = Pane { key: key(part), title: part.title(), note, focused };
            draw_panel(&mut self.panels[part as usize], part, pane, buf, theme, run);
        }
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

    fn lay_out_focused(&mut self, body: Rect) {
        let height = match self.focus {
            Part::Diff => 0,
            _ if self.zoomed || body.height < 10 => body.height,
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
        for (part, panel) in PARTS.into_iter().zip(&mut self.panels) {
            let count = match (part, panel.items.len()) {
                (Part::Findings, count @ 1..) => format!(" ({count})"),
                _ => String::new(),
            };
            let tab = match part == self.focus {
                true => StyledLine::badge(
                    Tone::Muted,
                    &format!("{} {}{count}", key(part), part.title()),
                ),
                false => StyledLine::new(Tone::Key, format!(" {} ", key(part)))
                    .and(Tone::Text, part.title())
                    .and(Tone::Warning, count)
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
            viewer.draw(area.inner(ratatui::layout::Margin::new(1, 1)), buf, theme, focused);
            let note = self.note(Part::Diff, run);
            Pane { key, title: "Diff", note, focused }.draw(area, buf, theme);
            return;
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
                StyledLine::new(Tone::Warning, "more files are coming…")
            }
            Part::Diff => match self.viewer.as_ref().and_then(|viewer| viewer.matches()) {
                Some(matches) => found(&self.query, matches),
                None => {
                    let (added, removed) =
                        state.patch.as_ref().map(|patch| patch.size()).unwrap_or_default();
                    StyledLine::new(Tone::Muted, words::count(files.len(), "file"))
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
            Part::Evidence => share(
                state.citations.iter().filter(|cited| cited.matched).count(),
                state.citations.len(),
                "citations match",
            ),
            Part::Findings | Part::Checks => StyledLine::default(),
        }
    }
}

fn draw_panel(
    panel: &mut Panel,
    part: Part,
    pane: Pane<'_>,
    buf: &mut Buffer,
    theme: &Theme,
    run: &Run,
) {
    if panel.area.is_empty() {
        return;
    }
    // The tree always shows which file the diff is in.
    let marked = pane.focused || part == Part::Files;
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
    panel
        .list
        .draw(inner, buf, theme, marked, panel.items.len(), |index| panel.items[index].row.clone());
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
