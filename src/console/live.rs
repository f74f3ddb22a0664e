//! Shows a run as it happens, or as it is replayed: its phase and budgets above, and its panes below.

use std::cmp::Ordering;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};
use ratatui::widgets::{Block, BorderType, Widget};

use super::Appearance;
use super::describe::{self, Detail};
use super::keys::Action;
use super::overlay::Overlay;
use super::replay::Replay;
use super::request::Request;
use super::run::Run;
use super::term::Mouse;
use super::theme::Theme;
use super::viewer::Move;
use super::widgets::{self, List, Pager, Pane, Para, Row, StyledLine, Tone};
use crate::protocol::{
    Answer, Call, Check, Level, Phase, Ruling, RunKind, RunState, Status, View, tally,
};
use crate::util::text::words;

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
                let paras =
                    transcript(state, self.verbose).into_iter().map(Para::into_owned).collect();
                Some(Detail { title: "Agent".to_owned(), paras })
            }
            Part::Calls => call(&self.calls),
            Part::Policy => call(&self.policy),
            Part::Checks | Part::Output => self.check(state).map(describe::check),
        }
    }
}

const WIDE: u16 = 150;
/// How many failed tests are named under a check's output.
const FAILURES_SHOWN: usize = 5;
/// How much of a call's result `verbose` shows.
const VERBOSE_LINES: usize = 20;

impl Live {
    pub fn draw(
        &mut self,
        area: Rect,
        buf: &mut Buffer,
        appearance: &Appearance,
        scene: &Scene<'_>,
    ) {
        let panes = scene.draw_head(area, buf, appearance);
        let parts = parts(scene.state());
        self.settle(scene.state());
        self.areas = self.layout(panes, parts);
        let keys = appearance.keys.labels(Action::Pane(0));
        for (index, &part) in parts.iter().enumerate() {
            let area = self.areas[part as usize];
            if area.is_empty() {
                continue;
            }
            let (title, note) = self.heading(part, scene);
            let key = keys.get(index).map_or("", String::as_str);
            let pane = Pane { key, title, note, focused: part == self.focus };
            let inner = pane.draw(area, buf, &appearance.theme);
            self.draw_part(part, inner, buf, &appearance.theme, scene);
        }
    }

    fn layout(&self, area: Rect, parts: &[Part]) -> [Rect; PARTS.len()] {
        if self.zoomed || area.height < 11 || area.width < 60 {
            return PARTS.map(|part| if part == self.focus { area } else { Rect::ZERO });
        }
        if !parts.contains(&Part::Calls) {
            let [top, output] = Layout::vertical([Fill(1), Fill(2)]).areas(area);
            let [host, checks] = Layout::horizontal([Fill(2), Fill(3)]).areas(top);
            return [host, Rect::ZERO, Rect::ZERO, checks, output];
        }
        if area.width >= WIDE {
            let [agent, middle, right] =
                Layout::horizontal([Fill(3), Fill(3), Fill(4)]).areas(area);
            let [calls, policy] = Layout::vertical([Fill(1), Fill(1)]).areas(middle);
            let [checks, output] = Layout::vertical([Fill(1), Fill(3)]).areas(right);
            return [agent, calls, policy, checks, output];
        }
        let [top, bottom] = Layout::vertical([Fill(3), Fill(2)]).areas(area);
        let halves = Layout::horizontal([Fill(1), Fill(1)]);
        let ([agent, right], [checks, output]) = (halves.areas(top), halves.areas(bottom));
        let [calls, policy] = Layout::vertical([Fill(5), Fill(4)]).areas(right);
        [agent, calls, policy, checks, output]
    }

    fn heading(&mut self, part: Part, scene: &Scene<'_>) -> (&'static str, StyledLine) {
        let state = scene.state();
        let muted = |text: String| StyledLine::new(Tone::Muted, text);
        let (title, note) = match part {
            Part::Agent if state.setup.agent.is_none() => ("Host", StyledLine::default()),
            Part::Agent => {
                ("Agent", muted(state.setup.agent.iter().map(|agent| agent.label()).collect()))
            }
            Part::Calls => ("Tool calls", muted(state.calls.len().to_string())),
            Part::Policy => {
                let count =
                    |ruling| state.calls.iter().filter(|call| call.ruling == Some(ruling)).count();
                let note = match count(Ruling::Deny) {
                    0 => muted(format!("{} allowed", count(Ruling::Allow))),
                    denied => StyledLine::new(Tone::Bad, format!("{denied} denied")),
                };
                ("Policy", note)
            }
            Part::Checks => ("Checks", muted(state.checks.len().to_string())),
            Part::Output => {
                let name = self
                    .check(state)
                    .map(|check| format!("{} on {}", check.start.name, check.start.views()));
                ("Output", muted(name.unwrap_or_default()))
            }
        };
        let following = match self.scroller(part, state) {
            Scroller::Text(pager) => pager.is_following(),
            Scroller::Rows(list, _) => list.is_following(),
        };
        (
            title,
            if scene.is_live() && !following {
                StyledLine::new(Tone::Warning, "not following")
            } else {
                note
            },
        )
    }

    fn draw_part(
        &mut self,
        part: Part,
        area: Rect,
        buf: &mut Buffer,
        theme: &Theme,
        scene: &Scene<'_>,
    ) {
        let (state, live, focused) = (scene.state(), scene.is_live(), part == self.focus);
        let (calls, checks) = (&state.calls, &state.checks);
        let mut nothing = |text: &str| {
            StyledLine::new(Tone::Muted, text).draw(widgets::inset(area, 1), buf, theme)
        };
        match part {
            Part::Calls if calls.is_empty() => nothing("No calls."),
            Part::Policy if calls.is_empty() => nothing("Every call is judged here first."),
            Part::Checks if checks.is_empty() => nothing("No check has run."),
            Part::Agent => self.agent.draw(area, buf, theme, &transcript(state, self.verbose)),
            Part::Calls => {
                let row = |index: usize| describe::call_row(&calls[index], live);
                self.calls.draw(area, buf, theme, focused, calls.len(), row);
            }
            Part::Policy => {
                let longest = calls.iter().map(|call| call.rule.len()).max().unwrap_or(0);
                let column = widgets::cells(longest + "invalid ".len());
                self.policy.draw(area, buf, theme, focused, calls.len(), |index| {
                    policy_row(&calls[index], column)
                });
            }
            Part::Checks => {
                let row =
                    |index: usize| describe::check_row(&checks[index], live, area.width >= 70);
                self.checks.draw(area, buf, theme, focused, checks.len(), row);
            }
            Part::Output => {
                let Some(check) = self.check(state) else { return };
                self.output.draw(area, buf, theme, &output(check, live.then_some(scene.elapsed)));
            }
        }
    }
}

/// `now` is the run's clock, while it is live.
fn output(check: &Check, now: Option<u64>) -> Vec<Para<'_>> {
    let mut paras =
        vec![Para::led(StyledLine::new(Tone::Key, "$ "), Tone::Title, &check.start.command)];
    paras.extend(Para::lines(Tone::Text, &check.output));
    let Some(end) = &check.end else {
        let running = now.map(|now| describe::clock(now.saturating_sub(check.started_ms)));
        paras.extend(running.map(|time| Para::new(Tone::Info, format!("● running for {time}"))));
        return paras;
    };
    let failed = end.tests.iter().filter(|test| test.outcome.is_failure()).take(FAILURES_SHOWN);
    paras.extend(
        failed.map(|test| Para::led(StyledLine::new(Tone::Bad, "✗ "), Tone::Text, test.name())),
    );
    let tone = if end.exit.success() { Tone::Good } else { Tone::Bad };
    let tally =
        if end.tests.is_empty() { String::new() } else { format!(": {}", tally(&end.tests)) };
    paras.push(Para::new(
        tone,
        format!("{} after {}{tally}", end.exit, words::duration(end.duration_ms)),
    ));
    paras
}

fn policy_row(call: &Call, rule_column: u16) -> Row {
    let tone = if call.ruling == Some(Ruling::Deny) { Tone::Bad } else { Tone::Text };
    let rule = describe::ruling(call).space().and(tone, &call.rule).padded(rule_column);
    rule.and(Tone::Muted, format!(" {}", describe::asked(call))).into()
}

/// The report, the agent's turns and the host's notices, in the order in which they came.
pub fn transcript(state: &RunState, verbose: bool) -> Vec<Para<'_>> {
    let mut paras = Vec::new();
    if !state.setup.report.is_empty() {
        paras.push(Para::new(Tone::Key, "Report"));
        paras.extend(Para::lines(Tone::Text, state.setup.report.trim_end()));
    } else if state.setup.agent.is_none() {
        paras.push(Para::new(Tone::Muted, "No agent runs: the patch was made elsewhere."));
    }
    let mut notices = state.notices.iter().peekable();
    let mut calls = state.calls.iter().peekable();
    let mut steering = state.steering.iter().peekable();
    for turn in state.turns.iter().map(Some).chain([None]) {
        while let Some(notice) =
            notices.next_if(|notice| turn.is_none_or(|turn| notice.ms <= turn.ms))
        {
            let tone = if notice.level == Level::Warning { Tone::Warning } else { Tone::Muted };
            paras.extend([
                Para::blank(),
                Para::led(StyledLine::new(tone, "Host: "), tone, &notice.message),
            ]);
        }
        let before = turn.map_or(u32::MAX, |turn| turn.turn);
        while let Some(said) = steering.next_if(|said| said.after_turn < before) {
            let lead = StyledLine::new(Tone::Accent, format!("{}: ", said.who));
            paras.extend([Para::blank(), Para::led(lead, Tone::Title, &said.text)]);
        }
        let Some(turn) = turn else { break };
        let lead = StyledLine::new(Tone::Key, format!("Turn {} ", turn.turn));
        paras.extend([Para::blank(), Para::led(lead, Tone::Muted, describe::clock(turn.ms))]);
        paras.extend(Para::lines(Tone::Text, turn.text.trim_end()));
        let advice = state.advice.iter().filter(|advice| advice.turn == turn.turn);
        paras.extend(advice.map(|advice| {
            Para::led(StyledLine::new(Tone::Bad, "▲ Dangerous: "), Tone::Bad, &advice.command)
        }));
        if let Some((wait, reason)) = &turn.retry {
            paras.push(Para::new(
                Tone::Warning,
                format!("Retrying in {}: {reason}", words::duration(*wait)),
            ));
        } else if turn.text.is_empty() && !turn.ended && state.verdict.is_none() {
            paras.push(Para::new(Tone::Muted, "Waiting for the model…"));
        }
        while let Some(call) = calls.next_if(|call| call.turn <= turn.turn) {
            let tone = if call.ruling == Some(Ruling::Deny) { Tone::Bad } else { Tone::Muted };
            paras.push(Para::led(StyledLine::new(tone, "→ "), tone, describe::asked(call)));
            for asked in state.asks.iter().filter(|asked| asked.call == Some(call.call)) {
                let answer = asked
                    .answer
                    .as_ref()
                    .map_or_else(|| "waits for an answer".to_owned(), Answer::describe);
                paras.push(Para::led(
                    StyledLine::new(Tone::Warning, "  ? "),
                    Tone::Text,
                    format!("{} {answer}", asked.ask.id),
                ));
            }
            if verbose {
                let result =
                    call.result.iter().flat_map(|result| result.output.lines()).map(str::to_owned);
                let lines =
                    [call.arguments.to_string()].into_iter().chain(result.take(VERBOSE_LINES));
                paras.extend(lines.map(|line| {
                    Para::led(StyledLine::new(Tone::Muted, "  │ "), Tone::Muted, line)
                }));
            }
        }
    }
    paras
}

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
        for phase in [Phase::Snapshot, Phase::Baseline, Phase::Agent, Phase::Checks, Phase::Marks] {
            let is_skipped = phase == Phase::Marks && !reached(state, phase).0;
            if is_skipped || ready_patch && matches!(phase, Phase::Baseline | Phase::Agent) {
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
                (describe::status_badge(verdict.status, false), Tone::Bad, describe::refusal(call))
            }
            (_, Some(verdict)) => {
                let headline = vec![Para::new(Tone::Title, &verdict.headline)];
                (
                    describe::verdict_badge(verdict.status, state),
                    describe::verdict_mark(verdict.status, verdict.is_only_to_read()).1,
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
        Phase::Marks => {
            let lines = state.mark_progress;
            (
                state.phase == phase || state.phase > phase && lines.total > 0,
                lines.done >= lines.total,
            )
        }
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
