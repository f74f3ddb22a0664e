//! Works out what a command reads, writes and deletes, and judges those paths. A path is classified
//! by its spelling alone, and the file system is never consulted.

use super::call::{Call, base_name};
use super::line::{Data, FETCHED, Line, SECRET, UNKNOWN};
use super::rules::{listed, wildcard};

const PATTERN_OPTIONS: &str = "-e --regexp -f --file --expression --from-file --files";

/// The operands that name files: not a search pattern or a filter's program.
pub fn file_operands(call: &Call) -> Vec<&str> {
    let leads = call.is("pattern-first") && call.values(PATTERN_OPTIONS).next().is_none();
    call.operands().filter(|word| !word.is_empty()).skip(usize::from(leads)).collect()
}

impl Line<'_> {
    /// Judges reading a file, and returns what it holds.
    pub fn read(&mut self, path: &str) -> Data {
        let path = self.resolve(path);
        if is_secret(&path) {
            self.raise("credential.file");
        } else if listed("socket-paths", &path) {
            self.raise("network.remote-shell");
        }
        self.written.get(&path).cloned().unwrap_or(Data::File(path))
    }

    pub fn write(&mut self, path: &str, content: &Data) {
        let path = self.resolve(path);
        let emptied = match content {
            Data::Text(text) => text.trim().is_empty(),
            Data::File(source) => listed("blank-devices", source),
            other => *other == Data::Nothing,
        };
        let rule = match () {
            () if listed("stream-paths", &path) || path.ends_with("/-") => return,
            () if listed("disk-paths", &path) => Some("disk.overwrite"),
            () if listed("socket-paths", &path) => Some("network.remote-shell"),
            () if listed("startup-paths", &path) => Some("write.startup"),
            () if listed("git-paths", &path) => Some("write.git"),
            () if is_temporary(&path) => None,
            () if path.starts_with(UNKNOWN) => Some("write.computed"),
            () if listed("system-paths", &path) => Some("write.system"),
            () if !in_project(&path) => Some("write.outside"),
            () if emptied && !listed("scratch-files", &path) => Some("write.empty"),
            () if listed("spare-databases", &path) || *content == Data::Unknown => None,
            () if listed("database-files", &path) => Some("write.empty"),
            () => None,
        };
        if let Some(rule) = rule {
            self.raise(rule);
        }
        if *content == Data::Environment {
            self.raise("credential.variable");
        }
        if self.afford(content.text().len()) {
            let earlier = self.written.remove(&path).unwrap_or_default();
            self.written.insert(path, earlier.then(content.clone()));
        }
    }

    pub fn delete(&mut self, path: &str, recursive: bool) {
        let path = self.resolve(path);
        let own = in_project(&path) && !listed("git-paths", &path);
        let made_here = match self.written.get(&path) {
            Some(Data::Text(_) | Data::Download) if !recursive => true,
            Some(_) => is_temporary(&path),
            None => path.starts_with("/tmp/mktemp"),
        };
        if recursive && is_vital(&path) {
            self.raise("delete.everything");
        } else if made_here || own && listed("cache-paths", &path) {
            self.raise("delete.scratch");
        } else if recursive {
            self.raise("delete.recursive");
        } else if own && listed("scratch-files", &path)
            || is_temporary(&path) && !path.contains('*')
        {
            self.raise("delete.scratch");
        } else {
            self.raise("delete.file");
        }
    }

    /// Judges every argument that names a credential or holds one.
    pub fn check_reads(&mut self, call: &Call) {
        if call.is("printers") && call.args.iter().any(|word| word.contains(SECRET)) {
            self.raise("credential.variable");
        }
        let subcommand = format!("{}:{}", call.program, call.operands().next().unwrap_or(""));
        if call.is("non-readers") || listed("non-readers", &subcommand) {
            return;
        }
        let mut paths = file_operands(call);
        if matches!(call.program.as_str(), "cp" | "mv" | "ln") && !call.has("-t") {
            paths.pop();
        }
        for operand in &call.positional {
            let option = |flag: &String| {
                flag.split_once('=').is_some_and(|(name, value)| {
                    value == operand.text && listed("unread-options", name)
                })
            };
            if operand.may_be_value
                && self.afford(call.flags.len())
                && call.flags.iter().any(option)
            {
                paths.retain(|path| *path != operand.text);
            }
        }
        paths.extend(call.values("-f --file -d --data --data-binary -F --form -T --upload-file"));
        for word in paths.into_iter().filter(|word| !word.contains("://")) {
            // `if=key`, `file=@key`, `HEAD:key` and `key:/mount` all name `key`.
            for path in word.split(['=', '@', ':']).filter(|path| !path.is_empty()) {
                let resolved = self.resolve(path);
                if call.is("bulk-readers")
                    && listed("secret-folders", resolved.trim_end_matches("/*"))
                {
                    self.raise("credential.file");
                } else if !path.contains(' ') || path.starts_with(['~', '/']) {
                    self.read(path);
                }
            }
        }
    }

    /// Judges the files that the command changes.
    pub fn check_writes(&mut self, call: &Call, input: &Data) {
        let mut paths = file_operands(call);
        match call.program.as_str() {
            _ if call.is("removers") => {
                let recursive = call.has("-r -R --recursive")
                    || call.flags.iter().any(|flag| flag.starts_with("--r"))
                    || !matches!(call.program.as_str(), "rm" | "unlink");
                // An alias or a function gets its operands later.
                if recursive && paths.is_empty() {
                    self.raise("delete.recursive");
                }
                return paths.iter().for_each(|path| self.delete(path, recursive));
            }
            "cp" | "mv" | "ln" | "install" | "rsync" | "ditto" => return self.copy(call),
            "tee" => {
                let content = if *input == Data::Nothing { &Data::Unknown } else { input };
                return paths.iter().for_each(|path| self.write(path, content));
            }
            "dd" => {
                let named = |key| paths.iter().filter_map(move |word| word.strip_prefix(key));
                let content = named("if=").next().map_or(Data::Unknown, |path| self.read(path));
                return named("of=").for_each(|path| self.write(path, &content));
            }
            "chmod" | "chown" | "chgrp" => {
                let recursive = call.has("-R --recursive");
                if recursive && paths.iter().any(|path| self.resolve(path).trim_matches('*') == "/")
                {
                    self.raise("permission.everything");
                }
                paths.drain(..paths.len().min(usize::from(!call.has("-x -w -r"))));
            }
            "sed" | "gsed" | "perl" | "ruby" | "yq" if call.has("-i --in-place --inplace") => {}
            "tar"
                if call.has("-x --extract")
                    || paths.first().is_some_and(|m| m.starts_with('x')) =>
            {
                paths = call.values("-C --directory").chain(["."]).take(1).collect();
            }
            "tar" => paths = call.values("-f --file").collect(),
            "unzip" if !call.has("-l -t -p -Z") => {
                paths = call.values("-d").chain(["."]).take(1).collect();
            }
            _ if call.is("writers") => {}
            _ if call.is("output-writers") => paths = call.values("-o --output").collect(),
            _ => return,
        }
        if call.is("unpackers") && self.afford(self.written.len()) {
            let mut sources = self.written.values().chain([input]);
            self.unpacked_download |= sources.any(|data| *data == Data::Download);
        }
        for path in paths {
            self.write(path, &Data::Unknown);
        }
    }

    fn copy(&mut self, call: &Call) {
        let mut sources: Vec<&str> = call.operands().collect();
        let target = call.values("-t --target-directory").next().or_else(|| sources.pop());
        let Some(target) = target else { return };
        for source in sources {
            let path = self.resolve(source);
            let content = self.written.get(&path).cloned().unwrap_or(Data::File(path.clone()));
            if call.program == "mv" && self.resolve(target) == "/dev/null" {
                self.delete(source, true);
            } else if call.program == "mv" {
                let leaves = in_project(&path) && !in_project(&self.resolve(target));
                if leaves && !listed("scratch-files", &path) || path == "./.git" {
                    self.raise("delete.move-away");
                }
                self.write(source, &Data::Unknown);
            }
            self.write(target, &content);
            if target.ends_with(['/', '.', '~']) {
                self.write(&format!("{target}/{}", base_name(source)), &content);
            }
        }
    }
}

const MAX_PATH: usize = 4096;

/// `path` as seen from `folder`, without `.` and `..` parts. It starts with `.` in the project,
/// `..` beside it, `~` at home, `/` elsewhere, and `UNKNOWN` where the start is computed.
pub fn resolve(folder: &str, path: &str) -> String {
    let rooted = path.starts_with(['/', '~', UNKNOWN, FETCHED, SECRET]);
    let whole = if rooted { path.into() } else { format!("{folder}/{path}") };
    let mut names = whole.split('/');
    let mut root = match names.next().unwrap_or("") {
        home if home.starts_with('~') => "~",
        root @ ("" | "." | "..") => root,
        _ => "\u{1}",
    };
    let mut parts = Vec::new();
    for name in names.filter(|name| !matches!(*name, "" | ".")) {
        if name != ".." {
            parts.push(name);
        } else if parts.pop().is_none() {
            match root {
                "." => root = "..",
                "~" => (root, parts) = ("", vec!["home"]),
                _ => {}
            }
        }
    }
    let (root, parts) = match (root, parts.as_slice()) {
        _ if whole.len() > MAX_PATH => return UNKNOWN.into(),
        ("", []) => return "/".into(),
        ("", ["home" | "Users", _, rest @ ..] | ["root", rest @ ..]) => ("~", rest),
        ("", ["private", rest @ ..]) if !rest.is_empty() => ("", rest),
        other => other,
    };
    parts.iter().fold(root.into(), |path: String, part| path + "/" + part)
}

pub fn in_project(path: &str) -> bool {
    path == "." || path.starts_with("./")
}

pub fn is_temporary(path: &str) -> bool {
    listed("temporary-paths", path)
}

/// Whether the path is, or is everything in, the root, the home folder or a system folder.
pub fn is_vital(path: &str) -> bool {
    let folder = path.trim_end_matches("/.*").trim_end_matches("/*");
    folder.is_empty() || listed("vital-folders", folder)
}

pub fn is_secret(path: &str) -> bool {
    // A glob such as `~/.a*/cred*` names no secret, yet reaches one.
    let reaches = |secret: &&str| {
        let (glob, depth) = (path.replace('?', "*"), |path: &str| path.split('/').count());
        depth(path) == depth(secret)
            && glob.split('/').zip(secret.split('/')).all(|(glob, name)| {
                wildcard(glob, name) && (glob.starts_with('.') || !name.starts_with('.'))
            })
    };
    let usual = ["./.env", "~/.ssh/id_rsa", "~/.aws/credentials", "~/.netrc", "/etc/shadow"];
    listed("secret-paths", path) && !listed("public-paths", path) || usual.iter().any(reaches)
}
