//! Looks through programs that run another command, such as `env` and `xargs`, to that command.

use super::call::{Call, base_name};
use super::files;
use super::line::{Data, Line, UNKNOWN};
use super::rules::{self, Wrapper, listed};

/// A wrapper's arguments, sorted.
struct Unwrapped<'a> {
    scripts: Vec<&'a str>,
    assignments: Vec<&'a str>,
    command: &'a [String],
}

impl Wrapper {
    /// What follows this wrapper's starting words, if the call has them.
    fn arguments<'a>(&self, call: &'a Call) -> Option<&'a [String]> {
        self.starts.iter().find_map(|start| {
            let mut words = start.split(' ');
            words.next().filter(|program| *program == call.program)?;
            let (mut operands, mut rest) = (call.positional.iter(), call.args.as_slice());
            for word in words {
                let operand =
                    operands.find(|operand| operand.text == word || !operand.may_be_value);
                operand.filter(|operand| operand.text == word)?;
                rest = rest.get(rest.iter().position(|arg| arg == word)? + 1..)?;
            }
            Some(rest)
        })
    }

    fn sort<'a>(&self, mut rest: &'a [String]) -> Unwrapped<'a> {
        let (mut scripts, mut assignments, mut skip) = (Vec::new(), Vec::new(), self.skip);
        while let Some((word, mut after)) = rest.split_first() {
            if word.starts_with('-') {
                let (name, mut value) =
                    word.split_once('=').map_or((word.as_str(), None), |(n, v)| (n, Some(v)));
                // In a cluster such as `-ic`, only the last letter can take the next word.
                let last = name.chars().last().filter(|_| !name.starts_with("--"));
                let short = last.map(|letter| format!("-{letter}")).unwrap_or_default();
                let attached = |option: &str| name.len() > 2 && name.get(..2) == Some(option);
                let among = |options: &str| {
                    options.split_whitespace().any(|option| option == name || option == short)
                };
                if value.is_none()
                    && !self.options.split_whitespace().any(attached)
                    && (among(&self.options) || among(&self.scripts))
                    && let Some((next, beyond)) = after.split_first()
                {
                    (value, after) = (Some(next.as_str()), beyond);
                }
                scripts.extend(value.filter(|_| among(&self.scripts)));
            } else if word.split_once('=').is_some_and(|(name, _)| !name.contains([' ', '/'])) {
                assignments.push(word.as_str());
            } else if skip > 0 {
                skip -= 1;
            } else {
                break;
            }
            rest = after;
        }
        Unwrapped { scripts, assignments, command: rest }
    }
}

impl Line<'_> {
    /// Judges the command inside a wrapper. `None` if the call is to be judged as it stands.
    pub fn unwrap_command(&mut self, call: &Call, input: &Data) -> Option<Data> {
        match call.program.as_str() {
            "command" if call.has("-v -V") && call.args.first()?.starts_with('-') => return None,
            "eval" => return Some(self.script(&call.args.join(" "), input)),
            "find" | "gfind" => return Some(self.find(call)),
            "fd" | "fdfind" => self.fd(call),
            "trap" => self.aside(call.operands().next()?),
            "alias" => call.args.iter().for_each(|word| self.aside(value_of(word))),
            "yarn" | "pnpm" | "bun" => self.package_binary(call, input),
            "git" => self.git_settings(call),
            "source" | "." => {
                let (file, args) = call.args.split_first()?;
                self.run_file(file, args, true);
                return Some(Data::Nothing);
            }
            _ if call.is("shells") => return Some(self.subshell(|line| line.shell(call, input))),
            _ => {}
        }
        for flag in &call.flags {
            let name = flag.split('=').next().unwrap_or("");
            if listed("command-options", &format!("{}:{name}", call.program)) {
                self.aside(value_of(flag));
            }
        }
        let mut wrappers = rules::get().wrappers.iter();
        let (wrapper, rest) = wrappers.find_map(|w| Some((w, w.arguments(call)?)))?;
        let inner = wrapper.sort(rest);
        if inner.command.is_empty() && inner.scripts.is_empty() {
            return None;
        }
        let own = Call::new(&call.path, &call.args[..call.args.len() - inner.command.len()]);
        self.apply_rules(&own);
        self.check_reads(&own);
        Some(self.subshell(|line| line.wrapped(wrapper, &own, &inner, input)))
    }

    fn wrapped(&mut self, wrapper: &Wrapper, own: &Call, inner: &Unwrapped, input: &Data) -> Data {
        if wrapper.remote {
            self.check_network(own, input);
            self.folder = "/remote".into();
        } else if let Some(folder) = own.values("-C --chdir").next() {
            self.folder = self.resolve(folder);
        }
        inner.assignments.iter().for_each(|assignment| self.assign(assignment));
        inner.scripts.iter().for_each(|script| self.aside(script));
        let output = if own.is("argument-feeders") {
            self.feed(own, inner.command, input)
        } else if let [name, args @ ..] = inner.command
            && wrapper.tasks
            && !own.has("--with")
            && !rules::get().knows(&Call::new(name, &[]).program)
        {
            self.restrict(&Call::new(name, args));
            self.run_file(name, args, false);
            Data::Unknown
        } else if wrapper.joins {
            self.script(&inner.command.join(" "), input)
        } else {
            self.command(inner.command, input)
        };
        if wrapper.remote && output == Data::Environment {
            self.raise("credential.variable");
        }
        output
    }

    /// Judges a script that a program is given to run.
    pub fn aside(&mut self, script: &str) {
        if script != "-" {
            self.output_of(script, &Data::Unknown);
        }
    }

    /// `xargs` and `parallel` add their input to the command's words.
    fn feed(&mut self, own: &Call, command: &[String], input: &Data) -> Data {
        let mut halves = command.splitn(2, |word| word.starts_with(":::"));
        let mut words = halves.next().unwrap_or_default().to_vec();
        let items = match (halves.next(), input) {
            (Some(items), _) => items.join(" "),
            (None, Data::Nothing) => UNKNOWN.into(),
            (None, input) => input.text(),
        };
        let marker = own.values("-I -J").next().filter(|m| !m.is_empty()).unwrap_or("{}");
        let uses: usize = words.iter().map(|word| word.matches(marker).count()).sum();
        if uses == 0 {
            words.extend(items.split_whitespace().map(String::from));
        } else if self.afford(uses.saturating_mul(items.len())) {
            words.iter_mut().for_each(|word| *word = word.replace(marker, &items));
        }
        match own.program.as_str() {
            "parallel" => self.script(&words.join(" "), &Data::Nothing),
            _ => self.command(&words, &Data::Nothing),
        }
    }

    fn shell(&mut self, call: &Call, input: &Data) -> Data {
        let mut rest = call.args.as_slice();
        while let [option, after @ ..] = rest
            && option.starts_with(['-', '+'])
        {
            let takes_value = option.ends_with(['o', 'O']) || option.ends_with("file");
            rest = after.get(usize::from(takes_value)..).unwrap_or_default();
        }
        let own = Call::new(&call.path, &call.args[..call.args.len() - rest.len()]);
        match rest.split_first() {
            _ if own.has("-n") => self.raise("shell.help"),
            Some((script, args)) if own.has("-c --command") => {
                self.variables.extend(args.first().map(|name| ("0".into(), name.clone())));
                self.bind_arguments(args.get(1..).unwrap_or_default());
                return self.script(script, input);
            }
            Some((file, args)) if !own.has("-s") && file != "/dev/stdin" => {
                self.run_file(file, args, true);
            }
            _ => match input {
                Data::Text(script) => return self.script(script, &Data::Nothing),
                Data::File(file) => self.run_file(file, &[], true),
                Data::Download => self.raise("network.run-download"),
                _ => self.raise("shell.computed"),
            },
        }
        Data::Unknown
    }

    fn find(&mut self, call: &Call) -> Data {
        self.apply_rules(call);
        let args = call.args.iter().skip_while(|word| matches!(word.as_str(), "-L" | "-H" | "-P"));
        let mut roots: Vec<&str> =
            args.take_while(|word| !word.starts_with(['-', '(', '!'])).map(|w| &**w).collect();
        roots.sort_by_key(|root| files::in_project(&self.resolve(root)));
        let root = roots.first().copied().unwrap_or(".");
        let names: Vec<&str> = call.values("-name -iname").collect();
        // A negated test says nothing about the names that are found.
        let negated = call.args.iter().any(|word| word == "!" || word == "-not");
        let found: Vec<String> = match names.is_empty() || negated {
            true => vec![format!("{root}/{UNKNOWN}")],
            false => names.iter().map(|name| format!("{root}/{name}")).collect(),
        };
        if !files::in_project(&self.resolve(root)) && found.iter().any(|f| files::is_secret(f)) {
            self.raise("credential.file");
        }
        let mut rest = call.args.iter();
        while let Some(action) = rest.next() {
            match action.as_str() {
                "-delete" if call.args.len() == 2 => self.delete(root, true),
                "-delete" => found.iter().for_each(|path| self.delete(path, false)),
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    rest.next().into_iter().for_each(|path| self.write(path, &Data::Unknown));
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let words = rest.by_ref().take_while(|word| *word != ";" && *word != "+");
                    self.for_each_found(&words.cloned().collect::<Vec<_>>(), &found);
                }
                _ => {}
            }
            if !self.afford(found.len()) {
                break;
            }
        }
        match found.as_slice() {
            [only] if !only.contains(UNKNOWN) => Data::Text(only.clone()),
            _ => Data::Names(root.into()),
        }
    }

    fn fd(&mut self, call: &Call) {
        let starts = |word: &String| matches!(&**word, "-x" | "-X" | "--exec" | "--exec-batch");
        let Some(at) = call.args.iter().position(starts) else { return };
        let own = Call::new(&call.path, &call.args[..at]);
        let root = own.operands().nth(1).unwrap_or(".");
        let words = [&call.args[at + 1..], &["{}".into()]].concat();
        self.for_each_found(&words, &[format!("{root}/{UNKNOWN}")]);
    }

    fn for_each_found(&mut self, template: &[String], found: &[String]) {
        let uses: usize = template.iter().map(|word| word.matches("{}").count()).sum();
        for path in found {
            if self.afford(uses.saturating_mul(path.len()) + template.len()) {
                let words: Vec<_> = template.iter().map(|word| word.replace("{}", path)).collect();
                self.subshell(|line| line.command(&words, &Data::Nothing));
            }
        }
    }

    /// `yarn rimraf src` runs an installed program when no script has that name.
    fn package_binary(&mut self, call: &Call, input: &Data) {
        let Some(name) = call.operands().find(|word| *word != "run") else { return };
        if rules::get().knows(name) && !listed("manager-subcommands", name) {
            let words: Vec<_> =
                call.args.iter().skip_while(|word| *word != name).cloned().collect();
            self.subshell(|line| line.command(&words, input));
        }
    }

    /// `git -c core.pager=COMMAND` runs a command.
    fn git_settings(&mut self, call: &Call) {
        for (key, value) in call.values("-c").filter_map(|setting| setting.split_once('=')) {
            match value.strip_prefix('!') {
                Some(script) => self.aside(script),
                None if listed("git-command-settings", key) => self.aside(value),
                None if key.starts_with("alias.") => self.aside(&format!("git {value}")),
                None => {}
            }
        }
        let mut operands = call.operands();
        if operands.next() == Some("clone") {
            self.unpacked_download |=
                operands.any(|url| base_name(url) != url && url.contains(':'));
        }
    }
}

fn value_of(pair: &str) -> &str {
    pair.split_once('=').map_or("", |(_, value)| value)
}
