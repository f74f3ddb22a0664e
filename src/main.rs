//! Patch Desk shows what a coding agent's patch really does. See `docs/architecture.md`.

mod agent;
mod approval;
mod chat;
mod cli;
mod config;
mod console;
mod demo;
mod diff;
mod dossier;
mod durable;
mod eval;
mod host;
mod http;
mod llm;
mod policy;
mod proof;
mod protocol;
mod review;
mod sandbox;
mod secret;
mod text;
mod vault;
mod workspace;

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
        _ => cli::main(),
    }
}
