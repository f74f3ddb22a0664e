//! What reaches a run from outside while it works: commands, and its clock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::recorder::Recorder;
use crate::approval::policy::Concern;
use crate::approval::{Gate, Mailbox};
use crate::protocol::{Answer, Command, Event, Halt, Level, RunState, Status};
use crate::util::text::words;

pub(super) struct Control {
    pub recorder: Arc<Recorder>,
    gate: Gate,
    /// How many requests wait. The clock runs only while there are none.
    waiting: watch::Sender<usize>,
    /// Commands for the agent, which it takes between turns.
    for_agent: Mutex<VecDeque<Command>>,
    pub directed: Notify,
    /// The run was stopped from outside. Unlike its clock, this ends grading and hunk proof too.
    pub stopped: CancellationToken,
}

impl Control {
    pub fn new(recorder: Arc<Recorder>, gate: Gate) -> Self {
        Self {
            recorder,
            gate,
            waiting: watch::Sender::new(0),
            for_agent: Mutex::default(),
            directed: Notify::new(),
            stopped: CancellationToken::new(),
        }
    }

    /// Gets an answer, with the run's clock stopped meanwhile.
    pub async fn ask(&self, concern: &Concern) -> Result<Answer, Halt> {
        let asked = self.gate.ask(concern, &*self.recorder, &self.recorder.cancel);
        let answer = self.off_the_clock(asked).await;
        self.recorder.go_on().map(|()| answer)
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

    /// Whether the user's own words may go to the agent. Dangerous ones need confirming.
    pub async fn confirms(&self, words: &str) -> Result<bool, Halt> {
        match Concern::about_instruction(words) {
            Some(concern) => Ok(self.ask(&concern).await?.approved),
            None => Ok(true),
        }
    }

    pub fn next_for_agent(&self) -> Option<Command> {
        self.for_agent.lock().pop_front()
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
    pub async fn listen(
        &self,
        mut front_end: UnboundedReceiver<Command>,
        mut mailbox: Option<Mailbox>,
    ) {
        while !self.stopped.is_cancelled() {
            let from_elsewhere = async { mailbox.as_mut()?.next().await };
            let command = tokio::select! {
                command = front_end.recv() => command,
                Some(command) = from_elsewhere => Some(command),
            };
            self.obey(command.unwrap_or_else(|| Command::Stop {
                reason: "Nothing watches the run any more.".to_owned(),
            }));
        }
    }

    /// Ends the run, and all that would follow its verdict.
    pub fn stop(&self, halt: Halt) -> Halt {
        let halt = self.recorder.halt(halt);
        self.stopped.cancel();
        halt
    }

    fn obey(&self, command: Command) {
        let recorder = &self.recorder;
        let has_agent = recorder.state(RunState::agent_works);
        match command {
            Command::Stop { reason } => _ = self.stop(Halt::new(Status::Aborted, reason)),
            _ if !has_agent => recorder.notice(
                Level::Warning,
                "No agent is at work in this run, so there is nothing to steer.",
            ),
            Command::Yolo { who } => {
                recorder.emit(Event::ApprovalsChanged { mode: self.gate.toggle(), who })
            }
            for_agent => {
                if let Command::Steer { text, who } = &for_agent {
                    recorder.emit(Event::Steered { text: text.clone(), who: who.clone() });
                }
                self.for_agent.lock().push_back(for_agent);
                self.directed.notify_one();
            }
        }
    }
}
