//! A file and a line for the findings that come from results.

use super::Evidence;
use crate::change::classify::{ClassifiedEdit, is_program, source_hunks};
use crate::change::diff;
use crate::protocol::{Content, Finding, FindingKind, ProofMark, Side, TestResult};
use crate::util::text::words;
use crate::verify::findings;

/// A longer list of one kind of finding is summed up in a last one.
const MOST_OF_A_KIND: usize = 50;

impl Evidence<'_> {
    /// One finding for each test, at the line that defines it.
    pub(super) fn about_tests(
        &self,
        kind: FindingKind,
        side: Side,
        tests: &[&TestResult],
        message: impl Fn(&str) -> String,
    ) -> Vec<Finding> {
        let about =
            |test: &&TestResult| self.at_test(Finding::new(kind, message(test.name())), test, side);
        let mut findings: Vec<Finding> = tests.iter().take(MOST_OF_A_KIND).map(about).collect();
        if let Some(rest) = tests.len().checked_sub(MOST_OF_A_KIND).filter(|rest| *rest > 0) {
            let message = format!("The same holds for {}.", words::count(rest, "more test"));
            findings.push(Finding::new(kind, message));
        }
        findings
    }

    pub(super) fn at_test(&self, finding: Finding, test: &TestResult, side: Side) -> Finding {
        let reported = test.file.clone().map(|file| (file, test.line.unwrap_or(1)));
        match findings::locate(test, side, self.sorted, self.base_files).or(reported) {
            Some((file, line)) => finding.at(&file, side, line),
            None => self.at_test_edit(finding),
        }
    }

    /// At the patch's first change to tests or harness, in an old file if it changes one.
    pub(super) fn at_test_edit(&self, finding: Finding) -> Finding {
        let edited = self.sorted.iter().filter(|file| file.repro != file.edit.old);
        match edited.min_by_key(|file| file.edit.old.is_none()) {
            Some(file) => at_first_change(finding, file),
            None => finding,
        }
    }

    /// Why no test shows the fix, at the first change that no test vouches for, in code if any is.
    pub(super) fn nothing_reproduced(&self) -> Finding {
        let finding = |message| Finding::new(FindingKind::NothingReproduced, message);
        let hunks = |files| source_hunks(files).map(|hunk| hunk.proof);
        let first_code = |files| hunks(files).find(|hunk| hunk.mark != ProofMark::CommentOnly);
        let mut programs = self.sorted.chunks(1).filter(|file| is_program(&file[0].edit.path));
        let code = programs.find_map(first_code).or_else(|| first_code(self.sorted));
        let Some(hunk) = code.or_else(|| hunks(self.sorted).next()) else {
            return self.at_test_edit(finding(match self.sorted {
                [] => "The patch is empty.",
                _ => "The patch changes no source, so there is no fix for a test to show.",
            }));
        };
        let finding = finding(
            "No test fails without the source change and passes with it, so nothing shows a fix.",
        );
        match (hunk.old_lines, hunk.new_lines) {
            (1.., 0) => finding.at(&hunk.path, Side::Old, hunk.old_start),
            _ => finding.at(&hunk.path, Side::New, hunk.new_start),
        }
    }
}

/// `guard` differs from the patched file in tests and harness alone.
fn at_first_change(finding: Finding, file: &ClassifiedEdit) -> Finding {
    fn lines(content: &Option<Content>) -> Vec<&[u8]> {
        diff::split_lines(content.as_ref().map_or(&[], |it| &it.bytes))
    }
    let (old, new) = (lines(&file.guard), lines(&file.edit.new));
    let same = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let side = if file.edit.new.is_some() { Side::New } else { Side::Old };
    finding.at(&file.edit.path, side, same.min(new.len().saturating_sub(1)) as u32 + 1)
}
