//! Carries out one run, in order: the snapshot, the agent if there is one, the checks, the marks
//! and the sealed dossier. Beside that, it keeps time and stays in touch with chat.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::control::Control;
use super::plan::{Job, Plan};
use super::repair::{Repair, Steering};
use crate::approval::{Gate, Mailbox, Requester, bridge};
use crate::change::classify::ClassifiedEdit;
use crate::change::diff;
use crate::change::workspace::Workspace;
use crate::dossier::{Journal, Recorder};
use crate::protocol::{
    Command, Edit, Event, Finding, FindingKind, Halt, Level, Origin, Phase, RunState, Side, Status,
    Tier, Update, Verdict,
};
use crate::review::{EarlierDecision, Stored};
use crate::util;
use crate::util::text::{self, words};
use crate::verify::judge::{self, Circumstances, Limit};
use crate::verify::{self, CheckRunner, Surroundings};

pub(super) async fn host(
    plan: Plan,
    journal: Journal,
    updates: UnboundedSender<Update>,
    commands: UnboundedReceiver<Command>,
) {
    let recorder = Arc::new(Recorder::new(journal, updates, plan.settings.budgets.journal_bytes));
    let (machine, id) = (&plan.machine, recorder.dossier.id());
    let link = bridge::Link {
        settings: plan.settings.chat.clone(),
        env: machine.env.clone(),
        data: machine.data.clone(),
    };
    let control = Arc::new(Control::new(Arc::clone(&recorder)));
    let steering = if let Job::Repair { .. } = plan.job {
        let [repo, dossier] =
            [&plan.scan.repo.root, recorder.dossier.dir()].map(text::path_to_text);
        let origin = Origin::Run { run: id.to_owned(), repo, dossier };
        let gate = Gate::new(&plan.settings.approvals, plan.second_model.clone(), origin, &link);
        Some(Arc::new(Steering::new(Arc::clone(&control), gate)))
    } else {
        // The run asks for nothing, but the approvers in its rooms may stop it.
        _ = link.register(&Requester::run(id));
        None
    };
    let mailbox = Mailbox::open(&machine.data, id).ok();
    recorder.emit(Event::RunStarted(Box::new(plan.setup(id))));

    // These are tasks of their own, so that they answer at once while the run copies or parses.
    let time_ms = plan.settings.budgets.time_ms;
    let watch =
        tokio::spawn(watch(Arc::clone(&control), steering.clone(), time_ms, commands, mailbox));
    let ended = CancellationToken::new();
    let chat = tokio::spawn(serve_chat(link, Arc::clone(&recorder), ended.clone()));

    let work = AssertUnwindSafe(work(&plan, &control, steering.as_deref(), &ended));
    if work.catch_unwind().await.is_err() && recorder.state(|state| state.verdict.is_none()) {
        let reason = "Patch Desk itself failed. Please report this.";
        recorder.seal(Verdict::stopped(Status::Aborted, reason));
    }
    ended.cancel();
    watch.abort();
    _ = tokio::join!(watch, chat);
}

/// Keeps the run's time, and takes its commands.
async fn watch(
    control: Arc<Control>,
    steering: Option<Arc<Steering>>,
    time_ms: u64,
    commands: UnboundedReceiver<Command>,
    mailbox: Option<Mailbox>,
) {
    let recorder = &control.recorder;
    let steer = |command| match steering.as_ref().filter(|_| recorder.state(RunState::agent_works))
    {
        Some(steering) => steering.receive(command),
        None => recorder.notice(
            Level::Warning,
            "No agent is at work in this run, so there is nothing to steer.",
        ),
    };
    tokio::join!(control.keep_time(time_ms), control.listen(commands, mailbox, steer));
}

/// Keeps chat in touch with the run until it has `ended`, and then says how it did.
async fn serve_chat(link: bridge::Link, recorder: Arc<Recorder>, ended: CancellationToken) {
    bridge::serve_run(&link, &ended, &|level, message| recorder.notice(level, message)).await;
    ended.cancelled().await;
    let announce =
        |state: &RunState| state.completion.is_some().then(|| bridge::announce(&link, state));
    if let Some(sent) = recorder.state(announce) {
        sent.await;
    }
}

/// Cancels `ended` when the verdict is out.
async fn work(
    plan: &Plan,
    control: &Control,
    steering: Option<&Steering>,
    ended: &CancellationToken,
) {
    let recorder = &*control.recorder;
    plan.notices.iter().for_each(|(level, message)| recorder.notice(*level, message));
    let (mut changes, workspace) = match block_in_place(|| prepare(plan, recorder)) {
        Ok(prepared) => prepared,
        Err(halt) => {
            recorder.seal(halt.into());
            return;
        }
    };
    // This waits for the snapshot, which learns the secrets in ignored files.
    if let Some(stop) = &plan.at_stop {
        recorder.emit(Event::AccountGiven(super::account::with_only_tests(
            &stop.account,
            &plan.settings,
        )));
    }
    if matches!(plan.job, Job::Verify) {
        let (setup, now) =
            recorder.state(|it| (it.setup.clone(), Stored::in_state(&recorder.dossier, it)));
        let rejection = block_in_place(|| EarlierDecision::rejection_of(&now, &setup));
        rejection.iter().for_each(|rejection| recorder.notice(Level::Info, rejection.reminder()));
    }
    let mut circumstances = circumstances(plan, &workspace);
    let mut runner = CheckRunner::new(&workspace, &plan.settings, plan.sandbox(), recorder);
    verify::compile_queries(&changes);
    runner.cache = plan.cache(&runner);
    let mut repair = Repair::new(plan, steering, &runner);
    let judging = async {
        let baseline = match &mut repair {
            Some(repair) => Some(repair.work(&mut changes).await?),
            None => None,
        };
        if let Some((repair, baseline)) = repair.as_ref().zip(baseline.as_ref()) {
            verify::compile_queries(&changes);
            circumstances.expect.extend(repair.tests_in_report(baseline));
        }
        recorder.emit(Event::Phase { phase: Phase::Checks });
        let scan = &plan.scan;
        let merge = block_in_place(|| scan.merge(plan.probed.scratch())).map_err(|error| {
            recorder
                .halt(Halt::setup(format!("The merge cannot be tested: {}", util::message(error))))
        })?;
        let checks_of_tip = merge.iter().filter(|_| plan.found_checks).flat_map(|merge| {
            let tip =
                workspace.base.with(merge.tip.iter().map(|(path, file)| (&**path, file.clone())));
            block_in_place(|| {
                super::gate::checks_of_tip(&tip, scan, &plan.settings, &plan.machine.env)
            })
        });
        let surroundings = Surroundings {
            checks_of_tip: checks_of_tip.collect(),
            merge,
            in_submodules: block_in_place(|| scan.committed_in_submodules()),
        };
        let judged = Box::pin(verify::run_checks(
            &runner,
            &changes,
            baseline,
            &surroundings,
            &circumstances,
        ))
        .await?;
        recorder.go_on().map(|()| judged)
    };
    let mut judged = judging.await;
    if let Some(repair) = repair {
        judged = repair.conclude(&changes, judged).await;
    }
    let verdict = judged.unwrap_or_else(|halt| judge::stopped(halt, &circumstances));
    crate::sandbox::trim_memory();
    block_in_place(|| recorder.seal(verdict));
    ended.cancel();
    drop(runner);
    block_in_place(|| drop(workspace));
}

/// Copies the base. A ready patch is frozen first, so that its diff can show at once.
fn prepare(plan: &Plan, recorder: &Recorder) -> Result<(Vec<ClassifiedEdit>, Workspace), Halt> {
    let Plan { scan, settings, .. } = plan;
    let changes = match plan.job {
        Job::Verify => {
            verify::preview(&scan.edits, &scan.base, settings, recorder);
            verify::freeze(scan.edits.clone(), &plan.earlier_paths, &scan.base, settings, recorder)?
        }
        Job::Repair { .. } => Vec::new(),
    };
    let not_copied =
        |error| recorder.halt(Halt::setup(format!("The repository could not be copied: {error}")));
    let (scratch, secrets) = (plan.probed.scratch(), &settings.sandbox.secrets);
    let mut workspace =
        Workspace::snapshot(scan, scratch, secrets, &recorder.cancel).map_err(not_copied)?;
    workspace.withhold(&plan.withheld());
    if !plan.other_versions.is_empty() {
        workspace.start_new_history(&settings.acceptance_files).map_err(not_copied)?;
    }
    recorder.emit(Event::SnapshotTaken(workspace.info.clone()));
    let outputs = workspace.large_outputs();
    if plan.probed.tier() != Tier::Namespaces && !outputs.is_empty() {
        let outputs = words::some_of(&outputs, 3);
        let copying = format!(
            "This sandbox cannot mount, so each check first gets its own version of {outputs}."
        );
        recorder.notice(Level::Info, copying);
    }
    if !workspace.info.hidden.is_empty() {
        let hidden = words::some_of(&workspace.info.hidden, 5);
        let advice = "`secrets` under [sandbox] shows such a file, and `git add` makes it part of the patch.";
        recorder.notice(
            Level::Info,
            format!("Hidden from checks, as it looks like a secret: {hidden}. {advice}"),
        );
    }
    Ok((changes, workspace))
}

/// What the judge must know that no check will show.
pub(super) fn circumstances(plan: &Plan, workspace: &Workspace) -> Circumstances {
    let (scan, hidden) = (&plan.scan, &workspace.info.hidden);
    let about = |path: &String, kind, message| Finding {
        file: Some(path.clone()),
        ..Finding::new(kind, message)
    };
    let protected = scan.edits.iter().filter_map(|edit| protected_path(plan, edit));
    let submodules = scan.moved_submodules.iter().map(|path| {
        let message = format!("The submodule `{path}` is at another commit, which the patch does not carry and every view saw.");
        about(path, FindingKind::DependenciesChanged, message)
    });
    let left_out = scan
        .left_out
        .iter()
        .map(|(path, why)| about(path, FindingKind::NotInPatch, why.explain(path)));
    let unseen = plan.job.caveats().into_iter().map(|(_, limit)| Limit::UnseenWork(limit));
    let has_nested = !scan.nested.is_empty() && !scan.edits.is_empty();
    let limits = [
        (plan.probed.tier() == Tier::None).then_some(Limit::NoSandbox),
        (!hidden.is_empty()).then(|| Limit::HiddenFiles(hidden.clone())),
        has_nested.then(|| Limit::NestedRepositories(scan.nested.clone())),
    ];
    Circumstances {
        expect: plan.judging.expect.clone(),
        wanted_kind: plan.judging.kind,
        marks_lines: plan.judging.marks_lines,
        allow: plan.settings.allow.clone(),
        findings: protected.chain(submodules).chain(left_out).collect(),
        limits: unseen.chain(limits.into_iter().flatten()).collect(),
        uncommitted: plan.uncommitted.clone(),
    }
}

/// The finding for an edit that policy would not have let an agent make.
fn protected_path(plan: &Plan, Edit { path, old, new }: &Edit) -> Option<Finding> {
    let objection = plan.policy.judge_change(path).err()?;
    let message = if plan.settings.acceptance_files.matches(path) {
        format!(
            "The patch collides with the acceptance file `{path}`; the check ran with the host's own."
        )
    } else {
        format!("The patch changes what it may not: {}", objection.reason)
    };
    let side = if new.is_some() { Side::New } else { Side::Old };
    let line = diff::first_changed_line(old.as_ref(), new.as_ref());
    Some(Finding::new(FindingKind::ProtectedPath, message).at(path, side, line))
}
