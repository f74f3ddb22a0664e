//! Finds the files that a check's command runs or is configured by, which are harness whatever
//! their names. It splits the command into steps, and follows scripts such as `npm test` and `make`.

use std::collections::BTreeSet;

use super::names::{listed, split};
use crate::change::Files;
use crate::ecosystem::{self, all};
use crate::language::Language;
use crate::util::pattern::{Pattern, pattern, replace};
use crate::util::text::joined_path as join;

const SHELLS: &str = "sh bash zsh dash";
/// After these, an interpreter reads the files that follow as input.
const NO_SCRIPT: &str = "-m -c -e --test --check";
/// Bounds the lines of scripts and recipes that are followed, which may call each other.
const MOST_CALLS: usize = 1024;

/// A subshell's bracket, or a command up to the next `;`.
static STEP: Pattern = pattern!(r#"[()]|(?:'[^'\n]*'|"[^"\n]*"|\$\([^)\n]*\)|[^;()\n])+"#);
/// A pipeline, up to the next `&&`, `||`, `;` or bracket. A `||` matches by itself, so that its second
/// half is not taken for a pipe.
static PART: Pattern =
    pattern!(r#"\|\||(?:'[^'\n]*'|"[^"\n]*"|\$\([^)\n]*\)|[<>]&|\|[^|]|[^;()&|\n])+"#);
static FLOW: Pattern =
    pattern!(r"(?m)(?:^|;)[ \t]*(?:if|for|while|until|case|function) |\(\) *\{|<<");
/// Words of the shell's own, which check nothing.
const IDLE: &str =
    "export unset echo printf exit true : fi done esac } for while case mkdir rm cp trap";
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
            let modules = flags(&words).filter(|(flag, _)| *flag == "-m");
            let modules = modules.map(|(_, name)| join(&dir, &(name.replace('.', "/") + ".py")));
            let is_of_tests =
                |path: &String| !ecosystem::gate::runs_tests(step) && base.read(path).is_some();
            let paths =
                paths.chain(modules.filter(is_of_tests).filter(|_| !step.contains(['|', '>'])));
            found.extend(paths.filter(|path| !listed("src lib", top_folder(path))));

            pending.extend(shell_line(&words).map(|line| (line.to_owned(), dir.clone())));
            let elsewhere =
                flags(&words).find(|(flag, _)| all().commands.folder_flags.contains(flag));
            let there = join(&dir, elsewhere.map_or("", |(_, folder)| folder));
            let called =
                ecosystem::scripts(launched(&words), &|name| base.read(&join(&there, name)));
            pending.extend(called.into_iter().map(|line| (line, there.clone())));
        }
    }
    found
}

/// One program that a command runs.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub line: String,
    pub dir: String,
    /// Whether it runs only if the step before it has succeeded.
    pub is_guarded: bool,
    /// Whether its script has branches, loops or functions, so that it may not be meant to run.
    pub is_conditional: bool,
}

/// The programs that `command` runs, in order, through the scripts and recipes of the base.
pub fn steps(command: &str, dir: &str, base: &dyn Files) -> Vec<Step> {
    let (mut found, mut calls) = (Vec::new(), 0);
    let mut pending =
        vec![Step { line: command.to_owned(), dir: dir.to_owned(), ..Step::default() }];
    while let Some(step) = pending.pop() {
        let inner = steps_within(&step, base).filter(|_| calls < MOST_CALLS);
        calls += 1;
        match inner {
            Some(inner) => pending.extend(inner.into_iter().rev()),
            None => found.push(step),
        }
    }
    found
}

/// `None` if the step is one program that is no script of the base's.
fn steps_within(outer: &Step, base: &dyn Files) -> Option<Vec<Step>> {
    let (mut dir, mut parts, mut stops) = (outer.dir.clone(), Vec::new(), false);
    let (line, mut end) = (outer.line.replace("\\\n", " "), 0);
    let is_conditional = outer.is_conditional || FLOW.is_match(&line);
    for part in PART.find_iter(&line).filter(|part| part.as_str() != "||") {
        let (between, text) =
            (&line[end..part.start()], part.as_str().trim_matches([' ', '\t', '@']));
        end = part.end();
        let words = shlex::split(text).unwrap_or_default();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match launched(&words) {
            ["cd", to] => dir = join(&dir, to),
            ["set", flags, ..] => stops |= flags.starts_with('-') && flags.contains('e'),
            [program, ..] if !listed(IDLE, program) => {
                let follows = between.contains("&&") || stops && !between.contains("||");
                let is_guarded = if parts.is_empty() { outer.is_guarded } else { follows };
                parts.push(Step {
                    line: text.to_owned(),
                    dir: dir.clone(),
                    is_guarded,
                    is_conditional,
                });
            }
            _ => {}
        }
    }
    if parts.len() != 1 || parts[0] != *outer {
        return Some(parts);
    }
    let words = shlex::split(&outer.line)?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let read = |name: &str| base.read(&join(&dir, name));
    let file = script(&words).and_then(|name| Some((name, String::from_utf8(read(name)?).ok()?)));
    let is_shell = |(name, text): &(&str, String)| {
        name.ends_with(".sh")
            || text.lines().next().is_some_and(|it| it.starts_with("#!") && it.contains("sh"))
    };
    let mut called = ecosystem::scripts(launched(&words), &read);
    called.extend(
        shell_line(&words).map(str::to_owned).or(file.filter(is_shell).map(|(_, text)| text)),
    );
    let step = |(index, line)| Step {
        line,
        dir: dir.clone(),
        is_guarded: index > 0 || outer.is_guarded,
        is_conditional,
    };
    (!called.is_empty()).then(|| called.into_iter().enumerate().map(step).collect())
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
    let launches = |word: &&&str| is_option(word) || all().commands.launchers.contains(word);
    &words[words.iter().take_while(launches).count()..]
}

/// The `LINE` of `sh -c LINE`.
fn shell_line<'a>(words: &[&'a str]) -> Option<&'a str> {
    let (_, rest) =
        launched(words).split_first().filter(|(program, _)| listed(SHELLS, split(program).1))?;
    flags(rest).find(|(flag, _)| flag.starts_with('-') && flag.ends_with('c')).map(|(_, line)| line)
}

fn script<'a>(words: &[&'a str]) -> Option<&'a str> {
    let interprets = |word: &&str| all().commands.interpreters.contains(split(word).1);
    let Some(at) = words.iter().position(interprets) else {
        return launched(words)
            .first()
            .copied()
            .filter(|program| program.contains('/') || Language::of(program).is_some());
    };
    let rest = words[at..].windows(2).take_while(|pair| !listed(NO_SCRIPT, pair[1]));
    let mut operands =
        rest.filter(|pair| !all().commands.settings_flags.contains(pair[0])).map(|pair| pair[1]);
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
        all().commands.settings_flags.contains(flag)
            || *flag == "-c"
                && shell_line(words).is_none()
                && (Language::of(value).is_none() || value.contains("conf"))
    };
    flags(words).filter(configures).map(|(_, value)| value).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_command_is_taken_apart_into_its_steps() {
        let base = BTreeMap::from([
            ("web/package.json", r#"{"scripts": {"pretest": "tsc", "test": "jest 2>&1 | cat"}}"#),
            ("Makefile", "test: lint\n\t@./all.sh\nlint:\n\truff check\n"),
            ("all.sh", "#!/bin/sh\n# Runs all.\nprove t\nset -e\nbats t\n"),
        ]);
        for (command, expected) in [
            ("pytest -k 'a && b'", "pytest -k 'a && b'"),
            ("export A=1; a && b; c || d", "a, && b, c, d"),
            ("cd web && npm test", "tsc, && jest 2>&1 | cat"),
            ("make test", "ruff check, && prove t, && bats t"),
        ] {
            let show =
                |step: Step| format!("{}{}", if step.is_guarded { "&& " } else { "" }, step.line);
            let found = Vec::from_iter(steps(command, "", &base).into_iter().map(show));
            assert_eq!(found.join(", "), expected, "{command}");
        }
    }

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
