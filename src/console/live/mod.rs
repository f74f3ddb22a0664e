//! Holds the panes that show a run as it happens, or as it is replayed.

mod head;
mod view;

pub use head::Scene;
use ratatui::layout::{Position, Rect};

use super::describe::{self, Detail};
use super::keys::Action;
use super::overlay::Overlay;
use super::request::Request;
use super::term::Mouse;
use super::viewer::Move;
use super::widgets::{List, Pager, Para};
use crate::protocol::{Check, RunKind, RunState};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Agent,
    Calls,
    Policy,
    Checks,
    Output,
}

const PARTS: [Part; 5] = [Part::Agent, Part::Calls, Part::Policy, Part::Checks, Part::Output];

/// The panes that a run has, in the order of their keys. With no agent there are no calls.
fn parts(state: &RunState) -> &'static [Part] {
    if state.setup.kind == RunKind::Verify {
        &[Part::Agent, Part::Checks, Part::Output]
    } else {
        &PARTS
    }
}

pub struct Live {
    focus: Part,
    zoomed: bool,
    /// Whether the agent's pane shows each call's arguments and result.
    pub verbose: bool,
    agent: Pager,
    calls: List,
    policy: List,
    checks: List,
    output: Pager,
    /// Where each of [`PARTS`] was last drawn.
    areas: [Rect; PARTS.len()],
}

impl Default for Live {
    fn default() -> Self {
        Self {
            focus: Part::Calls,
            zoomed: false,
            verbose: false,
            agent: Pager::following(),
            calls: List::following(),
            policy: List::following(),
            checks: List::following(),
            output: Pager::following(),
            areas: Default::default(),
        }
    }
}

/// What scrolls in a pane.
enum Scroller<'a> {
    Text(&'a mut Pager),
    /// With the number of rows.
    Rows(&'a mut List, usize),
}

impl Live {
    pub fn act(&mut self, action: Action, state: &RunState) -> Option<Request> {
        self.settle(state);
        let parts = parts(state);
        let at = parts.iter().position(|part| *part == self.focus)?;
        let turn = |by: usize| parts[(at + by) % parts.len()];
        match action {
            Action::Go(step) => self.step(step, state),
            Action::NextPane => self.focus = turn(1),
            Action::PreviousPane => self.focus = turn(parts.len() - 1),
            Action::Pane(index) => self.focus = *parts.get(index)?,
            Action::Zoom => self.zoomed = !self.zoomed,
            Action::Open => return self.detail(state).map(|page| Overlay::page(page).into()),
            _ => {}
        }
        None
    }

    /// Returns whether there was anything to back out of.
    pub fn back(&mut self) -> bool {
        std::mem::take(&mut self.zoomed)
    }

    pub fn mouse(&mut self, mouse: Mouse, at: Position, state: &RunState) -> Option<Request> {
        let part = PARTS[self.areas.iter().position(|area| area.contains(at))?];
        let was_focused = self.focus == part;
        if mouse == Mouse::Click {
            self.focus = part;
        }
        match (mouse, self.scroller(part, state)) {
            (Mouse::Wheel(rows), Scroller::Text(pager)) => pager.scroll(rows),
            (Mouse::Wheel(rows), Scroller::Rows(list, count)) => list.scroll(rows, count),
            (Mouse::Click, Scroller::Rows(list, count)) => {
                let index = list.index_at(at, count)?;
                if was_focused && list.cursor(count) == Some(index) {
                    return self.act(Action::Open, state);
                }
                list.select(index);
            }
            _ => return None,
        }
        self.moved_in(part);
        None
    }

    /// Another check's output starts at its end, wherever the last one was scrolled to.
    fn moved_in(&mut self, part: Part) {
        if part == Part::Checks {
            self.output = Pager::following();
        }
    }

    fn settle(&mut self, state: &RunState) {
        if !parts(state).contains(&self.focus) {
            self.focus = Part::Output;
        }
    }

    fn step(&mut self, step: Move, state: &RunState) {
        match self.scroller(self.focus, state) {
            Scroller::Text(pager) => pager.step(step),
            Scroller::Rows(list, count) => list.step(step, count),
        }
        self.moved_in(self.focus);
    }

    fn scroller(&mut self, part: Part, state: &RunState) -> Scroller<'_> {
        match part {
            Part::Agent => Scroller::Text(&mut self.agent),
            Part::Calls => Scroller::Rows(&mut self.calls, state.calls.len()),
            Part::Policy => Scroller::Rows(&mut self.policy, state.calls.len()),
            Part::Checks => Scroller::Rows(&mut self.checks, state.checks.len()),
            Part::Output => Scroller::Text(&mut self.output),
        }
    }

    /// Checks run side by side, so the one to follow is not always the last.
    fn check<'a>(&self, state: &'a RunState) -> Option<&'a Check> {
        let follows = self.checks.is_following() && self.focus != Part::Checks;
        let running = state.checks.iter().rfind(|check| follows && check.end.is_none());
        running.or_else(|| state.checks.get(self.checks.cursor(state.checks.len())?))
    }

    fn detail(&self, state: &RunState) -> Option<Detail> {
        let call =
            |list: &List| state.calls.get(list.cursor(state.calls.len())?).map(describe::call);
        match self.focus {
            Part::Agent => {
                let paras = view::transcript(state, self.verbose)
                    .into_iter()
                    .map(Para::into_owned)
                    .collect();
                Some(Detail { title: "Agent".to_owned(), paras })
            }
            Part::Calls => call(&self.calls),
            Part::Policy => call(&self.policy),
            Part::Checks | Part::Output => self.check(state).map(describe::check),
        }
    }
}
