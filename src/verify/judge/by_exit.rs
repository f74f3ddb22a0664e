//! The verdict when the runner is unknown, and each view gives only an exit code.

use super::missing::{explain, new_name};
use super::{Evidence, Observed, Views, only_comments_changed};
use crate::protocol::{Exit, Finding, FindingKind, Verdict};
use crate::verify::findings::Probes;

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
    let flaky = differs(patched, &reruns.patched) || differs(repro, &reruns.repro);
    if flaky || differs(guard, &reruns.guard) {
        find(
            FindingKind::FlakyTest,
            "The test command is flaky: it both passed and failed on the same files.",
        );
    }
    if !patched.exit.success() && !differs(patched, &reruns.patched) {
        let before = if base.exit.success() { "" } else { ", as it did without" };
        verdict
            .failures
            .push(format!("The test command fails with the patch ({}){before}.", patched.exit));
        return;
    }
    for name in evidence.expect {
        find(
            FindingKind::ExpectedTestUnproven,
            &format!("`{name}` cannot be checked: the runner names no tests."),
        );
    }
    if !guard.exit.success() && !std::ptr::eq(guard, patched) && !evidence.only_new_tests {
        let (kind, message) = match guard.report.build_failed {
            true => {
                (FindingKind::GuardBroken, "The old tests do not build against the new source.")
            }
            false => (
                FindingKind::ExpectationChanged,
                "The test command passes only with the patch's own edits to the tests.",
            ),
        };
        verdict.findings.push(evidence.at_test_edit(Finding::new(kind, message)));
    }
    verdict.findings.extend(if flaky {
        Some(evidence.nothing_reproduced())
    } else {
        unproven(evidence)
    });
}

/// Why the command's failure in `repro` does not show a bug, if it does not.
fn unproven(evidence: &Evidence<'_>) -> Option<Finding> {
    let (Views { base, repro, .. }, sorted) = (evidence.views, evidence.sorted);
    if repro.exit.success() {
        return Some(evidence.nothing_reproduced());
    }
    let never_ran =
        repro.report.build_failed || repro.cannot_start.is_some() || repro.exit == Exit::Timeout;
    let (probes, by_patch) = (Probes::new(sorted), base.exit.success() || evidence.only_new_tests);
    let finding = if never_ran {
        let message = "Without the source change the tests do not build, load or finish, which does not show the bug.";
        Finding::new(FindingKind::ReproducedByError, message)
    } else if by_patch && let Some(name) = new_name(&repro.report.failure.missing, sorted, &probes)
    {
        Finding::new(FindingKind::ReproducedByError, explain(name))
    } else if by_patch && (only_comments_changed(sorted) || probes.any_inspects_source()) {
        let message = "The tests tell the old source from the new by its text or its names, which does not show the bug.";
        Finding::new(FindingKind::NothingReproduced, message)
    } else {
        return None;
    };
    Some(evidence.at_test_edit(finding))
}
