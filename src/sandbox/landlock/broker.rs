//! Answers the calls that the filter hands over.

use std::path::PathBuf;
use std::thread;

use rustix::io::Errno;

use super::rules::Kernel;
use super::sockets::Sockets;
use super::{metadata, signals};
use crate::sandbox::spec::Spec;
use crate::sandbox::system::{Listener, Reply};

pub(super) struct Broker {
    writable: Vec<PathBuf>,
    sockets: Sockets,
}

impl Broker {
    pub fn new(spec: &Spec, kernel: Kernel) -> Self {
        Self {
            writable: spec.writable().map(PathBuf::from).collect(),
            sockets: Sockets::new(spec, kernel),
        }
    }

    /// Runs until the supervisor exits. After that, every such call fails.
    pub fn serve(&self, listener: &Listener) {
        thread::scope(|scope| {
            loop {
                let call = match listener.next() {
                    Ok(call) => call,
                    // The caller was interrupted first, or this thread was.
                    Err(error)
                        if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) =>
                    {
                        continue;
                    }
                    Err(_) => return,
                };
                let reply = match call.number {
                    libc::SYS_socket | libc::SYS_socketpair => self.sockets.open(&call),
                    libc::SYS_listen => self.sockets.listen(&call),
                    // It can wait for a server that is itself waiting for an answer.
                    libc::SYS_connect => {
                        let connect = move || {
                            let result = self.sockets.connect(&call, listener, &self.writable);
                            listener.reply(&call, Reply::Done(result));
                        };
                        match thread::Builder::new().spawn_scoped(scope, connect) {
                            Ok(_) => continue,
                            Err(_) => Reply::Done(Err(Errno::AGAIN)),
                        }
                    }
                    number if metadata::CALLS.contains(&number) => {
                        Reply::Done(metadata::change(&call, &self.writable))
                    }
                    _ => signals::judge(&call),
                };
                listener.reply(&call, reply);
            }
        });
    }
}
