//! The binary while it runs, and what it said.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

/// A command with `--json`. Dropping it kills it.
pub struct Running {
    child: Child,
    stdout: BufReader<ChildStdout>,
    stderr: Option<JoinHandle<String>>,
    lines: Vec<Value>,
}

impl Running {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (stdout, mut stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let stderr = std::thread::spawn(move || {
            let mut text = String::new();
            stderr.read_to_string(&mut text).unwrap();
            text
        });
        Self { child, stdout: BufReader::new(stdout), stderr: Some(stderr), lines: Vec::new() }
    }

    fn next(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.stdout.read_line(&mut line).ok().filter(|length| *length > 0)?;
        let value: Value =
            serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        self.lines.push(value.clone());
        Some(value)
    }

    /// Reads on to the next event of this type.
    pub fn until(&mut self, kind: &str) -> Value {
        self.until_that(kind, |_| true)
    }

    pub fn until_that(&mut self, kind: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let found =
            std::iter::from_fn(|| self.next()).find(|line| line["type"] == kind && wanted(line));
        found.unwrap_or_else(|| panic!("ended without that {kind}; last: {:?}", self.lines.last()))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn finish(mut self) -> Ran {
        while self.next().is_some() {}
        let code = self.child.wait().unwrap().code().unwrap_or(-1);
        Ran {
            code,
            lines: std::mem::take(&mut self.lines),
            stderr: self.stderr.take().unwrap().join().unwrap(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Ran {
    /// -1 after a signal.
    pub code: i32,
    pub lines: Vec<Value>,
    pub stderr: String,
}

impl Ran {
    pub fn last(&self) -> &Value {
        self.lines.last().unwrap_or_else(|| panic!("no output: {}", self.stderr))
    }

    /// Asserts how the run ended, and shows why if it ended otherwise.
    #[track_caller]
    pub fn is(self, status: &str) -> Self {
        let output: String =
            self.events("check_output").iter().filter_map(|event| event["text"].as_str()).collect();
        assert_eq!(self.last()["status"], status, "{}\n{}\n{output}", self.last(), self.stderr);
        self
    }

    pub fn id(&self) -> &str {
        self.last()["run"].as_str().unwrap()
    }

    pub fn events(&self, kind: &str) -> Vec<&Value> {
        self.lines.iter().filter(|line| line["type"] == kind).collect()
    }

    /// The kinds of the findings, in order.
    pub fn findings(&self) -> Vec<&str> {
        self.last()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["kind"].as_str().unwrap())
            .collect()
    }

    pub fn dossier(&self) -> PathBuf {
        self.last()["dossier"].as_str().unwrap().into()
    }

    /// A file of the dossier.
    pub fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.dossier().join(name)).unwrap()).into_owned()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }
}
