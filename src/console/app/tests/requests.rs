//! Requests in the console: what shows, and what can never be approved by accident.

use jiff::{SignedDuration, Timestamp};

use super::screens::snapshot;
use super::{Bench, Message, Start, story};
use crate::console::request::Effect;
use crate::protocol::{Ask, Origin, Topic};

impl Bench {
    /// A vault's request, with a little over 47 hours left.
    fn is_asked(&mut self, id: &str) -> &mut Self {
        let ask = Ask {
            id: id.to_owned(),
            topic: Topic::Action,
            summary: "publish-notes from the release bot".to_owned(),
            action: "{\n  \"tag\": \"v1.2.0\",\n  \"text\": \"\u{1b}[2J\"\n}".to_owned(),
            digest: crate::util::text::sha256(id),
            rule: "high".to_owned(),
            reason: "Actions of this type are high risk.".to_owned(),
            asked: Timestamp::now(),
            deadline: Timestamp::now() + SignedDuration::from_secs(47 * 3600 + 59),
            origin: Origin::Vault { vault: "/srv/vault".to_owned(), item: "notes-12".to_owned() },
        };
        self.app.context.queue.post(&ask, &crate::approval::Requester::run(id)).unwrap();
        self.app.receive(Message::Requests(self.app.context.queue.pending()));
        self
    }

    fn waiting(&self) -> Vec<String> {
        self.app.context.queue.pending().into_iter().map(|ask| ask.id).collect()
    }
}

#[test]
fn the_vault_view_shows_payload_risk_reason_and_time_left() {
    let mut bench = Bench::new(|_| Start::Home);
    bench.is_asked("1aaaaa").sees("1 request waiting");
    assert!(matches!(bench.app.take_effects()[..], [Effect::Bell]));
    bench.app.open_request(None).unwrap();
    snapshot("request", &mut bench);
    bench
        .press("x")
        .sees("Deny this request?")
        .press("stale\r")
        .sees("denied by dev, via console: stale");
    assert!(bench.waiting().is_empty());
}

#[test]
fn an_answer_without_an_id_never_lands_on_a_request_that_was_not_read() {
    let mut bench = Bench::new(|_| Start::Home);
    bench.press("/approve").is_asked("1aaaaa").press("\r").sees("came only just now");
    bench.is_asked("2bbbbb").sees("2 requests").press("/approve\r").sees("Give the id");
    assert_eq!(bench.waiting(), ["1aaaaa", "2bbbbb"]);
    bench.press("/approve 2bbbbb\r");
    assert_eq!(bench.waiting(), ["1aaaaa"]);
}

#[test]
fn a_dialog_answers_the_request_that_it_shows_and_prose_typed_at_it_answers_nothing() {
    let mut bench = Bench::new(|_| Start::Home);
    bench.is_asked("1aaaaa").app.open_request(None).unwrap();
    bench.press("ab\r");
    assert_eq!(bench.waiting(), ["1aaaaa"]);

    bench.press("\x1b").app.open_request(None).unwrap();
    bench.press("a").sees("Approve this request?").is_asked("2bbbbb").press("\r");
    assert_eq!(bench.waiting(), ["2bbbbb"]);
}

#[test]
fn a_request_opens_over_a_report_that_is_being_typed() {
    let mut bench = Bench::new(|_| Start::Home);
    bench.press("half a rep").is_asked("1aaaaa").control('p').sees("Payload");
    bench.press("\x1bort").sees("› half a report");
}

#[test]
fn ctrl_c_in_the_reason_for_a_denial_stops_no_run() {
    let mut bench = Bench::run(|_| story::working());
    bench.is_asked("1aaaaa").control('p').press("xno").sees("Deny this request?").control('c');
    assert!(bench.app.overlay.is_none() && bench.commands.is_empty());
}
