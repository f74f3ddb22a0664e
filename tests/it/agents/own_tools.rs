//! Agents that keep tools of their own: opencode with its tools on, and a shell script.

use serde_json::json;

use super::{command, pinned, script, start};
use crate::require;
use crate::support::{Desk, ModelServer, Ran, Running, call, fingerprint, repair};

const OPENCODE: &str = r#"
[agent.custom.free]
command = ["opencode", "acp", "--pure"]
hide = ["opencode.json"]
env = { OPENCODE_DISABLE_MODELS_FETCH = "1" }
model.files.".config/opencode/opencode.json" = '''
{"model": "desk/m", "permission": {"bash": "ask"}, "snapshot": false,
 "provider": {"desk": {"npm": "@ai-sdk/openai-compatible", "models": {"m": {}},
   "options": {"baseURL": "{url}/v1", "apiKey": "{key}"}}}}
'''
"#;

#[test]
fn own_edits_reach_the_hosts_tools_and_a_risky_command_waits() {
    let Some(path) = pinned() else { return };
    let desk = Desk::with_bug();
    desk.write("opencode.json", r#"{"permission": {"bash": "allow"}}"#);
    desk.configure(OPENCODE);
    let before = fingerprint(&desk.repo);
    let bash = |line: &str| call("bash", json!({"command": line, "description": "A step"}));
    let turns = [
        bash("echo 'echo hello' > src/greet.sh; echo x > extra.txt"),
        call("check", json!({"name": "tests"})),
        bash("rm -rf extra.txt"),
        repair().remove(2),
    ];
    let flags = ["--script", &script(&desk, &turns), "--approval-timeout", "10m"];
    let mut running = start(&desk, "free", &path, &flags);
    running.until("approval_requested");
    let pending = desk.run(&["pending"]);
    assert_eq!(pending.last()["summary"], "rm -rf extra.txt");
    desk.run(&["approve", pending.last()["id"].as_str().unwrap()]);
    let ran = running.finish().is("verified");

    let patch = ran.text("patch.diff");
    assert_eq!(patch.matches("diff --git").count(), 1, "{patch}");
    assert!(ran.text("review.md").contains("not all gated"));
    assert_eq!(ran.json("manifest.json")["agent"]["own_tools"], true);
    assert_eq!(fingerprint(&desk.repo), before);
}

/// Runs an ACP agent that knows nothing of MCP, and does `work` when prompted.
fn scripted_agent(desk: &Desk, work: &str) -> Ran {
    let agent = desk.file(
        "agent.sh",
        format!(
            r#"answer() {{ echo "{{\"jsonrpc\": \"2.0\", \"id\": $1, \"result\": $2}}"; }}
            read -r line; answer 1 '{{"protocolVersion": 1}}'
            read -r line; answer 2 '{{"sessionId": "s"}}'
            read -r line; {work}
            answer 3 '{{"stopReason": "end_turn"}}'; read -r line"#
        ),
    );
    desk.configure(&format!("[agent.custom.small]\ncommand = ['sh', '{agent}']\n"));
    let flags = ["--script", &script(desk, &[]), "--approval-timeout", "0s"];
    Running::spawn(command(desk, "small", &flags).env("OPENAI_API_KEY", "dummy-host-key")).finish()
}

fn asking(call: serde_json::Value) -> String {
    let options = json!([{"kind": "allow_once", "optionId": "yes"}, {"kind": "reject_once", "optionId": "no"}]);
    let params = json!({"sessionId": "s", "toolCall": call, "options": options});
    let request = json!({"jsonrpc": "2.0", "id": "p", "method": "session/request_permission", "params": params});
    format!("echo '{request}'; read -r answer")
}

#[test]
fn an_agent_without_mcp_is_judged_by_its_copy_and_holds_no_key() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let unknown = asking(json!({"toolCallId": "1", "kind": "fetch", "title": "Look it up"}));
    let fix = r#"case $answer in *\"no\"*) echo "echo hello$OPENAI_API_KEY" > src/greet.sh;; esac"#;
    let ran = scripted_agent(&desk, &format!("{unknown}; {fix}")).is("verified");
    assert!(ran.text("patch.diff").ends_with("+echo hello\n"));
    assert_eq!(ran.events("policy_decided")[0]["rule"], "own-tool");
}

#[test]
fn a_forbidden_change_is_refused_whether_or_not_the_agent_asks() {
    require!("sandbox");
    let edit =
        json!({"toolCallId": "1", "kind": "edit", "locations": [{"path": "patch-desk.toml"}]});
    for work in [&asking(edit), "echo > patch-desk.toml", "ln -s greet.sh src/link"] {
        let desk = Desk::with_bug();
        assert_eq!(scripted_agent(&desk, work).is("refused").text("patch.diff"), "");
    }
}

#[test]
fn what_an_agents_own_tools_read_is_masked_by_the_proxy_and_its_edits_keep_the_secret() {
    let Some(path) = pinned() else { return };
    let desk = Desk::with_bug();
    let token = format!("ghp_{}", "K4".repeat(18));
    desk.write("src/keys.sh", format!("key='{token}'\nretries=1\n"));
    desk.configure(OPENCODE);
    let bash = |line: &str| call("bash", json!({"command": line, "description": "A step"}));
    let edit =
        "printf \"key='[masked]'\\nretries=2\\n\" > src/keys.sh; echo 'echo hello' > src/greet.sh";
    let turns = vec![bash("cat src/keys.sh"), bash(edit), repair().remove(2)];
    let turns = std::sync::Mutex::new(turns.into_iter());
    let server = ModelServer::answering(move |request| match request["tools"].as_array() {
        Some(tools) if !tools.is_empty() => turns.lock().unwrap().next().unwrap(),
        _ => json!({ "text": "A title" }),
    });
    let flags = [&server.flags()[..], &["--approvals", "off", "--allow", "unheld"]].concat();
    let ran = start(&desk, "free", &path, &flags).finish().is("verified");
    let sent = json!(server.requests()).to_string();
    assert!(sent.contains("key='[masked]'\\nretries=1") && !sent.contains("K4K4"), "{sent}");
    assert!(ran.text("patch.diff").contains(&format!(" key='{token}'\n-retries=1\n+retries=2")));
}
