//! After the verdict: take back each source hunk in turn, and see whether the tests notice.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use super::examine::Reproduced;
use super::lab::{Assay, Lab};
use super::recorder::Recorder;
use crate::change::classify::{ClassifiedEdit, SourceHunk, source_hunks};
use crate::config::CheckCommand;
use crate::protocol::{Exit, HunkProof, Outcome, ProofMark, TestResult, View};
use crate::verify::judge::Observed;

pub(super) struct Prover<'a> {
    pub lab: &'a Lab<'a>,
    pub tests: &'a CheckCommand,
    pub reproduced: &'a Reproduced,
    pub cancel: &'a CancellationToken,
}

impl Prover<'_> {
    /// Hunks past the time budget, or past a cancel, get no mark.
    pub async fn prove(&self, sorted: &[ClassifiedEdit], recorder: &Recorder) {
        let deadline =
            Instant::now() + Duration::from_millis(self.lab.settings.budgets.proof_time_ms);
        let in_time = source_hunks(sorted)
            .take_while(|_| Instant::now() < deadline && !self.cancel.is_cancelled());
        let mut proofs = futures_util::stream::iter(in_time)
            .map(|hunk| self.try_hunk(hunk, deadline))
            .buffered(self.lab.slots());
        while let Some(proof) = proofs.next().await {
            if recorder.proof(proof).is_err() {
                self.cancel.cancel();
            }
        }
    }

    async fn try_hunk(&self, hunk: SourceHunk, deadline: Instant) -> HunkProof {
        if hunk.proof.mark == ProofMark::CommentOnly {
            return hunk.proof;
        }
        let mut tree = self.reproduced.patched.clone();
        tree.set(&hunk.proof.path, hunk.reverted);
        let left = deadline.saturating_duration_since(Instant::now());
        let time = left.min(Duration::from_millis(self.lab.settings.budgets.check_time_ms));
        let tests = &self.reproduced.tests;
        let assay =
            Assay { only: tests, rerun: true, ..Assay::new(self.tests, &tree, View::Patched) };
        let observed = self.lab.run_unrecorded(assay, time, self.cancel).await;
        HunkProof {
            mark: observed.map_or(ProofMark::NotTried, |observed| mark(&observed, tests)),
            ..hunk.proof
        }
    }
}

fn mark(observed: &Observed, reproducing: &[TestResult]) -> ProofMark {
    let now = observed.by_id();
    let outcome = |test: &TestResult| now.get(test.id.as_str()).map(|it| it.outcome);
    let failing = reproducing.iter().filter(|test| outcome(test).is_some_and(Outcome::is_failure));
    let tests: Vec<String> = failing.map(|test| test.name().to_owned()).collect();
    let all_pass = match reproducing {
        [] => observed.exit.success(),
        _ => reproducing.iter().all(|test| outcome(test) == Some(Outcome::Passed)),
    };
    match observed.exit {
        Exit::Cancelled | Exit::Timeout | Exit::NotStarted(_) => ProofMark::NotTried,
        _ if all_pass => ProofMark::Unproven,
        _ if tests.is_empty() && observed.report.build_failed => ProofMark::NeededToBuild,
        _ if tests.is_empty() && observed.exit.success() => ProofMark::NotTried,
        _ => ProofMark::Pinned { tests },
    }
}
