//! What scripts rely on: `list`, `show`, `review`, exit codes, JSON and pipes.

use std::process::Stdio;

use serde_json::{Value, json};

use super::*;
use crate::require;

fn plain(desk: &Desk, arguments: &[&str]) -> String {
    String::from_utf8(desk.command(arguments).output().unwrap().stdout).unwrap()
}

#[test]
fn runs_are_listed_newest_first_and_found_by_id_prefix_or_path() {
    require!("sandbox");
    let desk = fixed();
    let (older, newer) = (verify(&desk), desk.run(&["verify", "--test", "true"]));
    desk.run(&["decide", "last", "reject", "--note", "No test."]);
    let row = |it: &Value| json!([it["run"], it["status"], it["decision"], it["dossier"]]);
    let rows = [
        json!([newer.id(), "needs-review", "rejected", newer.dossier()]),
        json!([older.id(), "verified", null, older.dossier()]),
    ];
    for list in [&["list"][..], &[]] {
        assert_eq!(desk.run(list).lines.iter().map(row).collect::<Vec<Value>>(), rows);
    }
    for name in [older.id(), &older.id()[..6], older.dossier().to_str().unwrap()] {
        assert_eq!(row(desk.run(&["show", name]).last()), rows[1]);
    }
    assert_eq!(row(desk.run(&["show", "last"]).last()), rows[0]);
    // With no terminal, `review` prints a run. An earlier round awaits no decision.
    assert_eq!(plain(&desk, &["review"]), plain(&desk, &["show", newer.id()]));
    has(plain(&desk, &["show", older.id(), "--diff"]), "+echo hello");
    has(plain(&desk, &["show", "last", "--feedback"]), "No test.");
}

#[test]
fn exit_codes_tell_the_four_outcomes_apart() {
    require!("sandbox");
    let desk = fixed();
    let tests = [(TEST, 0), ("grep goodbye src/greet.sh", 1), ("no-such-runner", 2), ("true", 3)];
    for (test, code) in tests {
        assert_eq!(desk.run(&["verify", "--test", test]).code, code, "{test}");
        let plain = desk.command(&["verify", "--test", test]).output().unwrap();
        assert_eq!(plain.status.code(), Some(code), "{test}");
        assert!(!plain.stdout.contains(&0x1b));
    }
}

#[test]
fn what_cannot_start_exits_2_with_the_cause_and_leaves_nothing() {
    let desk = fixed();
    let (garbage, script) = (desk.file("garbage", "not a patch\n"), desk.file("turns", "[]"));
    let mistakes: [(&[&str], &str); 10] = [
        (&["verify"], "--test"),
        (&["verify", "--tset", "x"], "--test"),
        (&["verify", "--repo", "missing"], "missing"),
        (&["verify", "--patch", &garbage], "garbage"),
        (&["verify", "--config", "missing.toml"], "missing.toml"),
        (&["run", " ", "--test", TEST, "--script", &script], "report is empty"),
        (&["run", "x", "--test", TEST, "--script", &garbage], "garbage"),
        (&["run", "x", "--test", TEST, "--model", "openai/x"], "OPENAI_API_KEY"),
        (&["demo", "sucess"], "`success`"),
        (&["show", "last"], "no run"),
    ];
    for (arguments, cause) in mistakes {
        let ran = desk.run(arguments);
        ends_with(&ran, 2, cause);
        has(&ran.stderr, cause);
    }
    assert!(desk.run(&["list"]).lines.is_empty() && desk.leftovers().is_empty());
}

#[test]
fn with_json_every_command_prints_objects_and_nothing_else() {
    require!("sandbox");
    let desk = fixed();
    let ran = desk.run(&["verify", "--prove", "--test", &format!("echo '\u{1b}[31m{{'; {TEST}")]);
    assert!(ran.lines.iter().all(|line| line["type"].is_string()));
    assert_eq!(ran.last()["type"], "desk_completed");
    let approve = format!("decide last approve --digest {}", digest(&ran));
    let commands = "list,show last,show last --diff,show last --feedback,review,audit last,\
                    apply last,demo --list,init --test true,trust,trust --revoke,completions bash,\
                    licenses,decide last reject,nonsense";
    for command in commands.split(',').chain([approve.as_str(), "apply last"]) {
        let lines = desk.run(&command.split(' ').collect::<Vec<&str>>()).lines;
        assert!(!lines.is_empty() && lines.iter().all(Value::is_object), "{command}");
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_changes_no_result() {
    require!("sandbox");
    let desk = fixed();
    let commands: [&[&str]; 5] = [
        &["verify", "--test", TEST],
        &["verify", "--test", TEST, "--json"],
        &["show", "last", "--diff"],
        &["completions", "zsh"],
        &["--help"],
    ];
    for arguments in commands {
        let (_, closed) = std::io::pipe().unwrap();
        let done = desk.command(arguments).stdout(closed).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((done.status.code(), done.stderr), (Some(0), Vec::new()), "{arguments:?}");
    }
    let listed = desk.run(&["list"]).lines;
    assert_eq!(listed.iter().map(|row| &row["status"]).collect::<Vec<_>>(), ["verified"; 2]);
}

#[test]
fn a_patch_can_come_from_standard_input() {
    require!("sandbox");
    let desk = fixed();
    let patch = desk.file("fix.diff", desk.git(&["diff"]));
    desk.git(&["checkout", "-q", "."]);
    let mut command = desk.command(&["verify", "--test", TEST, "--patch", "-"]);
    let done = command.stdin(std::fs::File::open(patch).unwrap()).output().unwrap();
    assert_eq!(done.status.code(), Some(0), "{done:?}");
}
