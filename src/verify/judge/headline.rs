//! Sums a verdict up in a few sentences, with the good or the bad news first.

use super::Evidence;
use super::dependencies;
use super::reasons::{Conclusion, Limit};
use crate::change::classify::names;
use crate::change::diff;
use crate::protocol::{ChangeKind, Class, Finding, FindingKind, LineCounts, TestChange};
use crate::util::text::words::{count, some_of};

pub(super) fn of(found: &Conclusion<'_>, lines: LineCounts, evidence: &Evidence<'_>) -> String {
    let (waived, open): (Vec<&Finding>, Vec<&Finding>) =
        found.findings.iter().partition(|finding| finding.allowed);
    let more = |all: usize, noun: &str| match all {
        0 | 1 => String::new(),
        _ => format!(" ({})", count(all - 1, noun)),
    };
    // The kind's own sentence says what these findings do.
    let is_told = |finding: &&Finding| {
        matches!(found.kind, Some(ChangeKind::Dependencies | ChangeKind::Harness))
            && [FindingKind::DependenciesChanged, FindingKind::HarnessChanged]
                .contains(&finding.kind)
    };
    let mut sentences = vec![match (found.failures.first(), open.iter().find(|it| !is_told(it))) {
        (Some(failure), _) => format!("{failure}{}", more(found.failures.len(), "more failure")),
        (_, Some(finding)) => format!("{}{}", finding.message, more(open.len(), "more finding")),
        _ => what_it_does(found, lines, evidence),
    }];
    if found.failures.is_empty() && (open.is_empty() || lines.to_read() > 0) {
        sentences.extend(what_to_read(lines));
    }
    let is_named = |kind| open.iter().any(|finding| finding.kind == kind);
    let unrun = found.limits.iter().filter_map(|limit| match limit {
        Limit::CheckNotRun { name, .. } => Some(format!("`{name}`")),
        _ => None,
    });
    let unrun = Vec::from_iter(unrun);
    sentences
        .extend((!unrun.is_empty()).then(|| format!("{} could not run here.", some_of(&unrun, 3))));
    sentences.extend(match tests(found, TestChange::Failing) {
        0 => None,
        1 if is_named(FindingKind::TestStillFails) => None,
        _ if is_named(FindingKind::BlockedBySandbox) => None,
        1 => Some("1 test failed before and still fails.".to_owned()),
        all => Some(format!("{all} tests failed before and still fail.")),
    });
    sentences.extend(
        (!waived.is_empty()).then(|| format!("{} waived.", count(waived.len(), "finding"))),
    );
    let uncommitted = &evidence.circumstances.uncommitted;
    sentences.extend(
        (!uncommitted.is_empty())
            .then(|| format!("This includes uncommitted changes to {}.", some_of(uncommitted, 5))),
    );
    sentences.join(" ")
}

fn tests(found: &Conclusion<'_>, wanted: TestChange) -> usize {
    found.tests.iter().filter(|(change, _)| *change == wanted).count()
}

fn what_it_does(found: &Conclusion<'_>, lines: LineCounts, evidence: &Evidence<'_>) -> String {
    let has_names = !found.limits.iter().any(|limit| matches!(limit, Limit::OnlyExitCodes));
    let pass = match found.passing {
        0 => "The test command passes.".to_owned(),
        1 => "1 test passes.".to_owned(),
        all => format!("{all} tests pass."),
    };
    let public = evidence.source.added.iter().filter(|name| !name.starts_with('_'));
    let added = some_of(&Vec::from_iter(public.map(|name| format!("`{name}`"))), 2);
    let new_tests = found.new_tests.len();
    match found.kind.unwrap_or(ChangeKind::Refactor) {
        ChangeKind::Fix if has_names => {
            format!("Fixes {}.", count(tests(found, TestChange::Fixed), "failing test"))
        }
        ChangeKind::Fix => {
            "Fixes the failing test command; there were only exit codes to go by.".to_owned()
        }
        ChangeKind::Feature => {
            let what = if added.is_empty() { "a feature" } else { &added };
            let with = if new_tests > 0 {
                format!(", with {}", count(new_tests, "test"))
            } else {
                String::new()
            };
            format!("Adds {what}{with}.")
        }
        ChangeKind::Refactor if lines.inert == lines.total() => format!(
            "No test's result changed. {} only moved, renamed or declared code.",
            count(lines.inert as usize, "line")
        ),
        ChangeKind::Refactor => "No test's result changed.".to_owned(),
        ChangeKind::Dependencies => dependencies::sentence(evidence)
            .unwrap_or_else(|| format!("Changes dependencies. Read {}.", harness_lines(evidence))),
        ChangeKind::Harness => {
            let mut harness = evidence.changes.iter().filter(|file| file.class == Class::Harness);
            let is_ci = harness.all(|file| names::is_ci(&file.edit.path));
            format!(
                "Changes {} only. Tests cannot judge it: read {}.",
                if is_ci { "CI" } else { "the harness" },
                harness_lines(evidence)
            )
        }
        ChangeKind::Tests => {
            let rewritten = found.new_tests.iter().filter(|(_, test)| test.is_rewritten).count();
            let tests = |number: usize| count(number, "passing test");
            match (new_tests - rewritten, rewritten) {
                (0, 0) => format!("Changes tests only. {pass}"),
                (0, _) => format!("Rewrites {}. No source changed.", tests(rewritten)),
                (added, 0) => format!("Adds {}. No source changed.", tests(added)),
                (added, _) => {
                    format!("Adds {} and rewrites {rewritten}. No source changed.", tests(added))
                }
            }
        }
        ChangeKind::Version => format!("Changes the version or the description only. {pass}"),
        ChangeKind::Format => format!("Changes layout and annotations only. {pass}"),
        ChangeKind::Docs => format!("Changes docs only. {pass}"),
    }
}

fn what_to_read(lines: LineCounts) -> Option<String> {
    let all = |number: u32| count(number as usize, "changed line");
    Some(match (lines.to_read(), lines.held, lines.inert) {
        (0, 0, _) => return None,
        (0, 1, 0) => "The tests hold the changed line.".to_owned(),
        (0, 2, 0) => "The tests hold both changed lines.".to_owned(),
        (0, held, 0) => format!("The tests hold all {}.", all(held)),
        (0, held, _) => {
            format!("The tests hold {}, and the rest cannot alter behaviour.", all(held))
        }
        (1, 0, 0) => "Read the changed line.".to_owned(),
        (2, 0, 0) => "Read both changed lines.".to_owned(),
        (to_read, 0, 0) => format!("Read all {}.", all(to_read)),
        (to_read, ..) => format!("Read {to_read} of {}.", all(lines.total())),
    })
}

/// How many lines of harness and of manifests differ.
fn harness_lines(evidence: &Evidence<'_>) -> String {
    let harness = evidence.changes.iter().filter(|file| file.class == Class::Harness);
    let runs = harness.cloned().flat_map(|file| {
        diff::changes(&super::lines_of(&file.edit.old), &super::lines_of(&file.edit.new))
    });
    count(runs.map(|run| run.old.len().max(run.new.len())).sum::<usize>().max(1), "line")
}
