//! Draws what stands above the diff: the verdict with its reasons, or the checks' progress.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use crate::console::keys::Action;
use crate::console::run::Run;
use crate::console::widgets::{self, Pane, Para, StyledLine, Tone};
use crate::console::{Appearance, describe};
use crate::protocol::{Choice, Grade, Level, ProofMark, RunKind, Status, TestChange, Verdict};
use crate::report::{Report, Topic};
use crate::util::text::{self, words};

/// From this height on, there is room for a border.
const TALL: u16 = 34;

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
    let rows = rows(run, elapsed, width, most.into(), &key);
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
fn rows(run: &Run, elapsed: u64, width: u16, most: usize, details_key: &str) -> Vec<StyledLine> {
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
                    describe::status_badge(verdict.status).space(),
                    Tone::Title,
                    &verdict.headline,
                ),
                3,
            );
            rows.extend(run.state.grade.as_ref().map(grade));
            rows.extend(decision(run).or_else(|| way_on(run, verdict)));
            let after: Vec<StyledLine> = claim(run).into_iter().chain(proof(run)).collect();
            let room = most.saturating_sub(rows.len() + after.len()).max(2);
            let paras = reasons(run);
            let mut reasons: Vec<StyledLine> =
                paras.iter().flat_map(|para| para.wrap(width)).take(room + 1).collect();
            if reasons.len() > room {
                reasons = paras.iter().map(Para::unwrapped).collect();
            }
            if reasons.len() > room {
                let more = reasons.len() - (room - 1);
                reasons.truncate(room - 1);
                let line = StyledLine::new(Tone::Muted, format!("  and {more} more: "))
                    .and(Tone::Key, details_key);
                reasons.push(line.and(Tone::Muted, " shows all"));
            }
            rows.extend(reasons.into_iter().chain(after));
        }
        None if run.is_live() => rows.extend(progress(run, elapsed)),
        None => {}
    }
    rows.truncate(most);
    rows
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
    for topic in Topic::REASONS {
        let items = report.items(topic).into_iter().filter(|item| !item.in_headline);
        reasons.extend(items.map(|item| {
            let place = item.place().map(|place| format!(" ({place})")).unwrap_or_default();
            Para::led(describe::lead(topic), Tone::Text, format!("{}{place}", item.text))
        }));
    }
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

fn proof(run: &Run) -> Option<StyledLine> {
    let mut counts: Vec<(&str, usize)> = Vec::new();
    for name in run.side_files.proofs.iter().map(|proof| proof.mark.name()) {
        match counts.iter_mut().find(|(known, _)| *known == name) {
            Some((_, count)) => *count += 1,
            None => counts.push((name, 1)),
        }
    }
    let mut line = StyledLine::new(Tone::Muted, "  Hunk proof:");
    for (index, (name, count)) in counts.iter().enumerate() {
        let tone = if *name == ProofMark::Unproven.name() { Tone::Warning } else { Tone::Text };
        line = line
            .and(Tone::Muted, if index == 0 { " " } else { ", " })
            .and(tone, format!("{count} {name}"));
    }
    let proving = run.is_hosted() && run.state.setup.prove;
    (!counts.is_empty())
        .then(|| line.and(Tone::Muted, if proving { ", proving more…" } else { "" }))
}

fn claim(run: &Run) -> Option<StyledLine> {
    let claim = text::one_line(run.state.summary.as_ref()?, 400);
    Some(StyledLine::new(Tone::Muted, format!("  The agent claims: {claim}")))
}

fn progress(run: &Run, elapsed: u64) -> [StyledLine; 2] {
    let badge = match run.stopping {
        true => StyledLine::badge(Tone::Warning, "STOPPING"),
        false => StyledLine::badge(Tone::Info, "● CHECKING"),
    };
    let mut line = badge.space().and(Tone::Title, describe::clock(elapsed));
    let checks = &run.state.checks;
    for check in &checks[checks.len().saturating_sub(4)..] {
        let (mark, tone) = match &check.end {
            None => ("●", Tone::Key),
            Some(end) if end.exit.success() => ("✓", Tone::Good),
            Some(_) => ("✗", Tone::Warning),
        };
        line = line.and(tone, format!("  {mark} {}", check.start.name));
        line = line.and(Tone::Muted, format!(" on {}", check.start.view.name()));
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
