//! The final checks: the four views, the other checks, acceptance, and reruns of what decides.

use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};

use super::lab::{Done, Lab, Trial};
use crate::config::CheckCommand;
use crate::proof::sort::Sorted;
use crate::proof::verdict::{self, Evidence, Observed, OtherCheck, Reruns, Views};
use crate::protocol::{CheckRole, Content, Exit, Finding, Halt, TestResult, Verdict, View};
use crate::workspace::{Stage, Tree};

/// A second rerun is made only when the first took less than this.
const QUICK: Duration = Duration::from_secs(10);

pub(super) struct Case<'a> {
    pub tests: &'a CheckCommand,
    pub sorted: &'a [Sorted],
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

/// The distinct trees among the four views, and which of them each view is.
struct Trees {
    distinct: Vec<(Tree, Vec<View>)>,
}

impl Trees {
    fn new(base: &Tree, sorted: &[Sorted]) -> Self {
        let mut distinct: Vec<(Tree, Vec<View>)> = Vec::new();
        let picks: [(View, fn(&Sorted) -> &Option<Content>); 4] = [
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

fn tree_of<'a>(
    base: &Tree,
    files: impl Iterator<Item = &'a Sorted>,
    pick: fn(&Sorted) -> &Option<Content>,
) -> Tree {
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
    mut case: Case<'_>,
) -> Result<(Verdict, Option<Reproduced>), Halt> {
    let base = &lab.workspace.base;
    let trees = Trees::new(base, case.sorted);
    let mut baseline = case.baseline.take();
    let tests = join_all(trees.distinct.iter().map(|(tree, views)| {
        let known = baseline.take();
        let trial =
            Trial { same_as: views[1..].to_vec(), ..Trial::new(case.tests, tree, views[0]) };
        async move {
            let (check, view) = (trial.check, trial.view);
            let done = match known {
                Some(done) => done,
                None => lab.run(trial).await?,
            };
            if view == View::Base {
                startable(check, &done.observed).map_err(|halt| lab.halt(halt))?;
            }
            Ok(done)
        }
    }));
    let others = lab.settings.checks.values().filter(|check| check.role == CheckRole::Other);
    let others = join_all(others.map(|check| other_check(lab, check, trees.of(View::Patched))));
    let acceptance = lab.settings.acceptance.as_ref().map(|check| accept(lab, check, case.sorted));
    let (tests, others, acceptance) =
        tokio::join!(biased; tests, others, OptionFuture::from(acceptance));
    let tests: Vec<Done> = tests.into_iter().collect::<Result<_, Halt>>()?;
    let others: Vec<OtherCheck> = others.into_iter().collect::<Result<_, Halt>>()?;
    let acceptance = acceptance.transpose()?;

    let (observed, mut stages): (Vec<Observed>, Vec<Option<Stage>>) =
        tests.into_iter().map(|done| (done.observed, Some(done.stage))).unzip();
    let of = |view: View| &observed[trees.index(view)];
    let views = Views {
        base: of(View::Base),
        repro: of(View::Repro),
        patched: of(View::Patched),
        guard: of(View::Guard),
    };
    let deciding = verdict::deciding(views, case.sorted);
    let [repro, patched, guard] = to_rerun(views, &deciding).map(|(view, only)| {
        let earlier = only.as_ref().and_then(|_| stages[trees.index(view)].take());
        rerun(lab, Trial { earlier, ..Trial::new(case.tests, trees.of(view), view) }, only)
    });
    let (repro, patched, guard) = tokio::join!(biased; repro, patched, guard);
    let reruns = Reruns { repro: repro?, patched: patched?, guard: guard? };

    let verdict = verdict::judge(&Evidence {
        views,
        reruns: &reruns,
        others: &others,
        acceptance: acceptance.as_ref(),
        sorted: case.sorted,
        base_files: base,
        findings: case.findings,
        expect: case.expect,
        allow: &lab.settings.allow,
    });
    let steady = deciding
        .reproducing
        .iter()
        .filter(|test| !verdict.flaky.iter().any(|name| name == test.name()));
    let tests: Vec<TestResult> = steady.map(|test| (*test).clone()).collect();
    let by_exit = !views.per_test() && views.patched.exit.success() && !views.repro.exit.success();
    let reproduced = (by_exit || !tests.is_empty())
        .then(|| Reproduced { patched: trees.of(View::Patched).clone(), tests });
    Ok((verdict, reproduced))
}

async fn other_check(
    lab: &Lab<'_>,
    check: &CheckCommand,
    patched: &Tree,
) -> Result<OtherCheck, Halt> {
    let patched = lab.run(Trial::new(check, patched, View::Patched)).await?.observed;
    let mut base = None;
    if !patched.exit.success() {
        let observed = lab.run(Trial::new(check, &lab.workspace.base, View::Base)).await?.observed;
        startable(check, &observed).map_err(|halt| lab.halt(halt))?;
        base = Some(observed);
    }
    Ok(OtherCheck { name: check.name.clone(), patched, base })
}

/// Runs the acceptance check with the host's own files, whatever the patch put at their paths.
async fn accept(lab: &Lab<'_>, check: &CheckCommand, sorted: &[Sorted]) -> Result<Observed, Halt> {
    let base = &lab.workspace.base;
    let outside =
        sorted.iter().filter(|file| !lab.settings.acceptance_files.matches(&file.edit.path));
    let tree = tree_of(base, outside, |file| &file.edit.new);
    let observed = lab.run(Trial::new(check, &tree, View::Patched)).await?.observed;
    if observed.cannot_start.is_some() {
        let before = lab.run(Trial::new(check, base, View::Base)).await?.observed;
        startable(check, &before).map_err(|halt| lab.halt(halt))?;
    }
    Ok(observed)
}

/// For each view, the tests to run again: `None` for no rerun, and an empty list for all.
fn to_rerun(
    views: Views<'_>,
    deciding: &verdict::Deciding<'_>,
) -> [(View, Option<Vec<TestResult>>); 3] {
    let listed = |lists: &[&[&TestResult]]| {
        Some(lists.concat().into_iter().cloned().collect::<Vec<_>>()).filter(|it| !it.is_empty())
    };
    let ended = |view: &Observed| matches!(view.exit, Exit::Code(_)) && !view.report.build_failed;
    let [repro, patched, guard] = if !ended(views.patched) && deciding.reproducing.is_empty() {
        [None, None, None]
    } else if views.per_test() {
        [
            listed(&[&deciding.reproducing]),
            listed(&[&deciding.reproducing, &deciding.broken]),
            listed(&[&deciding.need_edits]),
        ]
    } else {
        let passes = views.patched.exit.success();
        let reproduced = passes && !views.repro.exit.success() && ended(views.repro);
        let broke = !passes && views.base.exit.success();
        [reproduced, reproduced || broke, false].map(|again| again.then(Vec::new))
    };
    [(View::Repro, repro), (View::Patched, patched), (View::Guard, guard)]
}

/// Runs `only` again, twice if that is quick. A rerun that was narrowed down so far that it
/// missed one of them counts for nothing, and all tests run instead.
async fn rerun(
    lab: &Lab<'_>,
    first: Trial<'_>,
    only: Option<Vec<TestResult>>,
) -> Result<Vec<Observed>, Halt> {
    let Some(only) = only else { return Ok(Vec::new()) };
    let Trial { check, tree, view, mut earlier, .. } = first;
    let (mut only, mut results) = (only.as_slice(), Vec::new());
    while results.len() < 2 {
        let trial = Trial { rerun: true, only, earlier, ..Trial::new(check, tree, view) };
        let Done { observed, stage, took } = lab.run(trial).await?;
        earlier = Some(stage);
        if !observed.shows_all(only) {
            only = &[];
            continue;
        }
        results.push(observed);
        if took > QUICK {
            break;
        }
    }
    Ok(results)
}
