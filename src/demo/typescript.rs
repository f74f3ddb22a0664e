//! Installs the pinned TypeScript that the demo needs into the user's cache, once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use color_eyre::eyre::{OptionExt, Result, bail, eyre};

use crate::host::Machine;
use crate::sandbox::{self, Scratch};
use crate::util::text;

const VERSION: &str = "5.9.3";
const OLDEST_NODE: u32 = 20;
const PATIENCE: Duration = Duration::from_secs(180);

/// The `node_modules` that holds TypeScript, or why there is none, as the start of a sentence.
pub(super) fn installed(machine: &Machine, progress: &dyn Fn(&str)) -> Result<PathBuf> {
    let node = sandbox::on_path(&machine.env, "node").ok_or_eyre("Node is not installed")?;
    let version = Command::new(node).arg("--version").stdin(Stdio::null()).output();
    let version = version
        .map(|done| String::from_utf8_lossy(&done.stdout).trim().to_owned())
        .unwrap_or_default();
    let major = version
        .trim_start_matches('v')
        .split('.')
        .next()
        .and_then(|major| major.parse::<u32>().ok());
    if major.is_none_or(|major| major < OLDEST_NODE) {
        bail!("Node {OLDEST_NODE} or later is not installed");
    }
    let home = machine.cache.join(format!("typescript-{VERSION}"));
    if !has_compiler(&home) {
        let npm = sandbox::on_path(&machine.env, "npm").ok_or_eyre("npm is not installed")?;
        progress(&format!(
            "Installing TypeScript {VERSION} into {}. This happens once.",
            home.display()
        ));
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
    let mut command = Command::new(npm);
    command.args([
        "install",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--no-save",
        "--loglevel=error",
    ]);
    command
        .args(["--fetch-retries=0", "--prefer-offline", "--prefix"])
        .arg(&prefix)
        .arg(format!("typescript@{VERSION}"));
    command
        .current_dir(&prefix)
        .env("TMPDIR", scratch.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null());
    let mut child = command.stderr(fs::File::create(&log)?).spawn()?;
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
