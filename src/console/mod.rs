//! Runs the terminal interface. This is the only module that knows ratatui.
//!
//! `driver` owns the terminal and feeds `app` with keys and with the messages that other threads
//! send. `app` hands each to the screen or overlay in front, and carries out what they ask for.

mod app;
mod appearance;
mod commands;
mod context;
mod describe;
mod driver;
mod early;
mod editor;
mod grid;
mod hints;
mod home;
mod keys;
mod live;
mod marks;
mod overlay;
mod prompt;
mod replay;
mod request;
mod requests;
mod review;
mod rounds;
mod run;
mod run_screen;
mod sender;
mod term;
mod test_names;
mod theme;
mod viewer;
mod watch;
mod widgets;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use appearance::Appearance;
pub use driver::open;
pub use viewer::acknowledgements;

use crate::change::workspace::Unmerged;
use crate::dossier::{Dossier, Store};
use crate::eval::Progress;
use crate::host::{EarlyDiff, RunHandle, ShowEarly};
use crate::protocol::{LinkKind, Verdict};

/// Starts the runs that are asked for at the prompt.
pub trait Launcher: Send + Sync {
    /// The name and a one-line description of each demo.
    fn scenarios(&self) -> Vec<(String, String)>;

    /// The model that the next run uses, after choosing `name` if one is given.
    fn model(&self, name: Option<String>) -> Result<String, String>;

    /// May take long, so it is never called on the thread that draws.
    fn start(
        &self,
        launch: Launch,
        progress: &dyn Fn(&str),
        show_early: ShowEarly,
    ) -> Result<RunHandle, String>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Launch {
    Demo(String),
    Run {
        report: String,
        /// As `--kind` takes it.
        kind: Option<&'static str>,
    },
    /// With the words that `verify` takes on the command line.
    Verify(String),
    Unreviewed(Box<Unmerged>),
    /// The next round of this run, from the place that its patch was read from.
    VerifyAgain(Dossier),
    /// This run's patch without the file or the hunk that is named as for `--drop`.
    Without(Dossier, String),
    /// A run that takes up this one.
    Again(Dossier, LinkKind),
}

/// What the console shows first.
pub enum Start {
    Home,
    Review(Dossier),
    Run(RunHandle),
    /// The first files of a run that is still being planned, and a call that waits for the run.
    Early(Box<EarlyDiff>, Box<dyn FnOnce() -> Result<RunHandle, String> + Send>),
    Grid(Box<Progress>),
}

pub struct Options {
    pub store: Store,
    /// The folder that holds the queue of requests.
    pub data: PathBuf,
    /// The folder that the user works in.
    pub folder: PathBuf,
    /// Patch Desk's own folders, which are no part of a repository that holds them.
    pub own_folders: Vec<PathBuf>,
    /// The name on comments and decisions.
    pub who: String,
    pub launcher: Arc<dyn Launcher>,
    pub appearance: Appearance,
    /// The console reads the environment only from here.
    pub env: BTreeMap<String, String>,
}

pub struct Closed {
    /// Of the run that the console was opened with, if its dossier was written.
    pub verdict: Option<Verdict>,
    /// Why the run that the console was opened with did not start.
    pub start_error: Option<String>,
    /// For standard output: exported comments, and where each run stands. Safe for a terminal.
    pub print: String,
}
