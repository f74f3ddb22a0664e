//! Says which tests get to each probe, and chooses the tests that a mutant meets first.
//!
//! A probe reports as much as it can tell of the test that runs it. That is only a guide: a line
//! may run once for many tests, or in a child process. So a mutant that survives the tests chosen
//! here must still meet the whole suite, unless the runner keeps its files of tests apart.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::protocol::{Outcome, TestResult};
use crate::verify::experiment::{Hit, Observation};

/// A mutant meets at most this many tests first, in at most this many files.
const FIRST_TESTS: usize = 40;
const FIRST_FILES: usize = 3;

pub struct Reach<'a> {
    pub tests: &'a [TestResult],
    /// The ids of the tests that pass both with the probes and without. Only they can hold a line.
    steady: HashSet<&'a str>,
    probes: HashMap<u32, Reached>,
}

#[derive(Default)]
struct Reached {
    /// Indexes of the tests that are known to run the probe, and of those that may.
    surely: BTreeSet<usize>,
    perhaps: BTreeSet<usize>,
    /// It also runs where no test could be named.
    elsewhere: bool,
}

impl<'a> Reach<'a> {
    /// `exact` is the run of the tree as it is, and `probed` is the run with probes.
    pub fn new(exact: &'a Observation, probed: &Observation) -> Self {
        let tests = &exact.report.tests[..];
        let with_probes = probed.by_id();
        let passes = |test: &TestResult| test.outcome == Outcome::Passed && !test.retried;
        let steady = tests
            .iter()
            .filter(|test| passes(test) && with_probes.get(&*test.id).is_some_and(|it| passes(it)));
        let mut reach =
            Self { tests, steady: steady.map(|test| &*test.id).collect(), probes: HashMap::new() };
        let (index, mut known) = (Index::new(tests), HashMap::new());
        for hit in &probed.hits {
            let (found, is_sure) =
                known.entry((&hit.name, &hit.file, hit.line)).or_insert_with(|| index.find(hit));
            let reached = reach.probes.entry(hit.probe).or_default();
            reached.elsewhere |= found.is_empty();
            if *is_sure { &mut reached.surely } else { &mut reached.perhaps }.extend(&*found);
        }
        reach
    }

    pub fn is_steady(&self, test: &TestResult) -> bool {
        self.steady.contains(&*test.id)
    }

    /// Whether any test can hold a line. A runner that names no tests has only its exit code.
    pub fn has_steady_test(&self) -> bool {
        !self.steady.is_empty()
    }

    pub fn has_fired(&self, probe: u32) -> bool {
        self.probes.contains_key(&probe)
    }

    /// Whether the probe runs in a passing test, or outside every test.
    pub fn runs(&self, probe: u32) -> bool {
        self.probes
            .get(&probe)
            .is_some_and(|reached| reached.elsewhere || !self.steady_at(&[probe]).is_empty())
    }

    pub fn runs_only_in_known_tests(&self, probe: u32) -> bool {
        self.probes.get(&probe).is_some_and(|reached| !reached.elsewhere)
    }

    /// The steady tests that get to any of these probes.
    pub fn steady_at(&self, probes: &[u32]) -> BTreeSet<usize> {
        let reached = probes.iter().filter_map(|probe| self.probes.get(probe));
        let tests = reached.flat_map(|reached| reached.surely.iter().chain(&reached.perhaps));
        tests.copied().filter(|index| self.is_steady(&self.tests[*index])).collect()
    }

    /// Every test that gets to a probe, unless a probe also runs where no test could be named.
    pub fn all_tests(&self) -> Option<Vec<&'a TestResult>> {
        let mut all = BTreeSet::new();
        for reached in self.probes.values() {
            all.extend(
                (!reached.elsewhere).then_some(&reached.surely)?.iter().chain(&reached.perhaps),
            );
        }
        Some(all.into_iter().map(|index: usize| &self.tests[index]).collect())
    }

    /// The failing tests that are known to run a probe.
    pub fn failing(&self) -> Vec<&'a TestResult> {
        let sure: BTreeSet<usize> =
            self.probes.values().flat_map(|it| &it.surely).copied().collect();
        sure.into_iter()
            .map(|index| &self.tests[index])
            .filter(|test| test.outcome.is_failure())
            .collect()
    }

    /// Ever larger sets of tests for a mutant at `probe`, short of the whole suite. `neighbours` are
    /// the file's probes, and `is_new` says whether the patch wrote a test.
    pub fn selections(
        &self,
        probe: Option<u32>,
        neighbours: &[u32],
        is_new: &dyn Fn(&TestResult) -> bool,
    ) -> Vec<BTreeSet<usize>> {
        let is_new = |index: &usize| is_new(&self.tests[*index]);
        let mut own = self.steady_at(probe.as_slice());
        if probe.is_none_or(|probe| !self.runs_only_in_known_tests(probe)) {
            own.extend(
                (0..self.tests.len())
                    .filter(|index| self.is_steady(&self.tests[*index]))
                    .filter(is_new),
            );
        }
        // Each different set of tests costs one control, so the mutants of a file share one.
        let shared = &self.steady_at(neighbours) | &own;
        let mut all = Vec::new();
        if self.first_of(shared.iter().copied()).len() == shared.len() {
            all.push(shared);
        } else if own.is_empty() {
            all.push(self.first_of(shared.into_iter()));
        } else {
            let (new, old): (Vec<usize>, Vec<usize>) = own.iter().copied().partition(is_new);
            all.extend([self.first_of(new.into_iter().take(FIRST_TESTS / 2).chain(old)), own]);
        }
        let mut all = Vec::from_iter(
            all.into_iter().filter(|set| !set.is_empty()).map(|set| self.with_whole_files(set)),
        );
        all.dedup();
        all
    }

    fn first_of(&self, tests: impl Iterator<Item = usize>) -> BTreeSet<usize> {
        let mut files = HashSet::new();
        let fits = |index: &usize| {
            let file = &self.tests[*index].file;
            files.contains(file) || files.len() < FIRST_FILES && files.insert(file)
        };
        tests.filter(fits).take(FIRST_TESTS).collect()
    }

    /// The runners of JavaScript and Ruby are narrowed down by file, so such tests come in files.
    fn with_whole_files(&self, mut set: BTreeSet<usize>) -> BTreeSet<usize> {
        let files = set.iter().filter_map(|index| self.tests[*index].file.as_deref());
        let files: HashSet<&str> = files
            .filter(|file| ![".py", ".go", ".rs"].iter().any(|end| file.ends_with(end)))
            .collect();
        let in_files = |index: &usize| {
            self.tests[*index].file.as_deref().is_some_and(|file| files.contains(file))
        };
        set.extend((0..self.tests.len()).filter(in_files));
        set
    }
}

/// Finds the tests that a hit may stand for.
struct Index<'a> {
    tests: &'a [TestResult],
    by_name: HashMap<String, Vec<usize>>,
    by_file: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Index<'a> {
    fn new(tests: &'a [TestResult]) -> Self {
        let mut index = Self { tests, by_name: HashMap::new(), by_file: HashMap::new() };
        for (at, test) in tests.iter().enumerate() {
            let place =
                test.file.as_ref().zip(test.line).map(|(file, line)| format!("{file}:{line}"));
            for name in place.into_iter().chain([test.name().to_owned()]) {
                index.by_name.entry(name).or_default().push(at);
            }
            test.file.iter().for_each(|file| index.by_file.entry(file).or_default().push(at));
        }
        index
    }

    /// The tests, and whether they are known to have run the probe.
    fn find(&self, hit: &Hit) -> (Vec<usize>, bool) {
        let Some(in_file) = self.by_file.get(&*hit.file) else {
            return (self.by_name.get(&hit.name).cloned().unwrap_or_default(), true);
        };
        let line_of = |index: &usize| self.tests[*index].line;
        let above = in_file.iter().filter_map(line_of).filter(|line| Some(*line) <= hit.line).max();
        let is_it = |index: &&usize| match hit.name.is_empty() {
            true => above.is_some() && line_of(index) == above,
            false => [self.tests[**index].name(), &hit.name]
                .is_sorted_by(|one, other| one.ends_with(other) || other.ends_with(one)),
        };
        let sure = Vec::from_iter(in_file.iter().filter(is_it).copied());
        if sure.is_empty() { (in_file.clone(), false) } else { (sure, true) }
    }
}
