//! Polls that are killed, and polls at once.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::json;

use super::{ENTRY, RECORD, Vault, field, handler, request};
use crate::require;
use crate::support::{BINARY, Running, wait_for};

/// With a handler that has its effect and then waits for the file `go`.
fn blocked() -> (Vault, Running) {
    let command = format!("{RECORD}; while [ -e fired.log -a ! -e go ]; do sleep 0.05; done");
    let vault = Vault::with(&handler("blocks", &command, "risk = 'low'"));
    vault.file("a", "blocks", json!(1));
    let poll = vault.desk.start(&["vault", "poll"]);
    wait_for("the handler", || vault.fired().pop());
    (vault, poll)
}

#[test]
fn a_kill_while_a_handler_runs_leaves_the_choice_to_a_person() {
    let (vault, poll) = blocked();
    poll.signal(Signal::KILL);
    poll.finish();
    vault.desk.file("desk/go", "");
    vault.poll();
    vault.poll();
    assert_eq!(vault.fired().len(), 1);
    assert_eq!(vault.ask("a")["rule"], "unknown outcome");
    vault.ok(&["vault", "approve", "a"]);
    vault.poll();
    assert_eq!((vault.fired().len(), vault.names("fired").len()), (2, 1));
}

#[test]
fn a_second_poll_and_a_first_signal_leave_a_handler_alone() {
    let (vault, poll) = blocked();
    assert!(vault.poll().stderr.contains("another poll"));
    poll.signal(Signal::TERM);
    vault.desk.file("desk/go", "");
    assert_eq!(poll.finish().code, 0);
    assert_eq!([vault.fired(), vault.names("fired")], [["a 1"], ["a.json"]]);
}

#[test]
fn polls_at_once_fire_and_ask_once() {
    let vault = Vault::with("");
    (10..30).for_each(|id| vault.file(&id.to_string(), "low", json!(1)));
    vault.file("high", "high", json!(1));
    let polls: Vec<Running> = (0..4).map(|_| vault.desk.start(&["vault", "poll"])).collect();
    polls.into_iter().for_each(|poll| assert_eq!(poll.finish().code, 0));
    assert_eq!(vault.fired(), (10..30).map(|id| format!("{id} 1")).collect::<Vec<String>>());
    assert_eq!(vault.asks().len(), 1);
}

#[test]
fn a_torn_last_line_of_the_log_is_dropped_and_other_damage_stops_the_vault() {
    let vault = Vault::with("");
    vault.file("a", "low", json!(1));
    vault.poll();
    let log = vault.names("../desk/vaults").concat();
    let log = vault.desk.home.join("vaults").join(log).join("audit.jsonl");
    fs::write(&log, fs::read_to_string(&log).unwrap() + r#"{"format":1,"ti"#).unwrap();
    vault.file("b", "low", json!(1));
    vault.poll();
    assert_eq!(vault.ok(&["vault", "log"]).lines.len(), 6);
    fs::write(&log, format!("x{}", fs::read_to_string(&log).unwrap())).unwrap();
    vault.shift("a.json", "fired", "pending");
    assert_eq!(vault.desk.run(&["vault", "poll"]).code, 2);
    assert_eq!(vault.fired(), ["a 1", "b 1"]);
}

/// Between them, these come before every change that a poll makes on disk.
const CALLS: [&str; 5] = ["write", "fdatasync", "/^rename", "/^unlink", "/^fsync"];

#[cfg(target_os = "linux")]
#[test]
fn a_kill_before_any_change_on_disk_loses_and_repeats_nothing() {
    require!("strace");
    let vault = with_every_kind_of_work();
    let saved = vault.desk.root.join("saved");
    copy(&vault, &vault.desk.root, &saved);
    let (mut kills, mut doubts) = (0, 0);
    for call in CALLS {
        for number in 1.. {
            copy(&vault, &saved, &vault.desk.root);
            let inject = format!("inject={call}:signal=KILL:when={number}");
            let mut traced = vault.desk.program("strace");
            traced.args(["-o", "/dev/null", "-e", &format!("trace={call}"), "-e", &inject]);
            let ended = traced.args([BINARY, "vault", "poll"]).output().unwrap();
            if ended.status.success() {
                break;
            }
            assert_eq!(ended.status.code(), None, "{ended:?}");
            println!("killed at {call} {number}");
            kills += 1;
            doubts += recover(&vault);
        }
    }
    println!("{kills} kills, of which {doubts} needed a person");
    assert!(kills > 40 && doubts > 0 && doubts < kills / 4);
}

fn with_every_kind_of_work() -> Vault {
    let vault = Vault::with("");
    ["approved", "denied", "edited"].iter().for_each(|id| vault.file(id, "high", json!(1)));
    vault.put("pending/db.md", request(ENTRY));
    vault.poll();
    for (word, id) in [("approve", "approved"), ("deny", "denied"), ("approve", "edited")] {
        vault.ok(&[word, field(&vault.ask(id), "id")]);
    }
    vault.shift("db.md", "pending", "approved");
    vault.file("edited", "high", json!(2));
    vault.file("low", "low", json!(1));
    vault.file("unknown", "unknown", json!(1));
    vault
}

fn copy(vault: &Vault, from: &Path, to: &Path) {
    let folders = ["desk", "vault"];
    folders.iter().for_each(|name| _ = fs::remove_dir_all(to.join(name)));
    fs::create_dir_all(to).unwrap();
    let sources: [PathBuf; 2] = folders.map(|name| from.join(name));
    assert!(vault.desk.program("cp").arg("-Rp").args(sources).arg(to).status().unwrap().success());
}

/// Polls again, answers as a person who looked at `fired.log` would, and checks that all was done
/// once. Returns the number of answers that it took.
fn recover(vault: &Vault) -> usize {
    vault.poll();
    let (doubts, others): (Vec<_>, Vec<_>) =
        vault.asks().into_iter().partition(|ask| ask["rule"] == "unknown outcome");
    let mut closed = vec!["approved.json", "db.md", "low.json"];
    let mut rejected = vec!["denied.json".to_owned(), "unknown.json".to_owned()];
    for item in doubts.iter().map(|ask| field(ask, "item")) {
        let had_effect = vault.fired().contains(&format!("{item} 1"));
        vault.ok(&["vault", if had_effect { "reject" } else { "approve" }, item]);
        vault.poll();
        if had_effect {
            closed.retain(|name| !name.starts_with(item));
            rejected.push(format!("{item}.json"));
        }
    }
    let mut fired = vault.fired();
    fired.sort();
    rejected.sort();
    assert_eq!(fired, ["approved 1", "low 1"]);
    assert_eq!(vault.text("RESOURCES.md"), ENTRY);
    assert_eq!(others.iter().map(|ask| field(ask, "action")).collect::<Vec<&str>>(), ["2"]);
    assert_eq!(vault.names("fired"), closed);
    assert_eq!(vault.names("rejected"), rejected);
    assert_eq!(
        [vault.names("pending"), vault.names("phases")],
        [["edited.json"], ["edited.phase"]]
    );
    vault.was_rejected("unknown.json", "unknown type");
    doubts.len()
}
