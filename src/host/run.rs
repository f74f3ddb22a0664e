//! The order of a run: snapshot, baseline, agent, freeze, checks, verdict, dossier, hunk proof.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::briefing;
use super::control::Control;
use super::examine::{Case, Reproduced, examine, startable};
use super::freeze::{freeze, preview};
use super::lab::{Assay, Lab};
use super::plan::{Job, Plan};
use super::prove::Prover;
use super::recorder::Recorder;
use super::tools::Tools;
use super::worker::Worker;
use crate::approval::{Gate, Mailbox, bridge};
use crate::change::classify::ClassifiedEdit;
use crate::change::diff;
use crate::change::workspace::{Tree, Workspace};
use crate::config::{CheckCommand, TESTS};
use crate::dossier::Journal;
use crate::protocol::{
    Command, Event, Finding, FindingKind, Halt, Level, LinkKind, Origin, Phase, Side, Status, Tier,
    Turn, Update, Verdict, View,
};
use crate::util::text::{self, words};
use crate::verify::judge::{Expected, Observed};

pub(super) async fn host(
    plan: Plan,
    journal: Journal,
    updates: UnboundedSender<Update>,
    commands: UnboundedReceiver<Command>,
) {
    let budget = plan.settings.budgets.journal_bytes;
    let recorder = Arc::new(Recorder::new(journal, updates, budget));
    let (machine, id) = (&plan.machine, recorder.dossier.id());
    let [repo, dossier] = [&plan.scan.repo.root, recorder.dossier.dir()].map(text::path_to_text);
    let origin = Origin::Run { run: id.to_owned(), repo, dossier };
    let link = bridge::Link {
        settings: plan.settings.chat.clone(),
        env: machine.env.clone(),
        data: machine.data.clone(),
    };
    let gate = Gate::new(&plan.settings.approvals, plan.second_model.clone(), origin, &link);
    let control = Arc::new(Control::new(Arc::clone(&recorder), gate));
    let run = Run { plan: &plan, recorder: &recorder, control: &control };
    let mailbox = Mailbox::open(&machine.data, id).ok();
    recorder.emit(Event::RunStarted(Box::new(plan.setup(id))));

    // Tasks of their own, so that they answer at once while the run copies or parses.
    let (watching, time_ms) = (Arc::clone(&control), plan.settings.budgets.time_ms);
    let watch = tokio::spawn(async move {
        tokio::join!(watching.keep_time(time_ms), watching.listen(commands, mailbox))
    });
    let ended = CancellationToken::new();
    let chat = tokio::spawn(attend(link, Arc::clone(&recorder), ended.clone()));

    if AssertUnwindSafe(run.all(&ended)).catch_unwind().await.is_err()
        && recorder.state(|it| it.verdict.is_none())
    {
        recorder.seal(Verdict::stopped(
            Status::Aborted,
            "Patch Desk itself failed. Please report this.",
        ));
    }
    ended.cancel();
    watch.abort();
    _ = tokio::join!(watch, chat);
}

/// Keeps chat in touch with the run until it has `ended`, and then says how it did.
async fn attend(link: bridge::Link, recorder: Arc<Recorder>, ended: CancellationToken) {
    bridge::serve_run(&link, &ended, &|level, message| recorder.notice(level, message)).await;
    ended.cancelled().await;
    if let Some(state) = recorder.state(|state| state.completion.is_some().then(|| state.clone())) {
        bridge::announce(&link, &state).await;
    }
}

struct Run<'a> {
    plan: &'a Plan,
    recorder: &'a Recorder,
    control: &'a Control,
}

impl Run<'_> {
    /// Cancels `ended` when the verdict is out.
    async fn all(&self, ended: &CancellationToken) {
        let (plan, recorder) = (self.plan, self.recorder);
        plan.notices.iter().for_each(|(level, message)| recorder.notice(*level, message));
        let (mut sorted, workspace) = match block_in_place(|| self.prepare()) {
            Ok(prepared) => prepared,
            Err(halt) => {
                recorder.seal(halt.into());
                return;
            }
        };
        let lab = Lab::new(&workspace, &plan.settings, plan.sandbox(), recorder);
        let tests = &plan.settings.checks[TESTS];
        let mut expected = None;
        let judged = self.judge(&lab, tests, &mut sorted, &mut expected).await;
        let (verdict, reproduced) = judged.unwrap_or_else(|halt| (self.cut_short(halt), None));
        let graded = self.grade(&lab, &sorted, expected.as_ref(), &verdict).await;
        let verdict = graded.map_or_else(Verdict::from, |()| verdict);
        let sealed = block_in_place(|| recorder.seal(self.with_limits(verdict, &workspace)));
        ended.cancel();
        if sealed && let Some(reproduced) = reproduced.filter(|_| plan.prove) {
            Prover { lab: &lab, tests, reproduced: &reproduced, cancel: &self.control.stopped }
                .prove(&sorted, recorder)
                .await;
        }
        drop(lab);
        block_in_place(|| drop(workspace));
    }

    /// A ready patch is frozen before the copy is made, so that its diff can show at once.
    fn prepare(&self) -> Result<(Vec<ClassifiedEdit>, Workspace), Halt> {
        let (Plan { scan, settings, .. }, recorder) = (self.plan, self.recorder);
        let sorted = match self.plan.job {
            Job::Verify => {
                preview(&scan.edits, &scan.base, settings, recorder);
                freeze(scan.edits.clone(), &scan.base, settings, recorder)?
            }
            Job::Repair { .. } => Vec::new(),
        };
        let workspace = Workspace::snapshot(
            scan,
            self.plan.probed.scratch(),
            &settings.sandbox.secrets,
            &recorder.cancel,
        )
        .and_then(|mut workspace| {
            workspace.withhold(&self.plan.withheld());
            if !self.plan.other_versions.is_empty() {
                workspace.start_new_history(&settings.acceptance_files)?;
            }
            Ok(workspace)
        })
        .map_err(|error| {
            recorder.halt(Halt::setup(format!("The repository could not be copied: {error}")))
        })?;
        recorder.emit(Event::SnapshotTaken(workspace.info.clone()));
        if !workspace.info.hidden.is_empty() {
            let hidden = words::some_of(&workspace.info.hidden, 5);
            let advice = "`secrets` under [sandbox] shows such a file, and `git add` makes it part of the patch.";
            recorder.notice(
                Level::Info,
                format!("Hidden from checks, as it looks like a secret: {hidden}. {advice}"),
            );
        }
        Ok((sorted, workspace))
    }

    async fn judge(
        &self,
        lab: &Lab<'_>,
        tests: &CheckCommand,
        sorted: &mut Vec<ClassifiedEdit>,
        expected: &mut Option<Expected>,
    ) -> Result<(Verdict, Option<Reproduced>), Halt> {
        let mut baseline = None;
        if let Job::Repair { report, worker } = &self.plan.job {
            if !self.control.confirms(report).await? {
                return Err(Halt::new(
                    Status::Aborted,
                    "The report asks for something dangerous, and that was not confirmed.",
                ));
            }
            self.recorder.emit(Event::Phase { phase: Phase::Baseline });
            let done = lab.run(Assay::new(tests, &lab.workspace.base, View::Base)).await?;
            startable(tests, &done.observed)?;
            *expected = self.check_task(lab, report, &done.observed).await?;
            let Plan { settings, expect, earlier, .. } = self.plan;
            let task = briefing::task(
                report,
                settings,
                expect,
                &briefing::check(&done.observed),
                earlier.as_ref(),
            );
            self.repair(lab, task, worker, sorted).await?;
            baseline = Some(done);
        }
        let findings = self.judge_paths(sorted)?;
        self.recorder.emit(Event::Phase { phase: Phase::Checks });
        let case = Case { tests, sorted, baseline, findings, expect: &self.plan.expect };
        let examined = examine(lab, case).await?;
        self.recorder.go_on().map(|()| examined)
    }

    /// Time or requests that run out while the provider fails are an outage too.
    fn cut_short(&self, mut halt: Halt) -> Verdict {
        let unanswered = |turn: &Turn| turn.was_retried && !turn.ended;
        halt.outage |= matches!(halt.status, Status::Timeout | Status::BudgetExhausted)
            && self.recorder.state(|state| state.turns.last().is_some_and(unanswered));
        halt.into()
    }

    /// Finds out what a trial's patch must achieve, before its agent has spent anything.
    async fn check_task(
        &self,
        lab: &Lab<'_>,
        report: &str,
        baseline: &Observed,
    ) -> Result<Option<Expected>, Halt> {
        let Some(grader) = &self.plan.grader else { return Ok(None) };
        let checking = grader.check_task(lab, report, baseline, &self.recorder.cancel);
        let checked = self.control.off_the_clock(checking).await;
        self.recorder.go_on()?;
        checked.map(Some).map_err(Halt::setup)
    }

    /// Grades whatever a trial's agent left, unless it was stopped through no fault of its own.
    async fn grade(
        &self,
        lab: &Lab<'_>,
        sorted: &[ClassifiedEdit],
        expected: Option<&Expected>,
        verdict: &Verdict,
    ) -> Result<(), Halt> {
        let had_its_turn = verdict.status != Status::Aborted
            && !verdict.outage
            && !self.control.stopped.is_cancelled();
        let grading = self.plan.grader.as_ref().zip(expected);
        let Some((grader, expected)) = grading.filter(|_| had_its_turn) else { return Ok(()) };
        let grade = grader.grade(lab, sorted, expected, &self.control.stopped).await;
        let grade = grade
            .map_err(|why| Halt::setup(format!("The hidden tests could not be run: {why}")))?;
        if !self.control.stopped.is_cancelled() {
            self.recorder.emit(Event::Graded(grade));
        }
        Ok(())
    }

    /// Lets the agent work. However that ends, what it has proposed is kept.
    async fn repair(
        &self,
        lab: &Lab<'_>,
        task: String,
        worker: &Worker,
        sorted: &mut Vec<ClassifiedEdit>,
    ) -> Result<(), Halt> {
        self.recorder.emit(Event::Phase { phase: Phase::Agent });
        let mut tools =
            Tools::new(lab, self.control, self.plan, self.starting_tree(&lab.workspace.base)?);
        let worked = worker.work(&mut tools, task).await;
        let frozen = block_in_place(|| {
            freeze(tools.tree().changes(), &lab.workspace.base, lab.settings, self.recorder)
        });
        worked.and(frozen.map(|frozen| *sorted = frozen))
    }

    /// Policy again, over the finished patch. It ends an agent's run, and is a finding in `verify`.
    fn judge_paths(&self, sorted: &[ClassifiedEdit]) -> Result<Vec<Finding>, Halt> {
        let mut findings = Vec::new();
        for edit in sorted.iter().map(|file| &file.edit) {
            let Err(objection) = self.plan.policy.judge_change(&edit.path) else { continue };
            if matches!(self.plan.job, Job::Repair { .. }) {
                return Err(Halt::new(
                    Status::Refused,
                    format!("Policy refused the patch ({}): {}", objection.rule, objection.reason),
                ));
            }
            let message = if self.plan.settings.acceptance_files.matches(&edit.path) {
                format!(
                    "The patch collides with the acceptance file `{}`; the check ran with the host's own.",
                    edit.path
                )
            } else {
                format!("The patch changes what it may not: {}", objection.reason)
            };
            let [old, new] = [&edit.old, &edit.new]
                .map(|it| diff::split_lines(it.as_ref().map_or(&[], |it| &it.bytes)));
            let line = old
                .iter()
                .zip(&new)
                .take_while(|(old, new)| old == new)
                .count()
                .min(new.len().saturating_sub(1));
            let side = if edit.new.is_some() { Side::New } else { Side::Old };
            findings.push(Finding::new(FindingKind::ProtectedPath, message).at(
                &edit.path,
                side,
                line as u32 + 1,
            ));
        }
        findings.extend(self.plan.scan.moved_submodules.iter().map(|path| {
            let message = format!("The submodule `{path}` is at another commit, which the patch does not carry and every view saw.");
            Finding { file: Some(path.clone()), ..Finding::new(FindingKind::DependenciesChanged, message) }
        }));
        findings.extend(self.plan.scan.left_out.iter().map(|(path, why)| Finding {
            file: Some(path.clone()),
            ..Finding::new(FindingKind::NotInPatch, why.explain(path))
        }));
        Ok(findings)
    }

    /// The base, with the partial patch of a run that is being continued.
    fn starting_tree(&self, base: &Tree) -> Result<Tree, Halt> {
        let Some(earlier) = self.plan.earlier.as_ref().filter(|it| it.kind == LinkKind::Continue)
        else {
            return Ok(base.clone());
        };
        let edits = diff::apply("its patch", &earlier.patch, &|path| base.get(path)).map_err(
            |problem| {
                Halt::setup(format!(
                    "The earlier run cannot be continued on these files: {problem}"
                ))
            },
        )?;
        Ok(base.patched(&edits))
    }

    fn with_limits(&self, mut verdict: Verdict, workspace: &Workspace) -> Verdict {
        let (scan, limits) = (&self.plan.scan, &mut verdict.limits);
        limits.extend(self.plan.job.caveats().into_iter().map(|(_, limit)| limit));
        if self.plan.probed.tier() == Tier::None {
            limits.push(
                "What the checks did outside their copy: they ran with no sandbox.".to_owned(),
            );
        }
        if !workspace.info.hidden.is_empty() {
            limits.push(format!(
                "Anything that needs {}, which the checks did not see.",
                words::some_of(&workspace.info.hidden, 5)
            ));
        }
        if !scan.nested.is_empty() && !scan.edits.is_empty() {
            let nested = words::some_of(&scan.nested, 5);
            limits.push(format!(
                "Uncommitted changes inside {nested}: a nested repository is taken as it is."
            ));
        }
        if !self.plan.uncommitted.is_empty() {
            let files = words::some_of(&self.plan.uncommitted, 5);
            verdict.headline += &format!(" This includes uncommitted changes to {files}.");
        }
        verdict
    }
}
