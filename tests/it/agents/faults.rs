//! Agents that are missing or misbehave.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{agent_is_running, command, script, start};
use crate::require;
use crate::support::{Desk, Running, repair, which};

#[test]
fn a_missing_agent_or_an_old_node_is_named_before_the_run() {
    let desk = Desk::with_bug();
    let (turns, bin) = (script(&desk, &repair()), desk.root.join("bin"));
    fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink(which("git").unwrap(), bin.join("git")).unwrap();
    let refuses = |agent: &str, words: &str| {
        let ran = start(&desk, agent, bin.to_str().unwrap(), &["--script", &turns]).finish();
        assert!(ran.code == 2 && format!("{ran:?}").contains(words), "{ran:?}");
    };
    refuses("pi", "npm install -g @earendil-works/pi-coding-agent");
    refuses("opencod", "Did you mean `opencode`?");
    for (name, text) in [("pi", "#!/usr/bin/env node\n"), ("node", "#!/bin/sh\necho v22.9.0\n")] {
        let file = desk.file(&format!("bin/{name}"), text);
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }
    refuses("pi", "Node 22.19 or later, and PATH has v22.9.0");
    assert!(desk.run(&["list"]).lines.is_empty());
}

#[test]
fn a_repository_cannot_name_or_define_an_agent() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let config = "[agent]\nname = 'own'\nlend_login = ['own']\ncustom.own.command = ['true']\n";
    desk.write("patch-desk.toml", config);
    let ran = desk.start_script(&repair(), &[]).finish().is("verified");
    assert_eq!(ran.json("manifest.json")["agent"]["name"], "built-in");
    assert!(ran.text("events.jsonl").contains("agent.name, agent.lend_login, agent.custom"));
}

#[test]
fn a_crash_a_hang_or_garbage_fails_the_run_and_leaves_no_process() {
    require!("sandbox");
    let faults = [
        ("echo out of memory >&2; exit 7", "10m", "out of memory"),
        ("trap '' TERM; sleep 999", "1s", "did nothing for"),
        ("exec >&-; sleep 999", "1s", "did nothing for"),
        ("echo Welcome; sleep 999", "10m", "not JSON: Welcome"),
        ("echo 42; sleep 999", "10m", "The agent odd"),
    ];
    for (index, (line, silence, words)) in faults.into_iter().enumerate() {
        let (desk, protocol) = (Desk::with_bug(), ["acp", "pi"][index % 2]);
        desk.configure(&format!(
            "[agent]\nsilence = '{silence}'\n[agent.custom.odd]\nprotocol = '{protocol}'\n\
             command = ['sh', '-c', \"sleep 999 >&- 2>&- & {line}\"]\n"
        ));
        let turns = script(&desk, &[]);
        let ran =
            Running::spawn(&mut command(&desk, "odd", &["--script", &turns])).finish().is("failed");
        assert!(ran.text("events.jsonl").contains(words), "{}", ran.text("events.jsonl"));
        assert!(!agent_is_running(&desk));
    }
}
