//! The docs' commands work as written, their links lead somewhere, and the manual is short.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

use crate::console::pty::Pty;
use crate::require;
use crate::support::{BINARY, Desk, FIXED, TEST};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const MOST_WORDS: usize = 10_000;
/// These pages stand beside the manual, and are no part of it.
const APART: [&str; 2] = ["architecture.md", "measurements.md"];

/// Stands in for cargo, whose work has been done: the binary is built, and its tests are running.
const CARGO: &str = r#"cargo() {
    case "$*" in
        "install --locked --path ." | test) ;;
        "run --release -- "*) shift 3; patch-desk "$@" ;;
        *) return 127 ;;
    esac
}
"#;

fn read(page: &Path) -> String {
    fs::read_to_string(Path::new(ROOT).join(page)).unwrap()
}

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|end| end == "md")).collect()
}

/// Someone who pastes a page's shell blocks one after the other, with a home of their own.
struct Reader {
    desk: Desk,
    folder: PathBuf,
    page: String,
    blocks: VecDeque<String>,
}

impl Reader {
    fn of(page: &str, desk: Desk) -> Self {
        let page = read(Path::new(page));
        let blocks = page.split("```").filter_map(|block| block.strip_prefix("sh\n"));
        let blocks = blocks.map(str::to_owned).collect();
        desk.file("home/.gitconfig", "[user]\nname = Reader\nemail = reader@example.com\n");
        fs::create_dir(desk.root.join("bin")).unwrap();
        symlink(BINARY, desk.root.join("bin/patch-desk")).unwrap();
        Self { folder: desk.repo.clone(), desk, page, blocks }
    }

    /// The next block, which must mention `what`.
    #[track_caller]
    fn next(&mut self, what: &str) -> Command {
        let block = self.blocks.pop_front().unwrap();
        assert!(block.contains(what), "expected `{what}` in:\n{block}");
        let root = &self.desk.root;
        let path = format!("{}:{}", root.join("bin").display(), std::env::var("PATH").unwrap());
        let mut shell = self.desk.program("sh");
        // Toolchains are found through the real home, which a hook must never be installed in.
        let home = PathBuf::from(std::env::var_os("HOME").unwrap());
        for (name, folder) in
            [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")]
        {
            shell.env(name, std::env::var_os(name).unwrap_or_else(|| home.join(folder).into()));
        }
        shell.env("HOME", root.join("home")).env("GIT_CONFIG_GLOBAL", root.join("home/.gitconfig"));
        shell.env("PATH", path).current_dir(&self.folder).args(["-ec", &format!("{CARGO}{block}")]);
        shell
    }

    /// Runs the next block, and returns what it printed.
    #[track_caller]
    fn runs(&mut self, what: &str, code: i32) -> String {
        let done = self.next(what).output().unwrap();
        assert_eq!(done.status.code(), Some(code), "{done:?}");
        String::from_utf8(done.stdout).unwrap()
    }

    #[track_caller]
    fn opens(&mut self, what: &str) -> Pty {
        Pty::spawn(&self.next(what), 100, 30)
    }

    /// Asserts that the page promises `words`, and that they were printed.
    #[track_caller]
    fn finds(&self, words: &str, printed: &str) {
        assert!(self.page.contains(words) && printed.contains(words), "{words}:\n{printed}");
    }

    fn agent_settings(&self) -> String {
        fs::read_to_string(self.desk.root.join("home/.claude/settings.json")).unwrap_or_default()
    }
}

#[test]
fn the_commands_of_the_readme_work() {
    require!("sandbox");
    let desk = Desk::with_bug().with_typescript();
    desk.write("Makefile", format!("test:\n\t{TEST}\n"));
    desk.commit();
    desk.git(&["checkout", "-qb", "topic"]);
    desk.write("src/greet.sh", FIXED);
    let mut reader = Reader::of("README.md", desk);

    assert!(reader.runs("demo feature", 3).contains("needs-review: Adds `totals`"));
    reader.runs("cargo install", 0);
    assert_eq!(reader.runs("patch-desk verify", 0).matches("\nverified: ").count(), 2);
    assert!(reader.agent_settings().contains("hook run"));
    assert!(reader.blocks.is_empty(), "{:?}", reader.blocks);
}

#[test]
fn getting_started_leads_through_a_hook_to_an_approved_second_round() {
    require!("sandbox", "python3");
    let mut reader = Reader::of("docs/getting-started.md", Desk::new());
    let doctor = reader.runs("doctor", 0);
    reader.finds("Runs can start.", &doctor);
    reader.runs("cd shop", 0);
    reader.folder.push("shop");
    reader.runs("hook install", 0);
    assert!(reader.agent_settings().contains("hook run"));

    reader.runs("test_large_order", 0);
    let answer = reader.runs("hook run", 0);
    assert!(answer.contains(r#""decision":"block""#), "{answer}");
    reader.finds("The tests still pass with `>` for `>=`.", &answer);
    let mut console = reader.opens("review");
    console.sees("NEEDS").sees("if total > 50:").send("c").sees("Comment on cart.py:2");
    console.send("Test the limit.").sees("Test the limit.").send("\r").loses("Comment on");
    console.decide("x", "").quit();

    assert!(reader.runs("hook run", 0).contains("Test the limit."));
    assert_eq!(reader.runs("test_limit", 0), "{}\n");
    let mut console = reader.opens("review");
    console.sees("VERIFIED").sees("ROUND 2").sees("New since round 1").sees("test_limit");
    console.send("S").sees("Whole patch").sees("Test the limit.").decide("a", "").quit();

    let listed = reader.runs("patch-desk list", 0);
    assert!(listed.contains("approved") && listed.contains("rejected"), "{listed}");
    reader.runs("hook remove", 0);
    assert!(!reader.agent_settings().contains("hook run"));
    assert!(reader.blocks.is_empty(), "{:?}", reader.blocks);
}

/// A page without its fenced blocks.
fn prose(page: &Path) -> String {
    Regex::new(r"(?ms)^ *```.*?^ *```").unwrap().replace_all(&read(page), "").into_owned()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#\s]*)(?:#([^)\s]*))?\)").unwrap();
    let mut broken = Vec::new();
    for page in [".", "docs", "docs/reference"].into_iter().flat_map(pages_in) {
        for found in link.captures_iter(&prose(&page)).filter(|found| !found[1].contains("://")) {
            let target = match &found[1] {
                "" => page.clone(),
                path => page.parent().unwrap().join(path),
            };
            let has = |anchor: &str| anchors(&target).iter().any(|known| known == anchor);
            if !target.exists() || found.get(2).is_some_and(|anchor| !has(anchor.as_str())) {
                broken.push(format!("{}: {}", page.display(), &found[0][1..]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_manual_is_short() {
    let mut pages = pages_in("docs");
    pages.retain(|page| !APART.iter().any(|name| page.ends_with(name)));
    pages.push("README.md".into());
    let words: usize = pages.iter().map(|page| read(page).split_whitespace().count()).sum();
    assert!(words < MOST_WORDS, "{words} words; move what is for look-up to docs/reference");
}
