//! Keeps a signal that suspends the job away from a child process that is still starting.
//!
//! A child that is stopped before it runs its program leaves its parent's thread waiting in the
//! kernel. The job then never stops as a whole, and the shell never gets the terminal back.

use parking_lot::RwLock;

static SPAWNING: RwLock<()> = RwLock::new(());

/// Calls `spawn`, which starts a child process and does not wait for its end.
pub fn start<T>(spawn: impl FnOnce() -> T) -> T {
    let _shared = SPAWNING.read();
    spawn()
}

/// Calls `signal` at a moment when no child is being started through [`start`].
pub fn between_starts<T>(signal: impl FnOnce() -> T) -> T {
    let _alone = SPAWNING.write();
    signal()
}
