//! The verdict when the runner is unknown, and each view gives only an exit code.

use super::missing::needs_new_name;
use super::{Evidence, Observed, Views};
use crate::protocol::{Exit, Finding, FindingKind, Verdict};

pub(super) fn judge(evidence: &Evidence<'_>, verdict: &mut Verdict) {
    let Views { base, repro, patched, guard } = evidence.views;
    let reruns = evidence.reruns;
    verdict.limits.push(
        "Single tests: the runner is unknown, so exit codes and the diff were all there was to go by.".to_owned(),
    );
    let differs = |first: &Observed, again: &[Observed]| {
        again.iter().any(|it| it.exit.success() != first.exit.success())
    };
    let mut find =
        |kind: FindingKind, message: &str| verdict.findings.push(Finding::new(kind, message));
    if differs(patched, &reruns.patched)
        || differs(repro, &reruns.repro)
        || differs(guard, &reruns.guard)
    {
        find(
            FindingKind::FlakyTest,
            "The test command is flaky: it both passed and failed on the same files.",
        );
    }
    if !patched.exit.success() {
        if !differs(patched, &reruns.patched) {
            let before = if base.exit.success() { "" } else { ", as it did without" };
            verdict
                .failures
                .push(format!("The test command fails with the patch ({}){before}.", patched.exit));
        }
        return;
    }
    for name in evidence.expect {
        find(
            FindingKind::ExpectedTestUnproven,
            &format!("`{name}` cannot be checked: the runner names no tests."),
        );
    }
    if guard.report.build_failed {
        find(FindingKind::GuardBroken, "The old tests do not build against the new source.");
    } else if !guard.exit.success() {
        find(
            FindingKind::ExpectationChanged,
            "The test command passes only with the patch's own edits to the tests.",
        );
    }
    let never_ran = repro.report.build_failed
        || repro.cannot_start.is_some()
        || matches!(repro.exit, Exit::Timeout);
    if repro.exit.success() {
        verdict.findings.push(evidence.nothing_reproduced());
    } else if never_ran || base.exit.success() && needs_new_name(&repro.output, evidence.sorted) {
        let message = "Without the source change the tests do not build, load or finish, which does not show the bug.";
        find(FindingKind::ReproducedByError, message);
    }
}
