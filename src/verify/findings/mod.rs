//! The findings that a patch's diff shows. See `docs/findings.md`.

mod added;
mod assertion;
mod cases;
mod claim;
mod compare;
mod defined;
mod doctests;
mod edited;
mod exits;
mod file;
mod flow;
mod harness;
mod home;
mod lines;
mod literal;
mod locate;
mod markers;
mod outline;
mod probes;
mod runner;
mod shortcut;
mod special;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use defined::Defined;
pub use locate::locate;
pub use probes::Probes;

use self::file::{Bag, Changed, Texts, Version};
use crate::change::Files;
use crate::change::classify::ClassifiedEdit;
use crate::protocol::{Class, Finding, FindingKind, Side};
use crate::util::par_map;
use crate::util::text::one_line;

/// More of one kind in one file would tell a reviewer nothing new.
const PER_FILE_AND_KIND: usize = 3;

/// Findings that the diff shows, by file and line. With `per_test`, the runner's results show
/// which tests are gone, so those are left out.
pub fn findings(sorted: &[ClassifiedEdit], base: &dyn Files, per_test: bool) -> Vec<Finding> {
    // Tokens take twenty times the memory of their text, so only the files that matter are held.
    let telling =
        par_map(sorted, |file| matters(&Texts::new(&file.clone()), per_test).then_some(file));
    let texts: Vec<Texts<'_>> = telling.into_iter().flatten().map(Texts::new).collect();
    let files: Vec<Changed<'_>> = par_map(&texts, Changed::new).into_iter().flatten().collect();
    let mut report = Report::default();
    texts.iter().for_each(|file| harness::check(file, &mut report));
    lines::check(sorted, &mut report);
    doctests::check(&texts, &mut report);
    markers::check(&files, per_test, &mut report);
    compare::check(&files, per_test, &mut report);
    special::check(&files, base, &mut report);
    report.new_hits(&files, |version| exits::hits(version, per_test));
    report.new_hits(&files, runner::hits);
    runner::redefinitions(&files, &mut report);
    report.findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    report.findings
}

/// Whether either version holds a test or anything suspect. Of other files, only lines are read.
fn matters(texts: &Texts<'_>, per_test: bool) -> bool {
    let tells = |version: &Version<'_>| {
        version.has_tests()
            || !exits::hits(version, per_test).is_empty()
            || !runner::hits(version).is_empty()
    };
    texts.sorted.class != Class::Source
        || doctests::has_any(texts)
        || Changed::new(texts).is_some_and(|file| {
            tells(&file.old) || tells(&file.new) || special::has_suspects(&file)
        })
}

/// Something suspect in one version of a file. It is a finding if the patch added it.
struct Hit {
    kind: FindingKind,
    at: usize,
    message: String,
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

    /// Adds the hits that no function of the same name had before the patch.
    fn new_hits(&mut self, files: &[Changed<'_>], hits: impl Fn(&Version<'_>) -> Vec<Hit>) {
        let key = |version: &Version<'_>, hit: &Hit| {
            (version.outline.home_name(hit.at).to_owned(), hit.message.clone())
        };
        let old = files
            .iter()
            .flat_map(|file| hits(&file.old).into_iter().map(move |hit| key(&file.old, &hit)));
        let mut before: Bag<_> = old.collect();
        for Changed { new, .. } in files {
            for hit in hits(new).iter().filter(|hit| !before.take(&key(new, hit))) {
                self.add(hit.kind, new.path, Side::New, new.code.line(hit.at), &hit.message);
            }
        }
    }
}

/// How a message names a test or function.
fn named(name: &str) -> String {
    if name.is_empty() { "this file".to_owned() } else { format!("`{}`", one_line(name, 60)) }
}
