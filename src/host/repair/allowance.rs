//! Counts the tokens that the runs of an evaluation share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A run that finds it spent makes no further request.
pub struct Allowance(AtomicU64);

impl Allowance {
    pub fn new(tokens: u64) -> Self {
        Self(AtomicU64::new(tokens))
    }

    pub fn is_spent(&self) -> bool {
        self.0.load(Relaxed) == 0
    }

    pub(super) fn spend(&self, tokens: u64) {
        self.0.update(Relaxed, Relaxed, |left| left.saturating_sub(tokens));
    }
}
