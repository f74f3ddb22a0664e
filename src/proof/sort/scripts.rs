//! The files that a check's command runs or is configured by. They are harness, whatever their names.

use std::collections::BTreeSet;

use serde_json::Value;

use super::lex::Lang;
use super::names::{MAKEFILES, listed, split};
use crate::proof::Files;

const INTERPRETERS: &str = "sh bash zsh dash source node tsx ts-node bun deno perl ruby php";
/// After these, an interpreter reads the files that follow as input.
const NO_SCRIPT: &str = "-m -c -e --test --check";
const SETTINGS_FLAGS: &str = "--require -r --import --loader --config --config-file --rcfile \
    --file --setupFiles --setupFilesAfterEnv --globalSetup --reporter --test-reporter";
/// Bounds the scripts and targets that are followed, which may call each other.
const MOST_CALLS: usize = 256;

/// The paths that `command` runs, directly or through `package.json` and a Makefile of the base.
pub fn run_by(command: &str, dir: &str, base: &dyn Files) -> BTreeSet<String> {
    let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
    let mut pending = vec![(command.to_owned(), dir.to_owned())];
    for _ in 0..MOST_CALLS {
        let Some((line, mut dir)) = pending.pop() else { break };
        if !seen.insert((line.clone(), dir.clone())) {
            continue;
        }
        let line = line.replace("2>&1", "").replace("&&", ";").replace("||", ";");
        for step in line.split([';', '\n']) {
            let step = step.trim_matches([' ', '\t', '(', ')', '@', '-']);
            let words = shlex::split(step).unwrap_or_default();
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            if let ["cd", to] = words[..] {
                dir = join(&dir, to);
            }
            // A program whose output goes on to something else is what is being tested.
            let script = script(&words).filter(|_| !step.contains(['|', '>']));
            let named = script.into_iter().chain(settings(&words));
            let paths = named.map(|word| join(&dir, word));
            found.extend(paths.filter(|path| !listed("src lib", top_folder(path))));
            let called = package_scripts(&words, &dir, base).into_iter();
            pending.extend(called.chain(recipe(&words, &dir, base)).map(|it| (it, dir.clone())));
        }
    }
    found
}

fn top_folder(path: &str) -> &str {
    path.split_once('/').map_or("", |(top, _)| top)
}

fn script<'a>(words: &[&'a str]) -> Option<&'a str> {
    let interprets = |word: &&str| {
        let name = split(word).1;
        listed(INTERPRETERS, name)
            || name.starts_with("python")
            || listed("$(PYTHON) $(NODE) $(SHELL)", name)
    };
    let Some(at) = words.iter().position(interprets) else {
        return words
            .iter()
            .copied()
            .find(|word| !word.contains('='))
            .filter(|it| it.contains('/'));
    };
    let rest = words[at..].windows(2).take_while(|pair| !listed(NO_SCRIPT, pair[1]));
    let mut operands = rest.filter(|pair| !listed(SETTINGS_FLAGS, pair[0])).map(|pair| pair[1]);
    operands.find(|word| !word.starts_with('-'))
}

fn settings<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let apart = words.windows(2).map(|pair| (pair[0], pair[1]));
    let flags = apart.chain(words.iter().filter_map(|word| word.split_once('=')));
    // Compilers take source after `-c`.
    let configures = |(flag, value): &(&str, &str)| {
        listed(SETTINGS_FLAGS, flag)
            || *flag == "-c" && (Lang::of(value).is_none() || value.contains("conf"))
    };
    flags.filter(configures).map(|(_, value)| value).collect()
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

/// The commands of the named targets, with a call to make for their prerequisites.
fn recipe(words: &[&str], dir: &str, base: &dyn Files) -> Option<String> {
    let targets = words.split_first().filter(|(it, _)| listed("make gmake $(MAKE)", it))?.1;
    let makefile = MAKEFILES.iter().find_map(|name| base.read(&join(dir, name)))?;
    let (mut wanted, mut steps) = (false, String::new());
    for line in String::from_utf8_lossy(&makefile).replace("\\\n", " ").lines() {
        if let Some(command) = line.strip_prefix('\t') {
            steps.extend([command, "\n"].into_iter().filter(|_| wanted));
        } else if let Some((made, needed)) = line.split_once(':') {
            wanted = made.split_whitespace().any(|target| targets.contains(&target));
            steps.extend(["make ", needed, "\n"].into_iter().filter(|_| wanted));
        }
    }
    Some(steps)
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
        let base = BTreeMap::from([("web/package.json", scripts), ("Makefile", makefile)]);
        for (command, expected) in [
            ("A=1 ./tools/all.sh 2>&1", "tools/all.sh"),
            ("bash -eu tools/all.sh input.txt", "tools/all.sh"),
            ("node --require ./boot.js go.js", "boot.js go.js"),
            ("pytest -c other.ini calc.py", "other.ini"),
            ("cd web && npm test", "web/run.js"),
            ("make test", "go.py lint.sh"),
            ("python3 -m doctest calc.py", ""),
            ("python3 calc.py | diff - want.txt", ""),
            ("cc -c calc.c && sh src/greet.sh", ""),
        ] {
            let found: Vec<String> = run_by(command, "", &base).into_iter().collect();
            assert_eq!(found.join(" "), expected, "{command}");
        }
    }
}
