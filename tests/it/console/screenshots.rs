//! The README's screenshots, taken from the running program.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::pty::Pty;
use super::svg;

fn start(arguments: &[&str], home: &Path, cols: u16, rows: u16) -> Pty {
    let mut command = Command::new(env!("CARGO_BIN_EXE_patch-desk"));
    command.args(arguments).envs(std::env::vars_os()).env("PATCH_DESK_HOME", home);
    command.env("TERM", "xterm-256color").env("COLORTERM", "truecolor");
    Pty::spawn(command.env_remove("NO_COLOR").env_remove("COLORFGBG"), cols, rows)
}

fn save(name: &str, screen: &vt100::Screen) {
    let (text, root) = (screen.contents(), Path::new(env!("CARGO_MANIFEST_DIR")));
    for local in [std::env::temp_dir(), root.to_owned()].into_iter().chain(std::env::home_dir()) {
        assert!(!text.contains(&format!("{}/", local.display())), "a local path shows:\n{text}");
    }
    let folder = root.join("assets/screenshots");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(name).with_extension("svg"), svg::render(screen)).unwrap();
}

/// Syntax colours come after the text: until then, `const` looks like the name behind it.
fn is_coloured(screen: &vt100::Screen) -> bool {
    let differs = |(row, text): (u16, String)| {
        let col = u16::try_from(text.split_once("const ")?.0.chars().count()).ok()?;
        Some(screen.cell(row, col)?.fgcolor() != screen.cell(row, col + 6)?.fgcolor())
    };
    (0..).zip(screen.rows(0, screen.size().1.get())).find_map(differs) == Some(true)
}

#[test]
#[ignore = "rewrites assets/screenshots"]
fn regenerate_screenshots_of_rounds() {
    let plain = "def total(items):\n    return sum(items)\n";
    let test = "from shop import *\n\n\ndef test_total():\n    assert total([2, 3]) == 5\n";
    let desk = crate::support::Desk::with(&[
        ("shop.py", plain),
        ("test_shop.py", test),
        ("pytest.ini", ""),
    ]);
    desk.git(&["checkout", "-qb", "shipping"]);
    let write = |rule: &str, checks: &str| {
        let code =
            format!("\n\ndef shipping(items):\n    if {rule}:\n        return 0\n    return 5\n");
        desk.write("shop.py", plain.to_owned() + &code);
        desk.write(
            "test_shop.py",
            format!("{test}\n\ndef test_shipping():\n    assert shipping([10]) == 5\n{checks}"),
        );
    };
    write("sum(items) > 50", "");
    let mut pty = Pty::spawn(&desk.command(&["verify"]), 150, 42);
    pty.sees("NEEDS-REVIEW").sees("1 of 3");
    pty.send("c")
        .sees("Comment on shop.py:6")
        .send("Free from 50, not above it.")
        .sees("above it.");
    pty.send("\r").loses("Comment on");
    pty.send("/")
        .sees("Search the diff")
        .send("return 5")
        .loses("Search the diff")
        .send("\r")
        .sees("1 of 1");
    pty.send("\x1b")
        .loses("/return 5")
        .send("c")
        .sees("Comment on shop.py:8")
        .send("Name this fee.")
        .sees("this fee.");
    pty.send("\r").loses("Comment on").decide("x", "See the two comments.");
    write(
        "total(items) >= 50",
        "    assert shipping([49]) == 5\n    assert shipping([20, 30]) == 0\n    assert shipping([51]) == 0\n",
    );
    pty.sees("has moved on").send("R").sees("ROUND 2").sees("to read, was").sees("a approve");
    save("rounds", &pty.screen());
    pty.quit();
}

#[test]
#[ignore = "rewrites assets/screenshots"]
fn regenerate_screenshots() {
    let home = tempfile::tempdir().unwrap();
    let mut live = start(&["demo", "success"], home.path(), 124, 32);
    save("live", &live.sees("✓ typecheck").sees("● running for").screen());
    live.sees("VERIFIED").quit();
    let mut refusal = start(&["demo", "injection"], home.path(), 124, 32);
    save("refusal", &refusal.sees("REFUSED").sees("Ctrl-r replay").screen());
    refusal.quit();
    let mut review = start(&["demo", "feature"], home.path(), 150, 42);
    // The footer is drawn last, so with it the frame is whole.
    review.sees("NEEDS-REVIEW").sees("1 of 4").sees("a approve");
    save("review", &review.until("syntax colours", is_coloured).screen());
    review.quit();
    let mut grid = start(
        &["eval", "bundled", "--trials", "6", "-k", "3", "--jobs", "2"],
        home.path(),
        140,
        26,
    );
    // One wait for all the trials would be too long for a busy machine.
    for least in [12, 24, 36] {
        let graded = |screen: &vt100::Screen| {
            (least..=48).any(|count| screen.contents().contains(&format!("{count} of 48")))
        };
        grid.until("more graded trials", graded);
    }
    save("grid", &grid.sees("48 of 48").loses("Ctrl-c").send("jjjl").sees("versions #2").screen());
    grid.quit();
}
