//! Draws the live panes.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};

use super::{Live, PARTS, Part, Scene, Scroller, parts};
use crate::console::Appearance;
use crate::console::describe;
use crate::console::keys::Action;
use crate::console::theme::Theme;
use crate::console::widgets::{self, Pane, Para, Row, StyledLine, Tone};
use crate::protocol::{Answer, Call, Check, Level, Ruling, RunState, tally};
use crate::util::text::words;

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
