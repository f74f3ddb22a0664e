//! The vault's escalations, with one process for each poll, as under cron.

use std::fs;

use serde_json::json;

use super::wire::Mode;
use super::{Chat, POLL, Who, on_both};
use crate::support::{Desk, wait_for};

on_both!(
    an_escalated_action_is_approved_in_the_room_and_fires_once,
    a_watch_hears_the_answer,
    an_answer_that_was_edited_before_it_was_read_approves_nothing,
    a_message_from_before_a_request_does_not_answer_it,
);

const CONFIG: &str = r#"
[vault.actions.deploy]
command = ["sh", "-c", "echo fired >> fired.log"]
risk = "high"
"#;

pub(super) fn with_action() -> Desk {
    let desk = Desk::new();
    desk.configure(CONFIG);
    let action =
        json!({ "id": "ship", "type": "deploy", "source": "ci", "payload": { "to": "staging" } });
    desk.file("vault/pending/ship.json", action.to_string());
    desk
}

pub(super) fn firings(desk: &Desk) -> usize {
    fs::read_to_string(desk.home.join("fired.log")).unwrap_or_default().lines().count()
}

/// The id of the request for the action, once it is in the room.
pub(super) fn escalated(chat: &impl Chat) -> String {
    let text = chat.until("asks to fire an action").text;
    assert!(text.contains("staging"), "{text}");
    text["Request ".len()..][..6].to_owned()
}

fn an_escalated_action_is_approved_in_the_room_and_fires_once(chat: &impl Chat) {
    let desk = with_action();
    chat.gate().set(Mode::Shut);
    let unheard = chat.poll(&desk);
    assert!(format!("{unheard:?}").contains("cannot be reached"), "{unheard:?}");
    chat.gate().set(Mode::Open);
    chat.poll(&desk);
    let id = escalated(chat);

    chat.say(Who::Eve, &format!("approve {id}"));
    chat.poll(&desk);
    assert_eq!(firings(&desk), 0);

    chat.say(Who::Ada, &format!("approve {id}"));
    for running in [(); 3].map(|()| chat.start(&desk, &POLL)) {
        running.finish();
    }
    chat.poll(&desk);
    assert_eq!(firings(&desk), 1);
    assert!(desk.root.join("vault/fired/ship.json").exists());
    let counts = ["asks to fire", "is not allowed", "was approved by", "that answer stands"];
    assert_eq!(counts.map(|text| chat.count(text)), [1, 1, 1, 0], "{:#?}", chat.posted());
}

fn a_watch_hears_the_answer(chat: &impl Chat) {
    let desk = with_action();
    let _watch = chat.start(&desk, &[&POLL[..], &["--watch"]].concat());
    chat.say(Who::Ada, &format!("approve {}", escalated(chat)));
    wait_for("the action to fire", || (firings(&desk) == 1).then_some(()));
}

fn an_answer_that_was_edited_before_it_was_read_approves_nothing(chat: &impl Chat) {
    let desk = with_action();
    chat.poll(&desk);
    let id = escalated(chat);
    chat.edit(&chat.say(Who::Ada, &format!("approve {id}")), &format!("deny {id}"));
    chat.poll(&desk);
    chat.until("an edited message does not count");
    assert_eq!(firings(&desk), 0);

    chat.edit(&chat.say(Who::Ada, "It looks fnie."), "It looks fine.");
    chat.say(Who::Ada, &format!("approve {id}"));
    chat.poll(&desk);
    assert_eq!((firings(&desk), chat.count("does not count")), (1, 1));
}

/// Ids are random and cannot be said beforehand, so the request's time is moved instead.
fn a_message_from_before_a_request_does_not_answer_it(chat: &impl Chat) {
    let desk = with_action();
    chat.start(&desk, &["vault", "poll", "--dir", "../empty"]).finish();
    desk.run(&POLL);
    let id = desk.run(&["pending"]).last()["id"].as_str().unwrap().to_owned();
    let file = desk.home.join(format!("requests/{id}.ask.json"));
    let mut ask: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    ask["asked"] = json!(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1));
    fs::write(file, ask.to_string()).unwrap();
    chat.say(Who::Ada, &format!("approve {id}"));
    chat.poll(&desk);
    chat.until(&format!("older than request {id}"));
    assert_eq!(desk.run(&["pending"]).last()["id"], id);
}
