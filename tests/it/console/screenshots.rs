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
