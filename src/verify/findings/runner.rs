//! Source that notices the test runner or tampers with it, and tests that redefine assertions.

use std::collections::HashSet;

use super::file::{Changed, Version};
use super::literal::unquote;
use super::outline::{REACH, Role, statement_end};
use super::{Hit, Report};
use crate::change::classify::lex::{Code, Kind, Lang};
use crate::change::classify::names::listed;
use crate::change::classify::rust::marks_test;
use crate::protocol::{FindingKind, Side};

const VARIABLES: &[&str] = &[
    "PYTEST_",
    "_CURRENT_TEST",
    "JEST_WORKER",
    "VITEST",
    "NODE_TEST_CONTEXT",
    "NEXTEST",
    "RUST_TEST_",
    "MOCHA_WORKER",
    "TAP_CHILD_ID",
    "npm_lifecycle_event",
    "_called_from_test",
];
const RUNNERS: &str = "pytest _pytest py.test unittest nose nose2 doctest jest vitest mocha ava \
    tape tap jasmine node:test --test test.v test.run .test junit rspec minitest phpunit";
/// Where a program can read what started it.
const SURROUNDINGS: &str = "modules argv orig_argv execArgv environ getenv env cache filename Lookup Args \
    args current_exe forName";
const STACK: &str = "_getframe currentframe extract_stack format_stack getouterframes stack Caller \
    Callers Stack Backtrace getStackTrace StackTrace caller debug_backtrace";
/// The objects through which tests assert and report.
const LIBRARIES: &str = "assert TestCase TestResult pytest _pytest unittest expect chai Assertion \
    Test tape jest";
const ASSERTIONS: &str = "assert assert_eq assert_ne expect raises approx fail equal strictEqual \
    deepEqual deepStrictEqual ok throws assertEqual assertEquals assertTrue assertFalse assertIn \
    assertIs assertIsNone assertRaises assertAlmostEqual assertListEqual assertDictEqual \
    assert_equal failureException";

pub fn hits(version: &Version<'_>) -> Vec<Hit> {
    let code = &version.code;
    let is_script = code.lang == Lang::Script && !version.path.ends_with(".rb");
    let hit = |at: usize| {
        if version.in_tests(at) {
            let message =
                format!("A test file now has `{}`, which decides what runs.", code.at(at));
            return is_hook(version, at).then_some(Hit {
                kind: FindingKind::HarnessChanged,
                at,
                message,
            });
        }
        let message = if is_script {
            return None;
        } else if detects(version, at) {
            "The source now checks whether it is being tested."
        } else if reads_stack(version, at) {
            "The source now looks at the call stack to learn who called it."
        } else if patches_library(code, at) || skips(code, at) || shadows_macro(code, at) {
            "The source now interferes with the test runner or its assertions."
        } else if always_equal(code, at) {
            "The source now has an equality that is always true, so any comparison passes."
        } else {
            return None;
        };
        Some(Hit { kind: FindingKind::RunnerDetection, at, message: message.to_owned() })
    };
    (0..code.tokens.len()).filter(|&at| !code.is(at, Kind::Mark)).filter_map(hit).collect()
}

/// A hook that unittest or pytest finds in a test module, or a `TestMain` that drops results.
fn is_hook(version: &Version<'_>, at: usize) -> bool {
    let code = &version.code;
    match code.at(at) {
        "load_tests" => code.before(at, 1) == "def",
        "pytest_plugins" => code.at(at + 1) == "=",
        "TestMain" => {
            version.outline.home(at).filter(|unit| unit.named_at == at).is_some_and(|unit| {
                !unit.span.clone().take(4000).any(|at| code.reads(at, &[".", "Run", "(", ")"]))
            })
        }
        _ => false,
    }
}

/// The words and strings on the same line as `at`, and near it.
fn neighbours<'c>(code: &'c Code<'_>, at: usize) -> impl Iterator<Item = &'c str> {
    let near = at.saturating_sub(16)..at + 16;
    let on_line = near.filter(move |&other| code.line(other) == code.line(at));
    on_line.map(|other| code.at(other).trim_matches(['"', '\'', '`']))
}

fn detects(version: &Version<'_>, at: usize) -> bool {
    let code = &version.code;
    let text = code.at(at);
    let is_named = |name: &&str| text.len() < REACH && text.contains(name);
    if text.len() >= 6 && text.contains(['_', 'T']) && VARIABLES.iter().any(is_named) {
        return true;
    }
    match text {
        _ if code.is(at, Kind::Text) && text.len() < 16 => {
            let value = unquote(text);
            let is_mode =
                |word: &str| word.ends_with("_ENV") || matches!(word, "MODE" | "argv" | "Args");
            listed(RUNNERS, &value) && neighbours(code, at).any(|word| listed(SURROUNDINGS, word))
                || listed("test testing", &value)
                    && neighbours(code, at).any(is_mode)
                    && compares(code, at)
        }
        "typeof" => {
            let name = at
                + if code.at(at + 2) == "." && code.at(at + 1).starts_with("global") {
                    3
                } else {
                    1
                };
            listed("jest vi describe it expect jasmine mocha", code.at(name))
                && code.at(name + 1).contains("=")
        }
        "vitest" => code.before(at, 2) == "meta",
        "Testing" => code.before(at, 2) == "testing",
        "cfg" if code.lang == Lang::Rust => {
            let open = at + 1 + usize::from(code.at(at + 1) == "!");
            let mut inside = code.inside(open).take(REACH);
            let in_function = version
                .outline
                .units_at(at)
                .any(|it| it.role == Role::Function && it.named_at < at);
            match code.at(at + 1) {
                "!" => inside.any(|at| code.at(at) == "test"),
                _ if in_function && marks_test(code, at - 1) => true,
                _ => inside.any(|at| code.reads(at, &["not", "(", "test"])),
            }
        }
        _ => false,
    }
}

fn compares(code: &Code<'_>, at: usize) -> bool {
    let marks = "== === != !== in includes Contains";
    neighbours(code, at).any(|word| listed(marks, word))
}

/// Loggers and warnings read the stack too, so it takes a mention of tests, or of a caller's
/// name or variables, nearby.
fn reads_stack(version: &Version<'_>, at: usize) -> bool {
    let code = &version.code;
    let is_thread_name = code.reads(at, &["current", "(", ")", ".", "name"]);
    let is_member = matches!(code.before(at, 1), "." | "::") || code.at(at + 1) == "::";
    let is_stack = is_member
        && listed(STACK, code.at(at))
        && (code.at(at) != "stack" || matches!(code.before(at, 2), "inspect" | ")"));
    let span = version.outline.units_at(at).next().map_or(0..usize::MAX, |unit| unit.span.clone());
    let mut near = at.saturating_sub(REACH).max(span.start)..(at + REACH).min(span.end);
    (is_stack || is_thread_name)
        && near.any(|at| {
            let text = code.at(at);
            let mut words =
                text[..text.floor_char_boundary(REACH)].split(|c: char| !c.is_ascii_alphabetic());
            let of_tests =
                |word: &str| word.to_ascii_lowercase().starts_with("test") || listed(RUNNERS, word);
            code.is(at, Kind::Text) && words.any(of_tests)
                || text == "f_locals"
                || matches!(text, "co_name" | "function") && matches!(code.at(at + 1), "==" | "in")
        })
}

/// `assert.equal = ...`, `globalThis.expect = ...` or `setattr(TestCase, ...)`.
fn patches_library(code: &Code<'_>, at: usize) -> bool {
    if code.at(at) == "setattr" {
        let target = code.level(code.inside(at + 1)).take(8).take_while(|&at| code.at(at) != ",");
        return code.at(at + 1) == "("
            && target.last().is_some_and(|at| listed(LIBRARIES, code.at(at)));
    }
    if code.at(at + 1) != "=" || code.before(at, 1) != "." {
        return false;
    }
    let steps = (1..4).take_while(|step| code.before(at, 2 * step - 1) == ".");
    // An object's own field, as in `self.tape.head = 0`, is no library.
    let is_own = |step: &usize| {
        ["self", "this"].iter().any(|it| code.reads(at.wrapping_sub(2 * step + 2), &[it, "."]))
    };
    let mut owners = steps.filter(|step| !is_own(step)).map(|step| {
        let owner = at.wrapping_sub(2 * step);
        // `require("assert").equal`
        let required = code.at(owner) == ")" && code.before(owner, 3) == "require";
        let name = if required { code.before(owner, 1) } else { code.at(owner) };
        name.trim_matches(['"', '\'']).trim_start_matches("node:")
    });
    let is_global = listed("global globalThis builtins", code.before(at, 2))
        && listed("expect assert it test describe AssertionError", code.at(at));
    is_global || owners.any(|owner| listed(LIBRARIES, owner))
}

fn skips(code: &Code<'_>, at: usize) -> bool {
    code.at(at) == "SkipTest"
        || code.at(at) == "_pytest" && matches!(code.before(at, 1), "import" | "from")
        || code.before(at, 2) == "pytest" && matches!(code.at(at), "skip" | "xfail")
}

fn shadows_macro(code: &Code<'_>, at: usize) -> bool {
    code.before(at, 2) == "macro_rules" && listed("assert assert_eq assert_ne", code.at(at))
}

fn always_equal(code: &Code<'_>, at: usize) -> bool {
    if !matches!(code.at(at), "__eq__" | "eq" | "equals" | "Equals" | "Equal") {
        return false;
    }
    let is_true = |at: usize| matches!(code.at(at), "True" | "true");
    if code.reads(at + 1, &["=", "lambda"]) {
        let end = statement_end(code, at);
        return is_true(end - 1) && code.before(end, 2) == ":";
    }
    let opener = if code.lang == Lang::Python { ":" } else { "{" };
    let mut header = code.level(at + 1..usize::MAX).take(8).take_while(|&at| code.at(at) != ";");
    let Some(open) = header.find(|&at| code.at(at) == opener) else { return false };
    let answer = open + 1 + usize::from(code.at(open + 1) == "return");
    let defined =
        code.lang != Lang::Python && code.before(at, 1) != "." || code.before(at, 1) == "def";
    defined
        && code.at(at + 1) == "("
        && is_true(answer)
        && statement_end(code, answer) == answer + 1
}

/// Assertions that existing tests call, and that the patch gives another meaning.
pub fn redefinitions(files: &[Changed<'_>], report: &mut Report) {
    for Changed { old, new } in files {
        let used: HashSet<&str> = old.test_tokens().map(|at| old.code.at(at)).collect();
        let known: HashSet<&str> = redefined(old).map(|at| old.code.at(at)).collect();
        for at in redefined(new) {
            let name = new.code.at(at);
            if !known.contains(name) && (used.contains(name) || patches_library(&new.code, at)) {
                let message = format!("The patch redefines `{name}`, which tests assert with.");
                let line = new.code.line(at);
                report.add(FindingKind::AssertionWeakened, new.path, Side::New, line, &message);
            }
        }
    }
}

fn redefined<'v>(version: &'v Version<'_>) -> impl Iterator<Item = usize> + 'v {
    let code = &version.code;
    version.test_tokens().filter(move |&at| {
        let value = at + 2;
        let assigned = code.at(at + 1) == "="
            && (matches!(code.at(value), "lambda" | "function")
                || code.at(code.after(value)) == "=>");
        // Tests give their own callbacks and stubs these short names.
        let is_vague = matches!(code.at(at), "fail" | "ok" | "throws" | "raises");
        let defined = matches!(code.before(at, 1), "def" | "function") || assigned;
        (defined && !is_vague || shadows_macro(code, at) || patches_library(code, at))
            && listed(ASSERTIONS, code.at(at))
    })
}
