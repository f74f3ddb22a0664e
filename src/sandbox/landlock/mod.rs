//! Implements the `landlock` tier, for a Linux that refuses user namespaces.
//!
//! Landlock decides which files a command opens. It has no say over a file's mode, owner or times,
//! and cannot tell one address from another, so seccomp hands those calls to the supervisor, which
//! makes them itself if they stay inside.

mod broker;
mod rules;
mod shared_memory;
mod sockets;

use std::sync::mpsc;
use std::{io, thread};

use self::rules::Kernel;
use self::sockets::Sockets;
use super::privileges;
use super::spec::Spec;

/// Calls `start` on a thread that is confined, as is every process that it starts. The
/// supervisor's other threads stay outside, where the command cannot reach them.
pub(super) fn confined<T: Send>(
    spec: &Spec,
    start: impl FnOnce() -> T + Send,
) -> Result<T, String> {
    let kernel = Kernel::ask()?;
    privileges::set_backstops(&spec.limits);
    privileges::drop_all().map_err(|error| format!("cannot drop privileges: {error}"))?;
    let (send, listener) = mpsc::channel();
    let sockets = Sockets::new(spec, kernel);
    let shared = spec.scratch.join("shared-memory");
    std::fs::create_dir_all(&shared).map_err(|error| format!("{}: {error}", shared.display()))?;
    let writable: Vec<_> = spec.writable().chain([&*shared]).map(Into::into).collect();
    thread::Builder::new()
        .spawn(move || {
            listener.recv().map(|listener| broker::serve(&listener, &sockets, &writable, &shared))
        })
        .map_err(|error| format!("cannot start a thread: {error}"))?;
    let confine = move || {
        rules::enforce(spec).map_err(|error| format!("Landlock refused its rules ({error})"))?;
        let filter = || {
            privileges::deny_shared_resources()?;
            send.send(rules::install_filters(spec.network, kernel)?).map_err(io::Error::other)
        };
        filter().map_err(|error| format!("this system refuses seccomp filters ({error})"))?;
        Ok(start())
    };
    thread::scope(|scope| scope.spawn(confine).join()).map_err(|_| "its supervisor failed")?
}
