//! The screens of a line of work, drawn from dossiers that are really stored.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::screens::snapshot;
use super::{Bench, story};
use crate::change::workspace::Unmerged;
use crate::console::Start;
use crate::console::home::Listing;
use crate::console::rounds::News;
use crate::console::sender::{Message, RunUpdate};
use crate::dossier::{Dossier, PATCH, Summary};
use crate::protocol::{Choice, Comment, Commit, Side, Target};
use crate::review::{self, Moved, Notes, PendingDecision, Unreviewed, Via};
use crate::util::text;

const BILL: &str = "shop/bill.py";

fn commit() -> Commit {
    let at = Timestamp::now() - SignedDuration::from_hours(3);
    Commit { id: "5".repeat(40), author: "dev".into(), at, message: "Split a bill".into() }
}

/// Stores the story of a feature as the round after `earlier`, with `edit` made to its events.
fn store(
    bench: &Bench,
    earlier: Option<&Dossier>,
    patch: &str,
    edit: impl FnOnce(&Dossier, &mut Vec<Value>),
) -> Dossier {
    let mut journal = bench.app.context.store.create().unwrap();
    let dossier = journal.dossier().clone();
    let mut events = story::feature(&dossier);
    events[0]["work"] = json!({"branch": "split-bill", "commits": [commit()], "commit_count": 1});
    events[0]["round"] = json!(earlier.map(|it| review::round_after(it).0).unwrap_or_default());
    events[1]["digest"] = json!(text::sha256(patch));
    dossier.write(PATCH, patch.as_bytes()).unwrap();
    events.pop();
    edit(&dossier, &mut events);
    story::records(events).into_iter().for_each(|record| _ = journal.append(record.event).unwrap());
    journal.seal().unwrap();
    dossier
}

/// A first round that was rejected with two comments, of which the second round answers one.
fn two_rounds() -> (Bench, Dossier, Dossier) {
    let bench = Bench::new(|_| Start::Home);
    let first = store(&bench, None, "first", |dossier, events| {
        let file = &mut events[1]["files"][0]["new"];
        let now = text::bytes_to_text(&dossier.blob(file["sha256"].as_str().unwrap()).unwrap());
        file["sha256"] =
            json!(dossier.store_blob(now.replace("people > 20", "people > 2").as_bytes()).unwrap());
        events.last_mut().unwrap()["lines"]["unheld"] = json!(8);
    });
    let mut notes = Notes::default();
    for (line, end, text) in
        [(6, Some(7), "Round the last share up."), (8, None, "Two is too few.")]
    {
        let comment =
            Comment { end, text: text.into(), ..Notes::draft(BILL, Side::New, Some(line), "dev") };
        notes.save_comment(&first, comment).unwrap();
    }
    notes.set_reviewed(&first, &first.patch().unwrap().files[0], None, true).unwrap();
    let (choice, via) = (Choice::Rejected, Via::Console);
    review::decide(
        &first,
        &PendingDecision { choice, note: "Mend the limit.", who: "dev", via, digest: None },
    )
    .unwrap();
    let second = store(&bench, Some(&first), "second", |_, events| {
        events[0]["hook"] = json!("claude");
        let ran = json!([{"command": "pytest -q", "exit_code": 1}, {"command": "pytest | tail", "exit_code": null}]);
        events.insert(2, json!({"type": "account_given", "asked": "Mend the limit.", "said": "All tests pass.", "commands": ran}));
    });
    (bench, first, second)
}

impl Bench {
    /// Opens the run, and hears what other threads say of it until these words are on screen.
    fn opens(&mut self, dossier: &Dossier, words: &str) -> &mut Self {
        self.app.open(dossier.clone());
        while !self.screen(200, 50).contains(words) {
            if let message @ Message::Run(..) = self.mailbox.messages.recv().unwrap() {
                self.app.receive(message);
            }
        }
        self
    }
}

#[test]
fn a_later_round() {
    let (mut bench, _, second) = two_rounds();
    snapshot("round-new", bench.opens(&second, "New since round 1"));
    snapshot("round-account", bench.press("6"));
    snapshot("round-approve", bench.press("\x1ba"));
    bench.app.receive(Message::Run(
        second,
        RunUpdate::Rounds(Box::new(News::Moved(Some(Moved::Changed)))),
    ));
    snapshot("round-whole", bench.press("\x1bS"));
    bench.app.overlay =
        Some(super::super::Overlay::page(crate::console::describe::hand_back(story::RUN)));
    snapshot("hand-back", &mut bench);
}

#[test]
fn a_patch_that_was_rejected_before() {
    let (mut bench, first, _) = two_rounds();
    let again = store(&bench, None, "first", |_, _| {});
    snapshot("seen-before", bench.opens(&again, "SEEN BEFORE"));
    bench.opens(&first, "This work is at round 2 now");
}

#[test]
fn the_inbox_with_rounds_and_changes_that_nobody_has_judged() {
    let (mut bench, first, second) = two_rounds();
    let row = |(index, dossier): (usize, Dossier)| {
        let started = Some(Timestamp::now() - SignedDuration::from_hours(2 - index as i64));
        let summary = Summary { started, ..dossier.summary().unwrap() };
        Listing::Row(
            Dossier::at(format!("{index}-{index}{}", &story::RUN[1..])),
            Ok(summary.into()),
        )
    };
    let work = |branch: &str, target, commit| Unmerged {
        root: "/home/dev/records".into(),
        branch: Some(branch.into()),
        target,
        commit,
    };
    let unreviewed = [
        work("tips", Target::WorkingTree { since: None }, None),
        work("refunds", Target::Revision { name: "refunds".into(), since: None }, Some(commit())),
    ];
    let unreviewed = unreviewed.map(|work| Unreviewed { work, follows: None }).into();
    let rows = [first, second].into_iter().enumerate().map(row);
    bench.app.receive(Message::Inbox(
        rows.chain([Listing::Unreviewed(unreviewed), Listing::Complete(Ok(()))]).collect(),
    ));
    snapshot("inbox-rounds", bench.press(" "));
    snapshot("prompt-kind", bench.press("G\t").control('t'));

    let target = Target::Revision { name: "split-bill".into(), since: None };
    let follows = Some(Dossier::at(format!("1-1{}", &story::RUN[1..])));
    let moved_on = Unreviewed { work: work("split-bill", target, Some(commit())), follows };
    bench.app.receive(Message::Inbox(vec![Listing::Unreviewed(vec![moved_on])]));
    snapshot("inbox-moved-on", bench.press("\x1bg"));
}
