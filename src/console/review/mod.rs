//! The review screen has the verdict on top, and below it the diff with its evidence.

mod annotate;
mod draw;
mod head;
mod hints;
mod items;
mod reading;
mod results;
mod rounds;
mod views;
mod walk;

use std::collections::HashSet;
use std::sync::Arc;

use items::{Item, Target};
use ratatui::layout::{Position, Rect};
use walk::MarksGiven;

use super::context::AppContext;
use super::keys::Action;
use super::overlay::Overlay;
use super::request::{Effect, Notice, Request};
use super::run::Run;
use super::sender::UiSender;
use super::term::Mouse;
use super::test_names::TestNames;
use super::viewer::{Move, Reading, Viewer};
use super::widgets::List;
use crate::protocol::{Choice, FileChange, LineCounts, Side, TestResult};
use crate::report::Topic;
use crate::review::EarlierRound;

/// The panes, in the order of their keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Part {
    #[default]
    Diff,
    ToRead,
    Files,
    Tests,
    Checks,
    Evidence,
}

const PARTS: [Part; 6] =
    [Part::Diff, Part::ToRead, Part::Files, Part::Tests, Part::Checks, Part::Evidence];

#[derive(Default)]
struct Panel {
    items: Vec<Item>,
    list: List,
    area: Rect,
    /// Its name in the row of tabs that a narrow screen has.
    tab: Rect,
}

impl Panel {
    fn selected(&self) -> Option<&Item> {
        Some(&self.items[self.list.cursor(self.items.len())?])
    }

    fn target(&self) -> Option<&Target> {
        self.selected().map(|item| &item.target)
    }
}

#[derive(Default)]
pub struct Review {
    /// Made once there is a patch with something in it.
    viewer: Option<Viewer>,
    /// Set while the viewer shows only what has changed since this round.
    since: Option<Arc<EarlierRound>>,
    /// The viewer that is out of sight, with the marks that it has.
    other_view: Option<(Viewer, MarksGiven)>,
    /// One for each of [`PARTS`]; that of the diff has no items.
    panels: [Panel; PARTS.len()],
    focus: Part,
    zoomed: bool,
    /// Whether the panels and the viewer agree with the run, new marks aside.
    current: bool,
    given: MarksGiven,
    test_names: Arc<TestNames>,
    /// Whether the selected row of the list to read has been gone to.
    is_walking: bool,
    /// Whether the reader has pressed a key or used the mouse here.
    pub has_started: bool,
    /// Whether there were early failures or findings, and a verdict, when the screen was last drawn.
    opened_with: (bool, bool),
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
        if run.awaits_rounds() {
            return;
        }
        if std::mem::replace(&mut self.current, true) {
            let added = self.pass_on_marks(run);
            if run.state.verdict.is_none() && added.iter().any(|lines| lines.mark.is_to_read()) {
                let since = self.since.clone();
                self.change_list(|items| {
                    reading::add_lines(items, &run.state, added, since.as_deref())
                });
                self.panels[Part::Files as usize].items = self.file_items(run);
            }
            return;
        }
        let (state, files) = (&run.state, items::files_of(&run.state));
        let was_preview = std::mem::replace(&mut self.is_preview, !state.preview.is_empty());
        if was_preview && !self.is_preview {
            self.end_preview(files);
        }
        if self.viewer.is_none() && !files.is_empty() {
            self.open_viewer(run, sender);
        }
        let tests = state.checks.iter().flat_map(|check| &check.end).flat_map(|end| &end.tests);
        let tests: HashSet<&str> = tests.map(TestResult::name).collect();
        self.test_names = Arc::new(TestNames::new(tests));
        self.pass_on_notes(run);
        self.pass_on_marks(run);
        let since = self.since.clone();
        self.change_list(|items| *items = reading::items(run, since.as_deref()));
        self.panels[Part::Files as usize].items = self.file_items(run);
        for (part, panel) in PARTS.into_iter().zip(&mut self.panels) {
            panel.items = match part {
                Part::Diff | Part::ToRead | Part::Files => continue,
                Part::Tests => results::items(state),
                Part::Checks => items::checks(run),
                Part::Evidence => items::evidence(run),
            };
        }
    }

    fn file_items(&self, run: &Run) -> Vec<Item> {
        items::files(run, self.files(&run.state), self.viewer.as_ref())
    }

    /// Keeps the cursor on its line when more files come, even if the reader asked for the end.
    pub fn stay_in_place(&mut self) {
        self.last_move = None;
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

    pub fn act(&mut self, action: Action, run: &mut Run, context: &AppContext) -> Option<Request> {
        self.has_started = true;
        let turn = |by: usize| PARTS[(self.focus as usize + by) % PARTS.len()];
        match action {
            Action::Go(step) => self.step(step),
            Action::NextPane => self.focus_on(turn(1)),
            Action::PreviousPane => self.focus_on(turn(PARTS.len() - 1)),
            Action::Pane(index) => self.focus_on(*PARTS.get(index)?),
            Action::Zoom => self.zoomed = !self.zoomed,
            Action::Open => return self.open(run, context),
            Action::Since => return self.switch_view(run, &context.sender),
            Action::NextToRead => return self.walk(true, run),
            Action::PreviousToRead => return self.walk(false, run),
            Action::Approve => {
                let mut reading = self.viewer.as_mut().map(Viewer::reading).unwrap_or_default();
                let listed =
                    reading::known(&run.state, Topic::ToRead).into_iter().filter_map(|it| it.lines);
                let known = listed
                    .filter(|it| !it.allowed && self.since.iter().any(|then| then.had_to_read(it)));
                reading.before = LineCounts::of(known).to_read();
                return Some(Overlay::decision(Choice::Approved, run, reading));
            }
            Action::Reject => {
                return Some(Overlay::decision(Choice::Rejected, run, Reading::default()));
            }
            Action::Search if self.viewer.is_some() => return Some(Overlay::search().into()),
            Action::Comment | Action::DeleteComment | Action::CloseComment
                if self.comment(run).is_some() =>
            {
                return self.annotate(action, run, context);
            }
            Action::Editor
            | Action::CloseComment
            | Action::ReviewedHunk
            | Action::DropHunk
            | Action::DropFile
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
            Action::Editor => {
                let viewer = self.viewer.as_ref()?;
                let mut place = viewer.cursor()?;
                if self.since.is_some() {
                    (place.side, place.line) =
                        (Side::New, viewer.selected_new_lines().map(|it| it.0));
                }
                return Some(Request::Edit(place));
            }
            Action::Copy => {
                let viewer = self.viewer.as_mut()?;
                let text = viewer.selected_text()?;
                viewer.clear_selection();
                return Some(Request::Effect(Effect::Copy(text)));
            }
            _ => return self.annotate(action, run, context),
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
        self.has_started = true;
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
        self.is_walking |= self.focus == Part::ToRead && self.target().is_some();
        if let Some(Target::Place(place)) = self.target().cloned() {
            self.jump(&place);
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

    fn open(&mut self, run: &mut Run, context: &AppContext) -> Option<Request> {
        if self.focus == Part::Diff {
            let viewer = self.viewer.as_mut()?;
            if viewer.comment_at_cursor().is_some() {
                return self.annotate(Action::Comment, run, context);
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
}
