//! Runs and vaults that share a data folder, and have different rooms or approvers.

use super::vault::{escalated, firings, with_action};
use super::{Chat, Who, asking, on_both, request_id};
use crate::support::{Desk, Running};

on_both!(
    a_run_with_no_chat_is_out_of_reach_of_every_room,
    a_run_is_out_of_reach_of_another_runs_room,
    in_a_shared_room_only_a_runs_own_approvers_command_it,
    a_vaults_request_stays_with_the_config_that_it_was_made_under,
    someone_who_is_taken_off_the_list_cannot_answer_what_already_waits,
);

/// Ada tries every command on a run that is not this room's, and `serve` makes the bot hear them.
fn assert_out_of_reach(chat: &impl Chat, desk: &Desk, request: &str, serve: impl Fn()) {
    let pending = desk.run(&["pending"]).lines;
    let run = pending.iter().find(|ask| ask["id"] == request).unwrap()["run"].as_str().unwrap();
    for command in [
        format!("approve {request} always"),
        format!("deny {request}"),
        "approve".to_owned(),
        format!("/stop {run}"),
        "/yolo".to_owned(),
        "status".to_owned(),
    ] {
        chat.say(Who::Ada, &command);
    }
    serve();
    let listings = [chat.until("Waiting: "), chat.until(" waiting request")];
    assert!(listings.iter().all(|it| !it.text.contains(request) && !it.text.contains(run)));
    let replies = ["there is no request", "no live run is named", "not in chat", "rm -r private"];
    assert_eq!(replies.map(|text| chat.count(text)), [2, 1, 1, 0], "{:#?}", chat.posted());
    assert_eq!(desk.run(&["pending"]).lines, pending);
    assert!(desk.run(&["grants"]).lines.is_empty());
}

fn a_run_with_no_chat_is_out_of_reach_of_every_room(chat: &impl Chat) {
    let desk = Desk::with_bug();
    let mut run = Running::spawn(&mut asking(&desk, "rm -r private"));
    let (id, team) = (request_id(&mut run), chat.config(&desk, "team.toml", Who::Ada));
    chat.poll_with(&desk, &team);
    chat.say(Who::Ada, "stop");
    assert_out_of_reach(chat, &desk, &id, || chat.poll_with(&desk, &team));

    assert_eq!(desk.run(&["approve", &id]).code, 0);
    run.finish().is("verified");
    chat.poll_with(&desk, &team);
    assert_eq!(chat.count(&format!("Request {id}")), 0);
}

fn a_run_is_out_of_reach_of_another_runs_room(chat: &impl Chat) {
    let (desk, private) = (Desk::with_bug(), chat.another());
    let mut run = private.start_asking(&desk, "rm -r private");
    let id = request_id(&mut run);
    private.until("rm -r private");
    let _other = chat.waiting(&desk);
    assert_out_of_reach(chat, &desk, &id, || ());

    private.say(Who::Ada, &format!("approve {id}"));
    run.finish().is("verified");
    assert_eq!(private.count("rm -r build"), 0);
}

fn in_a_shared_room_only_a_runs_own_approvers_command_it(chat: &impl Chat) {
    let desk = Desk::with_bug();
    // Ada's run is first, so it is the one that listens for both.
    let (adas, adas_id, _) = chat.waiting(&desk);
    let config = chat.config(&desk, "eve.toml", Who::Eve);
    let mut command = asking(&desk, "rm -r cache");
    let mut eves = Running::spawn(command.args(["--config", &config]).envs([chat.token()]));
    let eves_id = request_id(&mut eves);
    chat.until(&format!("Request {eves_id}:"));
    let eves_run = desk.run(&["pending"]).last()["run"].as_str().unwrap().to_owned();

    chat.say(Who::Ada, &format!("approve {eves_id}"));
    chat.say(Who::Ada, &format!("stop {eves_run}"));
    chat.say(Who::Eve, &format!("approve {adas_id}"));
    chat.say(Who::Eve, &format!("deny {eves_id}"));
    let ran = eves.finish().is("verified");
    assert_eq!(ran.events("approval_answered")[0]["who"], chat.name(Who::Eve));
    chat.until(&format!("Request {eves_id} was denied"));
    assert_eq!(chat.count("is not allowed"), 3);
    assert_eq!(desk.run(&["pending"]).last()["id"], adas_id);
    chat.say(Who::Ada, "stop");
    adas.finish().is("aborted");
}

fn a_vaults_request_stays_with_the_config_that_it_was_made_under(chat: &impl Chat) {
    let (desk, elsewhere) = (with_action(), chat.another());
    let own = chat.config(&desk, "own.toml", Who::Ada);
    let same_room = chat.config(&desk, "same-room.toml", Who::Eve);
    chat.poll_with(&desk, &own);
    let id = escalated(chat);
    elsewhere.poll_with(&desk, &elsewhere.config(&desk, "other-room.toml", Who::Ada));
    assert!(elsewhere.posted().is_empty());

    chat.say(Who::Eve, &format!("approve {id}"));
    chat.poll_with(&desk, &same_room);
    assert_eq!(firings(&desk), 0);
    chat.say(Who::Ada, &format!("approve {id}"));
    chat.poll_with(&desk, &same_room);
    assert_eq!(firings(&desk), 1);
}

fn someone_who_is_taken_off_the_list_cannot_answer_what_already_waits(chat: &impl Chat) {
    let desk = with_action();
    chat.poll_with(&desk, &chat.config(&desk, "team.toml", Who::Eve));
    let id = escalated(chat);
    let team = chat.config(&desk, "team.toml", Who::Ada);
    for (who, expected) in [(Who::Eve, 0), (Who::Ada, 1)] {
        chat.say(who, &format!("approve {id}"));
        chat.poll_with(&desk, &team);
        assert_eq!(firings(&desk), expected);
    }
}
