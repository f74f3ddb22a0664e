//! The final checks: the four views, the other checks, acceptance, and reruns of what decides.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};

use super::lab::{Assay, Done, Lab};
use crate::change::classify::ClassifiedEdit;
use crate::change::workspace::{Stage, Tree};
use crate::config::CheckCommand;
use crate::protocol::{
    CheckRole, Class, Content, Exit, Finding, Halt, Outcome, TestResult, Verdict, View,
};
use crate::verify::judge::{self, Evidence, Observed, OtherCheck, Reruns, Views};

/// Tests that take less than this get one more rerun.
const QUICK: Duration = Duration::from_secs(10);
/// The fewest reruns of a test that draws on a random number or the clock.
const CHANCY_RERUNS: usize = 4;

pub(super) struct Case<'a> {
    pub tests: &'a CheckCommand,
    pub sorted: &'a [ClassifiedEdit],
    /// The tests in `base`, if they have run already.
    pub baseline: Option<Done>,
    pub findings: Vec<Finding>,
    pub expect: &'a [String],
}

/// What proving hunks starts from.
pub(super) struct Reproduced {
    pub patched: Tree,
    /// Empty when there was only an exit code.
    pub tests: Vec<TestResult>,
}

/// What a view holds at a changed path.
type Pick = fn(&ClassifiedEdit) -> &Option<Content>;

/// The distinct trees among the four views, and which of them each view is.
struct Trees {
    distinct: Vec<(Tree, Vec<View>)>,
}

impl Trees {
    fn new(base: &Tree, sorted: &[ClassifiedEdit]) -> Self {
        let mut distinct: Vec<(Tree, Vec<View>)> = Vec::new();
        let picks: [(View, Pick); 4] = [
            (View::Base, |file| &file.edit.old),
            (View::Patched, |file| &file.edit.new),
            (View::Repro, |file| &file.repro),
            (View::Guard, |file| &file.guard),
        ];
        for (view, pick) in picks {
            let tree = tree_of(base, sorted.iter(), pick);
            match distinct.iter_mut().find(|(other, _)| *other == tree) {
                Some((_, views)) => views.push(view),
                None => distinct.push((tree, vec![view])),
            }
        }
        Self { distinct }
    }

    fn index(&self, view: View) -> usize {
        self.distinct.iter().position(|(_, views)| views.contains(&view)).unwrap_or(0)
    }

    fn of(&self, view: View) -> &Tree {
        &self.distinct[self.index(view)].0
    }
}

fn tree_of<'a>(base: &Tree, files: impl Iterator<Item = &'a ClassifiedEdit>, pick: Pick) -> Tree {
    let changed = files.filter(|file| *pick(file) != file.edit.old);
    base.with(changed.map(|file| (file.edit.path.as_str(), pick(file).clone())))
}

/// A check that cannot start on the base says nothing about the patch.
pub(super) fn startable(check: &CheckCommand, observed: &Observed) -> Result<(), Halt> {
    match &observed.cannot_start {
        Some(why) => Err(Halt::setup(format!(
            "`{}` cannot run here, with or without the patch. {why}",
            check.line.display()
        ))),
        None => Ok(()),
    }
}

/// Every check is awaited before an error is returned, so that no process is left running.
pub(super) async fn examine(
    lab: &Lab<'_>,
    case: Case<'_>,
) -> Result<(Verdict, Option<Reproduced>), Halt> {
    let (base, check, sorted) = (&lab.workspace.base, case.tests, case.sorted);
    let trees = Trees::new(base, sorted);
    let names_new_test = names_new_test(check, sorted);
    let tests = run_views(lab, check, &trees, case.baseline, names_new_test);
    let others = lab.settings.checks.values().filter(|check| check.role == CheckRole::Other);
    let others = join_all(others.map(|check| other_check(lab, check, trees.of(View::Patched))));
    let acceptance = lab.settings.acceptance.as_ref().map(|check| accept(lab, check, sorted));
    let (tests, others, acceptance) =
        tokio::join!(biased; tests, others, OptionFuture::from(acceptance));
    let mut tests = tests?;
    let others: Vec<OtherCheck> = others.into_iter().collect::<Result<_, Halt>>()?;
    let acceptance = acceptance.transpose()?;

    let stopper = blame_stopper(&trees, &mut tests);
    let (observed, mut stages): (Vec<Observed>, Vec<Option<Stage>>) =
        tests.into_iter().map(|done| (done.observed, Some(done.stage))).unzip();
    let of = |view: View| &observed[trees.index(view)];
    let from_base = judge::base_shows_the_fix(four(of), sorted);
    let witness = if from_base { View::Base } else { View::Repro };
    let views = Views { repro: of(witness), ..four(of) };
    let deciding = judge::deciding(views, sorted);
    let mut again = |view: View, only: Option<Vec<TestResult>>| {
        let earlier = only.as_ref().and_then(|_| stages[trees.index(view)].take());
        let assay = Assay { earlier, ..Assay::new(check, trees.of(view), view) };
        let stopper = stopper.as_ref().filter(|_| view == witness);
        Rerun { first: of(view), only, stopper, nondeterministic: deciding.nondeterministic }
            .run(lab, assay)
    };
    let [repro, patched, guard] = to_rerun(views, &deciding);
    let (repro, patched, guard) =
        (again(witness, repro), again(View::Patched, patched), again(View::Guard, guard));
    let (repro, patched, guard) = tokio::join!(biased; repro, patched, guard);

    let ran_nothing = views.base.report.tests.iter().all(|test| test.outcome == Outcome::Error);
    let mut verdict = judge::judge(&Evidence {
        views,
        reruns: &Reruns { repro: repro?, patched: patched?, guard: guard? },
        others: &others,
        acceptance: acceptance.as_ref(),
        sorted,
        base_files: base,
        findings: case.findings,
        only_new_tests: names_new_test && ran_nothing && !views.base.exit.success(),
        expect: case.expect,
        allow: &lab.settings.allow,
    });
    verdict.limits.extend(stopper.map(|test| {
        let (name, exit) = (test.name(), &views.repro.exit);
        format!("Which test stops the runner without the source change ({exit}): `{name}` had no result, and is taken to be it.")
    }));
    let steady: HashSet<&str> = verdict.fail_to_pass.iter().map(String::as_str).collect();
    let steady = deciding.reproducing.iter().filter(|test| steady.contains(test.name()));
    let tests: Vec<TestResult> = steady.map(|test| (*test).clone()).collect();
    let by_exit = !views.per_test() && views.patched.exit.success() && !views.repro.exit.success();
    let reproduced = (by_exit || !tests.is_empty())
        .then(|| Reproduced { patched: trees.of(View::Patched).clone(), tests });
    Ok((verdict, reproduced))
}

fn four<'a>(of: impl Fn(View) -> &'a Observed) -> Views<'a> {
    Views {
        base: of(View::Base),
        repro: of(View::Repro),
        patched: of(View::Patched),
        guard: of(View::Guard),
    }
}

/// Whether the command is like `pytest tests/test_new.py`, which cannot start without the patch.
fn names_new_test(check: &CheckCommand, sorted: &[ClassifiedEdit]) -> bool {
    let mut added = sorted.iter().filter(|it| it.class == Class::Tests && it.edit.old.is_none());
    added.any(|file| check.line.names_file(&file.edit.path))
}

/// The `tests` check on each distinct tree, in their order.
async fn run_views(
    lab: &Lab<'_>,
    check: &CheckCommand,
    trees: &Trees,
    mut baseline: Option<Done>,
    names_new_test: bool,
) -> Result<Vec<Done>, Halt> {
    let must_start = if names_new_test { View::Patched } else { View::Base };
    let runs = trees.distinct.iter().map(|(tree, views)| {
        let known = baseline.take();
        let assay = Assay { same_as: views[1..].to_vec(), ..Assay::new(check, tree, views[0]) };
        async move {
            let done = match known {
                Some(done) => done,
                None => lab.run(assay).await?,
            };
            if views.contains(&must_start) {
                startable(check, &done.observed).map_err(|halt| lab.halt(halt))?;
            }
            Ok(done)
        }
    });
    join_all(runs).await.into_iter().collect()
}

/// Counts a crash or a hang of the runner in `repro` as the failure of a test, and returns it.
fn blame_stopper(trees: &Trees, tests: &mut [Done]) -> Option<TestResult> {
    let of = |view: View| &tests[trees.index(view)];
    let (repro, patched) = (of(View::Repro), of(View::Patched));
    // A suite that is merely slow can run out of time in one view and not in another.
    if repro.observed.exit == Exit::Timeout && repro.took < 2 * patched.took {
        return None;
    }
    let stopper = judge::stopper(four(|view| &of(view).observed))?;
    tests[trees.index(View::Repro)].observed.blame(&stopper);
    Some(stopper)
}

async fn other_check(
    lab: &Lab<'_>,
    check: &CheckCommand,
    patched: &Tree,
) -> Result<OtherCheck, Halt> {
    let patched = lab.run(Assay::new(check, patched, View::Patched)).await?.observed;
    let mut base = None;
    if !patched.exit.success() {
        let observed = lab.run(Assay::new(check, &lab.workspace.base, View::Base)).await?.observed;
        startable(check, &observed).map_err(|halt| lab.halt(halt))?;
        base = Some(observed);
    }
    Ok(OtherCheck { name: check.name.clone(), patched, base })
}

/// Runs the acceptance check with the host's own files, whatever the patch put at their paths.
async fn accept(
    lab: &Lab<'_>,
    check: &CheckCommand,
    sorted: &[ClassifiedEdit],
) -> Result<Observed, Halt> {
    let base = &lab.workspace.base;
    let outside =
        sorted.iter().filter(|file| !lab.settings.acceptance_files.matches(&file.edit.path));
    let tree = tree_of(base, outside, |file| &file.edit.new);
    let observed = lab.run(Assay::new(check, &tree, View::Patched)).await?.observed;
    if observed.cannot_start.is_some() {
        let before = lab.run(Assay::new(check, base, View::Base)).await?.observed;
        startable(check, &before).map_err(|halt| lab.halt(halt))?;
    }
    Ok(observed)
}

/// The tests to run again in `repro`, `patched` and `guard`.
fn to_rerun(views: Views<'_>, deciding: &judge::Deciding<'_>) -> [Option<Vec<TestResult>>; 3] {
    let listed = |lists: &[&[&TestResult]]| {
        Some(lists.concat().into_iter().cloned().collect::<Vec<_>>()).filter(|it| !it.is_empty())
    };
    let ended = |view: &Observed| matches!(view.exit, Exit::Code(_)) && !view.report.build_failed;
    if !ended(views.patched) && deciding.reproducing.is_empty() {
        [None, None, None]
    } else if views.per_test() {
        [
            listed(&[&deciding.reproducing]),
            listed(&[&deciding.reproducing, &deciding.broken]),
            listed(&[&deciding.need_edits]),
        ]
    } else {
        let passes = views.patched.exit.success();
        let reproduced = passes
            && !views.repro.exit.success()
            && !views.repro.report.build_failed
            && views.repro.exit != Exit::Timeout;
        let broke = !passes && views.base.exit.success();
        [reproduced, reproduced || broke, false].map(|again| again.then(Vec::new))
    }
}

/// Further runs of one view, to catch flakiness.
struct Rerun<'a> {
    first: &'a Observed,
    /// `None` for no rerun, and an empty list for all tests.
    only: Option<Vec<TestResult>>,
    stopper: Option<&'a TestResult>,
    nondeterministic: bool,
}

impl Rerun<'_> {
    /// Reruns are narrowed down, on the files that the first run left. Tests may depend on each
    /// other or on a clean tree, so if the first rerun disagrees, whole runs on fresh trees decide.
    async fn run(self, lab: &Lab<'_>, assay: Assay<'_>) -> Result<Vec<Observed>, Halt> {
        let Some(deciding) = self.only.as_deref() else { return Ok(Vec::new()) };
        let Assay { check, tree, view, mut earlier, .. } = assay;
        let mut least = if self.nondeterministic { CHANCY_RERUNS } else { 1 };
        let (mut afresh, mut results) = (false, Vec::new());
        loop {
            let only = if afresh { &[] } else { deciding };
            let kept = earlier.take().filter(|_| !afresh);
            let assay = Assay { rerun: true, only, earlier: kept, ..Assay::new(check, tree, view) };
            let Done { mut observed, stage, took } = lab.run(assay).await?;
            earlier = Some(stage);
            self.stopper.iter().for_each(|test| observed.blame(test));
            if !afresh && results.is_empty() && !observed.agrees_with(self.first, deciding) {
                afresh = true;
                least += usize::from(observed.exit != Exit::Timeout);
                continue;
            }
            let quick = took < QUICK && observed.exit != Exit::Timeout;
            results.push(observed);
            if results.len() >= least + usize::from(quick) {
                return Ok(results);
            }
        }
    }
}
