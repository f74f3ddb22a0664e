//! Repeated trials of an agent on a suite of bugs, graded by tests that it never sees.

mod entry;
mod estimate;
mod folders;
mod options;
mod report;
mod results;
mod runner;
mod shard;
mod sheet;
mod suite;
mod trial;
mod wording;

pub use entry::{Entry, Injection, Outcome, Trial};
pub use folders::{latest, merged_folder};
pub use options::EvalOptions;
pub use report::Report;
pub use results::Gathered;
pub use runner::{CAPPED, Evaluation, Progress};
pub use shard::Shard;
pub use sheet::{Cell, Sheet};
pub use suite::Suite;
