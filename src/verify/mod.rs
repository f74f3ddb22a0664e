//! Judges a change. Nothing here knows of agents, approvals or chat.
//!
//! `freeze` stores the patch and classifies its files, and `views` mixes the old ones with the new.
//! `checks` chooses the experiments that a verdict needs, and the `runner` runs each in the sandbox
//! to get an observation. The `cache` keeps observations for later rounds. `obstacles` says which
//! failures are the sandbox's doing, `colleague` tries the patch as a clone and a merge would have it,
//! and `marks` finds out which changed lines the tests hold. The `judge` turns all that, and the
//! `findings` that the diff shows, into a verdict. `grade` is the judge of an evaluation's hidden tests.

mod cache;
mod checks;
mod colleague;
mod experiment;
pub mod findings;
mod freeze;
pub mod grade;
pub mod judge;
mod marks;
mod obstacles;
mod output;
mod runner;
mod views;

pub use cache::Cache;
pub use checks::{compile_queries, run_baseline, run_checks};
pub use colleague::Surroundings;
pub use experiment::{Experiment, Observation};
pub use freeze::{describe_unstored, freeze, preview};
pub use runner::{CheckRunner, OBSERVED_BYTES};
