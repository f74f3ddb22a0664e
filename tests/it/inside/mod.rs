//! Patch Desk from inside an agent: a real MCP client, and the package in real Pi.

mod waiting;

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::console::pty::Pty;
use crate::require;
use crate::support::{BINARY, Desk, FIXED, RIDE_ALONG, TEST, is_met};

/// A program that speaks JSON lines.
pub struct Peer(Child, Lines<BufReader<ChildStdout>>);

impl Peer {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    pub fn send(&mut self, line: Value) -> &mut Self {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        self
    }

    pub fn until(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut lines = self.1.by_ref().map(|line| serde_json::from_str(&line.unwrap()).unwrap());
        lines.find(wanted).expect("it ended without that line")
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// The folder that a script in `.ci` names in this variable.
fn installed(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).or_else(|| is_met(variable).then(PathBuf::new))
}

/// The official client, with a server of its own. An empty `revision` means the older SDK's.
fn official_client(desk: &Desk, modules: &Path, revision: &str, flags: &[&str]) -> Peer {
    let script = desk.file("client/client.mjs", include_str!("client.mjs"));
    std::os::unix::fs::symlink(modules, desk.root.join("client/node_modules")).unwrap();
    let mut client =
        Peer::spawn(desk.program("node").args([&script, revision, BINARY, "mcp"]).args(flags));
    assert_eq!(client.until(|_| true), json!(["verify", "review"]));
    client
}

#[test]
fn a_real_mcp_client_verifies_a_tree_and_reads_the_comments_but_decides_nothing() {
    require!("sandbox", "node");
    let Some(modules) = installed("PATCH_DESK_TEST_MODULES") else { return };
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", FIXED);
    let mut client = official_client(&desk, &modules, "", &["--test", TEST]);
    let mut call = |name: &str, arguments: Value| {
        let result = client.send(json!({ "name": name, "arguments": arguments })).until(|_| true);
        (result["isError"] == true, result["content"][0]["text"].as_str().unwrap().to_owned())
    };
    for (name, arguments) in
        [("review", json!({})), ("verify", json!({ "test": "true" })), ("approve", json!({}))]
    {
        assert!(call(name, arguments).0, "{name}");
    }
    assert!(call("verify", json!({})).1.contains("status: verified\ndecision: none yet"));

    let mut console = Pty::spawn(&desk.command(&["review", "last"]), 80, 24);
    console
        .sees("echo hello")
        .send("Gc")
        .sees("Comment on")
        .send("Louder.")
        .sees("Louder.")
        .send("\r")
        .loses("Comment on");
    console.decide("x", "Not yet.").quit();
    let (_, review) = call("review", json!({}));
    assert!(
        ["decision: rejected", "Not yet.", "src/greet.sh:1", "Louder."]
            .iter()
            .all(|it| review.contains(it)),
        "{review}"
    );
}

#[test]
fn the_mcp_tool_gives_the_verdict_and_the_lines_to_read_that_verify_does() {
    require!("sandbox");
    let desk = Desk::with_bug();
    RIDE_ALONG.iter().for_each(|(path, text)| desk.write(path, text));
    let call = json!({ "name": "verify", "arguments": {} });
    let reply = Peer::spawn(&mut desk.command(&["mcp", "--test", TEST]))
        .send(json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call }))
        .until(|line| line["id"] == 1);
    let text = reply["result"]["content"][0]["text"].as_str().unwrap();
    assert!(text.contains("status: needs-review") && text.contains("src/limit.sh:1"), "{text}");
    desk.assert_verify_agrees("last", TEST);
}

#[test]
fn real_pi_loads_the_package_and_runs_its_commands() {
    require!("sandbox");
    let Some(agents) = installed("PATCH_DESK_TEST_AGENTS") else { return };
    let desk = Desk::with_bug().with_typescript();
    desk.configure(&format!("[checks]\ntests = '{TEST}'"));
    desk.write("src/greet.sh", FIXED);
    let pi = |arguments: &[&str]| {
        // In a network namespace of its own, since agents call home.
        let mut command = desk.program("unshare");
        command
            .args(["--user", "--map-current-user", "--net"])
            .arg(agents.join("pi"))
            .args(arguments);
        command
            .env("HOME", desk.root.join("home"))
            .env("PATCH_DESK_BIN", BINARY)
            .env("PI_OFFLINE", "1");
        command.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", agents.display()));
        command
    };
    let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/pi");
    assert!(pi(&["install", package.to_str().unwrap()]).output().unwrap().status.success());

    let mut pi = Peer::spawn(&mut pi(&["--mode", "rpc", "--offline", "--no-session"]));
    let commands = pi
        .send(json!({ "type": "get_commands" }))
        .until(|line| line["command"] == "get_commands")
        .to_string();
    for name in ["patch-desk", "fix-with-proof", "skill:patch-desk"] {
        assert!(commands.contains(&format!(r#""name":"{name}""#)), "{commands}");
    }
    let is_result = |line: &Value| line["type"] == "message_end" || line["method"] == "notify";
    for (typed, status) in [
        ("/patch-desk", "verified"),
        ("/patch-desk injection", "refused"),
        ("/patch-desk verify", "verified"),
    ] {
        let shown = pi.send(json!({ "type": "prompt", "message": typed })).until(is_result);
        let message = &shown["message"];
        assert_eq!(message["details"]["status"], status, "{shown}");
        assert!(
            message["content"]
                .as_str()
                .unwrap()
                .contains(message["details"]["dossier"].as_str().unwrap())
        );
    }
    RIDE_ALONG.iter().for_each(|(path, text)| desk.write(path, text));
    let shown =
        pi.send(json!({ "type": "prompt", "message": "/patch-desk verify" })).until(is_result);
    assert!(shown["message"]["content"].to_string().contains("(src/limit.sh:1)"), "{shown}");
    let refused = pi
        .send(json!({ "type": "prompt", "message": "/patch-desk verify --test true" }))
        .until(is_result);
    assert_eq!(refused["notifyType"], "error");
}
