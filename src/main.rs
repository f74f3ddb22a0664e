//! Patch Desk shows what a coding agent's patch really does. See `docs/architecture.md`.

mod console;
mod diff;
mod llm;
mod policy;
mod proof;
mod protocol;
mod text;

fn main() {}
