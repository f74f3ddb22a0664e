//! Keeps the list of what to read up to date, and walks the reader through it.

use super::items::{Item, Target};
use super::{Part, Review, reading};
use crate::console::marks;
use crate::console::request::{Notice, Request};
use crate::console::run::Run;
use crate::console::widgets::{Row, StyledLine, Tone};
use crate::protocol::{MarkedLines, RunState};
use crate::report::{Report, Topic};

/// How much of a run's marks the viewer has been given.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct MarksGiven {
    marks: usize,
    proofs: usize,
    patch_fails: bool,
    are_complete: bool,
}

impl Review {
    /// Gives the viewer the marks that it lacks, and returns those.
    pub(super) fn pass_on_marks<'a>(&mut self, run: &'a Run) -> &'a [MarkedLines] {
        let (state, proofs) = (&run.state, &run.side_files.proofs);
        let patch_fails = !reading::failures(state).is_empty();
        let are_complete = state.verdict.is_some();
        let now = MarksGiven {
            marks: state.marks.len(),
            proofs: proofs.len(),
            patch_fails,
            are_complete,
        };
        let Some(viewer) = self.viewer.as_mut().filter(|_| self.given != now) else { return &[] };
        let mut given = std::mem::replace(&mut self.given, now);
        if (given.proofs, given.patch_fails) != (now.proofs, now.patch_fails) {
            viewer.clear_marks();
            given = MarksGiven::default();
        }
        let added = &state.marks[given.marks..];
        let shown = Vec::from_iter(added.iter().filter_map(|lines| self.shown_mark(lines, state)));
        let shown = shown.into_iter().chain(proofs[given.proofs..].iter().map(Into::into));
        if let Some(viewer) = &mut self.viewer {
            viewer.add_marks(shown, are_complete);
        }
        added
    }

    /// The selected row stays selected, and at its place on the screen.
    pub(super) fn change_list(&mut self, change: impl FnOnce(&mut Vec<Item>)) {
        let panel = &mut self.panels[Part::ToRead as usize];
        let selected = panel.list.cursor(panel.items.len()).filter(|_| self.is_walking);
        let selected =
            selected.map(|at| (at, panel.items[at].topic, panel.items[at].target.clone()));
        change(&mut panel.items);
        if let Some((was_at, topic, target)) = selected {
            let is_same =
                |at: &usize| (panel.items[*at].topic, &panel.items[*at].target) == (topic, &target);
            let nearest =
                (0..panel.items.len()).filter(is_same).min_by_key(|at| at.abs_diff(was_at));
            panel.list.follow_row(was_at, nearest.unwrap_or(was_at));
        }
    }

    /// The rows that are walked, which end with the open comments of earlier rounds.
    pub(super) fn things_to_read(&self) -> &[Item] {
        let items = &self.panels[Part::ToRead as usize].items;
        &items[..items.partition_point(|item| item.topic.is_some() || item.is_old)]
    }

    fn walked_to(&self) -> Option<usize> {
        let panel = &self.panels[Part::ToRead as usize];
        let at = panel.list.cursor(panel.items.len()).filter(|_| self.is_walking);
        at.filter(|at| *at < self.things_to_read().len())
    }

    /// Goes to the next thing to read or to the one before, and round at the ends.
    pub(super) fn walk(&mut self, forward: bool, run: &Run) -> Option<Request> {
        let count = self.things_to_read().len();
        let next = match self.walked_to() {
            _ if count == 0 && run.is_live() => {
                return Some(Notice::info("There is nothing to read yet.").into());
            }
            _ if count == 0 => return Some(Notice::good("Nothing is left to read.").into()),
            Some(at) if forward => (at + 1) % count,
            None if forward => 0,
            at => (at.unwrap_or(0) + count - 1) % count,
        };
        self.walk_to(next);
        None
    }

    fn walk_to(&mut self, index: usize) {
        self.panels[Part::ToRead as usize].list.select(index);
        self.focus_on(Part::ToRead);
        if self.shows_diff() {
            self.focus = Part::Diff;
        }
    }

    /// Goes to the first thing to read when the checks are judged, and again with the verdict. Single
    /// marks move nothing, and nothing moves once the reader has pressed a key or used the mouse.
    pub(super) fn open_on_first(&mut self, state: &RunState) {
        let has_reasons = !state.early_failures.is_empty() || !state.early_findings.is_empty();
        let known = (has_reasons, state.verdict.is_some());
        if !self.current
            || std::mem::replace(&mut self.opened_with, known) == known
            || self.has_started
        {
            return;
        }
        // A page that only says again what stands above the diff is not worth hiding the diff for.
        let has_output = Report::of(state).is_some_and(|report| !report.excerpts().is_empty());
        let first = self.things_to_read().iter().position(|item| match item.target {
            Target::Place(_) => !item.is_old,
            _ => item.topic == Some(Topic::Failure) && has_output,
        });
        if let Some(first) = first {
            self.walk_to(first);
        }
    }

    /// What the tests show of the cursor's line, and how far the walk has come, in `width` columns.
    pub(super) fn status(&self, width: u16) -> Row {
        let Some(viewer) = &self.viewer else { return Row::default() };
        let (things, cursor) = (self.things_to_read(), viewer.cursor().map(Target::Place));
        let here = self.walked_to().filter(|at| Some(&things[*at].target) == cursor.as_ref());
        let right = here.map_or_else(StyledLine::default, |at| {
            StyledLine::new(Tone::Text, format!(" {} of {} ", at + 1, things.len()))
        });
        let left = if let Some(mark) = viewer.mark_at_cursor() {
            let (tone, sign) = marks::sign(mark.mark);
            let lead = StyledLine::new(tone, format!(" {sign} {}  ", mark.title));
            let room = width.saturating_sub(lead.width() + right.width() + 2);
            match &mark.test {
                Some((_, name)) => {
                    let (own, scope) = self.test_names.fit(name, room.into());
                    lead.and(Tone::Text, own).and(Tone::Muted, scope).space()
                }
                None => lead.then(StyledLine::within(Tone::Muted, &mark.why, room)).space(),
            }
        } else if here.is_some_and(|at| things[at].topic == Some(Topic::NewTest)) {
            StyledLine::new(Tone::Info, " + test  ")
                .and(Tone::Muted, "It says what the patch claims. Is that what you want? ")
        } else {
            StyledLine::default()
        };
        Row { left, right }
    }
}
