//! Draws each test's result before and after the patch.

use super::items::{Item, Target};
use crate::console::describe::{self, Detail};
use crate::console::widgets::{Para, Row, StyledLine, Tone};
use crate::protocol::{Outcome, RunState};
use crate::report::results::{self, Remark, VIEWS, results};

/// Stands above the columns of `item`, which are those of all [`items`].
pub fn columns(item: &Item) -> Row {
    let right = StyledLine::new(Tone::Muted, "before after").padded(item.row.right.width());
    Row { left: StyledLine::new(Tone::Muted, "test"), right }
}

/// The tests that changed come first.
pub fn items(state: &RunState) -> Vec<Item> {
    let item = |row: results::Row<'_>| {
        let mut right = outcome(row.before).padded(7).then(outcome(row.after).padded(5));
        if let Some(remark) = row.remark {
            let tone =
                if remark == Remark::New { Tone::Info } else { describe::tone(remark.bearing()) };
            right = right.space().and(tone, remark.word());
        }
        let tone = if row.remark.is_some() { Tone::Text } else { Tone::Muted };
        let item = Item::new(Row { right, ..Row::default() }, Target::Test(row.test.id.clone()));
        Item { test: Some((tone, row.test.name().to_owned())), ..item }
    };
    let items: Vec<Item> = results::rows(state).into_iter().map(item).collect();
    let width = items.iter().map(|item| item.row.right.width()).max().unwrap_or(0);
    let aligned =
        |item: Item| Item { row: Row { right: item.row.right.padded(width), ..item.row }, ..item };
    items.into_iter().map(aligned).collect()
}

fn outcome(outcome: Option<Outcome>) -> StyledLine {
    match outcome {
        Some(Outcome::Passed) => StyledLine::new(Tone::Good, "pass"),
        Some(Outcome::Failed) => StyledLine::new(Tone::Bad, "FAIL"),
        Some(Outcome::Error) => StyledLine::new(Tone::Bad, "ERROR"),
        Some(Outcome::Skipped) => StyledLine::new(Tone::Warning, "skip"),
        Some(Outcome::ExpectedFailure) => StyledLine::new(Tone::Warning, "xfail"),
        None => StyledLine::new(Tone::Muted, "–"),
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
        let lead = StyledLine::new(Tone::Text, view.name())
            .padded(9)
            .then(outcome(test.map(|test| test.outcome)));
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
