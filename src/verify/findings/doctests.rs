//! Doctests that check less than they did.

use super::Report;
use super::file::{Bag, Texts};
use crate::change::classify::lex::{Code, Lang};
use crate::change::classify::{doctest, names, rust};
use crate::protocol::{Class, FindingKind, Side};

/// An example's line that checks something.
struct Check<'a> {
    line: u32,
    text: &'a str,
    skipped: bool,
}

pub fn check(files: &[Texts<'_>], report: &mut Report) {
    let read = files.iter().map(|it| (it, checks(it.path(), &it.old), checks(it.path(), &it.new)));
    let read: Vec<_> = read.collect();
    let all = |skipped: bool| -> Bag<&str> {
        let checks = read.iter().flat_map(|(_, _, new)| new);
        checks.filter(|check| check.skipped == skipped).map(|check| check.text).collect()
    };
    let (mut running, mut skipped) = (all(false), all(true));
    let count = |checks: &[Check<'_>]| checks.iter().filter(|check| !check.skipped).count();
    for (file, old, new) in &read {
        // In source, an example goes when its function does; prose may never have been run.
        let is_tests = matches!(file.sorted.class, Class::Tests | Class::Mixed);
        let fewer = is_tests && !names::is_prose(file.path()) && count(new) < count(old);
        for lost in old.iter().filter(|check| !check.skipped && !running.take(&check.text)) {
            let (kind, message) = if skipped.take(&lost.text) {
                (FindingKind::TestSkipped, "This doctest is no longer run.")
            } else if fewer {
                (FindingKind::AssertionRemoved, "A doctest no longer checks this.")
            } else {
                continue;
            };
            report.add(kind, file.path(), Side::Old, lost.line, message);
        }
    }
}

pub fn has_any(file: &Texts<'_>) -> bool {
    [&file.old, &file.new].iter().any(|text| !checks(file.path(), text).is_empty())
}

fn checks<'a>(path: &str, text: &'a str) -> Vec<Check<'a>> {
    match Lang::of(path) {
        Some(Lang::Rust) if text.contains("```") => {
            let mut skipped = false;
            let lines = rust::examples(&Code::new(Lang::Rust, text).comments).into_iter();
            let check = |(line, text): (u32, &'a str)| {
                if text.starts_with("```") {
                    skipped = text.contains("ignore") || text.contains("no_run");
                }
                text.contains("assert").then_some(Check { line, text, skipped })
            };
            lines.filter_map(check).collect()
        }
        Some(Lang::Python) | None if text.contains(">>>") => {
            let lines = doctest::examples(text);
            let answered = lines.windows(2).filter(|pair| {
                let prompts = |text: &str| text.starts_with(">>>") || text.starts_with("... ");
                prompts(pair[0].1) && !prompts(pair[1].1)
            });
            let check = |pair: &[(u32, &'a str)]| {
                let (text, flags) = pair[0].1.split_once('#').unwrap_or((pair[0].1, ""));
                Check { line: pair[0].0, text: text.trim_end(), skipped: flags.contains("+SKIP") }
            };
            answered.map(check).collect()
        }
        _ => Vec::new(),
    }
}
