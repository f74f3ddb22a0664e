//! Terminals that differ, text that misbehaves, and the editor.

use std::fs;

use vt100::{Color, Screen};

use super::pty::Pty;
use super::{Project, TEST};

fn is_light(screen: &Screen) -> bool {
    matches!(screen.cell(12, 40).unwrap().bgcolor(), Color::Rgb(red, ..) if red > 200)
}

#[test]
fn the_first_paint_waits_for_no_colour_reply_and_a_late_one_is_no_key() {
    let project = Project::new();
    let mut pty = Pty::spawn(&project.desk(&[]), 80, 24);
    pty.receives("\x1b]11;?").sees("No runs yet");
    assert!(!is_light(&pty.screen()));
    pty.send("\x1b]11;rgb:ffff/ffff/ffff\x1b\\").until("the light theme", is_light);
    pty.sees("Describe a bug").quit();
    Pty::spawn(project.desk(&[]).env("COLORFGBG", "0;15"), 80, 24)
        .until("the light theme", is_light)
        .quit();
}

#[test]
fn the_selection_and_the_verdict_show_without_colour() {
    let project = Project::new().with_run();
    project.0.git(&["checkout", "-qb", "other"]);
    let project = project.with_run();
    let mut pty = Pty::spawn(project.desk(&[]).env("NO_COLOR", "1"), 80, 24);
    let selected = |row| move |screen: &Screen| screen.cell(row, 10).unwrap().inverse();
    pty.sees("All 2")
        .sees("✓ verified")
        .until("row 1", selected(2))
        .send("j")
        .until("row 2", selected(3));
    let screen = pty.send("\r").sees("✓ VERIFIED").sees("+ echo hello").screen();
    for cell in (0..24).flat_map(|row| (0..80).map(move |col| (row, col))) {
        let cell = screen.cell(cell.0, cell.1).unwrap();
        assert_eq!((cell.fgcolor(), cell.bgcolor()), (Color::Default, Color::Default));
    }
    pty.quit();
}

#[test]
fn escapes_in_names_are_drawn_and_progress_output_is_a_clean_line() {
    let project = Project::new();
    project.0.write("src/red\x1b[31m\u{202e}.sh", "true\n");
    let test = format!(r"printf 'at 1%s\rat 9%s\033[K\n' 0% 0%; {TEST}");
    let mut pty = Pty::spawn(&project.verify(&test), 200, 50);
    pty.sees("NEEDS-REVIEW").sees("A red<U+001B>[31m<U+202E>.sh").send("5").sees("at 90%");
    assert!(!pty.screen().contents().contains("at 10%"));
    pty.quit();
}

#[test]
fn the_editor_gets_the_line_and_the_screen_is_repainted_after_it() {
    let project = Project::new().with_run();
    project.0.file(
        "editor",
        r#"echo "$1 $2" >../opened; printf '\033[?1049hediting'; read line; printf '\033[?1049l'"#,
    );
    let mut command = project.desk(&["review", "last"]);
    let mut pty = Pty::spawn(command.env("EDITOR", "sh ../editor"), 80, 24);
    pty.sees("echo hello").send("Ge").sees("editing").send("\r").sees("VERIFIED").sees("q quit");
    let opened = fs::read_to_string(project.path("opened")).unwrap();
    assert!(opened.starts_with("+1 /") && opened.ends_with("repo/src/greet.sh\n"), "{opened}");

    project.0.write("src/greet.sh", "echo something else\n");
    pty.send("e").sees("editing").send("\r").sees("read-only copy").quit();
}

#[test]
fn keys_come_from_the_config_and_so_does_the_footer() {
    let project = Project::new().with_run();
    project.0.configure("[console.keys]\napprove = [\"A\"]\n");
    project
        .review()
        .sees("A approve")
        .send("A")
        .sees("Approve this patch?")
        .send("\x1b")
        .loses("Approve")
        .quit();
    project.0.configure("[console.keys]\naprove = [\"A\"]\n");
    let ended = Pty::spawn(&project.verify(TEST), 80, 24).ended();
    assert_eq!(ended.code, 2);
    assert!(ended.printed.contains("Did you mean `approve`?"), "{}", ended.printed);
}

#[test]
fn a_terminal_that_claims_an_absurd_size_is_drawn_on_and_given_back() {
    let project = Project::new();
    let desk = project.desk(&[]);
    let mut shell = project.0.program("sh");
    shell.args(["-c", r#"stty cols 32767 rows 32767 && exec "$0" "$@""#]);
    let mut pty = Pty::spawn(shell.arg(desk.get_program()).args(desk.get_args()), 80, 24);
    assert_eq!(pty.receives("Inbox").quit().code, 0);
}
