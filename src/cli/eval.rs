//! `eval`.

use super::Outcome;
use super::context::Context;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_context: &Context, _arguments: Arguments) -> Outcome {
    Err("`eval` is not built yet".to_owned().into())
}
