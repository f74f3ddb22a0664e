//! Defines the types that every other module shares. A run sends events out and takes commands in,
//! and one fold turns its events into its state. Nothing here does I/O.
//!
//! These types are also the stored format of a dossier. A new field needs `#[serde(default)]`,
//! and no name may change.

mod approval;
mod change;
mod check;
mod decision;
mod event;
mod marks;
mod setup;
mod state;
mod verdict;
mod work;

pub use approval::*;
pub use change::*;
pub use check::*;
pub use decision::*;
pub use event::*;
pub use marks::*;
pub use setup::*;
pub use state::*;
pub use verdict::*;
pub use work::*;
