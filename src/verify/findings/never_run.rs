//! Finds the tests that a patch adds and that no runner ran, for whatever reason.
//!
//! Runners join and respell titles in many ways. So a test counts as run if the letters and digits
//! of its title are in the name of any result that is new, or that is from its own file and groups.

use std::collections::{HashMap, HashSet};

use aho_corasick::{AhoCorasick, Match};

use super::{Defined, Version, named};
use crate::change::classify::{ClassifiedEdit, names};
use crate::language::{Node, Part, Role, Tag};
use crate::protocol::{Finding, FindingKind, Outcome, Side, TestResult};
use crate::util::pattern::{Pattern, pattern};
use crate::util::text::words::is_whole_word;
use crate::verify::experiment::Observation;

pub fn never_run(
    edits: &[ClassifiedEdit],
    base: &Observation,
    patched: &Observation,
) -> Vec<Finding> {
    if edits.iter().all(|file| file.repro == file.edit.old) {
        return Vec::new();
    }
    let [old, new] = [Side::Old, Side::New].map(|side| Defined::new(edits, side));
    let mut known: HashMap<Vec<&str>, usize> = HashMap::new();
    old.files
        .iter()
        .flat_map(tests_in)
        .for_each(|(_, test)| *known.entry(test.titles()).or_default() += 1);
    let all = Vec::from_iter(new.files.iter().flat_map(tests_in));
    let Ok(titles) = AhoCorasick::new(all.iter().map(|(_, test)| plain(fixed_part(test.title()))))
    else {
        return Vec::new();
    };
    // For each test in the code, the results whose names hold its title.
    let mut results: Vec<Vec<&TestResult>> = vec![Vec::new(); all.len()];
    for result in &patched.report.tests {
        let name = format!("{} {}", result.id, result.name());
        let matches = Vec::from_iter(titles.find_overlapping_iter(&plain(&name)));
        // A result of `adds_zero` is none of `adds`.
        let is_part = |found: &Match, longer: &Match| {
            longer.len() > found.len()
                && longer.start() <= found.start()
                && found.end() <= longer.end()
                && name.contains(all[longer.pattern().as_usize()].1.title())
        };
        for found in
            matches.iter().filter(|it| !matches.iter().take(100).any(|other| is_part(it, other)))
        {
            let own = &mut results[found.pattern().as_usize()];
            own.extend(
                (own.len() < 1000
                    || result.file.as_deref() == Some(all[found.pattern().as_usize()].0.path))
                .then_some(result),
            );
        }
    }
    // A runner such as CTest may report whole programs, whose names hold a test's only by chance.
    let is_general = ["TAP", "JUnit", "ctest"]
        .iter()
        .any(|name| patched.report.runner.iter().any(|it| it.contains(name)));
    if is_general && 2 * results.iter().filter(|it| it.is_empty()).count() > results.len() {
        return Vec::new();
    }
    let before: HashSet<&str> = base.report.tests.iter().map(|test| &*test.id).collect();
    let mut defined: HashMap<(&str, Vec<&str>), usize> = HashMap::new();
    all.iter()
        .for_each(|(file, test)| *defined.entry((file.path, test.titles())).or_default() += 1);
    let mut findings = Vec::new();
    for (&(file, test), results) in all.iter().zip(results) {
        let later = defined.get_mut(&(file.path, test.titles())).map_or(0, |count| {
            *count -= 1;
            *count
        });
        let is_replaced = later > 0 && test.is(Tag::Replaceable);
        // Of two definitions with one name, it is the one that runs which was there before.
        let is_old = !is_replaced
            && known
                .get_mut(&test.titles())
                .filter(|count| **count > 0)
                .map(|count| *count -= 1)
                .is_some();
        let was_replaced =
            is_replaced && known.get(&test.titles()).is_some_and(|count| *count > later);
        let is_own = |result: &&&TestResult| {
            !before.contains(&*result.id)
                || result.file.as_deref().is_none_or(|it| it == file.path)
                    && test
                        .titles()
                        .iter()
                        .all(|title| plain(&result.id).contains(&plain(fixed_part(title))))
        };
        let own = Vec::from_iter(results.iter().filter(is_own));
        let why = match own.first() {
            _ if is_old || was_replaced || is_helper(file, test, is_replaced, &new.files) => {
                continue;
            }
            _ if is_replaced => "a later test of the same name replaces it".to_owned(),
            _ if own.iter().any(|result| result.outcome != Outcome::Skipped) => continue,
            Some(_) => "it is skipped here".to_owned(),
            None => format!("`{}` does not get to it", patched.experiment.command.line),
        };
        let message =
            format!("The patch adds the test {}, which never runs: {why}.", named(test.title()));
        findings.push(Finding::new(FindingKind::TestNeverRuns, message).at(
            file.path,
            Side::New,
            test.title_line(),
        ));
    }
    findings
}

/// The tests whose titles are written out, so that they can be found among the results.
fn tests_in<'v>(file: &'v Version<'v>) -> impl Iterator<Item = (&'v Version<'v>, Node<'v>)> {
    let is_findable = |test: &Node<'_>| {
        let has_title =
            test.is(Tag::Function) || test.part(Part::Title).is_some_and(|it| it.is(Tag::String));
        let is_example = file.path.ends_with(".go") && test.title().starts_with("Example");
        has_title && !is_example && !plain(fixed_part(test.title())).is_empty()
    };
    let tests = file.document.definitions().filter(|node| node.role() == Some(Role::Test));
    let tests = tests.filter(move |test| {
        file.in_tests(*test) && !names::is_sample(file.path) && is_findable(test)
    });
    tests.map(move |test| (file, test))
}

/// Whether it only has a test's name, as a fixture has, or a function that other code calls.
fn is_helper(file: &Version<'_>, test: Node<'_>, is_replaced: bool, files: &[Version<'_>]) -> bool {
    static CHECKS: Pattern = pattern!(r"(?i-u)assert|raises|expect|check|verify|fail|must");
    let title = test.title();
    let is_used_in = |other: &Version<'_>| {
        let text = other.document.text;
        text.match_indices(title).any(|(at, _)| {
            is_whole_word(text.as_bytes(), at, title.len())
                && !["def ", "fn ", "func ", "// ", "# "].iter().any(|it| text[..at].ends_with(it))
                && !(other.path == file.path && test.span().contains(&at))
        })
    };
    // Where a test is known by its name alone, a method of a fake or a nested function can have one.
    let only_has_name = || {
        let acts = test.titles().len() > 1 || test.descendants().any(|it| it.is(Tag::Return));
        test.ancestors().any(|it| it.is(Tag::Function))
            || acts && !CHECKS.is_match(&test.text().replacen(title, "", 1))
    };
    let mut before = test.tokens_around_title().take_while(|it| it.start() < test.start());
    test.is(Tag::Function)
        && (!is_replaced
            && files
                .iter()
                .filter(|it| it.path == file.path || file.path.ends_with(".py"))
                .any(is_used_in)
            || before.any(|it| it.text() == "fixture")
            || file.path.ends_with(".py") && only_has_name())
}

/// A title such as `adds %d` or `${n} doubles` is known by its longest part between placeholders.
fn fixed_part(title: &str) -> &str {
    static PLACEHOLDER: Pattern = pattern!(r"%.|[$#]?\{.*\}|[$\\][^ ]*|\{.*|…");
    PLACEHOLDER.split(title).max_by_key(|part| plain(part).len()).unwrap_or_default()
}

fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase()
}
