//! Lays out the small repository that the demo repairs, in TypeScript or in Rust. The pinned
//! TypeScript that the first needs is installed into the user's cache, once.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use color_eyre::eyre::{OptionExt, Result, bail, eyre};
use include_dir::{Dir, DirEntry, File, include_dir};
use serde::Deserialize;

use crate::change::workspace::unpack;
use crate::host::Machine;
use crate::sandbox::{self, Scratch};
use crate::util::pattern::valid;
use crate::util::text;

pub(super) struct Fixture {
    name: &'static str,
    files: Dir<'static>,
    /// Where `src/link` leads.
    link: &'static str,
    pub words: &'static str,
}

pub(super) static TYPESCRIPT: Fixture = Fixture {
    name: "records",
    files: include_dir!("$CARGO_MANIFEST_DIR/fixtures/records-ts"),
    link: "../acceptance/records.ts",
    words: include_str!("../../fixtures/words-ts.toml"),
};

pub(super) static RUST: Fixture = Fixture {
    name: "records-rs",
    files: include_dir!("$CARGO_MANIFEST_DIR/fixtures/records-rs"),
    link: "../acceptance/records.rs",
    words: include_str!("../../fixtures/words-rs.toml"),
};

/// The words of a fixture that say how its bug is fixed.
#[derive(Deserialize)]
struct Fix {
    source: String,
    #[serde(rename = "loop")]
    old: String,
    #[serde(rename = "fixed_loop")]
    new: String,
}

impl Fixture {
    /// Makes the repository in `parent`, or puts it back as it was if a patch has been applied.
    /// One that `is_fixed` has a folder of its own, since demos can run at the same time.
    pub fn lay_out(
        &self,
        parent: &Path,
        modules: Option<&Path>,
        is_fixed: bool,
    ) -> io::Result<PathBuf> {
        let root = parent.join(format!("{}{}", self.name, if is_fixed { "-fixed" } else { "" }));
        let _turn = if is_fixed { self.unpack_fixed(&root)? } else { unpack(&self.files, &root)? };
        let links = [("src/link", Some(Path::new(self.link))), ("node_modules", modules)];
        for (link, target) in links.map(|(name, target)| (root.join(name), target)) {
            if let Some(target) =
                target.filter(|target| !fs::read_link(&link).is_ok_and(|linked| linked == *target))
            {
                _ = fs::remove_file(&link);
                symlink(target, link)?;
            }
        }
        Ok(root)
    }

    fn unpack_fixed(&self, root: &Path) -> io::Result<fs::File> {
        let Fix { source, old, new } = valid(toml::from_str(self.words));
        let text = self.files.get_file(&source).and_then(File::contents_utf8);
        let text = text.unwrap_or_default().replace(&old, &new);
        // The source is the only file in its folder.
        let fixed = [DirEntry::File(File::new(&source, text.as_bytes()))];
        let others = self.files.entries().iter().filter(|entry| entry.path() != Path::new("src"));
        let entries: Vec<_> =
            others.cloned().chain([DirEntry::Dir(Dir::new("src", &fixed))]).collect();
        unpack(&Dir::new("", &entries), root)
    }
}

/// The version of TypeScript.
const VERSION: &str = "5.9.3";
const OLDEST_NODE: u32 = 20;
const PATIENCE: Duration = Duration::from_secs(180);

/// The `node_modules` that holds TypeScript, or why there is none, as the start of a sentence.
pub(super) fn typescript_modules(machine: &Machine, progress: &dyn Fn(&str)) -> Result<PathBuf> {
    let node = sandbox::on_path(&machine.env, "node").ok_or_eyre("Node is not installed")?;
    let version = Command::new(node).arg("--version").stdin(Stdio::null()).output();
    let printed = version.map(|done| done.stdout).unwrap_or_default();
    let version = String::from_utf8_lossy(&printed);
    let major = version.trim().trim_start_matches('v').split('.').next();
    let major = major.and_then(|major| major.parse::<u32>().ok());
    if major.is_none_or(|major| major < OLDEST_NODE) {
        bail!("Node {OLDEST_NODE} or later is not installed");
    }
    let home = machine.cache.join(format!("typescript-{VERSION}"));
    if !has_compiler(&home) {
        let npm = sandbox::on_path(&machine.env, "npm").ok_or_eyre("npm is not installed")?;
        let folder = home.display();
        progress(&format!("Installing TypeScript {VERSION} into {folder}. This happens once."));
        install(&npm, &home, &machine.cache.join("work"), progress)
            .map_err(|problem| eyre!("TypeScript could not be installed ({problem:#})"))?;
        progress("TypeScript is installed. From now on the demo works offline.");
    }
    Ok(home.join("node_modules"))
}

fn has_compiler(home: &Path) -> bool {
    home.join("node_modules/typescript/lib/typescript.js").is_file()
}

/// Installs aside and renames, so that an interrupted install is never taken for a whole one.
fn install(npm: &Path, home: &Path, scratch: &Path, progress: &dyn Fn(&str)) -> Result<()> {
    let scratch = Scratch::new(scratch)?;
    let (prefix, log) = (scratch.path().join("prefix"), scratch.path().join("log"));
    fs::create_dir(&prefix)?;
    let mut child = Command::new(npm)
        .args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-save"])
        .args(["--loglevel=error", "--fetch-retries=0", "--prefer-offline", "--prefix"])
        .arg(&prefix)
        .arg(format!("typescript@{VERSION}"))
        .current_dir(&prefix)
        .env("TMPDIR", scratch.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(fs::File::create(&log)?)
        .spawn()?;
    let (started, mut told) = (Instant::now(), 0);
    while child.try_wait()?.is_none() {
        if started.elapsed() > PATIENCE {
            _ = child.kill().and_then(|()| child.wait());
            bail!("npm did not finish");
        }
        if started.elapsed().as_secs() >= told + 5 {
            told += 5;
            progress(&format!("Still installing, after {told} s."));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    if !has_compiler(&prefix) {
        bail!(text::one_line(&fs::read_to_string(log).unwrap_or_default(), 120));
    }
    if !has_compiler(home) {
        sandbox::remove_tree(home);
    }
    // Another demo may have got there first.
    fs::rename(prefix, home)
        .or_else(|error| if has_compiler(home) { Ok(()) } else { Err(error.into()) })
}
