//! Judges a change. Nothing here knows of agents, approvals or chat.
//!
//! `freeze` stores the patch and classifies its files. `checks` chooses the experiments that a
//! verdict needs, and the `runner` runs each in the sandbox to get an observation. The `judge`
//! turns those, and the `findings` that the diff shows, into a verdict. Afterwards `hunks` finds
//! out which hunks the tests notice. `grade` is the judge of an evaluation's hidden tests.

mod checks;
mod experiment;
pub mod findings;
mod freeze;
pub mod grade;
mod hunks;
pub mod judge;
mod output;
mod runner;

pub use checks::{Judged, run_baseline, run_checks};
pub use experiment::{Experiment, Observation};
pub use freeze::{freeze, preview};
pub use hunks::prove_hunks;
pub use runner::{CheckRunner, OBSERVED_BYTES};

/// Numbers that look random and repeat from run to run.
#[cfg(test)]
pub struct Seeded(pub u64);

#[cfg(test)]
impl Seeded {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }
}
