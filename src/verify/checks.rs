//! Chooses the experiments that a verdict needs, runs them, and hands the observations to the judge.
//!
//! First the tests run on each distinct view of the patch, beside the other checks and the
//! acceptance check. The two mixed views run only the tests that can differ, where those are known.
//! Then the tests on which the verdict turns run again, to catch flakiness. If nothing has failed,
//! the patch is tried as a colleague would get it, and the changed lines are marked.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use futures_util::future::{OptionFuture, join_all};
use tokio::sync::OnceCell;
use tokio::task::block_in_place;

use super::colleague::{Colleague, Surroundings};
use super::experiment::{Experiment, Observation};
use super::judge::{
    self, Circumstances, Comparison, Evidence, LaterStep, OtherCheck, Rerun, Reruns, Views,
};
use super::marks::{Marker, Plan, Tested};
use super::obstacles::{find_obstacles, require_start};
use super::runner::CheckRunner;
use super::views::Trees;
use crate::change::Files;
use crate::change::classify::{ClassifiedEdit, Step, class_of_path, is_program, names, steps};
use crate::config::{CheckCommand, CommandLine, TESTS};
use crate::ecosystem::runners::Report;
use crate::ecosystem::{self, gate};
use crate::language::Language;
use crate::protocol::{
    CheckRole, Class, Event, Exit, FindingKind, Halt, Outcome, TestResult, Verdict, View,
};
use crate::util::text::words::{is_whole_word, listed};

/// Tests that take less than this get one more rerun.
const QUICK: Duration = Duration::from_secs(10);
/// A mixed view hangs if it takes this many times as long as the slower of `base` and `patched`, and
/// one of these margins more. Only such a view may have to be built from nothing.
const HANG_FACTOR: u32 = 3;
const HANG_MARGIN: Duration = Duration::from_secs(15);
const BUILD_MARGIN: Duration = Duration::from_secs(120);
/// How many of a command's later steps are run by themselves.
const MOST_STEPS: usize = 8;

/// Starts to compile the queries that will read these changes, while a core has nothing else to do.
pub fn compile_queries(changes: &[ClassifiedEdit]) {
    let language = |file: &ClassifiedEdit| Language::of(&file.edit.path);
    let languages = Vec::from_iter(changes.iter().filter_map(language));
    let source = changes.iter().filter(|file| file.changes_source()).filter_map(language);
    let mutated = Vec::from_iter(source.filter(|language| language.mutation.is_some()));
    tokio::task::spawn_blocking(move || {
        mutated.iter().for_each(|language| _ = language.parse_for_mutants(""));
        languages.iter().for_each(|language| _ = language.parse(""));
    });
}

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
    surroundings: &Surroundings,
    circumstances: &Circumstances,
) -> Result<Verdict, Halt> {
    let judged =
        Box::pin(check_and_judge(runner, changes, baseline, surroundings, circumstances)).await;
    runner.discard_builds().await;
    judged
}

async fn check_and_judge(
    runner: &CheckRunner<'_>,
    changes: &[ClassifiedEdit],
    baseline: Option<Observation>,
    surroundings: &Surroundings,
    circumstances: &Circumstances,
) -> Result<Verdict, Halt> {
    let (settings, base_files) = (runner.settings, &runner.workspace.base);
    let patched_files =
        base_files.with(changes.iter().map(|it| (it.edit.path.as_str(), it.edit.new.clone())));
    let trees = Trees::new(runner, changes, &patched_files);
    let tests = TestRuns::new(runner, &trees, changes, baseline);
    let plan = OnceLock::new();
    let planning = async {
        let deadline =
            Instant::now() + Duration::from_millis(settings.budgets.proof_time_ms).max(QUICK);
        let plan = plan.get_or_init(|| {
            block_in_place(|| Plan::new(changes, base_files, &patched_files, deadline))
        });
        let marker = Marker::new(
            runner,
            plan,
            [View::Base, View::Patched].map(|view| tests.experiment(view)),
        );
        let probes = circumstances.marks_lines.then_some(&marker);
        let checking = async {
            let checked = Box::pin(check(&tests, plan, probes, surroundings)).await;
            if checked.as_ref().map_or(true, Checked::has_failed) {
                marker.stop.cancel();
            }
            checked
        };
        // With a second core the probes need not wait, unless they are to reuse a build.
        let early = probes.filter(|_| runner.slots() > 1 && !plan.is_compiled());
        let early = early.map(|marker| marker.probe_early(tests.are_edited()));
        let (checked, _) = tokio::join!(biased; checking, OptionFuture::from(early));
        (plan, marker, checked)
    };
    // The plan may show that `base` need not run, but only if the patch leaves the tests alone.
    let base = tests.are_edited().then(|| tests.whole(View::Base));
    let (_, _, (plan, marker, checked)) =
        tokio::join!(biased; OptionFuture::from(base), tests.whole(View::Patched), planning);
    let checked = checked?;
    let Checked { views, others, acceptance, reruns, steps, obstacles } = &checked;
    let [base, repro, patched, guard] = views.each_ref().map(|view| &**view);

    let comparison = Comparison::new(Views { base, repro, patched, guard }, changes, &plan.widened);
    let ran_nothing = base.report.tests.iter().all(|test| test.outcome == Outcome::Error);
    let evidence = Evidence {
        reruns,
        others,
        steps,
        obstacles,
        acceptance: acceptance.as_ref(),
        changes,
        base_files,
        source: &plan.summary(),
        installed: &|package| {
            ecosystem::installed_version(
                package,
                &runner.workspace.ignored_places(),
                runner.sandbox.env(),
            )
        },
        only_new_tests: tests.names_new_test && ran_nothing && !base.exit.success(),
        circumstances,
    };
    let mut conclusion = block_in_place(|| judge::judge(comparison, &evidence));
    let failures = conclusion.failure_sentences();
    if failures.is_empty() {
        let others = others.iter().map(|it| &it.patched).filter(|it| it.exit.success()).collect();
        let colleague =
            Colleague { runner, changes, patched_files: &patched_files, base, patched, others };
        let (findings, limits) = Box::pin(colleague.try_all(surroundings)).await?;
        conclusion.add(findings, limits, circumstances);
    }
    let marking = if !failures.is_empty() {
        marker.give_up("The patch fails its checks, so its lines were not judged.")
    } else if !circumstances.marks_lines {
        marker.give_up("With `--no-prove`, no probe or mutant was tried.")
    } else {
        runner
            .recorder
            .emit(Event::ChecksJudged { failures, findings: conclusion.findings.clone() });
        let (new, fixed) = conclusion.new_and_fixed_ids();
        Box::pin(marker.mark(&Tested { base, repro, patched, new, fixed })).await
    };
    runner.recorder.go_on()?;
    let verdict = conclusion.into_verdict(marking, &evidence);
    if let Some(cache) = &runner.cache {
        // Whoever asks again after a failure wants to see whether it comes again.
        let is_flaky = !verdict.flaky.is_empty()
            || verdict.findings.iter().any(|it| it.kind == FindingKind::FlakyTest);
        cache
            .close(|tree| is_flaky || !verdict.failures.is_empty() && tree != trees.of(View::Base));
    }
    Ok(verdict)
}

/// All that is observed before any line is marked.
struct Checked<'a> {
    /// `base`, `repro`, `patched` and `guard`.
    views: [Cow<'a, Observation>; 4],
    others: Vec<OtherCheck>,
    acceptance: Option<Observation>,
    reruns: Reruns,
    steps: Vec<LaterStep>,
    obstacles: HashMap<String, String>,
}

impl Checked<'_> {
    /// Whether the tests so plainly fail that the probes' run would be of no use.
    fn has_failed(&self) -> bool {
        let [base, _, patched, _] = &self.views;
        base.exit.success()
            && [&**patched].into_iter().chain(&self.reruns.patched).all(|run| !run.exit.success())
    }
}

async fn check<'a>(
    tests: &'a TestRuns<'_>,
    plan: &Plan<'_>,
    probes: Option<&Marker<'_>>,
    surroundings: &Surroundings,
) -> Result<Checked<'a>, Halt> {
    let TestRuns { runner, trees, changes, .. } = *tests;
    let others = runner.settings.checks.values().filter(|check| check.role == CheckRole::Other);
    let others = join_all(others.map(|check| run_other_check(runner, check, trees)));
    let acceptance = runner.settings.acceptance.as_ref();
    let acceptance =
        acceptance.map(|check| run_acceptance(runner, check, trees, changes, surroundings));
    // `guard` may have to wait for the probes, and the other views' reruns do not turn on it.
    let first = async {
        let (ends, repro) = tokio::join!(biased; tests.base_and_patched(plan), tests.repro(plan));
        let ([base, patched], repro) = (ends?, repro?);
        let obstacles = find_obstacles(runner, base, patched, changes).await?;
        let views = Views { base, repro: &repro, patched, guard: patched };
        let comparison = Comparison::new(views, changes, &plan.widened);
        let [unfixed, fixed, _] =
            comparison.reruns().map(|rerun| run_again(runner, &comparison, rerun));
        let steps = run_later_steps(runner, trees, base, patched);
        let (unfixed, fixed, steps) = tokio::join!(biased; unfixed, fixed, steps);
        let reruns = Reruns { repro: unfixed?, patched: fixed?, guard: Vec::new() };
        drop(comparison);
        Ok::<_, Halt>((base, repro, patched, obstacles, reruns, steps?))
    };
    let (first, guard, others, acceptance) = tokio::join!(biased;
        Box::pin(first),
        tests.guard(probes),
        others,
        OptionFuture::from(acceptance),
    );
    let (base, repro, patched, obstacles, mut reruns, steps) = first?;
    let views = [Cow::Borrowed(base), repro, Cow::Borrowed(patched), guard?];
    let (others, acceptance) =
        (others.into_iter().collect::<Result<_, Halt>>()?, acceptance.transpose()?);

    let (repro, guard) = (&*views[1], &*views[3]);
    let comparison = Comparison::new(Views { base, repro, patched, guard }, changes, &plan.widened);
    let [.., altered] = comparison.reruns();
    reruns.guard = run_again(runner, &comparison, altered).await?;
    Ok(Checked { views, others, acceptance, reruns, steps, obstacles })
}

/// Where the test command fails both with and without the patch, runs by itself each later step that
/// the failure may have kept from running, or that may be the one which fails.
async fn run_later_steps(
    runner: &CheckRunner<'_>,
    trees: &Trees<'_>,
    base: &Observation,
    patched: &Observation,
) -> Result<Vec<LaterStep>, Halt> {
    let all_ran = patched.report.went_on && !patched.other_step_failed;
    if base.exit.success() || patched.exit.success() || !patched.ran_a_test() || all_ran {
        return Ok(Vec::new());
    }
    let command = &patched.experiment.command;
    let all = steps(&command.line, &command.dir, &runner.workspace.base);
    let seems_to_test =
        |step: &Step| ["test", "spec", "prove", "bats"].iter().any(|word| step.line.contains(word));
    let first = all
        .iter()
        .position(|step| gate::runs_tests(&step.line))
        .or(all.iter().position(seems_to_test));
    let mut later = Vec::new();
    for (index, step) in
        all.into_iter().enumerate().skip(first.unwrap_or(0) + 1).filter(|(_, it)| it.is_guarded)
    {
        let line = CommandLine::Shell(format!("{}{}", gate::WITH_PACKAGES, step.line));
        let check =
            CheckCommand::new(&format!("step-{}", index + 1), line, "the test command", false);
        let check = CheckCommand { dir: step.dir, is_optional: true, ..check };
        let stands_alone =
            !step.is_conditional && !step.line.contains('$') && later.len() < MOST_STEPS;
        let ran = OptionFuture::from(stands_alone.then(|| run_other_check(runner, &check, trees)));
        later.push(LaterStep { line: step.line, check: ran.await.transpose()? });
    }
    Ok(later)
}

/// Whether the command is like `pytest tests/test_new.py`, which cannot start without the patch.
fn names_new_test(check: &CheckCommand, changes: &[ClassifiedEdit]) -> bool {
    let mut added =
        changes.iter().filter(|file| file.class == Class::Tests && file.edit.old.is_none());
    added.any(|file| check.line.names_file(&file.edit.path))
}

/// The runs of the `tests` check on the four views. Each tree runs in full at most once.
struct TestRuns<'a> {
    runner: &'a CheckRunner<'a>,
    trees: &'a Trees<'a>,
    changes: &'a [ClassifiedEdit],
    names_new_test: bool,
    whole: Vec<OnceCell<Result<Observation, Halt>>>,
}

impl<'a> TestRuns<'a> {
    fn new(
        runner: &'a CheckRunner<'a>,
        trees: &'a Trees<'a>,
        changes: &'a [ClassifiedEdit],
        mut baseline: Option<Observation>,
    ) -> Self {
        let check = &runner.settings.checks[TESTS];
        let mut known =
            |tree| baseline.take_if(|it| it.experiment == Experiment::new(check, tree)).map(Ok);
        let whole =
            trees.distinct.iter().map(|(tree, _)| OnceCell::new_with(known(tree))).collect();
        Self { runner, trees, changes, names_new_test: names_new_test(check, changes), whole }
    }

    fn experiment(&self, view: View) -> Experiment {
        let tree = self.trees.of(view);
        let is_mixed = [View::Base, View::Patched].iter().all(|end| self.trees.of(*end) != tree);
        Experiment { is_mixed, ..Experiment::new(&self.runner.settings.checks[TESTS], tree) }
    }

    /// Whether the patch changes tests or harness.
    fn are_edited(&self) -> bool {
        self.trees.of(View::Repro) != self.trees.of(View::Base)
    }

    async fn whole(&self, view: View) -> Result<&Observation, Halt> {
        let index = self.trees.index(view);
        let views = &self.trees.distinct[index].1;
        let run = || async {
            let observation = self.runner.run(self.experiment(view), views[0], &views[1..]).await?;
            if views.contains(if self.names_new_test { &View::Patched } else { &View::Base }) {
                require_start(self.runner, &observation)?;
            }
            Ok(observation)
        };
        Box::pin(self.whole[index].get_or_init(run)).await.as_ref().map_err(Halt::clone)
    }

    /// A patch that cannot alter behaviour needs one run, as long as that passes.
    async fn whole_unless_inert(&self, view: View, plan: &Plan<'_>) -> Result<&Observation, Halt> {
        let has_run = self.whole[self.trees.index(view)].initialized();
        if plan.is_inert() && !self.are_edited() && !has_run {
            let patched = self.whole(View::Patched).await?;
            if patched.exit.success() && !patched.has_failure() {
                return Ok(patched);
            }
        }
        self.whole(view).await
    }

    /// Also lets the runner know how long the mixed views may take.
    async fn base_and_patched(&self, plan: &Plan<'_>) -> Result<[&Observation; 2], Halt> {
        let (base, patched) = tokio::join!(biased; self.whole_unless_inert(View::Base, plan), self.whole(View::Patched));
        let ends = [base?, patched?];
        let is_interpreted = |file: &ClassifiedEdit| {
            let extension = file.edit.path.rsplit('.').next().unwrap_or_default();
            !is_program(&file.edit.path)
                || listed("py js cjs mjs jsx ts tsx rb sh php pl pm", extension)
        };
        let margin =
            if self.changes.iter().all(is_interpreted) { HANG_MARGIN } else { BUILD_MARGIN };
        let longest =
            ends.iter().filter(|run| run.exit != Exit::Timeout).map(|run| run.duration).max();
        self.runner.patience.send_replace(longest.map(|time| time * HANG_FACTOR + margin));
        Ok(ends)
    }

    async fn repro(&self, plan: &Plan<'_>) -> Result<Cow<'_, Observation>, Halt> {
        match self.only_some(View::Repro, async { Some(Vec::new()) }).await? {
            Some(observation) => Ok(Cow::Owned(observation)),
            None => self.whole_unless_inert(View::Repro, plan).await.map(Cow::Borrowed),
        }
    }

    /// A new test could mend an old one that the source change breaks, by state that it leaves
    /// behind. So `guard` also runs every old test that gets to a changed line.
    async fn guard(&self, probes: Option<&Marker<'_>>) -> Result<Cow<'_, Observation>, Halt> {
        let affected = async {
            let patched = self.whole(View::Patched).await.ok().filter(|run| run.exit.success())?;
            probes?.affected_tests(patched).await
        };
        match self.only_some(View::Guard, affected).await? {
            Some(observation) => Ok(Cow::Owned(observation)),
            None => self.whole(View::Guard).await.map(Cow::Borrowed),
        }
    }

    /// Runs a mixed view with only the files of tests that differ, and with `more` tests. Its other
    /// results are those of the view that has the same source. `None` if it must run in full.
    async fn only_some<'t>(
        &'t self,
        view: View,
        more: impl Future<Output = Option<Vec<&'t TestResult>>>,
    ) -> Result<Option<Observation>, Halt> {
        let edited = &self.trees.test_edits;
        let is_plain = |file: &&ClassifiedEdit| {
            file.class == Class::Tests
                && is_program(&file.edit.path)
                && !file.edit.path.ends_with(".rs")
                && !file.edit.path.ends_with(".go")
        };
        if self.trees.distinct[self.trees.index(view)].1 != [view] || !edited.iter().all(is_plain) {
            return Ok(None);
        }
        let (base, patched) = (self.whole(View::Base).await?, self.whole(View::Patched).await?);
        let paths: HashSet<&str> = edited.iter().map(|file| file.edit.path.as_str()).collect();
        let is_in = |test: &TestResult, path: &str| {
            test.file.as_deref() == Some(path)
                || test.id.strip_prefix(path).is_some_and(|rest| rest.starts_with("::"))
        };
        let is_edited = |test: &TestResult| {
            test.file.as_deref().is_some_and(|file| paths.contains(file))
                || test.id.split("::").next().is_some_and(|file| paths.contains(file))
        };
        let holds_tests = |path: &&str| {
            [base, patched].iter().any(|run| run.report.tests.iter().any(|test| is_in(test, path)))
        };
        if base.was_cut_short()
            || patched.was_cut_short()
            || !paths.iter().all(holds_tests)
            || block_in_place(|| self.is_imported(&paths))
        {
            return Ok(None);
        }
        let Some(more) = more.await else { return Ok(None) };
        let (with_these_tests, with_this_source) =
            if view == View::Repro { (patched, base) } else { (base, patched) };
        let mut wanted =
            Vec::from_iter(with_these_tests.report.tests.iter().filter(|test| is_edited(test)));
        wanted.extend(more.into_iter().filter(|test| !is_edited(test)));
        let experiment = self.experiment(view);
        let ran = match wanted.is_empty() {
            true => Observation {
                experiment: experiment.clone(),
                report: Report { tests: Vec::new(), ..with_this_source.report.clone() },
                exit: Exit::Code(0),
                ..with_this_source.clone()
            },
            false => self.runner.run(experiment.narrowed(&wanted), view, &[]).await?,
        };
        // Tests may depend on those that were left out, so a surprise is looked into in full.
        let (results, before) = (ran.by_id(), base.by_id());
        let has_turned = |test: &TestResult| {
            view == View::Guard && before.get(&*test.id).is_some_and(|it| !it.outcome.is_failure())
        };
        let is_missing =
            |test: &&TestResult| !results.contains_key(&*test.id) && !ran.has_failure();
        let is_odd = ran.report.incomplete.is_some()
            || ran.exit.success() == ran.has_failure()
            || wanted.iter().any(is_missing)
            || ran.failures().any(has_turned);
        Ok((!is_odd)
            .then(|| Observation { experiment, ..ran.completed_by(with_this_source, is_edited) }))
    }

    /// Whether another file of tests names one of these, so that its results may differ too.
    fn is_imported(&self, paths: &HashSet<&str>) -> bool {
        let stems = Vec::from_iter(
            paths.iter().map(|path| names::split(path).1.rsplit_once('.').unwrap_or_default().0),
        );
        let base = &self.runner.workspace.base;
        let mut others = base.paths().into_iter().filter(|path| {
            is_program(path) && class_of_path(path) != Class::Source && !paths.contains(path)
        });
        others.any(|path| {
            base.read(path).is_some_and(|text| {
                stems.iter().any(|stem| {
                    let mut places = memchr::memmem::find_iter(&text, stem.as_bytes());
                    places.any(|at| is_whole_word(&text, at, stem.len()))
                })
            })
        })
    }
}

async fn run_on_base(
    runner: &CheckRunner<'_>,
    check: &CheckCommand,
    trees: &Trees<'_>,
) -> Result<Observation, Halt> {
    let base = runner.run(Experiment::new(check, trees.of(View::Base)), View::Base, &[]).await?;
    if check.is_optional { Ok(base) } else { require_start(runner, &base).map(|()| base) }
}

async fn run_other_check(
    runner: &CheckRunner<'_>,
    check: &CheckCommand,
    trees: &Trees<'_>,
) -> Result<OtherCheck, Halt> {
    let patched =
        runner.run(Experiment::new(check, trees.of(View::Patched)), View::Patched, &[]).await?;
    let base = (!patched.exit.success()).then(|| run_on_base(runner, check, trees));
    Ok(OtherCheck { patched, base: OptionFuture::from(base).await.transpose()? })
}

/// Runs the acceptance check with the host's own files, whatever the patch put at their paths.
/// They are the tip's, where that has moved on.
async fn run_acceptance(
    runner: &CheckRunner<'_>,
    check: &CheckCommand,
    trees: &Trees<'_>,
    changes: &[ClassifiedEdit],
    surroundings: &Surroundings,
) -> Result<Observation, Halt> {
    let hidden = &runner.settings.acceptance_files;
    let own = changes
        .iter()
        .map(|file| (&*file.edit.path, &file.edit.new))
        .filter(|(path, _)| !hidden.matches(path));
    let newer =
        surroundings.merge.iter().flat_map(|merge| &merge.tip).map(|(path, file)| (&**path, file));
    let files = own.chain(newer.filter(|(path, _)| hidden.matches(path)));
    let tree =
        runner.add_tree(runner.workspace.base.with(files.map(|(path, file)| (path, file.clone()))));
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
        let mut observation = runner.run(next.clone(), rerun.view, &[]).await?;
        if observation.report.tests.len() > 10 * judge::MOST_RERUN {
            let wanted: HashSet<&str> = rerun.tests.iter().map(|test| &*test.id).collect();
            observation
                .report
                .tests
                .retain(|test| wanted.contains(&*test.id) || test.outcome == Outcome::Error);
            observation.report.tests.shrink_to_fit();
        }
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
