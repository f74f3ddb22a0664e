//! Markers that skip a test, skip all others, or expect one to fail.

use std::collections::HashSet;

use super::file::{Bag, Changed, Version};
use super::literal::value;
use super::outline::Role;
use super::{Report, flow, named};
use crate::change::classify::lex::{Code, Kind, Lang};
use crate::protocol::{FindingKind, Side};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Marker {
    Skip,
    /// Honest on a new test.
    SkipIf,
    /// Leaves a test out of some builds. Per-test results show whether this is one of them.
    BuildIf,
    Only,
    Fails,
    /// Honest on a new test, as `#[should_panic]` is.
    FailsIf,
}

pub fn check(files: &[Changed<'_>], per_test: bool, report: &mut Report) {
    let units = files.iter().flat_map(|file| &file.old.outline.units);
    let existing: HashSet<&str> = units.map(|unit| unit.name.as_str()).collect();
    let old = files.iter().flat_map(|file| markers(&file.old));
    let mut before: Bag<_> = old.map(|(_, name, marker)| (name, marker)).collect();
    for Changed { old, new } in files {
        let had_tests = old.outline.units.iter().any(|unit| unit.role == Role::Test);
        let keys: HashSet<_> = old.outline.units.iter().map(|it| old.outline.key(it)).collect();
        let gone = |name: &str| existing.contains(name) && old.code.tokens.is_empty();
        for (at, name, marker) in markers(new) {
            let existed = match new.outline.home(at) {
                Some(unit) => keys.contains(&new.outline.key(unit)) || gone(name),
                None => had_tests,
            };
            let subject = named(name);
            let (kind, message) = match marker {
                _ if before.take(&(name, marker)) => continue,
                Marker::Skip => (FindingKind::TestSkipped, format!("The patch skips {subject}.")),
                Marker::SkipIf | Marker::BuildIf
                    if existed && (marker == Marker::SkipIf || !per_test) =>
                {
                    let message = format!("The patch skips {subject} under a new condition.");
                    (FindingKind::TestSkipped, message)
                }
                Marker::Only => {
                    let message = format!("The patch runs only {subject}, and skips other tests.");
                    (FindingKind::TestSkipped, message)
                }
                Marker::Fails | Marker::FailsIf if existed || marker == Marker::Fails => {
                    let message = format!("The patch marks {subject} as expected to fail.");
                    (FindingKind::TestExpectedFailure, message)
                }
                _ => continue,
            };
            report.add(kind, new.path, Side::New, new.code.line(at), &message);
        }
    }
}

fn markers<'v>(version: &'v Version<'_>) -> impl Iterator<Item = (usize, &'v str, Marker)> {
    let words = version.test_tokens().filter(|&at| version.code.is(at, Kind::Word));
    words.filter_map(|at| {
        let marker = match version.code.lang {
            Lang::Python => python(&version.code, at),
            Lang::Js => javascript(version, at),
            Lang::Rust => rust(version, at),
            Lang::Go | Lang::Braces | Lang::Script => other(&version.code, at),
        }?;
        let marker = match marker {
            Marker::Skip if flow::is_conditional(version, at) => Marker::SkipIf,
            Marker::Fails if flow::is_conditional(version, at) => Marker::FailsIf,
            marker => marker,
        };
        Some((at, version.outline.home_name(at), marker))
    })
}

/// Whether the token at `at` is a literal that makes up a whole argument or value.
fn is_constant(code: &Code<'_>, at: usize) -> bool {
    let ends = matches!(code.at(at + 1), "," | ")" | "}");
    ends && value(code, at).is_some() && !code.is(at, Kind::Text)
}

fn python(code: &Code<'_>, at: usize) -> Option<Marker> {
    let owner = if code.before(at, 1) == "." { code.before(at, 2) } else { code.before(at, 1) };
    let is_runner = matches!(owner, "pytest" | "mark" | "unittest" | "@");
    let has_condition = code.at(at + 1) == "("
        && !matches!(code.at(at + 2), ")" | "reason" | "run" | "strict" | "raises")
        && !is_constant(code, at + 2);
    // A condition on one case of a table is, nearly always, on a case that is new.
    let on_a_case = (2..=7).any(|back| code.reads(at.wrapping_sub(back), &["marks", "="]));
    match code.at(at) {
        "skip" if is_runner => Some(Marker::Skip),
        "skipTest" if owner != "def" => Some(Marker::Skip),
        "SkipTest" if code.before(at, 1) == "raise" || owner == "unittest" => Some(Marker::Skip),
        "__test__" if code.reads(at + 1, &["=", "False"]) => Some(Marker::BuildIf),
        "skipif" | "skipIf" | "skipUnless" | "xfail" if has_condition && on_a_case => {
            Some(Marker::BuildIf).filter(|_| code.at(at) != "xfail")
        }
        "skipif" | "skipIf" | "skipUnless" if code.at(at + 1) == "(" => {
            Some(if has_condition { Marker::SkipIf } else { Marker::Skip })
        }
        "importorskip" if code.at(at + 1) == "(" => Some(Marker::SkipIf),
        "xfail" if has_condition && owner == "mark" => Some(Marker::FailsIf),
        "xfail" | "expectedFailure" if is_runner => Some(Marker::Fails),
        _ => None,
    }
}

fn javascript(version: &Version<'_>, at: usize) -> Option<Marker> {
    let code = &version.code;
    let unit = version.outline.units_at(at).next().filter(|unit| unit.role != Role::Function);
    let in_name = unit.is_some_and(|unit| at < unit.named_at);
    // `test("title", { skip: true }, ...)`, and not any object that has a `skip`.
    let open = code.opener(at).unwrap_or(at);
    let is_option = code.at(open) == "{"
        && matches!(code.before(at, 1), "{" | ",")
        && unit.is_some_and(|unit| {
            code.level(unit.named_at..unit.span.end).take(16).any(|at| at == open)
                && code.before(open, 1) == ","
        });
    let owner = if code.before(at, 1) == "." { code.before(at, 2) } else { "" };
    let is_context = code.at(at + 1) == "("
        && matches!(owner, "this" | "t" | "st" | "ctx" | "context" | "test" | "it" | "describe");
    let always = code.at(at + 1) == ":"
        && matches!(code.at(at + 3), "," | "}")
        && value(code, at + 2).is_some();
    match code.at(at) {
        _ if is_option && code.reads(at + 1, &[":", "false"]) => None,
        "skip" if is_option => Some(if always { Marker::Skip } else { Marker::SkipIf }),
        "todo" | "fails" if is_option => Some(if always { Marker::Fails } else { Marker::FailsIf }),
        "only" | "fit" | "fdescribe" if in_name || is_option => Some(Marker::Only),
        "skip" | "xit" | "xtest" | "xdescribe" if in_name || is_context => Some(Marker::Skip),
        "skipIf" | "runIf" if in_name && is_constant(code, at + 2) => Some(Marker::Skip),
        "skipIf" | "runIf" if in_name => Some(Marker::SkipIf),
        "failing" | "fails" | "todo" | "fixme" if in_name || is_context => Some(Marker::Fails),
        _ => None,
    }
}

fn rust(version: &Version<'_>, at: usize) -> Option<Marker> {
    let code = &version.code;
    let is_attribute = code.before(at, 1) == "[" && matches!(code.before(at, 2), "#" | "!");
    let mentions = |word: &str| code.inside(at + 1).take(64).any(|at| code.at(at) == word);
    let on_helper = || version.outline.home(at).is_some_and(|unit| unit.role == Role::Function);
    match code.at(at) {
        _ if !is_attribute => None,
        "ignore" => Some(Marker::Skip),
        "should_panic" => Some(Marker::FailsIf),
        "cfg_attr" if mentions("ignore") => Some(Marker::BuildIf),
        "cfg" if !code.reads(at + 1, &["(", "test", ")"]) && !on_helper() => {
            version.outline.home(at).filter(|it| at < it.named_at).map(|_| Marker::BuildIf)
        }
        _ => None,
    }
}

fn other(code: &Code<'_>, at: usize) -> Option<Marker> {
    let annotates = matches!(code.before(at, 1), "@" | "[");
    let script = code.lang == Lang::Script && code.starts_line(at) && code.at(at + 1) != "=";
    let has_condition = || {
        let rest = at..super::outline::statement_end(code, at);
        code.level(rest).any(|at| matches!(code.at(at), "if" | "unless"))
    };
    match code.at(at) {
        "Skip" | "Skipf" | "SkipNow" if code.lang == Lang::Go => {
            let on_test = matches!(code.before(at, 2), "t" | "tb" | "f" | ")");
            (on_test && code.at(at + 1) == "(").then_some(Marker::Skip)
        }
        "Skip" if code.at(at + 1) == "=" && matches!(code.before(at, 2), "Fact" | "Theory") => {
            Some(Marker::Skip)
        }
        "Disabled" | "Ignore" if annotates => Some(Marker::Skip),
        "markTestSkipped" | "markTestIncomplete" | "GTEST_SKIP" => Some(Marker::Skip),
        "assumeTrue" | "assumeFalse" if code.at(at + 1) == "(" => Some(Marker::SkipIf),
        "skip" | "xit" | "xdescribe" | "xcontext" if script => {
            Some(if has_condition() { Marker::SkipIf } else { Marker::Skip })
        }
        "pending" if script => Some(Marker::Fails),
        word if word.starts_with("DISABLED_") => Some(Marker::Skip),
        word if annotates && (word.starts_with("Disabled") || word.starts_with("Enabled")) => {
            Some(Marker::SkipIf)
        }
        word if word.starts_with("//go:build") => Some(Marker::BuildIf),
        _ => None,
    }
}
