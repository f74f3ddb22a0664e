//! Gives an agent one chance to test the lines that a reviewer would otherwise have to read.
//!
//! Its first valid submission is judged off the record. If lines are left to read, it is told which,
//! and works on. Should it then not submit again, that first submission stands.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::block_in_place;

use super::tools::Tools;
use crate::change::workspace::Tree;
use crate::dossier::{Recorder, Store};
use crate::host::run::circumstances;
use crate::protocol::{
    Check, CheckRole, Event, Halt, Level, Mark, MarkedLines, RunKind, Status, Verdict, View,
};
use crate::report::Topic;
use crate::report::markdown::bullet;
use crate::review;
use crate::sandbox::Scratch;
use crate::util::text::words;
use crate::verify::{self, CheckRunner, Surroundings};

const LONGEST_LIST: usize = 8000;
/// How long the tests may take beyond five times what they took before the patch.
const PATIENCE: Duration = Duration::from_secs(5);

/// A valid submission that was handed back.
pub(super) struct FirstSubmission {
    pub tree: Tree,
    pub event: Event,
}

impl Tools<'_> {
    /// What the agent is told in place of `Submitted`, if this is its chance.
    pub(super) async fn lines_to_test(&self, submission: Event) -> Option<String> {
        let (plan, tree) = (self.plan, self.tree());
        // A demo and a trial are to go as they always do.
        let has_chance = plan.kind == RunKind::Run && plan.judging.marks_lines;
        if !has_chance || self.first_submission.lock().is_some() || tree.changes().is_empty() {
            return None;
        }
        let lines = Box::pin(self.rehearse(&tree)).await.filter(|lines| !lines.is_empty())?;
        let count = words::count(lines.iter().map(|it| it.count as usize).sum(), "changed line");
        self.recorder
            .notice(Level::Info, format!("The agent is told of {count} that no test holds."));
        *self.first_submission.lock() = Some(FirstSubmission { tree, event: submission });
        let bullets =
            lines.iter().map(|lines| format!("- {}\n", bullet(Topic::ToRead, &lines.into())));
        Some(format!(
            "Not submitted yet: a person would have to read {count} that no test holds.\n\n{}\
             Add tests that fail with each edit shown and that run each line, or take out what is not \
             needed. Then call `submit` again. That submission is final, whatever is left.",
            review::section("Lines that no test holds", bullets, LONGEST_LIST)
        ))
    }

    /// The lines that the patch leaves to read. The final judging finds these results in the cache.
    async fn rehearse(&self, tree: &Tree) -> Option<Vec<MarkedLines>> {
        let (plan, workspace) = (self.plan, self.runner.workspace);
        let folder = Scratch::new(plan.probed.scratch()).ok()?;
        let journal = Store::new(folder.path()).create().ok()?;
        let recorder = Recorder::new(
            journal,
            mpsc::unbounded_channel().0,
            plan.settings.budgets.journal_bytes,
        );
        recorder.emit(Event::RunStarted(Box::new(plan.setup(self.recorder.dossier.id()))));
        let mut runner = CheckRunner::new(workspace, &plan.settings, plan.sandbox(), &recorder);
        runner.cache = plan.cache(&runner);
        let frozen = || {
            verify::freeze(
                tree.changes(),
                &Default::default(),
                &workspace.base,
                &plan.settings,
                &recorder,
            )
        };
        let (changes, circumstances) =
            (block_in_place(frozen).ok()?, circumstances(plan, workspace));
        let (baseline, surroundings) = (Some(self.baseline.clone()), Surroundings::default());
        let mut judging = Box::pin(verify::run_checks(
            &runner,
            &changes,
            baseline,
            &surroundings,
            &circumstances,
        ));
        // Tests that hang are left to the final judging, which shows them and waits its full time.
        let hangs = async {
            tokio::time::sleep(PATIENCE + 5 * self.baseline.duration).await;
            let is_running = |check: &Check| {
                check.end.is_none()
                    && check.start.role == CheckRole::Tests
                    && check.start.view == View::Patched
                    && !check.start.rerun
            };
            if !recorder.state(|state| state.checks.iter().any(is_running)) {
                std::future::pending::<()>().await;
            }
        };
        let halt = tokio::select! {
            verdict = &mut judging => return verdict.ok().and_then(left_to_test),
            halt = self.recorder.halted() => halt,
            () = hangs => Halt::new(Status::Timeout, "The tests take too long."),
        };
        recorder.halt(halt);
        _ = judging.await;
        None
    }
}

fn left_to_test(verdict: Verdict) -> Option<Vec<MarkedLines>> {
    let lines = verdict.to_read.into_iter().filter(|it| !it.allowed && it.mark != Mark::Unknown);
    (verdict.status == Status::NeedsReview).then(|| lines.collect())
}
