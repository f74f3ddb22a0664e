//! Holds plumbing that knows nothing of patches: text, files that survive a crash, HTTP and
//! patterns.

pub mod append_log;
pub mod durable;
pub mod http;
pub mod named_pipe;
pub mod pattern;
pub mod spawning;
pub mod text;
pub mod versioned;

use rayon::prelude::*;

/// Puts an error and its causes into one line, for a screen, a journal or an agent.
pub fn message(error: color_eyre::Report) -> String {
    format!("{error:#}")
}

/// Returns what `work` gives for each item, in order. A few items are not worth starting threads.
pub fn par_map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    match items.len() {
        ..8 => items.iter().map(work).collect(),
        _ => items.par_iter().map(&work).collect(),
    }
}

/// Runs `test` on values from `strategy`, the same ones each time, and shrinks one that panics.
#[cfg(test)]
pub fn for_all<S: proptest::strategy::Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    use proptest::test_runner::{Config, RngSeed, TestRunner};
    let rng_seed = RngSeed::Fixed(1);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    let passes = |value| {
        test(value);
        Ok(())
    };
    TestRunner::new(config).run(&strategy, passes).unwrap();
}
