//! Shows a run without the console, by printing its events as lines or as JSON.

use std::io;

use serde_json::json;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::output::Output;
use super::{Code, Outcome, plain};
use crate::host::RunHandle;
use crate::protocol::{Command, Event, RunState, Update};

/// The signals that stop a run, caught from before it starts.
pub struct Signals([Signal; 3]);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ]))
    }

    pub async fn next(&mut self) -> &'static str {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => "Ctrl-C",
            _ = terminate.recv() => "SIGTERM",
            _ = hangup.recv() => "SIGHUP",
        }
    }
}

pub async fn print(handle: RunHandle, mut signals: Signals, output: Output) -> Outcome {
    let RunHandle { mut updates, commands, dossier } = handle;
    // Apart from the printing, so that a reader that has stalled cannot keep a run from stopping.
    let stopper = tokio::spawn(async move {
        loop {
            let reason = format!("The run was stopped by {}.", signals.next().await);
            _ = commands.send(Command::Stop { reason });
        }
    });
    let (mut state, mut last, mut lost) = (RunState::default(), None, None);
    while let Some(update) = updates.recv().await {
        match update {
            Update::Record(record) => {
                state.apply(&record);
                plain::event(output, &state, &record.event);
                match &record.event {
                    // Scripts take the last line for the result, so hunk proofs go before it.
                    Event::DeskCompleted(_) => {
                        plain::verdict(output, &state);
                        plain::next_steps(output, &state, &dossier);
                        if state.setup.prove {
                            last = Some(record);
                        } else {
                            output.json(&record);
                        }
                    }
                    _ => output.json(&record),
                }
            }
            Update::Proof(proof) => {
                output.line(&plain::proof(&proof));
                let mut line = json!(proof);
                line["type"] = "hunk_proof".into();
                output.json(&line);
            }
            Update::Lost(reason) => lost = Some(reason),
        }
    }
    stopper.abort();
    last.iter().for_each(|record| output.json(record));
    match state.verdict.filter(|_| state.completion.is_some()) {
        Some(verdict) => {
            if verdict.setup_error && !output.is_on_screen() {
                output.aside(&format!("error: {}", crate::util::text::visible(&verdict.headline)));
            }
            Ok(Code::of(&verdict))
        }
        _ => Err(lost.unwrap_or_else(|| "the run ended without a verdict".to_owned()).into()),
    }
}
