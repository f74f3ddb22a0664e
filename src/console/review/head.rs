//! Draws what stands above the diff: the verdict with its reasons, or the progress of the run.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::{Part, reading};
use crate::console::keys::Action;
use crate::console::run::Run;
use crate::console::widgets::{self, Pane, Para, StyledLine, Tone};
use crate::console::{Appearance, describe, marks};
use crate::protocol::{
    Choice, Grade, Level, LineCounts, MarkProgress, Phase, RunKind, RunState, Status, TestChange,
    Verdict,
};
use crate::report::{Report, Topic};
use crate::util::text::{self, words};

/// From this height on, there is room for a border.
const TALL: u16 = 34;
/// The columns of the bar that shows how far the marking has come.
const BAR: u64 = 20;

/// Returns the room that is left below.
pub fn draw(
    area: Rect,
    buf: &mut Buffer,
    appearance: &Appearance,
    run: &Run,
    elapsed: u64,
) -> Rect {
    let (theme, border) = (&appearance.theme, u16::from(area.height >= TALL));
    let (width, most) =
        (area.width.saturating_sub(2 + 2 * border), (area.height / 4 + 1).clamp(2, 8));
    let key = appearance.keys.label(Action::Verdict);
    let list_key = appearance.keys.labels(Action::Pane(0)).into_iter().nth(Part::ToRead as usize);
    let mut rows = rows(run, elapsed, width, most.into(), [&key, &list_key.unwrap_or_default()]);
    let room = usize::from(area.height / 2).saturating_sub(rows.len()).max(1);
    rows.extend(super::rounds::rows(run, &appearance.keys).into_iter().take(room));
    let height = widgets::cells(rows.len()) + 2 * border;
    let [mut head, rest] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    if border > 0 {
        let note = StyledLine::new(Tone::Key, key).and(Tone::Muted, " in full");
        head = Pane { key: "", title: "Verdict", note, focused: false }.draw(head, buf, theme);
    }
    widgets::inset(head, 1)
        .rows()
        .zip(&rows)
        .for_each(|(row, styled)| styled.draw(row, buf, theme));
    rest
}

/// The rows to show, `most` at most. What is cut here is whole in the run's details.
fn rows(
    run: &Run,
    elapsed: u64,
    width: u16,
    most: usize,
    [details_key, list_key]: [&str; 2],
) -> Vec<StyledLine> {
    let mut rows = Vec::new();
    let mut wrapped = |para: Para<'_>, limit: usize| {
        let mut lines = para.wrap(width);
        if lines.len() > limit {
            lines.truncate(limit);
            let last = lines.pop().map(|line| line.and(Tone::Muted, " …"));
            lines.extend(last);
        }
        rows.append(&mut lines);
    };
    if let Some(reason) = &run.broken {
        wrapped(Para::led(StyledLine::badge(Tone::Bad, "DAMAGED").space(), Tone::Bad, reason), 3);
    } else if !run.side_files.problems.is_empty() {
        let problems = words::some_of(&run.side_files.problems, 2);
        let warning =
            format!("This dossier is not as the host sealed it, so trust none of it: {problems}");
        wrapped(Para::led(StyledLine::badge(Tone::Bad, "ALTERED").space(), Tone::Bad, warning), 2);
    }
    match run.state.verdict.as_ref().filter(|_| run.is_sealed()) {
        Some(verdict) => {
            wrapped(
                Para::led(
                    describe::verdict_badge(verdict.status, &run.state).space(),
                    Tone::Title,
                    &verdict.headline,
                ),
                3,
            );
            rows.extend(run.state.grade.as_ref().map(grade));
            rows.extend(decision(run).or_else(|| way_on(run, verdict)));
            let after: Vec<StyledLine> =
                [lines(&run.state), proof(run), claim(run)].into_iter().flatten().collect();
            let room = most.saturating_sub(rows.len() + after.len()).max(2);
            rows.extend(fitted(&reasons(run), width, room, details_key));
            rows.extend(after);
        }
        None if run.is_live() => {
            let is_marking = run.state.phase == Phase::Marks;
            rows.extend(if is_marking { marking(run, elapsed) } else { checking(run, elapsed) });
            let room = most.saturating_sub(rows.len()).max(1);
            rows.extend(fitted(&faults(&run.state), width, room, list_key));
        }
        None => {}
    }
    rows.truncate(most);
    rows
}

/// At most `room` rows: the paragraphs wrapped, else a row for each, else the first and a count.
fn fitted(paras: &[Para<'_>], width: u16, room: usize, key_to_all: &str) -> Vec<StyledLine> {
    let mut rows: Vec<StyledLine> =
        paras.iter().flat_map(|para| para.wrap(width)).take(room + 1).collect();
    if rows.len() > room {
        rows = paras.iter().take(room).map(Para::unwrapped).collect();
    }
    if paras.len() > room {
        rows.truncate(room - 1);
        let more =
            StyledLine::new(Tone::Muted, format!("  and {} more: ", paras.len() - rows.len()));
        rows.push(more.and(Tone::Key, key_to_all).and(Tone::Muted, " shows all"));
    }
    rows
}

/// Failures and findings. Lines to read and new tests are no faults, and only the list has them.
fn faults(state: &RunState) -> Vec<Para<'static>> {
    let of_topic = |topic| {
        let items = reading::known(state, topic).into_iter().filter(|item| !item.in_headline);
        items.map(move |item| {
            let place = item.place().map(|place| format!(" ({place})")).unwrap_or_default();
            Para::led(describe::lead(topic), Tone::Text, format!("{}{place}", item.text))
        })
    };
    [Topic::Failure, Topic::Finding, Topic::Waived].into_iter().flat_map(of_topic).collect()
}

fn reasons(run: &Run) -> Vec<Para<'_>> {
    let mut reasons = Vec::new();
    let tree_warning = run.summary().tree_warning();
    reasons
        .extend(tree_warning.map(|warning| {
            Para::led(StyledLine::new(Tone::Warning, "! "), Tone::Warning, warning)
        }));
    reasons.extend(run.state.refusal().map(|call| {
        let stopped = format!("The rule {} stopped {}", call.rule, describe::asked(call));
        Para::led(StyledLine::new(Tone::Bad, "⊘ "), Tone::Text, stopped)
    }));
    let Some(report) = Report::of(&run.state) else { return reasons };
    reasons.extend(faults(&run.state));
    let warnings = run.state.notices.iter().filter(|notice| notice.level == Level::Warning);
    reasons.extend(warnings.map(|notice| {
        Para::led(StyledLine::new(Tone::Warning, "! "), Tone::Muted, &notice.message)
    }));
    let topic = Topic::Tests(TestChange::Fixed);
    let fixed: Vec<&str> = report.items(topic).iter().map(|item| item.text).collect();
    if report.status == Status::Verified && !fixed.is_empty() {
        let fixed = format!("Failed before, passes now: {}", words::some_of(&fixed, 3));
        reasons.push(Para::led(describe::lead(topic), Tone::Text, fixed));
    }
    reasons
}

fn grade(grade: &Grade) -> StyledLine {
    let badge = if grade.passed {
        StyledLine::badge(Tone::Good, "GRADE: PASSED")
    } else {
        StyledLine::badge(Tone::Bad, "GRADE: FAILED")
    };
    badge.space().and(Tone::Text, &grade.reason)
}

fn decision(run: &Run) -> Option<StyledLine> {
    let decision = run.side_files.decision.as_ref()?;
    let badge = StyledLine::badge(
        describe::choice_tone(decision.decision),
        &decision.decision.name().to_uppercase(),
    );
    let how = if decision.via == "scripted" { " (scripted)" } else { "" };
    let note = decision.note.as_ref().map(|note| format!(": {}", text::one_line(note, 300)));
    let line =
        badge.and(Tone::Text, format!(" by {}{how}{}", decision.who, note.unwrap_or_default()));
    let summary = run.summary();
    Some(line.aside(match decision.decision {
        _ if summary.awaits_apply() && run.state.setup.takes_out_of_tree() => {
            " :apply takes the dropped parts out"
        }
        _ if summary.awaits_apply() => " :apply puts it in your tree",
        Choice::Approved if summary.applied => " and applied",
        _ => "",
    }))
}

fn way_on(run: &Run, verdict: &Verdict) -> Option<StyledLine> {
    let offered =
        run.state.setup.kind == RunKind::Run && run.state.was_cut_short() && !verdict.setup_error;
    offered.then(|| {
        StyledLine::new(Tone::Muted, "  :continue goes on from here, and :retry starts again")
    })
}

/// How many changed lines have each mark, and how many checks were not run again.
fn lines(state: &RunState) -> Option<StyledLine> {
    let counts = match &state.verdict {
        _ if !reading::failures(state).is_empty() => LineCounts::default(),
        Some(verdict) => verdict.lines,
        None => LineCounts::of(&state.marks),
    };
    let ends = state.checks.iter().filter_map(|check| check.end.as_ref());
    let line = match ends.filter(|end| end.cached).count() {
        0 => marks::tally(counts),
        cached => marks::tally(counts).and(Tone::Muted, words::count(cached, "cached check")),
    };
    (line.width() > 0).then_some(line)
}

/// Sums up the hunk proof that a dossier of the `fix-only` rules was sealed with.
fn proof(run: &Run) -> Option<StyledLine> {
    let mut names: Vec<&str> =
        run.side_files.proofs.iter().map(|proof| proof.mark.name()).collect();
    names.sort_unstable();
    let counts: Vec<String> =
        names.chunk_by(|a, b| a == b).map(|same| format!("{} {}", same.len(), same[0])).collect();
    let line = format!("  Hunk proof, by the fix-only rules: {}", counts.join(", "));
    (!counts.is_empty()).then(|| StyledLine::new(Tone::Muted, line))
}

fn claim(run: &Run) -> Option<StyledLine> {
    let said = run.state.account.as_ref().and_then(|account| account.said.as_ref());
    let claim = text::one_line(run.state.summary.as_ref().or(said)?, 400);
    Some(StyledLine::new(Tone::Muted, format!("  The agent claims: {claim}")))
}

fn clocked(run: &Run, doing: &str, elapsed: u64) -> StyledLine {
    let badge = match run.stopping {
        true => StyledLine::badge(Tone::Warning, "STOPPING"),
        false => StyledLine::badge(Tone::Info, doing),
    };
    badge.space().and(Tone::Title, describe::clock(elapsed))
}

fn marking(run: &Run, elapsed: u64) -> [StyledLine; 2] {
    let MarkProgress { done, total } = run.state.mark_progress;
    let mut line = clocked(run, "● MARKING", elapsed);
    if total > 0 {
        let full = u64::from(done.min(total)) * BAR / u64::from(total);
        line = line
            .and(Tone::Info, format!("  {}", "━".repeat(full as usize)))
            .and(Tone::Border, "─".repeat((BAR - full) as usize))
            .and(
                Tone::Text,
                format!("  {done} of {}", words::count(total as usize, "changed line")),
            );
    }
    let waiting =
        || StyledLine::new(Tone::Muted, "  The checks have ended. Read the diff meanwhile.");
    [line, lines(&run.state).unwrap_or_else(waiting)]
}

fn checking(run: &Run, elapsed: u64) -> [StyledLine; 2] {
    let mut line = clocked(run, "● CHECKING", elapsed);
    let checks = &run.state.checks;
    for check in &checks[checks.len().saturating_sub(4)..] {
        let (mark, tone) = match &check.end {
            None => ("●", Tone::Key),
            Some(end) if end.exit.success() => ("✓", Tone::Good),
            Some(_) => ("✗", Tone::Warning),
        };
        line = line.and(tone, format!("  {mark} {}", check.start.name));
        line = line.and(Tone::Muted, format!(" on {}", check.start.view.name()));
        if check.end.as_ref().is_some_and(|end| end.cached) {
            line = line.and(Tone::Muted, " (cached)");
        }
    }
    let running = checks.iter().rfind(|check| check.end.is_none() && !check.output.is_empty());
    let latest =
        running.or(checks.last()).and_then(|check| check.output.trim_end().rsplit('\n').next());
    let latest = latest
        .filter(|line| !line.is_empty())
        .unwrap_or("No verdict yet. Read the diff meanwhile.");
    [
        line,
        StyledLine::new(
            Tone::Muted,
            format!("  {}", text::one_line(&latest.replace('\t', " "), 400)),
        ),
    ]
}
