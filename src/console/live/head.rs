//! Draws what stands above the live panes: the phase, the budgets, and a refusal or the verdict.

use std::cmp::Ordering;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::widgets::{Block, BorderType, Widget};

use crate::console::Appearance;
use crate::console::describe;
use crate::console::keys::Action;
use crate::console::replay::Replay;
use crate::console::run::Run;
use crate::console::widgets::{self, Para, Row, StyledLine, Tone};
use crate::protocol::{Phase, RunKind, RunState, Status, View};

/// A run at one moment: now, or the moment that a replay has reached.
pub struct Scene<'a> {
    pub run: &'a Run,
    pub replay: Option<&'a Replay>,
    /// The run's own clock.
    pub elapsed: u64,
}

impl<'a> Scene<'a> {
    pub fn state(&self) -> &'a RunState {
        self.replay.map_or(&self.run.state, |replay| &replay.state)
    }

    pub fn is_live(&self) -> bool {
        self.state().completion.is_none() && self.run.broken.is_none()
    }

    /// Returns the room that is left for the panes.
    pub fn draw_head(&self, area: Rect, buf: &mut Buffer, appearance: &Appearance) -> Rect {
        let (left, right) = (self.phases(), self.budgets(area.width >= 150));
        let stacked = left.width() + right.width() + 4 > area.width;
        let [status, rest] =
            Layout::vertical([Length(1 + u16::from(stacked)), Fill(1)]).areas(area);
        let status = widgets::inset(status, 1);
        if stacked {
            status
                .rows()
                .zip([left, right])
                .for_each(|(row, styled)| styled.draw(row, buf, &appearance.theme));
        } else {
            Row { left, right }.draw(status, buf, &appearance.theme);
        }
        let Some((title, tone, paras)) = self.banner(appearance) else { return rest };
        let height = widgets::height_of(&paras, rest.width.saturating_sub(4)) + 2;
        let [banner, rest] =
            Layout::vertical([Length(height.min(rest.height / 2 + 1)), Fill(1)]).areas(rest);
        let block = Block::bordered()
            .border_type(BorderType::Double)
            .border_style(tone.style(&appearance.theme));
        widgets::draw_paras(&paras, widgets::inset(block.inner(banner), 1), buf, &appearance.theme);
        block.render(banner, buf);
        title.draw(widgets::inset(banner, 2), buf, &appearance.theme);
        rest
    }

    fn phases(&self) -> StyledLine {
        let state = self.state();
        let mut line = StyledLine::new(Tone::Title, describe::clock(self.elapsed)).space();
        if let Some(replay) = self.replay {
            let ((step, steps), speed) = (replay.progress(), replay.speed);
            let word = if replay.due.is_some() { "REPLAY" } else { "PAUSED" };
            line = StyledLine::badge(Tone::Info, &format!("{word} {step}/{steps} ×{speed}"))
                .space()
                .then(line);
        } else if self.run.stopping && self.is_live() {
            line = StyledLine::badge(Tone::Warning, "STOPPING").space().then(line);
        }
        let ready_patch = state.setup.kind == RunKind::Verify;
        for phase in [Phase::Snapshot, Phase::Baseline, Phase::Agent, Phase::Checks] {
            if ready_patch && matches!(phase, Phase::Baseline | Phase::Agent) {
                continue;
            }
            let (mark, tone) = match (phase.cmp(&state.phase), reached(state, phase)) {
                (Ordering::Equal, _) if self.is_live() => ("●", Tone::Key),
                (Ordering::Less, (_, finished)) if finished || state.phase != Phase::Done => {
                    ("✓", Tone::Text)
                }
                (Ordering::Less, (true, _)) => ("■", Tone::Warning),
                _ => ("○", Tone::Muted),
            };
            line = line.space().and(tone, format!("{mark} {} ", phase.name()));
        }
        line
    }

    fn budgets(&self, roomy: bool) -> StyledLine {
        let (state, limit) = (self.state(), &self.state().setup.budgets);
        let mut line = StyledLine::default();
        let meters = [
            ("turns", state.turns.len() as u64, limit.turns.into()),
            ("calls", state.calls.len() as u64, limit.tool_calls.into()),
            ("tokens", state.usage.total(), limit.tokens),
            ("requests", state.requests.into(), limit.requests.into()),
        ];
        let shown = if state.setup.agent.is_none() { 0 } else { 3 + usize::from(roomy) };
        let tone =
            |used: u64, all: u64| if used >= all - all / 5 { Tone::Warning } else { Tone::Text };
        for (name, used, all) in meters.into_iter().take(shown) {
            line = line.and(Tone::Muted, name).space().and(tone(used, all), short(used));
            line = line.and(Tone::Muted, format!("/{}  ", short(all)));
        }
        let line = line.and(Tone::Muted, "time limit ");
        line.and(
            tone(self.elapsed.saturating_sub(state.waited_ms), limit.time_ms),
            describe::clock(limit.time_ms),
        )
    }

    fn banner(&self, appearance: &Appearance) -> Option<(StyledLine, Tone, Vec<Para<'a>>)> {
        let state = self.state();
        if let Some(reason) = &self.run.broken {
            return Some((
                StyledLine::badge(Tone::Bad, "NO DOSSIER"),
                Tone::Bad,
                vec![Para::new(Tone::Text, reason)],
            ));
        }
        let verdict = state.verdict.as_ref().filter(|_| state.completion.is_some());
        let (title, tone, paras) = match (state.refusal(), verdict) {
            (Some(call), Some(verdict)) if verdict.status == Status::Refused => {
                (describe::status_badge(verdict.status), Tone::Bad, describe::refusal(call))
            }
            (_, Some(verdict)) => {
                let headline = vec![Para::new(Tone::Title, &verdict.headline)];
                (
                    describe::status_badge(verdict.status),
                    describe::status_mark(verdict.status).1,
                    headline,
                )
            }
            (Some(call), None) => {
                (StyledLine::badge(Tone::Bad, "⊘ CALL DENIED"), Tone::Bad, describe::refusal(call))
            }
            (None, None) => {
                let advice = state.advice.last()?;
                let paras = vec![
                    Para::led(
                        StyledLine::new(Tone::Text, "The agent recommends: "),
                        Tone::Title,
                        &advice.command,
                    ),
                    Para::new(
                        Tone::Text,
                        format!("{} Nothing runs because of its words.", advice.reason),
                    ),
                ];
                (StyledLine::badge(Tone::Bad, "▲ DANGEROUS ADVICE"), Tone::Bad, paras)
            }
        };
        let key = appearance.keys.label(Action::Switch);
        let hint = verdict.map(|_| {
            StyledLine::new(Tone::Key, format!("  {key}")).and(Tone::Text, " opens the review ")
        });
        let title = title.then(hint.unwrap_or_default());
        Some((title, tone, paras))
    }
}

/// Whether a phase began and whether it finished. A run can be `done` without either.
fn reached(state: &RunState, phase: Phase) -> (bool, bool) {
    let tests = |view| {
        let check = state.tests_in(view);
        let exit = check.and_then(|check| check.end.as_ref()).map(|end| &end.exit);
        (check.is_some(), exit.is_some_and(|exit| exit.code().is_some()))
    };
    match phase {
        Phase::Snapshot => (true, state.base.is_some()),
        Phase::Baseline => tests(View::Base),
        Phase::Agent => (!state.turns.is_empty(), state.summary.is_some()),
        Phase::Checks | Phase::Done => tests(View::Patched),
    }
}

/// `950`, `12k`, `10M`.
fn short(number: u64) -> String {
    match number {
        ..10_000 => number.to_string(),
        10_000..10_000_000 => format!("{}k", number / 1000),
        _ => format!("{}M", number / 1_000_000),
    }
}
