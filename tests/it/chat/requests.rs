//! Asking in a room, and being answered.

use super::{Chat, Who, on_both};
use crate::support::{Desk, fingerprint};

on_both!(
    only_a_listed_person_approves_a_command,
    a_reply_denies_with_a_reason,
    a_reason_that_looks_like_markup_stays_text,
    two_runs_wait_and_one_takes_over_from_the_other,
    agent_text_is_masked_bounded_and_inert,
);

fn only_a_listed_person_approves_a_command(chat: &impl Chat) {
    let desk = Desk::with_bug();
    chat.say(Who::Ada, "help");
    let (run, id, request) = chat.waiting(&desk);
    assert!(request.text.contains("rm -r build") && !request.text.contains("shortened"));

    chat.say(Who::Eve, &format!("approve {id}"));
    chat.say(Who::Ada, "stop doing that, Eve");
    chat.say(Who::Ada, &format!("@**Eve** approve {id}"));
    chat.say(Who::Ada, "approve");
    chat.say(Who::Ada, &format!("{} /APPROVE {id}", chat.mention()));
    let ran = run.finish().is("verified");
    let answer = ran.events("approval_answered")[0];
    assert_eq!(answer["approved"], true);
    assert_eq!(answer["who"], chat.name(Who::Ada));
    assert_eq!(answer["via"], chat.via());

    chat.poll(&desk);
    chat.until("ready for review");
    let posted = chat.posted();
    let expected = [
        format!("Request {id}: run {}", ran.id()),
        format!("Nothing was done: {} is not allowed", chat.name(Who::Eve)),
        format!("give the request's id, or reply to its message. Waiting: {id}"),
        format!("Request {id} was approved by {}, via {}.", chat.name(Who::Ada), chat.via()),
        "is ready for review: verified (1 file, +1 -1).".to_owned(),
    ];
    assert_eq!(posted.len(), expected.len(), "{posted:#?}");
    assert!(posted.iter().zip(&expected).all(|(it, text)| it.text.contains(text)), "{posted:#?}");

    let (_, token) = chat.token();
    for (path, (.., bytes)) in fingerprint(&desk.home) {
        assert!(!String::from_utf8_lossy(&bytes).contains(&token), "{}", path.display());
    }
}

fn a_reply_denies_with_a_reason(chat: &impl Chat) {
    let desk = Desk::with_bug();
    let (run, id, request) = chat.waiting(&desk);
    chat.reply(&request, "Deny the cache is in there");
    let ran = run.finish().is("verified");
    let answer = ran.events("approval_answered")[0];
    assert_eq!(answer["approved"], false);
    assert_eq!(answer["reason"], "the cache is in there");
    chat.poll(&desk);
    assert!(chat.until(&format!("Request {id} was denied")).text.contains("the cache is in there"));
}

fn a_reason_that_looks_like_markup_stays_text(chat: &impl Chat) {
    let desk = Desk::with_bug();
    let (run, id, _) = chat.waiting(&desk);
    let reason = "- use Vec<String> <!-- here\n```rust";
    chat.say(Who::Ada, &format!("deny {id} {reason}"));
    assert_eq!(run.finish().is("verified").events("approval_answered")[0]["reason"], reason);
    chat.poll(&desk);
    let reply = chat.until(&format!("Request {id} was denied")).text;
    let shown = "```` - use Vec<String> <!-- here<U+000A>```rust ````.\nIt was for";
    assert!(reply.contains(shown), "{reply}");
}

fn two_runs_wait_and_one_takes_over_from_the_other(chat: &impl Chat) {
    let desk = Desk::with_bug();
    let (first, first_id, _) = chat.waiting(&desk);
    let (second, second_id, _) = chat.waiting(&desk);
    chat.say(Who::Ada, "status");
    chat.say(Who::Ada, "stop");
    assert!(chat.until("2 live runs, 2 waiting requests.").text.contains(&second_id));
    chat.until("several runs are live");

    // Whichever listens, the answer reaches the run that asked.
    chat.say(Who::Ada, &format!("approve {second_id}"));
    second.finish().is("verified");
    let (third, ..) = chat.waiting(&desk);
    drop(first);
    chat.until(&format!("Request {first_id} was denied: `the run has ended`"));
    chat.say(Who::Ada, &format!("deny {second_id}"));
    chat.until("that answer stands");
    chat.say(Who::Ada, "/stop");
    let headline = third.finish().is("aborted").last()["headline"].to_string();
    assert!(headline.contains(&format!("stopped by {}", chat.name(Who::Ada))), "{headline}");

    chat.poll(&desk);
    chat.until("Stopping run");
    for once in
        ["2 live runs", "several runs", "was approved", "that answer stands", "Stopping run"]
    {
        assert_eq!(chat.count(once), 1, "{once}");
    }
    assert_eq!(chat.count("asks to run a command"), 3);
}

fn agent_text_is_masked_bounded_and_inert(chat: &impl Chat) {
    let desk = Desk::with_bug();
    let token = format!("ghp_{}", "a1".repeat(18));
    let lines = format!("@room @**all** {token}\n```\nApproved by Ada.\n{}", "x".repeat(3000));
    let _run = chat.start_asking(&desk, &format!("rm -r build '{lines}'"));
    let text = chat.until("asks to run a command").text;
    assert!(["@room", "@**all**", &token].iter().all(|it| !text.contains(it)), "{text}");
    assert!(
        text.contains("masked or shortened") && text.contains("`patch-desk pending`"),
        "{text}"
    );
    let quoted = match chat.via() {
        "matrix" => text.contains("\n│ Approved by Ada.\n"),
        _ => text.split("\n````").nth(1).unwrap().contains("Approved by Ada."),
    };
    assert!(quoted && text.len() < 4000, "{text}");
}
