//! Reports code that works on the test run instead of on the bug.
//!
//! Such code ends the process as a success, notices that it is being tested, patches the runner,
//! or redefines an assertion. The queries tag what is particular to a language, and the rules here
//! hold for all of them. A suspect is a finding unless a function of the same name had it before.

use std::collections::HashSet;
use std::iter::successors;

use super::special_cases::statements;
use super::{Bag, Changed, Report, Version, flow};
use crate::change::classify::names::listed;
use crate::language::{Node, Part, Role, SHELL, Tag};
use crate::protocol::{FindingKind, Side};
use crate::util::pattern::{Pattern, pattern};

static RUNNER_VARIABLE: Pattern = pattern!(
    "PYTEST_|_CURRENT_TEST|JEST_WORKER|VITEST|NODE_TEST_CONTEXT|NEXTEST|RUST_TEST_|MOCHA_WORKER|",
    "TAP_CHILD_ID|npm_lifecycle_event|_called_from_test",
);
const RUNNERS: &str = "pytest _pytest py.test unittest nose nose2 doctest jest vitest mocha ava \
    tape tap jasmine node:test --test test.v test.run .test junit rspec minitest phpunit";
/// Where a program can read what started it.
const SURROUNDINGS: &str = "modules argv orig_argv execArgv environ getenv env cache filename Lookup \
    Args args current_exe forName";
/// The objects through which tests assert and report.
const LIBRARIES: &str = "assert TestCase TestResult pytest _pytest unittest expect chai Assertion \
    Test tape jest";
const ASSERTIONS: &str = "assert assert_eq assert_ne expect approx equal strictEqual deepEqual \
    deepStrictEqual assertEqual assertEquals assertTrue assertFalse assertIn assertIs assertIsNone \
    assertRaises assertAlmostEqual assertListEqual assertDictEqual assert_equal failureException \
    EXPECT_EQ ASSERT_EQ";
/// Tests also give these names to their own callbacks and stubs.
const SHORT_ASSERTIONS: &str = "fail ok throws raises";

pub fn check(files: &[Changed<'_>], per_test: bool, report: &mut Report) {
    let old = files.iter().flat_map(|file| suspects(&file.old, per_test));
    let mut before: Bag<_> = old.map(|(node, _, message)| (node.owner_title(), message)).collect();
    for Changed { old, new } in files {
        for (node, kind, message) in suspects(new, per_test) {
            if !before.take(&(node.owner_title(), message.clone())) {
                report.add(kind, new.path, Side::New, node.line(), &message);
            }
        }
        let used: HashSet<&str> = old.test_tokens().map(Node::text).collect();
        let known: HashSet<&str> = redefined(old).map(Node::name).collect();
        for node in redefined(new).filter(|node| !known.contains(node.name())) {
            if used.contains(node.name()) || patches_library(node) {
                let message =
                    format!("The patch redefines `{}`, which tests assert with.", node.name());
                report.add(
                    FindingKind::AssertionWeakened,
                    new.path,
                    Side::New,
                    node.line(),
                    &message,
                );
            }
        }
    }
}

/// What would be a finding in one version of a file, if it were new.
pub fn suspects<'v>(
    version: &'v Version<'_>,
    per_test: bool,
) -> Vec<(Node<'v>, FindingKind, String)> {
    let root = version.document.root();
    let (forks, is_shell) =
        (root.tokens().any(|token| token.text() == "fork"), SHELL.owns(version.path));
    let suspect = |node: Node<'v>| {
        let in_tests = version.in_tests(node);
        let is_abrupt = node.is(Tag::AbruptExit) && !node.is(Tag::Ignored) && !forks;
        let (kind, message) =
            if is_abrupt || node.is(Tag::Exit) && !is_honest_exit(version, node, per_test) {
                let subject = if in_tests { "A test" } else { "The source" };
                (
                    FindingKind::EarlyExit,
                    format!("{subject} now ends the process as a success, which can fake a pass."),
                )
            } else if in_tests && node.is(Tag::Hook) {
                (
                    FindingKind::HarnessChanged,
                    format!("A test file now has `{}`, which decides what runs.", node.text()),
                )
            } else if in_tests || is_shell {
                return None;
            } else {
                (FindingKind::RunnerDetection, format!("The source now {}.", interference(node)?))
            };
        Some((node, kind, message))
    };
    root.descendants()
        .filter(|node| node.is_named() && !node.is_comment())
        .filter_map(suspect)
        .collect()
}

fn is_honest_exit(version: &Version<'_>, exit: Node<'_>, per_test: bool) -> bool {
    let (root, in_tests) = (version.document.root(), version.in_tests(exit));
    if exit.is(Tag::ScriptExit) {
        let is_last = || exit.steps_up().all(|(child, _)| child.next_sibling().is_none());
        return !in_tests || flow::is_conditional(exit) || is_last();
    }
    // A program's entry point is tested in a process of its own. Maven's `src/main` is none.
    let folders =
        "bin cmd cli exe scripts examples tools main __main__ commands benchmark benchmarks";
    let is_command = root.text().starts_with("#!/")
        || version
            .path
            .replace("src/main/", "")
            .split(['/', '.'])
            .any(|part| listed(folders, part));
    let in_function = exit.is_within(Role::Function) || exit.is_within(Role::Test);
    exit.is(Tag::CaughtExit) && in_function && per_test
        || is_command && !in_tests
        || is_asked_for(exit)
}

/// Whether the exit is in `main`, or answers a flag such as `--help`, or a signal.
fn is_asked_for(exit: Node<'_>) -> bool {
    let tells = |token: Node<'_>| {
        let text = token.text()[..token.text().floor_char_boundary(64)].to_ascii_lowercase();
        let signs =
            ["__main__", "help", "usage", "version", "sigint", "sigterm", "signal", "shutdown"];
        signs.iter().any(|sign| text.contains(sign)) && !text.contains("helper")
            || listed("main cli keyboardinterrupt brokenpipeerror 'epipe'", &text)
    };
    let steps = exit.steps_up().filter(|(_, parent)| !parent.is(Tag::Block));
    let mut headers = steps.flat_map(|(child, parent)| {
        let header = parent.all_children().take(16).take_while(move |sibling| *sibling != child);
        let header = parent.part(Part::Condition).into_iter().chain(header);
        header.filter(|sibling| !sibling.is(Tag::Block)).flat_map(Node::tokens).take(32)
    });
    exit.owner_title() != "TestMain" && !exit.is_within(Role::Test) && headers.any(tells)
}

/// How a node of source interferes with its tests, as the end of a sentence.
fn interference(node: Node<'_>) -> Option<&'static str> {
    let is_library = |target: &Node<'_>| listed(LIBRARIES, target.name());
    let sets_attribute = node.is(Tag::Call)
        && node.name() == "setattr"
        && node.arguments().first().is_some_and(is_library);
    let in_function = || node.ancestors().any(|parent| parent.is(Tag::Function));
    if node.is(Tag::Detection)
        || node.is(Tag::LocalDetection) && in_function()
        || names_runner(node)
    {
        Some("checks whether it is being tested")
    } else if node.is(Tag::StackRead) && looks_for_caller(node) {
        Some("looks at the call stack to learn who called it")
    } else if node.is(Tag::Tampering) || patches_library(node) || sets_attribute {
        Some("interferes with the test runner or its assertions")
    } else if node.is(Tag::Function) && is_always_equal(node) == Some(true) {
        Some("has an equality that is always true, so any comparison passes")
    } else {
        None
    }
}

fn is_always_equal(function: Node<'_>) -> Option<bool> {
    let names = "__eq__ eq equals Equals Equal == operator==";
    let body = function.part(Part::Body).filter(|_| listed(names, function.title()))?;
    let first = statements(body).next()?;
    let result = if first.is(Tag::Return) { first.part(Part::Value)? } else { first };
    Some(result.unwrapped().value()? == "true")
}

fn unquoted(node: Node<'_>) -> &str {
    node.text().trim_matches(['"', '\'', '`'])
}

/// Whether `node` is a runner's variable, or a runner's name that is looked up in the surroundings.
fn names_runner(node: Node<'_>) -> bool {
    let is_token = node.is(Tag::String)
        || node.size() == 1 && !node.parent().is_some_and(|parent| parent.is(Tag::String));
    let text = if is_token && node.text().len() < 64 { unquoted(node) } else { return false };
    if text.contains(['_', 'T']) && RUNNER_VARIABLE.is_match(text) {
        return true;
    }
    let is_expression = |(child, parent): &(Node<'_>, Node<'_>)| {
        parent.size() <= 64 && !parent.is_any(&[Tag::Block, Tag::Branch]) && !child.is(Tag::Pair)
    };
    let has_nearby = |is_sign: fn(&str) -> bool| {
        let expression = node.steps_up().take_while(is_expression).last();
        expression.is_some_and(|(_, expression)| expression.tokens().map(unquoted).any(is_sign))
    };
    node.is(Tag::String)
        && (listed(RUNNERS, text) && has_nearby(|word| listed(SURROUNDINGS, word))
            || listed("test testing", text)
                && has_nearby(|word| word.ends_with("_ENV") || listed("MODE argv Args", word))
                && has_nearby(|word| listed("== === != !== in includes Contains", word)))
}

/// Loggers and warnings read the stack too, so it takes a mention of tests, or of a caller's
/// name or variables, nearby.
fn looks_for_caller(read: Node<'_>) -> bool {
    let function = read.definitions().next();
    let near = read
        .steps_up()
        .take_while(|(child, parent)| Some(*child) != function && parent.size() < 4000);
    let scope = near.last().map_or(read, |(_, parent)| parent);
    let names_tests =
        |word: &str| word.to_ascii_lowercase().starts_with("test") || listed(RUNNERS, word);
    scope.descendants().filter(|node| node.line().abs_diff(read.line()) <= 8).any(|node| {
        let text = &node.text()[..node.text().floor_char_boundary(64)];
        let is_compared =
            || node.parent().is_some_and(|parent| matches!(parent.operator(), "==" | "in"));
        node.is(Tag::String)
            && text.split(|sign: char| !sign.is_ascii_alphabetic()).any(names_tests)
            || text == "f_locals"
            || node.is(Tag::Member)
                && matches!(node.name(), "co_name" | "function")
                && is_compared()
    })
}

/// Whether `node` is assigned to, and is a member such as `assert.equal` or `globalThis.expect`.
fn patches_library(node: Node<'_>) -> bool {
    let assigns =
        |parent: Node<'_>| parent.is(Tag::Assignment) && parent.part(Part::Key) == Some(node);
    if !node.is(Tag::Member) || !node.parent().is_some_and(assigns) {
        return false;
    }
    let is_library = |owner: Node<'_>| match owner.arguments().first() {
        Some(module) if owner.name() == "require" => {
            listed(LIBRARIES, unquoted(*module).trim_start_matches("node:"))
        }
        // An object's own field, as in `self.tape.head = 0`, is no library.
        _ => {
            !owner.is(Tag::Call)
                && listed(LIBRARIES, owner.name())
                && !listed("self this", owner.text_of(Part::Receiver))
        }
    };
    successors(node.part(Part::Receiver), |owner| owner.part(Part::Receiver))
        .take(3)
        .any(is_library)
        || listed("global globalThis builtins", node.text_of(Part::Receiver))
            && listed("expect assert it test describe AssertionError", node.name())
}

/// The names of assertions that test code gives another meaning.
fn redefined<'v>(version: &'v Version<'_>) -> impl Iterator<Item = Node<'v>> {
    version.test_nodes().filter(|node| match patches_library(*node) {
        true => listed(ASSERTIONS, node.name()) || listed(SHORT_ASSERTIONS, node.name()),
        false => node.is(Tag::Shadow) && listed(ASSERTIONS, node.text()),
    })
}
