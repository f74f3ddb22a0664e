//! Stops a run from outside: when its time is up, or when this process or another says so.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::approval::Mailbox;
use crate::dossier::Recorder;
use crate::protocol::{Command, Halt, Status};
use crate::util::text::words;

pub struct Control {
    pub recorder: Arc<Recorder>,
    /// How many things the run waits for off the clock. The clock runs only while there are none.
    waiting: watch::Sender<usize>,
    /// The run was stopped from outside. Unlike its clock, this ends grading too.
    pub stopped: CancellationToken,
}

impl Control {
    pub fn new(recorder: Arc<Recorder>) -> Self {
        Self { recorder, waiting: watch::Sender::new(0), stopped: CancellationToken::new() }
    }

    /// Awaits `work` without counting its time against the run's.
    pub async fn off_the_clock<T>(&self, work: impl Future<Output = T>) -> T {
        struct Paused<'a>(&'a watch::Sender<usize>);
        impl Drop for Paused<'_> {
            fn drop(&mut self) {
                self.0.send_modify(|waiting| *waiting -= 1);
            }
        }
        self.waiting.send_modify(|waiting| *waiting += 1);
        let _paused = Paused(&self.waiting);
        work.await
    }

    /// Ends the run when its time is up.
    pub async fn keep_time(&self, limit_ms: u64) {
        let (mut left, mut waiting) = (Duration::from_millis(limit_ms), self.waiting.subscribe());
        loop {
            let started = Instant::now();
            if tokio::time::timeout(left, waiting.wait_for(|waiting| *waiting > 0)).await.is_err() {
                let reason = format!(
                    "The run took more than its {}; --timeout sets that.",
                    words::duration(limit_ms)
                );
                self.recorder.halt(Halt::new(Status::Timeout, reason));
                return;
            }
            left = left.saturating_sub(started.elapsed());
            _ = waiting.wait_for(|waiting| *waiting == 0).await;
        }
    }

    /// Takes commands from this process's front end and from other processes, until one says stop.
    /// Any other command goes to `steer`.
    pub async fn listen(
        &self,
        mut front_end: UnboundedReceiver<Command>,
        mut mailbox: Option<Mailbox>,
        steer: impl Fn(Command),
    ) {
        while !self.stopped.is_cancelled() {
            let from_elsewhere = async { mailbox.as_mut()?.next().await };
            let command = tokio::select! {
                command = front_end.recv() => command,
                Some(command) = from_elsewhere => Some(command),
            };
            let unwatched =
                || Command::Stop { reason: "Nothing watches the run any more.".to_owned() };
            match command.unwrap_or_else(unwatched) {
                Command::Stop { reason } => _ = self.stop(Halt::new(Status::Aborted, reason)),
                command => steer(command),
            }
        }
    }

    /// Ends the run, and all that would follow its verdict.
    pub fn stop(&self, halt: Halt) -> Halt {
        let halt = self.recorder.halt(halt);
        self.stopped.cancel();
        halt
    }
}
