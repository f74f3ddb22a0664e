//! Chooses the experiments that a verdict needs, runs them, and hands the observations to the judge.
//!
//! First the tests run on each distinct view of the patch, beside the other checks and the
//! acceptance check. Then the tests on which the verdict turns run again, to catch flakiness.

use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};

use super::experiment::{Experiment, Observation, TreeDigest};
use super::judge::{self, Circumstances, Comparison, Evidence, OtherCheck, Rerun, Reruns, Views};
use super::runner::CheckRunner;
use crate::change::classify::ClassifiedEdit;
use crate::config::{CheckCommand, TESTS};
use crate::protocol::{CheckRole, Class, Content, Exit, Halt, Outcome, Verdict, View};

/// Tests that take less than this get one more rerun.
const QUICK: Duration = Duration::from_secs(10);

/// Runs the tests on the base, which is where an agent starts.
pub async fn run_baseline(runner: &CheckRunner<'_>) -> Result<Observation, Halt> {
    let base = runner.add_tree(runner.workspace.base.clone());
    let baseline =
        runner.run(Experiment::new(&runner.settings.checks[TESTS], &base), View::Base, &[]).await?;
    require_start(runner, &baseline).map(|()| baseline)
}

/// Judges the patch. `baseline` is the tests on the base, if they have run already. Every check is
/// awaited before an error is returned, so that no process is left running.
pub async fn run_checks(
    runner: &CheckRunner<'_>,
    changes: &[ClassifiedEdit],
    baseline: Option<Observation>,
    circumstances: &Circumstances,
) -> Result<Verdict, Halt> {
    let settings = runner.settings;
    let trees = Trees::new(runner, changes);
    let names_new_test = names_new_test(&settings.checks[TESTS], changes);
    let tests = run_views(runner, &trees, baseline, names_new_test);
    let others = settings.checks.values().filter(|check| check.role == CheckRole::Other);
    let others = join_all(others.map(|check| run_other_check(runner, check, &trees)));
    let acceptance = settings.acceptance.as_ref();
    let acceptance = acceptance.map(|check| run_acceptance(runner, check, &trees, changes));
    let (tests, others, acceptance) =
        tokio::join!(biased; tests, others, OptionFuture::from(acceptance));
    let tests = tests?;
    let others: Vec<OtherCheck> = others.into_iter().collect::<Result<_, Halt>>()?;
    let acceptance = acceptance.transpose()?;

    let [base, repro, patched, guard] =
        [View::Base, View::Repro, View::Patched, View::Guard].map(|view| &tests[trees.index(view)]);
    let views = Views { base, repro, patched, guard };
    let comparison = Comparison::new(views, changes);
    let [repro, patched, guard] =
        comparison.reruns().map(|rerun| run_again(runner, &comparison, rerun));
    let (repro, patched, guard) = tokio::join!(biased; repro, patched, guard);
    runner.discard_builds();

    let ran_nothing = base.report.tests.iter().all(|test| test.outcome == Outcome::Error);
    let evidence = Evidence {
        reruns: &Reruns { repro: repro?, patched: patched?, guard: guard? },
        others: &others,
        acceptance: acceptance.as_ref(),
        changes,
        base_files: &runner.workspace.base,
        only_new_tests: names_new_test && ran_nothing && !base.exit.success(),
        circumstances,
    };
    Ok(judge::judge(comparison, &evidence))
}

/// Picks what a view holds at a changed path.
type Pick = fn(&ClassifiedEdit) -> &Option<Content>;

/// The distinct trees among the four views, each with the views that it stands for.
struct Trees(Vec<(TreeDigest, Vec<View>)>);

impl Trees {
    fn new(runner: &CheckRunner<'_>, changes: &[ClassifiedEdit]) -> Self {
        let mut distinct: Vec<(TreeDigest, Vec<View>)> = Vec::new();
        let picks: [(View, Pick); 4] = [
            (View::Base, |file| &file.edit.old),
            (View::Patched, |file| &file.edit.new),
            (View::Repro, |file| &file.repro),
            (View::Guard, |file| &file.guard),
        ];
        for (view, pick) in picks {
            let tree = add_tree(runner, changes.iter(), pick);
            match distinct.iter_mut().find(|(other, _)| *other == tree) {
                Some((_, views)) => views.push(view),
                None => distinct.push((tree, vec![view])),
            }
        }
        Self(distinct)
    }

    fn index(&self, view: View) -> usize {
        self.0.iter().position(|(_, views)| views.contains(&view)).unwrap_or(0)
    }

    fn of(&self, view: View) -> &TreeDigest {
        &self.0[self.index(view)].0
    }
}

fn add_tree<'a>(
    runner: &CheckRunner<'_>,
    files: impl Iterator<Item = &'a ClassifiedEdit>,
    pick: Pick,
) -> TreeDigest {
    let changed = files.filter(|file| *pick(file) != file.edit.old);
    let edits = changed.map(|file| (file.edit.path.as_str(), pick(file).clone()));
    runner.add_tree(runner.workspace.base.with(edits))
}

/// A check that cannot start without the patch says nothing about the patch, so it ends the run.
fn require_start(runner: &CheckRunner<'_>, observation: &Observation) -> Result<(), Halt> {
    let Some(why) = &observation.cannot_start else { return Ok(()) };
    let line = &observation.experiment.command.line;
    let reason = format!("`{line}` cannot run here, with or without the patch. {why}");
    Err(runner.recorder.halt(Halt::setup(reason)))
}

/// Whether the command is like `pytest tests/test_new.py`, which cannot start without the patch.
fn names_new_test(check: &CheckCommand, changes: &[ClassifiedEdit]) -> bool {
    let mut added =
        changes.iter().filter(|file| file.class == Class::Tests && file.edit.old.is_none());
    added.any(|file| check.line.names_file(&file.edit.path))
}

/// Runs the tests on each distinct tree, and returns the observations in the trees' order.
async fn run_views(
    runner: &CheckRunner<'_>,
    trees: &Trees,
    mut baseline: Option<Observation>,
    names_new_test: bool,
) -> Result<Vec<Observation>, Halt> {
    let must_start = if names_new_test { View::Patched } else { View::Base };
    let runs = trees.0.iter().map(|(tree, views)| {
        let experiment = Experiment::new(&runner.settings.checks[TESTS], tree);
        let known = baseline.take_if(|baseline| baseline.experiment == experiment);
        async move {
            let observation = match known {
                Some(observation) => observation,
                None => runner.run(experiment, views[0], &views[1..]).await?,
            };
            if views.contains(&must_start) {
                require_start(runner, &observation)?;
            }
            Ok(observation)
        }
    });
    join_all(runs).await.into_iter().collect()
}

async fn run_on_base(
    runner: &CheckRunner<'_>,
    check: &CheckCommand,
    trees: &Trees,
) -> Result<Observation, Halt> {
    let base = runner.run(Experiment::new(check, trees.of(View::Base)), View::Base, &[]).await?;
    require_start(runner, &base).map(|()| base)
}

async fn run_other_check(
    runner: &CheckRunner<'_>,
    check: &CheckCommand,
    trees: &Trees,
) -> Result<OtherCheck, Halt> {
    let patched =
        runner.run(Experiment::new(check, trees.of(View::Patched)), View::Patched, &[]).await?;
    let base = (!patched.exit.success()).then(|| run_on_base(runner, check, trees));
    Ok(OtherCheck { patched, base: OptionFuture::from(base).await.transpose()? })
}

/// Runs the acceptance check with the host's own files, whatever the patch put at their paths.
async fn run_acceptance(
    runner: &CheckRunner<'_>,
    check: &CheckCommand,
    trees: &Trees,
    changes: &[ClassifiedEdit],
) -> Result<Observation, Halt> {
    let hidden = &runner.settings.acceptance_files;
    let outside = changes.iter().filter(|file| !hidden.matches(&file.edit.path));
    let tree = add_tree(runner, outside, |file| &file.edit.new);
    let patched = runner.run(Experiment::new(check, &tree), View::Patched, &[]).await?;
    if patched.cannot_start.is_some() {
        run_on_base(runner, check, trees).await?;
    }
    Ok(patched)
}

/// Reruns are narrowed down, and start from the first run's build. Tests may depend on each other
/// or on a clean tree, so if the first rerun disagrees, whole runs on fresh trees decide.
async fn run_again(
    runner: &CheckRunner<'_>,
    comparison: &Comparison<'_>,
    rerun: Option<Rerun<'_>>,
) -> Result<Vec<Observation>, Halt> {
    let Some(rerun) = rerun else { return Ok(Vec::new()) };
    let whole = &rerun.first.experiment;
    let mut next = Experiment { reuses_build: true, ..whole.narrowed(&rerun.tests) };
    let (mut least, mut observations) = (rerun.least, Vec::new());
    loop {
        next.repeat += 1;
        let observation = runner.run(next.clone(), rerun.view, &[]).await?;
        let finished = observation.exit != Exit::Timeout;
        if next.repeat == 1 && !comparison.agrees(&rerun, &observation) {
            next = Experiment { repeat: next.repeat, ..whole.clone() };
            least += usize::from(finished);
            continue;
        }
        let is_quick = finished && observation.duration < QUICK;
        observations.push(observation);
        if observations.len() >= least + usize::from(is_quick) {
            return Ok(observations);
        }
    }
}
