//! Runs that last longer than one call to the MCP server.

use std::net::TcpListener;
use std::time::Duration;

use super::*;
use crate::support::wait_for;

/// A fixed bug, whose tests wait at a port on loopback until that is opened.
struct Held {
    desk: Desk,
    gate: TcpListener,
    port: String,
}

impl Held {
    fn new() -> Self {
        let gate = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = gate.local_addr().unwrap().port().to_string();
        let test = format!(
            "bash -c 'read -r _ </dev/tcp/127.0.0.1/{port}'\nsh src/greet.sh | grep -q hello\n"
        );
        let desk = Desk::with(&[("src/greet.sh", "echo goodbye\n"), ("tests/run.sh", &test)]);
        desk.write("src/greet.sh", FIXED);
        Self { desk, gate, port }
    }

    fn flags(&self) -> [&str; 4] {
        ["--test", TEST, "--port", &self.port]
    }

    fn server(&self) -> Peer {
        Peer::spawn(self.desk.command(&["mcp"]).args(self.flags()))
    }

    /// Waits for the first check to arrive, and lets it and all later ones pass after `delay`.
    fn open_after(&self, delay: Duration) {
        let (first, gate) = (self.gate.accept().unwrap().0, self.gate.try_clone().unwrap());
        std::thread::spawn(move || {
            // The length of the run is what is being tested, so only the clock can end this wait.
            std::thread::sleep(delay);
            for mut check in [first].into_iter().chain(gate.incoming().flatten()) {
                _ = check.write_all(b"\n");
            }
        });
    }
}

fn ask(server: &mut Peer, name: &str, arguments: Value) {
    let params = json!({ "name": name, "arguments": arguments });
    server.send(json!({ "jsonrpc": "2.0", "id": name, "method": "tools/call", "params": params }));
}

fn call(server: &mut Peer, name: &str, arguments: Value) -> String {
    ask(server, name, arguments);
    text(&server.until(|line| line["id"] == name)["result"])
}

fn text(result: &Value) -> String {
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

/// The run and its status.
fn standing(text: &str) -> [&str; 2] {
    ["run: ", "status: "]
        .map(|key| text.lines().find_map(|line| line.strip_prefix(key)).expect(text))
}

#[test]
fn the_official_clients_get_the_verdict_of_a_run_of_90_seconds_with_their_default_timeout() {
    require!("sandbox", "node", "bash");
    let Some(modules) = installed("PATCH_DESK_TEST_MODULES") else { return };
    let poll = |revision: &str, again: &str| {
        let held = Held::new();
        let mut client = official_client(&held.desk, &modules, revision, &held.flags());
        client.send(json!({ "name": "verify" }));
        held.open_after(Duration::from_secs(90));
        let first = client.until(|_| true);
        let progress = first["progress"].as_array().unwrap().iter().filter_map(Value::as_f64);
        assert!(progress.clone().count() > 1 && progress.is_sorted_by(|one, next| one < next));
        let first = text(&first);
        assert_eq!(standing(&first)[1], "running");
        let last = wait_for("the verdict", || {
            let said = text(&client.send(json!({ "name": again })).until(|_| true));
            (standing(&said)[1] != "running").then_some(said)
        });
        assert_eq!(standing(&last), [standing(&first)[0], "verified"]);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| poll("", "verify"));
        poll("2026-07-28", "review");
    });
}

#[test]
fn a_verdict_that_nobody_waited_for_is_kept_for_the_next_call() {
    require!("sandbox", "bash");
    let held = Held::new();
    let mut server = held.server();
    assert!(call(&mut server, "verify", json!({ "wait": -1 })).contains("number of seconds"));
    let first = call(&mut server, "verify", json!({ "wait": 0 }));
    let run = standing(&first)[0];
    for name in ["verify", "review"] {
        assert_eq!(standing(&call(&mut server, name, json!({ "wait": 0 }))), [run, "running"]);
    }
    held.open_after(Duration::ZERO);
    // Another server waits for the run through its journal.
    let seen = call(&mut held.server(), "review", json!({ "run": run, "wait": 180 }));
    assert_eq!(standing(&seen), [run, "verified"]);
    assert_eq!(standing(&call(&mut server, "verify", json!({}))), [run, "verified"]);
    assert_ne!(standing(&call(&mut server, "verify", json!({})))[0], run);
}

#[test]
fn the_verdict_from_before_an_edit_is_not_given_for_the_tree_after_it() {
    require!("sandbox", "bash");
    let held = Held::new();
    let mut server = held.server();
    call(&mut server, "verify", json!({ "wait": 0 }));
    held.desk.write("src/greet.sh", "echo broken\n");
    assert!(
        call(&mut server, "verify", json!({ "wait": 0 })).contains("before the latest changes")
    );
    held.open_after(Duration::ZERO);
    let last = call(&mut server, "verify", json!({ "wait": 180 }));
    assert_eq!(standing(&last)[1], "failed");
}

#[test]
fn cancelling_verify_or_leaving_stops_the_run() {
    require!("sandbox", "bash");
    let held = Held::new();
    let mut server = held.server();
    ask(&mut server, "verify", json!({ "wait": 180 }));
    let _check = held.gate.accept().unwrap();
    let params = json!({ "requestId": "verify" });
    server.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }));
    assert_eq!(standing(&call(&mut server, "review", json!({})))[1], "aborted");

    let left = call(&mut server, "verify", json!({ "wait": 0 }));
    drop(server.0.stdin.take());
    assert!(server.0.wait().unwrap().success());
    let last = call(&mut held.server(), "review", json!({}));
    assert_eq!(standing(&last), [standing(&left)[0], "aborted"]);
}
