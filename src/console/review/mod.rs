//! The review screen has the verdict on top, and below it the diff with its evidence.

mod head;
mod items;
mod notes;
mod results;
mod view;

use std::sync::Arc;

use ratatui::layout::{Position, Rect};

use self::items::{Item, Target};
use super::keys::Action;
use super::overlay::Overlay;
use super::request::{Effect, Notice, Request};
use super::run::Run;
use super::sender::{Message, UiSender};
use super::term::Mouse;
use super::viewer::{Move, Viewer};
use super::widgets::List;
use crate::protocol::{Choice, FileChange};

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
