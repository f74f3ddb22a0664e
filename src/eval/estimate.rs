//! Estimates pass@k and pass^k from counts, with intervals. `docs/eval.md` gives the formulas.

use serde::Serialize;

/// The normal quantile for 95%.
const Z: f64 = 1.959_963_984_540_054;

/// One task's graded trials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub trials: u32,
    pub passes: u32,
}

impl Tally {
    /// The chance that one or more of `k` trials pass. `None` with fewer than `k` trials.
    pub fn any_of(self, k: u32) -> Option<f64> {
        all_among(self.trials - self.passes, self.trials, k).map(|all_fail| 1.0 - all_fail)
    }

    /// The chance that all of `k` trials pass.
    pub fn all_of(self, k: u32) -> Option<f64> {
        all_among(self.passes, self.trials, k)
    }
}

/// C(some, k) / C(all, k), as a product that cannot overflow.
fn all_among(some: u32, all: u32, k: u32) -> Option<f64> {
    let share = |drawn: u32| f64::from(some.saturating_sub(drawn)) / f64::from(all - drawn);
    (k <= all).then(|| (0..k).map(share).product())
}

/// The mean over tasks of one estimator.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    /// The tasks with enough graded trials to count.
    pub tasks: usize,
    /// 95%, for more trials of these very tasks.
    pub interval: [f64; 2],
    /// 95%, for other tasks that are like these.
    pub interval_across_tasks: [f64; 2],
}

impl Estimate {
    pub fn of(tallies: &[Tally], k: u32, estimator: fn(Tally, u32) -> Option<f64>) -> Option<Self> {
        let counted =
            tallies.iter().filter_map(|tally| Some((estimator(*tally, k)?, tally.trials / k)));
        let (values, groups): (Vec<f64>, Vec<u32>) = counted.unzip();
        if values.is_empty() {
            return None;
        }
        let tasks = values.len() as f64;
        let value = values.iter().sum::<f64>() / tasks;
        // An estimator over all sets of k trials varies no more than the mean over disjoint sets.
        let independent =
            tasks * tasks / groups.iter().map(|count| 1.0 / f64::from(*count)).sum::<f64>();
        Some(Self {
            value,
            tasks: values.len(),
            interval: wilson(value, independent),
            interval_across_tasks: wilson(value, tasks),
        })
    }
}

/// Wilson's score interval, which stays honest at 0 and 1 and on few observations.
fn wilson(share: f64, observations: f64) -> [f64; 2] {
    let weight = Z * Z / observations;
    let centre = (share + weight / 2.0) / (1.0 + weight);
    let reach = (weight * (share * (1.0 - share) + weight / 4.0)).sqrt() / (1.0 + weight);
    [(centre - reach).clamp(0.0, share), (centre + reach).clamp(share, 1.0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(trials: u32, passes: u32) -> Tally {
        Tally { trials, passes }
    }

    #[track_caller]
    fn near(found: f64, wanted: f64) {
        assert!((found - wanted).abs() < 1e-9, "{found} is not {wanted}");
    }

    #[test]
    fn estimators_equal_a_count_over_every_set_of_k_trials() {
        for trials in 1..=9_u32 {
            for (passes, k) in (0..=trials).flat_map(|c| (1..=trials).map(move |k| (c, k))) {
                let sets: Vec<u32> =
                    (0..1_u32 << trials).filter(|subset| subset.count_ones() == k).collect();
                let passed = (1 << passes) - 1;
                let share = |count: usize| count as f64 / sets.len() as f64;
                let any = sets.iter().filter(|set| *set & passed != 0).count();
                let all = sets.iter().filter(|set| *set & !passed == 0).count();
                near(tally(trials, passes).any_of(k).unwrap(), share(any));
                near(tally(trials, passes).all_of(k).unwrap(), share(all));
            }
        }
    }

    /// From Python's exact `Fraction` and `math.comb`.
    #[test]
    fn large_counts_equal_exact_arithmetic() {
        near(tally(200, 7).any_of(100).unwrap(), 0.992_991_117_242);
        near(tally(10_000, 3).any_of(2500).unwrap(), 0.578_167_193_595);
        near(tally(1000, 990).all_of(50).unwrap(), 0.597_311_292_907);
    }

    /// From SciPy's `binomtest(c, n).proportion_ci(method="wilson")`.
    #[test]
    fn one_task_gets_the_textbook_interval() {
        for (trials, passes, wanted) in [
            (10, 0, [0.0, 0.277_532_799_863]),
            (10, 7, [0.396_778_147_461, 0.892_208_732_594]),
            (20, 20, [0.838_874_841_947, 1.0]),
            (263, 81, [0.255_288_519_878, 0.366_209_576_983]),
        ] {
            let found = Estimate::of(&[tally(trials, passes)], 1, Tally::any_of).unwrap().interval;
            near(found[0], wanted[0]);
            near(found[1], wanted[1]);
        }
    }

    #[test]
    fn a_task_with_too_few_trials_is_left_out() {
        let tallies = [tally(4, 2), tally(1, 1), tally(0, 0)];
        let found = Estimate::of(&tallies, 2, Tally::any_of).unwrap();
        near(found.value, 5.0 / 6.0);
        assert_eq!(found.tasks, 1);
        near(Estimate::of(&tallies, 1, Tally::any_of).unwrap().value, 0.75);
        assert_eq!(Estimate::of(&tallies, 5, Tally::all_of), None);
    }

    /// Sums over every outcome of three tasks with six trials each.
    #[test]
    fn estimates_are_unbiased_and_intervals_cover_the_truth() {
        let chance = |rate: f64, passes: u32| {
            let ways = [1.0, 6.0, 15.0, 20.0, 15.0, 6.0, 1.0][passes as usize];
            ways * rate.powi(passes as i32) * (1.0 - rate).powi(6 - passes as i32)
        };
        for rates in [[0.5_f64; 3], [0.1, 0.5, 0.9], [0.05, 0.2, 0.2], [0.7, 0.9, 0.99]] {
            for k in [1, 2, 3, 6] {
                let any = rates.iter().map(|rate| 1.0 - (1.0 - rate).powi(k)).sum::<f64>() / 3.0;
                let all = rates.iter().map(|rate| rate.powi(k)).sum::<f64>() / 3.0;
                for (estimator, truth) in
                    [(Tally::any_of as fn(_, _) -> _, any), (Tally::all_of, all)]
                {
                    let (mut mean, mut covered) = (0.0, 0.0);
                    for passes in (0..343).map(|code| [code % 7, code / 7 % 7, code / 49]) {
                        let weight: f64 =
                            rates.iter().zip(passes).map(|(r, c)| chance(*r, c)).product();
                        let found = Estimate::of(&passes.map(|c| tally(6, c)), k as u32, estimator)
                            .unwrap();
                        mean += weight * found.value;
                        covered += weight
                            * f64::from((found.interval[0]..=found.interval[1]).contains(&truth));
                    }
                    near(mean, truth);
                    assert!(covered > 0.93, "{rates:?} at {k}: {covered}");
                }
            }
        }
    }
}
