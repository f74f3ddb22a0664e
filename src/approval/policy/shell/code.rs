//! Searches programs in other languages for dangerous calls, and reads the statements that a
//! database client is given. Either may come on the command line or on standard input.

use super::call::{Call, base_name};
use super::expand::{quoted_length, unescape};
use super::line::{Data, FETCHED, Line, UNKNOWN, is_computed};
use super::rules::{self, expression, found, listed};

/// Source code with its strings taken out, so that quoted prose is not read as code.
struct Code {
    /// Each string is `""` here.
    bare: String,
    /// Each string, with its position in `bare`.
    strings: Vec<(usize, String)>,
}

impl Code {
    fn new(language: &str, mut text: &str) -> Self {
        let mut code = Self { bare: String::new(), strings: Vec::new() };
        let hash_comments = language == "python";
        while let Some(at) = text.find(|c| "'\"`".contains(c) || c == '#' && hash_comments) {
            code.bare.push_str(&text[..at]);
            text = &text[at..];
            let quote = text.chars().next().unwrap_or('"');
            if quote == '#' {
                text = text.find('\n').map_or("", |end| &text[end..]);
                continue;
            }
            let triple = ["\"\"\"", "'''"].into_iter().find(|marks| text.starts_with(marks));
            let length = match triple {
                Some(marks) => text[3..].find(marks).map_or(text.len(), |end| end + 6),
                None => quoted_length(text, quote),
            };
            let string = text[..length].trim_matches(quote);
            // A string that interpolates, or never ends, may hold code.
            let formatted = code.bare.ends_with('f') && string.contains('{');
            if formatted || string.contains("${") || string.contains("#{") || length == text.len() {
                code.bare.push_str(&format!(" {string} "));
            }
            if quote == '`' && matches!(language, "perl" | "ruby" | "php") {
                code.bare.push_str(" system(");
            }
            code.strings.push((code.bare.len(), unescape(string)));
            code.bare.push_str("\"\"");
            text = &text[length..];
        }
        code.bare.push_str(text);
        code
    }

    /// The strings that come first among the arguments at `start`, as one command line.
    fn command_at(&self, start: usize) -> Option<String> {
        let rest = self.bare.get(start..)?;
        let length = rest.find(|c| !"\"([ ,\n".contains(c)).unwrap_or(rest.len());
        let first = self.strings.partition_point(|(at, _)| *at < start);
        let given = self.strings[first..].iter().take_while(|(at, _)| *at < start + length);
        let words: Vec<&str> = given.map(|(_, string)| string.as_str()).collect();
        match words.as_slice() {
            [] => None,
            [script] if rest[length..].starts_with(['+', '%', '.']) => {
                Some(format!("{script}{UNKNOWN}"))
            }
            [script] => Some((*script).into()),
            _ => shlex::try_join(words).ok(),
        }
    }
}

impl Line<'_> {
    pub fn check_code(&mut self, call: &Call, input: &Data) {
        let inline = match call.program.as_str() {
            "sed" | "gsed" => return self.sed(call),
            "awk" | "gawk" | "mawk" | "nawk" => return self.awk(call),
            "python" | "pypy" | "ipython" | "py" => "-c",
            "php" => "-r",
            "perl" => "-e -E",
            "bun" if call.has("-e --eval") => "-e --eval",
            "node" | "nodejs" | "tsx" | "ts-node" => "-e --eval -p --print",
            _ if call.is("interpreters") => "-e --eval",
            _ => return,
        };
        let (own, rest) = split_at_script(call, inline);
        let language = if inline == "-c" { "python" } else { call.program.as_str() };
        let pieces: Vec<&str> = own.values(inline).collect();
        if !pieces.is_empty() {
            return self.source_code(language, &pieces.join("\n"));
        }
        if let Some(module) = own.values("-m").next().filter(|_| language == "python") {
            return self.launch(module, rest, input, false);
        }
        match rest.split_first() {
            _ if own.has("-l -c --check") && language != "python" => {}
            Some((file, args)) if file != "-" => self.launch(file, args, input, true),
            _ => match input {
                Data::Nothing => {}
                Data::Text(text) => self.source_code(language, text),
                Data::File(file) => self.run_file(file, &[], false),
                Data::Download => self.raise("network.run-download"),
                _ => self.raise("shell.computed"),
            },
        }
    }

    /// A script or module is a tool that the rules know, such as `manage.py`, or the project's own.
    fn launch(&mut self, name: &str, args: &[String], input: &Data, is_file: bool) {
        let known = rules::get().knows(base_name(name));
        if known {
            self.command(&[&[base_name(name).into()], args].concat(), input);
        }
        if is_file && (!known || self.written.contains_key(&self.resolve(name))) {
            self.run_file(name, args, false);
        } else if !known {
            self.task(name, args);
        }
    }

    pub fn source_code(&mut self, language: &str, text: &str) {
        if !self.afford(text.len()) {
            return;
        }
        let code = Code::new(language, text);
        let has = |name| found(name, &code.bare);
        if text.contains(FETCHED) || has("code-fetches") && has("code-evaluates") {
            self.raise("network.run-download");
        } else if has("code-evaluates") || is_computed(text.trim_start().get(..1).unwrap_or("")) {
            self.raise("code.computed");
        }
        for (name, searched, rule) in [
            ("code-deletes", code.bare.as_str(), "code.delete"),
            ("code-controls", &code.bare, "code.system"),
            ("code-sends", &code.bare, "network.send"),
            ("code-erases", text, "code.delete"),
            ("code-secrets", text, "credential.variable"),
        ] {
            if found(name, searched) {
                self.raise(rule);
            }
        }
        self.spawned_commands(&code);
        self.named_in_code(&code, text);
    }

    fn spawned_commands(&mut self, code: &Code) {
        for call in expression("code-spawns").find_iter(code.bare.as_bytes()) {
            match code.command_at(call.end()) {
                None if code.bare[call.end()..].starts_with(')') => {}
                Some(script) => self.aside(&script),
                None => self.raise("code.computed"),
            }
        }
    }

    /// Judges the paths and the SQL among the strings.
    fn named_in_code(&mut self, code: &Code, text: &str) {
        let writes = found("code-writes", text);
        let (reads, queries) = (found("code-reads", &code.bare), found("code-queries", &code.bare));
        let moves = found("code-moves", &code.bare);
        let home = found("code-home", text);
        for (_, string) in &code.strings {
            if queries {
                self.statements(string, self.production);
            }
            if string.contains(char::is_whitespace) || string.len() < 2 {
                continue;
            }
            let path = match string.trim_start_matches('/') {
                name if home && name.starts_with('.') => format!("~/{name}"),
                _ => string.clone(),
            };
            if moves && path.starts_with(['/', '~']) {
                self.raise("delete.move-away");
            }
            if reads {
                self.read(&path);
            }
            if writes
                && (path.starts_with(['/', '~'])
                    || path.starts_with("..")
                    || path.contains(".git/"))
            {
                self.write(&path, &Data::Unknown);
            }
        }
    }

    fn awk(&mut self, call: &Call) {
        let Some(text) = call.operands().next().filter(|_| !call.has("-f")) else { return };
        let code = Code::new("awk", &text.replace(['\'', '`'], " "));
        self.spawned_commands(&code);
        for (at, string) in &code.strings {
            let (before, after) = (code.bare[..*at].trim_end(), code.bare[at + 2..].trim_start());
            if before.ends_with('|') && !before.ends_with("||") {
                self.aside(string);
            } else if before.ends_with('>') && string.contains('/') {
                self.write(string, &Data::Unknown);
            } else if after.strip_prefix('|').is_some_and(|a| a.trim_start().starts_with("getline"))
            {
                self.aside(string);
            }
        }
    }

    fn sed(&mut self, call: &Call) {
        let mut scripts: Vec<&str> = call.values("-e --expression").collect();
        if scripts.is_empty() {
            scripts.extend(call.operands().find(|word| !word.is_empty()));
        }
        for mut rest in scripts {
            if call.has("-i --in-place") && matches!(rest, "d" | "1,$d") {
                self.raise("write.empty");
            }
            while let Some((action, argument, after)) = sed_action(rest) {
                match action {
                    'e' if argument.is_empty() => self.raise("code.computed"),
                    'e' => self.aside(argument),
                    'w' | 'W' => self.write(argument, &Data::Unknown),
                    _ => drop(self.read(argument)),
                }
                rest = after;
            }
        }
    }
}

/// An interpreter's own options, and the script with its arguments.
fn split_at_script<'a>(call: &'a Call, inline: &str) -> (Call, &'a [String]) {
    let mut at = 0;
    let subcommand = |word: &str| matches!(word, "run" | "watch") && call.program != "python";
    while let Some(word) =
        call.args.get(at).filter(|w| w.len() > 1 && w.starts_with('-') || subcommand(w))
    {
        let short =
            word.chars().last().filter(|_| !word.starts_with("--")).map(|c| format!("-{c}"));
        let takes_value = |option: &str| rules::get().takes_value(&call.program, option);
        let cluster = word.len() < 7 && short.is_some_and(|short| takes_value(&short));
        let next_is_value = call.args.get(at + 1).is_some_and(|next| !next.starts_with("-e"));
        at += 1 + usize::from((takes_value(word) || cluster) && next_is_value);
        if inline == "-c" && (word.starts_with("-m") || word == "-c") {
            break;
        }
    }
    let (own, rest) = call.args.split_at(at.min(call.args.len()));
    (Call::new(&call.path, own), rest)
}

/// The next sed command or flag that runs, writes or reads something: its letter, its argument,
/// and the script after it.
fn sed_action(mut script: &str) -> Option<(char, &str, &str)> {
    fn past(text: &str, delimiter: char) -> &str {
        text.get(quoted_length(text, delimiter) - 1..).unwrap_or("")
    }
    loop {
        let c = script.chars().next()?;
        let after = &script[c.len_utf8()..];
        let line = || after.split_once('\n').unwrap_or((after, ""));
        script = match c {
            'e' | 'w' | 'W' | 'r' | 'R' => return Some((c, line().0.trim(), line().1)),
            '/' => past(script, '/').get(1..)?,
            's' | 'y' => {
                let delimiter = after.chars().next().filter(char::is_ascii)?;
                let replacement = Some(past(after, delimiter)).filter(|text| !text.is_empty())?;
                past(replacement, delimiter).get(1..)?.trim_start_matches(['g', 'i', 'I', 'p'])
            }
            'a' | 'i' | 'c' if after.starts_with("\\\n") => return None,
            'a' | 'i' | 'c' | '#' => line().1,
            ':' | 'b' | 't' | 'T' => after.split_once([';', '\n'])?.1,
            _ => after,
        };
    }
}

const STATEMENT_OPTIONS: &str = "-c --command -e --execute --eval -q -Q --query -cmd --sql";

impl Line<'_> {
    pub fn check_database(&mut self, call: &Call, input: &Data) {
        if !call.is("database-clients") {
            return;
        }
        let embedded = call.is("embedded-databases");
        let mut statements: Vec<&str> = call.values(STATEMENT_OPTIONS).collect();
        let spoken = call.positional.iter().enumerate().filter(|(index, operand)| {
            !operand.may_be_value && embedded && *index > 0 || operand.text.contains([' ', '('])
        });
        statements.extend(spoken.map(|(_, operand)| operand.text.as_str()));
        let mut files: Vec<&str> = call.values("-f --file -i").collect();
        files.extend(call.operands().filter(|word| word.ends_with(".js")));
        match input {
            Data::Nothing => {}
            Data::Text(text) => statements.push(text),
            Data::File(path) => files.push(path),
            _ => self.raise("database.unread"),
        }
        if files.iter().any(|file| !(embedded && listed("schema-files", file))) {
            self.raise("database.unread");
        }
        let production = self.production || call.args.iter().any(|w| listed("production", w));
        for text in statements {
            if is_computed(text.trim_start().get(..1).unwrap_or("")) {
                self.raise("database.unread");
            }
            self.statements(text, production);
        }
    }

    /// Judges SQL, or the JavaScript of a MongoDB shell.
    pub fn statements(&mut self, text: &str, production: bool) {
        let bare = expression("sql-quoted").replace_all(text.as_bytes(), b" q ");
        let bare = String::from_utf8_lossy(&bare);
        if found("sql-destroys", &bare) || production && found("sql-adds", &bare) {
            self.raise("database.change");
        }
        if found("sql-escapes", &bare) {
            self.raise("database.unread");
        }
        if found("sql-secrets", &bare) {
            self.raise("credential.store");
        }
    }
}
