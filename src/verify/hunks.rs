//! Takes back each source hunk in turn, to see whether the tests that the patch fixes notice.
//!
//! This happens after the verdict and changes no status, so its marks go to a side file.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use super::experiment::{Experiment, Instrumentation, Observation};
use super::runner::CheckRunner;
use crate::change::classify::{ClassifiedEdit, SourceHunk, source_hunks};
use crate::protocol::{Exit, HunkProof, Outcome, ProofMark, TestResult};

/// `proof` is the experiment that shows the fix. Hunks past the time budget, or past a cancel, get
/// no mark.
pub async fn prove_hunks(
    runner: &CheckRunner<'_>,
    changes: &[ClassifiedEdit],
    proof: &Experiment,
    cancel: &CancellationToken,
) {
    let deadline = Instant::now() + Duration::from_millis(runner.settings.budgets.proof_time_ms);
    let try_hunk = |hunk: SourceHunk| async move {
        if hunk.proof.mark == ProofMark::CommentOnly {
            return hunk.proof;
        }
        let instrumentation = Instrumentation::replace(&hunk.proof.path, hunk.reverted);
        let experiment = Experiment { instrumentation, ..proof.clone() };
        let time = deadline.saturating_duration_since(Instant::now()).min(runner.time_limit());
        let observed = runner.run_unrecorded(&experiment, time, cancel).await;
        HunkProof { mark: observed.as_ref().map_or(ProofMark::NotTried, mark), ..hunk.proof }
    };
    let in_time =
        source_hunks(changes).take_while(|_| Instant::now() < deadline && !cancel.is_cancelled());
    let mut marked = futures_util::stream::iter(in_time).map(try_hunk).buffered(runner.slots());
    while let Some(hunk) = marked.next().await {
        if runner.recorder.proof(hunk).is_err() {
            cancel.cancel();
        }
    }
}

fn mark(reverted: &Observation) -> ProofMark {
    let (fixed, now) = (&reverted.experiment.filter, reverted.by_id());
    let outcome = |test: &TestResult| now.get(test.id.as_str()).map(|result| result.outcome);
    let failing = fixed.iter().filter(|test| outcome(test).is_some_and(Outcome::is_failure));
    let tests: Vec<String> = failing.map(|test| test.name().to_owned()).collect();
    let all_pass = match &fixed[..] {
        [] => reverted.exit.success(),
        _ => fixed.iter().all(|test| outcome(test) == Some(Outcome::Passed)),
    };
    match reverted.exit {
        Exit::Cancelled | Exit::Timeout | Exit::NotStarted(_) => ProofMark::NotTried,
        _ if all_pass => ProofMark::Unproven,
        _ if tests.is_empty() && reverted.report.build_failed => ProofMark::NeededToBuild,
        _ if tests.is_empty() && reverted.exit.success() => ProofMark::NotTried,
        _ => ProofMark::Pinned { tests },
    }
}
