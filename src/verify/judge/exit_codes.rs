//! The rules for an unknown runner, of which each view gives only an exit code.

use super::comparison::{Views, new_name, only_comments_changed};
use super::reasons::{FailureReason, Limit};
use super::{Rules, for_want_of};
use crate::protocol::{ChangeKind, Exit, Finding, FindingKind as Kind};
use crate::verify::experiment::Observation;
use crate::verify::findings::{self, Probes};

impl Rules<'_> {
    pub(super) fn by_exit_code(&mut self) {
        let Views { base, repro, patched, guard } = self.views;
        let reruns = self.evidence.reruns;
        self.found.limits.push(Limit::OnlyExitCodes);
        let differs = |first: &Observation, again: &[Observation]| {
            again.iter().any(|rerun| rerun.exit.success() != first.exit.success())
        };
        let is_flaky = differs(patched, &reruns.patched) || differs(repro, &reruns.repro);
        if is_flaky {
            let message = "The test command is flaky: it both passed and failed on the same files.";
            self.find(Kind::FlakyTest, message);
        }
        if !patched.exit.success() && !differs(patched, &reruns.patched) {
            let (exit, as_before) = (patched.exit.clone(), !base.exit.success());
            let failure = FailureReason::limit_of(patched)
                .unwrap_or(FailureReason::CommandFails { exit, as_before });
            return self.found.failures.push(failure);
        }
        self.found.findings.extend(findings::changed_assertions(self.evidence.changes));
        for name in &self.evidence.circumstances.expect {
            let message = format!("`{name}` cannot be checked: the runner names no tests.");
            self.find(Kind::ExpectedTestUnproven, message);
        }
        if !guard.exit.success() && !guard.is_of_same_tree(patched) && !self.evidence.only_new_tests
        {
            let (kind, message) = match guard.report.build_failed {
                true => (Kind::GuardBroken, "The old tests do not build against the new source."),
                false => (
                    Kind::ExpectationChanged,
                    "The test command passes only with the patch's own edits to the tests.",
                ),
            };
            self.found.findings.push(self.at_test_edit(Finding::new(kind, message)));
        }
        let unproven = match is_flaky || repro.exit.success() {
            true => Some(self.nothing_reproduced()),
            false => self.why_the_exit_code_shows_no_bug(),
        };
        self.found.kind = match &unproven {
            None => Some(ChangeKind::Fix),
            Some(finding) => {
                (finding.kind == Kind::ReproducedByError).then_some(ChangeKind::Feature)
            }
        };
        self.found.findings.extend(unproven.filter(|_| self.wants_fix()));
    }

    fn why_the_exit_code_shows_no_bug(&self) -> Option<Finding> {
        let (Views { base, repro, .. }, changes) = (self.views, self.evidence.changes);
        let never_ran = repro.report.build_failed
            || repro.cannot_start.is_some()
            || repro.exit == Exit::Timeout;
        let (probes, by_patch) =
            (Probes::new(changes), base.exit.success() || self.evidence.only_new_tests);
        let finding = if never_ran {
            let message = "Without the source change the tests do not build, load or finish, which does not show the bug.";
            Finding::new(Kind::ReproducedByError, message)
        } else if by_patch
            && let Some(name) = new_name(&repro.report.failure.missing, changes, &probes)
        {
            Finding::new(Kind::ReproducedByError, for_want_of(name))
        } else if by_patch && (only_comments_changed(changes) || probes.any_inspects_source()) {
            let message = "The tests tell the old source from the new by its text or its names, which does not show the bug.";
            Finding::new(Kind::NothingReproduced, message)
        } else {
            return None;
        };
        Some(self.at_test_edit(finding))
    }
}
