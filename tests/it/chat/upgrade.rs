//! Requests that version 0.1.0 stored, which name no requester.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::vault::{escalated, firings, with_action};
use super::{Chat, POLL, Who, on_both};
use crate::support::Desk;

on_both!(
    a_waiting_request_goes_to_the_room_of_its_own_vault_and_no_other,
    an_answer_from_before_the_upgrade_counts_and_is_not_asked_for_again,
);

/// Takes away all that version 0.1.0 did not write.
fn store_as_version_0_1(desk: &Desk) {
    _ = fs::remove_dir_all(desk.home.join("audiences"));
    for file in fs::read_dir(desk.home.join("requests")).unwrap() {
        remove_key(&file.unwrap().path(), "requester");
    }
}

fn remove_key(file: &Path, key: &str) {
    let mut stored: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    stored.as_object_mut().unwrap().remove(key).unwrap();
    fs::write(file, stored.to_string()).unwrap();
}

fn a_waiting_request_goes_to_the_room_of_its_own_vault_and_no_other(chat: &impl Chat) {
    let (desk, elsewhere) = (with_action(), chat.another());
    desk.run(&POLL);
    let waiting = desk.run(&["pending"]).lines;
    store_as_version_0_1(&desk);
    elsewhere.start(&desk, &["vault", "poll", "--dir", "../other"]).finish();
    desk.run(&POLL);
    assert!(elsewhere.posted().is_empty());
    assert_eq!(desk.run(&["pending"]).lines, waiting);

    chat.poll_with(&desk, &chat.config(&desk, "team.toml", Who::Ada));
    assert_eq!(waiting[0]["id"], escalated(chat));
}

fn an_answer_from_before_the_upgrade_counts_and_is_not_asked_for_again(chat: &impl Chat) {
    let desk = with_action();
    chat.poll(&desk);
    chat.say(Who::Ada, &format!("approve {}", escalated(chat)));
    store_as_version_0_1(&desk);
    chat.poll(&desk);
    assert_eq!((firings(&desk), chat.count("asks to fire")), (1, 1));
}
