//! Lets each mutant of one side meet the tests, and says what became of it.
//!
//! Every subject tries one mutant before any tries a second, so a budget that ends early has still
//! covered the patch. A mutant meets the tests that reach it. A failure counts only if the mutant's
//! probe fired, the test passes in a control without the mutant, and chance is ruled out. A
//! mutant survives only once it has met the whole suite, or every file that it could affect.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::instrument;
use super::marker::{Marker, Probed, Tested};
use super::plan::Fallback;
use super::reach::Reach;
use super::tally::{self, Fate, Id, Judgement, Step};
use crate::protocol::{Exit, HoldingTest, Mark, MissingKind, Outcome, Side, TestResult};
use crate::verify::experiment::{Experiment, Instrumentation, Observation, Overwrites};

/// A mutant hangs if it takes this many times as long as its control, and this much more.
const HANG_FACTOR: u32 = 3;
const HANG_MARGIN: Duration = Duration::from_secs(2);
/// Until its control has said what a hang is, a mutant is stopped after this long.
const FIRST_PATIENCE: Duration = Duration::from_secs(6);

/// Code that builds and passes its tests in this time is worth building once for each lane.
const QUICK_BUILD: Duration = Duration::from_secs(3);
/// Tests that many mutants share are shown not to be flaky by this many controls. That is as sure
/// as seeing each failure twice, and takes fewer runs.
const CONTROLS: u32 = 5;
const MANY_MUTANTS: usize = 12;

const DOES_NOT_BUILD: &str = "The code does not build when it is changed";
const LACKS_A_NAME: &str = "Changing it only leaves a name undefined";
const NOT_REACHED: &str = "The changed code never got to run";

/// Indexes of tests. Empty means the whole suite.
type Selection = BTreeSet<usize>;
type Control = OnceCell<Option<Arc<Observation>>>;

/// The mutants of one side, against that side's tests.
pub(super) struct Trials<'m, 'p, 't> {
    pub marker: &'m Marker<'p>,
    pub side: Side,
    pub tested: &'m Tested<'t>,
    pub probed: &'m Probed,
    /// The whole suite with probes and no mutant.
    pub whole: &'m Observation,
    pub reach: &'m Reach<'t>,
    /// By the tests, and by how often they have run before.
    pub controls: Mutex<HashMap<(Selection, u32), Arc<Control>>>,
}

impl Trials<'_, '_, '_> {
    /// How many mutants are tried at once. Each further copy of compiled code needs its own build.
    pub fn lanes(&self) -> usize {
        if self.builds_slowly() { 1 } else { self.marker.runner.slots() }
    }

    fn builds_slowly(&self) -> bool {
        self.marker.plan.is_compiled()
            && self.tested.patched.duration.max(self.whole.duration) > QUICK_BUILD
    }

    /// The mutant that one of these subjects needs next if those that are `under_way` are noticed.
    fn look_ahead(&self, under_way: &[(Id, Id)], fates: &HashMap<Id, Fate>) -> Option<(Id, Id)> {
        let (noticed, switched) = (Fate::Noticed(None), &self.probed.switched);
        under_way.iter().find_map(|&(current, id)| {
            let fate = |mutant: usize| {
                let is_under_way = under_way.iter().any(|(it, _)| *it == (id.0, mutant));
                fates.get(&(id.0, mutant)).or(is_under_way.then_some(&noticed))
            };
            match tally::step(&self.marker.plan.files[id.0], self.marker.subject(id), fate) {
                Step::Try(next)
                    if switched.contains(&(id.0, next)) == switched.contains(&current) =>
                {
                    Some(((id.0, next), id))
                }
                _ => None,
            }
        })
    }

    fn probe_of(&self, id: Id) -> Option<u32> {
        self.marker.subject(id).probe.map(|probe| self.marker.plan.files[id.0].probe_number(probe))
    }

    /// The mark of a subject whose mutants need not be tried.
    pub fn without_a_trial(&self, id: Id, exact: &Observation) -> Option<Judgement> {
        let has_names = exact.report.runner.is_some();
        let passed = if has_names { exact.has_pass() } else { exact.exit.success() };
        let passes =
            if has_names { self.reach.has_steady_test() } else { self.whole.exit.success() };
        let missed = self.probe_of(id).filter(|probe| !self.reach.runs(*probe));
        // A run that the probes disturbed may have stopped before it got to the line.
        let is_disturbed = self.whole.was_cut_short() && !exact.was_cut_short();
        let only_disturbed =
            |probe: u32| self.reach.has_fired(probe) && self.reach.failing().is_empty();
        if !passed {
            Some(Judgement::not_run(self.side))
        } else if !passes
            || self.probed.unprobed.contains(&id.0)
            || missed.is_some_and(|probe| is_disturbed || only_disturbed(probe))
        {
            let why = "The tests fail even for an edit that alters no behaviour, so a mutant would show nothing.";
            Some(Judgement::new(Mark::Unknown, why))
        } else {
            missed.map(|_| Judgement::not_run(self.side))
        }
    }

    pub async fn judge_all(&self, mut due: Vec<Id>) {
        let (marker, switched) = (self.marker, &self.probed.switched);
        let mut fates: HashMap<Id, Fate> =
            self.probed.refused.iter().map(|id| (*id, Fate::Silent(DOES_NOT_BUILD))).collect();
        fates.extend(marker.known_survivor(self.tested).map(|id| (id, Fate::Survives)));
        // Each mutant with the subjects that wait for it, to be tried or to meet the whole suite.
        let (mut waiting, mut to_widen) =
            (HashMap::<Id, Vec<Id>>::new(), BTreeMap::<Id, Vec<Id>>::new());
        // Each mutant with one of its subjects. Those that share a build have a queue of their own.
        let (mut sharing, mut others) = (VecDeque::<(Id, Id)>::new(), VecDeque::new());
        let (mut under_way, mut followers) = (Vec::<(Id, Id)>::new(), Vec::new());
        let mut running = FuturesUnordered::new();
        let try_one = |(mutant, subject): (Id, Id)| async move {
            (mutant, self.try_reaching(mutant, subject).await)
        };
        loop {
            for id in due.drain(..) {
                let file = &marker.plan.files[id.0];
                match tally::step(file, marker.subject(id), |mutant| fates.get(&(id.0, mutant))) {
                    Step::Try(mutant) => {
                        let mutant = (id.0, mutant);
                        let queue =
                            if switched.contains(&mutant) { &mut sharing } else { &mut others };
                        queue.extend((!waiting.contains_key(&mutant)).then_some((mutant, id)));
                        waiting.entry(mutant).or_default().push(id);
                    }
                    Step::Widen(mutant) => to_widen.entry((id.0, mutant)).or_default().push(id),
                    Step::Follow => followers.push(id),
                    Step::Done(judgement) if marker.tally.lock().is_open(id) => {
                        marker.tally.lock().judge(id, judgement);
                    }
                    Step::Done(_) => {}
                }
            }
            marker.announce();
            if marker.stop.is_cancelled() {
                break;
            }
            while under_way.len() < self.lanes() {
                // Any other mutant must replace the shared build, so it waits until that has served.
                let is_shared = under_way.iter().any(|(mutant, _)| switched.contains(mutant));
                let queue =
                    if is_shared || !sharing.is_empty() { &mut sharing } else { &mut others };
                let Some(next) = queue.pop_front() else { break };
                under_way.push(next);
                running.push(try_one(next));
            }
            // A cached result is taken first, so that no idle lane runs a guess that is not needed.
            let ended = match running.next().now_or_never() {
                Some(ended) => ended,
                None => {
                    while under_way.len() < self.lanes()
                        && let Some(next) = self.look_ahead(&under_way, &fates)
                        && let Entry::Vacant(place) = waiting.entry(next.0)
                    {
                        place.insert(Vec::new());
                        under_way.push(next);
                        running.push(try_one(next));
                    }
                    running.next().await
                }
            };
            match ended {
                Some((mutant, Some(fate))) => {
                    fates.insert(mutant, fate);
                    under_way.retain(|(other, _)| *other != mutant);
                    due = waiting.remove(&mutant).unwrap_or_default();
                }
                None if !to_widen.is_empty() => {
                    let survivors =
                        to_widen.iter().map(|(mutant, subjects)| (*mutant, subjects[0]));
                    self.widen(survivors.collect(), &mut fates).await;
                    due = std::mem::take(&mut to_widen).into_values().flatten().collect();
                }
                _ => break,
            }
        }
        // Whatever still runs has been stopped, and is waited for so that no process is left.
        running.count().await;
        let open: HashSet<Id> =
            waiting.into_values().chain(to_widen.into_values()).flatten().collect();
        for id in marker.subjects() {
            let fate = marker.subject(id).as_old_version.and_then(|it| fates.get(&(id.0, it)));
            if fate == Some(&Fate::Survives) && marker.tally.lock().is_open(id) {
                marker.tally.lock().withdraw(id);
            }
        }
        let tried = fates.values().filter(|fate| **fate != Fate::Silent(DOES_NOT_BUILD));
        tracing::debug!(count = tried.count(), "mutants were tried");
        followers.sort_unstable();
        followers.dedup();
        let has_all = |id: &Id| match &marker.subject(*id).fallback {
            Fallback::Follows(others) => !others.iter().any(|other| open.contains(&(id.0, *other))),
            _ => false,
        };
        followers.retain(has_all);
        marker.tally.lock().follow(followers);
        marker.announce();
    }

    /// Removed code is held if a test fails when it is put back.
    pub async fn put_back(&self, removed: &[Id]) {
        let mut fates = HashMap::new();
        for &id in removed {
            let Some(mutant) = self.marker.subject(id).put_back.map(|mutant| (id.0, mutant)) else {
                continue;
            };
            if !fates.contains_key(&mutant) && !self.probed.refused.contains(&mutant) {
                let selection =
                    self.reach.selections(None, &[], &|test| self.is_patchs_own(test)).pop();
                fates.insert(mutant, self.try_on(mutant, &selection.unwrap_or_default()).await);
            }
            if let Some(Some(Fate::Noticed(test))) = fates.get(&mutant) {
                self.marker.tally.lock().judge(
                    id,
                    Judgement::held("The tests notice when this is put back.", test.clone()),
                );
            }
        }
        self.marker.announce();
    }

    fn is_patchs_own(&self, test: &TestResult) -> bool {
        self.tested.new.contains(&*test.id) || self.tested.fixed.contains(&*test.id)
    }

    fn selections(&self, subject: Id) -> Vec<Selection> {
        let neighbours = self.probes_in(subject.0);
        self.reach.selections(self.probe_of(subject), &neighbours, &|test| self.is_patchs_own(test))
    }

    fn probes_in(&self, file: usize) -> Vec<u32> {
        let file = &self.marker.plan.files[file];
        (0..file.probes.len()).take(200).map(|probe| file.probe_number(probe)).collect()
    }

    async fn try_reaching(&self, mutant: Id, subject: Id) -> Option<Fate> {
        let mut fate = Fate::SurvivesSoFar { has_fired: false };
        for (index, mut selection) in self.selections(subject).into_iter().enumerate() {
            // The whole suite takes little longer than most of it, and its control has run already.
            let is_most = 4 * selection.len() > 3 * self.reach.tests.len();
            if index > 0 && is_most && !self.marker.plan.is_compiled() {
                selection.clear();
            }
            if matches!(fate, Fate::SurvivesSoFar { .. }) {
                fate = self.try_on(mutant, &selection).await?;
            }
        }
        // No cache can carry the mutant's work to a file of tests that loads every module afresh.
        if fate == (Fate::SurvivesSoFar { has_fired: true })
            && self.whole.report.isolates_files
            && self.has_met_own(subject)
        {
            fate = Fate::Survives;
        }
        (!self.marker.stop.is_cancelled()).then_some(fate)
    }

    /// Whether the tests that a mutant of this subject meets first are all those that get to it.
    fn has_met_own(&self, subject: Id) -> bool {
        self.probe_of(subject).is_some_and(|probe| self.reach.runs_only_in_known_tests(probe))
    }

    /// Lets the survivors meet the whole suite, many in one run. Each comes with one of its subjects.
    async fn widen(&self, survivors: Vec<(Id, Id)>, fates: &mut HashMap<Id, Fate>) -> Option<()> {
        let mut batches: Vec<Vec<(Id, Id)>> = Vec::new();
        // A shared run needs a build of its own, which can take longer than a few runs with a switch.
        let one_run = self.tested.base.duration.min(self.tested.patched.duration);
        let spares_build =
            survivors.iter().all(|(mutant, _)| self.probed.switched.contains(mutant))
                && one_run * survivors.len().div_ceil(self.lanes()) as u32 <= self.whole.duration;
        // One mutant can hide another, so only those that have met all their own tests share a run.
        let (survivors, alone): (Vec<_>, Vec<_>) =
            survivors.into_iter().partition(|(_, it)| !spares_build && self.has_met_own(*it));
        let tried = alone.into_iter().map(|(mutant, _)| async move {
            Some((mutant, self.try_on(mutant, &Selection::new()).await?))
        });
        let tried = futures_util::stream::iter(tried).buffer_unordered(self.lanes());
        fates.extend(tried.collect::<Vec<_>>().await.into_iter().flatten());
        for survivor in survivors {
            let is_apart = |(other, _): &(Id, Id)| {
                other.0 != survivor.0.0
                    || instrument::are_apart(
                        self.marker.mutant(*other),
                        self.marker.mutant(survivor.0),
                    )
            };
            match batches.iter_mut().find(|batch| batch.iter().rev().take(64).all(is_apart)) {
                Some(batch) => batch.push(survivor),
                None => batches.push(vec![survivor]),
            }
        }
        while let Some(mut batch) = batches.pop() {
            if let [(mutant, _)] = batch[..] {
                fates.insert(mutant, self.try_on(mutant, &Selection::new()).await?);
                continue;
            }
            let mutants = Vec::from_iter(batch.iter().map(|(mutant, _)| *mutant));
            let experiment = self.experiment(self.overwrites(&mutants), 0, &Selection::new());
            let all = self.marker.run(&experiment, hang_limit(self.whole)).await?;
            let failing: HashSet<&str> = self.suspects(&all).iter().map(|test| &*test.id).collect();
            let is_clean = failing.is_empty() && !self.has_crashed(&all, self.whole);
            let failing: Selection = (0..self.reach.tests.len())
                .filter(|index| failing.contains(&*self.reach.tests[*index].id))
                .collect();
            let mut is_explained = is_clean;
            for &(mutant, subject) in batch.iter().filter(|_| !is_clean && !failing.is_empty()) {
                let selection = &self.selections(subject).pop().unwrap_or_default() | &failing;
                let fate = self.try_on(mutant, &selection).await?;
                is_explained |= !matches!(fate, Fate::SurvivesSoFar { .. } | Fate::Survives);
                fates.insert(mutant, fate);
            }
            batch.retain(|(mutant, _)| {
                matches!(fates.get(mutant), Some(Fate::SurvivesSoFar { .. }))
            });
            if is_clean {
                for (mutant, _) in batch {
                    let has_fired = self.has_fired(mutant, &all)
                        || fates.get(&mutant) == Some(&Fate::SurvivesSoFar { has_fired: true });
                    match has_fired {
                        true => _ = fates.insert(mutant, Fate::Survives),
                        // Another mutant of the run may have kept the tests from getting to it.
                        false => batches.push(vec![(mutant, mutant)]),
                    }
                }
            } else if !batch.is_empty() {
                let half = batch.split_off(if is_explained { 0 } else { batch.len() / 2 });
                batches.extend([batch, half].into_iter().filter(|batch| !batch.is_empty()));
            }
        }
        Some(())
    }

    /// Runs one mutant against some tests.
    async fn try_on(&self, id: Id, selection: &Selection) -> Option<Fate> {
        let mut experiment = match self.probed.switched.contains(&id) {
            true => self.experiment(
                self.probed.files.clone(),
                self.marker.plan.files[id.0].mutant_number(id.1),
                selection,
            ),
            false => self.experiment(self.overwrites(&[id]), 0, selection),
        };
        // A test that fails anyway would stop the run before those that matter.
        if let Some(instrumentation) = &mut experiment.instrumentation {
            instrumentation.stops_early = !selection.is_empty() || !self.whole.has_failure();
        }
        let is_switched = self.probed.switched.contains(&id) || !self.marker.plan.is_compiled();
        let cell = self.controls.lock().get(&(selection.clone(), 0)).cloned();
        let known = cell.and_then(|cell| cell.get()?.as_deref().map(hang_limit));
        let first = hang_limit(self.whole).min(FIRST_PATIENCE);
        let patience = match (selection.is_empty(), is_switched) {
            // Unlike its control, a compiled mutant may have to be linked first.
            (false, true) if self.marker.plan.is_compiled() => first.max(known.unwrap_or(first)),
            (false, true) => known.unwrap_or(first),
            _ => hang_limit(self.whole),
        };
        let mut seen = self.marker.run(&experiment, patience).await?;
        if seen.exit == Exit::Timeout {
            let limit = hang_limit(&*self.control(selection, 0).await?);
            // The first run of compiled code may have gone to linking it, which its control is spared.
            let may_have_linked =
                self.probed.switched.contains(&id) && !selection.is_empty() && self.builds_slowly();
            if limit > patience || may_have_linked {
                seen =
                    self.marker.run(&Experiment { repeat: 2, ..experiment.clone() }, limit).await?;
            }
        }
        let has_fired = self.has_fired(id, &seen);
        let is_whole =
            selection.is_empty() || seen.report.tests.len() >= self.whole.report.tests.len();
        let survives = match (is_whole, has_fired) {
            (true, true) => Fate::Survives,
            (true, false) => Fate::Silent(NOT_REACHED),
            (false, _) => Fate::SurvivesSoFar { has_fired },
        };
        let suspects = self.suspects(&seen);
        let is_unbuilt = seen.report.build_failed && !self.whole.report.build_failed;
        let mutant = self.marker.mutant(id);
        if is_unbuilt
            && !(has_fired && mutant.probe.is_some())
            && !(mutant.is_about_names && mutant.body.is_none() && !self.marker.plan.is_compiled())
        {
            return Some(Fate::Silent(DOES_NOT_BUILD));
        } else if !has_fired || suspects.is_empty() && !self.has_crashed(&seen, self.whole) {
            return Some(survives);
        }
        let control = self.control(selection, 0).await?;
        let in_control = control.by_id();
        let passes_alone = |test: &&TestResult| {
            in_control
                .get(&*test.id)
                .map_or(!control.was_cut_short(), |it| it.outcome == Outcome::Passed)
        };
        let mut noticing = Vec::from_iter(suspects.iter().copied().filter(passes_alone));
        let only_lacks_a_name = |test: &TestResult| {
            let is_name = |kind: MissingKind| {
                kind.is_identifier() && (kind != MissingKind::Attribute || mutant.shown.is_none())
            };
            !mutant.is_about_names
                && mutant.shown.as_ref().is_none_or(String::is_empty)
                && !self.tested.fixed.contains(&*test.id)
                && test.missing().iter().any(|missing| is_name(missing.kind))
        };
        if !noticing.is_empty() && noticing.iter().all(|test| only_lacks_a_name(test)) {
            return Some(Fate::Silent(LACKS_A_NAME));
        }
        noticing.retain(|test| !only_lacks_a_name(test));
        // Two tests seldom fail by chance in one run, and a hang has taken long enough once.
        let is_sure = match noticing[..] {
            _ if seen.exit == Exit::Timeout => true,
            [] => false,
            [test] => self.always_passes(test, id.0, selection).await,
            _ => true,
        };
        if !is_sure {
            let again = Experiment { repeat: 1, ..experiment };
            // The one test is tried alone first, although it may need the others in order to fail.
            let alone = (noticing.len() == 1 && seen.report.tests.len() > 1)
                .then(|| again.narrowed(&noticing));
            let mut comes_again = false;
            for experiment in alone.iter().chain([&again]) {
                let seen = self.marker.run(experiment, hang_limit(&control).max(patience)).await?;
                comes_again = match noticing.first() {
                    Some(test) => seen.failures().any(|failed| failed.id == test.id),
                    None => suspects.is_empty() && self.has_crashed(&seen, &control),
                };
                if comes_again {
                    break;
                }
            }
            if !comes_again {
                return Some(survives);
            }
        } else if noticing.is_empty() && !self.has_crashed(&seen, &control) {
            return Some(survives);
        }
        let first = selection.first().map(|index| &self.reach.tests[*index]);
        let test =
            noticing.into_iter().min_by_key(|test| self.tested.new.contains(&*test.id)).or(first);
        Some(Fate::Noticed(test.map(|test| HoldingTest {
            name: test.name().to_owned(),
            is_new: self.side == Side::New && self.tested.new.contains(&*test.id),
        })))
    }

    /// Whether the test passes in every control, where the mutants of a file share enough of them.
    async fn always_passes(&self, test: &TestResult, file: usize, selection: &Selection) -> bool {
        let is_shared = self.marker.plan.files[file].mutants.len() >= MANY_MUTANTS
            && !selection.is_empty()
            && selection.is_superset(&self.reach.steady_at(&self.probes_in(file)));
        let controls = (0..CONTROLS).filter(|_| is_shared).map(|it| self.control(selection, it));
        let controls = futures_util::stream::iter(controls).buffered(self.lanes());
        let passes = |control: &Option<Arc<Observation>>| {
            let mut results = control.iter().flat_map(|control| &control.report.tests);
            results.any(|it| it.id == test.id && it.outcome == Outcome::Passed)
        };
        is_shared && controls.collect::<Vec<_>>().await.iter().all(passes)
    }

    /// The same tests with probes, and without a mutant.
    async fn control(&self, selection: &Selection, repeat: u32) -> Option<Arc<Observation>> {
        let cell = Arc::clone(self.controls.lock().entry((selection.clone(), repeat)).or_default());
        let run = || async {
            if selection.is_empty() {
                return Some(Arc::new(Observation { hits: Vec::new(), ..self.whole.clone() }));
            }
            let experiment = self.experiment(self.probed.files.clone(), 0, selection);
            let experiment = Experiment { repeat, ..experiment };
            self.marker.run(&experiment, hang_limit(self.whole)).await.map(Arc::new)
        };
        cell.get_or_init(run).await.clone()
    }

    fn experiment(&self, files: Overwrites, switch: u32, selection: &Selection) -> Experiment {
        let tests = Vec::from_iter(selection.iter().map(|index| &self.reach.tests[*index]));
        let instrumentation = Some(Instrumentation { files, switch, stops_early: false });
        Experiment {
            instrumentation,
            ..self.marker.experiments[self.side as usize].narrowed(&tests)
        }
    }

    /// The files with these mutants written into them. The mutants are in order.
    fn overwrites(&self, mutants: &[Id]) -> Overwrites {
        Overwrites::new(mutants.chunk_by(|one, other| one.0 == other.0).map(|in_file| {
            let file = &self.marker.plan.files[in_file[0].0];
            (file.path(), instrument::mutated(file, &Vec::from_iter(in_file.iter().map(|id| id.1))))
        }))
    }

    fn has_fired(&self, id: Id, seen: &Observation) -> bool {
        let number = self.marker.plan.files[id.0].mutant_number(id.1);
        self.marker.mutant(id).probe.is_none() || seen.hits.iter().any(|hit| hit.probe == number)
    }

    /// The steady tests that fail, and the files of tests that no longer load.
    fn suspects<'o>(&self, seen: &'o Observation) -> Vec<&'o TestResult> {
        let is_new_error = |test: &TestResult| {
            test.outcome == Outcome::Error
                && !self.reach.tests.iter().any(|known| known.id == test.id)
        };
        seen.failures().filter(|test| self.reach.is_steady(test) || is_new_error(test)).collect()
    }

    /// Whether a run ended badly in a way that names no test, where its `control` did not.
    fn has_crashed(&self, seen: &Observation, control: &Observation) -> bool {
        match self.whole.report.runner {
            Some(_) => seen.was_cut_short() && !seen.exit.success() && !control.was_cut_short(),
            None => !seen.exit.success() && control.exit.success(),
        }
    }
}

fn hang_limit(control: &Observation) -> Duration {
    control.duration * HANG_FACTOR + HANG_MARGIN
}
