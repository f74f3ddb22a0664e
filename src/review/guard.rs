//! Starts a second process that outlives `apply`, so that killing the first cannot leave half a
//! patch.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use color_eyre::eyre::Result;
use signal_hook::SigId;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::swap;

/// In place of a run, this makes `apply` the guard of the tree that `--repo` names.
pub const GUARD: &str = "__guard";

/// While this lives, signals that ask to stop are ignored, and a guard waits for a kill.
pub(super) struct Guarded {
    guard: Option<Child>,
    signals: Vec<SigId>,
}

impl Guarded {
    /// If no process can start, the next `apply` is the only guard.
    pub fn start(root: &Path) -> Self {
        let signals = ignore_signals();
        let guard = std::env::current_exe().and_then(|program| {
            let mut command = Command::new(program);
            command.args(["apply", GUARD, "--repo"]).arg(root).process_group(0);
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        });
        Self { guard: guard.ok(), signals }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // After a panic the guard has work to do, and the end of its pipe tells it so.
        if let Some(mut guard) = self.guard.take().filter(|_| !std::thread::panicking()) {
            _ = guard.kill().and_then(|()| guard.wait());
        }
        self.signals.drain(..).for_each(|id| _ = signal_hook::low_level::unregister(id));
    }
}

/// The guard's whole life: it waits for the process that started it to die, and clears up.
pub fn guard(root: &Path) -> Result<()> {
    ignore_signals();
    _ = io::copy(&mut io::stdin(), &mut io::sink());
    let _turn = take_turn(root);
    swap::settle(root)
}

/// Two applies to one tree take turns, so neither judges files that the other is replacing.
/// `None` on a file system with no locks.
pub(super) fn take_turn(root: &Path) -> Option<File> {
    File::open(root).and_then(|folder| folder.lock().map(|()| folder)).ok()
}

fn ignore_signals() -> Vec<SigId> {
    let ignore = |signal| signal_hook::flag::register(signal, Arc::default()).ok();
    [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().filter_map(ignore).collect()
}
