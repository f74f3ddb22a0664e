//! Judges the simple commands of one line, by matching each against the built-in rules and the
//! user's own. It keeps what earlier commands have changed, such as the folder and the variables.

use std::collections::HashMap;

use super::call::{Call, base_name};
use super::expand::unescape;
use super::files::{self, file_operands};
use super::rules::{self, listed};
use super::{Judgement, Risk, UserRules};
use crate::util::text::{is_hidden, one_line};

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
    /// The working folder, in the form that `files::resolve` gives.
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
        files::resolve(&self.folder, path)
    }

    /// Judges `NAME=value`, and remembers the value.
    pub fn assign(&mut self, assignment: &str) {
        let Some((name, value)) = assignment.split_once('=') else { return };
        if listed("command-variables", name) {
            self.output_of(value, &Data::Nothing);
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
            value.starts_with(['/', '~', '-', UNKNOWN, FETCHED]) && !files::is_temporary(value)
                || value.starts_with("..")
                || files::is_secret(&files::resolve(".", value))
        };
        let name = name.trim_end_matches('+');
        let rank = |value: &str| (wild(value), !files::is_temporary(value));
        if self.variables.get(name).is_none_or(|old| rank(value) >= rank(old)) {
            self.variables.insert(name.into(), value.into());
        }
    }
}

/// The program name under which the rules see the project's own scripts.
const SCRIPT: &str = "<script>";

impl Line<'_> {
    /// Judges the command, and returns what it would print.
    pub fn command(&mut self, words: &[String], input: &Data) -> Data {
        let Some((path, args)) = words.split_first() else { return Data::Nothing };
        let carried = if let Data::Text(text) = input { text.len() } else { 0 };
        if !self.afford(carried + words.iter().map(|word| word.len() + 8).sum::<usize>()) {
            return Data::Unknown;
        }
        self.nested(|line| line.dispatch(&Call::new(path, args), input))
    }

    fn dispatch(&mut self, call: &Call, input: &Data) -> Data {
        self.restrict(call);
        if call.path.contains(FETCHED) {
            self.raise("network.run-download");
            return Data::Unknown;
        }
        if is_computed(base_name(&call.path)) || call.path.contains(['*', '?']) {
            self.raise("shell.computed");
            return Data::Unknown;
        }
        if !call.program.is_ascii() {
            self.raise("shell.look-alike");
        }
        let known = rules::get().knows(&call.program);
        // The definition may never run, so a known program of that name is judged too.
        if let Some(body) = self.functions.get(&call.path).cloned() {
            self.bind_arguments(&call.args);
            let output = self.script(&body, input);
            if !known {
                return output;
            }
        }
        if call.path.contains('/') && !call.path.starts_with('@') {
            let path = self.resolve(&call.path);
            let known = known && !listed("script-paths", &path);
            let installed = listed("program-paths", &path) || files::in_project(&path);
            if !known || !installed || self.written.contains_key(&path) || self.unpacked_download {
                self.run_file(&call.path, &call.args, true);
            }
            if !known {
                return Data::Unknown;
            }
        }
        if call.asks_for_help() {
            self.raise("shell.help");
            return Data::Unknown;
        }
        self.unwrap_command(call, input).unwrap_or_else(|| self.program(call, input))
    }

    /// Applies the user's ask and deny patterns.
    pub fn restrict(&mut self, call: &Call) {
        if let Some(judgement) = self.user.restriction(call) {
            self.record(judgement);
        }
    }

    /// Judges a command that is no wrapper.
    fn program(&mut self, call: &Call, input: &Data) -> Data {
        self.check_reads(call);
        if !self.apply_rules(call) {
            self.unknown(call);
        }
        if !rules::get().matching(call).iter().any(|rule| rule.overrides) {
            self.check_writes(call, input);
        }
        self.check_network(call, input);
        self.check_database(call, input);
        self.check_code(call, input);
        self.builtin(call, input).unwrap_or_else(|| self.output(call, input))
    }

    /// Records the rules that match, and says whether any did.
    pub fn apply_rules(&mut self, call: &Call) -> bool {
        let mut matching = rules::get().matching(call);
        if self.production {
            let args = [&["--env=production".into()], call.args.as_slice()].concat();
            let more = rules::get().matching(&Call::new(&call.path, &args));
            matching.extend(more.into_iter().filter(|rule| rule.risk > Risk::Allow));
        }
        if matching.iter().any(|rule| rule.overrides) {
            matching.retain(|rule| rule.overrides);
        }
        matching.iter().for_each(|rule| self.record(rule.judgement()));
        !matching.is_empty()
    }

    fn unknown(&mut self, call: &Call) {
        let judgement = self.user.permission(call).unwrap_or_else(|| {
            let mut judgement = rules::get().judgement("shell.unknown");
            let words = call.written().replace(|c| is_computed(&String::from(c)), "…");
            judgement.reason = format!("No rule says what `{}` does.", one_line(words.trim(), 60));
            judgement
        });
        self.record(judgement);
    }

    pub fn bind_arguments(&mut self, args: &[String]) {
        for (index, value) in args.iter().enumerate().take(9) {
            self.variables.insert((index + 1).to_string(), value.clone());
        }
        self.variables.insert("@".into(), args.join(" "));
    }

    /// Judges running a file: by its content if this line wrote it, and else by its name.
    pub fn run_file(&mut self, file: &str, args: &[String], as_shell: bool) {
        let path = self.resolve(file);
        match self.written.get(&path).cloned() {
            Some(Data::Download) => self.raise("network.run-download"),
            _ if self.unpacked_download => self.raise("network.run-download"),
            Some(Data::Text(text)) if as_shell => {
                self.bind_arguments(args);
                self.output_of(&text, &Data::Unknown);
            }
            Some(Data::Text(text)) => self.source_code("", &text),
            Some(_) if path.starts_with("/dev/") || path.ends_with(".sh") => {
                self.raise("shell.computed");
            }
            Some(_) => self.task(file, args),
            None if files::in_project(&path) || listed("activation-scripts", &path) => {
                self.task(file, args);
            }
            None => {
                self.task(file, args);
                self.unknown(&Call::new(file, args));
            }
        }
    }

    /// Judges one of the project's own scripts by its name and its arguments.
    pub fn task(&mut self, name: &str, args: &[String]) {
        let call = Call::new(SCRIPT, &[&[name.into()], args].concat());
        self.check_reads(&call);
        self.apply_rules(&call);
    }

    /// Follows the builtins that change what later commands mean.
    fn builtin(&mut self, call: &Call, input: &Data) -> Option<Data> {
        match call.program.as_str() {
            "cd" | "pushd" | "popd" => {
                let target = call.operands().next().unwrap_or("~");
                let folder = match target == "-" || call.program == "popd" {
                    true => self.variables.remove("OLDPWD").unwrap_or(UNKNOWN.into()),
                    false => self.resolve(target),
                };
                let left = std::mem::replace(&mut self.folder, folder);
                self.variables.insert("OLDPWD".into(), left);
            }
            "unset" => call.operands().for_each(|name| drop(self.variables.remove(name))),
            "export" | "declare" | "local" | "readonly" | "typeset"
                if !call.positional.is_empty() =>
            {
                call.operands().for_each(|assignment| self.assign(assignment));
            }
            "read" | "mapfile" | "readarray" => {
                let value =
                    if *input == Data::Nothing { Data::Unknown.text() } else { input.text() };
                call.operands().for_each(|name| self.assign(&format!("{name}={value}")));
            }
            "set" if call.has("--") => {
                self.bind_arguments(&call.operands().map(String::from).collect::<Vec<_>>());
            }
            ":" | "true" | "false" | "sleep" => {}
            _ => return None,
        }
        Some(Data::Nothing)
    }

    fn output(&mut self, call: &Call, input: &Data) -> Data {
        let files = file_operands(call);
        let first = files.first().copied();
        match call.program.as_str() {
            "echo" => {
                let words = call.args.iter().skip_while(|word| listed("echo-options", word));
                Data::Text(unescape(&words.cloned().collect::<Vec<_>>().join(" ")) + "\n")
            }
            "printf" => Data::Text(printf(&call.args)),
            "pwd" => Data::Text(self.folder.clone()),
            "mktemp" => Data::Text("/tmp/mktemp".into()),
            "dirname" | "basename" => Data::Names(".".into()),
            "git" if call.has("--show-toplevel") => Data::Text(".".into()),
            "git" if matches!(first, Some("ls-files" | "diff" | "grep")) => Data::Names(".".into()),
            "env" | "printenv" | "set" | "export" | "declare" | "history" if first.is_none() => {
                Data::Environment
            }
            "cat" if first.is_some_and(|file| file != "-") => {
                files.iter().fold(Data::Nothing, |all, file| all.then(self.read(file)))
            }
            "docker" | "podman" if first == Some("inspect") => Data::Environment,
            "cat" | "tee" => input.clone(),
            _ if call.is("downloaders") || *input == Data::Download => Data::Download,
            _ if call.is("line-filters") && matches!(input, Data::Names(_) | Data::Environment) => {
                if *input == Data::Environment && call.operands().any(|w| listed("secret-words", w))
                {
                    self.raise("credential.variable");
                }
                input.clone()
            }
            _ if *input == Data::Environment => Data::Environment,
            _ if call.is("listers") => Data::Names(first.unwrap_or(".").into()),
            _ => Data::Unknown,
        }
    }
}

/// Fills each `%` conversion with an argument. Arguments left over follow on lines of their own.
fn printf(args: &[String]) -> String {
    let mut args = args.iter().skip_while(|word| *word == "--");
    let format = args.next().map_or(UNKNOWN.into(), |format| unescape(format));
    let mut parts = format.split('%');
    let mut text = String::from(parts.next().unwrap_or(""));
    for part in parts {
        text.extend(args.next().map(|word| unescape(word)));
        text.push_str(part.split_once(char::is_alphabetic).map_or("", |(_, rest)| rest));
    }
    args.fold(text, |text, word| text + word + "\n")
}
