//! Lines to read: the walk through them, folding, the count in the dialog, and marks as they come.

use super::pty::Pty;
use super::{FIXED, Project, TEST};

const UNTESTED: [&str; 2] = ["src/a.sh", "src/z.sh"];

/// The fix, with thirty lines of prose after it, between two edits that no test notices.
fn with_untested_edits() -> Project {
    let project = Project::new();
    project.0.git(&["checkout", "."]);
    UNTESTED.iter().for_each(|path| project.0.write(path, "echo before\n"));
    project.0.git(&["add", "."]);
    project.0.git(&["commit", "-qm", "Add two scripts"]);
    project.0.write(UNTESTED[0], "echo first edit\n");
    project.0.write(UNTESTED[1], "echo last edit\n");
    project.0.write("src/greet.sh", FIXED);
    let prose: String = (1..=30).map(|line| format!("remark {line}\n")).collect();
    project.0.write("src/notes.md", prose);
    project
}

impl Pty {
    #[track_caller]
    fn is_on(&mut self, text: &str) -> &mut Self {
        self.until(&format!("the cursor on {text:?}"), |screen| {
            screen.contents().lines().any(|row| row.starts_with("┃▌") && row.contains(text))
        })
    }
}

#[test]
fn the_review_opens_on_a_line_to_read_and_the_dialog_counts_those_not_shown() {
    let project = with_untested_edits();
    let mut pty = Pty::spawn(&project.verify(TEST), 80, 24);
    pty.sees("○ NEEDS-REVIEW").is_on("○+ echo first edit").sees("1 of 2");
    pty.send("a").sees("Approve this patch?").sees("2 lines, of which 1 has not been on screen");
    pty.send("\x1b").loses("Approve this").send("f").is_on("○+ echo last edit").sees("2 of 2");
    pty.send("b").is_on("first edit").send("a").sees("which have all been on screen");
    assert_eq!(pty.sees("Approve this patch?").send("\r").sees("Recorded").quit().code, 3);
    assert!(project.decisions()[0]["note"].is_null());
}

#[test]
fn one_key_folds_what_is_held_or_inert_and_shows_it_again() {
    let project = with_untested_edits();
    let mut pty = Pty::spawn(&project.verify(TEST), 100, 60);
    pty.sees("NEEDS-REVIEW").sees("●+ echo hello").sees("·+ remark 30");
    pty.send("H").sees("30 held or inert lines").loses("echo hello").sees("echo last edit");
    pty.send("H").sees("echo hello").sees("remark 30").quit();
}

#[test]
fn marks_fill_in_under_a_reader_who_stays_where_they_are() {
    let project = with_untested_edits();
    // Only the run that takes back the last edit, beside the first, waits at the gate.
    let test = format!(
        "if grep -q first src/a.sh && grep -q before src/z.sh; then {}; else {TEST}; fi",
        project.gated()
    );
    let mut pty = Pty::spawn(&project.verify(&test), 80, 24);
    pty.sees("MARKING").sees("of 33 changed lines").sees("○+ echo first edit");
    pty.send("/remark 20\r").is_on("·+ remark 20");
    let row =
        |pty: &Pty| pty.screen().contents().lines().position(|row| row.contains("+ remark 20 "));
    let before = row(&pty);
    project.open_gate();
    pty.sees("NEEDS-REVIEW").is_on("remark 20");
    assert_eq!(row(&pty), before);
    pty.quit();
}
