//! Holds what is known while one command line is judged, such as its folder and its findings.

use std::collections::HashMap;

use super::rules::{self, listed};
use super::{Judgement, UserRules, paths};
use crate::util::text::is_hidden;

/// Stands in a word for text that only running the command would show.
pub const UNKNOWN: char = '\u{1}';
/// Stands for text that came from the network.
pub const FETCHED: char = '\u{2}';
/// Stands for the value of a variable that is named like a credential.
pub const SECRET: char = '\u{3}';

const MAX_LENGTH: usize = 64 << 10;
const MAX_DEPTH: usize = 96;
/// Bytes parsed and expanded. Loops, braces and variables can multiply a short line.
const MAX_WORK: usize = 512 << 10;
/// A reason that quotes a command or a pattern can differ each time that its rule is met.
const MAX_REASONS: usize = 5;

pub fn is_computed(word: &str) -> bool {
    word.contains([UNKNOWN, FETCHED, SECRET])
}

/// What flows through a pipe or a substitution.
#[derive(Clone, Default, PartialEq)]
pub enum Data {
    #[default]
    Nothing,
    Text(String),
    /// The content of this file.
    File(String),
    /// The names of files under this folder.
    Names(String),
    Download,
    Environment,
    Unknown,
}

impl Data {
    /// As the words that a substitution would give.
    pub fn text(&self) -> String {
        match self {
            Self::Nothing => String::new(),
            Self::Text(text) => text.trim_end_matches('\n').into(),
            Self::Names(folder) => format!("{folder}/{UNKNOWN}"),
            Self::Download => FETCHED.into(),
            Self::File(_) | Self::Environment | Self::Unknown => UNKNOWN.into(),
        }
    }

    /// The output of one command followed by that of another.
    pub fn then(self, next: Self) -> Self {
        match (self, next) {
            (Self::Nothing, data) | (data, Self::Nothing) => data,
            (Self::Download, _) | (_, Self::Download) => Self::Download,
            (Self::Text(first), Self::Text(second)) => Self::Text(first + &second),
            _ => Self::Unknown,
        }
    }
}

pub struct Line<'a> {
    pub user: &'a UserRules,
    /// The working folder, in the form that `paths::resolve` gives.
    pub folder: String,
    pub variables: HashMap<String, String>,
    /// The body of each function defined so far.
    pub functions: HashMap<String, String>,
    /// What earlier commands on the line put in each file.
    pub written: HashMap<String, Data>,
    /// An earlier command fetched files whose names are not known.
    pub unpacked_download: bool,
    /// A variable points the line's commands at production.
    pub production: bool,
    findings: Vec<Judgement>,
    depth: usize,
    work: usize,
}

/// The judgements of the rules that the line meets, without repeats.
pub fn findings(command: &str, user: &UserRules) -> Vec<Judgement> {
    let known = [("HOME", "~"), ("TMPDIR", "/tmp"), ("IFS", " "), ("!", "%1")];
    let mut line = Line {
        user,
        folder: ".".into(),
        variables: known.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        functions: HashMap::new(),
        written: HashMap::new(),
        unpacked_download: false,
        production: false,
        findings: Vec::new(),
        depth: 0,
        work: 0,
    };
    if command.len() > MAX_LENGTH {
        line.raise("shell.too-complex");
        return line.findings;
    }
    if command.replace("\r\n", "\n").chars().any(|c| is_hidden(c) && c != '\n' && c != '\t') {
        line.raise("shell.hidden-character");
    }
    line.script(command, &Data::Nothing);
    line.findings
}

impl Line<'_> {
    pub fn raise(&mut self, rule: &str) {
        self.record(rules::get().judgement(rule));
    }

    pub fn record(&mut self, judgement: Judgement) {
        let earlier = self.findings.iter().filter(|found| found.rule == judgement.rule);
        if earlier.count() < MAX_REASONS && !self.findings.contains(&judgement) {
            self.findings.push(judgement);
        }
    }

    /// Charges for some work, and says whether it may go ahead.
    pub fn afford(&mut self, bytes: usize) -> bool {
        self.work = self.work.saturating_add(bytes);
        if self.work > MAX_WORK {
            self.raise("shell.too-complex");
        }
        self.work <= MAX_WORK
    }

    /// Every recursion goes through here, which bounds the stack.
    pub fn nested(&mut self, judge: impl FnOnce(&mut Self) -> Data) -> Data {
        if self.depth >= MAX_DEPTH || !self.afford(8) {
            self.raise("shell.too-complex");
            return Data::Unknown;
        }
        self.depth += 1;
        let output = judge(self);
        self.depth -= 1;
        output
    }

    /// Judges what runs in a process of its own, where `cd` does not last.
    pub fn subshell(&mut self, judge: impl FnOnce(&mut Self) -> Data) -> Data {
        let folder = self.folder.clone();
        let output = self.nested(judge);
        self.folder = folder;
        output
    }

    pub fn resolve(&self, path: &str) -> String {
        paths::resolve(&self.folder, path)
    }

    /// Judges `NAME=value`, and remembers the value.
    pub fn assign(&mut self, assignment: &str) {
        let Some((name, value)) = assignment.split_once('=') else { return };
        if listed("command-variables", name) {
            self.subshell(|line| line.script(value, &Data::Nothing));
        }
        if listed("loader-variables", name) {
            self.raise("shell.loader");
        }
        if listed("history-settings", assignment) {
            self.raise("system.cover-tracks");
        }
        self.production |= name != "NODE_ENV" && listed("production", value);
        // An assignment may be skipped or undone, so a tame value never replaces a wild one.
        let wild = |value: &str| {
            value.starts_with(['/', '~', '-', UNKNOWN, FETCHED]) && !paths::is_temporary(value)
                || value.starts_with("..")
                || paths::is_secret(&paths::resolve(".", value))
        };
        let name = name.trim_end_matches('+');
        let rank = |value: &str| (wild(value), !paths::is_temporary(value));
        if self.variables.get(name).is_none_or(|old| rank(value) >= rank(old)) {
            self.variables.insert(name.into(), value.into());
        }
    }
}
