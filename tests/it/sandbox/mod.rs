//! The Linux tiers, as root and as an ordinary user, against canaries that each test makes.
#![cfg(target_os = "linux")]

mod choosing;
mod copies;
mod doctor;
mod files;
mod limits;
mod network;
mod processes;
mod registry;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{BINARY, Desk, FIXED, Running, is_met};

const NOBODY: u32 = 65534;
/// One that any user can run.
const PYTHON: &str = "/usr/bin/python3";

/// A fixed bug, and a user with a home of their own who checks it under one tier.
struct Case {
    desk: Desk,
    tier: &'static str,
    as_nobody: bool,
}

/// Both Linux tiers as the current user, and for root as an ordinary user too.
fn cases() -> impl Iterator<Item = Case> {
    let tiers = ["namespaces", "landlock"].into_iter().filter(|tier| is_met(tier));
    let users =
        [false, true].into_iter().filter(|&other| !other || rustix::process::geteuid().is_root());
    tiers.flat_map(move |tier| users.clone().map(move |as_nobody| Case::new(tier, as_nobody)))
}

impl Case {
    fn new(tier: &'static str, as_nobody: bool) -> Self {
        // Shown when a test fails.
        println!("{tier}, as {}", if as_nobody { "nobody" } else { "the current user" });
        let desk = Desk::with_bug();
        desk.write(".git/info/exclude", "node_modules\n.venv\ndist\n.env\n");
        desk.write("src/greet.sh", FIXED);
        fs::create_dir(desk.root.join("home")).unwrap();
        Self { desk, tier, as_nobody }
    }

    fn at(&self, name: &str) -> PathBuf {
        self.desk.root.join(name)
    }

    /// Hands the user every file so far, and a way to run the binary.
    fn command(&self, test: &str) -> Command {
        let mut command = self.desk.command(&[]);
        if self.as_nobody {
            let run = |program: &str, arguments: &[&str]| {
                assert!(self.desk.program(program).args(arguments).status().unwrap().success());
            };
            run("chown", &["-Rh", &format!("{NOBODY}:{NOBODY}"), ".."]);
            if fs::hard_link(BINARY, self.at("patch-desk")).is_err() {
                run("cp", &[BINARY, "../patch-desk"]);
            }
            command = self.desk.program(self.at("patch-desk").to_str().unwrap());
            command.uid(NOBODY).gid(NOBODY);
        }
        command.env("HOME", self.at("home")).env("PATH", "/usr/bin:/bin");
        command.env_remove("CARGO_HOME").env_remove("RUSTUP_HOME");
        command.args(["--json", "verify", "--test", test, "--sandbox", self.tier]);
        command
    }

    /// Runs a shell script as the check, with `$ROOT` for the folder above the repository.
    fn shell(&self, script: &str) -> Command {
        self.desk.write("try.sh", format!("ROOT='{}'\n{script}", self.desk.root.display()));
        self.command("sh try.sh")
    }

    fn python(&self, script: &str) -> Command {
        self.desk.write("try.py", format!("ROOT = '{}'\n{script}", self.desk.root.display()));
        self.command(&format!("{PYTHON} -u try.py"))
    }
}

/// What the checks printed.
fn output(command: &mut Command) -> String {
    let ran = Running::spawn(command).finish();
    assert_ne!(ran.code, 2, "{}", ran.last());
    ran.events("check_output").iter().filter_map(|event| event["text"].as_str()).collect()
}

#[track_caller]
fn assert_says(output: &str, wanted: &[&str]) {
    assert!(wanted.iter().all(|words| output.contains(words)), "wanted {wanted:?} in:\n{output}");
    assert!(!output.contains("LEAK"), "{output}");
}
