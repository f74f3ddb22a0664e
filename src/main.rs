//! Patch Desk shows what a coding agent's patch really does. See `docs/architecture.md`.

mod agent;
mod config;
mod console;
mod diff;
mod dossier;
mod host;
mod llm;
mod policy;
mod proof;
mod protocol;
mod review;
mod sandbox;
mod text;
mod workspace;

fn main() {}
