//! What each agent's transcript says, beside the verdict.

use super::*;

const TESTS: &str = "sh tests/run.sh";

/// The account of a stop that has this transcript, on a patch of its own.
fn account(desk: &Desk, name: &str, records: &[Value]) -> Value {
    let transcript = desk.file(
        name,
        records.iter().map(|record| format!("{record}\n")).collect::<String>() + "{\"cut",
    );
    desk.write("README.md", name);
    assert_eq!(stop(desk, json!({"transcript_path": transcript})), None);
    desk.run(&["show", "last"]).is("verified").last()["account"].clone()
}

fn told(codes: &[(&str, Option<i32>)]) -> Value {
    let commands = Vec::from_iter(
        codes.iter().map(|(command, code)| json!({"command": command, "exit_code": code})),
    );
    json!({"asked": "Greet.", "said": "All tests pass.", "commands": commands, "problem": null})
}

fn text(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

#[test]
fn claude_code_and_cursor() {
    let desk = desk();
    let line = |role: &str, content: Value| json!({"type": role, "message": {"content": content}});
    let call = |id: &str, command: &str| {
        line(
            "assistant",
            json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]),
        )
    };
    let result = |id: &str, content: &str, is_error: bool| {
        line(
            "user",
            json!([{"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}]),
        )
    };
    let records = [
        line("user", json!("An earlier request.")),
        call("0", "npm test"),
        line("user", json!("Greet.")),
        call("1", "cat tests/run.sh"),
        call("2", TESTS),
        result("2", "Exit code 3\nnot ok", true),
        line("user", json!("Stop hook feedback:\nGo on.")),
        call("3", "pytest | tail -3"),
        result("3", "Exit code 1", true),
        call("4", TESTS),
        result("4", "Exit code 0", false),
        line("assistant", text("All tests pass.")),
    ];
    assert_eq!(
        account(&desk, "claude", &records),
        told(&[(TESTS, Some(3)), ("pytest | tail -3", None), (TESTS, None)])
    );

    let line = |role: &str, content: Value| json!({"role": role, "message": {"content": content}});
    let records = [
        line("user", text("<user_query>\nGreet.\n</user_query>")),
        line(
            "assistant",
            json!([{"type": "tool_use", "name": "Shell", "input": {"command": TESTS}}]),
        ),
        line("assistant", text("All tests pass.")),
    ];
    assert_eq!(account(&desk, "cursor", &records), told(&[(TESTS, None)]));
}

#[test]
fn codex_gemini_and_copilot() {
    let desk = desk();
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let records = [
        json!({"type": "event_msg", "payload": {"type": "user_message", "message": "Greet."}}),
        item(json!({"type": "message", "role": "user", "content": text("<environment_context>")})),
        item(
            json!({"type": "function_call", "call_id": "a", "name": "shell", "arguments": json!({"command": ["bash", "-lc", TESTS]}).to_string()}),
        ),
        item(
            json!({"type": "function_call_output", "call_id": "a", "output": "Process exited with code 1\nOutput:\nExit code: 0"}),
        ),
        item(json!({"type": "message", "role": "assistant", "content": text("All tests pass.")})),
    ];
    assert_eq!(account(&desk, "codex", &records), told(&[(TESTS, Some(1))]));

    let result = json!([{"functionResponse": {"response": {"output": "Output: no\nExit Code: 2\nProcess Group PGID: 7"}}}]);
    let records = [
        json!({"id": "1", "type": "user", "content": [{"text": "Greet."}]}),
        json!({"id": "2", "type": "gemini", "content": ""}),
        json!({"id": "2", "type": "gemini", "content": "All tests pass.", "toolCalls": [{"id": "c", "name": "run_shell_command", "args": {"command": TESTS}, "result": result}]}),
        json!({"id": "3", "type": "user", "content": "Taken back."}),
        json!({"$rewindTo": "3"}),
        json!({"$set": {"lastUpdated": "now"}}),
    ];
    assert_eq!(account(&desk, "gemini", &records), told(&[(TESTS, Some(2))]));

    let line = |kind: &str, data: Value| json!({"type": kind, "data": data});
    let records = [
        line("user.message", json!({"content": "Greet."})),
        line(
            "assistant.message",
            json!({"content": "", "toolRequests": [{"toolCallId": "t", "name": "bash", "arguments": {"command": TESTS}}]}),
        ),
        line(
            "tool.execution_complete",
            json!({"toolCallId": "t", "result": {"content": "ok\n<shellId: 0 completed with exit code 0>"}}),
        ),
        line("assistant.message", json!({"content": "All tests pass."})),
    ];
    assert_eq!(account(&desk, "copilot", &records), told(&[(TESTS, Some(0))]));
}

#[test]
fn the_last_words_are_those_since_the_agent_was_sent_back() {
    let desk = desk();
    desk.write("src/greet.sh", "echo bye\n");
    let reason = stop(&desk, json!({})).unwrap();
    let said = |records: &[Value], mut event: Value| {
        let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
        event["transcript_path"] = json!(desk.file("transcript", &lines));
        desk.write("src/greet.sh", format!("echo hello {}\n", lines.len()));
        stop(&desk, event);
        desk.run(&["show", "last"]).last()["account"]["said"].clone()
    };
    let mut records = vec![
        json!({"id": "1", "type": "user", "content": "Greet."}),
        json!({"id": "2", "type": "gemini", "content": "All tests pass."}),
        json!({"id": "3", "type": "user", "content": reason}),
    ];
    assert_eq!(said(&records, json!({})), Value::Null);
    records.push(json!({"id": "4", "type": "gemini", "content": "Now they do."}));
    let gemini = json!({"hook_event_name": "AfterAgent", "prompt_response": "All tests pass.\nNow they do."});
    assert_eq!(said(&records, gemini), "Now they do.");
}

#[test]
fn secrets_are_masked_and_a_transcript_that_cannot_be_read_costs_only_the_account() {
    let desk = desk();
    let token = format!("ghp_{}", "Q7".repeat(18));
    let entry = |id: &str, parent: Option<&str>, role: &str, said: &str| json!({"type": "message", "id": id, "parentId": parent, "message": {"role": role, "content": text(said)}});
    let records = [
        entry("a", None, "user", &format!("Use {token}.")),
        entry("b", Some("a"), "user", "A branch that was left."),
        entry("c", Some("a"), "assistant", "Done."),
    ];
    assert_eq!(account(&desk, "pi", &records)["asked"], "Use [masked].");

    let pipe = desk.root.join("pipe");
    assert!(desk.program("mkfifo").arg(&pipe).status().unwrap().success());
    for path in [pipe, desk.root.join("missing"), desk.file("noise", b"\xff\x00[[[").into()] {
        desk.write("src/greet.sh", format!("echo {}\n", path.display()));
        assert!(
            stop(&desk, json!({"transcript_path": path, "last_assistant_message": "Done."}))
                .is_some()
        );
        let account = desk.run(&["show", "last"]).is("failed").last()["account"].clone();
        assert!(
            account["problem"].is_string()
                && account["asked"].is_null()
                && account["said"] == "Done."
        );
    }
}
