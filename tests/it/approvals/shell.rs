use serde_json::json;

use super::{answers, command, start};
use crate::require;
use crate::support::{Desk, fingerprint, repair};

const OFF: [&str; 2] = ["--approvals", "off"];

#[test]
fn without_the_flag_there_is_no_shell() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.write("patch-desk.toml", "shell = true\n");
    desk.start_script(&[command("ls")], &[]).finish().is("refused");
}

#[test]
fn a_commands_file_changes_join_the_patch_and_its_output_is_no_evidence() {
    require!("sandbox");
    for tier in ["namespaces", "none"] {
        let desk = Desk::with_bug();
        for path in ["old/a", "old/deep/b", "again/c", "kept/d", "moved", "tool", "turns/e"] {
            desk.write(path, format!("{path}\n"));
        }
        desk.write(".gitignore", "*.log\n");
        desk.commit();
        let before = fingerprint(&desk.repo);
        let first = "rm -r old again turns; mkdir again; echo new > again/f; echo file > turns; mv moved kept/; \
                     chmod +x tool; touch kept/d; echo x > a.log; git status; echo 99 passed; echo gone > brief";
        let ran = start(
            &desk,
            &[first, "cat again/f && rm brief"],
            &[&OFF[..], &["--sandbox", tier]].concat(),
        )
        .finish();
        let manifest = ran.json("manifest.json");
        let changed: Vec<&str> = manifest["patch"]["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["path"].as_str().unwrap())
            .collect();
        let expected = [
            "again/c",
            "again/f",
            "kept/moved",
            "old/a",
            "old/deep/b",
            "src/greet.sh",
            "tool",
            "turns",
            "turns/e",
        ];
        assert_eq!(changed, expected, "{tier}");
        assert!(
            ran.events("tool_completed")[1]["output"]
                .as_str()
                .unwrap()
                .ends_with("exit 0\n\nnew\n")
        );
        assert!(!ran.text("tests.json").contains("99 passed"));
        assert_eq!(fingerprint(&desk.repo), before);
    }
}

#[test]
fn a_commands_file_changes_pass_path_policy_all_or_none() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.write("hidden/check.sh", "true\n");
    desk.configure("edit = ['src', 'hidden']\n[acceptance]\nfiles = ['hidden/**']\ncommand = 'sh hidden/check.sh'");
    for (line, rule) in [
        ("echo true > tests/run.sh", "outside-edit"),
        ("rm tests/run.sh", "outside-edit"),
        ("echo > patch-desk.toml", "protected-path"),
        ("echo false > hidden/check.sh", "protected-path"),
        ("ln -s greet.sh src/link", "symlink"),
    ] {
        let ran =
            start(&desk, &[&format!("echo a > src/new; {line}")], &OFF).finish().is("refused");
        assert_eq!(ran.events("policy_decided").last().unwrap()["rule"], rule, "{line}");
        assert_eq!(ran.text("patch.diff"), "");
    }
    let ran = start(&desk, &["cat hidden/check.sh"], &[]).finish().is("verified");
    assert!(ran.events("tool_completed")[0]["output"].as_str().unwrap().contains("No such file"));
}

#[test]
fn a_harness_change_by_command_asks_as_an_edit_does() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let turns = [vec![command("echo 'x = 1' > conftest.py")], repair()].concat();
    let ran =
        desk.start_script(&turns, &["--shell", "--approval-timeout", "0"]).finish().is("verified");
    assert_eq!(
        (answers(&ran).concat(), &ran.events("approval_requested")[0]["rule"]),
        ("no timeout".into(), &json!("harness-edit"))
    );
    assert!(!ran.text("patch.diff").contains("conftest"));
}
