//! Measures an agent by repeated trials on a suite of bugs, graded by tests that it never sees.
//! Each result is appended to a file, and a sheet folds those into the grid and the report.

mod entry;
mod report;
mod results;
mod runner;
mod shard;
mod sheet;
mod suite;

pub use entry::{Entry, Injection, Outcome, Trial};
pub use report::Report;
pub use results::{Gathered, latest, merged_folder};
pub use runner::{CAPPED, EvalOptions, Evaluation, Progress};
pub use shard::Shard;
pub use sheet::{Cell, Sheet};
pub use suite::Suite;
