//! The console, driven through a pseudo-terminal as a person would drive it.

mod deciding;
mod leaving;
pub mod pty;
mod reading;
mod screenshots;
mod steering;
mod svg;
mod terminals;
mod watching;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use pty::Pty;
use serde_json::Value;

use crate::support::{Desk, FIXED, TEST};

/// A repository with a failing shell test, and its fix not yet committed.
struct Project(Desk);

impl Project {
    fn new() -> Self {
        let desk = Desk::with_bug();
        desk.write("src/greet.sh", FIXED);
        Self(desk)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.root.join(name)
    }

    fn desk(&self, arguments: &[&str]) -> Command {
        self.0.command(arguments)
    }

    /// With no sandbox, so that `test` can see the files by which a test paces it.
    fn verify(&self, test: &str) -> Command {
        self.desk(&["verify", "--sandbox", "none", "--test", test])
    }

    /// A test command that starts, and then waits for [`Self::open_gate`].
    fn gated(&self) -> String {
        let (gate, pid) = (self.path("gate"), self.path("pid"));
        let (gate, pid) = (gate.display(), pid.display());
        format!(
            "echo $$ >'{pid}'; echo at the gate; until [ -e '{gate}' ]; do sleep 0.05; done; {TEST}"
        )
    }

    fn open_gate(&self) {
        self.0.file("gate", "");
    }

    /// Leaves a verified run in the store.
    fn with_run(self) -> Self {
        let output = self.verify(TEST).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        self
    }

    fn review(&self) -> Pty {
        let mut pty = Pty::spawn(&self.desk(&["review", "last"]), 80, 24);
        pty.sees("echo hello");
        pty
    }

    /// The newest run, as `show --json` gives it.
    fn last(&self) -> Value {
        serde_json::from_slice(&self.desk(&["show", "last", "--json"]).output().unwrap().stdout)
            .unwrap()
    }

    fn in_dossier(&self, name: &str) -> PathBuf {
        PathBuf::from(self.last()["dossier"].as_str().unwrap()).join(name)
    }

    fn decisions(&self) -> Vec<Value> {
        let lines = fs::read_to_string(self.in_dossier("decisions.jsonl")).unwrap_or_default();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
