//! Defines the types that every other module shares. A run sends events out and takes commands in,
//! and one fold turns its events into its state. Nothing here does I/O.
//!
//! These types are also the stored format of a dossier. A new field needs `#[serde(default)]`,
//! and no name may change.

mod approval;
mod bytes;
mod change;
mod check;
mod decision;
mod event;
mod setup;
mod state;
mod tier;
mod verdict;

pub use approval::{Answer, Ask, Mode, Origin, Scope, Topic};
pub use bytes::{Bytes, SpillFile};
pub use change::{Blob, Class, Content, Edit, FileChange, FileMode, Files, Patch};
pub use check::{
    CheckEnd, CheckRole, CheckStart, Exit, Failure, FailureKind, Missing, MissingKind, Outcome,
    TestResult, View, tally,
};
pub use decision::{Choice, Comment, Decision, Digests, HunkProof, Presence, ProofMark, Side};
pub use event::{Command, Completion, Event, Level, Phase, Record, Ruling, Update, Usage};
pub use setup::{
    AgentInfo, BUILT_IN, BaseInfo, Budgets, CheckInfo, Link, LinkKind, Recipe, RunKind, Setup,
};
pub use state::{Asked, Call, Check, RunState, Turn};
pub use tier::Tier;
pub use verdict::{
    Citation, CitationCheck, Finding, FindingKind, Grade, Halt, Status, TestChange, Verdict,
};
