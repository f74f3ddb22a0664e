//! Tells the steps of a command that check code without running it: lint, format and types.
//!
//! Such a step runs as a check of its own. An old complaint of a linter then keeps no test from
//! running, and no linter sees a probe or a mutant.

use super::all;
use crate::util::text::{self, words::listed};

/// Scripts and targets of these names are checks, even if the tests do not call them.
pub(super) const CHECK_NAMES: &str = "lint typecheck type-check types check-types check:types test:types \
    mypy vet clippy stylecheck fmt-check fmt:check format-check format:check check-fmt check-format check:format";
/// What a step of a `package.json` needs before it, to run outside its script.
pub const WITH_PACKAGES: &str = "export PATH=\"$PWD/node_modules/.bin:$PATH\"; ";
const LAUNCHERS: &str =
    "npm pnpm yarn bun npx run run-script exec make $(MAKE) cargo go bundle uv poetry -m";
/// A script with one of these in its name is a check, unless it has one of the next too.
const CHECK_WORDS: &str = "lint typecheck type types tsc";
const OTHER_WORDS: &str = "fix watch dev staged commit build gen generate emit copy clean";

/// The steps of `a && b`, if taking the line apart cannot change what they mean.
pub fn split(line: &str) -> Option<Vec<&str>> {
    let steps = Vec::from_iter(line.split("&&").map(str::trim));
    let stands_alone = |step: &&str| {
        let words = shlex::split(step)
            .filter(|_| !step.contains(['(', ';', '`', '\n']) && !step.contains("||"));
        words.is_some_and(|words| {
            words.first().is_some_and(|it| !listed("cd export source . set pushd", it))
        })
    };
    steps.iter().all(stands_alone).then_some(steps)
}

/// The program, script or target that a step runs.
pub(super) fn name_of(step: &str) -> Option<&str> {
    let words = step.split_whitespace().filter(|word| !word.contains('=')).map(text::base_name);
    let mut words = words.filter(|word| !listed(LAUNCHERS, word) && !word.starts_with("python"));
    words.find(|word| !word.starts_with('-') && !word.starts_with("npm@"))
}

/// Whether the step names a program that runs tests.
pub fn runs_tests(step: &str) -> bool {
    let runners = &all().commands.runners;
    let words = Vec::from_iter(step.split_whitespace().map(text::base_name));
    // A runner that is also a launcher, as `cargo` is, runs tests only when it is told to.
    let is_told = words.iter().any(|word| listed("test t nextest", word));
    words.iter().any(|word| runners.contains(word) && (is_told || !listed(LAUNCHERS, word)))
}

pub fn is_check(step: &str) -> bool {
    let (linters, name) = (&all().commands.linters, name_of(step).unwrap_or_default());
    let is_named = is_check_name(name)
        || !name.starts_with("test")
            && name
                .split([':', '-', '_', '@', '.'])
                .chain([name])
                .any(|part| linters.contains(part))
        || step.split_whitespace().any(|word| word.starts_with('-') && linters.contains(word));
    is_named && !runs_tests(step)
}

pub(super) fn is_check_name(name: &str) -> bool {
    let has = |words: &str| name.split([':', '-', '_']).any(|part| listed(words, part));
    listed(CHECK_NAMES, name) || has(CHECK_WORDS) && !has(OTHER_WORDS) && name.contains([':', '-'])
}

/// Whether the step does not watch for changes. One that rewrites files does so only in its own copy.
pub(super) fn ends(step: &str) -> bool {
    !step.split_whitespace().any(|word| listed("-w --watch", word))
}

/// Takes the checks out of the front of a command such as `ruff check && pytest`. Returns them by
/// name, and the rest.
pub fn take_leading_checks(line: &str) -> Option<(Vec<(String, String)>, String)> {
    let steps = split(line)?;
    let count = steps.iter().take_while(|step| is_check(step) && ends(step)).count();
    let named = |step: &&str| (name_of(step).unwrap_or("lint").to_owned(), (*step).to_owned());
    (1..steps.len())
        .contains(&count)
        .then(|| (steps[..count].iter().map(named).collect(), steps[count..].join(" && ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_is_told_from_tests_and_from_a_build() {
        let checks = "ruff check .|.venv/bin/python -m mypy src|cargo clippy -- -D warnings|go vet ./...|\
                      pnpm lint:css|npx tsc --noEmit|npm run -s typecheck|make check-format|./lint.sh";
        let others = "pytest tests/lint|cargo test fmt|tsc -p .|npm run test:format|make build|go test ./format";
        checks.split('|').for_each(|step| assert!(is_check(step), "{step}"));
        others.split('|').for_each(|step| assert!(!is_check(step), "{step}"));
    }
}
