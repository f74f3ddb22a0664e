//! Reviews that end in a decision, and keys that must never make one.

use std::fs;

use base64::Engine;
use serde_json::json;

use super::pty::Pty;
use super::{FIXED, Project, TEST};
use crate::support::repair;

const IGNORED: &str = "came too soon";

#[test]
fn an_agents_run_goes_from_its_start_to_an_applied_patch() {
    let project = Project::new();
    project.0.write("src/greet.sh", "echo goodbye\n");
    project.0.file("script.json", json!(repair()).to_string());
    let mut command = project.desk(&["run", "It says goodbye", "--script", "../script.json"]);
    let mut pty =
        Pty::spawn(command.args(["--sandbox", "none", "--test", &project.gated()]), 200, 50);
    pty.sees("Tool calls").sees("at the gate").sees("scripted replies").sees("sandbox: none");
    project.open_gate();
    pty.sees("VERIFIED").sees("1/1 citations match").decide("a", "Reads well.");
    assert_eq!(project.0.read("src/greet.sh"), "echo goodbye\n");
    let ended =
        pty.send(":apply\r").sees("Apply this patch?").send("\r").sees("Applied to 1 file").quit();
    assert_eq!(ended.code, 0);
    assert!(
        ended.printed.contains("Decision: applied") && !ended.printed.contains("Next:"),
        "{}",
        ended.printed
    );
    assert_eq!(project.0.read("src/greet.sh"), FIXED);
    let [decision] = &project.decisions()[..] else { panic!("one decision") };
    assert_eq!((&decision["via"], &decision["note"]), (&json!("console"), &json!("Reads well.")));
    assert_eq!(decision["digests"]["patch"], project.last()["digest"]);
}

#[test]
fn comments_and_marks_survive_a_restart_and_a_rejection_exports_them() {
    let project = Project::new().with_run();
    let mut pty = project.review();
    pty.send("Gc").sees("Comment on src/greet.sh:1").send("Say it louder.").sees("louder.");
    pty.send("\r").loses("Comment on").send("r").sees("Every file is reviewed").quit();
    assert!(project.decisions().is_empty(), "walking away decides nothing");

    let mut pty = Pty::spawn(&project.desk(&["review", "last"]), 200, 50);
    pty.sees("Say it louder.").sees("1/1 reviewed").decide("x", "Not yet.");
    let markdown = fs::read_to_string(project.in_dossier("feedback.md")).unwrap();
    assert!(
        markdown.contains("src/greet.sh:1") && markdown.contains("Say it louder."),
        "{markdown}"
    );
    pty.receives(&format!(
        "\x1b]52;c;{}\x07",
        base64::engine::general_purpose::STANDARD.encode(&markdown)
    ));
    assert!(pty.quit().printed.contains(&markdown));

    Pty::spawn(&project.desk(&["review", "last"]), 80, 24).sees("REJECTED").sees("Not yet.").quit();
}

#[test]
fn the_next_waiting_run_opens_after_a_decision() {
    let project = Project::new().with_run();
    project.0.git(&["checkout", "-qb", "other"]);
    project.0.write("src/greet.sh", "echo hello again\n");
    let project = project.with_run();
    let mut pty = project.review();
    pty.sees("hello again")
        .decide("a", "")
        .sees("Here is the next waiting")
        .loses("hello again")
        .loses("APPROVED");
    pty.send(":apply\r")
        .sees("Apply this patch?")
        .send("\r")
        .sees("already holds this patch")
        .quit();
}

#[test]
fn keys_that_are_typed_ahead_or_pasted_never_decide() {
    let project = Project::new().with_run();
    let mut pty = project.review();
    pty.send("\x1b[200~apply\r\x1b[201~").sees("The paste was ignored");
    for ahead in ["a\r", "apply\n", "x\r\r\r"] {
        pty.send(ahead).sees(IGNORED).sees("this patch?").send("\x1b").loses(IGNORED);
    }
    pty.send("a").sees("Approve this patch?").send("\x1b[200~fine\r\x1b[201~").sees("fine");
    pty.send(" by me\r").sees(IGNORED).send("\x1b").loses(IGNORED).quit();
    assert!(project.decisions().is_empty());
}

#[test]
fn only_enter_records_a_note() {
    let project = Project::new().with_run();
    let mut pty = project.review();
    pty.send("x").sees("Reject this patch?").send("ab").sees("Note      ab");
    pty.send("\x1b[D").send("\x7f").sees("Note      b");
    assert!(project.decisions().is_empty());
    pty.send("\r").sees("Recorded").quit();
    assert_eq!(project.decisions()[0]["note"], "b");
}

#[test]
fn a_terminal_that_is_too_small_takes_no_decision() {
    let project = Project::new().with_run();
    let mut pty = project.review();
    pty.send("a").sees("Approve this patch?").resize(10, 3).sees("Too small");
    pty.send("\r").resize(80, 24).sees("Approve this patch?").send("\x1b").loses("Approve").quit();
    assert!(project.decisions().is_empty());
}

#[test]
fn a_dossier_that_is_altered_under_review_says_so_and_takes_no_decision() {
    let project = Project::new().with_run();
    let mut pty = project.review();
    fs::write(project.in_dossier("patch.diff"), "something else").unwrap();
    pty.sees("ALTERED").sees("patch.diff").send("a").sees("takes no decision").quit();
}

#[test]
fn the_diff_shows_while_the_checks_run_even_when_it_came_through_a_pipe() {
    let project = Project::new();
    let lines: String = (1..=300).map(|line| format!("# line {line}\n")).collect();
    project.0.write("src/greet.sh", format!("{FIXED}{lines}"));
    let pipe =
        r#"git diff >../fix.diff && git checkout -q . && cat ../fix.diff | "$0" "$@" --patch -"#;
    let verify = project.verify(&project.gated());
    let mut shell = project.0.program("sh");
    shell.args(["-c", pipe]).arg(verify.get_program()).args(verify.get_args());
    let mut pty = Pty::spawn(&shell, 80, 24);
    pty.sees("echo hello")
        .sees("CHECKING")
        .send("G")
        .sees("# line 300")
        .send("a")
        .sees("no verdict yet");
    project.open_gate();
    assert_eq!(pty.sees("NEEDS-REVIEW").sees("# line 300").quit().code, 3);
}

#[test]
fn the_exit_code_is_the_verdicts() {
    let project = Project::new();
    let ended = Pty::spawn(&project.verify(&format!("! {TEST}")), 80, 24).sees("FAILED").quit();
    assert_eq!(ended.code, 1);
    assert!(ended.printed.contains("patch-desk review "), "{}", ended.printed);
}

#[test]
fn retry_means_the_run_just_rejected_although_the_next_has_opened() {
    let project = Project::new().with_run();
    project.0.git(&["checkout", "."]);
    let rejected = project.0.start_script(&repair(), &["--sandbox", "none"]).finish();
    let mut pty = Pty::spawn(&project.desk(&["review", "last"]), 200, 50);
    pty.sees("It says goodbye")
        .decide("x", "Again.")
        .sees("Here is the next waiting")
        .sees("Changes to");
    pty.send(":retry\r").loses("Changes to").sees("VERIFIED").send("i");
    pty.sees(&format!("run {}", rejected.id())).send("\x1b").loses("Set-up").quit();
}

#[test]
fn a_change_from_the_working_tree_is_not_offered_for_applying() {
    let project = Project::new();
    let mut pty = Pty::spawn(&project.verify(TEST), 200, 50);
    pty.sees("VERIFIED").decide("a", "Fine.").sees("APPROVED");
    assert!(!pty.screen().contents().contains(":apply"));
    let printed = pty.quit().printed;
    assert!(printed.contains("Decision: approved") && !printed.contains("Next:"), "{printed}");
}

#[test]
fn a_retry_keeps_its_own_test_command_whatever_the_console_was_opened_with() {
    let project = Project::new();
    project.0.write("src/greet.sh", "echo goodbye\n");
    let first = project.0.start_script(&repair(), &["--sandbox", "none"]).finish().is("verified");
    project.0.write("notes.txt", "unrelated\n");
    let mut pty = Pty::spawn(&project.verify("true"), 200, 50);
    pty.sees("NEEDS-REVIEW").send("\x1b").sees("Inbox").sees("It says goodbye.");
    pty.send("j").sees(&format!("Run {}", first.id())).send("\r").sees("1/1 citations match");
    pty.send(":retry\r").loses(first.id()).sees("VERIFIED").quit();
    assert_ne!(project.last()["run"], first.id());
}

#[test]
fn the_dialog_names_the_files_that_changed_after_they_were_judged() {
    let project = Project::new().with_run();
    let mut pty = project.review();
    pty.send("a").sees("Approve this patch?");
    assert!(!pty.screen().contents().contains("no longer holds"));
    pty.send("\x1b").loses("Approve this patch?");
    project.0.write("src/greet.sh", "echo hello; echo unread\n");
    pty.send("a").sees("Approve this patch?").sees("no longer holds this patch: src/greet.sh");
    pty.send("\r").sees("That does not count");
    assert!(pty.quit().printed.contains("approved, tree differs"));
    assert_eq!(project.decisions()[0]["changed_files"], json!(["src/greet.sh"]));
}
