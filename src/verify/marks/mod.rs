//! Marks each changed line as held, inert, or left to read. See `docs/reference/marks.md`.
//!
//! The work has three steps. `plan` reads the diff, with the help of `statements`, `matching`,
//! `survey`, `moves`, `imports`, `harmless`, `respelling`, `code` and `mutants`, and says which lines
//! are inert and which mutants the others have. `marker` then runs experiments: `instrument` writes
//! probes into the source, `reach` says which tests get to each, and in `trials` each mutant meets
//! those tests. `tally` turns what became of the mutants into marks.

mod code;
mod faults;
mod harmless;
mod imports;
mod instrument;
mod marker;
mod matching;
mod moves;
mod mutants;
mod plan;
mod reach;
mod respelling;
mod statements;
mod survey;
mod tally;
#[cfg(test)]
mod tests;
mod trials;

pub use marker::{Marker, Tested};
pub use plan::{Plan, lines_of};
pub use survey::found_words;
pub use tally::Marking;
