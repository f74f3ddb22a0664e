//! Rounds in a pseudo-terminal, as a reviewer goes through them.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::*;
use crate::console::pty::Pty;
use crate::support::which;

const ESCAPE: &str = "\x1b";

fn judging(desk: &Desk, target: &[&str]) -> Command {
    desk.command(&[&["verify"], &QUICK[..], target].concat())
}

/// Puts the cursor on the line that has these words.
fn go_to(pty: &mut Pty, words: &str) {
    pty.send("/")
        .sees("Search the diff")
        .send(words)
        .loses("Search the diff")
        .send("\r")
        .sees("1 of 1");
    pty.send(ESCAPE).loses("1 of 1");
}

fn comment(pty: &mut Pty, place: &str, text: &str) {
    pty.send("c")
        .sees(&format!("Comment on {place}"))
        .send(text)
        .sees(text)
        .send("\r")
        .loses("Comment on");
}

#[test]
fn three_rounds_go_from_comments_through_a_rebase_and_a_drop_to_an_applied_patch() {
    let desk = on_topic();
    let first = [(5, "five=wrong"), (15, "fifteen=a"), (16, "sixteen=b"), (25, "fine=on")];
    desk.write(SHOP, shop(&first));
    let mut pty = Pty::spawn(&judging(&desk, &[]), 160, 60);
    pty.sees("VERIFIED");
    go_to(&mut pty, "five=wrong");
    comment(&mut pty, "src/shop.sh:5", "Make it right.");
    go_to(&mut pty, "fifteen=a");
    pty.send("Vj");
    comment(&mut pty, "src/shop.sh:15-16", "Leave these alone.");
    go_to(&mut pty, "fine=on");
    pty.send("m").sees("✓ 1 of 3 hunks").decide("x", "Two things to mend.");
    pty.send(":retry\r")
        .sees("Hand the review back")
        .sees("--feedback")
        .send(ESCAPE)
        .loses("Hand the review");

    // The revision answers the first comment, and ignores the second.
    desk.write(SHOP, shop(&[&[(5, "five=right")], &first[1..]].concat()));
    pty.sees("The working tree has moved on").send("R").sees("ROUND 2").sees("VERIFIED");
    pty.sees("New since round 1")
        .sees("five=wrong")
        .sees("five=right")
        .sees("4 to read, was 4")
        .loses("fine=on");
    pty.sees("Round 1 was rejected by dev: Two things to mend.");
    pty.sees("2 open comments, 1 on unchanged lines").sees("lines unchanged since round 1");
    pty.send("f").sees("2 of 3").send("t").sees("1 open comment, 1 on unchanged lines");
    pty.send("S").sees("Whole patch").sees("fine=on").sees("✓ 1 of 3 hunks").quit();

    commit(&desk, "Switch some on");
    rebase(&desk);
    desk.git(&["reset", "-q", "main"]);
    let mut pty = Pty::spawn(&judging(&desk, &[]), 160, 60);
    pty.sees("VERIFIED").sees("ROUND 3").sees("nothing changed since round 2");
    pty.sees("on 17–18 · lines unchanged since round 1").sees("✓ 1 of 3 hunks");
    assert!(!pty.screen().contents().contains("Make it right."));
    let shown = desk.run(&["show", "last", "--feedback"]);
    let feedback = shown.last()["feedback"].as_str().unwrap();
    assert!(feedback.contains("`src/shop.sh:17-18` (lines unchanged since round 1)"), "{feedback}");
    assert!(feedback.contains("fifteen=a\nsixteen=b") && !feedback.contains("Make it right."));

    go_to(&mut pty, "fifteen=a");
    pty.send("D")
        .sees("ROUND 4")
        .sees("VERIFIED")
        .loses("fifteen=a")
        .sees("lines changed since round 1");
    pty.send("a").sees("Approve this patch?").send("\r").sees("p takes the dropped parts out");
    pty.send("p")
        .sees("Apply this patch?")
        .sees("src/shop.sh:17")
        .send("\r")
        .sees("Applied to 1 file");
    assert!(pty.quit().printed.contains("Decision: applied"));
    let kept = shop(&[(5, "five=right"), (25, "fine=on")]);
    assert_eq!(desk.read(SHOP), format!("# Settings.\n# One to a line.\n{kept}"));

    let shown = desk.run(&["show", "last", "--markdown"]);
    let markdown = shown.last()["markdown"].as_str().unwrap();
    assert!(
        markdown.contains("### Decision: approved") && markdown.contains("Leave these alone."),
        "{markdown}"
    );
    assert!(!markdown.contains(desk.root.to_str().unwrap()));
}

#[test]
fn the_home_screen_offers_what_nobody_has_judged_and_has_one_row_for_a_line_of_work() {
    let desk = on_topic();
    desk.configure("allow = ['unknown', 'unheld']\n[checks]\ntests = 'sh tests/run.sh'\n[sandbox]\ntier = 'none'\n");
    desk.write(SHOP, shop(&[(5, "five=on")]));
    commit(&desk, "Switch five on");
    desk.git(&["checkout", "-q", "main"]);
    desk.git(&["worktree", "add", "-qb", "beside", "../beside"]);
    desk.file("beside/src/other.sh", "other=2\n");

    let mut pty = Pty::spawn(&desk.command(&[]), 160, 40);
    pty.sees("beside Uncommitted changes").sees("topic Switch five on");
    desk.git(&["branch", "twin", "topic"]);
    pty.sees("twin Switch five on");
    desk.git(&["branch", "-D", "twin"]);
    pty.loses("twin");
    pty.send("\r")
        .sees("VERIFIED")
        .sees("other=2")
        .send(ESCAPE)
        .sees("Inbox")
        .loses("Uncommitted changes");
    pty.send("/verify t")
        .sees("│ topic  Switch five on")
        .send("\t")
        .sees("/verify topic")
        .send("\r");
    pty.sees("VERIFIED").sees("1 commit by Test: Switch five on");
    verify(&desk, &["topic"]);
    pty.sees("This work is at round 2 now")
        .send("R")
        .sees("nothing changed since round 1")
        .send(ESCAPE);
    pty.sees("topic round 2 Switch five on")
        .sees("All 2")
        .sees("Waiting 2")
        .send(" ")
        .sees("└ round 1");
    pty.send("\x06").sees("Filter:").send("five test").sees("All 1").send(ESCAPE).sees("All 2");

    desk.git(&["checkout", "-q", "topic"]);
    desk.write(SHOP, shop(&[(5, "five=on"), (9, "nine=on")]));
    commit(&desk, "Switch nine on");
    pty.sees("topic round 3 Switch nine on").loses("topic round 2").sees("All 2").sees("└ round 2");
    pty.sees("Waiting 2").send("\x06").sees("Filter:").send("nine five").sees("All 1");
    pty.sees("topic round 3").send(ESCAPE).sees("All 2");

    pty.send("demo approval")
        .sees("› demo approval")
        .send("\r")
        .sees("Did you mean /demo approval?");
    pty.send(ESCAPE).loses("Did you mean").quit();
}

#[test]
fn a_round_that_nobody_looked_at_is_not_what_the_next_is_compared_with() {
    let desk = on_topic();
    desk.write(SHOP, shop(&[(5, "five=on")]));
    Pty::spawn(&judging(&desk, &[]), 120, 40).sees("VERIFIED").quit();
    desk.write(SHOP, shop(&[(5, "five=on"), (20, "twenty=on")]));
    verify(&desk, &[]);
    desk.write(SHOP, shop(&[(5, "five=on"), (20, "twenty=on"), (35, "last=on")]));
    verify(&desk, &[]);
    let mut pty = Pty::spawn(&desk.command(&["review"]), 120, 40);
    pty.sees("ROUND 3")
        .sees("New since round 1")
        .sees("twenty=on")
        .sees("last=on")
        .loses("five=on")
        .quit();
}

/// A command whose scan of the working tree waits until the file `gate` is there.
fn with_slow_scan(desk: &Desk, arguments: &[&str]) -> Command {
    let (git, gate) = (which("git").unwrap(), desk.root.join("gate"));
    let wait = format!("until [ -e '{}' ]; do sleep 0.02; done", gate.display());
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *ls-files*) {wait};; esac\nexec '{}' \"$@\"\n",
        git.display()
    );
    let slow = desk.file("slow/git", script);
    std::fs::set_permissions(&slow, std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = desk.command(arguments);
    let path = std::env::var("PATH").unwrap();
    command.env("PATH", format!("{}:{path}", desk.root.join("slow").display()));
    command
}

/// The branch `topic`, which is not checked out, changes more files than are shown at first.
fn with_wide_branch() -> Desk {
    let desk = on_topic();
    for number in 10..40 {
        desk.write(&format!("src/part{number}.sh"), format!("part_{number}=on\n"));
    }
    commit(&desk, "Add the parts");
    desk.git(&["checkout", "-q", "main"]);
    desk
}

#[test]
fn a_branch_can_be_read_before_the_working_tree_is_scanned_and_a_comment_waits_for_the_run() {
    let desk = with_wide_branch();
    let command = with_slow_scan(&desk, &[&["verify", "topic"], &QUICK[..]].concat());
    let mut pty = Pty::spawn(&command, 80, 24);
    pty.sees("topic: src/part10.sh").sees("part_10=on").sees("still reading the patch");
    pty.send("G").sees("part_33=on").loses("part_10=on");
    pty.send("r").sees("That key works once the patch is read");
    pty.send("?").loses("part_33=on").send(ESCAPE).sees("part_33=on");
    pty.send("cIs this needed?").sees("What you type shows once");
    desk.file("gate", "");
    pty.sees("Is this needed?").send("\r").sees("VERIFIED").sees("30 files");
    pty.send("G").sees("part_39=on");
    assert_eq!(pty.quit().code, 0);
    let feedback = desk.command(&["show", "last", "--feedback"]).output().unwrap();
    let feedback = String::from_utf8(feedback.stdout).unwrap();
    assert!(feedback.contains("src/part33.sh:1"), "{feedback}");

    // A later round never shows what has been read already.
    desk.git(&["checkout", "-q", "topic"]);
    desk.write("src/part39.sh", "part_39=off\n");
    amend(&desk);
    let mut pty = Pty::spawn(&command, 80, 24);
    pty.sees("New since round 1").sees("VERIFIED");
    assert!(!pty.has_received("part_10"));
}

#[test]
fn a_run_that_cannot_start_after_its_first_files_have_shown_leaves_only_the_error() {
    let desk = with_wide_branch();
    let mut pty = Pty::spawn(&with_slow_scan(&desk, &["verify", "topic"]), 80, 24);
    pty.sees("part_10=on");
    desk.file("gate", "");
    let ended = pty.ended();
    assert!(
        ended.code == 2 && ended.printed.contains("found no test command"),
        "{}",
        ended.printed
    );
    assert!(!pty.has_received("\x1b]11;?"), "the terminal's answer would have reached the shell");
    assert_eq!(std::fs::read_dir(desk.home.join("runs")).into_iter().flatten().count(), 0);
}

#[test]
fn a_run_can_be_stopped_or_left_while_its_branch_is_still_being_scanned() {
    let start = |desk: &Desk| {
        // The tests never end, so the run cannot finish before it is stopped.
        let arguments = ["verify", "topic", "--sandbox", "none", "--test", "sleep 600"];
        Pty::spawn(&with_slow_scan(desk, &arguments), 80, 24)
    };
    let desk = with_wide_branch();
    let mut pty = start(&desk);
    pty.sees("part_10=on").send("\x03").sees("STOPPING");
    desk.file("gate", "");
    assert_eq!(pty.sees("ABORTED").quit().code, 1);

    let desk = with_wide_branch();
    let mut pty = start(&desk);
    pty.sees("part_10=on").send("q").until("the shell's screen", |it| !it.alternate_screen());
    desk.file("gate", "");
    assert_ne!(pty.ended().code, 0);
}

#[test]
fn a_run_of_what_is_staged_keeps_its_row_beside_the_other_changes() {
    let desk = on_topic();
    desk.write(SHOP, shop(&[(5, "five=on")]));
    desk.git(&["add", "-A"]);
    desk.write("src/other.sh", "other=2\n");
    verify(&desk, &["--staged"]);
    let mut pty = Pty::spawn(&desk.command(&[]), 160, 40);
    pty.sees("topic Uncommitted changes").sees("topic Staged changes").sees("All 2").quit();
}
