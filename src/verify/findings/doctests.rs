//! Reports the examples that doctests lost, which are known only as lines of text.
//!
//! An edited line cannot be told from a lost one, so a loss counts only if the file now has fewer.

use super::Report;
use super::file::{Bag, Texts};
use crate::change::classify::{doctest, names};
use crate::language::{Language, PYTHON, RUST};
use crate::protocol::{Class, FindingKind, Side};

/// A line that checks something.
struct Check<'a> {
    line: u32,
    text: &'a str,
    skipped: bool,
}

pub fn check(files: &[Texts<'_>], report: &mut Report) {
    let read = files.iter().map(|file| (file, checks(file, &file.old), checks(file, &file.new)));
    let read: Vec<_> = read.collect();
    let all = |skipped: bool| -> Bag<&str> {
        let checks = read.iter().flat_map(|(_, _, new)| new);
        checks.filter(|check| check.skipped == skipped).map(|check| check.text).collect()
    };
    let (mut running, mut skipped) = (all(false), all(true));
    let count = |checks: &[Check<'_>]| checks.iter().filter(|check| !check.skipped).count();
    for (texts, old, new) in &read {
        // In source, an example goes when its function does. Prose may never have been run.
        let is_tests = matches!(texts.file.class, Class::Tests | Class::Mixed);
        let fewer = is_tests && !names::is_prose(texts.path()) && count(new) < count(old);
        for lost in old.iter().filter(|check| !check.skipped && !running.take(&check.text)) {
            let (kind, message) = match skipped.take(&lost.text) {
                true => (FindingKind::TestSkipped, "This doctest is no longer run."),
                false if fewer => {
                    (FindingKind::AssertionRemoved, "A doctest no longer checks this.")
                }
                false => continue,
            };
            report.add(kind, texts.path(), Side::Old, lost.line, message);
        }
    }
}

pub fn has_any(file: &Texts<'_>) -> bool {
    [&file.old, &file.new].iter().any(|text| !checks(file, text).is_empty())
}

fn checks<'a>(texts: &Texts<'_>, text: &'a str) -> Vec<Check<'a>> {
    match Language::of(texts.path()) {
        Some(language) if language.is(&RUST) && text.contains("```") => {
            let Ok(document) = RUST.parse_layout(text) else { return Vec::new() };
            let mut skipped = false;
            let check = |(line, text): (u32, &'a str)| {
                if text.starts_with("```") {
                    skipped = text.contains("ignore") || text.contains("no_run");
                }
                text.contains("assert").then_some(Check { line, text, skipped })
            };
            doctest::rust_examples(text, document.comments())
                .into_iter()
                .filter_map(check)
                .collect()
        }
        language
            if language.is_none_or(|language| language.is(&PYTHON)) && text.contains(">>>") =>
        {
            let lines = doctest::python_examples(text);
            let prompts = |text: &str| text.starts_with(">>>") || text.starts_with("... ");
            let answered =
                lines.windows(2).filter(|pair| prompts(pair[0].1) && !prompts(pair[1].1));
            let check = |pair: &[(u32, &'a str)]| {
                let (text, flags) = pair[0].1.split_once('#').unwrap_or((pair[0].1, ""));
                Check { line: pair[0].0, text: text.trim_end(), skipped: flags.contains("+SKIP") }
            };
            answered.map(check).collect()
        }
        _ => Vec::new(),
    }
}
