//! `hook install` and `hook remove`, in a scratch home.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;
use crate::support::{Ran, Running};

fn run(desk: &Desk, arguments: &[&str]) -> Ran {
    Running::spawn(desk.command(&["--json"]).args(arguments).env("HOME", desk.root.join("user")))
        .finish()
}

#[test]
fn each_agent_gets_one_hook_in_its_own_shape_and_loses_only_that() {
    let desk = desk();
    for (agent, file, command, timeout, limit) in [
        (
            "claude",
            ".claude/settings.json",
            "/hooks/Stop/0/hooks/0/command",
            "/hooks/Stop/0/hooks/0/timeout",
            600,
        ),
        (
            "codex",
            ".codex/hooks.json",
            "/hooks/Stop/0/hooks/0/command",
            "/hooks/Stop/0/hooks/0/timeout",
            600,
        ),
        (
            "gemini",
            ".gemini/settings.json",
            "/hooks/AfterAgent/0/hooks/0/command",
            "/hooks/AfterAgent/0/hooks/0/timeout",
            600_000,
        ),
        (
            "copilot",
            ".copilot/hooks/patch-desk.json",
            "/hooks/agentStop/0/bash",
            "/hooks/agentStop/0/timeoutSec",
            600,
        ),
        ("cursor", ".cursor/hooks.json", "/hooks/stop/0/command", "/hooks/stop/0/timeout", 600),
    ] {
        let file = desk.root.join("user").join(file);
        assert_eq!(run(&desk, &["hook", "install", agent]).last()["file"], file.to_str().unwrap());
        let written = fs::read_to_string(&file).unwrap();
        let settings: Value = serde_json::from_str(&written).unwrap();
        assert!(
            settings.pointer(command).unwrap().as_str().unwrap().contains("patch-desk hook run")
        );
        assert_eq!(settings.pointer(timeout), Some(&json!(limit)));
        assert_eq!(run(&desk, &["hook", "install", agent]).last()["changed"], false);
        assert_eq!(fs::read_to_string(&file).unwrap(), written);
    }
    run(&desk, &["hook", "install", "pi", "--project"]);
    let listed = |desk: &Desk| {
        let items = run(desk, &["doctor"]).lines.into_iter();
        items.filter(|item| item["area"] == "stop hooks" && item["state"] != "absent").count()
    };
    assert_eq!(listed(&desk), 6);
    for agent in ["claude", "codex", "gemini", "copilot", "cursor"] {
        assert_eq!(run(&desk, &["hook", "remove", agent]).last()["changed"], true);
    }
    run(&desk, &["hook", "remove", "pi", "--project"]);
    assert_eq!((listed(&desk), desk.git(&["status", "--short"])), (0, String::new()));
}

#[test]
fn the_users_own_settings_come_back_byte_for_byte() {
    let desk = desk();
    let own = "{\n    \"zebra\": 1.50,\n    \"hooks\": {\n        \"Stop\": [\n            \
               {\"hooks\": [{\"type\": \"command\", \"command\": \"notify hook run\"}]}\n        ]\n    }\n}\n";
    let commented = "{\n  // Mine.\n  \"theme\": \"dark\"\n}\n";
    let windows = format!("\u{feff}{}", own.replace('\n', "\r\n"));
    for (agent, text) in [("claude", own), ("claude", &windows), ("gemini", commented)] {
        let (kept, link) = (
            desk.file("dotfiles/settings.json", text),
            desk.root.join(format!("user/.{agent}/settings.json")),
        );
        fs::set_permissions(&kept, fs::Permissions::from_mode(0o600)).unwrap();
        _ = fs::create_dir(link.parent().unwrap()).and_then(|()| symlink(&kept, &link));
        run(&desk, &["hook", "install", agent]);
        assert_eq!(fs::read_to_string(&kept).unwrap().matches("patch-desk hook run").count(), 1);
        run(&desk, &["hook", "remove", agent]);
        assert_eq!(fs::read_to_string(&kept).unwrap(), text);
        assert!(
            link.is_symlink() && link.metadata().unwrap().permissions().mode() & 0o777 == 0o600
        );
    }
}

#[test]
fn a_file_that_cannot_be_understood_is_named_and_left_alone() {
    let desk = desk();
    let deep = "[".repeat(100_000);
    for text in [
        "{\"a\": 1,}",
        "// Mine.\n{}",
        "[]",
        "{\"hooks\": []}",
        "{\"hooks\": {\"Stop\": 3}}",
        "\0\u{ff}",
        &deep,
    ] {
        let file = desk.file("user/.claude/settings.json", text);
        let ran = run(&desk, &["hook", "install", "claude"]);
        assert!(
            ran.code == 2 && ran.stderr.contains(&file) && ran.stderr.contains("left alone"),
            "{}",
            ran.stderr
        );
        assert_eq!(fs::read_to_string(file).unwrap(), text);
    }
    let file = desk.file("user/.pi/agent/extensions/patch-desk-stop.ts", "// Mine.\n");
    assert!(["install", "remove"].iter().all(|verb| run(&desk, &["hook", verb, "pi"]).code == 2));
    assert_eq!(fs::read_to_string(file).unwrap(), "// Mine.\n");
}
