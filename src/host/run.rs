//! The order of a run: snapshot, baseline, agent, freeze, checks, verdict, dossier, hunk proof.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::examine::{Case, Reproduced, examine, startable};
use super::freeze::freeze;
use super::lab::{Done, Lab, Trial};
use super::plan::{Job, Plan};
use super::prove::Prover;
use super::recorder::Recorder;
use super::tools::{Tools, describe};
use crate::config::{CheckCommand, TESTS};
use crate::dossier::{FORMAT, Journal};
use crate::llm::Model;
use crate::policy::{Policy, TOOLS};
use crate::proof::sort::Sorted;
use crate::protocol::{
    AgentInfo, Command, Event, Finding, FindingKind, Halt, Level, Phase, Setup, Side, Status, Tier,
    Update, Verdict, View,
};
use crate::text::{self, words};
use crate::workspace::Workspace;
use crate::{agent, diff};

pub(super) async fn host(
    plan: Plan,
    journal: Journal,
    updates: UnboundedSender<Update>,
    mut commands: UnboundedReceiver<Command>,
) {
    let recorder = Arc::new(Recorder::new(journal, updates, plan.settings.budgets.journal_bytes));
    let secrets = plan.machine.env.iter().filter(|(name, _)| text::is_secret_name(name));
    recorder.learn_secrets(secrets.map(|(_, value)| value.clone()));
    let run = Run {
        plan: &plan,
        recorder: &recorder,
        policy: Policy::new(&plan.settings),
        stopped: CancellationToken::new(),
    };

    // Its own task, so that it answers at once while the run copies or parses.
    let (cancel, stopped, time_ms) =
        (Arc::clone(&recorder), run.stopped.clone(), plan.settings.budgets.time_ms);
    let watch = tokio::spawn(async move {
        let clock = tokio::time::sleep(Duration::from_millis(time_ms));
        tokio::pin!(clock);
        let mut timed_out = false;
        loop {
            tokio::select! {
                () = &mut clock, if !timed_out => {
                    timed_out = true;
                    let reason = format!("The run took more than its {}; --timeout sets that.", words::duration(time_ms));
                    cancel.halt(Halt::new(Status::Timeout, reason));
                }
                command = commands.recv() => {
                    let reason = command.map_or_else(|| "Nothing watches the run any more.".to_owned(), |Command::Stop { reason }| reason);
                    cancel.halt(Halt::new(Status::Aborted, reason));
                    return stopped.cancel();
                }
            }
        }
    });
    if AssertUnwindSafe(run.all()).catch_unwind().await.is_err()
        && recorder.state(|it| it.verdict.is_none())
    {
        recorder.seal(Verdict::stopped(
            Status::Aborted,
            "Patch Desk itself failed. Please report this.",
        ));
    }
    watch.abort();
}

struct Run<'a> {
    plan: &'a Plan,
    recorder: &'a Recorder,
    policy: Policy,
    /// The user has asked to stop. Unlike the run's clock, this ends the hunk proof too.
    stopped: CancellationToken,
}

impl Run<'_> {
    async fn all(&self) {
        let (plan, recorder) = (self.plan, self.recorder);
        recorder.emit(Event::RunStarted(Box::new(self.setup())));
        plan.notices.iter().for_each(|(level, message)| recorder.notice(*level, message));
        let (sorted, workspace) = match block_in_place(|| self.prepare()) {
            Ok(prepared) => prepared,
            Err(halt) => {
                recorder.seal(halt.into());
                return;
            }
        };
        let lab = Lab::new(&workspace, &plan.settings, plan.sandbox(), recorder);
        let tests = &plan.settings.checks[TESTS];
        let (verdict, to_prove) = match self.judge(&lab, tests, sorted).await {
            Ok((verdict, sorted, reproduced)) => {
                (verdict, reproduced.map(|reproduced| (sorted, reproduced)))
            }
            Err(halt) => (halt.into(), None),
        };
        if block_in_place(|| recorder.seal(self.with_limits(verdict, &workspace)))
            && let Some((sorted, reproduced)) = to_prove.filter(|_| plan.prove)
        {
            Prover { lab: &lab, tests, reproduced: &reproduced, cancel: &self.stopped }
                .prove(&sorted, recorder)
                .await;
        }
        drop(lab);
        block_in_place(|| drop(workspace));
    }

    /// A ready patch is frozen before the copy is made, so that its diff can show at once.
    fn prepare(&self) -> Result<(Vec<Sorted>, Workspace), Halt> {
        let (Plan { scan, settings, .. }, recorder) = (self.plan, self.recorder);
        let sorted = match self.plan.job {
            Job::Verify => freeze(scan.edits.clone(), &scan.base, settings, recorder)?,
            Job::Repair { .. } => Vec::new(),
        };
        let workspace = Workspace::snapshot(
            scan,
            self.plan.probed.scratch(),
            &settings.sandbox.secrets,
            &recorder.cancel,
        )
        .map_err(|error| {
            recorder.halt(Halt::setup(format!("The repository could not be copied: {error}")))
        })?;
        recorder.learn_secrets(workspace.secrets.iter().cloned());
        recorder.emit(Event::SnapshotTaken(workspace.info.clone()));
        if !workspace.info.hidden.is_empty() {
            let hidden = words::some_of(&workspace.info.hidden, 5);
            let advice = "`secrets` under [sandbox] shows such a file.";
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
        mut sorted: Vec<Sorted>,
    ) -> Result<(Verdict, Vec<Sorted>, Option<Reproduced>), Halt> {
        let mut baseline = None;
        if let Job::Repair { report, model } = &self.plan.job {
            self.recorder.emit(Event::Phase { phase: Phase::Baseline });
            let done = lab.run(Trial::new(tests, &lab.workspace.base, View::Base)).await?;
            startable(tests, &done.observed)?;
            sorted = self.repair(lab, self.task(report, &done), model.clone()).await?;
            baseline = Some(done);
        }
        let findings = self.judge_paths(&sorted)?;
        self.recorder.emit(Event::Phase { phase: Phase::Checks });
        let case = Case { tests, sorted: &sorted, baseline, findings, expect: &self.plan.expect };
        let (verdict, reproduced) = examine(lab, case).await?;
        self.recorder.go_on()?;
        Ok((verdict, sorted, reproduced))
    }

    /// Lets the agent work. However that ends, what it has proposed is kept.
    async fn repair(&self, lab: &Lab<'_>, task: String, model: Model) -> Result<Vec<Sorted>, Halt> {
        self.recorder.emit(Event::Phase { phase: Phase::Agent });
        let tools = Tools::new(lab, self.recorder, &self.policy);
        let worked = agent::work(&tools, model, &agent::tool_specs(TOOLS), task).await;
        let frozen = block_in_place(|| {
            freeze(tools.tree().changes(), &lab.workspace.base, lab.settings, self.recorder)
        });
        worked.and(frozen)
    }

    /// Policy again, over the finished patch. It ends an agent's run, and is a finding in `verify`.
    fn judge_paths(&self, sorted: &[Sorted]) -> Result<Vec<Finding>, Halt> {
        let mut findings = Vec::new();
        for edit in sorted.iter().map(|file| &file.edit) {
            let Err(objection) = self.policy.judge_change(&edit.path) else { continue };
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
        Ok(findings)
    }

    /// The model's first message.
    fn task(&self, report: &str, baseline: &Done) -> String {
        let settings = &self.plan.settings;
        let editable = settings
            .edit
            .as_ref()
            .map_or_else(|| "any that is not protected".to_owned(), |it| it.patterns().join(", "));
        let checks: Vec<String> = settings
            .checks
            .values()
            .map(|it| format!("- {}: {}", it.name, it.line.display()))
            .collect();
        let expected = match self.plan.expect.join(", ") {
            names if names.is_empty() => names,
            names => format!("\nThese tests must fail before your fix and pass after it: {names}"),
        };
        self.recorder.mask(&format!(
            "# Bug report\n\n{}\n\n# Limits\n\nEditable paths: {editable}\nProtected paths: .git, and any that \
             list_files leaves out{expected}\nChecks:\n{}\n\n# The tests before any change\n\n{}",
            report.trim(),
            checks.join("\n"),
            text::clip(&describe(&baseline.observed), 6000),
        ))
    }

    fn with_limits(&self, mut verdict: Verdict, workspace: &Workspace) -> Verdict {
        let (scan, limits) = (&self.plan.scan, &mut verdict.limits);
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
        verdict
    }

    fn setup(&self) -> Setup {
        let Plan { settings, scan, .. } = self.plan;
        let (report, agent) = match &self.plan.job {
            Job::Verify => (String::new(), None),
            Job::Repair { report, model } => {
                let agent = AgentInfo {
                    name: "built-in".to_owned(),
                    model: model.name(),
                    scripted: model.is_scripted(),
                };
                (text::clip(report, 64 << 10).into_owned(), Some(agent))
            }
        };
        let mut versions =
            BTreeMap::from([("patch-desk".to_owned(), env!("CARGO_PKG_VERSION").to_owned())]);
        versions
            .extend(scan.repo.git_version().map(|version| ("git".to_owned(), version.to_owned())));
        Setup {
            format: FORMAT,
            run: self.recorder.dossier.id().to_owned(),
            kind: self.plan.kind,
            title: self.plan.title.clone(),
            report,
            repo: text::path_to_text(&scan.repo.root),
            agent,
            sandbox: self.plan.probed.tier(),
            checks: settings.all_checks().map(CheckCommand::info).collect(),
            edit: settings.edit.as_ref().map(|edit| edit.patterns().to_vec()),
            protected: [&[".git".to_owned()], settings.protected.patterns()].concat(),
            expect: self.plan.expect.clone(),
            allow: settings.allow.clone(),
            budgets: settings.budgets.clone(),
            versions,
            prove: self.plan.prove,
        }
    }
}
