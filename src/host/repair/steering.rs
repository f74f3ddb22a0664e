//! Connects people with an agent at work: their answers to its requests, and their directions.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::approval::Gate;
use crate::approval::policy::Concern;
use crate::host::control::Control;
use crate::protocol::{Answer, Command, Event, Halt};

pub struct Steering {
    pub(super) control: Arc<Control>,
    gate: Gate,
    /// Commands for the agent, which it takes between turns.
    commands: Mutex<VecDeque<Command>>,
    pub(super) directed: Notify,
}

impl Steering {
    pub fn new(control: Arc<Control>, gate: Gate) -> Self {
        Self { control, gate, commands: Mutex::default(), directed: Notify::new() }
    }

    /// Gets an answer, with the run's clock stopped meanwhile.
    pub async fn ask(&self, concern: &Concern) -> Result<Answer, Halt> {
        let recorder = &self.control.recorder;
        let asked = self.gate.ask(concern, recorder, &recorder.cancel);
        let answer = self.control.off_the_clock(asked).await;
        recorder.go_on().map(|()| answer)
    }

    /// Whether the user's own words may go to the agent. Dangerous ones need confirming.
    pub async fn confirms(&self, words: &str) -> Result<bool, Halt> {
        match Concern::about_instruction(words) {
            Some(concern) => Ok(self.ask(&concern).await?.approved),
            None => Ok(true),
        }
    }

    pub fn next_command(&self) -> Option<Command> {
        self.commands.lock().pop_front()
    }

    pub fn receive(&self, command: Command) {
        let recorder = &self.control.recorder;
        if let Command::Yolo { who } = command {
            return recorder.emit(Event::ApprovalsChanged { mode: self.gate.toggle(), who });
        }
        if let Command::Steer { text, who } = &command {
            recorder.emit(Event::Steered { text: text.clone(), who: who.clone() });
        }
        self.commands.lock().push_back(command);
        self.directed.notify_one();
    }
}
