//! The files that a check's command runs or is configured by. They are harness, whatever their names.

use std::collections::BTreeSet;

use serde_json::Value;

use super::names::{MAKEFILES, listed, split};
use crate::change::Files;
use crate::language::Language;
use crate::util::pattern::{Pattern, pattern, replace};

const SHELLS: &str = "sh bash zsh dash";
const INTERPRETERS: &str =
    "source node tsx ts-node bun deno perl ruby php $(PYTHON) $(NODE) $(SHELL)";
/// Words that may stand before the program that a step runs.
const LAUNCHERS: &str = ". ! { if then else do exec env time timeout nice nohup xvfb-run cross-env \
    npx uv poetry pipenv pdm hatch bundle coverage run";
/// After these, an interpreter reads the files that follow as input.
const NO_SCRIPT: &str = "-m -c -e --test --check";
const SETTINGS_FLAGS: &str = "--require -r --import --loader --config --config-file --rcfile \
    --file --setupFiles --setupFilesAfterEnv --globalSetup --reporter --test-reporter";
/// How make and the package managers are sent to another folder.
const FOLDER_FLAGS: &str = "-C --directory --prefix --cwd --dir";
/// Bounds the lines of scripts and recipes that are followed, which may call each other.
const MOST_CALLS: usize = 1024;

/// A subshell's bracket, or a command up to the next `;`.
static STEP: Pattern = pattern!(r#"[()]|(?:'[^'\n]*'|"[^"\n]*"|\$\([^)\n]*\)|[^;()\n])+"#);
/// Output that is only merged, dropped or logged.
static UNREAD: Pattern = pattern!(r#"2>&1|[12&]?> */dev/null|\| *tee [^;&|()'"\n]*"#);

/// The paths that `command` runs, directly or through `package.json` and a Makefile of the base.
pub fn run_by(command: &str, dir: &str, base: &dyn Files) -> BTreeSet<String> {
    let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
    let mut pending = vec![(command.to_owned(), dir.to_owned())];
    for _ in 0..MOST_CALLS {
        let Some((line, mut dir)) = pending.pop() else { break };
        if !seen.insert((line.clone(), dir.clone())) {
            continue;
        }
        let line = replace(&UNREAD, &line, "").replace("&&", ";").replace("||", ";");
        let mut outer = Vec::new();
        for step in STEP.find_iter(&line) {
            let step = step.as_str().trim_matches([' ', '\t', '@', '-']);
            let words = shlex::split(step).unwrap_or_default();
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            match words[..] {
                ["("] => outer.push(dir.clone()),
                [")"] => dir = outer.pop().unwrap_or(dir),
                ["cd", to] => dir = join(&dir, to),
                _ => {}
            }
            // A program whose output goes on to something else is what is being tested.
            let script = script(&words).filter(|_| !step.contains(['|', '>']));
            let named = script.into_iter().chain(settings(&words));
            let paths = named.map(|word| join(&dir, word));
            found.extend(paths.filter(|path| !listed("src lib", top_folder(path))));

            pending.extend(shell_line(&words).map(|line| (line.to_owned(), dir.clone())));
            let elsewhere = flags(&words).find(|(flag, _)| listed(FOLDER_FLAGS, flag));
            let there = join(&dir, elsewhere.map_or("", |(_, folder)| folder));
            let called = [package_scripts(&words, &there, base), recipes(&words, &there, base)];
            pending.extend(called.into_iter().flatten().map(|line| (line, there.clone())));
        }
    }
    found
}

fn top_folder(path: &str) -> &str {
    path.split_once('/').map_or("", |(top, _)| top)
}

/// A flag, a variable or an amount.
fn is_option(word: &str) -> bool {
    word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
}

/// `words` from the program on, without the variables and launchers before it.
fn launched<'w, 'a>(words: &'w [&'a str]) -> &'w [&'a str] {
    let launches = |word: &&&str| is_option(word) || listed(LAUNCHERS, word);
    &words[words.iter().take_while(launches).count()..]
}

/// The `LINE` of `sh -c LINE`.
fn shell_line<'a>(words: &[&'a str]) -> Option<&'a str> {
    let (_, rest) = launched(words).split_first().filter(|(it, _)| listed(SHELLS, split(it).1))?;
    flags(rest).find(|(flag, _)| flag.starts_with('-') && flag.ends_with('c')).map(|(_, line)| line)
}

fn script<'a>(words: &[&'a str]) -> Option<&'a str> {
    let interprets = |word: &&str| {
        let name = split(word).1;
        listed(SHELLS, name) || listed(INTERPRETERS, name) || name.starts_with("python")
    };
    let Some(at) = words.iter().position(interprets) else {
        return launched(words)
            .first()
            .copied()
            .filter(|it| it.contains('/') || Language::of(it).is_some());
    };
    let rest = words[at..].windows(2).take_while(|pair| !listed(NO_SCRIPT, pair[1]));
    let mut operands = rest.filter(|pair| !listed(SETTINGS_FLAGS, pair[0])).map(|pair| pair[1]);
    operands.find(|word| !word.starts_with('-'))
}

/// Each word with what would be its value if it were a flag.
fn flags<'a>(words: &[&'a str]) -> impl Iterator<Item = (&'a str, &'a str)> {
    let apart = words.windows(2).map(|pair| (pair[0], pair[1]));
    apart.chain(words.iter().filter_map(|word| word.split_once('=')))
}

fn settings<'a>(words: &[&'a str]) -> Vec<&'a str> {
    // Compilers take source after `-c`.
    let configures = |(flag, value): &(&str, &str)| {
        listed(SETTINGS_FLAGS, flag)
            || *flag == "-c"
                && shell_line(words).is_none()
                && (Language::of(value).is_none() || value.contains("conf"))
    };
    flags(words).filter(configures).map(|(_, value)| value).collect()
}

fn package_scripts(words: &[&str], dir: &str, base: &dyn Files) -> Vec<String> {
    let runs = |word: &&str| listed("npm pnpm yarn bun run-s run-p npm-run-all", word);
    let Some(at) = words.iter().position(runs) else { return Vec::new() };
    let manifest = base.read(&join(dir, "package.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let names = words[at + 1..].iter().take_while(|word| **word != "--");
    let names = names.flat_map(|name| ["pre", "", "post"].map(|when| format!("{when}{name}")));
    names.filter_map(|name| Some(manifest["scripts"][name].as_str()?.to_owned())).collect()
}

/// The lines that a call of make runs for its targets, with a call for their prerequisites.
fn recipes(words: &[&str], dir: &str, base: &dyn Files) -> Vec<String> {
    let words = launched(words);
    if !words.first().is_some_and(|program| listed("make gmake $(MAKE)", program)) {
        return Vec::new();
    }
    let makefile = MAKEFILES.iter().find_map(|name| base.read(&join(dir, name)));
    let makefile = String::from_utf8_lossy(&makefile.unwrap_or_default()).replace("\\\n", " ");
    let operands = words.windows(2).filter(|pair| !listed(FOLDER_FLAGS, pair[0]));
    let mut targets: Vec<&str> = operands.map(|pair| pair[1]).collect();
    targets.retain(|word| !is_option(word));
    let (mut wanted, mut lines) = (false, Vec::new());
    for line in makefile.lines().filter(|line| !line.starts_with('#')) {
        if let Some(command) = line.strip_prefix('\t') {
            lines.extend(wanted.then(|| command.to_owned()));
        } else if let Some((made, needed)) = line.split_once(':') {
            let is_rule = !made.contains('=') && !needed.starts_with('=');
            if targets.is_empty() && is_rule && !made.starts_with('.') {
                targets.extend(made.split_whitespace().next());
            }
            wanted = made.split_whitespace().any(|target| targets.contains(&target));
            let needed = needed.split('#').next().unwrap_or_default().trim();
            lines.extend((wanted && !needed.is_empty()).then(|| format!("make {needed}")));
        }
    }
    lines
}

fn join(dir: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in dir.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn what_a_command_runs_is_told_from_what_it_reads() {
        let scripts = r#"{"scripts": {"test": "npm run unit && npm test", "unit": "node run.js"}}"#;
        let makefile = "all:\n\t./other.sh\ntest: lint\n\t@$(PYTHON) go.py\nlint:\n\t./lint.sh\n";
        let base = BTreeMap::from([
            ("web/package.json", scripts),
            ("Makefile", makefile),
            (
                "sub/Makefile",
                ".PHONY: a\nX := 1\na:\n\tcd deep && ./a.sh\n\t./b.sh\nb:\n\t./c.sh\n",
            ),
        ]);
        for (command, expected) in [
            ("A=1 ./tools/all.sh 2>&1", "tools/all.sh"),
            ("bash -eu tools/all.sh input.txt", "tools/all.sh"),
            ("node --require ./boot.js go.js", "boot.js go.js"),
            ("pytest -c other.ini calc.py", "other.ini"),
            ("cd web && npm test", "web/run.js"),
            ("make test", "go.py lint.sh"),
            ("env A=1 timeout -k 1 60s tools/all.sh", "tools/all.sh"),
            ("uv run go.py calc.py", "go.py"),
            ("sh -c 'cd tools && ./all.sh'", "tools/all.sh"),
            ("./a.sh 2>/dev/null && ./b.sh 2>&1 | tee log", "a.sh b.sh"),
            ("(cd a && ./go.sh) || failed=$?; (cd b && ./go.sh)", "a/go.sh b/go.sh"),
            ("npm --prefix web test", "web/run.js"),
            ("time make -j 4 -C sub", "sub/b.sh sub/deep/a.sh"),
            ("go run ./cmd", ""),
            ("python3 -m doctest calc.py", ""),
            ("python3 calc.py | diff - want.txt", ""),
            ("cc -c calc.c && sh src/greet.sh", ""),
        ] {
            let found: Vec<String> = run_by(command, "", &base).into_iter().collect();
            assert_eq!(found.join(" "), expected, "{command}");
        }
    }
}
