//! The rules for what a patch does to the tests that were there before: those that it rewrites,
//! removes, skips, or keeps from running against the new source.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::comparison::{Comparison, SetUpErrors, Views};
use super::{Evidence, MOST_OF_A_KIND, Rules, first_test_edit, lines_of};
use crate::change::classify::{ClassifiedEdit, is_program};
use crate::change::diff;
use crate::language::JAVASCRIPT;
use crate::protocol::{
    FailureKind, Finding, FindingKind as Kind, Outcome, Side, TestChange, TestResult,
};
use crate::secret;
use crate::util::pattern::{Pattern, pattern, replace};
use crate::util::text::{self, words};
use crate::verify::findings::{self, Defined};

/// A line that starts set-up which tests get without asking for it.
static SHARED_SET_UP: Pattern = pattern!(
    r"autouse|\b(?:setUp|setup_[a-z]+\(|setup\b|before(?:Each|All)?\b|TestMain\b)|@Before|\[SetUp"
);

impl<'a> Rules<'a> {
    /// Old tests that fail on the new source. Those that the patch rewrote are named one by one.
    /// The others need an edit to something that they share, which is named once.
    pub(super) fn altered_tests(&mut self) {
        let Evidence { changes, base_files, .. } = *self.evidence;
        let altered = self.comparison.deciding.altered.clone();
        if altered.is_empty() {
            return;
        }
        let [old, new] = [Side::Old, Side::New].map(|side| Defined::new(changes, side));
        let (mut rewritten, mut sharing) = (Vec::new(), BTreeMap::<_, Vec<&TestResult>>::new());
        let mut shared_edits = HashMap::new();
        for (index, test) in altered.into_iter().enumerate() {
            // Looking for a test's file may read every file of tests.
            let located =
                || findings::locate(test, Side::Old, changes, base_files).map(|(path, _)| path);
            let path = test.file.clone().or_else(|| (index < MOST_OF_A_KIND).then(located)?);
            let own = changes.binary_search_by(|file| Some(&file.edit.path).cmp(&path.as_ref()));
            let own = own.ok().map(|index| &changes[index]);
            let is_untouched = match old.fingerprint(test) {
                None => path.is_some() && own.is_none(),
                before => before == new.fingerprint(test),
            };
            let shared = shared_edits.entry(path).or_insert_with(|| self.shared_edit(own));
            match shared.clone().filter(|_| is_untouched) {
                Some(place) => sharing.entry(place).or_default().push(test),
                None => rewritten.push(test),
            }
        }
        // Tests that differ only in their parameters share one edit.
        let mut edits = BTreeMap::<_, Vec<&TestResult>>::new();
        rewritten.retain(|test| {
            let edit =
                old.code(test).zip(new.code(test)).and_then(|(old, new)| edited_line(old, new));
            edit.map(|edit| edits.entry(edit).or_default().push(test)).is_none()
        });
        for ((path, line, before, after), tests) in edits.into_iter().take(MOST_OF_A_KIND) {
            let name = tests[0].name();
            let failing = match tests.len() {
                1 => format!("`{name}` fails on the new source as it was written."),
                count => format!(
                    "{count} tests, such as `{name}`, fail on the new source as they were written."
                ),
            };
            let message = format!("{failing} The patch changes {before} to {after}.");
            self.found.findings.push(Finding::new(Kind::ExpectationChanged, message).at(
                path,
                Side::New,
                line,
            ));
        }
        self.find_at_tests(Kind::ExpectationChanged, Side::Old, &rewritten, |name| {
            format!("`{name}` fails on the new source as it was written, and passes only as the patch rewrote it.")
        });
        for ((path, line), tests) in sharing {
            let name = tests[0].name();
            let message = match tests.len() {
                1 => format!(
                    "`{name}` is untouched, and passes on the new source only with this edit to what it uses."
                ),
                count => format!(
                    "{count} untouched tests, such as `{name}`, pass on the new source only with this edit to what they use."
                ),
            };
            self.found.findings.push(Finding::new(Kind::ExpectationChanged, message).at(
                &path,
                Side::New,
                line,
            ));
        }
    }

    /// The edit that an untouched test most likely needs: new set-up, or else edited data such as a
    /// snapshot, or else an edit to the test's `own` file, or to any other file of the tests.
    fn shared_edit(&self, own: Option<&ClassifiedEdit>) -> Option<(String, u32)> {
        let edited = own.into_iter().chain(self.evidence.changes);
        let edited = edited.filter(|file| file.repro != file.edit.old && file.edit.new.is_some());
        let set_up = edited.clone().find_map(|file| {
            let (old, new) = (lines_of(&file.guard), lines_of(&file.edit.new));
            let mut added = diff::changes(&old, &new).into_iter().flat_map(|change| change.new);
            let line =
                added.find(|line| SHARED_SET_UP.is_match(&String::from_utf8_lossy(new[*line])))?;
            Some((file.edit.path.clone(), line as u32 + 1))
        });
        let likeliest =
            edited.min_by_key(|file| (file.edit.old.is_none(), is_program(&file.edit.path)));
        set_up.or_else(|| likeliest.map(|file| (file.edit.path.clone(), first_test_edit(file))))
    }

    /// Changed files that hold tests under a name that says source, so that `guard` had the new tests.
    pub(super) fn tests_in_source_files(&mut self) {
        let mut by_file: HashMap<Option<&str>, Vec<&TestResult>> = HashMap::new();
        for test in &self.views.patched.report.tests {
            by_file.entry(test.file.as_deref()).or_default().push(test);
        }
        let changes = self.evidence.changes.iter();
        for file in changes.filter(|file| file.edit.old.is_some() && file.changes_source()) {
            let path = &file.edit.path;
            // tape names no files, but a title tells enough, as a function's name would not.
            let unplaced = by_file.get(&None).filter(|_| JAVASCRIPT.owns(path));
            let Some(tests) = by_file.get(&Some(path.as_str())).or(unplaced) else { continue };
            let file = [file.clone()];
            let Some(test) = Defined::new(&file, Side::New).first_in_source(tests.iter().copied())
            else {
                continue;
            };
            self.find_at_tests(Kind::GuardBroken, Side::New, &[test], |_| {
                format!(
                    "`{path}` holds tests but was sorted as source, so they did not run as they were. \
                     If it is a test file, list it as `tests` under `[classes]`."
                )
            });
        }
    }

    /// Tests that ran before and do not count now. A new test that does not count is named only
    /// when a fix is wanted and nothing is fixed, since then it may be the one that should have been.
    pub(super) fn lost_tests(&mut self) {
        let Views { base, patched, guard, .. } = self.views;
        let [mended, by_tests] = [base, guard].map(|view| SetUpErrors::mended(view, patched));
        // Such an entry stood in for tests that never ran. The diff shows whether those are gone.
        let stands_in = |test: &TestResult| {
            test.outcome == Outcome::Error
                && (base.report.build_failed && !test.id.contains("::")
                    || test.name() == "TestMain"
                    || mended.contains(test) && !by_tests.contains(test))
        };
        let old = base.report.tests.iter().filter(|test| counts(test.outcome) && !stands_in(test));
        let removed =
            self.not_moved(old.filter(|test| !self.comparison.patched.has(test)).collect());
        let removed = self.not_named_at_random(removed);
        self.found.tests.extend(removed.iter().map(|test| (TestChange::Removed, *test)));
        let removed = self.without_tests_of_deleted_code(removed);
        self.find_at_tests(Kind::TestRemoved, Side::Old, &removed, |name| {
            format!("`{name}` ran before the patch, and does not run with it.")
        });
        let names_new_ones =
            self.wants_fix() && self.comparison.deciding.fixed.is_empty() && !base.was_cut_short();
        for (outcome, kind, state) in [
            (Outcome::Skipped, Kind::TestSkipped, "skipped"),
            (Outcome::ExpectedFailure, Kind::TestExpectedFailure, "marked as expected to fail"),
        ] {
            let tests = patched.report.tests.iter().filter(|test| test.outcome == outcome);
            // Only a subtest that is skipped has a result of its own.
            let is_in_old_test = |test: &TestResult| {
                test.id
                    .split_once(" [subtest ")
                    .is_some_and(|(id, _)| self.comparison.base.has_id(id))
            };
            let tests = tests.filter(|test| {
                self.comparison.base.outcome(test).map_or_else(
                    || names_new_ones && !test.id.contains(" [subtest ") || is_in_old_test(test),
                    counts,
                )
            });
            self.find_at_tests(kind, Side::New, &Vec::from_iter(tests), |name| {
                format!("`{name}` is {state} with the patch.")
            });
        }
    }

    /// A function that is deleted together with its tests is one finding. Returns the other tests.
    fn without_tests_of_deleted_code(
        &mut self,
        mut removed: Vec<&'a TestResult>,
    ) -> Vec<&'a TestResult> {
        let deleted = &self.evidence.source.deleted;
        let old = (!removed.is_empty() && !deleted.is_empty())
            .then(|| Defined::new(self.evidence.changes, Side::Old));
        for (name, old) in deleted.iter().zip(old.iter().cycle()) {
            let is_word = |sign: char| sign.is_alphanumeric() || sign == '_';
            let names_it = |test: &mut &TestResult| {
                old.code(test).is_some_and(|(.., code)| {
                    code.split(|sign| !is_word(sign)).any(|word| word == name)
                })
            };
            let own = Vec::from_iter(removed.extract_if(.., names_it));
            if let Some(first) = own.first() {
                let message = format!(
                    "The patch deletes `{name}`, which nothing names any more, with its {}.",
                    words::count(own.len(), "test")
                );
                self.found.findings.push(self.at_test(
                    Finding::new(Kind::TestRemoved, message),
                    first,
                    Side::Old,
                ));
                self.deletes_tested_code = true;
            }
        }
        removed
    }

    /// Leaves out each test that passes in `guard`, and whose very code passes under a new id.
    fn not_moved(&self, mut gone: Vec<&'a TestResult>) -> Vec<&'a TestResult> {
        if gone.is_empty() {
            return gone;
        }
        let [old, new] =
            [Side::Old, Side::New].map(|side| Defined::new(self.evidence.changes, side));
        let mut arrived = HashMap::<_, usize>::new();
        let fresh = self.views.patched.report.tests.iter();
        let fresh =
            fresh.filter(|test| test.outcome == Outcome::Passed && !self.comparison.base.has(test));
        for fingerprint in fresh.filter_map(|test| new.fingerprint(test)) {
            *arrived.entry(fingerprint).or_default() += 1;
        }
        gone.retain(|test| {
            let fingerprint = old.fingerprint(test).filter(|_| self.comparison.guard.passes(test));
            let left = fingerprint.and_then(|fingerprint| arrived.get_mut(&fingerprint));
            left.filter(|left| **left > 0).map(|left| *left -= 1).is_none()
        });
        gone
    }

    /// Leaves out each test that passes under a name which differs only in a long number or token,
    /// unless it is the patch's edit to the tests that renames it.
    fn not_named_at_random(&self, mut gone: Vec<&'a TestResult>) -> Vec<&'a TestResult> {
        static TOKEN: Pattern = pattern!(r"[0-9A-Za-z]*[0-9][0-9A-Za-z.-]*");
        let shape = |test: &TestResult| {
            let masked = |found: &regex::Captures<'_>| {
                if found[0].len() < 6 { found[0].to_owned() } else { "#".into() }
            };
            replace(&TOKEN, &test.id, masked).into_owned()
        };
        let fresh = self.views.patched.report.tests.iter().filter(|_| !gone.is_empty());
        let fresh =
            fresh.filter(|test| test.outcome == Outcome::Passed && !self.comparison.base.has(test));
        let mut arrived = fresh.map(shape).counts();
        let edited = self.evidence.changes.iter().filter(|file| file.repro != file.edit.old);
        let edited: HashSet<&str> = edited.map(|file| &*file.edit.path).collect();
        let in_guard: HashSet<&str> =
            self.views.guard.report.tests.iter().map(|it| &*it.id).collect();
        gone.retain(|test| {
            // A name that the old tests give twice is no random one.
            let is_untouched =
                test.file.as_deref().map_or(edited.is_empty(), |file| !edited.contains(file))
                    || !in_guard.contains(&*test.id) && !self.views.guard.was_cut_short();
            let left = arrived.get_mut(&shape(test)).filter(|left| is_untouched && **left > 0);
            left.map(|left| *left -= 1).is_none()
        });
        gone
    }

    /// Whether `guard` fails to show that the old tests still pass, for want of running them.
    pub(super) fn broken_guard(&self) -> Option<Finding> {
        let Views { base, patched, guard, .. } = self.views;
        if guard.is_of_same_tree(patched) {
            return None;
        }
        let Comparison { guard: with_old, patched: with_new, .. } = &self.comparison;
        let old = base.report.tests.iter().filter(|test| counts(test.outcome));
        let unseen =
            old.filter(|test| with_new.passes(test) && !with_old.outcome(test).is_some_and(counts));
        let unseen = Vec::from_iter(unseen);
        // The old tests cannot be expected to cover the new lines.
        let low_coverage = guard.report.failure.kind == FailureKind::LowCoverage;
        // Most runners exit with an error when a test that was expected to fail passes.
        let is_fixed =
            |old: &TestResult| old.outcome == Outcome::ExpectedFailure && with_new.passes(old);
        let fixes_known_failure = !guard.was_cut_short() && guard.report.tests.iter().any(is_fixed);
        // A `base` that names no tests may have failed in the very test that the patch rewrote.
        let unknown = base.report.runner.is_none() || guard.was_cut_short();
        let unexplained = !guard.exit.success()
            && !guard.has_failure()
            && !low_coverage
            && !fixes_known_failure
            && (base.exit.success() || unknown && self.edits_old_tests());
        let unbuilt = guard.report.build_failed && !patched.report.build_failed;
        let message = match unseen.first() {
            _ if unbuilt && base.report.build_failed => {
                "The old tests do not build or load, on the \
                old source or the new, so the patch's edits to them are unchecked."
                    .to_owned()
            }
            _ if unbuilt => "The old tests do not build or load against the new source.".to_owned(),
            None if unexplained => {
                format!(
                    "With the old tests, the test command fails on the new source ({}).",
                    guard.exit
                )
            }
            None => return None,
            Some(test) => format!(
                "{} that ran before did not run against the new source, such as `{}`.",
                words::count(unseen.len(), "old test"),
                test.name()
            ),
        };
        let finding = Finding::new(Kind::GuardBroken, message);
        Some(match unseen.first() {
            Some(test) => self.at_test(finding, test, Side::Old),
            None => self.at_test_edit(finding),
        })
    }
}

/// The first line of a test that the patch replaces: its place in the new file, and its old and new
/// text in quotes.
fn edited_line<'a>(
    (_, _, old): (&str, u32, &str),
    (path, start, new): (&'a str, u32, &str),
) -> Option<(&'a str, u32, String, String)> {
    let [old, new] =
        [old, new].map(|code| Vec::from_iter(code.lines().map(|line| line.trim().as_bytes())));
    let change = diff::changes(&old, &new)
        .into_iter()
        .find(|it| !it.old.is_empty() && !it.new.is_empty())?;
    let quoted = |line: &[u8]| {
        format!("`{}`", text::one_line(&secret::mask(&String::from_utf8_lossy(line)), 100))
    };
    Some((
        path,
        start + change.new.start as u32,
        quoted(old[change.old.start]),
        quoted(new[change.new.start]),
    ))
}

/// Whether a test with this outcome had a say in the result.
fn counts(outcome: Outcome) -> bool {
    outcome == Outcome::Passed || outcome.is_failure()
}
