//! Patch Desk shows what a coding agent's patch really does. See `docs/architecture.md`.

mod agent;
mod approval;
mod change;
mod cli;
mod config;
mod console;
mod demo;
mod dossier;
mod ecosystem;
mod eval;
mod hook;
mod host;
mod language;
mod llm;
mod protocol;
mod report;
mod review;
mod sandbox;
mod secret;
mod util;
mod verify;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    match (arguments.next(), arguments.next()) {
        (Some(first), Some(spec)) if first == sandbox::ARGUMENT => {
            sandbox::supervise(spec.as_ref())
        }
        (Some(first), Some(port)) if first == agent::outside::ARGUMENT => {
            agent::outside::relay(&port)
        }
        _ => {
            sandbox::return_freed_memory();
            cli::main()
        }
    }
}
