//! Leads the marking of a patch: it runs each side's tests with probes, hands the mutants to
//! `trials`, keeps to the budget, and announces marks as they become final.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::instrument::{self, ProbedFile};
use super::plan::{Mutant, Plan, Subject};
use super::reach::Reach;
use super::tally::{self, Fate, Id, Marking, Step, Tally};
use super::trials::Trials;
use crate::protocol::{Event, Exit, Outcome, Phase, Side, TestResult};
use crate::util::text::words;
use crate::verify::experiment::{Experiment, Instrumentation, Observation, Overwrites};
use crate::verify::runner::CheckRunner;

/// How often the probed source is built, each time without the copies that the compiler refused.
const MOST_BUILDS: usize = 8;

/// The runs of the tests on the trees as they are, and what they showed.
pub struct Tested<'a> {
    pub base: &'a Observation,
    pub repro: &'a Observation,
    pub patched: &'a Observation,
    /// The ids of the tests that the patch adds or rewrites, and of those that it fixes.
    pub new: HashSet<&'a str>,
    pub fixed: HashSet<&'a str>,
}

pub struct Marker<'a> {
    pub(super) runner: &'a CheckRunner<'a>,
    pub(super) plan: &'a Plan<'a>,
    /// The whole tests on the old tree and on the new.
    pub(super) experiments: [Experiment; 2],
    probed: [OnceCell<Option<Probed>>; 2],
    pub(super) tally: Mutex<Tally<'a>>,
    /// Ends the experiments, when the budget or the run does.
    pub stop: CancellationToken,
}

/// One side with its probes.
pub(super) struct Probed {
    pub(super) files: Overwrites,
    /// `None` if there was nothing to put in, so that the exact run stands for it.
    observation: Option<Observation>,
    pub(super) switched: HashSet<Id>,
    /// The mutants whose copies the compiler refused, and the files whose probes it did.
    pub(super) refused: HashSet<Id>,
    pub(super) unprobed: HashSet<usize>,
}

impl<'a> Marker<'a> {
    /// Announces the marks that need no run.
    pub fn new(
        runner: &'a CheckRunner<'a>,
        plan: &'a Plan<'a>,
        experiments: [Experiment; 2],
    ) -> Self {
        let tally = Mutex::new(Tally::new(plan, &runner.settings.allow));
        let stop = runner.recorder.cancel.child_token();
        let marker = Self { runner, plan, experiments, probed: Default::default(), tally, stop };
        marker.announce();
        marker
    }

    pub(super) fn announce(&self) {
        let fresh = self.tally.lock().announce();
        if let Some((marks, progress)) = fresh {
            self.runner.recorder.emit(Event::LinesMarked { marks, progress });
        }
    }

    fn budget(&self) -> Duration {
        Duration::from_millis(self.runner.settings.budgets.proof_time_ms)
    }

    /// Leaves every line that has no mark yet `unknown`, for this reason.
    pub fn give_up(self, why: &str) -> Marking<'static> {
        self.tally.lock().give_up(why);
        self.announce();
        Marking { marks: self.tally.into_inner().into_marks(), failing: Vec::new() }
    }

    /// Runs the tests with the probes that are sure to be needed, beside the checks.
    pub async fn probe_early(&self, are_tests_edited: bool) {
        let has_probe = |id: Id| self.subject(id).probe.is_some();
        let is_removed = |id: Id| self.subject(id).side == Side::Old;
        let needs_old =
            |id: Id| is_removed(id) && !(are_tests_edited && self.subject(id).put_back.is_some());
        let needs_new = self.subjects().any(|id| !is_removed(id))
            && (self.subjects().any(has_probe) || self.plan.mutant_of_repro().is_none());
        let probe = |side, is_needed: bool| OptionFuture::from(is_needed.then(|| self.probe(side)));
        if self.subjects().any(needs_old) {
            tokio::join!(probe(Side::New, needs_new), probe(Side::Old, true));
        } else if needs_new {
            // The views come in pairs, so this run would otherwise leave a core idle.
            self.runner.with_spare_slot(self.probe(Side::New).map(drop)).await;
        }
    }

    /// The mutant that is known to survive, because the tests all pass with the old source.
    pub(super) fn known_survivor(&self, tested: &Tested<'_>) -> Option<Id> {
        let passes = |run: &Observation| {
            let has_run = run.report.runner.is_none() || run.has_pass();
            has_run && run.exit.success() && !run.has_failure() && !run.was_cut_short()
        };
        self.plan.mutant_of_repro().filter(|_| passes(tested.repro) && passes(tested.patched))
    }

    /// Judges the lines that have no probe, and whose mutant is known to survive.
    fn judge_by_repro(&self, tested: &Tested<'_>) {
        let Some(known) = self.known_survivor(tested) else { return };
        for id in self.subjects().filter(|id| self.subject(*id).probe.is_none()) {
            let (file, subject) = (&self.plan.files[id.0], self.subject(id));
            if subject.mutants == [known.1]
                && let Step::Done(judgement) = tally::step(file, subject, |_| Some(&Fate::Survives))
            {
                self.tally.lock().judge(id, judgement);
            }
        }
    }

    /// The tests that the source change can affect, if the probes can tell.
    pub async fn affected_tests<'t>(
        &self,
        patched: &'t Observation,
    ) -> Option<Vec<&'t TestResult>> {
        let is_probed = |subject: &Subject| subject.side == Side::New && subject.probe.is_some();
        let mut subjects = self.plan.files.iter().flat_map(|file| &file.subjects);
        let probed = match subjects.all(is_probed) && !self.plan.is_compiled() {
            true => self.probe(Side::New).await?.observation.as_ref()?,
            false => return None,
        };
        let reach = Reach::new(patched, probed);
        let is_unsure =
            |test: &TestResult| test.outcome == Outcome::Passed && !reach.is_steady(test);
        reach.all_tests().filter(|_| !patched.report.tests.iter().any(is_unsure))
    }

    pub async fn mark<'t>(self, tested: &Tested<'t>) -> Marking<'t> {
        let budget = self.budget();
        let work = async {
            if self.subjects().next().is_some() {
                self.runner.recorder.emit(Event::Phase { phase: Phase::Marks });
            }
            self.judge_by_repro(tested);
            let needs_old =
                |id: Id| self.subject(id).side == Side::Old && !self.tries_put_back(id, tested);
            let early = self.subjects().any(needs_old).then(|| self.probe(Side::Old));
            let new = self.mark_side(Side::New, tested);
            let (failing, _) = tokio::join!(biased; new, OptionFuture::from(early));
            self.mark_side(Side::Old, tested).await;
            failing
        };
        let timer = async {
            self.stop.run_until_cancelled(tokio::time::sleep(budget)).await;
            self.stop.cancel();
        };
        let work = async {
            let _ends_timer = self.stop.drop_guard_ref();
            work.await
        };
        let (failing, ()) = tokio::join!(work, timer);
        let spent = format!(
            "The budget of {} for marks ended first; `proof_time` under [budgets] sets it.",
            words::duration(budget.as_millis() as u64)
        );
        Marking { failing, ..self.give_up(&spent) }
    }

    pub(super) fn subjects(&self) -> impl Iterator<Item = Id> {
        let files = self.plan.files.iter().enumerate();
        files.flat_map(|(file, plan)| (0..plan.subjects.len()).map(move |subject| (file, subject)))
    }

    pub(super) fn subject(&self, (file, subject): Id) -> &'a Subject {
        &self.plan.files[file].subjects[subject]
    }

    pub(super) fn mutant(&self, (file, mutant): Id) -> &'a Mutant {
        &self.plan.files[file].mutants[mutant]
    }

    /// Only a test that the patch wrote or fixed can need code to be gone.
    fn tries_put_back(&self, id: Id, tested: &Tested<'_>) -> bool {
        self.subject(id).put_back.is_some() && !(tested.new.is_empty() && tested.fixed.is_empty())
    }

    /// Judges the subjects of one side, and returns the failing tests that run its probes.
    async fn mark_side<'t>(&self, side: Side, tested: &Tested<'t>) -> Vec<&'t TestResult> {
        let is_due = |id: &Id| {
            self.subject(*id).side == side || side == Side::New && self.tries_put_back(*id, tested)
        };
        let due = Vec::from_iter(
            self.subjects().filter(is_due).filter(|id| self.tally.lock().is_open(*id)),
        );
        let Some(probed) = (if due.is_empty() { None } else { self.probe(side).await }) else {
            return Vec::new();
        };
        let exact = if side == Side::Old { tested.base } else { tested.patched };
        let whole = probed.observation.as_ref().unwrap_or(exact);
        let reach = Reach::new(exact, whole);
        let controls = Mutex::default();
        let trials = Trials { marker: self, side, tested, probed, whole, reach: &reach, controls };
        let (own, removed): (Vec<Id>, Vec<Id>) =
            due.into_iter().partition(|id| self.subject(*id).side == side);
        let running = Vec::from_iter(own.into_iter().filter(|id| {
            let judgement = trials.without_a_trial(*id, exact);
            judgement.map(|judgement| self.tally.lock().judge(*id, judgement)).is_none()
        }));
        self.announce();
        let of_removed = async {
            trials.put_back(&removed).await;
            if removed.iter().any(|id| self.tally.lock().is_open(*id)) {
                self.probe(Side::Old).await;
            }
        };
        if trials.lanes() > 1 {
            tokio::join!(biased; trials.judge_all(running), of_removed);
        } else {
            trials.judge_all(running).await;
            of_removed.await;
        }
        reach.failing()
    }

    async fn probe(&self, side: Side) -> Option<&Probed> {
        self.probed[side as usize]
            .get_or_init(|| Box::pin(self.build_and_probe(side)))
            .await
            .as_ref()
    }

    async fn build_and_probe(&self, side: Side) -> Option<Probed> {
        let has_copy = |mutant: &Mutant| mutant.side == side && mutant.body.is_some();
        let mut wanted = Vec::from_iter(self.plan.files.iter().map(|file| {
            Vec::from_iter((0..file.mutants.len()).filter(|index| has_copy(&file.mutants[*index])))
        }));
        let (mut refused, mut unprobed) = (HashSet::new(), HashSet::new());
        for builds_left in (0..MOST_BUILDS).rev() {
            let indexes = (0..self.plan.files.len()).filter(|index| !unprobed.contains(index));
            let written = indexes.filter_map(|index| {
                Some((index, instrument::probed(&self.plan.files[index], side, &wanted[index])?))
            });
            let written: BTreeMap<usize, ProbedFile> = written.collect();
            let files =
                Overwrites::new(written.iter().map(|(index, file)| {
                    (self.plan.files[*index].path(), Some(file.content.clone()))
                }));
            let observation = match written.is_empty() {
                true => None,
                false => {
                    let instrumentation =
                        Instrumentation { files: files.clone(), switch: 0, stops_early: false };
                    let experiment = Experiment {
                        instrumentation: Some(instrumentation),
                        ..self.experiments[side as usize].clone()
                    };
                    let limit = self.budget().min(self.runner.time_limit());
                    let spends_budget =
                        |run: &Observation| run.exit == Exit::Timeout && limit == self.budget();
                    Some(self.run(&experiment, limit).await.filter(|run| !spends_budget(run))?)
                }
            };
            let errors = observation.iter().flat_map(|observation| &observation.error_places);
            let before = (wanted.clone(), unprobed.len());
            for places in errors.filter(|_| self.plan.is_compiled()) {
                self.blame(places, &written, &mut wanted, &mut refused, &mut unprobed);
            }
            // A compiler may name only one error in a function, so a function that still has any
            // loses all its copies. The last build has none.
            for (file, (now, earlier)) in wanted.iter_mut().zip(&before.0).enumerate() {
                let body = |mutant: &usize| {
                    self.mutant((file, *mutant)).body.as_ref().map(|it| it.span.start)
                };
                let blamed = HashSet::<_>::from_iter(
                    earlier.iter().filter(|it| now.binary_search(it).is_err()).map(body),
                );
                match builds_left {
                    1 if !blamed.is_empty() => now.clear(),
                    2 | 3 => now.retain(|mutant| !blamed.contains(&body(mutant))),
                    _ => {}
                }
            }
            if builds_left == 0 || before == (wanted.clone(), unprobed.len()) {
                let copies = written.iter().flat_map(|(file, written)| {
                    written.copies.iter().map(|(_, mutant)| (*file, *mutant))
                });
                return Some(Probed {
                    files,
                    observation,
                    switched: copies.collect(),
                    refused,
                    unprobed,
                });
            }
        }
        None
    }

    /// Takes out what one of the compiler's errors points at: a copy, or else all of a file's copies,
    /// or else its probes.
    fn blame(
        &self,
        places: &[(String, u32)],
        written: &BTreeMap<usize, ProbedFile>,
        wanted: &mut [Vec<usize>],
        refused: &mut HashSet<Id>,
        unprobed: &mut HashSet<usize>,
    ) {
        let in_files = places.iter().flat_map(|(path, line)| {
            let path = path.trim_start_matches("./");
            let is_it = move |index: &usize| {
                let own = self.plan.files[*index].path();
                own == path
                    || own.ends_with(&format!("/{path}"))
                    || path.ends_with(&format!("/{own}"))
            };
            written
                .iter()
                .filter(move |(index, _)| is_it(index))
                .map(move |(index, file)| (*index, file, *line))
        });
        let in_files = Vec::from_iter(in_files);
        for &(index, file, line) in &in_files {
            if let Some((lines, mutant)) =
                file.copies.iter().find(|(lines, _)| lines.contains(&line))
            {
                wanted[index].retain(|other| other != mutant);
                // An error in the switch is no fault of the mutant, which is then built by itself.
                refused.extend((line > lines.start).then_some((index, *mutant)));
                return;
            } else if file.helper_line == Some(line) {
                let plan = &self.plan.files[index];
                let texts = |mutant: usize| {
                    instrument::replacements(&plan.mutants[mutant]).iter().map(|it| &it.text)
                };
                let needs_it = |mutant: &mut usize| {
                    plan.mutation.is_some_and(|it| {
                        texts(*mutant).any(|text| instrument::needs_helper(it, text))
                    })
                };
                return refused
                    .extend(wanted[index].extract_if(.., needs_it).map(|mutant| (index, mutant)));
            }
        }
        let Some(&(index, file, line)) = in_files.first() else { return };
        // The error is in the code as it was, which follows the copies of its function.
        let last = file.copies.iter().rfind(|(lines, _)| lines.end <= line).or(file.copies.first());
        let body =
            |mutant: usize| self.mutant((index, mutant)).body.as_ref().map(|body| body.span.start);
        match last {
            Some((_, last)) => wanted[index].retain(|mutant| body(*mutant) != body(*last)),
            None => _ = unprobed.insert(index),
        }
    }

    /// `None` once the marking has to stop.
    pub(super) async fn run(&self, experiment: &Experiment, time: Duration) -> Option<Observation> {
        self.runner.run_instrumented(experiment, time, &self.stop).await
    }
}
