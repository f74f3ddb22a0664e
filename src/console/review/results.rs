//! Each test before and after the patch.

use std::collections::HashMap;

use super::items::{Item, Target};
use crate::console::describe::{self, Detail};
use crate::console::widgets::{Ink, Para, Row, Tone};
use crate::protocol::{CheckEnd, Outcome, RunState, TestResult, View};

const VIEWS: [View; 4] = [View::Base, View::Repro, View::Patched, View::Guard];

/// Stands above the columns of `item`, which are those of all [`items`].
pub fn columns(item: &Item) -> Row {
    let right = Ink::new(Tone::Muted, "before after").padded(item.row.right.width());
    Row { left: Ink::new(Tone::Muted, "test"), right }
}

/// `None` until the view has run.
fn results(state: &RunState, view: View) -> Option<&[TestResult]> {
    Some(&state.tests_in(view)?.end.as_ref()?.tests)
}

/// The tests that changed come first.
pub fn items(state: &RunState) -> Vec<Item> {
    let mut rows: Vec<(&TestResult, [Option<Outcome>; 4])> = Vec::new();
    let mut places: HashMap<&str, usize> = HashMap::new();
    for column in [2, 1, 0, 3] {
        for test in results(state, VIEWS[column]).unwrap_or_default() {
            let place = *places.entry(&test.id).or_insert(rows.len());
            if place == rows.len() {
                rows.push((test, [None; 4]));
            }
            rows[place].1[column] = Some(test.outcome);
        }
    }
    let patched_ran = results(state, View::Patched).is_some();
    let is_whole = |view| {
        let end = state.tests_in(view).and_then(|check| check.end.as_ref());
        end.is_none_or(names_every_test)
    };
    let whole = [View::Base, View::Patched].map(is_whole);
    let flaky = state.verdict.as_ref().map_or(&[][..], |verdict| &verdict.flaky);
    let item = |(test, outcomes): (&TestResult, [Option<Outcome>; 4])| {
        let (rank, word, tone) = match patched_ran {
            true if flaky.iter().any(|name| name == test.name()) => (1, "flaky", Tone::Warning),
            true => change(outcomes, whole),
            false => (0, "", Tone::Text),
        };
        let [base, repro, patched, _] = outcomes;
        let before = repro.filter(|it| it.is_failure()).or(base).or(repro);
        let mut right = outcome(before).padded(7).then(outcome(patched).padded(5));
        if !word.is_empty() {
            right = right.space().and(tone, word);
        }
        let left =
            own_name_first(if word.is_empty() { Tone::Muted } else { Tone::Text }, test.name());
        (rank, Item::new(Row { left, right }, Target::Test(test.id.clone())))
    };
    let mut items: Vec<(u8, Item)> = rows.into_iter().map(item).collect();
    items.sort_by_key(|(rank, _)| *rank);
    let width = items.iter().map(|(_, item)| item.row.right.width()).max().unwrap_or(0);
    let aligned = |(_, Item { row, target })| {
        Item::new(Row { right: row.right.padded(width), ..row }, target)
    };
    items.into_iter().map(aligned).collect()
}

/// A narrow pane cuts the end off, and many tests share their file and class.
fn own_name_first(tone: Tone, name: &str) -> Ink {
    let parameters = name.find(['[', ' ']).unwrap_or(name.len());
    match name[..parameters].rfind("::") {
        Some(at) => Ink::new(tone, &name[at + 2..]).and(Tone::Muted, format!("  {}", &name[..at])),
        None => Ink::new(tone, name),
    }
}

/// A check that fails with no test failing, or with an error, may not have reached them all.
fn names_every_test(end: &CheckEnd) -> bool {
    let has = |outcome| end.tests.iter().any(|test| test.outcome == outcome);
    end.exit.success() || has(Outcome::Failed) && !has(Outcome::Error)
}

/// How urgent the change in a test is, and the word for it. A test is new or removed only if the
/// view that lacks it names every test.
fn change(
    [base, repro, patched, guard]: [Option<Outcome>; 4],
    [base_is_whole, patched_is_whole]: [bool; 2],
) -> (u8, &'static str, Tone) {
    let fails = |outcome: Option<Outcome>| outcome.is_some_and(Outcome::is_failure);
    let passed = Some(Outcome::Passed);
    match patched {
        _ if fails(patched) && fails(base) => (3, "failing", Tone::Warning),
        _ if fails(patched) => (0, "broken", Tone::Bad),
        None if base == Some(Outcome::Error) => (3, "", Tone::Text),
        None if base.is_some() && !patched_is_whole => (1, "not run", Tone::Warning),
        None if base.is_some() => (1, "removed", Tone::Warning),
        Some(Outcome::Skipped | Outcome::ExpectedFailure) if base != patched => {
            (1, "skipped", Tone::Warning)
        }
        _ if base == passed && fails(guard) => (1, "altered", Tone::Warning),
        _ if patched == passed && fails(repro.or(base)) => (2, "fixed", Tone::Good),
        Some(_) if base.is_none() && base_is_whole => (4, "new", Tone::Info),
        _ => (5, "", Tone::Text),
    }
}

fn outcome(outcome: Option<Outcome>) -> Ink {
    match outcome {
        Some(Outcome::Passed) => Ink::new(Tone::Good, "pass"),
        Some(Outcome::Failed) => Ink::new(Tone::Bad, "FAIL"),
        Some(Outcome::Error) => Ink::new(Tone::Bad, "ERROR"),
        Some(Outcome::Skipped) => Ink::new(Tone::Warning, "skip"),
        Some(Outcome::ExpectedFailure) => Ink::new(Tone::Warning, "xfail"),
        None => Ink::new(Tone::Muted, "–"),
    }
}

/// The test in each view, with what it printed there.
pub fn detail(state: &RunState, id: &str) -> Detail {
    let found = VIEWS.map(|view| results(state, view)?.iter().find(|test| test.id == id));
    let mut page = Detail::new("Test");
    if let Some(test) = found.iter().flatten().next() {
        page.text(Tone::Title, test.name());
        let line = test.line.map(|line| format!(":{line}")).unwrap_or_default();
        page.text(
            Tone::Muted,
            &test.file.as_ref().map(|file| format!("{file}{line}")).unwrap_or_default(),
        );
    }
    page.paras.push(Para::blank());
    for (view, test) in VIEWS.into_iter().zip(found) {
        let lead =
            Ink::new(Tone::Text, view.name()).padded(9).then(outcome(test.map(|it| it.outcome)));
        let absent = match (test, results(state, view)) {
            (Some(_), _) => "",
            (None, Some(_)) => "; not in the report",
            (None, None) => "; no run of its own",
        };
        page.paras.push(Para::led(
            lead.padded(16),
            Tone::Muted,
            format!("{}{absent}", describe::view_meaning(view)),
        ));
    }
    for (view, test) in VIEWS.into_iter().zip(found) {
        if let Some(test) = test.filter(|test| !test.output.is_empty()) {
            page.heading(&format!("Output in {}", view.name()));
            page.text(Tone::Text, &test.output);
        }
    }
    page
}

#[cfg(test)]
mod tests {
    use ratatui::buffer::Buffer;
    use ratatui::layout::Rect;

    use super::*;
    use crate::console::theme::{Depth, Theme};

    #[test]
    fn tests_that_did_not_build_are_neither_removed_nor_new() {
        let (error, passed) = (Some(Outcome::Error), Some(Outcome::Passed));
        assert_eq!(change([error, None, None, error], [false, true]).1, "");
        assert_eq!(change([None, passed, passed, None], [false, true]).1, "");
        assert_eq!(change([None, passed, passed, None], [true, true]).1, "new");
        assert_eq!(change([passed, passed, None, None], [true, false]).1, "not run");
        assert_eq!(change([passed, passed, None, None], [true, true]).1, "removed");
    }

    #[test]
    fn a_cut_name_keeps_what_tells_the_test_from_its_neighbours() {
        let theme = Theme::load("dark", "/nonexistent".as_ref(), Depth::True).unwrap();
        let drawn = |name: &str| {
            let mut buf = Buffer::empty(Rect::new(0, 0, 20, 1));
            own_name_first(Tone::Text, name).draw(buf.area, &mut buf, &theme);
            buf.content.iter().map(|cell| cell.symbol()).collect::<String>()
        };
        assert_eq!(drawn("tests/test_more.py::Ranges::test_empty"), "test_empty  tests/t…");
        assert_eq!(drawn("tests/test_more.py::test_of[a::b]"), "test_of[a::b]  test…");
        assert_eq!(drawn("reads std::io"), "reads std::io       ");
    }
}
