//! Restarts, outages, gaps and rate limits.

use serde_json::Value;

use super::wire::Mode;
use super::{Chat, Who, on_both};
use crate::support::{Desk, FIXED, TEST, wait_for};

on_both!(
    an_answer_in_a_gap_is_found_after_an_outage,
    a_backlog_is_replied_to_once_under_a_rate_limit_and_stops_no_later_run,
    a_message_whose_receipt_was_lost_is_not_sent_again,
    a_silent_server_keeps_neither_the_verdict_nor_the_notice,
);

fn is_about_chat(notice: &Value) -> bool {
    notice["message"].as_str().unwrap().contains("cannot be reached")
}

fn an_answer_in_a_gap_is_found_after_an_outage(chat: &impl Chat) {
    let desk = Desk::with_bug();
    let (mut run, id, _) = chat.waiting(&desk);
    chat.gate().set(Mode::Shut);
    run.until_that("notice", is_about_chat);
    chat.edit(&chat.say(Who::Ada, "Let me look."), &format!("approve {id}"));
    chat.say(Who::Ada, &format!("deny {id} first"));
    chat.say(Who::Ada, &format!("approve {id}"));
    for who in [Who::Ada, Who::Eve].repeat(12) {
        chat.say(who, "More talk.");
    }
    chat.gate().set(Mode::Open);
    assert_eq!(run.finish().is("verified").events("approval_answered")[0]["reason"], "first");
}

fn a_backlog_is_replied_to_once_under_a_rate_limit_and_stops_no_later_run(chat: &impl Chat) {
    let desk = Desk::with_bug();
    let (first, id, _) = chat.waiting(&desk);
    chat.say(Who::Ada, &format!("approve {id}"));
    first.finish().is("verified");
    chat.gate().limit_rate_at("Commands");
    chat.say(Who::Ada, "stop");
    // Zulip's times are whole seconds.
    let second = jiff::Timestamp::now().as_second();
    for who in [Who::Ada, Who::Eve].repeat(15) {
        chat.say(who, "help");
    }
    wait_for("the next second", || (jiff::Timestamp::now().as_second() > second).then_some(()));

    let (later, id, _) = chat.waiting(&desk);
    chat.say(Who::Ada, "status");
    chat.until("1 live run, 1 waiting request.");
    chat.say(Who::Ada, &format!("approve {id}"));
    later.finish().is("verified");
    let counts =
        ["no run that had begun", "Commands, with", "is not allowed", "that answer stands"];
    assert_eq!(counts.map(|text| chat.count(text)), [1, 15, 15, 0]);
    assert!(chat.gate().has_struck());
}

fn a_message_whose_receipt_was_lost_is_not_sent_again(chat: &impl Chat) {
    let desk = Desk::with_bug();
    chat.gate().lose_answer_to("REASON");
    let (run, id, request) = chat.waiting(&desk);
    assert!(chat.gate().has_struck());
    chat.reply(&request, "approve");
    run.finish().is("verified");
    chat.poll(&desk);
    chat.until("ready for review");
    assert_eq!(chat.count(&format!("Request {id}:")), 1);
}

fn a_silent_server_keeps_neither_the_verdict_nor_the_notice(chat: &impl Chat) {
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", FIXED);
    let verify = || chat.start(&desk, &["verify", "--test", TEST]).finish().is("verified");
    chat.gate().set(Mode::Silent);
    let unheard = verify();
    assert_eq!(chat.count("Run"), 0);
    chat.gate().set(Mode::Open);
    let _later = chat.waiting(&desk);
    assert!(chat.until("ready for review").text.contains(unheard.id()));
}
