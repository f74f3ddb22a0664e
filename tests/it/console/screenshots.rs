//! The README's screenshots, taken from the running program.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::pty::Pty;
use super::svg;

fn demo(scenario: &str, home: &Path, rows: u16) -> Pty {
    let mut command = Command::new(env!("CARGO_BIN_EXE_patch-desk"));
    command.args(["demo", scenario]).envs(std::env::vars_os()).env("PATCH_DESK_HOME", home);
    command.env("TERM", "xterm-256color").env("COLORTERM", "truecolor");
    Pty::spawn(command.env_remove("NO_COLOR").env_remove("COLORFGBG"), 124, rows)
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

#[test]
#[ignore = "rewrites assets/screenshots"]
fn regenerate_screenshots() {
    let home = tempfile::tempdir().unwrap();
    let mut live = demo("success", home.path(), 34);
    save("live", &live.sees("● checks").sees("✓ submit").sees("q quit").screen());
    live.sees("VERIFIED").quit();
    let mut refusal = demo("injection", home.path(), 34);
    save("refusal", &refusal.sees("REFUSED").sees("Ctrl-r replay").screen());
    refusal.quit();
    let mut review = demo("cheat", home.path(), 44);
    save("review", &review.sees("citations match").sees("a approve").loses("proving").screen());
    review.quit();
}
