//! Marks each changed line as held, inert, or left to read. See `docs/marks.md`.
//!
//! The work has three steps. `plan` reads the diff, with the help of `statements`, `matching`,
//! `survey`, `imports`, `harmless`, `code` and `mutants`, and says which lines are inert and which mutants the
//! others have. `trials` then runs experiments: `instrument` writes probes into the source, `reach`
//! says which tests get to each, and each mutant meets those tests. `tally` turns what became of
//! the mutants into marks. Only `trials` runs anything.

mod code;
mod faults;
mod harmless;
mod imports;
mod instrument;
mod matching;
mod mutants;
mod plan;
mod reach;
mod statements;
mod survey;
mod tally;
#[cfg(test)]
mod tests;
mod trials;

pub use plan::Plan;
pub use tally::Marking;
pub use trials::{Marker, Tested};
