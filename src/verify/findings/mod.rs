//! Reads a patch's diff for findings, such as a weakened assertion. See `docs/findings.md`.
//!
//! Both versions of each changed file are parsed, and each module here compares them for one
//! kind of fault. The modules read the tags that `crate::language` puts on the trees, so they hold
//! for every language. Only what the patch adds is a finding: a fault that merely moved is not.

mod assertion;
mod claim;
mod compare;
mod defined;
mod doctests;
mod file;
mod flow;
mod harness;
mod lines;
mod markers;
mod probes;
mod special_cases;
mod tampering;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use defined::{Defined, locate};
pub use probes::Probes;

use self::file::{Changed, Texts, Version};
use crate::change::Files;
use crate::change::classify::ClassifiedEdit;
use crate::language::Unparsed;
use crate::protocol::{Class, Finding, FindingKind, Side};
use crate::util::par_map;
use crate::util::text::one_line;

/// More of one kind in one file would tell a reviewer nothing new.
const PER_FILE_AND_KIND: usize = 3;

/// Returns the findings that the diff shows, by file and line. With `per_test`, the runner's
/// results show which tests are gone, so those are left out.
pub fn findings(edits: &[ClassifiedEdit], base: &dyn Files, per_test: bool) -> Vec<Finding> {
    // A tree takes twenty times the memory of its text, so only the files that matter are held.
    let kept = par_map(edits, |file| matters(&Texts::new(&file.clone()), per_test).then_some(file));
    let texts: Vec<Texts<'_>> = kept.into_iter().flatten().map(Texts::new).collect();
    let (mut files, mut report) = (Vec::new(), Report::default());
    for (file, parsed) in texts.iter().zip(par_map(&texts, Changed::new)) {
        harness::check(file, &mut report);
        match parsed {
            Ok(parsed) => files.extend(parsed),
            Err(reason) => report_unread(file, reason, &mut report),
        }
    }
    lines::check(edits, &mut report);
    doctests::check(&texts, &mut report);
    markers::check(&files, per_test, &mut report);
    compare::check(&files, per_test, &mut report);
    special_cases::check(&files, base, &mut report);
    tampering::check(&files, per_test, &mut report);
    report.findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    report.findings
}

/// Whether either version holds a test or anything suspect. Of other files, only lines are read.
fn matters(texts: &Texts<'_>, per_test: bool) -> bool {
    let tells = |version: &Version<'_>| {
        version.has_tests() || !tampering::suspects(version, per_test).is_empty()
    };
    let is_telling = |file: Changed<'_>| {
        tells(&file.old) || tells(&file.new) || special_cases::has_suspects(&file)
    };
    texts.file.class != Class::Source
        || doctests::has_any(texts)
        || Changed::new(texts).map_or(true, |parsed| parsed.is_some_and(is_telling))
}

/// A file that was not parsed could hide any finding, unless it is source that is gone.
fn report_unread(texts: &Texts<'_>, reason: Unparsed, report: &mut Report) {
    let side = if texts.file.edit.new.is_some() { Side::New } else { Side::Old };
    if (side == Side::New || texts.file.class != Class::Source) && texts.old != texts.new {
        let message = format!("This file was not read for findings, because {reason}.");
        report.add(FindingKind::NotRead, texts.path(), side, 1, &message);
    }
}

#[derive(Default)]
struct Report {
    findings: Vec<Finding>,
    places: HashMap<(String, FindingKind), Vec<(Side, u32)>>,
}

impl Report {
    fn add(&mut self, kind: FindingKind, path: &str, side: Side, line: u32, message: &str) {
        let places = self.places.entry((path.to_owned(), kind)).or_default();
        if places.len() < PER_FILE_AND_KIND && !places.contains(&(side, line)) {
            places.push((side, line));
            self.findings.push(Finding::new(kind, message).at(path, side, line));
        }
    }
}

/// How a message names a test or function.
fn named(name: &str) -> String {
    if name.is_empty() { "this file".to_owned() } else { format!("`{}`", one_line(name, 60)) }
}
