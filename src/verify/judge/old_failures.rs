//! Says when "it failed before" is an excuse.
//!
//! It excuses only the same failure, for a cause that is neither the sandbox nor the patch's own
//! dependencies, and only if that failure hides no later step.

use std::collections::{BTreeMap, HashSet};

use super::reasons::{FailureReason, Limit};
use super::{LaterStep, MOST_OF_A_KIND, OtherCheck, Rules, dependencies};
use crate::change::classify::steps;
use crate::ecosystem::signature;
use crate::protocol::{
    ChangeKind, Exit, Finding, FindingKind as Kind, Side, Signature, TestResult,
};
use crate::secret;
use crate::util::text::{self, words};
use crate::verify::experiment::Observation;

/// How a check's failure with the patch compares with its run in `base`.
enum Likeness {
    /// It passes in `base`.
    New,
    Same,
    /// It fails in both, with this new complaint if one can be named.
    Other(Option<String>),
}

impl<'a> Rules<'a> {
    /// Names the failing tests that the patch has not broken, and that are no more excused for that.
    pub(super) fn tests_that_still_fail(&mut self) {
        let (evidence, deciding) = (self.evidence, &self.comparison.deciding);
        let may_affect = |test: &TestResult| {
            evidence.source.kind == Some(ChangeKind::Refactor)
                || evidence.changes.iter().any(|file| Some(&file.edit.path) == test.file.as_ref())
        };
        let mut blocked = BTreeMap::<&String, Vec<&TestResult>>::new();
        let (old, mut rest) = (deciding.still_failing.iter().map(|test| (*test, true)), Vec::new());
        for (test, is_old) in old.chain(deciding.broken.iter().map(|test| (*test, false))) {
            match evidence.obstacles.get(&test.id) {
                Some(why) if !is_old || may_affect(test) => {
                    blocked.entry(why).or_default().push(test)
                }
                _ => rest.extend(is_old.then_some(test)),
            }
        }
        let mut found = Vec::new();
        for (why, tests) in blocked {
            let message =
                format!("{} in the sandbox, so the patch is untested there. {why}", fail(&tests));
            found.push((Kind::BlockedBySandbox, message, tests));
        }
        if !rest.is_empty() && dependencies::may_be_installed(evidence) {
            let message = format!(
                "{}, and may do so because of the patch's dependencies: the old code ran with the same ones.",
                fail(&rest)
            );
            found.push((Kind::TestStillFails, message, std::mem::take(&mut rest)));
        }
        let changed = rest.into_iter().filter_map(|test| Some((test, self.new_way_to_fail(test)?)));
        for (test, how) in changed.take(MOST_OF_A_KIND) {
            let message = format!("`{}` failed before too, but now fails {how}.", test.name());
            found.push((Kind::TestStillFails, message, vec![test]));
        }
        for (kind, message, tests) in found {
            self.found.findings.push(self.at_test(
                Finding::new(kind, message),
                tests[0],
                Side::New,
            ));
            self.found.named_failures.extend(tests.iter().map(|test| &*test.id));
        }
    }

    /// Completes "now fails", unless the test fails as it did.
    fn new_way_to_fail(&self, test: &TestResult) -> Option<String> {
        let (before, now) =
            (self.comparison.base.failure(test)?.signature.as_ref()?, test.signature()?);
        let known = self.lines_at(before, Side::Old);
        // A formatter may have spread a statement over several lines.
        let is_known = |line: &String| {
            let plain = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
            known.iter().any(|old| {
                plain(old).starts_with(&plain(line)) || plain(line).starts_with(&plain(old))
            })
        };
        if let Some(line) =
            self.lines_at(now, Side::New).into_iter().find(|it| !known.is_empty() && !is_known(it))
        {
            return Some(format!("at `{}`", text::one_line(&secret::mask(&line), 100)));
        }
        let new = now.new_details_since(before);
        let comes_again = |run: &Observation| {
            let again =
                run.report.tests.iter().find(|it| it.id == test.id).and_then(TestResult::signature);
            again.is_some_and(|again| new.iter().any(|it| again.has(*it)))
        };
        (!new.is_empty() && self.evidence.reruns.patched.iter().all(comes_again))
            .then(|| "with another error, or in another case".to_owned())
    }

    /// The text of each line that a failure names, in one version of the files.
    fn lines_at(&self, signature: &Signature, side: Side) -> Vec<String> {
        let (files, changes) = (self.evidence.base_files, self.evidence.changes);
        let read = |path: &str| match changes
            .iter()
            .find(|file| side == Side::New && file.edit.path == path)
        {
            Some(file) => file.edit.new.clone().map(|content| content.bytes.to_vec()),
            None => files.read(path),
        };
        // Go and Cargo give a path from the package's own folder.
        let only_match = |end: &str| {
            let end = format!("/{end}");
            let paths =
                Vec::from_iter(files.paths().into_iter().filter(|path| path.ends_with(&end)));
            read(paths.first().filter(|_| paths.len() == 1)?)
        };
        let line = |(path, number): &(String, u32)| {
            let bytes = read(path).or_else(|| only_match(path))?;
            let line =
                bytes.split(|byte| *byte == b'\n').nth((*number as usize).checked_sub(1)?)?;
            Some(String::from_utf8_lossy(line).trim().to_owned())
        };
        signature.places.iter().filter_map(line).collect()
    }

    /// Judges a test command that fails for no test's sake, and perhaps `as_before`.
    pub(super) fn failure_outside_tests(&mut self, as_before: bool) -> Option<FailureReason> {
        let (base, patched) = (self.views.base, self.views.patched);
        let failure = match patched.report.missed_threshold.clone() {
            Some(line)
                if base.report.missed_threshold.is_some()
                    && as_before
                    && self.evidence.steps.is_empty() =>
            {
                self.found
                    .limits
                    .push(Limit::FailsAsBefore(format!("The threshold of coverage ({line})")));
                return None;
            }
            Some(line) => FailureReason::LowCoverage(line),
            None => FailureReason::ExitUnexplained { exit: patched.exit.clone(), as_before },
        };
        let is_named = self.later_steps(true);
        // The step that seems not to have run may be the one which now fails.
        self.found.findings.retain(|finding| as_before || finding.kind != Kind::StepNotRun);
        (!is_named).then_some(failure)
    }

    /// Judges the steps that were run by themselves. If `one_fails` in the command, returns whether
    /// that one was found.
    pub(super) fn later_steps(&mut self, mut one_fails: bool) -> bool {
        let (mut is_found, mut unrun) = (false, Vec::new());
        for LaterStep { line, check } in self.evidence.steps {
            let line = format!("`{}`", text::one_line(line, 80));
            match check.as_ref().map(|check| (check, self.likeness(check))) {
                Some((check, _)) if check.patched.exit.success() => {}
                Some((check, Likeness::New)) => {
                    self.found
                        .failures
                        .push(FailureReason::StepFails { line, exit: check.patched.exit.clone() });
                    is_found = true;
                }
                // A step that fails by itself may only lack what an earlier step makes.
                Some((check, Likeness::Same)) if one_fails || check.patched.ran_a_test() => {
                    self.found.limits.push(Limit::FailsAsBefore(format!("The step {line}")));
                    (is_found, one_fails) = (true, false);
                }
                _ => unrun.push(line),
            }
        }
        if !unrun.is_empty() {
            let message = format!(
                "The test command fails with and without the patch, which hides what the patch does to {}. Give each step a check of its own, under [checks].",
                words::some_of(&unrun, 3)
            );
            self.find(Kind::StepNotRun, message);
        }
        is_found
    }

    /// Judges a check other than the tests that fails with the patch.
    pub(super) fn failed_check(&mut self, check: &OtherCheck) {
        let OtherCheck { patched, base } = check;
        let (command, exit) = (&patched.experiment.command, patched.exit.clone());
        let name = command.name.clone();
        if let Some(why) = base
            .as_ref()
            .and_then(|base| base.cannot_start.clone())
            .filter(|_| patched.cannot_start.is_some())
        {
            return self.found.limits.push(Limit::CheckNotRun { name, why });
        }
        let has_one_step = steps(&command.line, &command.dir, self.evidence.base_files).len() < 2;
        let how = match self.likeness(check) {
            Likeness::New => {
                let failure = FailureReason::limit_of(patched)
                    .unwrap_or(FailureReason::CheckFails { name, exit });
                return self.found.failures.push(failure);
            }
            Likeness::Other(Some(complaint)) => format!(", and now also says: {complaint}"),
            Likeness::Other(None) => ", and nothing shows that the failure is the same.".to_owned(),
            Likeness::Same => {
                match patched.hint.as_ref().filter(|_| patched.report.runner.is_some()) {
                    Some(why) => format!(", perhaps because of the sandbox. {why}"),
                    None if dependencies::may_be_installed(self.evidence) => {
                        ", but with the patch's dependencies installed.".to_owned()
                    }
                    None if !has_one_step => ", and that may hide its later steps.".to_owned(),
                    None => {
                        return self
                            .found
                            .limits
                            .push(Limit::FailsAsBefore(format!("The `{name}` check")));
                    }
                }
            }
        };
        self.find(
            Kind::CheckStillFails,
            format!("The `{name}` check fails ({exit}), as it did before the patch{how}"),
        );
    }

    fn likeness(&self, OtherCheck { patched, base }: &OtherCheck) -> Likeness {
        let Some(base) =
            base.as_ref().filter(|base| !base.exit.success() && patched.exit != Exit::Timeout)
        else {
            return Likeness::New;
        };
        if patched.has_failure() && base.has_failure() {
            let before = base.by_id();
            let is_same = |test: &TestResult| {
                let old = before.get(&*test.id).and_then(|old| old.signature());
                test.signature().zip(old).is_some_and(|(now, old)| now.new_since(old).is_empty())
            };
            return match patched.regressions(&[base]) {
                Some(_) => Likeness::New,
                None if patched.failures().all(is_same) => Likeness::Same,
                None => Likeness::Other(None),
            };
        }
        let [Some(now), Some(before)] =
            [patched, base].map(|run| run.report.failure.signature.as_ref())
        else {
            return Likeness::Other(None);
        };
        let new: HashSet<u32> = now.new_since(before).into_iter().collect();
        let is_new = |line: &&str| signature::complaint(line).is_some_and(|it| new.contains(&it));
        match new.is_empty() && base.exit == patched.exit && !now.complaints.is_empty() {
            true => Likeness::Same,
            false => Likeness::Other(
                patched.output.lines().find(is_new).map(|it| text::one_line(it.trim(), 200)),
            ),
        }
    }
}

/// Starts a sentence that says that these tests fail.
fn fail(tests: &[&TestResult]) -> String {
    match tests {
        [test] => format!("`{}` fails", test.name()),
        _ => format!("{} tests, such as `{}`, fail", tests.len(), tests[0].name()),
    }
}
