//! Judges one simple command, by matching it against the built-in rules and the user's own.

use super::call::{Call, base_name};
use super::expand::unescape;
use super::files::file_operands;
use super::line::{Data, FETCHED, Line, UNKNOWN, is_computed};
use super::rules::{self, listed};
use super::{Risk, paths};
use crate::util::text::one_line;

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
            let installed = listed("program-paths", &path) || paths::in_project(&path);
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
                self.subshell(|line| line.script(&text, &Data::Unknown));
            }
            Some(Data::Text(text)) => self.source_code("", &text),
            Some(_) if path.starts_with("/dev/") || path.ends_with(".sh") => {
                self.raise("shell.computed");
            }
            Some(_) => self.task(file, args),
            None if paths::in_project(&path) || listed("activation-scripts", &path) => {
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
