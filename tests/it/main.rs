//! Every test of the built binary, in one test binary.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agents;
mod approvals;
mod chat;
mod ci;
mod console;
mod docs;
mod eval;
mod hooks;
mod host;
mod inside;
mod layers;
mod rounds;
mod sandbox;
mod support;
mod upkeep;
mod vault;
mod verdict;
