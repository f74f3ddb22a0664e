//! A snapshot of each screen, on a small terminal and on a large one.

use jiff::{SignedDuration, Timestamp};

use serde_json::json;

use super::{Bench, story};
use crate::console::Start;
use crate::console::home::Listing;
use crate::console::sender::{Message, RunUpdate};
use crate::dossier::{Dossier, Summary};
use crate::protocol::{Choice, RunState};

pub fn snapshot(name: &str, bench: &mut Bench) {
    let mut settings = insta::Settings::clone_current();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let dates = regex::Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d").unwrap();
    for (width, height) in [(80, 24), (200, 50)] {
        let screen =
            dates.replace_all(&bench.screen(width, height), "YYYY-MM-DD hh:mm").into_owned();
        settings.bind(|| insta::assert_snapshot!(format!("{name}-{width}x{height}"), screen));
    }
    // No size may make it panic.
    for (width, height) in [(1, 1), (10, 3), (40, 12), (41, 60), (59, 13), (120, 12), (150, 26)] {
        bench.screen(width, height);
    }
}

pub fn inbox() -> Bench {
    let mut bench = Bench::new(|_| Start::Home);
    let runs = [
        (story::doubtful(&bench.dossier), Some(Choice::Rejected), 50),
        (story::refused(), None, 7),
        (story::working(), None, 3),
        (story::doubtful(&bench.dossier), None, 2),
    ];
    let mut listings =
        vec![Listing::Row(Dossier::at("0-0badc0ffee00"), Err("run.json: cut short".into()))];
    for (index, (events, decision, hours)) in (1..).zip(runs) {
        let started = Some(Timestamp::now() - SignedDuration::from_hours(hours));
        let summary =
            Summary { decision, started, ..Summary::of(&RunState::fold(&story::records(events))) };
        listings.push(Listing::Row(
            Dossier::at(format!("{index}-{index}{}", &story::RUN[1..])),
            Ok(summary.into()),
        ));
    }
    listings.push(Listing::Complete(Ok(())));
    bench.app.receive(Message::Inbox(listings));
    bench
}

#[test]
fn home() {
    let mut empty = Bench::new(|_| Start::Home);
    empty.app.receive(Message::Inbox(vec![Listing::Complete(Ok(()))]));
    snapshot("welcome", &mut empty);
    snapshot("inbox", inbox().press("j"));
    snapshot("commands", inbox().press("/"));
}

#[test]
fn live() {
    let mut bench = Bench::run(|_| story::working());
    snapshot("live", &mut bench);
    snapshot("call", bench.press("k\r"));
    snapshot("refusal", &mut Bench::run(|_| story::refused()));
}

#[test]
fn replay() {
    let mut bench = Bench::run(|_| story::refused());
    bench.app.receive(Message::Run(
        bench.dossier.clone(),
        RunUpdate::Journal(story::records(story::refused())),
    ));
    snapshot("replay", bench.press(".........,"));
}

#[test]
fn review() {
    let mut bench = Bench::run(story::doubtful);
    snapshot("review", &mut bench);
    snapshot("tests", bench.press("4j"));
    snapshot("comment", bench.press("bfcKeep this test."));
    snapshot("approve", bench.press("\x1ba"));
    snapshot("help", bench.press("\x1b?"));
}

#[test]
fn checking() {
    let story = |dossier: &Dossier| {
        vec![story::started("verify"), story::frozen(dossier), story::check_started(1, "base")]
    };
    let mut bench = Bench::run(story);
    snapshot("checking", &mut bench);
    snapshot("checks", bench.press("v"));
}

#[test]
fn early() {
    snapshot("early", &mut Bench::early(|_| {}));
}

#[test]
fn a_call_whose_command_fails_gets_no_tick() {
    let mut events = story::working();
    events.push(json!({"type": "tool_exited", "call": 2, "exit": {"code": 7}}));
    events.push(json!({"type": "tool_completed", "call": 2, "ok": true, "output": ""}));
    Bench::run(|_| events).sees("✗ edit_file").sees("exit 7");
}
