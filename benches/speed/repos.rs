//! The repositories that are measured. Each holds one uncommitted change.

use std::fs;
use std::path::{Path, PathBuf};

use color_eyre::eyre::Result;

use crate::rig::Rig;
use crate::sample::{EDITABLE, LANGUAGES, Language, TYPESCRIPT, Writer};

/// On the first screen of every diff.
pub const FIRST: &str = "TOP_OF_DIFF";
/// On the last added line.
pub const LAST: &str = "END_OF_DIFF";

const HUNKS_A_FILE: usize = 10;
const LINES_A_HUNK: usize = 10;

#[derive(Clone, Copy)]
pub enum Diff {
    /// This many added and removed lines, 100 in each file of 400.
    Lines(usize),
    /// 50,000 lines added in one place.
    BigHunk,
    /// A change in the middle of a line of 1 MB.
    LongLine,
}

struct Changed {
    path: String,
    old: String,
    new: String,
}

impl Diff {
    pub fn name(self) -> String {
        match self {
            Self::Lines(lines) => format!("{}k lines", lines / 1000),
            Self::BigHunk => "one hunk of 50k lines".to_owned(),
            Self::LongLine => "one line of 1 MB".to_owned(),
        }
    }

    pub fn repo(self, rig: &Rig) -> Result<PathBuf> {
        rig.shared(&self.name().replace(' ', "-"), |repo| {
            let files = match self {
                Self::Lines(lines) => scattered(lines / (HUNKS_A_FILE * LINES_A_HUNK)),
                Self::BigHunk => vec![big_hunk()],
                Self::LongLine => vec![long_line()],
            };
            files.iter().try_for_each(|file| write(repo, &file.path, &file.old))?;
            commit(rig, repo)?;
            files.iter().try_for_each(|file| write(repo, &file.path, &file.new))
        })
    }
}

fn scattered(files: usize) -> Vec<Changed> {
    let mut writer = Writer::default();
    let file = |index: usize| {
        let language = LANGUAGES[index % LANGUAGES.len()];
        let mut functions = writer.functions(language, 400);
        let (old, step) = (functions.concat(), functions.len() / HUNKS_A_FILE);
        for (hunk, function) in functions.iter_mut().step_by(step).take(HUNKS_A_FILE).enumerate() {
            let remark = match (index, hunk) {
                (0, 0) => FIRST,
                place if place == (files - 1, HUNKS_A_FILE - 1) => LAST,
                _ => "checked",
            };
            *function = edited(function, language, remark, &mut writer);
        }
        let path = format!("src/part{:02}/file{index:04}.{}", index / 50, language.extension);
        Changed { path, old, new: functions.concat() }
    };
    (0..files).map(file).collect()
}

/// Changes three lines and adds four.
fn edited(function: &str, language: Language, remark: &str, writer: &mut Writer) -> String {
    let mut lines: Vec<String> = function.lines().map(str::to_owned).collect();
    let (end, comment) = (EDITABLE + 3, language.comment);
    lines[EDITABLE..end].iter_mut().for_each(|line| *line += &format!(" {comment} revised"));
    let added = (0..3).map(|_| writer.fill(language.statement));
    lines.splice(end..end, added.chain([format!("        {comment} {remark}")]));
    lines.join("\n") + "\n"
}

fn big_hunk() -> Changed {
    let (old, code) = ("// totals\n", Writer::default().functions(TYPESCRIPT, 50_000).concat());
    let new = format!("{old}// {FIRST}\n{code}// {LAST}\n");
    Changed { path: "src/totals.ts".to_owned(), old: old.to_owned(), new }
}

fn long_line() -> Changed {
    let (mut writer, minified) =
        (Writer::default(), r#"var @a@n=(n,r)=>n.@b?r.find(i=>i>@n):"@c";"#);
    let [left, right] = [(); 2].map(|()| {
        let mut half = String::new();
        while half.len() < 500_000 {
            half += &writer.fill(minified);
        }
        half
    });
    // Above the long line, which a viewer that wraps would fill its screen with.
    let version = |middle: &str| format!("// {FIRST}\n{left}{middle}{right}\n// {LAST}\n");
    Changed { path: "src/bundle.js".to_owned(), old: version("f(0);"), new: version("g(1);") }
}

/// 50,000 tracked files of about 6 kB, and 30,000 in an ignored `node_modules`.
pub fn large(rig: &Rig) -> Result<PathBuf> {
    rig.shared("large", |repo| {
        let mut writer = Writer::default();
        let mut file = |path: String, language: Language, most_lines: usize| {
            let lines = 20 + writer.below(most_lines);
            write(repo, &path, &writer.functions(language, lines).concat())
        };
        for (index, language) in (0..50_000).zip(LANGUAGES.into_iter().cycle()) {
            let folder = format!("package{}/part{}", index / 1000, index / 20);
            file(format!("{folder}/file{index}.{}", language.extension), language, 200)?;
        }
        for index in 0..30_000 {
            let folder = format!("node_modules/package{}/part{}", index / 30, index / 10);
            file(format!("{folder}/file{index}.js"), TYPESCRIPT, 80)?;
        }
        write(repo, ".gitignore", "node_modules/\n")?;
        commit(rig, repo)?;
        write(repo, "added.ts", "export {};\n")
    })
}

pub fn commit(rig: &Rig, repo: &Path) -> Result<()> {
    rig.git(repo, &["init", "--quiet"])?;
    rig.git(repo, &["-c", "core.compression=1", "add", "--all"])?;
    rig.git(repo, &["commit", "--quiet", "--message", "base"])
}

/// Leaves alone a file that holds `text` already, as a build tool would notice.
pub fn write(repo: &Path, path: &str, text: &str) -> Result<()> {
    let path = repo.join(path);
    if !fs::read(&path).is_ok_and(|bytes| bytes == text.as_bytes()) {
        fs::create_dir_all(path.parent().unwrap_or(repo))?;
        fs::write(path, text)?;
    }
    Ok(())
}
