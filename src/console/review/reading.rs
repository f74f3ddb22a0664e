//! Builds the one list of what to read: failures, findings, lines to read, new tests and comments.

use itertools::Itertools;

use super::items::{Item, Target, in_diff, place};
use crate::console::describe::{self, Detail};
use crate::console::marks;
use crate::console::run::Run;
use crate::console::widgets::{Para, Row, StyledLine, Tone};
use crate::protocol::{Comment, Finding, MarkedLines, NewTest, RunState, Side, View};
use crate::report::{self, Report, Topic, results};
use crate::review::EarlierRound;
use crate::util::text;

/// The failures that are known so far.
pub fn failures(state: &RunState) -> &[String] {
    state.verdict.as_ref().map_or(&state.early_failures, |verdict| &verdict.failures)
}

/// The findings that are known so far.
pub fn findings(state: &RunState) -> &[Finding] {
    state.verdict.as_ref().map_or(&state.early_findings, |verdict| &verdict.findings)
}

/// The report's items, or before the verdict those that are known so far.
pub fn known(state: &RunState, topic: Topic) -> Vec<report::Item<'_>> {
    match (Report::of(state), topic) {
        (Some(report), _) => report.items(topic),
        (None, Topic::Failure) => failures(state).iter().map(Into::into).collect(),
        (None, Topic::Finding | Topic::Waived) => {
            let is_listed = |finding: &&Finding| finding.allowed == (topic == Topic::Waived);
            findings(state).iter().filter(is_listed).map(Into::into).collect()
        }
        (None, Topic::ToRead) => to_read(state, &state.marks).map(Into::into).collect(),
        (None, _) => Vec::new(),
    }
}

fn to_read<'a>(
    state: &RunState,
    marks: &'a [MarkedLines],
) -> impl Iterator<Item = &'a MarkedLines> {
    let is_judged = failures(state).is_empty();
    marks.iter().filter(move |lines| is_judged && lines.mark.is_to_read())
}

/// With `since`, it leaves out the lines and the tests that were already to read in that round.
pub fn items(run: &Run, since: Option<&EarlierRound>) -> Vec<Item> {
    let state = &run.state;
    let of_topic = |topic| {
        known(state, topic).into_iter().filter_map(move |it| item(state, topic, &it, since))
    };
    let mut items: Vec<Item> = Topic::REASONS.into_iter().flat_map(of_topic).collect();
    let comments = run.side_files.notes.comments.iter().map(|it| comment(it, state));
    items.extend(comments.sorted_by_key(|item| !item.is_old));
    sort_lines(&mut items);
    items
}

/// Adds the lines to read among some new marks, and leaves the other rows as they are.
pub fn add_lines(
    items: &mut Vec<Item>,
    state: &RunState,
    marks: &[MarkedLines],
    since: Option<&EarlierRound>,
) {
    let comes_before =
        |item: &Item| matches!(item.topic, Some(Topic::Failure | Topic::Finding | Topic::ToRead));
    let end = items.partition_point(comes_before);
    let added =
        to_read(state, marks).filter_map(|lines| item(state, Topic::ToRead, &lines.into(), since));
    items.splice(end..end, added);
    sort_lines(items);
}

/// Marks become known in any order, and are listed in that of the diff.
fn sort_lines(items: &mut [Item]) {
    let is_lines = |item: &Item| item.topic == Some(Topic::ToRead);
    let start = items.iter().position(is_lines).unwrap_or(0);
    let count = items[start..].partition_point(is_lines);
    items[start..start + count].sort_by(|a, b| a.order.cmp(&b.order));
}

fn item(
    state: &RunState,
    topic: Topic,
    said: &report::Item<'_>,
    since: Option<&EarlierRound>,
) -> Option<Item> {
    let was_listed = |then: &EarlierRound| {
        said.lines.is_some_and(|it| then.had_to_read(it))
            || said.new_test.is_some_and(|it| then.had_new_test(&it.name))
    };
    if since.is_some_and(was_listed) {
        return None;
    }
    let lead = describe::lead(topic);
    let page = || Target::Reason(topic, said.line());
    let item = if let Some(finding) = said.finding {
        let in_diff = |path: &str| in_diff(state, path, finding.side, finding.line);
        let about = said.place().unwrap_or_else(|| said.text.to_owned());
        let row = lead.and(Tone::Title, finding.kind.name()).space().and(Tone::Muted, about);
        Item::new(row, finding.file.as_deref().and_then(in_diff).unwrap_or_else(page))
    } else if let Some(lines) = said.lines {
        let (side, line) = lines
            .removed
            .filter(|_| since.is_none())
            .map_or((Side::New, lines.line), |old| (Side::Old, old.0));
        let target = in_diff(state, &lines.file, side, Some(line)).unwrap_or_else(page);
        Item { order: (lines.file.clone(), lines.line), ..Item::new(lines_row(lines), target) }
    } else if let Some(test) = said.new_test {
        let what = if test.is_rewritten { "rewritten test" } else { "new test" };
        let row = lead.and(Tone::Title, what).space().space();
        let target = new_test(state, test).unwrap_or_else(page);
        Item { test: Some((Tone::Text, test.name.clone())), ..Item::new(row, target) }
    } else {
        Item::new(lead.and(Tone::Text, said.text), page())
    };
    let is_old = said.finding.zip(since).is_some_and(|(finding, then)| then.had_finding(finding));
    Some(Item { topic: Some(topic), is_old, ..item })
}

fn lines_row(lines: &MarkedLines) -> StyledLine {
    let (tone, sign) = marks::sign(lines.mark);
    let (tone, waived) = if lines.allowed { (Tone::Muted, " (waived)") } else { (tone, "") };
    StyledLine::new(tone, sign)
        .and(Tone::Title, format!(" {}{waived} ", lines.mark))
        .and(Tone::Text, without_folder(&lines.place()))
        .and(Tone::Muted, format!("  {}", lines.why))
}

fn without_folder(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Where a new test is in the diff, or else its results.
fn new_test(state: &RunState, test: &NewTest) -> Option<Target> {
    test.file.as_deref().and_then(|path| in_diff(state, path, Side::New, test.line)).or_else(|| {
        let ran = results::results(state, View::Patched)?;
        Some(Target::Test(ran.iter().find(|ran| ran.name() == test.name)?.id.clone()))
    })
}

fn comment(comment: &Comment, state: &RunState) -> Item {
    let (sign, standing) = match &comment.carried {
        _ if comment.closed => (Tone::Muted, StyledLine::new(Tone::Muted, "closed ")),
        Some(carried) if carried.changed => (Tone::Accent, StyledLine::new(Tone::Good, "changed ")),
        Some(_) => (Tone::Accent, StyledLine::new(Tone::Warning, "unchanged ")),
        None => (Tone::Accent, StyledLine::default()),
    };
    let tone = if comment.closed { Tone::Muted } else { Tone::Text };
    let left =
        StyledLine::new(sign, "✎ ").then(standing).and(tone, text::one_line(&comment.text, 200));
    let right = StyledLine::new(Tone::Muted, without_folder(&comment.place()));
    let is_gone = comment.carried.is_some()
        && state.patch.as_ref().is_some_and(|patch| {
            patch.file(&comment.path).is_none()
                && !matches!(patch.left_alone.get(&comment.path), Some(Some(_)))
        });
    let target = match is_gone {
        true => Target::Comment(
            format!("Comment on {}, which is gone", comment.path),
            comment.text.clone(),
        ),
        false => {
            place(&comment.path, comment.side, comment.line.map(|line| comment.end.unwrap_or(line)))
        }
    };
    let is_old = comment.carried.is_some() && !comment.closed;
    Item { comment: Some(comment.id.clone()), is_old, ..Item::new(Row { left, right }, target) }
}

/// The page of an item that has no place in the diff. A failure's has what the tests printed.
pub fn detail(state: &RunState, topic: Topic, text: &str) -> Detail {
    let mut page = Detail::new(topic.heading());
    page.paras.push(Para::led(describe::lead(topic), Tone::Text, text.to_owned()));
    for excerpt in
        Report::of(state).filter(|_| topic == Topic::Failure).iter().flat_map(Report::excerpts)
    {
        page.heading(excerpt.name);
        page.text(Tone::Text, excerpt.output);
    }
    page
}
