//! Installs the hooks through which a test runner reports, whatever wrapper starts it.
//!
//! Each ecosystem's `hooks` folder is written to the exchange folder. Its `bin` holds shims, which
//! go first on `PATH`, and its other files are found through variables such as `PYTHONPATH`.
//!
//! A runner that tests themselves start must add no results, so the first runner that meets a hook
//! takes all hooks out of its environment. It need not know the other ecosystems for that. The file
//! `variables` has a line for each addition: the variable, its separator and the entry, with tabs
//! between them.
//!
//! If the file `names` lists tests, the runner may leave out all others. The file `marking` is there
//! while lines are being marked. With `stop-early` too, the runner may stop once a test has failed.
//! The file `mixed` is there in a view that mixes old files with new ones, which needs no linting.
//! The file `programs` has a path that stands for these very files, under which test programs may be kept.
//!
//! If the file `go-on` is there, a runner whose tests fail writes the file `went-on` and exits with
//! 0, so that the `b` of `a && b` still runs.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use regex::Captures;

use super::runners::{Job, Purpose};
use super::{Env, ecosystems};
use crate::protocol::TestResult;
use crate::util::pattern::{Pattern, pattern, replace};
use crate::util::text::{self, words};

/// Beyond this many names, a filter saves little and strains the command line.
const MOST_FILTERS: usize = 200;

pub struct Hooks<'a> {
    pub job: &'a Job<'a>,
    /// The path of the exchange folder.
    pub exchange: &'a str,
    /// The command, which an ecosystem may rewrite.
    pub argv: Vec<String>,
    env: Env,
    /// The text of the file `variables`.
    additions: String,
}

impl<'a> Hooks<'a> {
    /// Returns the command to run, and the variables to set for it.
    pub fn install(job: &'a Job<'a>) -> io::Result<(Vec<String>, Env)> {
        let usable = job.exchange.to_str().filter(|path| !path.contains([':', '"', '\\', '\n']));
        let Some(exchange) = usable else {
            return Err(io::Error::other(format!(
                "{} cannot go on PATH: set PATCH_DESK_HOME to a path with no colon, quote or backslash",
                job.exchange.display()
            )));
        };
        let env = Env::from([("PATCH_DESK_EXCHANGE".to_owned(), exchange.to_owned())]);
        let mut hooks =
            Self { job, exchange, argv: job.argv.to_vec(), env, additions: String::new() };
        hooks.prepend_folder("PATH", "bin");
        for (ecosystem, data) in ecosystems() {
            for (path, text) in ecosystem.embedded().hooks {
                match path.strip_prefix("bin/") {
                    Some(program) if hooks.redirect(program)? => hooks.write(path, text)?,
                    Some(program) => hooks.write_shim(program, text)?,
                    None => hooks.write(&format!("{}/{path}", data.name), text)?,
                }
            }
            ecosystem.hook(&mut hooks)?;
        }
        for (name, text) in job.choices() {
            text.map(|text| hooks.write(&name, &text)).transpose()?;
        }
        job.goes_on.then(|| hooks.write("go-on", "")).transpose()?;
        job.is_mixed.then(|| hooks.write("mixed", "")).transpose()?;
        hooks.write("variables", &hooks.additions)?;
        Ok((hooks.argv, hooks.env))
    }

    /// Puts a folder of the exchange folder first in a list such as `PATH`.
    pub fn prepend_folder(&mut self, variable: &str, folder: &str) {
        let entry = format!("{}/{folder}", self.exchange);
        self.add(variable, ":", &entry, [&entry, self.given(variable)]);
    }

    /// Puts words last in a variable that holds options.
    pub fn append_option(&mut self, variable: &str, option: &str) {
        self.add(variable, " ", option, [self.given(variable), option]);
    }

    /// Sets a variable that the command does not have already.
    pub fn set_default(&mut self, variable: &str, value: &str) {
        if self.given(variable).is_empty() {
            self.env.insert(variable.to_owned(), value.to_owned());
        }
    }

    /// The variable's value without any hook.
    pub fn given(&self, variable: &str) -> &'a str {
        self.job.env.get(variable).map_or("", String::as_str)
    }

    fn add(&mut self, variable: &str, separator: &str, entry: &str, parts: [&str; 2]) {
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        self.env.insert(variable.to_owned(), parts.join(separator));
        self.additions += &format!("{variable}\t{separator}\t{entry}\n");
    }

    /// If the command names `program` by an absolute path, it gets the shim in its place. The shim
    /// finds that path in the file `real-PROGRAM`.
    fn redirect(&mut self, program: &str) -> io::Result<bool> {
        static PATH: Pattern = pattern!(r"(^|[ \t;&|(])(/[^ \t;&|()'\x22$]+)([ \t]|$)");
        let (shim, mut real) = (format!("{}/bin/{program}", self.exchange), None::<String>);
        let mut is_it = |path: &str| {
            text::base_name(path) == program && *real.get_or_insert_with(|| path.to_owned()) == path
        };
        match &mut self.argv[..] {
            [shell, flag, line] if flag == "-c" && shell.ends_with("sh") => {
                let to_shim = |found: &Captures<'_>| match is_it(&found[2]) {
                    true => format!("{}{}{}", &found[1], words::shell_word(&shim), &found[3]),
                    false => found[0].to_owned(),
                };
                *line = replace(&PATH, line, to_shim).into_owned();
            }
            [first, ..] if first.starts_with('/') && is_it(first) => *first = shim,
            _ => {}
        }
        let written = real.map(|real| self.write(&format!("real-{program}"), &(real + "\n")));
        written.transpose().map(|written| written.is_some())
    }

    /// Writes nothing for a program that is not installed, or a script would think that it is.
    pub fn write_shim(&self, program: &str, text: &str) -> io::Result<()> {
        let mut folders = self.given("PATH").split(':');
        if folders.any(|folder| Path::new(folder).join(program).is_file()) {
            self.write(&format!("bin/{program}"), text)?;
        }
        Ok(())
    }

    fn write(&self, path: &str, text: &str) -> io::Result<()> {
        let path = self.job.exchange.join(path);
        fs::create_dir_all(path.parent().unwrap_or(self.job.exchange))?;
        let mut options = OpenOptions::new();
        options.write(true).create_new(true).mode(0o755).open(path)?.write_all(text.as_bytes())
    }
}

impl<'a> Job<'a> {
    /// The files of the exchange folder that say which tests run and how, each with its text if
    /// this job has it.
    pub fn choices(&self) -> Vec<(String, Option<String>)> {
        let filters = ecosystems().map(|(ecosystem, data)| {
            let filter = (!self.only.is_empty()).then(|| ecosystem.narrow(self)).flatten();
            (format!("only.{}", data.name), filter.map(|filter| filter + "\n"))
        });
        let names = || self.only.iter().map(|test| format!("{}\n", test.name())).collect();
        let stops_early = self.purpose == Purpose::Marking { stops_early: true };
        let others = [
            ("names", (self.purpose != Purpose::Evidence).then(names)),
            ("marking", matches!(self.purpose, Purpose::Marking { .. }).then(String::new)),
            ("stop-early", stops_early.then(String::new)),
        ];
        filters.chain(others.map(|(name, text)| (name.to_owned(), text))).collect()
    }

    /// The names that select the tests of a rerun, unless a test has none or there are too many.
    pub(super) fn selectors(
        &self,
        name_of: impl Fn(&'a TestResult) -> Option<&'a str>,
    ) -> Option<Vec<&'a str>> {
        let names: BTreeSet<_> = self.only.iter().map(name_of).collect::<Option<_>>()?;
        let fits = names.len() <= MOST_FILTERS && !names.iter().any(|name| name.contains('\n'));
        fits.then(|| names.into_iter().collect())
    }

    /// The files that the ids of a rerun's tests start with, one on each line.
    pub(super) fn files_to_rerun(&self) -> Option<String> {
        let paths = self.files.paths();
        let is_file = |start: &&str| paths.binary_search(start).is_ok();
        let file = |test: &'a TestResult| {
            test.id.split("::").next().filter(is_file).or(test.file.as_deref())
        };
        Some(self.selectors(file)?.join("\n"))
    }
}
